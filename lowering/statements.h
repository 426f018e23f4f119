/* A program's graph as its compilers read it: a list of statements. A statement is a whole branch
 * with its phis, a whole loop, or any other single node. */
#ifndef PWJ_LOWERING_STATEMENTS_H
#define PWJ_LOWERING_STATEMENTS_H

#include "base/arena.h"
#include "ir/graph.h"

static inline pwj_ref pwj_end_of_statement(const pwj_graph *graph, pwj_ref first) {
    const pwj_node *node = &graph->nodes[first];
    if (node->op == PWJ_OP_IF)
        return pwj_end_of_run(graph, (pwj_ref)node->immediate + 1, PWJ_OP_PHI);
    if (node->op == PWJ_OP_LOOP)
        return (pwj_ref)graph->nodes[pwj_while_of(graph, first)].immediate + 1;
    return first + 1;
}

/* Works out a program's `varies_with`. Take `x * lgamma(a) + s`, where s is a scalar:
 *
 *     s              varies with nothing, so it is the same for the whole call
 *     lgamma(a)      varies with a, so it is the same along a row if `a` is broadcast along it
 *     the product    varies with x and a, and so does the sum
 *
 * All the nodes of one statement get the same operands, since a statement moves as a whole. */
const uint64_t *pwj_find_dependences(const pwj_graph *body, uint64_t *zeroed_by_node);

/* Returns a bit for each operand of which the body reads some part. */
uint64_t pwj_operands_read(const pwj_graph *body);

/* Marks in `needed`, by node, all that the nodes marked there already are computed from, in whole
 * statements. It goes no further than the nodes that `cut` marks, which may be NULL. */
void pwj_mark_needed(pwj_arena *arena, const pwj_graph *graph, const bool *cut, bool *needed);

/* If a program can fail only in branches on uniforms, returns a bit for each of those; else 0. A
 * call in which they are all false cannot fail. */
uint64_t pwj_find_failure_guards(const pwj_graph *body, const pwj_graph *routines);

/* Returns each node's last user. For a result that is the graph's node count. */
const pwj_ref *pwj_find_last_uses(pwj_arena *arena, const pwj_graph *graph);

/* The most 32-bit words that the graph's values fill at once, if they are computed in its order. */
uint32_t pwj_peak_words(pwj_arena *arena, const pwj_graph *graph);

#endif
