/* What can be learnt about the PTX without a GPU. */
#include "backends/targets/nvidia.h"
#include "base/memory.h"
#include "tests/backends/compilers/llvm/targets/code.h"
#include "tests/backends/devices/cuda/kernels.h"
#include "tests/support/support.h"
#include "tests/support/tool.h"

#include <string.h>

/* One of each set of native primitives, and the newest. */
static const char *const generations[] = {"sm_75", "sm_80", "sm_89", "sm_90", "sm_120"};

static test_runner on;

static void open_runner(void) {
    test_runner_open(&on, TEST_ON_CPU);
}

static void close_runner(void) {
    test_runner_close(&on);
}

TestSuite(ptx, .init = open_runner, .fini = close_runner);

static pwj_status emit(const char *text, const pwj_view *inputs, size_t count, const char *target,
                       const char **ptx) {
    pwj_kernel *kernel = NULL;
    pwj_buffer buffer;
    ASSERT_OK(pwj_kernel_create(on.context, text, strlen(text), &on.options, &kernel));
    const pwj_status status =
        emit_code(kernel, inputs, count, target, PWJ_FORMAT_ASSEMBLY, &buffer);
    if (status == PWJ_OK)
        *ptx = memcpy(test_allocate(buffer.size + 1), buffer.bytes, buffer.size);
    pwj_buffer_destroy(&buffer);
    pwj_kernel_destroy(kernel);
    return status;
}

static const char *dense_ptx(const char *text, pwj_dtype dtype, const char *target) {
    const pwj_view x = TENSOR(dtype, 64);
    const char *ptx = NULL;
    ASSERT_OK(emit(text, VIEWS(x, x, x), target, &ptx));
    return ptx;
}

static bool ptxas_accepts(const char *ptx, const char *target) {
    const pwj_buffer input = {.bytes = (char *)ptx, .size = strlen(ptx)};
    return test_run_tool(&input, "ptxas -O0 -arch %s -o out in", target);
}

Test(ptx, ptxas_accepts_every_primitive_on_every_generation) {
    for (size_t g = 0; g < TEST_COUNT(generations); g++) {
        on.options.math = PWJ_MATH_PRECISE;
        for (size_t i = 0; i < TEST_COUNT(sample_kernels); i++) {
            const sample_kernel *k = &sample_kernels[i];
            cr_expect(ptxas_accepts(dense_ptx(k->text, k->dtype, generations[g]), generations[g]),
                      "%s: %s", generations[g], k->text);
        }
        on.options.math = PWJ_MATH_FAST;
        const char *fast =
            RETURNING("exp(a) / log(b) + sin(c) * cos(c), tanh(a) + rsqrt(b) * sqrt(c)");
        cr_expect(ptxas_accepts(dense_ptx(fast, PWJ_FLOAT32, generations[g]), generations[g]));
    }
}

Test(ptx, precise_arithmetic_is_neither_fused_nor_flushed) {
    const char *ptx = dense_ptx(RETURNING("a * b + c, sqrt(a) / b"), PWJ_FLOAT32, "sm_90");
    static const char *const wanted[] = {"mul.rn.f32",  "add.rn.f32",   "div.rn.f32",
                                         "sqrt.rn.f32", "ld.global.v4", "st.global.v4"};
    static const char *const unwanted[] = {"fma", ".ftz", ".approx", "mul.f32", "add.f32"};
    for (size_t i = 0; i < TEST_COUNT(wanted); i++) {
        cr_expect_not_null(strstr(ptx, wanted[i]), "%s", wanted[i]);
    }
    for (size_t i = 0; i < TEST_COUNT(unwanted); i++) {
        cr_expect_null(strstr(ptx, unwanted[i]), "%s", unwanted[i]);
    }
}

Test(ptx, narrow_floats_are_converted_in_pairs) {
    const char *ptx = dense_ptx(sample_kernels[0].text, PWJ_FLOAT32, "sm_90");
    cr_expect_not_null(strstr(ptx, "cvt.rn.f16x2.f32"));
    cr_expect_not_null(strstr(ptx, "cvt.rn.bf16x2.f32"));
    cr_expect_not_null(strstr(ptx, "cvt.rn.satfinite.e4m3x2.f32"));
}

Test(ptx, a_rounded_sum_or_product_of_16_bit_floats_needs_no_conversion) {
    const char *ptx = dense_ptx(RETURNING("bfloat16(a * b) - c"), PWJ_BFLOAT16, "sm_90");
    cr_expect_not_null(strstr(ptx, "mul.rn.bf16x2"));
    cr_expect_not_null(strstr(ptx, "sub.rn.bf16x2"));
    cr_expect_null(strstr(ptx, ".f32"));
    cr_expect_null(strstr(dense_ptx(RETURNING("a * b, c + 0.5"), PWJ_FLOAT16, "sm_80"), ".f32"));
    /* The first product is not rounded, and 0.3 is no bfloat16. */
    ptx = dense_ptx(RETURNING("a * b * c, a * 0.3"), PWJ_BFLOAT16, "sm_90");
    cr_expect_null(strstr(ptx, "mul.rn.bf16"));
}

/* The assembler would convert the float, where its low bytes are meant. */
Test(ptx, no_store_narrows_a_floats_register) {
    const char *ptx =
        dense_ptx(RETURNING("int32(bitcast(a * b + c, int64))"), PWJ_FLOAT64, "sm_90");
    const char *store = strstr(ptx, "st.global.b32");
    store = store ? store : strstr(ptx, "st.global.u32");
    cr_assert_not_null(store);
    cr_expect_neq(strncmp(strchr(store, ','), ", %rd", 5), 0, "%.60s", store);
}

/* The assembler would not wrap the result. */
Test(ptx, nothing_is_negated_in_16_bits) {
    const char *text = RETURNING("-a, abs(a), 0 - b, b * -1, ~c + 1, trunc_divide(c, -1)");
    const char *ptx = dense_ptx(text, PWJ_INT16, "sm_90");
    cr_expect_null(strstr(ptx, "neg.s16"));
    cr_expect_null(strstr(ptx, "abs.s16"));
}

Test(ptx, a_row_too_long_for_a_block_gets_a_cluster_where_there_are_any) {
    const pwj_view x = {.dtype = PWJ_BFLOAT16, .rank = 2, .shape = DIMS(1000, 50257)};
    for (size_t g = 0; g < TEST_COUNT(generations); g++) {
        const char *ptx = NULL;
        ASSERT_OK(emit("softmax(x, -1)", VIEWS(x), generations[g], &ptx));
        cr_expect_eq(strstr(ptx, ".reqnctapercluster 8") != NULL, g >= 3, "%s", generations[g]);
        cr_expect(ptxas_accepts(strstr(ptx, ".version"), generations[g]), "%s", generations[g]);
    }
}

Test(ptx, the_version_is_the_oldest_that_serves) {
    const char *text = RETURNING("a + b + c");
    cr_expect_not_null(strstr(dense_ptx(text, PWJ_INT32, "sm_75"), ".version 7.0\n.target sm_75"));
    cr_expect_not_null(strstr(dense_ptx(text, PWJ_INT32, "sm_90"), ".version 7.8\n.target sm_90"));
    cr_expect_not_null(strstr(dense_ptx(text, PWJ_INT32, "sm_99"), ".target sm_90"));
    cr_expect(ptxas_accepts(dense_ptx(text, PWJ_INT32, "sm_130"), "sm_121"));
    const pwj_target ada_on_cuda_11 = pwj_cuda_target(89, 11080);
    cr_expect_not(pwj_cuda_has_float8(&ada_on_cuda_11));

    const pwj_view x = TENSOR(PWJ_INT32, 4);
    const char *ptx = NULL;
    cr_expect_eq(emit("-x", VIEWS(x), "sm_70", &ptx), PWJ_ERROR_ARGUMENT);
    cr_expect_not_null(strstr(pwj_error_message(), "older than sm_75"));
}

Test(ptx, many_operands_in_many_dimensions_pass_4_kib_of_arguments) {
    enum { INPUTS = 63, RANK = 16 };
    int64_t shapes[INPUTS][RANK];
    pwj_view inputs[INPUTS];
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    for (int i = 0; i < INPUTS; i++) {
        for (int d = 0; d < RANK; d++)
            shapes[i][d] = d == i % RANK ? 2 : 1;
        inputs[i] = test_tensor(PWJ_INT32, RANK, shapes[i]);
        pwj_buffer_print(&text, "%sx%d", i ? " + " : "", i);
    }
    const char *ptx = NULL;
    ASSERT_OK(emit(text.bytes, inputs, INPUTS, "sm_80", &ptx));
    pwj_buffer_destroy(&text);
    cr_expect_not_null(strstr(ptx, ".version 8.1"));
    cr_expect(ptxas_accepts(ptx, "sm_80"));
}
