/* Takes costly work on broadcast inputs out of a pointwise kernel. In `x * lgamma(a) + b`, with x
 * of shape (M, N) and the others of shape (N):
 *
 *     sweep 0   over (N)      keeps lgamma(a) in a buffer
 *     sweep 1   over (M, N)   reads the buffer as it would an input
 *
 * Typing lists the sets of inputs that have costly work to themselves, such as {a}, and the planner
 * chooses those that are small enough in its call. Whole calls of the library's functions move. */
#include "lowering/passes/scheduler.h"

#include "base/extremes.h"

#include <string.h>

enum {
    LEAST_COST = 16,       /* of a set; sigmoid passes, and a division or a root does not */
    LEAST_VALUE_COST = 8,  /* of a value, which is otherwise quicker to compute than to load */
    MOST_SETS = 32,        /* that are weighed */
    LARGEST_KERNEL = 50000 /* in operations */
};

#define EVERY_ELEMENT UINT64_MAX

static int64_t own_cost(const pwj_scheduler *s, const pwj_node *node) {
    if (node->op == PWJ_OP_CALL)
        return pwj_typed_callees(s->kernel)[node->immediate].size;
    return pwj_op_is_primitive(node->op) ? pwj_ops[node->op].cost : 0;
}

/* By node, a bit for each input in memory that it or a branch around it reads. Nothing is taken out
 * of a loop. */
static const uint64_t *find_inputs(const pwj_scheduler *s) {
    const pwj_node *nodes = s->graph.nodes;
    uint64_t *inputs = PWJ_NEW(s->arena, uint64_t, s->graph.node_count);
    pwj_ref *outer = PWJ_NEW(s->arena, pwj_ref, s->graph.node_count), region = 0;
    for (pwj_ref ref = 1; ref < s->graph.node_count; ref++) {
        const pwj_node *node = &nodes[ref];
        if (node->op == PWJ_OP_PARAMETER &&
            !(s->inputs[node->immediate].flags & PWJ_OPERAND_SCALAR))
            inputs[ref] = UINT64_C(1) << node->immediate;
        else if (node->op == PWJ_OP_POSITION || node->op == PWJ_OP_LOOP)
            inputs[ref] = EVERY_ELEMENT;
        else if (!pwj_is_leaf(node))
            inputs[ref] = inputs[region] | inputs[node->operands[0]] | inputs[node->operands[1]] |
                          inputs[node->operands[2]];
        if (node->op == PWJ_OP_IF || node->op == PWJ_OP_LOOP) {
            outer[ref] = region;
            region = ref;
        } else if (node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP) {
            region = outer[region];
        }
    }
    return inputs;
}

static bool is_within(uint64_t inputs, uint64_t set) {
    return inputs && !(inputs & ~set);
}

/* ---- Listing --------------------------------------------------------------------------------- */

static pwj_hoist weigh(const pwj_scheduler *s, const uint64_t *inputs, uint64_t set) {
    pwj_hoist hoist = {.inputs = set};
    bool adds_to_subsets = false;
    for (pwj_ref ref = 1; ref < s->graph.node_count; ref++) {
        const int64_t cost = is_within(inputs[ref], set) ? own_cost(s, &s->graph.nodes[ref]) : 0;
        hoist.cost += cost;
        adds_to_subsets |= cost > 1 && inputs[ref] == set;
    }
    return adds_to_subsets || !(set & (set - 1)) ? hoist : (pwj_hoist){0};
}

void pwj_list_hoists(pwj_arena *arena, const pwj_typed_kernel *kernel,
                     const pwj_operand_type *types, pwj_hoist *hoists) {
    uint64_t sets[MOST_SETS] = {0}; /* the first is all the inputs */
    for (uint32_t i = 0; i < kernel->source->input_count; i++)
        sets[0] |= (uint64_t)(types[i].dtype && !(types[i].flags & PWJ_OPERAND_SCALAR)) << i;
    if (!(sets[0] & (sets[0] - 1)) || kernel->graph->size < LEAST_COST ||
        kernel->graph->size > LARGEST_KERNEL)
        return;
    pwj_scheduler s = {.arena = arena, .kernel = kernel, .inputs = types};
    pwj_prepare_sweeps(&s);
    const uint64_t *inputs = find_inputs(&s);
    for (uint32_t ref = 1, count = 1; ref < s.graph.node_count && count < MOST_SETS; ref++) {
        uint32_t i = 0;
        while (i < count && sets[i] != inputs[ref])
            i++;
        if (i < count || !is_within(inputs[ref], sets[0]) || !own_cost(&s, &s.graph.nodes[ref]))
            continue;
        pwj_hoist next = weigh(&s, inputs, sets[count++] = inputs[ref]);
        for (i = 0; i < PWJ_MAX_HOISTS && next.cost >= LEAST_COST; i++)
            if (next.cost > hoists[i].cost) {
                const pwj_hoist cheaper = hoists[i];
                hoists[i] = next;
                next = cheaper;
            }
    }
}

/* ---- Scheduling ------------------------------------------------------------------------------ */

static bool is_chosen(const pwj_scheduler *s, uint64_t inputs) {
    for (size_t i = 0; i < PWJ_MAX_HOISTS; i++)
        if (is_within(inputs, s->kernel->shape_class->hoisted[i]))
            return true;
    return false;
}

static uint32_t sweep_over(pwj_scheduler *s, uint64_t inputs) {
    pwj_shape shape = {0};
    for (; inputs; inputs &= inputs - 1) {
        const pwj_shape *own = &s->kernel->shape_class->inputs[__builtin_ctzll(inputs)];
        shape.rank = (uint8_t)pwj_larger(shape.rank, own->rank);
        for (unsigned d = 0; d < own->rank; d++)
            shape.extents[d] = (uint8_t)pwj_larger(shape.extents[d], own->extents[d]);
    }
    for (uint32_t i = 0; i < s->count; i++)
        if (memcmp(s->open[i].sweep.shape.extents, shape.extents, sizeof shape.extents) == 0)
            return i;
    s->open[s->count].sweep.shape = shape;
    return s->count++;
}

/* A narrow float is kept with all the digits that it was computed with. */
static void keep(pwj_scheduler *s, pwj_ref ref, uint64_t inputs, uint16_t buffer) {
    const uint32_t number = sweep_over(s, inputs);
    const pwj_dims dims = pwj_long_dims(&s->open[number].sweep.shape);
    const pwj_root root = {.ref = ref,
                           .alignment = {dims, dims},
                           .operand = {PWJ_SWEEP_KEPT,
                                       pwj_dtypes[s->graph.nodes[ref].dtype].compute,
                                       .number = buffer, .axes = dims}};
    PWJ_PUSH(s->arena, s->open[number].roots, root);
    s->sites[ref] = (pwj_reduction_site){(uint16_t)number, buffer, .is_placed = true};
}

/* By node, roughly what it takes to compute from the inputs, up to LEAST_VALUE_COST. */
static const int64_t *find_costs(const pwj_scheduler *s, const uint64_t *inputs) {
    int64_t *costs = PWJ_NEW(s->arena, int64_t, s->graph.node_count);
    for (pwj_ref ref = 1; ref < s->graph.node_count; ref++) {
        const pwj_ref *operands = s->graph.nodes[ref].operands;
        if (inputs[ref])
            costs[ref] = pwj_smaller(own_cost(s, &s->graph.nodes[ref]) + costs[operands[0]] +
                                         costs[operands[1]] + costs[operands[2]],
                                     LEAST_VALUE_COST);
    }
    return costs;
}

uint16_t pwj_place_hoists(pwj_scheduler *s) {
    const pwj_graph *graph = &s->graph;
    const uint64_t *inputs = find_inputs(s);
    const int64_t *costs = find_costs(s, inputs);
    bool *is_needed = PWJ_NEW(s->arena, bool, graph->node_count); /* for each element */
    bool *is_cut = PWJ_NEW(s->arena, bool, graph->node_count);
    for (uint32_t i = 0; i < graph->result_count; i++)
        is_needed[graph->results[i]] = true;
    uint16_t count = 0;
    for (pwj_ref ref = graph->node_count - 1; ref; ref--) {
        const pwj_node *node = &graph->nodes[ref];
        const bool is_small = is_chosen(s, inputs[ref]);
        if (is_small && !is_needed[ref])
            continue;
        is_cut[ref] = is_small && node->dtype && costs[ref] == LEAST_VALUE_COST &&
                      count < PWJ_MAX_HOISTED_VALUES;
        if (is_cut[ref])
            keep(s, ref, inputs[ref], count++);
        for (int i = 0; i < 3 && !is_cut[ref]; i++)
            is_needed[node->operands[i]] = true;
    }
    s->hoisting_count = s->count;
    s->is_hoisted = is_cut;
    return count;
}
