/* The primitives that PTX does better than the generic IR. They are written as inline PTX, whose
 * spelling is fixed, whereas LLVM renames its intrinsics from version to version. */
#include "backends/compilers/llvm/targets/nvptx.h"

#include "backends/compilers/llvm/body/lanes.h"
#include "ir/word.h"

#include <string.h>

LLVMValueRef pwj_nvptx_assembly(LLVMTypeRef type, const char *text, const char *constraints) {
    return LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints), false,
                            false, LLVMInlineAsmDialectATT, false);
}

static LLVMValueRef instruction(const pwj_emitter *emitter, const char *text,
                                const char *constraints, pwj_dtype result, LLVMValueRef *arguments,
                                unsigned count) {
    LLVMTypeRef types[2];
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(pwj_scalar_type(emitter, result), types, count, false);
    return LLVMBuildCall2(emitter->builder, type, pwj_nvptx_assembly(type, text, constraints),
                          arguments, count, "");
}

static LLVMValueRef as_vector(const pwj_emitter *emitter, LLVMValueRef bits, LLVMTypeRef element,
                              unsigned count) {
    return LLVMBuildBitCast(emitter->builder, bits, LLVMVectorType(element, count), "");
}

static LLVMValueRef each_lane(const pwj_emitter *emitter, const char *text, const char *constraints,
                              pwj_dtype dtype, const LLVMValueRef *operands, unsigned arity) {
    LLVMTypeRef types[2];
    for (unsigned i = 0; i < arity; i++)
        types[i] = LLVMGetElementType(LLVMTypeOf(operands[i]));
    LLVMTypeRef type = LLVMFunctionType(pwj_scalar_type(emitter, dtype), types, arity, false);
    return pwj_emit_lane_by_lane(emitter, type, pwj_nvptx_assembly(type, text, constraints),
                                 operands);
}

/* ---- float8, which converts two lanes at a time ---------------------------------------------- */

static unsigned pair_count(const pwj_emitter *emitter) {
    return (emitter->lanes + 1) / 2;
}

static LLVMValueRef pair_of(const pwj_emitter *emitter, LLVMValueRef vector, unsigned pair) {
    return pwj_emit_slice(emitter, vector, 2 * pair, emitter->lanes > 1, 2);
}

static LLVMValueRef join_pairs(const pwj_emitter *emitter, const LLVMValueRef *pairs) {
    return pwj_emit_slice(emitter, pwj_emit_join(emitter, pairs, pair_count(emitter)), 0, 1,
                          emitter->lanes);
}

static LLVMValueRef to_float8(const pwj_emitter *emitter, const char *text, LLVMValueRef x) {
    LLVMValueRef *pairs = PWJ_NEW(emitter->arena, LLVMValueRef, pair_count(emitter));
    for (unsigned i = 0; i < pair_count(emitter); i++) {
        LLVMValueRef pair = pair_of(emitter, x, i);
        LLVMValueRef high_first[] = {pwj_emit_lane(emitter, pair, 1),
                                     pwj_emit_lane(emitter, pair, 0)};
        pairs[i] =
            as_vector(emitter, instruction(emitter, text, "=h,f,f", PWJ_UINT16, high_first, 2),
                      pwj_scalar_type(emitter, PWJ_UINT8), 2);
    }
    return join_pairs(emitter, pairs);
}

/* The instruction saturates, and the code after the largest finite one is infinity. */
static LLVMValueRef to_float8_e5m2(const pwj_emitter *emitter, LLVMValueRef x) {
    enum { LEAST_OVERFLOW = 0x47700000 }; /* 61440, halfway from the largest to 2^16 */
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef saturated = to_float8(emitter, "cvt.rn.satfinite.e5m2x2.f32 $0, $1, $2;", x);
    LLVMValueRef overflows = LLVMBuildFCmp(
        builder, LLVMRealOGE, pwj_emit_intrinsic(emitter, "llvm.fabs", LLVMTypeOf(x), &x, 1),
        pwj_vector_constant(emitter, PWJ_FLOAT32, LEAST_OVERFLOW), "");
    return LLVMBuildAdd(builder, saturated,
                        LLVMBuildZExt(builder, overflows, LLVMTypeOf(saturated), ""), "");
}

static LLVMValueRef widened(const pwj_emitter *emitter, LLVMValueRef bits, LLVMTypeRef narrow) {
    return LLVMBuildFPExt(emitter->builder, as_vector(emitter, bits, narrow, emitter->lanes),
                          pwj_vector_type(emitter, PWJ_FLOAT32), "");
}

static LLVMValueRef from_float16(const pwj_emitter *emitter, LLVMValueRef bits) {
    return widened(emitter, bits, LLVMHalfTypeInContext(emitter->context));
}

static LLVMValueRef from_float8_e4m3fn(const pwj_emitter *emitter, LLVMValueRef x) {
    LLVMTypeRef two_bytes = pwj_scalar_type(emitter, PWJ_UINT16);
    LLVMValueRef *pairs = PWJ_NEW(emitter->arena, LLVMValueRef, pair_count(emitter));
    for (unsigned i = 0; i < pair_count(emitter); i++) {
        LLVMValueRef pair =
            LLVMBuildBitCast(emitter->builder, pair_of(emitter, x, i), two_bytes, "");
        LLVMValueRef halves =
            instruction(emitter, "cvt.rn.f16x2.e4m3x2 $0, $1;", "=r,h", PWJ_UINT32, &pair, 1);
        pairs[i] = as_vector(emitter, halves, two_bytes, 2);
    }
    return from_float16(emitter, join_pairs(emitter, pairs));
}

/* e5m2 is the upper byte of a float16. */
static LLVMValueRef from_float8_e5m2(const pwj_emitter *emitter, LLVMValueRef x) {
    LLVMValueRef wide =
        LLVMBuildZExt(emitter->builder, x, pwj_vector_type(emitter, PWJ_UINT16), "");
    return from_float16(emitter, LLVMBuildShl(emitter->builder, wide,
                                              pwj_vector_constant(emitter, PWJ_UINT16, 8), ""));
}

/* LLVM would round to 16 bits first, where copying a sign takes six instructions and not one. */
static LLVMValueRef copy_sign(const pwj_emitter *emitter, const LLVMValueRef *operands) {
    return each_lane(emitter, "copysign.f32 $0, $2, $1;", "=f,f,f", PWJ_FLOAT32, operands, 2);
}

/* ---- The sign of a NaN that was loaded ------------------------------------------------------- */

static bool is_loaded(const pwj_graph *body, pwj_ref value) {
    const pwj_node *node = &body->nodes[value];
    const pwj_dtype narrow = pwj_narrow_dtypes[node->op];
    const bool widens = narrow && node->op == pwj_narrow_ops[narrow].widening;
    return body->nodes[widens ? node->operands[0] : value].op == PWJ_OP_PARAMETER;
}

/* Whether the node takes a loaded value, and something reads its result's sign bit before any
 * arithmetic is done on it. If the body has been cut into routines, this is assumed. */
static bool shows_its_sign(const pwj_emitter *emitter, const pwj_node *node) {
    const pwj_graph *body = &emitter->program->body;
    const size_t first = ((uintptr_t)node - (uintptr_t)body->nodes) / sizeof *node;
    if (body->node_count != emitter->program->length)
        return true;
    if (first >= body->node_count || !is_loaded(body, node->operands[0]))
        return false;
    bool *is_copy = PWJ_NEW(emitter->arena, bool, body->node_count);
    is_copy[first] = true;
    for (size_t i = first + 1; i < body->node_count; i++) {
        const pwj_op op = body->nodes[i].op;
        const pwj_ref *from = body->nodes[i].operands;
        if ((op == PWJ_OP_BITCAST && is_copy[from[0]]) ||
            (op == PWJ_OP_COPYSIGN && is_copy[from[1]]))
            return true;
        if (op == PWJ_OP_NEG || op == PWJ_OP_CONVERT || op == PWJ_OP_SELECT || op == PWJ_OP_PHI)
            is_copy[i] = is_copy[from[0]] || is_copy[from[1]] || is_copy[from[2]];
    }
    return false;
}

/* Widening makes every NaN positive. The sign is put back only where `signbit` or the like would
 * see it, for that takes two instructions more. */
static LLVMValueRef with_stored_sign(const pwj_emitter *emitter, const pwj_node *widening,
                                     LLVMValueRef bits, LLVMValueRef value) {
    if (!shows_its_sign(emitter, widening))
        return value;
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef extended = LLVMBuildSExt(builder, bits, pwj_vector_type(emitter, PWJ_INT32), "");
    LLVMValueRef pair[] = {value, LLVMBuildBitCast(builder, extended, LLVMTypeOf(value), "")};
    return copy_sign(emitter, pair);
}

/* `neg` is arithmetic, and so loses a NaN's sign too. */
static LLVMValueRef flip_sign_bit(const pwj_emitter *emitter, LLVMValueRef x, pwj_dtype dtype) {
    if (dtype == PWJ_FLOAT32)
        return each_lane(emitter, "xor.b32 $0, $1, 0x80000000;", "=f,f", dtype, &x, 1);
    return each_lane(emitter, "xor.b64 $0, $1, 0x8000000000000000;", "=d,d", dtype, &x, 1);
}

/* ---- Integers -------------------------------------------------------------------------------- */

/* From 32 bits the conversion runs on the main pipeline; from fewer, on one a quarter as wide. */
static LLVMValueRef from_short_integer(const pwj_emitter *emitter, LLVMValueRef x, pwj_dtype from) {
    LLVMValueRef wide = LLVMBuildIntCast2(emitter->builder, x, pwj_vector_type(emitter, PWJ_INT32),
                                          pwj_dtype_in(from, PWJ_SIGNED_SET), "");
    return each_lane(emitter, "cvt.rn.f32.s32 $0, $1;", "=f,r", PWJ_FLOAT32, &wide, 1);
}

/* Left to itself, LLVM stores the low bytes straight from the wide register. If that holds a
 * float's bits, NVIDIA's assembler (13.0) then converts the float's value to an integer instead. */
static LLVMValueRef narrow_integer(const pwj_emitter *emitter, LLVMValueRef x, pwj_dtype from,
                                   pwj_dtype to) {
    if (pwj_dtype_bits(to) == 32)
        return each_lane(emitter, "cvt.u32.u64 $0, $1;", "=r,l", to, &x, 1);
    if (pwj_dtype_bits(from) == 64)
        x = each_lane(emitter, "cvt.u16.u64 $0, $1;", "=h,l", PWJ_UINT16, &x, 1);
    else if (pwj_dtype_bits(from) == 32)
        x = each_lane(emitter, "cvt.u16.u32 $0, $1;", "=h,r", PWJ_UINT16, &x, 1);
    else
        x = each_lane(emitter, "cvt.u16.u16 $0, $1;", "=h,h", PWJ_UINT16, &x, 1);
    return LLVMBuildTrunc(emitter->builder, x, pwj_vector_type(emitter, to), "");
}

/* Whether LLVM could make a 16-bit `neg` or `abs` of it. The assembler (13.0) does not wrap those,
 * so that the negation of -32768 then compares, shifts and widens as 32768. */
static bool may_negate_16_bits(pwj_op op, pwj_dtype dtype) {
    return (dtype == PWJ_INT16 || dtype == PWJ_UINT16) &&
           (op == PWJ_OP_NEG || op == PWJ_OP_ABS || op == PWJ_OP_ADD || op == PWJ_OP_SUB ||
            op == PWJ_OP_MUL || op == PWJ_OP_QUOTIENT);
}

static LLVMValueRef in_32_bits(pwj_emitter *emitter, pwj_op op, pwj_dtype dtype,
                               const LLVMValueRef *operands) {
    const bool is_signed = dtype == PWJ_INT16;
    const pwj_node wide = {.op = op, .dtype = is_signed ? PWJ_INT32 : PWJ_UINT32};
    LLVMValueRef widened[3] = {0};
    for (unsigned i = 0; i < pwj_ops[op].arity; i++)
        widened[i] = LLVMBuildIntCast2(emitter->builder, operands[i],
                                       pwj_vector_type(emitter, wide.dtype), is_signed, "");
    return narrow_integer(emitter, pwj_emit_primitive(emitter, &wide, wide.dtype, widened),
                          wide.dtype, dtype);
}

static LLVMValueRef convert(const pwj_emitter *emitter, LLVMValueRef x, pwj_dtype from,
                            pwj_dtype to) {
    if (!pwj_dtype_in(from, PWJ_INTEGER_SET))
        return NULL;
    if (to == PWJ_FLOAT32 && pwj_dtype_bits(from) < 32)
        return from_short_integer(emitter, x, from);
    if (pwj_dtype_in(to, PWJ_INTEGER_SET) && pwj_dtype_bits(to) < pwj_dtype_bits(from))
        return narrow_integer(emitter, x, from, to);
    return NULL;
}

/* Emits the fast path of div.rn and rcp.rn, for operands known to be in range. Their own test of
 * the range is a branch in each lane, which keeps the lanes from overlapping. */
static LLVMValueRef quotient_in_range(const pwj_emitter *emitter, const LLVMValueRef *operands) {
#define RECIPROCAL                                                       \
    "{ .reg .f32 n, r, e, q; neg.f32 n, $2; rcp.approx.ftz.f32 r, $2;\n" \
    "fma.rn.f32 e, n, r, 0f3F800000; fma.rn.f32 r, r, e, r;\n"
    static const char reciprocal[] = RECIPROCAL "mov.f32 $0, r; }";
    /* The remainder is negated, so that a zero keeps its sign. */
    static const char quotient[] =
        RECIPROCAL "mul.rn.f32 q, $1, r; neg.f32 n, $1; fma.rn.f32 e, $2, q, n; neg.f32 r, r;\n"
                   "fma.rn.f32 $0, r, e, q; }";
#undef RECIPROCAL
    LLVMValueRef one = pwj_vector_constant(emitter, PWJ_FLOAT32, pwj_word_of_real(PWJ_FLOAT32, 1));
    return each_lane(emitter, operands[0] == one ? reciprocal : quotient, "=f,f,f", PWJ_FLOAT32,
                     operands, 2);
}

/* The same for float64, step for step as the assembler has it, down to the estimate's last bit. */
static LLVMValueRef wide_quotient_in_range(const pwj_emitter *emitter,
                                           const LLVMValueRef *operands) {
    static const char quotient[] =
        "{ .reg .f64 n, r, e, q; .reg .b32 low, high; neg.f64 n, $2; rcp.approx.ftz.f64 r, $2;\n"
        "mov.b64 {low, high}, r; mov.b32 low, 1; mov.b64 r, {low, high};\n"
        "fma.rn.f64 e, n, r, 0d3FF0000000000000; fma.rn.f64 e, e, e, e; fma.rn.f64 r, r, e, r;\n"
        "fma.rn.f64 e, n, r, 0d3FF0000000000000; fma.rn.f64 r, r, e, r;\n"
        "mul.rn.f64 q, $1, r; neg.f64 n, $1; fma.rn.f64 e, $2, q, n; neg.f64 r, r;\n"
        "fma.rn.f64 $0, r, e, q; }";
    return each_lane(emitter, quotient, "=d,d,d", PWJ_FLOAT64, operands, 2);
}

/* The fast path of sqrt.rn. */
static LLVMValueRef root_in_range(const pwj_emitter *emitter, LLVMValueRef x) {
    static const char root[] =
        "{ .reg .f32 r, s, e; rsqrt.approx.ftz.f32 r, $1; mul.rn.f32 s, $1, r;\n"
        "mul.rn.f32 r, r, 0f3F000000; neg.f32 e, s; fma.rn.f32 e, e, s, $1;\n"
        "fma.rn.f32 $0, e, r, s; }";
    return each_lane(emitter, root, "=f,f", PWJ_FLOAT32, &x, 1);
}

/* ---- The architecture's hooks ----------------------------------------------------------------
 */

LLVMValueRef pwj_nvptx_primitive(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                                 const LLVMValueRef *operands) {
    /* None flushes subnormals, which costs each about three instructions. */
    static const char *const approximations[PWJ_PRIMITIVE_COUNT] = {
        [PWJ_OP_FAST_DIV] = "div.full.f32 $0, $1, $2;",
        [PWJ_OP_FAST_SQRT] = "sqrt.approx.f32 $0, $1;",
        [PWJ_OP_FAST_RSQRT] = "rsqrt.approx.f32 $0, $1;",
        [PWJ_OP_FAST_EXP2] = "ex2.approx.f32 $0, $1;",
        [PWJ_OP_FAST_LOG2] = "lg2.approx.f32 $0, $1;",
        [PWJ_OP_FAST_SIN] = "sin.approx.f32 $0, $1;",
        [PWJ_OP_FAST_COS] = "cos.approx.f32 $0, $1;",
        [PWJ_OP_FAST_TANH] = "tanh.approx.f32 $0, $1;",
    };
    const pwj_op op = node->op;
    const unsigned arity = pwj_ops[op].arity;
    LLVMValueRef x = operands[0];
    if (approximations[op])
        return each_lane(emitter, approximations[op], arity == 1 ? "=f,f" : "=f,f,f", PWJ_FLOAT32,
                         operands, arity);
    if (op == PWJ_OP_TAME_DIV)
        return dtype == PWJ_FLOAT32 ? quotient_in_range(emitter, operands)
                                    : wide_quotient_in_range(emitter, operands);
    if (op == PWJ_OP_COPYSIGN && dtype == PWJ_FLOAT32)
        return copy_sign(emitter, operands);
    if (op == PWJ_OP_TAME_SQRT && dtype == PWJ_FLOAT32)
        return root_in_range(emitter, x);
    if (op == PWJ_OP_CONVERT)
        return convert(emitter, x, dtype, node->dtype);
    if (may_negate_16_bits(op, dtype))
        return in_32_bits(emitter, op, dtype, operands);
    if (op == PWJ_OP_NEG && pwj_dtype_in(dtype, PWJ_FLOAT_SET) && shows_its_sign(emitter, node))
        return flip_sign_bit(emitter, x, dtype);
    if (op == PWJ_OP_FROM_BFLOAT16) /* which nvptx_narrow.c replaces */
        return widened(emitter, x, LLVMBFloatTypeInContext(emitter->context));
    if (op == PWJ_OP_FROM_FLOAT16)
        return with_stored_sign(emitter, node, x, from_float16(emitter, x));
    if (op == PWJ_OP_FROM_FLOAT8_E4M3FN)
        return with_stored_sign(emitter, node, x, from_float8_e4m3fn(emitter, x));
    if (op == PWJ_OP_FROM_FLOAT8_E5M2)
        return with_stored_sign(emitter, node, x, from_float8_e5m2(emitter, x));
    if (op == PWJ_OP_TO_FLOAT8_E4M3FN)
        return to_float8(emitter, "cvt.rn.satfinite.e4m3x2.f32 $0, $1, $2;", x);
    if (op == PWJ_OP_TO_FLOAT8_E5M2)
        return to_float8_e5m2(emitter, x);
    return NULL;
}

/* LLVM would turn an `or` of comparisons into a comparison of a maximum, and that of two float64
 * takes six instructions. */
LLVMValueRef pwj_nvptx_any_lane(pwj_emitter *emitter, LLVMValueRef mask) {
    LLVMValueRef any = pwj_emit_lane(emitter, mask, 0);
    for (unsigned lane = 1; lane < emitter->lanes; lane++) {
        LLVMValueRef pair[] = {any, pwj_emit_lane(emitter, mask, lane)};
        any = instruction(emitter, "or.pred $0, $1, $2;", "=b,b,b", PWJ_BOOL, pair, 2);
    }
    return any;
}
