/* What the files of the NVIDIA architecture share. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_TARGETS_NVPTX_H
#define PWJ_BACKENDS_COMPILERS_LLVM_TARGETS_NVPTX_H

#include "backends/compilers/llvm/body/emitter.h"

/* The architecture's `native` and `any_lane`. */
LLVMValueRef pwj_nvptx_primitive(pwj_emitter *emitter, const pwj_node *node, pwj_dtype dtype,
                                 const LLVMValueRef *operands);
LLVMValueRef pwj_nvptx_any_lane(pwj_emitter *emitter, LLVMValueRef mask);

/* Inline PTX with no side effects, to be called as a function of that type. */
LLVMValueRef pwj_nvptx_assembly(LLVMTypeRef type, const char *text, const char *constraints);

/* Rewrites the module's arithmetic on float16 and bfloat16, once all of it is emitted. */
void pwj_nvptx_pack_narrow_floats(const pwj_emitter *emitter);

#endif
