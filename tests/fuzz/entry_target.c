/* A cache folder in any state: an entry that is damaged or made up, any ledger, and a file of any
 * name. The bytes that come back are right, the entry is mended, and a stranger's file stays. */
#include "base/memory.h"
#include "cache/disk.h"
#include "cache/entry.h"
#include "cache/ledger.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MOST_PAYLOAD = 255, MOST_FILE = sizeof(pwj_digest) + MOST_PAYLOAD };

static const pwj_digest key = {1, 2};
static char folder_path[PATH_MAX];
static int folder = -1;

static void remove_folder(void) {
    unlinkat(folder, PWJ_LEDGER_NAME, 0);
    rmdir(folder_path);
}

static void make_folder(void) {
    const char *parent = getenv("TMPDIR");
    snprintf(folder_path, sizeof folder_path, "%s/pwjit-fuzz-XXXXXX", parent ? parent : "/tmp");
    REQUIRE(mkdtemp(folder_path));
    folder = open(folder_path, O_RDONLY | O_DIRECTORY);
    REQUIRE(folder >= 0);
    atexit(remove_folder);
}

static bool put_file(const char *name, const void *bytes, size_t count) {
    const int file = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    REQUIRE(write(file, bytes, count) == (ssize_t)count);
    close(file);
    return true;
}

static pwj_status make(void *payload, pwj_buffer *bytes) {
    pwj_buffer_append(bytes, ((pwj_buffer *)payload)->bytes, ((pwj_buffer *)payload)->size);
    return PWJ_OK;
}

static void ignore(void *user, pwj_log_level level, const char *line) {
    (void)user;
    REQUIRE(level && line[0]);
}

static pwj_origin fetch(pwj_buffer *payload, uint64_t cap, bool then_clear) {
    const pwj_log_sink log = {ignore, NULL};
    const pwj_cache_options options = {.allocator = &pwj_system_allocator,
                                       .log = &log,
                                       .folder = folder_path,
                                       .max_disk_bytes = cap};
    pwj_cache *cache;
    pwj_buffer got = {.allocator = &pwj_system_allocator};
    pwj_origin origin;
    REQUIRE(pwj_cache_create(&options, &cache) == PWJ_OK);
    REQUIRE(pwj_cache_get(cache, key, (pwj_maker){make, payload}, &got, &origin) == PWJ_OK);
    REQUIRE(got.size == payload->size && memcmp(got.bytes, payload->bytes, got.size) == 0);
    pwj_cache_info info;
    if (then_clear)
        REQUIRE(pwj_disk_prune(pwj_cache_disk(cache), 0) == PWJ_OK &&
                pwj_disk_describe(pwj_cache_disk(cache), &info) == PWJ_OK && info.entries == 0);
    pwj_buffer_destroy(&got);
    pwj_cache_destroy(cache);
    return origin;
}

/* libFuzzer learns checksums from the comparison, and forges entries. That is not damage, and only
 * the folder's permissions guard against it. */
static bool has_its_checksum(const uint8_t *file, size_t size) {
    if (size < sizeof(pwj_digest))
        return false;
    const pwj_digest right = pwj_digest_add(key, file + sizeof right, size - sizeof right);
    return memcmp(&right, file, sizeof right) == 0;
}

/* Gives whether the entry is still as it was written. */
static bool write_and_damage(choices *c, const pwj_buffer *payload) {
    uint8_t sound[2 * MOST_FILE] = {0}, damaged[sizeof sound];
    REQUIRE(pwj_entry_write(folder, key, payload) == 0);
    const int file = openat(folder, pwj_entry_name(key).text, O_RDONLY);
    const size_t size = (size_t)read(file, sound, sizeof sound);
    REQUIRE(file >= 0 && size == pwj_entry_file_size(payload));
    close(file);

    memcpy(damaged, sound, sizeof sound);
    const size_t new_size = choose(c, 2) ? choose_bits(c, 2) % sizeof damaged : size;
    for (unsigned changes = choose(c, 8); changes--;) {
        const size_t at = choose_bits(c, 2) % size;
        damaged[at] ^= choose(c, 256);
    }
    if (choose(c, 4) == 3)
        memcpy(damaged, c->bytes, c->left < new_size ? c->left : new_size);
    if (memcmp(damaged, sound, sizeof(pwj_digest)) != 0 && has_its_checksum(damaged, new_size))
        damaged[0] ^= 1;
    REQUIRE(put_file(pwj_entry_name(key).text, damaged, new_size));
    return new_size == size && memcmp(damaged, sound, size) == 0;
}

/* A start of hexadecimal digits brings the name close to one of ours. */
static void choose_name(choices *c, char name[NAME_MAX]) {
    const size_t digits = choose(c, 64);
    memset(name, 'a', digits);
    for (size_t i = 0, count = choose(c, 8); i < count; i++) {
        const char letter = (char)choose(c, 256);
        name[digits + i] = (char)(letter == '/' ? '_' : letter);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (folder < 0)
        make_folder();
    choices c = {bytes, size};
    char name[NAME_MAX] = "";
    choose_name(&c, name);
    const bool is_foreign = put_file(name, bytes, size) && strcmp(name, PWJ_LEDGER_NAME) != 0 &&
                            pwj_file_kind_of(name) == PWJ_FILE_FOREIGN;

    const uint64_t total = choose_bits(&c, choose(&c, 9));
    const uint64_t ledger[] = {total, ~total ^ choose(&c, 2)};
    REQUIRE(put_file(PWJ_LEDGER_NAME, ledger, sizeof ledger - choose(&c, sizeof ledger + 1)));

    const size_t length = choose(&c, MOST_PAYLOAD + 1);
    pwj_buffer payload = {.bytes = (char *)bytes, .size = length < size ? length : size};
    const bool is_sound = write_and_damage(&c, &payload);
    const uint64_t cap = choose_bits(&c, 2);
    REQUIRE(fetch(&payload, cap, false) == (is_sound ? PWJ_FROM_DISK : PWJ_FROM_MAKER));
    if (cap >= pwj_entry_file_size(&payload))
        REQUIRE(fetch(&payload, cap, size % 2) == PWJ_FROM_DISK);

    REQUIRE(unlinkat(folder, name, 0) == 0 || !is_foreign);
    unlinkat(folder, pwj_entry_name(key).text, 0);
    return 0;
}
