/* Slices of arrays, as in `cat((-x[..., n:], x[..., :n]), -1)`.
 *
 * Every extent in a kernel is one of its inputs', so a slice cannot be an array. It is a value that
 * holds the whole array and its bounds. It can be negated, and joined with others that make up the
 * whole length again, which library/slice.pw does with rolls. */
#include "ir/typing/typer.h"

enum { ARRAY, DIMS, START, STOP, ITEM_COUNT };

pwj_value pwj_slice(pwj_scope *scope, pwj_value array, pwj_dims dims, pwj_value start,
                    pwj_value stop) {
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, ITEM_COUNT);
    items[ARRAY] = array;
    items[DIMS] = pwj_weak_constant(PWJ_INT64, dims);
    items[START] = start;
    items[STOP] = stop;
    pwj_value slice = pwj_tuple(scope, items, ITEM_COUNT);
    slice.kind = PWJ_VALUE_SLICE;
    return slice;
}

pwj_value pwj_unary_of_slice(pwj_scope *scope, pwj_token_kind sign, pwj_value slice) {
    const pwj_value *old = slice.items;
    pwj_value *items = pwj_arena_copy(scope->typer->arena, old, ITEM_COUNT * sizeof *old);
    items[ARRAY] = pwj_unary(scope, sign, old[ARRAY]);
    slice.items = items;
    return slice;
}

void pwj_refuse_slice(const pwj_scope *scope, pwj_value value) {
    if (value.kind == PWJ_VALUE_SLICE)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                   "a kernel can only negate a slice, and join slices to the whole length again. "
                   "To compute with one, cut the array before the call and pass the parts, as in "
                   "f(*x.chunk(2, -1)) or f(x[1:], x[:-1]); neither copies it");
}

/* __slice(x, dims, start, stop) */
static pwj_value call_slice(pwj_scope *scope, const pwj_value *all) {
    const pwj_value *items = all->items;
    return pwj_slice(scope, items[ARRAY], (pwj_dims)items[DIMS].words[0], items[START],
                     items[STOP]);
}

/* __unslice(s) is the tuple of those four. */
static pwj_value call_unslice(pwj_scope *scope, const pwj_value *all) {
    return pwj_tuple(scope, all->items[0].items, ITEM_COUNT);
}

const pwj_builtin pwj_slice_builtins[] = {
    {.name = "__slice", .call = call_slice},
    {.name = "__unslice", .call = call_unslice},
    {0},
};
