/* The two loops around a CPU kernel's body, which is emitted once:
 *
 *     for each row:
 *         load the broadcast operands, and compute all that depends on them alone
 *         for column = 0, lanes, 2 * lanes, ..., columns - lanes:
 *             prefetch, load, compute, store
 *
 * If the body has several stages (lowering/pipeline.h), `column` is the first stage's, and the last
 * row goes round until the last stage has stored its last vector. */
#include "backends/compilers/llvm/vector/frame.h"

#include "backends/compilers/llvm/vector/delays.h"
#include "backends/targets/block.h"
#include "ir/word.h"
#include "lowering/statements.h"

typedef struct kernel {
    pwj_emitter *emitter;
    const pwj_program *program;
    LLVMValueRef block; /* a pointer to the pwj_block */
    LLVMValueRef columns;
    LLVMValueRef streaming;
    LLVMValueRef columns_ahead;
    LLVMValueRef rows_ahead;
    LLVMValueRef distance; /* 0 if both of those are */
    LLVMValueRef moved; /* how far the upcoming places have; NULL unless the program looks ahead */
    LLVMValueRef
        bases[PWJ_MAX_OPERANDS]; /* the block's first pointers, for stages that are empty */
    pwj_row rows[PWJ_MAX_OPERANDS];
    pwj_row ahead[PWJ_MAX_OPERANDS]; /* for prefetches; with no start if there are none */
    pwj_evaluation evaluation;
    LLVMValueRef results[PWJ_MAX_OPERANDS][PWJ_MOST_PARTS];
    pwj_round round;
    unsigned stage_count;
    pwj_delays delays;
} kernel;

/* A stage has a slot for each node, and then these. */
enum {
    IS_FILLED,
    ADDRESSES,                            /* of the vector that it works on, for each operand */
    PARTS = ADDRESSES + PWJ_MAX_OPERANDS, /* that it has loaded, numbered as parameters are */
    OTHER_SLOTS = PARTS + 2 * PWJ_MAX_OPERANDS,
};

static LLVMValueRef constant(const kernel *k, uint64_t value) {
    return pwj_scalar_constant(k->emitter, PWJ_INT64, value);
}

static LLVMValueRef load_word(const kernel *k, LLVMValueRef pointer, size_t byte_offset) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMTypeRef word = pwj_scalar_type(k->emitter, PWJ_INT64);
    LLVMValueRef index = constant(k, byte_offset / sizeof(int64_t));
    return LLVMBuildLoad2(builder, word, LLVMBuildGEP2(builder, word, pointer, &index, 1, ""), "");
}

static LLVMValueRef load_operand_field(const kernel *k, uint32_t operand, size_t field) {
    return load_word(k, k->block,
                     offsetof(pwj_block, operands) + operand * sizeof(pwj_block_operand) + field);
}

static LLVMValueRef minimum(const kernel *k, LLVMValueRef a, LLVMValueRef b) {
    return pwj_emit_intrinsic(k->emitter, "llvm.smin", LLVMTypeOf(a), (LLVMValueRef[]){a, b}, 2);
}

/* Lanes may hold elements in any order, if all operands use the same. The order that suits complex
 * operands costs real ones a shuffle. */
static bool should_scramble(const pwj_emitter *emitter) {
    const pwj_program *program = emitter->program;
    const unsigned size = pwj_dtypes[program->operands[0].stored].size;
    int gain = 0;
    for (uint32_t i = 0; i < program->operand_count; i++) {
        const pwj_access access = emitter->layout->accesses[i];
        if (access == PWJ_ACCESS_BROADCAST)
            continue;
        if (access != PWJ_ACCESS_UNIT || pwj_dtypes[program->operands[i].stored].size != size)
            return false;
        gain += program->operands[i].parts == 2 ? 2 : -1;
    }
    return gain > 0 && emitter->lanes * size >= emitter->register_bytes;
}

static bool is_buffer(const kernel *k, uint32_t operand) {
    return k->program->buffers >> operand & 1;
}

static LLVMValueRef as_pointer(const kernel *k, LLVMValueRef address) {
    return LLVMBuildIntToPtr(k->emitter->builder, address, LLVMTypeOf(k->block), "");
}

/* The start of the row of that number. */
static LLVMValueRef row_start(const kernel *k, uint32_t i, LLVMValueRef row) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef base = load_operand_field(k, i, offsetof(pwj_block_operand, base));
    LLVMValueRef stride = load_operand_field(k, i, offsetof(pwj_block_operand, row_stride));
    return as_pointer(k, LLVMBuildAdd(builder, base, LLVMBuildMul(builder, row, stride, ""), ""));
}

static bool is_used(const pwj_program *program, uint32_t operand) {
    return operand < program->output_count || pwj_operands_read(&program->body) >> operand & 1;
}

static void find_row(kernel *k, uint32_t i, LLVMValueRef number) {
    const pwj_program_operand *operand = &k->program->operands[i];
    pwj_row *row = &k->rows[i];
    *row = (pwj_row){.access = k->emitter->layout->accesses[i],
                     .dtype = operand->stored,
                     .parts = operand->parts,
                     .is_scrambled = should_scramble(k->emitter),
                     .start = row_start(k, i, number)};
    if (row->access == PWJ_ACCESS_STRIDED) {
        row->column_stride = load_operand_field(k, i, offsetof(pwj_block_operand, column_stride));
    } else if (row->access != PWJ_ACCESS_BROADCAST && operand->role != PWJ_ROLE_POSITION &&
               !is_buffer(k, i) && is_used(k->program, i)) {
        pwj_row later = *row;
        later.start = row_start(k, i, LLVMBuildAdd(k->emitter->builder, number, k->rows_ahead, ""));
        k->ahead[i] = pwj_row_from(k->emitter, later, k->columns_ahead);
    }
}

/* ---- Inputs ---------------------------------------------------------------------------------- */

/* From a position's first lane to each. Padding lanes repeat the last position, as they do the last
 * element of the other operands. */
static LLVMValueRef lane_distances(const kernel *k, const pwj_row *row) {
    const pwj_emitter *emitter = k->emitter;
    LLVMValueRef numbers[PWJ_MAX_LANES];
    for (unsigned lane = 0; lane < emitter->lanes; lane++)
        numbers[lane] = constant(k, lane);
    LLVMValueRef last = LLVMBuildSub(emitter->builder, k->columns, constant(k, 1), "");
    LLVMValueRef lanes =
        minimum(k, LLVMConstVector(numbers, emitter->lanes), pwj_emit_splat(emitter, last));
    return LLVMBuildMul(emitter->builder, lanes, pwj_emit_splat(emitter, row->column_stride), "");
}

static LLVMValueRef emit_position(const kernel *k, const pwj_row *row) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef first = pwj_emit_splat(
        k->emitter, LLVMBuildPtrToInt(builder, row->start, LLVMTypeOf(k->columns), ""));
    return row->access == PWJ_ACCESS_BROADCAST
               ? first
               : LLVMBuildAdd(builder, first, lane_distances(k, row), "");
}

/* Whether a table's rows are dense is left to run time, since a position's stride is in no key. */
static void describe_table(kernel *k, uint32_t i) {
    const pwj_emitter *emitter = k->emitter;
    LLVMBuilderRef builder = emitter->builder;
    const pwj_row row = {.column_stride =
                             load_operand_field(k, i, offsetof(pwj_block_operand, column_stride))};
    pwj_table_lanes *table = &k->evaluation.tables[i];
    table->distances[1] = lane_distances(k, &row);
    table->distances[0] =
        LLVMBuildTrunc(builder, table->distances[1], pwj_vector_type(emitter, PWJ_INT32), "");
    table->are_dense = LLVMBuildAnd(
        builder,
        LLVMBuildICmp(builder, LLVMIntEQ, row.column_stride,
                      constant(k, emitter->program->operands[i].entry_size), ""),
        LLVMBuildICmp(builder, LLVMIntSGE, k->columns, constant(k, emitter->lanes), ""), "");
}

static void load_input(kernel *k, uint32_t i, const pwj_row *row, LLVMValueRef *parts) {
    const pwj_program_operand *operand = &k->program->operands[i];
    if (operand->entry_size && row->access != PWJ_ACCESS_UNIT)
        k->evaluation.tables[i].first = row->start;
    if (operand->role == PWJ_ROLE_POSITION && row->access != PWJ_ACCESS_UNIT)
        parts[0] = emit_position(k, row);
    else
        pwj_emit_load(k->emitter, row, parts);
}

/* ---- Stages ---------------------------------------------------------------------------------- */

static uint32_t slot(const kernel *k, uint32_t other) {
    return k->program->body.node_count + other;
}

/* An operand's row, from the vector that the stage works on. */
static pwj_row row_in_stage(kernel *k, unsigned stage, uint32_t i) {
    pwj_row row = k->rows[i];
    row.start = pwj_read_slot(&k->delays, stage, slot(k, ADDRESSES + i), k->bases[i]);
    return row;
}

/* Each stage that reads a dense input loads it afresh, which is quicker than keeping a register. */
static bool is_reloaded(const kernel *k, pwj_ref ref) {
    const pwj_node *node = &k->program->body.nodes[ref];
    if (node->op == PWJ_OP_FROM_BFLOAT16 || node->op == PWJ_OP_FROM_FLOAT16)
        return is_reloaded(k, node->operands[0]);
    return node->op == PWJ_OP_PARAMETER && k->rows[node->immediate / 2].access == PWJ_ACCESS_UNIT;
}

/* An i1: whether the stage has a vector to work on yet. */
static LLVMValueRef is_filled(kernel *k, unsigned stage) {
    return LLVMBuildIsNotNull(
        k->emitter->builder,
        pwj_read_slot(&k->delays, stage, slot(k, IS_FILLED), constant(k, false)), "");
}

/* A loop might never end on what an empty stage computes. */
static LLVMValueRef mask_in_stage(kernel *k, unsigned stage) {
    if (!stage || !k->program->body.has_loop)
        return NULL;
    LLVMTypeRef lane = LLVMGetElementType(pwj_vector_type(k->emitter, PWJ_BOOL));
    return pwj_emit_splat(
        k->emitter, LLVMBuildSExtOrBitCast(k->emitter->builder, is_filled(k, stage), lane, ""));
}

static void emit_in_stage(kernel *k, unsigned stage, pwj_ref first);

/* A stage that is still empty computes on ones, which seldom take a rare arm. */
static LLVMValueRef value_in_stage(kernel *k, unsigned stage, pwj_ref ref) {
    LLVMValueRef *values = k->delays.slots[stage];
    const pwj_dtype dtype = k->program->body.nodes[ref].dtype;
    if (!values[ref] && is_reloaded(k, ref))
        emit_in_stage(k, stage, ref);
    if (values[ref] || !stage)
        return values[ref];
    const uint64_t one = pwj_dtype_is_machine_float(dtype) ? pwj_word_of_real(dtype, 1) : 0;
    return pwj_read_slot(&k->delays, stage, ref, pwj_vector_constant(k->emitter, dtype, one));
}

static void emit_in_stage(kernel *k, unsigned stage, pwj_ref first) {
    const pwj_graph *body = &k->program->body;
    LLVMValueRef *values = k->delays.slots[stage];
    if (body->nodes[first].op == PWJ_OP_PARAMETER) {
        const uint32_t number = (uint32_t)body->nodes[first].immediate;
        LLVMValueRef *parts = &values[slot(k, PARTS + (number & ~1U))];
        if (!parts[0]) {
            const pwj_row row = row_in_stage(k, stage, number / 2);
            load_input(k, number / 2, &row, parts);
        }
        values[first] = parts[number % 2];
        return;
    }
    for (pwj_ref i = first, end = pwj_end_of_statement(body, first); i < end; i++)
        for (unsigned n = 0; n < 3; n++)
            if (body->nodes[i].operands[n] && body->nodes[i].operands[n] < first)
                value_in_stage(k, stage, body->nodes[i].operands[n]);
    k->evaluation.mask = body->nodes[first].op == PWJ_OP_IF ? mask_in_stage(k, stage) : NULL;
    pwj_emit_statement(k->emitter, &k->evaluation, first, values);
}

/* What varies with no operand is the same in every stage. The rest enters at the first. */
static void emit_stages(kernel *k, LLVMValueRef column) {
    const pwj_program *program = k->program;
    for (unsigned stage = 0; stage < k->stage_count; stage++) {
        k->delays.slots[stage] = PWJ_NEW(k->emitter->arena, LLVMValueRef, slot(k, OTHER_SLOTS));
        for (pwj_ref i = 1; i < program->body.node_count; i++)
            if (!stage || !program->varies_with[i])
                k->delays.slots[stage][i] = k->evaluation.hoisted[i];
    }
    k->delays.slots[0][slot(k, IS_FILLED)] = constant(k, true);
    for (uint32_t i = 0; i < program->operand_count; i++)
        k->delays.slots[0][slot(k, ADDRESSES + i)] =
            pwj_row_from(k->emitter, k->rows[i], column).start;

    for (const pwj_staged_statement *s = k->round.items; s < k->round.items + k->round.count; s++)
        if (!is_reloaded(k, s->first))
            emit_in_stage(k, s->stage, s->first);
    const pwj_ref *result = program->body.results;
    for (uint32_t i = 0; i < program->output_count; i++)
        for (unsigned part = 0; part < program->operands[i].parts; part++)
            k->results[i][part] = value_in_stage(k, k->stage_count - 1, *result++);
}

/* ---- Stores and prefetches ------------------------------------------------------------------- */

static bool can_stream(const kernel *k, uint32_t output) {
    const bool may = !k->program->buffers || (output == 0 && !is_buffer(k, 0));
    return may && k->rows[output].access == PWJ_ACCESS_UNIT;
}

/* Streams in pieces of at most `piece` bytes, unless that is 0. */
static void store_outputs(kernel *k, bool streamable, unsigned piece) {
    for (uint32_t i = 0; i < k->program->output_count; i++)
        if (can_stream(k, i) == streamable) {
            const pwj_row row = row_in_stage(k, k->stage_count - 1, i);
            pwj_emit_store(k->emitter, &row, k->results[i],
                           piece ? pwj_streamed_piece(k->emitter, &row, piece) : 0);
        }
}

/* A register as wide as a cache line is a seventh quicker to stream whole than in quarters. Rows
 * that are too short to be aligned by their ends still need the quarters. */
static void stream_lines_if_aligned(kernel *k, LLVMBasicBlockRef stored) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef offsets = NULL;
    for (uint32_t i = 0; i < k->program->output_count; i++) {
        const unsigned piece = pwj_streamed_piece(k->emitter, &k->rows[i], PWJ_CACHE_LINE);
        if (!can_stream(k, i) || piece <= PWJ_STREAM_ALIGNMENT)
            continue;
        LLVMValueRef address = LLVMBuildPtrToInt(
            builder, row_in_stage(k, k->stage_count - 1, i).start, LLVMTypeOf(k->columns), "");
        LLVMValueRef offset = LLVMBuildAnd(builder, address, constant(k, piece - 1), "");
        offsets = offsets ? LLVMBuildOr(builder, offsets, offset, "") : offset;
    }
    if (!offsets)
        return;
    LLVMBasicBlockRef quarters =
        pwj_begin_if(k->emitter, LLVMBuildIsNull(builder, offsets, ""), "stream_lines");
    store_outputs(k, true, PWJ_CACHE_LINE);
    LLVMBuildBr(builder, stored);
    LLVMPositionBuilderAtEnd(builder, quarters);
}

/* Streaming depends on the size, which code is never specialised on. A branch that always goes one
 * way costs next to nothing, where a second copy of the loop would double the compile time. The
 * streaming stores are the ones out of line, since a loop that waits on memory can afford the
 * jumps. */
static void emit_stores(kernel *k) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef stored = pwj_add_block(k->emitter, "stored");
    if (k->stage_count > 1) {
        LLVMBasicBlockRef filled = pwj_add_block(k->emitter, "filled");
        pwj_emit_rare_branch(k->emitter,
                             LLVMBuildNot(builder, is_filled(k, k->stage_count - 1), ""), stored,
                             filled);
        LLVMPositionBuilderAtEnd(builder, filled);
    }
    store_outputs(k, false, 0);
    if (!is_buffer(k, 0)) {
        LLVMBasicBlockRef store = pwj_add_block(k->emitter, "store");
        LLVMBasicBlockRef stream = pwj_add_block(k->emitter, "stream");
        pwj_emit_rare_branch(k->emitter, LLVMBuildIsNotNull(builder, k->streaming, ""), stream,
                             store);
        LLVMPositionBuilderAtEnd(builder, store);
        store_outputs(k, true, 0);
        LLVMBuildBr(builder, stored);
        LLVMPositionBuilderAtEnd(builder, stream);
        if (k->emitter->register_bytes >= PWJ_CACHE_LINE)
            stream_lines_if_aligned(k, stored);
        store_outputs(k, true, PWJ_STREAM_ALIGNMENT);
    }
    LLVMBuildBr(builder, stored);
    LLVMMoveBasicBlockAfter(stored, LLVMGetInsertBlock(builder));
    LLVMPositionBuilderAtEnd(builder, stored);
}

static void prefetch_operands(const kernel *k, LLVMValueRef column, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++)
        if (k->ahead[i].start) {
            const pwj_row row = pwj_row_from(k->emitter, k->ahead[i], column);
            pwj_emit_prefetch(k->emitter, &row);
        }
}

static void emit_prefetches(const kernel *k, LLVMValueRef column) {
    const pwj_program *program = k->program;
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef inputs = pwj_add_block(k->emitter, "prefetch_inputs");
    LLVMBasicBlockRef outputs = pwj_add_block(k->emitter, "prefetch_outputs");
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "load");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, k->distance, ""), after, inputs);
    LLVMPositionBuilderAtEnd(builder, inputs);
    prefetch_operands(k, column, program->output_count, program->operand_count);
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, k->streaming, ""), outputs, after);
    LLVMPositionBuilderAtEnd(builder, outputs);
    prefetch_operands(k, column, 0, program->output_count);
    LLVMBuildBr(builder, after);
    LLVMPositionBuilderAtEnd(builder, after);
}

/* Returns how far the places have then moved. */
static LLVMValueRef look_ahead(const kernel *k, LLVMValueRef moved) {
    LLVMBuilderRef builder = k->emitter->builder;
    for (size_t i = 0; i < PWJ_UPCOMING_PLACES; i++) {
        LLVMValueRef place =
            load_word(k, k->block, offsetof(pwj_block, upcoming.places) + i * sizeof(uint64_t));
        pwj_emit_distant_prefetch(k->emitter,
                                  as_pointer(k, LLVMBuildAdd(builder, place, moved, "")));
    }
    return LLVMBuildAdd(builder, moved, load_word(k, k->block, offsetof(pwj_block, upcoming.step)),
                        "");
}

/* ---- Loops ----------------------------------------------------------------------------------- */

/* Opens a loop and gives its counter, which starts at 0. */
static LLVMValueRef begin_loop(const kernel *k, const char *name, pwj_loop_blocks *loop) {
    LLVMBuilderRef builder = k->emitter->builder;
    *loop = (pwj_loop_blocks){.before = LLVMGetInsertBlock(builder),
                              .head = pwj_add_block(k->emitter, name)};
    LLVMBuildBr(builder, loop->head);
    LLVMPositionBuilderAtEnd(builder, loop->head);
    return pwj_emit_phi(k->emitter, constant(k, 0), loop->before);
}

/* Goes round again, `step` further on, unless the counter has reached `last`. The freeze hides the
 * induction variable, which spares LLVM the tenth of a compile that it would spend on reducing its
 * strength. */
static void end_loop(const kernel *k, pwj_loop_blocks *loop, LLVMValueRef counter, uint64_t step,
                     LLVMValueRef last) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "done");
    LLVMValueRef next =
        LLVMBuildFreeze(builder, LLVMBuildAdd(builder, counter, constant(k, step), ""), "");
    loop->latch = LLVMGetInsertBlock(builder);
    pwj_add_incoming(counter, next, loop->latch);
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, counter, last, ""), loop->head,
                    after);
    LLVMPositionBuilderAtEnd(builder, after);
}

/* The column stops at the last vector, and the counter does not, so that no round waits for the one
 * before to take a minimum. In the last row it goes on while the first stage repeats that vector.
 */
static void emit_columns(kernel *k, LLVMValueRef is_last_row) {
    LLVMBuilderRef builder = k->emitter->builder;
    const uint64_t lanes = k->emitter->lanes;
    LLVMValueRef last =
        LLVMBuildSub(builder, k->columns, minimum(k, constant(k, lanes), k->columns), "");
    LLVMValueRef end = last;
    if (k->stage_count > 1)
        end = LLVMBuildSelect(
            builder, is_last_row,
            LLVMBuildAdd(builder, last, constant(k, (k->stage_count - 1) * lanes), ""), last, "");
    pwj_loop_blocks *loop = &k->delays.columns;
    LLVMValueRef counter = begin_loop(k, "column", loop);
    LLVMValueRef moved = k->moved ? pwj_emit_phi(k->emitter, k->moved, loop->before) : NULL;
    LLVMValueRef column = minimum(k, counter, last);
    if (moved)
        k->moved = look_ahead(k, moved);
    emit_prefetches(k, column);
    emit_stages(k, column);
    emit_stores(k);
    if (moved)
        pwj_add_incoming(moved, k->moved, LLVMGetInsertBlock(builder));
    end_loop(k, loop, counter, lanes, end);
}

static void emit_rows(kernel *k) {
    const pwj_program *program = k->program;
    LLVMBuilderRef builder = k->emitter->builder;
    for (uint32_t i = 0; i < program->operand_count && k->stage_count > 1; i++)
        k->bases[i] = as_pointer(k, load_operand_field(k, i, offsetof(pwj_block_operand, base)));
    pwj_loop_blocks *loop = &k->delays.rows;
    LLVMValueRef row = begin_loop(k, "row", loop);
    LLVMValueRef moved = k->moved =
        program->looks_ahead ? pwj_emit_phi(k->emitter, constant(k, 0), loop->before) : NULL;
    for (uint32_t i = 0; i < program->operand_count; i++) {
        find_row(k, i, row);
        if (k->rows[i].access == PWJ_ACCESS_BROADCAST)
            load_input(k, i, &k->rows[i], &k->evaluation.parameters[(size_t)2 * i]);
    }
    pwj_emit_invariants(k->emitter, &k->evaluation, pwj_operands_along_row(k->emitter->layout));
    LLVMValueRef last = LLVMBuildSub(builder, load_word(k, k->block, offsetof(pwj_block, rows)),
                                     constant(k, 1), "");
    emit_columns(k, LLVMBuildICmp(builder, LLVMIntEQ, row, last, ""));
    if (moved)
        pwj_add_incoming(moved, k->moved, LLVMGetInsertBlock(builder));
    end_loop(k, loop, row, 1, last);
    pwj_finish_delays(&k->delays);
}

static const LLVMValueRef *load_uniforms(const kernel *k, LLVMValueRef pointer) {
    const uint32_t count = k->program->uniform_count;
    LLVMValueRef *uniforms = PWJ_NEW(k->emitter->arena, LLVMValueRef, count);
    for (uint32_t i = 0; i < count; i++)
        uniforms[i] = load_word(k, pointer, i * sizeof(uint64_t));
    return uniforms;
}

void pwj_emit_block_kernel(pwj_emitter *emitter) {
    LLVMBuilderRef builder = emitter->builder;
    emitter->lanes = pwj_block_lanes(emitter->program, emitter->target);
    emitter->routine_lanes = pwj_block_routine_lanes(emitter->program, emitter->target);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(emitter->context, 0);
    LLVMTypeRef type = LLVMFunctionType(pwj_scalar_type(emitter, PWJ_INT32),
                                        (LLVMTypeRef[]){pointer, pointer}, 2, false);
    LLVMValueRef function = pwj_add_function(emitter, PWJ_BLOCK_ENTRY, type);
    /* LLVM leaves spills at the stack's own alignment, where half of them straddle lines. */
    pwj_add_valued_attribute(emitter, function, "alignstack", emitter->register_bytes);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(emitter->context, function, "entry");
    LLVMPositionBuilderAtEnd(builder, entry);

    kernel k = {.emitter = emitter,
                .program = emitter->program,
                .block = LLVMGetParam(function, 0),
                .delays.emitter = emitter};
    k.columns = load_word(&k, k.block, offsetof(pwj_block, columns));
    k.streaming = load_word(&k, k.block, offsetof(pwj_block, streaming));
    k.columns_ahead = load_word(&k, k.block, offsetof(pwj_block, columns_ahead));
    k.rows_ahead = load_word(&k, k.block, offsetof(pwj_block, rows_ahead));
    k.distance = LLVMBuildOr(builder, k.columns_ahead, k.rows_ahead, "");
    k.evaluation.uniforms = load_uniforms(&k, LLVMGetParam(function, 1));
    k.evaluation.same_in_lanes = ~pwj_operands_along_row(emitter->layout);
    const pwj_graph *body = &emitter->program->body;
    if (body->has_loop)
        k.evaluation.countdown = LLVMBuildIntToPtr(
            builder, load_word(&k, k.block, offsetof(pwj_block, countdown)), pointer, "");
    if (body->failures || body->has_loop) {
        k.evaluation.failure = pwj_add_failure_exit(emitter);
        LLVMBuildRet(builder, k.evaluation.failure);
        LLVMPositionBuilderAtEnd(builder, entry);
    }
    for (uint32_t i = 0; i < emitter->program->operand_count; i++)
        if (emitter->program->operands[i].entry_size &&
            emitter->layout->accesses[i] == PWJ_ACCESS_STRIDED)
            describe_table(&k, i);
    k.round = pwj_order_round(emitter->arena, k.program, pwj_operands_along_row(emitter->layout),
                              &k.stage_count);
    emit_rows(&k);
    LLVMBuildRet(builder, pwj_scalar_constant(emitter, PWJ_INT32, PWJ_NO_FAILURE));
    pwj_tabulate_constants(emitter, function);
}
