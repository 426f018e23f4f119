/* The one file through which the processes that write to a folder cooperate. Its contents are the
 * entries' total charge, and locks on its byte ranges say who is making which entry. The system
 * drops a lock when its holder dies, so there are no lock files to go stale. */
#ifndef PWJ_CACHE_LEDGER_H
#define PWJ_CACHE_LEDGER_H

#include "base/error.h"
#include "base/hash.h"

#define PWJ_LEDGER_NAME "pwjit.ledger"
enum { PWJ_LEDGER_SIZE = 2 * sizeof(uint64_t) };

typedef struct pwj_ledger {
    int folder;
    int file;
} pwj_ledger;

/* Gives 0 or an errno. Closing it gives up its claim, and leaves the folder open. */
int pwj_ledger_open(pwj_ledger *ledger, int folder);
void pwj_ledger_close(pwj_ledger *ledger);

/* Waits until nobody else is making this entry. It goes on without the claim if the file system has
 * no locks or the holder seems stuck, which at worst makes the entry twice. */
void pwj_ledger_claim(const pwj_ledger *ledger, pwj_digest key);

/* Keeps other writers out until the ledger is closed, if the file system has locks. False if
 * another is in: after a second or two if `may_wait`, else at once. The next two need it. */
bool pwj_ledger_lock(const pwj_ledger *ledger, bool may_wait);

/* Counts a file that is about to be written, evicting the least recently used to make room for it,
 * or all the others if its last block passes the cap. Gives 0 or an errno. */
int pwj_ledger_reserve(const pwj_ledger *ledger, uint64_t file_size, uint64_t max_bytes,
                       const pwj_allocator *allocator);

/* Evicts down to `max_bytes`, and removes what killed writers left. Gives 0 or an errno. */
int pwj_ledger_prune(const pwj_ledger *ledger, uint64_t max_bytes, const pwj_allocator *allocator);

#endif
