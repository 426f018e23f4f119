/* Functions: those of the top level, inner ones and lambdas. */
#include "ir/syntax/parser.h"

/* annotation = a type in any of Python's spellings, which means nothing here */
void pwj_skip_annotation(pwj_parser *parser) {
    for (int open = 0;; parser->token++) {
        const pwj_token_kind kind = parser->token->kind;
        if (kind == PWJ_TOKEN_OPEN_ROUND || kind == PWJ_TOKEN_OPEN_SQUARE)
            open++;
        else if (open)
            open -= kind == PWJ_TOKEN_CLOSE_ROUND || kind == PWJ_TOKEN_CLOSE_SQUARE;
        else if (kind == PWJ_TOKEN_COMMA || kind == PWJ_TOKEN_CLOSE_ROUND ||
                 kind == PWJ_TOKEN_COLON || kind == PWJ_TOKEN_ASSIGN || kind == PWJ_TOKEN_NEWLINE)
            return;
    }
}

/* parameter = NAME (":" annotation)? ("=" expression)?, where a lambda's has no annotation */
static void parse_parameter(pwj_parser *parser, pwj_namespace *space, bool keyword_only,
                            pwj_token_kind end) {
    pwj_definition *function = space->function;
    const uint32_t offset = parser->token->offset;
    pwj_parameter parameter = {.name = pwj_parse_name(parser), .keyword_only = keyword_only};
    if (!pwj_declare(parser, space, parameter.name))
        PWJ_REFUSE_SYNTAX(parser, offset, "there are two parameters named '%s'", parameter.name);
    if (end != PWJ_TOKEN_COLON && pwj_parser_accept(parser, PWJ_TOKEN_COLON))
        pwj_skip_annotation(parser);
    if (pwj_parser_accept(parser, PWJ_TOKEN_ASSIGN))
        parameter.default_value = pwj_parse_expression(parser);
    const uint32_t count = function->parameters.count;
    if (count && function->parameters.items[count - 1].default_value && !parameter.default_value &&
        !keyword_only)
        PWJ_REFUSE_SYNTAX(parser, offset,
                          "'%s' needs a default, as the parameter before it has one",
                          parameter.name);
    PWJ_PUSH(parser->arena, function->parameters, parameter);
}

/* parameters = (("*" | "/" | parameter) ","?)*, and then the token `end` */
static void parse_parameters(pwj_parser *parser, pwj_namespace *space, pwj_token_kind end) {
    const uint32_t start = parser->token->offset;
    bool keyword_only = false;
    for (bool more = true; more && !pwj_parser_sees(parser, end);) {
        const pwj_token *token = parser->token;
        if (token->kind == PWJ_TOKEN_POWER ||
            (token->kind == PWJ_TOKEN_STAR && token[1].kind == PWJ_TOKEN_NAME))
            PWJ_REFUSE_SYNTAX(parser, token->offset,
                              "*args and **kwargs are not in the kernel language; name each one");
        if (pwj_parser_accept(parser, PWJ_TOKEN_STAR))
            keyword_only = true;
        else if (!pwj_parser_accept(parser, PWJ_TOKEN_SLASH))
            parse_parameter(parser, space, keyword_only, end);
        more = pwj_parser_accept(parser, PWJ_TOKEN_COMMA);
    }
    space->function->signature =
        pwj_arena_copy(parser->arena, parser->text->bytes + start, parser->token->offset - start);
    pwj_parser_expect(parser, end);
}

/* function = "def" NAME "(" parameters ")" ("->" annotation)? block */
void pwj_parse_function(pwj_parser *parser, pwj_definition *function) {
    pwj_parser_expect(parser, PWJ_TOKEN_DEF);
    function->place.offset = parser->token->offset;
    function->name = pwj_parse_name(parser);
    pwj_namespace *space = pwj_namespace_new(parser, function);
    pwj_parser_expect(parser, PWJ_TOKEN_OPEN_ROUND);
    parse_parameters(parser, space, PWJ_TOKEN_CLOSE_ROUND);
    if (pwj_parser_accept(parser, PWJ_TOKEN_ARROW))
        pwj_skip_annotation(parser);

    const uint32_t loop_depth = parser->loop_depth, stop_count = parser->stop_count;
    parser->loop_depth = 0;
    parser->space = space;
    function->body = pwj_parse_block(parser);
    parser->space = space->outer;
    parser->loop_depth = loop_depth;
    parser->stop_count = stop_count;
}

/* lambda = "lambda" parameters ":" expression */
static void parse_lambda(pwj_parser *parser, pwj_definition *function) {
    function->name = pwj_token_spellings[parser->token++->kind];
    pwj_namespace *space = pwj_namespace_new(parser, function);
    parse_parameters(parser, space, PWJ_TOKEN_COLON);
    pwj_statement *statement = PWJ_NEW(parser->arena, pwj_statement, 1);
    *statement = (pwj_statement){.kind = PWJ_STATEMENT_RETURN, .offset = parser->token->offset};
    parser->space = space;
    statement->value = pwj_parse_expression(parser);
    parser->space = space->outer;
    PWJ_PUSH(parser->arena, function->body, statement);
}

pwj_expression *pwj_parse_inner_function(pwj_parser *parser) {
    const uint32_t offset = parser->token->offset;
    pwj_definition *function = PWJ_NEW(parser->arena, pwj_definition, 1);
    *function = (pwj_definition){.kind = PWJ_DEFINITION_FUNCTION,
                                 .place = {parser->text, offset},
                                 .outer = parser->space ? parser->space->function : NULL};
    pwj_parser_descend(parser);
    (pwj_parser_sees(parser, PWJ_TOKEN_DEF) ? pwj_parse_function : parse_lambda)(parser, function);
    parser->depth--;

    pwj_expression *expression = pwj_expression_new(parser, PWJ_EXPRESSION_FUNCTION, offset);
    expression->function = function;
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (function->parameters.items[i].default_value)
            pwj_expression_append(
                parser, expression,
                (pwj_item){.value = (pwj_expression *)function->parameters.items[i].default_value});
    return expression;
}
