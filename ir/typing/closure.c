/* Functions that hold values: inner functions and partial applications. Their `items` start with
 * the function, so the numbers among them pass through calls, joins and loops as a tuple's do.
 *
 * An inner function reads a variable from outside when it is called, and not when it is made:
 *
 *     def f(x):
 *         g = lambda t: t * s      INNER: the defaults. A call reads `s` from f's slots
 *         s = x + 1
 *         h = twice(g)             LENT: `s` too, which cannot change while `twice` runs
 *         s = x + 2                what came back in h is INNER again, and sees this
 *         return h                 CLOSURE: `s` too, which will never change again
 *
 * Copying the variables when the function is made would be simpler, but would not be Python. */
#include "ir/typing/typer.h"

static pwj_value hold(const pwj_scope *scope, pwj_value_kind kind, const pwj_value *items,
                      uint32_t count) {
    pwj_value holder = pwj_tuple(scope, items, count);
    holder.kind = kind;
    return holder;
}

pwj_value pwj_type_inner_function(pwj_scope *scope, const pwj_expression *expression) {
    const pwj_definition *function = expression->function;
    const uint32_t count = 1 + expression->items.count;
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, count);
    items[0] = (pwj_value){.kind = PWJ_VALUE_FUNCTION, .function = function};
    for (uint32_t i = 1; i < count; i++)
        items[i] = pwj_type_expression(scope, expression->items.items[i - 1].value);
    return hold(scope, function->captures.count ? PWJ_VALUE_INNER : PWJ_VALUE_CLOSURE, items,
                count);
}

/* The variables whose values are being copied, innermost first. */
typedef struct reading {
    uint32_t slot;
    const struct reading *outer;
} reading;

static pwj_value convert(pwj_scope *scope, pwj_value value, pwj_value_kind to, const reading *read);

static pwj_value copy_variable(pwj_scope *scope, const pwj_expression *name, pwj_value_kind to,
                               const reading *read) {
    for (const reading *r = read; r; r = r->outer)
        if (r->slot == name->slot)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                       "'%s' calls itself, and the kernel language has no recursion; write a loop",
                       name->name);
    if (scope->slots[name->slot].kind == PWJ_VALUE_NOTHING)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                   "an inner function reads '%s', which has no value here; assign it first, or "
                   "give the function the parameter %s=%s",
                   name->name, name->name, name->name);
    return convert(scope, pwj_look_up(scope, name), to, &(reading){name->slot, read});
}

static pwj_value convert(pwj_scope *scope, pwj_value value, pwj_value_kind to,
                         const reading *read) {
    if (!pwj_has_items(value))
        return value;
    const pwj_value_kind from = to == PWJ_VALUE_INNER ? PWJ_VALUE_LENT : PWJ_VALUE_INNER;
    const bool changes = value.kind == from && value.items[0].function->outer == scope->definition;
    const pwj_expressions names =
        changes ? value.items[0].function->captures : (pwj_expressions){0};
    const uint32_t kept = value.count - (to == PWJ_VALUE_INNER ? names.count : 0);
    const uint32_t count = kept + (to == PWJ_VALUE_INNER ? 0 : names.count);
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, count);
    pwj_scope_descend(scope);
    for (uint32_t i = 0; i < count; i++)
        items[i] = i < kept ? convert(scope, value.items[i], to, read)
                            : copy_variable(scope, names.items[i - kept], to, read);
    scope->depth--;
    return hold(scope, changes ? to : value.kind, items, count);
}

pwj_value pwj_convert_functions(pwj_scope *scope, pwj_value value, pwj_value_kind to) {
    return scope->definition->is_captured_from ? convert(scope, value, to, NULL) : value;
}

void pwj_supply_held_values(pwj_value holder, pwj_value *values) {
    const pwj_definition *function = holder.items[0].function;
    const uint32_t own = function->parameters.count - function->captures.count;
    const pwj_value *next = holder.items + 1;
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        if (i < own && !function->parameters.items[i].default_value)
            continue;
        if (values[i].kind == PWJ_VALUE_NOTHING)
            values[i] = *next;
        next++;
    }
}

bool pwj_holds_varying_function(pwj_value value) {
    for (uint32_t i = 0; value.kind == PWJ_VALUE_TUPLE && i < value.count; i++)
        if (pwj_holds_varying_function(value.items[i]))
            return true;
    return value.kind >= PWJ_VALUE_INNER && !pwj_is_constant(value);
}

/* ---- functools.partial: after the function come a keyword or None, and a value, in turn ------ */

pwj_value pwj_make_partial(pwj_scope *scope, const pwj_argument *arguments, uint32_t count) {
    if (!count || arguments[0].keyword)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "partial() takes a function first");
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, 2 * (size_t)count);
    uint32_t held = 0;
    for (const pwj_argument *next = arguments; next < arguments + count; next++) {
        if (held)
            items[held++] = next->keyword ? pwj_string_value(next->keyword)
                                          : (pwj_value){.kind = PWJ_VALUE_NONE};
        items[held++] = next->value;
    }
    return hold(scope, PWJ_VALUE_PARTIAL, items, held);
}

static bool has_keyword(const pwj_argument *arguments, uint32_t count, const char *keyword) {
    for (uint32_t i = 0; i < count; i++)
        if (arguments[i].keyword && strcmp(arguments[i].keyword, keyword) == 0)
            return true;
    return false;
}

/* The call's keywords replace those that were bound. */
pwj_value pwj_call_partial(pwj_scope *scope, pwj_value partial, const pwj_argument *arguments,
                           uint32_t count) {
    pwj_argument *all = PWJ_NEW(scope->typer->arena, pwj_argument, count + partial.count / 2);
    const pwj_value *next = partial.items + 1, *end = partial.items + partial.count;
    uint32_t total = 0;
    for (; next < end && next->kind == PWJ_VALUE_NONE; next += 2)
        all[total++].value = next[1];
    for (uint32_t i = 0; i < count; i++)
        all[total++] = arguments[i];
    for (; next < end; next += 2) {
        pwj_scope_work(scope, count / 16);
        if (!has_keyword(arguments, count, next->string))
            all[total++] = (pwj_argument){next->string, next[1]};
    }
    return pwj_call_value(scope, partial.items[0], all, total);
}
