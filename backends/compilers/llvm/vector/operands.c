/* Where each operand's row lies, and the values that an input has there. */
#include "backends/compilers/llvm/vector/kernel.h"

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

void pwj_block_find_row(kernel *k, uint32_t i, LLVMValueRef number) {
    const pwj_program_operand *operand = &k->program->operands[i];
    pwj_row *row = &k->rows[i];
    *row = (pwj_row){.access = k->emitter->layout->accesses[i],
                     .dtype = operand->stored,
                     .parts = operand->parts,
                     .is_scrambled = should_scramble(k->emitter),
                     .start = row_start(k, i, number)};
    if (row->access == PWJ_ACCESS_STRIDED)
        row->column_stride = load_operand_field(k, i, offsetof(pwj_block_operand, column_stride));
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

static LLVMValueRef emit_position(const kernel *k, const pwj_row *row) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef first = pwj_emit_splat(
        k->emitter, LLVMBuildPtrToInt(builder, row->start, LLVMTypeOf(k->columns), ""));
    return row->access == PWJ_ACCESS_BROADCAST
               ? first
               : LLVMBuildAdd(builder, first, lane_distances(k, row), "");
}

/* Whether a table's rows are dense is left to run time, since a position's stride is in no key. */
void pwj_block_describe_table(kernel *k, uint32_t i) {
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

void pwj_block_load_input(kernel *k, uint32_t i, const pwj_row *row, LLVMValueRef *parts) {
    const pwj_program_operand *operand = &k->program->operands[i];
    if (operand->entry_size && row->access != PWJ_ACCESS_UNIT)
        k->evaluation.tables[i].first = row->start;
    if (operand->role == PWJ_ROLE_POSITION && row->access != PWJ_ACCESS_UNIT)
        parts[0] = emit_position(k, row);
    else
        pwj_emit_load(k->emitter, row, parts);
}

void pwj_block_load_broadcasts(kernel *k, LLVMValueRef number) {
    for (uint32_t i = 0; i < k->program->operand_count; i++)
        if (k->rows[i].access == PWJ_ACCESS_BROADCAST) {
            pwj_row row = k->rows[i];
            row.start = row_start(k, i, number);
            pwj_block_load_input(k, i, &row, &k->evaluation.parameters[(size_t)2 * i]);
        }
}
