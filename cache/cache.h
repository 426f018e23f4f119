/* Gets bytes by key: from memory, else from disk, else by making them. They are made once, however
 * many threads and processes want them. Trouble with the disk is logged and worked around, and is
 * never an error. A wait for another's bytes ends when pwj_compile_watch stops. */
#ifndef PWJ_CACHE_CACHE_H
#define PWJ_CACHE_CACHE_H

#include "base/buffer.h"
#include "base/hash.h"

typedef struct pwj_cache pwj_cache;

typedef struct pwj_cache_options {
    const pwj_allocator *allocator; /* it and `log` outlive the cache */
    const pwj_log_sink *log;
    const char *folder; /* NULL for the one that the environment names; "" for none */
    uint64_t max_disk_bytes;
} pwj_cache_options;

/* Touches no file. */
pwj_status pwj_cache_create(const pwj_cache_options *options, pwj_cache **cache);
void pwj_cache_destroy(pwj_cache *cache);

typedef enum pwj_origin { PWJ_FROM_MEMORY, PWJ_FROM_DISK, PWJ_FROM_MAKER } pwj_origin;

/* Appends the bytes that a key stands for. It must not itself ask the cache for anything. */
typedef struct pwj_maker {
    pwj_status (*make)(void *user, pwj_buffer *bytes);
    void *user;
} pwj_maker;

/* Fills the empty buffer `bytes`, which the caller destroys whatever the outcome. */
pwj_status pwj_cache_get(pwj_cache *cache, pwj_digest key, pwj_maker maker, pwj_buffer *bytes,
                         pwj_origin *origin);

/* The same for bytes that are there already: false if they are not, if `bytes` has failed, or if it
 * was interrupted. */
bool pwj_cache_find(pwj_cache *cache, pwj_digest key, pwj_buffer *bytes, pwj_origin *origin);

/* Drops from memory bytes that this process cannot use. They stay on disk for other processes. */
void pwj_cache_forget(pwj_cache *cache, pwj_digest key);

/* Stores bytes in the place of any that the key has. */
void pwj_cache_replace(pwj_cache *cache, pwj_digest key, const pwj_buffer *bytes);

struct pwj_disk *pwj_cache_disk(pwj_cache *cache);

#endif
