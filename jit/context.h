/* What a context's kernels share. */
#ifndef PWJ_JIT_CONTEXT_H
#define PWJ_JIT_CONTEXT_H

#include "backends/devices/device.h"
#include "cache/cache.h"
#include "jit/backend.h"
#include "jit/counters.h"
#include "lowering/layout/view.h"

#include <pthread.h>

/* The code that is loaded; see eviction.h. All of it is under the mutex. */
typedef struct pwj_code_budget {
    pthread_mutex_t mutex;
    size_t limit; /* of each of the next two */
    size_t permanent_bytes;
    size_t evictable_bytes;
    size_t evictable_count;
    struct pwj_code_slot *hand; /* in the ring of the evictable */
} pwj_code_budget;

struct pwj_context {
    pwj_host host;
    pwj_interrupt interrupt;
    pwj_cache *cache;
    _Atomic(struct pwj_compilation *) compilation; /* see compilation.h */
    /* Both are filled when first needed, under the mutex, and read without it. */
    _Atomic(pwj_open_device *) devices[PWJ_DEVICE_KIND_COUNT][PWJ_MAX_DEVICES_OF_A_KIND];
    _Atomic(pwj_kernel *) copiers[PWJ_BACKEND_COUNT];
    pthread_mutex_t mutex;
    pwj_counters counters;
    pwj_code_budget code_budget;
};

static inline void pwj_count(pwj_context *context, pwj_counter counter) {
    pwj_counters_add(&context->counters, counter);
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
