/* The error functions, and the products with a logarithm. */
#include "tests/accuracy/references/special.h"
#include "tests/accuracy/screens/screens.h"

static int times_logarithm(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y,
                           unary_reference *logarithm) {
    if (mpfr_zero_p(x) && !mpfr_nan_p(y))
        return mpfr_set_ui(result, 0, MPFR_RNDN);
    logarithm(result, y, MPFR_RNDN);
    return mpfr_mul(result, result, x, MPFR_RNDN);
}

static int xlogy(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return times_logarithm(result, x, y, mpfr_log);
}

static int xlog1py(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return times_logarithm(result, x, y, mpfr_log1p);
}

static int entr(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_sgn(x) < 0)
        return mpfr_set_d(result, -INFINITY, rounding);
    WORKING(negated);
    mpfr_neg(negated, x, rounding);
    return xlogy(result, negated, x, rounding);
}

static long double entr_screen(long double x) {
    if (x < 0)
        return -INFINITY;
    return x == 0 ? 0 : -x * logl(x);
}

/* x log(x / y), and for kl_div then - x + y. */
static int divergence(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, bool adds_difference) {
    if (mpfr_unordered_p(x, y))
        return set_nan(result);
    if (mpfr_zero_p(x) && mpfr_sgn(y) >= 0)
        return adds_difference ? mpfr_set(result, y, MPFR_RNDN) : mpfr_set_ui(result, 0, MPFR_RNDN);
    if (mpfr_sgn(x) <= 0 || mpfr_sgn(y) <= 0)
        return mpfr_set_d(result, INFINITY, MPFR_RNDN);
    WORKING_LONG(total);
    mpfr_div(total, x, y, MPFR_RNDN);
    mpfr_log(total, total, MPFR_RNDN);
    mpfr_mul(total, total, x, MPFR_RNDN);
    if (adds_difference) {
        mpfr_sub(total, total, x, MPFR_RNDN);
        mpfr_add(total, total, y, MPFR_RNDN);
    }
    return mpfr_set(result, total, MPFR_RNDN);
}

static int rel_entr(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return divergence(result, x, y, false);
}

static int kl_div(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return divergence(result, x, y, true);
}

static void bring_together(double *x, pwj_dtype dtype, double random) {
    const double distance = exp2(2 - (fmod(2 * random, 1) * (pwj_dtypes[dtype].digits + 2)));
    x[0] = fabs(x[0]);
    x[1] = random < 0.5 ? x[0] * (1 + distance) : x[0] / (1 + distance);
}

#define DIVERGENCE .steer = bring_together, .slowness = 2, .domain = {{0, 4}, {0, 4}}

/* Where erfinv changes its polynomial. */
#define ERFINV_SEAM 0.99903430668

static const accuracy_row rows[] = {
    {"erf", .unary = mpfr_erf, .screen = erfl, .ulps = 2, .domain = {{-5, 5, NEAR(-1, 1, 4, 6)}},
     .fast_ulps = 12},
    {"erfc", .unary = erfc_reference, .screen = erfcl, .ulps = 4,
     .domain = {{-2, 10, NEAR(9.2, 10.1, 26.5, 27.3)}}},
    {"erfcx", .unary = erfcx_reference, .screen = erfcx_screen, .ulps = 4,
     .domain = {{-4, 12, NEAR(-9.38, -26.63)}}},
    {"erfinv", .unary = erfinv_reference, .screen = erfinv_screen, .ulps = 4,
     .domain = {{-1, 1, NEAR(-1, 1, ERFINV_SEAM)}}, .fast_ulps = 16},
    {"erfcinv", .unary = erfcinv_reference, .ulps = 4, .slowness = 8,
     .domain = {{0, 2, NEAR(0, 1, 2, 1 - ERFINV_SEAM)}}, .fast_ulps = 16},
    {"ndtr", .unary = ndtr_reference, .screen = ndtr_screen, .ulps = 5,
     .domain = {{-14, 4, NEAR(-13, -14.2, -37.5, -38.5)}}},
    {"ndtri", .unary = ndtri_reference, .screen = ndtri_screen, .ulps = 4,
     .domain = {{0, 1, NEAR(0.5, 1, (1 - ERFINV_SEAM) / 2)}}, .fast_ulps = 16},
    {"log_ndtr", .unary = log_ndtr_reference, .screen = log_ndtr_screen, .ulps = 6,
     .domain = {{-8, 8, NEAR(13, 14.2, 37.5, 38.5)}}, .fast_ulps = 16},
    {"entr", .unary = entr, .screen = entr_screen, .ulps = 1, .domain = {{0, 4, NEAR(1)}},
     .fast_ulps = 16, .fast_floor = 1},
    {"xlogy", .binary = xlogy, .ulps = 1, .domain = {{0}, {0, 4, NEAR(1)}}, .fast_ulps = 16,
     .fast_floor = 1},
    {"xlog1py", .binary = xlog1py, .ulps = 1, .domain = {{0}, {-1, 4, NEAR(-1)}}},
    {"rel_entr", .binary = rel_entr, .ulps = 1, DIVERGENCE},
    {"kl_div", .binary = kl_div, .ulps = 2, DIVERGENCE},
};
ACCURACY_FAMILY("Error functions and entropy", rows)
