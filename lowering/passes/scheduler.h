/* Divides a kernel that has shapes into sweeps.
 *
 *     sweep_source.c   makes one graph of the kernel
 *     hoist.c          gives costly work on broadcast inputs sweeps of its own
 *     schedule.c       decides what each sweep computes
 *     sweep_graph.c    gives each sweep its results and operands
 *     sweep_values.c   copies a value into a sweep, wherever its elements are to be read */
#ifndef PWJ_LOWERING_PASSES_SCHEDULER_H
#define PWJ_LOWERING_PASSES_SCHEDULER_H

#include "ir/graph_builder.h"
#include "ir/typed_kernel.h"
#include "lowering/operand_type.h"
#include "lowering/sweep.h"

/* A sweep's graph has a result for each operand that it writes. Its PARAMETER i is the kernel's
 * scalar i, and the operands that it reads are numbered from here. */
enum { PWJ_FIRST_SWEEP_INPUT = PWJ_MAX_OPERANDS };

typedef struct pwj_scheduled {
    const pwj_sweeps *sweeps;
    const pwj_graph *graphs; /* by sweep */
    pwj_graph offsets;       /* of the shifts that can use views, from the kernel's scalars */
} pwj_scheduled;

/* For a kernel that was typed with shapes. To be called under pwj_arena_run. */
pwj_scheduled pwj_schedule(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs);

/* For a kernel that was typed without them. Fills zeroed `hoists`, the costliest first. */
void pwj_list_hoists(pwj_arena *arena, const pwj_typed_kernel *kernel,
                     const pwj_operand_type *types, pwj_hoist *hoists);

/* ---- Between the files ----------------------------------------------------------------------- */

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
    const bool *is_cut; /* by node: a sweep does not compute it from its operands as they are */
    /* The first sweeps hoist. For the others, if there are any such, this replaces `is_cut`. */
    const bool *is_hoisted;
    uint32_t hoisting_count;
    /* Those that the host can compute. A SHIFT's or INSIDE's flags are one more than the number
     * of its own, or else 0. */
    PWJ_LIST(pwj_ref) offsets;
    bool can_shift_views;
    uint64_t work; /* in nodes visited */
} pwj_scheduler;

/* ---- sweep_source.c -------------------------------------------------------------------------- */

/* Sets `graph`, and what is known of its nodes. */
void pwj_prepare_sweeps(pwj_scheduler *scheduler);

/* ---- hoist.c --------------------------------------------------------------------------------- */

/* Adds the sweeps that the shape class asks for, and returns how many buffers they fill. */
uint16_t pwj_place_hoists(pwj_scheduler *s);

/* ---- sweep_values.c -------------------------------------------------------------------------- */

typedef struct pwj_known_reshape {
    pwj_ref original, copy;
    pwj_dims axes;
} pwj_known_reshape;

/* Writes one sweep's graph. PARAMETER PWJ_FIRST_SWEEP_INPUT + i reads `operands` i. */
typedef struct pwj_sweep_writer {
    pwj_scheduler *s;
    uint32_t number;
    bool shifts_views; /* cleared if they turn out to be too many */
    uint32_t depth;
    pwj_graph_builder builder;
    PWJ_LIST(pwj_sweep_operand) operands;
    PWJ_LIST(pwj_shift) shifts;
    PWJ_LIST(pwj_known_reshape) reshapes;
} pwj_sweep_writer;

pwj_ref pwj_read_operand(pwj_sweep_writer *w, pwj_sweep_operand operand);

/* Adds to the sweep's graph all that those nodes of the scheduler's are computed from. */
void pwj_copy_values(pwj_sweep_writer *w, const pwj_ref *roots, uint32_t count,
                     pwj_alignment alignment, pwj_ref *results);

/* ---- sweep_graph.c --------------------------------------------------------------------------- */

/* Completes a sweep's operands. The sweeps after it must have been completed first. */
pwj_graph pwj_build_sweep(pwj_scheduler *scheduler, uint32_t sweep);

#endif
