/* A graph under construction. Each node is folded and shared as it is added, so no clean-up pass is
 * needed; finishing drops what no result needs and puts the rest in the order that graph.h gives.
 * Until then a PHI, CARRY or RESULT may be added at any time after the node that it belongs to. */
#ifndef PWJ_IR_GRAPH_BUILDER_H
#define PWJ_IR_GRAPH_BUILDER_H

#include "base/arena.h"
#include "ir/graph.h"

/* Flags that mean nothing to a compiler. */
enum {
    PWJ_NODE_LIKELY = 1 << 1,     /* the other arm of an unlikely branch, which becomes selects */
    PWJ_NODE_FUSIBLE = 1 << 2,    /* an ADD or SUB that fast math lets swallow a product */
    PWJ_NODE_CLASSIFIED = 1 << 3, /* a CAST that rounds a narrow value for a @classifier */
    PWJ_NODE_TRUSTED = 1 << 4,    /* an EXACT in a gradient, whose check the primal kernel makes */
    PWJ_NODE_ROLLS = 1 << 5,      /* a TAKE that rolls, and so counts as reading in place */
    PWJ_NODE_ROUGH = 1 << 6,      /* a primitive that was typed under rules with `is_rough` */
};

typedef struct pwj_node_site {
    pwj_ref home; /* the IF or LOOP that the node stands in */
    uint32_t origin;
    bool closed; /* of an IF or LOOP: what stands in it can no longer be used */
} pwj_node_site;

typedef struct pwj_graph_builder {
    pwj_arena *arena;
    PWJ_LIST(pwj_node) nodes;
    PWJ_LIST(pwj_node_site) sites;
    pwj_ref region;  /* the innermost open IF or LOOP */
    pwj_ref *shared; /* an open-addressed set of the nodes that can be shared */
    uint32_t shared_capacity;
    uint32_t shared_count;
    const uint32_t *origin; /* if not NULL, each new node notes what this holds */
} pwj_graph_builder;

void pwj_graph_start(pwj_graph_builder *builder, pwj_arena *arena);

/* The pointer lasts until the next node is added. */
static inline const pwj_node *pwj_graph_node(const pwj_graph_builder *builder, pwj_ref ref) {
    return &builder->nodes.items[ref];
}

static inline bool pwj_graph_is_constant(const pwj_graph_builder *builder, pwj_ref ref) {
    return ref && pwj_graph_node(builder, ref)->op == PWJ_OP_CONSTANT;
}

/* Returns a node with that value: the one given, a simpler one, or one that was there already. An
 * IF or LOOP opens a region, and the matching END closes it. */
pwj_ref pwj_graph_add(pwj_graph_builder *builder, pwj_node node);

/* Adds pwj_node{op, dtype, {the operands}}. */
#define PWJ_ADD(builder, node_op, node_dtype, ...) \
    pwj_graph_add(builder,                         \
                  (pwj_node){.op = (node_op), .dtype = (node_dtype), .operands = {__VA_ARGS__}})

/* Stray bits above the dtype's are dropped. */
pwj_ref pwj_graph_constant(pwj_graph_builder *builder, pwj_dtype dtype, uint64_t word);

/* A PARAMETER, UNIFORM, POSITION or EXTENT. */
pwj_ref pwj_graph_leaf(pwj_graph_builder *builder, pwj_op op, pwj_dtype dtype, uint64_t number);

pwj_ref pwj_graph_call(pwj_graph_builder *builder, uint32_t callee, const pwj_ref *arguments,
                       uint32_t count);
pwj_ref pwj_graph_result(pwj_graph_builder *builder, pwj_ref call, pwj_dtype dtype, uint32_t index);

/* Forgets the node `first` and all after it, with any region that they opened. */
void pwj_graph_rewind(pwj_graph_builder *builder, pwj_ref first);

/* Adds another graph's node, whose operands `copies` maps into this builder. */
pwj_ref pwj_graph_copy_node(pwj_graph_builder *builder, pwj_node node, const pwj_ref *copies);

/* Finishes such a copy of `original`, whose name, parameters and summary it keeps. */
pwj_graph pwj_graph_finish_copy(const pwj_graph_builder *builder, const pwj_graph *original,
                                const pwj_ref *copies);

/* The graph of those results, with its name, parameters and summary left to the caller. */
pwj_graph pwj_graph_finish(const pwj_graph_builder *builder, const pwj_ref *results,
                           uint32_t result_count);

#endif
