/* Estimates how long a program takes, which decides how many threads a call gets. */
#include "backends/cpu/job.h"

/* Only in a short program can invariants be much of the whole. */
enum { NODES_EXAMINED = 256 };

/* The cost of what is computed once a row. */
static uint32_t invariant_cost(const pwj_graph *body, const pwj_layout_key *layout) {
    bool varies[NODES_EXAMINED] = {false};
    uint32_t cost = 0;
    for (pwj_ref ref = 1; ref < body->node_count && ref < NODES_EXAMINED; ref++) {
        const pwj_node *node = &body->nodes[ref];
        const pwj_ref *operands = node->operands;
        if (node->op == PWJ_OP_IF || node->op == PWJ_OP_LOOP)
            break;
        varies[ref] = node->op == PWJ_OP_PARAMETER
                          ? layout->accesses[node->immediate / 2] != PWJ_ACCESS_BROADCAST
                          : varies[operands[0]] || varies[operands[1]] || varies[operands[2]];
        cost += varies[ref] ? 0 : pwj_ops[node->op].cost;
    }
    return cost;
}

/* A core moves about 16 bytes a cycle, or does a simple instruction on about 8 elements. */
uint32_t pwj_estimate_work(const pwj_program *program, const pwj_layout_key *layout) {
    const uint32_t hoisted = invariant_cost(&program->body, layout);
    uint32_t work = program->cost > hoisted ? 2 * (program->cost - hoisted) : 0;
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (layout->accesses[i] != PWJ_ACCESS_BROADCAST)
            work += program->operands[i].parts * pwj_dtypes[program->operands[i].stored].size;
    return work;
}
