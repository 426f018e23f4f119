/* The one file through which the processes that write to a folder cooperate. Its contents are the
 * entries' total size, and locks on its byte ranges say who is making which entry. The system drops
 * a lock when its holder dies, so there are no lock files to go stale. */
#ifndef PWJ_CACHE_LEDGER_H
#define PWJ_CACHE_LEDGER_H

#include "base/error.h"
#include "base/hash.h"

#define PWJ_LEDGER_NAME "pwjit.ledger"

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

/* Counts a file just written. If that passes the cap, evicts the least recently used entries. */
void pwj_ledger_charge(const pwj_ledger *ledger, uint64_t size, uint64_t max_bytes,
                       const pwj_allocator *allocator);

#endif
