/* A narrow float is computed in float32, and may be out of its dtype's range until it is stored. In
 *
 *     y = x * x
 *     return y, isinf(y), y / x
 *
 * a float16 y is stored as infinity at x = 300, so its other readers must not see 90000. This pass
 * finds each value that the kernel returns or a @classifier looks at, following it through joins
 * and the user's own functions, and rounds it where it is made if it has another reader. A loop's
 * variable is rounded for the readers after the loop, so a sum does not round at every step. */
#include "ir/typing/typer.h"

/* A user's function, copied for callers that observe certain of its results. */
typedef struct version {
    const bool *results;
    const bool *parameters; /* those that are observed in turn */
    uint32_t callee;
    struct version *next;
} version;

typedef struct rounder {
    pwj_scope *root;
    version **versions; /* by callee */
} rounder;

typedef struct notes {
    uint32_t readers;
    uint32_t callee; /* of a CALL: the version to call */
    bool is_observed;
    bool is_observed_after; /* of a CARRY: after its loop */
} notes;

pwj_value pwj_round_classified(pwj_scope *scope, pwj_value value) {
    if (value.kind != PWJ_VALUE_NUMBER || !pwj_dtype_is_narrow(value.dtype))
        return value;
    if (!value.ref)
        return pwj_convert_value(scope, PWJ_OP_CAST, value, value.dtype);
    value.ref = pwj_graph_add(
        &scope->builder, (pwj_node){PWJ_OP_CAST, value.dtype, PWJ_NODE_CLASSIFIED, {value.ref}, 0});
    return value;
}

static const version *find_version(const rounder *r, uint32_t callee, const bool *results);

static void observe(const pwj_graph *graph, notes *noted, pwj_ref ref) {
    noted[ref].is_observed = pwj_dtype_is_narrow(graph->nodes[ref].dtype);
}

static void trace_call(const rounder *r, const pwj_graph *graph, notes *noted, pwj_ref call) {
    const pwj_typer *typer = r->root->typer;
    const pwj_node *nodes = graph->nodes;
    const bool *parameters = NULL;
    const uint32_t callee = noted[call].callee = (uint32_t)nodes[call].immediate;
    if (!typer->instances.items[callee]->function->in_library) {
        bool *results = PWJ_NEW(typer->arena, bool, typer->callees.items[callee].result_count);
        for (pwj_ref ref = pwj_end_of_run(graph, call + 1, PWJ_OP_RESULT) - 1; ref > call; ref--)
            results[nodes[ref].immediate] = noted[ref].is_observed;
        const version *found = find_version(r, callee, results);
        noted[call].callee = found->callee;
        parameters = found->parameters;
    }
    /* Calls share their lists of arguments, so it is the calls that count as readers. */
    for (pwj_ref link = nodes[call].operands[0], i = 0; link; link = nodes[link].operands[1], i++) {
        noted[nodes[link].operands[0]].readers++;
        if (parameters && parameters[i])
            observe(graph, noted, nodes[link].operands[0]);
    }
}

static void trace_node(const rounder *r, const pwj_graph *graph, notes *noted, pwj_ref ref) {
    const pwj_node *node = &graph->nodes[ref];
    for (int i = 0; i < 3 && node->op != PWJ_OP_ARGUMENT; i++)
        noted[node->operands[i]].readers++;
    if (node->flags & PWJ_NODE_CLASSIFIED) {
        observe(graph, noted, node->operands[0]);
    } else if ((node->op == PWJ_OP_PHI || node->op == PWJ_OP_SELECT) && noted[ref].is_observed) {
        observe(graph, noted, node->operands[1]);
        observe(graph, noted, node->operands[2]);
    } else if (node->op == PWJ_OP_CALL) {
        trace_call(r, graph, noted, ref);
    } else if (node->op == PWJ_OP_END_LOOP) {
        for (pwj_ref carry = node->operands[0] + 1; graph->nodes[carry].op == PWJ_OP_CARRY;
             carry++) {
            noted[carry].is_observed_after = noted[carry].is_observed;
            noted[carry].is_observed = false;
        }
    }
}

/* A value's only reader is the one that observes it, and that rounds it anyway. */
static bool needs_rounding(const notes *noted) {
    return noted->is_observed && noted->readers > 1;
}

static pwj_graph copy_rounded(pwj_typer *typer, const pwj_graph *graph, const notes *noted) {
    pwj_ref *copies = PWJ_NEW(typer->arena, pwj_ref, graph->node_count);
    pwj_ref *unrounded = PWJ_NEW(typer->arena, pwj_ref, graph->node_count);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, typer->arena);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        pwj_node node = graph->nodes[ref];
        const pwj_ref first = node.operands[0];
        builder.origin = graph->origins ? &graph->origins[ref] : NULL;
        for (int i = 0; i < 3; i++)
            node.operands[i] = copies[node.operands[i]];
        if (node.op == PWJ_OP_CALL)
            node.immediate = noted[ref].callee;
        if (node.op == PWJ_OP_NEXT)
            node.operands[0] = unrounded[first];
        copies[ref] = unrounded[ref] = pwj_graph_add(&builder, node);
        if (needs_rounding(&noted[ref]))
            copies[ref] = PWJ_ADD(&builder, PWJ_OP_CAST, node.dtype, copies[ref]);
        if (node.op != PWJ_OP_END_LOOP)
            continue;
        for (pwj_ref carry = first + 1; graph->nodes[carry].op == PWJ_OP_CARRY; carry++)
            copies[carry] =
                noted[carry].is_observed_after
                    ? PWJ_ADD(&builder, PWJ_OP_CAST, graph->nodes[carry].dtype, unrounded[carry])
                    : unrounded[carry];
    }
    pwj_graph copy = pwj_graph_finish_copy(&builder, graph, copies);
    pwj_graph_summarize(&copy, typer->callees.items);
    return copy;
}

/* Gives back the same nodes if there is nothing to round. `parameters` may be NULL. */
static pwj_graph round_graph(const rounder *r, pwj_graph graph, const bool *results,
                             bool *parameters) {
    pwj_typer *typer = r->root->typer;
    notes *noted = PWJ_NEW(typer->arena, notes, graph.node_count);
    pwj_scope_work(r->root, graph.node_count / 8);
    for (uint32_t i = 0; i < graph.result_count; i++) {
        noted[graph.results[i]].readers++;
        if (results[i])
            observe(&graph, noted, graph.results[i]);
    }
    bool changes = false;
    for (pwj_ref ref = graph.node_count - 1; ref; ref--) {
        const pwj_node *node = &graph.nodes[ref];
        trace_node(r, &graph, noted, ref);
        changes |= needs_rounding(&noted[ref]) || noted[ref].is_observed_after ||
                   (node->op == PWJ_OP_CALL && noted[ref].callee != node->immediate);
        if (node->op == PWJ_OP_PARAMETER && parameters)
            parameters[node->immediate] = noted[ref].is_observed;
    }
    return changes ? copy_rounded(typer, &graph, noted) : graph;
}

static const version *find_version(const rounder *r, uint32_t callee, const bool *results) {
    pwj_typer *typer = r->root->typer;
    const pwj_graph graph = typer->callees.items[callee];
    for (const version *known = r->versions[callee]; known; known = known->next)
        if (memcmp(known->results, results, graph.result_count) == 0)
            return known;

    bool *parameters = PWJ_NEW(typer->arena, bool, graph.parameter_count);
    pwj_scope_descend(r->root);
    const pwj_graph rounded = round_graph(r, graph, results, parameters);
    r->root->depth--;
    version *made = PWJ_NEW(typer->arena, version, 1);
    *made = (version){results, parameters, callee, r->versions[callee]};
    if (rounded.nodes != graph.nodes) {
        pwj_instance *instance =
            pwj_arena_copy(typer->arena, typer->instances.items[callee], sizeof *instance);
        made->callee = instance->callee = typer->callees.count;
        PWJ_PUSH(typer->arena, typer->callees, rounded);
        PWJ_PUSH(typer->arena, typer->instances, instance);
    }
    return r->versions[callee] = made;
}

pwj_graph pwj_share_roundings(pwj_scope *root, pwj_graph graph) {
    const rounder r = {root, PWJ_NEW(root->typer->arena, version *, root->typer->callees.count)};
    bool results[PWJ_MAX_OPERANDS];
    memset(results, true, sizeof results);
    return round_graph(&r, graph, results, NULL);
}
