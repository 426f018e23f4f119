/* Values that pass from one stage of a pipelined loop to the next (lowering/pipeline.h).
 *
 * Each stage has the same numbered slots. A slot that a stage reads and has not set holds what the
 * stage before had there one round earlier. The pipeline runs on from one row into the next, so
 * such a value has a phi in both loops. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_VECTOR_DELAYS_H
#define PWJ_BACKENDS_COMPILERS_LLVM_VECTOR_DELAYS_H

#include "backends/compilers/llvm/body/emitter.h"
#include "lowering/pipeline.h"

typedef struct pwj_loop_blocks {
    LLVMBasicBlockRef before, head, latch;
} pwj_loop_blocks;

typedef struct pwj_delay {
    unsigned stage;
    uint32_t slot;
    LLVMValueRef initial, by_row, by_column;
} pwj_delay;

typedef struct pwj_delays {
    const pwj_emitter *emitter;
    pwj_loop_blocks rows, columns;
    LLVMValueRef *slots[PWJ_MOST_STAGES];
    PWJ_LIST(pwj_delay) made;
} pwj_delays;

/* Returns what a stage has in a slot, which is `initial` until the first value arrives. */
LLVMValueRef pwj_read_slot(pwj_delays *delays, unsigned stage, uint32_t slot, LLVMValueRef initial);

/* Completes the phis, once both loops have their latches. */
void pwj_finish_delays(pwj_delays *delays);

#endif
