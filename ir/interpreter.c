/* A node that is not a value keeps its own state in its word: a LOOP its round, a NEXT the value
 * that is about to be carried. A callee's frame follows its caller's, its arguments first. */
#include "ir/interpreter.h"

#include "ir/evaluate.h"
#include "ir/word.h"

size_t pwj_frame_words(const pwj_graph *graph, const pwj_graph *routines, uint32_t routine_count) {
    size_t words = graph->node_count;
    for (uint32_t i = 0; i < routine_count; i++) /* no routine is active twice */
        words += (size_t)routines[i].parameter_count + routines[i].node_count;
    return words;
}

/* The RESULTs of a call stand straight after it in a finished graph. */
static pwj_failure call(const pwj_graph *graph, const pwj_frame *frame, pwj_ref at) {
    const pwj_node *nodes = graph->nodes;
    const pwj_graph *callee = &frame->routines[nodes[at].immediate];
    uint64_t *arguments = frame->values + graph->node_count;
    const pwj_frame inner = {
        frame->routines,  arguments, frame->uniforms, arguments + callee->parameter_count,
        frame->countdown, NULL,      frame->data};

    for (pwj_ref link = nodes[at].operands[0]; link; link = nodes[link].operands[1])
        *arguments++ = frame->values[nodes[link].operands[0]];
    const pwj_failure failure = pwj_interpret(callee, &inner);
    if (failure)
        return failure;
    for (pwj_ref ref = at + 1; ref < graph->node_count && nodes[ref].op == PWJ_OP_RESULT; ref++)
        frame->values[ref] = inner.values[callee->results[nodes[ref].immediate]];
    return PWJ_NO_FAILURE;
}

static uint64_t load(const pwj_node *nodes, const pwj_frame *frame, const pwj_node *node) {
    const pwj_ref offset = node->operands[0], address = node->operands[1];
    const uint64_t place = (address ? frame->values[address] : (uintptr_t)frame->data) +
                           pwj_word_extend(nodes[offset].dtype, frame->values[offset]);
    return pwj_word_load((const char *)(uintptr_t)place + node->immediate,
                         pwj_dtypes[node->dtype].size);
}

/* Carries values into the next round, and returns the last node of the loop's head. */
static pwj_ref repeat(const pwj_node *nodes, uint64_t *values, pwj_ref end) {
    pwj_ref head = nodes[end].operands[0];
    for (pwj_ref next = end - 1; nodes[next].op == PWJ_OP_NEXT; next--, head++)
        values[nodes[next].operands[0]] = values[next];
    return head;
}

pwj_exact pwj_frame_exact(const pwj_graph *graph, const pwj_frame *frame, pwj_ref ref) {
    const pwj_node *node = &graph->nodes[ref];
    return node->op == PWJ_OP_EXACT && pwj_exact_is_wide((pwj_exact_op)node->immediate)
               ? (pwj_exact){frame->values[ref], frame->exact->highs[ref]}
               : pwj_exact_of_word(node->dtype, frame->values[ref]);
}

static pwj_failure run_exact(const pwj_graph *graph, const pwj_frame *frame, pwj_ref ref) {
    const pwj_node *node = &graph->nodes[ref];
    pwj_exact result;
    const pwj_failure failure =
        pwj_exact_apply((pwj_exact_op)node->immediate, node->dtype,
                        pwj_frame_exact(graph, frame, node->operands[1]),
                        pwj_frame_exact(graph, frame, node->operands[2]), &result);
    frame->values[ref] = result.low;
    frame->exact->highs[ref] = result.high;
    if (!failure || !frame->values[node->operands[0]])
        return PWJ_NO_FAILURE;
    frame->exact->failed = ref;
    return failure;
}

pwj_failure pwj_interpret(const pwj_graph *graph, const pwj_frame *frame) {
    const pwj_node *nodes = graph->nodes;
    uint64_t *values = frame->values;

    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &nodes[ref];
        const uint64_t a = values[node->operands[0]];
        const uint64_t b = values[node->operands[1]];
        const uint64_t c = values[node->operands[2]];
        switch ((pwj_op)node->op) {
            PWJ_PRIMITIVES(PWJ_OP_CASE)
            values[ref] =
                pwj_evaluate(node->op, nodes[node->operands[0]].dtype, node->dtype, a, b, c);
            break;
        case PWJ_OP_CONSTANT:
            values[ref] = node->immediate;
            break;
        case PWJ_OP_PARAMETER:
            values[ref] = frame->parameters[node->immediate];
            break;
        case PWJ_OP_UNIFORM:
            values[ref] = frame->uniforms[node->immediate];
            break;
        case PWJ_OP_IF:
            values[ref] = a;
            if (!a)
                ref = (pwj_ref)node->immediate;
            break;
        case PWJ_OP_PHI:
            values[ref] = a ? b : node->operands[2] ? c : 0;
            break;
        case PWJ_OP_LOOP:
            values[ref] = 0;
            break;
        case PWJ_OP_CARRY:
        case PWJ_OP_NEXT:
            values[ref] = b;
            break;
        case PWJ_OP_WHILE:
            if (!b)
                ref = (pwj_ref)node->immediate;
            else if (++values[node->operands[0]] > nodes[node->operands[0]].immediate)
                return PWJ_FAILURE_ITERATIONS;
            break;
        case PWJ_OP_END_LOOP:
            if (frame->countdown && pwj_count_down(frame->countdown, ref - node->operands[0]))
                return PWJ_FAILURE_INTERRUPTED;
            ref = repeat(nodes, values, ref);
            break;
        case PWJ_OP_FAIL_IF:
            if (b)
                return (pwj_failure)node->immediate;
            values[ref] = a;
            break;
        case PWJ_OP_LOAD:
            values[ref] = load(nodes, frame, node);
            break;
        case PWJ_OP_CALL: {
            const pwj_failure failure = call(graph, frame, ref);
            if (failure)
                return failure;
            break;
        }
        case PWJ_OP_END_IF:
        case PWJ_OP_ARGUMENT:
        case PWJ_OP_RESULT:
            break;
            /* Of these, a prologue alone has any: EXACT, and AFTER. */
            PWJ_TYPED_OPS(PWJ_OP_CASE) {
                values[ref] = a;
                const pwj_failure failure =
                    node->op == PWJ_OP_EXACT ? run_exact(graph, frame, ref) : PWJ_NO_FAILURE;
                if (failure)
                    return failure;
                break;
            }
        }
    }
    return PWJ_NO_FAILURE;
}
