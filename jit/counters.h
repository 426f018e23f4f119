/* A context's counters. An atomic addition waits for every store before it, so each thread claims a
 * shard if one is free, and counts there with plain loads and stores. */
#ifndef PWJ_JIT_COUNTERS_H
#define PWJ_JIT_COUNTERS_H

#include <stdatomic.h>
#include <stdint.h>

typedef enum pwj_counter {
    PWJ_COUNT_COMPILE,
    PWJ_COUNT_DISK_HIT,
    PWJ_COUNT_MEMORY_HIT,
    PWJ_COUNT_LAUNCH,
    PWJ_COUNT_FALLBACK,
    PWJ_COUNT_HIT_AND_LAUNCH, /* counts both with one addition, for the common call */
} pwj_counter;

enum { PWJ_SHARD_BITS = 4, PWJ_COUNTERS_A_SHARD = 15 };

/* Padded so that no two sets of counts share a cache line. */
typedef struct pwj_counter_shard {
    _Atomic uintptr_t owner; /* a thread, or whichever later takes its place; 0 for none */
    _Atomic uint64_t own[PWJ_COUNTERS_A_SHARD];
    _Atomic uint64_t others[PWJ_COUNTERS_A_SHARD + 1];
} pwj_counter_shard;

/* Starts zeroed. */
typedef struct pwj_counters {
    pwj_counter_shard by_thread[1 << PWJ_SHARD_BITS];
} pwj_counters;

static inline void pwj_counters_add(pwj_counters *counters, pwj_counter counter) {
    const uintptr_t self = (uintptr_t)__builtin_thread_pointer();
    pwj_counter_shard *shard =
        &counters->by_thread[self * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PWJ_SHARD_BITS)];
    uintptr_t owner = atomic_load_explicit(&shard->owner, memory_order_relaxed);
    if (owner == self || (!owner && atomic_compare_exchange_strong(&shard->owner, &owner, self))) {
        const uint64_t count = atomic_load_explicit(&shard->own[counter], memory_order_relaxed);
        atomic_store_explicit(&shard->own[counter], count + 1, memory_order_relaxed);
    } else {
        atomic_fetch_add_explicit(&shard->others[counter], 1, memory_order_relaxed);
    }
}

static inline uint64_t pwj_counters_total(const pwj_counters *counters, pwj_counter counter) {
    uint64_t sum = 0;
    for (int i = 0; i < 1 << PWJ_SHARD_BITS; i++)
        sum += counters->by_thread[i].own[counter] + counters->by_thread[i].others[counter];
    return sum;
}

#endif
