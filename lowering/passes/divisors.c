/* Turns an integer division by a run-time scalar into a multiplication, by Granlund and
 * Montgomery's method. For `x // s` on uint32, the prologue finds the least l with s <= 2^l and
 * m = 2^32 * (2^l - s) / s + 1, and each element takes
 *
 *     t = mul_high(x, m)
 *     (t + (x - t) / 2) / 2^(l - 1)
 *
 * Signed integers divide their magnitudes. */
#include "lowering/passes/passes.h"

/* These build nodes of the unsigned `dtype` with the builder `b`. */
#define APPLY(op, ...) PWJ_ADD(b, PWJ_OP_##op, dtype, __VA_ARGS__)
#define NUMBER(value) pwj_graph_constant(b, dtype, value)
#define ONE_IF_LESS(x, y) APPLY(CONVERT, PWJ_ADD(b, PWJ_OP_LT, PWJ_BOOL, x, y))

/* A half-word digit of a long division by a divisor whose top bit is set. Dividing by its upper
 * half alone gives at most 2 too much. */
static pwj_ref next_digit(pwj_graph_builder *b, pwj_dtype dtype, pwj_ref *rest, pwj_ref divisor) {
    const pwj_ref half = NUMBER(pwj_dtype_bits(dtype) / 2);
    const pwj_ref upper = APPLY(SHIFT_RIGHT, divisor, half);
    const pwj_ref lower = APPLY(SUB, divisor, APPLY(SHIFT_LEFT, upper, half));
    const pwj_ref guess = APPLY(QUOTIENT, *rest, upper);
    const pwj_ref left = APPLY(SHIFT_LEFT, APPLY(SUB, *rest, APPLY(MUL, guess, upper)), half);
    const pwj_ref owed = APPLY(MUL, guess, lower);
    const pwj_ref once = ONE_IF_LESS(left, owed);
    const pwj_ref twice = APPLY(AND, once, ONE_IF_LESS(divisor, APPLY(SUB, owed, left)));
    const pwj_ref digit = APPLY(SUB, guess, APPLY(ADD, once, twice));
    const pwj_ref shifted = APPLY(SHIFT_LEFT, *rest, half);
    *rest = APPLY(SUB, shifted, APPLY(MUL, digit, divisor));
    return digit;
}

static pwj_ref divide_unsigned(pwj_graph_builder *b, pwj_dtype dtype, pwj_ref x, pwj_ref divisor) {
    const unsigned bits = pwj_dtype_bits(dtype);
    const pwj_ref one = NUMBER(1);
    /* With its top bit set the divisor is 2^bits * s / 2^l, or half of that for a power of two. */
    const pwj_ref raised = APPLY(SHIFT_LEFT, divisor, APPLY(LEADING_ZEROS, divisor));
    const pwj_ref is_other = ONE_IF_LESS(NUMBER((uint64_t)1 << (bits - 1)), raised);
    pwj_ref rest = APPLY(MUL, APPLY(NEG, raised), is_other);
    const pwj_ref first = next_digit(b, dtype, &rest, raised);
    const pwj_ref second = next_digit(b, dtype, &rest, raised);
    const pwj_ref upper = APPLY(SHIFT_LEFT, first, NUMBER(bits / 2));
    const pwj_ref factor = APPLY(ADD, APPLY(ADD, upper, second), one);
    const pwj_ref spare = APPLY(LEADING_ZEROS, APPLY(SUB, divisor, one));
    const pwj_ref halving = ONE_IF_LESS(one, divisor);
    const pwj_ref shift = APPLY(SUB, APPLY(SUB, NUMBER(bits), spare), halving);

    const pwj_ref product = APPLY(MUL_HIGH, x, factor);
    const pwj_ref rise = APPLY(SHIFT_RIGHT, APPLY(SUB, x, product), halving);
    return APPLY(SHIFT_RIGHT, APPLY(ADD, product, rise), shift);
}

static pwj_ref divide(pwj_graph_builder *b, pwj_dtype dtype, pwj_ref x, pwj_ref divisor) {
    static const pwj_dtype by_size[] = {
        [1] = PWJ_UINT8, [2] = PWJ_UINT16, [4] = PWJ_UINT32, [8] = PWJ_UINT64};
    const pwj_dtype bits = by_size[pwj_dtypes[dtype].size];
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
    if (node->op != PWJ_OP_QUOTIENT || !pwj_dtype_in(node->dtype, dtypes) || !varies[ref] ||
        varies[node->operands[1]])
        return false;
    /* Compilers do as well with a constant, but not in vectors of 64-bit lanes. */
    return graph->nodes[node->operands[1]].op != PWJ_OP_CONSTANT ||
           pwj_dtype_bits(node->dtype) == 64;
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
