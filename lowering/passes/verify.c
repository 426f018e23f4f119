/* Checks that a flat graph keeps the rules of ir/graph.h and lowering/program.h. Test builds run it
 * after each pass, so a pass that breaks a rule is named at once, and is not left to show itself as
 * a crash in some compiler. */
#include "lowering/passes/passes.h"

#include <inttypes.h>

typedef struct verifier {
    pwj_arena *arena;
    const char *pass;
    const pwj_graph *graph;
    const pwj_graph *routines;
    uint32_t routine_count; /* of those that this graph may call */
    pwj_ref ref;            /* the node being checked */
    pwj_ref region;         /* the innermost open IF or LOOP */
    pwj_ref *homes;         /* by node, the region that it stands in */
    bool *is_closed;        /* by region */
    const bool *varies;     /* by node, in a body that has work for the host's integers */
} verifier;

static void require(const verifier *v, bool holds, const char *rule) {
    if (!holds)
        PWJ_RAISE(v->arena, PWJ_ERROR_COMPILER,
                  "internal error: after the pass '%s', node %%%" PRIu32
                  " of %s breaks the rule: %s",
                  v->pass, v->ref, v->graph->name ? v->graph->name : "a graph", rule);
}

static const pwj_node *operand(const verifier *v, const pwj_node *node, int i) {
    return &v->graph->nodes[node->operands[i]];
}

static void require_value(const verifier *v, pwj_ref ref, pwj_dtype dtype) {
    require(v, ref && v->graph->nodes[ref].dtype == dtype, "an operand has the dtype that is due");
    const bool is_for_host = v->varies && !v->varies[v->ref]; /* see integers.c */
    require(v, !v->is_closed[v->homes[ref]] || is_for_host,
            "a value is not used outside its branch or loop");
}

/* Whether the node stands in the run of its own kind that comes straight after `leader`. */
static bool follows(const verifier *v, pwj_ref leader) {
    return leader < v->ref &&
           pwj_end_of_run(v->graph, leader + 1, v->graph->nodes[v->ref].op) > v->ref;
}

static void check_primitive(const verifier *v, const pwj_node *node) {
    const pwj_op_traits *traits = &pwj_ops[node->op];
    const pwj_dtype dtype = operand(v, node, traits->arity - 1)->dtype;
    require(v, pwj_dtype_in(dtype, traits->operands), "a primitive takes its operands' dtype");
    for (int i = 0; i < traits->arity; i++)
        require_value(v, node->operands[i], node->op == PWJ_OP_SELECT && i == 0 ? PWJ_BOOL : dtype);
    if (traits->result != PWJ_RESULT_GIVEN)
        require(v, node->dtype == (traits->result == PWJ_RESULT_SAME ? dtype : traits->result),
                "a primitive gives the dtype that its table says");
}

static void check_phi(const verifier *v, const pwj_node *phi) {
    const pwj_ref branch = phi->operands[0];
    require(v, operand(v, phi, 0)->op == PWJ_OP_IF, "a PHI belongs to an IF");
    require(v, follows(v, (pwj_ref)operand(v, phi, 0)->immediate), "a PHI follows its END_IF");
    require(v, operand(v, phi, 1)->dtype == phi->dtype && v->homes[phi->operands[1]] == branch,
            "a PHI takes a value of its dtype out of its branch");
    require(v, phi->operands[2] < branch, "a PHI's outer value stands before the IF");
    if (phi->operands[2])
        require_value(v, phi->operands[2], phi->dtype);
}

static void check_loop_end(const verifier *v, pwj_ref head) {
    const pwj_node *nodes = v->graph->nodes;
    uint32_t tests = 0;
    for (pwj_ref ref = head; ref < v->ref; ref++)
        tests += nodes[ref].op == PWJ_OP_WHILE && nodes[ref].operands[0] == head;
    require(v, tests == 1, "a loop has one WHILE");
    const pwj_loop loop = pwj_loop_at(v->graph, head);
    require(v, loop.end == v->ref, "a WHILE names its END_LOOP");
    require(v, loop.end - loop.nexts == loop.test - head - 1, "a loop has a NEXT for each CARRY");
}

static void check_call(const verifier *v, const pwj_node *call) {
    require(v, call->immediate < v->routine_count, "a graph calls only the routines before it");
    const pwj_graph *routine = &v->routines[call->immediate];
    pwj_ref link = call->operands[0];
    for (uint32_t i = 0; i < routine->parameter_count; i++) {
        const pwj_node *argument = &v->graph->nodes[link];
        require(v, argument->op == PWJ_OP_ARGUMENT, "a call has an argument for each parameter");
        require_value(v, argument->operands[0], routine->parameters[i]);
        link = argument->operands[1];
    }
    require(v, !link, "a call has no more arguments than parameters");
}

static void check_result(const verifier *v, const pwj_node *result) {
    require(v, operand(v, result, 0)->op == PWJ_OP_CALL && follows(v, result->operands[0]),
            "a RESULT follows its CALL");
    const pwj_graph *routine = &v->routines[operand(v, result, 0)->immediate];
    require(v,
            result->immediate < routine->result_count &&
                routine->nodes[routine->results[result->immediate]].dtype == result->dtype,
            "a RESULT is one of its routine's");
}

static void close_region(verifier *v, const pwj_node *end, pwj_op opener) {
    require(v, v->region && end->operands[0] == v->region && operand(v, end, 0)->op == opener,
            "branches and loops nest");
    v->is_closed[v->region] = true;
    v->region = v->homes[v->region];
}

static void check_node(verifier *v, const pwj_node *node) {
    const pwj_ref first = node->operands[0];
    v->homes[v->ref] = v->region;
    switch ((pwj_op)node->op) {
        PWJ_PRIMITIVES(PWJ_OP_CASE)
        check_primitive(v, node);
        break;
    case PWJ_OP_CONSTANT:
    case PWJ_OP_PARAMETER:
    case PWJ_OP_UNIFORM:
        require(v, pwj_is_leaf(node - 1), "the leaves stand first");
        break;
    case PWJ_OP_IF:
        require_value(v, first, PWJ_BOOL);
        v->region = v->ref;
        break;
    case PWJ_OP_END_IF:
        close_region(v, node, PWJ_OP_IF);
        require(v, operand(v, node, 0)->immediate == v->ref, "an IF names its END_IF");
        break;
    case PWJ_OP_PHI:
        check_phi(v, node);
        break;
    case PWJ_OP_LOOP:
        v->region = v->ref;
        break;
    case PWJ_OP_CARRY:
        require(v, operand(v, node, 0)->op == PWJ_OP_LOOP && follows(v, first),
                "a CARRY follows its LOOP");
        require_value(v, node->operands[1], node->dtype);
        v->homes[v->ref] = v->homes[first];
        break;
    case PWJ_OP_WHILE:
        require(v, first == v->region && operand(v, node, 0)->op == PWJ_OP_LOOP,
                "a WHILE stands in its loop");
        require_value(v, node->operands[1], PWJ_BOOL);
        break;
    case PWJ_OP_NEXT:
        require(v,
                operand(v, node, 0)->op == PWJ_OP_CARRY &&
                    operand(v, node, 0)->operands[0] == v->region,
                "a NEXT belongs to a CARRY of its loop");
        require_value(v, node->operands[1], operand(v, node, 0)->dtype);
        break;
    case PWJ_OP_END_LOOP:
        close_region(v, node, PWJ_OP_LOOP);
        check_loop_end(v, first);
        break;
    case PWJ_OP_FAIL_IF:
        require_value(v, first, node->dtype);
        require_value(v, node->operands[1], PWJ_BOOL);
        require(v, node->immediate && node->immediate < PWJ_FAILURE_COUNT,
                "a check names a failure");
        break;
    case PWJ_OP_LOAD:
        require_value(v, first, operand(v, node, 0)->dtype == PWJ_INT32 ? PWJ_INT32 : PWJ_INT64);
        if (node->operands[1])
            require_value(v, node->operands[1], PWJ_INT64);
        require(v, node->dtype != PWJ_BOOL && !node->flags,
                "a LOAD gives a number as it is stored");
        break;
    case PWJ_OP_ARGUMENT: /* is checked with each call that takes it */
        break;
    case PWJ_OP_CALL:
        check_call(v, node);
        break;
    case PWJ_OP_RESULT:
        check_result(v, node);
        break;
        PWJ_TYPED_OPS(PWJ_OP_CASE)
        require(v, node->op >= PWJ_OP_BOUND, "inlining removes the typed nodes");
        require(v, operand(v, node, node->op != PWJ_OP_BOUND)->dtype, "a check is made on a value");
        require_value(v, first,
                      node->op == PWJ_OP_EXACT && operand(v, node, 0)->dtype == PWJ_BOOL
                          ? PWJ_BOOL
                          : node->dtype);
        break;
    }
}

static void verify(verifier v) {
    const pwj_graph *graph = v.graph;
    v.homes = PWJ_NEW(v.arena, pwj_ref, graph->node_count);
    v.is_closed = PWJ_NEW(v.arena, bool, graph->node_count);
    for (v.ref = 1; v.ref < graph->node_count; v.ref++) {
        const pwj_node *node = &graph->nodes[v.ref];
        require(&v, node->op < PWJ_OP_COUNT, "a node has a known op");
        require(&v, !node->dtype || pwj_dtype_in(node->dtype, PWJ_MACHINE_SET),
                "a value has a machine dtype");
        for (int i = 0; i < 3; i++)
            require(&v, node->operands[i] < (i < pwj_ops[node->op].arity ? v.ref : 1),
                    "a node stands after its operands, and has no more than its op takes");
        check_node(&v, node);
    }
    require(&v, !v.region, "every branch and loop is closed");
    for (uint32_t i = 0; i < graph->result_count; i++) {
        v.ref = graph->results[i];
        require(&v,
                v.ref && v.ref < graph->node_count && graph->nodes[v.ref].dtype && !v.homes[v.ref],
                "a result is a value outside all branches and loops");
    }
}

void pwj_verify(pwj_arena *arena, const pwj_flat *flat, const char *pass) {
    verifier v = {.arena = arena, .pass = pass, .routines = flat->routines.items};
    for (; v.routine_count < flat->routines.count; v.routine_count++) {
        v.graph = &v.routines[v.routine_count];
        verify(v);
    }
    v.graph = &flat->body;
    for (pwj_ref ref = 1; ref < v.graph->node_count && !v.varies; ref++)
        if (v.graph->nodes[ref].op == PWJ_OP_EXACT)
            v.varies = pwj_find_varying(arena, flat);
    verify(v);
}
