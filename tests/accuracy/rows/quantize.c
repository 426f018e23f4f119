/* Four-bit values and roundings. The references search the values that a format has. */
#include "tests/accuracy/table.h"

#include "tests/support/element.h"

static const double float4_values[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

static unsigned long float4_code(mpfr_srcptr exact) {
    const double x = mpfr_get_d(exact, MPFR_RNDN);
    unsigned long code = 0;
    for (; code < 7; code++) {
        const double tie = (float4_values[code] + float4_values[code + 1]) / 2;
        if (!(code % 2 ? fabs(x) >= tie : fabs(x) > tie))
            break;
    }
    return signbit(x) && !isnan(x) ? code + 8 : code;
}

static unsigned long int4_code(mpfr_srcptr x, pwj_dtype dtype) {
    if (test_is_float(dtype))
        return mpfr_nan_p(x)
                   ? 0
                   : (unsigned long)(long)fmax(-8, fmin(7, mpfr_get_d(x, MPFR_RNDN))) % 16;
    return mpfr_sgn(x) < 0 ? (unsigned long)mpfr_get_si(x, MPFR_RNDN) % 16
                           : mpfr_get_ui(x, MPFR_RNDN) % 16;
}

static void pack_float4(mpfr_t *out, mpfr_t *in, pwj_dtype dtype) {
    (void)dtype;
    mpfr_set_ui(out[0], float4_code(in[0]) + (16 * float4_code(in[1])), MPFR_RNDN);
}

static void pack_int4(mpfr_t *out, mpfr_t *in, pwj_dtype dtype) {
    mpfr_set_ui(out[0], int4_code(in[0], dtype) + (16 * int4_code(in[1], dtype)), MPFR_RNDN);
}

static unsigned long nibble(mpfr_srcptr packed, int half) {
    return (unsigned long)mpfr_get_si(packed, MPFR_RNDN) >> 4 * half & 15;
}

static void unpack_float4(mpfr_t *out, mpfr_t *in, pwj_dtype dtype) {
    (void)dtype;
    for (int half = 0; half < 2; half++) {
        const unsigned long code = nibble(in[0], half);
        mpfr_set_d(out[half], code < 8 ? float4_values[code] : -float4_values[code - 8], MPFR_RNDN);
    }
}

static void unpack_int4(mpfr_t *out, mpfr_t *in, pwj_dtype dtype) {
    (void)dtype;
    for (int half = 0; half < 2; half++) {
        const long code = (long)nibble(in[0], half);
        mpfr_set_si(out[half], code < 8 ? code : code - 16, MPFR_RNDN);
    }
}

/* x rounded to a whole number of float16's steps, by a function that rounds a magnitude. */
static double in_float16_steps(double x, double (*to_whole)(double)) {
    const int step = (fabs(x) < 0x1p-14 || !isfinite(x) ? -14 : ilogb(x)) - 10;
    return copysign(ldexp(to_whole(ldexp(fabs(x), -step)), step), x);
}

static int toward_zero(mpfr_ptr result, mpfr_srcptr exact, mpfr_rnd_t rounding) {
    const double x = mpfr_get_d(exact, rounding);
    const bool is_past = isfinite(x) && fabs(x) > 65504;
    return mpfr_set_d(result, is_past ? copysign(65504, x) : in_float16_steps(x, floor), rounding);
}

static int away_from_zero(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    return mpfr_set_d(result, in_float16_steps(mpfr_get_d(x, rounding), ceil), rounding);
}

#define BYTES .arguments = "x", .dtypes = PWJ_SET(PWJ_INT8) | PWJ_SET(PWJ_UINT8)
#define FLOAT4_TIES {-7, 7, NEAR(0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5)}
#define FLOAT16_SEAMS .domain = {{NEAR(0x1p-24, 0x1p-23, 0x1p-14, 65504), .period = 0x1p-10}}

static const accuracy_row rows[] = {
    {"pack_int4", .arguments = "xx", .general = pack_int4, .dtypes = REALS,
     .domain = {{-10, 10}, {-10, 10}}},
    {"unpack_int4", BYTES, .general = unpack_int4},
    {"pack_float4", .arguments = "xx", .general = pack_float4, .dtypes = REALS,
     .domain = {FLOAT4_TIES, FLOAT4_TIES}},
    {"unpack_float4", BYTES, .general = unpack_float4},
    {"cast_toward_zero", .call = "cast_toward_zero(x, float16)", .unary = toward_zero,
     FLOAT16_SEAMS},
    {"cast_away_from_zero", .call = "cast_away_from_zero(x, float16)", .unary = away_from_zero,
     FLOAT16_SEAMS},
    {"round_stochastic", .call = "round_stochastic(x, float16, bitcast(y * 0x61C88647, uint32))",
     .arguments = "xi", .tested_in = "tests/python/test_formats.py", FLOAT16_SEAMS},
};
ACCURACY_FAMILY("Quantisation", rows)
