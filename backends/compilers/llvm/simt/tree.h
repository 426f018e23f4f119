/* The steps of a sum's tree, as the frame of a sweep that reduces emits them. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_SIMT_TREE_H
#define PWJ_BACKENDS_COMPILERS_LLVM_SIMT_TREE_H

#include "backends/compilers/llvm/simt/frame.h"
#include "lowering/plan/simt/teams.h"

/* A vector of terms, or of sums of them. */
typedef struct pwj_partial {
    uint32_t operand; /* the term's, which says how it is combined */
    LLVMValueRef parts[2];
} pwj_partial;

pwj_partial pwj_tree_identity(const pwj_simt_kernel *k, uint32_t operand, unsigned lanes);

/* The identity takes the place of all the lanes unless the i1 holds, which may be NULL for true. */
pwj_partial pwj_tree_mask(const pwj_simt_kernel *k, pwj_partial p, LLVMValueRef is_valid);

/* False for a maximum and for integers. */
bool pwj_tree_has_order(const pwj_simt_kernel *k, pwj_partial p);

/* Each combines a power of two of them in place: by halves, or as neighbours. An item counts only
 * if its i1 holds or is NULL, and none counts after one that does not. */
pwj_partial pwj_tree_halves(const pwj_simt_kernel *k, pwj_partial *items,
                            const LLVMValueRef *are_valid, unsigned count);
pwj_partial pwj_tree_pairs(const pwj_simt_kernel *k, pwj_partial *items, unsigned count);

/* Combines by halves the lanes of the 2^block_log2 threads that share a block of the sum. Each of
 * them gets the one lane that is left. */
pwj_partial pwj_tree_block(const pwj_simt_kernel *k, pwj_partial p, unsigned block_log2);

/* Combines as neighbours the threads of a warp whose numbers differ in those bits alone. */
pwj_partial pwj_tree_threads(const pwj_simt_kernel *k, pwj_partial p, unsigned first_bit,
                             unsigned end_bit);

/* Combines each of several values over the warps of a team, through local memory and one barrier.
 * `turn` is an index that counts the times that this code has run, or NULL if it runs once. */
void pwj_tree_team(const pwj_simt_kernel *k, pwj_partial *items, unsigned count, LLVMValueRef turn);

/* The same for a team of that many warps in a cluster of blocks, through a mailbox that is known to
 * be open in each. `member` is the thread's number in the team. */
void pwj_tree_cluster(const pwj_simt_kernel *k, pwj_partial *items, unsigned count,
                      LLVMValueRef member, LLVMValueRef warps, LLVMValueRef mailbox);

/* A loop whose rounds each give the next subtree of some sums. It keeps a stack of the subtrees
 * that wait for their neighbours, as a binary counter keeps its bits. */
typedef struct pwj_tree_loop {
    LLVMValueRef round; /* an index */
    LLVMValueRef rounds;
    LLVMBasicBlockRef head, skipped;
} pwj_tree_loop;

/* `rounds` is a power of two, and at most 2 to the power of the layout key's `levels`. */
pwj_tree_loop pwj_tree_begin(const pwj_simt_kernel *k, LLVMValueRef rounds);

/* Goes on only if the i1 holds. Otherwise the round gives identities. */
void pwj_tree_skip_unless(const pwj_simt_kernel *k, pwj_tree_loop *loop, LLVMValueRef condition);

/* Takes this round's subtrees, and leaves in their place the sums of all the rounds. */
void pwj_tree_end(const pwj_simt_kernel *k, const pwj_tree_loop *loop, pwj_partial *items,
                  unsigned count);

#endif
