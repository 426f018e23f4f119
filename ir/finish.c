/* Turns a builder into a graph: marks what the results need, then copies that in its final order.
 */
#include "ir/graph_builder.h"

typedef struct notes {
    bool live;
    pwj_ref needs[2];  /* beside its operands: a region's WHILE and END, a CARRY's NEXT */
    pwj_ref followers; /* the PHIs, CARRYs or RESULTs that are to stand straight after it */
    pwj_ref sibling;   /* the next in that list */
    pwj_ref copy;
} notes;

typedef struct finisher {
    const pwj_graph_builder *builder;
    notes *notes;
    PWJ_LIST(pwj_ref) pending;
    uint32_t live_count;
    pwj_node *nodes;
    uint32_t node_count;
} finisher;

static bool is_follower(const pwj_node *node) {
    return node->op == PWJ_OP_PHI || node->op == PWJ_OP_CARRY || node->op == PWJ_OP_RESULT;
}

static void link_structure(finisher *f) {
    for (pwj_ref ref = 1; ref < f->builder->nodes.count; ref++) {
        const pwj_node *node = pwj_graph_node(f->builder, ref);
        if (node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP || node->op == PWJ_OP_NEXT)
            f->notes[node->operands[0]].needs[0] = ref;
        else if (node->op == PWJ_OP_WHILE)
            f->notes[node->operands[0]].needs[1] = ref;
    }
}

static void need(finisher *f, pwj_ref ref) {
    if (!ref || f->notes[ref].live)
        return;
    f->notes[ref].live = true;
    f->live_count++;
    PWJ_PUSH(f->builder->arena, f->pending, ref);
}

static void mark_live(finisher *f, const pwj_ref *results, uint32_t result_count) {
    for (uint32_t i = 0; i < result_count; i++)
        need(f, results[i]);
    while (f->pending.count) {
        const pwj_ref ref = f->pending.items[--f->pending.count];
        for (int i = 0; i < 3; i++)
            need(f, pwj_graph_node(f->builder, ref)->operands[i]);
        need(f, f->notes[ref].needs[0]);
        need(f, f->notes[ref].needs[1]);
        need(f, f->builder->sites.items[ref].home);
    }
}

static void list_followers(finisher *f) {
    for (pwj_ref ref = f->builder->nodes.count - 1; ref; ref--) {
        const pwj_node *node = pwj_graph_node(f->builder, ref);
        if (!f->notes[ref].live || !is_follower(node))
            continue;
        const pwj_ref owner = node->operands[0];
        notes *leader = &f->notes[node->op == PWJ_OP_PHI ? f->notes[owner].needs[0] : owner];
        f->notes[ref].sibling = leader->followers;
        leader->followers = ref;
    }
}

static void copy_node(finisher *f, pwj_ref ref) {
    pwj_node node = *pwj_graph_node(f->builder, ref);
    const pwj_ref owner = node.operands[0];
    for (int i = 0; i < 3; i++)
        node.operands[i] = f->notes[node.operands[i]].copy;
    if (node.op == PWJ_OP_END_IF)
        f->nodes[node.operands[0]].immediate = f->node_count;
    else if (node.op == PWJ_OP_END_LOOP)
        f->nodes[f->notes[f->notes[owner].needs[1]].copy].immediate = f->node_count;
    f->notes[ref].copy = f->node_count;
    f->nodes[f->node_count++] = node;
}

static void copy_live(finisher *f) {
    const pwj_graph_builder *builder = f->builder;
    f->nodes = PWJ_NEW(builder->arena, pwj_node, f->live_count + 1);
    copy_node(f, 0);
    for (pwj_ref ref = 1; ref < builder->nodes.count; ref++)
        if (f->notes[ref].live && pwj_is_leaf(pwj_graph_node(builder, ref)))
            copy_node(f, ref);
    for (pwj_ref ref = 1; ref < builder->nodes.count; ref++) {
        const pwj_node *node = pwj_graph_node(builder, ref);
        if (!f->notes[ref].live || pwj_is_leaf(node) || is_follower(node))
            continue;
        copy_node(f, ref);
        for (pwj_ref next = f->notes[ref].followers; next; next = f->notes[next].sibling)
            copy_node(f, next);
    }
}

static const uint32_t *copy_origins(const finisher *f) {
    uint32_t *origins = PWJ_NEW(f->builder->arena, uint32_t, f->node_count);
    for (pwj_ref ref = 1; ref < f->builder->nodes.count; ref++)
        if (f->notes[ref].live)
            origins[f->notes[ref].copy] = f->builder->sites.items[ref].origin;
    return origins;
}

pwj_graph pwj_graph_finish(const pwj_graph_builder *builder, const pwj_ref *results,
                           uint32_t result_count) {
    finisher f = {.builder = builder,
                  .notes = PWJ_NEW(builder->arena, notes, builder->nodes.count)};
    link_structure(&f);
    mark_live(&f, results, result_count);
    list_followers(&f);
    copy_live(&f);

    pwj_ref *copies = PWJ_NEW(builder->arena, pwj_ref, result_count);
    for (uint32_t i = 0; i < result_count; i++)
        copies[i] = f.notes[results[i]].copy;
    return (pwj_graph){
        .nodes = f.nodes,
        .node_count = f.node_count,
        .results = copies,
        .result_count = result_count,
        .origins = builder->origin ? copy_origins(&f) : NULL,
    };
}

pwj_graph pwj_graph_finish_copy(const pwj_graph_builder *builder, const pwj_graph *original,
                                const pwj_ref *copies) {
    pwj_ref *results = PWJ_NEW(builder->arena, pwj_ref, original->result_count);
    for (uint32_t i = 0; i < original->result_count; i++)
        results[i] = copies[original->results[i]];
    const pwj_graph finished = pwj_graph_finish(builder, results, original->result_count);
    pwj_graph copy = *original;
    copy.nodes = finished.nodes;
    copy.node_count = finished.node_count;
    copy.results = finished.results;
    copy.origins = finished.origins;
    return copy;
}
