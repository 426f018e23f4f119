/* Statements. Each arm of a branch is typed from the same variables, and its assignments are then
 * undone and kept aside; after the last arm, each variable that any arm assigned is joined.
 *
 * Once some lanes have returned or left a loop's round, the statements that follow go in a branch
 * of their own on the lanes that are still live. Such branches follow one another rather than nest,
 * so a long run of early returns is no deeper than one. */
#include "ir/typing/typer.h"

typedef enum ending { ENDING_FALLS_THROUGH, ENDING_LEAVES_ROUND, ENDING_RETURNS } ending;

typedef struct arm {
    pwj_value taken;
    pwj_ref branch;
    uint32_t trail_count;
    ending ending;
    PWJ_LIST(pwj_binding) changes;
} arm;

static void begin_arm(pwj_scope *scope, arm *begun, pwj_value taken) {
    *begun = (arm){
        .taken = taken, .branch = pwj_open_branch(scope, taken), .trail_count = scope->trail.count};
}

static void end_arm(pwj_scope *scope, arm *ended) {
    pwj_close_branch(scope, ended->branch);
    if (pwj_is_known(pwj_control_value(scope, PWJ_CONTROL_RETURNED), true))
        ended->ending = ENDING_RETURNS;
    else if (pwj_is_known(pwj_control_value(scope, PWJ_CONTROL_LIVE), false))
        ended->ending = ENDING_LEAVES_ROUND;
    scope->visit++;
    for (uint32_t i = ended->trail_count; i < scope->trail.count; i++) {
        const uint32_t slot = scope->trail.items[i].slot;
        if (!pwj_first_visit(scope, slot))
            continue;
        const pwj_binding change = {slot, pwj_escape(scope, ended->branch, scope->slots[slot])};
        PWJ_PUSH(scope->typer->arena, ended->changes, change);
    }
    pwj_undo_assignments(scope, ended->trail_count);
}

/* A slot's value at the end of an arm, as far as what follows can care. */
static pwj_value as_it_matters(const pwj_scope *scope, ending how, uint32_t slot) {
    pwj_value value = scope->slots[slot];
    if (how == ENDING_FALLS_THROUGH || slot >= scope->definition->locals.count)
        return value;
    if (how == ENDING_RETURNS)
        return (pwj_value){.kind = PWJ_VALUE_NOTHING};
    if (value.flags & PWJ_VALUE_UNSET_HERE)
        value.flags = PWJ_VALUE_UNSET_IF_LEFT;
    return value;
}

/* A join would give a control flag the condition's shape, and it would no longer be a constant. */
static bool is_settled_flag(const pwj_scope *scope, pwj_binding so_far, pwj_value own) {
    return so_far.slot >= scope->definition->locals.count &&
           so_far.slot != pwj_control_slot(scope, PWJ_CONTROL_RESULT) && pwj_is_constant(own) &&
           pwj_is_constant(so_far.value) && pwj_values_alike(own, so_far.value);
}

/* Every lane takes just one of the arms. */
static void join_arms(pwj_scope *scope, const arm *arms, uint32_t count) {
    PWJ_LIST(pwj_binding) joined = {0};
    bool exits_are_unlikely = true;
    scope->visit++;
    for (const arm *next = arms; next < arms + count; next++)
        for (uint32_t i = 0; i < next->changes.count; i++)
            if (pwj_first_visit(scope, next->changes.items[i].slot))
                PWJ_PUSH(scope->typer->arena, joined,
                         ((pwj_binding){.slot = next->changes.items[i].slot}));

    while (count--) {
        const arm *next = &arms[count];
        const uint32_t trail_count = scope->trail.count;
        for (uint32_t i = 0; i < next->changes.count; i++)
            pwj_assign(scope, next->changes.items[i].slot, next->changes.items[i].value);
        for (uint32_t i = 0; i < joined.count; i++) {
            pwj_binding *so_far = &joined.items[i];
            const pwj_value own = as_it_matters(scope, next->ending, so_far->slot);
            if (!is_settled_flag(scope, *so_far, own))
                so_far->value = pwj_join(scope, next->taken, own, so_far->value);
        }
        const pwj_value live = pwj_control_value(scope, PWJ_CONTROL_LIVE);
        exits_are_unlikely &= pwj_is_known(live, true) || (live.flags & PWJ_VALUE_LIKELY) ||
                              (next->taken.flags & PWJ_VALUE_UNLIKELY);
        pwj_undo_assignments(scope, trail_count);
    }
    for (uint32_t i = 0; i < joined.count; i++) {
        pwj_value value = joined.items[i].value;
        if (joined.items[i].slot == pwj_control_slot(scope, PWJ_CONTROL_LIVE))
            value.flags = exits_are_unlikely && value.ref ? PWJ_VALUE_LIKELY : 0;
        pwj_assign(scope, joined.items[i].slot, value);
    }
}

static void type_if(pwj_scope *scope, const pwj_statement *statement) {
    arm *arms = NULL;
    uint32_t arm_count = 0;
    pwj_value pending = pwj_bool_value(true);
    for (uint32_t i = 0; i < statement->clauses.count && !pwj_is_known(pending, false); i++) {
        const pwj_clause *clause = &statement->clauses.items[i];
        const pwj_value taken =
            clause->condition ? pwj_guarded_test(scope, pending, clause->condition, true) : pending;
        if (pwj_is_known(taken, false))
            continue;
        if (pwj_is_known(taken, true)) {
            pwj_type_block(scope, &clause->body, NULL, NULL);
            return;
        }
        if (!arms)
            arms = PWJ_NEW(scope->typer->arena, arm, statement->clauses.count);
        begin_arm(scope, &arms[arm_count], taken);
        pwj_type_block(scope, &clause->body, NULL, NULL);
        end_arm(scope, &arms[arm_count++]);
        pending = pwj_and(scope, pending, pwj_not(scope, taken));
    }
    scope->offset = statement->offset;
    join_arms(scope, arms, arm_count);
}

void pwj_assign_target(pwj_scope *scope, const pwj_expression *target, const pwj_value *value) {
    if (target->kind == PWJ_EXPRESSION_NAME) {
        pwj_assign(scope, target->slot, *value);
        return;
    }
    scope->offset = target->offset;
    if (value->kind != PWJ_VALUE_TUPLE)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "%s cannot be unpacked%s", pwj_value_description(*value),
                   value->ref ? "; for the rows of an array, write x[0], x[1] and so on" : "");
    if (value->count != target->items.count)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "%u values cannot be unpacked into %u names",
                   value->count, target->items.count);
    for (uint32_t i = 0; i < value->count; i++)
        pwj_assign_target(scope, target->items.items[i].value, &value->items[i]);
}

static void type_assignment(pwj_scope *scope, const pwj_statement *statement) {
    const pwj_expression *first = statement->targets.items[0];
    const bool unpacks = statement->targets.count == 1 && first->kind == PWJ_EXPRESSION_TUPLE;
    const pwj_value value =
        (unpacks ? pwj_type_iterable : pwj_type_expression)(scope, statement->value);
    for (uint32_t i = 0; i < statement->targets.count; i++)
        pwj_assign_target(scope, statement->targets.items[i], &value);
}

static void type_assert(pwj_scope *scope, const pwj_statement *statement) {
    const pwj_value holds = pwj_guarded_test(scope, pwj_bool_value(true), statement->value, true);
    if (holds.ref)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "an assert's condition must be known at compile time, as a dtype or a rank is; "
                   "check extents and values before the call");
    if (pwj_is_known(holds, true))
        return;
    const pwj_value message =
        statement->message ? pwj_type_expression(scope, statement->message) : holds;
    scope->offset = statement->offset;
    PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "%s",
               message.kind == PWJ_VALUE_STRING ? message.string : "this assert fails");
}

static noreturn void type_raise(const pwj_scope *scope, const pwj_statement *statement) {
    if (scope->builder.region)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "a kernel cannot raise on a condition that is known only at run time; check "
                   "before the call, or bind what it tests with constants=");
    PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "the kernel raises%.300s", statement->message->name);
}

static void type_return(pwj_scope *scope, const pwj_statement *statement) {
    const pwj_value result = pwj_type_expression(scope, statement->value);
    pwj_assign_control(scope, PWJ_CONTROL_RESULT,
                       pwj_convert_functions(scope, result, PWJ_VALUE_CLOSURE));
}

/* Sets the control slots up to and including `last` as for a lane that is leaving, or staying. */
static void set_controls(pwj_scope *scope, pwj_control last, bool leaving) {
    for (pwj_control control = PWJ_CONTROL_LIVE; control <= last; control++)
        pwj_assign_control(scope, control,
                           pwj_bool_value(leaving != (control == PWJ_CONTROL_LIVE)));
}

static void type_statement(pwj_scope *scope, const pwj_statement *statement) {
    scope->offset = statement->offset;
    pwj_scope_descend(scope);
    switch (statement->kind) {
    case PWJ_STATEMENT_ASSIGN:
        type_assignment(scope, statement);
        break;
    case PWJ_STATEMENT_IF:
        type_if(scope, statement);
        break;
    case PWJ_STATEMENT_WHILE:
    case PWJ_STATEMENT_FOR:
        pwj_type_loop(scope, statement);
        break;
    case PWJ_STATEMENT_BREAK:
    case PWJ_STATEMENT_CONTINUE:
        scope->round_was_left = true;
        set_controls(
            scope, statement->kind == PWJ_STATEMENT_BREAK ? PWJ_CONTROL_STOPPED : PWJ_CONTROL_LIVE,
            true);
        break;
    case PWJ_STATEMENT_RETURN:
        type_return(scope, statement);
        set_controls(scope, PWJ_CONTROL_RETURNED, true);
        break;
    case PWJ_STATEMENT_ASSERT:
        type_assert(scope, statement);
        break;
    case PWJ_STATEMENT_RAISE:
        type_raise(scope, statement);
    }
    scope->depth--;
    scope->offset = statement->offset;
}

/* Begins the arm of the live lanes, beside that of the lanes that have left and so do nothing. */
static arm *begin_live_arm(pwj_scope *scope, pwj_value live) {
    arm *arms = PWJ_NEW(scope->typer->arena, arm, 2);
    arms[1] = (arm){.taken = pwj_not(scope, live), .trail_count = scope->trail.count};
    set_controls(scope, scope->round_was_left ? PWJ_CONTROL_LIVE : PWJ_CONTROL_RETURNED, true);
    end_arm(scope, &arms[1]);
    begin_arm(scope, &arms[0], live);
    set_controls(scope, PWJ_CONTROL_RETURNED, false);
    pwj_assign_control(scope, PWJ_CONTROL_RESULT, (pwj_value){.kind = PWJ_VALUE_NOTHING});
    return arms;
}

void pwj_type_block(pwj_scope *scope, const pwj_block *block, const pwj_expression *target,
                    const pwj_value *value) {
    for (uint32_t i = 0; i < block->count || target; target = NULL) {
        const pwj_value live = pwj_control_value(scope, PWJ_CONTROL_LIVE);
        if (pwj_is_known(live, false))
            return;
        arm *arms = live.ref ? begin_live_arm(scope, live) : NULL;
        if (target)
            pwj_assign_target(scope, target, value);
        while (i < block->count && pwj_is_known(pwj_control_value(scope, PWJ_CONTROL_LIVE), true))
            type_statement(scope, block->items[i++]);
        if (arms) {
            end_arm(scope, &arms[0]);
            join_arms(scope, arms, 2);
        }
        if (pwj_control_value(scope, PWJ_CONTROL_RESULT).kind == PWJ_VALUE_CONFLICT)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
                       "the returns of '%s' differ in length or in kind of value",
                       scope->definition->name);
    }
}

pwj_value pwj_type_body(pwj_scope *scope) {
    const pwj_definition *function = scope->definition;
    for (uint32_t slot = function->parameters.count; slot < function->locals.count; slot++)
        scope->slots[slot].flags = PWJ_VALUE_UNSET_HERE;
    for (pwj_control control = PWJ_CONTROL_LIVE; control <= PWJ_CONTROL_RETURNED; control++)
        scope->slots[pwj_control_slot(scope, control)] =
            pwj_bool_value(control == PWJ_CONTROL_LIVE);
    pwj_type_block(scope, &function->body, NULL, NULL);

    const pwj_value result = pwj_control_value(scope, PWJ_CONTROL_RESULT);
    scope->offset = function->place.offset;
    if (result.kind == PWJ_VALUE_NOTHING)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'%s' never returns a value", function->name);
    if (!pwj_is_known(pwj_control_value(scope, PWJ_CONTROL_LIVE), false))
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'%s' may reach its end without a return",
                   function->name);
    return result;
}
