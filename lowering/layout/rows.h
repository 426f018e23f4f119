/* The space of a sweep that reduces has its kept dimensions first, which number the rows, and then
 * the reduced ones, which number a row's elements. Neither list is empty. The terms and totals are
 * among its operands, with no memory and strides of 0. */
#ifndef PWJ_LOWERING_LAYOUT_ROWS_H
#define PWJ_LOWERING_LAYOUT_ROWS_H

#include "lowering/layout/space.h"
#include "lowering/sweep.h"

typedef struct pwj_rows {
    int32_t kept_rank;
    int64_t count, length;
    /* Runs divide a row if the sweep is split, and the rows if it has riders. Otherwise there is
     * one. Their count is padded, so that it is a whole block of the sweep that joins them. */
    int64_t runs, run_length;
    int64_t run_stride; /* from one run's partial sums to the next's, in elements */
    /* A CPU's tile, in rows and in elements of each. */
    int64_t tile_rows, tile_length;
} pwj_rows;

/* What a sweep's plan depends on in a device. */
typedef struct pwj_hardware {
    uint8_t style; /* a pwj_loop_style */
    uint32_t processors;
    uint32_t
        row_threads; /* the most that can share a row, which is 1 if they cannot exchange values */
    uint32_t cluster_blocks; /* the most that can share a row; 0 if blocks cannot */
} pwj_hardware;

static inline bool pwj_has_riders(const pwj_sweep *sweep) {
    for (uint32_t i = 0; i < sweep->output_count; i++)
        if (sweep->operands[i].role == PWJ_SWEEP_RIDER)
            return true;
    return false;
}

static inline int64_t pwj_power_above(int64_t count) {
    return INT64_C(1) << pwj_log2_rounded_up(count);
}

/* The count of a tree's leaves: of the elements, with those that pad the last block. */
static inline int64_t pwj_leaf_count(int64_t count) {
    const int64_t block = INT64_C(1) << pwj_block_log2(count);
    return (count + block - 1) & -block;
}

/* Divides `count` elements into runs of that length, a power of two. */
static inline void pwj_set_runs(pwj_rows *rows, int64_t count, int64_t run_length) {
    rows->run_length = run_length;
    rows->runs = pwj_leaf_count((pwj_leaf_count(count) - 1) / run_length + 1);
}

/* The bytes of an operand's distinct elements. */
static inline double pwj_operand_bytes(const pwj_space *space, uint32_t operand) {
    double bytes = space->element_sizes[operand];
    for (int32_t d = 0; d < space->rank; d++)
        bytes *= pwj_space_stride(space, d, operand) ? (double)space->extents[d] : 1;
    return bytes;
}

/* The operand with the most bytes in memory, whose layout the plan follows. */
static inline uint32_t pwj_largest_operand(const pwj_space *space) {
    uint32_t largest = 0;
    for (uint32_t i = 1; i < space->operand_count - space->position_count; i++)
        if (pwj_operand_bytes(space, i) >= pwj_operand_bytes(space, largest))
            largest = i;
    return largest;
}

#endif
