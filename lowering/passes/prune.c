/* A routine is made when a call of it is inlined, and that call may later turn out to be dead or
 * move to the prologue. */
#include "lowering/passes/passes.h"

static void mark_callees(const pwj_graph *graph, uint32_t *numbers) {
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        if (graph->nodes[ref].op == PWJ_OP_CALL)
            numbers[graph->nodes[ref].immediate] = 1;
}

static void renumber_calls(pwj_arena *arena, pwj_graph *graph, const uint32_t *numbers,
                           const pwj_graph *routines) {
    pwj_node *nodes = pwj_arena_copy(arena, graph->nodes, graph->node_count * sizeof *nodes);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        if (nodes[ref].op == PWJ_OP_CALL)
            nodes[ref].immediate = numbers[nodes[ref].immediate];
    graph->nodes = nodes;
    pwj_graph_summarize(graph, routines);
}

void pwj_prune_routines(pwj_arena *arena, pwj_flat *flat) {
    pwj_graph *routines = flat->routines.items;
    uint32_t *numbers = PWJ_NEW(arena, uint32_t, flat->routines.count);
    mark_callees(&flat->body, numbers);
    for (uint32_t i = flat->routines.count; i--;) /* a routine calls only those before it */
        if (numbers[i])
            mark_callees(&routines[i], numbers);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < flat->routines.count; i++) {
        if (!numbers[i])
            continue;
        numbers[i] = kept;
        routines[kept] = routines[i];
        renumber_calls(arena, &routines[kept++], numbers, routines);
    }
    flat->routines.count = kept;
    renumber_calls(arena, &flat->body, numbers, routines);
}
