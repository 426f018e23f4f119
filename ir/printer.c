#include "ir/printer.h"

#include "ir/exact.h"
#include "ir/word.h"

#include <inttypes.h>

static void print_operand(pwj_buffer *text, const pwj_graph *graph, pwj_ref ref) {
    const pwj_node *node = &graph->nodes[ref];
    if (node->op != PWJ_OP_CONSTANT)
        pwj_buffer_print(text, "%%%" PRIu32, ref);
    else if (node->dtype == PWJ_BOOL)
        pwj_buffer_print(text, "%s", node->immediate ? "True" : "False");
    else if (pwj_dtype_in(node->dtype, PWJ_FLOAT_SET))
        pwj_buffer_print(text, "%.*g", node->dtype == PWJ_FLOAT32 ? 9 : 17,
                         pwj_word_real(node->dtype, node->immediate));
    else
        pwj_buffer_print(text, "%s%" PRIu64,
                         pwj_word_is_negative(node->dtype, node->immediate) ? "-" : "",
                         pwj_word_magnitude(node->dtype, node->immediate));
}

static void print_list(pwj_buffer *text, const pwj_graph *graph, const pwj_ref *refs,
                       uint32_t count) {
    for (uint32_t i = 0; i < count && refs[i]; i++) {
        pwj_buffer_print(text, "%s", i ? ", " : " ");
        print_operand(text, graph, refs[i]);
    }
}

static void print_call(pwj_buffer *text, const pwj_graph *graph, const pwj_node *call,
                       const pwj_graph *callees) {
    pwj_buffer_print(text, " %s.%" PRIu64 "(", callees[call->immediate].name, call->immediate);
    for (pwj_ref link = call->operands[0]; link; link = graph->nodes[link].operands[1]) {
        print_operand(text, graph, graph->nodes[link].operands[0]);
        pwj_buffer_print(text, "%s", graph->nodes[link].operands[1] ? ", " : "");
    }
    pwj_buffer_print(text, ")");
}

static void print_immediate(pwj_buffer *text, const pwj_node *node) {
    const pwj_op op = node->op;
    if (op == PWJ_OP_LOOP && node->immediate == PWJ_NO_LIMIT)
        return;
    if (op == PWJ_OP_LOOP)
        pwj_buffer_print(text, " at most %" PRIu64, node->immediate);
    else if (op == PWJ_OP_FAIL_IF)
        pwj_buffer_print(text, ": %s", pwj_failure_message((pwj_failure)node->immediate));
    else if (op == PWJ_OP_EXACT)
        pwj_buffer_print(text, ": %s", pwj_exact_name((pwj_exact_op)node->immediate));
    else if (op == PWJ_OP_RESULT || op == PWJ_OP_PART || (op == PWJ_OP_LOAD && node->immediate) ||
             pwj_ops[op].arity == 0)
        pwj_buffer_print(text, " #%" PRId64, (int64_t)node->immediate);
    else if (node->flags & PWJ_NODE_UNLIKELY)
        pwj_buffer_print(text, " unlikely");
}

void pwj_print_graph(pwj_buffer *text, const char *label, const pwj_graph *graph,
                     const pwj_graph *callees) {
    int depth = 1;
    pwj_buffer_print(text, "%s:\n", label);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        const pwj_op op = node->op;
        if (op == PWJ_OP_CONSTANT || op == PWJ_OP_ARGUMENT) /* shown where they are used */
            continue;
        const bool opens = op == PWJ_OP_IF || op == PWJ_OP_LOOP;
        depth -= op == PWJ_OP_END_IF || op == PWJ_OP_END_LOOP;
        pwj_buffer_print(text, "%*s", 4 * depth, "");
        if (node->dtype)
            pwj_buffer_print(text, "%%%" PRIu32 ": %s = ", ref, pwj_dtype_name(node->dtype));
        else if (opens || op == PWJ_OP_CALL)
            pwj_buffer_print(text, "%%%" PRIu32 " = ", ref);
        pwj_buffer_print(text, "%s", pwj_ops[op].name);
        if (op == PWJ_OP_CALL)
            print_call(text, graph, node, callees);
        else
            print_list(text, graph, node->operands, 3);
        print_immediate(text, node);
        pwj_buffer_print(text, "\n");
        depth += opens;
    }
    pwj_buffer_print(text, "    return");
    print_list(text, graph, graph->results, graph->result_count);
    pwj_buffer_print(text, "\n\n");
}
