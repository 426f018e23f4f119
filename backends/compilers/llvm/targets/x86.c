/* x86-64: the primitives whose generic IR LLVM would run one lane at a time. */
#include "backends/targets/x86.h"
#include "backends/compilers/llvm/body/masks.h"
#include "backends/compilers/llvm/body/quotient.h"
#include "backends/compilers/llvm/targets/x86_narrow.h"
#include "backends/compilers/llvm/vector/frame.h"
#include "backends/targets/block.h"
#include "base/memory.h"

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
    if (pwj_narrow_dtypes[node->op] && emitter->register_bytes >= 32)
        return pwj_emit_avx_conversion(emitter, node->op, operands[0]);
    if (node->op == PWJ_OP_QUOTIENT)
        return pwj_emit_quotient(emitter, dtype, operands, emitter->target->features & PWJ_X86_V2);
    if (node->op == PWJ_OP_MUL_HIGH && dtype == PWJ_UINT64 && emitter->register_bytes >= 32)
        return pwj_emit_high_product(emitter, operands);
    return NULL;
}

/* Narrower elements cannot be gathered, since a whole word might reach past the table's end. */
static LLVMValueRef gather(pwj_emitter *emitter, pwj_dtype dtype, LLVMValueRef pointer,
                           LLVMValueRef offsets) {
    static const char *const names[2][2] = {
        {"llvm.x86.avx2.gather.d.d.256", "llvm.x86.avx2.gather.d.q.256"},
        {"llvm.x86.avx512.mask.gather.dpi.512", "llvm.x86.avx512.mask.gather.dpq.512"}};
    const unsigned size = pwj_dtypes[dtype].size;
    pwj_emitter piece = *emitter;
    piece.lanes = emitter->register_bytes / size;
    if (!(emitter->target->features & PWJ_X86_QUICK_GATHER) || size < 4 ||
        emitter->lanes < piece.lanes)
        return NULL;
    const bool is_wide = emitter->register_bytes == 64;
    const pwj_dtype word = size == 8 ? PWJ_INT64 : PWJ_INT32;
    LLVMTypeRef type = pwj_vector_type(&piece, word);
    LLVMValueRef pieces[PWJ_MAX_LANES];
    const unsigned count = emitter->lanes / piece.lanes;
    for (unsigned i = 0; i < count; i++) {
        const LLVMValueRef arguments[] = {
            LLVMConstNull(type), pointer,
            pwj_emit_slice(emitter, offsets, i * piece.lanes, 1, piece.lanes),
            LLVMConstAllOnes(
                is_wide ? LLVMVectorType(pwj_scalar_type(emitter, PWJ_BOOL), piece.lanes) : type),
            pwj_scalar_constant(emitter, is_wide ? PWJ_INT32 : PWJ_INT8, 1)};
        pieces[i] = pwj_emit_intrinsic(emitter, names[is_wide][size == 8], type, arguments,
                                       PWJ_COUNT(arguments));
    }
    return LLVMBuildBitCast(emitter->builder, pwj_emit_join(emitter, pieces, count),
                            pwj_vector_type(emitter, dtype), "");
}

const pwj_llvm_architecture pwj_llvm_x86 = {
    .triple = "x86_64-unknown-linux-gnu",
    .initialize = initialize,
    .describe = describe,
    .emit_kernel = emit_kernel,
    .native = native,
    .gather = gather,
    .any_lane = pwj_emit_any_lane,
};
