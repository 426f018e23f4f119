/* A thread that is cancelled finishes what it has asked of pwjit, and ends afterwards. */
#include "backends/devices/cpu/pool.h"
#include "base/memory.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static pwj_context *context;
static bool has_finished;

static void *run_cancelled(void *step) {
    pthread_cancel(pthread_self());
    has_finished = (*(bool (**)(void))step)();
    pthread_testcancel();
    return NULL;
}

static bool finishes_though_cancelled(bool (*step)(void)) {
    pthread_t thread;
    void *result;
    has_finished = false;
    cr_assert_eq(pthread_create(&thread, NULL, run_cancelled, (void *)&step), 0);
    cr_assert_eq(pthread_join(thread, &result), 0);
    cr_expect_eq(result, PTHREAD_CANCELED);
    return has_finished;
}

static const char *folder;
static bool is_closing;

/* As a driver may, while it closes a device. */
static void release_guarded(void *user, void *memory) {
    if (is_closing)
        pthread_testcancel();
    pwj_system_allocator.release(user, memory);
}

static bool create(void) {
    pwj_context_options options = {
        .size = sizeof options, .allocator = pwj_system_allocator, .cache_dir = folder};
    options.allocator.release = release_guarded;
    return pwj_context_create(&options, &context) == PWJ_OK;
}

static bool call(void) {
    float x = 2;
    const pwj_view view = {.data = &x, .dtype = PWJ_FLOAT32, .rank = 1, .shape = DIMS(1)};
    pwj_kernel *kernel;
    const bool ran = pwj_kernel_create(context, "x + 1", 5, NULL, &kernel) == PWJ_OK &&
                     pwj_kernel_run(kernel, &view, 1, &view, 1, NULL) == PWJ_OK;
    pwj_kernel_destroy(kernel);
    return ran && x == 3;
}

static bool describe(void) {
    pwj_cache_info info = {.size = sizeof info};
    return pwj_context_cache_info(context, &info) == PWJ_OK && info.entries > 0;
}

static bool prune(void) {
    return pwj_context_prune_cache(context, 0) == PWJ_OK;
}

static bool destroy(void) {
    is_closing = true;
    pwj_context_destroy(context);
    return true;
}

Test(cancel, a_context_is_left_fit_for_calls_and_forks, .timeout = 60) {
    folder = test_temporary_folder();
    cr_assert(finishes_though_cancelled(create));
    cr_assert(finishes_though_cancelled(call));
    cr_assert(finishes_though_cancelled(describe));
    cr_assert(finishes_though_cancelled(prune));
    cr_assert(call());
    if (fork() == 0)
        _exit(0);
    cr_assert_gt(wait(NULL), 0);
    cr_assert(finishes_though_cancelled(destroy));
}

static pwj_pool *pool;
static pthread_key_t lingering;
static atomic_int arrived;

/* Keeps a worker from ending at once, so that joining it has to wait. */
static void linger(void *value) {
    (void)value;
    usleep(50 * 1000);
}

static void meet(void *unused, size_t i) {
    (void)unused, (void)i;
    pthread_setspecific(lingering, &lingering);
    arrived++;
    do
        usleep(200);
    while (arrived < 2);
}

static bool run_pool(void) {
    pwj_pool_run(pool, 2, 2, meet, NULL, NULL);
    return true;
}

static bool destroy_pool(void) {
    pwj_pool_destroy(pool);
    return true;
}

Test(cancel, workers_are_waited_for, .timeout = 60) {
    static const pwj_log_sink silence = {0};
    cr_assert_eq(pthread_key_create(&lingering, linger), 0);
    ASSERT_OK(pwj_pool_create(&pwj_system_allocator, &silence, &pool));
    cr_assert(finishes_though_cancelled(run_pool));
    cr_assert(finishes_though_cancelled(destroy_pool));
}
