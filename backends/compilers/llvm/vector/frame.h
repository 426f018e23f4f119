/* The kernel of a CPU: loops over the block that backends/targets/block.h describes. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_VECTOR_FRAME_H
#define PWJ_BACKENDS_COMPILERS_LLVM_VECTOR_FRAME_H

#include "backends/compilers/llvm/body/emitter.h"

void pwj_emit_block_kernel(pwj_emitter *emitter);

/* Keeps the compile time of a finished function linear in its float constants (constants.c). */
void pwj_tabulate_constants(const pwj_emitter *emitter, LLVMValueRef function);

/* ---- Loads and stores (access.c) ------------------------------------------------------------- */

/* One operand's current row, or the rest of it from some column on. */
typedef struct pwj_row {
    pwj_access access;
    pwj_dtype dtype; /* of one part */
    unsigned parts;
    bool is_scrambled;  /* lanes are in the order that separates complex parts most cheaply */
    LLVMValueRef start; /* a pointer */
    LLVMValueRef column_stride; /* in bytes; only under PWJ_ACCESS_STRIDED */
} pwj_row;

pwj_row pwj_row_from(const pwj_emitter *emitter, pwj_row row, LLVMValueRef column);

/* Each moves the row's first vector of every part. No alignment is assumed, and no byte before the
 * first element or after the last is touched. If `streamed_piece` is not 0, the store bypasses the
 * cache in pieces of that many bytes, and must start at a multiple of that. */
void pwj_emit_load(const pwj_emitter *emitter, const pwj_row *row, LLVMValueRef *parts);
void pwj_emit_store(const pwj_emitter *emitter, const pwj_row *row, const LLVMValueRef *parts,
                    unsigned streamed_piece);

/* The largest such piece that divides both a vector and `most`; 0 if the vector is too short. */
unsigned pwj_streamed_piece(const pwj_emitter *emitter, const pwj_row *row, unsigned most);

/* Asks for that vector's lines, if the row is not strided. */
void pwj_emit_prefetch(const pwj_emitter *emitter, const pwj_row *row);

/* Asks for a line that is not needed soon, and so should stay out of the first-level cache. */
void pwj_emit_distant_prefetch(const pwj_emitter *emitter, LLVMValueRef pointer);

#endif
