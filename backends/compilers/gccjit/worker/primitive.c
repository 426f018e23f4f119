/* Emits each primitive as an expression with no branch in it. Those that gccjit/module.c lists as
 * lacking have been expanded by lowering, and never come here. */
#include "backends/compilers/gccjit/worker/emitter.h"

#include "ir/word.h"

#include <stdio.h>

/* One primitive that is being emitted. */
typedef struct operation {
    const pwj_gcc_unit *unit;
    gcc_jit_rvalue *const *operands;
    int arity;
    pwj_dtype from; /* the operands' dtype */
    pwj_dtype to;
} operation;

static gcc_jit_rvalue *unary(const operation *o, enum gcc_jit_unary_op op) {
    return gcc_jit_context_new_unary_op(o->unit->context, NULL, op, pwj_gcc_type(o->unit, o->to),
                                        o->operands[0]);
}

static gcc_jit_rvalue *binary(const operation *o, enum gcc_jit_binary_op op) {
    return pwj_gcc_binary(o->unit, o->operands[0], op, o->operands[1]);
}

/* `name` is the C function's for doubles. */
static gcc_jit_rvalue *builtin(const operation *o, const char *name) {
    gcc_jit_context *context = o->unit->context;
    char full_name[32];
    (void)snprintf(full_name, sizeof full_name, "__builtin_%s%s", name,
                   o->from == PWJ_FLOAT32 ? "f" : "");
    return gcc_jit_context_new_call(context, NULL,
                                    gcc_jit_context_get_builtin_function(context, full_name),
                                    o->arity, (gcc_jit_rvalue **)o->operands);
}

static gcc_jit_rvalue *compare(const operation *o, enum gcc_jit_comparison comparison) {
    return pwj_gcc_from_word(o->unit, PWJ_BOOL,
                             gcc_jit_context_new_comparison(o->unit->context, NULL, comparison,
                                                            o->operands[0], o->operands[1]));
}

/* libgccjit has no conditional expression, and GCC would spread a branch through the loop. */
gcc_jit_rvalue *pwj_gcc_select(const pwj_gcc_unit *unit, pwj_dtype dtype, gcc_jit_rvalue *mask,
                               gcc_jit_rvalue *yes, gcc_jit_rvalue *no) {
    const pwj_dtype bits = pwj_gcc_bits_dtype(unit, dtype);
    gcc_jit_rvalue *base = pwj_gcc_bitcast(unit, no, bits);
    gcc_jit_rvalue *difference =
        pwj_gcc_binary(unit, base, GCC_JIT_BINARY_OP_BITWISE_XOR, pwj_gcc_bitcast(unit, yes, bits));
    gcc_jit_rvalue *change = pwj_gcc_binary(unit, difference, GCC_JIT_BINARY_OP_BITWISE_AND,
                                            pwj_gcc_cast(unit, mask, bits));
    return pwj_gcc_bitcast(unit, pwj_gcc_binary(unit, base, GCC_JIT_BINARY_OP_BITWISE_XOR, change),
                           dtype);
}

/* Few processors shift or convert vectors of 8- or 16-bit integers. */
static pwj_dtype widened(pwj_dtype dtype) {
    return pwj_dtypes[dtype].size < 4 ? PWJ_INT32 : dtype;
}

static gcc_jit_rvalue *shift(const operation *o, enum gcc_jit_binary_op op) {
    const pwj_gcc_unit *unit = o->unit;
    const pwj_dtype wide = widened(o->from);
    gcc_jit_rvalue *count = pwj_gcc_binary(
        unit, pwj_gcc_cast(unit, o->operands[1], wide), GCC_JIT_BINARY_OP_BITWISE_AND,
        pwj_gcc_constant(unit, wide, pwj_dtype_bits(o->from) - 1));
    return pwj_gcc_cast(
        unit, pwj_gcc_binary(unit, pwj_gcc_cast(unit, o->operands[0], wide), op, count), o->to);
}

static gcc_jit_rvalue *multiply_high(const operation *o) {
    gcc_jit_context *context = o->unit->context;
    gcc_jit_type *wide = gcc_jit_context_get_type(
        context, o->from == PWJ_UINT64 ? GCC_JIT_TYPE_UINT128_T : GCC_JIT_TYPE_UINT64_T);
    gcc_jit_rvalue *product = pwj_gcc_binary(
        o->unit, gcc_jit_context_new_cast(context, NULL, o->operands[0], wide),
        GCC_JIT_BINARY_OP_MULT, gcc_jit_context_new_cast(context, NULL, o->operands[1], wide));
    gcc_jit_rvalue *half =
        gcc_jit_context_new_rvalue_from_int(context, wide, (int)pwj_dtype_bits(o->from));
    return pwj_gcc_cast(o->unit, pwj_gcc_binary(o->unit, product, GCC_JIT_BINARY_OP_RSHIFT, half),
                        o->to);
}

static gcc_jit_rvalue *convert(const operation *o) {
    const pwj_gcc_unit *unit = o->unit;
    const bool from_float = pwj_dtype_is_machine_float(o->from);
    const bool to_float = pwj_dtype_is_machine_float(o->to);
    gcc_jit_rvalue *x = o->operands[0];
    if (o->from == PWJ_BOOL)
        return pwj_gcc_select(
            unit, o->to, x,
            pwj_gcc_constant(unit, o->to, to_float ? pwj_word_of_real(o->to, 1) : 1),
            pwj_gcc_constant(unit, o->to, 0));
    if (from_float != to_float)
        x = pwj_gcc_cast(unit, x, widened(from_float ? o->to : o->from));
    return pwj_gcc_cast(unit, x, o->to);
}

static gcc_jit_rvalue *from_bfloat16(const operation *o) {
    const pwj_gcc_unit *unit = o->unit;
    gcc_jit_rvalue *bits =
        pwj_gcc_binary(unit, pwj_gcc_cast(unit, o->operands[0], PWJ_UINT32),
                       GCC_JIT_BINARY_OP_LSHIFT, pwj_gcc_constant(unit, PWJ_UINT32, 16));
    return pwj_gcc_bitcast(unit, bits, PWJ_FLOAT32);
}

/* NULL if GCC has none. */
static gcc_jit_rvalue *type_of(const operation *o, pwj_op op) {
    switch (op) {
    case PWJ_OP_ADD:
        return binary(o, GCC_JIT_BINARY_OP_PLUS);
    case PWJ_OP_SUB:
        return binary(o, GCC_JIT_BINARY_OP_MINUS);
    case PWJ_OP_MUL:
        return binary(o, GCC_JIT_BINARY_OP_MULT);
    case PWJ_OP_DIV:
    case PWJ_OP_TAME_DIV:
    case PWJ_OP_FAST_DIV:
    case PWJ_OP_QUOTIENT:
        return binary(o, GCC_JIT_BINARY_OP_DIVIDE);
    case PWJ_OP_NEG:
        return unary(o, GCC_JIT_UNARY_OP_MINUS);
    case PWJ_OP_ABS:
        return unary(o, GCC_JIT_UNARY_OP_ABS);
    case PWJ_OP_MUL_HIGH:
        return multiply_high(o);
    case PWJ_OP_FMA:
        return builtin(o, "fma");
    case PWJ_OP_FAST_MULTIPLY_ADD:
        return o->unit->has_fma ? builtin(o, "fma")
                                : pwj_gcc_binary(o->unit, binary(o, GCC_JIT_BINARY_OP_MULT),
                                                 GCC_JIT_BINARY_OP_PLUS, o->operands[2]);
    case PWJ_OP_SQRT:
    case PWJ_OP_TAME_SQRT:
    case PWJ_OP_FAST_SQRT:
        return builtin(o, "sqrt");
    case PWJ_OP_COPYSIGN:
        return builtin(o, "copysign");
    case PWJ_OP_FLOOR:
        return builtin(o, "floor");
    case PWJ_OP_CEIL:
        return builtin(o, "ceil");
    case PWJ_OP_TRUNC:
        return builtin(o, "trunc");
    case PWJ_OP_RINT:
        return builtin(o, "rint");
    case PWJ_OP_AND:
        return binary(o, GCC_JIT_BINARY_OP_BITWISE_AND);
    case PWJ_OP_OR:
        return binary(o, GCC_JIT_BINARY_OP_BITWISE_OR);
    case PWJ_OP_XOR:
        return binary(o, GCC_JIT_BINARY_OP_BITWISE_XOR);
    case PWJ_OP_NOT:
        return unary(o, GCC_JIT_UNARY_OP_BITWISE_NEGATE);
    case PWJ_OP_SHIFT_LEFT:
        return shift(o, GCC_JIT_BINARY_OP_LSHIFT);
    case PWJ_OP_SHIFT_RIGHT:
        return shift(o, GCC_JIT_BINARY_OP_RSHIFT);
    case PWJ_OP_EQ:
        return compare(o, GCC_JIT_COMPARISON_EQ);
    case PWJ_OP_NE:
        return compare(o, GCC_JIT_COMPARISON_NE);
    case PWJ_OP_LT:
        return compare(o, GCC_JIT_COMPARISON_LT);
    case PWJ_OP_LE:
        return compare(o, GCC_JIT_COMPARISON_LE);
    case PWJ_OP_SELECT:
        return pwj_gcc_select(o->unit, o->to, o->operands[0], o->operands[1], o->operands[2]);
    case PWJ_OP_CONVERT:
        return convert(o);
    case PWJ_OP_BITCAST:
        return pwj_gcc_bitcast(o->unit, o->operands[0], o->to);
    case PWJ_OP_FROM_BFLOAT16:
        return from_bfloat16(o);
    case PWJ_OP_MINIMUM:
    case PWJ_OP_MAXIMUM:
    case PWJ_OP_COUNT_ONES:
    case PWJ_OP_LEADING_ZEROS:
    case PWJ_OP_SATURATE:
    case PWJ_OP_FROM_FLOAT16:
    case PWJ_OP_TO_FLOAT16:
    case PWJ_OP_TO_BFLOAT16:
    case PWJ_OP_FAST_RSQRT:
    case PWJ_OP_FAST_EXP2:
    case PWJ_OP_FAST_LOG2:
    case PWJ_OP_FAST_SIN:
    case PWJ_OP_FAST_COS:
    case PWJ_OP_FAST_TANH:
        PWJ_FLOAT8_OPS(PWJ_OP_CASE)
        PWJ_STRUCTURE_OPS(PWJ_OP_CASE)
        PWJ_TYPED_OPS(PWJ_OP_CASE)
        break;
    }
    return NULL;
}

gcc_jit_rvalue *pwj_gcc_primitive(const pwj_gcc_unit *unit, const pwj_node *node, pwj_dtype dtype,
                                  gcc_jit_rvalue *const *operands) {
    const operation o = {unit, operands, pwj_ops[node->op].arity, dtype, node->dtype};
    gcc_jit_rvalue *value = type_of(&o, node->op);
    const char *error = gcc_jit_context_get_first_error(unit->context);
    if (!value)
        PWJ_RAISE(unit->arena, PWJ_ERROR_COMPILER, "at the primitive %s on %s: %s",
                  pwj_ops[node->op].name, pwj_dtypes[dtype].name,
                  error ? error : "GCC has no form of it");
    return value;
}

bool pwj_gcc_is_scalar_only(const pwj_node *node, pwj_dtype dtype) {
    const pwj_dtype_set involved = PWJ_SET(dtype) | PWJ_SET(node->dtype);
    if (!(involved & (PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64))))
        return false;
    return node->op == PWJ_OP_QUOTIENT || node->op == PWJ_OP_MUL_HIGH ||
           (node->op == PWJ_OP_CONVERT && involved & PWJ_FLOAT_SET);
}
