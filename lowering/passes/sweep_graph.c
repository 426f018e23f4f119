/* Writes one sweep as a pointwise graph. Each reduction becomes a result, its term, and a
 * parameter, its total.
 *
 * Each phase is copied by itself, so that no branch or loop holds both a term and a use of its
 * total. Plain nodes are shared between the copies all the same. */
#include "lowering/passes/scheduler.h"

#include <string.h>

/* ---- Roots ----------------------------------------------------------------------------------- */

static void keep_totals(const pwj_scheduler *s, pwj_open_sweep *open) {
    for (uint32_t i = 0, count = open->roots.count; i < count; i++) {
        const pwj_root term = open->roots.items[i];
        const pwj_reduction_site *site = &s->sites[term.reduction];
        if (term.operand.role != PWJ_SWEEP_TERM || !site->is_kept)
            continue;
        const pwj_dims axes = term.operand.axes;
        const pwj_root kept = {.ref = term.reduction,
                               .alignment = {axes, axes},
                               .operand = {PWJ_SWEEP_KEPT, term.operand.dtype,
                                           .phase = (uint8_t)(term.operand.phase + 1),
                                           .number = site->buffer, .axes = axes}};
        PWJ_PUSH(s->arena, open->roots, kept);
    }
}

/* An output may be an input too, so no element is stored until its row's last phase. */
static void delay_stores(pwj_open_sweep *open) {
    uint8_t last = 0;
    for (uint32_t i = 0; i < open->roots.count; i++) {
        const pwj_sweep_operand *operand = &open->roots.items[i].operand;
        if (!pwj_is_per_row(&open->sweep, operand) && operand->phase > last)
            last = operand->phase;
    }
    for (uint32_t i = 0; i < open->roots.count; i++) {
        pwj_sweep_operand *operand = &open->roots.items[i].operand;
        if (operand->role != PWJ_SWEEP_TERM)
            operand->phase = (uint8_t)(last + pwj_is_per_row(&open->sweep, operand));
    }
}

static bool go_together(const pwj_root *a, const pwj_root *b) {
    return b->ref && a->operand.phase == b->operand.phase &&
           a->alignment.from == b->alignment.from && a->alignment.to == b->alignment.to;
}

/* Copies the root `first` and all later ones that go with it. */
static void copy_together(pwj_sweep_writer *w, uint32_t first, pwj_ref *results) {
    const pwj_open_sweep *open = &w->s->open[w->number];
    const pwj_root *roots = open->roots.items;
    pwj_ref originals[PWJ_MAX_OPERANDS], copies[PWJ_MAX_OPERANDS] = {0};
    uint32_t count = 0;
    for (uint32_t i = first; i < open->roots.count; i++)
        if (go_together(&roots[first], &roots[i]))
            originals[count++] = roots[i].ref;
    pwj_copy_values(w, originals, count, roots[first].alignment, copies);
    count = 0;
    for (uint32_t i = first; i < open->roots.count; i++)
        if (go_together(&roots[first], &roots[i]))
            results[i] = copies[count++];
}

static pwj_graph copy_roots(pwj_sweep_writer *w) {
    const pwj_open_sweep *open = &w->s->open[w->number];
    pwj_ref results[PWJ_MAX_OPERANDS] = {0};
    pwj_graph_start(&w->builder, w->s->arena);
    for (uint32_t i = 0; i < open->roots.count; i++) {
        const pwj_sweep_operand *term = &open->roots.items[i].operand;
        if (!open->roots.items[i].ref)
            results[i] = pwj_read_operand(
                w, (pwj_sweep_operand){PWJ_SWEEP_PARTIALS, term->dtype, .number = term->number,
                                       .axes = term->axes | open->sweep.reduced});
        else if (!results[i])
            copy_together(w, i, results);
        if (term->role == PWJ_SWEEP_KEPT)
            results[i] = PWJ_ADD(&w->builder, PWJ_OP_PROMOTE, term->dtype, results[i]);
    }
    return pwj_graph_finish(&w->builder, results, open->roots.count);
}

/* ---- Operands -------------------------------------------------------------------------------- */

static bool reads_operand(const pwj_node *node) {
    return node->op == PWJ_OP_PARAMETER && node->immediate >= PWJ_FIRST_SWEEP_INPUT;
}

/* Lists the results and the operands that the graph still reads, the positions last, and numbers
 * its parameters to match. False if there are too many. */
static bool list_operands(const pwj_sweep_writer *w, pwj_graph *graph) {
    pwj_open_sweep *open = &w->s->open[w->number];
    pwj_sweep *sweep = &open->sweep;
    const pwj_node *old = graph->nodes;
    pwj_node *nodes = pwj_arena_copy(w->s->arena, old, graph->node_count * sizeof *old);
    graph->nodes = nodes;
    *sweep = (pwj_sweep){sweep->shape,  sweep->group,   sweep->is_split,
                         sweep->joined, sweep->reduced, .output_count = (uint8_t)open->roots.count};
    for (uint32_t i = 0; i < open->roots.count; i++)
        sweep->operands[sweep->operand_count++] = open->roots.items[i].operand;
    for (int positions = 0; positions < 2; positions++)
        for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
            const pwj_sweep_operand *operand =
                reads_operand(&old[ref])
                    ? &w->operands.items[old[ref].immediate - PWJ_FIRST_SWEEP_INPUT]
                    : NULL;
            if (!operand || pwj_is_position(operand) != positions)
                continue;
            if (sweep->operand_count == PWJ_MAX_OPERANDS)
                return false;
            nodes[ref].immediate = PWJ_FIRST_SWEEP_INPUT + (uint64_t)sweep->operand_count;
            sweep->operands[sweep->operand_count++] = *operand;
            sweep->position_count += (uint8_t)positions;
        }
    if (w->shifts.count > PWJ_MAX_SHIFTS)
        return false;
    for (uint32_t i = 0; i < w->shifts.count; i++)
        sweep->shifts[sweep->shift_count++] = w->shifts.items[i];
    return true;
}

static uint32_t size_for_each_element(const pwj_scheduler *s, const pwj_sweep *sweep,
                                      const pwj_graph *graph) {
    const pwj_graph *callees = pwj_typed_callees(s->kernel);
    bool *varies = PWJ_NEW(s->arena, bool, graph->node_count);
    uint64_t size = 0;
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        varies[ref] =
            reads_operand(node)
                ? !pwj_is_per_row(sweep, &sweep->operands[node->immediate - PWJ_FIRST_SWEEP_INPUT])
                : node->op == PWJ_OP_LOOP || node->op == PWJ_OP_IF;
        for (int i = 0; i < 3; i++)
            varies[ref] |= varies[node->operands[i]];
        if (varies[ref])
            size += node->op == PWJ_OP_CALL ? callees[node->immediate].size
                                            : pwj_op_is_primitive(node->op);
    }
    return size < graph->size ? (uint32_t)size : graph->size;
}

/* Each view is an operand, where look-ups share theirs. So a sweep that has too many looks up. */
pwj_graph pwj_build_sweep(pwj_scheduler *scheduler, uint32_t sweep) {
    pwj_open_sweep *open = &scheduler->open[sweep];
    keep_totals(scheduler, open);
    delay_stores(open);
    for (int views = scheduler->kernel->shape_class->choices.shifts_views; views >= 0; views--) {
        pwj_sweep_writer w = {.s = scheduler, .number = sweep, .shifts_views = views};
        pwj_graph graph = copy_roots(&w);
        if (!list_operands(&w, &graph))
            continue;
        graph.name = scheduler->graph.name;
        pwj_graph_summarize(&graph, pwj_typed_callees(scheduler->kernel));
        open->sweep.size = size_for_each_element(scheduler, &open->sweep, &graph);
        return graph;
    }
    PWJ_RAISE(scheduler->arena, PWJ_ERROR_LIMIT,
              "a launch may have %d operands, and this kernel reads too many totals and tables at "
              "once; divide it into several kernels",
              PWJ_MAX_OPERANDS);
}
