/* How a kernel that serves a list gets its arguments: see lowering/plan/simt/list.h. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SIMT_LIST_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SIMT_LIST_H

#include "backends/compilers/llvm/simt/frame.h"

LLVMValueRef pwj_simt_add_list_kernel(const pwj_simt_kernel *k);

/* Finds this block's slot, and loads what would be the `count` arguments of its entry's own kernel.
 * `block` becomes the block's number within that entry. Returns the slot's number. Both are i32. */
LLVMValueRef pwj_simt_load_entry(const pwj_simt_kernel *k, LLVMValueRef function,
                                 const LLVMTypeRef *types, uint32_t count, LLVMValueRef *arguments,
                                 LLVMValueRef *block);

#endif
