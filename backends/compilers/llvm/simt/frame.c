/* Emits the kernel's frame: its arguments, its exits, and the choice of what goes between. */
#include "backends/compilers/llvm/simt/frame.h"

#include "backends/compilers/llvm/simt/list.h"

/* Each word is a parameter of its own, which every vendor's launch interface can pass, unless the
 * kernel serves a list. Then it returns the number of the block's slot, and sets `block`. */
static LLVMValueRef start_kernel(pwj_simt_kernel *k, LLVMValueRef *block) {
    pwj_emitter *emitter = k->emitter;
    const uint32_t operands = k->layout->operand_count;
    const uint32_t long_words = pwj_simt_long_words(k->layout, &k->schedule);
    const uint32_t count = long_words + pwj_simt_record(k->layout, k->layout->simt.rank);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(emitter->context, k->vendor->global_space);
    LLVMTypeRef *types = PWJ_NEW(emitter->arena, LLVMTypeRef, count);
    for (uint32_t i = 0; i < count; i++)
        types[i] = i < long_words ? pwj_scalar_type(emitter, PWJ_UINT64) : k->index_type;
    for (uint32_t i = 0; i < operands; i++)
        if (pwj_is_in_memory(k->program, i))
            types[i] = pointer;
    if (k->schedule.can_fail)
        types[long_words - 1] = pointer;

    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, count, false);
    const bool serves_list = k->layout->simt.list;
    LLVMValueRef function = serves_list ? pwj_simt_add_list_kernel(k)
                                        : pwj_add_function(emitter, PWJ_KERNEL_SYMBOL, type);
    k->vendor->mark_kernel(emitter, function, k->schedule.threads);
    LLVMValueRef *arguments = PWJ_NEW(emitter->arena, LLVMValueRef, count);
    k->bases = arguments;
    k->uniforms = arguments + operands;
    k->words = arguments + long_words;
    LLVMPositionBuilderAtEnd(k->builder,
                             LLVMAppendBasicBlockInContext(emitter->context, function, "entry"));
    if (!serves_list) {
        LLVMGetParams(function, arguments);
        return NULL;
    }
    *block = k->vendor->block_index(emitter);
    return pwj_simt_load_entry(k, function, types, count, arguments, block);
}

static void emit_failure_exit(pwj_simt_kernel *k, LLVMValueRef slot) {
    LLVMBuilderRef builder = k->builder;
    LLVMValueRef word = k->uniforms[k->schedule.uniform_count];
    k->failure = pwj_add_failure_exit(k->emitter);
    if (k->vendor->stop) {
        LLVMBasicBlockRef stop = pwj_add_block(k->emitter, "stop");
        LLVMBasicBlockRef report = pwj_add_block(k->emitter, "report");
        LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, word, ""), stop, report);
        LLVMPositionBuilderAtEnd(builder, stop);
        k->vendor->stop(k->emitter, k->failure);
        LLVMBuildBr(builder, k->exit);
        LLVMPositionBuilderAtEnd(builder, report);
    }
    LLVMValueRef stored = k->failure;
    if (slot) {
        LLVMValueRef shift = pwj_scalar_constant(k->emitter, PWJ_UINT32, PWJ_SIMT_SLOT_SHIFT);
        stored = LLVMBuildOr(builder, stored, LLVMBuildShl(builder, slot, shift, ""), "");
    }
    LLVMBuildStore(builder, stored, word);
    LLVMBuildBr(builder, k->exit);
}

static void emit_endings(pwj_simt_kernel *k, LLVMValueRef slot) {
    LLVMBasicBlockRef start = LLVMGetInsertBlock(k->builder);
    k->exit = pwj_add_block(k->emitter, "exit");
    if (k->schedule.can_fail)
        emit_failure_exit(k, slot);
    LLVMPositionBuilderAtEnd(k->builder, k->exit);
    LLVMBuildRetVoid(k->builder);
    LLVMPositionBuilderAtEnd(k->builder, start);
}

void pwj_emit_simt_kernel(pwj_emitter *emitter, const pwj_simt_vendor *vendor) {
    const pwj_layout_key *layout = emitter->layout;
    pwj_simt_kernel k = {
        .emitter = emitter,
        .builder = emitter->builder,
        .vendor = vendor,
        .program = emitter->program,
        .layout = layout,
        .schedule = pwj_simt_schedule_choose(emitter->program, layout),
        .index_type = LLVMIntTypeInContext(emitter->context, 8U * layout->simt.index_bytes),
        .first_record = layout->kind == PWJ_LOOP_INTERLEAVED,
        .last_record = layout->simt.rank - 1U,
    };
    /* A wide routine would cost every caller its registers, though it is seldom run. */
    emitter->routine_lanes = 1;
    LLVMValueRef block = NULL;
    emit_endings(&k, start_kernel(&k, &block));
    k.thread = LLVMBuildZExt(k.builder, vendor->thread_index(emitter), k.index_type, "thread");
    k.block = LLVMBuildZExt(k.builder, block ? block : vendor->block_index(emitter), k.index_type,
                            "block");
    if (layout->reduction.lanes)
        pwj_simt_emit_teams(&k);
    else if (layout->kind == PWJ_LOOP_TILED)
        pwj_simt_emit_tile(&k);
    else
        pwj_simt_emit_blocks(&k);
}
