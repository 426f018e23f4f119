/* An operator is a function of the op library. Where that function would come down to one primitive
 * on the promoted operands, the primitive is made at once: the library is itself written with
 * operators, and this is where it bottoms out. */
#include "ir/typing/typer.h"

#include "ir/word.h"

#include <math.h>

typedef struct meaning {
    const char *function;
    bool has_primitive;
    pwj_op primitive;
    bool swapped;
} meaning;

static const meaning binary_meanings[PWJ_TOKEN_COUNT] = {
    [PWJ_TOKEN_PLUS] = {"add", true, PWJ_OP_ADD, false},
    [PWJ_TOKEN_MINUS] = {"sub", true, PWJ_OP_SUB, false},
    [PWJ_TOKEN_STAR] = {"mul", true, PWJ_OP_MUL, false},
    [PWJ_TOKEN_SLASH] = {"div", true, PWJ_OP_DIV, false},
    [PWJ_TOKEN_FLOOR_DIVIDE] = {.function = "floor_divide"},
    [PWJ_TOKEN_PERCENT] = {.function = "remainder"},
    [PWJ_TOKEN_POWER] = {.function = "pow"},
    [PWJ_TOKEN_AMPERSAND] = {"bitwise_and", true, PWJ_OP_AND, false},
    [PWJ_TOKEN_BAR] = {"bitwise_or", true, PWJ_OP_OR, false},
    [PWJ_TOKEN_CARET] = {"bitwise_xor", true, PWJ_OP_XOR, false},
    [PWJ_TOKEN_SHIFT_LEFT] = {"bitwise_left_shift", true, PWJ_OP_SHIFT_LEFT, false},
    [PWJ_TOKEN_SHIFT_RIGHT] = {"bitwise_right_shift", true, PWJ_OP_SHIFT_RIGHT, false},
    [PWJ_TOKEN_EQUAL] = {"eq", true, PWJ_OP_EQ, false},
    [PWJ_TOKEN_NOT_EQUAL] = {"ne", true, PWJ_OP_NE, false},
    [PWJ_TOKEN_LESS] = {"lt", true, PWJ_OP_LT, false},
    [PWJ_TOKEN_LESS_EQUAL] = {"le", true, PWJ_OP_LE, false},
    [PWJ_TOKEN_GREATER] = {"gt", true, PWJ_OP_LT, true},
    [PWJ_TOKEN_GREATER_EQUAL] = {"ge", true, PWJ_OP_LE, true},
};

static const meaning unary_meanings[PWJ_TOKEN_COUNT] = {
    [PWJ_TOKEN_PLUS] = {.function = "positive"},
    [PWJ_TOKEN_MINUS] = {"neg", true, PWJ_OP_NEG, false},
    [PWJ_TOKEN_TILDE] = {"bitwise_not", true, PWJ_OP_NOT, false},
};

/* A comparison must see a narrow float rounded, and an integer whole. */
static bool compares_as_promoted(pwj_value operand, pwj_value other, pwj_dtype dtype) {
    if (!pwj_dtype_in(operand.dtype, PWJ_BITS_SET) || !pwj_dtype_in(other.dtype, PWJ_BITS_SET))
        return !pwj_dtype_is_narrow(operand.dtype);
    return pwj_dtype_in(dtype, PWJ_BITS_SET) &&
           (pwj_can_cast(operand.dtype, dtype, PWJ_CASTING_SAFE) ||
            (!operand.ref && pwj_word_fits(operand.dtype, operand.words[0], dtype)));
}

static bool is_primitive(const pwj_scope *scope, pwj_op op, const pwj_value *operands,
                         pwj_dtype dtype) {
    if (!pwj_dtype_in(dtype, pwj_ops[op].operands))
        return false;
    if (op == PWJ_OP_SHIFT_LEFT || op == PWJ_OP_SHIFT_RIGHT)
        return !operands[1].ref && operands[1].words[0] < pwj_dtype_bits(dtype) &&
               !pwj_word_is_negative(operands[1].dtype, operands[1].words[0]);
    if (pwj_ops[op].result == PWJ_BOOL)
        return compares_as_promoted(operands[0], operands[1], dtype) &&
               compares_as_promoted(operands[1], operands[0], dtype);
    /* In fast mode `div` approximates, but the library still needs `/` to be exact. */
    return op != PWJ_OP_DIV || scope->definition->in_library ||
           pwj_scope_semantics(scope)->math != PWJ_MATH_FAST;
}

/* A weak integer is uint64 only above the range of int64. */
static pwj_value as_literal(pwj_value number) {
    if (!number.ref && pwj_is_weak(number) && number.dtype == PWJ_UINT64 &&
        number.words[0] <= INT64_MAX)
        number.dtype = PWJ_INT64;
    return number;
}

static pwj_value operate(pwj_scope *scope, const meaning *meant, const pwj_value *operands,
                         uint32_t count) {
    const pwj_type types[] = {pwj_type_of(operands[0]), pwj_type_of(operands[1])};
    const pwj_dtype dtype = pwj_promote(scope->rules, types, count).dtype;
    const pwj_op op = meant->primitive;
    pwj_scope_work(scope, 4);
    if (!meant->has_primitive || !is_primitive(scope, op, operands, dtype)) {
        const pwj_argument arguments[] = {{NULL, operands[0]}, {NULL, operands[1]}};
        return pwj_call_value(scope, pwj_look_up_library(scope, meant->function), arguments, count);
    }
    pwj_value promoted[2];
    for (uint32_t i = 0; i < count; i++)
        promoted[i ^ meant->swapped] = pwj_promote_value(scope, operands[i], dtype);
    return pwj_apply(scope, op, pwj_ops[op].result == PWJ_BOOL ? PWJ_BOOL : dtype, promoted);
}

/* Python's own bools add and subtract as integers. */
static void count_weak_bools(pwj_scope *scope, pwj_token_kind sign, pwj_value *operands) {
    const bool is_arithmetic =
        sign == PWJ_TOKEN_PLUS || sign == PWJ_TOKEN_MINUS || sign == PWJ_TOKEN_STAR;
    if (is_arithmetic && operands[0].dtype == PWJ_BOOL && pwj_is_weak(operands[0]) &&
        pwj_is_weak(operands[1]))
        operands[0] = pwj_convert_value(scope, PWJ_OP_PROMOTE, operands[0], PWJ_INT64);
}

static bool is_real_literal(pwj_value number) {
    return !number.ref && pwj_is_weak(number) && !pwj_dtype_is_complex(number.dtype);
}

pwj_value pwj_unary(pwj_scope *scope, pwj_token_kind sign, pwj_value operand) {
    pwj_value operands[] = {pwj_expect_number(scope, operand, pwj_token_spellings[sign]), operand};
    count_weak_bools(scope, sign, operands);
    /* The lowest int64 can only be written as the negation of a number that is no int64. */
    if (sign == PWJ_TOKEN_MINUS && is_real_literal(operand) && operand.dtype == PWJ_UINT64) {
        if (operand.words[0] > (uint64_t)INT64_MIN)
            PWJ_REFUSE(scope, PWJ_ERROR_RANGE,
                       "this integer is below the lowest int64; write it as a float");
        return pwj_weak_constant(PWJ_INT64, -operand.words[0]);
    }
    return operate(scope, &unary_meanings[sign], operands, 1);
}

/* As Python has it, so that `10 ** -3` is 0.001 and `2.0 ** 60` is exact. */
static pwj_value power_of_literals(pwj_scope *scope, pwj_value base, pwj_value exponent) {
    if (base.dtype == PWJ_FLOAT64 || exponent.dtype == PWJ_FLOAT64 ||
        pwj_word_is_negative(exponent.dtype, exponent.words[0])) {
        const uint64_t x = pwj_convert_value(scope, PWJ_OP_PROMOTE, base, PWJ_FLOAT64).words[0];
        const uint64_t y = pwj_convert_value(scope, PWJ_OP_PROMOTE, exponent, PWJ_FLOAT64).words[0];
        return pwj_weak_constant(PWJ_FLOAT64,
                                 pwj_word_of_double(pow(pwj_word_double(x), pwj_word_double(y))));
    }
    const uint64_t magnitude = pwj_word_magnitude(base.dtype, base.words[0]);
    const bool is_negative =
        pwj_word_is_negative(base.dtype, base.words[0]) && exponent.words[0] % 2;
    uint64_t power = magnitude <= 1 && exponent.words[0] ? magnitude : 1;
    bool overflows = false;
    for (uint64_t i = 0; magnitude > 1 && i < exponent.words[0] && !overflows; i++)
        overflows = __builtin_mul_overflow(power, magnitude, &power);
    if (overflows || (is_negative && power > (uint64_t)INT64_MIN))
        PWJ_REFUSE(scope, PWJ_ERROR_RANGE,
                   "this power has more than 64 bits; write its base as a float");
    return is_negative ? pwj_weak_constant(PWJ_INT64, -power)
                       : as_literal(pwj_weak_constant(PWJ_UINT64, power));
}

static pwj_value are_equal(pwj_scope *scope, pwj_value left, pwj_value right) {
    pwj_scope_step(scope);
    if (left.kind == PWJ_VALUE_NUMBER && right.kind == PWJ_VALUE_NUMBER)
        return pwj_binary(scope, PWJ_TOKEN_EQUAL, left, right);
    if (left.kind == PWJ_VALUE_STRING && right.kind == PWJ_VALUE_DTYPE)
        return pwj_bool_value(right.dtype == pwj_dtype_from_name(left.string));
    if (left.kind == PWJ_VALUE_DTYPE && right.kind == PWJ_VALUE_STRING)
        return pwj_bool_value(left.dtype == pwj_dtype_from_name(right.string));
    if (left.kind != PWJ_VALUE_TUPLE || right.kind != PWJ_VALUE_TUPLE || left.count != right.count)
        return pwj_bool_value(pwj_values_alike(left, right));
    pwj_value all = pwj_bool_value(true);
    for (uint32_t i = 0; i < left.count; i++)
        all = pwj_and(scope, all, are_equal(scope, left.items[i], right.items[i]));
    return all;
}

static pwj_value is_missing(pwj_scope *scope, pwj_value item, pwj_value container) {
    if (item.kind == PWJ_VALUE_STRING && container.kind == PWJ_VALUE_STRING)
        return pwj_bool_value(!strstr(container.string, item.string));
    if (container.kind != PWJ_VALUE_TUPLE)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'in' needs a tuple, not %s",
                   pwj_value_description(container));
    pwj_value missing = pwj_bool_value(true);
    for (uint32_t i = 0; i < container.count; i++)
        missing =
            pwj_and(scope, missing, pwj_not(scope, are_equal(scope, item, container.items[i])));
    return missing;
}

static pwj_value concatenate(pwj_scope *scope, pwj_value left, pwj_value right) {
    const uint32_t count = (uint32_t)left.count + right.count;
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, count);
    for (uint32_t i = 0; i < count; i++)
        items[i] = i < left.count ? left.items[i] : right.items[i - left.count];
    return pwj_tuple(scope, items, count);
}

pwj_value pwj_binary(pwj_scope *scope, pwj_token_kind sign, pwj_value left, pwj_value right) {
    const bool are_numbers = left.kind == PWJ_VALUE_NUMBER && right.kind == PWJ_VALUE_NUMBER;
    if (sign == PWJ_TOKEN_IN || sign == PWJ_TOKEN_NOT_IN) {
        const pwj_value missing = is_missing(scope, left, right);
        return sign == PWJ_TOKEN_IN ? pwj_not(scope, missing) : missing;
    }
    if (sign == PWJ_TOKEN_IS || sign == PWJ_TOKEN_IS_NOT) {
        pwj_scope_work(scope, pwj_value_weight(left) + pwj_value_weight(right));
        if (left.kind == right.kind && !(pwj_is_constant(left) && pwj_is_constant(right)))
            PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'is' cannot compare numbers that vary; write ==");
        return pwj_bool_value(pwj_values_alike(left, right) == (sign == PWJ_TOKEN_IS));
    }
    if ((sign == PWJ_TOKEN_EQUAL || sign == PWJ_TOKEN_NOT_EQUAL) && !are_numbers) {
        const pwj_value equal = are_equal(scope, left, right);
        return sign == PWJ_TOKEN_EQUAL ? equal : pwj_not(scope, equal);
    }
    if (sign == PWJ_TOKEN_PLUS && left.kind == PWJ_VALUE_TUPLE && right.kind == PWJ_VALUE_TUPLE)
        return concatenate(scope, left, right);
    pwj_value operands[] = {pwj_expect_number(scope, left, pwj_token_spellings[sign]),
                            pwj_expect_number(scope, right, pwj_token_spellings[sign])};
    if (sign == PWJ_TOKEN_POWER && is_real_literal(left) && is_real_literal(right))
        return power_of_literals(scope, left, right);
    count_weak_bools(scope, sign, operands);
    return as_literal(operate(scope, &binary_meanings[sign], operands, 2));
}
