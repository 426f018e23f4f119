/* What a context's kernels share. */
#ifndef PWJ_JIT_CONTEXT_H
#define PWJ_JIT_CONTEXT_H

#include "backends/device.h"
#include "cache/cache.h"
#include "jit/backend.h"
#include "lowering/view.h"

#include <pthread.h>

typedef enum pwj_counter {
    PWJ_COUNT_COMPILE,
    PWJ_COUNT_DISK_HIT,
    PWJ_COUNT_FALLBACK,
    PWJ_COUNT_MEMORY_HIT,
    PWJ_COUNT_LAUNCH,
    PWJ_COUNT_HIT_AND_LAUNCH, /* the two before it at the price of one, for the common call */
} pwj_counter;

enum { PWJ_TALLY_BITS = 4, PWJ_COUNTERS_A_TALLY = 16 };

/* Threads count in different tallies, which are padded so as to share no cache line. */
typedef struct pwj_tally {
    _Atomic uint64_t counts[PWJ_COUNTERS_A_TALLY];
} pwj_tally;

/* The code that is loaded; see eviction.h. All of it is under the mutex. */
typedef struct pwj_residence {
    pthread_mutex_t mutex;
    size_t limit; /* of each of the next two */
    size_t lasting_bytes;
    size_t evictable_bytes;
    size_t evictable_count;
    struct pwj_stand_in *hand; /* in the ring of the evictable */
} pwj_residence;

struct pwj_context {
    pwj_host host;
    int32_t default_threads;
    pwj_cache *cache;
    _Atomic(struct pwj_workspace *) workspace; /* see workspace.h */
    /* Both are filled when first needed, under the mutex, and read without it. */
    _Atomic(pwj_open_device *) devices[PWJ_DEVICE_KIND_COUNT][PWJ_MAX_DEVICES_OF_A_KIND];
    _Atomic(pwj_kernel *) copiers[PWJ_BACKEND_COUNT];
    pthread_mutex_t mutex;
    pwj_tally tallies[1 << PWJ_TALLY_BITS];
    pwj_residence residence;
};

/* The address of the stack tells threads apart, and costs less than thread-local storage does in a
 * shared library. */
static inline void pwj_count(pwj_context *context, pwj_counter counter) {
    char local;
    const uint64_t stack = (uintptr_t)&local >> 16;
    const uint64_t tally = stack * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PWJ_TALLY_BITS);
    atomic_fetch_add_explicit(&context->tallies[tally].counts[counter], 1, memory_order_relaxed);
}

pwj_status pwj_context_open_device(pwj_context *context, pwj_device device, pwj_open_device **open);
void pwj_context_close_devices(pwj_context *context);

/* Opens a valid device if this is its first use. */
static inline pwj_status pwj_context_device(pwj_context *context, pwj_device device,
                                            pwj_open_device **open) {
    *open =
        atomic_load_explicit(&context->devices[device.kind][device.index], memory_order_acquire);
    return *open ? PWJ_OK : pwj_context_open_device(context, device, open);
}

/* The same, for a device that comes straight from a caller. */
pwj_status pwj_context_checked_device(pwj_context *context, pwj_device device,
                                      pwj_open_device **open);

#endif
