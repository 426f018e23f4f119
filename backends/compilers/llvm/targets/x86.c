/* x86-64: the primitives whose generic IR LLVM would run one lane at a time. */
#include "backends/targets/x86.h"
#include "backends/compilers/llvm/body/masks.h"
#include "backends/compilers/llvm/body/quotient.h"
#include "backends/compilers/llvm/vector/frame.h"
#include "backends/targets/block.h"

#include <llvm-c/Target.h>

#include <stdio.h>

static void initialize(void) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
}

static void describe(const pwj_emitter *emitter, pwj_llvm_machine *machine) {
    const pwj_target *target = emitter->target;
    (void)snprintf(machine->processor, sizeof machine->processor, "%s", target->name);
    (void)snprintf(machine->features, sizeof machine->features, "%cavx512vbmi,%cavx512vpopcntdq",
                   target->features & PWJ_X86_VBMI ? '+' : '-',
                   target->features & PWJ_X86_VPOPCNTDQ ? '+' : '-');
}

static void emit_kernel(pwj_emitter *emitter) {
    emitter->register_bytes = pwj_x86_register_bytes(emitter->target);
    if (!(emitter->target->features & PWJ_X86_V4))
        emitter->mask_dtype = pwj_block_working_dtype(emitter->program);
    pwj_emit_block_kernel(emitter);
}

static LLVMValueRef native(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                           const LLVMValueRef *operands) {
    if (node->op == PWJ_OP_QUOTIENT)
        return pwj_emit_quotient(emitter, dtype, operands, emitter->target->features & PWJ_X86_V2);
    return NULL;
}

const pwj_llvm_architecture pwj_llvm_x86 = {
    .triple = "x86_64-unknown-linux-gnu",
    .initialize = initialize,
    .describe = describe,
    .emit_kernel = emit_kernel,
    .native = native,
    .any_lane = pwj_emit_any_lane,
};
