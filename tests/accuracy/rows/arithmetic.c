#include "tests/accuracy/references/complex.h"
#include "tests/support/element.h"

#include <gmp.h>

#define REFERENCE(name, step)        \
    static GENERAL_REFERENCE(name) { \
        step;                        \
    }
#define WHOLE_NUMBER(name, value) REFERENCE(name, mpfr_set_si(out[0], value, MPFR_RNDN))

static int sign_of(mpfr_srcptr x) {
    return mpfr_nan_p(x) ? 0 : (mpfr_sgn(x) > 0) - (mpfr_sgn(x) < 0);
}

REFERENCE(reversed_difference, mpfr_sub(out[0], in[1], in[0], MPFR_RNDN))
REFERENCE(inverse, mpfr_ui_div(out[0], 1, in[0], MPFR_RNDN))
REFERENCE(product_added, mpfr_fma(out[0], in[1], in[2], in[0], MPFR_RNDN))
REFERENCE(filled, mpfr_set(out[0], in[mpfr_zero_p(in[1]) ? 0 : 2], MPFR_RNDN))
REFERENCE(first_that_holds,
          mpfr_set(out[0], in[mpfr_nan_p(in[0]) || mpfr_zero_p(in[1]) ? 0 : 2], MPFR_RNDN))
WHOLE_NUMBER(signum, sign_of(in[0]))
WHOLE_NUMBER(one, ((void)in, 1))
WHOLE_NUMBER(zero, ((void)in, 0))
WHOLE_NUMBER(is_top, mpfr_inf_p(in[0]) && sign_of(in[0]) > 0)
WHOLE_NUMBER(is_bottom, mpfr_inf_p(in[0]) && sign_of(in[0]) < 0)

static GENERAL_REFERENCE(step) {
    if (mpfr_zero_p(in[0]))
        mpfr_set(out[0], in[1], MPFR_RNDN);
    else
        mpfr_set_si(out[0], sign_of(in[0]) > 0, MPFR_RNDN);
}

static GENERAL_REFERENCE(real_angle) {
    mpfr_const_pi(out[0], MPFR_RNDN);
    if (mpfr_nan_p(in[0]))
        mpfr_set_nan(out[0]);
    else if (sign_of(in[0]) >= 0)
        mpfr_set_zero(out[0], 1);
}

static GENERAL_REFERENCE(quotient_added) {
    mpfr_fma(out[0], in[0], in[2], in[1], MPFR_RNDN);
    mpfr_div(out[0], out[0], in[2], MPFR_RNDN);
}

static GENERAL_REFERENCE(interpolated) {
    mpfr_fmms(out[0], in[2], in[1], in[2], in[0], MPFR_RNDN);
    mpfr_add(out[0], out[0], in[0], MPFR_RNDN);
}

static void on_integers(mpfr_t *out, mpfr_t *in,
                        void (*operation)(mpz_ptr, mpz_srcptr, mpz_srcptr)) {
    mpz_t a;
    mpz_t b;
    mpz_inits(a, b, NULL);
    mpfr_get_z(a, in[0], MPFR_RNDN);
    mpfr_get_z(b, in[1], MPFR_RNDN);
    operation(a, a, b);
    mpfr_set_z(out[0], a, MPFR_RNDN);
    mpz_clears(a, b, NULL);
}

REFERENCE(common_divisor, on_integers(out, in, mpz_gcd))
REFERENCE(common_multiple, on_integers(out, in, mpz_lcm))

static GENERAL_REFERENCE(ones_in_magnitude) {
    mpfr_abs(out[0], in[0], MPFR_RNDN);
    mpfr_set_si(out[0], __builtin_popcountl(mpfr_get_ui(out[0], MPFR_RNDN)), MPFR_RNDN);
}

static GENERAL_REFERENCE(truncated_remainder) {
    mpfr_fmod(out[0], in[0], in[1], MPFR_RNDN);
    if (pwj_dtype_in(dtype, INTEGERS) && mpfr_zero_p(in[1]))
        mpfr_set_zero(out[0], 1);
}

REFERENCE(nearest, mpfr_rint(out[0], in[0], MPFR_RNDN))
REFERENCE(both_parts, mpfr_modf(out[1], out[0], in[0], MPFR_RNDN))
REFERENCE(shifted,
          mpfr_mul_2si(out[0], in[0], lround(fmax(-1e4, fmin(mpfr_get_d(in[1], MPFR_RNDN), 1e4))),
                       MPFR_RNDN))

static GENERAL_REFERENCE(fraction) {
    mpfr_trunc(out[0], in[0]);
    mpfr_sub(out[0], in[0], out[0], MPFR_RNDN);
}

static GENERAL_REFERENCE(taken_apart) {
    mpfr_exp_t exponent = 0;
    mpfr_frexp(&exponent, out[0], in[0], MPFR_RNDN);
    mpfr_set_si(out[1], mpfr_regular_p(in[0]) ? exponent : 0, MPFR_RNDN);
}

/* The unit in the last place of the floats just above a magnitude, or just below it. */
static double unit_beside(double magnitude, pwj_dtype dtype, bool above) {
    const int lowest = 1 - highest_exponent(dtype);
    const int exponent = ilogb(above ? magnitude : magnitude * (1 - 0x1p-53));
    return ldexp(1, (exponent > lowest ? exponent : lowest) + 1 - pwj_dtypes[dtype].digits);
}

static GENERAL_REFERENCE(neighbour) {
    const double x = mpfr_get_d(in[0], MPFR_RNDN);
    const double y = mpfr_get_d(in[1], MPFR_RNDN);
    mpfr_set_d(out[0], isnan(x) ? x : y, MPFR_RNDN);
    if (isinf(x) && islessgreater(x, y)) {
        mpfr_set_d(out[0], copysign(largest_float(dtype), x), MPFR_RNDN);
    } else if (islessgreater(x, y)) {
        const double unit = unit_beside(fabs(x), dtype, (x < y) == (x > 0));
        mpfr_add_d(out[0], in[0], x < y ? unit : -unit, MPFR_RNDN);
        mpfr_setsign(out[0], out[0], signbit(x == 0 ? y : x), MPFR_RNDN);
    }
}

/* After the largest float comes infinity, or in e4m3fn NaN. */
static GENERAL_REFERENCE(step_outward) {
    const double x = mpfr_get_d(in[0], MPFR_RNDN);
    double unit = isfinite(x) ? unit_beside(fabs(x), dtype, true) : NAN;
    if (fabs(x) == largest_float(dtype))
        unit = dtype == PWJ_FLOAT8_E4M3FN ? NAN : INFINITY;
    mpfr_set_d(out[0], x < 0 ? -unit : unit, MPFR_RNDN);
}

static GENERAL_REFERENCE(made_finite) {
    for (size_t i = 0; i < pwj_dtype_parts(dtype); i++) {
        if (mpfr_number_p(in[i]))
            mpfr_set(out[i], in[i], MPFR_RNDN);
        else
            mpfr_set_d(out[i], sign_of(in[i]) * largest_float(test_part_dtype(dtype)), MPFR_RNDN);
    }
}

/* isclose is defined by a formula, each step of which rounds to the dtype it is computed in. */
static mpfr_ptr rounded(mpfr_ptr x, pwj_dtype dtype) {
    const bool wide = test_part_dtype(dtype) == PWJ_FLOAT64;
    mpfr_set_d(x, wide ? mpfr_get_d(x, MPFR_RNDN) : mpfr_get_flt(x, MPFR_RNDN), MPFR_RNDN);
    return x;
}

static GENERAL_REFERENCE(is_close) {
    MPFR_DECL_INIT(distance, 128);
    MPFR_DECL_INIT(allowed, 128);
    MPFR_DECL_INIT(t, 128);
    const size_t parts = pwj_dtype_parts(dtype);
    bool equal = true;
    mpfr_set_zero(distance, 1);
    mpfr_set_zero(allowed, 1);
    for (size_t i = 0; i < parts; i++) {
        equal &= mpfr_equal_p(in[i], in[parts + i]) != 0;
        mpfr_sub(t, rounded(in[i], dtype), rounded(in[parts + i], dtype), MPFR_RNDN);
        mpfr_hypot(distance, distance, rounded(t, dtype), MPFR_RNDN);
        mpfr_hypot(allowed, allowed, in[parts + i], MPFR_RNDN);
    }
    mpfr_set_d(t, 1e-5, MPFR_RNDN);
    mpfr_mul(allowed, allowed, rounded(t, dtype), MPFR_RNDN);
    mpfr_set_d(t, 1e-8, MPFR_RNDN);
    mpfr_add(allowed, rounded(allowed, dtype), rounded(t, dtype), MPFR_RNDN);
    const bool near = mpfr_lessequal_p(rounded(distance, dtype), rounded(allowed, dtype));
    mpfr_set_ui(out[0], equal || (near && mpfr_number_p(distance)), MPFR_RNDN);
}

static void to_the_tolerance(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    const double miss = exp2(-fmod(1e4 * random, 56)) * (random < 0.5 ? 1 : -1);
    x[0] = x[1] + (copysign(1e-8 + (1e-5 * fabs(x[1])), x[0]) * (1 + miss));
}

/* A complex modulus is not correctly rounded, so these samples keep off the very edge. */
static void around_the_tolerance(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    const double distance = (1e-8 + 1e-5 * hypot(x[2], x[3])) * (random < 0.5 ? 0.95 : 1.05);
    x[0] = x[2] + (distance * cos(1e4 * random));
    x[1] = x[3] + (distance * sin(1e4 * random));
}

/* Brings x next to a multiple of y, where a rounded quotient is off by one. */
static void next_to_multiple(double *arguments, pwj_dtype dtype, double random) {
    arguments[0] = arguments[1] * floor(exp2(random * (pwj_dtypes[dtype].digits + 3)));
}

static void within_exponent_range(double *arguments, pwj_dtype dtype, double random) {
    arguments[1] = floor(ldexp(random - 0.5, pwj_dtypes[dtype].exponent_bits + 1));
}

static double largest_term_of_product(const double *x) {
    return fmax(fabs(x[0]), fabs(x[1] * x[2]));
}

static double largest_term_of_quotient(const double *x) {
    return fmax(fabs(x[0]), fabs(x[1] / x[2]));
}

static double larger_end(const double *x) {
    return fmax(fabs(x[0]), fabs(x[1]));
}

#define ON(letters, reference) .arguments = (letters), .general = (reference)
#define OF_LARGER(largest) .ulps = 1.5, .scale = (largest), .any_zero_sign = true
#define CASTS .tested_in = "tests/ir/language/values_test.c"
#define PLACES .tested_in = "tests/ir/library/position_test.c"
#define DRAWS .tested_in = "tests/ir/library/random_test.c"

enum { NUMBERS = INTEGERS | FLOATS };

static const accuracy_row arithmetic[] = {
    {"rsub", ON("xx", reversed_difference), .dtypes = NUMBERS},
    {"fabs", .unary = mpfr_abs},
    {"sign", ON("x", signum), .dtypes = REALS},
    {"sgn", ON("x", signum), .dtypes = REALS},
    {"angle", ON("x", real_angle)},
    {"reciprocal", ON("x", inverse)},
    {"square", .unary = mpfr_sqr, .dtypes = NUMBERS},
    {"copy", .unary = mpfr_set, .dtypes = REALS},
    {"detach", .unary = mpfr_set, .dtypes = REALS},
    {"full_like", .call = "full_like(x, 1)", ON("x", one), .dtypes = REALS},
    {"isreal", ON("x", one), .dtypes = REALS},
    {"select", .call = "select((x != x, y), (x, z), x)", ON("xbx", first_that_holds),
     .dtypes = REALS},
    {"polyval", .call = "polyval((x, y), z)", .arguments = "xxx",
     .tested_in = "tests/python/test_everyday.py"},
    {"ones_like", ON("x", one), .dtypes = REALS},
    {"zeros_like", ON("x", zero), .dtypes = REALS},
    {"addcmul", ON("xxx", product_added), .dtypes = NUMBERS, OF_LARGER(largest_term_of_product),
     .domain = {{WITHIN(100)}, {WITHIN(10)}, {WITHIN(10)}}, .note = "of the larger term"},
    {"addcdiv", ON("xxx", quotient_added), OF_LARGER(largest_term_of_quotient),
     .domain = {{WITHIN(100)}, {WITHIN(10)}, {0.125, 8, .confined = true}},
     .note = "of the larger term"},
    {"lerp", ON("xxx", interpolated), OF_LARGER(larger_end),
     .domain = {{WITHIN(100)}, {WITHIN(100)}, {0, 1, NEAR(0.5, 1), .confined = true}},
     .note = "of the larger end, between the ends"},
    {"gcd", ON("xx", common_divisor), .dtypes = INTEGERS},
    {"lcm", ON("xx", common_multiple), .dtypes = INTEGERS},
    {"bitwise_count", ON("x", ones_in_magnitude), .dtypes = BOOLS | INTEGERS},
    {"heaviside", ON("xx", step), .dtypes = REALS},
    {"fmax", .binary = mpfr_max, .dtypes = REALS},
    {"fmin", .binary = mpfr_min, .dtypes = REALS},
    {"isposinf", ON("x", is_top), .dtypes = REALS},
    {"isneginf", ON("x", is_bottom), .dtypes = REALS},
    {"masked_fill", ON("xbx", filled), .dtypes = REALS},
    {"isclose", ON("xx", is_close), .dtypes = REALS, .steer = to_the_tolerance},
    {"isclose", ON("xx", is_close), .dtypes = COMPLEXES, .steer = around_the_tolerance},
    {"nan_to_num", ON("x", made_finite), .dtypes = REALS | COMPLEXES},
};
ACCURACY_FAMILY("Arithmetic", arithmetic)

static const accuracy_row rounding[] = {
    {"fmod", ON("xx", truncated_remainder), .dtypes = NUMBERS, .steer = next_to_multiple},
    {"round", ON("x", nearest), .dtypes = NUMBERS, .domain = {{-8, 8, .period = 0.5}}},
    {"frac", ON("x", fraction), .domain = {{-8, 8, .period = 1}}},
    {"modf", ON("x", both_parts), .domain = {{-8, 8, .period = 1}}},
    {"frexp", ON("x", taken_apart)},
    {"ldexp", ON("xi", shifted), .steer = within_exponent_range},
    {"cast", .call = "cast(x, float16)", .arguments = "x", .dtypes = REALS | COMPLEXES, CASTS},
    {"bitcast", .dtypes = REALS, CASTS},
    {"nextafter", ON("xx", neighbour)},
    {"spacing", ON("x", step_outward)},
};
ACCURACY_FAMILY("Rounding and representation", rounding)

static const accuracy_row positions[] = {
    {"index", PLACES}, {"size", PLACES}, {"randbits", DRAWS},
    {"rand", DRAWS},   {"randn", DRAWS}, {"dropout", DRAWS},
};
ACCURACY_FAMILY("Positions and random numbers", positions)
