#include "tests/cache/fixture.h"

#include "base/memory.h"
#include "cache/entry.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

int log_line_count;
char last_log_line[1024];

static void record(void *user, pwj_log_level level, const char *line) {
    (void)user;
    (void)level;
    log_line_count++;
    (void)snprintf(last_log_line, sizeof last_log_line, "%s", line);
}

pwj_cache *open_cache(const char *folder, uint64_t max_disk_bytes) {
    static const pwj_log_sink log = {record, NULL};
    pwj_cache *cache = NULL;
    (void)pwj_cache_create(
        &(pwj_cache_options){&pwj_system_allocator, &log, folder, max_disk_bytes}, &cache);
    return cache;
}

pwj_digest key_of(int number) {
    return pwj_digest_add((pwj_digest){0, 0}, &number, sizeof number);
}

static char byte_of(int number, int i) {
    return (char)(number * 31 + i);
}

pwj_status make_entry(void *number, pwj_buffer *bytes) {
    for (int i = 0; i < ENTRY_BYTES; i++)
        pwj_buffer_append(bytes, &(char){byte_of(*(int *)number, i)}, 1);
    return PWJ_OK;
}

int get_with(pwj_cache *cache, int number, pwj_maker maker) {
    pwj_buffer bytes = {.allocator = &pwj_system_allocator};
    pwj_origin origin;
    bool right = pwj_cache_get(cache, key_of(number), maker, &bytes, &origin) == PWJ_OK &&
                 bytes.size == ENTRY_BYTES;
    for (int i = 0; right && i < ENTRY_BYTES; i++)
        right = bytes.bytes[i] == byte_of(number, i);
    pwj_buffer_destroy(&bytes);
    return right ? (int)origin : -1;
}

int get(pwj_cache *cache, int number) {
    return get_with(cache, number, (pwj_maker){make_entry, &number});
}

int get_afresh(const char *folder, int number) {
    pwj_cache *cache = open_cache(folder, UINT32_MAX);
    const int origin = get(cache, number);
    pwj_cache_destroy(cache);
    return origin;
}

const char *path_in(const char *folder, const char *name) {
    static char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

const char *entry_path(const char *folder, int number) {
    return path_in(folder, pwj_entry_name(key_of(number)).text);
}

bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

void write_file(const char *path, const void *bytes, size_t count) {
    FILE *file = fopen(path, "wb");
    cr_assert_not_null(file);
    const size_t written = fwrite(bytes, 1, count, file);
    const int closed = fclose(file);
    cr_assert(written == count && closed == 0);
}

int count_files(const char *folder, const char *suffix) {
    char pattern[PATH_MAX];
    (void)snprintf(pattern, sizeof pattern, "%s/*%s", folder, suffix);
    glob_t found = {0};
    const int count = glob(pattern, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}
