/* The pipeline from a typed kernel to a program, and the loads and stores at its two ends. */
#include "lowering/passes/passes.h"

#include "ir/printer.h"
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
} lowering;

static void verify(const lowering *l, const pwj_flat *flat, const char *pass) {
    if (PWJ_VERIFY_GRAPHS)
        pwj_verify(l->arena, flat, pass);
}

static uint32_t add_operand(pwj_program *program, pwj_role role, pwj_dtype dtype) {
    program->operands[program->operand_count] =
        (pwj_program_operand){role, pwj_dtypes[dtype].stored, (uint8_t)pwj_dtype_parts(dtype)};
    return program->operand_count++;
}

/* Converts between a view's elements and what its memory holds. It is its own inverse. */
static pwj_ref apply_view_flags(pwj_graph_builder *builder, pwj_operand_type type, unsigned part,
                                pwj_ref value) {
    const bool negated = type.flags & PWJ_VIEW_NEGATE;
    const bool conjugated = part == 1 && (type.flags & PWJ_VIEW_CONJUGATE);
    if (negated == conjugated || type.dtype == PWJ_BOOL)
        return value;
    return PWJ_ADD(builder, PWJ_OP_NEG, pwj_part_dtype(type.dtype), value);
}

static pwj_parts load(const lowering *l, pwj_graph_builder *builder, uint32_t input) {
    const pwj_operand_type type = l->inputs[input];
    const bool is_scalar = type.flags & PWJ_OPERAND_SCALAR;
    const uint64_t number =
        is_scalar ? input : add_operand(&l->lowered->program, PWJ_ROLE_INPUT, type.dtype);
    pwj_parts value = {0};
    for (unsigned part = 0; part < pwj_dtype_parts(type.dtype); part++) {
        const pwj_ref stored =
            pwj_graph_leaf(builder, is_scalar ? PWJ_OP_UNIFORM : PWJ_OP_PARAMETER,
                           pwj_dtypes[type.dtype].stored, 2 * number + part);
        value.part[part] =
            apply_view_flags(builder, type, part, pwj_unpack(builder, type.dtype, stored));
    }
    return value;
}

static pwj_flat inline_kernel(const lowering *l) {
    const pwj_typed_kernel *kernel = l->kernel;
    pwj_program *program = &l->lowered->program;
    pwj_graph_builder builder;
    pwj_graph_start(&builder, l->arena);
    for (uint32_t i = 0; i < kernel->output_count; i++)
        add_operand(program, PWJ_ROLE_OUTPUT, l->outputs[i].dtype);
    pwj_parts inputs[PWJ_MAX_OPERANDS] = {0};
    for (uint32_t i = 0; i < kernel->source->input_count; i++)
        if (l->inputs[i].dtype)
            inputs[i] = load(l, &builder, i);
    pwj_inliner inliner = {.arena = l->arena,
                           .kernel = kernel,
                           .device = program->device,
                           .first_position = program->operand_count};
    for (uint32_t i = 0; i < kernel->position_count; i++)
        add_operand(program, PWJ_ROLE_POSITION, PWJ_INT64);

    const pwj_parts *results = pwj_inline_typed(&inliner, &builder, kernel->graph, inputs);
    pwj_ref stored[2 * PWJ_MAX_OPERANDS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < kernel->output_count; i++) {
        const pwj_operand_type type = l->outputs[i];
        const pwj_dtype computed = kernel->graph->nodes[kernel->graph->results[i]].dtype;
        const pwj_parts value =
            pwj_convert(&builder, PWJ_OP_CAST, computed, type.dtype, results[i]);
        for (unsigned part = 0; part < pwj_dtype_parts(type.dtype); part++)
            stored[count++] = pwj_pack(&builder, type.dtype,
                                       apply_view_flags(&builder, type, part, value.part[part]));
    }
    inliner.flat.body = pwj_graph_finish(&builder, stored, count);
    inliner.flat.body.name = kernel->source->name;
    return inliner.flat;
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

static void lower(void *argument) {
    const lowering *l = argument;
    pwj_program *program = &l->lowered->program;
    *program = (pwj_program){.name = l->kernel->source->name,
                             .output_count = l->kernel->output_count,
                             .device = l->capabilities->device};

    pwj_flat flat = inline_kernel(l);
    verify(l, &flat, "inline");
    pwj_check_integers(l->arena, &flat, l->kernel->source->semantics.max_iterations);
    verify(l, &flat, "integers");
    expand_primitives(l, &flat);
    verify(l, &flat, "expand");
    pwj_flatten_branches(l->arena, &flat, l->capabilities->branch_cost);
    verify(l, &flat, "flatten");
    l->lowered->prologue = split_prologue(l, &flat);
    verify(l, &flat, "split");
    pwj_prune_routines(l->arena, &flat);
    verify(l, &flat, "prune");
    program->cost = pwj_estimate_cost(&flat);
    program->length = flat.body.node_count;
    pwj_outline_long_graphs(l->arena, &flat);
    verify(l, &flat, "outline");

    /* A loop or a check may have been folded away, or have moved to the prologue. */
    for (uint32_t i = 0; i < flat.routines.count; i++)
        pwj_graph_summarize(&flat.routines.items[i], flat.routines.items);
    pwj_graph_summarize(&flat.body, flat.routines.items);

    program->body = flat.body;
    program->varies_with =
        pwj_find_dependences(&flat.body, PWJ_NEW(l->arena, uint64_t, flat.body.node_count));
    program->routines = flat.routines.items;
    program->routine_count = flat.routines.count;
}

pwj_status pwj_lower(pwj_arena *arena, const pwj_typed_kernel *kernel,
                     const pwj_operand_type *inputs, const pwj_operand_type *outputs,
                     const pwj_capabilities *capabilities, pwj_lowered *lowered) {
    PWJ_TRY(pwj_arena_run(arena, lower,
                          &(lowering){arena, kernel, inputs, outputs, capabilities, lowered}));
    return pwj_traits_check_program(&lowered->program, kernel->source->semantics.math);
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
}
