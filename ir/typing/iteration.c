/* Stepping through tuples at compile time: comprehensions, `zip` and the like.
 *
 * Each gives a tuple. Where Python gives an iterator, which is empty once it has been read, the
 * tuple is marked, and may only be read on the spot. */
#include "ir/typing/typer.h"

#include <string.h>

typedef PWJ_LIST(pwj_value) value_list;

static pwj_value iterator(const pwj_scope *scope, value_list values) {
    pwj_value tuple = pwj_tuple(scope, values.items, values.count);
    tuple.flags = PWJ_VALUE_ITERATOR;
    return tuple;
}

static void append(const pwj_scope *scope, value_list *values, pwj_value value) {
    pwj_scope_step(scope);
    PWJ_PUSH(scope->typer->arena, *values, value);
}

pwj_value pwj_expect_tuple(const pwj_scope *scope, pwj_value value, const char *what) {
    if (value.kind != PWJ_VALUE_TUPLE)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'%s' needs range(...) or a tuple, not %s%s", what,
                   pwj_value_description(value),
                   value.kind == PWJ_VALUE_NUMBER
                       ? "; to step through an array, write 'for i in range(len(t))' and t[i]"
                       : "");
    return value;
}

pwj_value pwj_type_loop_items(pwj_scope *scope, const pwj_statement *loop) {
    scope->heading = loop;
    const pwj_value items = pwj_type_iterable(scope, loop->value);
    scope->heading = NULL;
    return pwj_expect_tuple(scope, items, "for");
}

void pwj_check_lazy_read(const pwj_scope *scope, const pwj_expression *name) {
    const pwj_statement *loop = scope->heading;
    if (!loop || !scope->is_lazy)
        return;
    pwj_scope_work(scope, (loop->end_store - loop->first_store) / 16);
    for (uint32_t store = loop->first_store; store < loop->end_store; store++)
        if (scope->definition->stores.items[store]->slot == name->slot)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                       "the loop changes '%s' while its iterator reads it; compute each item in "
                       "the loop's body, or all of them in a list before it",
                       name->name);
}

/* ---- Comprehensions -------------------------------------------------------------------------- */

/* Gathers the elements that the parts from number `at` on give. */
static void gather(pwj_scope *scope, const pwj_expression *all, uint32_t at, value_list *values) {
    const pwj_item *parts = all->items.items;
    pwj_scope_descend(scope);
    if (at == all->items.count) {
        append(scope, values, pwj_type_expression(scope, parts[0].value));
    } else if (parts[at].sign == PWJ_TOKEN_IF) {
        const pwj_value holds = pwj_type_condition(scope, parts[at].value);
        if (holds.ref)
            PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                       "a comprehension's 'if' must be known at compile time; write "
                       "'a if condition else b' before the 'for'");
        if (pwj_is_known(holds, true))
            gather(scope, all, at + 1, values);
    } else {
        const pwj_value items =
            pwj_expect_tuple(scope, pwj_type_iterable(scope, parts[at + 1].value), "for");
        scope->is_lazy |= all->kind == PWJ_EXPRESSION_GENERATOR;
        for (uint32_t i = 0; i < items.count; i++) {
            pwj_assign_target(scope, parts[at].value, &items.items[i]);
            gather(scope, all, at + 2, values);
        }
    }
    scope->depth--;
}

pwj_value pwj_type_comprehension(pwj_scope *scope, const pwj_expression *all) {
    const uint32_t trail_count = scope->trail.count;
    value_list values = {0};
    const bool was_lazy = scope->is_lazy;
    gather(scope, all, 1, &values);
    scope->is_lazy = was_lazy;
    scope->offset = all->offset;
    pwj_value tuple = pwj_tuple(scope, values.items, values.count);
    pwj_undo_assignments(scope, trail_count);
    tuple.flags = all->kind == PWJ_EXPRESSION_GENERATOR ? PWJ_VALUE_ITERATOR : 0;
    return tuple;
}

/* ---- Built-in functions ---------------------------------------------------------------------- */

/* The loop that stands straight over a range does not come here. */
static pwj_value call_range(pwj_scope *scope, const pwj_value *all) {
    if (all->count < 1 || all->count > 3)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'range' takes one to three integers, by position");
    if (!pwj_is_constant(*all))
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                   "a 'range' whose bounds are known only at run time can stand only after a "
                   "loop's 'for ... in'; bind them with constants=, or write such a loop");
    int64_t bounds[] = {0, 0, 1};
    for (uint32_t i = 0; i < all->count; i++)
        bounds[all->count == 1 ? 1 : i] =
            pwj_expect_constant_integer(scope, all->items[i], "a bound of 'range'");
    const int64_t stop = bounds[1], step = bounds[2];
    if (!step)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "the step of a 'range' cannot be 0");
    value_list values = {0};
    for (int64_t i = bounds[0]; (step > 0 ? i < stop : i > stop) && values.count <= UINT16_MAX;) {
        append(scope, &values, pwj_weak_constant(PWJ_INT64, (uint64_t)i));
        if (__builtin_add_overflow(i, step, &i))
            break;
    }
    return pwj_tuple(scope, values.items, values.count);
}

static pwj_value call_tuple(pwj_scope *scope, const pwj_value *values) {
    return pwj_expect_tuple(scope, values[0], "tuple");
}

static pwj_value call_reversed(pwj_scope *scope, const pwj_value *values) {
    const pwj_value tuple = pwj_expect_tuple(scope, values[0], "reversed");
    value_list reversed = {0};
    for (uint32_t i = tuple.count; i-- > 0;)
        append(scope, &reversed, tuple.items[i]);
    return iterator(scope, reversed);
}

static pwj_value call_enumerate(pwj_scope *scope, const pwj_value *values) {
    const pwj_value tuple = pwj_expect_tuple(scope, values[0], "enumerate");
    const pwj_value start =
        values[1].kind == PWJ_VALUE_NOTHING ? pwj_weak_constant(PWJ_INT64, 0) : values[1];
    if (!pwj_is_python_integer(start))
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "the start of 'enumerate' must be a Python integer");
    value_list pairs = {0};
    for (uint32_t i = 0; i < tuple.count; i++) {
        pwj_value *pair = PWJ_NEW(scope->typer->arena, pwj_value, 2);
        pair[0] = pwj_binary(scope, PWJ_TOKEN_PLUS, start, pwj_weak_constant(PWJ_INT64, i));
        pair[1] = tuple.items[i];
        append(scope, &pairs, pwj_tuple(scope, pair, 2));
    }
    return iterator(scope, pairs);
}

static pwj_value zip(pwj_scope *scope, const char *name, const pwj_argument *tuples, uint32_t count,
                     bool is_strict) {
    uint32_t shortest = count ? UINT32_MAX : 0;
    for (uint32_t i = 0; i < count; i++) {
        if (tuples[i].keyword)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "%s() has no parameter '%s'", name,
                       tuples[i].keyword);
        const uint32_t length = pwj_expect_tuple(scope, tuples[i].value, name).count;
        if (is_strict && i && length != shortest)
            PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "a strict 'zip' is given %u items, and then %u",
                       shortest, length);
        shortest = length < shortest ? length : shortest;
    }
    value_list rows = {0};
    for (uint32_t n = 0; n < shortest; n++) {
        pwj_value *row = PWJ_NEW(scope->typer->arena, pwj_value, count);
        for (uint32_t i = 0; i < count; i++)
            row[i] = tuples[i].value.items[n];
        append(scope, &rows, pwj_tuple(scope, row, count));
    }
    return iterator(scope, rows);
}

static pwj_value call_zip(pwj_scope *scope, const pwj_argument *arguments, uint32_t count) {
    const char *last = count ? arguments[count - 1].keyword : NULL;
    const bool has_option = last && strcmp(last, "strict") == 0;
    const bool is_strict =
        has_option && pwj_expect_constant_integer(scope, arguments[count - 1].value, "'strict'");
    return zip(scope, "zip", arguments, count - has_option, is_strict);
}

static pwj_value call_map(pwj_scope *scope, const pwj_argument *arguments, uint32_t count) {
    if (count < 2)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "map() takes a function and at least one tuple");
    const pwj_value rows = zip(scope, "map", arguments + 1, count - 1, false);
    pwj_argument *row = PWJ_NEW(scope->typer->arena, pwj_argument, count);
    value_list results = {0};
    const bool was_lazy = scope->is_lazy;
    scope->is_lazy = true;
    for (uint32_t n = 0; n < rows.count; n++) {
        for (uint32_t i = 0; i + 1 < count; i++)
            row[i].value = rows.items[n].items[i];
        append(scope, &results, pwj_call_for_value(scope, arguments[0].value, row, count - 1));
    }
    scope->is_lazy = was_lazy;
    return iterator(scope, results);
}

static pwj_value call_reduce(pwj_scope *scope, const pwj_value *all) {
    if (all->count != 2 && all->count != 3)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                   "reduce() takes a function, a tuple and perhaps a first value");
    const pwj_value tuple = pwj_expect_tuple(scope, all->items[1], "reduce");
    if (all->count == 2 && !tuple.count)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "reduce() of an empty tuple needs a first value");
    pwj_argument pair[2] = {{.value = all->count == 3 ? all->items[2] : tuple.items[0]}};
    for (uint32_t i = all->count == 2; i < tuple.count; i++) {
        pair[1].value = tuple.items[i];
        pair[0].value = pwj_call_for_value(scope, all->items[0], pair, 2);
    }
    return pair[0].value;
}

static const pwj_expression optional = {.kind = PWJ_EXPRESSION_NONE};

#define ONE(function, handler)             \
    {.name = (function),                   \
     .signature = "iterable",              \
     .parameters = {{.name = "iterable"}}, \
     .call = (handler)}

const pwj_builtin pwj_iteration_builtins[] = {
    {.name = "range", .call = call_range},
    ONE("tuple", call_tuple),
    ONE("list", call_tuple),
    ONE("reversed", call_reversed),
    {.name = "enumerate",
     .signature = "iterable, start=0",
     .parameters = {{.name = "iterable"}, {.name = "start", .default_value = &optional}},
     .call = call_enumerate},
    {.name = "zip", .call_as_written = call_zip},
    {.name = "map", .call_as_written = call_map},
    {0},
};

const pwj_builtin pwj_functools_builtins[] = {
    {.name = "partial", .call_as_written = pwj_make_partial},
    {.name = "reduce", .call = call_reduce},
    {0},
};
