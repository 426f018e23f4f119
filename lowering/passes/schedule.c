/* Puts each reduction, and then each output, in the first sweep that can compute it.
 *
 * A sweep can compute a value of its own shape from anything that earlier sweeps have finished, and
 * from its own totals if those lie along the rows that they came from. So the two reductions of a
 * softmax and its output share a sweep. In `x - sum(x, -1)` the totals lie along the other
 * dimension, and the subtraction takes a second sweep. */
#include "lowering/passes/scheduler.h"

#include "ir/slice.h"

#include <string.h>

enum { MOST_TERMS = 8, MOST_RIDERS = 2, MOST_OUTPUTS = 24 };

/* What a value needs of the latest sweep whose totals it depends on. */
typedef struct need {
    uint16_t sweep; /* one more than its number, or 0 for none */
    uint8_t phase;
    bool is_scattered; /* it reads those totals along different dimensions */
    pwj_dims kept;     /* its own dimensions that the totals lie along */
} need;

typedef struct placer {
    pwj_scheduler *s;
    need *needs; /* by node */
    PWJ_LIST(pwj_shape_change) groups;
    uint16_t buffer_count;
} placer;

/* ---- Sweeps ---------------------------------------------------------------------------------- */

static const pwj_shape *shape_named(const placer *p, pwj_shape_id id) {
    return &p->s->kernel->shapes.items[id];
}

static pwj_dims kept_dims(const pwj_sweep *sweep) {
    return pwj_long_dims(&sweep->shape) & (pwj_dims)~sweep->reduced;
}

/* Dimensions of extent 1 before the first long one make no difference. */
static bool has_shape(const pwj_sweep *sweep, const pwj_shape *shape) {
    return memcmp(sweep->shape.extents, shape->extents, sizeof shape->extents) == 0;
}

static uint32_t add_sweep(const placer *p, pwj_sweep sweep) {
    if (p->s->count == PWJ_MAX_SWEEPS)
        PWJ_RAISE(p->s->arena, PWJ_ERROR_LIMIT, "a kernel may take %d launches", PWJ_MAX_SWEEPS);
    p->s->open[p->s->count].sweep = sweep;
    return p->s->count++;
}

/* Whether a sweep can compute, for each of its elements, a value of that shape and need. */
static bool can_compute(const placer *p, uint32_t number, const pwj_shape *shape, need n) {
    const pwj_sweep *sweep = &p->s->open[number].sweep;
    if (!has_shape(sweep, shape) || n.sweep > number + 1)
        return false;
    return n.sweep <= number || (!n.is_scattered && n.kept == kept_dims(sweep));
}

static uint8_t phase_in(uint32_t number, need n) {
    return n.sweep == number + 1 ? n.phase : 0;
}

static void add_root(const placer *p, uint32_t number, pwj_root root) {
    PWJ_PUSH(p->s->arena, p->s->open[number].roots, root);
    p->s->open[number].term_count += pwj_is_term(root.operand.role);
}

static uint32_t count_riders(const pwj_open_sweep *open) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < open->roots.count; i++)
        count += open->roots.items[i].operand.role == PWJ_SWEEP_RIDER;
    return count;
}

/* ---- Reductions ------------------------------------------------------------------------------ */

static uint8_t group_of(placer *p, pwj_shape_change change) {
    for (uint32_t i = 0; i < p->groups.count; i++)
        if (p->groups.items[i].dims == change.dims &&
            memcmp(shape_named(p, p->groups.items[i].from)->extents,
                   shape_named(p, change.from)->extents, PWJ_MAX_SHAPE_RANK) == 0)
            return (uint8_t)i;
    if (p->groups.count == PWJ_MAX_GROUPS)
        PWJ_RAISE(p->s->arena, PWJ_ERROR_LIMIT,
                  "a kernel's reductions may have %d different shapes and dimensions",
                  PWJ_MAX_GROUPS);
    PWJ_PUSH(p->s->arena, p->groups, change);
    return (uint8_t)(p->groups.count - 1);
}

static pwj_shape_change change_of(const placer *p, pwj_ref ref) {
    return (pwj_shape_change){.immediate = p->s->graph.nodes[ref].immediate};
}

static pwj_mode mode_of(placer *p, pwj_ref reduction) {
    return p->s->kernel->shape_class->choices.modes[group_of(p, change_of(p, reduction))];
}

/* Returns the count of sweeps if none can take a term in that role. */
static uint32_t find_sweep(const placer *p, pwj_shape_change change, need n, pwj_sweep_role role) {
    uint32_t number = 0;
    for (; number < p->s->count; number++) {
        const pwj_open_sweep *open = &p->s->open[number];
        const pwj_sweep *sweep = &open->sweep;
        const bool fits = role == PWJ_SWEEP_RIDER
                              ? kept_dims(sweep) == change.dims && count_riders(open) < MOST_RIDERS
                              : sweep->reduced == change.dims;
        if (fits && sweep->is_split == (role == PWJ_SWEEP_PARTIAL) &&
            open->term_count < MOST_TERMS && can_compute(p, number, shape_named(p, change.from), n))
            break;
    }
    return number;
}

/* The runs take the place of the last reduced dimension. */
static uint32_t find_joiner(const placer *p, uint32_t number, pwj_shape_change change) {
    pwj_open_sweep *open = &p->s->open[number];
    if (!open->joiner) {
        pwj_sweep joiner = {.shape = *shape_named(p, change.to),
                            .joined = (uint8_t)(number + 1),
                            .reduced = (pwj_dims)(change.dims & -change.dims)};
        joiner.shape.extents[__builtin_ctz(change.dims)] = PWJ_EXTENT_RUNS;
        open->joiner = add_sweep(p, joiner) + 1;
    }
    return open->joiner - 1;
}

static void place_reduction(placer *p, pwj_ref ref, need n) {
    const pwj_node *node = &p->s->graph.nodes[ref];
    const pwj_shape_change change = change_of(p, ref);
    const pwj_shape *shape = shape_named(p, change.from);
    const pwj_dims all = pwj_long_dims(shape);
    const pwj_mode mode = mode_of(p, ref);
    pwj_sweep_role role = mode == PWJ_MODE_WHOLE ? PWJ_SWEEP_TERM : PWJ_SWEEP_PARTIAL;
    if (mode == PWJ_MODE_RIDE && find_sweep(p, change, n, PWJ_SWEEP_RIDER) < p->s->count)
        role = PWJ_SWEEP_RIDER;
    uint32_t number = find_sweep(p, change, n, role);
    if (number == p->s->count)
        add_sweep(p, (pwj_sweep){.shape = *shape,
                                 .group = group_of(p, change),
                                 .is_split = role == PWJ_SWEEP_PARTIAL,
                                 .reduced = change.dims});
    if (p->buffer_count == PWJ_MAX_BUFFERS)
        PWJ_RAISE(p->s->arena, PWJ_ERROR_LIMIT, "a kernel may have %d reductions",
                  PWJ_MAX_BUFFERS / 2);

    pwj_sweep_operand term = {.role = role,
                              .dtype = node->dtype,
                              .combine = (uint8_t)change.combine,
                              .phase = phase_in(number, n),
                              .number = (uint16_t)(p->buffer_count + 1),
                              .axes = all & (pwj_dims)~change.dims};
    add_root(p, number, (pwj_root){node->operands[0], ref, {all, all}, term});
    if (role != PWJ_SWEEP_TERM) {
        number = find_joiner(p, number, change);
        term.role = PWJ_SWEEP_TERM;
        term.phase = 0;
        add_root(p, number, (pwj_root){.reduction = ref, .operand = term});
    }
    p->s->sites[ref] = (pwj_reduction_site){(uint16_t)number, p->buffer_count, .is_placed = true};
    p->buffer_count += 2;
    p->needs[ref] = (need){(uint16_t)(number + 1), (uint8_t)(term.phase + 1), .kept = term.axes};
}

/* ---- Needs ----------------------------------------------------------------------------------- */

static need merge(need a, need b) {
    if (a.sweep != b.sweep)
        return a.sweep > b.sweep ? a : b;
    a.is_scattered |= b.is_scattered || a.kept != b.kept;
    a.phase = a.phase > b.phase ? a.phase : b.phase;
    return a;
}

/* Finds each node's need, and places the reductions on the way, but for those that `waits` marks.
 */
static void place_reductions(placer *p, const bool *waits) {
    const pwj_graph *graph = &p->s->graph;
    pwj_ref *outer = PWJ_NEW(p->s->arena, pwj_ref, graph->node_count);
    pwj_ref branch = 0; /* the innermost that is open */
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        const pwj_shape_change change = change_of(p, ref);
        need n = p->needs[node->op == PWJ_OP_TABLE || node->op == PWJ_OP_RESHAPE ? 0 : branch];
        for (int i = 0; i < 3; i++)
            n = merge(n, p->needs[node->operands[i]]);
        if (node->op == PWJ_OP_RESHAPE)
            n.kept = pwj_move_dims(n.kept, pwj_long_dims(shape_named(p, change.from)),
                                   pwj_long_dims(shape_named(p, change.to)));
        if (node->op == PWJ_OP_TABLE) {
            n.is_scattered |= (n.kept & change.dims) != 0;
            n.kept = pwj_move_dims(
                n.kept, pwj_long_dims(shape_named(p, change.from)) & ~change.dims, change.kept);
        }
        if (node->op != PWJ_OP_REDUCE)
            p->needs[ref] = n;
        else if (!p->s->sites[ref].is_placed && !waits[ref])
            place_reduction(p, ref, n);

        if (node->op == PWJ_OP_IF) {
            outer[ref] = branch;
            branch = ref;
        } else if (node->op == PWJ_OP_END_IF) {
            branch = outer[branch];
        } else if (node->op == PWJ_OP_END_LOOP) { /* any round may pass anything to any variable */
            for (pwj_ref inner = node->operands[0]; inner < ref; inner++)
                n = merge(n, p->needs[inner]);
            for (pwj_ref inner = node->operands[0]; inner < ref; inner++)
                p->needs[inner] = n;
        }
    }
}

/* A reduction that may ride along waits for the sweeps that could carry it, unless another
 * reduction needs its totals. Branches and loops are taken to lead to one. */
static const bool *find_waiting(placer *p) {
    const pwj_graph *graph = &p->s->graph;
    bool *feeds = PWJ_NEW(p->s->arena, bool, graph->node_count);
    bool *waits = PWJ_NEW(p->s->arena, bool, graph->node_count);
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        if (graph->nodes[ref].op == PWJ_OP_REDUCE)
            waits[ref] = mode_of(p, ref) == PWJ_MODE_RIDE;
    for (pwj_ref ref = graph->node_count - 1; ref; ref--) {
        const pwj_op op = graph->nodes[ref].op;
        waits[ref] &= !feeds[ref];
        for (int i = 0; i < 3; i++)
            feeds[graph->nodes[ref].operands[i]] |= feeds[ref] || op == PWJ_OP_REDUCE ||
                                                    op == PWJ_OP_IF || op == PWJ_OP_WHILE ||
                                                    op == PWJ_OP_NEXT;
    }
    return waits;
}

/* ---- Outputs --------------------------------------------------------------------------------- */

/* Whether a value has one element for each row of the sweep that it needs. */
static bool is_per_row(const placer *p, const pwj_shape *shape, need n) {
    if (!n.sweep || n.is_scattered || n.kept != pwj_long_dims(shape))
        return false;
    const pwj_open_sweep *open = &p->s->open[n.sweep - 1];
    for (unsigned own = n.kept, kept = kept_dims(&open->sweep); own | kept;
         own &= own - 1, kept &= kept - 1)
        if (!own || !kept ||
            shape->extents[__builtin_ctz(own)] != open->sweep.shape.extents[__builtin_ctz(kept)])
            return false;
    return open->roots.count < MOST_OUTPUTS;
}

static void place_output(const placer *p, uint32_t output) {
    const pwj_scheduler *s = p->s;
    const pwj_shape *shape = shape_named(p, s->kernel->output_shapes[output]);
    const pwj_ref ref = s->graph.results[output];
    const need n = p->needs[ref];
    pwj_alignment alignment = {pwj_long_dims(shape), pwj_long_dims(shape)};
    uint32_t number = 0;
    if (is_per_row(p, shape, n)) {
        number = n.sweep - 1U;
        alignment.to = kept_dims(&s->open[number].sweep);
    } else {
        while (number < s->count &&
               (!can_compute(p, number, shape, n) || s->open[number].roots.count >= MOST_OUTPUTS))
            number++;
        if (number == s->count)
            add_sweep(p, (pwj_sweep){.shape = *shape});
    }
    const pwj_sweep_operand operand = {.role = PWJ_SWEEP_OUTPUT,
                                       .dtype = s->graph.nodes[ref].dtype,
                                       .phase = phase_in(number, n),
                                       .number = (uint16_t)output,
                                       .axes = alignment.to};
    add_root(p, number, (pwj_root){.ref = ref, .alignment = alignment, .operand = operand});
}

pwj_scheduled pwj_schedule(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs) {
    pwj_scheduler s = {.arena = arena, .kernel = kernel, .inputs = inputs};
    pwj_prepare_sweeps(&s);
    const uint32_t node_count = s.graph.node_count;
    uint32_t most_sweeps = kernel->output_count + PWJ_MAX_HOISTED_VALUES;
    for (pwj_ref ref = 1; ref < node_count && most_sweeps < PWJ_MAX_SWEEPS; ref++)
        most_sweeps += s.graph.nodes[ref].op == PWJ_OP_REDUCE ? 2 : 0;
    s.sites = PWJ_NEW(arena, pwj_reduction_site, node_count);
    s.open = PWJ_NEW(arena, pwj_open_sweep, most_sweeps);
    placer p = {.s = &s, .needs = PWJ_NEW(arena, need, node_count)};
    if (kernel->shape_class->hoisted[0])
        p.buffer_count = pwj_place_hoists(&s);
    place_reductions(&p, find_waiting(&p));
    place_reductions(&p, PWJ_NEW(arena, bool, node_count));
    for (uint32_t i = 0; i < kernel->output_count; i++)
        if (!pwj_shape_is_empty(shape_named(&p, kernel->output_shapes[i])))
            place_output(&p, i);

    pwj_sweeps *sweeps = pwj_arena_allocate(arena, 1, pwj_sweeps_size(s.count));
    pwj_graph *graphs = PWJ_NEW(arena, pwj_graph, s.count);
    sweeps->count = s.count;
    sweeps->frame = *shape_named(&p, kernel->frame);
    for (uint32_t i = 0; i < kernel->output_count; i++)
        sweeps->outputs[i] = *shape_named(&p, kernel->output_shapes[i]);
    for (uint32_t i = s.count; i-- > 0;) {
        graphs[i] = pwj_build_sweep(&s, i);
        sweeps->items[i] = s.open[i].sweep;
    }
    sweeps->has_tables = kernel->has_tables;
    sweeps->can_shift_views = s.can_shift_views;
    return (pwj_scheduled){
        sweeps, graphs,
        pwj_graph_slice(arena, &s.graph, s.is_cut, s.offsets.items, s.offsets.count)};
}
