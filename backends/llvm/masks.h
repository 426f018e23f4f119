/* Bools on a processor with no mask registers, where the emitter has a `mask_dtype`. */
#ifndef PWJ_BACKENDS_LLVM_MASKS_H
#define PWJ_BACKENDS_LLVM_MASKS_H

#include "backends/llvm/emitter.h"

/* A primitive that takes or gives a bool; arguments are as for pwj_emit_primitive. */
LLVMValueRef pwj_emit_on_masks(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                               const LLVMValueRef *operands);

/* Serves as a backend's `any_lane`, with or without mask registers. */
LLVMValueRef pwj_emit_any_lane(pwj_emitter *emitter, LLVMValueRef mask);

#endif
