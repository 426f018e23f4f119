#include "tests/accuracy/references/complex.h"

#include <complex.h>
#include <float.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double must have bits to spare over float64");

/* ---- From the C library ---------------------------------------------------------------------- */

typedef union wide {
    long double complex value;
    long double parts[2];
} wide;

static long double complex of_parts(long double re, long double im) {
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

enum { PRECISION = 256, LIMBS = PRECISION / GMP_NUMB_BITS };

/* A complex temporary on the stack. */
typedef struct precise {
    mpfr_t parts[2];
    mp_limb_t limbs[2][LIMBS];
} precise;

static mpfr_t *start(precise *z) {
    for (int i = 0; i < 2; i++)
        mpfr_custom_init_set(z->parts[i], MPFR_ZERO_KIND, 0, PRECISION, z->limbs[i]);
    return z->parts;
}

#define TEMPORARY start(&(precise){0})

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
    mpfr_t *top = TEMPORARY;
    mpfr_t *norm = TEMPORARY;
    mpfr_fmma(norm[0], w[0], w[0], w[1], w[1], MPFR_RNDN);
    mpfr_fmma(top[0], z[0], w[0], z[1], w[1], MPFR_RNDN);
    mpfr_fmms(top[1], z[1], w[0], z[0], w[1], MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        mpfr_div(result[i], top[i], norm[0], MPFR_RNDN);
}

static void exponential(mpfr_t *result, mpfr_t *z) {
    mpfr_t *direction = TEMPORARY;
    mpfr_t *modulus = TEMPORARY;
    mpfr_sin_cos(direction[1], direction[0], z[1], MPFR_RNDN);
    mpfr_exp(modulus[0], z[0], MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        if (mpfr_zero_p(direction[i]))
            mpfr_set(result[i], direction[i], MPFR_RNDN);
        else
            mpfr_mul(result[i], direction[i], modulus[0], MPFR_RNDN);
}

static void logarithm(mpfr_t *result, mpfr_t *z) {
    mpfr_t *modulus = TEMPORARY;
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
    mpfr_t *one = TEMPORARY;
    store(one, 1);
    divide(out, one, in);
}

GENERAL_REFERENCE(complex_exp2) {
    mpfr_t *exponent = TEMPORARY;
    times_constant(exponent, in, mpfr_const_log2);
    exponential(out, exponent);
}

GENERAL_REFERENCE(complex_pow) {
    mpfr_t *w = in + 2;
    mpfr_t *log_z = TEMPORARY;
    mpfr_t *exponent = TEMPORARY;
    logarithm(log_z, in);
    if (load(in) == 0) {
        store(out, load(w) == 0 ? 1 : cexpl(of_parts(-INFINITY * creall(load(w)), NAN)));
        return;
    }
    mpfr_fmms(exponent[0], w[0], log_z[0], w[1], log_z[1], MPFR_RNDN);
    mpfr_fmma(exponent[1], w[0], log_z[1], w[1], log_z[0], MPFR_RNDN);
    exponential(out, exponent);
}

GENERAL_REFERENCE(complex_log1p) {
    const long double complex z = load(in);
    store(out, clogl(of_parts(1 + creall(z), cimagl(z))));
    if (!(cabsl(z) < 0.5))
        return;
    mpfr_t *excess = TEMPORARY; /* of |1 + z|^2 over 1 */
    mpfr_add_ui(excess[1], in[0], 2, MPFR_RNDN);
    mpfr_fmma(excess[0], in[0], excess[1], in[1], in[1], MPFR_RNDN);
    mpfr_log1p(out[0], excess[0], MPFR_RNDN);
    mpfr_div_2ui(out[0], out[0], 1, MPFR_RNDN);
}

GENERAL_REFERENCE(complex_sigmoid) {
    mpfr_t *negated = TEMPORARY;
    mpfr_t *bottom = TEMPORARY;
    store(negated, -load(in));
    exponential(bottom, negated);
    mpfr_add_ui(bottom[0], bottom[0], 1, MPFR_RNDN);
    complex_reciprocal(out, bottom, dtype);
}

GENERAL_REFERENCE(complex_logaddexp) {
    const bool swapped = mpfr_less_p(in[0], in[2]);
    mpfr_t *larger = swapped ? in + 2 : in;
    mpfr_t *smaller = swapped ? in : in + 2;
    mpfr_t *gap = TEMPORARY;
    mpfr_t *sum = TEMPORARY;
    for (int i = 0; i < 2; i++)
        mpfr_sub(gap[i], smaller[i], larger[i], MPFR_RNDN);
    exponential(sum, gap);
    mpfr_add_ui(sum[0], sum[0], 1, MPFR_RNDN);
    logarithm(gap, sum);
    for (int i = 0; i < 2; i++)
        mpfr_add(out[i], larger[i], gap[i], MPFR_RNDN);
}

GENERAL_REFERENCE(complex_sinc) {
    if (load(in) == 0) {
        store(out, 1);
        return;
    }
    mpfr_t *angle = TEMPORARY;
    mpfr_t *sine = TEMPORARY;
    mpfr_t *growth = TEMPORARY;
    times_constant(angle, in, mpfr_const_pi);
    mpfr_sinpi(sine[0], in[0], MPFR_RNDN);
    mpfr_cospi(sine[1], in[0], MPFR_RNDN);
    mpfr_sinh_cosh(growth[1], growth[0], angle[1], MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        mpfr_mul(sine[i], sine[i], growth[i], MPFR_RNDN);
    divide(out, sine, angle);
}
