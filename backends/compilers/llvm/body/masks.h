/* Bools on a processor with no mask registers, where the emitter has a `mask_dtype`. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_BODY_MASKS_H
#define PWJ_BACKENDS_COMPILERS_LLVM_BODY_MASKS_H

#include "backends/compilers/llvm/body/emitter.h"

/* A primitive that takes or gives a bool; arguments are as for pwj_emit_primitive. */
LLVMValueRef pwj_emit_on_masks(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                               const LLVMValueRef *operands);

/* Ors a mask's registers together. Some lane of the result is set if any lane of the mask is. */
LLVMValueRef pwj_emit_or_of_registers(const pwj_emitter *emitter, LLVMValueRef mask);

/* Calls an intrinsic such as "llvm.vector.reduce.or". */
LLVMValueRef pwj_emit_reduction(const pwj_emitter *emitter, const char *name, LLVMValueRef vector);

/* Serves as an architecture's `any_lane`, with or without mask registers. */
LLVMValueRef pwj_emit_any_lane(pwj_emitter *emitter, LLVMValueRef mask);

#endif
