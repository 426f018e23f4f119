/* The two loops around a CPU kernel's body, which is emitted once:
 *
 *     for each row:
 *         load the broadcast operands, and compute all that depends on them alone
 *         for column = 0, lanes, 2 * lanes, ..., columns - lanes:
 *             prefetch, load, compute, store
 *
 * If the body has several stages (lowering/pipeline.h), `column` is the first stage's, and the last
 * row goes round until the last stage has stored its last vector. */
#include "backends/compilers/llvm/vector/kernel.h"

#include "ir/word.h"
#include "lowering/statements.h"

/* A stage has a slot for each node, and then these. */
enum {
    IS_FILLED,
    ADDRESSES,                            /* of the vector that it works on, for each operand */
    PARTS = ADDRESSES + PWJ_MAX_OPERANDS, /* that it has loaded, numbered as parameters are */
    OTHER_SLOTS = PARTS + 2 * PWJ_MAX_OPERANDS,
};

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
            pwj_block_load_input(k, number / 2, &row, parts);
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
    const unsigned last = k->stage_count - 1;
    for (unsigned stage = 0; stage <= last; stage++) {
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
            k->results[i][part] = value_in_stage(k, last, *result++);
}

static void store_last_stage(kernel *k) {
    const unsigned last = k->stage_count - 1;
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef stored = pwj_add_block(k->emitter, "stored");
    if (last) {
        LLVMBasicBlockRef filled = pwj_add_block(k->emitter, "filled");
        pwj_emit_rare_branch(k->emitter, LLVMBuildNot(builder, is_filled(k, last), ""), stored,
                             filled);
        LLVMPositionBuilderAtEnd(builder, filled);
    }
    pwj_row *rows = PWJ_NEW(k->emitter->arena, pwj_row, k->program->output_count);
    for (uint32_t i = 0; i < k->program->output_count; i++)
        rows[i] = row_in_stage(k, last, i);
    pwj_block_emit_stores(k, rows, stored);
    LLVMMoveBasicBlockAfter(stored, LLVMGetInsertBlock(builder));
    LLVMPositionBuilderAtEnd(builder, stored);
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

/* Goes round again, `step` further on but not past `last`, unless the counter is there already. A
 * minimum in place of the second branch would make each round wait three cycles for the one before.
 * The freeze hides the induction variable, which spares LLVM the tenth of a compile that it would
 * spend on reducing its strength. */
static void end_loop(const kernel *k, pwj_loop_blocks *loop, LLVMValueRef counter, uint64_t step,
                     LLVMValueRef last) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef body = LLVMGetInsertBlock(builder);
    LLVMBasicBlockRef past = pwj_add_block(k->emitter, "past");
    loop->latch = pwj_add_block(k->emitter, "again");
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "done");
    LLVMValueRef next =
        LLVMBuildFreeze(builder, LLVMBuildAdd(builder, counter, constant(k, step), ""), "");
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSGT, next, last, ""), past, loop->latch);
    LLVMPositionBuilderAtEnd(builder, past);
    LLVMBuildCondBr(builder, LLVMBuildICmp(builder, LLVMIntSLT, counter, last, ""), loop->latch,
                    after);
    LLVMPositionBuilderAtEnd(builder, loop->latch);
    next = pwj_emit_phi(k->emitter, next, body);
    pwj_add_incoming(next, last, past);
    pwj_add_incoming(counter, next, loop->latch);
    LLVMBuildBr(builder, loop->head);
    LLVMPositionBuilderAtEnd(builder, after);
}

/* In the last row, the counter goes on past the last vector while the first stage repeats that. */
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
    LLVMValueRef column = end == last ? counter : minimum(k, counter, last);
    if (moved)
        k->moved = pwj_block_look_ahead(k, moved);
    pwj_block_emit_prefetches(k, column);
    emit_stages(k, column);
    store_last_stage(k);
    end_loop(k, loop, counter, lanes, end);
    if (moved)
        pwj_add_incoming(moved, k->moved, loop->latch);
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
        pwj_block_find_row(k, i, row);
        pwj_block_find_later_columns(k, i, row);
    }
    pwj_block_load_broadcasts(k, row);
    pwj_emit_invariants(k->emitter, &k->evaluation, pwj_operands_along_row(k->emitter->layout));
    LLVMValueRef last = LLVMBuildSub(builder, load_word(k, k->block, offsetof(pwj_block, rows)),
                                     constant(k, 1), "");
    pwj_block_find_later_runs(k, row, last);
    emit_columns(k, LLVMBuildICmp(builder, LLVMIntEQ, row, last, ""));
    end_loop(k, loop, row, 1, last);
    if (moved)
        pwj_add_incoming(moved, k->moved, loop->latch);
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
            pwj_block_describe_table(&k, i);
    k.round = pwj_order_round(emitter->arena, k.program, pwj_operands_along_row(emitter->layout),
                              &k.stage_count);
    emit_rows(&k);
    LLVMBuildRet(builder, pwj_scalar_constant(emitter, PWJ_INT32, PWJ_NO_FAILURE));
    pwj_tabulate_constants(emitter, function);
}
