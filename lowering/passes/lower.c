/* The pipeline from a typed kernel to a program, and the loads and stores at its two ends. */
#include "lowering/passes/passes.h"

#include "ir/printer.h"
#include "lowering/passes/scheduler.h"
#include "lowering/pipeline.h"
#include "lowering/statements.h"
#include "lowering/traits.h"

#include <stdio.h>

typedef struct lowering {
    pwj_arena *arena;
    const pwj_typed_kernel *kernel;
    const pwj_operand_type *inputs;
    const pwj_operand_type *outputs;
    const pwj_capabilities *capabilities;
    pwj_lowered *lowered;
    pwj_sweep_choice choice;
} lowering;

static void verify(pwj_arena *arena, const pwj_flat *flat, const char *pass) {
    if (PWJ_VERIFY_GRAPHS)
        pwj_verify(arena, flat, pass);
}

static uint32_t add_operand(pwj_program *program, pwj_role role, pwj_dtype dtype) {
    program->operands[program->operand_count] =
        (pwj_program_operand){role, pwj_dtypes[dtype].stored, (uint8_t)pwj_dtype_parts(dtype), 0};
    return program->operand_count++;
}

static pwj_parts load(const lowering *l, pwj_graph_builder *builder, pwj_operand_type type,
                      uint32_t input) {
    const bool is_scalar = type.flags & PWJ_OPERAND_SCALAR;
    const uint64_t number =
        is_scalar ? input : add_operand(&l->lowered->program, PWJ_ROLE_INPUT, type.dtype);
    pwj_parts value = {0};
    for (unsigned part = 0; part < pwj_dtype_parts(type.dtype); part++) {
        const pwj_ref stored =
            pwj_graph_leaf(builder, is_scalar ? PWJ_OP_UNIFORM : PWJ_OP_PARAMETER,
                           pwj_dtypes[type.dtype].stored, 2 * number + part);
        value.part[part] =
            pwj_apply_view_flags(builder, type, part, pwj_unpack(builder, type.dtype, stored));
    }
    return value;
}

/* `outputs` has the type that each of the graph's results is stored as. */
static pwj_flat inline_graph(const lowering *l, pwj_graph_builder *builder, const pwj_graph *graph,
                             const pwj_parts *parameters, const pwj_operand_type *outputs,
                             uint32_t first_position) {
    pwj_inliner inliner = {.arena = l->arena,
                           .kernel = l->kernel,
                           .device = l->capabilities->device,
                           .first_position = first_position};
    const pwj_parts *results = pwj_inline_typed(&inliner, builder, graph, parameters);
    pwj_ref stored[2 * PWJ_MAX_OPERANDS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph->result_count; i++) {
        const pwj_operand_type type = outputs[i];
        const pwj_dtype computed = graph->nodes[graph->results[i]].dtype;
        const pwj_parts value = pwj_convert(builder, PWJ_OP_CAST, computed, type.dtype, results[i]);
        for (unsigned part = 0; part < pwj_dtype_parts(type.dtype); part++)
            stored[count++] = pwj_pack(builder, type.dtype,
                                       pwj_apply_view_flags(builder, type, part, value.part[part]));
    }
    inliner.flat.body = pwj_graph_finish(builder, stored, count);
    inliner.flat.body.name = l->kernel->source->name;
    l->lowered->program.output_count = graph->result_count;
    return inliner.flat;
}

static pwj_flat inline_kernel(const lowering *l, pwj_graph_builder *builder) {
    const pwj_typed_kernel *kernel = l->kernel;
    pwj_program *program = &l->lowered->program;
    for (uint32_t i = 0; i < kernel->output_count; i++)
        add_operand(program, PWJ_ROLE_OUTPUT, l->outputs[i].dtype);
    pwj_parts inputs[PWJ_MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < kernel->source->input_count; i++)
        if (l->inputs[i].dtype)
            inputs[i] = load(l, builder, l->inputs[i], i);
    const uint32_t first_position = program->operand_count;
    for (uint32_t i = 0; i < kernel->position_count; i++)
        add_operand(program, PWJ_ROLE_POSITION, PWJ_INT64);
    return inline_graph(l, builder, kernel->graph, inputs, l->outputs, first_position);
}

/* With room for a sweep's operands. */
static pwj_parts *load_scalars(const lowering *l, pwj_graph_builder *builder) {
    pwj_parts *parameters = PWJ_NEW(l->arena, pwj_parts, PWJ_FIRST_SWEEP_INPUT + PWJ_MAX_OPERANDS);
    for (uint32_t i = 0; i < l->kernel->source->input_count; i++)
        if (l->inputs[i].flags & PWJ_OPERAND_SCALAR)
            parameters[i] = load(l, builder, l->inputs[i], i);
    return parameters;
}

static pwj_flat inline_sweep(const lowering *l, pwj_graph_builder *builder) {
    const pwj_scheduled scheduled = pwj_schedule(l->arena, l->kernel, l->inputs);
    const pwj_sweep *sweep = &scheduled.sweeps->items[l->choice.number];
    pwj_program *program = &l->lowered->program;
    program->sweep = sweep->reduced ? sweep : NULL;
    pwj_parts *parameters = load_scalars(l, builder);
    pwj_operand_type outputs[PWJ_MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < sweep->operand_count; i++) {
        const pwj_sweep_operand *operand = &sweep->operands[i];
        const pwj_operand_type type =
            operand->role == PWJ_SWEEP_OUTPUT  ? l->outputs[operand->number]
            : operand->role == PWJ_SWEEP_INPUT ? l->inputs[operand->number]
                                               : (pwj_operand_type){operand->dtype, 0};
        if (i < sweep->output_count) {
            outputs[add_operand(program, PWJ_ROLE_OUTPUT, type.dtype)] = type;
        } else if (!pwj_is_position(operand)) {
            parameters[PWJ_FIRST_SWEEP_INPUT + i] = load(l, builder, type, 0);
        } else {
            add_operand(program, PWJ_ROLE_POSITION, PWJ_INT64);
            program->operands[i].entry_size =
                pwj_is_table(operand) ? pwj_dtypes[type.dtype].size : 0;
            parameters[PWJ_FIRST_SWEEP_INPUT + i].part[0] =
                pwj_graph_leaf(builder, PWJ_OP_PARAMETER, PWJ_INT64, 2 * (uint64_t)i);
        }
    }
    return inline_graph(l, builder, &scheduled.graphs[l->choice.number], parameters, outputs, 0);
}

static bool needs_expanding(const pwj_graph *graph, const pwj_capabilities *capabilities) {
    for (pwj_ref ref = 1; ref < graph->node_count; ref++)
        if (pwj_target_lacks(capabilities, graph->nodes, &graph->nodes[ref]))
            return true;
    return false;
}

/* This pass follows inlining, so that conversions have already cancelled. It repeats, because a
 * cast in an expansion may become a primitive that needs expanding in turn. */
static void expand_primitives(const lowering *l, pwj_flat *flat) {
    enum { MOST_ROUNDS = 8 };
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool needed = needs_expanding(&flat->body, l->capabilities);
        for (uint32_t i = 0; i < flat->routines.count; i++)
            needed |= needs_expanding(&flat->routines.items[i], l->capabilities);
        if (!needed)
            return;
        *flat = pwj_inline_flat(
            &(pwj_inliner){.arena = l->arena, .kernel = l->kernel, .capabilities = l->capabilities},
            flat);
    }
    PWJ_RAISE(l->arena, PWJ_ERROR_COMPILER,
              "the target lacks primitives that are expanded into one another");
}

static const pwj_prologue *split_prologue(const lowering *l, pwj_flat *flat) {
    uint32_t *uniform_count = &l->lowered->program.uniform_count;
    pwj_flat prologue = *flat;
    prologue.body = pwj_split_prologue(l->arena, flat, uniform_count);
    if (prologue.routines.count)
        prologue = pwj_inline_flat(
            &(pwj_inliner){.arena = l->arena, .kernel = l->kernel, .makes_no_routines = true},
            &prologue);
    return pwj_prologue_pack(l->arena, &prologue.body, *uniform_count);
}

/* A routine could take in statements of several phases, so a whole sweep is not outlined. */
void pwj_finish_program(pwj_arena *arena, pwj_flat *flat, pwj_program *program) {
    pwj_prune_routines(arena, flat);
    verify(arena, flat, "prune");
    program->cost = pwj_estimate_cost(flat);
    program->length = flat->body.node_count;
    if (!program->sweep)
        pwj_outline_long_graphs(arena, flat);
    verify(arena, flat, "outline");

    /* A loop or a check may have been folded away, or have moved to the prologue. */
    for (uint32_t i = 0; i < flat->routines.count; i++)
        pwj_graph_summarize(&flat->routines.items[i], flat->routines.items);
    pwj_graph_summarize(&flat->body, flat->routines.items);

    program->body = flat->body;
    program->varies_with =
        pwj_find_dependences(&flat->body, PWJ_NEW(arena, uint64_t, flat->body.node_count));
    program->peak_words = pwj_peak_words(arena, &flat->body);
    program->failure_guards = pwj_find_failure_guards(&flat->body, flat->routines.items);
    program->routines = flat->routines.items;
    program->routine_count = flat->routines.count;
    pwj_choose_stages(arena, program);
}

static void lower(void *argument) {
    const lowering *l = argument;
    pwj_program *program = &l->lowered->program;
    *l->lowered =
        (pwj_lowered){.program = {.name = l->kernel->source->name,
                                  .data = l->kernel->data.items,
                                  .data_size = l->kernel->data.count,
                                  .pipeline_registers = l->capabilities->pipeline_registers,
                                  .device = l->capabilities->device}};

    pwj_graph_builder builder;
    pwj_graph_start(&builder, l->arena);
    pwj_flat flat = l->kernel->shape_class ? inline_sweep(l, &builder) : inline_kernel(l, &builder);
    verify(l->arena, &flat, "inline");
    pwj_settle_bounds(l->arena, l->kernel, &flat);
    verify(l->arena, &flat, "bounds");
    pwj_check_integers(l->arena, &flat, l->kernel->source->semantics.max_iterations);
    verify(l->arena, &flat, "integers");
    pwj_invert_divisors(l->arena, &flat, l->capabilities->inverted_divisors);
    verify(l->arena, &flat, "divisors");
    if (l->capabilities->packs_roundings)
        pwj_mark_packed_roundings(l->arena, &flat.body);
    expand_primitives(l, &flat);
    verify(l->arena, &flat, "expand");
    pwj_flatten_branches(l->arena, &flat, l->capabilities->branch_cost);
    verify(l->arena, &flat, "flatten");
    l->lowered->prologue = split_prologue(l, &flat);
    verify(l->arena, &flat, "split");
    for (uint32_t i = 0; i < flat.routines.count; i++)
        pwj_turn_long_choices(l->arena, &flat.routines.items[i]);
    pwj_turn_long_choices(l->arena, &flat.body);
    verify(l->arena, &flat, "choices");
    pwj_copy_for_planes(l->arena, &flat, program, l->choice.planes, l->choice.repeated_in_planes,
                        l->choice.stepped_in_planes, l->capabilities->permutes);
    pwj_finish_program(l->arena, &flat, program);
    if (program->sweep && l->choice.wants_phases)
        l->lowered->phases = pwj_cut_phases(l->arena, program, l->choice.options);
}

pwj_status pwj_lower_sweep(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs, const pwj_operand_type *outputs,
                           const pwj_capabilities *capabilities, pwj_sweep_choice choice,
                           pwj_lowered *lowered) {
    PWJ_TRY(pwj_arena_run(
        arena, lower, &(lowering){arena, kernel, inputs, outputs, capabilities, lowered, choice}));
    return pwj_traits_check_program(&lowered->program, kernel->source->semantics.math);
}

pwj_status pwj_lower(pwj_arena *arena, const pwj_typed_kernel *kernel,
                     const pwj_operand_type *inputs, const pwj_operand_type *outputs,
                     const pwj_capabilities *capabilities, pwj_lowered *lowered) {
    return pwj_lower_sweep(arena, kernel, inputs, outputs, capabilities, (pwj_sweep_choice){0},
                           lowered);
}

static const pwj_prologue *lower_offsets(const lowering *l, const pwj_graph *offsets) {
    pwj_graph_builder builder;
    pwj_graph_start(&builder, l->arena);
    pwj_inliner inliner = {.arena = l->arena, .kernel = l->kernel, .makes_no_routines = true};
    const pwj_parts *values =
        pwj_inline_typed(&inliner, &builder, offsets, load_scalars(l, &builder));
    pwj_ref results[PWJ_MAX_SHIFTS];
    for (uint32_t i = 0; i < offsets->result_count; i++)
        results[i] = PWJ_ADD(&builder, PWJ_OP_CONVERT, PWJ_INT64, values[i].part[0]);
    pwj_flat flat = {.body = pwj_graph_finish(&builder, results, offsets->result_count)};
    pwj_settle_bounds(l->arena, l->kernel, &flat);
    pwj_check_integers(l->arena, &flat, l->kernel->source->semantics.max_iterations);
    return pwj_prologue_pack(l->arena, &flat.body, flat.body.result_count);
}

typedef struct search {
    lowering lowering;
    pwj_buffer *bytes;
} search;

static void find_sweeps(void *argument) {
    const search *s = argument;
    const lowering *l = &s->lowering;
    const pwj_scheduled scheduled = pwj_schedule(l->arena, l->kernel, l->inputs);
    pwj_buffer_append(s->bytes, scheduled.sweeps, pwj_sweeps_size(scheduled.sweeps->count));
    if (!l->kernel->shape_class->choices.shifts_views)
        return;
    const pwj_prologue *offsets = lower_offsets(l, &scheduled.offsets);
    pwj_buffer_append(s->bytes, offsets, pwj_prologue_size(offsets));
}

pwj_status pwj_find_sweeps(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs, pwj_buffer *bytes) {
    return pwj_arena_run(arena, find_sweeps,
                         &(search){{.arena = arena, .kernel = kernel, .inputs = inputs}, bytes});
}

typedef struct listing {
    lowering lowering;
    pwj_hoist *hoists;
} listing;

static void find_hoists(void *argument) {
    const listing *l = argument;
    pwj_list_hoists(l->lowering.arena, l->lowering.kernel, l->lowering.inputs, l->hoists);
}

pwj_status pwj_find_hoists(pwj_arena *arena, const pwj_typed_kernel *kernel,
                           const pwj_operand_type *inputs, pwj_hoist *hoists) {
    return pwj_arena_run(arena, find_hoists,
                         &(listing){{.arena = arena, .kernel = kernel, .inputs = inputs}, hoists});
}

static void print_callee(pwj_buffer *text, const char *stage, const pwj_graph *callees,
                         uint32_t number) {
    char label[128];
    (void)snprintf(label, sizeof label, "%s %.80s.%u", stage, callees[number].name, number);
    pwj_print_graph(text, label, &callees[number], callees);
}

void pwj_print_lowered(pwj_buffer *text, const pwj_typed_kernel *kernel,
                       const pwj_lowered *lowered) {
    /* The root graph does little but call the entry function. */
    const pwj_graph *callees = pwj_typed_callees(kernel);
    for (pwj_ref ref = 1; ref < kernel->graph->node_count; ref++)
        if (kernel->graph->nodes[ref].op == PWJ_OP_CALL)
            print_callee(text, "typed", callees, (uint32_t)kernel->graph->nodes[ref].immediate);
    if (!pwj_prologue_is_empty(lowered->prologue)) {
        const pwj_graph prologue = pwj_prologue_graph(lowered->prologue);
        pwj_print_graph(text, "prologue", &prologue, NULL);
    }
    const pwj_program *program = &lowered->program;
    for (uint32_t i = 0; i < program->routine_count; i++)
        print_callee(text, "routine", program->routines, i);
    pwj_print_graph(text, "program", &program->body, program->routines);
    for (uint32_t i = 0; i < lowered->phases.list.count; i++) {
        const pwj_phase *phase = &lowered->phases.list.items[i];
        pwj_print_graph(text, phase->operands.is_per_row ? "phase for each row" : "phase",
                        &phase->program.body, phase->program.routines);
    }
}
