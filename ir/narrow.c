/* Written for clarity, in terms of values rather than bit tricks: this is the reference that the
 * hardware's conversions and the library's expansions are tested against. */
#include "ir/narrow.h"

#include <math.h>

static int fraction_bits(pwj_dtype dtype) {
    return pwj_dtypes[dtype].digits - 1;
}

static pwj_encoding encoding(pwj_dtype dtype) {
    return pwj_dtypes[dtype].encoding;
}

static int ieee_bias(pwj_dtype dtype) {
    return (1 << (pwj_dtypes[dtype].exponent_bits - 1)) - 1;
}

int pwj_float_lowest_exponent(pwj_dtype dtype) {
    const bool is_lower =
        encoding(dtype) == PWJ_ENCODING_FNUZ || encoding(dtype) == PWJ_ENCODING_FNU;
    return 1 - ieee_bias(dtype) - is_lower;
}

/* For e8m0fnu, a bit that its codes lack. */
static uint32_t sign_bit(pwj_dtype dtype) {
    return 1U << (pwj_dtypes[dtype].exponent_bits + fraction_bits(dtype));
}

/* The code after that of the largest number: infinity, or else NaN. */
static uint32_t past_largest(pwj_dtype dtype) {
    if (encoding(dtype) == PWJ_ENCODING_IEEE)
        return sign_bit(dtype) - (1U << fraction_bits(dtype));
    return sign_bit(dtype) - (encoding(dtype) != PWJ_ENCODING_FNUZ);
}

static float decode_magnitude(pwj_dtype dtype, uint32_t code) {
    if (code >= past_largest(dtype))
        return code == past_largest(dtype) && encoding(dtype) == PWJ_ENCODING_IEEE ? INFINITY : NAN;
    if (encoding(dtype) == PWJ_ENCODING_FNU)
        return ldexpf(1, (int)code + pwj_float_lowest_exponent(dtype));
    /* Subnormals share the spacing of the first normal binade. */
    const uint32_t field = code >> fraction_bits(dtype);
    const uint32_t binade = field ? field - 1 : 0;
    const uint32_t steps = code - (binade << fraction_bits(dtype));
    return ldexpf((float)steps,
                  (int)binade + pwj_float_lowest_exponent(dtype) - fraction_bits(dtype));
}

float pwj_narrow_decode(pwj_dtype dtype, uint32_t bits) {
    if (encoding(dtype) == PWJ_ENCODING_FNUZ && bits == sign_bit(dtype))
        return NAN;
    const float magnitude = decode_magnitude(dtype, bits & (sign_bit(dtype) - 1));
    return bits & sign_bit(dtype) ? -magnitude : magnitude;
}

double pwj_float_largest(pwj_dtype dtype) {
    if (encoding(dtype) != PWJ_ENCODING_IEEE)
        return decode_magnitude(dtype, past_largest(dtype) - 1);
    return ldexp(2 - ldexp(1, -fraction_bits(dtype)), ieee_bias(dtype));
}

/* The code of a finite magnitude, if the exponent had no upper limit. */
static uint32_t round_magnitude(pwj_dtype dtype, float magnitude) {
    const int lowest = pwj_float_lowest_exponent(dtype);
    const int exponent = magnitude < ldexpf(1, lowest) ? lowest : ilogbf(magnitude);
    const float steps = ldexpf(magnitude, fraction_bits(dtype) - exponent);
    const uint32_t binade = (uint32_t)(exponent - lowest) << fraction_bits(dtype);
    /* PyTorch keeps e8m0fnu's lowest code for what is no more than its value. */
    if (encoding(dtype) == PWJ_ENCODING_FNU)
        return binade + (binade ? steps >= 1.5F : steps > 1);
    /* Rounding up to a whole binade of steps carries into the exponent field, as it should. */
    return binade + (uint32_t)rintf(steps);
}

static uint32_t encode_magnitude(pwj_dtype dtype, float magnitude) {
    if (isnan(magnitude))
        return encoding(dtype) == PWJ_ENCODING_IEEE ? sign_bit(dtype) - 1 : past_largest(dtype);
    const uint32_t overflow = past_largest(dtype) - (encoding(dtype) == PWJ_ENCODING_FN);
    const uint32_t code = isinf(magnitude) ? overflow : round_magnitude(dtype, magnitude);
    return code < overflow ? code : overflow;
}

uint32_t pwj_narrow_encode(pwj_dtype dtype, float value) {
    const uint32_t code = encode_magnitude(dtype, fabsf(value));
    const bool has_sign =
        encoding(dtype) != PWJ_ENCODING_FNU && (encoding(dtype) != PWJ_ENCODING_FNUZ || code != 0);
    return has_sign && signbit(value) ? code | sign_bit(dtype) : code;
}
