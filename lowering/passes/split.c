/* Splits off the scalar prologue. A node varies if it depends on an element's operands, and all
 * other nodes go to the host. A branch on a uniform condition is kept on both sides. Any other
 * branch is left out of the prologue, and its uniform nodes run unconditionally. That is safe for
 * everything but loops and checks, so those stay in the body. */
#include "lowering/passes/passes.h"

typedef struct splitter {
    pwj_arena *arena;
    const pwj_flat *flat;
    const pwj_node *nodes;
    uint32_t node_count;
    const bool *varies;
    PWJ_LIST(pwj_ref) uniforms; /* what the body needs of the prologue */
} splitter;

const bool *pwj_find_varying(pwj_arena *arena, const pwj_flat *flat) {
    const pwj_node *nodes = flat->body.nodes;
    bool *varies = PWJ_NEW(arena, bool, flat->body.node_count);
    uint32_t varying_regions = 0; /* of those that are open */
    for (pwj_ref ref = 1; ref < flat->body.node_count; ref++) {
        const pwj_node *node = &nodes[ref];
        const pwj_ref *operands = node->operands;
        varies[ref] |= node->op == PWJ_OP_PARAMETER || node->op == PWJ_OP_LOAD ||
                       (varying_regions && pwj_node_needs_mask(node, flat->routines.items)) ||
                       (varies[operands[0]] && node->op != PWJ_OP_EXACT) || varies[operands[1]] ||
                       varies[operands[2]];
        if (node->op == PWJ_OP_IF || node->op == PWJ_OP_LOOP)
            varying_regions += varies[ref];
        else if (node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP)
            varying_regions -= varies[ref];

        /* A loop is uniform whole or not at all: if any of it varies, go over it again. */
        const pwj_ref head = node->op == PWJ_OP_NEXT ? nodes[operands[0]].operands[0] : operands[0];
        if ((node->op == PWJ_OP_CARRY || node->op == PWJ_OP_WHILE || node->op == PWJ_OP_NEXT) &&
            varies[ref] && !varies[head]) {
            varies[head] = true;
            ref = head - 1;
        }
    }
    return varies;
}

static pwj_ref uniform_for(splitter *s, pwj_graph_builder *body, pwj_ref ref) {
    PWJ_PUSH(s->arena, s->uniforms, ref);
    return pwj_graph_leaf(body, PWJ_OP_UNIFORM, s->nodes[ref].dtype, s->uniforms.count - 1);
}

/* Gives the body what it needs of a node that does not vary. A 16-bit float is widened there, since
 * a target may be able to compute with it as it is. */
static void import(splitter *s, pwj_graph_builder *body, pwj_ref *copies, pwj_ref ref) {
    const pwj_node *node = &s->nodes[ref];
    const bool is_redone = node->op == PWJ_OP_ARGUMENT || node->op == PWJ_OP_FROM_BFLOAT16 ||
                           node->op == PWJ_OP_FROM_FLOAT16;
    if (!ref || (copies[ref] && (!is_redone || s->varies[ref])))
        return;
    if (is_redone) { /* afresh, as an earlier copy may be in another branch */
        import(s, body, copies, node->operands[0]);
        import(s, body, copies, node->operands[1]);
    }
    const bool is_copied = node->op == PWJ_OP_CONSTANT || is_redone;
    copies[ref] = is_copied ? pwj_graph_copy_node(body, *node, copies) : uniform_for(s, body, ref);
}

/* By node, whether it varies or is a branch with something in it that does. */
static const bool *find_staying(const splitter *s, bool hoists) {
    bool *stays = PWJ_NEW(s->arena, bool, s->node_count);
    for (pwj_ref ref = 1; ref < s->node_count; ref++) {
        const pwj_node *node = &s->nodes[ref];
        stays[ref] =
            s->varies[ref] || (!hoists && node->op != PWJ_OP_UNIFORM && node->op != PWJ_OP_EXACT);
        if (node->op == PWJ_OP_PHI && stays[ref])
            stays[node->operands[0]] = stays[s->nodes[node->operands[0]].immediate] = true;
    }
    return stays;
}

static pwj_graph copy_body(splitter *s, bool hoists) {
    const pwj_graph *graph = &s->flat->body;
    const bool *stays = find_staying(s, hoists);
    pwj_ref *copies = PWJ_NEW(s->arena, pwj_ref, s->node_count);
    pwj_graph_builder body;
    pwj_graph_start(&body, s->arena);
    s->uniforms.count = 0;
    for (pwj_ref ref = 1; ref < s->node_count; ref++) {
        const pwj_node *node = &s->nodes[ref];
        if (!stays[ref])
            continue;
        for (int i = 0; i < (node->op == PWJ_OP_AFTER ? 1 : 3); i++)
            import(s, &body, copies, node->operands[i]);
        copies[ref] = node->op == PWJ_OP_AFTER ? copies[node->operands[0]]
                                               : pwj_graph_copy_node(&body, *node, copies);
    }
    for (uint32_t i = 0; i < graph->result_count; i++)
        import(s, &body, copies, graph->results[i]);
    return pwj_graph_finish_copy(&body, graph, copies);
}

static pwj_graph copy_prologue(splitter *s) {
    pwj_ref *copies = PWJ_NEW(s->arena, pwj_ref, s->node_count);
    pwj_graph_builder prologue;
    pwj_graph_start(&prologue, s->arena);
    for (pwj_ref ref = 1; ref < s->node_count; ref++) {
        if (!s->varies[ref])
            copies[ref] = pwj_graph_copy_node(&prologue, s->nodes[ref], copies);
        if (s->nodes[ref].op == PWJ_OP_AFTER)
            PWJ_PUSH(s->arena, s->uniforms, s->nodes[ref].operands[1]);
    }
    const pwj_graph wanted = {
        .name = "prologue", .results = s->uniforms.items, .result_count = s->uniforms.count};
    return pwj_graph_finish_copy(&prologue, &wanted, copies);
}

pwj_graph pwj_split_prologue(pwj_arena *arena, pwj_flat *flat, uint32_t *uniform_count) {
    splitter s = {
        .arena = arena,
        .flat = flat,
        .nodes = flat->body.nodes,
        .node_count = flat->body.node_count,
        .varies = pwj_find_varying(arena, flat),
    };
    pwj_graph body = copy_body(&s, true);
    if (s.uniforms.count > PWJ_MAX_UNIFORMS)
        body = copy_body(&s, false);
    if (s.uniforms.count > PWJ_MAX_UNIFORMS)
        PWJ_RAISE(arena, PWJ_ERROR_LIMIT, "a kernel may read %d scalars, sizes and Python integers",
                  PWJ_MAX_UNIFORMS);
    *uniform_count = s.uniforms.count;
    const pwj_graph prologue = copy_prologue(&s);
    flat->body = body;
    return prologue;
}
