/* Tells the library what is known of an index, so that it can leave out what is needless. In
 * `table[q & 15]` the index is from 0 to 15. It is then never counted from the end, and is checked
 * only in a call whose table is shorter than 16. */
#include "lowering/passes/passes.h"

#include "lowering/passes/ranges.h"

static bool has_bounds(const pwj_graph *graph) {
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        if (graph->nodes[ref].op == PWJ_OP_BOUND)
            return true;
    return false;
}

void pwj_settle_bounds(pwj_arena *arena, const pwj_typed_kernel *kernel, pwj_flat *flat) {
    const pwj_graph graph = flat->body;
    if (!has_bounds(&graph))
        return;
    const pwj_facts *facts = pwj_find_ranges(arena, &graph, pwj_find_varying(arena, flat),
                                             kernel->source->semantics.max_iterations);
    pwj_ref *copies = PWJ_NEW(arena, pwj_ref, graph.node_count);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    for (pwj_ref ref = 1; ref < graph.node_count; ref++) {
        const pwj_node *node = &graph.nodes[ref];
        const pwj_wide bound = node->immediate ? facts[ref].range.high : facts[ref].range.low;
        copies[ref] = node->op == PWJ_OP_BOUND
                          ? pwj_graph_constant(&builder, node->dtype, (uint64_t)bound)
                          : pwj_graph_copy_node(&builder, *node, copies);
    }
    flat->body = pwj_graph_finish_copy(&builder, &graph, copies);
    *flat = pwj_inline_flat(&(pwj_inliner){.arena = arena, .kernel = kernel}, flat);
}
