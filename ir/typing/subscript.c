/* Subscripts, which on an array have NumPy's meaning. With x of shape (a, b, c) and i and j of
 * shape (n):
 *
 *     x[i]            (n, b, c)   whole rows
 *     x[..., i]       (a, b, n)
 *     x[:, i, j]      (a, n)      indices that stand together take their own place
 *     x[i, :, j]      (n, b)      and others come first
 *     x[:, None]      (a, 1, b, c)
 *     x[:, ::-1]      (a, b, c)
 *     x[:, 1:]        a slice, which is no array; see slice.c */
#include "ir/typing/typer.h"

typedef enum part_kind { INDEX, WHOLE, REVERSED, CUT, NEW, ELLIPSIS } part_kind;

typedef struct part {
    part_kind kind;
    pwj_value index; /* or the start of a CUT */
    pwj_value stop;
} part;

typedef PWJ_LIST(part) part_list;

static void add_part(const pwj_scope *scope, part_list *parts, part added) {
    PWJ_PUSH(scope->typer->arena, *parts, added);
}

static part read_index(pwj_scope *scope, const pwj_expression *written) {
    const pwj_value value = pwj_type_expression(scope, written);
    return (part){.kind = value.kind == PWJ_VALUE_NONE ? NEW : INDEX, .index = value};
}

static part read_slice(pwj_scope *scope, const pwj_expression *slice) {
    if (!slice->items.count)
        return (part){.kind = ELLIPSIS};
    pwj_value bounds[3];
    for (uint32_t i = 0; i < 3; i++)
        bounds[i] = pwj_type_expression(scope, slice->items.items[i].value);
    scope->offset = slice->offset;
    const bool is_whole = bounds[0].kind == PWJ_VALUE_NONE && bounds[1].kind == PWJ_VALUE_NONE;
    const int64_t step = bounds[2].kind == PWJ_VALUE_NONE
                             ? 1
                             : pwj_expect_constant_integer(scope, bounds[2], "a slice's step");
    if (step != 1 && !(is_whole && step == -1))
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                   "a kernel's slices have no step, except for '::-1'; slice the array before the "
                   "call and pass the parts, as in f(x[0::2], x[1::2]), which does not copy it");
    return (part){step == -1 ? REVERSED : is_whole ? WHOLE : CUT, bounds[0], bounds[1]};
}

static part_list read_parts(pwj_scope *scope, const pwj_expression *subscript) {
    part_list parts = {0};
    for (uint32_t i = 1; i < subscript->items.count; i++) {
        const pwj_expression *written = subscript->items.items[i].value;
        scope->offset = written->offset;
        add_part(scope, &parts,
                 (written->kind == PWJ_EXPRESSION_SLICE ? read_slice : read_index)(scope, written));
    }
    scope->offset = subscript->offset;
    return parts;
}

/* Replaces `...` with a `:` for each dimension that it stands for, as do the missing last parts. */
static part_list spell_out(pwj_scope *scope, part_list given, pwj_shape_id shape) {
    const unsigned rank = pwj_sample_rank(scope, shape);
    unsigned named = 0, ellipses = 0;
    for (const part *p = given.items; p < given.items + given.count; p++) {
        named += p->kind != NEW && p->kind != ELLIPSIS;
        ellipses += p->kind == ELLIPSIS;
    }
    if (ellipses > 1)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "a subscript may have only one '...'");
    if (named > rank)
        PWJ_REFUSE(scope, PWJ_ERROR_SHAPE, "too many indices for a value of shape %s",
                   pwj_shape_text(scope, shape));
    if (!ellipses)
        PWJ_PUSH(scope->typer->arena, given, ((part){.kind = ELLIPSIS}));
    part_list parts = {0};
    for (const part *p = given.items; p < given.items + given.count; p++)
        for (unsigned n = p->kind == ELLIPSIS ? rank - named : 1; n > 0; n--)
            PWJ_PUSH(scope->typer->arena, parts, p->kind == ELLIPSIS ? (part){.kind = WHOLE} : *p);
    return parts;
}

/* Whether no other part stands between two indices. Even a `...` for no dimensions parts them. */
static bool stand_together(part_list parts) {
    unsigned runs = 0;
    for (uint32_t i = 0; i < parts.count; i++)
        runs += parts.items[i].kind == INDEX && (i == 0 || parts.items[i - 1].kind != INDEX);
    return runs <= 1;
}

static pwj_value reverse(pwj_scope *scope, pwj_value array, unsigned later) {
    const pwj_value dim = pwj_weak_constant(PWJ_INT64, ~(uint64_t)later);
    const pwj_argument arguments[] = {{.value = array},
                                      {.value = pwj_read_dims(scope, array, dim)}};
    return pwj_call_value(scope, pwj_look_up_library(scope, "_flipped"), arguments, 2);
}

static pwj_value subscript_array(pwj_scope *scope, pwj_value array,
                                 const pwj_expression *subscript) {
    pwj_require_shapes(scope);
    const part_list given = read_parts(scope, subscript);
    const part_list parts = spell_out(scope, given, pwj_sure_shape_of(scope, array.ref));
    for (uint32_t i = parts.count; i-- > 0;)
        if (parts.items[i].kind == NEW)
            array = pwj_insert_dimensions(scope, array, parts.count - 1 - i, 1);

    const unsigned batch_rank = (unsigned)pwj_scope_semantics(scope)->batch_rank;
    pwj_value indices[PWJ_MAX_SHAPE_RANK];
    unsigned count = 0, dims = 0, cut_dims = 0;
    const part *cut = NULL;
    for (uint32_t i = parts.count; i-- > 0;) {
        const part *p = &parts.items[i];
        const unsigned later = parts.count - 1 - i;
        if (p->kind == INDEX) {
            dims |= 1U << (batch_rank + later);
            indices[count++] = p->index;
        } else if (p->kind == REVERSED) {
            array = reverse(scope, array, later);
        } else if (p->kind == CUT) {
            cut_dims |= 1U << (batch_rank + later);
            cut = p;
        }
    }
    if (cut) {
        const pwj_value slice = pwj_slice(scope, array, (pwj_dims)cut_dims, cut->index, cut->stop);
        if (count || cut_dims & (cut_dims - 1))
            pwj_refuse_slice(scope, slice);
        return slice;
    }
    if (!count)
        return array;
    const unsigned later =
        stand_together(given) ? (unsigned)__builtin_ctz(dims) - batch_rank : parts.count - count;
    for (unsigned i = 0, left = dims; left; i++, left &= left - 1)
        indices[i] = pwj_check_index(scope, pwj_line_up(scope, indices[i], later),
                                     pwj_index_extent(scope, array, (pwj_dims)(left & -left)));
    return pwj_take(scope, array, (pwj_dims)dims, indices, later);
}

static pwj_value subscript_tuple(pwj_scope *scope, pwj_value tuple,
                                 const pwj_expression *subscript) {
    const pwj_item *only = &subscript->items.items[1];
    const bool is_slice = only->value->kind == PWJ_EXPRESSION_SLICE;
    if (subscript->items.count > 2 || (is_slice && !only->value->items.count))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "a tuple takes one index or slice; write t[i][j]");
    pwj_value values[3];
    for (uint32_t i = 0; i < (is_slice ? 3 : 1); i++)
        values[i] =
            pwj_type_expression(scope, is_slice ? only->value->items.items[i].value : only->value);
    scope->offset = only->offset;
    return is_slice ? pwj_slice_tuple(scope, tuple, values)
                    : pwj_subscript_tuple(scope, tuple, values[0]);
}

/* `x.shape[-1]` depends on that extent alone, so a host may still split x along the others. */
static pwj_value subscript_shape(pwj_scope *scope, const pwj_expression *subscript) {
    const pwj_expression *shape = subscript->items.items[0].value;
    const pwj_value array = pwj_type_expression(scope, shape->items.items[0].value);
    const pwj_value dim = pwj_type_expression(scope, subscript->items.items[1].value);
    scope->offset = shape->offset;
    if (array.kind == PWJ_VALUE_NUMBER && pwj_is_constant_number(dim))
        return pwj_extent_of(scope, array, dim);
    return pwj_subscript_tuple(scope, pwj_attribute(scope, array, shape->name), dim);
}

pwj_value pwj_type_subscript(pwj_scope *scope, const pwj_expression *subscript) {
    const pwj_expression *written = subscript->items.items[0].value;
    if (written->kind == PWJ_EXPRESSION_ATTRIBUTE && strcmp(written->name, "shape") == 0 &&
        subscript->items.count == 2 &&
        subscript->items.items[1].value->kind != PWJ_EXPRESSION_SLICE)
        return subscript_shape(scope, subscript);
    const pwj_value object = pwj_type_expression(scope, written);
    scope->offset = subscript->items.items[1].offset;
    if (object.kind == PWJ_VALUE_TUPLE)
        return subscript_tuple(scope, object, subscript);
    pwj_refuse_slice(scope, object);
    if (object.kind != PWJ_VALUE_NUMBER)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "only an array or a tuple can be indexed, not %s",
                   pwj_value_description(object));
    return subscript_array(scope, object, subscript);
}
