/* The files in a folder that are ours, at one moment. */
#ifndef PWJ_CACHE_LISTING_H
#define PWJ_CACHE_LISTING_H

#include "base/buffer.h"

/* Starts as {.files.allocator = ...}. */
typedef struct pwj_listing {
    pwj_buffer files;
    uint64_t entry_count;
    uint64_t entry_bytes; /* as they are charged */
} pwj_listing;

/* Gives 0 or an errno. Destroy it whatever the outcome. */
int pwj_listing_read(pwj_listing *listing, int folder);
void pwj_listing_destroy(pwj_listing *listing);

/* Removes every temporary, so no writer may be at work, and then the least recently used entries
 * until the rest have at most `goal` bytes. Gives 0, or the errno of a file that would not go. */
int pwj_listing_evict(pwj_listing *listing, int folder, uint64_t goal);

#endif
