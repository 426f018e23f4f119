/* Asks for the lines that later rounds will need. */
#include "backends/compilers/llvm/body/lanes.h"
#include "backends/compilers/llvm/vector/kernel.h"
#include "lowering/statements.h"

static bool is_used(const pwj_program *program, uint32_t operand) {
    return operand < program->output_count || pwj_operands_read(&program->body) >> operand & 1;
}

void pwj_block_find_later_columns(kernel *k, uint32_t i, LLVMValueRef row) {
    pwj_row later = k->rows[i];
    if (later.access == PWJ_ACCESS_STRIDED || later.access == PWJ_ACCESS_BROADCAST ||
        k->program->operands[i].role == PWJ_ROLE_POSITION || is_buffer(k, i) ||
        !is_used(k->program, i))
        return;
    later.start = row_start(k, i, LLVMBuildAdd(k->emitter->builder, row, k->rows_ahead, ""));
    k->ahead[i] = pwj_row_from(k->emitter, later, k->columns_ahead);
}

/* For each table of which a row reads one run, as an embedding does, gives the node of that run's
 * offset. Returns whether there is any. */
static bool find_runs(const kernel *k, pwj_ref *offsets) {
    const pwj_graph *body = &k->program->body;
    bool has_runs = false;
    for (const pwj_node *load = body->nodes; load < body->nodes + body->node_count; load++) {
        const pwj_node *address = &body->nodes[load->operands[1]];
        const uint64_t varies_with = k->program->varies_with[load->operands[0]];
        if (load->op == PWJ_OP_LOAD && address->op == PWJ_OP_PARAMETER && varies_with &&
            !(varies_with & k->evaluation.moving) &&
            k->evaluation.tables[address->immediate / 2].are_dense) {
            offsets[address->immediate / 2] = load->operands[0];
            has_runs = true;
        }
    }
    return has_runs;
}

/* The hardware cannot foresee those runs, so their offsets are computed as that row will compute
 * them. If its check fails, the call only ends a little sooner. */
static void find_runs_of_row(kernel *k, const pwj_ref *offsets, LLVMValueRef row) {
    pwj_emitter *emitter = k->emitter;
    pwj_arena *arena = emitter->arena;
    const pwj_program *program = k->program;
    const uint32_t count = program->body.node_count;
    bool *needed = PWJ_NEW(arena, bool, count);
    for (uint32_t i = 0; i < program->operand_count; i++)
        needed[offsets[i]] = true;
    pwj_mark_needed(arena, &program->body, NULL, needed);

    const pwj_evaluation *own = pwj_arena_copy(arena, &k->evaluation, sizeof *own);
    LLVMValueRef *values = PWJ_NEW(arena, LLVMValueRef, count);
    pwj_block_load_broadcasts(k, row);
    pwj_emit_statements(emitter, &k->evaluation, needed, PWJ_NEW(arena, bool, count), values);
    k->evaluation = *own;

    for (uint32_t i = 0; i < program->operand_count; i++)
        if (offsets[i]) {
            LLVMValueRef bytes = pwj_emit_lane(emitter, values[offsets[i]], 0);
            k->ahead[i] = (pwj_row){.access = PWJ_ACCESS_UNIT,
                                    .dtype = PWJ_UINT8,
                                    .parts = program->operands[i].entry_size,
                                    .start = LLVMBuildGEP2(emitter->builder,
                                                           pwj_scalar_type(emitter, PWJ_UINT8),
                                                           row_start(k, i, row), &bytes, 1, "")};
        }
}

/* As many rows as hold two thousand elements, within limits. */
static LLVMValueRef runs_ahead(const kernel *k) {
    enum { ELEMENTS = 2048, FEWEST = 2, MOST = 32 };
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef rows = LLVMBuildUDiv(builder, constant(k, ELEMENTS), k->columns, "");
    return minimum(k, LLVMBuildAdd(builder, rows, constant(k, FEWEST), ""), constant(k, MOST));
}

void pwj_block_find_later_runs(kernel *k, LLVMValueRef row, LLVMValueRef last_row) {
    pwj_ref offsets[PWJ_MAX_OPERANDS] = {0};
    if (find_runs(k, offsets))
        find_runs_of_row(
            k, offsets,
            minimum(k, LLVMBuildAdd(k->emitter->builder, row, runs_ahead(k), ""), last_row));
}

static void prefetch_operands(const kernel *k, LLVMValueRef column, uint32_t first, uint32_t end) {
    for (uint32_t i = first; i < end; i++)
        if (k->ahead[i].start) {
            const pwj_row row = pwj_row_from(k->emitter, k->ahead[i], column);
            pwj_emit_prefetch(k->emitter, &row);
        }
}

/* The block says whether to prefetch the operands. It knows nothing of the tables, which are
 * positions, and may be far larger. */
void pwj_block_emit_prefetches(const kernel *k, LLVMValueRef column) {
    const pwj_program *program = k->program;
    uint32_t positions = program->operand_count;
    while (program->operands[positions - 1].role == PWJ_ROLE_POSITION)
        positions--;
    prefetch_operands(k, column, positions, program->operand_count);
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMBasicBlockRef inputs = pwj_add_block(k->emitter, "prefetch_inputs");
    LLVMBasicBlockRef outputs = pwj_add_block(k->emitter, "prefetch_outputs");
    LLVMBasicBlockRef after = pwj_add_block(k->emitter, "load");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, k->distance, ""), after, inputs);
    LLVMPositionBuilderAtEnd(builder, inputs);
    prefetch_operands(k, column, program->output_count, positions);
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, k->streaming, ""), outputs, after);
    LLVMPositionBuilderAtEnd(builder, outputs);
    prefetch_operands(k, column, 0, program->output_count);
    LLVMBuildBr(builder, after);
    LLVMPositionBuilderAtEnd(builder, after);
}

LLVMValueRef pwj_block_look_ahead(const kernel *k, LLVMValueRef moved) {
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
