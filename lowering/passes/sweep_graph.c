/* Writes one sweep as a pointwise graph. Each reduction becomes a result, its term, and a
 * parameter, its total. A RESHAPE becomes nothing: it changes only which axes the inputs behind it
 * lie along.
 *
 * Each phase is copied by itself, so that no branch or loop holds both a term and a use of its
 * total. Plain nodes are shared between the copies all the same. */
#include "lowering/passes/scheduler.h"

#include "ir/graph_builder.h"
#include "ir/slice.h"

#include <string.h>

typedef struct known_reshape {
    pwj_ref original, copy;
    pwj_alignment alignment;
} known_reshape;

typedef PWJ_LIST(pwj_sweep_operand) operand_list;

typedef struct writer {
    pwj_scheduler *s;
    uint32_t number;
    pwj_open_sweep *open;
    pwj_graph_builder builder;
    const bool *cut;
    operand_list inputs, aranges;
    PWJ_LIST(known_reshape) reshapes;
    bool reads_position;
    pwj_dims position_axes;
} writer;

static pwj_dims long_dims(const writer *w, pwj_shape_id id) {
    return pwj_long_dims(&w->s->kernel->shapes.items[id]);
}

static pwj_dims align(pwj_dims dims, pwj_alignment alignment) {
    return pwj_move_dims(dims, alignment.from, alignment.to);
}

static pwj_ref read_operand(writer *w, pwj_sweep_operand operand) {
    const bool is_arange = operand.role == PWJ_SWEEP_ARANGE;
    operand_list *list = is_arange ? &w->aranges : &w->inputs;
    uint32_t i = 0;
    while (i < list->count && memcmp(&list->items[i], &operand, sizeof operand) != 0)
        i++;
    if (i == list->count)
        PWJ_PUSH(w->s->arena, *list, operand);
    return pwj_graph_leaf(&w->builder, PWJ_OP_PARAMETER, operand.dtype,
                          (is_arange ? PWJ_FIRST_ARANGE : PWJ_FIRST_SWEEP_INPUT) + i);
}

static pwj_ref read_total(writer *w, pwj_ref reduction, pwj_alignment alignment) {
    const pwj_node *node = &w->s->graph.nodes[reduction];
    pwj_reduction_site *site = &w->s->sites[reduction];
    pwj_sweep_operand total = {
        PWJ_SWEEP_BUFFER, node->dtype, .number = site->buffer,
        .axes =
            align(long_dims(w, (pwj_shape_change){.immediate = node->immediate}.to), alignment)};
    if (site->sweep == w->number) {
        total.role = PWJ_SWEEP_TOTAL;
        for (total.number = 0; w->open->roots.items[total.number].reduction != reduction;)
            total.number++;
    } else {
        site->is_kept = true;
    }
    return read_operand(w, total);
}

static void copy_values(writer *w, const pwj_ref *roots, uint32_t count, pwj_alignment alignment,
                        pwj_ref *results);

static pwj_ref read_reshaped(writer *w, pwj_ref reshape, pwj_alignment outer) {
    const pwj_node *node = &w->s->graph.nodes[reshape];
    const pwj_shape_change change = {.immediate = node->immediate};
    known_reshape made = {
        reshape, 0, {long_dims(w, change.from), align(long_dims(w, change.to), outer)}};
    for (uint32_t i = 0; i < w->reshapes.count; i++)
        if (w->reshapes.items[i].original == reshape &&
            w->reshapes.items[i].alignment.to == made.alignment.to)
            return w->reshapes.items[i].copy;
    copy_values(w, node->operands, 1, made.alignment, &made.copy);
    PWJ_PUSH(w->s->arena, w->reshapes, made);
    return made.copy;
}

static pwj_ref read_parameter(writer *w, const pwj_node *leaf, pwj_alignment alignment) {
    if (leaf->immediate >= PWJ_FIRST_CUT) {
        const pwj_ref original = (pwj_ref)(leaf->immediate - PWJ_FIRST_CUT);
        return w->s->graph.nodes[original].op == PWJ_OP_REDUCE
                   ? read_total(w, original, alignment)
                   : read_reshaped(w, original, alignment);
    }
    if (w->s->inputs[leaf->immediate].flags & PWJ_OPERAND_SCALAR)
        return pwj_graph_add(&w->builder, *leaf);
    const pwj_dims dims = pwj_long_dims(&w->s->kernel->shape_class->inputs[leaf->immediate]);
    return read_operand(w, (pwj_sweep_operand){PWJ_SWEEP_INPUT, leaf->dtype,
                                               .number = (uint16_t)leaf->immediate,
                                               .axes = align(dims, alignment)});
}

static void note_positions(writer *w, pwj_alignment alignment) {
    const pwj_dims axes = align(long_dims(w, w->s->kernel->frame), alignment);
    if (w->reads_position && axes != w->position_axes)
        PWJ_RAISE(w->s->arena, PWJ_ERROR_LIMIT,
                  "an index or a random draw is read both before and after a dimension of extent 1 "
                  "is dropped; reduce that dimension with keepdim=True");
    w->reads_position = true;
    w->position_axes = axes;
}

/* A graph's leaves come first, so no branch is open when a RESHAPE is followed. */
static void copy_values(writer *w, const pwj_ref *roots, uint32_t count, pwj_alignment alignment,
                        pwj_ref *results) {
    pwj_graph slice = pwj_graph_slice(w->s->arena, &w->s->graph, w->cut, roots, count);
    pwj_graph_summarize(&slice, pwj_typed_callees(w->s->kernel));
    if (slice.reads_position)
        note_positions(w, alignment);
    pwj_ref *copies = PWJ_NEW(w->s->arena, pwj_ref, slice.node_count);
    for (pwj_ref ref = 1; ref < slice.node_count; ref++) {
        const pwj_node *node = &slice.nodes[ref];
        const pwj_shape_change change = {.immediate = node->immediate};
        if (node->op == PWJ_OP_PARAMETER)
            copies[ref] = read_parameter(w, node, alignment);
        else if (node->op == PWJ_OP_ARANGE)
            copies[ref] = read_operand(
                w, (pwj_sweep_operand){PWJ_SWEEP_ARANGE, PWJ_INT64,
                                       .axes = align(long_dims(w, change.to), alignment)});
        else
            copies[ref] = pwj_graph_copy_node(&w->builder, *node, copies);
    }
    for (uint32_t i = 0; i < count; i++)
        results[i] = copies[slice.results[i]];
}

/* ---- Roots ----------------------------------------------------------------------------------- */

static void keep_totals(const writer *w) {
    for (uint32_t i = 0, count = w->open->roots.count; i < count; i++) {
        const pwj_root term = w->open->roots.items[i];
        const pwj_reduction_site *site = &w->s->sites[term.reduction];
        if (term.operand.role != PWJ_SWEEP_TERM || !site->is_kept)
            continue;
        const pwj_dims axes = term.operand.axes;
        const pwj_root kept = {.ref = term.reduction,
                               .alignment = {axes, axes},
                               .operand = {PWJ_SWEEP_KEPT, term.operand.dtype, 0,
                                           (uint8_t)(term.operand.phase + 1), site->buffer, axes}};
        PWJ_PUSH(w->s->arena, w->open->roots, kept);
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
static void copy_roots(writer *w, uint32_t first, pwj_ref *results) {
    const pwj_root *roots = w->open->roots.items;
    pwj_ref originals[PWJ_MAX_OPERANDS], copies[PWJ_MAX_OPERANDS] = {0};
    uint32_t count = 0;
    for (uint32_t i = first; i < w->open->roots.count; i++)
        if (go_together(&roots[first], &roots[i]))
            originals[count++] = roots[i].ref;
    w->reshapes.count = 0;
    copy_values(w, originals, count, roots[first].alignment, copies);
    count = 0;
    for (uint32_t i = first; i < w->open->roots.count; i++)
        if (go_together(&roots[first], &roots[i]))
            results[i] = copies[count++];
}

static void add_operand(const writer *w, pwj_sweep_operand operand) {
    pwj_sweep *sweep = &w->open->sweep;
    if (sweep->operand_count == PWJ_MAX_OPERANDS)
        PWJ_RAISE(w->s->arena, PWJ_ERROR_LIMIT,
                  "a launch may have %d operands, and this kernel reads too many of its totals at "
                  "once; divide it into several kernels",
                  PWJ_MAX_OPERANDS);
    sweep->operands[sweep->operand_count++] = operand;
}

static void list_operands(const writer *w) {
    pwj_sweep *sweep = &w->open->sweep;
    const uint32_t positions = w->reads_position ? w->s->kernel->position_count : 0;
    for (uint32_t i = 0; i < w->open->roots.count; i++)
        add_operand(w, w->open->roots.items[i].operand);
    for (uint32_t i = 0; i < w->inputs.count; i++)
        add_operand(w, w->inputs.items[i]);
    for (uint32_t i = 0; i < positions; i++)
        add_operand(w, (pwj_sweep_operand){PWJ_SWEEP_POSITION, PWJ_INT64, .number = (uint16_t)i,
                                           .axes = w->position_axes});
    for (uint32_t i = 0; i < w->aranges.count; i++)
        add_operand(w, w->aranges.items[i]);
    sweep->output_count = (uint8_t)w->open->roots.count;
    sweep->position_count = (uint8_t)(positions + w->aranges.count);
}

static uint32_t size_for_each_element(const writer *w, const pwj_graph *graph) {
    const pwj_graph *callees = pwj_typed_callees(w->s->kernel);
    bool *varies = PWJ_NEW(w->s->arena, bool, graph->node_count);
    uint64_t size = 0;
    for (pwj_ref ref = 1; ref < graph->node_count; ref++) {
        const pwj_node *node = &graph->nodes[ref];
        const uint64_t input = node->immediate - PWJ_FIRST_SWEEP_INPUT;
        if (node->op == PWJ_OP_PARAMETER && input < w->inputs.count)
            varies[ref] = !pwj_is_per_row(&w->open->sweep, &w->inputs.items[input]);
        else if (node->op == PWJ_OP_PARAMETER)
            varies[ref] = node->immediate >= PWJ_FIRST_ARANGE;
        else
            varies[ref] =
                node->op == PWJ_OP_POSITION || node->op == PWJ_OP_LOOP || node->op == PWJ_OP_IF;
        for (int i = 0; i < 3; i++)
            varies[ref] |= varies[node->operands[i]];
        if (node->op == PWJ_OP_CALL)
            varies[ref] |= callees[node->immediate].reads_position;
        if (varies[ref])
            size += node->op == PWJ_OP_CALL ? callees[node->immediate].size
                                            : pwj_op_is_primitive(node->op);
    }
    return size < graph->size ? (uint32_t)size : graph->size;
}

pwj_graph pwj_build_sweep(pwj_scheduler *scheduler, uint32_t sweep) {
    const pwj_graph *whole = &scheduler->graph;
    bool *cut = PWJ_NEW(scheduler->arena, bool, whole->node_count);
    for (pwj_ref ref = 1; ref < whole->node_count; ref++)
        cut[ref] = whole->nodes[ref].op == PWJ_OP_REDUCE || whole->nodes[ref].op == PWJ_OP_RESHAPE;
    writer w = {.s = scheduler, .number = sweep, .open = &scheduler->open[sweep], .cut = cut};
    pwj_graph_start(&w.builder, scheduler->arena);
    keep_totals(&w);
    delay_stores(w.open);

    pwj_ref results[PWJ_MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < w.open->roots.count; i++) {
        const pwj_sweep_operand *term = &w.open->roots.items[i].operand;
        if (!w.open->roots.items[i].ref)
            results[i] = read_operand(
                &w, (pwj_sweep_operand){PWJ_SWEEP_PARTIALS, term->dtype, .number = term->number,
                                        .axes = term->axes | w.open->sweep.reduced});
        else if (!results[i])
            copy_roots(&w, i, results);
    }
    list_operands(&w);
    pwj_graph graph = pwj_graph_finish(&w.builder, results, w.open->roots.count);
    graph.name = whole->name;
    pwj_graph_summarize(&graph, pwj_typed_callees(scheduler->kernel));
    w.open->sweep.size = size_for_each_element(&w, &graph);
    return graph;
}
