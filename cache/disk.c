/* The folder is opened and checked afresh for each request, so it may be deleted or replaced at any
 * time, and no descriptor of ours stays open in the host's process. */
#include "cache/disk.h"

#include "base/log.h"
#include "cache/entry.h"
#include "cache/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* A relative XDG_CACHE_HOME is to be ignored, says its specification. */
static void print_default_folder(pwj_buffer *path) {
    const char *cache_home = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (cache_home && cache_home[0] == '/')
        pwj_buffer_print(path, "%s/pwjit", cache_home);
    else if (home && home[0] == '/')
        pwj_buffer_print(path, "%s/.cache/pwjit", home);
}

/* Made absolute, so that the cache stays where it is when the host changes directory. */
static void print_folder(pwj_buffer *path, const char *folder) {
    char current[PATH_MAX];
    if (folder[0] != '/' && getcwd(current, sizeof current))
        pwj_buffer_print(path, "%s/", current);
    pwj_buffer_print(path, "%s", folder);
}

pwj_status pwj_disk_create(pwj_disk *disk, const pwj_cache_options *options) {
    *disk = (pwj_disk){.allocator = options->allocator,
                       .log = options->log,
                       .path = {.allocator = options->allocator},
                       .max_bytes = options->max_disk_bytes};
    const char *folder = options->folder ? options->folder : secure_getenv("PWJIT_CACHE_DIR");
    if (!folder)
        print_default_folder(&disk->path);
    else if (folder[0])
        print_folder(&disk->path, folder);
    return pwj_buffer_status(&disk->path);
}

void pwj_disk_destroy(pwj_disk *disk) {
    pwj_buffer_destroy(&disk->path);
}

/* Once, since whatever is wrong with the folder would be so for every kernel. */
static void warn(pwj_disk *disk, const char *what, const char *why) {
    if (!atomic_exchange(&disk->warned, true))
        pwj_log(disk->log, PWJ_LOG_WARNING, "%s the cache folder %s: %s", what, disk->path.bytes,
                why);
}

static void warn_of_error(pwj_disk *disk, const char *what, int error) {
    char text[128];
    warn(disk, what, strerror_r(error, text, sizeof text));
}

static int open_folder(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Makes the folder and those above it. Leaves errno set if it gives -1. */
static int make_folder(const pwj_buffer *path) {
    char partial[PATH_MAX];
    for (size_t end = 1; end < path->size && end < sizeof partial; end++) {
        if (path->bytes[end] != '/')
            continue;
        memcpy(partial, path->bytes, end);
        partial[end] = '\0';
        (void)mkdir(partial, S_IRWXU);
    }
    if (mkdir(path->bytes, S_IRWXU) != 0 && errno != EEXIST)
        return -1;
    return open_folder(path->bytes);
}

/* -1 if there is none that can be used. */
static int open_trusted_folder(pwj_disk *disk) {
    if (disk->path.size == 0)
        return -1;
    int folder = open_folder(disk->path.bytes);
    if (folder < 0 && errno == ENOENT)
        folder = make_folder(&disk->path);
    if (folder < 0) {
        warn_of_error(disk, "not using", errno);
        return -1;
    }
    struct stat status;
    const char *doubt = fstat(folder, &status) == 0 ? pwj_distrust(&status) : "it cannot be read";
    if (!doubt)
        return folder;
    warn(disk, "not using", doubt);
    close(folder);
    return -1;
}

static bool read_entry(pwj_disk *disk, int folder, pwj_digest key, pwj_buffer *bytes) {
    const pwj_entry_state state = pwj_entry_read(folder, key, bytes);
    if (state == PWJ_ENTRY_UNUSABLE)
        pwj_log(disk->log, PWJ_LOG_WARNING, "replacing the unusable cache entry %s/%s",
                disk->path.bytes, pwj_entry_name(key).text);
    return state == PWJ_ENTRY_SOUND;
}

static pwj_status make(pwj_maker maker, pwj_buffer *bytes, pwj_origin *origin) {
    *origin = PWJ_FROM_MAKER;
    PWJ_TRY(pwj_buffer_status(bytes));
    PWJ_TRY(maker.make(maker.user, bytes));
    return pwj_buffer_status(bytes);
}

/* Writing past the process's limit on file size would raise a signal that kills it. */
static bool may_write(uint64_t size) {
    struct rlimit limit;
    return size <= PWJ_MAX_ENTRY_FILE_SIZE && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           size <= limit.rlim_cur;
}

static void store(pwj_disk *disk, const pwj_ledger *ledger, pwj_digest key,
                  const pwj_buffer *bytes) {
    const uint64_t size = pwj_entry_file_size(bytes);
    if (size > disk->max_bytes)
        return;
    int error = may_write(size) ? 0 : EFBIG;
    if (!error)
        error = pwj_ledger_reserve(ledger, size, disk->max_bytes, disk->allocator);
    if (!error)
        error = pwj_entry_write(ledger->folder, key, bytes);
    if (error)
        warn_of_error(disk, "cannot write to", error);
}

/* The entry is looked for again once the key is ours, since whoever held it has just written it. */
static pwj_status make_once(pwj_disk *disk, int folder, pwj_digest key, pwj_maker maker,
                            pwj_buffer *bytes, pwj_origin *origin) {
    pwj_ledger ledger;
    const int error = pwj_ledger_open(&ledger, folder);
    if (error) {
        warn_of_error(disk, "cannot write to", error);
        return make(maker, bytes, origin);
    }
    pwj_ledger_claim(&ledger, key);
    pwj_status status = PWJ_OK;
    if (pwj_entry_read(folder, key, bytes) != PWJ_ENTRY_SOUND) {
        status = make(maker, bytes, origin);
        if (status == PWJ_OK)
            store(disk, &ledger, key, bytes);
    }
    pwj_ledger_close(&ledger);
    return status;
}

pwj_status pwj_disk_get(pwj_disk *disk, pwj_digest key, pwj_maker maker, pwj_buffer *bytes,
                        pwj_origin *origin) {
    const int folder = open_trusted_folder(disk);
    if (folder < 0)
        return make(maker, bytes, origin);
    *origin = PWJ_FROM_DISK;
    pwj_status status = PWJ_OK;
    if (!read_entry(disk, folder, key, bytes))
        status = make_once(disk, folder, key, maker, bytes, origin);
    close(folder);
    return status;
}

bool pwj_disk_find(pwj_disk *disk, pwj_digest key, pwj_buffer *bytes) {
    const int folder = open_trusted_folder(disk);
    if (folder < 0)
        return false;
    const bool found = pwj_entry_read(folder, key, bytes) == PWJ_ENTRY_SOUND;
    close(folder);
    return found;
}

void pwj_disk_remove(pwj_disk *disk, pwj_digest key) {
    const int folder = open_trusted_folder(disk);
    if (folder < 0)
        return;
    (void)unlinkat(folder, pwj_entry_name(key).text, 0);
    close(folder);
}
