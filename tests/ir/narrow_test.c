/* The reference conversions, against MPFR's rounding to the same precision and range. */
#include "base/memory.h"
#include "ir/narrow.h"
#include "ir/word.h"

#include <criterion/criterion.h>
#include <math.h>
#include <mpfr.h>

static const struct format {
    pwj_dtype dtype;
    int digits, smallest_exponent; /* the smallest subnormal is 2 to that power */
    float largest, overflow;
} formats[] = {
    {PWJ_FLOAT16, 11, -24, 65504, INFINITY},    {PWJ_BFLOAT16, 8, -133, 0x1.fep127F, INFINITY},
    {PWJ_FLOAT8_E5M2, 3, -16, 57344, INFINITY}, {PWJ_FLOAT8_E4M3FN, 4, -9, 448, 448},
    {PWJ_FLOAT8_E4M3FNUZ, 4, -10, 240, NAN},    {PWJ_FLOAT8_E5M2FNUZ, 3, -17, 57344, NAN},
};

static float rounded_by_mpfr(const struct format *format, float value) {
    mpfr_t x;
    mpfr_init2(x, format->digits);
    mpfr_set_emin(format->smallest_exponent + 1);
    mpfr_subnormalize(x, mpfr_set_flt(x, value, MPFR_RNDN), MPFR_RNDN);
    const double rounded = mpfr_get_d(x, MPFR_RNDN);
    mpfr_clear(x);
    if (rounded == 0 && isnan(format->overflow))
        return 0; /* these have no -0 */
    return fabs(rounded) > format->largest ? copysignf(format->overflow, value) : (float)rounded;
}

Test(narrow, rounding_agrees_with_mpfr_at_and_around_every_tie) {
    for (const struct format *format = formats; format < formats + PWJ_COUNT(formats); format++) {
        cr_expect_eq(pwj_float_largest(format->dtype), format->largest);
        for (uint64_t high = 0; high < 1U << 20; high += format->digits > 8 ? 1 : 8) {
            for (uint64_t bits = (high << 12) - (high > 0); bits <= (high << 12) + 1; bits++) {
                const float value = pwj_word_float(bits);
                const float got =
                    pwj_narrow_decode(format->dtype, pwj_narrow_encode(format->dtype, value));
                const float wanted = rounded_by_mpfr(format, value);
                if (isnan(wanted) ? !isnan(got)
                                  : pwj_word_of_float(got) != pwj_word_of_float(wanted))
                    cr_assert_fail("%s(%a) is %a", pwj_dtype_name(format->dtype), value, got);
            }
        }
    }
}

Test(narrow, every_code_is_its_own_value_encoded) {
    for (const struct format *format = formats; format < formats + PWJ_COUNT(formats); format++) {
        for (uint32_t code = 0; code < 1U << pwj_dtype_bits(format->dtype); code++) {
            const float value = pwj_narrow_decode(format->dtype, code);
            if (!isnan(value) && pwj_narrow_encode(format->dtype, value) != code)
                cr_assert_fail("%s: code %#x", pwj_dtype_name(format->dtype), code);
        }
    }
    cr_expect_eq(pwj_narrow_encode(PWJ_FLOAT16, 1), 0x3c00);
    cr_expect_eq(pwj_narrow_encode(PWJ_BFLOAT16, -2), 0xc000);
    cr_expect_eq(pwj_narrow_encode(PWJ_FLOAT8_E4M3FN, 448), 0x7e);
    cr_expect_eq(pwj_narrow_encode(PWJ_FLOAT8_E5M2, INFINITY), 0x7c);
}

Test(narrow, e8m0_is_the_nearest_power_of_two_to_the_magnitude) {
    const pwj_dtype dtype = PWJ_FLOAT8_E8M0FNU;
    for (uint32_t code = 1; code < 255; code++) {
        const float value = ldexpf(1, (int)code - 127);
        cr_expect_eq(pwj_narrow_decode(dtype, code), value);
        cr_expect_eq(pwj_narrow_encode(dtype, -value), code);
        cr_expect_eq(pwj_narrow_encode(dtype, nextafterf(1.5F * value, 0)), code);
        cr_expect_eq(pwj_narrow_encode(dtype, 1.5F * value), code + 1);
    }
    cr_expect(pwj_narrow_decode(dtype, 0) == 0x1p-127F && isnan(pwj_narrow_decode(dtype, 255)));
    cr_expect(pwj_narrow_encode(dtype, 0) == 0 && pwj_narrow_encode(dtype, 0x1p-127F) == 0);
    cr_expect(pwj_narrow_encode(dtype, INFINITY) == 255 && pwj_narrow_encode(dtype, NAN) == 255);
    cr_expect_eq(pwj_float_largest(dtype), 0x1p127);
}
