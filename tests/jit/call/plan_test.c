/* A prepared call uses its stored plan while the guard holds, and plans again when it does not. */
#include "backends/devices/runner.h"
#include "jit/context.h"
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

TestOnCpu(plan, rows_of_any_length_are_right_at_any_distance) {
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

TestOnCpu(plan, a_loop_that_passes_its_limit_is_reported) {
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

/* ---- Counting plans -------------------------------------------------------------------------- */

static const pwj_runner *real_runner;
static int set_ups; /* one for each kernel's step of each plan that is made */

static pwj_status count_set_up(pwj_open_device *device, const pwj_executable *code,
                               const pwj_launch *launch, size_t *size) {
    set_ups++;
    return real_runner->set_up(device, code, launch, size);
}

enum { LENGTH = 100, SLOTS = 1024 };

/* Memory on the device, which `launch` first fills with 0, 1, 2 and so on. */
typedef struct bench {
    test_runner *on;
    int32_t *memory;
    int32_t after[SLOTS]; /* the latest launch */
    pwj_kernel *kernel;
    pwj_call *call;
} bench;

/* Prepares `a + b` on LENGTH elements, with the operands at those places. */
static bench prepare_sum(test_runner *on, int64_t input_step, int a, int b, int y) {
    static pwj_runner counting_runner;
    pwj_open_device *device;
    ASSERT_OK(pwj_context_device(on->context, on->device, &device));
    counting_runner = *(real_runner = device->runner);
    counting_runner.set_up = count_set_up;
    device->runner = &counting_runner;

    bench made = {.on = on, .kernel = make_kernel(on, "a + b")};
    ASSERT_OK(
        pwj_device_allocate(on->context, on->device, sizeof made.after, (void **)&made.memory));
    const int places[] = {a, b, y};
    const int64_t shape = LENGTH, stride = 4 * input_step;
    pwj_view views[3];
    for (int i = 0; i < 3; i++)
        views[i] = (pwj_view){made.memory + places[i], PWJ_INT32,           1, &shape,
                              i < 2 ? &stride : NULL,  .device = on->device};
    ASSERT_OK(pwj_call_prepare(made.kernel, views, 2, &views[2], 1, NULL, &made.call));
    return made;
}

/* Checks all of the memory, and returns how many steps the launch had to plan. */
static int launch(bench *t, int input_step, int a, int b, int y) {
    const test_runner *on = t->on;
    int32_t expected[SLOTS];
    for (int i = 0; i < SLOTS; i++)
        expected[i] = i;
    ASSERT_OK(pwj_device_copy(on->context, on->device, t->memory, expected, sizeof expected, NULL));
    for (int i = 0; i < LENGTH; i++)
        expected[y + i] = a + b + 2 * i * input_step;
    const int before = set_ups;
    ASSERT_OK(
        pwj_call_launch(t->call, (void *[]){t->memory + a, t->memory + b, t->memory + y}, NULL));
    ASSERT_OK(pwj_device_copy(on->context, on->device, t->after, t->memory, sizeof expected, NULL));
    cr_expect_arr_eq(t->after, expected, sizeof expected, "%d, %d and %d", a, b, y);
    return set_ups - before;
}

/* Returns the most bytes of scratch that were held. */
static uint64_t finish(bench *t) {
    pwj_memory_stats stats = {.size = sizeof stats};
    ASSERT_OK(pwj_device_memory_stats(t->on->context, t->on->device, &stats));
    pwj_call_destroy(t->call);
    pwj_kernel_destroy(t->kernel);
    pwj_device_release(t->on->context, t->on->device, t->memory);
    return stats.peak - sizeof t->after;
}

TestEachDevice(plan, is_kept_for_other_addresses_until_operands_meet) {
    bench t = prepare_sum(on, 1, 0, 200, 400);
    cr_expect_eq(launch(&t, 1, 0, 200, 400), 0);
    cr_expect_eq(launch(&t, 1, 600, 600, 100), 0);
    cr_expect_eq(launch(&t, 1, 0, 200, 0), 1);
    cr_expect_eq(launch(&t, 1, 0, 200, 4), 2);
    cr_expect_eq(launch(&t, 1, 0, 200, 100), 0);
    /* A GPU's code depends on alignment, and a CPU's does not. */
    cr_expect_eq(launch(&t, 1, 1, 200, 403), on->device.kind != PWJ_DEVICE_CPU);
    finish(&t);
}

TestEachDevice(plan, with_a_temporary_is_kept_while_the_overlap_is_the_same) {
    bench t = prepare_sum(on, 1, 0, 200, 4);
    cr_expect_eq(launch(&t, 1, 0, 200, 4), 0);
    cr_expect_eq(launch(&t, 1, 500, 0, 504), 0);
    cr_expect_eq(launch(&t, 1, 500, 0, 508), 2);
    cr_expect_eq(launch(&t, 1, 500, 508, 504), 2);
    cr_expect_eq(launch(&t, 1, 0, 200, 400), 1);
    finish(&t);
}

/* A GPU loads the even and the odd elements of one array together. */
TestEachDevice(plan, that_loads_neighbours_together_needs_them_to_stay_neighbours) {
    bench t = prepare_sum(on, 2, 0, 1, 800);
    cr_expect_eq(launch(&t, 2, 400, 401, 0), 0);
    cr_expect_eq(launch(&t, 2, 0, 401, 800), on->device.kind != PWJ_DEVICE_CPU);
    finish(&t);
}

TestEachDevice(plan, stages_one_output_in_place_of_several_inputs) {
    bench t = prepare_sum(on, 1, 0, 8, 4);
    const uint64_t launches = stats_of(on).launches;
    cr_expect_eq(launch(&t, 1, 0, 8, 4), 0);
    cr_expect_eq(stats_of(on).launches, launches + 2);
    cr_expect_eq(finish(&t), UINT64_C(4) * LENGTH);
}

TestOnCpu(plan, stages_small_inputs_in_place_of_a_large_output) {
    const pwj_view y = SLICE(counting(PWJ_INT32, 12), 0, (3, 4), (4, 1));
    const pwj_view row = SLICE(y, 4, (4), (1)), column = SLICE(y, 1, (3, 1), (4, 1));
    pwj_memory_stats stats = {.size = sizeof stats};
    ASSERT_OK(test_run(on, "10 * a + b", VIEWS(row, column), VIEWS(y)));
    EXPECT_ELEMENTS(y, 41, 51, 61, 71, 45, 55, 65, 75, 49, 59, 69, 79);
    cr_expect_eq(stats_of(on).launches, 3);
    ASSERT_OK(pwj_device_memory_stats(on->context, on->device, &stats));
    cr_expect_eq(stats.peak, 64 + 3 * 4);
}
