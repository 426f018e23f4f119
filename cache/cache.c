/* The cache in memory is a short list of recent entries. Only a kernel's first call with some
 * signature comes here. So the list serves a kernel that is made again from the same text, and the
 * threads that waited while another made the bytes. */
#include "cache/cache.h"

#include "base/memory.h"
#include "base/thread.h"
#include "cache/disk.h"

#include <pthread.h>
#include <string.h>

enum { MAX_RECENT_ENTRIES = 512, MAX_RECENT_BYTES = 16 << 20 };

typedef struct entry {
    struct entry *next;
    pwj_digest key;
    size_t size;
    char bytes[];
} entry;

/* A thread's note, on its own stack, that it is fetching or making a key's bytes. */
typedef struct claim {
    struct claim *next;
    pwj_digest key;
} claim;

struct pwj_cache {
    const pwj_allocator *allocator;
    pwj_disk disk;
    pthread_mutex_t mutex; /* for the two lists */
    pthread_cond_t claim_ended;
    entry *recent; /* the most recently used first */
    claim *claims;
};

pwj_status pwj_cache_create(const pwj_cache_options *options, pwj_cache **cache) {
    pwj_cache *made = pwj_allocate(options->allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    *made = (pwj_cache){.allocator = options->allocator,
                        .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .claim_ended = PTHREAD_COND_INITIALIZER};
    const pwj_status status = pwj_disk_create(&made->disk, options);
    if (status == PWJ_OK)
        *cache = made;
    else
        pwj_cache_destroy(made);
    return status;
}

static void drop(pwj_cache *cache, entry **link) {
    entry *dropped = *link;
    *link = dropped->next;
    pwj_release(cache->allocator, dropped);
}

void pwj_cache_destroy(pwj_cache *cache) {
    if (!cache)
        return;
    while (cache->recent)
        drop(cache, &cache->recent);
    pwj_disk_destroy(&cache->disk);
    pthread_cond_destroy(&cache->claim_ended);
    pthread_mutex_destroy(&cache->mutex);
    pwj_release(cache->allocator, cache);
}

static bool same_key(pwj_digest a, pwj_digest b) {
    return a.low == b.low && a.high == b.high;
}

static entry **find_entry(pwj_cache *cache, pwj_digest key) {
    entry **link = &cache->recent;
    while (*link && !same_key((*link)->key, key))
        link = &(*link)->next;
    return link;
}

static claim **find_claim(pwj_cache *cache, pwj_digest key) {
    claim **link = &cache->claims;
    while (*link && !same_key((*link)->key, key))
        link = &(*link)->next;
    return link;
}

static void put_first(pwj_cache *cache, entry *first) {
    first->next = cache->recent;
    cache->recent = first;
}

static pwj_status remember(pwj_cache *cache, pwj_digest key, const pwj_buffer *bytes) {
    entry *added = pwj_allocate(cache->allocator, sizeof *added + bytes->size);
    if (!added)
        return PWJ_ERROR_MEMORY;
    added->key = key;
    added->size = bytes->size;
    memcpy(added->bytes, bytes->bytes, bytes->size);
    put_first(cache, added);

    entry **link = &added->next;
    size_t total = added->size;
    for (size_t count = 1; *link && count < MAX_RECENT_ENTRIES; count++, link = &(*link)->next) {
        total += (*link)->size;
        if (total > MAX_RECENT_BYTES)
            break;
    }
    while (*link)
        drop(cache, link);
    return PWJ_OK;
}

/* Locks the mutex at a time when no thread has claimed the key, unless it is interrupted. */
static pwj_status lock_unclaimed(pwj_cache *cache, pwj_digest key) {
    pthread_mutex_lock(&cache->mutex);
    while (*find_claim(cache, key)) {
        const pwj_status status = pwj_watch_poll(pwj_compile_watch);
        if (status != PWJ_OK) {
            pthread_mutex_unlock(&cache->mutex);
            return status;
        }
        const struct timespec deadline = pwj_next_poll_time();
        (void)pthread_cond_timedwait(&cache->claim_ended, &cache->mutex, &deadline);
    }
    return PWJ_OK;
}

/* Follows lock_unclaimed, and unlocks. Copies the bytes if they are in memory, and otherwise
 * returns false with the key claimed. */
static bool recall_or_claim(pwj_cache *cache, claim *mine, pwj_buffer *bytes) {
    entry **link = find_entry(cache, mine->key);
    entry *found = *link;
    if (found) {
        *link = found->next;
        put_first(cache, found);
        pwj_buffer_append(bytes, found->bytes, found->size);
    } else {
        *find_claim(cache, mine->key) = mine;
    }
    pthread_mutex_unlock(&cache->mutex);
    return found != NULL;
}

/* `bytes` is NULL if there are none to remember. */
static pwj_status end_claim(pwj_cache *cache, const claim *mine, const pwj_buffer *bytes) {
    pthread_mutex_lock(&cache->mutex);
    const pwj_status status = bytes ? remember(cache, mine->key, bytes) : PWJ_OK;
    *find_claim(cache, mine->key) = mine->next;
    pthread_cond_broadcast(&cache->claim_ended);
    pthread_mutex_unlock(&cache->mutex);
    return status;
}

pwj_status pwj_cache_get(pwj_cache *cache, pwj_digest key, pwj_maker maker, pwj_buffer *bytes,
                         pwj_origin *origin) {
    claim mine = {.key = key};
    *origin = PWJ_FROM_MEMORY;
    PWJ_TRY(lock_unclaimed(cache, key));
    if (recall_or_claim(cache, &mine, bytes))
        return pwj_buffer_status(bytes);
    const pwj_status status = pwj_disk_get(&cache->disk, key, maker, bytes, origin);
    const pwj_status ended = end_claim(cache, &mine, status == PWJ_OK ? bytes : NULL);
    return status == PWJ_OK ? ended : status;
}

bool pwj_cache_find(pwj_cache *cache, pwj_digest key, pwj_buffer *bytes, pwj_origin *origin) {
    claim mine = {.key = key};
    *origin = PWJ_FROM_MEMORY;
    if (lock_unclaimed(cache, key) != PWJ_OK)
        return false;
    if (recall_or_claim(cache, &mine, bytes))
        return !bytes->failed;
    *origin = PWJ_FROM_DISK;
    const bool found = pwj_disk_find(&cache->disk, key, bytes);
    bytes->failed |= end_claim(cache, &mine, found ? bytes : NULL) != PWJ_OK;
    return found && !bytes->failed;
}

void pwj_cache_forget(pwj_cache *cache, pwj_digest key) {
    pthread_mutex_lock(&cache->mutex);
    entry **link = find_entry(cache, key);
    if (*link)
        drop(cache, link);
    pthread_mutex_unlock(&cache->mutex);
}

void pwj_cache_replace(pwj_cache *cache, pwj_digest key, const pwj_buffer *bytes) {
    pwj_cache_forget(cache, key);
    pwj_disk_replace(&cache->disk, key, bytes);
}

pwj_disk *pwj_cache_disk(pwj_cache *cache) {
    return &cache->disk;
}
