/* In a kernel that reduces, every value has the shape that NumPy would give it.
 *
 * A node's shape is what its operands' shapes broadcast to. Folding can lose an operand, as in
 * `sum(i * 0 + 1)`, which must count the elements of `i`. So an operation whose result has too
 * small a shape is followed by a BROADCAST node.
 *
 * After `if flag: w = w * x`, the shape of w depends on a run-time scalar. It is computed at the
 * larger shape, and the *least* that it could have is tracked beside that. The two must agree again
 * by the time that it is reduced, returned or passed to a function that sees shapes.
 *
 * Only the user's functions and the library's @reduction functions see shapes. Any other function
 * is pointwise, and is typed once for all of them. */
#include "ir/typing/typer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_SHAPES = 1024 };

pwj_shape_id pwj_intern_shape(pwj_typer *typer, pwj_shape shape) {
    pwj_typed_kernel *kernel = typer->kernel;
    for (uint32_t i = 0; i < kernel->shapes.count; i++)
        if (memcmp(&kernel->shapes.items[i], &shape, sizeof shape) == 0)
            return (pwj_shape_id)i;
    if (kernel->shapes.count == MOST_SHAPES)
        PWJ_RAISE(typer->arena, PWJ_ERROR_LIMIT, "a kernel's values may have %d different shapes",
                  MOST_SHAPES);
    PWJ_PUSH(typer->arena, kernel->shapes, shape);
    return (pwj_shape_id)(kernel->shapes.count - 1);
}

const char *pwj_shape_text(const pwj_scope *scope, pwj_shape_id id) {
    enum { ROOM = 4 + 22 * PWJ_MAX_SHAPE_RANK };
    const pwj_shape shape = pwj_shape_named(scope, id);
    const int64_t *extents = scope->typer->extents;
    char *text = PWJ_NEW(scope->typer->arena, char, ROOM);
    int length = snprintf(text, ROOM, "(");
    for (unsigned d = shape.rank; d-- > 0;) {
        const int symbol = shape.extents[d] - PWJ_FIRST_SYMBOL;
        const int64_t extent = symbol < 0 ? shape.extents[d] == PWJ_EXTENT_ONE
                               : extents  ? extents[symbol]
                                          : -1;
        length += snprintf(text + length, (size_t)(ROOM - length), "%" PRId64 "%s", extent,
                           d                 ? ", "
                           : shape.rank == 1 ? ","
                                             : "");
    }
    text[length] = ')';
    return text;
}

static bool broadcast(pwj_shape *into, const pwj_shape *other) {
    for (unsigned d = 0; d < other->rank; d++) {
        if (into->extents[d] == PWJ_EXTENT_ONE)
            into->extents[d] = other->extents[d];
        else if (other->extents[d] != PWJ_EXTENT_ONE && other->extents[d] != into->extents[d])
            return false;
    }
    into->rank = other->rank > into->rank ? other->rank : into->rank;
    return true;
}

pwj_shape_id pwj_broadcast_shapes(const pwj_scope *scope, pwj_shape_id a, pwj_shape_id b) {
    if (a == b || !a || !b)
        return a ? a : b;
    pwj_shape both = pwj_shape_named(scope, a);
    if (!broadcast(&both, &scope->typer->kernel->shapes.items[b]))
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE, "values of shapes %s and %s do not broadcast",
                   pwj_shape_text(scope, a), pwj_shape_text(scope, b));
    return pwj_intern_shape(scope->typer, both);
}

/* A gradient's own inputs do not count, since they have the shapes of its primal's outputs. */
pwj_shape_id pwj_frame_shape(const pwj_scope *scope) {
    pwj_typed_kernel *kernel = scope->typer->kernel;
    const pwj_source *source = kernel->source;
    while (source->derivation && kernel->shape_class->reduces)
        source = source->derivation->primal;
    pwj_shape frame = {0};
    scope->typer->needs_frame = true;
    for (uint32_t i = 0; i < source->input_count; i++) {
        const pwj_shape own = pwj_shape_without(kernel->shape_class->inputs[i],
                                                scope->typer->has_blank_frame ? UINT16_MAX : 0);
        if (!(scope->typer->left_out >> i & 1) && !broadcast(&frame, &own))
            PWJ_REFUSE(scope, PWJ_ERROR_SHAPE,
                       "'index', 'size' and random draws refer to the shape that the inputs "
                       "broadcast to, and input '%s' does not broadcast with those before it",
                       source->inputs[i].name);
    }
    return kernel->frame = pwj_intern_shape(scope->typer, frame);
}

unsigned pwj_sample_rank(const pwj_scope *scope, pwj_shape_id shape) {
    const size_t rank = pwj_shape_named(scope, shape).rank;
    const size_t batch_rank = scope->typer->kernel->source->semantics.batch_rank;
    return rank > batch_rank ? (unsigned)(rank - batch_rank) : 0;
}

static pwj_shape_id shape_of_call(const pwj_scope *scope, const pwj_node *call,
                                  const pwj_shape_id *known) {
    const pwj_graph *callee = &scope->typer->callees.items[call->immediate];
    const pwj_node *nodes = scope->builder.nodes.items;
    if (callee->has_shapes)
        return 0;
    pwj_shape_id shape = callee->reads_position ? pwj_frame_shape(scope) : 0;
    for (pwj_ref link = call->operands[0]; link; link = nodes[link].operands[1])
        shape = pwj_broadcast_shapes(scope, shape, known[nodes[link].operands[0]]);
    return shape;
}

static pwj_shape_id find_shape(const pwj_scope *scope, const pwj_node *node,
                               const pwj_shape_id *known) {
    const pwj_op op = node->op;
    if (op == PWJ_OP_PARAMETER)
        return scope->parameter_shapes[node->immediate];
    if (op == PWJ_OP_POSITION)
        return pwj_frame_shape(scope);
    if (op == PWJ_OP_CALL)
        return shape_of_call(scope, node, known);
    if (op == PWJ_OP_RESULT) {
        const pwj_node *call = pwj_graph_node(&scope->builder, node->operands[0]);
        const pwj_shape_id *own = scope->typer->instances.items[call->immediate]->result_shapes;
        return own ? own[node->immediate] : known[node->operands[0]];
    }
    const pwj_shape_id to = (pwj_shape_change){.immediate = node->immediate}.to;
    if (op == PWJ_OP_REDUCE || op == PWJ_OP_RESHAPE || op == PWJ_OP_ARANGE || op == PWJ_OP_TAKE ||
        op == PWJ_OP_SHIFT)
        return to;
    pwj_shape_id shape = op == PWJ_OP_BROADCAST ? to : 0;
    for (int i = 0; i < 3 && (node->dtype || op == PWJ_OP_IF); i++)
        shape =
            pwj_broadcast_shapes(scope, shape, node->operands[i] ? known[node->operands[i]] : 0);
    return shape;
}

pwj_shape_range pwj_shapes_of(pwj_scope *scope, pwj_ref ref) {
    if (!scope->parameter_shapes || !ref)
        return (pwj_shape_range){0, 0};
    while (scope->node_shapes.count <= ref) {
        const pwj_node *node = pwj_graph_node(&scope->builder, scope->node_shapes.count);
        scope->least_shapes.count = scope->node_shapes.count;
        const pwj_shape_id most = find_shape(scope, node, scope->node_shapes.items);
        const pwj_shape_id least = node->op == PWJ_OP_BROADCAST
                                       ? (pwj_shape_change){.immediate = node->immediate}.from
                                       : find_shape(scope, node, scope->least_shapes.items);
        PWJ_PUSH(scope->typer->arena, scope->node_shapes, most);
        PWJ_PUSH(scope->typer->arena, scope->least_shapes, least);
    }
    return (pwj_shape_range){scope->least_shapes.items[ref], scope->node_shapes.items[ref]};
}

pwj_shape_range pwj_broadcast_ranges(const pwj_scope *scope, pwj_shape_range a, pwj_shape_range b) {
    return (pwj_shape_range){pwj_broadcast_shapes(scope, a.least, b.least),
                             pwj_broadcast_shapes(scope, a.most, b.most)};
}

pwj_value pwj_with_shapes(pwj_scope *scope, pwj_value number, pwj_shape_range range) {
    const pwj_shape_range own = pwj_shapes_of(scope, number.ref);
    const pwj_shape_change change = {.from = range.least, .to = range.most};
    if (own.least != range.least || own.most != range.most)
        number.ref = pwj_graph_add(&scope->builder, (pwj_node){PWJ_OP_BROADCAST,
                                                               number.dtype,
                                                               0,
                                                               {pwj_value_node(scope, number)},
                                                               change.immediate});
    return number;
}

static pwj_value broadcast_number(pwj_scope *scope, pwj_value number, void *wanted) {
    return pwj_with_shapes(
        scope, number,
        pwj_broadcast_ranges(scope, pwj_shapes_of(scope, number.ref), *(pwj_shape_range *)wanted));
}

pwj_value pwj_broadcast_value(pwj_scope *scope, pwj_value value, pwj_shape_id shape) {
    return shape ? pwj_map_numbers(scope, value, broadcast_number, &(pwj_shape_range){shape, shape})
                 : value;
}

static pwj_value take_in(pwj_scope *scope, pwj_value number, void *state) {
    pwj_shape_range *range = state;
    *range = pwj_broadcast_ranges(scope, *range, pwj_shapes_of(scope, number.ref));
    return number;
}

pwj_value pwj_keep_shapes(pwj_scope *scope, pwj_value result, const pwj_value *operands,
                          uint32_t count) {
    pwj_shape_range range = {0, 0};
    for (uint32_t i = 0; scope->parameter_shapes && i < count; i++)
        pwj_map_numbers(scope, operands[i], take_in, &range);
    return range.most ? pwj_map_numbers(scope, result, broadcast_number, &range) : result;
}

/* ---- Shapes that depend on a run-time scalar ------------------------------------------------- */

#define ADVICE "Bind what decides it with constants=, or give the value one shape on every path"

bool pwj_chooses_whole_values(const pwj_scope *scope, pwj_shape_id condition) {
    return scope->parameter_shapes && scope->typer->kernel->shape_class->reduces &&
           !scope->definition->in_library && !pwj_sample_rank(scope, condition);
}

pwj_shape_range pwj_either_range(const pwj_scope *scope, pwj_shape_range a, pwj_shape_range b) {
    const size_t batch_rank = scope->typer->kernel->source->semantics.batch_rank;
    const pwj_shape one = pwj_shape_named(scope, a.least), other = pwj_shape_named(scope, b.least);
    pwj_shape most = pwj_shape_named(scope, a.most);
    if (!broadcast(&most, &scope->typer->kernel->shapes.items[b.most]))
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE,
                   "a value has shape %s or %s, which is known only at run time. " ADVICE,
                   pwj_shape_text(scope, a.most), pwj_shape_text(scope, b.most));
    pwj_shape least = {0};
    for (unsigned d = 0; d < most.rank && (d < batch_rank || (d < one.rank && d < other.rank));
         d++) {
        const bool is_long = one.extents[d] != PWJ_EXTENT_ONE && other.extents[d] != PWJ_EXTENT_ONE;
        least.extents[least.rank++] = d < batch_rank || is_long ? most.extents[d] : PWJ_EXTENT_ONE;
    }
    return (pwj_shape_range){pwj_intern_shape(scope->typer, least),
                             pwj_intern_shape(scope->typer, most)};
}

pwj_shape_id pwj_sure_shape_of(pwj_scope *scope, pwj_ref ref) {
    const pwj_shape_range range = pwj_shapes_of(scope, ref);
    if (range.least != range.most)
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE,
                   "in a kernel that reduces, looks up or shifts, a shape must be known at compile "
                   "time, but a branch "
                   "or a loop leaves this value with shape %s or a smaller one. " ADVICE,
                   pwj_shape_text(scope, range.most));
    return range.most;
}
