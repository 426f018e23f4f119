#include "bench/workloads.h"

#include <math.h>

/* ---- Layouts --------------------------------------------------------------------------------- */

enum { ROW = 4096 };

#define DENSE(dtype, ...) dense(dtype, (const int64_t[MOST_DIMENSIONS]){__VA_ARGS__})

/* The shape ends at its first 0. */
static workload_input dense(pwj_dtype dtype, const int64_t shape[MOST_DIMENSIONS]) {
    workload_input input = {.dtype = dtype, .low = -2, .high = 2, .buffer_length = 1, .rank = 1};
    while (input.rank < MOST_DIMENSIONS && shape[input.rank])
        input.rank++;
    for (int32_t d = input.rank - 1; d >= 0; d--) {
        input.shape[d] = shape[d];
        input.strides[d] = input.buffer_length;
        input.buffer_length *= shape[d];
    }
    return input;
}

static workload_input within(workload_input input, double low, double high) {
    input.low = low;
    input.high = high;
    return input;
}

static workload_input first_columns(workload_input input, int64_t count, int64_t step) {
    input.shape[input.rank - 1] = count;
    input.strides[input.rank - 1] = step;
    return input;
}

/* The same view of the same buffer, further on. */
static workload_input shifted(workload_input input, int64_t offset) {
    input.buffer_length = 0;
    input.offset = offset;
    return input;
}

static workload_input permuted(workload_input input, const int32_t order[MOST_DIMENSIONS]) {
    workload_input result = input;
    for (int32_t d = 0; d < input.rank; d++) {
        result.shape[d] = input.shape[order[d]];
        result.strides[d] = input.strides[order[d]];
    }
    return result;
}

/* How many blocks of that size make about `n` elements. */
static int64_t blocks(int64_t n, int size) {
    return n > size ? (n + size / 2) / size : 1;
}

static workload_input matrix(pwj_dtype dtype, int64_t n) {
    return DENSE(dtype, blocks(n, ROW), ROW);
}

static workload_input column(pwj_dtype dtype, int64_t n) {
    return DENSE(dtype, blocks(n, ROW), 1);
}

static size_t alike(workload_input *inputs, size_t count, workload_input input) {
    for (size_t i = 0; i < count; i++)
        inputs[i] = input;
    return count;
}

/* ---- The workloads --------------------------------------------------------------------------- */

static double normal_cdf(double x) {
    return 0.5 * erfc(-x / sqrt(2));
}

static size_t add_inputs(int64_t n, workload_input *inputs) {
    return alike(inputs, 2, matrix(PWJ_FLOAT32, n));
}

static void add(const double *x, double *y) {
    y[0] = x[0] + x[1];
}

static size_t swiglu_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = first_columns(DENSE(PWJ_BFLOAT16, blocks(n, ROW), 8192), ROW, 1);
    inputs[1] = shifted(inputs[0], ROW);
    return 2;
}

static void swiglu(const double *x, double *y) {
    y[0] = x[0] / (1 + exp(-x[0])) * x[1];
}

static size_t bias_gelu_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = matrix(PWJ_FLOAT16, n);
    inputs[1] = DENSE(PWJ_FLOAT16, ROW);
    return 2;
}

static void bias_gelu(const double *x, double *y) {
    y[0] = (x[0] + x[1]) * normal_cdf(x[0] + x[1]);
}

static size_t adamw_inputs(int64_t n, workload_input *inputs) {
    inputs[3] = within(matrix(PWJ_FLOAT32, n), 0.1, 2);
    return alike(inputs, 3, matrix(PWJ_FLOAT32, n)) + 1;
}

static void adamw(const double *x, double *y) {
    y[1] = 0.9 * x[2] + 0.1 * x[1];
    y[2] = 0.999 * x[3] + 0.001 * x[1] * x[1];
    y[0] = x[0] * 0.9999 - 0.001 * y[1] / (sqrt(y[2]) + 1e-8);
}

static size_t transpose_add_inputs(int64_t n, workload_input *inputs) {
    static const int32_t transposed[MOST_DIMENSIONS] = {1, 0};
    inputs[0] = matrix(PWJ_FLOAT32, n);
    inputs[1] = permuted(DENSE(PWJ_FLOAT32, ROW, blocks(n, ROW)), transposed);
    return 2;
}

static size_t image_norm_inputs(int64_t n, workload_input *inputs) {
    static const int32_t channels_first[MOST_DIMENSIONS] = {0, 3, 1, 2};
    const workload_input images = DENSE(PWJ_UINT8, blocks(n, 224 * 224 * 3), 224, 224, 3);
    inputs[0] = within(permuted(images, channels_first), 0, 256);
    return 1 + alike(inputs + 1, 2, DENSE(PWJ_FLOAT32, 3, 1, 1));
}

static void shift_and_scale(const double *x, double *y) {
    y[0] = (x[0] - x[1]) * x[2];
}

static size_t dequant_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = within(matrix(PWJ_INT8, n), -129, 128);
    return 1 + alike(inputs + 1, 2, column(PWJ_FLOAT32, n));
}

static size_t quant_fp8_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = matrix(PWJ_BFLOAT16, n);
    inputs[1] = within(column(PWJ_FLOAT32, n), 10, 300);
    return 2;
}

static void quant_fp8(const double *x, double *y) {
    y[0] = fmin(fmax(x[0] * x[1], -448), 448);
}

static size_t masked_scale_inputs(int64_t n, workload_input *inputs) {
    /* Below one batch, there are fewer rows. */
    const int64_t batches = blocks(n, 16 * 512 * 512);
    const int64_t rows = blocks(n, 16 * 512) < 512 ? blocks(n, 16 * 512) : 512;
    inputs[0] = DENSE(PWJ_BFLOAT16, batches, 16, rows, 512);
    inputs[1] = within(DENSE(PWJ_BOOL, batches, 1, rows, 512), 0, 2);
    return 2;
}

static void masked_scale(const double *x, double *y) {
    y[0] = x[1] != 0 ? x[0] / 8 : -30000;
}

static size_t rope_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = first_columns(DENSE(PWJ_BFLOAT16, blocks(n, ROW), 32, 128), 64, 2);
    inputs[1] = shifted(inputs[0], 1);
    return 2 + alike(inputs + 2, 2, DENSE(PWJ_BFLOAT16, blocks(n, ROW), 1, 64));
}

static void rope(const double *x, double *y) {
    y[0] = x[0] * x[2] - x[1] * x[3];
    y[1] = x[0] * x[3] + x[1] * x[2];
}

static size_t short_rows_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = first_columns(DENSE(PWJ_FLOAT32, blocks(n, 4), 4), 3, 1);
    inputs[1] = DENSE(PWJ_FLOAT32, 3);
    return 2;
}

static void short_rows(const double *x, double *y) {
    y[0] = x[0] * x[1] + 1;
}

static size_t complex_fma_inputs(int64_t n, workload_input *inputs) {
    return alike(inputs, 3, matrix(PWJ_COMPLEX64, n / 2));
}

static void complex_fma(const double *x, double *y) {
    y[0] = x[0] * x[2] + x[1] * x[3] + x[4];
    y[1] = x[1] * x[2] - x[0] * x[3] + x[5];
}

static size_t complex_polar_inputs(int64_t n, workload_input *inputs) {
    return alike(inputs, 1, matrix(PWJ_COMPLEX64, n / 2));
}

static void complex_polar(const double *x, double *y) {
    y[0] = hypot(x[0], x[1]);
    y[1] = atan2(x[1], x[0]);
}

static size_t black_scholes_inputs(int64_t n, workload_input *inputs) {
    inputs[2] = within(matrix(PWJ_FLOAT32, n), 0.25, 5);
    return alike(inputs, 2, within(matrix(PWJ_FLOAT32, n), 10, 100)) + 1;
}

static void black_scholes(const double *x, double *y) {
    const double deviation = 0.3 * sqrt(x[2]);
    const double d = (log(x[0] / x[1]) + 0.065 * x[2]) / deviation;
    y[0] = x[0] * normal_cdf(d) - x[1] * exp(-0.02 * x[2]) * normal_cdf(d - deviation);
}

static size_t haversine_inputs(int64_t n, workload_input *inputs) {
    return alike(inputs, 4, within(matrix(PWJ_FLOAT64, n / 2), -1.2, 1.2));
}

static void haversine(const double *x, double *y) {
    const double north = sin((x[2] - x[0]) / 2);
    const double east = sin((x[3] - x[1]) / 2);
    y[0] = 12742 * asin(sqrt(north * north + cos(x[0]) * cos(x[2]) * east * east));
}

static size_t int_divmod_inputs(int64_t n, workload_input *inputs) {
    inputs[0] = within(matrix(PWJ_INT32, n), -1e6, 1e6);
    inputs[1] = within(matrix(PWJ_INT32, n), 1, 1001);
    return 2;
}

static void int_divmod(const double *x, double *y) {
    const double quotient = floor(x[0] / x[1]);
    y[0] = quotient + (x[0] - quotient * x[1]);
}

/* Each error is a few ULPs of the largest intermediate value; quant_fp8's is half of float8's
 * smallest step. */
const workload workloads[WORKLOAD_COUNT] = {
    {"add", add_inputs, add, PWJ_FLOAT32, 0, true},
    {"swiglu", swiglu_inputs, swiglu, PWJ_BFLOAT16, 2e-6, false},
    {"bias_gelu", bias_gelu_inputs, bias_gelu, PWJ_FLOAT16, 2e-6, false},
    {"adamw", adamw_inputs, adamw, PWJ_FLOAT32, 5e-7, true},
    {"transpose_add", transpose_add_inputs, add, PWJ_FLOAT32, 0, false},
    {"image_norm", image_norm_inputs, shift_and_scale, PWJ_FLOAT16, 1e-4, false},
    {"dequant", dequant_inputs, shift_and_scale, PWJ_BFLOAT16, 1e-4, false},
    {"quant_fp8", quant_fp8_inputs, quant_fp8, PWJ_FLOAT8_E4M3FN, 0x1p-10, false},
    {"masked_scale", masked_scale_inputs, masked_scale, PWJ_BFLOAT16, 0, false},
    {"rope", rope_inputs, rope, PWJ_BFLOAT16, 1e-6, false},
    {"short_rows", short_rows_inputs, short_rows, PWJ_FLOAT32, 3e-7, false},
    {"complex_fma", complex_fma_inputs, complex_fma, PWJ_COMPLEX64, 1e-6, true},
    {"complex_polar", complex_polar_inputs, complex_polar, PWJ_FLOAT32, 1e-6, true},
    {"black_scholes", black_scholes_inputs, black_scholes, PWJ_FLOAT32, 1e-4, true},
    {"haversine", haversine_inputs, haversine, PWJ_FLOAT64, 1e-10, true},
    {"int_divmod", int_divmod_inputs, int_divmod, PWJ_INT32, 0, true},
};
