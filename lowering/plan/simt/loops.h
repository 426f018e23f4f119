/* Plans for devices that run many threads in lock step.
 *
 * A thread takes *chunks* of `width` consecutive elements, and neighbouring threads take
 * neighbouring chunks, so that a warp's accesses are both wide and contiguous.
 *
 *     dense        one dimension; no coordinates are needed
 *     rows         a chunk lies within one row, so it has one set of coordinates. If the rows
 *                  do not divide into chunks, those that would cross them are left out as *seams*
 *     strided      a chunk may cross rows: it has coordinates for each end, or for each element
 *     interleaved  as rows, but a chunk also takes all of one short dimension, the second one
 *     tiled        as rows, but inputs that run along the second dimension are read along it
 *                  and turned in local memory. In a *flat* tile a chunk may cross rows */
#ifndef PWJ_LOWERING_PLAN_SIMT_LOOPS_H
#define PWJ_LOWERING_PLAN_SIMT_LOOPS_H

#include "base/buffer.h"
#include "lowering/layout/layout_key.h"
#include "lowering/layout/space.h"

enum {
    PWJ_SIMT_ACCESS_BYTES = 16, /* the widest that a thread can make */
    PWJ_SIMT_MAX_STEP = 4,      /* of an interleaved dimension, or of grouped operands */
    PWJ_SIMT_MAX_GROUPS = 8,
    /* A warp's load of one element from each wide chunk takes the cache a cycle for each line. With
     * this many such inputs that sets the pace, and chunks are half as wide. */
    PWJ_SIMT_MANY_UNALIGNED = 3,
    /* The limit on one element of all staged operands, so that a tile of one a thread fits. */
    PWJ_SIMT_MAX_STAGED_BYTES = 96,
    /* What a device needs in a block to be given tiled plans. */
    PWJ_SIMT_BLOCK_THREADS = 128,
    PWJ_SIMT_TILE_LOCAL_BYTES = 32 * 1024,
    PWJ_SIMT_MOST_LOCAL_BYTES = 48 * 1024, /* that a tile takes, if the device has them */
};

/* Where an operand's elements of one chunk are. */
typedef enum pwj_simt_pattern {
    PWJ_SIMT_UNIT,      /* side by side */
    PWJ_SIMT_BROADCAST, /* in one place for each row */
    PWJ_SIMT_STRIDED,   /* anywhere */
    PWJ_SIMT_PACKED,    /* side by side, the interleaved dimension fastest */
    PWJ_SIMT_STAGED,    /* in the block's tile */
    PWJ_SIMT_GROUPED,   /* `step` apart, and the gaps are the other members of its group */
} pwj_simt_pattern;

typedef struct pwj_simt_access {
    pwj_simt_pattern pattern;
    bool is_linear;    /* the pattern holds over the whole space, so no coordinates are needed */
    bool is_unaligned; /* a chunk is aligned only as an element is */
    uint8_t group;
    uint8_t member;
    uint8_t step; /* in elements, from one lane to the next; 1 unless packed or grouped */
} pwj_simt_access;

pwj_simt_access pwj_simt_access_of(const pwj_layout_key *layout, uint32_t operand);

/* The alignment that the widest accesses to a run of `bytes` bytes need. */
static inline uint32_t pwj_simt_run_alignment(uint32_t bytes) {
    const uint32_t lowest_bit = bytes & (~bytes + 1);
    return lowest_bit < PWJ_SIMT_ACCESS_BYTES ? lowest_bit : PWJ_SIMT_ACCESS_BYTES;
}

/* How many elements of a dense space come before the first output's first aligned chunk. */
uint32_t pwj_simt_head(const pwj_space *space, const uint64_t *bases, uint32_t width);

void pwj_simt_plan_choose(const pwj_space *space, const uint64_t *bases, bool may_tile,
                          pwj_layout_key *layout);

/* Gives a table's address the unit pattern, if each chunk of it is a run of aligned elements of
 * that size along `inner`. `stride_bits` is the `or` of its indices' strides. */
void pwj_simt_widen_table(const pwj_space *space, const uint64_t *bases, int32_t inner,
                          uint32_t operand, uint32_t size, uint64_t stride_bits,
                          pwj_layout_key *layout);

/* Appends a description of everything in the key but its kind. */
void pwj_simt_plan_print(pwj_buffer *text, const pwj_layout_key *layout);

#endif
