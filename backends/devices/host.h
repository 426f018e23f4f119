/* What a context lends to its devices: memory, a log and threads. It outlives them. */
#ifndef PWJ_BACKENDS_DEVICES_HOST_H
#define PWJ_BACKENDS_DEVICES_HOST_H

#include "backends/devices/affinity.h"

#include <pwjit/pwjit.h>

#include <stdatomic.h>

typedef struct pwj_host {
    pwj_allocator allocator;
    pwj_log_sink log;
    pwj_thread_pool thread_pool;  /* the user's, if `run` is set */
    _Atomic int32_t threads;      /* how many a CPU call may use; at least 1 */
    atomic_bool has_thread_count; /* the user chose `threads`, which then overrides calls' limits */
    int32_t given_threads;        /* by the options or the environment, or 0 */
    int32_t default_threads;
    pwj_affinity affinity; /* of the thread that made the context */
} pwj_host;

/* Fills a zeroed host from the options, and from the environment where they are silent. */
pwj_status pwj_host_start(pwj_host *host, const pwj_context_options *options);

/* 0 goes back to the count that the host started with. */
pwj_status pwj_host_set_threads(pwj_host *host, int32_t threads);

#endif
