/* The folder is opened and checked afresh for each request, so it may be deleted or replaced at any
 * time, and no descriptor of ours stays open in the host's process. */
#include "cache/disk.h"

#include "base/log.h"
#include "base/watch.h"
#include "cache/entry.h"
#include "cache/ledger.h"
#include "cache/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* This is returned where an errno would be. */
enum { LOCKED_OUT = -1 };

static const char *describe_error(int error, char *text, size_t size) {
    return error == LOCKED_OUT
               ? "another process, which may be stopped, holds the lock on " PWJ_LEDGER_NAME
               : strerror_r(error, text, size);
}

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

/* Warns only once, since whatever is wrong with the folder is wrong for every kernel. */
static void warn(pwj_disk *disk, const char *what, const char *why) {
    if (!atomic_exchange(&disk->warned, true))
        pwj_log(disk->log, PWJ_LOG_WARNING, "%s the cache folder %s: %s", what, disk->path.bytes,
                why);
}

static void warn_of_error(pwj_disk *disk, const char *what, int error) {
    char text[128];
    warn(disk, what, describe_error(error, text, sizeof text));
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

static const char *distrust_folder(int folder) {
    struct stat status;
    return fstat(folder, &status) == 0 ? pwj_distrust(&status) : "it cannot be read";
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
    const char *doubt = distrust_folder(folder);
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

/* With the ledger locked. Gives 0 or an errno. */
static int write_entry(const pwj_disk *disk, const pwj_ledger *ledger, pwj_digest key,
                       const pwj_buffer *bytes) {
    const uint64_t size = pwj_entry_file_size(bytes);
    const int error = may_write(size)
                          ? pwj_ledger_reserve(ledger, size, disk->max_bytes, disk->allocator)
                          : EFBIG;
    return error ? error : pwj_entry_write(ledger->folder, key, bytes);
}

/* If the lock's holder seemed stopped, we do not wait again until the lock has been found free. */
static void store(pwj_disk *disk, const pwj_ledger *ledger, pwj_digest key,
                  const pwj_buffer *bytes) {
    if (pwj_entry_file_size(bytes) > disk->max_bytes)
        return;
    const bool is_locked = pwj_ledger_lock(ledger, !disk->is_locked_out);
    disk->is_locked_out = !is_locked;
    const int error = is_locked ? write_entry(disk, ledger, key, bytes) : LOCKED_OUT;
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
    pwj_status status = pwj_watch_poll(pwj_compile_watch);
    if (status == PWJ_OK && pwj_entry_read(folder, key, bytes) != PWJ_ENTRY_SOUND) {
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

void pwj_disk_replace(pwj_disk *disk, pwj_digest key, const pwj_buffer *bytes) {
    const int folder = open_trusted_folder(disk);
    if (folder < 0)
        return;
    pwj_ledger ledger;
    const int error = pwj_ledger_open(&ledger, folder);
    if (error) {
        warn_of_error(disk, "cannot write to", error);
    } else {
        store(disk, &ledger, key, bytes);
        pwj_ledger_close(&ledger);
    }
    close(folder);
}

/* ---- The cache API, where trouble with the disk is an error ---------------------------------- */

static pwj_status check_error(const pwj_disk *disk, const char *what, int error) {
    char text[128];
    if (error == ENOMEM)
        return PWJ_FAIL(PWJ_ERROR_MEMORY, "out of memory in the cache folder");
    return error ? PWJ_FAIL(PWJ_ERROR_CACHE, "cannot %s the cache folder %s: %s", what,
                            disk->path.bytes, describe_error(error, text, sizeof text))
                 : PWJ_OK;
}

static pwj_status check_trust(const pwj_disk *disk, int folder) {
    const char *doubt = distrust_folder(folder);
    return doubt ? PWJ_FAIL(PWJ_ERROR_CACHE, "not using the cache folder %s: %s", disk->path.bytes,
                            doubt)
                 : PWJ_OK;
}

/* Makes no folder. The caller closes `folder` unless it is -1, and destroys the listing. */
static pwj_status open_and_list(const pwj_disk *disk, int *folder, pwj_listing *listing) {
    *listing = (pwj_listing){.files.allocator = disk->allocator};
    *folder = disk->path.size ? open_folder(disk->path.bytes) : -1;
    if (*folder < 0)
        return check_error(disk, "open", !disk->path.size || errno == ENOENT ? 0 : errno);
    PWJ_TRY(check_trust(disk, *folder));
    return check_error(disk, "list", pwj_listing_read(listing, *folder));
}

pwj_status pwj_disk_describe(const pwj_disk *disk, pwj_cache_info *info) {
    int folder;
    pwj_listing listing;
    const pwj_status status = open_and_list(disk, &folder, &listing);
    info->folder = disk->path.size ? disk->path.bytes : "";
    info->entries = listing.entry_count;
    info->bytes = listing.entry_bytes;
    info->max_bytes = disk->max_bytes;
    pwj_listing_destroy(&listing);
    if (folder >= 0)
        close(folder);
    return status;
}

static int prune(const pwj_disk *disk, int folder, uint64_t max_bytes) {
    pwj_ledger ledger;
    int error = may_write(PWJ_LEDGER_SIZE) ? pwj_ledger_open(&ledger, folder) : EFBIG;
    if (error)
        return error;
    error = pwj_ledger_lock(&ledger, true) ? pwj_ledger_prune(&ledger, max_bytes, disk->allocator)
                                           : LOCKED_OUT;
    pwj_ledger_close(&ledger);
    return error;
}

/* It looks first, so that a folder with nothing of ours is not given a ledger. */
pwj_status pwj_disk_prune(const pwj_disk *disk, uint64_t max_bytes) {
    int folder;
    pwj_listing listing;
    pwj_status status = open_and_list(disk, &folder, &listing);
    if (status == PWJ_OK && listing.files.size)
        status = check_error(disk, "prune", prune(disk, folder, max_bytes));
    pwj_listing_destroy(&listing);
    if (folder >= 0)
        close(folder);
    return status;
}

/* Eviction takes the oldest first and leaves well over half, so a run this small survives it. */
static pwj_status put(const pwj_disk *disk, int folder, pwj_digest key, pwj_maker maker,
                      pwj_buffer *bytes, uint64_t *written) {
    PWJ_TRY(pwj_watch_poll(pwj_compile_watch));
    PWJ_TRY(check_trust(disk, folder));
    if (pwj_entry_read(folder, key, bytes) == PWJ_ENTRY_SOUND)
        return PWJ_OK;
    pwj_origin origin;
    PWJ_TRY(make(maker, bytes, &origin));
    *written += pwj_entry_charge(pwj_entry_file_size(bytes));
    if (*written > disk->max_bytes / 2)
        return PWJ_FAIL(PWJ_ERROR_CACHE,
                        "the code takes over half of the room in the cache folder %s; raise "
                        "PWJIT_CACHE_MAX_BYTES",
                        disk->path.bytes);
    pwj_ledger ledger;
    PWJ_TRY(check_error(disk, "write to", pwj_ledger_open(&ledger, folder)));
    const int error =
        pwj_ledger_lock(&ledger, true) ? write_entry(disk, &ledger, key, bytes) : LOCKED_OUT;
    pwj_ledger_close(&ledger);
    return check_error(disk, "write to", error);
}

pwj_status pwj_disk_put(const pwj_disk *disk, pwj_digest key, pwj_maker maker, uint64_t *written) {
    if (disk->path.size == 0)
        return PWJ_FAIL(PWJ_ERROR_CACHE, "the disk cache is off, so there is no folder to fill");
    const int folder = make_folder(&disk->path);
    if (folder < 0)
        return check_error(disk, "open", errno);
    pwj_buffer bytes = {.allocator = disk->allocator};
    const pwj_status status = put(disk, folder, key, maker, &bytes, written);
    pwj_buffer_destroy(&bytes);
    close(folder);
    return status;
}
