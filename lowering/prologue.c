#include "lowering/passes.h"

#include "base/memory.h"
#include "ir/interpreter.h"
#include "ir/word.h"

#include <inttypes.h>

enum { NODES_ON_STACK = 512 };

/* The nodes are followed by the results: the uniforms, then the checks. */
struct pwj_prologue {
    uint32_t node_count;
    uint32_t result_count;
    uint64_t uniform_count;
    pwj_node nodes[];
};

static size_t size_for(uint32_t node_count, uint32_t result_count) {
    return sizeof(pwj_prologue) + node_count * sizeof(pwj_node) + result_count * sizeof(pwj_ref);
}

size_t pwj_prologue_size(const pwj_prologue *prologue) {
    return size_for(prologue->node_count, prologue->result_count);
}

bool pwj_prologue_is_empty(const pwj_prologue *prologue) {
    return prologue->result_count == 0;
}

const pwj_prologue *pwj_prologue_pack(pwj_arena *arena, const pwj_graph *graph,
                                      uint32_t uniform_count) {
    pwj_prologue *prologue =
        pwj_arena_allocate(arena, 1, size_for(graph->node_count, graph->result_count));
    *prologue = (pwj_prologue){graph->node_count, graph->result_count, uniform_count};
    memcpy(prologue->nodes, graph->nodes, graph->node_count * sizeof(pwj_node));
    memcpy(prologue->nodes + graph->node_count, graph->results,
           graph->result_count * sizeof(pwj_ref));
    return prologue;
}

pwj_graph pwj_prologue_graph(const pwj_prologue *prologue) {
    return (pwj_graph){
        .nodes = prologue->nodes,
        .node_count = prologue->node_count,
        .results = (const pwj_ref *)(prologue->nodes + prologue->node_count),
        .result_count = prologue->result_count,
    };
}

static bool is_scalar(const pwj_node *node) {
    return node->op == PWJ_OP_UNIFORM && node->immediate < 2 * (uint64_t)PWJ_MAX_OPERANDS;
}

static uint64_t read_leaf(const pwj_node *leaf, const pwj_prologue_arguments *arguments) {
    if (!is_scalar(leaf)) {
        const int32_t dimension = (int32_t)leaf->immediate - PWJ_FIRST_EXTENT;
        return (uint64_t)arguments->shape[dimension < 0 ? dimension + arguments->rank : dimension];
    }
    const size_t size = pwj_dtypes[leaf->dtype].size;
    return pwj_word_load(
        (const char *)arguments->data[leaf->immediate / 2] + leaf->immediate % 2 * size, size);
}

/* The first scalar that the node is computed from, as far as first operands lead. */
static const pwj_node *find_scalar(const pwj_graph *graph, const pwj_node *node) {
    while (node->operands[0]) {
        const bool skips =
            node->operands[1] && (node->op == PWJ_OP_PHI || node->op == PWJ_OP_CARRY ||
                                  graph->nodes[node->operands[0]].op == PWJ_OP_CONSTANT);
        node = &graph->nodes[node->operands[skips]];
    }
    return is_scalar(node) ? node : NULL;
}

static pwj_status refuse_scalar(const pwj_graph *graph, const pwj_source *source,
                                const pwj_node *check, uint64_t word) {
    pwj_error_set(
        "%s%" PRIu64 " does not fit %s", pwj_word_is_negative(check->dtype, word) ? "-" : "",
        pwj_word_magnitude(check->dtype, word), pwj_dtype_name((pwj_dtype)check->immediate));
    const pwj_node *scalar = find_scalar(graph, check);
    if (!scalar)
        return PWJ_FAIL(PWJ_ERROR_RANGE, "the scalar %s", pwj_error_message());
    const char *name = source->inputs[scalar->immediate / 2].name;
    if (scalar == &graph->nodes[check->operands[0]])
        return PWJ_FAIL(PWJ_ERROR_RANGE, "the scalar '%s' = %s", name, pwj_error_message());
    return PWJ_FAIL(PWJ_ERROR_RANGE, "the scalar %s; it is computed from '%s'", pwj_error_message(),
                    name);
}

static pwj_status run_in(const pwj_prologue *prologue, const pwj_source *source,
                         const pwj_prologue_arguments *arguments, uint64_t *values,
                         uint64_t *uniforms) {
    const pwj_graph graph = pwj_prologue_graph(prologue);
    uint64_t known[PWJ_FIRST_EXTENT + PWJ_MAX_RANK];
    for (const pwj_node *node = graph.nodes + 1;
         node < graph.nodes + graph.node_count && !node->operands[0]; node++)
        if (node->op == PWJ_OP_UNIFORM)
            known[node->immediate] = read_leaf(node, arguments);

    memset(values, 0, graph.node_count * sizeof *values);
    pwj_watch watch = {.interrupt = arguments->interrupt};
    pwj_countdown countdown = pwj_countdown_for(&watch);
    PWJ_TRY(pwj_failure_status(pwj_interpret(
        &graph, &(pwj_frame){.uniforms = known, .values = values, .countdown = &countdown})));
    for (uint32_t i = 0; i < graph.result_count; i++) {
        const pwj_node *result = &graph.nodes[graph.results[i]];
        const uint64_t word = values[graph.results[i]]; /* 0, which fits, in a branch not taken */
        if (i < prologue->uniform_count)
            uniforms[i] = word;
        else if (result->op == PWJ_OP_CHECK_FITS &&
                 !pwj_word_fits(result->dtype, word, (pwj_dtype)result->immediate))
            return refuse_scalar(&graph, source, result, word);
    }
    return PWJ_OK;
}

pwj_status pwj_prologue_run(const pwj_prologue *prologue, const pwj_source *source,
                            const pwj_allocator *allocator, const pwj_prologue_arguments *arguments,
                            uint64_t *uniforms) {
    uint64_t on_stack[NODES_ON_STACK];
    if (prologue->node_count <= NODES_ON_STACK)
        return run_in(prologue, source, arguments, on_stack, uniforms);
    uint64_t *values = pwj_allocate(allocator, prologue->node_count * sizeof *values);
    if (!values)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = run_in(prologue, source, arguments, values, uniforms);
    pwj_release(allocator, values);
    return status;
}
