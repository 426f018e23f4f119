#include "ir/graph.h"

enum { LARGEST_SIZE = 1 << 30 };

pwj_loop pwj_loop_at(const pwj_graph *graph, pwj_ref head) {
    pwj_loop loop = {.head = head,
                     .test = pwj_end_of_run(graph, head + 1, PWJ_OP_CARRY),
                     .guard = pwj_while_of(graph, head)};
    loop.nexts = loop.end = (pwj_ref)graph->nodes[loop.guard].immediate;
    while (graph->nodes[loop.nexts - 1].op == PWJ_OP_NEXT)
        loop.nexts--;
    return loop;
}

void pwj_graph_summarize(pwj_graph *graph, const pwj_graph *callees) {
    uint64_t size = 0;
    graph->failures = 0;
    graph->has_loop = graph->is_positional = graph->reads_position = false;
    for (const pwj_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const pwj_op op = node->op;
        size += pwj_op_is_primitive(op) || op == PWJ_OP_LOAD;
        graph->has_loop |= op == PWJ_OP_LOOP;
        if (op == PWJ_OP_LOOP && node->immediate != PWJ_NO_LIMIT)
            graph->failures |= 1U << PWJ_FAILURE_ITERATIONS;
        if (op == PWJ_OP_FAIL_IF)
            graph->failures |= 1U << node->immediate;
        graph->is_positional |= op == PWJ_OP_POSITION || op == PWJ_OP_EXTENT ||
                                op == PWJ_OP_EXACT || op == PWJ_OP_BOUND;
        graph->reads_position |= op == PWJ_OP_POSITION;
        if (op == PWJ_OP_CALL) {
            const pwj_graph *callee = &callees[node->immediate];
            size += callee->size;
            graph->failures |= callee->failures;
            graph->has_loop |= callee->has_loop;
            graph->is_positional |= callee->is_positional;
            graph->reads_position |= callee->reads_position;
        }
    }
    graph->size = size < LARGEST_SIZE ? (uint32_t)size : LARGEST_SIZE;
}
