/* The statements of a function. */
#include "ir/syntax/parser.h"

static pwj_statement *add_statement(pwj_parser *parser, pwj_block *block, pwj_statement_kind kind,
                                    uint32_t offset) {
    pwj_statement *statement = PWJ_NEW(parser->arena, pwj_statement, 1);
    *statement = (pwj_statement){.kind = kind, .offset = offset};
    PWJ_PUSH(parser->arena, *block, statement);
    return statement;
}

static void add_target(pwj_parser *parser, pwj_statement *statement, pwj_expression *target) {
    pwj_record_stores(parser, target);
    PWJ_PUSH(parser->arena, statement->targets, target);
}

/* assignment = (expression_list "=")+ expression_list | NAME ":" expression "=" expression_list
 *            | NAME AUGMENTED expression_list | string */
static void parse_assignment(pwj_parser *parser, pwj_block *block) {
    pwj_expression *value = pwj_parse_expression_list(parser);
    const pwj_token *sign = parser->token;
    if (value->kind == PWJ_EXPRESSION_STRING && sign->kind != PWJ_TOKEN_ASSIGN) {
        if (!parser->space->function->docstring)
            parser->space->function->docstring = value->name;
        return;
    }
    if (sign->kind == PWJ_TOKEN_NEWLINE || sign->kind == PWJ_TOKEN_SEMICOLON)
        PWJ_REFUSE_SYNTAX(parser, value->offset,
                          "this value is never used; assign it to a name or return it");

    pwj_statement *statement = add_statement(parser, block, PWJ_STATEMENT_ASSIGN, value->offset);
    if (pwj_parser_accept(parser, PWJ_TOKEN_AUGMENTED)) {
        add_target(parser, statement, value);
        pwj_expression *update = pwj_expression_new(parser, PWJ_EXPRESSION_BINARY, value->offset);
        pwj_expression_append(parser, update, (pwj_item){.value = value});
        pwj_expression *operand = pwj_parse_expression_list(parser);
        pwj_expression_append(parser, update, (pwj_item){operand, sign->sign, sign->offset, NULL});
        statement->value = update;
        return;
    }
    if (pwj_parser_accept(parser, PWJ_TOKEN_COLON))
        pwj_parse_expression(parser); /* an annotation, which means nothing here */
    do {
        pwj_parser_expect(parser, PWJ_TOKEN_ASSIGN);
        add_target(parser, statement, value);
        value = pwj_parse_expression_list(parser);
    } while (pwj_parser_sees(parser, PWJ_TOKEN_ASSIGN));
    statement->value = value;
}

/* raise = "raise" anything up to the end of the statement, which is only ever quoted */
static void parse_raise(pwj_parser *parser, pwj_block *block) {
    const pwj_token *keyword = parser->token;
    while (!pwj_parser_sees(parser, PWJ_TOKEN_NEWLINE) &&
           !pwj_parser_sees(parser, PWJ_TOKEN_SEMICOLON))
        parser->token++;
    const uint32_t start = keyword->offset + keyword->length;
    pwj_expression *text = pwj_expression_new(parser, PWJ_EXPRESSION_STRING, start);
    text->name = pwj_arena_copy(parser->arena, parser->text->bytes + start,
                                parser->token[-1].offset + parser->token[-1].length - start);
    add_statement(parser, block, PWJ_STATEMENT_RAISE, keyword->offset)->message = text;
}

/* simple = "pass" | "break" | "continue" | "return" expression_list
 *        | "assert" expression ("," expression)? | raise | assignment */
static void parse_simple(pwj_parser *parser, pwj_block *block) {
    const pwj_token_kind kind = parser->token->kind;
    const uint32_t offset = parser->token->offset;
    parser->stop_count += kind == PWJ_TOKEN_BREAK || kind == PWJ_TOKEN_RETURN;
    if (pwj_parser_accept(parser, PWJ_TOKEN_BREAK) ||
        pwj_parser_accept(parser, PWJ_TOKEN_CONTINUE)) {
        if (!parser->loop_depth)
            PWJ_REFUSE_SYNTAX(parser, offset, "'%s' is outside a loop", pwj_token_spellings[kind]);
        add_statement(parser, block,
                      kind == PWJ_TOKEN_BREAK ? PWJ_STATEMENT_BREAK : PWJ_STATEMENT_CONTINUE,
                      offset);
    } else if (pwj_parser_accept(parser, PWJ_TOKEN_RETURN)) {
        const pwj_expression *value = pwj_parse_expression_list(parser);
        add_statement(parser, block, PWJ_STATEMENT_RETURN, offset)->value = value;
    } else if (pwj_parser_accept(parser, PWJ_TOKEN_ASSERT)) {
        pwj_statement *statement = add_statement(parser, block, PWJ_STATEMENT_ASSERT, offset);
        statement->value = pwj_parse_expression(parser);
        if (pwj_parser_accept(parser, PWJ_TOKEN_COMMA))
            statement->message = pwj_parse_expression(parser);
    } else if (kind == PWJ_TOKEN_RAISE) {
        parse_raise(parser, block);
    } else if (kind == PWJ_TOKEN_AT) {
        PWJ_REFUSE_SYNTAX(parser, offset,
                          "an inner function cannot have a decorator; move it to the top level");
    } else if (kind == PWJ_TOKEN_IMPORT || kind == PWJ_TOKEN_FROM) {
        PWJ_REFUSE_SYNTAX(parser, offset,
                          "'%s' cannot stand in a function; move it to the top level",
                          pwj_token_spellings[kind]);
    } else if (!pwj_parser_accept(parser, PWJ_TOKEN_PASS)) {
        parse_assignment(parser, block);
    }
}

/* line = simple (";" simple)* ";"? NEWLINE */
static void parse_line(pwj_parser *parser, pwj_block *block) {
    do
        parse_simple(parser, block);
    while (pwj_parser_accept(parser, PWJ_TOKEN_SEMICOLON) &&
           !pwj_parser_sees(parser, PWJ_TOKEN_NEWLINE));
    pwj_parser_expect(parser, PWJ_TOKEN_NEWLINE);
}

/* if = "if" expression block ("elif" expression block)* ("else" block)? */
static void parse_if(pwj_parser *parser, pwj_block *block) {
    pwj_statement *statement =
        add_statement(parser, block, PWJ_STATEMENT_IF, parser->token++->offset);
    do {
        pwj_clause clause = {.condition = pwj_parse_expression(parser)};
        clause.body = pwj_parse_block(parser);
        PWJ_PUSH(parser->arena, statement->clauses, clause);
    } while (pwj_parser_accept(parser, PWJ_TOKEN_ELIF));
    const pwj_clause otherwise = {.body = pwj_parser_accept(parser, PWJ_TOKEN_ELSE)
                                              ? pwj_parse_block(parser)
                                              : (pwj_block){0}};
    PWJ_PUSH(parser->arena, statement->clauses, otherwise);
}

/* loop = "while" expression block | "for" target_list "in" expression_list block */
static void parse_loop(pwj_parser *parser, pwj_block *block) {
    const pwj_token *keyword = parser->token++;
    const bool is_for = keyword->kind == PWJ_TOKEN_FOR;
    pwj_statement *loop = add_statement(
        parser, block, is_for ? PWJ_STATEMENT_FOR : PWJ_STATEMENT_WHILE, keyword->offset);
    loop->first_store = parser->space->function->stores.count;
    if (is_for) {
        add_target(parser, loop, pwj_parse_target_list(parser));
        pwj_parser_expect(parser, PWJ_TOKEN_IN);
    }
    loop->value = is_for ? pwj_parse_expression_list(parser) : pwj_parse_expression(parser);
    const uint32_t stops_before = parser->stop_count;
    parser->loop_depth++;
    loop->body = pwj_parse_block(parser);
    parser->loop_depth--;
    loop->can_stop = parser->stop_count > stops_before;
    loop->end_store = parser->space->function->stores.count;
    if (pwj_parser_sees(parser, PWJ_TOKEN_ELSE))
        PWJ_REFUSE_SYNTAX(parser, parser->token->offset,
                          "a loop's 'else' is not in the kernel language");
}

/* with = "with" expression block. It is held as an `if` on np.errstate(...), which is true. */
static void parse_with(pwj_parser *parser, pwj_block *block) {
    const uint32_t offset = parser->token++->offset;
    pwj_clause clause = {.condition = pwj_parse_expression(parser)};
    const pwj_expression *call = clause.condition;
    const char *name = call->kind == PWJ_EXPRESSION_CALL ? call->items.items[0].value->name : NULL;
    if (!name || strcmp(name, "errstate") != 0)
        PWJ_REFUSE_SYNTAX(parser, offset,
                          "the kernel language's only 'with' is np.errstate(...); in place of "
                          "no_grad, write detach(x)");
    clause.body = pwj_parse_block(parser);
    pwj_statement *statement = add_statement(parser, block, PWJ_STATEMENT_IF, offset);
    PWJ_PUSH(parser->arena, statement->clauses, clause);
    PWJ_PUSH(parser->arena, statement->clauses, (pwj_clause){0});
}

/* A `def` assigns a function to a variable. */
static void parse_def(pwj_parser *parser, pwj_block *block) {
    const pwj_expression *value = pwj_parse_inner_function(parser);
    pwj_statement *statement = add_statement(parser, block, PWJ_STATEMENT_ASSIGN, value->offset);
    statement->value = value;
    add_target(parser, statement,
               pwj_mention_name(parser, value->function->name, value->function->place.offset));
}

/* block = ":" (line | NEWLINE INDENT (if | loop | with | function | line)+ DEDENT) */
pwj_block pwj_parse_block(pwj_parser *parser) {
    pwj_block block = {0};
    pwj_parser_expect(parser, PWJ_TOKEN_COLON);
    if (!pwj_parser_accept(parser, PWJ_TOKEN_NEWLINE)) {
        parse_line(parser, &block);
        return block;
    }
    pwj_parser_expect(parser, PWJ_TOKEN_INDENT);
    while (!pwj_parser_accept(parser, PWJ_TOKEN_DEDENT)) {
        static void (*const compounds[PWJ_TOKEN_COUNT])(pwj_parser *, pwj_block *) = {
            [PWJ_TOKEN_IF] = parse_if,    [PWJ_TOKEN_WHILE] = parse_loop,
            [PWJ_TOKEN_FOR] = parse_loop, [PWJ_TOKEN_WITH] = parse_with,
            [PWJ_TOKEN_DEF] = parse_def,
        };
        const pwj_token_kind kind = parser->token->kind;
        if (!compounds[kind]) {
            parse_line(parser, &block);
            continue;
        }
        pwj_parser_descend(parser);
        compounds[kind](parser, &block);
        parser->depth--;
    }
    return block;
}
