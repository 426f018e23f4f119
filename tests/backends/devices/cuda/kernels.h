/* Kernels that between them use every primitive whose NVIDIA form could differ from the CPU's. */
#ifndef PWJ_TESTS_BACKENDS_DEVICES_CUDA_KERNELS_H
#define PWJ_TESTS_BACKENDS_DEVICES_CUDA_KERNELS_H

#include <pwjit/pwjit.h>

typedef struct sample_kernel {
    const char *text; /* of a, b and c, in that order */
    pwj_dtype dtype;
    size_t output_count;
} sample_kernel;

#define RETURNING(results) "def f(a, b, c):\n    return " results "\n"

#define ROUNDED_STEPS(f)                                                            \
    RETURNING(f "(a * b) + c, " f "(a - b) * 0.5, " f "(a * 0.3) * 0.7, maximum(" f \
                "(a + b), 0), "                                                     \
                "minimum(abs(a), b), where(a < b, a, 2) * c, copysign(a * b, c)")

static const sample_kernel sample_kernels[] = {
    {RETURNING("float16(a), bfloat16(b), float8_e4m3fn(c), float8_e5m2(c)"), PWJ_FLOAT32, 4},
    {RETURNING("float32(a), a * b + c, float8_e5m2(a), float8_e4m3fn(a)"), PWJ_FLOAT16, 4},
    {RETURNING("float32(a), a * b - c, maximum(a, b), a < b"), PWJ_BFLOAT16, 4},
    {RETURNING("float32(a), float8_e4m3fn(float32(b) * float32(c))"), PWJ_FLOAT8_E4M3FN, 2},
    {RETURNING("float32(a), float8_e5m2(float32(b) * float32(c))"), PWJ_FLOAT8_E5M2, 2},
    {RETURNING("a * b + c, a / b, sqrt(c), fma(a, b, c), minimum(a, b), maximum(a, b), "
               "copysign(a, b), floor(a), round(a), int32(a), uint8(a), int64(a)"),
     PWJ_FLOAT32, 12},
    {RETURNING("a * b + c, a / b, sqrt(c), minimum(a, b), maximum(a, b), ceil(a), float32(a), "
               "float16(a), int32(a), uint64(a)"),
     PWJ_FLOAT64, 10},
    {RETURNING("a // b, a % b, a >> c, a << c, abs(a), maximum(a, b), float32(a)"), PWJ_INT8, 7},
    {RETURNING("a // b, a * b + c, a >> (c & 15), minimum(a, b), float16(a)"), PWJ_UINT16, 5},
    {RETURNING("a // b, a % b, a * c, float32(a), float64(a)"), PWJ_INT64, 5},
    {RETURNING("signbit(a), copysign(b, c), copysign(float64(b), c)"), PWJ_FLOAT16, 3},
    {RETURNING("int8(bitcast(fmax(a * b, 0.5), int64)), int32(bitcast(fmax(c * c, 0.5), int64))"),
     PWJ_FLOAT64, 2},
    {RETURNING("int32(-a), int64(abs(b)), -a < c, abs(a) // c, -b >> 1"), PWJ_INT16, 5},
    {RETURNING("copysign(a, -b), signbit(-c)"), PWJ_FLOAT64, 2},
    {RETURNING("a & b | ~c, where(a, 1.5, -2.0)"), PWJ_BOOL, 2},
    {RETURNING("sin(a) + exp(b), fmod(a, c)"), PWJ_FLOAT32, 2},
    {RETURNING("a * conj(b) + c, abs(a)"), PWJ_COMPLEX32, 2},
    {RETURNING("a / b + c"), PWJ_COMPLEX128, 1},
    {ROUNDED_STEPS("float16"), PWJ_FLOAT16, 7},
    {ROUNDED_STEPS("bfloat16"), PWJ_BFLOAT16, 7},
};

#endif
