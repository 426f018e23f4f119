/* Weak integers are Python's, and never wrap. An operation on constants is done here. Any other
 * becomes an EXACT node, and lowering/passes/integers.c decides where it is checked. */
#include "ir/typing/typer.h"

#include "ir/word.h"

#include <inttypes.h>
#include <stdio.h>

bool pwj_has_python_numbers(const pwj_scope *scope) {
    const pwj_definition *function = scope->definition;
    return !function->in_library || (function->is_composite && !function->promotion_class);
}

bool pwj_is_python_integer(pwj_value value) {
    return value.kind == PWJ_VALUE_LONG || (value.kind == PWJ_VALUE_NUMBER && pwj_is_weak(value) &&
                                            pwj_dtype_in(value.dtype, PWJ_BITS_SET));
}

static pwj_exact exact_of(pwj_value constant) {
    return constant.kind == PWJ_VALUE_LONG
               ? (pwj_exact){constant.words[0], (int64_t)constant.words[1]}
               : pwj_exact_of_word(constant.dtype, constant.words[0]);
}

pwj_value pwj_fold_exactly(const pwj_scope *scope, pwj_exact_op op, pwj_value a, pwj_value b) {
    pwj_exact result;
    const pwj_failure failure = pwj_exact_apply(op, PWJ_FLOAT64, exact_of(a), exact_of(b), &result);
    if (failure)
        pwj_scope_unwind(scope, pwj_failure_report(failure));
    if (pwj_exact_is_float(result) || !pwj_exact_is_wide(op))
        return pwj_weak_constant(PWJ_FLOAT64, result.low);
    if (pwj_exact_fits(result, PWJ_INT64))
        return pwj_weak_constant(PWJ_INT64, result.low);
    if (pwj_exact_fits(result, PWJ_UINT64))
        return pwj_weak_constant(PWJ_UINT64, result.low);
    return (pwj_value){.kind = PWJ_VALUE_LONG, .words = {result.low, (uint64_t)result.high}};
}

pwj_value pwj_exact_value(pwj_scope *scope, pwj_exact_op op, pwj_value wrapped, pwj_value a,
                          pwj_value b) {
    pwj_node node = {.op = PWJ_OP_EXACT, .dtype = wrapped.dtype, .immediate = op};
    node.operands[0] = pwj_value_node(scope, wrapped);
    node.operands[1] = pwj_value_node(scope, a);
    node.operands[2] = pwj_value_node(scope, b);
    return pwj_node_value(scope, pwj_graph_add(&scope->builder, node), PWJ_CATEGORY_WEAK);
}

static pwj_value convert_exactly(pwj_scope *scope, pwj_exact_op op, pwj_value integer,
                                 pwj_dtype dtype) {
    pwj_value wrapped = integer;
    wrapped.category = PWJ_CATEGORY_ZERO_DIM;
    wrapped = pwj_convert_value(scope, PWJ_OP_PROMOTE, wrapped, dtype);
    return pwj_exact_value(scope, op, wrapped, integer, pwj_weak_constant(PWJ_INT64, 0));
}

pwj_value pwj_fit_integer(pwj_scope *scope, pwj_value number, pwj_dtype dtype) {
    if (!pwj_is_weak(number) || number.dtype == dtype ||
        !pwj_dtype_in(number.dtype, PWJ_INTEGER_SET) || !pwj_dtype_in(dtype, PWJ_INTEGER_SET))
        return number;
    if (number.ref)
        return convert_exactly(scope, PWJ_EXACT_FIT, number, dtype);
    if (!pwj_word_fits(number.dtype, number.words[0], dtype))
        PWJ_REFUSE(scope, PWJ_ERROR_RANGE, "the scalar %s%" PRIu64 " does not fit %s",
                   pwj_word_is_negative(number.dtype, number.words[0]) ? "-" : "",
                   pwj_word_magnitude(number.dtype, number.words[0]), pwj_dtype_name(dtype));
    return pwj_convert_value(scope, PWJ_OP_PROMOTE, number, dtype);
}

pwj_value pwj_convert_integer(pwj_scope *scope, pwj_value number, pwj_dtype dtype) {
    const bool applies = number.ref && pwj_is_weak(number) && pwj_has_python_numbers(scope) &&
                         pwj_dtype_in(number.dtype, PWJ_INTEGER_SET) &&
                         pwj_dtype_in(dtype, PWJ_NUMBER_SET);
    return applies ? convert_exactly(scope, PWJ_EXACT_CONVERT, number, dtype) : number;
}

const pwj_definition *pwj_function_for_integers(pwj_scope *scope, const pwj_definition *function,
                                                const pwj_value *values) {
    const pwj_promotion_class promotion = function->promotion_class;
    if (!function->in_library || !pwj_has_python_numbers(scope) ||
        (promotion != PWJ_CLASS_COMMON && promotion != PWJ_CLASS_NUMBER))
        return function;
    bool are_bools = true;
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        if (!pwj_is_python_integer(values[i]))
            return function;
        are_bools &= values[i].dtype == PWJ_BOOL || function->parameters.items[i].default_value;
    }
    char name[64];
    (void)snprintf(name, sizeof name, "_python_%s", function->name);
    const pwj_definition *found = pwj_library_find(&scope->typer->library, name, (pwj_spelling){0});
    return found && !are_bools ? found : function;
}
