#include "lowering/passes/passes.h"

#include "base/memory.h"
#include "ir/interpreter.h"
#include "ir/word.h"

#include <inttypes.h>

enum { NODES_ON_STACK = 512, WORDS_PER_NODE = 2 };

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

uint64_t pwj_prologue_scalars(const pwj_prologue *prologue) {
    uint64_t inputs = 0;
    for (const pwj_node *node = prologue->nodes; node < prologue->nodes + prologue->node_count;
         node++)
        inputs |= is_scalar(node) ? UINT64_C(1) << node->immediate / 2 : 0;
    return inputs;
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

/* The first scalar that the node is computed from; NULL if there is none. `marks` is scratch. */
static const pwj_node *find_scalar(const pwj_graph *graph, pwj_ref from, uint64_t *marks) {
    const pwj_node *found = NULL;
    memset(marks, 0, graph->node_count * sizeof *marks);
    marks[from] = true;
    for (pwj_ref ref = from; ref; ref--) {
        const pwj_node *node = &graph->nodes[ref];
        for (int i = node->op == PWJ_OP_EXACT; marks[ref] && i < 3; i++)
            marks[node->operands[i]] = true;
        found = marks[ref] && is_scalar(node) ? node : found;
    }
    return found;
}

/* Reports the failure of an EXACT, with the scalar that it comes from. */
static pwj_status refuse_integer(const pwj_graph *graph, const pwj_frame *frame,
                                 const pwj_source *source, pwj_failure failure) {
    const pwj_node *failed = &graph->nodes[frame->exact->failed];
    const pwj_exact value = pwj_frame_exact(graph, frame, failed->operands[1]);
    const pwj_status status = pwj_failure_report(failure);
    const pwj_node *scalar = find_scalar(graph, frame->exact->failed, frame->values);
    const char *name = scalar ? source->inputs[scalar->immediate / 2].name : NULL;
    if (failure == PWJ_FAILURE_DOES_NOT_FIT) {
        pwj_error_set("%s%" PRIu64 " does not fit %s", value.high ? "-" : "",
                      value.high ? -value.low : value.low, pwj_dtype_name(failed->dtype));
        if (scalar == &graph->nodes[failed->operands[1]])
            return PWJ_FAIL(status, "the scalar '%s' = %s", name, pwj_error_message());
        pwj_error_set("the scalar %s", pwj_error_message());
    }
    return name ? PWJ_FAIL(status, "%s; it is computed from '%s'", pwj_error_message(), name)
                : status;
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

    memset(values, 0, WORDS_PER_NODE * sizeof *values * graph.node_count);
    pwj_exact_frame exact = {.highs = (int64_t *)values + graph.node_count};
    pwj_watch watch = {.interrupt = arguments->interrupt};
    pwj_countdown countdown = pwj_countdown_for(&watch);
    const pwj_frame frame = {
        .uniforms = known, .values = values, .countdown = &countdown, .exact = &exact};
    const pwj_failure failure = pwj_interpret(&graph, &frame);
    if (exact.failed)
        return refuse_integer(&graph, &frame, source, failure);
    for (uint32_t i = 0; i < prologue->uniform_count; i++)
        uniforms[i] = values[graph.results[i]];
    return pwj_failure_status(failure);
}

pwj_status pwj_prologue_run(const pwj_prologue *prologue, const pwj_source *source,
                            const pwj_allocator *allocator, const pwj_prologue_arguments *arguments,
                            uint64_t *uniforms) {
    uint64_t on_stack[WORDS_PER_NODE * NODES_ON_STACK];
    if (prologue->node_count <= NODES_ON_STACK)
        return run_in(prologue, source, arguments, on_stack, uniforms);
    uint64_t *values =
        pwj_allocate(allocator, WORDS_PER_NODE * sizeof *values * prologue->node_count);
    if (!values)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = run_in(prologue, source, arguments, values, uniforms);
    pwj_release(allocator, values);
    return status;
}
