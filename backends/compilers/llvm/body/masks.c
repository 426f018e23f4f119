/* Without mask registers, a comparison gives lanes of all ones or all zeros, and a select reads the
 * same. LLVM keeps a vector of i1 that way only within one register and one block: beyond them it
 * packs the lanes and unpacks them again, at up to five instructions a use. So here a bool is an
 * integer vector, and is an i1 only for a moment, a register at a time. */
#include "backends/compilers/llvm/body/masks.h"

#include "backends/targets/block.h"
#include "base/extremes.h"

#include <string.h>

/* Reuses the comparison if it is at hand, so that LLVM still recognises a minimum or a maximum. */
static LLVMValueRef to_bits(const pwj_emitter *emitter, LLVMValueRef mask) {
    if (LLVMIsASExtInst(mask) &&
        LLVMGetInstructionParent(mask) == LLVMGetInsertBlock(emitter->builder))
        return LLVMGetOperand(mask, 0);
    return LLVMBuildICmp(emitter->builder, LLVMIntSLT, mask, LLVMConstNull(LLVMTypeOf(mask)), "");
}

static LLVMValueRef emit_by_register(const pwj_emitter *emitter, const pwj_node *node,
                                     pwj_dtype dtype, const LLVMValueRef *operands) {
    const unsigned size =
        (unsigned)pwj_larger(pwj_dtypes[emitter->mask_dtype].size,
                             pwj_larger(pwj_dtypes[dtype].size, pwj_dtypes[node->dtype].size));
    pwj_emitter piece = *emitter;
    piece.mask_dtype = PWJ_NO_DTYPE;
    if (piece.lanes > emitter->register_bytes / size)
        piece.lanes = emitter->register_bytes / size;

    const unsigned count = emitter->lanes / piece.lanes;
    LLVMValueRef results[PWJ_MAX_LANES];
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef slices[3] = {0};
        for (unsigned k = 0; k < pwj_ops[node->op].arity; k++)
            slices[k] = pwj_emit_slice(emitter, operands[k], i * piece.lanes, 1, piece.lanes);
        if (node->op == PWJ_OP_SELECT || dtype == PWJ_BOOL)
            slices[0] = to_bits(emitter, slices[0]);
        results[i] = pwj_emit_primitive(&piece, node, dtype, slices);
        if (node->dtype == PWJ_BOOL)
            results[i] = LLVMBuildSExt(emitter->builder, results[i],
                                       pwj_vector_type(&piece, emitter->mask_dtype), "");
    }
    return pwj_emit_join(emitter, results, count);
}

LLVMValueRef pwj_emit_on_masks(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                               const LLVMValueRef *operands) {
    if (dtype != PWJ_BOOL || node->dtype != PWJ_BOOL)
        return emit_by_register(emitter, node, dtype, operands);

    /* From bools to a bool, the same operation on the integers serves. */
    pwj_node on_integers = {.op = node->op, .dtype = (uint8_t)emitter->mask_dtype};
    if (node->op == PWJ_OP_EQ || node->op == PWJ_OP_NE)
        on_integers.op = PWJ_OP_XOR;
    LLVMValueRef mask = pwj_emit_primitive(emitter, &on_integers, emitter->mask_dtype, operands);
    return node->op == PWJ_OP_EQ ? LLVMBuildNot(emitter->builder, mask, "") : mask;
}

LLVMValueRef pwj_emit_or_of_registers(const pwj_emitter *emitter, LLVMValueRef mask) {
    LLVMBuilderRef builder = emitter->builder;
    const unsigned size = emitter->mask_dtype ? pwj_dtypes[emitter->mask_dtype].size : 4;
    unsigned lanes = emitter->lanes;
    while (lanes > emitter->register_bytes / size) {
        lanes /= 2;
        mask = LLVMBuildOr(builder, pwj_emit_slice(emitter, mask, 0, 1, lanes),
                           pwj_emit_slice(emitter, mask, lanes, 1, lanes), "");
    }
    return mask;
}

LLVMValueRef pwj_emit_reduction(const pwj_emitter *emitter, const char *name, LLVMValueRef vector) {
    LLVMTypeRef type = LLVMTypeOf(vector);
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(
        emitter->module, LLVMLookupIntrinsicID(name, strlen(name)), &type, 1);
    return LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(function), function, &vector, 1,
                          "");
}

/* A single instruction gathers a register's lanes into a word. */
LLVMValueRef pwj_emit_any_lane(pwj_emitter *emitter, LLVMValueRef mask) {
    LLVMBuilderRef builder = emitter->builder;
    mask = pwj_emit_or_of_registers(emitter, mask);
    const unsigned lanes = LLVMGetVectorSize(LLVMTypeOf(mask));
    LLVMValueRef bits = emitter->mask_dtype ? to_bits(emitter, mask) : mask;
    LLVMTypeRef word = LLVMIntTypeInContext(emitter->context, lanes);
    return LLVMBuildIsNotNull(builder, LLVMBuildBitCast(builder, bits, word, ""), "");
}
