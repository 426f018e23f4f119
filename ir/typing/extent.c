/* What a kernel can ask about a value's shape, and the ways in which it can change one. */
#include "ir/typing/typer.h"

unsigned pwj_rank_of(pwj_scope *scope, pwj_value number) {
    if (!number.ref)
        return 0;
    pwj_require_shapes(scope);
    return pwj_sample_rank(scope, pwj_sure_shape_of(scope, number.ref));
}

pwj_value pwj_extent_of(pwj_scope *scope, pwj_value number, pwj_value dim) {
    if (!pwj_rank_of(scope, number) && dim.kind != PWJ_VALUE_NONE)
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE, "this value has no dimensions, and so no extents");
    const pwj_dims dims = (pwj_dims)pwj_read_dims(scope, number, dim).words[0];
    pwj_value extent = pwj_count_along(scope, pwj_shape_of(scope, number.ref), dims);
    extent.category = PWJ_CATEGORY_WEAK;
    return extent;
}

pwj_value pwj_extents_of(pwj_scope *scope, pwj_value number) {
    const unsigned rank = pwj_rank_of(scope, number);
    pwj_value *extents = PWJ_NEW(scope->typer->arena, pwj_value, rank);
    for (unsigned d = 0; d < rank; d++)
        extents[d] = pwj_extent_of(scope, number, pwj_weak_constant(PWJ_INT64, d));
    return pwj_tuple(scope, extents, rank);
}

static pwj_value array_in(const pwj_scope *scope, const pwj_value *all) {
    return pwj_expect_number(scope, all->items[0], scope->definition->name);
}

static pwj_value call_rank(pwj_scope *scope, const pwj_value *all) {
    return pwj_weak_constant(PWJ_INT64, pwj_rank_of(scope, array_in(scope, all)));
}

/* __length(x, dim) is a Python integer. */
static pwj_value call_length(pwj_scope *scope, const pwj_value *all) {
    return pwj_extent_of(scope, array_in(scope, all), all->items[1]);
}

/* __unit_dims(x) is the mask of the dimensions whose extent is 1. */
static pwj_value call_unit_dims(pwj_scope *scope, const pwj_value *all) {
    pwj_require_shapes(scope);
    const pwj_shape shape = pwj_shape_named(scope, pwj_shape_of(scope, array_in(scope, all).ref));
    uint64_t dims = 0;
    for (size_t d = pwj_scope_semantics(scope)->batch_rank; d < shape.rank; d++)
        dims |= (uint64_t)(shape.extents[d] == PWJ_EXTENT_ONE) << d;
    return pwj_weak_constant(PWJ_INT64, dims);
}

/* __insert(x, later) has a new dimension before that many of x's. */
static pwj_value call_insert(pwj_scope *scope, const pwj_value *all) {
    pwj_require_shapes(scope);
    return pwj_insert_dimensions(scope, array_in(scope, all), (unsigned)all->items[1].words[0], 1);
}

const pwj_builtin pwj_extent_builtins[] = {
    {.name = "__rank", .call = call_rank},
    {.name = "__length", .call = call_length},
    {.name = "__unit_dims", .call = call_unit_dims},
    {.name = "__insert", .call = call_insert},
    {0},
};
