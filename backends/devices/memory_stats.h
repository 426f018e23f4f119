/* How much of a device's memory is held. Blocks are listed by address, since whoever releases one
 * need not know its size. */
#ifndef PWJ_BACKENDS_DEVICES_MEMORY_STATS_H
#define PWJ_BACKENDS_DEVICES_MEMORY_STATS_H

#include <pwjit/pwjit.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct pwj_memory_use {
    _Atomic uint64_t in_use;
    _Atomic uint64_t peak;
    const pwj_allocator *allocator;
    pthread_mutex_t mutex; /* guards the rest */
    struct pwj_held_block *blocks;
    size_t count;
    size_t capacity;
} pwj_memory_use;

void pwj_memory_use_start(pwj_memory_use *use, const pwj_allocator *allocator);
void pwj_memory_use_destroy(pwj_memory_use *use);

/* These two are for callers that know the size when they release. They take no lock. */
void pwj_memory_use_grow(pwj_memory_use *use, size_t bytes);
void pwj_memory_use_shrink(pwj_memory_use *use, size_t bytes);
void pwj_memory_use_reset_peak(pwj_memory_use *use);

pwj_status pwj_memory_use_add(pwj_memory_use *use, const void *memory, size_t bytes);
/* False if no such block is held. */
bool pwj_memory_use_remove(pwj_memory_use *use, const void *memory);

#endif
