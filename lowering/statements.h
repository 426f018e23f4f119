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

/* Whether a statement takes nothing from before it but the nodes that are `at_hand`. */
static inline bool pwj_needs_only(const pwj_graph *graph, const bool *at_hand, pwj_ref first,
                                  pwj_ref end) {
    for (pwj_ref i = first; i < end; i++)
        for (unsigned k = 0; k < 3; k++) {
            const pwj_ref operand = graph->nodes[i].operands[k];
            if (operand && operand < first && !at_hand[operand])
                return false;
        }
    return true;
}

/* By node, the last one that takes its value; for a result, the graph's node count. */
const pwj_ref *pwj_find_last_uses(pwj_arena *arena, const pwj_graph *graph);

#endif
