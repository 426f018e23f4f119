/* Which variable a name stands for. As in Python, a name that a function assigns anywhere is local
 * throughout its body, and inner functions see it. Here `g` gets a second parameter, `s`:
 *
 *     def f(x, s):
 *         g = lambda t: t * s
 *         return [g(c) for c in (x, 2)]
 *
 * A comprehension's variable, as `c` is, has a slot of its own among its function's locals. */
#include "ir/syntax/parser.h"

enum { MOST_CAPTURES = UINT16_MAX };

pwj_namespace *pwj_namespace_new(pwj_parser *parser, pwj_definition *function) {
    pwj_namespace *space = PWJ_NEW(parser->arena, pwj_namespace, 1);
    *space = (pwj_namespace){
        .outer = parser->space,
        .function = function ? function : parser->space->function,
        .is_comprehension = !function,
        .stores = function ? &function->stores : PWJ_NEW(parser->arena, pwj_expressions, 1),
    };
    PWJ_PUSH(parser->arena, parser->spaces, space);
    return space;
}

bool pwj_declare(pwj_parser *parser, pwj_namespace *space, const char *name) {
    if (pwj_names_get(&space->slots, name))
        return false;
    uint32_t *slot = PWJ_NEW(parser->arena, uint32_t, 1);
    *slot = space->function->locals.count;
    pwj_names_set(parser->arena, &space->slots, name, slot);
    PWJ_PUSH(parser->arena, space->function->locals, name);
    return true;
}

pwj_expression *pwj_mention_name(pwj_parser *parser, const char *name, uint32_t offset) {
    pwj_expression *mention = pwj_expression_new(parser, PWJ_EXPRESSION_NAME, offset);
    mention->name = name;
    PWJ_PUSH(parser->arena, parser->mentions,
             ((pwj_mention){mention, parser->token->kind, parser->space}));
    return mention;
}

void pwj_record_stores(pwj_parser *parser, pwj_expression *target) {
    if (target->kind == PWJ_EXPRESSION_NAME) {
        PWJ_PUSH(parser->arena, *parser->space->stores, target);
        return;
    }
    if (target->kind != PWJ_EXPRESSION_TUPLE)
        PWJ_REFUSE_SYNTAX(parser, target->offset,
                          "only a name or a tuple of names can be assigned to; in place of "
                          "y[mask] = v, write y = where(mask, v, y)");
    for (uint32_t i = 0; i < target->items.count; i++)
        pwj_record_stores(parser, target->items.items[i].value);
}

/* Makes a variable from outside a parameter of the innermost function. Passing it is a mention in
 * the namespace around that function, which comes here in its turn. */
static bool capture(pwj_parser *parser, pwj_mention mention) {
    const char *name = mention.name->name;
    pwj_namespace *inner = NULL, *space = mention.space;
    for (; space && !pwj_names_get(&space->stored, name) && !pwj_names_get(&space->slots, name);
         space = space->outer)
        if (!inner && !space->is_comprehension)
            inner = space;
    if (!space || !inner)
        return false;
    pwj_definition *function = inner->function;
    pwj_declare(parser, inner, name);
    PWJ_PUSH(parser->arena, function->parameters, ((pwj_parameter){.name = name}));
    parser->space = inner->outer;
    parser->space->function->is_captured_from = true;
    pwj_expression *outside = pwj_mention_name(parser, name, mention.name->offset);
    PWJ_PUSH(parser->arena, function->captures, outside);
    return true;
}

static void find_captures(pwj_parser *parser, uint32_t first_mention) {
    for (uint32_t i = 0; i < parser->spaces.count; i++) {
        pwj_namespace *space = parser->spaces.items[i];
        for (uint32_t j = 0; j < space->stores->count; j++)
            pwj_names_set(parser->arena, &space->stored, space->stores->items[j]->name, space);
    }
    for (uint32_t i = first_mention, count = 0; i < parser->mentions.count; i++) {
        const pwj_mention mention = parser->mentions.items[i];
        if (capture(parser, mention) && ++count > MOST_CAPTURES)
            PWJ_RAISE_AT(parser->arena, ((pwj_place){parser->text, mention.name->offset}),
                         PWJ_ERROR_LIMIT, "inner functions may read %d variables from outside",
                         MOST_CAPTURES);
    }
}

void pwj_resolve_names(pwj_parser *parser, uint32_t first_mention) {
    if (parser->spaces.count > 1)
        find_captures(parser, first_mention);
    for (uint32_t i = 0; i < parser->spaces.count; i++) {
        pwj_namespace *space = parser->spaces.items[i];
        for (uint32_t j = 0; j < space->stores->count; j++)
            pwj_declare(parser, space, space->stores->items[j]->name);
    }
    for (uint32_t i = first_mention; i < parser->mentions.count; i++) {
        const pwj_mention mention = parser->mentions.items[i];
        const uint32_t *slot = NULL;
        for (const pwj_namespace *space = mention.space; space && !slot; space = space->outer)
            slot = pwj_names_get(&space->slots, mention.name->name);
        if (slot)
            mention.name->slot = *slot;
    }
    parser->space = NULL;
    parser->spaces.count = 0;
}
