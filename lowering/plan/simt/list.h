/* The arguments of SIMT code that serves many entries of a list in one launch. They are one block
 * of bytes, passed by value, so a graph can capture them. Take three entries of 4, 1 and 2 blocks,
 * of which the last two have the same shape, and all have the same scalars:
 *
 *     header     the failure word, and a table from a block to the entries that may hold it
 *     slot 0     first block 0; uniforms at U; index words at A; the operands' bases
 *     slot 1     first block 4; uniforms at U; index words at B; the operands' bases
 *     slot 2     first block 5; uniforms at U; index words at B; the operands' bases
 *     ...        unused
 *     B, A, U    which are written from the end backwards
 *
 * A block finds its slot, and then does just what it would in its entry's own launch: see launch.h.
 */
#ifndef PWJ_LOWERING_PLAN_SIMT_LIST_H
#define PWJ_LOWERING_PLAN_SIMT_LIST_H

#include "lowering/layout/layout_key.h"

enum {
    PWJ_SIMT_BUCKETS = 121,
    /* What a failing thread stores is its pwj_failure, plus its slot's number shifted by this. */
    PWJ_SIMT_SLOT_SHIFT = 8,
};

typedef struct pwj_simt_list_header {
    uint64_t failure_word;
    uint16_t bucket_shift;
    /* With i = block >> bucket_shift, a block's slot is from buckets[i] to buckets[i + 1]. */
    uint16_t buckets[PWJ_SIMT_BUCKETS + 2];
} pwj_simt_list_header;

typedef struct pwj_simt_slot {
    uint32_t first_block;
    uint16_t uniforms, indices; /* offsets in bytes */
    uint64_t bases[];
} pwj_simt_slot;

static inline size_t pwj_simt_slot_bytes(const pwj_layout_key *layout) {
    return sizeof(pwj_simt_slot) + layout->operand_count * sizeof(uint64_t);
}

static inline size_t pwj_simt_list_bytes(pwj_list_size size) {
    return size == PWJ_LONG_LIST ? 32760 : 4096;
}

#endif
