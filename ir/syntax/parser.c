/* The steps that every rule of the grammar is made of. */
#include "ir/syntax/parser.h"

#include "ir/source.h"

#include <stdio.h>

noreturn void pwj_parser_refuse_token(const pwj_parser *parser, const char *wanted) {
    const pwj_token *token = parser->token;
    const char *bytes = parser->text->bytes + token->offset;
    const int length = token->length < 40 ? (int)token->length : 40;
    if (token->kind == PWJ_TOKEN_RESERVED)
        PWJ_REFUSE_SYNTAX(parser, token->offset, "'%.*s' is not in the kernel language", length,
                          bytes);
    if (token->kind == PWJ_TOKEN_AT)
        PWJ_REFUSE_SYNTAX(parser, token->offset,
                          "a kernel has no matrix product '@'; for vectors, write sum(a * b, -1)");
    if (length && token->kind != PWJ_TOKEN_STRING)
        PWJ_REFUSE_SYNTAX(parser, token->offset, "expected %s, found '%.*s'", wanted, length,
                          bytes);
    PWJ_REFUSE_SYNTAX(parser, token->offset, "expected %s, found %s", wanted,
                      pwj_token_spellings[token->kind]);
}

void pwj_parser_expect(pwj_parser *parser, pwj_token_kind kind) {
    if (pwj_parser_accept(parser, kind))
        return;
    const char *quote = kind >= PWJ_TOKEN_ARROW ? "'" : "";
    char wanted[40];
    (void)snprintf(wanted, sizeof wanted, "%s%s%s", quote, pwj_token_spellings[kind], quote);
    pwj_parser_refuse_token(parser, wanted);
}

const char *pwj_parse_name(pwj_parser *parser) {
    const pwj_token *token = parser->token;
    pwj_parser_expect(parser, PWJ_TOKEN_NAME);
    if (token->length > PWJ_MAX_WORD_BYTES)
        PWJ_RAISE_AT(parser->arena, ((pwj_place){parser->text, token->offset}), PWJ_ERROR_LIMIT,
                     "a name may have %d bytes", PWJ_MAX_WORD_BYTES);
    return pwj_arena_copy(parser->arena, parser->text->bytes + token->offset, token->length);
}

void pwj_parser_descend(pwj_parser *parser) {
    if (++parser->depth > PWJ_MAX_NESTING)
        PWJ_RAISE_AT(parser->arena, ((pwj_place){parser->text, parser->token->offset}),
                     PWJ_ERROR_LIMIT, "more than %d levels of nesting", PWJ_MAX_NESTING);
}

pwj_expression *pwj_expression_new(pwj_parser *parser, pwj_expression_kind kind, uint32_t offset) {
    pwj_expression *expression = PWJ_NEW(parser->arena, pwj_expression, 1);
    *expression = (pwj_expression){.kind = kind, .offset = offset, .slot = PWJ_NOT_LOCAL};
    return expression;
}

void pwj_expression_append(pwj_parser *parser, pwj_expression *parent, pwj_item item) {
    if (!item.sign && !item.keyword)
        item.offset = item.value->offset;
    PWJ_PUSH(parser->arena, parent->items, item);
}
