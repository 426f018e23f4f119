/* A CPU's kernel while it is emitted, which the files of this folder share. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_VECTOR_KERNEL_H
#define PWJ_BACKENDS_COMPILERS_LLVM_VECTOR_KERNEL_H

#include "backends/compilers/llvm/vector/delays.h"
#include "backends/compilers/llvm/vector/frame.h"
#include "backends/targets/block.h"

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

static inline LLVMValueRef constant(const kernel *k, uint64_t value) {
    return pwj_scalar_constant(k->emitter, PWJ_INT64, value);
}

static inline LLVMValueRef load_word(const kernel *k, LLVMValueRef pointer, size_t byte_offset) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMTypeRef word = pwj_scalar_type(k->emitter, PWJ_INT64);
    LLVMValueRef index = constant(k, byte_offset / sizeof(int64_t));
    return LLVMBuildLoad2(builder, word, LLVMBuildGEP2(builder, word, pointer, &index, 1, ""), "");
}

static inline LLVMValueRef load_operand_field(const kernel *k, uint32_t operand, size_t field) {
    return load_word(k, k->block,
                     offsetof(pwj_block, operands) + operand * sizeof(pwj_block_operand) + field);
}

static inline LLVMValueRef minimum(const kernel *k, LLVMValueRef a, LLVMValueRef b) {
    return pwj_emit_intrinsic(k->emitter, "llvm.smin", LLVMTypeOf(a), (LLVMValueRef[]){a, b}, 2);
}

static inline bool is_buffer(const kernel *k, uint32_t operand) {
    return k->program->buffers >> operand & 1;
}

static inline LLVMValueRef as_pointer(const kernel *k, LLVMValueRef address) {
    return LLVMBuildIntToPtr(k->emitter->builder, address, LLVMTypeOf(k->block), "");
}

/* The start of the row of that number. */
static inline LLVMValueRef row_start(const kernel *k, uint32_t i, LLVMValueRef row) {
    LLVMBuilderRef builder = k->emitter->builder;
    LLVMValueRef base = load_operand_field(k, i, offsetof(pwj_block_operand, base));
    LLVMValueRef stride = load_operand_field(k, i, offsetof(pwj_block_operand, row_stride));
    return as_pointer(k, LLVMBuildAdd(builder, base, LLVMBuildMul(builder, row, stride, ""), ""));
}

/* ---- Operands (operands.c) ------------------------------------------------------------------- */

void pwj_block_describe_table(kernel *k, uint32_t i);

/* Sets an operand's entry in `rows` to the row of that number. */
void pwj_block_find_row(kernel *k, uint32_t i, LLVMValueRef number);

void pwj_block_load_input(kernel *k, uint32_t i, const pwj_row *row, LLVMValueRef *parts);

/* Gives the evaluation the broadcast operands of the row of that number. */
void pwj_block_load_broadcasts(kernel *k, LLVMValueRef number);

/* ---- Prefetches (prefetch.c) ----------------------------------------------------------------- */

/* These set `ahead` for the row of that number: the first for an operand in memory, and the second,
 * once the row's invariants are emitted, for the tables. */
void pwj_block_find_later_columns(kernel *k, uint32_t i, LLVMValueRef row);
void pwj_block_find_later_runs(kernel *k, LLVMValueRef row, LLVMValueRef last_row);

/* Asks for the lines that lie there, from a column on. */
void pwj_block_emit_prefetches(const kernel *k, LLVMValueRef column);

/* Prefetches at the block's upcoming places, and returns how far they have then moved. */
LLVMValueRef pwj_block_look_ahead(const kernel *k, LLVMValueRef moved);

/* ---- Stores (stores.c) ----------------------------------------------------------------------- */

/* Stores the results at the starts of those rows, and jumps to `stored`. */
void pwj_block_emit_stores(const kernel *k, const pwj_row *rows, LLVMBasicBlockRef stored);

#endif
