/* Emits the two sorts of block that every pointwise loop but the tiled one uses. Neither repeats:
 * the hardware schedules blocks better than a grid-stride loop would. */
#include "backends/compilers/llvm/simt/frame.h"

/* Returns whether a chunk is no seam. A seam is moved back into its row, so that it can be loaded
 * with the others, though nothing is done with it. */
static LLVMValueRef keep_within_row(const pwj_simt_kernel *k, pwj_simt_point point) {
    LLVMValueRef *column = &point.coordinates[k->last_record];
    LLVMValueRef last =
        LLVMBuildSub(k->builder, pwj_simt_row_length(k), pwj_simt_index(k, k->schedule.width), "");
    LLVMValueRef fits = LLVMBuildICmp(k->builder, LLVMIntULE, *column, last, "");
    *column = LLVMBuildSelect(k->builder, fits, *column, last, "");
    return fits;
}

static LLVMValueRef is_below(const pwj_simt_kernel *k, LLVMValueRef a, LLVMValueRef b) {
    return LLVMBuildICmp(k->builder, LLVMIntULT, a, b, "");
}

static void leave_unless(const pwj_simt_kernel *k, LLVMValueRef condition) {
    LLVMBasicBlockRef next = pwj_add_block(k->emitter, "next");
    LLVMBuildCondBr(k->builder, condition, next, k->exit);
    LLVMPositionBuilderAtEnd(k->builder, next);
}

/* Where this thread's chunk of that number starts, in a bulk block. */
static pwj_simt_point locate_chunk(const pwj_simt_kernel *k, LLVMValueRef block, uint32_t chunk) {
    const pwj_simt_schedule *schedule = &k->schedule;
    LLVMValueRef start = pwj_simt_index(k, 0);
    if (k->layout->kind == PWJ_LOOP_DENSE)
        start = k->words[PWJ_SIMT_HEAD];
    start = pwj_simt_scale(k, block, pwj_simt_block_elements(schedule), start);
    start = pwj_simt_scale(k, k->thread, schedule->width, start);
    const uint64_t apart = (uint64_t)schedule->threads * schedule->width;
    return pwj_simt_locate(k, pwj_simt_scale(k, pwj_simt_index(k, chunk), apart, start));
}

static void prefetch_for_later_block(const pwj_simt_kernel *k) {
    const pwj_simt_prefetch plan = pwj_simt_prefetch_choose(k->program, k->layout, &k->schedule);
    if (!plan.operands || !k->vendor->prefetch)
        return;
    LLVMValueRef block = LLVMBuildNUWAdd(k->builder, k->block, pwj_simt_index(k, plan.blocks), "");
    LLVMBasicBlockRef after =
        pwj_begin_if(k->emitter, is_below(k, block, k->words[PWJ_SIMT_BULK_BLOCKS]), "prefetch");
    for (uint32_t chunk = 0; chunk < k->schedule.chunks; chunk++) {
        const pwj_simt_point point = locate_chunk(k, block, chunk);
        for (uint64_t left = plan.operands; left; left &= left - 1)
            k->vendor->prefetch(k->emitter,
                                pwj_simt_address(k, (uint32_t)__builtin_ctzll(left), point));
    }
    pwj_end_if(k->emitter, after);
}

/* All of a thread's loads come before its first store, so that they are in flight together. */
static void emit_bulk_block(const pwj_simt_kernel *k) {
    const pwj_simt_schedule *schedule = &k->schedule;
    pwj_simt_chunk *chunks = PWJ_NEW(k->emitter->arena, pwj_simt_chunk, schedule->chunks);
    LLVMValueRef *are_whole = PWJ_NEW(k->emitter->arena, LLVMValueRef, schedule->chunks);
    for (uint32_t i = 0; i < schedule->chunks; i++) {
        const pwj_simt_point point = locate_chunk(k, k->block, i);
        if (k->layout->simt.has_seams)
            are_whole[i] = keep_within_row(k, point);
        chunks[i] = pwj_simt_load(k, point, schedule->width);
    }
    prefetch_for_later_block(k);
    if (k->layout->kind == PWJ_LOOP_INTERLEAVED)
        pwj_simt_issue_loads(k);
    for (uint32_t i = 0; i < schedule->chunks; i++)
        if (are_whole[i])
            pwj_simt_finish_if(k, &chunks[i], are_whole[i]);
        else
            pwj_simt_finish(k, &chunks[i]);
}

/* The first threads of a bulk block go on to its seams, a chunk's worth of them for each row that
 * ends in the block. Returns the element that this one takes; the others leave. */
static LLVMValueRef find_seam_element(const pwj_simt_kernel *k) {
    LLVMBuilderRef builder = k->builder;
    leave_unless(k, is_below(k, k->thread, k->words[PWJ_SIMT_SEAM_THREADS]));
    const uint32_t elements = pwj_simt_block_elements(&k->schedule);
    LLVMValueRef width_log2 = pwj_simt_index(k, (uint64_t)__builtin_ctz(k->schedule.width));
    LLVMValueRef in_chunk = pwj_simt_index(k, k->schedule.width - 1);
    LLVMValueRef start = pwj_simt_scale(k, k->block, elements, pwj_simt_index(k, 0));
    LLVMValueRef row = LLVMBuildAdd(
        builder, pwj_simt_divide(k, start, &k->words[pwj_simt_record(k->layout, k->last_record)]),
        LLVMBuildLShr(builder, k->thread, width_log2, ""), "");
    LLVMValueRef end = LLVMBuildAdd(builder, LLVMBuildMul(builder, row, pwj_simt_row_length(k), ""),
                                    pwj_simt_row_length(k), "");
    LLVMValueRef before_end = LLVMBuildAnd(builder, end, in_chunk, "");
    LLVMValueRef is_in_block =
        is_below(k, LLVMBuildSub(builder, end, start, ""), pwj_simt_index(k, elements));
    leave_unless(
        k, LLVMBuildAnd(builder, is_in_block, LLVMBuildIsNotNull(builder, before_end, ""), ""));
    return LLVMBuildAdd(builder, LLVMBuildSub(builder, end, before_end, ""),
                        LLVMBuildAnd(builder, k->thread, in_chunk, ""), "");
}

/* Numbers the elements as if there were no head, then moves them all on by the head's length: those
 * that fall off the end are the head. */
static LLVMValueRef find_single_element(const pwj_simt_kernel *k) {
    LLVMBuilderRef builder = k->builder;
    LLVMValueRef count = k->words[PWJ_SIMT_COUNT];
    LLVMValueRef bulk_blocks = k->words[PWJ_SIMT_BULK_BLOCKS];
    LLVMValueRef number =
        pwj_simt_scale(k, bulk_blocks, pwj_simt_block_elements(&k->schedule), k->thread);
    number = pwj_simt_scale(k, LLVMBuildSub(builder, k->block, bulk_blocks, ""),
                            k->schedule.threads, number);
    leave_unless(k, is_below(k, number, count));
    if (k->layout->kind != PWJ_LOOP_DENSE)
        return number;
    number = LLVMBuildAdd(builder, number, k->words[PWJ_SIMT_HEAD], "");
    return LLVMBuildSelect(builder, is_below(k, number, count), number,
                           LLVMBuildSub(builder, number, count, ""), "");
}

void pwj_simt_emit_blocks(const pwj_simt_kernel *k) {
    LLVMBuilderRef builder = k->builder;
    LLVMBasicBlockRef single = pwj_add_block(k->emitter, "element"), from_seam = NULL;
    LLVMValueRef in_seam = NULL;
    if (pwj_simt_block_elements(&k->schedule) > k->schedule.threads) {
        LLVMBasicBlockRef rest =
            pwj_begin_if(k->emitter, is_below(k, k->block, k->words[PWJ_SIMT_BULK_BLOCKS]), "bulk");
        emit_bulk_block(k);
        in_seam = k->layout->simt.has_seams ? find_seam_element(k) : NULL;
        from_seam = LLVMGetInsertBlock(builder);
        LLVMBuildBr(builder, in_seam ? single : k->exit);
        LLVMPositionBuilderAtEnd(builder, rest);
    }
    LLVMValueRef number = find_single_element(k);
    LLVMBasicBlockRef from_rest = LLVMGetInsertBlock(builder);
    LLVMBuildBr(builder, single);
    LLVMPositionBuilderAtEnd(builder, single);
    number = pwj_emit_phi(k->emitter, number, from_rest);
    if (in_seam)
        pwj_add_incoming(number, in_seam, from_seam);
    const pwj_simt_chunk element = pwj_simt_load(k, pwj_simt_locate(k, number), 1);
    pwj_simt_finish(k, &element);
    LLVMBuildBr(builder, k->exit);
}
