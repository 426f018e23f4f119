/* How much of a device's memory is held. Blocks are listed by address, since whoever releases one
 * need not know its size. */
#ifndef PWJ_BACKENDS_DEVICES_MEMORY_STATS_H
#define PWJ_BACKENDS_DEVICES_MEMORY_STATS_H

#include <pwjit/pwjit.h>

#include <pthread.h>
#include <stdatomic.h>

typedef struct pwj_usage {
    _Atomic uint64_t in_use;
    _Atomic uint64_t peak;
    const pwj_allocator *allocator;
    pthread_mutex_t mutex; /* guards the rest */
    struct pwj_held_block *blocks;
    size_t count;
    size_t capacity;
} pwj_usage;

void pwj_usage_start(pwj_usage *usage, const pwj_allocator *allocator);
void pwj_usage_destroy(pwj_usage *usage);

/* For those who remember the size. They take no lock. */
void pwj_usage_grow(pwj_usage *usage, size_t bytes);
void pwj_usage_shrink(pwj_usage *usage, size_t bytes);
void pwj_usage_reset_peak(pwj_usage *usage);

pwj_status pwj_usage_add(pwj_usage *usage, const void *memory, size_t bytes);
/* False if no such block is held. */
bool pwj_usage_remove(pwj_usage *usage, const void *memory);

#endif
