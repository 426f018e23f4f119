/* Conversions of narrow floats with AVX2 or AVX-512. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_TARGETS_X86_NARROW_H
#define PWJ_BACKENDS_COMPILERS_LLVM_TARGETS_X86_NARROW_H

#include "backends/compilers/llvm/body/emitter.h"

/* Emits a FROM_ or TO_ primitive, or returns NULL where the generic IR is as good. */
LLVMValueRef pwj_emit_avx_conversion(const pwj_emitter *emitter, pwj_op op, LLVMValueRef x);

#endif
