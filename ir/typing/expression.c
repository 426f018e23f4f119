#include "ir/typing/typer.h"

static pwj_value type_item(pwj_scope *scope, const pwj_expression *parent, uint32_t i) {
    const pwj_item *item = &parent->items.items[i];
    const pwj_value value = pwj_type_expression(scope, item->value);
    scope->offset = item->offset;
    return value;
}

static pwj_value type_number(pwj_scope *scope, const pwj_expression *literal) {
    (void)scope;
    pwj_value number = pwj_weak_constant(literal->dtype, 0);
    number.words[literal->dtype == PWJ_COMPLEX128] = literal->word;
    return number;
}

static pwj_value type_word(pwj_scope *scope, const pwj_expression *literal) {
    if (literal->name && strnlen(literal->name, PWJ_MAX_WORD_BYTES + 1) > PWJ_MAX_WORD_BYTES)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "a string may have %d bytes", PWJ_MAX_WORD_BYTES);
    return literal->name ? pwj_string_value(literal->name) : (pwj_value){.kind = PWJ_VALUE_NONE};
}

static pwj_value type_tuple(pwj_scope *scope, const pwj_expression *tuple) {
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, tuple->items.count);
    for (uint32_t i = 0; i < tuple->items.count; i++)
        items[i] = type_item(scope, tuple, i);
    return pwj_tuple(scope, items, tuple->items.count);
}

static pwj_value type_unary(pwj_scope *scope, const pwj_expression *unary) {
    const pwj_item *operand = unary->items.items;
    if (operand->sign == PWJ_TOKEN_NOT)
        return pwj_not(scope, pwj_type_condition(scope, operand->value));
    return pwj_unary(scope, operand->sign, type_item(scope, unary, 0));
}

static bool is_bitwise(pwj_token_kind sign) {
    return sign == PWJ_TOKEN_AMPERSAND || sign == PWJ_TOKEN_BAR || sign == PWJ_TOKEN_CARET;
}

/* These operators bind tighter than comparisons, so `a > 1 & a < 3` is `a > (1 & a) < 3`. */
static noreturn void ask_for_brackets(pwj_scope *scope, const pwj_item *bitwise) {
    const char *sign = pwj_token_spellings[bitwise->sign];
    scope->offset = bitwise->offset;
    PWJ_REFUSE(scope, PWJ_ERROR_SOURCE,
               "'%s' binds tighter than a comparison; put brackets around each comparison, as in "
               "(a > 1) %s (a < 3), or around the '%s' and its operands",
               sign, sign, sign);
}

/* Beside a comparison, a bool that meets a number shows a missing bracket: `mask & a < 3`. */
static pwj_value type_operators(pwj_scope *scope, const pwj_expression *list, bool is_compared) {
    pwj_value result = type_item(scope, list, 0);
    for (uint32_t i = 1; i < list->items.count; i++) {
        const pwj_item *item = &list->items.items[i];
        const pwj_value right = type_item(scope, list, i);
        if (is_compared && is_bitwise(item->sign) &&
            (result.dtype == PWJ_BOOL) != (right.dtype == PWJ_BOOL))
            ask_for_brackets(scope, item);
        result = pwj_binary(scope, item->sign, result, right);
    }
    return result;
}

static pwj_value type_binary(pwj_scope *scope, const pwj_expression *list) {
    return type_operators(scope, list, false);
}

static pwj_value type_compared(pwj_scope *scope, const pwj_expression *list, uint32_t i) {
    const pwj_expression *side = list->items.items[i].value;
    if (side->kind != PWJ_EXPRESSION_BINARY || side->is_bracketed)
        return type_item(scope, list, i);
    const pwj_item *loosest = &side->items.items[side->items.count - 1];
    if (is_bitwise(loosest->sign) && i > 0 && i + 1 < list->items.count)
        ask_for_brackets(scope, loosest);
    const pwj_value value = type_operators(scope, side, true);
    scope->offset = list->items.items[i].offset;
    return value;
}

static pwj_value type_comparison(pwj_scope *scope, const pwj_expression *list) {
    pwj_value left = type_compared(scope, list, 0);
    pwj_value all = pwj_bool_value(true);
    for (uint32_t i = 1; i < list->items.count && !pwj_is_known(all, false); i++) {
        const pwj_ref branch = pwj_open_branch(scope, all);
        pwj_value right = type_compared(scope, list, i);
        pwj_close_branch(scope, branch);
        right = pwj_escape(scope, branch, right);
        const pwj_value links[] = {all, pwj_binary(scope, list->items.items[i].sign, left, right)};
        all = pwj_keep_shapes(scope, pwj_and(scope, links[0], links[1]), links, 2);
        left = right;
    }
    return all;
}

typedef struct choice {
    pwj_value taken, value;
} choice;

/* Each lane gets the value of the first choice that it takes, or else of the last. */
static pwj_value join_choices(pwj_scope *scope, const choice *choices, uint32_t count) {
    pwj_value result = {.kind = PWJ_VALUE_NOTHING};
    while (count--)
        result = pwj_join(scope, choices[count].taken, choices[count].value, result);
    if (result.kind == PWJ_VALUE_CONFLICT)
        PWJ_REFUSE(
            scope, PWJ_ERROR_TYPE,
            "a condition that varies can choose only between numbers, or tuples of one length");
    return result;
}

/* `or` gives its first true operand, `and` its first false one, and either its last if there is
 * none. Where only the truth of that is wanted, the operands need no common type. */
static pwj_value type_short_circuit(pwj_scope *scope, const pwj_expression *list, bool as_truth) {
    const bool is_and = list->items.items[1].sign == PWJ_TOKEN_AND;
    PWJ_LIST(choice) choices = {0};
    bool are_bools = true;
    pwj_value pending = pwj_bool_value(true);
    for (uint32_t i = 0; i < list->items.count && !pwj_is_known(pending, false); i++) {
        const pwj_expression *operand = list->items.items[i].value;
        const pwj_ref branch = pwj_open_branch(scope, pending);
        pwj_value value = (as_truth ? pwj_type_condition : pwj_type_expression)(scope, operand);
        pwj_close_branch(scope, branch);
        value = pwj_escape(scope, branch, value);
        const pwj_value holds = pwj_truth(scope, value);
        const pwj_value passes = is_and ? holds : pwj_not(scope, holds);
        if (!pwj_is_known(passes, true) || i + 1 == list->items.count) {
            PWJ_PUSH(scope->typer->arena, choices, ((choice){pwj_not(scope, passes), value}));
            are_bools &= value.kind == PWJ_VALUE_NUMBER && value.dtype == PWJ_BOOL;
        }
        pending = pwj_and(scope, pending, passes);
    }
    scope->offset = list->offset;
    if (!are_bools)
        return join_choices(scope, choices.items, choices.count);
    pwj_value result = is_and ? pending : pwj_not(scope, pending);
    for (uint32_t i = 0; i < choices.count; i++)
        result = pwj_keep_shapes(scope, result, &choices.items[i].value, 1);
    return result;
}

static pwj_value type_logical(pwj_scope *scope, const pwj_expression *list) {
    return type_short_circuit(scope, list, false);
}

pwj_value pwj_type_condition(pwj_scope *scope, const pwj_expression *test) {
    if (test->kind != PWJ_EXPRESSION_LOGICAL) {
        const pwj_value value = pwj_type_expression(scope, test);
        scope->offset = test->offset;
        return pwj_truth(scope, value);
    }
    pwj_scope_descend(scope);
    const pwj_value holds = type_short_circuit(scope, test, true);
    scope->depth--;
    return holds;
}

static pwj_value type_conditional(pwj_scope *scope, const pwj_expression *list) {
    const uint32_t count = list->items.count;
    PWJ_LIST(choice) choices = {0};
    pwj_value pending = pwj_bool_value(true);
    for (uint32_t i = 0; i < count && !pwj_is_known(pending, false); i += 2) {
        const pwj_value taken =
            i + 1 < count ? pwj_guarded_test(scope, pending, list->items.items[i + 1].value, true)
                          : pending;
        if (pwj_is_known(taken, false))
            continue;
        const pwj_ref branch = pwj_open_branch(scope, taken);
        pwj_value value = type_item(scope, list, i);
        pwj_close_branch(scope, branch);
        value = pwj_escape(scope, branch, value);
        PWJ_PUSH(scope->typer->arena, choices, ((choice){taken, value}));
        pending = pwj_and(scope, pending, pwj_not(scope, taken));
    }
    scope->offset = list->offset;
    return join_choices(scope, choices.items, choices.count);
}

pwj_value pwj_type_callee(pwj_scope *scope, const pwj_expression *call, pwj_value *self) {
    const pwj_expression *callee = call->items.items[0].value;
    if (callee->kind != PWJ_EXPRESSION_ATTRIBUTE)
        return type_item(scope, call, 0);
    const pwj_value object = type_item(scope, callee, 0);
    scope->offset = callee->offset;
    if (object.kind == PWJ_VALUE_NUMBER) {
        const pwj_value method = pwj_look_up_method(scope, callee->name);
        if (method.kind != PWJ_VALUE_NOTHING) {
            *self = object;
            return method;
        }
    }
    return pwj_attribute(scope, object, callee->name);
}

/* The language's own functions read a tuple on the spot. Any other might read it twice. */
static bool reads_on_the_spot(pwj_value callee) {
    return callee.kind == PWJ_VALUE_BUILTIN
               ? callee.builtin->call_as_written != pwj_make_partial
               : callee.kind == PWJ_VALUE_FUNCTION && callee.function->in_library;
}

static pwj_value type_call(pwj_scope *scope, const pwj_expression *call) {
    pwj_arena *arena = scope->typer->arena;
    PWJ_LIST(pwj_argument) arguments = {0};
    pwj_value value = {0};
    const pwj_value callee = pwj_type_callee(scope, call, &value);
    if (value.kind != PWJ_VALUE_NOTHING)
        PWJ_PUSH(arena, arguments, ((pwj_argument){NULL, value}));
    for (uint32_t i = 1; i < call->items.count; i++) {
        const pwj_item *item = &call->items.items[i];
        value = (item->sign || reads_on_the_spot(callee) ? pwj_type_iterable
                                                         : pwj_type_expression)(scope, item->value);
        scope->offset = item->offset;
        const uint32_t count = item->sign ? pwj_expect_tuple(scope, value, "*").count : 1;
        pwj_scope_work(scope, count - !item->sign);
        for (uint32_t n = 0; n < count; n++)
            PWJ_PUSH(arena, arguments,
                     ((pwj_argument){item->keyword, item->sign ? value.items[n] : value}));
    }
    scope->offset = call->offset;
    return pwj_call_value(scope, callee, arguments.items, arguments.count);
}

static pwj_value type_attribute(pwj_scope *scope, const pwj_expression *attribute) {
    const pwj_value object = type_item(scope, attribute, 0);
    scope->offset = attribute->offset;
    return pwj_attribute(scope, object, attribute->name);
}

pwj_value pwj_refuse_iterator(const pwj_scope *scope, pwj_value value) {
    if (value.flags & PWJ_VALUE_ITERATOR)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "an iterator can be read only once, so a kernel cannot keep one; write "
                   "tuple(...) around it");
    return value;
}

static pwj_value type_any(pwj_scope *scope, const pwj_expression *expression, bool is_iterated) {
    /* A table, so that each level of nesting takes the stack of one kind of expression alone. */
    static pwj_value (*const typers[])(pwj_scope *, const pwj_expression *) = {
        [PWJ_EXPRESSION_NUMBER] = type_number,
        [PWJ_EXPRESSION_STRING] = type_word,
        [PWJ_EXPRESSION_NONE] = type_word,
        [PWJ_EXPRESSION_NAME] = pwj_look_up,
        [PWJ_EXPRESSION_TUPLE] = type_tuple,
        [PWJ_EXPRESSION_UNARY] = type_unary,
        [PWJ_EXPRESSION_BINARY] = type_binary,
        [PWJ_EXPRESSION_COMPARISON] = type_comparison,
        [PWJ_EXPRESSION_LOGICAL] = type_logical,
        [PWJ_EXPRESSION_CONDITIONAL] = type_conditional,
        [PWJ_EXPRESSION_CALL] = type_call,
        [PWJ_EXPRESSION_ATTRIBUTE] = type_attribute,
        [PWJ_EXPRESSION_SUBSCRIPT] = pwj_type_subscript,
        [PWJ_EXPRESSION_FUNCTION] = pwj_type_inner_function,
        [PWJ_EXPRESSION_COMPREHENSION] = pwj_type_comprehension,
        [PWJ_EXPRESSION_GENERATOR] = pwj_type_comprehension,
    };
    scope->offset = expression->offset;
    pwj_scope_descend(scope);
    pwj_value value = typers[expression->kind](scope, expression);
    scope->depth--;
    if (!is_iterated)
        pwj_refuse_iterator(scope, value);
    value.flags &= (uint8_t)~PWJ_VALUE_ITERATOR;
    return value;
}

pwj_value pwj_type_expression(pwj_scope *scope, const pwj_expression *expression) {
    return type_any(scope, expression, false);
}

pwj_value pwj_type_iterable(pwj_scope *scope, const pwj_expression *expression) {
    return type_any(scope, expression, true);
}
