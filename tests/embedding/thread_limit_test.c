/* A call's thread_limit, seen through the number of tasks that the host's pool is given. */
#include "tests/jit/fixture.h"

#include <stdlib.h>

static size_t most_tasks;
static int32_t limit, times_asked;

static void run_tasks(void *user, size_t count, void (*task)(void *, size_t), void *argument) {
    (void)user;
    most_tasks = count > most_tasks ? count : most_tasks;
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

static int32_t get_limit(void) {
    times_asked++;
    return limit;
}

static size_t tasks_of(pwj_call *call, pwj_view x, pwj_view y) {
    most_tasks = 1;
    ASSERT_OK(pwj_call_launch(call, (void *[]){x.data, y.data}, NULL));
    return most_tasks;
}

TestOnCpu(thread_limit, holds_unless_the_context_has_a_count) {
    unsetenv("PWJIT_NUM_THREADS");
    reopen(on, (pwj_context_options){.thread_pool = {run_tasks}});
    const pwj_call_options options = {.size = sizeof options, .thread_limit = get_limit};
    const pwj_view x = counting(PWJ_FLOAT32, 1 << 20);
    const pwj_view low = SLICE(x, 0, ((1 << 20) - 1), (1)),
                   high = SLICE(x, 1, ((1 << 20) - 1), (1));
    pwj_kernel *kernel = make_kernel(on, "x + 1");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, &low, 1, &low, 1, &options, &call));

    limit = 1;
    cr_expect_eq(tasks_of(call, low, low), 1);
    cr_expect_eq(tasks_of(call, low, high), 1, "the copy of an overlapped input");
    limit = 2;
    cr_expect_eq(tasks_of(call, low, low), pwj_context_threads(on->context) > 1 ? 2 : 1);
    ASSERT_OK(pwj_context_set_threads(on->context, 3));
    cr_expect_eq(tasks_of(call, low, low), 3);
    ASSERT_OK(pwj_context_set_threads(on->context, 0));
    limit = 1;
    cr_expect_eq(tasks_of(call, low, low), 1);

    const pwj_view small = counting(PWJ_FLOAT32, 1000);
    times_asked = 0;
    ASSERT_OK(pwj_kernel_run(kernel, &small, 1, &small, 1, &options));
    cr_expect_eq(times_asked, 0);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(thread_limit, holds_for_each_step_of_a_reduction_and_changes_no_bit) {
    unsetenv("PWJIT_NUM_THREADS");
    reopen(on, (pwj_context_options){.thread_pool = {run_tasks}});
    const pwj_call_options options = {.size = sizeof options, .thread_limit = get_limit};
    const pwj_view x = counting(PWJ_FLOAT32, 1 << 22);
    const pwj_view alone = TENSOR(PWJ_FLOAT32, 1), shared = TENSOR(PWJ_FLOAT32, 1);
    pwj_kernel *kernel = make_kernel(on, "sum(sin(x / mean(x)), 0, True)");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, &x, 1, &alone, 1, &options, &call));
    limit = 1;
    cr_expect_eq(tasks_of(call, x, alone), 1);
    limit = 2;
    cr_expect_eq(tasks_of(call, x, shared), pwj_context_threads(on->context) > 1 ? 2 : 1);
    cr_expect_eq(test_first_difference(&alone, &shared), -1);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}
