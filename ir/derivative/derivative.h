/* Reverse-mode differentiation of typed graphs:
 *
 *     unfold.c    copies the graph onto a tape, as straight-line code
 *     reverse.c   walks the tape backward, and adds to it the nodes that compute each gradient
 *     rule.c      applies a function's @derivative where that walk meets a call
 *     scatter.c   does the same for a look-up
 *
 * The result is a typed graph like any other, so it can be differentiated again. It recomputes what
 * it needs of the original, and shares that with the rules: exp's rule calls exp(x) for nothing. */
#ifndef PWJ_IR_DERIVATIVE_DERIVATIVE_H
#define PWJ_IR_DERIVATIVE_DERIVATIVE_H

#include "ir/typing/typer.h"

/* The graph of `gradient`, given that of its primal. `inputs` are the gradient's. The kernel's
 * output shapes are the primal's before, and the gradient's after. */
pwj_graph pwj_differentiate(const pwj_scope *root, const pwj_source *gradient,
                            const pwj_graph *primal, const pwj_type *inputs);

typedef struct pwj_kept_loop {
    pwj_ref copy;
    const pwj_node *original;
} pwj_kept_loop;

typedef struct pwj_tape {
    pwj_scope *scope; /* whose builder holds the nodes, and whose offset follows their origins */
    PWJ_LIST(const pwj_node *) loops_to_unroll;
    PWJ_LIST(pwj_kept_loop) kept_loops;
} pwj_tape;

/* Adds a graph's work to the tape, and gives its results. They count only where `guard` holds. */
const pwj_value *pwj_unfold(pwj_tape *tape, pwj_graph graph, const pwj_value *arguments,
                            pwj_value guard);

/* The gradient of each of a callee's parameters, given one for each of its results. `needed` marks
 * the parameters that must have one; the others may be left NOTHING. */
const pwj_value *pwj_apply_rule(pwj_tape *tape, uint32_t callee, const pwj_value *arguments,
                                const bool *needed, const pwj_value *result_gradients,
                                pwj_value guard);

/* Whether a TAKE reads no element of its table twice. */
bool pwj_reads_each_once(const pwj_scope *scope, pwj_ref take);

/* Of such a TAKE: the gradient of its table, which counts only where `is_read` holds. */
pwj_value pwj_spread_gradient(pwj_scope *scope, pwj_ref take, pwj_value gradient,
                              pwj_value *is_read);

/* Of any other: the row-major number of each row that it reads, and the shape of those numbers.
 * A row is the table's last dimensions, as many as the result has more than the numbers. */
pwj_value pwj_find_rows_read(pwj_scope *scope, pwj_ref take, pwj_shape_id *shape);

static inline bool pwj_has_gradient(pwj_dtype dtype) {
    return pwj_dtypes[dtype].kind >= PWJ_KIND_FLOAT;
}

/* The zero of a dtype. */
static inline pwj_value pwj_zero_value(pwj_dtype dtype) {
    return (pwj_value){.kind = PWJ_VALUE_NUMBER, .dtype = dtype, .category = PWJ_CATEGORY_TENSOR};
}

/* Between two numbers of one dtype. The one that a constant condition passes over may be NOTHING.
 */
static inline pwj_value pwj_choose(pwj_scope *scope, pwj_value condition, pwj_value chosen,
                                   pwj_value other) {
    if (!condition.ref)
        return condition.words[0] ? chosen : other;
    return pwj_apply(scope, PWJ_OP_SELECT, chosen.dtype, (pwj_value[]){condition, chosen, other});
}

#endif
