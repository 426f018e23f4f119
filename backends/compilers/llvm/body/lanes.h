/* Taking vectors apart, for targets on which a vector is only so many of one thread's scalars. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_BODY_LANES_H
#define PWJ_BACKENDS_COMPILERS_LLVM_BODY_LANES_H

#include "backends/compilers/llvm/body/emitter.h"

LLVMValueRef pwj_emit_lane(const pwj_emitter *emitter, LLVMValueRef vector, unsigned lane);

/* A vector of one as its element, and a scalar as a vector of one. Other values stay as they are.
 */
LLVMValueRef pwj_emit_unwrapped(const pwj_emitter *emitter, LLVMValueRef vector);
LLVMValueRef pwj_emit_as_vector(const pwj_emitter *emitter, LLVMValueRef value);

/* The vector of what a scalar function, or inline assembly, of that type gives for each lane. */
LLVMValueRef pwj_emit_lane_by_lane(const pwj_emitter *emitter, LLVMTypeRef type,
                                   LLVMValueRef callee, const LLVMValueRef *operands);

/* Serves as an architecture's `any_lane`. */
LLVMValueRef pwj_emit_or_of_lanes(pwj_emitter *emitter, LLVMValueRef mask);

#endif
