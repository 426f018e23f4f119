#include "tests/support/reductions.h"

#include "tests/support/element.h"
#include "tests/support/tensor.h"

#include <string.h>

const char *const test_reductions[TEST_REDUCTION_COUNT] = {
    "def norm(x, w):\n"
    "    r = rsqrt(mean(x * x, -1, keepdim=True) + 1e-6)\n"
    "    return x * r * w, r",
    "def backward(x, w):\n"
    "    u = x * w\n"
    "    return u - mean(u * x, -1, keepdim=True), sum(x * x, 0)",
    "def whole(x, w):\n"
    "    return x / sum(x * w), sum(x)",
    "def columns(x, w):\n"
    "    return softmax(x, 0) * w",
    "def placed(x, w):\n"
    "    return sum(x * index(1) + index(0), 1) + 1, sum(w + size(0)), amax(x * w, 1)",
};

void test_expect_reduction(test_runner *on, const char *text, pwj_dtype dtype, int64_t rows,
                           int64_t columns, bool is_column_major) {
    enum { MOST_OUTPUTS = 3 };
    const int64_t size = (int64_t)test_dtype_size(dtype);
    const int64_t column_major[] = {size, size * rows};
    pwj_view inputs[] = {TENSOR(dtype, rows, columns), TENSOR(dtype, columns)};
    inputs[0].strides = is_column_major ? column_major : NULL;
    test_random random = {(uint64_t)(rows * 1000 + columns)};
    test_fill_uniform(&inputs[0], &random, -1, 2);
    test_fill_uniform(&inputs[1], &random, -1, 2);

    pwj_kernel *kernel;
    pwj_outputs inferred = {.size = sizeof inferred};
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
    ASSERT_OK(pwj_kernel_infer(kernel, inputs, 2, &inferred));
    pwj_kernel_destroy(kernel);
    cr_assert(inferred.reduces && inferred.count <= MOST_OUTPUTS);

    test_runner reference;
    pwj_view expected[MOST_OUTPUTS], outputs[MOST_OUTPUTS];
    test_runner_open(&reference, TEST_ON_INTERPRETER);
    ASSERT_OK(test_evaluate(&reference, text, inputs, 2, expected, inferred.count));
    test_runner_close(&reference);
    const pwj_status status = test_evaluate(on, text, inputs, 2, outputs, inferred.count);
    cr_assert_eq(status, PWJ_OK, "%s\non (%ld, %ld): %s", text, (long)rows, (long)columns,
                 pwj_error_message());
    for (size_t i = 0; i < inferred.count; i++) {
        const int64_t at = test_first_difference(&outputs[i], &expected[i]);
        cr_expect_eq(at, -1, "%s\non %s (%ld, %ld)%s: element %ld of output %zu differs", text,
                     pwj_dtype_name(dtype), (long)rows, (long)columns,
                     is_column_major ? ", column-major" : "", (long)at, i);
    }
}
