/* The gradient of a table. Take g as that of the look-up's result.
 *
 * In `take_along_dim(x, target, -1)` with one target for each row, no element of x is read twice.
 * Its gradient is g where the coordinate is the target, which fuses with the rest of the kernel.
 *
 * In `weights[ids]` any number of elements may read one row, and adding to it would take atomics.
 * So the kernel gives g and the rows' numbers, and its host adds the one at the other. */
#include "ir/derivative/derivative.h"

typedef struct look_up {
    pwj_shape_change change;
    pwj_shape from, to;
    pwj_value indices[PWJ_MAX_SHAPE_RANK]; /* by dimension of the table */
} look_up;

static look_up read_look_up(pwj_scope *scope, pwj_ref take) {
    const pwj_node *nodes = scope->builder.nodes.items;
    look_up l = {.change.immediate = nodes[take].immediate};
    l.from = pwj_shape_named(scope, l.change.from);
    l.to = pwj_shape_named(scope, l.change.to);
    for (unsigned left = l.change.dims, link = nodes[take].operands[1]; left;
         left &= left - 1, link = nodes[link].operands[1])
        l.indices[__builtin_ctz(left)] =
            pwj_node_value(scope, nodes[link].operands[0], PWJ_CATEGORY_TENSOR);
    return l;
}

static pwj_value apply(pwj_scope *scope, pwj_op op, pwj_value a, pwj_value b) {
    return pwj_apply(scope, op, op == PWJ_OP_EQ ? PWJ_BOOL : a.dtype, (pwj_value[]){a, b});
}

bool pwj_reads_each_once(const pwj_scope *scope, pwj_ref take) {
    const pwj_shape_change change = {.immediate = pwj_graph_node(&scope->builder, take)->immediate};
    const pwj_shape result = pwj_shape_named(scope, change.to);
    return pwj_long_dims(&result) == change.kept;
}

/* Gives a value of the result's shape the table's dimensions. */
static pwj_value move_to_table(pwj_scope *scope, const look_up *l, pwj_value number) {
    const pwj_shape rest = pwj_shape_without(l->from, l->change.dims);
    if (pwj_long_dims(&rest) == l->change.kept && rest.rank >= l->to.rank)
        return number;
    return pwj_reshape(scope, number, l->change.to, pwj_intern_shape(scope->typer, rest));
}

pwj_value pwj_spread_gradient(pwj_scope *scope, pwj_ref take, pwj_value gradient,
                              pwj_value *is_read) {
    const look_up l = read_look_up(scope, take);
    *is_read = pwj_bool_value(true);
    for (unsigned left = l.change.dims; left; left &= left - 1) {
        const pwj_value index = move_to_table(scope, &l, l.indices[__builtin_ctz(left)]);
        const pwj_value coordinate = pwj_convert_value(
            scope, PWJ_OP_PROMOTE, pwj_arange(scope, l.change.from, (pwj_dims)(left & -left)),
            index.dtype);
        *is_read = pwj_and(scope, *is_read, apply(scope, PWJ_OP_EQ, coordinate, index));
    }
    return move_to_table(scope, &l, gradient);
}

/* Whether that dimension is part of what one index reads, and is last in the result too. */
static bool is_in_row(pwj_scope *scope, const look_up *l, unsigned d) {
    bool is_so = d < l->from.rank && d < l->to.rank && !(l->change.dims >> d & 1) &&
                 l->from.extents[d] == l->to.extents[d] &&
                 (l->from.extents[d] == PWJ_EXTENT_ONE ||
                  pwj_move_dims((pwj_dims)(1U << d), pwj_long_dims(&l->from) & ~l->change.dims,
                                l->change.kept) == 1U << d);
    for (unsigned left = l->change.dims; left; left &= left - 1)
        is_so &= pwj_shape_named(scope, pwj_shape_of(scope, l->indices[__builtin_ctz(left)].ref))
                     .extents[d % PWJ_MAX_SHAPE_RANK] == PWJ_EXTENT_ONE;
    return is_so;
}

pwj_value pwj_find_rows_read(pwj_scope *scope, pwj_ref take, pwj_shape_id *shape) {
    const look_up l = read_look_up(scope, take);
    const unsigned batch_rank = (unsigned)pwj_scope_semantics(scope)->batch_rank;
    unsigned first = batch_rank;
    while (is_in_row(scope, &l, first))
        first++;
    const unsigned others = pwj_long_dims(&l.from) & ~l.change.dims;
    pwj_value row = pwj_zero_value(PWJ_INT64);
    for (unsigned d = l.from.rank; d-- > first;) {
        const pwj_dims own = (pwj_dims)(1U << d);
        row = apply(scope, PWJ_OP_MUL, row, pwj_count_along(scope, l.change.from, own));
        if (l.change.dims & own)
            row = apply(scope, PWJ_OP_ADD, row,
                        pwj_convert_value(scope, PWJ_OP_PROMOTE, l.indices[d], PWJ_INT64));
        else if (others & own)
            row = apply(scope, PWJ_OP_ADD, row,
                        pwj_arange(scope, l.change.to, pwj_move_dims(own, others, l.change.kept)));
    }
    const pwj_shape wide = pwj_shape_without(l.to, (pwj_dims)((1U << first) - (1U << batch_rank)));
    pwj_shape narrow = {0};
    for (unsigned d = 0; d < wide.rank; d++)
        if (d < batch_rank || d >= first)
            narrow.extents[narrow.rank++] = wide.extents[d];
    *shape = pwj_intern_shape(scope->typer, narrow);
    return pwj_reshape(scope, row, pwj_intern_shape(scope->typer, wide), *shape);
}
