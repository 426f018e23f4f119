/* The operators, and the functions that are little more than one primitive, for real dtypes. */
#include "tests/accuracy/table.h"

#define REFERENCE(name) static void name(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype)

/* A reference whose result is a C expression of the arguments x and y. */
#define PREDICATE(name, expression)                            \
    REFERENCE(name) {                                          \
        mpfr_srcptr x = arguments[0];                          \
        mpfr_srcptr y = arguments[1];                          \
        (void)y;                                               \
        (void)dtype;                                           \
        mpfr_set_ui(results[0], (expression) != 0, MPFR_RNDN); \
    }

PREDICATE(equal, mpfr_equal_p(x, y))
PREDICATE(not_equal, !mpfr_equal_p(x, y))
PREDICATE(less, mpfr_less_p(x, y))
PREDICATE(less_equal, mpfr_lessequal_p(x, y))
PREDICATE(greater, mpfr_greater_p(x, y))
PREDICATE(greater_equal, mpfr_greaterequal_p(x, y))
PREDICATE(both, !mpfr_zero_p(x) && !mpfr_zero_p(y))
PREDICATE(either, !mpfr_zero_p(x) || !mpfr_zero_p(y))
PREDICATE(just_one, !mpfr_zero_p(x) != !mpfr_zero_p(y))
PREDICATE(is_zero, mpfr_zero_p(x))
PREDICATE(is_nan, mpfr_nan_p(x))
PREDICATE(is_infinite, mpfr_inf_p(x))
PREDICATE(is_finite, mpfr_number_p(x))
PREDICATE(has_sign_bit, mpfr_signbit(x))

static bool is_float(pwj_dtype dtype) {
    return pwj_dtypes[dtype].kind == PWJ_KIND_FLOAT;
}

static int zero(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    (void)x;
    return mpfr_set_ui(result, 0, rounding);
}

/* Unlike mpfr_max and mpfr_min, these pass NaN on. */
static int larger(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    return mpfr_unordered_p(x, y) ? mpfr_add(result, x, y, rounding)
                                  : mpfr_max(result, x, y, rounding);
}

static int smaller(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t rounding) {
    return mpfr_unordered_p(x, y) ? mpfr_add(result, x, y, rounding)
                                  : mpfr_min(result, x, y, rounding);
}

static int clamped(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr low, mpfr_srcptr high,
                   mpfr_rnd_t rounding) {
    larger(result, x, low, rounding);
    return smaller(result, result, high, rounding);
}

static int chosen(mpfr_ptr result, mpfr_srcptr condition, mpfr_srcptr x, mpfr_srcptr y,
                  mpfr_rnd_t rounding) {
    return mpfr_set(result, mpfr_zero_p(condition) ? y : x, rounding);
}

/* ---- Division -------------------------------------------------------------------------------- */

static bool divides_integers_by_zero(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype) {
    mpfr_set_zero(results[0], 1);
    return !is_float(dtype) && mpfr_zero_p(arguments[1]);
}

REFERENCE(floored_quotient) {
    mpfr_srcptr x = arguments[0];
    mpfr_srcptr y = arguments[1];
    if (divides_integers_by_zero(results, arguments, dtype))
        return;
    mpfr_div(results[0], x, y, MPFR_RNDD);
    mpfr_floor(results[0], results[0]);
    /* As in Python, the quotient goes with the remainder, and infinity has none. */
    if (mpfr_inf_p(x) && !mpfr_zero_p(y))
        mpfr_set_nan(results[0]);
    else if (mpfr_inf_p(y) && mpfr_regular_p(x) && mpfr_signbit(x) != mpfr_signbit(y))
        mpfr_set_si(results[0], -1, MPFR_RNDN);
}

REFERENCE(floored_remainder) {
    mpfr_srcptr y = arguments[1];
    if (divides_integers_by_zero(results, arguments, dtype))
        return;
    mpfr_fmod(results[0], arguments[0], y, MPFR_RNDN);
    if (mpfr_zero_p(results[0]))
        mpfr_copysign(results[0], results[0], y, MPFR_RNDN);
    else if (mpfr_signbit(results[0]) != mpfr_signbit(y))
        mpfr_add(results[0], results[0], y, MPFR_RNDN);
}

/* A float quotient is rounded before it is truncated, as in PyTorch. */
REFERENCE(truncated_quotient) {
    if (divides_integers_by_zero(results, arguments, dtype))
        return;
    mpfr_div(results[0], arguments[0], arguments[1], MPFR_RNDN);
    if (dtype == PWJ_FLOAT64)
        mpfr_set_d(results[0], mpfr_get_d(results[0], MPFR_RNDN), MPFR_RNDN);
    else if (is_float(dtype))
        mpfr_set_flt(results[0], mpfr_get_flt(results[0], MPFR_RNDN), MPFR_RNDN);
    mpfr_trunc(results[0], results[0]);
}

static void steer_to_a_whole_quotient(double *arguments, pwj_dtype dtype, double random) {
    if (is_float(dtype))
        arguments[0] = arguments[1] * floor(exp2(random * (pwj_dtypes[dtype].digits + 2)));
}

static void steer_to_cancel(double *arguments, pwj_dtype dtype, double random) {
    arguments[2] = -arguments[0] * arguments[1] * (1 + ldexp(random, 4 - pwj_dtypes[dtype].digits));
}

/* ---- Bits ------------------------------------------------------------------------------------ */

static void combine_bits(mpfr_ptr result, mpfr_t *arguments,
                         void (*combine)(mpz_ptr, mpz_srcptr, mpz_srcptr)) {
    mpz_t x, y;
    mpz_inits(x, y, NULL);
    mpfr_get_z(x, arguments[0], MPFR_RNDN);
    mpfr_get_z(y, arguments[1], MPFR_RNDN);
    combine(x, x, y);
    mpfr_set_z(result, x, MPFR_RNDN);
    mpz_clears(x, y, NULL);
}

REFERENCE(bits_in_both) {
    (void)dtype;
    combine_bits(results[0], arguments, mpz_and);
}

REFERENCE(bits_in_either) {
    (void)dtype;
    combine_bits(results[0], arguments, mpz_ior);
}

REFERENCE(bits_in_one) {
    (void)dtype;
    combine_bits(results[0], arguments, mpz_xor);
}

REFERENCE(inverted_bits) {
    mpfr_si_sub(results[0], dtype == PWJ_BOOL ? 1 : -1, arguments[0], MPFR_RNDN);
}

/* A count that is negative or past the width shifts everything out. */
static long shift_count(mpfr_srcptr count) {
    return mpfr_sgn(count) < 0 || mpfr_cmp_ui(count, 64) > 0 ? 64 : mpfr_get_si(count, MPFR_RNDN);
}

static int shifted_left(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr count, mpfr_rnd_t rounding) {
    return mpfr_mul_2si(result, x, shift_count(count), rounding);
}

static int shifted_right(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr count, mpfr_rnd_t rounding) {
    mpfr_div_2si(result, x, shift_count(count), rounding);
    return mpfr_floor(result, result);
}

/* clang-format off */
#define NUMBERS (INTEGERS | FLOATS)
#define TEST_OF(letters, reference) .arguments = (letters), .dtypes = REALS, .general = (reference)

static const accuracy_row arithmetic[] = {
    {"add", .binary = mpfr_add, .dtypes = NUMBERS},
    {"add", .arguments = "xx", .dtypes = BOOLS, .general = either},
    {"sub", .binary = mpfr_sub, .dtypes = NUMBERS},
    {"mul", .binary = mpfr_mul, .dtypes = REALS},
    {"div", .binary = mpfr_div, .fast_ulps = 3},
    {"fma", .ternary = mpfr_fma, .dtypes = PWJ_FLOAT_SET, .steer = steer_to_cancel},
    {"fma", .ternary = mpfr_fma, .dtypes = FLOATS & ~PWJ_FLOAT_SET, .ulps = 1, .steer = steer_to_cancel},
    {"floor_divide", .arguments = "xx", .dtypes = NUMBERS, .general = floored_quotient, .ulps = 1,
     .steer = steer_to_a_whole_quotient},
    {"remainder", .arguments = "xx", .dtypes = NUMBERS, .general = floored_remainder,
     .steer = steer_to_a_whole_quotient},
    {"divmod", .call = "divmod(x, y)[0]", .arguments = "xx", .dtypes = NUMBERS,
     .general = floored_quotient, .ulps = 1, .steer = steer_to_a_whole_quotient},
    {"divmod", .call = "divmod(x, y)[1]", .arguments = "xx", .dtypes = NUMBERS,
     .general = floored_remainder, .steer = steer_to_a_whole_quotient},
    {"trunc_divide", .arguments = "xx", .dtypes = NUMBERS, .general = truncated_quotient,
     .steer = steer_to_a_whole_quotient},
    {"neg", .unary = mpfr_neg, .dtypes = NUMBERS},
    {"positive", .unary = mpfr_set, .dtypes = NUMBERS},
    {"abs", .unary = mpfr_abs, .dtypes = REALS},
    {"copysign", .binary = mpfr_copysign},
    {"floor", .unary = mpfr_rint_floor, .dtypes = NUMBERS, .domain = {{.period = 1}}},
    {"ceil", .unary = mpfr_rint_ceil, .dtypes = NUMBERS, .domain = {{.period = 1}}},
    {"trunc", .unary = mpfr_rint_trunc, .dtypes = NUMBERS, .domain = {{.period = 1}}},
    {"real", .unary = mpfr_set, .dtypes = REALS},
    {"imag", .unary = zero, .dtypes = REALS, .promotion = PWJ_PROMOTION_NUMPY},
    {"conj", .unary = mpfr_set, .dtypes = NUMBERS},
};
ACCURACY_FAMILY("Operators: arithmetic", arithmetic)

static const accuracy_row comparisons[] = {
    {"eq", TEST_OF("xx", equal)},
    {"ne", TEST_OF("xx", not_equal)},
    {"lt", TEST_OF("xx", less)},
    {"le", TEST_OF("xx", less_equal)},
    {"gt", TEST_OF("xx", greater)},
    {"ge", TEST_OF("xx", greater_equal)},
    {"isnan", TEST_OF("x", is_nan)},
    {"isinf", TEST_OF("x", is_infinite)},
    {"isfinite", TEST_OF("x", is_finite)},
    {"signbit", TEST_OF("x", has_sign_bit)},
    {"where", .arguments = "bxx", .ternary = chosen, .dtypes = REALS},
    {"maximum", .binary = larger, .dtypes = REALS},
    {"minimum", .binary = smaller, .dtypes = REALS},
    {"clamp", .ternary = clamped, .dtypes = NUMBERS},
    {"clamp_min", .binary = larger, .dtypes = NUMBERS},
    {"clamp_max", .binary = smaller, .dtypes = NUMBERS},
};
ACCURACY_FAMILY("Operators: comparison and choice", comparisons)

static const accuracy_row logic[] = {
    {"logical_and", TEST_OF("xx", both)},
    {"logical_or", TEST_OF("xx", either)},
    {"logical_xor", TEST_OF("xx", just_one)},
    {"logical_not", TEST_OF("x", is_zero)},
    {"bitwise_and", .arguments = "xx", .dtypes = BOOLS | INTEGERS, .general = bits_in_both},
    {"bitwise_or", .arguments = "xx", .dtypes = BOOLS | INTEGERS, .general = bits_in_either},
    {"bitwise_xor", .arguments = "xx", .dtypes = BOOLS | INTEGERS, .general = bits_in_one},
    {"bitwise_not", .arguments = "x", .dtypes = BOOLS | INTEGERS, .general = inverted_bits},
    {"bitwise_left_shift", .binary = shifted_left, .dtypes = INTEGERS},
    {"bitwise_right_shift", .binary = shifted_right, .dtypes = INTEGERS},
};
ACCURACY_FAMILY("Operators: logic and bits", logic)
/* clang-format on */
