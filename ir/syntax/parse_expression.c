/* Expressions, by precedence climbing. */
#include "ir/syntax/parser.h"

typedef enum precedence {
    NOT_AN_OPERATOR,
    OR,
    AND,
    NOT,
    COMPARISON,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    SHIFT,
    SUM,
    PRODUCT,
    SIGN,
    POWER,
} precedence;

static const precedence infix[PWJ_TOKEN_COUNT] = {
    [PWJ_TOKEN_OR] = OR,
    [PWJ_TOKEN_AND] = AND,
    [PWJ_TOKEN_EQUAL] = COMPARISON,
    [PWJ_TOKEN_NOT_EQUAL] = COMPARISON,
    [PWJ_TOKEN_LESS] = COMPARISON,
    [PWJ_TOKEN_LESS_EQUAL] = COMPARISON,
    [PWJ_TOKEN_GREATER] = COMPARISON,
    [PWJ_TOKEN_GREATER_EQUAL] = COMPARISON,
    [PWJ_TOKEN_IS] = COMPARISON,
    [PWJ_TOKEN_IN] = COMPARISON,
    [PWJ_TOKEN_NOT] = COMPARISON, /* of `not in` */
    [PWJ_TOKEN_BAR] = BIT_OR,
    [PWJ_TOKEN_CARET] = BIT_XOR,
    [PWJ_TOKEN_AMPERSAND] = BIT_AND,
    [PWJ_TOKEN_SHIFT_LEFT] = SHIFT,
    [PWJ_TOKEN_SHIFT_RIGHT] = SHIFT,
    [PWJ_TOKEN_PLUS] = SUM,
    [PWJ_TOKEN_MINUS] = SUM,
    [PWJ_TOKEN_STAR] = PRODUCT,
    [PWJ_TOKEN_SLASH] = PRODUCT,
    [PWJ_TOKEN_FLOOR_DIVIDE] = PRODUCT,
    [PWJ_TOKEN_PERCENT] = PRODUCT,
    [PWJ_TOKEN_POWER] = POWER,
};

static void append_value(pwj_parser *parser, pwj_expression *parent, pwj_expression *value) {
    pwj_expression_append(parser, parent, (pwj_item){.value = value});
}

static pwj_expression *wrap(pwj_parser *parser, pwj_expression_kind kind, pwj_expression *first) {
    pwj_expression *parent = pwj_expression_new(parser, kind, first->offset);
    append_value(parser, parent, first);
    return parent;
}

static pwj_expression *parse_operators(pwj_parser *parser, precedence lowest);

/* Makes a comprehension's namespace, and moves into it what was read since those two counts. */
static pwj_namespace *enclose(pwj_parser *parser, uint32_t first_mention, uint32_t first_space) {
    if (!parser->space)
        PWJ_REFUSE_SYNTAX(parser, parser->token->offset,
                          "a comprehension can stand only in a function's body or a constant; "
                          "write the kernel as 'def f(x): return ...'");
    const uint32_t end_space = parser->spaces.count;
    pwj_namespace *space = pwj_namespace_new(parser, NULL);
    for (uint32_t i = first_mention; i < parser->mentions.count; i++)
        if (parser->mentions.items[i].space == parser->space)
            parser->mentions.items[i].space = space;
    for (uint32_t i = first_space; i < end_space; i++)
        if (parser->spaces.items[i]->outer == parser->space)
            parser->spaces.items[i]->outer = space;
    return space;
}

/* element = expression ("for" target_list "in" operators ("if" operators)*)*
 * As in Python, what the first `for` steps through is outside the comprehension's namespace. */
static pwj_expression *parse_element(pwj_parser *parser) {
    const uint32_t first_mention = parser->mentions.count, first_space = parser->spaces.count;
    pwj_expression *element = pwj_parse_expression(parser);
    if (!pwj_parser_sees(parser, PWJ_TOKEN_FOR))
        return element;
    pwj_namespace *space = enclose(parser, first_mention, first_space);
    pwj_expression *all = wrap(parser, PWJ_EXPRESSION_GENERATOR, element);
    for (pwj_token_kind last = PWJ_TOKEN_END;;) {
        pwj_item part = {.sign = parser->token->kind, .offset = parser->token->offset};
        if (last == PWJ_TOKEN_FOR)
            pwj_parser_expect(parser, PWJ_TOKEN_IN);
        else if (!pwj_parser_accept(parser, PWJ_TOKEN_FOR) &&
                 !pwj_parser_accept(parser, PWJ_TOKEN_IF))
            break;
        last = part.sign;
        parser->space = all->items.count == 2 ? space->outer : space;
        part.value =
            last == PWJ_TOKEN_FOR ? pwj_parse_target_list(parser) : parse_operators(parser, OR);
        if (last == PWJ_TOKEN_FOR)
            pwj_record_stores(parser, part.value);
        pwj_expression_append(parser, all, part);
    }
    parser->space = space->outer;
    return all;
}

/* An element inside brackets, which are one level of nesting. */
static pwj_expression *parse_nested(pwj_parser *parser) {
    pwj_parser_descend(parser);
    pwj_expression *expression = parse_element(parser);
    parser->depth--;
    return expression;
}

/* bracketed = "(" (element ","?)* ")" | "[" (element ","?)* "]" */
static pwj_expression *parse_bracketed(pwj_parser *parser) {
    const pwj_token *open = parser->token++;
    const bool round = open->kind == PWJ_TOKEN_OPEN_ROUND;
    const pwj_token_kind close = round ? PWJ_TOKEN_CLOSE_ROUND : PWJ_TOKEN_CLOSE_SQUARE;
    pwj_expression *tuple = pwj_expression_new(parser, PWJ_EXPRESSION_TUPLE, open->offset);
    bool more = true;
    while (more && !pwj_parser_sees(parser, close)) {
        append_value(parser, tuple, parse_nested(parser));
        more = pwj_parser_accept(parser, PWJ_TOKEN_COMMA);
    }
    pwj_parser_expect(parser, close);
    pwj_expression *only = !more && tuple->items.count == 1 ? tuple->items.items[0].value : NULL;
    const bool is_list =
        !round && only && only->kind == PWJ_EXPRESSION_GENERATOR && !only->is_bracketed;
    if (is_list)
        only->kind = PWJ_EXPRESSION_COMPREHENSION;
    pwj_expression *inside = is_list || (round && only) ? only : tuple;
    inside->is_bracketed = true;
    return inside;
}

/* atom = NAME | NUMBER | string | "True" | "False" | "None" | bracketed */
static pwj_expression *parse_atom(pwj_parser *parser) {
    const pwj_token_kind kind = parser->token->kind;
    const uint32_t offset = parser->token->offset;
    if (kind == PWJ_TOKEN_NAME)
        return pwj_mention_name(parser, pwj_parse_name(parser), offset);
    if (kind == PWJ_TOKEN_NUMBER)
        return pwj_parse_number(parser);
    if (kind == PWJ_TOKEN_STRING)
        return pwj_parse_string(parser);
    if (kind == PWJ_TOKEN_OPEN_ROUND || kind == PWJ_TOKEN_OPEN_SQUARE)
        return parse_bracketed(parser);
    if (pwj_parser_accept(parser, PWJ_TOKEN_NONE))
        return pwj_expression_new(parser, PWJ_EXPRESSION_NONE, offset);
    if (!pwj_parser_accept(parser, PWJ_TOKEN_TRUE) && !pwj_parser_accept(parser, PWJ_TOKEN_FALSE))
        pwj_parser_refuse_token(parser, "an expression");
    pwj_expression *truth = pwj_expression_new(parser, PWJ_EXPRESSION_NUMBER, offset);
    truth->dtype = PWJ_BOOL;
    truth->word = kind == PWJ_TOKEN_TRUE;
    return truth;
}

/* arguments = ((NAME "=" | "*")? element ","?)* ")" */
static void parse_arguments(pwj_parser *parser, pwj_expression *call) {
    bool after_keyword = false;
    for (bool more = true; more && !pwj_parser_sees(parser, PWJ_TOKEN_CLOSE_ROUND);) {
        pwj_item argument = {.offset = parser->token->offset};
        if (pwj_parser_sees(parser, PWJ_TOKEN_NAME) && parser->token[1].kind == PWJ_TOKEN_ASSIGN) {
            argument.keyword = pwj_parse_name(parser);
            parser->token++;
            after_keyword = true;
        } else if (after_keyword) {
            PWJ_REFUSE_SYNTAX(parser, argument.offset,
                              "a positional argument cannot follow a keyword argument");
        } else if (pwj_parser_accept(parser, PWJ_TOKEN_STAR)) {
            argument.sign = PWJ_TOKEN_STAR;
        }
        argument.value = parse_element(parser);
        pwj_expression_append(parser, call, argument);
        more = pwj_parser_accept(parser, PWJ_TOKEN_COMMA);
    }
    pwj_parser_expect(parser, PWJ_TOKEN_CLOSE_ROUND);
}

/* part = "..." | expression | expression? ":" expression? (":" expression?)? */
static pwj_expression *parse_part(pwj_parser *parser) {
    pwj_expression *slice = pwj_expression_new(parser, PWJ_EXPRESSION_SLICE, parser->token->offset);
    if (pwj_parser_accept(parser, PWJ_TOKEN_DOT)) {
        pwj_parser_expect(parser, PWJ_TOKEN_DOT);
        pwj_parser_expect(parser, PWJ_TOKEN_DOT);
        return slice;
    }
    for (int bound = 0, colons = 0; bound < 3; bound++) {
        const bool is_over =
            colons < bound || (bound && (pwj_parser_sees(parser, PWJ_TOKEN_CLOSE_SQUARE) ||
                                         pwj_parser_sees(parser, PWJ_TOKEN_COMMA)));
        pwj_expression *value =
            is_over || pwj_parser_sees(parser, PWJ_TOKEN_COLON)
                ? pwj_expression_new(parser, PWJ_EXPRESSION_NONE, parser->token->offset)
                : pwj_parse_expression(parser);
        colons += bound < 2 && pwj_parser_accept(parser, PWJ_TOKEN_COLON);
        if (!colons)
            return value;
        append_value(parser, slice, value);
    }
    return slice;
}

/* subscript = part ("," part)* ","? "]" */
static void parse_subscript(pwj_parser *parser, pwj_expression *subscript) {
    do
        append_value(parser, subscript, parse_part(parser));
    while (pwj_parser_accept(parser, PWJ_TOKEN_COMMA) &&
           !pwj_parser_sees(parser, PWJ_TOKEN_CLOSE_SQUARE));
    pwj_parser_expect(parser, PWJ_TOKEN_CLOSE_SQUARE);
}

/* primary = atom ("(" arguments | "[" subscript | "." NAME)* */
static pwj_expression *parse_primary(pwj_parser *parser) {
    pwj_expression *primary = parse_atom(parser);
    for (const uint32_t depth = parser->depth;;) {
        if (pwj_parser_accept(parser, PWJ_TOKEN_OPEN_ROUND)) {
            pwj_parser_descend(parser);
            primary = wrap(parser, PWJ_EXPRESSION_CALL, primary);
            parse_arguments(parser, primary);
        } else if (pwj_parser_accept(parser, PWJ_TOKEN_OPEN_SQUARE)) {
            pwj_parser_descend(parser);
            primary = wrap(parser, PWJ_EXPRESSION_SUBSCRIPT, primary);
            parse_subscript(parser, primary);
        } else if (pwj_parser_accept(parser, PWJ_TOKEN_DOT)) {
            pwj_parser_descend(parser);
            primary = wrap(parser, PWJ_EXPRESSION_ATTRIBUTE, primary);
            primary->offset = parser->token->offset;
            primary->name = pwj_parse_name(parser);
        } else {
            parser->depth = depth;
            return primary;
        }
    }
}

/* The operand of a prefix operator or of `**`. These nest without brackets. */
static pwj_expression *parse_right_nested(pwj_parser *parser, precedence lowest) {
    const bool has_own_level =
        pwj_parser_sees(parser, PWJ_TOKEN_OPEN_ROUND) && parser->token[-1].kind != PWJ_TOKEN_POWER;
    if (!has_own_level)
        pwj_parser_descend(parser);
    pwj_expression *operand = parse_operators(parser, lowest);
    parser->depth -= !has_own_level;
    return operand;
}

/* prefixed = "not" operators | ("+" | "-" | "~") operators | primary */
static pwj_expression *parse_prefixed(pwj_parser *parser, precedence lowest) {
    const pwj_token *token = parser->token;
    const bool negates = token->kind == PWJ_TOKEN_NOT && lowest <= NOT;
    if (!negates && infix[token->kind] != SUM && token->kind != PWJ_TOKEN_TILDE)
        return parse_primary(parser);
    parser->token++;
    pwj_expression *operand = parse_right_nested(parser, negates ? NOT : SIGN);
    pwj_expression *unary = pwj_expression_new(parser, PWJ_EXPRESSION_UNARY, token->offset);
    pwj_expression_append(parser, unary, (pwj_item){operand, token->kind, token->offset, NULL});
    return unary;
}

static pwj_token_kind parse_operator(pwj_parser *parser) {
    const pwj_token_kind kind = parser->token++->kind;
    if (kind == PWJ_TOKEN_NOT) {
        pwj_parser_expect(parser, PWJ_TOKEN_IN);
        return PWJ_TOKEN_NOT_IN;
    }
    return kind == PWJ_TOKEN_IS && pwj_parser_accept(parser, PWJ_TOKEN_NOT) ? PWJ_TOKEN_IS_NOT
                                                                            : kind;
}

/* operators = prefixed (OPERATOR operators)*, taking operators of at least that precedence.
 * Each round's operator binds no tighter than the last, so one list serves all the arithmetic. */
static pwj_expression *parse_operators(pwj_parser *parser, precedence lowest) {
    pwj_expression *left = parse_prefixed(parser, lowest);
    for (precedence list = NOT_AN_OPERATOR, level;
         (level = infix[parser->token->kind]) >= lowest;) {
        const precedence wanted = level > COMPARISON ? BIT_OR : level;
        if (list != wanted)
            left = wrap(parser,
                        level > COMPARISON    ? PWJ_EXPRESSION_BINARY
                        : level == COMPARISON ? PWJ_EXPRESSION_COMPARISON
                                              : PWJ_EXPRESSION_LOGICAL,
                        left);
        list = wanted;
        pwj_item item = {.offset = parser->token->offset};
        item.sign = parse_operator(parser);
        item.value =
            level == POWER ? parse_right_nested(parser, SIGN) : parse_operators(parser, level + 1);
        pwj_expression_append(parser, left, item);
    }
    return left;
}

/* expression = lambda | operators ("if" operators "else" operators)* */
pwj_expression *pwj_parse_expression(pwj_parser *parser) {
    if (pwj_parser_sees(parser, PWJ_TOKEN_LAMBDA))
        return pwj_parse_inner_function(parser);
    pwj_expression *expression = parse_operators(parser, OR);
    if (pwj_parser_sees(parser, PWJ_TOKEN_IF))
        expression = wrap(parser, PWJ_EXPRESSION_CONDITIONAL, expression);
    while (pwj_parser_accept(parser, PWJ_TOKEN_IF)) {
        append_value(parser, expression, parse_operators(parser, OR));
        pwj_parser_expect(parser, PWJ_TOKEN_ELSE);
        append_value(parser, expression, parse_operators(parser, OR));
    }
    return expression;
}

static bool ends_list(pwj_token_kind kind) {
    return kind == PWJ_TOKEN_NEWLINE || kind == PWJ_TOKEN_SEMICOLON || kind == PWJ_TOKEN_COLON ||
           kind == PWJ_TOKEN_ASSIGN || kind == PWJ_TOKEN_IN;
}

static pwj_expression *parse_list(pwj_parser *parser, pwj_expression *(*parse_one)(pwj_parser *)) {
    pwj_expression *first = parse_one(parser);
    if (!pwj_parser_sees(parser, PWJ_TOKEN_COMMA))
        return first;
    pwj_expression *tuple = wrap(parser, PWJ_EXPRESSION_TUPLE, first);
    while (pwj_parser_accept(parser, PWJ_TOKEN_COMMA) && !ends_list(parser->token->kind))
        append_value(parser, tuple, parse_one(parser));
    return tuple;
}

/* expression_list = expression ("," expression)* ","? */
pwj_expression *pwj_parse_expression_list(pwj_parser *parser) {
    return parse_list(parser, pwj_parse_expression);
}

/* target_list = primary ("," primary)* ","? */
pwj_expression *pwj_parse_target_list(pwj_parser *parser) {
    return parse_list(parser, parse_primary);
}
