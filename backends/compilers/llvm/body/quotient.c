/* Divides integers as floats. If the float has more digits than the integers, their quotient cannot
 * round up to a whole number, so truncating it is exact. No float has enough digits for every
 * 64-bit integer. But most are indices and counts, which float64 holds, so each vector is
 * tested. */
#include "backends/compilers/llvm/body/quotient.h"

#include "backends/targets/block.h"

/* 1.5 * 2^52: in float64 values near this one, the low bits count in ones. */
static const uint64_t pivot = UINT64_C(0x4338000000000000);
enum { SMALL_BITS = 51 };

static LLVMValueRef apply(pwj_emitter *emitter, pwj_op op, pwj_dtype from, pwj_dtype to,
                          LLVMValueRef a, LLVMValueRef b) {
    const pwj_node node = {.op = (uint8_t)op, .dtype = (uint8_t)to};
    return pwj_emit_primitive(emitter, &node, from, (LLVMValueRef[]){a, b, NULL});
}

static LLVMValueRef divide_narrow(pwj_emitter *emitter, pwj_dtype dtype, LLVMValueRef a,
                                  LLVMValueRef b) {
    const pwj_dtype real = pwj_dtype_bits(dtype) == 32 ? PWJ_FLOAT64 : PWJ_FLOAT32;
    LLVMValueRef x = apply(emitter, PWJ_OP_CONVERT, dtype, real, a, NULL);
    LLVMValueRef y = apply(emitter, PWJ_OP_CONVERT, dtype, real, b, NULL);
    return apply(emitter, PWJ_OP_CONVERT, real, dtype, LLVMBuildFDiv(emitter->builder, x, y, ""),
                 NULL);
}

/* These two convert through the pivot, since only AVX-512 has instructions for it. */
static LLVMValueRef small_to_float(const pwj_emitter *emitter, LLVMValueRef x) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef bits =
        LLVMBuildAdd(builder, x, pwj_vector_constant(emitter, PWJ_INT64, pivot), "");
    LLVMValueRef sum = LLVMBuildBitCast(builder, bits, pwj_vector_type(emitter, PWJ_FLOAT64), "");
    return LLVMBuildFSub(builder, sum, pwj_vector_constant(emitter, PWJ_FLOAT64, pivot), "");
}

static LLVMValueRef small_to_integer(const pwj_emitter *emitter, LLVMValueRef x) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef sum =
        LLVMBuildFAdd(builder, x, pwj_vector_constant(emitter, PWJ_FLOAT64, pivot), "");
    LLVMValueRef bits = LLVMBuildBitCast(builder, sum, pwj_vector_type(emitter, PWJ_INT64), "");
    return LLVMBuildSub(builder, bits, pwj_vector_constant(emitter, PWJ_INT64, pivot), "");
}

/* Of each four lanes, the first two or the last two, as float64. Only AVX-512 converts uint32 in
 * one step, so each is given the upper word of 2^52, which takes no shuffle wider than 16 bytes. */
static LLVMValueRef pairs_as_floats(const pwj_emitter *half, LLVMValueRef x, unsigned which) {
    const uint64_t origin = UINT64_C(0x4330000000000000);
    const unsigned lanes = 2 * half->lanes;
    unsigned indices[PWJ_MAX_LANES];
    for (unsigned i = 0; i < lanes; i++)
        indices[i] = i / 4 * 4 + 2 * which + i % 4 / 2 + i % 2 * lanes;
    LLVMValueRef upper = LLVMConstBitCast(
        pwj_vector_constant(half, PWJ_UINT64, origin | origin >> 32), LLVMTypeOf(x));
    LLVMValueRef sum =
        LLVMBuildBitCast(half->builder, pwj_emit_shuffle(half, x, upper, indices, lanes),
                         pwj_vector_type(half, PWJ_FLOAT64), "");
    return LLVMBuildFSub(half->builder, sum, pwj_vector_constant(half, PWJ_FLOAT64, origin), "");
}

static LLVMValueRef divide_uint32(const pwj_emitter *emitter, LLVMValueRef a, LLVMValueRef b) {
    pwj_emitter half = *emitter;
    half.lanes /= 2;
    LLVMValueRef sums[2];
    for (unsigned which = 0; which < 2; which++) {
        LLVMValueRef x = pairs_as_floats(&half, a, which), y = pairs_as_floats(&half, b, which);
        LLVMValueRef whole = apply(&half, PWJ_OP_TRUNC, PWJ_FLOAT64, PWJ_FLOAT64,
                                   LLVMBuildFDiv(half.builder, x, y, ""), NULL);
        sums[which] = LLVMBuildBitCast(
            half.builder,
            LLVMBuildFAdd(half.builder, whole, pwj_vector_constant(&half, PWJ_FLOAT64, pivot), ""),
            LLVMTypeOf(a), "");
    }
    unsigned indices[PWJ_MAX_LANES];
    for (unsigned i = 0; i < emitter->lanes; i++)
        indices[i] = i / 4 * 4 + i % 2 * 2 + i % 4 / 2 * emitter->lanes;
    return pwj_emit_shuffle(emitter, sums[0], sums[1], indices, emitter->lanes);
}

/* Whether any operand needs more than SMALL_BITS bits, its sign included. */
static LLVMValueRef any_is_large(pwj_emitter *emitter, pwj_dtype dtype, LLVMValueRef a,
                                 LLVMValueRef b) {
    LLVMBuilderRef builder = emitter->builder;
    const uint64_t range = (uint64_t)1 << SMALL_BITS;
    LLVMValueRef offset = pwj_vector_constant(emitter, dtype, dtype == PWJ_INT64 ? range / 2 : 0);
    LLVMValueRef first = LLVMBuildAdd(builder, a, offset, "");
    LLVMValueRef both = LLVMBuildOr(builder, first, LLVMBuildAdd(builder, b, offset, ""), "");
    LLVMValueRef high =
        LLVMBuildAnd(builder, both, pwj_vector_constant(emitter, dtype, -range), "");
    LLVMValueRef zero = pwj_vector_constant(emitter, dtype, 0);
    return emitter->architecture->any_lane(emitter,
                                           apply(emitter, PWJ_OP_NE, dtype, PWJ_BOOL, high, zero));
}

static LLVMValueRef divide_wide(pwj_emitter *emitter, pwj_dtype dtype, LLVMValueRef a,
                                LLVMValueRef b) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMBasicBlockRef small = pwj_add_block(emitter, "small");
    LLVMBasicBlockRef large = pwj_add_block(emitter, "large");
    LLVMBasicBlockRef after = pwj_add_block(emitter, "divided");
    pwj_emit_rare_branch(emitter, any_is_large(emitter, dtype, a, b), large, small);

    LLVMPositionBuilderAtEnd(builder, small);
    LLVMValueRef x = small_to_float(emitter, a);
    LLVMValueRef ratio = LLVMBuildFDiv(builder, x, small_to_float(emitter, b), "");
    LLVMValueRef quick = small_to_integer(
        emitter, apply(emitter, PWJ_OP_TRUNC, PWJ_FLOAT64, PWJ_FLOAT64, ratio, NULL));
    LLVMBuildBr(builder, after);

    LLVMPositionBuilderAtEnd(builder, large);
    LLVMValueRef slow = LLVMBuildBinOp(builder, dtype == PWJ_INT64 ? LLVMSDiv : LLVMUDiv, a, b, "");
    LLVMBuildBr(builder, after);

    LLVMPositionBuilderAtEnd(builder, after);
    LLVMValueRef quotient = pwj_emit_phi(emitter, quick, small);
    pwj_add_incoming(quotient, slow, large);
    return quotient;
}

LLVMValueRef pwj_emit_quotient(pwj_emitter *emitter, pwj_dtype dtype, const LLVMValueRef *operands,
                               bool can_truncate) {
    /* LLVM multiplies in place of dividing by a constant. */
    if (LLVMIsConstant(operands[1]))
        return NULL;
    if (dtype == PWJ_UINT32 && can_truncate && emitter->lanes >= 4)
        return divide_uint32(emitter, operands[0], operands[1]);
    if (pwj_dtype_bits(dtype) < 64)
        return divide_narrow(emitter, dtype, operands[0], operands[1]);
    return can_truncate ? divide_wide(emitter, dtype, operands[0], operands[1]) : NULL;
}

LLVMValueRef pwj_emit_high_product(const pwj_emitter *emitter, const LLVMValueRef *operands) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef half = pwj_vector_constant(emitter, PWJ_UINT64, 32);
    LLVMValueRef mask = pwj_vector_constant(emitter, PWJ_UINT64, UINT32_MAX);
    LLVMValueRef low[2], high[2];
    for (unsigned i = 0; i < 2; i++) {
        low[i] = LLVMBuildAnd(builder, operands[i], mask, "");
        high[i] = LLVMBuildLShr(builder, operands[i], half, "");
    }
    LLVMValueRef carry =
        LLVMBuildLShr(builder, LLVMBuildMul(builder, low[0], low[1], ""), half, "");
    LLVMValueRef first =
        LLVMBuildAdd(builder, LLVMBuildMul(builder, high[0], low[1], ""), carry, "");
    LLVMValueRef second = LLVMBuildAdd(builder, LLVMBuildMul(builder, low[0], high[1], ""),
                                       LLVMBuildAnd(builder, first, mask, ""), "");
    LLVMValueRef carries = LLVMBuildAdd(builder, LLVMBuildLShr(builder, first, half, ""),
                                        LLVMBuildLShr(builder, second, half, ""), "");
    return LLVMBuildAdd(builder, LLVMBuildMul(builder, high[0], high[1], ""), carries, "");
}
