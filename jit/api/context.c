#include "jit/context.h"

#include "base/environment.h"
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/compile_guard.h"

enum { DEFAULT_CACHE_BYTES = 1 << 30, CODE_BYTES = 32 << 20 };

const char *pwj_version(void) {
    return PWJ_VERSION;
}

static pwj_status set_up(pwj_context *context, const pwj_context_options *options) {
    pwj_host *host = &context->host;
    PWJ_TRY(pwj_host_start(host, options));
    context->interrupt = options->interrupt;
    context->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    context->code_budget =
        (pwj_code_budget){.mutex = PTHREAD_MUTEX_INITIALIZER, .limit = CODE_BYTES};

    pwj_cache_options cache = {&host->allocator, &host->log, options->cache_dir,
                               DEFAULT_CACHE_BYTES};
    PWJ_TRY(pwj_environment_number("PWJIT_CACHE_MAX_BYTES", INT64_MAX, &cache.max_disk_bytes));
    return pwj_cache_create(&cache, &context->cache);
}

pwj_status pwj_context_create(const pwj_context_options *options, pwj_context **context) {
    PWJ_REQUIRE(context);
    *context = NULL;
    pwj_context_options whole;
    PWJ_TRY(pwj_sized_read("pwj_context_options", options, &whole, sizeof whole));
    if (!whole.allocator.allocate != !whole.allocator.release)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "an allocator needs both allocate and release");
    if (!whole.allocator.allocate)
        whole.allocator = pwj_system_allocator;

    pwj_context *made = pwj_allocate_zeroed(&whole.allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = set_up(made, &whole);
    if (status == PWJ_OK)
        *context = made;
    else
        pwj_context_destroy(made);
    return status;
}

void pwj_context_destroy(pwj_context *context) {
    if (!context)
        return;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    for (size_t i = 0; i < PWJ_COUNT(context->copiers); i++)
        pwj_kernel_destroy(context->copiers[i]);
    pwj_context_close_devices(context);
    pwj_cache_destroy(context->cache);
    pthread_mutex_destroy(&context->code_budget.mutex);
    pthread_mutex_destroy(&context->mutex);
    const pwj_allocator allocator = context->host.allocator;
    pwj_release(&allocator, context);
    pwj_compile_guard_leave(&guard);
}

pwj_status pwj_context_set_threads(pwj_context *context, int32_t threads) {
    PWJ_REQUIRE(context);
    return pwj_host_set_threads(&context->host, threads);
}

int32_t pwj_context_threads(const pwj_context *context) {
    return context ? context->host.threads : 0;
}

pwj_status pwj_context_stats(const pwj_context *context, pwj_stats *stats) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(stats);
    PWJ_TRY(pwj_sized_check("pwj_stats", stats));
    const uint64_t both = pwj_counters_total(&context->counters, PWJ_COUNT_HIT_AND_LAUNCH);
    const pwj_stats ours = {
        .compiles = pwj_counters_total(&context->counters, PWJ_COUNT_COMPILE),
        .memory_hits = pwj_counters_total(&context->counters, PWJ_COUNT_MEMORY_HIT) + both,
        .disk_hits = pwj_counters_total(&context->counters, PWJ_COUNT_DISK_HIT),
        .launches = pwj_counters_total(&context->counters, PWJ_COUNT_LAUNCH) + both,
        .fallbacks = pwj_counters_total(&context->counters, PWJ_COUNT_FALLBACK),
    };
    pwj_sized_write(stats, &ours, sizeof ours);
    return PWJ_OK;
}
