/* The checksum covers the key too, so a file under the wrong name is as bad as a damaged one. It is
 * also why nothing is flushed: what a power cut leaves half written is simply made again.
 *
 * A file is copied into memory and the copy is checked. Mapping it would let a later write change a
 * running kernel. */
#include "cache/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ENTRY_SUFFIX ".pwj"
#define TEMPORARY_SUFFIX ".pwjit.tmp"

enum { KEY_DIGITS = 32, TEMPORARY_DIGITS = 16 };

const char *pwj_distrust(const struct stat *status) {
    if (status->st_uid != geteuid() && status->st_uid != 0)
        return "it belongs to another user";
    return status->st_mode & S_IWOTH ? "anyone can write to it" : NULL;
}

pwj_file_name pwj_entry_name(pwj_digest key) {
    pwj_file_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 ENTRY_SUFFIX, key.high,
                   key.low);
    return name;
}

/* Thread numbers alone would repeat among containers that share the folder. */
static pwj_file_name temporary_name(pwj_digest key, struct timespec now) {
    pwj_file_name name = pwj_entry_name(key);
    (void)snprintf(name.text + KEY_DIGITS, sizeof name.text - KEY_DIGITS,
                   "%08" PRIx32 "%08" PRIx32 TEMPORARY_SUFFIX, (uint32_t)syscall(SYS_gettid),
                   (uint32_t)now.tv_nsec);
    return name;
}

pwj_file_kind pwj_file_kind_of(const char *name) {
    const size_t digits = strspn(name, "0123456789abcdef");
    if (digits == KEY_DIGITS && strcmp(name + digits, ENTRY_SUFFIX) == 0)
        return PWJ_FILE_ENTRY;
    if (digits == KEY_DIGITS + TEMPORARY_DIGITS && strcmp(name + digits, TEMPORARY_SUFFIX) == 0)
        return PWJ_FILE_TEMPORARY;
    return PWJ_FILE_FOREIGN;
}

static struct timespec current_time(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

/* Eviction goes by modification time: access times are often not kept, and the file system's own
 * clock is too coarse to order entries that are used in quick succession. */
static void mark_used(int file) {
    const struct timespec now = current_time();
    (void)futimens(file, (const struct timespec[]){now, now});
}

static bool read_all(int file, void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t got = read(file, (char *)bytes + done, count - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static int write_all(int file, const void *bytes, size_t count) {
    for (size_t done = 0; done < count;) {
        const ssize_t put = write(file, (const char *)bytes + done, count - done);
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            return put == 0 ? ENOSPC : errno;
    }
    return 0;
}

static bool read_checked(int file, pwj_digest key, pwj_buffer *bytes) {
    struct stat status;
    pwj_digest stored;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || pwj_distrust(&status) ||
        status.st_size < (off_t)sizeof stored || status.st_size > PWJ_MAX_ENTRY_FILE_SIZE)
        return false;
    const size_t size = (size_t)status.st_size - sizeof stored;
    void *contents = pwj_buffer_extend(bytes, size);
    if (!contents || !read_all(file, &stored, sizeof stored) || !read_all(file, contents, size))
        return false;
    const pwj_digest computed = pwj_digest_add(key, contents, size);
    return computed.low == stored.low && computed.high == stored.high;
}

pwj_entry_state pwj_entry_read(int folder, pwj_digest key, pwj_buffer *bytes) {
    /* Without O_NONBLOCK, a pipe under an entry's name would hang us. */
    const int file =
        openat(folder, pwj_entry_name(key).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT ? PWJ_ENTRY_MISSING : PWJ_ENTRY_UNUSABLE;
    const bool sound = read_checked(file, key, bytes);
    if (sound)
        mark_used(file);
    else
        pwj_buffer_destroy(bytes);
    close(file);
    return sound ? PWJ_ENTRY_SOUND : PWJ_ENTRY_UNUSABLE;
}

uint64_t pwj_entry_file_size(const pwj_buffer *bytes) {
    return sizeof(pwj_digest) + bytes->size;
}

uint64_t pwj_entry_charge(uint64_t file_size) {
    const uint64_t blocks = file_size ? (file_size - 1) / PWJ_BLOCK_BYTES + 1 : 1;
    return blocks * PWJ_BLOCK_BYTES;
}

int pwj_entry_write(int folder, pwj_digest key, const pwj_buffer *bytes) {
    const pwj_file_name temporary = temporary_name(key, current_time());
    const int file =
        openat(folder, temporary.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return errno;
    const pwj_digest checksum = pwj_digest_add(key, bytes->bytes, bytes->size);
    int error = write_all(file, &checksum, sizeof checksum);
    if (!error)
        error = write_all(file, bytes->bytes, bytes->size);
    mark_used(file);
    if (close(file) != 0 && !error)
        error = errno;
    if (!error && renameat(folder, temporary.text, folder, pwj_entry_name(key).text) != 0)
        error = errno;
    if (error)
        (void)unlinkat(folder, temporary.text, 0);
    return error;
}
