/* The orthogonal polynomials, against their three-term recurrences in long arithmetic. */
#include "tests/accuracy/references/special.h"

/* divisor p(k + 1) = (slope x + offset) p(k) - lag p(k - 1), where p(0) = 1 and p(-1) = 0. */
typedef struct step {
    long slope, offset, lag, divisor;
} step;

static step chebyshev_t(long k) {
    return (step){k == 0 ? 1 : 2, 0, 1, 1};
}

static step chebyshev_u(long k) {
    (void)k;
    return (step){2, 0, 1, 1};
}

static step chebyshev_v(long k) {
    return (step){2, k == 0 ? -1 : 0, 1, 1};
}

static step chebyshev_w(long k) {
    return (step){2, k == 0 ? 1 : 0, 1, 1};
}

static step hermite_h(long k) {
    return (step){2, 0, 2 * k, 1};
}

static step hermite_he(long k) {
    return (step){1, 0, k, 1};
}

static step laguerre(long k) {
    return (step){-1, (2 * k) + 1, k, k + 1};
}

static step legendre(long k) {
    return (step){(2 * k) + 1, 0, k, k + 1};
}

static int recur(mpfr_ptr result, mpfr_srcptr x, long degree, step (*step_at)(long), bool shifted) {
    WORKING(previous);
    WORKING(current);
    WORKING(factor);
    mpfr_set_zero(previous, 1);
    mpfr_set_ui(current, degree >= 0, MPFR_RNDN);
    for (long k = 0; k < degree; k++) {
        const step next = step_at(k);
        mpfr_mul_si(factor, x, shifted ? 2 * next.slope : next.slope, MPFR_RNDN);
        mpfr_add_si(factor, factor, shifted ? next.offset - next.slope : next.offset, MPFR_RNDN);
        /* At an infinite x the leading term alone counts. */
        mpfr_mul_si(previous, previous, next.lag, MPFR_RNDN);
        if (mpfr_inf_p(x))
            mpfr_set_zero(previous, 1);
        mpfr_fms(factor, factor, current, previous, MPFR_RNDN);
        mpfr_set(previous, current, MPFR_RNDN);
        mpfr_div_si(current, factor, next.divisor, MPFR_RNDN);
    }
    return mpfr_set(result, current, MPFR_RNDN);
}

static long double recur_quickly(long double x, long degree, step (*step_at)(long), bool shifted) {
    long double previous = 0;
    long double current = degree >= 0;
    for (long k = 0; k < degree && isfinite(current); k++) {
        const step next = step_at(k);
        const long double factor = (next.slope * (shifted ? (2 * x) - 1 : x)) + next.offset;
        const long double following = (factor * current - next.lag * previous) / next.divisor;
        previous = current;
        current = following;
    }
    return isfinite(current) ? current : NAN;
}

#define REFERENCE(name, family, shifted)                                       \
    static int name##_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr n, \
                                mpfr_rnd_t rounding) {                         \
        return recur(result, x, mpfr_get_si(n, rounding), family, shifted);    \
    }                                                                          \
    static long double name##_screen(long double x, long double n) {           \
        return recur_quickly(x, (long)n, family, shifted);                     \
    }

REFERENCE(t, chebyshev_t, false)
REFERENCE(u, chebyshev_u, false)
REFERENCE(v, chebyshev_v, false)
REFERENCE(w, chebyshev_w, false)
REFERENCE(shifted_t, chebyshev_t, true)
REFERENCE(shifted_u, chebyshev_u, true)
REFERENCE(shifted_v, chebyshev_v, true)
REFERENCE(shifted_w, chebyshev_w, true)
REFERENCE(h, hermite_h, false)
REFERENCE(he, hermite_he, false)
REFERENCE(laguerre, laguerre, false)
REFERENCE(legendre, legendre, false)

/* Near a zero, errors are measured against this share of the oscillation's amplitude. */
#define SHARE (1.0 / 1024)

static double he_amplitude(double x, double n) {
    return sqrt(tgamma(n + 1)) * exp(fmin(x * x / 4, n));
}

static double he_scale(const double *x) {
    return SHARE * he_amplitude(x[0], x[1]);
}

static double h_scale(const double *x) {
    return SHARE * he_amplitude(x[0] * M_SQRT2, x[1]) * exp2(x[1] / 2);
}

static double laguerre_scale(const double *x) {
    return SHARE * exp(fmin(x[0] / 2, 2 * x[1]));
}

#define BY(name) .binary = name##_reference, .binary_screen = name##_screen, .coarse_screen = true
#define POLYNOMIAL(low, high, degree)                                            \
    .arguments = "xn", .ulps = 1, .any_zero_sign = true, .slowness = 4,          \
    .note = "n up to " #degree "; in units of at least 1/1024 of the amplitude", \
    .domain = {{low, high, NEAR(-1, 0, 1)}, {-2, degree}}

static const accuracy_row rows[] = {
    {"chebyshev_polynomial_t", BY(t), POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"chebyshev_polynomial_u", BY(u), POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"chebyshev_polynomial_v", BY(v), POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"chebyshev_polynomial_w", BY(w), POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"shifted_chebyshev_polynomial_t", BY(shifted_t), POLYNOMIAL(-0.1, 1.1, 100), .floor = SHARE},
    {"shifted_chebyshev_polynomial_u", BY(shifted_u), POLYNOMIAL(-0.1, 1.1, 100), .floor = SHARE},
    {"shifted_chebyshev_polynomial_v", BY(shifted_v), POLYNOMIAL(-0.1, 1.1, 100), .floor = SHARE},
    {"shifted_chebyshev_polynomial_w", BY(shifted_w), POLYNOMIAL(-0.1, 1.1, 100), .floor = SHARE},
    {"hermite_polynomial_h", BY(h), POLYNOMIAL(-10, 10, 40), .scale = h_scale},
    {"hermite_polynomial_he", BY(he), POLYNOMIAL(-14, 14, 40), .scale = he_scale},
    {"laguerre_polynomial_l", BY(laguerre), POLYNOMIAL(-4, 100, 40), .scale = laguerre_scale},
    {"legendre_polynomial_p", BY(legendre), POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
};
ACCURACY_FAMILY("Orthogonal polynomials", rows)
