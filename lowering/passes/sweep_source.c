/* Makes the one graph that a kernel's sweeps are cut from. Only calls of the library's pointwise
 * functions are left in it, and of those only the ones that do not read where an element is. */
#include "lowering/passes/scheduler.h"

static const pwj_shape *shape_named(const pwj_scheduler *s, pwj_shape_id id) {
    return &s->kernel->shapes.items[id];
}

/* An empty table is never read by an element that counts. */
static pwj_ref copy_look_up(const pwj_scheduler *s, pwj_graph_builder *builder, pwj_node node,
                            const pwj_ref *copies) {
    pwj_shape_change change = {.immediate = node.immediate};
    if (pwj_shape_is_empty(shape_named(s, change.from)))
        return PWJ_ADD(builder, PWJ_OP_CAST, node.dtype,
                       pwj_graph_constant(builder, PWJ_BOOL, false));
    if (node.op == PWJ_OP_SHIFT)
        change.kept = pwj_long_dims(shape_named(s, change.from)) & (pwj_dims)~change.dims;
    for (int i = 0; i < 3; i++)
        node.operands[i] = copies[node.operands[i]];
    node.operands[0] = pwj_graph_add(
        builder, (pwj_node){PWJ_OP_TABLE, node.dtype, 0, {node.operands[0]}, change.immediate});
    return pwj_graph_add(builder, node);
}

static const pwj_ref *inline_graph(const pwj_scheduler *s, pwj_graph_builder *builder,
                                   const pwj_graph *graph, const pwj_ref *arguments) {
    const pwj_graph *callees = pwj_typed_callees(s->kernel);
    const pwj_node *nodes = graph->nodes;
    pwj_ref *copies = PWJ_NEW(s->arena, pwj_ref, (size_t)graph->node_count + graph->result_count);
    const pwj_ref *results = NULL; /* of the latest call, if it was inlined */
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &nodes[ref];
        const pwj_graph *callee = node->op == PWJ_OP_CALL ? &callees[node->immediate] : NULL;
        if (callee && (!callee->in_library || callee->has_shapes || callee->reads_position)) {
            pwj_ref *passed = PWJ_NEW(s->arena, pwj_ref, callee->parameter_count + 1);
            for (pwj_ref link = node->operands[0], i = 0; link; link = nodes[link].operands[1])
                passed[i++] = copies[nodes[link].operands[0]];
            results = inline_graph(s, builder, callee, passed);
        } else if (node->op == PWJ_OP_RESULT && results && !copies[node->operands[0]]) {
            copies[ref] = results[node->immediate];
        } else if (node->op == PWJ_OP_PARAMETER && arguments) {
            copies[ref] = arguments[node->immediate];
        } else if (node->op == PWJ_OP_BROADCAST) {
            copies[ref] = copies[node->operands[0]];
        } else if (node->op == PWJ_OP_TAKE || node->op == PWJ_OP_SHIFT) {
            copies[ref] = copy_look_up(s, builder, *node, copies);
        } else {
            copies[ref] = pwj_graph_copy_node(builder, *node, copies);
        }
    }
    for (uint32_t i = 0; i < graph->result_count; i++)
        copies[graph->node_count + i] = copies[graph->results[i]];
    return copies + graph->node_count;
}

/* An empty output needs nothing computed, so a constant takes its place. */
static pwj_graph inline_kernel(const pwj_scheduler *s) {
    const pwj_typed_kernel *kernel = s->kernel;
    pwj_graph_builder builder;
    pwj_graph_start(&builder, s->arena);
    const pwj_ref *values = inline_graph(s, &builder, kernel->graph, NULL);
    pwj_ref results[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < kernel->output_count; i++)
        results[i] =
            kernel->shape_class && pwj_shape_is_empty(shape_named(s, kernel->output_shapes[i]))
                ? pwj_graph_constant(&builder, PWJ_BOOL, false)
                : values[i];
    pwj_graph graph = pwj_graph_finish(&builder, results, kernel->output_count);
    graph.name = kernel->source->name;
    return graph;
}

/* What a loop computes is taken to vary. */
static bool starts_on_host(const pwj_scheduler *s, pwj_ref ref) {
    const pwj_node *node = &s->graph.nodes[ref];
    if (node->op == PWJ_OP_PARAMETER)
        return s->inputs[node->immediate].flags & PWJ_OPERAND_SCALAR;
    return !s->is_cut[ref] && node->op != PWJ_OP_POSITION && node->op != PWJ_OP_ARANGE &&
           node->op != PWJ_OP_LOAD && node->op != PWJ_OP_LOOP;
}

static const bool *find_on_host(const pwj_scheduler *s) {
    const pwj_graph *graph = &s->graph;
    bool *is_on_host = PWJ_NEW(s->arena, bool, graph->node_count);
    uint32_t varying_regions = 0; /* of those that are open */
    is_on_host[0] = true;
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        is_on_host[ref] = !varying_regions && starts_on_host(s, ref);
        for (int i = 0; i < 3; i++)
            is_on_host[ref] &= is_on_host[node->operands[i]];
        if (node->op == PWJ_OP_IF || node->op == PWJ_OP_LOOP)
            varying_regions += !is_on_host[ref];
        else if (node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP)
            varying_regions -= !is_on_host[node->operands[0]];
    }
    return is_on_host;
}

static void list_offsets(pwj_scheduler *s) {
    const bool *is_on_host = find_on_host(s);
    pwj_node *nodes = pwj_arena_copy(s->arena, s->graph.nodes, s->graph.node_count * sizeof *nodes);
    s->graph.nodes = nodes;
    for (pwj_node *node = nodes; node < nodes + s->graph.node_count; node++) {
        const pwj_ref offset = node->op == PWJ_OP_SHIFT    ? node->operands[2]
                               : node->op == PWJ_OP_INSIDE ? node->operands[1]
                                                           : 0;
        uint32_t i = 0;
        while (offset && i < s->offsets.count && s->offsets.items[i] != offset)
            i++;
        if (!offset || !is_on_host[offset] || nodes[offset].dtype == PWJ_UINT64 ||
            i == PWJ_MAX_SHIFTS)
            continue;
        if (i == s->offsets.count)
            PWJ_PUSH(s->arena, s->offsets, offset);
        node->flags = (uint16_t)(i + 1);
    }
}

void pwj_prepare_sweeps(pwj_scheduler *scheduler) {
    scheduler->graph = inline_kernel(scheduler);
    bool *is_cut = PWJ_NEW(scheduler->arena, bool, scheduler->graph.node_count);
    for (pwj_ref ref = 1; ref < scheduler->graph.node_count; ref++) {
        const pwj_op op = scheduler->graph.nodes[ref].op;
        is_cut[ref] = op == PWJ_OP_REDUCE || op == PWJ_OP_RESHAPE || op == PWJ_OP_TABLE;
    }
    scheduler->is_cut = is_cut;
    if (scheduler->kernel->has_tables)
        list_offsets(scheduler);
}
