#include "tests/jit/fixture.h"

#include <stdio.h>

TestEachBackend(layouts, gaps_are_left_alone) {
    const pwj_view x = counting(PWJ_FLOAT32, 64);
    const pwj_view y = counting(PWJ_FLOAT32, 64);
    ASSERT_OK(test_run(on, "x + 100", VIEWS(SLICE(x, 0, (4, 4), (16, 2))),
                       VIEWS(SLICE(y, 0, (4, 4), (16, 2)))));
    for (int i = 0; i < 64; i++)
        cr_expect_eq(test_get(&y, i), i % 16 < 8 && i % 2 == 0 ? i + 100 : i, "element %d", i);
}

TestEachBackend(layouts, a_negative_stride_reads_backwards) {
    const pwj_view y = TENSOR(PWJ_INT32, 3, 4);
    ASSERT_OK(
        test_run(on, "x", VIEWS(SLICE(counting(PWJ_INT32, 12), 3, (3, 4), (4, -1))), VIEWS(y)));
    EXPECT_ELEMENTS(y, 3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8);
}

TestEachBackend(layouts, operands_of_several_sizes_may_be_dense_in_any_order) {
    const pwj_view a = SLICE(counting(PWJ_INT8, 6), 0, (2, 1, 3), (1, 7, 2));
    const pwj_view b = SLICE(counting(PWJ_INT64, 6), 0, (2, 1, 3), (1, 0, 2));
    const pwj_view gaps = SLICE(counting(PWJ_INT8, 48), 0, (2, 1, 3), (8, 0, 16));
    const pwj_view y = SLICE(TENSOR(PWJ_INT64, 6), 0, (2, 1, 3), (1, 2, 2));
    pwj_kernel *kernel = make_kernel(on, "a + b * 100");
    ASSERT_OK(test_launch(on, kernel, VIEWS(a, b), VIEWS(y)));
    EXPECT_ELEMENTS(y, 0, 202, 404, 101, 303, 505);
    /* The same strides in bytes are not the same order. */
    ASSERT_OK(test_launch(on, kernel, VIEWS(gaps, b), VIEWS(y)));
    EXPECT_ELEMENTS(y, 0, 216, 432, 108, 324, 540);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(layouts, an_output_has_a_zero_stride_only_on_a_unit_extent) {
    const pwj_view x = test_operand("int32[5, 6, 7]");
    const pwj_view y = TENSOR(PWJ_INT32, 3);
    EXPECT_FAILURE(test_run(on, "x", VIEWS(x), VIEWS(SLICE(y, 0, (3), (0)))), PWJ_ERROR_OVERLAP,
                   "output 0 overlaps itself: shape (3,), strides (0,)");
    EXPECT_ELEMENTS(y, 0, 0, 0);
    ASSERT_OK(test_run(on, "x", VIEWS(x), VIEWS(SLICE(y, 0, (1, 3), (0, 1)))));
    EXPECT_ELEMENTS(y, 5, 6, 7);
}

TestEachBackend(layouts, an_empty_call_launches_nothing) {
    pwj_view y;
    pwj_view empty = TENSOR(PWJ_FLOAT32, 0, 3);
    empty.data = NULL;
    ASSERT_OK(test_evaluate(on, "a + b", VIEWS(empty, TENSOR(PWJ_FLOAT32, 1, 3)), &y, 1));
    cr_expect(y.rank == 2 && y.shape[0] == 0 && y.shape[1] == 3);
    cr_expect_eq(stats_of(on).launches + stats_of(on).compiles, 0);
}

TestEachBackend(layouts, moving_one_element_on_changes_nothing) {
    enum { LENGTH = 1000 };
    const pwj_view x = counting(PWJ_FLOAT32, LENGTH + 1);
    const pwj_view y = TENSOR(PWJ_FLOAT32, LENGTH + 1);
    pwj_kernel *kernel = make_kernel(on, "x * 2");
    for (int shift = 0; shift <= 1; shift++) {
        const pwj_view out = SLICE(y, shift, (LENGTH), (1));
        ASSERT_OK(test_launch(on, kernel, VIEWS(SLICE(x, shift, (LENGTH), (1))), VIEWS(out)));
        for (int i = 0; i < LENGTH; i++)
            cr_assert_eq(test_get(&out, i), 2 * (i + shift));
    }
    pwj_kernel_destroy(kernel);
}

TestEachBackend(layouts, a_cpu_takes_any_alignment_and_a_gpu_that_of_the_element) {
    pwj_view odd_address = TENSOR(PWJ_FLOAT64, 4);
    odd_address.data = (char *)odd_address.data + 1;
    odd_address.shape = DIMS(3);
    pwj_view odd_stride = TENSOR(PWJ_FLOAT64, 4);
    odd_stride.shape = DIMS(3);
    odd_stride.strides = DIMS(9);
    const pwj_view x = test_operand("float64[1, 2, 3]");
    if (on->device.kind != PWJ_DEVICE_CPU) {
        EXPECT_FAILURE(test_run(on, "x", VIEWS(odd_address), VIEWS(x)), PWJ_ERROR_SHAPE,
                       "input 'x' is not aligned: on a GPU, its address");
        EXPECT_FAILURE(test_run(on, "x", VIEWS(x), VIEWS(odd_stride)), PWJ_ERROR_SHAPE,
                       "output 0 is not aligned: on a GPU, each stride");
        return;
    }
    ASSERT_OK(test_run(on, "x + 1", VIEWS(x), VIEWS(odd_address)));
    ASSERT_OK(test_run(on, "x + 1", VIEWS(odd_address), VIEWS(odd_stride)));
    EXPECT_ELEMENTS(odd_stride, 3, 4, 5);
}

TestEachBackend(layouts, lazy_flags_are_honoured) {
    pwj_view z = test_operand("complex64[1+2j]");
    pwj_view y = TENSOR(PWJ_FLOAT32, 1);
    z.flags = PWJ_VIEW_CONJUGATE;
    ASSERT_OK(test_run(on, "z.imag", VIEWS(z), VIEWS(y)));
    EXPECT_ELEMENTS(y, -2);
    z.flags = PWJ_VIEW_CONJUGATE | PWJ_VIEW_NEGATE;
    y.flags = PWJ_VIEW_CONJUGATE;
    ASSERT_OK(test_run(on, "z.real * 10 + z.imag", VIEWS(z), VIEWS(y)));
    EXPECT_ELEMENTS(y, -8);
    pwj_view w = TENSOR(PWJ_COMPLEX64, 1);
    w.flags = PWJ_VIEW_NEGATE;
    ASSERT_OK(test_run(on, "z", VIEWS(z), VIEWS(w)));
    cr_expect(test_get(&w, 0) == 1 && test_load_imag(w.dtype, w.data) == -2);
}

TestEachBackend(layouts, inputs_broadcast_to_a_larger_output) {
    const pwj_view column = SLICE(counting(PWJ_INT32, 2), 0, (2, 1), (1, 12345));
    const pwj_view y = TENSOR(PWJ_INT32, 2, 2, 3);
    ASSERT_OK(test_run(on, "a * 10 + b", VIEWS(column, counting(PWJ_INT32, 3)), VIEWS(y)));
    EXPECT_ELEMENTS(y, 0, 1, 2, 10, 11, 12, 0, 1, 2, 10, 11, 12);
    const pwj_view filled = TENSOR(PWJ_FLOAT64, 3);
    ASSERT_OK(test_run(on, "a * b", VIEWS(test_operand("2"), test_operand("float64(1.5)")),
                       VIEWS(filled)));
    EXPECT_ELEMENTS(filled, 3, 3, 3);
}

TestEachBackend(layouts, the_most_dimensions_and_operands_work) {
    int64_t shape[PWJ_MAX_RANK];
    for (int d = 0; d < PWJ_MAX_RANK; d++)
        shape[d] = d % 21 == 0 ? 2 : 1;
    char text[8 * PWJ_MAX_OPERANDS] = "0";
    pwj_view inputs[PWJ_MAX_OPERANDS - 1];
    for (int i = 0; i < PWJ_MAX_OPERANDS - 1; i++) {
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), " + x%d", i);
        inputs[i] = counting(PWJ_INT32, 16);
        inputs[i].rank = PWJ_MAX_RANK;
        inputs[i].shape = shape;
        inputs[i].strides = NULL;
    }
    inputs[7] = test_operand("int32[0, 1000]");
    pwj_view y;
    ASSERT_OK(test_evaluate(on, text, inputs, TEST_COUNT(inputs), &y, 1));
    for (int i = 0; i < 16; i++)
        cr_expect_eq(test_get(&y, i), 62 * i + i % 2 * 1000);
}

TestEachBackend(layouts, a_shard_sees_the_whole_tensors_coordinates) {
    static const char text[] = "index(0) * 100 + index(-1) + size(1) * 10000";
    const pwj_view y = SLICE(TENSOR(PWJ_INT64, 6), 0, (2, 3), (1, 2));
    ASSERT_OK(test_run(on, text, NULL, 0, VIEWS(y)));
    EXPECT_ELEMENTS(y, 30000, 30001, 30002, 30100, 30101, 30102);
    on->call.global_shape = DIMS(5, 9);
    on->call.origin = DIMS(3, 6);
    ASSERT_OK(test_run(on, text, NULL, 0, VIEWS(y)));
    EXPECT_ELEMENTS(y, 90306, 90307, 90308, 90406, 90407, 90408);
}

/* ---- Overlap --------------------------------------------------------------------------------- */

TestEachBackend(overlap, inputs_are_read_before_outputs_are_written) {
    const pwj_view x = SLICE(counting(PWJ_INT32, 4), 0, (2, 2), (2, 1));
    ASSERT_OK(test_run(on, "x + t", VIEWS(x, SLICE(x, 0, (2, 2), (1, 2))), VIEWS(x)));
    EXPECT_ELEMENTS(x, 0, 3, 3, 6);

    const pwj_view rows = SLICE(counting(PWJ_INT32, 6), 0, (3, 2), (2, 1));
    ASSERT_OK(test_run(on, "x - first", VIEWS(rows, SLICE(rows, 0, (3, 2), (0, 1))), VIEWS(rows)));
    EXPECT_ELEMENTS(rows, 0, 0, 2, 2, 4, 4);

    on->scalars_on_device = true;
    const pwj_view v = test_operand("int32[5, 6, 7]");
    pwj_view first = v;
    first.rank = 0;
    ASSERT_OK(test_run(on, "x - first", VIEWS(v, first), VIEWS(v)));
    EXPECT_ELEMENTS(v, 0, 1, 2);
}

TestEachBackend(overlap, a_shifted_or_reversed_input_of_any_element_size) {
    enum { N = 100 };
    static const pwj_dtype dtypes[] = {PWJ_INT8, PWJ_BFLOAT16, PWJ_FLOAT32, PWJ_COMPLEX64,
                                       PWJ_COMPLEX128};
    for (size_t t = 0; t < TEST_COUNT(dtypes); t++) {
        const pwj_view x = counting(dtypes[t], N + 1);
        pwj_view reversed = SLICE(x, N, (N), (-1));
        reversed.flags = PWJ_VIEW_NEGATE;
        const pwj_view out = SLICE(x, 1, (N), (1));
        ASSERT_OK(test_run(on, "a + b", VIEWS(SLICE(x, 0, (N), (1)), reversed), VIEWS(out)));
        for (int i = 0; i < N; i++)
            cr_assert_eq(test_get(&out, i), i - (N - i), "%s", pwj_dtype_name(dtypes[t]));
    }
}

TestEachBackend(overlap, widening_in_place_reads_first) {
    enum { N = 200 };
    pwj_view wide = counting(PWJ_INT16, INT64_C(4) * N);
    const pwj_view narrow = SLICE(wide, 0, (N), (1));
    wide.dtype = PWJ_INT64;
    wide = SLICE(wide, 0, (N), (1));
    ASSERT_OK(test_run(on, "x", VIEWS(narrow), VIEWS(wide)));
    for (int i = 0; i < N; i++)
        cr_assert_eq(test_get(&wide, i), i);
}

TestEachBackend(overlap, in_place_and_interleaved_views_take_no_copy) {
    const pwj_view x = counting(PWJ_FLOAT32, 8);
    const pwj_view even = SLICE(x, 0, (2, 2), (4, 2));
    const pwj_view odd = SLICE(x, 1, (2, 2), (4, 2));
    ASSERT_OK(test_run(on, "def swap(a, b):\n    return b, a", VIEWS(even, odd), VIEWS(even, odd)));
    EXPECT_ELEMENTS(x, 1, 0, 3, 2, 5, 4, 7, 6);
    cr_expect_eq(stats_of(on).launches, 1);
}

enum { POOL = 400 };

/* A view of `pool` that does not overlap itself, in any order, at times with gaps or reversed. */
static pwj_view draw_view(test_random *random, pwj_view pool, const int64_t shape[3]) {
    static const int orders[][3] = {{2, 1, 0}, {0, 1, 2}, {1, 2, 0}};
    const int *order = TEST_PICK(random, orders);
    const bool is_dense = test_random_chance(random, 60);
    int64_t strides[3];
    int64_t step = is_dense ? 1 : 2;
    for (int i = 0; i < 3; step *= shape[order[i++]])
        strides[order[i]] = !is_dense && test_random_chance(random, 30) ? -step : step;
    return slice(pool, POOL / 2 + 3 * test_random_between(random, -2, 2), 3, shape, strides);
}

TestEachBackend(overlap, any_views_of_one_array_act_as_if_read_first) {
    test_random random = {3};
    pwj_kernel *kernel = make_kernel(on, "a * 1000 + b");
    for (int trial = 0; trial < 300; trial++) {
        int64_t shape[3];
        for (int d = 0; d < 3; d++)
            shape[d] = test_random_between(&random, 1, 4);
        const pwj_view pool = counting(PWJ_INT32, POOL);
        const pwj_view expected = counting(PWJ_INT32, POOL);
        const pwj_view a = draw_view(&random, pool, shape);
        const pwj_view b = draw_view(&random, pool, shape);
        const pwj_view y = draw_view(&random, pool, shape);
        for (int64_t i = 0; i < test_element_count(&y); i++)
            test_set(&expected, (int64_t)test_get(&y, i), test_get(&a, i) * 1000 + test_get(&b, i));
        ASSERT_OK(test_launch(on, kernel, VIEWS(a, b), VIEWS(y)));
        cr_assert_eq(test_first_difference(&pool, &expected), -1, "trial %d", trial);
    }
    pwj_kernel_destroy(kernel);
}

TestEachBackend(overlap, outputs_may_not_share_a_byte) {
    static const char text[] = "def both(x):\n    return x, x";
    const pwj_view x = test_operand("int32[1, 2, 3]");
    const pwj_view y = TENSOR(PWJ_INT32, 5);
    const pwj_view front = SLICE(y, 0, (3), (1));
    EXPECT_FAILURE(test_run(on, text, VIEWS(x), VIEWS(front, front)), PWJ_ERROR_OVERLAP,
                   "outputs 0 and 1 overlap");
    EXPECT_FAILURE(test_run(on, text, VIEWS(x), VIEWS(front, SLICE(y, 2, (3), (1)))),
                   PWJ_ERROR_OVERLAP, "outputs 0 and 1 overlap");
    EXPECT_FAILURE(test_run(on, "x", VIEWS(x), VIEWS(SLICE(y, 0, (2, 3), (2, 1)))),
                   PWJ_ERROR_OVERLAP, "output 0 overlaps itself");
    EXPECT_ELEMENTS(y, 0, 0, 0, 0, 0);
}

/* ---- Past 32 bits ---------------------------------------------------------------------------- */

/* The bytes are never touched but where the test says, so a CPU needs no memory for the rest. */
static int8_t *device_bytes(const test_runner *on, int64_t count) {
    void *memory;
    ASSERT_OK(pwj_device_allocate(on->context, on->device, (size_t)count, &memory));
    return memory;
}

static void transfer(const test_runner *on, void *to, const void *from, size_t bytes) {
    ASSERT_OK(pwj_device_copy(on->context, on->device, to, from, bytes, NULL));
}

TestEachBackend(large, offsets_pass_32_bits) {
    const int64_t stride = INT64_C(1) << 30;
    int8_t *memory = device_bytes(on, 2 * stride + 1);
    for (int8_t i = 0; i < 3; i++)
        transfer(on, memory + i * stride, &i, 1);
    const pwj_view x = {memory, PWJ_INT8, 1, DIMS(3), &stride, on->device, 0};
    pwj_kernel *kernel = make_kernel(on, "x + 5");
    ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL));
    for (int i = 0; i < 3; i++) {
        int8_t value = 0;
        transfer(on, &value, memory + i * stride, 1);
        cr_expect_eq(value, i + 5);
    }
    pwj_kernel_destroy(kernel);
    pwj_device_release(on->context, on->device, memory);
}

/* The elements before `length` hold their number modulo 127, plus 1, and the rest are 0. */
static void expect_numbered(const test_runner *on, const int8_t *memory, int64_t length,
                            int64_t capacity) {
    static int8_t piece[1 << 20];
    for (int64_t start = 0; start < capacity; start += (int64_t)sizeof piece) {
        transfer(on, piece, memory + start, sizeof piece);
        for (int64_t i = start; i < start + (int64_t)sizeof piece; i++)
            if (piece[i - start] != (i < length ? i % 127 + 1 : 0))
                cr_assert_fail("element %lld of %lld", (long long)i, (long long)length);
    }
}

TestEachDevice(large, element_counts_pass_32_bits) {
    if (!test_environment_number("PWJIT_TEST_LARGE", 0))
        cr_skip_test("takes 4 GiB: run scripts/test-large");
    const int64_t capacity = (INT64_C(1) << 32) + (1 << 20);
    const int64_t lengths[] = {(INT64_C(1) << 32) - 127, (INT64_C(1) << 32) + 129};
    int8_t *memory = device_bytes(on, capacity);
    pwj_kernel *clear = make_kernel(on, "int8(0)");
    pwj_kernel *number = make_kernel(on, "int8(index(0) % 127)");
    pwj_kernel *add = make_kernel(on, "x + 1");
    pwj_view x = {memory, PWJ_INT8, 1, &capacity, NULL, on->device, 0};
    ASSERT_OK(pwj_kernel_run(clear, NULL, 0, &x, 1, NULL));
    for (size_t i = 0; i < TEST_COUNT(lengths); i++) {
        x.shape = &lengths[i];
        ASSERT_OK(pwj_kernel_run(number, NULL, 0, &x, 1, NULL));
        ASSERT_OK(pwj_kernel_run(add, &x, 1, &x, 1, NULL));
        expect_numbered(on, memory, lengths[i], capacity);
    }
    pwj_kernel_destroy(add);
    pwj_kernel_destroy(number);
    pwj_kernel_destroy(clear);
    pwj_device_release(on->context, on->device, memory);
}
