/* Finds the roundings to bfloat16 that a target may do on packed halves, which takes two thirds of
 * the instructions. Such a rounding is only stored, since a reader would want it wide again. And
 * its operand is *quiet*: a NaN there shows in the upper half, as does any that arithmetic has
 * made. */
#include "lowering/passes/passes.h"

#include "ir/word.h"

#include <math.h>

static bool has_size(const pwj_node *node, double size) {
    return node->op == PWJ_OP_CONSTANT && fabs(pwj_word_real(node->dtype, node->immediate)) == size;
}

/* A compiler may drop an operation that changes at most the sign, as x * -1 does. */
static bool is_quiet(const pwj_node *nodes, const bool *quiet, const pwj_node *node) {
    const pwj_ref *operands = node->operands;
    const pwj_node *a = &nodes[operands[0]], *b = &nodes[operands[1]], *c = &nodes[operands[2]];
    switch (node->op) {
    case PWJ_OP_ADD:
    case PWJ_OP_SUB:
        return !has_size(a, 0) && !has_size(b, 0);
    case PWJ_OP_MUL:
    case PWJ_OP_DIV:
    case PWJ_OP_TAME_DIV:
    case PWJ_OP_FAST_DIV:
        return !has_size(b, 1);
    case PWJ_OP_FMA:
    case PWJ_OP_FAST_MULTIPLY_ADD:
        return !has_size(b, 1) || !has_size(c, 0);
    case PWJ_OP_NEG:
    case PWJ_OP_ABS:
    case PWJ_OP_COPYSIGN:
        return quiet[operands[0]];
    case PWJ_OP_MINIMUM:
    case PWJ_OP_MAXIMUM:
        return quiet[operands[0]] && quiet[operands[1]];
    case PWJ_OP_SELECT:
    case PWJ_OP_PHI:
        return quiet[operands[1]] && quiet[operands[2]];
    case PWJ_OP_CONSTANT:
        return (node->immediate & 0x7fff0000) != 0x7f800000 || !(node->immediate & 0xffff);
    default:
        return node->op == PWJ_OP_SQRT || node->op == PWJ_OP_CONVERT || pwj_narrow_dtypes[node->op];
    }
}

void pwj_mark_packed_roundings(pwj_arena *arena, pwj_graph *body) {
    pwj_node *nodes = pwj_arena_copy(arena, body->nodes, body->node_count * sizeof *nodes);
    bool *quiet = PWJ_NEW(arena, bool, body->node_count);
    for (pwj_node *node = nodes + 1; node < nodes + body->node_count; node++) {
        quiet[node - nodes] = node->dtype == PWJ_FLOAT32 && is_quiet(nodes, quiet, node);
        if (node->op == PWJ_OP_TO_BFLOAT16 && quiet[node->operands[0]])
            node->flags = PWJ_NODE_PACKED;
        for (unsigned i = 0; i < 3; i++)
            if (nodes[node->operands[i]].op == PWJ_OP_TO_BFLOAT16)
                nodes[node->operands[i]].flags = 0;
    }
    body->nodes = nodes;
}
