/* Numbers as nodes of the scope's graph. Whatever folds comes back as a constant. */
#include "ir/typing/typer.h"

#include "ir/convert.h"
#include "ir/word.h"

pwj_value pwj_expect_number(const pwj_scope *scope, pwj_value value, const char *what) {
    pwj_refuse_slice(scope, value);
    if (value.kind == PWJ_VALUE_LONG)
        pwj_scope_unwind(scope, pwj_failure_report(PWJ_FAILURE_OVERFLOW));
    if (value.kind != PWJ_VALUE_NUMBER)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'%s' needs a number, not %s", what,
                   pwj_value_description(value));
    return value;
}

int64_t pwj_expect_constant_integer(const pwj_scope *scope, pwj_value value, const char *what) {
    if (!pwj_is_constant_number(value) || !pwj_dtype_in(value.dtype, PWJ_BITS_SET) ||
        !pwj_word_fits(value.dtype, value.words[0], PWJ_INT64))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "%s must be an integer that is known at compile time",
                   what);
    return (int64_t)pwj_word_extend(value.dtype, value.words[0]);
}

pwj_value pwj_node_value(const pwj_scope *scope, pwj_ref ref, pwj_category category) {
    const pwj_node *node = pwj_graph_node(&scope->builder, ref);
    pwj_value value = {.kind = PWJ_VALUE_NUMBER, .dtype = node->dtype, .category = category};
    if (node->op == PWJ_OP_CONSTANT)
        value.words[0] = node->immediate;
    else
        value.ref = ref;
    return value;
}

static pwj_parts constant_parts(pwj_scope *scope, pwj_value constant) {
    pwj_parts parts = {0};
    for (unsigned i = 0; i < pwj_dtype_parts(constant.dtype); i++)
        parts.part[i] =
            pwj_graph_constant(&scope->builder, pwj_part_dtype(constant.dtype), constant.words[i]);
    return parts;
}

pwj_ref pwj_value_node(pwj_scope *scope, pwj_value number) {
    if (number.ref)
        return number.ref;
    const pwj_parts parts = constant_parts(scope, number);
    const pwj_dtype compute = pwj_dtypes[number.dtype].compute;
    pwj_ref ref = parts.part[0];
    if (parts.part[1])
        ref = PWJ_ADD(&scope->builder, PWJ_OP_COMPLEX, compute, ref, parts.part[1]);
    return compute == number.dtype ? ref
                                   : PWJ_ADD(&scope->builder, PWJ_OP_PROMOTE, number.dtype, ref);
}

/* The user's own sums may be fused, and so those of the functions behind their operators. The rest
 * of the library relies on each rounding that it writes. */
static bool is_fusible(const pwj_scope *scope, pwj_op op, pwj_dtype dtype) {
    return (op == PWJ_OP_ADD || op == PWJ_OP_SUB) && pwj_dtype_in(dtype, PWJ_FLOAT_SET) &&
           pwj_scope_semantics(scope)->math == PWJ_MATH_FAST &&
           (!scope->definition->in_library || scope->definition->is_fusible);
}

pwj_value pwj_apply(pwj_scope *scope, pwj_op op, pwj_dtype result, const pwj_value *operands) {
    pwj_node node = {.op = op, .dtype = result};
    if (is_fusible(scope, op, result))
        node.flags = PWJ_NODE_FUSIBLE;
    else if (scope->rules.is_rough && op >= PWJ_OP_FAST_EXP2 && op <= PWJ_OP_FAST_TANH)
        node.flags = PWJ_NODE_ROUGH;
    pwj_category category = PWJ_CATEGORY_WEAK;
    for (unsigned i = 0; i < pwj_ops[op].arity; i++) {
        node.operands[i] = pwj_value_node(scope, operands[i]);
        if (operands[i].category > category)
            category = operands[i].category;
    }
    return pwj_node_value(scope, pwj_graph_add(&scope->builder, node), category);
}

pwj_value pwj_convert_value(pwj_scope *scope, pwj_op op, pwj_value number, pwj_dtype dtype) {
    if (number.dtype == dtype && (op == PWJ_OP_PROMOTE || !pwj_dtype_is_narrow(dtype)))
        return number;
    if (op == PWJ_OP_PROMOTE || (op == PWJ_OP_CAST && !pwj_dtype_is_narrow(dtype)))
        number = pwj_convert_integer(scope, number, pwj_part_dtype(dtype));
    if (number.dtype == dtype && !pwj_dtype_is_narrow(dtype))
        return number;
    if (number.ref)
        return pwj_node_value(scope, PWJ_ADD(&scope->builder, op, dtype, number.ref),
                              number.category);
    const pwj_parts parts =
        pwj_convert(&scope->builder, op, number.dtype, dtype, constant_parts(scope, number));
    number.dtype = dtype;
    for (int i = 0; i < 2; i++)
        number.words[i] = pwj_graph_node(&scope->builder, parts.part[i])->immediate;
    return number;
}

bool pwj_gives_weak_array(const pwj_scope *scope, pwj_type type) {
    return scope->rules.promotion == PWJ_PROMOTION_JAX &&
           type.category <= PWJ_CATEGORY_WEAK_ARRAY && pwj_has_python_numbers(scope);
}

pwj_value pwj_promote_value(pwj_scope *scope, pwj_value number, pwj_type type) {
    if (scope->rules.promotion == PWJ_PROMOTION_NUMPY ||
        (type.category == PWJ_CATEGORY_WEAK && pwj_has_python_numbers(scope)))
        number = pwj_fit_integer(scope, number, type.dtype);
    return pwj_convert_value(scope, PWJ_OP_PROMOTE, number, type.dtype);
}

pwj_value pwj_complex_value(pwj_scope *scope, pwj_value real, pwj_value imaginary) {
    const pwj_dtype dtype = pwj_dtype_complex_of(real.dtype);
    if (real.ref || imaginary.ref)
        return pwj_apply(scope, PWJ_OP_COMPLEX, dtype, (pwj_value[]){real, imaginary});
    real.dtype = dtype;
    real.words[1] = imaginary.words[0];
    if (imaginary.category > real.category)
        real.category = imaginary.category;
    return real;
}

pwj_value pwj_part_value(pwj_scope *scope, pwj_value number, unsigned part) {
    if (!pwj_dtype_is_complex(number.dtype) && part == 0)
        return number;
    pwj_value result = pwj_weak_constant(pwj_dtypes[number.dtype].part, 0);
    result.category = number.category;
    if (!number.ref)
        result.words[0] = number.words[part];
    else if (pwj_dtype_is_complex(number.dtype))
        result.ref = pwj_graph_add(&scope->builder,
                                   (pwj_node){PWJ_OP_PART, result.dtype, 0, {number.ref}, part});
    return result;
}

pwj_value pwj_truth(pwj_scope *scope, pwj_value value) {
    if (value.kind == PWJ_VALUE_NUMBER)
        return pwj_convert_value(scope, PWJ_OP_CAST, value, PWJ_BOOL);
    if (value.kind == PWJ_VALUE_STRING)
        return pwj_bool_value(value.string[0]);
    if (value.kind == PWJ_VALUE_TUPLE)
        return pwj_bool_value(value.count);
    if (value.kind != PWJ_VALUE_NONE && value.kind != PWJ_VALUE_DTYPE)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "%s is not a condition", pwj_value_description(value));
    return pwj_bool_value(value.kind == PWJ_VALUE_DTYPE);
}

pwj_value pwj_not(pwj_scope *scope, pwj_value condition) {
    pwj_value opposite = pwj_apply(scope, PWJ_OP_NOT, PWJ_BOOL, &condition);
    if (condition.flags & (PWJ_VALUE_UNLIKELY | PWJ_VALUE_LIKELY))
        opposite.flags = condition.flags & PWJ_VALUE_LIKELY ? PWJ_VALUE_UNLIKELY : PWJ_VALUE_LIKELY;
    return opposite;
}

static bool is_likely(pwj_value condition) {
    return (condition.flags & PWJ_VALUE_LIKELY) || pwj_is_known(condition, true);
}

pwj_value pwj_and(pwj_scope *scope, pwj_value a, pwj_value b) {
    pwj_value both = pwj_apply(scope, PWJ_OP_AND, PWJ_BOOL, (pwj_value[]){a, b});
    if (both.ref)
        both.flags = is_likely(a) && is_likely(b) ? PWJ_VALUE_LIKELY
                                                  : (a.flags | b.flags) & PWJ_VALUE_UNLIKELY;
    return both;
}

pwj_value pwj_fail_if(pwj_scope *scope, pwj_value number, pwj_value condition,
                      pwj_failure failure) {
    if (pwj_is_known(condition, false))
        return number;
    const pwj_ref value = pwj_value_node(scope, number);
    const pwj_node check = {.op = PWJ_OP_FAIL_IF,
                            .dtype = number.dtype,
                            .operands = {value, pwj_value_node(scope, condition)},
                            .immediate = failure};
    return pwj_node_value(scope, pwj_graph_add(&scope->builder, check), number.category);
}
