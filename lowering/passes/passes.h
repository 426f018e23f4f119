/* The passes that lower.c runs. Each copies a finished graph into a fresh builder, so whatever a
 * pass makes possible is folded on the way. */
#ifndef PWJ_LOWERING_PASSES_PASSES_H
#define PWJ_LOWERING_PASSES_PASSES_H

#include "ir/convert.h"
#include "lowering/passes/lower.h"

/* A graph of machine dtypes, with the routines that it calls. */
typedef struct pwj_flat {
    pwj_graph body;
    PWJ_LIST(pwj_graph) routines;
} pwj_flat;

/* Until the prologue is split off, a UNIFORM is a value that the host knows. Number 2 * i + p is
 * part p of input i as it is stored. PWJ_FIRST_EXTENT + d is the extent of dimension d, where d may
 * be negative. */
enum { PWJ_FIRST_EXTENT = 2 * PWJ_MAX_OPERANDS + PWJ_MAX_RANK };

static inline bool pwj_target_lacks(const pwj_capabilities *capabilities, const pwj_node *nodes,
                                    const pwj_node *node) {
    return pwj_op_is_primitive(node->op) && !(node->flags & PWJ_NODE_PACKED) &&
           pwj_dtype_in(nodes[node->operands[0]].dtype, capabilities->lacks[node->op]);
}

/* Converts between a view's elements and what its memory holds. It is its own inverse. */
static inline pwj_ref pwj_apply_view_flags(pwj_graph_builder *builder, pwj_operand_type type,
                                           unsigned part, pwj_ref value) {
    const bool negated = type.flags & PWJ_VIEW_NEGATE;
    const bool conjugated = part == 1 && (type.flags & PWJ_VIEW_CONJUGATE);
    if (negated == conjugated || type.dtype == PWJ_BOOL)
        return value;
    return PWJ_ADD(builder, PWJ_OP_NEG, pwj_part_dtype(type.dtype), value);
}

/* ---- lower.c --------------------------------------------------------------------------------- */

/* Runs the last passes, and gives the program its graphs and what is known of them. */
void pwj_finish_program(pwj_arena *arena, pwj_flat *flat, pwj_program *program);

/* ---- phases.c -------------------------------------------------------------------------------- */

pwj_phases pwj_cut_phases(pwj_arena *arena, const pwj_program *program, pwj_phase_options options);

/* ---- inline.c -------------------------------------------------------------------------------- */

typedef struct pwj_inliner {
    pwj_arena *arena;
    const pwj_typed_kernel *kernel;
    const pwj_capabilities
        *capabilities; /* if set, primitives that the target lacks are expanded */
    const struct pwj_device_traits *device; /* if set, its overrides become routines */
    uint32_t first_position;                /* the operand that is the kernel's first position */
    bool makes_no_routines;
    pwj_flat flat;                       /* gathers the routines */
    PWJ_LIST(const pwj_node *) outlined; /* for each routine, the nodes that it was made from */
    uint64_t nodes_in_routines;
    uint64_t wasted_nodes; /* on loops that turned out too long to unroll */
    uint64_t steps;        /* nodes run, whether or not they added any */
    uint32_t depth;
} pwj_inliner;

/* Adds a typed graph to the builder: calls are inlined, complex and narrow values become their
 * parts, and short loops are unrolled. Returns its results. */
const pwj_parts *pwj_inline_typed(pwj_inliner *inliner, pwj_graph_builder *builder,
                                  const pwj_graph *graph, const pwj_parts *arguments);

/* Runs a flat graph through the inliner again. */
pwj_flat pwj_inline_flat(pwj_inliner *inliner, const pwj_flat *flat);

/* ---- bounds.c -------------------------------------------------------------------------------- */

/* Replaces each BOUND with its constant, and folds what that decides. */
void pwj_settle_bounds(pwj_arena *arena, const pwj_typed_kernel *kernel, pwj_flat *flat);

/* ---- integers.c ------------------------------------------------------------------------------ */

/* Leaves only the EXACT nodes that the host is to run, and the checks that are not proven. */
void pwj_check_integers(pwj_arena *arena, pwj_flat *flat, uint64_t max_iterations);

/* ---- divisors.c ------------------------------------------------------------------------------ */

/* Replaces each QUOTIENT of those dtypes by a run-time scalar with a multiplication. */
void pwj_invert_divisors(pwj_arena *arena, pwj_flat *flat, pwj_dtype_set dtypes);

/* ---- stores.c -------------------------------------------------------------------------------- */

/* Sets PWJ_NODE_PACKED, which spares a node from being expanded. */
void pwj_mark_packed_roundings(pwj_arena *arena, pwj_graph *body);

/* ---- branches.c ------------------------------------------------------------------------------ */

/* Turns the branches that are not worth a jump into selects. */
void pwj_flatten_branches(pwj_arena *arena, pwj_flat *flat, uint32_t branch_cost);

/* Estimates the cost of one element on the common path, in simple instructions. */
uint32_t pwj_estimate_cost(const pwj_flat *flat);

/* ---- split.c --------------------------------------------------------------------------------- */

/* Returns, for each node of the body, whether it must be computed for each element. */
const bool *pwj_find_varying(pwj_arena *arena, const pwj_flat *flat);

/* Moves what depends on UNIFORMs alone out of the body, and returns it as a graph. Its first
 * `uniform_count` results are the body's new UNIFORMs, and the rest are checks. */
pwj_graph pwj_split_prologue(pwj_arena *arena, pwj_flat *flat, uint32_t *uniform_count);

/* ---- choices.c ------------------------------------------------------------------------------- */

/* Rewrites the selects that end a long run of `elif`s, so that few values are live at once. */
void pwj_turn_long_choices(pwj_arena *arena, pwj_graph *graph);

/* ---- planes.c -------------------------------------------------------------------------------- */

/* Sets the program's `planes` if it does copy. */
void pwj_copy_for_planes(pwj_arena *arena, pwj_flat *flat, pwj_program *program, unsigned planes,
                         unsigned repeated, unsigned stepped, bool permutes);

/* ---- prune.c --------------------------------------------------------------------------------- */

/* Drops the routines that nothing calls. */
void pwj_prune_routines(pwj_arena *arena, pwj_flat *flat);

/* ---- outline.c ------------------------------------------------------------------------------- */

/* Moves runs of statements into routines, out of each graph that has thousands of nodes. */
void pwj_outline_long_graphs(pwj_arena *arena, pwj_flat *flat);

/* ---- verify.c -------------------------------------------------------------------------------- */

/* Raises an error that names the pass, if one of the graphs is malformed. */
void pwj_verify(pwj_arena *arena, const pwj_flat *flat, const char *pass);

/* ---- prologue.c ------------------------------------------------------------------------------ */

/* Packs the graph from pwj_split_prologue, which must have no calls left. */
const pwj_prologue *pwj_prologue_pack(pwj_arena *arena, const pwj_graph *graph,
                                      uint32_t uniform_count);
pwj_graph pwj_prologue_graph(const pwj_prologue *prologue);

#endif
