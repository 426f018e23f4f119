#include "tests/jit/fixture.h"
#include "tests/support/lists.h"

#include <stdatomic.h>
#include <stdlib.h>

TestEachBackend(list, gives_the_bytes_of_calls_in_turn) {
    test_expect_random_lists(on);
}

TestOnCpu(list, does_so_with_gccjit) {
    test_need_gccjit();
    on->options.backend = "gccjit";
    pwj_kernel *kernel = make_kernel(on, test_list_kernels[0]);
    test_expect_random_list(on, kernel, 0, 12, 1500);
    pwj_kernel_destroy(kernel);
}

Test(list, does_so_on_opencl) {
    test_run_body(TEST_ON_OPENCL, test_expect_random_lists);
}

/* PWJIT_LIST_COUNT makes a longer run. */
static void run_long_lists(test_runner *on) {
    for (size_t k = 0; k < TEST_COUNT(test_list_kernels); k++) {
        pwj_kernel *kernel = make_kernel(on, test_list_kernels[k]);
        for (uint64_t seed = 0; seed < test_environment_number("PWJIT_LIST_COUNT", 2); seed++) {
            test_expect_random_list(on, kernel, seed, seed % 2 ? 8 : 80, 300000);
            test_release_memory();
        }
        pwj_kernel_destroy(kernel);
    }
}

TestEachDevice(list, does_so_for_long_entries_on_many_threads) {
    reopen(on, (pwj_context_options){.threads = 5});
    run_long_lists(on);
}

static void run_backwards(void *runs, size_t count, void (*task)(void *, size_t), void *argument) {
    ++*(int *)runs;
    while (count--)
        task(argument, count);
}

TestOnCpu(list, does_so_in_any_order_on_the_hosts_pool) {
    int runs = 0;
    reopen(on, (pwj_context_options){.threads = 7, .thread_pool = {run_backwards, &runs}});
    run_long_lists(on);
    cr_expect_gt(runs, 0);
}

TestOnCpu(list, is_one_job) {
    int runs = 0;
    reopen(on, (pwj_context_options){.threads = 4, .thread_pool = {run_backwards, &runs}});
    pwj_kernel *kernel = make_kernel(on, "x + s");
    const pwj_view_list xs = LIST(counting(PWJ_FLOAT32, 700001), counting(PWJ_INT32, 3),
                                  counting(PWJ_FLOAT64, 300000), counting(PWJ_FLOAT32, 0));
    ASSERT_OK(pwj_kernel_foreach(kernel, 4, LISTS(xs, LIST(test_operand("2"))), LISTS(xs), NULL));
    cr_expect(runs == 1 && stats_of(on).launches == 1);
    for (size_t e = 0; e < xs.count; e++) {
        int64_t right = 0;
        for (int64_t i = 0; i < xs.views[e].shape[0]; i++)
            right += test_get(&xs.views[e], i) == (double)i + 2;
        cr_expect_eq(right, xs.views[e].shape[0]);
    }
    pwj_kernel_destroy(kernel);
}

TestOnCpu(list, a_refused_entry_is_named_and_nothing_is_written) {
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    pwj_kernel *kernel = make_kernel(on, "x + s");
    const pwj_view a = counting(PWJ_INT8, 2), b = counting(PWJ_INT8, 3), one = test_operand("1");
    pwj_view null = b;
    null.data = NULL;
    const pwj_view_list both = LIST(a, b), twice = LIST(a, a, b), shared = LIST(one);
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 2, LISTS(both, LIST(one, a)), LISTS(both), NULL),
                   PWJ_ERROR_SHAPE, "entry 1: input 's' has shape (2,)");
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 3, LISTS(twice, LIST(one, one, test_operand("300"))),
                                      LISTS(twice), NULL),
                   PWJ_ERROR_RANGE, "entry 2: the scalar 's' = 300 does not fit int8");
    EXPECT_FAILURE(
        pwj_kernel_foreach(kernel, 2, LISTS(LIST(b, null), shared), LISTS(LIST(b)), NULL),
        PWJ_ERROR_ARGUMENT, "entry 1: input 'x' has NULL data");
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 3, LISTS(twice, shared), LISTS(both), NULL),
                   PWJ_ERROR_ARGUMENT, "output 0 has 2 views, but needs one for each of the 3");
    const pwj_call_options shard = {sizeof shard, .global_shape = DIMS(9), .origin = DIMS(0)};
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 2, LISTS(both, shared), LISTS(both), &shard),
                   PWJ_ERROR_ARGUMENT, "cannot have a shard");
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 2, NULL, 2, LISTS(both), NULL), PWJ_ERROR_ARGUMENT,
                   "inputs is NULL");
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, SIZE_MAX, LISTS(shared, shared), LISTS(shared), NULL),
                   PWJ_ERROR_LIMIT, "entries are more than the limit");
    EXPECT_FAILURE(pwj_call_foreach(&(pwj_call_entry){0}, 1), PWJ_ERROR_ARGUMENT,
                   "entry 0: its call is NULL");
    ASSERT_OK(pwj_kernel_foreach(kernel, 0, LISTS(LIST(a), shared), LISTS(LIST(a)), NULL));
    EXPECT_ELEMENTS(a, 0, 1);
    EXPECT_ELEMENTS(b, 0, 1, 2);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(list, a_scalar_that_an_earlier_entry_writes_is_checked_only_then) {
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    pwj_kernel *kernel = make_kernel(on, "x + s");
    const pwj_view s = test_operand("300"), x = counting(PWJ_INT8, 2), y = counting(PWJ_INT8, 1);
    const pwj_view own = {s.data, PWJ_INT64, 1, DIMS(1), NULL, {0}, 0};
    const pwj_view_list all = LIST(own, x, y);
    ASSERT_OK(pwj_kernel_foreach(kernel, 3, LISTS(all, LIST(test_operand("-295"), s, s)),
                                 LISTS(all), NULL));
    EXPECT_ELEMENTS(x, 5, 6);
    EXPECT_ELEMENTS(y, 5);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(list, prepared_calls_may_be_of_different_kernels) {
    pwj_kernel *negate = make_kernel(on, "-x"), *square = make_kernel(on, "x * x");
    const pwj_view a = counting(PWJ_FLOAT32, 3), b = counting(PWJ_FLOAT32, 3);
    pwj_call *negation, *squaring;
    ASSERT_OK(pwj_call_prepare(negate, &a, 1, &b, 1, NULL, &negation));
    ASSERT_OK(pwj_call_prepare(square, &a, 1, &b, 1, NULL, &squaring));
    const pwj_call_entry entries[] = {{negation, (void *[]){a.data, a.data}, NULL},
                                      {squaring, (void *[]){b.data, b.data}, NULL},
                                      {squaring, (void *[]){b.data, b.data}, NULL}};
    ASSERT_OK(pwj_call_foreach(entries, 3));
    EXPECT_ELEMENTS(a, -0.0, -1, -2);
    EXPECT_ELEMENTS(b, 0, 1, 16);
    pwj_call_destroy(negation);
    pwj_call_destroy(squaring);
    pwj_kernel_destroy(negate);
    pwj_kernel_destroy(square);
}

TestOnCpu(list, the_first_entry_that_fails_is_named_whichever_thread_has_it) {
    enum { COUNT = 40 };
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    reopen(on, (pwj_context_options){.threads = 4});
    pwj_kernel *kernel = make_kernel(on, "2 ** x");
    pwj_view views[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        views[i] = TENSOR(PWJ_INT32, 20000);
    test_set(&views[29], 19999, -1);
    test_set(&views[38], 0, -1);
    const pwj_view_list xs = {views, COUNT};
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, COUNT, &xs, 1, &xs, 1, NULL), PWJ_ERROR_ELEMENT,
                   "entry 29: an integer cannot be raised to a negative");
    pwj_kernel_destroy(kernel);
}

static bool is_set(void *flag) {
    return *(atomic_bool *)flag;
}

TestOnCpu(list, can_be_interrupted) {
    on->options.max_iterations = UINT64_C(1) << 60;
    atomic_bool is_asked = false;
    reopen(on, (pwj_context_options){.threads = 3, .interrupt = {is_set, &is_asked}});
    pwj_kernel *kernel =
        make_kernel(on, "def f(x):\n    while x > 0:\n        x += 1\n    return x");
    const pwj_view zeros = TENSOR(PWJ_FLOAT32, 100000);
    ASSERT_OK(pwj_kernel_run(kernel, &zeros, 1, &zeros, 1, NULL));
    is_asked = true;
    const pwj_view_list xs = LIST(zeros, counting(PWJ_FLOAT32, 100000), counting(PWJ_FLOAT32, 50));
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 3, &xs, 1, &xs, 1, NULL), PWJ_ERROR_INTERRUPTED,
                   "interrupted");
    pwj_kernel_destroy(kernel);
}

TestOnCpu(list, a_failed_allocation_is_reported_and_leaks_nothing) {
    test_heap heap = {0};
    reopen(on, (pwj_context_options){.threads = 1, .allocator = test_heap_allocator(&heap)});
    pwj_kernel *kernel = make_kernel(on, "x - sum(x)");
    const pwj_view x = counting(PWJ_FLOAT32, 200000), y = counting(PWJ_FLOAT32, 20);
    const pwj_view low = SLICE(y, 0, (9), (1)), high = SLICE(y, 10, (9), (1));
    test_fail_each_allocation_of_list(&heap, kernel, LIST(x, low, high),
                                      LIST(x, low, SLICE(y, 11, (9), (1))));
    pwj_kernel_destroy(kernel);
    test_runner_close(on);
    cr_expect_eq(heap.live, 0);
}
