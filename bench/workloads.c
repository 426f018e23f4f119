#include "bench/workloads.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Operands, as operands.txt describes them ------------------------------------------------ */

/* Reads a number, and steps over the separator after it. */
static int64_t take(char **text) {
    const int64_t number = strtoll(*text, text, 10);
    *text += **text != '\0';
    return number;
}

static int64_t take_extent(char **text, int64_t n) {
    if (**text != 'n')
        return take(text);
    *text += strlen("n/");
    const int64_t size = take(text);
    const int64_t blocks = n > size ? (n + size / 2) / size : 1;
    const int64_t cap = (*text)[-1] == '<' ? take(text) : blocks;
    return blocks < cap ? blocks : cap;
}

static workload_input dense(char *shape, int64_t n) {
    workload_input input = {.buffer_length = 1};
    do
        input.shape[input.rank++] = take_extent(&shape, n);
    while (*shape);
    for (int32_t d = input.rank - 1; d >= 0; d--) {
        input.strides[d] = input.buffer_length;
        input.buffer_length *= input.shape[d];
    }
    return input;
}

static workload_input view_of(workload_input buffer, char *columns, char *axes) {
    if (*columns != '-') {
        buffer.offset = take(&columns);
        const int64_t span = take(&columns) - buffer.offset;
        const int64_t step = buffer.strides[buffer.rank - 1] = take(&columns);
        buffer.shape[buffer.rank - 1] = (span + step - 1) / step;
    }
    workload_input view = buffer;
    for (int32_t d = 0; *axes != '-' && d < buffer.rank; d++) {
        const int64_t axis = take(&axes);
        view.shape[d] = buffer.shape[axis];
        view.strides[d] = buffer.strides[axis];
    }
    return view;
}

size_t workload_inputs(const workload *w, int64_t n, workload_input *inputs) {
    size_t count = 0;
    workload_input buffer = {.rank = 1};
    for (const char *line = operands_text; *line; line += strcspn(line, "\n") + 1) {
        char name[32], dtype[32], low[32], high[32], shape[32], columns[32], axes[32];
        if (sscanf(line, "%31s %31s %31s %31s %31s %31s %31s", name, dtype, low, high, shape,
                   columns, axes) != 7 ||
            strcmp(name, w->name) != 0)
            continue;
        if (strcmp(shape, "same") == 0)
            buffer.buffer_length = 0;
        else
            buffer = dense(shape, n);
        buffer.dtype = pwj_dtype_from_name(dtype);
        buffer.low = strtod(low, NULL);
        buffer.high = strtod(high, NULL);
        inputs[count++] = view_of(buffer, columns, axes);
    }
    return count;
}

/* ---- References ------------------------------------------------------------------------------ */

static double normal_cdf(double x) {
    return 0.5 * erfc(-x / sqrt(2));
}

static void add(const double *x, double *y) {
    y[0] = x[0] + x[1];
}

static void swiglu(const double *x, double *y) {
    y[0] = x[0] / (1 + exp(-x[0])) * x[1];
}

static void bias_gelu(const double *x, double *y) {
    y[0] = (x[0] + x[1]) * normal_cdf(x[0] + x[1]);
}

static void adamw(const double *x, double *y) {
    y[1] = 0.9 * x[2] + 0.1 * x[1];
    y[2] = 0.999 * x[3] + 0.001 * x[1] * x[1];
    y[0] = x[0] * 0.9999 - 0.001 * y[1] / (sqrt(y[2]) + 1e-8);
}

static void shift_and_scale(const double *x, double *y) {
    y[0] = (x[0] - x[1]) * x[2];
}

static void quant_fp8(const double *x, double *y) {
    y[0] = fmin(fmax(x[0] * x[1], -448), 448);
}

static void masked_scale(const double *x, double *y) {
    y[0] = x[1] != 0 ? x[0] / 8 : -30000;
}

static void rope(const double *x, double *y) {
    y[0] = x[0] * x[2] - x[1] * x[3];
    y[1] = x[0] * x[3] + x[1] * x[2];
}

static void short_rows(const double *x, double *y) {
    y[0] = x[0] * x[1] + 1;
}

static void complex_fma(const double *x, double *y) {
    y[0] = x[0] * x[2] + x[1] * x[3] + x[4];
    y[1] = x[1] * x[2] - x[0] * x[3] + x[5];
}

static void complex_polar(const double *x, double *y) {
    y[0] = hypot(x[0], x[1]);
    y[1] = atan2(x[1], x[0]);
}

static void black_scholes(const double *x, double *y) {
    const double deviation = 0.3 * sqrt(x[2]);
    const double d = (log(x[0] / x[1]) + 0.065 * x[2]) / deviation;
    y[0] = x[0] * normal_cdf(d) - x[1] * exp(-0.02 * x[2]) * normal_cdf(d - deviation);
}

static void haversine(const double *x, double *y) {
    const double north = sin((x[2] - x[0]) / 2);
    const double east = sin((x[3] - x[1]) / 2);
    y[0] = 12742 * asin(sqrt(north * north + cos(x[0]) * cos(x[2]) * east * east));
}

static void int_divmod(const double *x, double *y) {
    const double quotient = floor(x[0] / x[1]);
    y[0] = quotient + (x[0] - quotient * x[1]);
}

/* Each error is a few ULPs of the largest intermediate value; quant_fp8's is half of float8's
 * smallest step. */
const workload workloads[WORKLOAD_COUNT] = {
    {"add", add, PWJ_FLOAT32, 0, true},
    {"swiglu", swiglu, PWJ_BFLOAT16, 2e-6, false},
    {"bias_gelu", bias_gelu, PWJ_FLOAT16, 2e-6, false},
    {"adamw", adamw, PWJ_FLOAT32, 5e-7, true},
    {"transpose_add", add, PWJ_FLOAT32, 0, false},
    {"image_norm", shift_and_scale, PWJ_FLOAT16, 1e-4, false},
    {"dequant", shift_and_scale, PWJ_BFLOAT16, 1e-4, false},
    {"quant_fp8", quant_fp8, PWJ_FLOAT8_E4M3FN, 0x1p-10, false},
    {"masked_scale", masked_scale, PWJ_BFLOAT16, 0, false},
    {"rope", rope, PWJ_BFLOAT16, 1e-6, false},
    {"short_rows", short_rows, PWJ_FLOAT32, 3e-7, false},
    {"complex_fma", complex_fma, PWJ_COMPLEX64, 1e-6, true},
    {"complex_polar", complex_polar, PWJ_FLOAT32, 1e-6, true},
    {"black_scholes", black_scholes, PWJ_FLOAT32, 1e-4, true},
    {"haversine", haversine, PWJ_FLOAT64, 1e-10, true},
    {"int_divmod", int_divmod, PWJ_INT32, 0, true},
};
