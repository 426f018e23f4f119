/* Cuts a very long graph into routines. Several of LLVM's passes, and not the same ones on each
 * target, take time in the square of a function's length. */
#include "lowering/passes/passes.h"

#include "lowering/statements.h"

enum {
    LONGEST_GRAPH = 2000,
    PIECE = 1000,
    /* With more parameters and results than one for this many nodes, a call is no shorter. */
    NODES_A_VALUE = 4,
    MOST_PARAMETERS = 255, /* SPIR-V's limit */
};

typedef PWJ_LIST(pwj_ref) ref_list;

typedef struct outliner {
    pwj_arena *arena;
    pwj_flat *done;          /* gathers the routines, old and new */
    const uint32_t *numbers; /* there, of the old ones */
    const pwj_graph *graph;
    const pwj_ref *last_uses;
    pwj_graph_builder caller;
    pwj_ref *copies;       /* by node, in the caller */
    pwj_ref *piece_copies; /* by node, in the latest piece to use it */
    pwj_ref *taken_by;     /* by node, the first node of the latest piece to take it */
} outliner;

/* ---- Reading a graph ------------------------------------------------------------------------- */

/* Lists of arguments are shared between calls, so a call is taken to use its values itself. */
static void list_uses(pwj_arena *arena, const pwj_graph *graph, pwj_ref ref, ref_list *uses) {
    const pwj_node *node = &graph->nodes[ref];
    if (node->op == PWJ_OP_CALL)
        for (pwj_ref link = node->operands[0]; link; link = graph->nodes[link].operands[1])
            PWJ_PUSH(arena, *uses, graph->nodes[link].operands[0]);
    else if (node->op != PWJ_OP_ARGUMENT)
        for (int i = 0; i < 3; i++)
            if (node->operands[i])
                PWJ_PUSH(arena, *uses, node->operands[i]);
}

/* A branch or loop that is longer than a piece stays in the caller, around the pieces within it. */
static bool is_frame(const pwj_graph *graph, pwj_ref ref) {
    const pwj_op op = graph->nodes[ref].op;
    return op == PWJ_OP_END_IF || op == PWJ_OP_PHI || op == PWJ_OP_CARRY || op == PWJ_OP_WHILE ||
           op == PWJ_OP_NEXT || op == PWJ_OP_END_LOOP ||
           pwj_end_of_statement(graph, ref) - ref > PIECE;
}

static pwj_ref end_of_piece(const pwj_graph *graph, pwj_ref first) {
    pwj_ref end = first;
    while (end < graph->node_count && end - first < PIECE && !is_frame(graph, end))
        end = pwj_end_of_run(graph, pwj_end_of_statement(graph, end), PWJ_OP_RESULT);
    return end;
}

/* ---- Copying --------------------------------------------------------------------------------- */

static void copy_range(const outliner *o, pwj_ref first, pwj_ref end, pwj_graph_builder *builder,
                       pwj_ref *copies) {
    ref_list arguments = {0};
    for (pwj_ref ref = first; ref < end; ref++) {
        const pwj_node *node = &o->graph->nodes[ref];
        if (node->op == PWJ_OP_CALL) {
            arguments.count = 0;
            list_uses(o->arena, o->graph, ref, &arguments);
            for (uint32_t i = 0; i < arguments.count; i++)
                arguments.items[i] = copies[arguments.items[i]];
            copies[ref] = pwj_graph_call(builder, o->numbers[node->immediate], arguments.items,
                                         arguments.count);
        } else if (node->op != PWJ_OP_ARGUMENT && !pwj_is_leaf(node)) {
            copies[ref] = pwj_graph_copy_node(builder, *node, copies);
        }
    }
}

typedef struct piece {
    pwj_ref first, end;
    ref_list constants, parameters, results;
} piece;

static piece measure_piece(const outliner *o, pwj_ref first, pwj_ref end) {
    const pwj_node *nodes = o->graph->nodes;
    piece p = {.first = first, .end = end};
    ref_list uses = {0};
    for (pwj_ref ref = first; ref < end; ref++) {
        list_uses(o->arena, o->graph, ref, &uses);
        if (o->last_uses[ref] >= end && !pwj_is_leaf(&nodes[ref]) &&
            nodes[ref].op != PWJ_OP_ARGUMENT)
            PWJ_PUSH(o->arena, p.results, ref);
    }
    for (uint32_t i = 0; i < uses.count; i++) {
        const pwj_ref used = uses.items[i];
        if ((used >= first && !pwj_is_leaf(&nodes[used])) || o->taken_by[used] == first)
            continue;
        o->taken_by[used] = first;
        ref_list *list = nodes[used].op == PWJ_OP_CONSTANT ? &p.constants : &p.parameters;
        PWJ_PUSH(o->arena, *list, used);
    }
    return p;
}

static uint32_t make_routine(const outliner *o, const piece *p) {
    const pwj_node *nodes = o->graph->nodes;
    pwj_ref *copies = o->piece_copies;
    pwj_dtype *dtypes = PWJ_NEW(o->arena, pwj_dtype, p->parameters.count);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, o->arena);
    for (uint32_t i = 0; i < p->parameters.count; i++) {
        dtypes[i] = nodes[p->parameters.items[i]].dtype;
        copies[p->parameters.items[i]] = pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, dtypes[i], i);
    }
    for (uint32_t i = 0; i < p->constants.count; i++)
        copies[p->constants.items[i]] = pwj_graph_add(&builder, nodes[p->constants.items[i]]);
    copy_range(o, p->first, p->end, &builder, copies);

    const pwj_graph wanted = {.name = "piece",
                              .parameters = dtypes,
                              .parameter_count = p->parameters.count,
                              .results = p->results.items,
                              .result_count = p->results.count};
    pwj_graph routine = pwj_graph_finish_copy(&builder, &wanted, copies);
    pwj_graph_summarize(&routine, o->done->routines.items);
    PWJ_PUSH(o->arena, o->done->routines, routine);
    return o->done->routines.count - 1;
}

static void call_piece(outliner *o, const piece *p) {
    pwj_ref arguments[MOST_PARAMETERS];
    for (uint32_t i = 0; i < p->parameters.count; i++)
        arguments[i] = o->copies[p->parameters.items[i]];
    const pwj_ref call =
        pwj_graph_call(&o->caller, make_routine(o, p), arguments, p->parameters.count);
    for (uint32_t i = 0; i < p->results.count; i++) {
        const pwj_ref result = p->results.items[i];
        o->copies[result] = pwj_graph_result(&o->caller, call, o->graph->nodes[result].dtype, i);
    }
}

static bool is_worth_a_call(const piece *p) {
    const uint32_t length = p->end - p->first;
    return length >= PIECE / 8 && p->parameters.count <= MOST_PARAMETERS &&
           (p->parameters.count + p->results.count) * NODES_A_VALUE <= length;
}

static pwj_graph outline(pwj_arena *arena, const pwj_graph *graph, const uint32_t *numbers,
                         pwj_flat *done) {
    outliner o = {.arena = arena,
                  .done = done,
                  .numbers = numbers,
                  .graph = graph,
                  .last_uses = pwj_find_last_uses(arena, graph),
                  .copies = PWJ_NEW(arena, pwj_ref, graph->node_count),
                  .piece_copies = PWJ_NEW(arena, pwj_ref, graph->node_count),
                  .taken_by = PWJ_NEW(arena, pwj_ref, graph->node_count)};
    pwj_graph_start(&o.caller, arena);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        if (pwj_is_leaf(&graph->nodes[ref]))
            o.copies[ref] = pwj_graph_add(&o.caller, graph->nodes[ref]);
    for (pwj_ref first = 1, end; first < graph->node_count; first = end) {
        end = is_frame(graph, first) ? first + 1 : end_of_piece(graph, first);
        const piece p = measure_piece(&o, first, end);
        if (graph->node_count > LONGEST_GRAPH && is_worth_a_call(&p))
            call_piece(&o, &p);
        else
            copy_range(&o, first, end, &o.caller, o.copies);
    }
    return pwj_graph_finish_copy(&o.caller, graph, o.copies);
}

void pwj_outline_long_graphs(pwj_arena *arena, pwj_flat *flat) {
    bool needed = flat->body.node_count > LONGEST_GRAPH;
    for (uint32_t i = 0; i < flat->routines.count; i++)
        needed |= flat->routines.items[i].node_count > LONGEST_GRAPH;
    if (!needed)
        return;
    pwj_flat done = {0};
    uint32_t *numbers = PWJ_NEW(arena, uint32_t, flat->routines.count);
    for (uint32_t i = 0; i < flat->routines.count; i++) {
        const pwj_graph routine = outline(arena, &flat->routines.items[i], numbers, &done);
        numbers[i] = done.routines.count;
        PWJ_PUSH(arena, done.routines, routine);
    }
    done.body = outline(arena, &flat->body, numbers, &done);
    *flat = done;
}
