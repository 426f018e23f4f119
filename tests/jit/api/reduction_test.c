/* Kernels that reduce, through the C API. */
#include "tests/jit/fixture.h"
#include "tests/support/reductions.h"

#include <math.h>
#include <pthread.h>
#include <stddef.h>

static const char centred[] = "def f(x):\n"
                              "    m = mean(x, -1, keepdim=True)\n"
                              "    return x - m, m, sum(x, 0), sum(x)";

/* 0, 1, 2, ... in row-major order. */
static pwj_view matrix(pwj_dtype dtype, int64_t rows, int64_t columns) {
    return SLICE(counting(dtype, rows * columns), 0, (rows, columns), (columns, 1));
}

static pwj_view scalar(pwj_dtype dtype) {
    return test_tensor(dtype, 0, NULL);
}

/* ---- Outputs --------------------------------------------------------------------------------- */

#define EXPECT_SHAPE(o, ...)                                            \
    cr_expect((o).rank == sizeof DIMS(__VA_ARGS__) / sizeof(int64_t) && \
              memcmp((o).shape, DIMS(__VA_ARGS__), sizeof DIMS(__VA_ARGS__)) == 0)

TestOnInterpreter(reduction, each_output_is_described_with_its_own_shape) {
    pwj_kernel *kernel = make_kernel(on, centred);
    const pwj_view x = {
        .dtype = PWJ_FLOAT32, .rank = 2, .shape = DIMS(2, 3), .strides = DIMS(4, 8)};
    pwj_outputs o = {.size = sizeof o};
    ASSERT_OK(pwj_kernel_infer(kernel, &x, 1, &o));
    cr_expect(o.reduces && o.count == 4 && !o.positional);
    EXPECT_SHAPE(o, 2, 3);
    cr_expect(o.element_strides[0] == 1 && o.element_strides[1] == 2, "laid out as x is");
    ASSERT_OK(pwj_kernel_infer_output(kernel, &x, 1, 1, &o));
    EXPECT_SHAPE(o, 2, 1);
    ASSERT_OK(pwj_kernel_infer_output(kernel, &x, 1, 2, &o));
    EXPECT_SHAPE(o, 3);
    ASSERT_OK(pwj_kernel_infer_output(kernel, &x, 1, 3, &o));
    cr_expect_eq(o.rank, 0);
    EXPECT_FAILURE(pwj_kernel_infer_output(kernel, &x, 1, 4, &o), PWJ_ERROR_ARGUMENT,
                   "no output 4");
    cr_expect_eq(stats_of(on).compiles, 0);
    pwj_kernel_destroy(kernel);

    kernel = make_kernel(on, "def f(x, sum):\n    return x, sum");
    ASSERT_OK(pwj_kernel_infer_output(kernel, VIEWS(x, counting(PWJ_INT8, 3)), 1, &o));
    cr_expect_not(o.reduces);
    EXPECT_SHAPE(o, 2, 3);
    pwj_kernel_destroy(kernel);
}

TestOnInterpreter(reduction, the_extents_that_are_reduced_are_marked) {
    pwj_kernel *kernel = make_kernel(on, "softmax(x, -1)");
    pwj_outputs o = {.size = sizeof o};
    ASSERT_OK(pwj_kernel_infer(kernel, VIEWS(TENSOR(PWJ_FLOAT32, 8, 512)), &o));
    cr_expect_eq(o.reduced_extents, 2);
    ASSERT_OK(pwj_kernel_infer(kernel, VIEWS(TENSOR(PWJ_FLOAT32, 512, 512)), &o));
    cr_expect_eq(o.reduced_extents, 3);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(reduction, a_batch_is_neither_numbered_nor_reduced) {
    const pwj_view x = SLICE(counting(PWJ_FLOAT32, 12), 0, (2, 3, 2), (3, 1, 6));
    pwj_view y[2];
    on->options.batch_rank = 1;
    ASSERT_OK(test_evaluate(on, "def f(x):\n    return sum(x), sum(x, -1)", VIEWS(x), y, 2));
    EXPECT_ELEMENTS(y[0], 15, 51);
    EXPECT_ELEMENTS(y[1], 3, 21, 12, 30);
}

/* As release 0.1 declared it. */
typedef struct first_outputs {
    size_t size;
    size_t count;
    pwj_device device;
    int32_t rank;
    bool positional;
    pwj_dtype dtypes[64];
    int64_t shape[64];
    int64_t element_strides[64];
    uint8_t originals[64];
} first_outputs;

TestOnInterpreter(reduction, a_program_that_knows_of_one_shape_reads_it_and_is_refused_the_rest) {
    pwj_kernel *kernel = make_kernel(on, "def f(x):\n    return sum(x, 1), x");
    const pwj_view x = matrix(PWJ_INT8, 2, 3);
    pwj_outputs ours = {.size = sizeof(first_outputs)};
    first_outputs o;
    ASSERT_OK(pwj_kernel_infer(kernel, &x, 1, &ours));
    cr_expect_not(ours.reduces, "nothing is written past the caller's size");
    memcpy(&o, &ours, sizeof o);
    cr_expect(o.count == 2 && o.dtypes[0] == PWJ_INT64 && o.dtypes[1] == PWJ_INT8 && !o.positional);
    cr_expect(o.element_strides[0] == 1 && o.originals[1] == 1);
    EXPECT_SHAPE(o, 2);
    EXPECT_FAILURE(
        test_launch(on, kernel, VIEWS(x), VIEWS(TENSOR(PWJ_INT64, 2), TENSOR(PWJ_INT8, 2))),
        PWJ_ERROR_SHAPE, "output 1 has shape (2,), but its result has shape (2, 3)");
    pwj_kernel_destroy(kernel);
}

TestEachBackend(reduction, outputs_may_have_any_strides_dtypes_and_flags) {
    const pwj_view room = TENSOR(PWJ_FLOAT32, 12), columns = TENSOR(PWJ_FLOAT64, 3);
    pwj_view x = matrix(PWJ_FLOAT32, 2, 3), total = scalar(PWJ_FLOAT16);
    x.flags = total.flags = PWJ_VIEW_NEGATE;
    ASSERT_OK(test_run(on, centred, VIEWS(x),
                       VIEWS(SLICE(room, 0, (2, 3), (2, 4)), SLICE(room, 5, (2, 1), (-4, 0)),
                             SLICE(columns, 2, (3), (-1)), total)));
    EXPECT_ELEMENTS(room, 1, -4, 1, 0, 0, -1, 0, 0, -1, 0, -1, 0);
    EXPECT_ELEMENTS(columns, -7, -5, -3);
    total.flags = 0;
    EXPECT_ELEMENTS(total, 15);
}

TestEachBackend(reduction, inputs_need_not_broadcast_and_may_be_scalars_or_left_out) {
    pwj_view y;
    ASSERT_OK(test_evaluate(
        on, "def f(x, b, s, t=100):\n    return sum(x * s, -1) + b + t",
        VIEWS(matrix(PWJ_FLOAT32, 2, 3), counting(PWJ_FLOAT32, 2), test_operand("0.5")), &y, 1));
    EXPECT_ELEMENTS(y, 101.5, 107);
    for (int i = 0; i < 2; i++) {
        on->scalars_on_device = i;
        ASSERT_OK(test_evaluate(on, "sum(x) + mean(x)", VIEWS(test_operand("float32(3)")), &y, 1));
        EXPECT_ELEMENTS(y, 6);
    }
}

TestEachBackend(reduction, a_sum_of_nothing_is_written) {
    const pwj_view x = {.dtype = PWJ_FLOAT32, .rank = 2, .shape = DIMS(0, 3)};
    const pwj_view means = {.dtype = PWJ_FLOAT32, .rank = 2, .shape = DIMS(0, 1)};
    const pwj_view columns = test_operand("float32[7, 7, 7]"), total = test_operand("float32(7)");
    ASSERT_OK(test_run(on, centred, VIEWS(x), VIEWS(x, means, columns, total)));
    EXPECT_ELEMENTS(columns, 0, 0, 0);
    EXPECT_ELEMENTS(total, 0);
    cr_expect_not(signbit(test_get(&total, 0)));
    ASSERT_OK(test_run(on, "mean(x)", VIEWS(x), VIEWS(total)));
    cr_expect(isnan(test_get(&total, 0)));

    const uint64_t launches = stats_of(on).launches;
    ASSERT_OK(test_run(on, "softmax(x, 1)", VIEWS(x), VIEWS(x)));
    cr_expect_eq(stats_of(on).launches, launches);
}

TestEachBackend(reduction, a_refused_call_writes_nothing) {
    const pwj_view x = matrix(PWJ_FLOAT32, 2, 3), y = test_operand("float32[7, 7, 7]");
    const pwj_view two = SLICE(y, 0, (2), (1)), none = TENSOR(PWJ_FLOAT32, 0, 3);
    cr_expect_neq(test_run(on, "sum(x, 2)", VIEWS(x), VIEWS(y)), PWJ_OK);
    cr_expect_not_null(strstr(pwj_error_message(), "dimension"), "%s", pwj_error_message());
    cr_expect_eq(test_run(on, "amax(x, 0)", VIEWS(none), VIEWS(y)), PWJ_ERROR_SHAPE);
    cr_expect_eq(test_run(on, "x - sum(x, 1)", VIEWS(x), VIEWS(y)), PWJ_ERROR_SHAPE);
    EXPECT_FAILURE(test_run(on, "sum(x, 1)", VIEWS(x), VIEWS(y)), PWJ_ERROR_SHAPE,
                   "has shape (2,)");
    EXPECT_FAILURE(test_run(on, "sum(x, 0)", VIEWS(x), VIEWS(SLICE(y, 0, (1, 3), (3, 1)))),
                   PWJ_ERROR_SHAPE, "has shape (3,)");
    EXPECT_FAILURE(test_run(on, "sum(x, 0)", VIEWS(x), VIEWS(SLICE(y, 0, (3), (0)))),
                   PWJ_ERROR_OVERLAP, "output 0");
    EXPECT_FAILURE(
        test_run(on, "def f(x):\n    return sum(x, 0), sum(x, 1)", VIEWS(x), VIEWS(y, two)),
        PWJ_ERROR_OVERLAP, "output");
    EXPECT_FAILURE(test_run(on, "sum(x, 0)", VIEWS(x), VIEWS(TENSOR(PWJ_INT32, 3))), PWJ_ERROR_TYPE,
                   "casting");
    /* The first step would succeed, and the last has an integer that does not fit. */
    const pwj_view small = TENSOR(PWJ_INT8, 2, 3);
    on->options.promotion = PWJ_PROMOTION_NUMPY;
    cr_expect_eq(
        test_run(
            on, "def f(x, i, n):\n    s = sum(x, 0)\n    return s, where(x > sum(x - s), i, i + n)",
            VIEWS(x, small, test_operand("1000")), VIEWS(y, small)),
        PWJ_ERROR_RANGE);
    EXPECT_ELEMENTS(y, 7, 7, 7);
}

TestOnCpu(reduction, null_data_is_refused) {
    const pwj_view x = matrix(PWJ_FLOAT32, 2, 3), y = scalar(PWJ_FLOAT32);
    pwj_view no_x = x, no_y = y;
    no_x.data = no_y.data = NULL;
    EXPECT_FAILURE(test_run(on, "sum(x)", VIEWS(no_x), VIEWS(y)), PWJ_ERROR_ARGUMENT, "NULL");
    EXPECT_FAILURE(test_run(on, "sum(x)", VIEWS(x), VIEWS(no_y)), PWJ_ERROR_ARGUMENT, "NULL");
    pwj_kernel *kernel = make_kernel(on, "sum(x)");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, &x, 1, &y, 1, NULL, &call));
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){NULL, y.data}, NULL), PWJ_ERROR_ARGUMENT,
                   "NULL");
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){x.data, NULL}, NULL), PWJ_ERROR_ARGUMENT,
                   "NULL");
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

/* ---- Overlap --------------------------------------------------------------------------------- */

/* Each output is some view of the input's memory, and must get what memory of its own would. */
static void expect_as_if_apart(test_runner *on, const char *text, pwj_view x,
                               const pwj_view *outputs, size_t count) {
    pwj_view expected[2];
    ASSERT_OK(test_evaluate(on, text, &x, 1, expected, count));
    ASSERT_OK(test_run(on, text, &x, 1, outputs, count));
    for (size_t i = 0; i < count; i++)
        cr_expect_eq(test_first_difference(&outputs[i], &expected[i]), -1, "%s\non (%ld, %ld)",
                     text, (long)x.shape[0], (long)x.shape[1]);
}

TestEachBackend(reduction, outputs_may_overlap_inputs) {
    static const int64_t shapes[][2] = {{5, 37}, {300, 3}, {2, 70001}, {600, 600}};
    for (size_t i = 0; i < TEST_COUNT(shapes); i++) {
        const int64_t m = shapes[i][0], n = shapes[i][1];
        const pwj_view all = TENSOR(PWJ_FLOAT32, m * n + 1), x = SLICE(all, 0, (m, n), (n, 1));
        test_random random = {i};
        test_fill_uniform(&all, &random, 1, 2);
        expect_as_if_apart(on, "x - mean(x, 1, keepdim=True) * 0.5", x, VIEWS(x));
        expect_as_if_apart(on, "x + mean(x, 0)", x, VIEWS(x));
        expect_as_if_apart(on, "x / mean(x)", x, VIEWS(SLICE(all, 1, (m, n), (n, 1))));
        expect_as_if_apart(on, "mean(x, 1)", x, VIEWS(SLICE(all, 0, (m), (n))));
        expect_as_if_apart(on, "mean(x, 0)", x, VIEWS(SLICE(all, n, (n), (1))));
        expect_as_if_apart(on,
                           "def f(x):\n    return x * 2, mean(x * x - mean(x, 1, keepdim=True), 0)",
                           x, VIEWS(x, TENSOR(PWJ_FLOAT32, n)));
    }
}

TestEachBackend(reduction, a_scalar_is_read_before_an_output_replaces_it) {
    const pwj_view s = test_operand("float32(2)"), y = TENSOR(PWJ_FLOAT32, 3);
    on->scalars_on_device = true;
    ASSERT_OK(test_run(on, "def f(x, s):\n    t = sum(x * s)\n    return t, sum(x, 0) * s + t",
                       VIEWS(matrix(PWJ_FLOAT32, 2, 3), s), VIEWS(s, y)));
    EXPECT_ELEMENTS(s, 30);
    EXPECT_ELEMENTS(y, 36, 40, 44);
}

/* ---- Prepared calls -------------------------------------------------------------------------- */

enum { ROWS = 3, COLUMNS = 64, ELEMENTS = ROWS * COLUMNS, ROOM = 4096 };

/* Fills x at that offset of `memory`, launches, and checks y and the sums at theirs. */
static void launch_at(test_runner *on, pwj_call *call, char *memory, int x, int y, int sums) {
    float values[ELEMENTS], totals[ROWS];
    double scale = x + y + 1;
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = (float)i;
    ASSERT_OK(pwj_device_copy(on->context, on->device, memory + x, values, sizeof values, NULL));
    ASSERT_OK(
        pwj_call_launch(call, (void *[]){memory + x, &scale, memory + y, memory + sums}, NULL));
    ASSERT_OK(pwj_device_copy(on->context, on->device, values, memory + y, sizeof values, NULL));
    ASSERT_OK(pwj_device_copy(on->context, on->device, totals, memory + sums, sizeof totals, NULL));
    ASSERT_OK(pwj_device_synchronize(on->context, on->device, NULL));
    for (int i = 0; i < ELEMENTS; i++) {
        const int row = i / COLUMNS, total = row * COLUMNS * COLUMNS + COLUMNS * (COLUMNS - 1) / 2;
        cr_assert(values[i] == i * scale - total && totals[row] == total,
                  "element %d, at offsets %d, %d and %d", i, x, y, sums);
    }
}

TestEachBackend(reduction, a_prepared_call_takes_any_addresses) {
    static const int offsets[][3] = {
        {0, 1024, 2048}, {2048, 0, 3072}, {4, 1024, 2048}, {0, 1032, 2052}, {0, 0, 2048},
        {1024, 1024, 0}, {0, 16, 2048},   {256, 0, 2048},  {0, 1024, 256},  {1, 1026, 2051}};
    const size_t count = TEST_COUNT(offsets) - (on->device.kind != PWJ_DEVICE_CPU);
    char *memory;
    ASSERT_OK(pwj_device_allocate(on->context, on->device, ROOM, (void **)&memory));
    pwj_kernel *kernel =
        make_kernel(on, "def f(x, s):\n    return x * s - sum(x, 1, True), sum(x, 1)");
    for (size_t first = 0; first < count; first += 2) {
        const int *at = offsets[first];
        int64_t shape[] = {ROWS, COLUMNS};
        pwj_view views[] = {{memory + at[0], PWJ_FLOAT32, 2, shape, NULL, on->device, 0},
                            test_operand("0.0"),
                            {memory + at[1], PWJ_FLOAT32, 2, shape, NULL, on->device, 0},
                            {memory + at[2], PWJ_FLOAT32, 1, shape, NULL, on->device, 0}};
        pwj_call *call;
        ASSERT_OK(pwj_call_prepare(kernel, views, 2, views + 2, 2, NULL, &call));
        memset(views, 0, sizeof views);
        memset(shape, 0, sizeof shape);
        for (size_t i = 0; i < count; i++)
            launch_at(on, call, memory, offsets[i][0], offsets[i][1], offsets[i][2]);
        EXPECT_FAILURE(
            pwj_call_launch(call, (void *[]){memory, &(double){1}, memory + 1024, memory + 1040},
                            NULL),
            PWJ_ERROR_OVERLAP, "output");
        pwj_call_destroy(call);
    }
    pwj_kernel_destroy(kernel);
    pwj_device_release(on->context, on->device, memory);
}

enum { THREADS = 4, LONG_ROW = 1 << 18 };

typedef struct launcher {
    pwj_call *call;
    pwj_view x;
    int wrong;
} launcher;

static void *launch_often(void *argument) {
    launcher *l = argument;
    for (int i = 0; i < 30; i++) {
        int64_t total = 0;
        l->wrong += pwj_call_launch(l->call, (void *[]){l->x.data, &total}, NULL) != PWJ_OK ||
                    total != (int64_t)test_get(&l->x, 0) * LONG_ROW;
    }
    return NULL;
}

TestOnCpu(reduction, threads_share_a_prepared_call_and_not_its_partial_sums) {
    pwj_kernel *kernel = make_kernel(on, "sum(x)");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, VIEWS(TENSOR(PWJ_INT8, LONG_ROW)), VIEWS(scalar(PWJ_INT64)),
                               NULL, &call));
    launcher launchers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        launchers[i] = (launcher){call, TENSOR(PWJ_INT8, LONG_ROW), 0};
        memset(launchers[i].x.data, i + 1, LONG_ROW);
        cr_assert_eq(pthread_create(&threads[i], NULL, launch_often, &launchers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        cr_expect(pthread_join(threads[i], NULL) == 0 && launchers[i].wrong == 0);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

/* ---- Shards, failures and counters ----------------------------------------------------------- */

TestEachBackend(reduction, a_shard_is_reduced_alone_and_knows_its_place) {
    const pwj_view x = TENSOR(PWJ_INT32, 2, 3), y = TENSOR(PWJ_INT64, 2);
    on->call.global_shape = DIMS(50, 9);
    on->call.origin = DIMS(10, 3);
    ASSERT_OK(test_run(on, "sum(x + 1, 1)", VIEWS(x), VIEWS(y)));
    EXPECT_ELEMENTS(y, 3, 3);
    ASSERT_OK(test_run(on, "sum(x + 100 * index(0) + index(1), 1) + size(0)", VIEWS(x), VIEWS(y)));
    EXPECT_ELEMENTS(y, 3062, 3362);
    on->call.origin = DIMS(49, 3);
    cr_expect_eq(test_run(on, "sum(x + index(0), 1)", VIEWS(x), VIEWS(y)), PWJ_ERROR_SHAPE);
}

TestEachBackend(reduction, a_loop_past_its_limit_fails_the_call_wherever_it_is) {
    static const char *const texts[] = {"def h(x):\n    while x > 1:\n        x /= 2\n    return "
                                        "x\ndef f(x):\n    return sum(h(x), 1)",
                                        "def h(x):\n    while x > 1:\n        x /= 2\n    return "
                                        "x\ndef f(x):\n    return h(sum(x, 1))",
                                        "def h(x):\n    while x > 1:\n        x /= 2\n    return "
                                        "x\ndef f(x):\n    return sum(h(x + sum(x, 1, True)), 1)"};
    static const int64_t lengths[] = {3, 1000, 100000};
    on->options.max_iterations = 50;
    for (size_t t = 0; t < TEST_COUNT(texts); t++) {
        pwj_kernel *kernel = make_kernel(on, texts[t]);
        for (size_t i = 0; i < TEST_COUNT(lengths); i++) {
            const pwj_view x = TENSOR(PWJ_FLOAT32, 2, lengths[i]), y = TENSOR(PWJ_FLOAT32, 2);
            test_set(&x, lengths[i] + 1, INFINITY);
            EXPECT_FAILURE(test_launch(on, kernel, VIEWS(x), VIEWS(y)), PWJ_ERROR_ITERATIONS,
                           "max_iterations");
            test_set(&x, lengths[i] + 1, 8);
            ASSERT_OK(test_launch(on, kernel, VIEWS(x), VIEWS(y)));
            EXPECT_ELEMENTS(y, 0, t == 2 ? (double)lengths[i] : 1);
        }
        pwj_kernel_destroy(kernel);
    }
}

TestEachBackend(reduction, each_step_counts_as_a_call) {
    const pwj_view x = matrix(PWJ_FLOAT32, 4, 8), y = TENSOR(PWJ_FLOAT32, 4, 8);
    pwj_kernel *kernel = make_kernel(on, "softmax(x, -1)");
    for (int i = 0; i < 2; i++)
        ASSERT_OK(test_launch(on, kernel, VIEWS(x), VIEWS(y)));
    pwj_stats stats = stats_of(on);
    cr_expect(stats.launches == 2 && stats.compiles == 1 && stats.memory_hits == 1);
    pwj_kernel_destroy(kernel);

    ASSERT_OK(test_run(on, "amax(sum(x, 1))", VIEWS(x), VIEWS(scalar(PWJ_FLOAT32))));
    stats = stats_of(on);
    cr_expect(stats.launches == 4 && stats.compiles == 3 && stats.memory_hits == 1);
    pwj_memory_stats memory = {.size = sizeof memory};
    ASSERT_OK(pwj_device_memory_stats(on->context, on->device, &memory));
    cr_expect_eq(memory.in_use, 0);
}

/* ---- Gradients ------------------------------------------------------------------------------- */

static pwj_kernel *gradient_of(pwj_kernel *kernel, size_t input_count) {
    pwj_kernel *gradient;
    ASSERT_OK(
        pwj_kernel_gradient(kernel, (size_t[]){0, 1, 2}, input_count, (size_t[]){0}, 1, &gradient));
    return gradient;
}

TestEachBackend(reduction, a_gradient_is_summed_into_an_output_of_its_inputs_shape) {
    pwj_kernel *kernel = make_kernel(on, "x * w * s"), *gradient = gradient_of(kernel, 3);
    const pwj_view x = matrix(PWJ_FLOAT32, 2, 3), w = test_operand("float32[1, 10, 100]");
    const pwj_view inputs[] = {x, w, test_operand("float32(2)"), x};
    const pwj_view dx = TENSOR(PWJ_FLOAT32, 2, 3), dw = TENSOR(PWJ_FLOAT32, 3),
                   ds = scalar(PWJ_FLOAT32);
    ASSERT_OK(test_launch(on, gradient, inputs, 4, VIEWS(dx, dw, ds)));
    EXPECT_ELEMENTS(dx, 0, 20, 400, 6, 80, 1000);
    EXPECT_ELEMENTS(dw, 18, 34, 58);
    EXPECT_ELEMENTS(ds, 3079);

    /* The whole shape is what is inferred, and each output may take either. */
    pwj_outputs o = {.size = sizeof o};
    ASSERT_OK(pwj_kernel_infer_output(gradient, inputs, 4, 1, &o));
    cr_expect_not(o.reduces);
    EXPECT_SHAPE(o, 2, 3);
    const pwj_view each = TENSOR(PWJ_FLOAT32, 2, 3);
    ASSERT_OK(test_launch(on, gradient, inputs, 4, VIEWS(dx, each, ds)));
    EXPECT_ELEMENTS(each, 0, 2, 8, 18, 32, 50);
    EXPECT_ELEMENTS(ds, 3079);
    cr_expect_eq(test_launch(on, gradient, inputs, 4, VIEWS(dx, TENSOR(PWJ_FLOAT32, 1, 3), ds)),
                 PWJ_ERROR_SHAPE);
    pwj_kernel_destroy(gradient);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(reduction, a_gradient_passes_through_a_sum_twice) {
    pwj_kernel *kernel = make_kernel(on, "sum(x * x * w, -1)");
    pwj_kernel *gradient = gradient_of(kernel, 2), *second = gradient_of(gradient, 3);
    const pwj_view x = matrix(PWJ_FLOAT64, 2, 3), w = test_operand("float64[1, 10, 100]"),
                   dy = test_operand("float64[1, -2]");
    const pwj_view dx = TENSOR(PWJ_FLOAT64, 2, 3), dw = TENSOR(PWJ_FLOAT64, 3),
                   ddy = TENSOR(PWJ_FLOAT64, 2);
    pwj_outputs o = {.size = sizeof o};
    ASSERT_OK(pwj_kernel_infer_output(gradient, VIEWS(x, w, dy), 1, &o));
    cr_expect(o.reduces);
    EXPECT_SHAPE(o, 3);
    ASSERT_OK(test_launch(on, gradient, VIEWS(x, w, dy), VIEWS(dx, dw)));
    EXPECT_ELEMENTS(dx, 0, 20, 400, -12, -160, -2000);
    EXPECT_ELEMENTS(dw, -18, -31, -46);
    cr_expect_eq(test_launch(on, gradient, VIEWS(x, w, w), VIEWS(dx, dw)), PWJ_ERROR_SHAPE);

    /* dx is 2 * x * w * dy, and its own gradient is taken to be x. */
    ASSERT_OK(test_launch(on, second, VIEWS(x, w, dy, x), VIEWS(dx, dw, ddy)));
    EXPECT_ELEMENTS(dx, 0, 20, 400, -12, -160, -2000);
    EXPECT_ELEMENTS(dw, -36, -62, -92);
    EXPECT_ELEMENTS(ddy, 820, 5338);
    pwj_kernel_destroy(second);
    pwj_kernel_destroy(gradient);
    pwj_kernel_destroy(kernel);
}

/* ---- Code ------------------------------------------------------------------------------------ */

static void run_samples(test_runner *on) {
    static const int64_t shapes[][2] = {{7, 300}, {515, 3}, {2, 70001}, {700, 200}};
    for (size_t k = 0; k < TEST_REDUCTION_COUNT; k++)
        for (size_t i = 0; i < TEST_COUNT(shapes); i++)
            test_expect_reduction(on, test_reductions[k], i == 1 ? PWJ_BFLOAT16 : PWJ_FLOAT32,
                                  shapes[i][0], shapes[i][1], (i + k) % 3 == 0);
}

TestEachDevice(reduction, another_context_finds_all_the_code_on_disk) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    reopen(on, options);
    run_samples(on);
    cr_expect_gt(stats_of(on).compiles, TEST_REDUCTION_COUNT);
    reopen(on, options);
    run_samples(on);
    cr_expect(stats_of(on).compiles == 0 && stats_of(on).disk_hits > TEST_REDUCTION_COUNT);
}

TestOnCpu(reduction, gcc_gives_the_interpreters_bits) {
    test_need_gccjit();
    on->options.backend = "gccjit";
    run_samples(on);
}

TestOnCpu(reduction, a_summed_gradient_is_precompiled_for_one_row_and_for_a_square) {
    static const int64_t row_counts[] = {8, 1, 64, 0};
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    on->options.backend = "llvm";
    for (size_t i = 0; i < TEST_COUNT(row_counts); i++) {
        reopen(on, options);
        pwj_kernel *kernel = make_kernel(on, "x * w"), *gradient = gradient_of(kernel, 2);
        const int64_t rows = row_counts[i];
        const pwj_view x = matrix(PWJ_FLOAT32, rows, 64), w = TENSOR(PWJ_FLOAT32, 1, 64);
        const pwj_view outputs[] = {TENSOR(PWJ_FLOAT32, rows, 64), TENSOR(PWJ_FLOAT32, 1, 64)};
        if (i == 0)
            ASSERT_OK(pwj_kernel_precompile(gradient, VIEWS(x, w, x), outputs, 2, NULL));
        double expected = 0;
        for (int64_t row = 0; row < rows; row++)
            expected += (double)(row * 64 * row * 64);
        test_set(&outputs[1], 0, -1);
        ASSERT_OK(test_launch(on, gradient, VIEWS(x, w, x), outputs, 2));
        cr_expect_eq(test_get(&outputs[1], 0), expected);
        cr_expect_eq(stats_of(on).compiles, 0, "for %d rows", (int)rows);
        pwj_kernel_destroy(gradient);
        pwj_kernel_destroy(kernel);
    }
}

typedef struct emitted {
    const char *mark;
    int marks;
} emitted;

static void count_marks(void *user, const void *bytes, size_t count) {
    emitted *e = user;
    for (const char *at = bytes, *end = at + count;
         (at = memmem(at, (size_t)(end - at), e->mark, strlen(e->mark))); at++)
        e->marks++;
}

TestOnCpu(reduction, each_step_is_emitted_in_every_format) {
    static const struct {
        const char *target;
        pwj_format format;
        const char *mark;
    } rows[] = {{"host", PWJ_FORMAT_PLAN, "plan: reduction"},
                {"sm_90", PWJ_FORMAT_PLAN, "plan: reduction"},
                {"host", PWJ_FORMAT_IR, "program"},
                {"aarch64", PWJ_FORMAT_LLVM, "target triple"},
                {"riscv64", PWJ_FORMAT_ASSEMBLY, "pwj_entry:"},
                {"sm_90", PWJ_FORMAT_ASSEMBLY, ".target sm_90"},
                {"gfx942", PWJ_FORMAT_ASSEMBLY, ".amdgcn_target"},
                {"spirv64", PWJ_FORMAT_ASSEMBLY, "OpEntryPoint"}};
    const pwj_view x = {.dtype = PWJ_FLOAT32, .rank = 2, .shape = DIMS(40, 64)};
    pwj_kernel *two_steps = make_kernel(on, "sum(exp(sum(x, 1)))"),
               *one = make_kernel(on, "softmax(x, 1)");
    for (size_t i = 0; i < TEST_COUNT(rows); i++) {
        emitted e = {rows[i].mark, 0};
        ASSERT_OK(pwj_kernel_emit(two_steps, &x, 1, NULL, 0, rows[i].target, rows[i].format,
                                  count_marks, &e));
        cr_expect_geq(e.marks, 2, "%s for %s", e.mark, rows[i].target);
    }
    emitted e = {"\177ELF", 0};
    EXPECT_FAILURE(
        pwj_kernel_emit(two_steps, &x, 1, NULL, 0, "gfx942", PWJ_FORMAT_OBJECT, count_marks, &e),
        PWJ_ERROR_ARGUMENT, "several objects");
    ASSERT_OK(pwj_kernel_emit(one, &x, 1, NULL, 0, "gfx942", PWJ_FORMAT_OBJECT, count_marks, &e));
    cr_expect_eq(e.marks, 1);
    cr_expect_eq(stats_of(on).launches, 0);
    pwj_kernel_destroy(one);
    pwj_kernel_destroy(two_steps);
}
