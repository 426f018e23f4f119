/* The few operations on whole arrays, which the library writes every reduction with. They take
 * their dimensions as the mask that `__dims` gives. */
#include "ir/typing/typer.h"

#include "ir/convert.h"

#include <inttypes.h>
#include <string.h>

static pwj_value add_node(pwj_scope *scope, pwj_op op, pwj_value number, pwj_shape_change change) {
    const pwj_node node = {op, number.dtype, 0, {pwj_value_node(scope, number)}, change.immediate};
    return pwj_node_value(scope, pwj_graph_add(&scope->builder, node), number.category);
}

void pwj_require_shapes(const pwj_scope *scope) {
    if (scope->parameter_shapes)
        return;
    scope->typer->kernel->needs_shapes = true;
    PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "this needs the shapes of the kernel's inputs");
}

void pwj_note_barrier(pwj_scope *scope, const char *refusal) {
    const pwj_graph_builder *builder = &scope->builder;
    scope->barrier_count++;
    scope->refusal = refusal;
    for (pwj_ref region = builder->region; region; region = builder->sites.items[region].home)
        if (pwj_shape_named(scope, pwj_shape_of(scope, region)).rank)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "%s", refusal);
}

/* A sum of nothing is 0.0, though the identity that pads a sum is -0.0. */
static pwj_value reduce(pwj_scope *scope, pwj_value number, pwj_shape_id from, pwj_dims dims,
                        pwj_combine combine) {
    const pwj_shape shape = pwj_shape_named(scope, from);
    const pwj_shape_id to = pwj_intern_shape(scope->typer, pwj_shape_without(shape, dims));
    dims &= pwj_long_dims(&shape);
    if (!pwj_shape_is_empty(&shape))
        return dims ? add_node(scope, PWJ_OP_REDUCE, number,
                               (pwj_shape_change){{from, to, dims, {combine}}})
                    : pwj_broadcast_value(scope, number, to);
    pwj_value nothing = pwj_weak_constant(
        number.dtype, combine == PWJ_COMBINE_SUM
                          ? 0
                          : pwj_combine_identity(combine, pwj_part_dtype(number.dtype)));
    nothing.category = number.category;
    return pwj_broadcast_value(scope, nothing, to);
}

pwj_value pwj_reshape(pwj_scope *scope, pwj_value number, pwj_shape_id from, pwj_shape_id to) {
    if (from == to || !number.ref)
        return pwj_broadcast_value(scope, number, to);
    return add_node(scope, PWJ_OP_RESHAPE, number, (pwj_shape_change){.from = from, .to = to});
}

static pwj_value reduce_to_shape(pwj_scope *scope, pwj_value number, pwj_shape_id from,
                                 pwj_shape_id to, pwj_combine combine) {
    const pwj_shape wide = pwj_shape_named(scope, from);
    const pwj_shape narrow = pwj_shape_named(scope, to);
    const pwj_dims dims = pwj_long_dims(&wide) & (pwj_dims)~pwj_long_dims(&narrow);
    if (!dims)
        return number;
    return pwj_reshape(scope, reduce(scope, number, from, dims, combine),
                       pwj_intern_shape(scope->typer, pwj_shape_without(wide, dims)), to);
}

pwj_value pwj_sum_to_shape(pwj_scope *scope, pwj_value number, pwj_shape_id from, pwj_shape_id to) {
    const pwj_dtype dtype = number.dtype;
    pwj_value parts[2] = {0};
    number = pwj_convert_value(scope, PWJ_OP_PROMOTE, number, pwj_dtypes[dtype].compute);
    for (unsigned part = 0; part < pwj_dtype_parts(dtype); part++)
        parts[part] =
            reduce_to_shape(scope, pwj_part_value(scope, number, part), from, to, PWJ_COMBINE_SUM);
    number = pwj_dtype_is_complex(dtype) ? pwj_complex_value(scope, parts[0], parts[1]) : parts[0];
    return pwj_convert_value(scope, PWJ_OP_PROMOTE, number, dtype);
}

pwj_value pwj_any_to_shape(pwj_scope *scope, pwj_value truth, pwj_shape_id from, pwj_shape_id to) {
    if (!pwj_shape_of(scope, truth.ref))
        return truth;
    const pwj_value most =
        reduce_to_shape(scope, pwj_convert_value(scope, PWJ_OP_PROMOTE, truth, PWJ_INT32), from, to,
                        PWJ_COMBINE_MAXIMUM);
    return pwj_apply(scope, PWJ_OP_LT, PWJ_BOOL,
                     (pwj_value[]){pwj_weak_constant(PWJ_INT32, 0), most});
}

static pwj_value extent_value(pwj_scope *scope, pwj_shape_id shape, unsigned dimension) {
    const unsigned extent = pwj_shape_named(scope, shape).extents[dimension];
    const pwj_ref ref =
        extent < PWJ_FIRST_SYMBOL
            ? pwj_graph_constant(&scope->builder, PWJ_INT64, extent == PWJ_EXTENT_ONE)
            : pwj_graph_leaf(&scope->builder, PWJ_OP_EXTENT, PWJ_INT64, extent - PWJ_FIRST_SYMBOL);
    return pwj_node_value(scope, ref, PWJ_CATEGORY_ZERO_DIM);
}

pwj_value pwj_count_along(pwj_scope *scope, pwj_shape_id shape, pwj_dims dims) {
    pwj_value count = extent_value(scope, 0, 0);
    for (unsigned left = dims; left; left &= left - 1) {
        const pwj_value extent = extent_value(scope, shape, (unsigned)__builtin_ctz(left));
        count = pwj_apply(scope, PWJ_OP_MUL, PWJ_INT64, (pwj_value[]){count, extent});
    }
    return count;
}

pwj_value pwj_arange(pwj_scope *scope, pwj_shape_id shape, pwj_dims dims) {
    const pwj_shape part = pwj_shape_without(pwj_shape_named(scope, shape), (pwj_dims)~dims);
    const pwj_shape_change change = {.to = pwj_intern_shape(scope->typer, part)};
    const pwj_ref leaf =
        pwj_graph_leaf(&scope->builder, PWJ_OP_ARANGE, PWJ_INT64, change.immediate);
    return pwj_node_value(scope, leaf, PWJ_CATEGORY_TENSOR);
}

/* ---- Built-in functions ---------------------------------------------------------------------- */

/* The function that the user called, or else the attribute that they read. */
static const char *public_name(const pwj_scope *scope) {
    if (!scope->definition->in_library)
        return "shape";
    while (scope->caller->definition->in_library)
        scope = scope->caller;
    return scope->definition->name;
}

/* As in NumPy and PyTorch, a value of no dimensions has the dimensions 0 and -1. */
static unsigned read_dimension(const pwj_scope *scope, pwj_value given, pwj_shape_id shape) {
    const int64_t rank = pwj_sample_rank(scope, shape);
    const int64_t limit = rank ? rank : 1;
    if (given.kind == PWJ_VALUE_STRING)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "a kernel's dimensions have numbers and no names; give '%s' the number of "
                   "'%.100s'",
                   public_name(scope), given.string);
    if (given.kind != PWJ_VALUE_NUMBER || given.ref || !pwj_dtype_in(given.dtype, PWJ_INTEGER_SET))
        PWJ_REFUSE(
            scope, PWJ_ERROR_TYPE,
            "the dimension of '%s' must be an integer, a tuple of them or None, and be known "
            "at compile time; an argument is, if it is bound with constants=",
            public_name(scope));
    const int64_t dimension = pwj_expect_constant_integer(scope, given, "a dimension");
    if (dimension < -limit || dimension >= limit)
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE,
                   "dimension %" PRId64 " of '%s' is out of range for a value of shape %s",
                   dimension, public_name(scope), pwj_shape_text(scope, shape));
    return (unsigned)(dimension < 0 ? -1 - dimension : limit - 1 - dimension);
}

/* The mask of some of a sample's dimensions, which lie before the batch's. */
static pwj_value choose_dims(const pwj_scope *scope, pwj_shape_id id, uint64_t dims) {
    const pwj_shape shape = pwj_shape_named(scope, id);
    dims <<= shape.rank - pwj_sample_rank(scope, id);
    for (unsigned d = 0; d < shape.rank; d++)
        scope->typer->kernel->reduced_extents |= (dims >> d & 1) << shape.extents[d];
    return pwj_weak_constant(PWJ_INT64, dims);
}

pwj_value pwj_read_dims(pwj_scope *scope, pwj_value number, pwj_value dim) {
    pwj_expect_number(scope, number, public_name(scope));
    pwj_require_shapes(scope);
    const pwj_shape_id shape = pwj_shape_of(scope, number.ref);
    const uint64_t all = (UINT64_C(1) << pwj_sample_rank(scope, shape)) - 1;
    if (dim.kind == PWJ_VALUE_NONE)
        return choose_dims(scope, shape, all);
    const pwj_value list = dim.kind == PWJ_VALUE_TUPLE ? dim : pwj_tuple(scope, &dim, 1);
    uint64_t dims = 0;
    for (uint32_t i = 0; i < list.count; i++) {
        const uint64_t bit = UINT64_C(1) << read_dimension(scope, list.items[i], shape);
        if (dims & bit)
            PWJ_REFUSE(scope, PWJ_ERROR_SHAPE, "'%s' is given dimension %" PRId64 " twice",
                       public_name(scope), (int64_t)list.items[i].words[0]);
        dims |= bit;
    }
    return choose_dims(scope, shape, dims & all);
}

static pwj_value call_dims(pwj_scope *scope, const pwj_value *values) {
    const pwj_value dims = pwj_read_dims(scope, values[0], values[1]);
    pwj_note_barrier(scope,
                     "a reduction cannot stand under a condition that varies from element to "
                     "element; reduce first, or write sum(where(condition, x, 0), dim)");
    return dims;
}

static pwj_dims dims_in(const pwj_value *values) {
    return (pwj_dims)values[1].words[0];
}

static pwj_value call_reduce(pwj_scope *scope, const pwj_value *values, pwj_combine combine,
                             pwj_dtype_set dtypes) {
    pwj_value number = values[0];
    if (!pwj_dtype_in(number.dtype, dtypes))
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "this reduction does not take %s",
                   pwj_dtype_name(number.dtype));
    number.category = PWJ_CATEGORY_TENSOR;
    return reduce(scope, number, pwj_shape_of(scope, number.ref), dims_in(values), combine);
}

static pwj_value call_sum(pwj_scope *scope, const pwj_value *values) {
    return call_reduce(scope, values, PWJ_COMBINE_SUM, PWJ_SET(PWJ_INT64) | PWJ_FLOAT_SET);
}

static pwj_value call_product(pwj_scope *scope, const pwj_value *values) {
    return call_reduce(scope, values, PWJ_COMBINE_PRODUCT,
                       PWJ_SET(PWJ_INT64) | PWJ_FLOAT_SET | PWJ_SET(PWJ_COMPLEX64) |
                           PWJ_SET(PWJ_COMPLEX128));
}

static pwj_value call_largest(pwj_scope *scope, const pwj_value *values) {
    return call_reduce(scope, values, PWJ_COMBINE_MAXIMUM,
                       PWJ_SET(PWJ_INT32) | PWJ_SET(PWJ_INT64) | PWJ_FLOAT_SET);
}

static pwj_value call_squeeze(pwj_scope *scope, const pwj_value *values) {
    const pwj_shape_id from = pwj_shape_of(scope, values[0].ref);
    const pwj_shape wide = pwj_shape_named(scope, from);
    pwj_shape narrow = {0};
    for (unsigned d = 0; d < wide.rank; d++) {
        if (!(dims_in(values) >> d & 1))
            narrow.extents[narrow.rank++] = wide.extents[d];
        else if (wide.extents[d] != PWJ_EXTENT_ONE)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "only a dimension of extent 1 can be dropped");
    }
    const pwj_shape_id to = pwj_intern_shape(scope->typer, narrow);
    pwj_value result = pwj_reshape(scope, values[0], from, to);
    result.category = pwj_sample_rank(scope, to) ? PWJ_CATEGORY_TENSOR : PWJ_CATEGORY_ZERO_DIM;
    return result;
}

static pwj_value call_count(pwj_scope *scope, const pwj_value *values) {
    return pwj_count_along(scope, pwj_shape_of(scope, values[0].ref), dims_in(values));
}

static pwj_value call_arange(pwj_scope *scope, const pwj_value *values) {
    return pwj_arange(scope, pwj_shape_of(scope, values[0].ref), dims_in(values));
}

static pwj_value call_require_elements(pwj_scope *scope, const pwj_value *values) {
    const pwj_shape part = pwj_shape_without(
        pwj_shape_named(scope, pwj_shape_of(scope, values[0].ref)), (pwj_dims)~dims_in(values));
    if (pwj_shape_is_empty(&part))
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE,
                   "'%s' of no elements has no value, and it reduces an empty dimension of a value "
                   "of shape %s",
                   public_name(scope), pwj_shape_text(scope, pwj_shape_of(scope, values[0].ref)));
    return values[0];
}

#define ROW(function, handler) \
    {function, "x, dims", NULL, {{.name = "x"}, {.name = "dims"}}, handler, NULL}

const pwj_builtin pwj_reduction_builtins[] = {
    ROW("__dims", call_dims),
    ROW("__sum", call_sum),
    ROW("__product", call_product),
    ROW("__largest", call_largest),
    ROW("__squeeze", call_squeeze),
    ROW("__count", call_count),
    ROW("__arange", call_arange),
    ROW("__require_elements", call_require_elements),
    {0},
};
