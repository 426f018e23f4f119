/* float32 arithmetic is done in double and rounded again. For + - * / and sqrt that gives the
 * correctly rounded result, since a double has more than twice a float's digits. */
#include "ir/evaluate.h"

#include "ir/narrow.h"
#include "ir/word.h"

#include <math.h>

static bool is_less(pwj_dtype dtype, uint64_t a, uint64_t b) {
    if (pwj_dtype_is_machine_float(dtype))
        return pwj_word_real(dtype, a) < pwj_word_real(dtype, b);
    if (pwj_dtypes[dtype].kind == PWJ_KIND_SIGNED)
        return (int64_t)pwj_word_extend(dtype, a) < (int64_t)pwj_word_extend(dtype, b);
    return a < b;
}

static bool is_equal(pwj_dtype dtype, uint64_t a, uint64_t b) {
    return pwj_dtype_is_machine_float(dtype) ? pwj_word_real(dtype, a) == pwj_word_real(dtype, b)
                                             : a == b;
}

static uint64_t extreme(pwj_dtype dtype, uint64_t a, uint64_t b, bool greatest) {
    if (is_equal(dtype, a, b)) /* the words differ only for zeros of opposite sign */
        return greatest ? a & b : a | b;
    if (!is_equal(dtype, a, a))
        return a;
    if (!is_equal(dtype, b, b))
        return b;
    return is_less(dtype, a, b) == greatest ? b : a;
}

static uint64_t quotient(pwj_dtype dtype, uint64_t a, uint64_t b) {
    if (b == 0)
        return 0;
    const uint64_t magnitude = pwj_word_magnitude(dtype, a) / pwj_word_magnitude(dtype, b);
    const bool negative = pwj_word_is_negative(dtype, a) != pwj_word_is_negative(dtype, b);
    return negative ? -magnitude : magnitude;
}

static uint64_t mul_high(pwj_dtype dtype, uint64_t a, uint64_t b) {
    __extension__ typedef unsigned __int128 wide;
    return (uint64_t)(((wide)a * b) >> pwj_dtype_bits(dtype));
}

static uint64_t shift_right(pwj_dtype dtype, uint64_t a, unsigned count) {
    return pwj_word_is_negative(dtype, a) ? ~(~pwj_word_extend(dtype, a) >> count) : a >> count;
}

static uint64_t fused(pwj_dtype dtype, uint64_t a, uint64_t b, uint64_t c) {
    if (dtype == PWJ_FLOAT32)
        return pwj_word_of_float(fmaf(pwj_word_float(a), pwj_word_float(b), pwj_word_float(c)));
    return pwj_word_of_double(fma(pwj_word_double(a), pwj_word_double(b), pwj_word_double(c)));
}

static uint64_t saturate(double value, pwj_dtype to) {
    if (isnan(value))
        return 0;
    if (value <= (double)pwj_dtype_lowest(to))
        return (uint64_t)pwj_dtype_lowest(to);
    if (value >= (double)pwj_dtype_highest(to))
        return pwj_dtype_highest(to);
    return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

static uint64_t convert(pwj_dtype from, pwj_dtype to, uint64_t word) {
    if (pwj_dtype_is_machine_float(from)) {
        const double value = pwj_word_real(from, word);
        return pwj_dtype_is_machine_float(to) ? pwj_word_of_real(to, value) : saturate(value, to);
    }
    if (!pwj_dtype_is_machine_float(to))
        return pwj_word_extend(from, word);
    /* Straight to the float wanted: by way of double, a 64-bit integer would be rounded twice. */
    const uint64_t magnitude = pwj_word_magnitude(from, word);
    const uint64_t rounded = to == PWJ_FLOAT32 ? pwj_word_of_float((float)magnitude)
                                               : pwj_word_of_double((double)magnitude);
    return pwj_word_is_negative(from, word) ? rounded | pwj_word_sign_bit(to) : rounded;
}

static uint64_t convert_narrow(pwj_op op, uint64_t a) {
    const pwj_dtype dtype = pwj_narrow_dtypes[op];
    if (op == pwj_narrow_ops[dtype].narrowing)
        return pwj_narrow_encode(dtype, pwj_word_float(a));
    return pwj_word_of_float(pwj_narrow_decode(dtype, (uint32_t)a));
}

/* The result may have stray bits above its dtype's. */
static uint64_t compute(pwj_op op, pwj_dtype from, pwj_dtype to, uint64_t a, uint64_t b,
                        uint64_t c) {
    const bool real = pwj_dtype_is_machine_float(from);
    const double x = real ? pwj_word_real(from, a) : 0;
    const double y = real ? pwj_word_real(from, b) : 0;
    const uint64_t sign = pwj_word_sign_bit(from);
    const unsigned width = pwj_dtype_bits(from);

    switch (op) {
    case PWJ_OP_ADD:
        return real ? pwj_word_of_real(to, x + y) : a + b;
    case PWJ_OP_SUB:
        return real ? pwj_word_of_real(to, x - y) : a - b;
    case PWJ_OP_MUL:
        return real ? pwj_word_of_real(to, x * y) : a * b;
    case PWJ_OP_DIV:
    case PWJ_OP_TAME_DIV:
    case PWJ_OP_FAST_DIV:
        return pwj_word_of_real(to, x / y);
    case PWJ_OP_NEG:
        return real ? a ^ sign : -a;
    case PWJ_OP_ABS:
        return real ? a & ~sign : pwj_word_magnitude(from, a);
    case PWJ_OP_MINIMUM:
    case PWJ_OP_MAXIMUM:
        return extreme(from, a, b, op == PWJ_OP_MAXIMUM);
    case PWJ_OP_QUOTIENT:
        return quotient(from, a, b);
    case PWJ_OP_MUL_HIGH:
        return mul_high(from, a, b);
    case PWJ_OP_FMA:
    case PWJ_OP_FAST_MULTIPLY_ADD:
        return fused(from, a, b, c);
    case PWJ_OP_SQRT:
    case PWJ_OP_TAME_SQRT:
    case PWJ_OP_FAST_SQRT:
        return pwj_word_of_real(to, sqrt(x));
    case PWJ_OP_COPYSIGN:
        return (a & ~sign) | (b & sign);
    case PWJ_OP_FLOOR:
        return pwj_word_of_real(to, floor(x));
    case PWJ_OP_CEIL:
        return pwj_word_of_real(to, ceil(x));
    case PWJ_OP_TRUNC:
        return pwj_word_of_real(to, trunc(x));
    case PWJ_OP_RINT:
        return pwj_word_of_real(to, rint(x));
    case PWJ_OP_AND:
        return a & b;
    case PWJ_OP_OR:
        return a | b;
    case PWJ_OP_XOR:
        return a ^ b;
    case PWJ_OP_NOT:
        return ~a;
    case PWJ_OP_SHIFT_LEFT:
        return a << (b & (width - 1));
    case PWJ_OP_SHIFT_RIGHT:
        return shift_right(from, a, (unsigned)(b & (width - 1)));
    case PWJ_OP_COUNT_ONES:
        return (uint64_t)__builtin_popcountll(a);
    case PWJ_OP_LEADING_ZEROS:
        return a ? (uint64_t)__builtin_clzll(a) - (64 - width) : width;
    case PWJ_OP_EQ:
        return is_equal(from, a, b);
    case PWJ_OP_NE:
        return !is_equal(from, a, b);
    case PWJ_OP_LT:
        return is_less(from, a, b);
    case PWJ_OP_LE:
        return is_less(from, a, b) || is_equal(from, a, b);
    case PWJ_OP_SELECT:
        return a ? b : c;
    case PWJ_OP_CONVERT:
    case PWJ_OP_SATURATE:
        return convert(from, to, a);
    case PWJ_OP_BITCAST:
        return a;
        PWJ_NARROW_OPS(PWJ_OP_CASE)
        return convert_narrow(op, a);
    case PWJ_OP_FAST_RSQRT:
        return pwj_word_of_real(to, 1 / sqrt(x));
    case PWJ_OP_FAST_EXP2:
        return pwj_word_of_real(to, exp2(x));
    case PWJ_OP_FAST_LOG2:
        return pwj_word_of_real(to, log2(x));
    case PWJ_OP_FAST_SIN:
        return pwj_word_of_real(to, sin(x));
    case PWJ_OP_FAST_COS:
        return pwj_word_of_real(to, cos(x));
    case PWJ_OP_FAST_TANH:
        return pwj_word_of_real(to, tanh(x));
        PWJ_STRUCTURE_OPS(PWJ_OP_CASE)
        PWJ_TYPED_OPS(PWJ_OP_CASE)
        break;
    }
    return a;
}

uint64_t pwj_evaluate(pwj_op op, pwj_dtype from, pwj_dtype to, uint64_t a, uint64_t b, uint64_t c) {
    return compute(op, from, to, a, b, c) & pwj_word_mask(to);
}
