/* RISC-V with V. Vectors keep their fixed lengths, which LLVM maps onto groups of registers, and
 * masks are vectors of bits, as in the hardware. */
#include "backends/llvm/block.h"
#include "backends/llvm/masks.h"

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

static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    (void)emitter, (void)node, (void)dtype, (void)operands;
    return NULL;
}

static LLVMValueRef any_lane(pwj_emitter *emitter, LLVMValueRef mask) {
    return pwj_emit_reduction(emitter, "llvm.vector.reduce.or", mask);
}

const pwj_llvm_backend pwj_riscv_backend = {
    .triple = "riscv64-unknown-linux-gnu",
    .initialize = initialize,
    .describe = describe,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = any_lane,
};
