/* Promotion classes: what @promote does to a call's arguments, and then to its results. */
#include "ir/typing/typer.h"

#include <string.h>

static bool takes_part(const pwj_definition *function, const pwj_value *values, uint32_t i) {
    return values[i].kind == PWJ_VALUE_NUMBER && !function->parameters.items[i].kept;
}

static bool rounds_each_op(const pwj_scope *scope) {
    return pwj_scope_semantics(scope)->rounding == PWJ_ROUNDING_EACH_OP;
}

/* The function that the user called: its private helpers are no concern of theirs. */
static const char *public_name(const pwj_scope *scope, const pwj_definition *function) {
    for (; scope && scope->definition->in_library; scope = scope->caller)
        function = scope->definition;
    return function->name;
}

static pwj_type class_type(pwj_rules rules, pwj_promotion_class promotion, const pwj_type *types,
                           uint32_t count) {
    pwj_type type = pwj_promote(rules, types, count);
    const bool is_whole = pwj_dtype_in(type.dtype, PWJ_BITS_SET);
    if (promotion == PWJ_CLASS_NUMBER && type.dtype == PWJ_BOOL)
        type.dtype = type.category == PWJ_CATEGORY_WEAK     ? PWJ_INT64
                     : rules.promotion == PWJ_PROMOTION_JAX ? PWJ_INT32
                                                            : PWJ_INT8;
    else if (promotion == PWJ_CLASS_DIVIDE && is_whole && rules.promotion == PWJ_PROMOTION_NUMPY)
        type.dtype = PWJ_FLOAT64;
    else if (promotion == PWJ_CLASS_FLOAT || promotion == PWJ_CLASS_DIVIDE)
        type = pwj_promote_to_float(rules, types, count);
    return type;
}

static pwj_operation find_operation(pwj_scope *scope, const pwj_definition *function,
                                    const pwj_value *values) {
    pwj_type *types = PWJ_NEW(scope->typer->arena, pwj_type, function->parameters.count);
    uint32_t count = 0;
    pwj_category category = PWJ_CATEGORY_WEAK;
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const pwj_parameter *parameter = &function->parameters.items[i];
        if (!parameter->kept && !parameter->default_value && values[i].kind != PWJ_VALUE_NONE &&
            values[i].kind != PWJ_VALUE_STRING && values[i].kind != PWJ_VALUE_DTYPE)
            pwj_expect_number(scope, values[i], public_name(scope, function));
        if (values[i].kind == PWJ_VALUE_NUMBER && values[i].category > category)
            category = values[i].category;
        if (takes_part(function, values, i))
            types[count++] = pwj_type_of(values[i]);
    }
    if (!count)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'%s' needs a number", public_name(scope, function));
    const pwj_type type = class_type(scope->rules, function->promotion_class, types, count);
    /* As in where(mask, 1.0, 0.0): weak numbers that a tensor chooses among make a tensor. */
    const pwj_dtype dtype =
        category == PWJ_CATEGORY_WEAK ? type.dtype : pwj_settle(scope->rules, type);
    if (category != PWJ_CATEGORY_WEAK && pwj_gives_weak_array(scope, type))
        category = PWJ_CATEGORY_WEAK_ARRAY;
    return (pwj_operation){dtype, category, function->exact};
}

static pwj_value convert_argument(pwj_scope *scope, pwj_operation operation, pwj_value number) {
    const bool rounds = operation.exact
                            ? !pwj_dtype_in(operation.dtype, PWJ_BITS_SET)
                            : rounds_each_op(scope) && pwj_dtype_is_narrow(operation.dtype) &&
                                  number.category == PWJ_CATEGORY_TENSOR;
    if (rounds)
        number = pwj_convert_value(scope, PWJ_OP_CAST, number, operation.dtype);
    const pwj_dtype seen = operation.exact ? operation.dtype : pwj_dtypes[operation.dtype].compute;
    number = pwj_promote_value(scope, number, (pwj_type){seen, operation.category});
    number.category = PWJ_CATEGORY_TENSOR;
    return number;
}

pwj_operation pwj_promote_arguments(pwj_scope *scope, const pwj_definition *function,
                                    pwj_value *values) {
    if (!function->promotion_class)
        return (pwj_operation){.dtype = PWJ_NO_DTYPE};
    const pwj_operation operation = find_operation(scope, function, values);
    if (!strstr(function->kinds, pwj_kind_letter(pwj_dtypes[operation.dtype].kind)))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'%s' does not take %s", public_name(scope, function),
                   pwj_dtype_name(operation.dtype));
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (takes_part(function, values, i))
            values[i] = convert_argument(scope, operation, values[i]);
    return operation;
}

/* The dtype that stands for `computed` in an operation on a narrow dtype. */
static pwj_dtype narrowed(pwj_dtype computed, pwj_dtype operation) {
    const pwj_dtype part = pwj_dtypes[operation].part;
    if (computed == PWJ_FLOAT32)
        return part;
    return computed == PWJ_COMPLEX64 ? pwj_dtype_complex_of(part) : computed;
}

/* The dtype in which Python would hold the number. */
static pwj_dtype weak_dtype(pwj_dtype dtype) {
    if (pwj_dtype_in(dtype, PWJ_BITS_SET))
        return dtype == PWJ_BOOL || dtype == PWJ_UINT64 ? dtype : PWJ_INT64;
    return pwj_dtype_is_complex(dtype) ? PWJ_COMPLEX128 : PWJ_FLOAT64;
}

static pwj_value convert_result(pwj_scope *scope, pwj_value number, void *state) {
    const pwj_operation *operation = state;
    const pwj_dtype part = pwj_dtypes[operation->dtype].part;
    pwj_dtype dtype = number.dtype;
    if (pwj_is_weak(number) && dtype != PWJ_BOOL)
        dtype = pwj_dtype_is_complex(dtype) ? pwj_dtype_complex_of(part) : part;
    else if (operation->category == PWJ_CATEGORY_WEAK)
        dtype = weak_dtype(dtype);
    else if (pwj_dtype_is_narrow(operation->dtype) && !operation->exact)
        dtype = narrowed(dtype, operation->dtype);
    number = pwj_convert_value(scope, rounds_each_op(scope) ? PWJ_OP_CAST : PWJ_OP_PROMOTE, number,
                               dtype);
    number.category = operation->category;
    return number;
}

pwj_value pwj_type_results(pwj_scope *scope, pwj_operation operation, pwj_value results) {
    return operation.dtype ? pwj_map_numbers(scope, results, convert_result, &operation) : results;
}
