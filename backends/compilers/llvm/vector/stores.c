/* A round's stores, which go through the cache or past it as the block says. */
#include "backends/compilers/llvm/vector/kernel.h"
#include "base/extremes.h"

static bool can_stream(const kernel *k, uint32_t output) {
    const bool may = !k->program->buffers || (output == 0 && !is_buffer(k, 0));
    return may && k->rows[output].access == PWJ_ACCESS_UNIT;
}

/* Streams in pieces of at most `piece` bytes, unless that is 0. */
static void store_outputs(const kernel *k, const pwj_row *rows, bool streamable, unsigned piece) {
    for (uint32_t i = 0; i < k->program->output_count; i++)
        if (can_stream(k, i) == streamable)
            pwj_emit_store(k->emitter, &rows[i], k->results[i],
                           piece ? pwj_streamed_piece(k->emitter, &rows[i], piece) : 0);
}

/* A register as wide as a cache line is a seventh quicker to stream whole than in quarters. Rows
 * that are too short to be aligned by their ends still need the quarters. */
static void stream_lines_if_aligned(const kernel *k, const pwj_row *rows,
                                    LLVMBasicBlockRef stored) {
    LLVMBuilderRef builder = k->emitter->builder;
    int64_t widest = 0;
    for (uint32_t i = 0; i < k->program->output_count; i++)
        if (can_stream(k, i))
            widest = pwj_larger(widest, pwj_streamed_piece(k->emitter, &rows[i], PWJ_CACHE_LINE));
    if (widest <= PWJ_STREAM_ALIGNMENT)
        return;
    LLVMBasicBlockRef quarters = pwj_begin_if(
        k->emitter,
        LLVMBuildICmp(builder, LLVMIntSGE, k->streaming, constant(k, (uint64_t)widest), ""),
        "stream_lines");
    store_outputs(k, rows, true, PWJ_CACHE_LINE);
    LLVMBuildBr(builder, stored);
    LLVMPositionBuilderAtEnd(builder, quarters);
}

/* Streaming depends on the size, which code is never specialised on. A branch that always goes one
 * way costs next to nothing, where a second copy of the loop would double the compile time. The
 * streaming stores are the ones out of line, since a loop that waits on memory can afford the
 * jumps. */
void pwj_block_emit_stores(const kernel *k, const pwj_row *rows, LLVMBasicBlockRef stored) {
    LLVMBuilderRef builder = k->emitter->builder;
    store_outputs(k, rows, false, 0);
    if (!is_buffer(k, 0)) {
        LLVMBasicBlockRef store = pwj_add_block(k->emitter, "store");
        LLVMBasicBlockRef stream = pwj_add_block(k->emitter, "stream");
        pwj_emit_rare_branch(k->emitter, LLVMBuildIsNotNull(builder, k->streaming, ""), stream,
                             store);
        LLVMPositionBuilderAtEnd(builder, store);
        store_outputs(k, rows, true, 0);
        LLVMBuildBr(builder, stored);
        LLVMPositionBuilderAtEnd(builder, stream);
        if (k->emitter->register_bytes >= PWJ_CACHE_LINE)
            stream_lines_if_aligned(k, rows, stored);
        store_outputs(k, rows, true, PWJ_STREAM_ALIGNMENT);
    }
    LLVMBuildBr(builder, stored);
}
