/* The two loops around a CPU kernel's body, which is emitted once:
 *
 *     for each row:
 *         load the broadcast operands, and compute all that depends on them alone
 *         for column = 0, lanes, 2 * lanes, ..., columns - lanes:
 *             prefetch, load, compute, store */
#include "backends/compilers/llvm/vector/frame.h"

#include "backends/targets/block.h"

typedef struct kernel {
    pwj_emitter *emitter;
    LLVMValueRef block; /* a pointer to the pwj_block */
    LLVMValueRef columns;
    LLVMValueRef streaming;
    LLVMValueRef columns_ahead;
    LLVMValueRef rows_ahead;
    LLVMValueRef moved; /* how far the upcoming places have; NULL unless the program looks ahead */
    pwj_row rows[PWJ_MAX_OPERANDS];
    pwj_evaluation evaluation;
} kernel;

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

static void find_row(kernel *k, uint32_t i, LLVMValueRef row) {
    const pwj_emitter *emitter = k->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef base = load_operand_field(k, i, offsetof(pwj_block_operand, base));
    LLVMValueRef stride = load_operand_field(k, i, offsetof(pwj_block_operand, row_stride));
    LLVMValueRef start = LLVMBuildAdd(builder, base, LLVMBuildMul(builder, row, stride, ""), "");
    k->rows[i] = (pwj_row){
        .access = emitter->layout->accesses[i],
        .dtype = emitter->program->operands[i].stored,
        .parts = emitter->program->operands[i].parts,
        .is_scrambled = should_scramble(emitter),
        .row_stride = stride,
        .start =
            LLVMBuildIntToPtr(builder, start, LLVMPointerTypeInContext(emitter->context, 0), ""),
    };
    if (k->rows[i].access == PWJ_ACCESS_STRIDED)
        k->rows[i].column_stride =
            load_operand_field(k, i, offsetof(pwj_block_operand, column_stride));
}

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

static LLVMValueRef emit_position(const kernel *k, const pwj_row *row, LLVMValueRef column) {
    const pwj_emitter *emitter = k->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef start = LLVMBuildPtrToInt(builder, row->start, LLVMTypeOf(k->columns), "");
    if (row->access == PWJ_ACCESS_BROADCAST)
        return pwj_emit_splat(emitter, start);
    LLVMValueRef offsets = lane_distances(k, row);
    LLVMValueRef first =
        LLVMBuildAdd(builder, start, LLVMBuildMul(builder, column, row->column_stride, ""), "");
    return LLVMBuildAdd(builder, pwj_emit_splat(emitter, first), offsets, "");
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

static LLVMValueRef first_address(const kernel *k, const pwj_row *row, LLVMValueRef column) {
    if (!column)
        return row->start;
    LLVMValueRef bytes = LLVMBuildMul(k->emitter->builder, column, row->column_stride, "");
    return LLVMBuildGEP2(k->emitter->builder, pwj_scalar_type(k->emitter, PWJ_UINT8), row->start,
                         &bytes, 1, "");
}

/* Loads the broadcast inputs if `column` is NULL, and otherwise all the others. */
static void load_inputs(kernel *k, LLVMValueRef column) {
    const pwj_program *program = k->emitter->program;
    for (uint32_t i = program->output_count; i < program->operand_count; i++) {
        const pwj_row *row = &k->rows[i];
        LLVMValueRef *parts = &k->evaluation.parameters[(size_t)2 * i];
        if ((row->access == PWJ_ACCESS_BROADCAST) != (column == NULL))
            continue;
        if (program->operands[i].entry_size && row->access != PWJ_ACCESS_UNIT)
            k->evaluation.tables[i].first = first_address(k, row, column);
        if (program->operands[i].role == PWJ_ROLE_POSITION && row->access != PWJ_ACCESS_UNIT)
            parts[0] = emit_position(k, row, column);
        else
            pwj_emit_load(k->emitter, row, column, parts);
    }
}

static bool is_buffer(const kernel *k, uint32_t operand) {
    return k->emitter->program->buffers >> operand & 1;
}

static bool can_stream(const kernel *k, uint32_t output) {
    const bool may = !k->emitter->program->buffers || (output == 0 && !is_buffer(k, 0));
    return may && k->rows[output].access == PWJ_ACCESS_UNIT;
}

static void store_outputs(const kernel *k, LLVMValueRef column, bool streamable, bool streaming) {
    for (uint32_t i = 0; i < k->emitter->program->output_count; i++)
        if (can_stream(k, i) == streamable)
            pwj_emit_store(k->emitter, &k->rows[i], column, &k->evaluation.results[(size_t)2 * i],
                           streaming);
}

/* Streaming depends on the size, which code is never specialised on. A branch that always goes one
 * way costs next to nothing, where a second copy of the loop would double the compile time. */
static void emit_stores(const kernel *k, LLVMValueRef column) {
    LLVMBuilderRef builder = k->emitter->builder;
    store_outputs(k, column, false, false);
    if (is_buffer(k, 0))
        return;
    LLVMBasicBlockRef ways[2] = {pwj_add_block(k->emitter, "store"),
                                 pwj_add_block(k->emitter, "stream")};
    LLVMBasicBlockRef stored = pwj_add_block(k->emitter, "stored");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, k->streaming, ""), ways[0], ways[1]);
    for (int streaming = 0; streaming < 2; streaming++) {
        LLVMPositionBuilderAtEnd(builder, ways[streaming]);
        store_outputs(k, column, true, streaming);
        LLVMBuildBr(builder, stored);
    }
    LLVMPositionBuilderAtEnd(builder, stored);
}

static void prefetch_operands(const kernel *k, LLVMValueRef column, uint32_t first, uint32_t end) {
    LLVMValueRef ahead = LLVMBuildAdd(k->emitter->builder, column, k->columns_ahead, "");
    for (uint32_t i = first; i < end; i++)
        if (k->emitter->program->operands[i].role != PWJ_ROLE_POSITION && !is_buffer(k, i))
            pwj_emit_prefetch(k->emitter, &k->rows[i], ahead, k->rows_ahead);
}

static void emit_prefetches(const kernel *k, LLVMValueRef column) {
    const pwj_program *program = k->emitter->program;
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef inputs = pwj_add_block(k->emitter, "prefetch_inputs");
    LLVMBasicBlockRef outputs = pwj_add_block(k->emitter, "prefetch_outputs");
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "load");
    LLVMValueRef distance = LLVMBuildOr(builder, k->columns_ahead, k->rows_ahead, "");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, distance, ""), after, inputs);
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
        pwj_emit_distant_prefetch(
            k->emitter, LLVMBuildIntToPtr(builder, LLVMBuildAdd(builder, place, moved, ""),
                                          LLVMTypeOf(k->block), ""));
    }
    return LLVMBuildAdd(builder, moved, load_word(k, k->block, offsetof(pwj_block, upcoming.step)),
                        "");
}

/* Opens a loop and gives its counter, which starts at 0. */
static LLVMValueRef begin_loop(const kernel *k, const char *name) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef head = pwj_add_block(k->emitter, name);
    LLVMBuildBr(builder, head);
    LLVMPositionBuilderAtEnd(builder, head);
    return pwj_emit_phi(k->emitter, constant(k, 0), before);
}

/* Goes round again with `next`, unless the counter has reached `last`. */
static void end_loop(const kernel *k, LLVMValueRef counter, LLVMValueRef next, LLVMValueRef last) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "done");
    pwj_add_incoming(counter, next, LLVMGetInsertBlock(builder));
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, counter, last, ""),
                    LLVMGetInstructionParent(counter), after);
    LLVMPositionBuilderAtEnd(builder, after);
}

static void emit_columns(kernel *k) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef lanes = constant(k, k->emitter->lanes);
    LLVMValueRef last = LLVMBuildSub(builder, k->columns, lanes, "");
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMValueRef column = begin_loop(k, "column");
    LLVMValueRef moved = k->moved ? pwj_emit_phi(k->emitter, k->moved, before) : NULL;
    if (moved)
        k->moved = look_ahead(k, moved);
    emit_prefetches(k, column);
    load_inputs(k, column);
    pwj_emit_body(k->emitter, &k->evaluation);
    emit_stores(k, column);
    if (moved)
        pwj_add_incoming(moved, k->moved, LLVMGetInsertBlock(builder));
    end_loop(k, column, minimum(k, LLVMBuildAdd(builder, column, lanes, ""), last), last);
}

static void emit_rows(kernel *k) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(builder);
    LLVMValueRef row = begin_loop(k, "row");
    LLVMValueRef moved = k->moved =
        k->emitter->program->looks_ahead ? pwj_emit_phi(k->emitter, constant(k, 0), before) : NULL;
    for (uint32_t i = 0; i < k->emitter->program->operand_count; i++)
        find_row(k, i, row);
    load_inputs(k, NULL);
    pwj_emit_invariants(k->emitter, &k->evaluation, pwj_operands_along_row(k->emitter->layout));
    emit_columns(k);
    if (moved)
        pwj_add_incoming(moved, k->moved, LLVMGetInsertBlock(builder));
    LLVMValueRef one = constant(k, 1);
    LLVMValueRef rows = load_word(k, k->block, offsetof(pwj_block, rows));
    end_loop(k, row, LLVMBuildAdd(builder, row, one, ""), LLVMBuildSub(builder, rows, one, ""));
}

static const LLVMValueRef *load_uniforms(const kernel *k, LLVMValueRef pointer) {
    const uint32_t count = k->emitter->program->uniform_count;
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

    kernel k = {.emitter = emitter, .block = LLVMGetParam(function, 0)};
    k.columns = load_word(&k, k.block, offsetof(pwj_block, columns));
    k.streaming = load_word(&k, k.block, offsetof(pwj_block, streaming));
    k.columns_ahead = load_word(&k, k.block, offsetof(pwj_block, columns_ahead));
    k.rows_ahead = load_word(&k, k.block, offsetof(pwj_block, rows_ahead));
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
    emit_rows(&k);
    LLVMBuildRet(builder, pwj_scalar_constant(emitter, PWJ_INT32, PWJ_NO_FAILURE));
    pwj_tabulate_constants(emitter, function);
}
