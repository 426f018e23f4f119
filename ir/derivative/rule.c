/* A function's @derivative, applied to one call. The rule is typed as any function is, on the
 * arguments that the callee's body had, and is then unfolded onto the tape. */
#include "ir/derivative/derivative.h"

/* Hands out, or takes in, the numbers that vary in a list of values, in a graph's order. */
typedef struct cursor {
    const pwj_value *from;
    const pwj_shape_id *shapes; /* that the numbers in `from` are to have; may be NULL */
    pwj_value *to;
    uint32_t count;
} cursor;

static pwj_value next_argument(pwj_scope *scope, pwj_value number, void *state) {
    cursor *c = state;
    if (!number.ref)
        return number;
    pwj_value argument =
        pwj_broadcast_value(scope, c->from[c->count], c->shapes ? c->shapes[c->count] : 0);
    c->count++;
    argument.category = number.category;
    return argument;
}

static pwj_value note_varying(pwj_scope *scope, pwj_value number, void *state) {
    (void)scope;
    cursor *c = state;
    if (number.ref)
        c->to[c->count++] = number;
    return number;
}

static pwj_value result_at(pwj_scope *scope, pwj_value number, void *state) {
    const cursor *c = state;
    if (!number.ref)
        return number;
    return pwj_broadcast_value(scope, c->from[number.ref - 1],
                               c->shapes ? c->shapes[number.ref - 1] : 0);
}

static pwj_value gradient_at(pwj_scope *scope, pwj_value number, void *state) {
    return number.ref ? result_at(scope, number, state) : pwj_zero_value(number.dtype);
}

typedef struct application {
    pwj_scope *scope;
    const pwj_definition *function, *rule;
    const bool *needed;
    pwj_value *gradients;
    uint32_t count; /* of the callee's parameters so far */
} application;

/* What the rule returns. */
static pwj_value run_rule(pwj_tape *tape, const pwj_instance *callee, const pwj_definition *rule,
                          const pwj_value *arguments, const pwj_value *result_gradients,
                          pwj_value guard) {
    pwj_scope *scope = tape->scope;
    pwj_typer *typer = scope->typer;
    const pwj_graph graph = typer->callees.items[callee->callee];
    const uint32_t count = callee->function->parameters.count;
    pwj_value *seen = PWJ_NEW(typer->arena, pwj_value, count);
    cursor source = {.from = arguments, .shapes = callee->parameter_shapes};
    for (uint32_t i = 0; i < count; i++)
        seen[i] = pwj_map_numbers(scope, callee->arguments[i], next_argument, &source);

    pwj_value *values = PWJ_NEW(typer->arena, pwj_value, rule->parameters.count);
    values[0] =
        pwj_map_numbers(scope, callee->result, gradient_at,
                        &(cursor){.from = result_gradients, .shapes = callee->result_shapes});
    for (uint32_t i = 1; i < rule->parameters.count; i++)
        values[i] = seen[pwj_parameter_named(callee->function, rule->parameters.items[i].name)];
    const pwj_instance *typed =
        pwj_instantiate(scope, rule, callee->rules, values, graph.has_shapes);

    cursor varying = {
        .to = PWJ_NEW(typer->arena, pwj_value, (size_t)graph.parameter_count + graph.result_count)};
    for (uint32_t i = 0; i < rule->parameters.count; i++)
        pwj_map_numbers(scope, values[i], note_varying, &varying);
    const uint32_t offset = scope->offset;
    const pwj_value *results =
        pwj_unfold(tape, typer->callees.items[typed->callee], varying.to, guard);
    scope->offset = offset;
    return pwj_map_numbers(scope, typed->result, result_at,
                           &(cursor){.from = results, .shapes = typed->result_shapes});
}

static noreturn void refuse_rule(const application *a, const char *problem, const char *name) {
    if (!a->rule->in_library)
        a->scope->offset = a->rule->place.offset;
    PWJ_REFUSE(a->scope, PWJ_ERROR_TYPE, "the derivative of '%s' must return %s '%s'",
               a->function->name, problem, name);
}

/* Matches what the rule gives for one parameter with the numbers in its argument. */
static void take(application *a, const char *name, pwj_value argument, pwj_value gradient) {
    const bool is_missing = gradient.kind == PWJ_VALUE_NONE;
    if (argument.kind == PWJ_VALUE_TUPLE && !pwj_is_constant(argument)) {
        if (!is_missing && (gradient.kind != PWJ_VALUE_TUPLE || gradient.count != argument.count))
            refuse_rule(a, "a tuple as long as", name);
        for (uint32_t i = 0; i < argument.count; i++)
            take(a, name, argument.items[i], is_missing ? gradient : gradient.items[i]);
    } else if (argument.ref) {
        if (is_missing && a->needed[a->count])
            PWJ_REFUSE(a->scope, PWJ_ERROR_DERIVATIVE,
                       "'%s' has no derivative with respect to '%s'", a->function->name, name);
        if (!is_missing && gradient.kind != PWJ_VALUE_NUMBER)
            refuse_rule(a, "a number or None for", name);
        a->gradients[a->count++] = gradient;
    }
}

const pwj_value *pwj_apply_rule(pwj_tape *tape, uint32_t callee, const pwj_value *arguments,
                                const bool *needed, const pwj_value *result_gradients,
                                pwj_value guard) {
    pwj_typer *typer = tape->scope->typer;
    const pwj_instance *instance = typer->instances.items[callee];
    const pwj_definition *function = instance->function;
    const pwj_definition *rule =
        function->in_library ? pwj_library_rule(&typer->library, function) : function->rule;
    if (!rule)
        PWJ_REFUSE(tape->scope, PWJ_ERROR_DERIVATIVE,
                   "'%s' has no derivative; call it from a function that has a @derivative",
                   function->name);
    application a = {tape->scope,
                     function,
                     rule,
                     needed,
                     PWJ_NEW(typer->arena, pwj_value, typer->callees.items[callee].parameter_count),
                     0};

    const pwj_value returned = run_rule(tape, instance, rule, arguments, result_gradients, guard);
    const uint32_t named = rule->parameters.count - 1;
    const pwj_value list = returned.kind == PWJ_VALUE_TUPLE && named > 1
                               ? returned
                               : pwj_tuple(tape->scope, &returned, 1);
    if (list.count > named)
        refuse_rule(&a, "at most one gradient for each parameter after",
                    rule->parameters.items[0].name);
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        const char *name = function->parameters.items[i].name;
        const uint32_t at = pwj_parameter_named(rule, name);
        take(&a, name, instance->arguments[i],
             at <= list.count ? list.items[at - 1] : (pwj_value){.kind = PWJ_VALUE_NONE});
    }
    return a.gradients;
}
