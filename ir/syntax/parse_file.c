/* The top level of a text: imports, constants, functions, and perhaps a last expression. */
#include "ir/syntax/parser.h"

static pwj_definition *define(pwj_parser *parser, pwj_file *file, pwj_definition_kind kind,
                              uint32_t offset) {
    pwj_definition *definition = PWJ_NEW(parser->arena, pwj_definition, 1);
    *definition = (pwj_definition){.kind = kind, .place = {parser->text, offset}};
    PWJ_PUSH(parser->arena, file->definitions, definition);
    return definition;
}

typedef struct module_path {
    const char *package; /* the first name */
    pwj_dialect dialect; /* of the whole path */
} module_path;

/* module = NAME ("." NAME)* */
static module_path parse_module(pwj_parser *parser) {
    module_path path = {.package = pwj_parse_name(parser)};
    path.dialect = pwj_dialect_named(path.package);
    while (pwj_parser_accept(parser, PWJ_TOKEN_DOT)) {
        const pwj_dialect inner = pwj_submodule_named(path.dialect, pwj_parse_name(parser));
        /* The rest of SciPy and JAX has other meanings for our names, as scipy.stats.gamma has. */
        path.dialect = inner || path.dialect >= PWJ_DIALECT_SCIPY ? inner : path.dialect;
    }
    return path;
}

/* Other modules may be imported, as a Python file needs them, but give no name a meaning. */
static void define_import(pwj_parser *parser, pwj_file *file, module_path path,
                          const char *member) {
    const char *name = member ? member : path.package;
    pwj_dialect dialect = path.dialect;
    if (pwj_parser_accept(parser, PWJ_TOKEN_AS))
        name = pwj_parse_name(parser);
    else if (!member)
        dialect = pwj_dialect_named(path.package);
    if (!dialect)
        return;
    pwj_definition *import = define(parser, file, PWJ_DEFINITION_IMPORT, parser->token[-1].offset);
    import->name = name;
    import->dialect = dialect;
    import->member = member;
}

/* import = "import" (module ("as" NAME)? ","?)+
 *        | "from" module "import" ("*" | "("? (NAME ("as" NAME)? ","?)+ ")"?) */
static void parse_import(pwj_parser *parser, pwj_file *file) {
    if (pwj_parser_accept(parser, PWJ_TOKEN_IMPORT)) {
        do
            define_import(parser, file, parse_module(parser), NULL);
        while (pwj_parser_accept(parser, PWJ_TOKEN_COMMA));
        return;
    }
    pwj_parser_expect(parser, PWJ_TOKEN_FROM);
    const module_path path = parse_module(parser);
    pwj_parser_expect(parser, PWJ_TOKEN_IMPORT);
    if (pwj_parser_accept(parser, PWJ_TOKEN_STAR))
        return;
    const bool bracketed = pwj_parser_accept(parser, PWJ_TOKEN_OPEN_ROUND);
    do
        define_import(parser, file, path, pwj_parse_name(parser));
    while (pwj_parser_accept(parser, PWJ_TOKEN_COMMA) && pwj_parser_sees(parser, PWJ_TOKEN_NAME));
    if (bracketed)
        pwj_parser_expect(parser, PWJ_TOKEN_CLOSE_ROUND);
}

/* decorated = ("@" expression NEWLINE)* function */
static void parse_decorated(pwj_parser *parser, pwj_file *file) {
    pwj_definition *function = define(parser, file, PWJ_DEFINITION_FUNCTION, 0);
    while (pwj_parser_accept(parser, PWJ_TOKEN_AT)) {
        pwj_expression *decorator = pwj_parse_expression(parser);
        PWJ_PUSH(parser->arena, function->decorators, decorator);
        pwj_parser_expect(parser, PWJ_TOKEN_NEWLINE);
    }
    pwj_parse_function(parser, function);
}

/* constant = NAME (":" annotation)? "=" expression_list */
static void parse_constant(pwj_parser *parser, pwj_file *file) {
    pwj_definition *constant = define(parser, file, PWJ_DEFINITION_CONSTANT, parser->token->offset);
    constant->name = pwj_parse_name(parser);
    if (pwj_parser_accept(parser, PWJ_TOKEN_COLON))
        pwj_skip_annotation(parser);
    pwj_parser_expect(parser, PWJ_TOKEN_ASSIGN);
    parser->space = pwj_namespace_new(parser, constant);
    constant->value = pwj_parse_expression_list(parser);
}

/* top_line = (import | constant | expression_list) (";" | ";"? NEWLINE) */
static void parse_top_line(pwj_parser *parser, pwj_file *file) {
    const pwj_token *token = parser->token;
    if (token->kind == PWJ_TOKEN_IMPORT || token->kind == PWJ_TOKEN_FROM) {
        parse_import(parser, file);
    } else if (token->kind == PWJ_TOKEN_NAME &&
               (token[1].kind == PWJ_TOKEN_ASSIGN || token[1].kind == PWJ_TOKEN_COLON)) {
        parse_constant(parser, file);
    } else if (token->kind == PWJ_TOKEN_IF || token->kind == PWJ_TOKEN_FOR ||
               token->kind == PWJ_TOKEN_WHILE || token->kind == PWJ_TOKEN_RETURN) {
        PWJ_REFUSE_SYNTAX(parser, token->offset, "'%s' can stand only inside a function",
                          pwj_token_spellings[token->kind]);
    } else {
        file->first_mention = parser->mentions.count;
        file->expression = pwj_parse_expression_list(parser);
        if (parser->spaces.count)
            PWJ_REFUSE_SYNTAX(parser, parser->spaces.items[0]->function->place.offset,
                              "a lambda cannot stand in a bare expression; write the kernel as "
                              "'def f(x): return ...'");
    }
    if (pwj_parser_accept(parser, PWJ_TOKEN_SEMICOLON))
        pwj_parser_accept(parser, PWJ_TOKEN_NEWLINE);
    else
        pwj_parser_expect(parser, PWJ_TOKEN_NEWLINE);
}

/* file = (decorated | top_line)*, in which an expression is a docstring or stands last */
pwj_file pwj_parse_file(pwj_arena *arena, const pwj_text *text, uint32_t start, uint32_t end) {
    pwj_parser parser = {
        .arena = arena, .text = text, .token = pwj_tokenize(arena, text, start, end)};
    pwj_file file = {0};
    while (!pwj_parser_sees(&parser, PWJ_TOKEN_END)) {
        if (file.expression && file.expression->kind != PWJ_EXPRESSION_STRING)
            PWJ_REFUSE_SYNTAX(&parser, parser.token->offset,
                              "nothing can follow the kernel's expression; to continue it on this "
                              "line, put it in brackets");
        file.expression = NULL;
        const uint32_t first_mention = parser.mentions.count;
        if (pwj_parser_sees(&parser, PWJ_TOKEN_AT) || pwj_parser_sees(&parser, PWJ_TOKEN_DEF))
            parse_decorated(&parser, &file);
        else
            parse_top_line(&parser, &file);
        pwj_resolve_names(&parser, first_mention);
    }
    file.mentions = parser.mentions;
    return file;
}
