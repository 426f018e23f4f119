#include "tests/accuracy/references/complex.h"

static bool is_nan(mpfr_t *z) {
    return mpfr_nan_p(z[0]) || mpfr_nan_p(z[1]);
}

static bool is_equal(mpfr_t *z, mpfr_t *w) {
    return mpfr_equal_p(z[0], w[0]) && mpfr_equal_p(z[1], w[1]);
}

#define EACH_PART(name, step)        \
    static GENERAL_REFERENCE(name) { \
        for (int i = 0; i < 2; i++)  \
            (step);                  \
    }

EACH_PART(sum, mpfr_add(out[i], in[i], in[2 + i], MPFR_RNDN))
EACH_PART(difference, mpfr_sub(out[i], in[i], in[2 + i], MPFR_RNDN))
EACH_PART(reversed_difference, mpfr_sub(out[i], in[2 + i], in[i], MPFR_RNDN))
EACH_PART(same, mpfr_set(out[i], in[i], MPFR_RNDN))
EACH_PART(negated, mpfr_neg(out[i], in[i], MPFR_RNDN))
EACH_PART(conjugate, mpfr_mul_si(out[i], in[i], 1 - (2 * i), MPFR_RNDN))
EACH_PART(nearest, mpfr_rint(out[i], in[i], MPFR_RNDN))

#define ONE_RESULT(name, step)       \
    static GENERAL_REFERENCE(name) { \
        step;                        \
    }
#define PREDICATE(name, holds) ONE_RESULT(name, mpfr_set_ui(out[0], (holds) ? 1 : 0, MPFR_RNDN))

ONE_RESULT(real_part, mpfr_set(out[0], in[0], MPFR_RNDN))
ONE_RESULT(imaginary_part, mpfr_set(out[0], in[1], MPFR_RNDN))
ONE_RESULT(modulus, mpfr_hypot(out[0], in[0], in[1], MPFR_RNDN))
ONE_RESULT(argument, mpfr_atan2(out[0], in[1], in[0], MPFR_RNDN))
PREDICATE(equal, is_equal(in, in + 2))
PREDICATE(unequal, !is_equal(in, in + 2))
PREDICATE(either_nan, is_nan(in))
PREDICATE(either_infinite, mpfr_inf_p(in[0]) || mpfr_inf_p(in[1]))
PREDICATE(both_finite, mpfr_number_p(in[0]) && mpfr_number_p(in[1]))

static void multiply(mpfr_t *product, mpfr_t *z, mpfr_t *w) {
    mpfr_fmms(product[0], z[0], w[0], z[1], w[1], MPFR_RNDN);
    mpfr_fmma(product[1], z[0], w[1], z[1], w[0], MPFR_RNDN);
}

ONE_RESULT(product, multiply(out, in, in + 2))
ONE_RESULT(square, multiply(out, in, in))

/* Makes the operands nearly parallel, so that the quotient's imaginary part cancels. */
static void into_line(double *arguments, pwj_dtype dtype, double random) {
    (void)dtype;
    arguments[2] = arguments[0] * random;
    arguments[3] = arguments[1] * random;
}

static bool is_not_finite(const double *z) {
    return !isfinite(z[0]) || !isfinite(z[1]);
}

/* Annex G asks only for "a zero". */
static bool divisor_is_not_finite(const double *arguments) {
    return is_not_finite(arguments + 2);
}

#define ON(letters, reference) .arguments = (letters), .general = (reference), .dtypes = COMPLEXES
#define FOUR_PRODUCTS                                                                             \
    .ulps = 3, .normwise = true, .any_zero_sign = true, .domain = {{WITHIN(100)}, {WITHIN(100)}}, \
    .note = "while no product overflows"

/* A complex32 result is rounded to complex64 first, which is harmless for a sum. */
static const accuracy_row rows[] = {
    {"add", ON("xx", sum)},
    {"sub", ON("xx", difference)},
    {"rsub", ON("xx", reversed_difference)},
    {"mul", ON("xx", product), FOUR_PRODUCTS},
    {"square", ON("x", square), FOUR_PRODUCTS},
    {"div", ON("xx", complex_div), .ulps = 4, .steer = into_line,
     .any_sign = divisor_is_not_finite},
    {"reciprocal", ON("x", complex_reciprocal), .ulps = 4, .any_sign = is_not_finite},
    {"neg", ON("x", negated)},
    {"positive", ON("x", same)},
    {"copy", ON("x", same)},
    {"conj", ON("x", conjugate)},
    {"real", ON("x", real_part)},
    {"imag", ON("x", imaginary_part)},
    {"complex", ON("rr", same)},
    {"polar", ON("rr", complex_polar), .ulps = 4, .domain = {{0}, {.period = 1.5707963267948966}}},
    {"abs", ON("x", modulus), .ulps = 2},
    {"angle", ON("x", argument), .ulps = 2},
    {"sign", ON("x", complex_sign), .ulps = 4, .any_sign = is_not_finite},
    {"sgn", ON("x", complex_sign), .ulps = 4, .any_sign = is_not_finite},
    {"round", ON("x", nearest)},
    {"eq", ON("xx", equal)},
    {"ne", ON("xx", unequal)},
    {"isnan", ON("x", either_nan)},
    {"isinf", ON("x", either_infinite)},
    {"isfinite", ON("x", both_finite)},
};
ACCURACY_FAMILY("Complex arithmetic", rows)
