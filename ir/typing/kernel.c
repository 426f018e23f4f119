/* The typer's entry points. Each makes a small root graph that calls one function. */
#include "ir/typing/typer.h"

#include "ir/derivative/derivative.h"

#include <stdio.h>

pwj_graph pwj_finish_root(pwj_scope *root, const pwj_ref *results, uint32_t count) {
    pwj_graph graph = pwj_graph_finish(&root->builder, results, count);
    graph.name = root->definition->name;
    pwj_graph_summarize(&graph, root->typer->callees.items);
    return graph;
}

pwj_value pwj_parameter_value(pwj_scope *root, uint32_t number, pwj_type type) {
    return pwj_node_value(
        root, pwj_graph_leaf(&root->builder, PWJ_OP_PARAMETER, type.dtype, number), type.category);
}

/* A batch of 0-d tensors has as little say in promotion as one of them has. */
static pwj_value input_value(pwj_scope *root, uint32_t input, pwj_type type) {
    if (root->parameter_shapes && type.category == PWJ_CATEGORY_TENSOR &&
        !pwj_sample_rank(root, root->parameter_shapes[input]))
        type.category = PWJ_CATEGORY_ZERO_DIM;
    return pwj_parameter_value(root, input, type);
}

/* The entry function's parameters are the inputs, less those that `constants` binds. */
static pwj_value *bind_inputs(pwj_scope *root, const pwj_type *inputs) {
    const pwj_module *module = root->typer->kernel->source->module;
    const pwj_definition *entry = module->entry;
    pwj_value *values = PWJ_NEW(root->typer->arena, pwj_value, entry->parameters.count);
    for (uint32_t i = 0, input = 0; i < entry->parameters.count; i++) {
        const pwj_parameter *declared = &entry->parameters.items[i];
        const pwj_definition *constant = pwj_names_get(&module->constants, declared->name);
        if (constant)
            values[i] = pwj_constant_expression(root, constant, constant->value);
        else if (inputs[input].dtype)
            values[i] = input_value(root, input, inputs[input]);
        else if (!declared->default_value)
            PWJ_RAISE(root->typer->arena, PWJ_ERROR_ARGUMENT, "the input '%s' is missing",
                      declared->name);
        input += !constant;
    }
    return values;
}

static void check_operand_count(const pwj_scope *root, const pwj_source *source, uint32_t outputs) {
    const uint32_t positions = root->typer->kernel->position_count;
    if (source->input_count + outputs + positions > PWJ_MAX_OPERANDS)
        PWJ_REFUSE(
            root, PWJ_ERROR_LIMIT,
            "a kernel may have %d operands, but this one has %u inputs, %u outputs and %u indices",
            PWJ_MAX_OPERANDS, source->input_count, outputs, positions);
}

static pwj_graph type_text(pwj_scope *root, const pwj_source *source, const pwj_type *inputs) {
    const pwj_value returned = pwj_call_function(root, root->definition, bind_inputs(root, inputs));
    const pwj_value outputs =
        returned.kind == PWJ_VALUE_TUPLE ? returned : pwj_tuple(root, &returned, 1);
    check_operand_count(root, source, outputs.count);
    if (!outputs.count)
        PWJ_REFUSE(root, PWJ_ERROR_TYPE, "a kernel must return at least one number");

    pwj_ref results[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < outputs.count; i++) {
        pwj_value output = outputs.items[i];
        pwj_refuse_slice(root, output);
        if (output.kind != PWJ_VALUE_NUMBER)
            PWJ_REFUSE(root, PWJ_ERROR_TYPE, "a kernel's outputs must be numbers, but one is %s",
                       pwj_value_description(output));
        root->typer->kernel->outputs[i] = pwj_settle(root->rules, pwj_type_of(output));
        results[i] = pwj_value_node(root, output);
        const pwj_shape_class *shapes = root->typer->kernel->shape_class;
        root->typer->kernel->output_shapes[i] =
            shapes && shapes->hoisted[0] ? pwj_frame_shape(root) : pwj_shape_of(root, results[i]);
    }
    const pwj_graph graph = pwj_finish_root(root, results, outputs.count);
    if (root->typer->kernel->has_tables) {
        const uint8_t *readings = pwj_find_readings(root->typer, &graph, source->input_count);
        for (uint32_t i = 0; i < source->input_count; i++)
            root->typer->only_indexed |=
                (uint64_t)((readings[i] & ~PWJ_READ_WHOLE) == PWJ_READ_BY_INDEX) << i;
    }
    return pwj_share_roundings(root, graph);
}

/* A gradient's inputs start with those of its primal. */
static pwj_graph type_source(pwj_scope *root, const pwj_source *source, const pwj_type *inputs) {
    if (!source->derivation)
        return type_text(root, source, inputs);
    const pwj_graph primal = type_source(root, source->derivation->primal, inputs);
    const pwj_graph gradient = pwj_differentiate(root, source, &primal, inputs);
    check_operand_count(root, source, gradient.result_count);
    for (uint32_t i = 0; i < gradient.result_count; i++)
        root->typer->kernel->outputs[i] = gradient.nodes[gradient.results[i]].dtype;
    return gradient;
}

typedef struct typing {
    pwj_arena *arena;
    const pwj_typing_request *request;
    pwj_typed_kernel *kernel;
    bool has_blank_frame; /* these two are as in pwj_typer */
    uint64_t left_out;
} typing;

static const pwj_shape_id *intern_inputs(pwj_typer *typer) {
    const pwj_typed_kernel *kernel = typer->kernel;
    pwj_shape_id *shapes = PWJ_NEW(typer->arena, pwj_shape_id, PWJ_MAX_OPERANDS);
    pwj_intern_shape(typer, (pwj_shape){0});
    for (uint32_t i = 0; i < kernel->source->input_count; i++)
        shapes[i] = pwj_intern_shape(typer, kernel->shape_class->inputs[i]);
    return kernel->shape_class->reduces ? shapes : NULL;
}

static void check_frame(const pwj_scope *root) {
    const pwj_typed_kernel *kernel = root->typer->kernel;
    if (!kernel->least_rank && !kernel->position_count)
        return;
    const pwj_shape_id frame = pwj_frame_shape(root);
    if (pwj_shape_named(root, frame).rank < kernel->least_rank)
        PWJ_REFUSE(
            root, PWJ_ERROR_SHAPE,
            "the kernel's index and size calls need %d dimension%s, but its inputs broadcast "
            "to shape %s",
            kernel->least_rank, kernel->least_rank == 1 ? "" : "s", pwj_shape_text(root, frame));
}

static void type_kernel(void *argument) {
    typing *t = argument;
    const pwj_typing_request *r = t->request;
    pwj_typer *typer = PWJ_NEW(t->arena, pwj_typer, 1);
    pwj_typed_kernel *kernel = t->kernel = PWJ_NEW(t->arena, pwj_typed_kernel, 1);
    *kernel =
        (pwj_typed_kernel){.source = r->source, .shape_class = r->shape_class, .typer = typer};
    typer->arena = t->arena;
    typer->kernel = kernel;
    typer->extents = r->extents;
    typer->has_blank_frame = t->has_blank_frame;
    typer->left_out = t->left_out;
    pwj_library_open(&typer->library, t->arena);

    pwj_scope *root = pwj_scope_new(typer, NULL, r->source->module->entry);
    if (r->shape_class)
        root->parameter_shapes = intern_inputs(typer);
    const pwj_graph graph = type_source(root, r->source, r->inputs);
    if (r->shape_class)
        check_frame(root);
    typer->extents = NULL;
    kernel->graph = pwj_arena_copy(t->arena, &graph, sizeof graph);
    kernel->output_count = graph.result_count;
    for (uint32_t i = 0; i < graph.result_count; i++)
        kernel->outputs[i] = pwj_stored_dtype(root->rules, kernel->outputs[i]);
}

/* The frame leaves out the inputs that are only looked up in, and only typing shows which those
 * are. If typing fails with them in it, a frame that broadcasts with anything gets it further. */
static pwj_status correct_frame(typing *t, pwj_status status) {
    if (status == PWJ_ERROR_SHAPE) {
        t->has_blank_frame = true;
        status = pwj_arena_run(t->arena, type_kernel, t);
        if (status != PWJ_OK && t->kernel->has_tables)
            return status;
    } else if (status != PWJ_OK || !t->kernel->typer->only_indexed) {
        return status;
    }
    t->has_blank_frame = false;
    t->left_out = t->kernel->typer->only_indexed;
    return pwj_arena_run(t->arena, type_kernel, t);
}

pwj_status pwj_type_kernel(pwj_arena *arena, const pwj_typing_request *request,
                           pwj_typed_kernel **kernel) {
    typing t = {.arena = arena, .request = request};
    pwj_status status = pwj_arena_run(arena, type_kernel, &t);
    if (t.kernel && t.kernel->typer->needs_frame)
        status = correct_frame(&t, status);
    *kernel = t.kernel;
    return t.kernel && t.kernel->needs_shapes && !request->shape_class ? PWJ_OK : status;
}

const pwj_graph *pwj_typed_callees(const pwj_typed_kernel *kernel) {
    return kernel->typer->callees.items;
}

pwj_graph pwj_type_expansion(const pwj_typed_kernel *kernel, const pwj_node *primitive,
                             const pwj_node *operands) {
    const pwj_op_traits *traits = &pwj_ops[primitive->op];
    pwj_scope *root = pwj_scope_new(kernel->typer, NULL, kernel->source->module->entry);
    root->rules = PWJ_LIBRARY_RULES;
    root->rules.is_rough = primitive->flags & PWJ_NODE_ROUGH;
    kernel->typer->steps = 0;

    pwj_argument arguments[4] = {0};
    uint32_t count = 0;
    for (; count < traits->arity; count++) {
        pwj_value *value = &arguments[count].value;
        *value = pwj_parameter_value(root, count,
                                     (pwj_type){operands[count].dtype, PWJ_CATEGORY_TENSOR});
        if (operands[count].op == PWJ_OP_CONSTANT) {
            value->ref = 0;
            value->words[0] = operands[count].immediate;
        }
    }
    if (traits->result == PWJ_RESULT_GIVEN)
        arguments[count++].value = pwj_dtype_value(primitive->dtype);

    char name[64];
    (void)snprintf(name, sizeof name, "_expand_%s", traits->name);
    const pwj_value value = pwj_call_value(root, pwj_look_up_library(root, name), arguments, count);
    if (value.kind != PWJ_VALUE_NUMBER || (value.dtype != primitive->dtype && !pwj_is_weak(value)))
        PWJ_REFUSE(root, PWJ_ERROR_COMPILER, "%s must give %s", name,
                   pwj_dtype_name(primitive->dtype));
    const pwj_ref result =
        pwj_value_node(root, pwj_convert_value(root, PWJ_OP_PROMOTE, value, primitive->dtype));
    return pwj_finish_root(root, &result, 1);
}
