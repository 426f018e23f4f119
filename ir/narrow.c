/* Written for clarity, in terms of values rather than bit tricks: this is the reference that the
 * hardware's conversions and the library's expansions are tested against. */
#include "ir/narrow.h"

#include <math.h>

static int fraction_bits(pwj_dtype dtype) {
    return pwj_dtypes[dtype].digits - 1;
}

int pwj_float_lowest_exponent(pwj_dtype dtype) {
    return 2 - (1 << (pwj_dtypes[dtype].exponent_bits - 1));
}

double pwj_float_largest(pwj_dtype dtype) {
    if (dtype == PWJ_FLOAT8_E4M3FN) /* has no infinity, and uses that exponent for numbers */
        return 448;
    return ldexp(2 - ldexp(1, -fraction_bits(dtype)), 1 - pwj_float_lowest_exponent(dtype));
}

static uint32_t sign_bit(pwj_dtype dtype) {
    return 1U << (pwj_dtype_bits(dtype) - 1);
}

/* The code after that of the largest number: infinity, or NaN for e4m3fn. */
static uint32_t past_largest(pwj_dtype dtype) {
    return sign_bit(dtype) - (dtype == PWJ_FLOAT8_E4M3FN ? 1 : 1U << fraction_bits(dtype));
}

static float decode_magnitude(pwj_dtype dtype, uint32_t code) {
    if (code >= past_largest(dtype))
        return code == past_largest(dtype) && dtype != PWJ_FLOAT8_E4M3FN ? INFINITY : NAN;
    /* Subnormals share the spacing of the first normal binade. */
    const uint32_t field = code >> fraction_bits(dtype);
    const uint32_t binade = field ? field - 1 : 0;
    const uint32_t steps = code - (binade << fraction_bits(dtype));
    return ldexpf((float)steps,
                  (int)binade + pwj_float_lowest_exponent(dtype) - fraction_bits(dtype));
}

float pwj_narrow_decode(pwj_dtype dtype, uint32_t bits) {
    const float magnitude = decode_magnitude(dtype, bits & (sign_bit(dtype) - 1));
    return bits & sign_bit(dtype) ? -magnitude : magnitude;
}

static uint32_t encode_magnitude(pwj_dtype dtype, float magnitude) {
    const uint32_t overflow = past_largest(dtype) - (dtype == PWJ_FLOAT8_E4M3FN);
    if (isnan(magnitude))
        return sign_bit(dtype) - 1;
    if (isinf(magnitude))
        return overflow;
    const int lowest = pwj_float_lowest_exponent(dtype);
    const int exponent = magnitude < ldexpf(1, lowest) ? lowest : ilogbf(magnitude);
    /* Rounding up to a whole binade of steps carries into the exponent field, as it should. */
    const uint32_t steps = (uint32_t)rintf(ldexpf(magnitude, fraction_bits(dtype) - exponent));
    const uint32_t code = ((uint32_t)(exponent - lowest) << fraction_bits(dtype)) + steps;
    return code < overflow ? code : overflow;
}

uint32_t pwj_narrow_encode(pwj_dtype dtype, float value) {
    return encode_magnitude(dtype, fabsf(value)) | (signbit(value) ? sign_bit(dtype) : 0);
}
