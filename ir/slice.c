#include "ir/slice.h"

#include "ir/graph_builder.h"

pwj_graph pwj_graph_slice(pwj_arena *arena, const pwj_graph *graph, const bool *cut,
                          const pwj_ref *roots, uint32_t count) {
    pwj_ref *copies = PWJ_NEW(arena, pwj_ref, graph->node_count);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        copies[ref] = cut[ref] ? pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, node->dtype,
                                                PWJ_FIRST_CUT + (uint64_t)ref)
                               : pwj_graph_copy_node(&builder, *node, copies);
    }
    pwj_ref *results = PWJ_NEW(arena, pwj_ref, count);
    for (uint32_t i = 0; i < count; i++) {
        results[i] = copies[roots[i]];
        for (pwj_ref home; (home = builder.sites.items[results[i]].home);)
            results[i] =
                PWJ_ADD(&builder, PWJ_OP_PHI, graph->nodes[roots[i]].dtype, home, results[i]);
    }
    pwj_graph slice = pwj_graph_finish(&builder, results, count);
    slice.name = graph->name;
    return slice;
}
