/* The error function's relatives. Inverses are found in long double, then refined by one of
 * Newton's steps, which doubles their digits. */
#include "tests/accuracy/references/special.h"
#include "tests/accuracy/screens/screens.h"

/* From here on the asymptotic series reaches SERIES_BITS, and is far quicker than mpfr_erfc. */
enum { ASYMPTOTIC = 9 };

static void set_root_pi(mpfr_ptr result) {
    mpfr_const_pi(result, MPFR_RNDN);
    mpfr_sqrt(result, result, MPFR_RNDN);
}

/* result = exp(sign * x^2) */
static void set_gaussian(mpfr_ptr result, mpfr_srcptr x, long sign) {
    mpfr_sqr(result, x, MPFR_RNDN);
    mpfr_mul_si(result, result, sign, MPFR_RNDN);
    mpfr_exp(result, result, MPFR_RNDN);
}

static int erfcx_asymptotic(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(square);
    WORKING(term);
    WORKING(sum);
    mpfr_sqr(square, x, rounding);
    mpfr_ui_div(term, 1, x, rounding);
    mpfr_set(sum, term, rounding);
    for (int k = 0; !is_negligible(term, sum, SERIES_BITS); k++) {
        mpfr_mul_d(term, term, -(k + 0.5), rounding);
        mpfr_div(term, term, square, rounding);
        mpfr_add(sum, sum, term, rounding);
    }
    set_root_pi(term);
    return mpfr_div(result, sum, term, rounding);
}

int erfcx_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_cmp_si(x, ASYMPTOTIC) > 0)
        return erfcx_asymptotic(result, x, rounding);
    WORKING(growth);
    set_gaussian(growth, x, 1);
    mpfr_erfc(result, x, rounding);
    return mpfr_mul(result, result, growth, rounding);
}

int erfc_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_cmp_si(x, ASYMPTOTIC) <= 0)
        return mpfr_erfc(result, x, rounding);
    WORKING(decay);
    set_gaussian(decay, x, -1);
    erfcx_asymptotic(result, x, rounding);
    return mpfr_mul(result, result, decay, rounding);
}

/* result = -x / sqrt(2) */
static void set_erfc_argument(mpfr_ptr result, mpfr_srcptr x) {
    mpfr_sqrt_ui(result, 2, MPFR_RNDN);
    mpfr_div(result, x, result, MPFR_RNDN);
    mpfr_neg(result, result, MPFR_RNDN);
}

int ndtr_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(z);
    set_erfc_argument(z, x);
    erfc_reference(result, z, rounding);
    return mpfr_div_2ui(result, result, 1, rounding);
}

int log_ndtr_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(z);
    if (mpfr_sgn(x) > 0) {
        mpfr_neg(z, x, rounding);
        ndtr_reference(result, z, rounding);
        mpfr_neg(result, result, rounding);
        return mpfr_log1p(result, result, rounding);
    }
    set_erfc_argument(z, x);
    erfcx_reference(result, z, rounding);
    mpfr_div_2ui(result, result, 1, rounding);
    mpfr_log(result, result, rounding);
    mpfr_sqr(z, z, rounding);
    return mpfr_sub(result, result, z, rounding);
}

static void invert(mpfr_ptr y, mpfr_srcptr value, mpfr_srcptr complement) {
    if (mpfr_nan_p(complement) || mpfr_sgn(complement) <= 0) {
        mpfr_set_d(y, mpfr_zero_p(complement) ? INFINITY : NAN, MPFR_RNDN);
        return;
    }
    WORKING(step);
    WORKING(factor);
    mpfr_set_ld(
        y, estimate_inverse_erf(mpfr_get_ld(value, MPFR_RNDN), mpfr_get_ld(complement, MPFR_RNDN)),
        MPFR_RNDN);
    if (mpfr_less_p(value, complement)) {
        mpfr_erf(step, y, MPFR_RNDN);
        mpfr_sub(step, value, step, MPFR_RNDN);
    } else {
        erfc_reference(step, y, MPFR_RNDN);
        mpfr_sub(step, step, complement, MPFR_RNDN);
    }
    set_gaussian(factor, y, 1);
    mpfr_mul(step, step, factor, MPFR_RNDN);
    set_root_pi(factor);
    mpfr_div_2ui(factor, factor, 1, MPFR_RNDN);
    mpfr_fma(y, step, factor, y, MPFR_RNDN);
}

int erfinv_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(value);
    WORKING(complement);
    WORKING(y);
    mpfr_abs(value, x, rounding);
    mpfr_ui_sub(complement, 1, value, rounding);
    invert(y, value, complement);
    return mpfr_copysign(result, y, x, rounding);
}

int erfcinv_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(value);
    WORKING(complement);
    WORKING(y);
    const bool is_negative = mpfr_cmp_ui(x, 1) > 0;
    mpfr_set(complement, x, rounding);
    if (is_negative)
        mpfr_ui_sub(complement, 2, x, rounding);
    mpfr_ui_sub(value, 1, complement, rounding);
    invert(y, value, complement);
    return mpfr_setsign(result, y, is_negative, rounding);
}

int ndtri_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(value);
    WORKING(complement);
    WORKING(y);
    const bool lower = mpfr_cmp_d(x, 0.5) < 0;
    mpfr_mul_2ui(complement, x, 1, rounding);
    if (!lower)
        mpfr_ui_sub(complement, 2, complement, rounding);
    mpfr_ui_sub(value, 1, complement, rounding);
    invert(y, value, complement);
    mpfr_sqrt_ui(value, 2, rounding);
    mpfr_mul(y, y, value, rounding);
    return mpfr_setsign(result, y, lower, rounding);
}
