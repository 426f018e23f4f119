#include "ir/typing/typer.h"

#include "base/stack.h"

enum {
    /* Nesting adds up through calls, and the library needs some levels of its own. */
    DEEPEST = 5 * PWJ_MAX_NESTING,
    /* Bounds on what any text can make the typer do, well above a kernel of PWJ_MAX_NODES. */
    MOST_STEPS = 12 * PWJ_MAX_NODES,
    MOST_DRAFT_NODES = 3 * PWJ_MAX_NODES,
    MOST_BYTES = 256 << 20,
};

pwj_scope *pwj_scope_new(pwj_typer *typer, const pwj_scope *caller,
                         const pwj_definition *definition) {
    const pwj_semantics *semantics = &typer->kernel->source->semantics;
    const uint32_t slot_count = definition->locals.count + PWJ_CONTROL_COUNT;
    pwj_scope *scope = PWJ_NEW(typer->arena, pwj_scope, 1);
    *scope = (pwj_scope){
        .typer = typer,
        .caller = caller,
        .definition = definition,
        .rules = caller ? caller->rules
                        : (pwj_rules){semantics->promotion, semantics->default_float, false},
        .offset = definition->place.offset,
        .depth = caller ? caller->depth : 0,
        .slots = PWJ_NEW(typer->arena, pwj_value, slot_count),
        .visits = PWJ_NEW(typer->arena, uint32_t, slot_count),
    };
    pwj_graph_start(&scope->builder, typer->arena);
    /* Only differentiation finds fault with a node after it is typed. */
    if (typer->kernel->source->derivation && !definition->in_library)
        scope->builder.origin = &scope->offset;
    return scope;
}

void pwj_scope_work(const pwj_scope *scope, uint32_t steps) {
    pwj_typer *typer = scope->typer;
    typer->steps += steps;
    if (typer->steps > MOST_STEPS || typer->arena->total > MOST_BYTES ||
        scope->builder.nodes.count > MOST_DRAFT_NODES)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "the kernel grows past %d nodes as it is expanded",
                   PWJ_MAX_NODES);
}

void pwj_scope_descend(pwj_scope *scope) {
    if (++scope->depth > DEEPEST)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "more than %d levels of nesting, counting through calls",
                   PWJ_MAX_NESTING);
    if (pwj_stack_is_short(scope->depth))
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "this much nesting needs a thread with a larger stack");
    pwj_scope_step(scope);
}

void pwj_assign(pwj_scope *scope, uint32_t slot, pwj_value value) {
    pwj_scope_step(scope);
    PWJ_PUSH(scope->typer->arena, scope->trail, ((pwj_binding){slot, scope->slots[slot]}));
    scope->slots[slot] = value;
}

void pwj_assign_control(pwj_scope *scope, pwj_control control, pwj_value value) {
    pwj_assign(scope, pwj_control_slot(scope, control), value);
}

void pwj_undo_assignments(pwj_scope *scope, uint32_t trail_count) {
    while (scope->trail.count > trail_count) {
        const pwj_binding *replaced = &scope->trail.items[--scope->trail.count];
        scope->slots[replaced->slot] = replaced->value;
    }
}

bool pwj_first_visit(pwj_scope *scope, uint32_t slot) {
    const bool first = scope->visits[slot] != scope->visit;
    scope->visits[slot] = scope->visit;
    return first;
}

static pwj_place place_of(const pwj_scope *scope) {
    return (pwj_place){scope->definition->place.text, scope->offset};
}

noreturn void pwj_scope_unwind(const pwj_scope *scope, pwj_status status) {
    /* A user's call can give the library a wrong type or value, but never wrong source. */
    if (scope->definition->in_library && status == PWJ_ERROR_SOURCE)
        pwj_error_set("%s (in the op library, %s:%d)", pwj_error_message(),
                      place_of(scope).text->name, pwj_place_line(place_of(scope)));
    while (scope->definition->in_library && scope->caller)
        scope = scope->caller;
    pwj_error_locate(place_of(scope));
    pwj_arena_unwind(scope->typer->arena, status);
}
