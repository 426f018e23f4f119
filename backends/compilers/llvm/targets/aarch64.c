/* AArch64 with NEON, whose instructions match nearly every primitive as it is defined. */
#include "backends/targets/aarch64.h"
#include "backends/compilers/llvm/body/masks.h"
#include "backends/compilers/llvm/body/quotient.h"
#include "backends/compilers/llvm/vector/frame.h"
#include "backends/targets/block.h"

#include <llvm-c/Target.h>

#include <stdio.h>

static void initialize(void) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
}

static void describe(const pwj_emitter *emitter, pwj_llvm_machine *machine) {
    (void)snprintf(machine->processor, sizeof machine->processor, "generic");
    (void)snprintf(machine->features, sizeof machine->features, "+neon%s",
                   emitter->target->features & PWJ_AARCH64_BF16 ? ",+bf16" : "");
}

static void emit_kernel(pwj_emitter *emitter) {
    emitter->register_bytes = pwj_target_register_bytes(emitter->target);
    emitter->mask_dtype = pwj_block_working_dtype(emitter->program);
    pwj_emit_block_kernel(emitter);
}

/* NEON divides no integers. */
static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    return node->op == PWJ_OP_QUOTIENT ? pwj_emit_quotient(emitter, dtype, operands, true) : NULL;
}

/* No instruction gathers the lanes' signs, but one finds the largest of a register's words. */
static LLVMValueRef any_lane(pwj_emitter *emitter, LLVMValueRef mask) {
    LLVMTypeRef word = pwj_scalar_type(emitter, PWJ_UINT32);
    mask = pwj_emit_or_of_registers(emitter, mask);
    const unsigned bits = LLVMGetVectorSize(LLVMTypeOf(mask)) * pwj_dtype_bits(emitter->mask_dtype);
    LLVMValueRef words =
        LLVMBuildBitCast(emitter->builder, mask, LLVMVectorType(word, bits / 32), "");
    return LLVMBuildIsNotNull(emitter->builder,
                              pwj_emit_reduction(emitter, "llvm.vector.reduce.umax", words), "");
}

const pwj_llvm_architecture pwj_llvm_aarch64 = {
    .triple = "aarch64-unknown-linux-gnu",
    .initialize = initialize,
    .describe = describe,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = any_lane,
};
