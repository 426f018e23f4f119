#include "backends/compilers/llvm/vector/delays.h"

static LLVMValueRef add_phi(const pwj_emitter *emitter, pwj_loop_blocks loop, LLVMValueRef first) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(emitter->builder);
    LLVMPositionBuilderBefore(emitter->builder, LLVMGetFirstInstruction(loop.head));
    LLVMValueRef phi = pwj_emit_phi(emitter, first, loop.before);
    LLVMPositionBuilderAtEnd(emitter->builder, here);
    return phi;
}

LLVMValueRef pwj_read_slot(pwj_delays *delays, unsigned stage, uint32_t slot,
                           LLVMValueRef initial) {
    LLVMValueRef *value = &delays->slots[stage][slot];
    if (!*value) {
        LLVMValueRef by_row = add_phi(delays->emitter, delays->rows, initial);
        *value = add_phi(delays->emitter, delays->columns, by_row);
        PWJ_PUSH(delays->emitter->arena, delays->made,
                 ((pwj_delay){stage, slot, initial, by_row, *value}));
    }
    return *value;
}

/* The list grows meanwhile, where a value passes through a stage that does not read it. */
void pwj_finish_delays(pwj_delays *delays) {
    for (uint32_t i = 0; i < delays->made.count; i++) {
        const pwj_delay d = delays->made.items[i];
        LLVMValueRef next = pwj_read_slot(delays, d.stage - 1, d.slot, d.initial);
        pwj_add_incoming(d.by_column, next, delays->columns.latch);
        pwj_add_incoming(d.by_row, next, delays->rows.latch);
    }
}
