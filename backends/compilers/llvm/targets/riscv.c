/* RISC-V with V. Vectors keep their fixed lengths, which LLVM maps onto groups of registers, and
 * masks are vectors of bits, as in the hardware.
 *
 * The conversions that truncate (vfcvt.rtz and its kin) are never used: they crash qemu 7.2, and
 * that is what this target is tested on. */
#include "backends/compilers/llvm/body/masks.h"
#include "backends/compilers/llvm/vector/frame.h"

#include <llvm-c/Target.h>

#include <stdio.h>

static void initialize(void) {
    LLVMInitializeRISCVTargetInfo();
    LLVMInitializeRISCVTarget();
    LLVMInitializeRISCVTargetMC();
    LLVMInitializeRISCVAsmPrinter();
}

/* With D among the features, the calling convention is Linux's, lp64d. */
static void describe(const pwj_emitter *emitter, pwj_llvm_machine *machine) {
    (void)snprintf(machine->processor, sizeof machine->processor, "generic-rv64");
    (void)snprintf(machine->features, sizeof machine->features, "+m,+a,+f,+d,+c,+v,+zvl%ub,-relax",
                   8 * pwj_target_register_bytes(emitter->target));
}

static void emit_kernel(pwj_emitter *emitter) {
    emitter->register_bytes = pwj_target_register_bytes(emitter->target);
    pwj_emit_block_kernel(emitter);
}

static LLVMValueRef apply(pwj_emitter *emitter, pwj_op op, pwj_dtype dtype, LLVMValueRef a,
                          LLVMValueRef b) {
    const pwj_node node = {.op = (uint8_t)op, .dtype = (uint8_t)dtype};
    return pwj_emit_primitive(emitter, &node, dtype, (LLVMValueRef[]){a, b, NULL});
}

static LLVMValueRef truncate_float(pwj_emitter *emitter, pwj_dtype dtype, LLVMValueRef x) {
    LLVMValueRef magnitude = apply(emitter, PWJ_OP_ABS, dtype, x, NULL);
    return apply(emitter, PWJ_OP_COPYSIGN, dtype,
                 apply(emitter, PWJ_OP_FLOOR, dtype, magnitude, NULL), x);
}

/* Rounds to a signed integer that holds the result. The upper half of uint64 is taken as the
 * negative numbers that have the same bits. */
static LLVMValueRef to_integer(pwj_emitter *emitter, pwj_dtype from, pwj_dtype to, LLVMValueRef x) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef whole = truncate_float(emitter, from, x);
    if (to == PWJ_UINT64) {
        LLVMValueRef half =
            pwj_emit_splat(emitter, LLVMConstReal(pwj_scalar_type(emitter, from), 0x1p63));
        LLVMValueRef wrapped =
            LLVMBuildFSub(builder, LLVMBuildFSub(builder, whole, half, ""), half, "");
        whole = LLVMBuildSelect(builder, LLVMBuildFCmp(builder, LLVMRealOLT, whole, half, ""),
                                whole, wrapped, "");
    }
    const bool is_wide = to == PWJ_UINT32 || pwj_dtype_bits(to) == 64;
    LLVMValueRef rounded =
        pwj_emit_intrinsic(emitter, "llvm.lrint",
                           pwj_vector_type(emitter, is_wide ? PWJ_INT64 : PWJ_INT32), &whole, 1);
    return LLVMBuildIntCast2(builder, LLVMBuildFreeze(builder, rounded, ""),
                             pwj_vector_type(emitter, to), true, "");
}

static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    if (node->op == PWJ_OP_TRUNC)
        return truncate_float(emitter, dtype, operands[0]);
    if (node->op == PWJ_OP_CONVERT && pwj_dtype_is_machine_float(dtype) &&
        !pwj_dtype_is_machine_float(node->dtype))
        return to_integer(emitter, dtype, node->dtype, operands[0]);
    return NULL;
}

static LLVMValueRef any_lane(pwj_emitter *emitter, LLVMValueRef mask) {
    return pwj_emit_reduction(emitter, "llvm.vector.reduce.or", mask);
}

const pwj_llvm_architecture pwj_llvm_riscv = {
    .triple = "riscv64-unknown-linux-gnu",
    .initialize = initialize,
    .describe = describe,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = any_lane,
};
