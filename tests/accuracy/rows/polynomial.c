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
    WORKING_LONG(previous);
    WORKING_LONG(current);
    WORKING_LONG(factor);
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

#define REFERENCE(name, family, shifted)                                                  \
    static int name(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr n, mpfr_rnd_t rounding) { \
        return recur(result, x, mpfr_get_si(n, rounding), family, shifted);               \
    }

REFERENCE(t_reference, chebyshev_t, false)
REFERENCE(u_reference, chebyshev_u, false)
REFERENCE(v_reference, chebyshev_v, false)
REFERENCE(w_reference, chebyshev_w, false)
REFERENCE(shifted_t_reference, chebyshev_t, true)
REFERENCE(shifted_u_reference, chebyshev_u, true)
REFERENCE(shifted_v_reference, chebyshev_v, true)
REFERENCE(shifted_w_reference, chebyshev_w, true)
REFERENCE(h_reference, hermite_h, false)
REFERENCE(he_reference, hermite_he, false)
REFERENCE(laguerre_reference, laguerre, false)
REFERENCE(legendre_reference, legendre, false)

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

#define POLYNOMIAL(low, high, degree)                                            \
    .arguments = "xn", .ulps = 1, .any_zero_sign = true, .slowness = 4,          \
    .note = "n up to " #degree "; in units of at least 1/1024 of the amplitude", \
    .domain = {{low, high, NEAR(-1, 0, 1)}, {-2, degree}}

static const accuracy_row rows[] = {
    {"chebyshev_polynomial_t", .binary = t_reference, POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"chebyshev_polynomial_u", .binary = u_reference, POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"chebyshev_polynomial_v", .binary = v_reference, POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"chebyshev_polynomial_w", .binary = w_reference, POLYNOMIAL(-1.1, 1.1, 100), .floor = SHARE},
    {"shifted_chebyshev_polynomial_t", .binary = shifted_t_reference, POLYNOMIAL(-0.1, 1.1, 100),
     .floor = SHARE},
    {"shifted_chebyshev_polynomial_u", .binary = shifted_u_reference, POLYNOMIAL(-0.1, 1.1, 100),
     .floor = SHARE},
    {"shifted_chebyshev_polynomial_v", .binary = shifted_v_reference, POLYNOMIAL(-0.1, 1.1, 100),
     .floor = SHARE},
    {"shifted_chebyshev_polynomial_w", .binary = shifted_w_reference, POLYNOMIAL(-0.1, 1.1, 100),
     .floor = SHARE},
    {"hermite_polynomial_h", .binary = h_reference, POLYNOMIAL(-10, 10, 40), .scale = h_scale},
    {"hermite_polynomial_he", .binary = he_reference, POLYNOMIAL(-14, 14, 40), .scale = he_scale},
    {"laguerre_polynomial_l", .binary = laguerre_reference, POLYNOMIAL(-4, 100, 40),
     .scale = laguerre_scale},
    {"legendre_polynomial_p", .binary = legendre_reference, POLYNOMIAL(-1.1, 1.1, 100),
     .floor = SHARE},
};
ACCURACY_FAMILY("Orthogonal polynomials", rows)
