/* The modified Bessel functions and Ai: power series near 0, Hankel's asymptotic series far out. */
#include "tests/accuracy/references/special.h"

/* From here on Hankel's series reaches SERIES_BITS. Ai gets there at AIRY_ASYMPTOTIC. */
enum { ASYMPTOTIC = 40, AIRY_ASYMPTOTIC = 16 };

/* Hankel's series in 1 / z for the order thirds / 3. Term k is weighted by signs[k % 4]. */
static void sum_hankel(mpfr_ptr sum, long thirds, mpfr_srcptr z, const long signs[4]) {
    WORKING(term);
    WORKING(weighted);
    mpfr_set_ui(term, 1, MPFR_RNDN);
    mpfr_set_si(sum, signs[0], MPFR_RNDN);
    for (long k = 1; mpfr_regular_p(term) && mpfr_get_exp(term) > -SERIES_BITS; k++) {
        const long odd = (2 * k) - 1;
        mpfr_mul_si(term, term, (4 * thirds * thirds) - (9 * odd * odd), MPFR_RNDN);
        mpfr_div_si(term, term, 72 * k, MPFR_RNDN);
        mpfr_div(term, term, z, MPFR_RNDN);
        mpfr_mul_si(weighted, term, signs[k % 4], MPFR_RNDN);
        mpfr_add(sum, sum, weighted, MPFR_RNDN);
    }
}

static const long ALL_PLUS[] = {1, 1, 1, 1};
static const long ALTERNATING[] = {1, -1, 1, -1};

/* I(x), and the like series with each term weighted by the harmonic number of its index. */
static void sum_power_series(mpfr_ptr plain, mpfr_ptr harmonic, long order, mpfr_srcptr x) {
    WORKING_LONG(half);
    WORKING_LONG(term);
    WORKING_LONG(weight);
    WORKING_LONG(t);
    mpfr_div_2ui(half, x, 1, MPFR_RNDN);
    mpfr_pow_si(term, half, order, MPFR_RNDN);
    mpfr_sqr(half, half, MPFR_RNDN);
    mpfr_set(plain, term, MPFR_RNDN);
    mpfr_set_zero(harmonic, 1);
    mpfr_set_zero(weight, 1);
    for (long k = 1; !is_negligible(term, plain, mpfr_get_prec(plain)); k++) {
        mpfr_mul(term, term, half, MPFR_RNDN);
        mpfr_div_si(term, term, k * (k + order), MPFR_RNDN);
        mpfr_add(plain, plain, term, MPFR_RNDN);
        mpfr_set_ui(t, 1, MPFR_RNDN);
        mpfr_div_si(t, t, k, MPFR_RNDN);
        mpfr_add(weight, weight, t, MPFR_RNDN);
        mpfr_fma(harmonic, term, weight, harmonic, MPFR_RNDN);
    }
}

/* result = y * exp(sign * x), where `sign` may be 0 even if x is infinite. */
static int times_exp(mpfr_ptr result, mpfr_srcptr y, mpfr_srcptr x, long sign) {
    if (sign == 0)
        return mpfr_set(result, y, MPFR_RNDN);
    WORKING(factor);
    mpfr_mul_si(factor, x, sign, MPFR_RNDN);
    mpfr_exp(factor, factor, MPFR_RNDN);
    return mpfr_mul(result, y, factor, MPFR_RNDN);
}

static int first_kind(mpfr_ptr result, mpfr_srcptr x, long order, bool scaled) {
    WORKING(a);
    WORKING(y);
    WORKING(t);
    mpfr_abs(a, x, MPFR_RNDN);
    const bool far = mpfr_cmp_ui(a, ASYMPTOTIC) > 0;
    if (far) {
        sum_hankel(y, 3 * order, a, ALTERNATING);
        mpfr_const_pi(t, MPFR_RNDN);
        mpfr_fmma(t, t, a, t, a, MPFR_RNDN);
        mpfr_sqrt(t, t, MPFR_RNDN);
        mpfr_div(y, y, t, MPFR_RNDN);
    } else {
        sum_power_series(y, t, order, a);
    }
    mpfr_setsign(y, y, order == 1 && mpfr_signbit(x), MPFR_RNDN);
    return mpfr_nan_p(x) ? set_nan(result) : times_exp(result, y, a, (long)far - (long)scaled);
}

/* K0 from its series, and K1 from the Wronskian I0 K1 + I1 K0 = 1 / x. */
static void set_second_kind_near(mpfr_ptr y, mpfr_srcptr x, long order) {
    WORKING_LONG(i0);
    WORKING_LONG(i1);
    WORKING_LONG(k0);
    WORKING_LONG(t);
    sum_power_series(i0, k0, 0, x);
    mpfr_div_2ui(t, x, 1, MPFR_RNDN);
    mpfr_log(t, t, MPFR_RNDN);
    mpfr_const_euler(i1, MPFR_RNDN);
    mpfr_add(t, t, i1, MPFR_RNDN);
    mpfr_mul(t, t, i0, MPFR_RNDN);
    mpfr_sub(k0, k0, t, MPFR_RNDN);
    mpfr_set(y, k0, MPFR_RNDN);
    if (order == 0 || mpfr_zero_p(x))
        return;
    sum_power_series(i1, t, 1, x);
    mpfr_ui_div(t, 1, x, MPFR_RNDN);
    mpfr_mul(i1, i1, k0, MPFR_RNDN);
    mpfr_sub(t, t, i1, MPFR_RNDN);
    mpfr_div(y, t, i0, MPFR_RNDN);
}

static int second_kind(mpfr_ptr result, mpfr_srcptr x, long order, bool scaled) {
    if (mpfr_nan_p(x) || mpfr_sgn(x) < 0)
        return set_nan(result);
    WORKING(y);
    WORKING(t);
    const bool far = mpfr_cmp_ui(x, ASYMPTOTIC) > 0;
    if (far) {
        sum_hankel(y, 3 * order, x, ALL_PLUS);
        mpfr_const_pi(t, MPFR_RNDN);
        mpfr_div(t, t, x, MPFR_RNDN);
        mpfr_div_2ui(t, t, 1, MPFR_RNDN);
        mpfr_sqrt(t, t, MPFR_RNDN);
        mpfr_mul(y, y, t, MPFR_RNDN);
    } else {
        set_second_kind_near(y, x, order);
    }
    return times_exp(result, y, x, (long)scaled - (long)far);
}

#define MODIFIED_BESSEL(name, kind, order, scaled)                  \
    int name(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) { \
        (void)rounding;                                             \
        return kind(result, x, order, scaled);                      \
    }

MODIFIED_BESSEL(i0_reference, first_kind, 0, false)
MODIFIED_BESSEL(i0e_reference, first_kind, 0, true)
MODIFIED_BESSEL(i1_reference, first_kind, 1, false)
MODIFIED_BESSEL(i1e_reference, first_kind, 1, true)
MODIFIED_BESSEL(k0_reference, second_kind, 0, false)
MODIFIED_BESSEL(k0e_reference, second_kind, 0, true)
MODIFIED_BESSEL(k1_reference, second_kind, 1, false)
MODIFIED_BESSEL(k1e_reference, second_kind, 1, true)

/* P cos(z - pi / 4) - Q sin(z - pi / 4), for the order 1/3. */
static void set_airy_wave(mpfr_ptr y, mpfr_srcptr z) {
    WORKING(p);
    WORKING(q);
    WORKING(sine);
    WORKING(cosine);
    sum_hankel(p, 1, z, (const long[]){1, 0, -1, 0});
    sum_hankel(q, 1, z, (const long[]){0, 1, 0, -1});
    mpfr_const_pi(y, MPFR_RNDN);
    mpfr_div_2ui(y, y, 2, MPFR_RNDN);
    mpfr_sub(y, z, y, MPFR_RNDN);
    mpfr_sin_cos(sine, cosine, y, MPFR_RNDN);
    mpfr_fmms(y, p, cosine, q, sine, MPFR_RNDN);
}

int airy_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (!mpfr_number_p(x))
        return set_nan(result);
    if (mpfr_cmpabs_ui(x, AIRY_ASYMPTOTIC) <= 0)
        return mpfr_ai(result, x, rounding);
    WORKING(root);
    WORKING(z);
    WORKING(y);
    mpfr_abs(root, x, rounding);
    mpfr_sqrt(root, root, rounding);
    mpfr_pow_ui(z, root, 3, rounding);
    mpfr_div_d(z, z, 1.5, rounding);
    if (mpfr_sgn(x) < 0) {
        set_airy_wave(y, z);
    } else {
        sum_hankel(y, 1, z, ALL_PLUS);
        times_exp(y, y, z, -1);
        mpfr_div_2ui(y, y, 1, rounding);
    }
    mpfr_const_pi(z, rounding);
    mpfr_mul(root, root, z, rounding);
    mpfr_sqrt(root, root, rounding);
    return mpfr_div(result, y, root, rounding);
}
