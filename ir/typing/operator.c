/* An operator is a function of the op library. Where that function would come down to one primitive
 * on the promoted operands, the primitive is made at once: the library is itself written with
 * operators, and this is where it bottoms out. */
#include "ir/typing/typer.h"

#include "base/memory.h"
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
    const pwj_type type = pwj_promote(scope->rules, types, count);
    const pwj_dtype dtype = type.dtype;
    const pwj_op op = meant->primitive;
    pwj_scope_work(scope, 4);
    if (!meant->has_primitive || !is_primitive(scope, op, operands, dtype)) {
        const pwj_argument arguments[] = {{NULL, operands[0]}, {NULL, operands[1]}};
        return pwj_call_value(scope, pwj_look_up_library(scope, meant->function), arguments, count);
    }
    /* All but NumPy's rules wrap a weak integer, even one that is just too large for an int64. */
    const bool wraps = scope->rules.promotion != PWJ_PROMOTION_NUMPY &&
                       type.category != PWJ_CATEGORY_WEAK && pwj_ops[op].result != PWJ_BOOL;
    pwj_value promoted[2];
    for (uint32_t i = 0; i < count; i++)
        promoted[i ^ meant->swapped] = wraps && operands[i].dtype == dtype
                                           ? pwj_convert_integer(scope, operands[i], dtype)
                                           : pwj_promote_value(scope, operands[i], type);
    pwj_value result =
        pwj_apply(scope, op, pwj_ops[op].result == PWJ_BOOL ? PWJ_BOOL : dtype, promoted);
    if (type.category != PWJ_CATEGORY_WEAK && pwj_gives_weak_array(scope, type))
        result.category = PWJ_CATEGORY_WEAK_ARRAY;
    return result;
}

/* ---- Python's own numbers -------------------------------------------------------------------- */

/* False for an operator that is no arithmetic. */
static bool find_exact_op(pwj_token_kind sign, pwj_exact_op *op) {
    static const pwj_token_kind signs[] = {
        [PWJ_EXACT_ADD] = PWJ_TOKEN_PLUS,
        [PWJ_EXACT_SUB] = PWJ_TOKEN_MINUS,
        [PWJ_EXACT_MUL] = PWJ_TOKEN_STAR,
        [PWJ_EXACT_FLOOR_DIVIDE] = PWJ_TOKEN_FLOOR_DIVIDE,
        [PWJ_EXACT_REMAINDER] = PWJ_TOKEN_PERCENT,
        [PWJ_EXACT_POW] = PWJ_TOKEN_POWER,
        [PWJ_EXACT_SHIFT_LEFT] = PWJ_TOKEN_SHIFT_LEFT,
        [PWJ_EXACT_SHIFT_RIGHT] = PWJ_TOKEN_SHIFT_RIGHT,
        [PWJ_EXACT_AND] = PWJ_TOKEN_AMPERSAND,
        [PWJ_EXACT_OR] = PWJ_TOKEN_BAR,
        [PWJ_EXACT_XOR] = PWJ_TOKEN_CARET,
        [PWJ_EXACT_DIV] = PWJ_TOKEN_SLASH,
    };
    for (*op = 0; *op < PWJ_COUNT(signs); (*op)++)
        if (signs[*op] == sign)
            return true;
    return false;
}

static pwj_value as_float(pwj_scope *scope, pwj_value number) {
    return number.kind == PWJ_VALUE_LONG
               ? pwj_fold_exactly(scope, PWJ_EXACT_CONVERT, number, number)
               : pwj_convert_value(scope, PWJ_OP_PROMOTE, number, PWJ_FLOAT64);
}

/* A result's dtype cannot depend on its value. It is uint64 where an operand that large would
 * usually make it so. */
static pwj_dtype integer_result(pwj_exact_op op, pwj_dtype left, pwj_dtype right) {
    if (op == PWJ_EXACT_DIV)
        return PWJ_FLOAT64;
    if (op == PWJ_EXACT_SUB)
        return left == PWJ_UINT64 && right != PWJ_UINT64 ? PWJ_UINT64 : PWJ_INT64;
    return left == PWJ_UINT64 || right == PWJ_UINT64 ? PWJ_UINT64 : PWJ_INT64;
}

/* A float whatever the base. The numerator is 1, or fails as a negative power of 0 must. */
static pwj_value negative_power(pwj_scope *scope, pwj_value base, pwj_value exponent) {
    const pwj_value power = pwj_binary(scope, PWJ_TOKEN_POWER, as_float(scope, base),
                                       pwj_unary(scope, PWJ_TOKEN_MINUS, exponent));
    return pwj_binary(scope, PWJ_TOKEN_SLASH, pwj_binary(scope, PWJ_TOKEN_SLASH, base, base),
                      power);
}

static pwj_value operate_exactly(pwj_scope *scope, pwj_token_kind sign, pwj_exact_op op,
                                 pwj_value left, pwj_value right) {
    if (!left.ref && !right.ref)
        return pwj_fold_exactly(scope, op, left, right);
    if (op == PWJ_EXACT_POW && pwj_is_constant_number(right) &&
        pwj_word_is_negative(right.dtype, right.words[0]))
        return negative_power(scope, left, right);
    pwj_value exact[] = {left, right}, machine[2];
    for (int i = 0; i < 2; i++)
        if (pwj_expect_number(scope, exact[i], pwj_token_spellings[sign]).dtype == PWJ_BOOL)
            exact[i] = pwj_convert_value(scope, PWJ_OP_PROMOTE, exact[i], PWJ_INT64);
    const bool counts = op >= PWJ_EXACT_POW && op <= PWJ_EXACT_SHIFT_RIGHT;
    if (counts)
        exact[1] = pwj_fit_integer(scope, exact[1], PWJ_INT64);
    const pwj_dtype dtype = integer_result(op, exact[0].dtype, exact[1].dtype);
    for (int i = 0; i < 2; i++) {
        /* The others give the right bits whatever their operands' signs. */
        if (op > PWJ_EXACT_MUL && op != PWJ_EXACT_AND && !counts)
            exact[i] = pwj_fit_integer(scope, exact[i], dtype);
        machine[i] = exact[i];
        machine[i].category = PWJ_CATEGORY_ZERO_DIM;
        machine[i] = pwj_convert_value(scope, PWJ_OP_PROMOTE, machine[i], dtype);
    }
    return pwj_exact_value(scope, op, operate(scope, &binary_meanings[sign], machine, 2), exact[0],
                           exact[1]);
}

static bool is_weak_float(pwj_value value) {
    return value.kind == PWJ_VALUE_NUMBER && pwj_is_weak(value) && value.dtype == PWJ_FLOAT64;
}

/* Whether rounding an integer to float64 could change how it compares with this number. */
static bool may_be_large(pwj_scope *scope, pwj_value number) {
    return number.dtype != PWJ_BOOL &&
           (number.ref || fabs(pwj_word_double(as_float(scope, number).words[0])) >= 0x1p53);
}

/* Python compares an integer with a float exactly. */
static void make_comparable(pwj_scope *scope, pwj_value *integer, pwj_value *real) {
    if (!pwj_is_python_integer(*integer) || !is_weak_float(*real) ||
        !may_be_large(scope, *integer) || !may_be_large(scope, *real))
        return;
    const pwj_argument arguments[] = {{NULL, *integer}, {NULL, *real}};
    const pwj_value pair =
        pwj_call_value(scope, pwj_look_up_library(scope, "_comparable"), arguments, 2);
    *integer = pair.items[0];
    *real = pair.items[1];
}

/* The C library's, so that `2.0 ** 60` is exact and the result is a literal too. */
static bool is_power_of_literals(pwj_token_kind sign, const pwj_value *operands) {
    for (int i = 0; i < 2; i++)
        if (operands[i].ref || !(pwj_is_python_integer(operands[i]) || is_weak_float(operands[i])))
            return false;
    return sign == PWJ_TOKEN_POWER;
}

static pwj_value operate_on_numbers(pwj_scope *scope, pwj_token_kind sign, pwj_value *operands) {
    pwj_exact_op op;
    const bool is_python = pwj_has_python_numbers(scope);
    const bool is_arithmetic = find_exact_op(sign, &op);
    const bool is_logic = op >= PWJ_EXACT_AND && op <= PWJ_EXACT_XOR &&
                          operands[0].dtype == PWJ_BOOL && operands[1].dtype == PWJ_BOOL;
    if (is_arithmetic && !is_logic && (is_python || is_power_of_literals(sign, operands)) &&
        pwj_is_python_integer(operands[0]) && pwj_is_python_integer(operands[1]))
        return operate_exactly(scope, sign, op, operands[0], operands[1]);
    for (int i = 0; i < 2; i++) {
        const pwj_value other = operands[!i];
        if (operands[i].kind == PWJ_VALUE_LONG && other.kind == PWJ_VALUE_NUMBER &&
            (pwj_dtypes[other.dtype].kind >= PWJ_KIND_FLOAT || sign == PWJ_TOKEN_SLASH) &&
            is_arithmetic)
            operands[i] = as_float(scope, operands[i]);
        pwj_expect_number(scope, operands[i], pwj_token_spellings[sign]);
    }
    if (is_power_of_literals(sign, operands)) {
        const double base = pwj_word_double(as_float(scope, operands[0]).words[0]);
        const double exponent = pwj_word_double(as_float(scope, operands[1]).words[0]);
        return pwj_weak_constant(PWJ_FLOAT64, pwj_word_of_double(pow(base, exponent)));
    }
    for (int i = 0; i < 2 && is_python && !is_arithmetic; i++)
        make_comparable(scope, &operands[i], &operands[!i]);
    if (sign == PWJ_TOKEN_POWER && !scope->definition->in_library)
        return pwj_call_value(scope, pwj_look_up_operator(scope, "pow"),
                              (pwj_argument[]){{NULL, operands[0]}, {NULL, operands[1]}}, 2);
    pwj_value result = as_literal(operate(scope, &binary_meanings[sign], operands, 2));
    if (pwj_is_weak(operands[0]) &&
        pwj_is_weak(operands[1])) /* even if the library has cast them */
        result.category = PWJ_CATEGORY_WEAK;
    return result;
}

pwj_value pwj_unary(pwj_scope *scope, pwj_token_kind sign, pwj_value operand) {
    if (operand.kind == PWJ_VALUE_SLICE)
        return pwj_unary_of_slice(scope, sign, operand);
    if (!pwj_is_python_integer(operand) || !pwj_has_python_numbers(scope)) {
        pwj_expect_number(scope, operand, pwj_token_spellings[sign]);
        return pwj_keep_shapes(
            scope, operate(scope, &unary_meanings[sign], (pwj_value[]){operand, operand}, 1),
            &operand, 1);
    }
    if (sign == PWJ_TOKEN_TILDE && operand.dtype == PWJ_BOOL)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "'~' of a Python bool is -1 or -2; write 'not', or logical_not(x)");
    const pwj_value origin = pwj_weak_constant(PWJ_INT64, sign == PWJ_TOKEN_TILDE ? UINT64_MAX : 0);
    return pwj_binary(scope, sign == PWJ_TOKEN_PLUS ? sign : PWJ_TOKEN_MINUS, origin, operand);
}

/* ---- Other values ---------------------------------------------------------------------------- */

static bool are_numbers(pwj_value left, pwj_value right) {
    return (left.kind == PWJ_VALUE_NUMBER || left.kind == PWJ_VALUE_LONG) &&
           (right.kind == PWJ_VALUE_NUMBER || right.kind == PWJ_VALUE_LONG);
}

static pwj_value are_equal(pwj_scope *scope, pwj_value left, pwj_value right) {
    pwj_scope_step(scope);
    pwj_refuse_slice(scope, left);
    pwj_refuse_slice(scope, right);
    if (are_numbers(left, right))
        return pwj_binary(scope, PWJ_TOKEN_EQUAL, left, right);
    if ((left.kind == PWJ_VALUE_DEVICE) != (right.kind == PWJ_VALUE_DEVICE))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "a kernel is the same on every device; test the device before the call");
    if (left.kind == PWJ_VALUE_STRING && right.kind == PWJ_VALUE_DTYPE)
        return pwj_bool_value(right.dtype == pwj_dtype_spelled(left.string));
    if (left.kind == PWJ_VALUE_DTYPE && right.kind == PWJ_VALUE_STRING)
        return pwj_bool_value(left.dtype == pwj_dtype_spelled(right.string));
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
    if (sign == PWJ_TOKEN_IN || sign == PWJ_TOKEN_NOT_IN) {
        const pwj_value missing = pwj_keep_shapes(scope, is_missing(scope, left, right), &left, 1);
        return sign == PWJ_TOKEN_IN ? pwj_not(scope, missing) : missing;
    }
    if (sign == PWJ_TOKEN_IS || sign == PWJ_TOKEN_IS_NOT) {
        pwj_scope_work(scope, pwj_value_weight(left) + pwj_value_weight(right));
        if (left.kind == right.kind && !(pwj_is_constant(left) && pwj_is_constant(right)))
            PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'is' cannot compare numbers that vary; write ==");
        return pwj_bool_value(pwj_values_alike(left, right) == (sign == PWJ_TOKEN_IS));
    }
    if ((sign == PWJ_TOKEN_EQUAL || sign == PWJ_TOKEN_NOT_EQUAL) && !are_numbers(left, right)) {
        const pwj_value equal = are_equal(scope, left, right);
        return sign == PWJ_TOKEN_EQUAL ? equal : pwj_not(scope, equal);
    }
    if (sign == PWJ_TOKEN_PLUS && left.kind == PWJ_VALUE_TUPLE && right.kind == PWJ_VALUE_TUPLE)
        return concatenate(scope, left, right);
    return pwj_keep_shapes(scope, operate_on_numbers(scope, sign, (pwj_value[]){left, right}),
                           (pwj_value[]){left, right}, 2);
}
