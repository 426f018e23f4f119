/* The operations that read a value at another element than their own: the look-ups and shifts that
 * subscripts and the library are written with. Such a value is a *table*.
 *
 * A table need not be in memory. In `(x * w)[i]` the scheduler looks up in x and w, and multiplies
 * what it finds. So a table must mean the same to every element, and cannot be computed under a
 * condition that varies. */
#include "ir/typing/typer.h"

#include <string.h>

static unsigned batch_rank(const pwj_scope *scope) {
    return (unsigned)pwj_scope_semantics(scope)->batch_rank;
}

static pwj_shape shape_of(pwj_scope *scope, pwj_value number) {
    return pwj_shape_named(scope, pwj_sure_shape_of(scope, number.ref));
}

static pwj_category category_for(const pwj_scope *scope, pwj_shape_id shape) {
    return pwj_sample_rank(scope, shape) ? PWJ_CATEGORY_TENSOR : PWJ_CATEGORY_ZERO_DIM;
}

/* ---- How values are read --------------------------------------------------------------------- */

void pwj_note_whole(pwj_scope *scope, pwj_ref ref) {
    const pwj_graph_builder *builder = &scope->builder;
    const pwj_node *node = pwj_graph_node(builder, ref);
    for (; node->op == PWJ_OP_RESHAPE || node->op == PWJ_OP_BROADCAST;
         node = pwj_graph_node(builder, ref))
        ref = node->operands[0];
    if (builder->sites.items[ref].home || node->op == PWJ_OP_PHI || node->op == PWJ_OP_CARRY)
        pwj_note_barrier(scope,
                         "a value that is looked up in or shifted, or an index of whole rows, "
                         "cannot be computed under a condition that varies from element to "
                         "element; compute it before the branch, or write where(condition, a, b)");
}

const uint8_t *pwj_find_readings(const pwj_typer *typer, const pwj_graph *graph, uint32_t count) {
    const pwj_node *nodes = graph->nodes;
    uint8_t *readings = PWJ_NEW(typer->arena, uint8_t, graph->node_count);
    uint8_t *of_parameters = PWJ_NEW(typer->arena, uint8_t, count);
    for (uint32_t i = 0; i < graph->result_count; i++)
        readings[graph->results[i]] = PWJ_READ_IN_PLACE;
    for (pwj_ref ref = graph->node_count - 1; ref; ref--) {
        const pwj_node *node = &nodes[ref];
        const pwj_op op = node->op;
        /* What steers a branch or a loop is read where they run. */
        const uint8_t own = readings[ref] || node->dtype || op == PWJ_OP_ARGUMENT
                                ? readings[ref]
                                : PWJ_READ_IN_PLACE;
        const uint8_t *inside =
            op == PWJ_OP_CALL ? typer->instances.items[node->immediate]->readings : NULL;
        if (op == PWJ_OP_PARAMETER)
            of_parameters[node->immediate] = own;
        for (pwj_ref link = node->operands[0], i = 0; inside && link;
             link = nodes[link].operands[1], i++)
            readings[nodes[link].operands[0]] |=
                (inside[i] & ~PWJ_READ_IN_PLACE) | (inside[i] & PWJ_READ_IN_PLACE ? own : 0);
        const bool looks_up = op == PWJ_OP_TAKE && !(node->flags & PWJ_NODE_ROLLS);
        for (int i = looks_up; !inside && i < 3; i++)
            readings[node->operands[i]] |= own;
        if (op == PWJ_OP_TAKE || op == PWJ_OP_SHIFT || op == PWJ_OP_RESHAPE)
            readings[node->operands[0]] |= PWJ_READ_WHOLE | (looks_up ? PWJ_READ_BY_INDEX : 0);
    }
    return of_parameters;
}

/* ---- Indices --------------------------------------------------------------------------------- */

static noreturn void refuse_rank(const pwj_scope *scope) {
    PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "a value in a kernel that looks up may have %d dimensions",
               PWJ_MAX_SHAPE_RANK);
}

pwj_value pwj_insert_dimensions(pwj_scope *scope, pwj_value number, unsigned later,
                                unsigned count) {
    const pwj_shape_id from = pwj_sure_shape_of(scope, number.ref);
    const pwj_shape narrow = pwj_shape_named(scope, from);
    const unsigned first = batch_rank(scope) + later;
    const unsigned rank = batch_rank(scope) + pwj_sample_rank(scope, from) + count;
    if (rank > PWJ_MAX_SHAPE_RANK)
        refuse_rank(scope);
    pwj_shape wide = {.rank = (uint8_t)rank};
    for (unsigned d = 0; d < narrow.rank; d++)
        wide.extents[d < first ? d : d + count] = narrow.extents[d];
    const pwj_shape_id to = pwj_intern_shape(scope->typer, wide);
    number.category = pwj_is_weak(number) ? PWJ_CATEGORY_WEAK : PWJ_CATEGORY_TENSOR;
    if (pwj_long_dims(&wide) == pwj_long_dims(&narrow))
        return pwj_broadcast_value(scope, number, to);
    pwj_note_whole(scope, number.ref);
    return pwj_reshape(scope, number, from, to);
}

pwj_value pwj_line_up(pwj_scope *scope, pwj_value index, unsigned later) {
    if (index.kind != PWJ_VALUE_NUMBER)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "an index must be an integer or an array of them, not %s",
                   pwj_value_description(index));
    return later && pwj_sample_rank(scope, pwj_shape_of(scope, index.ref))
               ? pwj_insert_dimensions(scope, index, 0, later)
               : index;
}

pwj_value pwj_index_extent(pwj_scope *scope, pwj_value table, pwj_dims dims) {
    const bool is_long = scope->typer->kernel->shape_class->has_long_tables || dims & (dims - 1);
    return pwj_convert_value(scope, PWJ_OP_PROMOTE,
                             pwj_count_along(scope, pwj_shape_of(scope, table.ref), dims),
                             is_long ? PWJ_INT64 : PWJ_INT32);
}

pwj_value pwj_check_index(pwj_scope *scope, pwj_value index, pwj_value extent) {
    extent.category = PWJ_CATEGORY_ZERO_DIM;
    const pwj_argument arguments[] = {{.value = index}, {.value = extent}};
    return pwj_call_value(scope, pwj_look_up_library(scope, "_checked_index"), arguments, 2);
}

/* ---- Look-ups -------------------------------------------------------------------------------- */

static pwj_value is_zero(pwj_scope *scope, pwj_value integer) {
    return pwj_apply(scope, PWJ_OP_EQ, PWJ_BOOL,
                     (pwj_value[]){integer, pwj_weak_constant(integer.dtype, 0)});
}

/* `placed` is the shape of the dimensions that are not indexed, as they lie in the result. An index
 * along an extent of 1 chooses nothing, but the result must still depend on its check. */
static pwj_value add_take(pwj_scope *scope, pwj_value table, pwj_dims dims,
                          const pwj_value *indices, pwj_shape placed, uint16_t flags) {
    pwj_typed_kernel *kernel = scope->typer->kernel;
    const pwj_shape whole = shape_of(scope, table);
    pwj_shape_change change = {.from = pwj_shape_of(scope, table.ref),
                               .to = pwj_intern_shape(scope->typer, placed),
                               .dims = dims & pwj_long_dims(&whole),
                               .kept = pwj_long_dims(&placed)};
    pwj_value passed = pwj_bool_value(true);
    pwj_ref list = 0;
    for (unsigned d = whole.rank, i = (unsigned)__builtin_popcount(dims); d-- > 0;) {
        if (!(dims >> d & 1))
            continue;
        const pwj_value index = indices[--i];
        change.to = pwj_broadcast_shapes(scope, change.to, pwj_sure_shape_of(scope, index.ref));
        kernel->reduced_extents |= UINT64_C(1) << whole.extents[d];
        if (change.dims >> d & 1)
            list = PWJ_ADD(&scope->builder, PWJ_OP_ARGUMENT, PWJ_NO_DTYPE,
                           pwj_value_node(scope, index), list);
        if (whole.extents[d] < PWJ_FIRST_SYMBOL)
            passed = pwj_and(scope, passed, is_zero(scope, index));
    }
    kernel->has_tables = true;
    pwj_note_whole(scope, table.ref);
    const pwj_node node = {PWJ_OP_TAKE, table.dtype, flags, {table.ref, list}, change.immediate};
    const pwj_value taken =
        pwj_node_value(scope, pwj_graph_add(&scope->builder, node), PWJ_CATEGORY_TENSOR);
    const pwj_value other = pwj_convert_value(
        scope, PWJ_OP_PROMOTE, pwj_bool_value(pwj_shape_is_empty(&whole)), table.dtype);
    pwj_value result = passed.ref ? pwj_apply(scope, PWJ_OP_SELECT, table.dtype,
                                              (pwj_value[]){passed, taken, other})
                                  : taken;
    result.category = pwj_is_weak(table) ? PWJ_CATEGORY_WEAK : category_for(scope, change.to);
    return result;
}

pwj_value pwj_take(pwj_scope *scope, pwj_value table, pwj_dims dims, const pwj_value *indices,
                   unsigned later) {
    const pwj_shape whole = shape_of(scope, table);
    unsigned added = 0; /* the indices' own dimensions */
    for (int i = 0; i < __builtin_popcount(dims); i++) {
        const unsigned rank = pwj_sample_rank(scope, pwj_shape_of(scope, indices[i].ref));
        added = rank > later + added ? rank - later : added;
    }
    const unsigned rank = whole.rank - (unsigned)__builtin_popcount(dims) + added;
    if (rank > PWJ_MAX_SHAPE_RANK)
        refuse_rank(scope);
    pwj_shape placed = {.rank = (uint8_t)rank};
    for (unsigned d = 0, n = 0; d < whole.rank; d++)
        if (!(dims >> d & 1)) {
            placed.extents[n < batch_rank(scope) + later ? n : n + added] = whole.extents[d];
            n++;
        }
    return add_take(scope, table, dims, indices, placed, 0);
}

/* ---- Built-in functions ---------------------------------------------------------------------- */

static pwj_dims dims_in(pwj_value value) {
    return (pwj_dims)value.words[0];
}

static unsigned dimensions_after(const pwj_scope *scope, pwj_dims dims) {
    return (unsigned)__builtin_ctz(dims) - batch_rank(scope);
}

/* __axes(x, dim) is as __dims, but may stand anywhere. */
static pwj_value call_axes(pwj_scope *scope, const pwj_value *all) {
    return pwj_read_dims(scope, all->items[0], all->items[1]);
}

/* __extent(x, dims) is as __count, in the dtype that indices into those dimensions must have. */
static pwj_value call_extent(pwj_scope *scope, const pwj_value *all) {
    return pwj_index_extent(scope, all->items[0], dims_in(all->items[1]));
}

/* __line_up(i, dims) is ready to broadcast with the dimensions after those. */
static pwj_value call_line_up(pwj_scope *scope, const pwj_value *all) {
    return pwj_line_up(scope, all->items[0], dimensions_after(scope, dims_in(all->items[1])));
}

/* From a row-major number along those dimensions, to an index for each. */
static const pwj_value *unravel(pwj_scope *scope, pwj_value table, pwj_dims dims, pwj_value flat) {
    const pwj_shape whole = shape_of(scope, table);
    pwj_value *indices = PWJ_NEW(scope->typer->arena, pwj_value, PWJ_MAX_SHAPE_RANK);
    indices[0] = flat;
    for (unsigned i = 0, left = dims; left & (left - 1); i++, left &= left - 1) {
        const pwj_value extent =
            pwj_count_along(scope, pwj_shape_of(scope, table.ref),
                            pwj_shape_is_empty(&whole) ? 0 : (pwj_dims)(left & -left));
        const pwj_value number = indices[i];
        indices[i + 1] =
            pwj_apply(scope, PWJ_OP_QUOTIENT, PWJ_INT64, (pwj_value[]){number, extent});
        const pwj_value before =
            pwj_apply(scope, PWJ_OP_MUL, PWJ_INT64, (pwj_value[]){indices[i + 1], extent});
        indices[i] = pwj_keep_shapes(
            scope, pwj_apply(scope, PWJ_OP_SUB, PWJ_INT64, (pwj_value[]){number, before}), &number,
            1);
    }
    return indices;
}

/* __take(x, dims, i), where i is lined up, and numbers those dimensions in row-major order. */
static pwj_value call_take(pwj_scope *scope, const pwj_value *all) {
    const pwj_dims dims = dims_in(all->items[1]);
    return pwj_take(scope, all->items[0], dims, unravel(scope, all->items[0], dims, all->items[2]),
                    dimensions_after(scope, dims));
}

/* __take_along(x, dims, i), where i broadcasts with the other dimensions. A fourth argument says
 * that i only reorders x, whose shape then counts towards the frame. */
static pwj_value call_take_along(pwj_scope *scope, const pwj_value *all) {
    const pwj_dims dims = dims_in(all->items[1]);
    return add_take(scope, all->items[0], dims, &all->items[2],
                    pwj_shape_without(shape_of(scope, all->items[0]), dims),
                    all->count > 3 ? PWJ_NODE_ROLLS : 0);
}

static pwj_value call_item(pwj_scope *scope, const pwj_value *all) {
    return pwj_tuple_item(scope, all->items[0], all->items[1]);
}

/* The change that a SHIFT or INSIDE holds, which has no dimension if the extent is 0 or 1. */
static pwj_shape_change shift_along(pwj_scope *scope, pwj_value number, pwj_dims dims) {
    const pwj_shape_id id = pwj_sure_shape_of(scope, number.ref);
    const pwj_shape shape = pwj_shape_named(scope, id);
    return (pwj_shape_change){.from = id,
                              .to = id,
                              .dims =
                                  pwj_shape_is_empty(&shape) ? 0 : dims & pwj_long_dims(&shape)};
}

/* __shift(x, dims, index, by, border). Several dimensions are rolled in row-major order. */
static pwj_value call_shift(pwj_scope *scope, const pwj_value *all) {
    static const char *const borders[] = {
        [PWJ_BORDER_WRAP] = "wrap", [PWJ_BORDER_EDGE] = "edge", [PWJ_BORDER_REFLECT] = "reflect"};
    const pwj_value table = all->items[0];
    const pwj_dims dims = dims_in(all->items[1]);
    pwj_shape_change change = shift_along(scope, table, dims);
    if (!change.dims)
        return table;
    if (change.dims & (change.dims - 1))
        return add_take(scope, table, change.dims,
                        unravel(scope, table, change.dims, all->items[2]),
                        pwj_shape_without(shape_of(scope, table), dims), PWJ_NODE_ROLLS);
    while (strcmp(borders[change.border], all->items[4].string) != 0)
        change.border++;
    change.to = pwj_broadcast_shapes(scope, change.to, pwj_shape_of(scope, all->items[2].ref));
    scope->typer->kernel->has_tables = true;
    pwj_note_whole(scope, table.ref);
    const pwj_ref list = PWJ_ADD(&scope->builder, PWJ_OP_ARGUMENT, PWJ_NO_DTYPE,
                                 pwj_value_node(scope, all->items[2]));
    const pwj_node node = {PWJ_OP_SHIFT,
                           table.dtype,
                           0,
                           {table.ref, list, pwj_value_node(scope, all->items[3])},
                           change.immediate};
    return pwj_node_value(scope, pwj_graph_add(&scope->builder, node), table.category);
}

/* __inside(truth, dims, by) */
static pwj_value call_inside(pwj_scope *scope, const pwj_value *all) {
    const pwj_value truth = all->items[0];
    const pwj_shape_change change = shift_along(scope, truth, dims_in(all->items[1]));
    if (!change.dims)
        return truth;
    const pwj_node node = {PWJ_OP_INSIDE,
                           PWJ_BOOL,
                           0,
                           {truth.ref, pwj_value_node(scope, all->items[2])},
                           change.immediate};
    return pwj_node_value(scope, pwj_graph_add(&scope->builder, node), truth.category);
}

/* __bound(i, is_upper) */
static pwj_value call_bound(pwj_scope *scope, const pwj_value *all) {
    const pwj_value integer = all->items[0];
    const pwj_node node = {PWJ_OP_BOUND, integer.dtype, 0, {integer.ref}, all->items[1].words[0]};
    return integer.ref
               ? pwj_node_value(scope, pwj_graph_add(&scope->builder, node), integer.category)
               : integer;
}

/* __check_index(i, is_outside) */
static pwj_value call_check_index(pwj_scope *scope, const pwj_value *all) {
    return pwj_fail_if(scope, all->items[0], all->items[1], PWJ_FAILURE_INDEX);
}

#define ROW(function, handler) {function, "...", NULL, {{0}}, handler, NULL}

const pwj_builtin pwj_table_builtins[] = {
    ROW("__axes", call_axes),
    ROW("__extent", call_extent),
    ROW("__line_up", call_line_up),
    ROW("__take", call_take),
    ROW("__take_along", call_take_along),
    ROW("__item", call_item),
    ROW("__shift", call_shift),
    ROW("__inside", call_inside),
    ROW("__bound", call_bound),
    ROW("__check_index", call_check_index),
    {0},
};
