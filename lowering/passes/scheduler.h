/* Divides a kernel that reduces into sweeps. schedule.c decides what each sweep computes, and
 * sweep_graph.c gives each one a pointwise graph and its operands. */
#ifndef PWJ_LOWERING_PASSES_SCHEDULER_H
#define PWJ_LOWERING_PASSES_SCHEDULER_H

#include "ir/typed_kernel.h"
#include "lowering/operand_type.h"
#include "lowering/sweep.h"

/* A sweep's graph has a result for each operand that it writes. Its PARAMETER i is the kernel's
 * scalar i, and the operands that it reads are numbered from these, each kind in its own order. */
enum { PWJ_FIRST_SWEEP_INPUT = PWJ_MAX_OPERANDS, PWJ_FIRST_ARANGE = 2 * PWJ_MAX_OPERANDS };

typedef struct pwj_scheduled {
    const pwj_sweeps *sweeps;
    const pwj_graph *graphs; /* by sweep */
} pwj_scheduled;

/* For a kernel that was typed with shapes. To be called under pwj_arena_run. */
pwj_scheduled pwj_schedule(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs);

/* ---- Between the two files ------------------------------------------------------------------- */

/* How a value's dimensions lie in a sweep: those of `from` along those of `to`, in order. */
typedef struct pwj_alignment {
    pwj_dims from, to;
} pwj_alignment;

/* A value that a sweep writes. */
typedef struct pwj_root {
    pwj_ref ref;       /* absent if it is the partial sums of `reduction` */
    pwj_ref reduction; /* of a term, its REDUCE */
    pwj_alignment alignment;
    pwj_sweep_operand operand;
} pwj_root;

typedef struct pwj_open_sweep {
    pwj_sweep sweep;
    uint32_t joiner; /* one more than the sweep that joins its partial sums, or 0 */
    uint32_t term_count;
    PWJ_LIST(pwj_root) roots;
} pwj_open_sweep;

typedef struct pwj_reduction_site {
    uint16_t sweep;  /* that has its totals */
    uint16_t buffer; /* for its totals; the next is for its partial sums */
    bool is_placed;
    bool is_kept; /* a later sweep reads it */
} pwj_reduction_site;

typedef struct pwj_scheduler {
    pwj_arena *arena;
    const pwj_typed_kernel *kernel;
    const pwj_operand_type *inputs;
    pwj_graph graph;           /* in which only the library's pointwise functions are still calls */
    pwj_reduction_site *sites; /* by node */
    pwj_open_sweep *open;
    uint32_t count;
} pwj_scheduler;

/* Completes a sweep's operands. The sweeps after it must have been completed first. */
pwj_graph pwj_build_sweep(pwj_scheduler *scheduler, uint32_t sweep);

#endif
