/* The beta function's relatives, from lgamma at whatever precision makes their sums exact. */
#include "tests/accuracy/references/special.h"

static long exponent_of(mpfr_srcptr x) {
    return mpfr_regular_p(x) ? mpfr_get_exp(x) : 0;
}

/* Holds a + b + 1 exactly, and its lgamma to 100 binary places. */
static mpfr_prec_t precision_for(mpfr_srcptr a, mpfr_srcptr b) {
    const double first = (double)exponent_of(a);
    const double second = (double)exponent_of(b);
    return (mpfr_prec_t)(128 + fmax(fmax(first, second), 0) - fmin(fmin(first, second), 0));
}

static bool is_pole(mpfr_srcptr x) {
    return mpfr_sgn(x) <= 0 && (mpfr_integer_p(x) || mpfr_inf_p(x));
}

/* Sets log(|gamma(a) gamma(b) / gamma(c)|) to that many binary places, and returns the quotient's
 * sign. */
static int set_log_quotient(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr c,
                            long places) {
    const mpfr_srcptr arguments[] = {a, b, c};
    int product = 1;
    mpfr_set_zero(result, 1);
    for (int i = 0; i < 3; i++) {
        const long exponent = exponent_of(arguments[i]);
        int sign;
        mpfr_t term;
        mpfr_init2(term, places + 12 + (exponent > 0 ? exponent : 0));
        mpfr_lgamma(term, &sign, arguments[i], MPFR_RNDN);
        (i < 2 ? mpfr_add : mpfr_sub)(result, result, term, MPFR_RNDN);
        mpfr_clear(term);
        product *= sign;
    }
    return product;
}

/* A tiny a needs more places, since the share is then so near 1. */
static long places_for_share(mpfr_srcptr a) {
    return SERIES_BITS - (exponent_of(a) < 0 ? exponent_of(a) : 0);
}

static int sign_of_power(double n) {
    return fmod(n, 2) != 0 ? -1 : 1;
}

/* For a <= b. Returns beta's sign. */
static int set_log_beta(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b) {
    mpfr_t total;
    mpfr_t rest;
    mpfr_inits2(mpfr_get_prec(result), total, rest, (mpfr_ptr)NULL);
    mpfr_add(total, a, b, MPFR_RNDN);
    int sign = 1;
    if (mpfr_number_p(a) && is_pole(a) && mpfr_sgn(b) > 0 && is_pole(total)) { /* SciPy's limit */
        mpfr_ui_sub(total, 1, total, MPFR_RNDN);
        mpfr_ui_sub(rest, 1, a, MPFR_RNDN);
        set_log_quotient(result, total, b, rest, SERIES_BITS);
        sign = sign_of_power(mpfr_get_d(b, MPFR_RNDN));
    } else if (is_pole(a) || is_pole(b)) {
        mpfr_set_inf(result, 1);
    } else if (mpfr_inf_p(b)) {
        mpfr_set_inf(result, -mpfr_sgn(a));
        sign = mpfr_sgn(a) > 0 ? 1 : sign_of_power(floor(mpfr_get_d(a, MPFR_RNDN)));
    } else if (is_pole(total)) {
        mpfr_set_inf(result, -1);
    } else {
        sign = set_log_quotient(result, a, b, total, SERIES_BITS);
    }
    mpfr_clears(total, rest, (mpfr_ptr)NULL);
    return sign;
}

static int beta_or_logarithm(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, bool as_logarithm) {
    if (mpfr_unordered_p(a, b))
        return set_nan(result);
    mpfr_t logarithm;
    mpfr_init2(logarithm, precision_for(a, b));
    const int sign =
        mpfr_less_p(a, b) ? set_log_beta(logarithm, a, b) : set_log_beta(logarithm, b, a);
    if (as_logarithm) {
        mpfr_set(result, logarithm, MPFR_RNDN);
    } else {
        mpfr_exp(result, logarithm, MPFR_RNDN);
        mpfr_mul_si(result, result, sign, MPFR_RNDN);
    }
    mpfr_clear(logarithm);
    return 0;
}

int beta_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return beta_or_logarithm(result, x, y, false);
}

int betaln_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    (void)rounding;
    return beta_or_logarithm(result, x, y, true);
}

int binom_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    const double n = mpfr_get_d(x, rounding);
    const double k = mpfr_get_d(y, rounding);
    if (isnan(n) || !(k < INFINITY) || (n < 0 && is_pole(x)))
        return set_nan(result);
    if (isinf(n) || isinf(k))
        return mpfr_set_d(result, k == 0 ? 1 : k < 0 ? 0 : INFINITY, rounding);
    mpfr_t top;
    mpfr_t chosen;
    mpfr_t left;
    mpfr_t logarithm;
    mpfr_inits2(precision_for(x, y), top, chosen, left, logarithm, (mpfr_ptr)NULL);
    mpfr_add_ui(top, x, 1, rounding);
    mpfr_add_ui(chosen, y, 1, rounding);
    mpfr_sub(left, top, y, rounding);
    if (is_pole(chosen) || is_pole(left)) {
        mpfr_set_zero(result, 1);
    } else {
        const int sign = set_log_quotient(logarithm, chosen, left, top, SERIES_BITS);
        mpfr_neg(logarithm, logarithm, rounding);
        mpfr_exp(result, logarithm, rounding);
        mpfr_mul_si(result, result, sign, rounding);
    }
    mpfr_clears(top, chosen, left, logarithm, (mpfr_ptr)NULL);
    return 0;
}

/* The parameters are a - 1, b - 1 and log(beta(a, b)). */
static void log_beta_density(mpfr_ptr result, mpfr_srcptr point, const void *parameters) {
    const mpfr_srcptr *given = parameters;
    mpfr_t t;
    mpfr_init2(t, mpfr_get_prec(result));
    mpfr_log(t, point, MPFR_RNDN);
    mpfr_fms(result, given[0], t, given[2], MPFR_RNDN);
    mpfr_neg(t, point, MPFR_RNDN);
    mpfr_log1p(t, t, MPFR_RNDN);
    mpfr_fma(result, given[1], t, result, MPFR_RNDN);
    mpfr_clear(t);
}

/* Divides by a (1 + d1 / (1 + d2 / ...)), the continued fraction of DLMF 8.17.22, by Lentz's
 * method. */
static void divide_by_fraction(mpfr_ptr value, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr x) {
    const mpfr_prec_t precision = mpfr_get_prec(value);
    mpfr_t term;
    mpfr_t above;
    mpfr_t below;
    mpfr_t t;
    mpfr_inits2(precision, term, above, below, t, (mpfr_ptr)NULL);
    mpfr_set_ui(above, 1, MPFR_RNDN);
    mpfr_set_zero(below, 1);
    mpfr_div(value, value, a, MPFR_RNDN);
    const long wanted = places_for_share(a);
    for (long k = 1, settled = 0; settled < 2; k++) {
        const long m = k / 2;
        if (k % 2) {
            mpfr_add_si(t, a, m, MPFR_RNDN);
            mpfr_add(term, t, b, MPFR_RNDN);
            mpfr_neg(t, t, MPFR_RNDN);
            mpfr_mul(term, term, t, MPFR_RNDN);
        } else {
            mpfr_sub_si(term, b, m, MPFR_RNDN);
            mpfr_mul_si(term, term, m, MPFR_RNDN);
        }
        mpfr_mul(term, term, x, MPFR_RNDN);
        for (long shift = k - 1; shift <= k; shift++) {
            mpfr_add_si(t, a, shift, MPFR_RNDN);
            mpfr_div(term, term, t, MPFR_RNDN);
        }
        mpfr_mul(below, below, term, MPFR_RNDN);
        mpfr_add_ui(below, below, 1, MPFR_RNDN);
        mpfr_ui_div(below, 1, below, MPFR_RNDN);
        mpfr_div(above, term, above, MPFR_RNDN);
        mpfr_add_ui(above, above, 1, MPFR_RNDN);
        mpfr_mul(t, above, below, MPFR_RNDN);
        mpfr_div(value, value, t, MPFR_RNDN);
        mpfr_sub_ui(t, t, 1, MPFR_RNDN);
        settled = !mpfr_regular_p(t) || mpfr_get_exp(t) < -wanted ? settled + 1 : 0;
    }
    mpfr_clears(term, above, below, t, (mpfr_ptr)NULL);
}

/* The share below x, which lies below (a + 1) / (a + b + 2) by `gap`. */
static void set_lower_share(mpfr_ptr share, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr x,
                            double gap) {
    enum { VANISHING = -2400, LARGE = 10000 };
    mpfr_t first;
    mpfr_t second;
    mpfr_t log_beta;
    mpfr_inits2(mpfr_get_prec(share), first, second, log_beta, (mpfr_ptr)NULL);
    mpfr_add(first, a, b, MPFR_RNDN);
    set_log_quotient(log_beta, a, b, first, places_for_share(a));
    log_beta_density(share, x, (mpfr_srcptr[]){a, b, log_beta});
    if (mpfr_cmp_si(share, VANISHING) < 0) {
        mpfr_set_zero(share, 1);
    } else if (mpfr_cmp_ui(a, LARGE) > 0 && mpfr_cmp_ui(b, LARGE) > 0) {
        const double small = fmin(mpfr_get_d(a, MPFR_RNDN), mpfr_get_d(b, MPFR_RNDN));
        const double large = fmax(mpfr_get_d(a, MPFR_RNDN), mpfr_get_d(b, MPFR_RNDN));
        const double deviation = sqrt(small) / large * pow(1 + (small / large), -1.5);
        mpfr_sub_ui(first, a, 1, MPFR_RNDN);
        mpfr_sub_ui(second, b, 1, MPFR_RNDN);
        integrate_tail(share, x, -deviation / (1 + (gap / deviation)), mpfr_get_prec(share),
                       log_beta_density, (mpfr_srcptr[]){first, second, log_beta});
    } else {
        mpfr_exp(share, share, MPFR_RNDN);
        divide_by_fraction(share, a, b, x);
    }
    mpfr_clears(first, second, log_beta, (mpfr_ptr)NULL);
}

int betainc_reference(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b, mpfr_srcptr x,
                      mpfr_rnd_t rounding) {
    const double p = mpfr_get_d(a, rounding);
    const double q = mpfr_get_d(b, rounding);
    const double at = mpfr_get_d(x, rounding);
    if (!(p >= 0 && q >= 0 && at >= 0 && at <= 1) || (p == q && !mpfr_regular_p(a)))
        return set_nan(result);
    if (at == 0 || at == 1)
        return mpfr_set_ui(result, at == 1, rounding);
    if (!mpfr_regular_p(a) || !mpfr_regular_p(b))
        return mpfr_set_ui(result, p < q, rounding);
    mpfr_t share;
    mpfr_t t;
    mpfr_inits2(precision_for(a, b) + 64 - exponent_of(x), share, t, (mpfr_ptr)NULL);
    mpfr_add_ui(share, a, 1, rounding);
    mpfr_add_ui(t, b, 1, rounding);
    mpfr_add(t, t, share, rounding);
    mpfr_div(t, share, t, rounding);
    mpfr_sub(t, t, x, rounding);
    const double gap = mpfr_get_d(t, rounding);
    if (mpfr_sgn(t) >= 0) {
        set_lower_share(share, a, b, x, gap);
    } else {
        mpfr_ui_sub(t, 1, x, rounding);
        set_lower_share(share, b, a, t, -gap);
        mpfr_ui_sub(share, 1, share, rounding);
    }
    mpfr_set(result, share, rounding);
    mpfr_clears(share, t, (mpfr_ptr)NULL);
    return 0;
}
