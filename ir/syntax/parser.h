/* A recursive-descent parser for the kernel language. The grammar's rule stands above each of its
 * functions. */
#ifndef PWJ_IR_SYNTAX_PARSER_H
#define PWJ_IR_SYNTAX_PARSER_H

#include "ir/syntax/dialect.h"
#include "ir/syntax/tree.h"

/* A function's body or a comprehension, while its names are being resolved. */
typedef struct pwj_namespace {
    struct pwj_namespace *outer;
    pwj_definition *function; /* whose locals its variables are */
    bool is_comprehension;
    pwj_expressions *stores;
    pwj_names stored; /* the names in `stores` */
    pwj_names slots;
} pwj_namespace;

/* One mention of a name. */
typedef struct pwj_mention {
    pwj_expression *name;
    pwj_token_kind next;  /* the token after it */
    pwj_namespace *space; /* NULL at the top level */
} pwj_mention;

typedef PWJ_LIST(pwj_mention) pwj_mentions;

/* All that a run of text holds at its top level. */
typedef struct pwj_file {
    PWJ_LIST(pwj_definition *) definitions;
    pwj_mentions mentions;
    /* An expression that ends the text, and the first of the mentions that are in it. */
    pwj_expression *expression;
    uint32_t first_mention;
} pwj_file;

pwj_file pwj_parse_file(pwj_arena *arena, const pwj_text *text, uint32_t start, uint32_t end);

/* ---- Shared by the parser's files ------------------------------------------------------------ */

typedef struct pwj_parser {
    pwj_arena *arena;
    const pwj_text *text;
    const pwj_token *token; /* the next to be read */
    uint32_t depth;
    uint32_t loop_depth;
    uint32_t stop_count; /* how many `break`s and `return`s have been read */
    pwj_namespace *space;
    PWJ_LIST(pwj_namespace *) spaces; /* of the current top-level definition, outer ones first */
    pwj_mentions mentions;
} pwj_parser;

#define PWJ_REFUSE_SYNTAX(parser, at, ...) \
    PWJ_RAISE_AT((parser)->arena, ((pwj_place){(parser)->text, at}), PWJ_ERROR_SOURCE, __VA_ARGS__)

static inline bool pwj_parser_sees(const pwj_parser *parser, pwj_token_kind kind) {
    return parser->token->kind == kind;
}

static inline bool pwj_parser_accept(pwj_parser *parser, pwj_token_kind kind) {
    const bool seen = pwj_parser_sees(parser, kind);
    parser->token += seen;
    return seen;
}

noreturn void pwj_parser_refuse_token(const pwj_parser *parser, const char *wanted);
void pwj_parser_expect(pwj_parser *parser, pwj_token_kind kind);
const char *pwj_parse_name(pwj_parser *parser);

/* Counts one more level of nesting; the caller takes it off `depth` again. */
void pwj_parser_descend(pwj_parser *parser);

pwj_expression *pwj_expression_new(pwj_parser *parser, pwj_expression_kind kind, uint32_t offset);
void pwj_expression_append(pwj_parser *parser, pwj_expression *parent, pwj_item item);

pwj_expression *pwj_parse_number(pwj_parser *parser);
pwj_expression *pwj_parse_string(pwj_parser *parser);
pwj_expression *pwj_parse_expression(pwj_parser *parser);
pwj_expression *pwj_parse_expression_list(pwj_parser *parser);
pwj_expression *pwj_parse_target_list(pwj_parser *parser);
pwj_block pwj_parse_block(pwj_parser *parser);
void pwj_skip_annotation(pwj_parser *parser);

/* From the keyword `def` on. */
void pwj_parse_function(pwj_parser *parser, pwj_definition *function);

/* The same for a `def` in a function, or a `lambda`. */
pwj_expression *pwj_parse_inner_function(pwj_parser *parser);

/* ---- namespace.c ----------------------------------------------------------------------------- */

/* Makes a namespace inside the current one, without entering it. With no function, it is a
 * comprehension's. */
pwj_namespace *pwj_namespace_new(pwj_parser *parser, pwj_definition *function);

/* Gives the name the function's next slot; false if it has one. */
bool pwj_declare(pwj_parser *parser, pwj_namespace *space, const char *name);

pwj_expression *pwj_mention_name(pwj_parser *parser, const char *name, uint32_t offset);

/* Notes that the current namespace assigns to the names in a target. */
void pwj_record_stores(pwj_parser *parser, pwj_expression *target);

/* Ends a top-level definition, by giving each mention of a variable in it a slot. */
void pwj_resolve_names(pwj_parser *parser, uint32_t first_mention);

#endif
