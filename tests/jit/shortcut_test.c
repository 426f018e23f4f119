/* A prepared call gives the same results whether or not its size and addresses allow a shortcut. */
#include "tests/jit/fixture.h"

enum { ROWS = 3, PITCH = 140, POOL = 3 * ROWS * PITCH };

/* Launches with the output `distance` elements after the input, and checks all of the pool. */
static void launch_at_distance(pwj_call *call, int64_t columns, int64_t distance) {
    int64_t *pool = counting(PWJ_INT64, POOL).data;
    int64_t expected[POOL];
    memcpy(expected, pool, sizeof expected);
    for (int64_t row = 0; row < ROWS; row++)
        for (int64_t column = 0; column < columns; column++)
            expected[distance + row * PITCH + column] = (row * PITCH + column) * 7 + 1;
    ASSERT_OK(pwj_call_launch(call, (void *[]){pool, &(int64_t){7}, pool + distance}, NULL));
    cr_assert_arr_eq(pool, expected, sizeof expected, "%d columns at a distance of %d",
                     (int)columns, (int)distance);
}

TestOnCpu(shortcut, rows_of_any_length_are_right_at_any_distance) {
    pwj_kernel *kernel = make_kernel(on, "x * s + 1");
    const pwj_view scalar = {.data = &(int64_t){1}, .dtype = PWJ_INT64, .flags = PWJ_VIEW_WEAK};
    const pwj_view pool = counting(PWJ_INT64, POOL);
    const int64_t lengths[] = {1, 15, 31, 32, 33, 64, 67, 130};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        const int64_t columns = lengths[i];
        const int64_t span = (int64_t)(ROWS - 1) * PITCH + columns;
        const pwj_view x = SLICE(pool, 0, (ROWS, columns), (PITCH, 1));
        pwj_call *call;
        ASSERT_OK(pwj_call_prepare(kernel, VIEWS(x, scalar), VIEWS(x), NULL, &call));
        const int64_t distances[] = {0, 1, span - 1, span, span + 1};
        const uint64_t launches = stats_of(on).launches;
        for (size_t d = 0; d < sizeof distances / sizeof *distances; d++)
            launch_at_distance(call, columns, distances[d]);
        cr_expect_geq(stats_of(on).launches, launches + sizeof distances / sizeof *distances);
        EXPECT_FAILURE(
            pwj_call_launch(call, (void *[]){x.data, NULL, (int64_t *)x.data + span}, NULL),
            PWJ_ERROR_ARGUMENT, "input 's' has NULL data");
        pwj_call_destroy(call);
    }
    pwj_kernel_destroy(kernel);
}

TestOnCpu(shortcut, a_loop_that_passes_its_limit_is_reported) {
    on->options.max_iterations = 10;
    pwj_kernel *kernel =
        make_kernel(on, "def f(x):\n    while x > 0:\n        x -= 1\n    return x");
    const pwj_view x = counting(PWJ_INT32, 64);
    const pwj_view y = TENSOR(PWJ_INT32, 64);
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, VIEWS(x), VIEWS(y), NULL, &call));
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){x.data, y.data}, NULL), PWJ_ERROR_ITERATIONS,
                   "max_iterations");
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}
