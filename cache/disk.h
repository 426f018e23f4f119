/* The cache's folder: one file an entry, shared by any number of processes. */
#ifndef PWJ_CACHE_DISK_H
#define PWJ_CACHE_DISK_H

#include "cache/cache.h"

#include <stdatomic.h>

typedef struct pwj_disk {
    const pwj_allocator *allocator;
    const pwj_log_sink *log;
    pwj_buffer path; /* empty if there is no disk cache */
    uint64_t max_bytes;
    atomic_bool warned;
    atomic_bool is_locked_out; /* the last store gave up on the ledger's lock */
} pwj_disk;

/* Destroy it whatever the outcome. */
pwj_status pwj_disk_create(pwj_disk *disk, const pwj_cache_options *options);
void pwj_disk_destroy(pwj_disk *disk);

/* As pwj_cache_get, pwj_cache_find and pwj_cache_replace, with no memory. */
pwj_status pwj_disk_get(pwj_disk *disk, pwj_digest key, pwj_maker maker, pwj_buffer *bytes,
                        pwj_origin *origin);
bool pwj_disk_find(pwj_disk *disk, pwj_digest key, pwj_buffer *bytes);
void pwj_disk_replace(pwj_disk *disk, pwj_digest key, const pwj_buffer *bytes);

/* As pwj_context_cache_info, for a whole struct of this version, and pwj_context_prune_cache. */
pwj_status pwj_disk_describe(const pwj_disk *disk, pwj_cache_info *info);
pwj_status pwj_disk_prune(const pwj_disk *disk, uint64_t max_bytes);

/* Makes an entry unless it is there, and fails if it cannot be kept. `written` starts at 0 for a
 * run of entries that are all to stay, and grows by the charge of each new one. */
pwj_status pwj_disk_put(const pwj_disk *disk, pwj_digest key, pwj_maker maker, uint64_t *written);

#endif
