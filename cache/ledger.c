/* An entry is counted before it is written, and under the same lock, so the total can only run
 * high: when an entry is replaced or deleted by hand, or its writer dies. The folder is scanned
 * only when the total would pass the cap or is unreadable, and the scan corrects it. Eviction then
 * leaves a margin, so the next scan is far off. */
#include "cache/ledger.h"

#include "base/watch.h"
#include "cache/entry.h"
#include "cache/listing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    CLAIM_PATIENCE_MICROSECONDS = 20 * 1000 * 1000, /* its holder compiles */
    TOTAL_PATIENCE_MICROSECONDS = 2 * 1000 * 1000,  /* its holder writes a file, or evicts */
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

/* Any other failure means that the file system has no locks. */
static bool try_byte(const pwj_ledger *ledger, off_t byte) {
    return set_lock(ledger, F_WRLCK, byte, 1) == 0 ||
           (errno != EAGAIN && errno != EACCES && errno != EINTR);
}

/* Polls, since a blocking wait could not give up on a holder that is stopped. */
static bool lock_byte(const pwj_ledger *ledger, off_t byte, long patience, pwj_watch *watch) {
    long nap = 50;
    for (long waited = 0; !try_byte(ledger, byte); waited += nap) {
        if (waited >= patience || pwj_watch_poll(watch) != PWJ_OK)
            return false;
        nap = 2 * nap < LONGEST_NAP_MICROSECONDS ? 2 * nap : LONGEST_NAP_MICROSECONDS;
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000 * nap}, NULL);
    }
    return true;
}

void pwj_ledger_claim(const pwj_ledger *ledger, pwj_digest key) {
    (void)lock_byte(ledger, TOTAL_LOCK + 1 + (off_t)(key.low >> 34), CLAIM_PATIENCE_MICROSECONDS,
                    pwj_compile_watch);
}

bool pwj_ledger_lock(const pwj_ledger *ledger, bool may_wait) {
    return lock_byte(ledger, TOTAL_LOCK, may_wait ? TOTAL_PATIENCE_MICROSECONDS : 0, NULL);
}

/* The file holds the total and its complement. UINT64_MAX if they disagree. */
static uint64_t read_total(const pwj_ledger *ledger) {
    uint64_t stored[2];
    const bool is_whole = pread(ledger->file, stored, sizeof stored, 0) == sizeof stored;
    return is_whole && stored[0] == ~stored[1] ? stored[0] : UINT64_MAX;
}

static int write_total(const pwj_ledger *ledger, uint64_t total) {
    const uint64_t stored[2] = {total, ~total};
    return pwrite(ledger->file, stored, sizeof stored, 0) < 0 ? errno : 0;
}

/* A temporary's writer would hold the lock if it were alive. `total` is what is left, or UINT64_MAX
 * if the folder cannot be listed. */
static int shrink(const pwj_ledger *ledger, uint64_t goal, const pwj_allocator *allocator,
                  uint64_t *total) {
    pwj_listing listing = {.files.allocator = allocator};
    int error = pwj_listing_read(&listing, ledger->folder);
    *total = UINT64_MAX;
    if (!error) {
        error = pwj_listing_evict(&listing, ledger->folder, goal);
        *total = listing.entry_bytes;
    }
    pwj_listing_destroy(&listing);
    return error;
}

/* In whole blocks, so a cache of only a few entries gives up none of them for it. */
static uint64_t margin_of(uint64_t room) {
    return room / MARGIN_DIVISOR / PWJ_BLOCK_BYTES * PWJ_BLOCK_BYTES;
}

int pwj_ledger_reserve(const pwj_ledger *ledger, uint64_t file_size, uint64_t max_bytes,
                       const pwj_allocator *allocator) {
    const uint64_t charge = pwj_entry_charge(file_size);
    const uint64_t room = charge < max_bytes ? max_bytes - charge : 0;
    uint64_t total = read_total(ledger);
    int error = 0;
    if (total > room)
        error = shrink(ledger, room - margin_of(room), allocator, &total);
    return total > room ? error : write_total(ledger, total + charge);
}

/* A total that cannot be written stays high, which does no harm. */
int pwj_ledger_prune(const pwj_ledger *ledger, uint64_t max_bytes, const pwj_allocator *allocator) {
    uint64_t total;
    const int error = shrink(ledger, max_bytes, allocator, &total);
    (void)write_total(ledger, total);
    return error;
}
