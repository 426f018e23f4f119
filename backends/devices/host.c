#include "backends/devices/host.h"

#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"

#include <inttypes.h>

enum { MAX_THREADS = 4096 };

static pwj_status check_threads(int32_t threads) {
    if (threads < 0 || threads > MAX_THREADS)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "threads is %" PRId32 "; it must be from 0 to %d",
                        threads, MAX_THREADS);
    return PWJ_OK;
}

pwj_status pwj_host_start(pwj_host *host, const pwj_context_options *options) {
    host->allocator = options->allocator;
    host->log = options->log;
    host->thread_pool = options->thread_pool;
    if (!host->log.write)
        PWJ_TRY(pwj_log_from_environment(&host->log));
    pwj_affinity_read(&host->affinity);

    PWJ_TRY(check_threads(options->threads));
    uint64_t asked = (uint64_t)options->threads;
    if (asked == 0)
        PWJ_TRY(pwj_environment_number("PWJIT_NUM_THREADS", MAX_THREADS, &asked));
    host->given_threads = (int32_t)asked;
    host->default_threads = asked ? (int32_t)asked : pwj_usable_cpus();
    return pwj_host_set_threads(host, 0);
}

pwj_status pwj_host_set_threads(pwj_host *host, int32_t threads) {
    PWJ_TRY(check_threads(threads));
    host->threads = threads ? threads : host->default_threads;
    host->has_thread_count = threads || host->given_threads;
    return PWJ_OK;
}
