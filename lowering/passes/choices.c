/* A run of `elif`s ends in a chain of selects that starts from the last arm, so every condition and
 * every arm's value is live until then. A long chain is turned round, to take each arm as it comes:
 *
 *     select(c, x, select(d, y, z))      becomes      select(c or d, select(c, x, y), z)
 */
#include "lowering/passes/passes.h"

#include "base/extremes.h"
#include "lowering/statements.h"

/* A shorter chain fits the registers, and is not worth an `or` for each link. */
enum { LONG_CHAIN = 32 };

typedef struct chain {
    pwj_ref link;  /* the old graph's next select, or at last what the innermost falls back on */
    uint32_t left; /* links to take */
    pwj_ref is_decided; /* these two are the new graph's, for the links taken so far */
    pwj_ref value;
    struct chain *next; /* that waits for the same node */
} chain;

typedef struct turner {
    const pwj_graph *graph;
    pwj_graph_builder builder;
    pwj_ref *copies;
    chain **by_end;  /* by the outermost select */
    chain **waiting; /* by the node that the next link lacks */
} turner;

/* Whether the select falls back on another, whose condition is computed later. */
static bool goes_on(const pwj_graph *graph, const pwj_node *select) {
    const pwj_node *inner = &graph->nodes[select->operands[2]];
    return inner->op == PWJ_OP_SELECT && inner->operands[0] > select->operands[0];
}

/* Takes the links whose operands stand before `end`. */
static void advance(turner *t, chain *c, pwj_ref end) {
    for (; c->left; c->left--) {
        const pwj_node *select = &t->graph->nodes[c->link];
        const pwj_ref last = (pwj_ref)pwj_larger(select->operands[0], select->operands[1]);
        if (last >= end) {
            c->next = t->waiting[last];
            t->waiting[last] = c;
            return;
        }
        const pwj_ref condition = t->copies[select->operands[0]];
        const pwj_ref value = t->copies[select->operands[1]];
        c->value = PWJ_ADD(&t->builder, PWJ_OP_SELECT, select->dtype, c->is_decided,
                           c->value ? c->value : value, value);
        c->is_decided = PWJ_ADD(&t->builder, PWJ_OP_OR, PWJ_BOOL, c->is_decided, condition);
        c->link = select->operands[2];
    }
}

/* Finds those that stand outside all branches and loops. No select is in two of them. */
static bool find_long_chains(pwj_arena *arena, turner *t) {
    const pwj_graph *graph = t->graph;
    uint32_t *lengths = PWJ_NEW(arena, uint32_t, graph->node_count); /* by the outermost select */
    for (pwj_ref i = 1; i < graph->node_count; i = pwj_end_of_statement(graph, i)) {
        const pwj_node *node = &graph->nodes[i];
        if (node->op != PWJ_OP_SELECT)
            continue;
        lengths[i] = 1;
        if (goes_on(graph, node)) {
            lengths[i] += lengths[node->operands[2]];
            lengths[node->operands[2]] = 0;
        }
    }
    bool found = false;
    for (pwj_ref i = 1; i < graph->node_count; i++) {
        if (lengths[i] < LONG_CHAIN)
            continue;
        t->by_end[i] = PWJ_NEW(arena, chain, 1);
        *t->by_end[i] = (chain){.link = i,
                                .left = lengths[i],
                                .is_decided = pwj_graph_constant(&t->builder, PWJ_BOOL, false)};
        advance(t, t->by_end[i], 1);
        found = true;
    }
    return found;
}

static void copy_statement(turner *t, pwj_ref first, pwj_ref end) {
    const chain *ended = t->by_end[first];
    for (pwj_ref i = first; i < end; i++)
        t->copies[i] = ended ? PWJ_ADD(&t->builder, PWJ_OP_SELECT, t->graph->nodes[i].dtype,
                                       ended->is_decided, ended->value, t->copies[ended->link])
                             : pwj_graph_copy_node(&t->builder, t->graph->nodes[i], t->copies);
    for (pwj_ref i = first; i < end; i++)
        for (chain *c = t->waiting[i], *next; c; c = next) {
            next = c->next;
            advance(t, c, end);
        }
}

void pwj_turn_long_choices(pwj_arena *arena, pwj_graph *graph) {
    turner t = {.graph = graph,
                .copies = PWJ_NEW(arena, pwj_ref, graph->node_count),
                .by_end = PWJ_NEW(arena, chain *, graph->node_count),
                .waiting = PWJ_NEW(arena, chain *, graph->node_count)};
    pwj_graph_start(&t.builder, arena);
    if (!find_long_chains(arena, &t))
        return;
    for (pwj_ref i = 1, end; i < graph->node_count; i = end) {
        end = pwj_end_of_statement(graph, i);
        copy_statement(&t, i, end);
    }
    *graph = pwj_graph_finish_copy(&t.builder, graph, t.copies);
}
