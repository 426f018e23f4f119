/* Decides which branches stay. In vector code both arms usually run, so a branch is kept only if
 * jumping over its arm can save more than the test costs, or if a loop or a check needs its
 * mask. */
#include "lowering/passes/passes.h"

/* A branch on scalars goes the same way for the whole call, so it is never mispredicted. */
enum { UNIFORM_BRANCH_COST = 5, ROUNDS_GUESSED = 8, LARGEST_COST = 1 << 24 };

/* Running totals up to a node. */
typedef struct running_total {
    uint64_t cost;
    uint32_t pinned; /* nodes that may run only where their branch is taken */
} running_total;

static uint64_t node_cost(const pwj_node *node, const pwj_graph *routines) {
    return node->op == PWJ_OP_CALL ? routines[node->immediate].size : pwj_ops[node->op].cost;
}

static const running_total *sum_costs(pwj_arena *arena, const pwj_graph *graph,
                                      const pwj_graph *routines) {
    running_total *totals = PWJ_NEW(arena, running_total, graph->node_count);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        const bool is_pinned = pwj_node_needs_mask(node, routines);
        totals[ref] = (running_total){totals[ref - 1].cost + node_cost(node, routines),
                                      totals[ref - 1].pinned + is_pinned};
    }
    return totals;
}

static bool is_worth_keeping(const pwj_node *branch, running_total before, running_total after,
                             uint32_t branch_cost) {
    if (after.pinned > before.pinned || (branch->flags & PWJ_NODE_UNLIKELY))
        return true;
    return !(branch->flags & PWJ_NODE_LIKELY) && after.cost - before.cost > branch_cost;
}

/* `varies` is by node, and is NULL for a routine. */
static void flatten(pwj_arena *arena, pwj_graph *graph, const pwj_graph *routines,
                    const bool *varies, uint32_t branch_cost) {
    const running_total *totals = sum_costs(arena, graph, routines);
    pwj_ref *copies = PWJ_NEW(arena, pwj_ref, graph->node_count);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        pwj_node node = graph->nodes[ref];
        const pwj_ref *operands = node.operands;
        if (node.op == PWJ_OP_IF) {
            const uint32_t cost = varies && !varies[ref] ? UNIFORM_BRANCH_COST : branch_cost;
            if (!is_worth_keeping(&node, totals[ref], totals[node.immediate], cost))
                continue;
            node.flags &= PWJ_NODE_UNLIKELY;
        }
        if ((node.op != PWJ_OP_END_IF && node.op != PWJ_OP_PHI) || copies[operands[0]])
            copies[ref] = pwj_graph_copy_node(&builder, node, copies);
        else if (node.op == PWJ_OP_PHI && operands[2])
            copies[ref] = PWJ_ADD(&builder, PWJ_OP_SELECT, node.dtype,
                                  copies[graph->nodes[operands[0]].operands[0]],
                                  copies[operands[1]], copies[operands[2]]);
        else if (node.op == PWJ_OP_PHI)
            copies[ref] = copies[operands[1]];
    }
    *graph = pwj_graph_finish_copy(&builder, graph, copies);
}

void pwj_flatten_branches(pwj_arena *arena, pwj_flat *flat, uint32_t branch_cost) {
    for (uint32_t i = 0; i < flat->routines.count; i++)
        flatten(arena, &flat->routines.items[i], flat->routines.items, NULL, branch_cost);
    flatten(arena, &flat->body, flat->routines.items, pwj_find_varying(arena, flat), branch_cost);
}

uint32_t pwj_estimate_cost(const pwj_flat *flat) {
    uint64_t cost = 0;
    uint32_t open_loops = 0;
    for (pwj_ref ref = 1; ref < flat->body.node_count; ref++) {
        const pwj_node *node = &flat->body.nodes[ref];
        if (node->op == PWJ_OP_IF && (node->flags & PWJ_NODE_UNLIKELY))
            ref = (pwj_ref)node->immediate;
        open_loops += node->op == PWJ_OP_LOOP;
        open_loops -= node->op == PWJ_OP_END_LOOP;
        cost += node_cost(node, flat->routines.items) * (open_loops ? ROUNDS_GUESSED : 1);
    }
    return cost < LARGEST_COST ? (uint32_t)cost : LARGEST_COST;
}
