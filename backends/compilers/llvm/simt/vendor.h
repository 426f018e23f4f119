/* Kernels for devices that run many threads in lock step. lowering/plan/simt/loops.h says how they
 * walk a space, and lowering/plan/simt/launch.h how they are called. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SIMT_VENDOR_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SIMT_VENDOR_H

#include "backends/compilers/llvm/body/emitter.h"

/* How the blocks of a cluster pass values. A *mailbox* is an i64 in local memory that counts the
 * bytes that have come, and serves once. */
typedef struct pwj_simt_cluster {
    void (*open_mailbox)(pwj_emitter *emitter, LLVMValueRef mailbox);
    /* The halves of a barrier, after which every block's mailboxes are open. */
    void (*arrive)(pwj_emitter *emitter);
    void (*wait)(pwj_emitter *emitter);
    /* Stores an i32 in the local memory of that block, and tells its mailbox. */
    void (*send)(pwj_emitter *emitter, LLVMValueRef block, LLVMValueRef address, LLVMValueRef word,
                 LLVMValueRef mailbox);
    /* Waits until that many bytes have come. The i1 holds in one thread of the block. */
    void (*receive)(pwj_emitter *emitter, LLVMValueRef mailbox, LLVMValueRef bytes,
                    LLVMValueRef is_first);
} pwj_simt_cluster;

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
    /* Returns an i1 that is the same throughout the warp, in a form that shows it to be. Then a
     * branch on it is not taken to part the warp's threads. NULL if `exchange` is. */
    LLVMValueRef (*agree)(pwj_emitter *emitter, LLVMValueRef condition);
    /* Starts to bring an address into the cache; NULL if `exchange` is. */
    void (*prefetch)(pwj_emitter *emitter, LLVMValueRef address);
    /* Keeps the compiler from moving the loads before this past the work after it. May be NULL. */
    void (*issue_loads)(pwj_emitter *emitter);
    /* Holds the kernel that is being built to that many registers a thread. May be NULL. */
    void (*limit_registers)(pwj_emitter *emitter, unsigned count);
    /* The i64 product of two signed i32, for a loop, out of which LLVM would move the widening of
     * one. May be NULL. */
    LLVMValueRef (*multiply_wide)(pwj_emitter *emitter, LLVMValueRef a, LLVMValueRef b);
    bool has_funnel_shift;           /* llvm.fshl of i32 is one instruction */
    const pwj_simt_cluster *cluster; /* NULL if no team is ever planned across blocks */
    /* Stops all of the device's work, for that pwj_failure; NULL if the vendor has no way to. */
    void (*stop)(pwj_emitter *emitter, LLVMValueRef failure);
} pwj_simt_vendor;

void pwj_emit_simt_kernel(pwj_emitter *emitter, const pwj_simt_vendor *vendor);

#endif
