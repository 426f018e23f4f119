/* Integer division for processors whose vectors can divide only floats. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_BODY_QUOTIENT_H
#define PWJ_BACKENDS_COMPILERS_LLVM_BODY_QUOTIENT_H

#include "backends/compilers/llvm/body/emitter.h"

/* The primitive `quotient`, or NULL where the generic IR is better. It needs a native float64
 * `trunc` for 64-bit operands, and `can_truncate` says whether there is one. */
LLVMValueRef pwj_emit_quotient(pwj_emitter *emitter, pwj_dtype dtype, const LLVMValueRef *operands,
                               bool can_truncate);

/* MUL_HIGH of uint64 from products of halves. LLVM would take it lane by lane. */
LLVMValueRef pwj_emit_high_product(const pwj_emitter *emitter, const LLVMValueRef *operands);

#endif
