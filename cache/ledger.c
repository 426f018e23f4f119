/* An entry is counted before it is written, and under the same lock, so the total can only run
 * high: when an entry is replaced or deleted by hand, or its writer dies. The folder is scanned
 * only when the total would pass the cap or is unreadable, and the scan corrects it. Eviction then
 * leaves a margin, so the next scan is far off. */
#include "cache/ledger.h"

#include "cache/entry.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_MICROSECONDS = 20 * 1000 * 1000,
    LONGEST_NAP_MICROSECONDS = 4000,
    MARGIN_DIVISOR = 8,
    TOTAL_LOCK = 0, /* the byte that guards the total; a key's lies beyond */
};

int pwj_ledger_open(pwj_ledger *ledger, int folder) {
    ledger->folder = folder;
    ledger->file = openat(folder, PWJ_LEDGER_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW,
                          S_IRUSR | S_IWUSR);
    return ledger->file < 0 ? errno : 0;
}

/* Locks belong to the open file, not the process, so contexts within one process take turns too. */
static int set_lock(const pwj_ledger *ledger, short type, off_t start, off_t length) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(ledger->file, F_OFD_SETLK, &range);
}

/* Unlocks first, in case a child process holds a copy of the descriptor. */
void pwj_ledger_close(pwj_ledger *ledger) {
    (void)set_lock(ledger, F_UNLCK, 0, 0);
    close(ledger->file);
}

/* Polls, since a blocking wait could not give up on a holder that is stopped. */
static void lock_byte(const pwj_ledger *ledger, off_t byte) {
    long nap = 50;
    for (long waited = 0; waited < PATIENCE_MICROSECONDS; waited += nap) {
        if (set_lock(ledger, F_WRLCK, byte, 1) == 0 || (errno != EAGAIN && errno != EACCES))
            return;
        nap = 2 * nap < LONGEST_NAP_MICROSECONDS ? 2 * nap : LONGEST_NAP_MICROSECONDS;
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000 * nap}, NULL);
    }
}

void pwj_ledger_claim(const pwj_ledger *ledger, pwj_digest key) {
    lock_byte(ledger, TOTAL_LOCK + 1 + (off_t)(key.low >> 34));
}

/* ---- Eviction -------------------------------------------------------------------------------- */

typedef struct listed {
    struct timespec used;
    uint64_t size;
    pwj_file_name name;
} listed;

static int compare_by_use(const void *a, const void *b) {
    const struct timespec x = ((const listed *)a)->used;
    const struct timespec y = ((const listed *)b)->used;
    if (x.tv_sec != y.tv_sec)
        return x.tv_sec < y.tv_sec ? -1 : 1;
    return (x.tv_nsec > y.tv_nsec) - (x.tv_nsec < y.tv_nsec);
}

/* Lists an entry, and removes a draft: its writer would hold the lock if it were alive. */
static void visit_file(int folder, const char *name, pwj_buffer *list) {
    const pwj_file_kind kind = pwj_file_kind_of(name);
    struct stat status;
    if (kind == PWJ_FILE_FOREIGN || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
        return;
    if (kind == PWJ_FILE_ENTRY) {
        listed entry = {.used = status.st_mtim, .size = (uint64_t)status.st_size};
        memcpy(entry.name.text, name, strlen(name));
        pwj_buffer_append(list, &entry, sizeof entry);
    } else {
        (void)unlinkat(folder, name, 0);
    }
}

static bool list_entries(int folder, pwj_buffer *list) {
    const int copy = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (copy < 0)
        return false;
    DIR *stream = fdopendir(copy);
    if (!stream) {
        close(copy);
        return false;
    }
    for (const struct dirent *file = readdir(stream); file; file = readdir(stream))
        visit_file(folder, file->d_name, list);
    closedir(stream);
    return !list->failed;
}

/* Gives the size of what is left. */
static uint64_t evict(int folder, listed *entries, size_t count, uint64_t goal) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += entries[i].size;
    if (total <= goal)
        return total;
    qsort(entries, count, sizeof *entries, compare_by_use);
    for (size_t i = 0; i < count && total > goal; i++)
        if (unlinkat(folder, entries[i].name.text, 0) == 0 || errno == ENOENT)
            total -= entries[i].size;
    return total;
}

/* UINT64_MAX if the folder cannot be listed. */
static uint64_t shrink(int folder, uint64_t goal, const pwj_allocator *allocator) {
    pwj_buffer list = {.allocator = allocator};
    uint64_t total = UINT64_MAX;
    if (list_entries(folder, &list))
        total = evict(folder, (listed *)list.bytes, list.size / sizeof(listed), goal);
    pwj_buffer_destroy(&list);
    return total;
}

/* The file holds the total and its complement. UINT64_MAX if they disagree. */
static uint64_t read_total(const pwj_ledger *ledger) {
    uint64_t stored[2];
    const bool is_whole = pread(ledger->file, stored, sizeof stored, 0) == sizeof stored;
    return is_whole && stored[0] == ~stored[1] ? stored[0] : UINT64_MAX;
}

int pwj_ledger_reserve(const pwj_ledger *ledger, uint64_t size, uint64_t max_bytes,
                       const pwj_allocator *allocator) {
    lock_byte(ledger, TOTAL_LOCK);
    const uint64_t room = max_bytes - size;
    uint64_t total = read_total(ledger);
    if (total > room)
        total = shrink(ledger->folder, room - room / MARGIN_DIVISOR, allocator);
    if (total > room)
        return EDQUOT;
    const uint64_t stored[2] = {total + size, ~(total + size)};
    return pwrite(ledger->file, stored, sizeof stored, 0) < 0 ? errno : 0;
}
