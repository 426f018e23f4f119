#include "jit/context.h"

#include "backends/cpu/affinity.h"
#include "base/log.h"
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/slow_path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 4096, DEFAULT_CACHE_BYTES = 1 << 30, CODE_BYTES = 32 << 20 };

const char *pwj_version(void) {
    return PWJ_VERSION;
}

/* Leaves `value` alone if the variable is unset or empty. */
static pwj_status read_number(const char *variable, uint64_t most, uint64_t *value) {
    const char *text = getenv(variable);
    if (!text || !text[0])
        return PWJ_OK;
    *value = strtoull(text, NULL, 10); /* the largest there is, if it overflows */
    if (strspn(text, "0123456789") != strlen(text) || *value > most)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s is '%s'; it must be a number from 0 to %" PRIu64,
                        variable, text, most);
    return PWJ_OK;
}

static pwj_status check_threads(int32_t threads) {
    if (threads < 0 || threads > MAX_THREADS)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "threads is %" PRId32 "; it must be from 0 to %d",
                        threads, MAX_THREADS);
    return PWJ_OK;
}

static pwj_status set_up_threads(pwj_context *context, int32_t given) {
    PWJ_TRY(check_threads(given));
    uint64_t asked = (uint64_t)given;
    if (asked == 0)
        PWJ_TRY(read_number("PWJIT_NUM_THREADS", MAX_THREADS, &asked));
    context->given_threads = (int32_t)asked;
    context->default_threads = asked ? (int32_t)asked : pwj_usable_cpus();
    return pwj_context_set_threads(context, 0);
}

static pwj_status set_up(pwj_context *context, const pwj_context_options *options) {
    pwj_host *host = &context->host;
    host->allocator = options->allocator;
    host->log = options->log;
    host->thread_pool = options->thread_pool;
    context->interrupt = options->interrupt;
    context->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    context->code_budget = (pwj_code_budget){.mutex = PTHREAD_MUTEX_INITIALIZER, .limit = CODE_BYTES};
    if (!host->log.write)
        PWJ_TRY(pwj_log_from_environment(&host->log));
    pwj_affinity_read(&host->affinity);
    PWJ_TRY(set_up_threads(context, options->threads));

    pwj_cache_options cache = {&host->allocator, &host->log, options->cache_dir,
                               DEFAULT_CACHE_BYTES};
    PWJ_TRY(read_number("PWJIT_CACHE_MAX_BYTES", INT64_MAX, &cache.max_disk_bytes));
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
    pwj_slow_path path;
    pwj_slow_path_enter(&path);
    for (size_t i = 0; i < PWJ_COUNT(context->copiers); i++)
        pwj_kernel_destroy(context->copiers[i]);
    pwj_context_close_devices(context);
    pwj_cache_destroy(context->cache);
    pthread_mutex_destroy(&context->code_budget.mutex);
    pthread_mutex_destroy(&context->mutex);
    const pwj_allocator allocator = context->host.allocator;
    pwj_release(&allocator, context);
    pwj_slow_path_leave(&path);
}

pwj_status pwj_context_set_threads(pwj_context *context, int32_t threads) {
    PWJ_REQUIRE(context);
    PWJ_TRY(check_threads(threads));
    context->host.threads = threads ? threads : context->default_threads;
    context->host.has_thread_count = threads || context->given_threads;
    return PWJ_OK;
}

int32_t pwj_context_threads(const pwj_context *context) {
    return context ? context->host.threads : 0;
}

pwj_status pwj_context_stats(const pwj_context *context, pwj_stats *stats) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(stats);
    PWJ_TRY(pwj_sized_check("pwj_stats", stats));
    const uint64_t both = pwj_tally_total(&context->tallies, PWJ_COUNT_HIT_AND_LAUNCH);
    const pwj_stats ours = {
        .compiles = pwj_tally_total(&context->tallies, PWJ_COUNT_COMPILE),
        .memory_hits = pwj_tally_total(&context->tallies, PWJ_COUNT_MEMORY_HIT) + both,
        .disk_hits = pwj_tally_total(&context->tallies, PWJ_COUNT_DISK_HIT),
        .launches = pwj_tally_total(&context->tallies, PWJ_COUNT_LAUNCH) + both,
        .fallbacks = pwj_tally_total(&context->tallies, PWJ_COUNT_FALLBACK),
    };
    pwj_sized_write(stats, &ours, sizeof ours);
    return PWJ_OK;
}
