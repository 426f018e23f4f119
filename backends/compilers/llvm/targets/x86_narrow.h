/* Conversions of narrow floats with AVX2, which has few instructions for changing an element's
 * size. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_TARGETS_X86_NARROW_H
#define PWJ_BACKENDS_COMPILERS_LLVM_TARGETS_X86_NARROW_H

#include "backends/compilers/llvm/body/emitter.h"

/* Emits a FROM_ or TO_ primitive, or returns NULL where the generic IR is as good. */
LLVMValueRef pwj_emit_avx2_conversion(const pwj_emitter *emitter, pwj_op op, LLVMValueRef x);

#endif
