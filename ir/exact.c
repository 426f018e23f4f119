#include "ir/exact.h"

#include "ir/word.h"

#include <math.h>

__extension__ typedef unsigned __int128 magnitude;

enum { WIDE_BITS = 127 };

#define NAME(op, name) name,

const char *pwj_exact_name(pwj_exact_op op) {
    static const char *const names[] = {PWJ_EXACT_OPS(NAME)};
    return names[op];
}

static pwj_exact of_float(double value) {
    return (pwj_exact){pwj_word_of_double(value), INT64_MIN};
}

static double as_float(pwj_exact value) {
    if (pwj_exact_is_float(value))
        return pwj_word_double(value.low);
    return pwj_exact_fits(value, PWJ_INT64) ? (double)(int64_t)value.low
                                            : (double)pwj_exact_integer(value);
}

pwj_exact pwj_exact_of_word(pwj_dtype dtype, uint64_t word) {
    if (pwj_dtype_is_machine_float(dtype))
        return of_float(pwj_word_real(dtype, word));
    return (pwj_exact){pwj_word_extend(dtype, word), pwj_word_is_negative(dtype, word) ? -1 : 0};
}

bool pwj_exact_fits(pwj_exact value, pwj_dtype dtype) {
    if (value.high == 0)
        return value.low <= pwj_dtype_highest(dtype);
    return value.high == -1 && value.low > INT64_MAX &&
           (int64_t)value.low >= pwj_dtype_lowest(dtype);
}

static pwj_failure give_integer(bool overflows, pwj_wide value, pwj_exact *result) {
    *result = pwj_exact_of_integer(value);
    return overflows || pwj_exact_is_float(*result) ? PWJ_FAILURE_OVERFLOW : PWJ_NO_FAILURE;
}

static pwj_failure give_float(double value, pwj_exact *result) {
    *result = of_float(value);
    return PWJ_NO_FAILURE;
}

/* Rounded once. Long division finds 64 bits, and the last of them records a remainder. */
static double divide(pwj_wide a, pwj_wide b) {
    const magnitude dividend = (magnitude)(a < 0 ? -a : a), divisor = (magnitude)(b < 0 ? -b : b);
    if (!a || (dividend | divisor) >> pwj_dtypes[PWJ_FLOAT64].digits == 0)
        return (double)a / (double)b;
    magnitude quotient = dividend / divisor, rest = dividend % divisor;
    int exponent = 0;
    for (; quotient <= INT64_MAX; exponent--) {
        quotient = 2 * quotient + (2 * rest >= divisor);
        rest = 2 * rest % divisor;
    }
    const double size = ldexp((double)(quotient | (rest != 0)), exponent);
    return (a < 0) == (b < 0) ? size : -size;
}

static pwj_failure raise_to(pwj_wide base, pwj_wide exponent, pwj_exact *result) {
    pwj_wide power = 1;
    bool overflows = false;
    for (; exponent && !overflows; exponent >>= 1) {
        if (exponent & 1)
            overflows |= __builtin_mul_overflow(power, base, &power);
        if (exponent > 1)
            overflows |= __builtin_mul_overflow(base, base, &base);
    }
    return give_integer(overflows, power, result);
}

static pwj_failure apply_to_floats(pwj_exact_op op, double a, double b, pwj_exact *result) {
    if ((op == PWJ_EXACT_DIV && b == 0) || (op == PWJ_EXACT_POW && a == 0 && b < 0))
        return PWJ_FAILURE_ZERO_DIVISION;
    switch (op) {
    case PWJ_EXACT_ADD:
        return give_float(a + b, result);
    case PWJ_EXACT_SUB:
        return give_float(a - b, result);
    case PWJ_EXACT_MUL:
        return give_float(a * b, result);
    case PWJ_EXACT_DIV:
        return give_float(a / b, result);
    case PWJ_EXACT_POW:
        return give_float(pow(a, b), result);
    case PWJ_EXACT_TRUNCATE:
        return fabs(a) < ldexp(1, WIDE_BITS) ? give_integer(false, (pwj_wide)a, result)
                                             : PWJ_FAILURE_OVERFLOW;
    default: /* refusing is always right */
        return PWJ_FAILURE_FRACTION;
    }
}

static pwj_failure divide_down(pwj_exact_op op, pwj_wide a, pwj_wide b, pwj_exact *result) {
    if (!b)
        return PWJ_FAILURE_ZERO_DIVISION;
    if (op == PWJ_EXACT_DIV)
        return give_float(divide(a, b), result);
    const pwj_wide quotient = a / b - (a % b != 0 && (a < 0) != (b < 0));
    const pwj_wide rest = (pwj_wide)((magnitude)a - (magnitude)quotient * (magnitude)b);
    return give_integer(false, op == PWJ_EXACT_REMAINDER ? rest : quotient, result);
}

static pwj_failure shift(pwj_exact_op op, pwj_wide a, pwj_wide count, pwj_exact *result) {
    if (count < 0)
        return PWJ_FAILURE_NEGATIVE_SHIFT;
    if (op == PWJ_EXACT_SHIFT_RIGHT || !a)
        return give_integer(false, a >> (count < WIDE_BITS ? count : WIDE_BITS), result);
    const bool overflows =
        count >= WIDE_BITS || __builtin_mul_overflow(a, (pwj_wide)1 << count, &a);
    return give_integer(overflows, a, result);
}

static pwj_failure convert(pwj_exact_op op, pwj_dtype dtype, pwj_exact value, pwj_exact *result) {
    if (dtype == PWJ_FLOAT32 && !pwj_exact_is_float(value)) { /* not by way of float64 */
        result->low = pwj_word_of_float((float)pwj_exact_integer(value));
        return PWJ_NO_FAILURE;
    }
    if (pwj_dtype_is_machine_float(dtype)) {
        result->low = pwj_word_of_real(dtype, as_float(value));
        return PWJ_NO_FAILURE;
    }
    result->low = value.low & pwj_word_mask(dtype);
    if (pwj_exact_is_float(value))
        return PWJ_FAILURE_FRACTION;
    if (pwj_exact_fits(value, dtype))
        return PWJ_NO_FAILURE;
    if (op == PWJ_EXACT_NARROW || (value.high != 0 && !pwj_exact_fits(value, PWJ_INT64)))
        return PWJ_FAILURE_OVERFLOW;
    return op == PWJ_EXACT_FIT ? PWJ_FAILURE_DOES_NOT_FIT : PWJ_NO_FAILURE;
}

pwj_failure pwj_exact_apply(pwj_exact_op op, pwj_dtype dtype, pwj_exact a, pwj_exact b,
                            pwj_exact *result) {
    *result = (pwj_exact){0};
    if (op == PWJ_EXACT_REQUIRE) {
        result->low = true;
        return a.low ? PWJ_NO_FAILURE : (pwj_failure)b.low;
    }
    if (op > PWJ_EXACT_DIV)
        return convert(op, dtype, a, result);
    if (pwj_exact_is_float(a) || pwj_exact_is_float(b) || (op == PWJ_EXACT_POW && b.high < 0))
        return apply_to_floats(op, as_float(a), as_float(b), result);
    const pwj_wide x = pwj_exact_integer(a), y = pwj_exact_integer(b);
    pwj_wide value = x;
    bool overflows = false;
    switch (op) {
    case PWJ_EXACT_ADD:
        overflows = __builtin_add_overflow(x, y, &value);
        break;
    case PWJ_EXACT_SUB:
        overflows = __builtin_sub_overflow(x, y, &value);
        break;
    case PWJ_EXACT_MUL:
        overflows = __builtin_mul_overflow(x, y, &value);
        break;
    case PWJ_EXACT_DIV:
    case PWJ_EXACT_FLOOR_DIVIDE:
    case PWJ_EXACT_REMAINDER:
        return divide_down(op, x, y, result);
    case PWJ_EXACT_POW:
        return raise_to(x, y, result);
    case PWJ_EXACT_SHIFT_LEFT:
    case PWJ_EXACT_SHIFT_RIGHT:
        return shift(op, x, y, result);
    case PWJ_EXACT_AND:
        value = x & y;
        break;
    case PWJ_EXACT_OR:
        value = x | y;
        break;
    case PWJ_EXACT_XOR:
        value = x ^ y;
        break;
    case PWJ_EXACT_MINIMUM:
    case PWJ_EXACT_MAXIMUM:
        value = (x < y) == (op == PWJ_EXACT_MINIMUM) ? x : y;
        break;
    case PWJ_EXACT_TRUNCATE:
    case PWJ_EXACT_CONVERT:
    case PWJ_EXACT_FIT:
    case PWJ_EXACT_NARROW:
    case PWJ_EXACT_REQUIRE:
        break;
    }
    return give_integer(overflows, value, result);
}
