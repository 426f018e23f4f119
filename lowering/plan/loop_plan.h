/* A loop plan says how one launch goes through its space. Take `x + bias`, with x of shape
 * (512, 256) and a bias of 256, all float32:
 *
 *     space       extents 512 256; strides: output 1024 4, x 1024 4, bias 0 4
 *     on a CPU    row after row; every operand has unit access, so the code is that of a dense call
 *     on a GPU    the rows plan, of rank 2, in chunks of 4; the bias alone needs coordinates
 *
 * vector/traversal.c makes the choice for processors with vectors, and simt/loops.c for GPUs. */
#ifndef PWJ_LOWERING_PLAN_LOOP_PLAN_H
#define PWJ_LOWERING_PLAN_LOOP_PLAN_H

#include "base/buffer.h"
#include "lowering/layout/rows.h"
#include "lowering/plan/vector/traversal.h"

typedef struct pwj_loop_plan {
    pwj_traversal traversal; /* of vector code alone */
    pwj_rows rows;           /* of a sweep that reduces alone */
    union {
        pwj_layout_key layout;
        uint64_t layout_words[(sizeof(pwj_layout_key) + 7) / 8]; /* for a table's key */
    };
} pwj_loop_plan;

/* The loops that a device can run. */
typedef enum pwj_loop_style {
    PWJ_LOOPS_VECTOR,
    PWJ_LOOPS_SIMT,
    PWJ_LOOPS_SIMT_UNTILED, /* for a device with no barrier, or too little local memory */
} pwj_loop_style;

/* Plans a simplified space. A SIMT plan also depends on the bases: on each one modulo
 * PWJ_SIMT_ACCESS_BYTES, and on the distances within an interleave group. */
void pwj_loop_plan_choose(const pwj_space *space, const uint64_t *bases, pwj_loop_style style,
                          pwj_loop_plan *plan);

/* Writes the general key, whose code serves every space that `layout` does, only more slowly. A
 * kernel has one general key for all its layouts. On a CPU, a kernel that reads positions has two,
 * since positions may be staged or not. `sweep` is NULL unless the kernel has sweeps. */
void pwj_layout_key_generalize(const pwj_layout_key *layout, const pwj_sweep *sweep,
                               uint32_t position_count, pwj_layout_key *general);

/* Appends a description for people. */
void pwj_loop_plan_print(pwj_buffer *text, const pwj_space *space, const pwj_loop_plan *plan);

#endif
