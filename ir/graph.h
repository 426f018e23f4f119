/* A graph is one pure function of one element: an array of nodes, each after its operands.
 *
 * Leaves
 *     CONSTANT                  `immediate` is the value, as a word (see word.h)
 *     PARAMETER, UNIFORM        `immediate` numbers it; a uniform is the same for every element
 *
 * A branch has one arm; `else` is a second branch on the opposite condition.
 *     i = IF condition          `immediate` is its END_IF; `flags` may hold PWJ_NODE_UNLIKELY
 *         ...                   needed only where the condition holds, and may be skipped elsewhere
 *     END_IF i
 *     PHI i, inner, outer       straight after END_IF, and the only way out for a value inside.
 *                               `outer` stands before the IF; if it is absent, lanes that fail
 *                               the condition get an unspecified value
 *
 * A loop runs only for lanes that meet the conditions of all branches around it, callers' too.
 *     l = LOOP                  `immediate` is how many rounds it may make before the element
 *                               fails, or PWJ_NO_LIMIT if it is known to end. `flags` may hold
 *                               PWJ_NODE_BRIEF, and the loop then polls for no interrupt
 *         c = CARRY l, first    straight after LOOP. After the loop, c keeps its last value; no
 *         ...                   other node inside is visible there. In a typed graph `first` may
 *                               be absent, and is then zero
 *     WHILE l, condition        lanes that fail it are done; `immediate` is the END_LOOP
 *         ...
 *         NEXT c, value         one for each CARRY, straight before END_LOOP; all happen at once
 *     END_LOOP l
 *
 * A check, like a loop, counts only in lanes that meet the conditions of all branches around it.
 * It is dropped if nothing needs its value.
 *     FAIL_IF value, condition  is `value`, an integer or a bool. Where the condition holds, the
 *                               element fails with the pwj_failure in `immediate`
 *
 * A table is memory that no element writes, so reading it is as pure as any primitive. It may be
 * read for a lane that does not need it, and must then still be read within its bounds.
 *     LOAD offset, address      is what lies at address + offset + `immediate`, in bytes. With no
 *                               address, it is in the program's own data. Until it is inlined, it
 *                               has any dtype, and `flags` are its view's
 *     BOUND value               becomes a constant that the integer is not below, or if `immediate`
 *                               is 1, not above
 *
 * Arithmetic on Python's integers, which no compiler meets
 *     EXACT wrapped, a, b       is the pwj_exact_op in `immediate` on a and b, and a check that it
 *                               has a value. `wrapped` is the same in machine arithmetic. Lowering
 *                               keeps those for the host, and replaces `wrapped` with a bool:
 *                               whether a failure counts
 *     AFTER value, check        is `value`, but keeps the EXACT `check` from being dropped
 *
 * Whole arrays, which no compiler meets. `immediate` is a pwj_shape_change
 *     BROADCAST value           is `value`, with at least the shape `to`
 *     REDUCE value              combines the elements along `dims`, which keep an extent of 1
 *     RESHAPE value             adds or drops dimensions of extent 1
 *     ARANGE                    numbers the elements of the shape `to` in row-major order
 *     TAKE value, indices       is `value` at those coordinates along `dims`. They are a list of
 *                               ARGUMENTs, the last dimension's first, and are all in range
 *     SHIFT value, indices, by  is a TAKE along one dimension, whose index is known to be the
 *                               element's own coordinate less `by`, brought into range by `border`
 *     INSIDE truth, by          is `truth`, which says if that difference was in range as it stood
 *     TABLE value               stands between a TAKE or SHIFT and its value in the scheduler
 *
 * A call
 *     a = ARGUMENT value, rest  a list, first argument first; `rest` is absent in the last
 *     k = CALL a                `immediate` numbers the callee; `a` is absent if it takes nothing
 *     RESULT k                  `immediate` says which; straight after the CALL */
#ifndef PWJ_IR_GRAPH_H
#define PWJ_IR_GRAPH_H

#include "ir/failure.h"
#include "ir/primitive.h"

/* A node's index. Node 0 is a placeholder, so 0 means "absent". */
typedef uint32_t pwj_ref;

enum {
    PWJ_NODE_UNLIKELY = 1 << 0,
    PWJ_NODE_BRIEF = 1 << 1,
    PWJ_NODE_PACKED = 1 << 7, /* a TO_BFLOAT16 that lowering/passes/stores.c has picked */
};

#define PWJ_NO_LIMIT UINT64_MAX

/* Has no padding, so nodes can be hashed, compared and stored as bytes. */
typedef struct pwj_node {
    uint8_t op;    /* a pwj_op */
    uint8_t dtype; /* a pwj_dtype; PWJ_NO_DTYPE for a node that is not a value */
    uint16_t flags;
    pwj_ref operands[3];
    uint64_t immediate;
} pwj_node;

typedef struct pwj_graph {
    const char *name;
    const pwj_node *nodes;
    uint32_t node_count;
    const pwj_ref *results;
    uint32_t result_count;
    const uint32_t *origins; /* by node, if its builder kept them: an offset in the user's text */
    /* Of a callee: each parameter's dtype, whether or not a node reads it. */
    const pwj_dtype *parameters;
    uint32_t parameter_count;
    /* Of itself and all that it calls, as pwj_graph_summarize finds them. */
    uint32_t size; /* how many operations inlining it would add, up to a large bound */
    pwj_failure_set failures;
    bool has_loop;
    bool is_positional; /* it has a POSITION, EXTENT, EXACT or BOUND, which no routine may */
    bool reads_position;
    bool in_library; /* of a typed callee */
    bool has_shapes; /* of a typed callee: it was typed for the shapes of its arguments */
    /* Of a typed callee: it is a library function, and each argument is one of its parameters. */
    bool is_overridable;
    /* Of a routine: the device's own function, which compiled code calls in place of the nodes. */
    const char *symbol;
} pwj_graph;

static inline bool pwj_is_leaf(const pwj_node *node) {
    return pwj_ops[node->op].arity == 0 && node->op != PWJ_OP_LOOP;
}

/* Whether a graph may run only in the lanes that need it, since it could fail or never end in the
 * others. */
static inline bool pwj_graph_needs_mask(const pwj_graph *graph) {
    return graph->has_loop || graph->failures;
}

static inline bool pwj_node_needs_mask(const pwj_node *node, const pwj_graph *callees) {
    return node->op == PWJ_OP_LOOP || node->op == PWJ_OP_FAIL_IF ||
           (node->op == PWJ_OP_CALL && pwj_graph_needs_mask(&callees[node->immediate]));
}

/* The first node from `first` on that is not an `op`. */
static inline pwj_ref pwj_end_of_run(const pwj_graph *graph, pwj_ref first, pwj_op op) {
    while (first < graph->node_count && graph->nodes[first].op == op)
        first++;
    return first;
}

static inline pwj_ref pwj_while_of(const pwj_graph *graph, pwj_ref loop) {
    pwj_ref ref = loop;
    while (graph->nodes[ref].op != PWJ_OP_WHILE || graph->nodes[ref].operands[0] != loop)
        ref++;
    return ref;
}

/* Where the pieces of one loop start. `guard` is its WHILE. */
typedef struct pwj_loop {
    pwj_ref head, test, guard, nexts, end;
} pwj_loop;

pwj_loop pwj_loop_at(const pwj_graph *graph, pwj_ref head);

void pwj_graph_summarize(pwj_graph *graph, const pwj_graph *callees);

#endif
