/* The gamma function's relatives. */
#include "tests/accuracy/references/special.h"

int lgamma_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    int sign;
    return mpfr_lgamma(result, &sign, x, rounding);
}

int digamma_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_sgn(x) < 0 && mpfr_integer_p(x))
        return set_nan(result);
    return mpfr_digamma(result, x, rounding);
}

/* zeta(s, w) / w^-s by the Euler-Maclaurin formula, for w >= 16 and w >= s. The Bernoulli number
 * B(2j) / (2j)! is -2 zeta(2j) / (-4 pi^2)^j. */
static void set_zeta_tail(mpfr_ptr sum, mpfr_srcptr s, mpfr_srcptr w) {
    WORKING(step);
    WORKING(term);
    WORKING(t);
    mpfr_sub_ui(t, s, 1, MPFR_RNDN);
    mpfr_div(sum, w, t, MPFR_RNDN);
    mpfr_mul_si(term, sum, -2, MPFR_RNDN);
    mpfr_add_d(sum, sum, 0.5, MPFR_RNDN);
    mpfr_const_pi(step, MPFR_RNDN);
    mpfr_mul(step, step, w, MPFR_RNDN);
    mpfr_sqr(step, step, MPFR_RNDN);
    mpfr_mul_si(step, step, -4, MPFR_RNDN);
    for (long j = 1; j < 50 && !is_negligible(term, sum, SERIES_BITS); j++) {
        for (long shift = (2 * j) - 3; shift <= (2 * j) - 2; shift++) {
            mpfr_add_si(t, s, shift, MPFR_RNDN);
            mpfr_mul(term, term, t, MPFR_RNDN);
        }
        mpfr_div(term, term, step, MPFR_RNDN);
        mpfr_zeta_ui(t, (unsigned long)(2 * j), MPFR_RNDN);
        mpfr_fma(sum, term, t, sum, MPFR_RNDN);
    }
}

static void set_zeta_of_positive(mpfr_ptr sum, mpfr_srcptr s, mpfr_srcptr q) {
    WORKING(w);
    WORKING(term);
    WORKING(t);
    mpfr_set_zero(sum, 1);
    for (unsigned long k = 0;; k++) {
        mpfr_add_ui(w, q, k, MPFR_RNDN);
        mpfr_neg(t, s, MPFR_RNDN);
        mpfr_pow(term, w, t, MPFR_RNDN);
        if (mpfr_cmp_ui(w, 16) >= 0 && mpfr_greaterequal_p(w, s)) {
            set_zeta_tail(t, s, w);
            mpfr_fma(sum, term, t, sum, MPFR_RNDN);
            return;
        }
        mpfr_add(sum, sum, term, MPFR_RNDN);
        /* The later terms add up to less than term * w / (s - 1). */
        mpfr_sub_ui(t, s, 1, MPFR_RNDN);
        mpfr_div(t, w, t, MPFR_RNDN);
        mpfr_fma(term, term, t, term, MPFR_RNDN);
        if (is_negligible(term, sum, SERIES_BITS))
            return;
    }
}

/* For a whole s: the sum over every integer k, less the terms that lie below q. */
static void set_zeta_of_negative(mpfr_ptr sum, mpfr_srcptr s, mpfr_srcptr q) {
    WORKING(start);
    WORKING(part);
    const long sign = fmod(mpfr_get_d(s, MPFR_RNDN), 2) == 1 ? -1 : 1;
    mpfr_frac(start, q, MPFR_RNDN);
    mpfr_neg(start, start, MPFR_RNDN);
    set_zeta_of_positive(part, s, start);
    mpfr_mul_si(part, part, sign, MPFR_RNDN);
    mpfr_ui_sub(start, 1, start, MPFR_RNDN);
    set_zeta_of_positive(sum, s, start);
    mpfr_add(sum, sum, part, MPFR_RNDN);
    if (mpfr_nan_p(sum)) { /* both overflowed, and the nearer pole wins */
        const int side = -mpfr_cmp_d(start, 0.5);
        mpfr_set_d(sum, side == 0 ? 0 : copysign(INFINITY, side), MPFR_RNDN);
    }
    mpfr_ui_sub(start, 1, q, MPFR_RNDN);
    set_zeta_of_positive(part, s, start);
    mpfr_mul_si(part, part, sign, MPFR_RNDN);
    mpfr_sub(sum, sum, part, MPFR_RNDN);
}

int zeta_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    const double s = mpfr_get_d(x, rounding);
    const double q = mpfr_get_d(y, rounding);
    if (s == 1 || (!(s < 1) && q <= 0 && q == floor(q)))
        return mpfr_set_d(result, INFINITY, rounding);
    if (!(s > 1) || isnan(q) || (q < 0 && s != floor(s)))
        return set_nan(result);
    if (q == INFINITY)
        return mpfr_set_ui(result, 0, rounding);
    WORKING(sum);
    (q > 0 ? set_zeta_of_positive : set_zeta_of_negative)(sum, x, y);
    return mpfr_set(result, sum, rounding);
}

int polygamma_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    const unsigned long n = mpfr_get_ui(x, rounding);
    if (n == 0)
        return digamma_reference(result, y, rounding);
    WORKING(t);
    mpfr_set_ui(t, n + 1, rounding);
    zeta_reference(result, t, y, rounding);
    mpfr_fac_ui(t, n, rounding);
    mpfr_setsign(t, t, n % 2 == 0, rounding);
    return mpfr_mul(result, result, t, rounding);
}

/* result = log(x^a exp(-x)) - log_gamma */
static void set_log_density(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr x, mpfr_srcptr log_gamma) {
    mpfr_log(result, x, MPFR_RNDN);
    mpfr_fms(result, result, a, x, MPFR_RNDN);
    mpfr_sub(result, result, log_gamma, MPFR_RNDN);
}

/* P by its power series, to the whole precision of `lower`. */
static void sum_lower(mpfr_ptr lower, mpfr_srcptr a, mpfr_srcptr x) {
    mpfr_t term;
    mpfr_t t;
    mpfr_inits2(mpfr_get_prec(lower), term, t, (mpfr_ptr)NULL);
    mpfr_lngamma(t, a, MPFR_RNDN);
    set_log_density(term, a, x, t);
    mpfr_exp(term, term, MPFR_RNDN);
    mpfr_div(term, term, a, MPFR_RNDN);
    mpfr_set(lower, term, MPFR_RNDN);
    for (unsigned long k = 1; !is_negligible(term, lower, mpfr_get_prec(lower)); k++) {
        mpfr_add_ui(t, a, k, MPFR_RNDN);
        mpfr_mul(term, term, x, MPFR_RNDN);
        mpfr_div(term, term, t, MPFR_RNDN);
        mpfr_add(lower, lower, term, MPFR_RNDN);
    }
    mpfr_clears(term, t, (mpfr_ptr)NULL);
}

/* With the distance from x as width * exp(u - exp(-u)), the trapezoidal rule in u converges
 * geometrically. */
void integrate_tail(mpfr_ptr tail, mpfr_srcptr x, double width, mpfr_prec_t precision,
                    log_density_at *log_density, const void *parameters) {
    enum { STEPS_PER_UNIT = 16, REACH = 68 };
    WORKING(distance);
    WORKING(slope);
    mpfr_t point;
    mpfr_t density;
    mpfr_inits2(precision, point, density, (mpfr_ptr)NULL);
    mpfr_set_zero(tail, 1);
    for (int step = -REACH; step <= REACH; step++) {
        const double u = (double)step / STEPS_PER_UNIT;
        mpfr_set_d(slope, -u, MPFR_RNDN);
        mpfr_exp(slope, slope, MPFR_RNDN);
        mpfr_d_sub(distance, u, slope, MPFR_RNDN);
        mpfr_exp(distance, distance, MPFR_RNDN);
        mpfr_mul_d(distance, distance, width, MPFR_RNDN);
        mpfr_fma(slope, slope, distance, distance, MPFR_RNDN);
        mpfr_add(point, x, distance, MPFR_RNDN);
        log_density(density, point, parameters);
        mpfr_exp(distance, density, MPFR_RNDN);
        mpfr_fma(tail, distance, slope, tail, MPFR_RNDN);
    }
    mpfr_div_si(tail, tail, width < 0 ? -STEPS_PER_UNIT : STEPS_PER_UNIT, MPFR_RNDN);
    mpfr_clears(point, density, (mpfr_ptr)NULL);
}

/* The parameters are a and lgamma(a). */
static void log_gamma_density(mpfr_ptr result, mpfr_srcptr point, const void *parameters) {
    const mpfr_srcptr *given = parameters;
    WORKING(logarithm);
    mpfr_log(logarithm, point, MPFR_RNDN);
    set_log_density(result, given[0], point, given[1]);
    mpfr_sub(result, result, logarithm, MPFR_RNDN);
}

/* Q, if `upper`, or P, for finite positive arguments. */
static void set_incomplete_gamma(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr x, bool upper) {
    enum { VANISHING = -800, LARGE = 10000 };
    mpfr_t log_gamma;
    mpfr_t part;
    mpfr_inits2(160 + (mpfr_get_exp(a) > 0 ? mpfr_get_exp(a) : 0), log_gamma, part, (mpfr_ptr)NULL);
    mpfr_lngamma(log_gamma, a, MPFR_RNDN);
    set_log_density(part, a, x, log_gamma);
    const double log_density = mpfr_get_d(part, MPFR_RNDN);
    bool part_is_upper = mpfr_greaterequal_p(x, a);
    if (log_density < VANISHING) {
        mpfr_set_zero(part, 1);
    } else if (mpfr_cmp_ui(a, LARGE) > 0) {
        mpfr_sub(part, x, a, MPFR_RNDN);
        const double gap = mpfr_get_d(part, MPFR_RNDN);
        const double width =
            mpfr_get_d(x, MPFR_RNDN) / (fabs(gap) + sqrt(mpfr_get_d(a, MPFR_RNDN)));
        integrate_tail(part, x, copysign(width, gap), mpfr_get_prec(part), log_gamma_density,
                       (mpfr_srcptr[]){a, log_gamma});
    } else {
        /* 1 - P loses as many bits as Q is small. */
        mpfr_set_prec(part, 128 + (upper ? (mpfr_prec_t)(1.5 * fabs(log_density)) : 0));
        sum_lower(part, a, x);
        part_is_upper = false;
    }
    if (part_is_upper != upper)
        mpfr_ui_sub(part, 1, part, MPFR_RNDN);
    mpfr_set(result, part, MPFR_RNDN);
    mpfr_clears(log_gamma, part, (mpfr_ptr)NULL);
}

static int incomplete_gamma(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr x, bool upper) {
    if (mpfr_unordered_p(a, x) || mpfr_sgn(a) < 0 || mpfr_sgn(x) < 0)
        return set_nan(result);
    if (mpfr_regular_p(a) && mpfr_regular_p(x)) {
        set_incomplete_gamma(result, a, x, upper);
        return 0;
    }
    if (mpfr_equal_p(a, x))
        return set_nan(result);
    return mpfr_set_ui(result, (mpfr_greater_p(x, a) != 0) != upper, MPFR_RNDN);
}

int igamma_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return incomplete_gamma(result, x, y, false);
}

int igammac_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return incomplete_gamma(result, x, y, true);
}

/* Newton's method on the logarithm of the smaller tail, as a function of log(x). A step that
 * reaches too far out for the tail to be found is halved. */
static void solve_for_tail(mpfr_ptr x, mpfr_srcptr a, mpfr_srcptr target, bool upper) {
    WORKING(tail);
    WORKING(step);
    mpfr_t log_gamma;
    mpfr_t t;
    mpfr_inits2(mpfr_get_prec(x), log_gamma, t, (mpfr_ptr)NULL);
    mpfr_lngamma(log_gamma, a, MPFR_RNDN);
    mpfr_add_ui(x, a, 1, MPFR_RNDN);
    for (double residual = 1; fabs(residual) > 0x1p-40;) {
        set_incomplete_gamma(tail, a, x, upper);
        if (mpfr_zero_p(tail)) {
            mpfr_div_2ui(step, step, 1, MPFR_RNDN);
            mpfr_exp(t, step, MPFR_RNDN);
            mpfr_div(x, x, t, MPFR_RNDN);
            continue;
        }
        mpfr_div(step, target, tail, MPFR_RNDN);
        mpfr_log(step, step, MPFR_RNDN);
        residual = mpfr_get_d(step, MPFR_RNDN);
        set_log_density(t, a, x, log_gamma);
        mpfr_exp(t, t, MPFR_RNDN);
        mpfr_div(t, tail, t, MPFR_RNDN);
        mpfr_mul(step, step, t, MPFR_RNDN);
        mpfr_mul_si(step, step, upper ? -1 : 1, MPFR_RNDN);
        mpfr_exp(t, step, MPFR_RNDN);
        mpfr_mul(x, x, t, MPFR_RNDN);
    }
    mpfr_clears(log_gamma, t, (mpfr_ptr)NULL);
}

int gammaincinv_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    const double a = mpfr_get_d(x, rounding);
    const double p = mpfr_get_d(y, rounding);
    if (!(a > 0 && p >= 0 && p <= 1))
        return set_nan(result);
    if (p == 0 || p == 1 || isinf(a))
        return mpfr_set_d(result, p == 0 ? 0 : INFINITY, rounding);
    if (a > 0x1p180) /* 40 standard deviations are far less than an ulp */
        return mpfr_set(result, x, rounding);
    WORKING(t);
    WORKING_LONG(root);
    /* For a tiny root, P is the first term of its series. */
    mpfr_add_ui(root, x, 1, rounding);
    mpfr_lngamma(root, root, rounding);
    mpfr_log(t, y, rounding);
    mpfr_add(root, root, t, rounding);
    mpfr_div(root, root, x, rounding);
    if (mpfr_cmp_si(root, -60) < 0)
        return mpfr_exp(result, root, rounding);
    mpfr_ui_sub(t, 1, y, rounding);
    solve_for_tail(root, x, p > 0.5 ? t : y, p > 0.5);
    return mpfr_set(result, root, rounding);
}
