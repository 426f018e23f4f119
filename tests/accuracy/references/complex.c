#include "tests/accuracy/references/complex.h"

#include <complex.h>
#include <float.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must have bits to spare over float64");

/* ---- From the C library ---------------------------------------------------------------------- */

typedef union wide {
    long double complex value;
    long double parts[2];
} wide;

long double complex of_parts(long double re, long double im) {
    return (wide){.parts = {re, im}}.value;
}

static long double complex load(mpfr_t *parts) {
    return of_parts(mpfr_get_ld(parts[0], MPFR_RNDN), mpfr_get_ld(parts[1], MPFR_RNDN));
}

static void store(mpfr_t *parts, long double complex z) {
    mpfr_set_ld(parts[0], creall(z), MPFR_RNDN);
    mpfr_set_ld(parts[1], cimagl(z), MPFR_RNDN);
}

static bool is_finite(mpfr_t *parts) {
    return mpfr_number_p(parts[0]) && mpfr_number_p(parts[1]);
}

static long double complex scaled(long double complex z, long double factor) {
    return of_parts(creall(z) * factor, cimagl(z) * factor);
}

/* Of an infinite value. */
static long double complex direction_of(long double complex z) {
    return of_parts(copysignl(isinf(creall(z)) ? 1 : 0, creall(z)),
                    copysignl(isinf(cimagl(z)) ? 1 : 0, cimagl(z)));
}

static long double complex sign_of(long double complex z) {
    const long double x = creall(z);
    const long double y = cimagl(z);
    if (!isinf(x) != !isinf(y))
        return direction_of(z);
    return z == 0 ? 0 : of_parts(x / cabsl(z), y / cabsl(z));
}

static long double complex reciprocal_root(long double complex z) {
    const long double complex root = csqrtl(z);
    if (z == 0)
        return of_parts(INFINITY, NAN);
    if (isinf(cabsl(z)))
        return of_parts(0, copysignl(0, -cimagl(z)));
    return scaled(conjl(root), 1 / cabsl(z));
}

static long double complex exp_less_one(long double complex z) {
    const long double complex power = cexpl(z);
    const long double half_sine = sinl(cimagl(z) / 2);
    const long double near = (expm1l(creall(z)) * cosl(cimagl(z))) - (2 * half_sine * half_sine);
    return of_parts(isfinite(near) ? near : creall(power) - 1, cimagl(power));
}

#define IN_LONG_DOUBLE(name, formula)           \
    GENERAL_REFERENCE(name) {                   \
        const long double complex z = load(in); \
        store(out, formula);                    \
    }

IN_LONG_DOUBLE(complex_sign, sign_of(z))
IN_LONG_DOUBLE(complex_polar, scaled(cexpl(of_parts(0, cimagl(z))), creall(z)))
IN_LONG_DOUBLE(complex_sqrt, csqrtl(z))
IN_LONG_DOUBLE(complex_rsqrt, reciprocal_root(z))
IN_LONG_DOUBLE(complex_exp, cexpl(z))
IN_LONG_DOUBLE(complex_expm1, exp_less_one(z))
IN_LONG_DOUBLE(complex_log, clogl(z))
IN_LONG_DOUBLE(complex_log2, scaled(clogl(z), 1 / logl(2)))
IN_LONG_DOUBLE(complex_log10, scaled(clogl(z), 1 / logl(10)))
IN_LONG_DOUBLE(complex_sin, csinl(z))
IN_LONG_DOUBLE(complex_cos, ccosl(z))
IN_LONG_DOUBLE(complex_tan, ctanl(z))
IN_LONG_DOUBLE(complex_sinh, csinhl(z))
IN_LONG_DOUBLE(complex_cosh, ccoshl(z))
IN_LONG_DOUBLE(complex_tanh, ctanhl(z))
IN_LONG_DOUBLE(complex_asin, casinl(z))
IN_LONG_DOUBLE(complex_acos, cacosl(z))
IN_LONG_DOUBLE(complex_atan, catanl(z))
IN_LONG_DOUBLE(complex_asinh, casinhl(z))
IN_LONG_DOUBLE(complex_acosh, cacoshl(z))
IN_LONG_DOUBLE(complex_atanh, catanhl(z))

/* ---- From MPFR ------------------------------------------------------------------------------- */

enum { GUARD_BITS = 40, MOST_BITS = 1344 };

/* A complex temporary on the stack. */
typedef struct precise {
    mpfr_t parts[2];
    mp_limb_t limbs[2][MOST_BITS / GMP_NUMB_BITS];
} precise;

static mpfr_t *start(precise *z, mpfr_prec_t bits) {
    for (int i = 0; i < 2; i++)
        mpfr_custom_init_set(z->parts[i], MPFR_ZERO_KIND, 0, bits, z->limbs[i]);
    return z->parts;
}

/* With that many more bits than the complex value `z`. */
#define TEMPORARY(z, more) start(&(precise){0}, mpfr_get_prec((z)[0]) + (more))

/* How many bits lie before the point of the larger part. */
static mpfr_prec_t whole_bits(mpfr_t *z) {
    mpfr_exp_t most = 0;
    for (int i = 0; i < 2; i++)
        if (mpfr_regular_p(z[i]) && mpfr_get_exp(z[i]) > most)
            most = mpfr_get_exp(z[i]);
    return most;
}

/* In these, `result` is never an operand. */
static void divide(mpfr_t *result, mpfr_t *z, mpfr_t *w) {
    if (isinf(cabsl(load(z))) && is_finite(w) && load(w) != 0) {
        store(result, scaled(direction_of(load(z)) * conjl(load(w)), INFINITY));
        return;
    }
    if (!is_finite(z) || !is_finite(w) || load(w) == 0) {
        store(result, load(z) / load(w));
        return;
    }
    mpfr_t *top = TEMPORARY(result, 0);
    mpfr_t *norm = TEMPORARY(result, 0);
    mpfr_fmma(norm[0], w[0], w[0], w[1], w[1], MPFR_RNDN);
    mpfr_fmma(top[0], z[0], w[0], z[1], w[1], MPFR_RNDN);
    mpfr_fmms(top[1], z[1], w[0], z[0], w[1], MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        mpfr_div(result[i], top[i], norm[0], MPFR_RNDN);
}

static void exponential(mpfr_t *result, mpfr_t *z) {
    mpfr_t *direction = TEMPORARY(result, 0);
    mpfr_t *modulus = TEMPORARY(result, 0);
    mpfr_sin_cos(direction[1], direction[0], z[1], MPFR_RNDN);
    mpfr_exp(modulus[0], z[0], MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        if (mpfr_zero_p(direction[i]))
            mpfr_set(result[i], direction[i], MPFR_RNDN);
        else
            mpfr_mul(result[i], direction[i], modulus[0], MPFR_RNDN);
}

/* Holds an exponent where its power is beyond any float's help, but still within long double. */
static void bound_growth(mpfr_t x) {
    if (mpfr_cmpabs_ui(x, 5000) > 0)
        mpfr_set_si(x, 5000L * mpfr_sgn(x), MPFR_RNDN);
}

static void logarithm(mpfr_t *result, mpfr_t *z) {
    mpfr_t *modulus = TEMPORARY(result, 0);
    mpfr_hypot(modulus[0], z[0], z[1], MPFR_RNDN);
    mpfr_log(result[0], modulus[0], MPFR_RNDN);
    mpfr_atan2(result[1], z[1], z[0], MPFR_RNDN);
}

static void times_constant(mpfr_t *result, mpfr_t *z, int (*constant)(mpfr_ptr, mpfr_rnd_t)) {
    for (int i = 0; i < 2; i++) {
        constant(result[i], MPFR_RNDN);
        mpfr_mul(result[i], result[i], z[i], MPFR_RNDN);
    }
}

GENERAL_REFERENCE(complex_div) {
    divide(out, in, in + 2);
}

GENERAL_REFERENCE(complex_reciprocal) {
    mpfr_t *one = TEMPORARY(out, GUARD_BITS);
    store(one, 1);
    divide(out, one, in);
}

GENERAL_REFERENCE(complex_exp2) {
    mpfr_t *exponent = TEMPORARY(out, whole_bits(in) + mpfr_get_prec(out[0]));
    if (mpfr_nan_p(in[0]) || !mpfr_number_p(in[1])) {
        store(out, cexpl(load(in)));
        return;
    }
    times_constant(exponent, in, mpfr_const_log2);
    exponential(out, exponent);
}

GENERAL_REFERENCE(complex_pow) {
    mpfr_t *w = in + 2;
    mpfr_t *log_z = TEMPORARY(out, whole_bits(w) + GUARD_BITS);
    mpfr_t *exponent = TEMPORARY(log_z, 0);
    logarithm(log_z, in);
    if (load(in) == 0) {
        store(out, load(w) == 0 ? 1 : cexpl(of_parts(-INFINITY * creall(load(w)), NAN)));
        return;
    }
    mpfr_fmms(exponent[0], w[0], log_z[0], w[1], log_z[1], MPFR_RNDN);
    mpfr_fmma(exponent[1], w[0], log_z[1], w[1], log_z[0], MPFR_RNDN);
    bound_growth(exponent[0]);
    exponential(out, exponent);
}

/* log |1 + z| */
static void log_modulus_near_one(mpfr_t result, mpfr_t *z) {
    mpfr_t *excess = TEMPORARY(z, GUARD_BITS); /* of |1 + z|^2 over 1 */
    mpfr_add_ui(excess[1], z[0], 2, MPFR_RNDN);
    mpfr_fmma(excess[0], z[0], excess[1], z[1], z[1], MPFR_RNDN);
    mpfr_log1p(result, excess[0], MPFR_RNDN);
    mpfr_div_2ui(result, result, 1, MPFR_RNDN);
}

GENERAL_REFERENCE(complex_log1p) {
    const long double complex z = load(in);
    store(out, clogl(of_parts(1 + creall(z), cimagl(z))));
    if (cabsl(z) < 0.5)
        log_modulus_near_one(out[0], in);
}

GENERAL_REFERENCE(complex_sigmoid) {
    mpfr_t *negated = TEMPORARY(in, 0);
    mpfr_t *bottom = TEMPORARY(out, mpfr_get_prec(out[0]));
    store(negated, -load(in));
    bound_growth(negated[0]);
    exponential(bottom, negated);
    mpfr_add_ui(bottom[0], bottom[0], 1, MPFR_RNDN);
    complex_reciprocal(out, bottom, dtype);
}

/* larger + log(1 + exp(smaller - larger)), with that many guard bits. Returns how many it lost. */
static double log_of_sum(mpfr_t *out, mpfr_t *larger, mpfr_t *smaller, mpfr_prec_t guard_bits) {
    mpfr_t *gap = TEMPORARY(out, guard_bits + (mpfr_prec_t)fmax((double)whole_bits(larger),
                                                                (double)whole_bits(smaller)));
    mpfr_t *ratio = TEMPORARY(out, guard_bits);
    mpfr_t *sum = TEMPORARY(ratio, 0);
    mpfr_t *excess = TEMPORARY(ratio, 0);
    for (int i = 0; i < 2; i++)
        mpfr_sub(gap[i], smaller[i], larger[i], MPFR_RNDN);
    exponential(ratio, gap);
    mpfr_add_ui(sum[0], ratio[0], 1, MPFR_RNDN);
    mpfr_set(sum[1], ratio[1], MPFR_RNDN);
    const long double sum_size = cabsl(load(sum));
    if (sum_size < 0.5) {
        logarithm(excess, sum);
    } else {
        mpfr_atan2(excess[1], sum[1], sum[0], MPFR_RNDN);
        log_modulus_near_one(excess[0], ratio);
    }
    for (int i = 0; i < 2; i++)
        mpfr_add(out[i], larger[i], excess[i], MPFR_RNDN);
    return (double)log2l(fmaxl(1, cabsl(load(excess)) / cabsl(load(out))) / fminl(1, sum_size));
}

GENERAL_REFERENCE(complex_logaddexp) {
    const bool swapped = mpfr_less_p(in[0], in[2]);
    mpfr_t *larger = swapped ? in + 2 : in;
    mpfr_t *smaller = swapped ? in : in + 2;
    if (!(log_of_sum(out, larger, smaller, GUARD_BITS) < GUARD_BITS))
        log_of_sum(out, larger, smaller, 200);
}

GENERAL_REFERENCE(complex_sinc) {
    if (load(in) == 0) {
        store(out, 1);
        return;
    }
    mpfr_t *angle = TEMPORARY(out, GUARD_BITS);
    mpfr_t *sine = TEMPORARY(out, GUARD_BITS);
    mpfr_t *growth = TEMPORARY(out, GUARD_BITS);
    times_constant(angle, in, mpfr_const_pi);
    mpfr_sinpi(sine[0], in[0], MPFR_RNDN);
    mpfr_cospi(sine[1], in[0], MPFR_RNDN);
    mpfr_set(growth[1], angle[1], MPFR_RNDN);
    bound_growth(growth[1]);
    mpfr_cosh(growth[0], growth[1], MPFR_RNDN);
    mpfr_sinh(growth[1], growth[1], MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        mpfr_mul(sine[i], sine[i], growth[i], MPFR_RNDN);
    divide(out, sine, angle);
}
