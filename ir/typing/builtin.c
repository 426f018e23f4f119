/* The functions that the op library cannot define, because they are what it is defined with. */
#include "ir/typing/typer.h"

#include "ir/typing/builtin_names.h"
#include "ir/word.h"

#include <math.h>
#include <strings.h>

/* A dtype may also be given by name. */
static pwj_value expect_dtype(const pwj_scope *scope, pwj_value value, const char *what) {
    if (value.kind == PWJ_VALUE_STRING && pwj_dtype_spelled(value.string))
        return pwj_dtype_value(pwj_dtype_spelled(value.string));
    if (value.kind != PWJ_VALUE_DTYPE)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'%s' needs a dtype, not %s", what,
                   pwj_value_description(value));
    return value;
}

static pwj_type expect_type(const pwj_scope *scope, pwj_value value, const char *what) {
    return pwj_type_of(value.kind == PWJ_VALUE_NUMBER ? value : expect_dtype(scope, value, what));
}

/* As Python's float("inf"). */
static pwj_value spelled_float(const pwj_scope *scope, const char *string) {
    const char *word = string + (*string == '-' || *string == '+');
    const bool is_nan = strcasecmp(word, "nan") == 0;
    if (!is_nan && strcasecmp(word, "inf") != 0 && strcasecmp(word, "infinity") != 0)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "the only strings that can be cast are 'inf', '-inf' and 'nan'");
    const double magnitude = is_nan ? NAN : INFINITY;
    return pwj_weak_constant(PWJ_FLOAT64,
                             pwj_word_of_double(*string == '-' ? -magnitude : magnitude));
}

/* A weak number that is given a dtype becomes a scalar of that dtype. */
static pwj_value strengthen(pwj_value number) {
    if (number.category <= PWJ_CATEGORY_WEAK_ARRAY)
        number.category = PWJ_CATEGORY_ZERO_DIM;
    return number;
}

/* As Python's int() of a weak number, which neither saturates nor wraps. */
static pwj_value python_int(pwj_scope *scope, pwj_value number) {
    if (!number.ref)
        return pwj_fold_exactly(scope, PWJ_EXACT_TRUNCATE, number, number);
    if (number.dtype == PWJ_UINT64)
        return number;
    const pwj_value whole = pwj_convert_value(scope, PWJ_OP_CAST, number, PWJ_INT64);
    return number.dtype == PWJ_FLOAT64 ? pwj_exact_value(scope, PWJ_EXACT_TRUNCATE, whole, number,
                                                         pwj_weak_constant(PWJ_INT64, 0))
                                       : whole;
}

pwj_value pwj_cast(pwj_scope *scope, pwj_value value, pwj_value dtype) {
    if (value.kind == PWJ_VALUE_STRING)
        value = spelled_float(scope, value.string);
    if (value.kind == PWJ_VALUE_LONG && pwj_dtypes[dtype.dtype].kind >= PWJ_KIND_FLOAT)
        value = pwj_fold_exactly(scope, PWJ_EXACT_CONVERT, value, value);
    pwj_expect_number(scope, value, pwj_dtype_name(dtype.dtype));
    if (pwj_is_weak(dtype) && dtype.dtype == PWJ_INT64 && pwj_is_weak(value) &&
        !pwj_dtype_is_complex(value.dtype) && pwj_has_python_numbers(scope))
        return python_int(scope, value);
    const pwj_value result = value.dtype == dtype.dtype && pwj_is_python_integer(value)
                                 ? pwj_convert_integer(scope, value, dtype.dtype)
                                 : pwj_convert_value(scope, PWJ_OP_CAST, value, dtype.dtype);
    return pwj_is_weak(dtype) ? result : strengthen(result);
}

static pwj_value call_cast(pwj_scope *scope, const pwj_value *values) {
    return pwj_cast(scope, values[0], expect_dtype(scope, values[1], "cast"));
}

static pwj_value call_bitcast(pwj_scope *scope, const pwj_value *values) {
    pwj_value number = pwj_expect_number(scope, values[0], "bitcast");
    const pwj_dtype to = expect_dtype(scope, values[1], "bitcast").dtype;
    const size_t size = pwj_dtype_size(to);
    if (pwj_is_weak(number) && pwj_dtype_in(number.dtype, PWJ_INTEGER_SET) && size <= 8)
        number = pwj_convert_value(scope, PWJ_OP_PROMOTE, number,
                                   PWJ_UINT8 + __builtin_ctz((unsigned)size));
    else if (pwj_is_weak(number) && number.dtype == PWJ_FLOAT64 && size == 4)
        number = pwj_convert_value(scope, PWJ_OP_PROMOTE, number, PWJ_FLOAT32);
    if (pwj_dtype_size(number.dtype) != size || pwj_dtype_is_complex(number.dtype) ||
        pwj_dtype_is_complex(to))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "'bitcast' needs two real dtypes of one size, not %s and %s",
                   pwj_dtype_name(number.dtype), pwj_dtype_name(to));
    return strengthen(pwj_convert_value(scope, PWJ_OP_REINTERPRET, number, to));
}

static pwj_value call_unlikely(pwj_scope *scope, const pwj_value *values) {
    pwj_value condition = pwj_truth(scope, values[0]);
    condition.flags = condition.ref ? PWJ_VALUE_UNLIKELY : 0;
    return condition;
}

static pwj_value call_result_type(pwj_scope *scope, const pwj_value *all) {
    if (!all->count)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'result_type' needs at least one argument");
    pwj_type *types = PWJ_NEW(scope->typer->arena, pwj_type, all->count);
    for (uint32_t i = 0; i < all->count; i++)
        types[i] = expect_type(scope, all->items[i], "result_type");
    const pwj_type type = pwj_promote(scope->rules, types, all->count);
    return pwj_dtype_value(type.dtype);
}

static pwj_value call_is_constant(pwj_scope *scope, const pwj_value *values) {
    (void)scope;
    return pwj_bool_value(pwj_is_constant(values[0]));
}

static pwj_value limits(const pwj_scope *scope, pwj_value of, const char *name,
                        bool wants_integer) {
    const pwj_dtype dtype = expect_type(scope, of, name).dtype;
    if (dtype == PWJ_BOOL || pwj_dtype_in(dtype, PWJ_INTEGER_SET) != wants_integer)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'%s' does not take %s", name, pwj_dtype_name(dtype));
    return (pwj_value){.kind = PWJ_VALUE_LIMITS, .dtype = pwj_dtypes[dtype].part};
}

static pwj_value call_finfo(pwj_scope *scope, const pwj_value *values) {
    return limits(scope, values[0], "finfo", false);
}

static pwj_value call_iinfo(pwj_scope *scope, const pwj_value *values) {
    return limits(scope, values[0], "iinfo", true);
}

static pwj_value call_len(pwj_scope *scope, const pwj_value *values) {
    if (values[0].kind == PWJ_VALUE_TUPLE)
        return pwj_weak_constant(PWJ_INT64, values[0].count);
    if (values[0].kind != PWJ_VALUE_NUMBER || !pwj_rank_of(scope, values[0]))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'len' needs a tuple or an array, not %s",
                   pwj_value_description(values[0]));
    return pwj_extent_of(scope, values[0], pwj_weak_constant(PWJ_INT64, 0));
}

/* Converts weak operands to the dtype of the others, which must agree. */
static pwj_dtype agree(pwj_scope *scope, const char *name, pwj_value *operands, uint32_t count,
                       pwj_dtype_set allowed) {
    pwj_type types[3] = {0};
    for (uint32_t i = 0; i < count; i++)
        types[i] = pwj_type_of(pwj_expect_number(scope, operands[i], name));
    const pwj_dtype dtype = pwj_promote(scope->rules, types, count).dtype;
    for (uint32_t i = 0; i < count; i++) {
        if (!pwj_dtype_in(dtype, allowed) ||
            (!pwj_is_weak(operands[i]) && operands[i].dtype != dtype))
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'__%s' does not take %s with %s", name,
                       pwj_dtype_name(operands[i].dtype), pwj_dtype_name(dtype));
        operands[i] = pwj_convert_value(scope, PWJ_OP_PROMOTE, operands[i], dtype);
    }
    return dtype;
}

static bool can_give(pwj_op op, pwj_dtype from, pwj_dtype to) {
    return pwj_dtype_in(to, op == PWJ_OP_SATURATE ? PWJ_INTEGER_SET : PWJ_NUMBER_SET) &&
           (op != PWJ_OP_BITCAST || pwj_dtype_size(from) == pwj_dtype_size(to));
}

pwj_value pwj_call_primitive(pwj_scope *scope, pwj_op op, pwj_value arguments) {
    const pwj_op_traits *traits = &pwj_ops[op];
    const bool takes_dtype = traits->result == PWJ_RESULT_GIVEN;
    if (arguments.count != traits->arity + takes_dtype)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'__%s' takes %d arguments", traits->name,
                   traits->arity + takes_dtype);
    pwj_value values[3] = {0};
    memcpy(values, arguments.items, arguments.count * sizeof *values);
    const uint32_t first = op == PWJ_OP_SELECT;
    if (first)
        values[0] = pwj_truth(scope, values[0]);
    const pwj_dtype dtype =
        agree(scope, traits->name, values + first, traits->arity - first, traits->operands);
    if (traits->result == PWJ_RESULT_SAME || traits->result == PWJ_BOOL)
        return pwj_apply(scope, op, traits->result == PWJ_BOOL ? PWJ_BOOL : dtype, values);
    const pwj_dtype result =
        takes_dtype ? expect_dtype(scope, values[1], traits->name).dtype : traits->result;
    if (!can_give(op, dtype, result))
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'__%s' cannot give %s", traits->name,
                   pwj_dtype_name(result));
    return strengthen(pwj_apply(scope, op, result, values));
}

static pwj_value call_complex(pwj_scope *scope, const pwj_value *values) {
    pwj_value parts[] = {values[0], values[1]};
    agree(scope, "complex", parts, 2, PWJ_FLOAT_SET);
    return pwj_complex_value(scope, parts[0], parts[1]);
}

static pwj_value call_promote(pwj_scope *scope, const pwj_value *values) {
    const pwj_value number = pwj_expect_number(scope, values[0], "__promote");
    const pwj_dtype dtype = expect_dtype(scope, values[1], "__promote").dtype;
    const pwj_type type = {dtype, PWJ_CATEGORY_ZERO_DIM};
    return number.dtype == dtype ? number : strengthen(pwj_promote_value(scope, number, type));
}

static pwj_value call_check_exponent(pwj_scope *scope, const pwj_value *values) {
    const pwj_value is_negative =
        pwj_binary(scope, PWJ_TOKEN_LESS, values[0], pwj_weak_constant(PWJ_INT64, 0));
    return pwj_fail_if(scope, values[0], is_negative, PWJ_FAILURE_NEGATIVE_POWER);
}

/* __require(x, condition, "FAILURE") is x. A false condition is an error if it is constant or comes
 * from Python's numbers alone. Tensors' values are not checked, or a GPU call would have to wait.
 */
static pwj_value call_require(pwj_scope *scope, const pwj_value *all) {
    const bool is_named = all->count == 3 && all->items[2].kind == PWJ_VALUE_STRING;
    const pwj_failure failure =
        is_named ? pwj_failure_from_name(all->items[2].string) : PWJ_NO_FAILURE;
    if (!failure)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'__require' takes a value, a condition and a failure");
    const pwj_value number = all->items[0], holds = pwj_truth(scope, all->items[1]);
    if (pwj_is_known(holds, false))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "%s", pwj_failure_message(failure));
    if (!holds.ref || !pwj_is_weak(holds))
        return number;
    /* A check is dropped unless the result needs it. */
    const pwj_value passed = pwj_exact_value(scope, PWJ_EXACT_REQUIRE, pwj_bool_value(true), holds,
                                             pwj_weak_constant(PWJ_INT64, failure));
    return pwj_apply(scope, PWJ_OP_SELECT, number.dtype,
                     (pwj_value[]){passed, number, pwj_weak_constant(number.dtype, 0)});
}

/* __check_divisor(x, y) is y. Under PyTorch's rules, an integer tensor x cannot be divided by a
 * Python integer that is zero in their common dtype. The check is that of Python's `0 % y`, which
 * the host makes whatever branch it stands in. */
static pwj_value call_check_divisor(pwj_scope *scope, const pwj_value *values) {
    const pwj_value x = values[0], y = values[1];
    if (scope->rules.promotion != PWJ_PROMOTION_TORCH || x.kind != PWJ_VALUE_NUMBER ||
        y.kind != PWJ_VALUE_NUMBER || pwj_is_weak(x) || !pwj_is_python_integer(y) ||
        !pwj_dtype_in(x.dtype, PWJ_BITS_SET))
        return y;
    const pwj_dtype dtype = x.dtype == PWJ_BOOL ? PWJ_INT64 : x.dtype;
    const pwj_value zero = pwj_weak_constant(PWJ_INT64, 0);
    const pwj_value wrapped = strengthen(pwj_convert_value(scope, PWJ_OP_PROMOTE, y, dtype));
    const pwj_value divisor = pwj_convert_value(scope, PWJ_OP_PROMOTE, wrapped, PWJ_INT64);
    if (!y.ref) {
        (void)pwj_fold_exactly(scope, PWJ_EXACT_REMAINDER, zero, divisor);
        return y;
    }
    const pwj_value rest = pwj_exact_value(scope, PWJ_EXACT_REMAINDER, zero, zero, divisor);
    const pwj_value parts[] = {y, pwj_convert_value(scope, PWJ_OP_CAST, strengthen(rest), y.dtype)};
    pwj_value checked = pwj_apply(scope, PWJ_OP_OR, y.dtype, parts);
    checked.category = PWJ_CATEGORY_WEAK;
    return checked;
}

static pwj_value call_fit(pwj_scope *scope, const pwj_value *values) {
    return pwj_fit_integer(scope, values[0], expect_dtype(scope, values[1], "__fit").dtype);
}

static pwj_value call_is_weak(pwj_scope *scope, const pwj_value *values) {
    (void)scope;
    return pwj_bool_value(values[0].kind == PWJ_VALUE_NUMBER && pwj_is_weak(values[0]));
}

static pwj_value call_is_tuple(pwj_scope *scope, const pwj_value *values) {
    (void)scope;
    return pwj_bool_value(values[0].kind == PWJ_VALUE_TUPLE);
}

static pwj_value call_kind_of(pwj_scope *scope, const pwj_value *values) {
    (void)scope;
    return pwj_string_value(pwj_value_description(values[0]));
}

static pwj_value call_settled(pwj_scope *scope, const pwj_value *values) {
    return pwj_dtype_value(pwj_settle(scope->rules, expect_type(scope, values[0], "tensor")));
}

static pwj_value call_numpy_rules(pwj_scope *scope, const pwj_value *all) {
    (void)all;
    return pwj_bool_value(scope->rules.promotion != PWJ_PROMOTION_TORCH);
}

static pwj_value call_is_rough(pwj_scope *scope, const pwj_value *all) {
    (void)all;
    return pwj_bool_value(scope->rules.is_rough);
}

static int8_t expect_dimension(const pwj_scope *scope, pwj_value value) {
    const int64_t dimension = pwj_expect_constant_integer(scope, value, "a dimension");
    if (dimension < -PWJ_MAX_RANK || dimension >= PWJ_MAX_RANK)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "a tensor has at most %d dimensions", PWJ_MAX_RANK);
    const int32_t rank = (int32_t)(dimension < 0 ? -dimension : dimension + 1);
    pwj_typed_kernel *kernel = scope->typer->kernel;
    kernel->least_rank = rank > kernel->least_rank ? rank : kernel->least_rank;
    return (int8_t)dimension;
}

static pwj_value position(pwj_scope *scope, int8_t dimension) {
    pwj_typed_kernel *kernel = scope->typer->kernel;
    if (!memchr(kernel->positions, dimension, kernel->position_count)) {
        if (kernel->position_count == PWJ_MAX_OPERANDS)
            PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "a kernel may use at most %d indices",
                       PWJ_MAX_OPERANDS);
        kernel->positions[kernel->position_count++] = dimension;
    }
    const pwj_ref leaf =
        pwj_graph_leaf(&scope->builder, PWJ_OP_POSITION, PWJ_INT64, (uint64_t)dimension);
    return pwj_node_value(scope, leaf, PWJ_CATEGORY_TENSOR);
}

static pwj_value call_index(pwj_scope *scope, const pwj_value *values) {
    return position(scope, expect_dimension(scope, values[0]));
}

static pwj_value call_position(pwj_scope *scope, const pwj_value *all) {
    (void)all;
    return position(scope, PWJ_POSITION_LINEAR);
}

static pwj_value call_size(pwj_scope *scope, const pwj_value *values) {
    int64_t dimension = (int64_t)expect_dimension(scope, values[0]);
    if (scope->typer->kernel->shape_class && dimension >= 0)
        dimension -= pwj_shape_named(scope, pwj_frame_shape(scope)).rank;
    const pwj_ref leaf =
        pwj_graph_leaf(&scope->builder, PWJ_OP_EXTENT, PWJ_INT64, (uint64_t)dimension);
    return pwj_node_value(scope, leaf, PWJ_CATEGORY_ZERO_DIM);
}

#define ANY(function, handler) {function, "...", NULL, {{0}}, handler, NULL}
#define ONE(function, a, handler) {function, #a, NULL, {{.name = #a}}, handler, NULL}
#define TWO(function, a, b, handler, about) \
    {function, #a ", " #b, about, {{.name = #a}, {.name = #b}}, handler, NULL}

const pwj_builtin pwj_builtins[] = {
    TWO("cast", x, dtype, call_cast, "x as another dtype, rounded once."),
    TWO("bitcast", x, dtype, call_bitcast, "The bits of x, read as another dtype of that size."),
    PWJ_COMPILE_TIME_FUNCTIONS(ONE, ANY),
    ONE("len", items, call_len),
    TWO("__complex", real, imag, call_complex, NULL),
    TWO("__promote", x, dtype, call_promote, NULL),
    TWO("__fit", x, dtype, call_fit, NULL),
    ONE("__check_exponent", y, call_check_exponent),
    TWO("__check_divisor", x, y, call_check_divisor, NULL),
    ANY("__require", call_require),
    ONE("__is_weak", x, call_is_weak),
    ONE("__is_tuple", x, call_is_tuple),
    ONE("__kind_of", x, call_kind_of),
    ONE("__settled", x, call_settled),
    ANY("__numpy_rules", call_numpy_rules),
    ANY("__is_rough", call_is_rough),
    ONE("__index", dim, call_index),
    ONE("__size", dim, call_size),
    ANY("__position", call_position),
    {0},
};
