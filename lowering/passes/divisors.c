/* Turns an integer division by a run-time scalar into a multiplication. For `x // s` on uint32, the
 * prologue computes m = (2^32 - 1) / s, and each element takes
 *
 *     q = mul_high(x, m)        the quotient, or one less
 *     q + (x - q * s >= s)
 *
 * Signed integers divide their magnitudes. */
#include "lowering/passes/passes.h"

static pwj_ref divide_unsigned(pwj_graph_builder *b, pwj_dtype dtype, pwj_ref x, pwj_ref divisor) {
    const pwj_ref largest = PWJ_ADD(b, PWJ_OP_NOT, dtype, pwj_graph_constant(b, dtype, 0));
    const pwj_ref factor = PWJ_ADD(b, PWJ_OP_QUOTIENT, dtype, largest, divisor);
    const pwj_ref estimate = PWJ_ADD(b, PWJ_OP_MUL_HIGH, dtype, x, factor);
    const pwj_ref rest =
        PWJ_ADD(b, PWJ_OP_SUB, dtype, x, PWJ_ADD(b, PWJ_OP_MUL, dtype, estimate, divisor));
    const pwj_ref is_short = PWJ_ADD(b, PWJ_OP_LE, PWJ_BOOL, divisor, rest);
    return PWJ_ADD(b, PWJ_OP_ADD, dtype, estimate, PWJ_ADD(b, PWJ_OP_CONVERT, dtype, is_short));
}

static pwj_ref divide(pwj_graph_builder *b, pwj_dtype dtype, pwj_ref x, pwj_ref divisor) {
    const pwj_dtype bits = pwj_dtypes[dtype].size == 4 ? PWJ_UINT32 : PWJ_UINT64;
    if (dtype == bits)
        return divide_unsigned(b, dtype, x, divisor);
    const pwj_ref magnitude =
        divide_unsigned(b, bits, PWJ_ADD(b, PWJ_OP_BITCAST, bits, PWJ_ADD(b, PWJ_OP_ABS, dtype, x)),
                        PWJ_ADD(b, PWJ_OP_BITCAST, bits, PWJ_ADD(b, PWJ_OP_ABS, dtype, divisor)));
    const pwj_ref quotient = PWJ_ADD(b, PWJ_OP_BITCAST, dtype, magnitude);
    const pwj_ref differ =
        PWJ_ADD(b, PWJ_OP_LT, PWJ_BOOL, PWJ_ADD(b, PWJ_OP_XOR, dtype, x, divisor),
                pwj_graph_constant(b, dtype, 0));
    return PWJ_ADD(b, PWJ_OP_SELECT, dtype, differ, PWJ_ADD(b, PWJ_OP_NEG, dtype, quotient),
                   quotient);
}

static bool is_by_scalar(const pwj_graph *graph, const bool *varies, pwj_dtype_set dtypes,
                         pwj_ref ref) {
    const pwj_node *node = &graph->nodes[ref];
    return node->op == PWJ_OP_QUOTIENT && pwj_dtype_in(node->dtype, dtypes) && varies[ref] &&
           !varies[node->operands[1]] && graph->nodes[node->operands[1]].op != PWJ_OP_CONSTANT;
}

void pwj_invert_divisors(pwj_arena *arena, pwj_flat *flat, pwj_dtype_set dtypes) {
    const pwj_graph graph = flat->body;
    const bool *varies = pwj_find_varying(arena, flat);
    pwj_ref ref = 1;
    while (ref < graph.node_count && !is_by_scalar(&graph, varies, dtypes, ref))
        ref++;
    if (ref == graph.node_count)
        return;
    pwj_ref *copies = PWJ_NEW(arena, pwj_ref, graph.node_count);
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    for (ref = 1; ref < graph.node_count; ref++) {
        const pwj_node *node = &graph.nodes[ref];
        copies[ref] = is_by_scalar(&graph, varies, dtypes, ref)
                          ? divide(&builder, node->dtype, copies[node->operands[0]],
                                   copies[node->operands[1]])
                          : pwj_graph_copy_node(&builder, *node, copies);
    }
    flat->body = pwj_graph_finish_copy(&builder, &graph, copies);
}
