/* What the conformance suite and the device layer's tests leave out. PoCL takes a second to compile
 * a kernel, so each test has one. */
#include "jit/context.h"
#include "tests/backends/compilers/llvm/simt/specimen.h"
#include "tests/jit/fixture.h"
#include "tests/support/reductions.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static test_runner on;

static void open_pocl(void) {
    test_runner_open(&on, TEST_ON_OPENCL);
    on.exact_length = true;
}

static void finish(void) {
    test_runner_close(&on);
    test_release_memory();
}

static const char halving[] = "def f(x):\n    while x > 1:\n        x /= 2\n    return x";

Test(opencl, a_binary_from_the_disk_runs_and_reports_a_loop_past_its_limit) {
    open_pocl();
    const pwj_context_options options = {sizeof options, .cache_dir = test_temporary_folder()};
    reopen(&on, options);
    EXPECT_VALUES(&on, halving, "float32[6]", "float32[0.75]");
    reopen(&on, options);
    pwj_view x = TENSOR(PWJ_FLOAT32, 1);
    *(float *)x.data = __builtin_inff();
    EXPECT_FAILURE(test_run(&on, halving, VIEWS(x), VIEWS(TENSOR(PWJ_FLOAT32, 1))),
                   PWJ_ERROR_ITERATIONS, "max_iterations");
    EXPECT_VALUES(&on, halving, "float32[6]", "float32[0.75]");
    cr_expect(stats_of(&on).compiles == 0 && stats_of(&on).disk_hits == 1);
    finish();
}

Test(opencl, rows_are_reduced_to_the_interpreters_bits) {
    open_pocl();
    on.options.fallback = PWJ_FALLBACK_ERROR;
    test_expect_reduction(&on, test_reductions[0], PWJ_BFLOAT16, 70, 300, false);
    test_expect_reduction(&on, test_reductions[4], PWJ_FLOAT32, 70, 3, true);
    finish();
}

Test(opencl, so_are_columns_and_long_rows) {
    open_pocl();
    on.options.fallback = PWJ_FALLBACK_ERROR;
    test_expect_reduction(&on, test_reductions[1], PWJ_FLOAT32, 700, 200, false);
    test_expect_reduction(&on, test_reductions[2], PWJ_FLOAT64, 2, 70001, false);
    finish();
}

enum { THREADS = 4, ROUNDS = 200 };

/* Adds 1 to a number of its own, on a stream of its own, with the kernel that all threads share. */
static void *count_up(void *kernel) {
    int32_t count = 0;
    pwj_call_options call = {.size = sizeof call};
    pwj_view x = {.dtype = PWJ_INT32, .rank = 1, .shape = DIMS(1), .device = on.device};
    ASSERT_OK(pwj_stream_create(on.context, on.device, &call.stream));
    ASSERT_OK(pwj_device_allocate(on.context, on.device, sizeof count, &x.data));
    ASSERT_OK(pwj_device_copy(on.context, on.device, x.data, &count, sizeof count, call.stream));
    for (int i = 0; i < ROUNDS; i++)
        ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, &call));
    ASSERT_OK(pwj_device_copy(on.context, on.device, &count, x.data, sizeof count, call.stream));
    cr_expect_eq(count, ROUNDS);
    ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, &call));
    pwj_device_release(on.context, on.device, x.data);
    pwj_stream_destroy(on.context, on.device, call.stream);
    return NULL;
}

Test(opencl, threads_share_a_kernel) {
    open_pocl();
    pwj_kernel *kernel = make_kernel(&on, "x + 1");
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, count_up, kernel), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pwj_kernel_destroy(kernel);
    finish();
}

Test(opencl, a_forked_child_is_refused_and_does_not_hang) {
    open_pocl();
    const pid_t child = fork();
    if (child == 0) {
        const pwj_status status = pwj_device_synchronize(on.context, on.device, NULL);
        const bool says_why = strstr(pwj_error_message(), "fork");
        pwj_context_destroy(on.context);
        _exit(status != PWJ_ERROR_DEVICE || !says_why);
    }
    int status = -1;
    cr_expect(waitpid(child, &status, 0) == child && status == 0);
    finish();
}

/* The image is one made with no device, as `pwjit precompile` makes. */
Test(opencl, the_general_plan_runs_from_plain_spirv) {
    open_pocl();
    pwj_open_device *device = NULL;
    ASSERT_OK(pwj_context_device(on.context, on.device, &device));
    specimen *s = specimen_of_high_rank(0);
    specimen_run(s, device, NULL);
    specimen_check(s);
    finish();
}
