/* Computes on pairs of 16-bit floats where that gives the bits that float32 would:
 *
 *     bfloat16(float32(a) * float32(b))     one mul.rn.bf16x2 for two lanes, and no conversion
 *     maximum(float32(a), float32(b))       one max.NaN.bf16x2, widened only if that is needed
 *
 * float32 has at least twice the digits of either format and two more, so rounding a sum or a
 * product first to float32 changes nothing. Nor does it where a product of bfloat16 is too small
 * for float32 to hold, since that rounds to zero both ways.
 *
 * This rewrites the finished IR, in which a reduction's steps look like any other operation. */
#include "backends/compilers/llvm/targets/nvptx.h"

#include "backends/compilers/llvm/body/lanes.h"
#include "backends/targets/nvidia.h"

#include <string.h>

enum { MOST_DEPTH = 4 };

static bool is_call_of(LLVMValueRef value, const char *intrinsic) {
    return LLVMIsAIntrinsicInst(value) && LLVMGetIntrinsicID(LLVMGetCalledValue(value)) ==
                                              LLVMLookupIntrinsicID(intrinsic, strlen(intrinsic));
}

/* The name of the intrinsic, if the value is a maximum or a minimum. */
static const char *extreme_of(LLVMValueRef value) {
    return is_call_of(value, "llvm.maximum")   ? "llvm.maximum"
           : is_call_of(value, "llvm.minimum") ? "llvm.minimum"
                                               : NULL;
}

static unsigned lanes_of(LLVMValueRef vector) {
    return LLVMGetVectorSize(LLVMTypeOf(vector));
}

static LLVMTypeRef element_of(LLVMValueRef vector) {
    return LLVMGetElementType(LLVMTypeOf(vector));
}

static bool holds(LLVMValueRef value, LLVMTypeKind kind) {
    return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind &&
           LLVMGetTypeKind(element_of(value)) == kind;
}

/* ---- Arithmetic ------------------------------------------------------------------------------ */

static LLVMValueRef reshuffle(const pwj_emitter *emitter, LLVMValueRef shuffle, LLVMValueRef first,
                              LLVMValueRef second) {
    unsigned *indices = PWJ_NEW(emitter->arena, unsigned, lanes_of(shuffle));
    for (unsigned i = 0; i < lanes_of(shuffle); i++)
        indices[i] = (unsigned)LLVMGetMaskValue(shuffle, i);
    return pwj_emit_shuffle(emitter, first, second, indices, lanes_of(shuffle));
}

/* Returns a vector of float32 as one of `narrow`, or NULL unless that is known to lose nothing. */
static LLVMValueRef narrowed(const pwj_emitter *emitter, LLVMValueRef wide, LLVMTypeRef narrow,
                             unsigned depth) {
    LLVMBuilderRef builder = emitter->builder;
    if (LLVMIsConstant(wide)) {
        LLVMValueRef value =
            LLVMBuildFPTrunc(builder, wide, LLVMVectorType(narrow, lanes_of(wide)), "");
        return LLVMBuildFPExt(builder, value, LLVMTypeOf(wide), "") == wide ? value : NULL;
    }
    if (LLVMIsAFPExtInst(wide))
        return element_of(LLVMGetOperand(wide, 0)) == narrow ? LLVMGetOperand(wide, 0) : NULL;
    const bool is_select = LLVMIsASelectInst(wide), is_abs = is_call_of(wide, "llvm.fabs");
    if (depth == MOST_DEPTH || !(is_select || is_abs || LLVMIsAShuffleVectorInst(wide)))
        return NULL;
    LLVMValueRef a = narrowed(emitter, LLVMGetOperand(wide, is_select), narrow, depth + 1);
    if (a && is_abs)
        return pwj_emit_intrinsic(emitter, "llvm.fabs", LLVMTypeOf(a), &a, 1);
    LLVMValueRef b =
        a ? narrowed(emitter, LLVMGetOperand(wide, is_select + 1U), narrow, depth + 1) : NULL;
    if (!b)
        return NULL;
    return is_select ? LLVMBuildSelect(builder, LLVMGetOperand(wide, 0), a, b, "")
                     : reshuffle(emitter, wide, a, b);
}

static bool narrow_operands(const pwj_emitter *emitter, LLVMValueRef operation, LLVMTypeRef narrow,
                            LLVMValueRef *operands) {
    operands[0] = narrowed(emitter, LLVMGetOperand(operation, 0), narrow, 0);
    operands[1] = operands[0] ? narrowed(emitter, LLVMGetOperand(operation, 1), narrow, 0) : NULL;
    return operands[1] != NULL;
}

static LLVMValueRef pack_rounding(const pwj_emitter *emitter, LLVMValueRef rounding) {
    LLVMValueRef wide = LLVMGetOperand(rounding, 0), operands[2];
    const LLVMOpcode opcode = LLVMIsAInstruction(wide) ? LLVMGetInstructionOpcode(wide) : LLVMRet;
    if (opcode != LLVMFAdd && opcode != LLVMFSub && opcode != LLVMFMul)
        return narrowed(emitter, wide, element_of(rounding), 0);
    return narrow_operands(emitter, wide, element_of(rounding), operands)
               ? LLVMBuildBinOp(emitter->builder, opcode, operands[0], operands[1], "")
               : NULL;
}

static LLVMValueRef only_user(LLVMValueRef value) {
    LLVMUseRef use = LLVMIsConstant(value) ? NULL : LLVMGetFirstUse(value);
    return use && !LLVMGetNextUse(use) ? LLVMGetUser(use) : NULL;
}

/* Its result must be widened in turn, so it pays only if another conversion is saved. */
static LLVMValueRef pack_extreme(const pwj_emitter *emitter, LLVMValueRef call) {
    LLVMValueRef user = only_user(call), operands[2];
    if (!only_user(LLVMGetOperand(call, 0)) && !only_user(LLVMGetOperand(call, 1)) &&
        !(user && (extreme_of(user) || LLVMIsAFPTruncInst(user) || LLVMIsASelectInst(user))))
        return NULL;
    if (!narrow_operands(emitter, call, LLVMBFloatTypeInContext(emitter->context), operands) &&
        !narrow_operands(emitter, call, LLVMHalfTypeInContext(emitter->context), operands))
        return NULL;
    return LLVMBuildFPExt(
        emitter->builder,
        pwj_emit_intrinsic(emitter, extreme_of(call), LLVMTypeOf(operands[0]), operands, 2),
        LLVMTypeOf(call), "");
}

static LLVMValueRef pack(const pwj_emitter *emitter, LLVMValueRef instruction) {
    if (LLVMIsAFPTruncInst(instruction) && holds(LLVMGetOperand(instruction, 0), LLVMFloatTypeKind))
        return pack_rounding(emitter, instruction);
    if (extreme_of(instruction) && holds(instruction, LLVMFloatTypeKind) &&
        lanes_of(instruction) > 1)
        return pack_extreme(emitter, instruction);
    return NULL;
}

/* ---- Widening bfloat16 ----------------------------------------------------------------------- */

static bool is_only_widened(LLVMValueRef narrow) {
    for (LLVMUseRef use = LLVMGetFirstUse(narrow); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (!LLVMIsAFPExtInst(user) && !(LLVMIsABitCastInst(user) && is_only_widened(user)))
            return false;
    }
    return true;
}

/* Packed above a zero, a bfloat16 is already its float32. */
static LLVMValueRef round_in_place(const pwj_emitter *emitter, LLVMValueRef wide) {
    LLVMTypeRef single = element_of(wide), type = LLVMFunctionType(single, &single, 1, false);
    static const char text[] =
        "{ .reg .b32 t; cvt.rn.bf16x2.f32 t, $1, 0f00000000; mov.b32 $0, t; }";
    return pwj_emit_lane_by_lane(emitter, type, pwj_nvptx_assembly(type, text, "=f,f"), &wide);
}

/* A pair shares a register, so one is a shift away and the other a mask. */
static LLVMValueRef spread(const pwj_emitter *emitter, LLVMValueRef narrow) {
    LLVMBuilderRef builder = emitter->builder;
    if (emitter->lanes == 1) {
        LLVMValueRef bits =
            LLVMBuildBitCast(builder, narrow, pwj_vector_type(emitter, PWJ_UINT16), "");
        return LLVMBuildShl(builder,
                            LLVMBuildZExt(builder, bits, pwj_vector_type(emitter, PWJ_UINT32), ""),
                            pwj_vector_constant(emitter, PWJ_UINT32, 16), "");
    }
    pwj_emitter pairs = *emitter;
    pairs.lanes /= 2;
    LLVMValueRef words = LLVMBuildBitCast(builder, narrow, pwj_vector_type(&pairs, PWJ_UINT32), "");
    LLVMValueRef even =
        LLVMBuildShl(builder, words, pwj_vector_constant(&pairs, PWJ_UINT32, 16), "");
    LLVMValueRef odd =
        LLVMBuildAnd(builder, words, pwj_vector_constant(&pairs, PWJ_UINT32, 0xffff0000), "");
    unsigned *order = PWJ_NEW(emitter->arena, unsigned, emitter->lanes);
    for (unsigned lane = 0; lane < emitter->lanes; lane++)
        order[lane] = lane / 2 + lane % 2 * pairs.lanes;
    return pwj_emit_shuffle(emitter, even, odd, order, emitter->lanes);
}

static LLVMValueRef widen(const pwj_emitter *emitter, LLVMValueRef instruction) {
    if (!LLVMIsAFPExtInst(instruction) ||
        !holds(LLVMGetOperand(instruction, 0), LLVMBFloatTypeKind))
        return NULL;
    pwj_emitter own = *emitter;
    own.lanes = lanes_of(instruction);
    LLVMValueRef narrow = LLVMGetOperand(instruction, 0), source = narrow;
    while (LLVMIsABitCastInst(source))
        source = LLVMGetOperand(source, 0);
    if (LLVMIsAFPTruncInst(source) && holds(source, LLVMBFloatTypeKind) && is_only_widened(source))
        return round_in_place(&own, LLVMGetOperand(source, 0));
    return LLVMBuildBitCast(own.builder, spread(&own, narrow), LLVMTypeOf(instruction), "");
}

/* ---- The pass -------------------------------------------------------------------------------- */

static void rewrite(const pwj_emitter *emitter, LLVMValueRef function,
                    LLVMValueRef (*replacement_of)(const pwj_emitter *, LLVMValueRef)) {
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
        for (LLVMValueRef i = LLVMGetFirstInstruction(b), next; i; i = next) {
            next = LLVMGetNextInstruction(i);
            LLVMPositionBuilderBefore(emitter->builder, i);
            LLVMValueRef replacement = replacement_of(emitter, i);
            if (replacement) {
                LLVMReplaceAllUsesWith(i, replacement);
                LLVMInstructionEraseFromParent(i);
            }
        }
}

void pwj_nvptx_pack_narrow_floats(const pwj_emitter *emitter) {
    for (LLVMValueRef f = LLVMGetFirstFunction(emitter->module); f; f = LLVMGetNextFunction(f)) {
        if (emitter->target->generation >= PWJ_CUDA_AMPERE)
            rewrite(emitter, f, pack);
        rewrite(emitter, f, widen);
    }
}
