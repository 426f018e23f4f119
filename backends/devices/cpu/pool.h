/* Worker threads that help whoever calls. */
#ifndef PWJ_BACKENDS_DEVICES_CPU_POOL_H
#define PWJ_BACKENDS_DEVICES_CPU_POOL_H

#include "backends/devices/affinity.h"
#include "base/error.h"
#include "base/watch.h"

typedef struct pwj_pool pwj_pool;

/* Starts no thread. `allocator` and `log` must outlive the pool. */
pwj_status pwj_pool_create(const pwj_allocator *allocator, const pwj_log_sink *log,
                           pwj_pool **pool);

/* Pins workers to these CPUs. Otherwise they inherit the affinity of the thread that starts them.
 * Call it before any run. `affinity` must outlive the pool. */
void pwj_pool_set_affinity(pwj_pool *pool, const pwj_affinity *affinity);

/* No run may be in progress. NULL is ignored. */
void pwj_pool_destroy(pwj_pool *pool);

/* Calls task(argument, i) once for each i below `count`, on at most `threads` threads with the
 * caller's among them, and returns when all have returned.
 *
 * Each thread starts on a contiguous share of the tasks, the same one from call to call, and then
 * takes what others have left: several tasks a thread even out a slow or late worker. Any number
 * of threads may call at once, also in a forked child. It cannot fail, since the caller does
 * whatever no worker takes. While it waits for workers it polls `watch`, which may be NULL. */
void pwj_pool_run(pwj_pool *pool, int32_t threads, size_t count,
                  void (*task)(void *argument, size_t i), void *argument, pwj_watch *watch);

#endif
