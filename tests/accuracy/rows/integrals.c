/* The exponential and elliptic integrals, and the quotients of expm1. */
#include "tests/accuracy/references/special.h"

static int expi(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_cmp_si(x, 1000) > 0 || mpfr_cmp_si(x, -1000) < 0) /* MPFR would take long */
        return mpfr_set_d(result, mpfr_sgn(x) > 0 ? INFINITY : -0.0, rounding);
    return mpfr_eint(result, x, rounding);
}

static int exp1(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_sgn(x) < 0)
        return set_nan(result);
    WORKING(negated);
    mpfr_neg(negated, x, rounding);
    expi(result, negated, rounding);
    return mpfr_neg(result, result, rounding);
}

static int exprel(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_zero_p(x))
        return mpfr_set_ui(result, 1, rounding);
    mpfr_expm1(result, x, rounding);
    return mpfr_inf_p(result) ? 0 : mpfr_div(result, result, x, rounding);
}

static int boxcox(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    if (mpfr_zero_p(y))
        return mpfr_log(result, x, rounding);
    WORKING(t);
    mpfr_log(t, x, rounding);
    mpfr_mul(t, t, y, rounding);
    mpfr_expm1(t, t, rounding);
    return mpfr_div(result, t, y, rounding);
}

static int ellipk(mpfr_ptr result, mpfr_srcptr m, mpfr_rnd_t rounding) {
    WORKING(mean);
    WORKING(t);
    mpfr_ui_sub(mean, 1, m, rounding);
    mpfr_sqrt(mean, mean, rounding);
    mpfr_set_ui(t, 1, rounding);
    mpfr_agm(mean, mean, t, rounding);
    mpfr_const_pi(t, rounding);
    mpfr_div_2ui(t, t, 1, rounding);
    return mpfr_div(result, t, mean, rounding);
}

/* Gauss's E / K = 1 - m / 2 - the sum of 2^(n - 1) c^2, where each c is half the means' gap. */
static int ellipe(mpfr_ptr result, mpfr_srcptr m, mpfr_rnd_t rounding) {
    WORKING(a);
    WORKING(b);
    WORKING(c);
    WORKING(sum);
    mpfr_ui_sub(b, 1, m, rounding);
    if (!mpfr_regular_p(b) || mpfr_sgn(b) < 0)
        return mpfr_zero_p(b) ? mpfr_set_ui(result, 1, rounding) : mpfr_sqrt(result, b, rounding);
    mpfr_sqrt(b, b, rounding);
    mpfr_set_ui(a, 1, rounding);
    mpfr_div_si(sum, m, -2, rounding);
    mpfr_add_ui(sum, sum, 1, rounding);
    for (unsigned long n = 0; n < 16; n++) {
        mpfr_sub(c, a, b, rounding);
        mpfr_div_2ui(c, c, 1, rounding);
        mpfr_mul(b, a, b, rounding);
        mpfr_sqrt(b, b, rounding);
        mpfr_sub(a, a, c, rounding);
        mpfr_sqr(c, c, rounding);
        mpfr_mul_2ui(c, c, n, rounding);
        mpfr_sub(sum, sum, c, rounding);
    }
    ellipk(result, m, rounding);
    return mpfr_mul(result, result, sum, rounding);
}

/* Aims x^lambda at either end of the range. */
static void near_overflow(double *x, pwj_dtype dtype, double random) {
    x[0] = fabs(x[0]);
    x[1] = highest_exponent(dtype) * 2.4 * (random - 0.5) / log2(x[0]);
}

#define ELLIPTIC .slowness = 4, .domain = {{-8, 1, NEAR(-7, -3, -1, 0, 0.5, 0.75, 0.875, 1)}}

static const accuracy_row rows[] = {
    {"exp1", .unary = exp1, .ulps = 4, .slowness = 8, .most_samples = 500000,
     .domain = {{0, 12, NEAR(0, 0.5, 2, 8, 99, 738)}}},
    {"expi", .unary = expi, .ulps = 4, .slowness = 8, .most_samples = 500000,
     .domain = {{-8, 40, NEAR(0, 0.31, 0.3725074107813666, 0.435, 2, 4, 6, 8, 93.2, 716.3)}}},
    {"exprel", .unary = exprel, .ulps = 3, .domain = {{NEAR(87, 93.2, 708, 716.3)}}},
    {"boxcox", .binary = boxcox, .ulps = 4, .any_zero_sign = true, .steer = near_overflow,
     .domain = {{0, 8, NEAR(1)}, {NEAR(0)}}},
    {"ellipk", .unary = ellipk, .ulps = 4, ELLIPTIC},
    {"ellipe", .unary = ellipe, .ulps = 3, ELLIPTIC},
};
ACCURACY_FAMILY("Integrals and Box-Cox", rows)
