/* Kernels for devices that run many threads in lock step. lowering/plan/simt/loops.h says how they
 * walk a space, and lowering/plan/simt/launch.h how they are called. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SIMT_VENDOR_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SIMT_VENDOR_H

#include "backends/compilers/llvm/body/emitter.h"

/* All that differs between vendors, their primitives aside. */
typedef struct pwj_simt_vendor {
    unsigned global_space; /* LLVM's numbers for the address spaces */
    unsigned local_space;
    /* Makes a function an entry point for blocks of that many threads. */
    void (*mark_kernel)(pwj_emitter *emitter, LLVMValueRef function, unsigned threads);
    /* Each an i32. */
    LLVMValueRef (*thread_index)(pwj_emitter *emitter);
    LLVMValueRef (*block_index)(pwj_emitter *emitter);
    /* Waits for the block's threads, and makes their stores to local memory visible. */
    void (*barrier)(pwj_emitter *emitter);
    /* Gives each thread the i32 of the one in its warp whose number differs by that mask. NULL if
     * the vendor's threads are never planned in teams. */
    LLVMValueRef (*exchange)(pwj_emitter *emitter, LLVMValueRef word, unsigned mask);
    /* Starts to bring an address into the cache; NULL if `exchange` is. */
    void (*prefetch)(pwj_emitter *emitter, LLVMValueRef address);
    /* Stops all of the device's work, for that pwj_failure; NULL if the vendor has no way to. */
    void (*stop)(pwj_emitter *emitter, LLVMValueRef failure);
} pwj_simt_vendor;

void pwj_emit_simt_kernel(pwj_emitter *emitter, const pwj_simt_vendor *vendor);

#endif
