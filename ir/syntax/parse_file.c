/* The top level of a text: imports, constants, functions, and perhaps a last expression. */
#include "ir/syntax/parser.h"

#include "base/memory.h"

#include <string.h>

pwj_dialect pwj_dialect_named(const char *name) {
    static const struct {
        const char *name;
        pwj_dialect dialect;
    } modules[] = {
        {"np", PWJ_DIALECT_NUMPY},  {"numpy", PWJ_DIALECT_NUMPY}, {"torch", PWJ_DIALECT_TORCH},
        {"math", PWJ_DIALECT_MATH}, {"pwjit", PWJ_DIALECT_PWJIT}, {"scipy", PWJ_DIALECT_SCIPY},
    };
    for (size_t i = 0; i < PWJ_COUNT(modules); i++)
        if (strcmp(name, modules[i].name) == 0)
            return modules[i].dialect;
    return PWJ_DIALECT_NONE;
}

pwj_dialect pwj_submodule_named(pwj_dialect module, const char *name) {
    if (module == PWJ_DIALECT_SCIPY)
        return strcmp(name, "special") == 0 ? module : PWJ_DIALECT_NONE;
    if (strcmp(name, "linalg") == 0)
        return module == PWJ_DIALECT_TORCH ? PWJ_DIALECT_TORCH_LINALG : module;
    const bool is_known =
        strcmp(name, "special") == 0 || strcmp(name, "nn") == 0 || strcmp(name, "functional") == 0;
    return is_known ? module : PWJ_DIALECT_NONE;
}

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
        /* The rest of SciPy has other meanings for our names, such as scipy.stats.gamma. */
        path.dialect = inner || path.dialect == PWJ_DIALECT_SCIPY ? inner : path.dialect;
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

/* annotation = a type in any of Python's spellings, which means nothing here */
static void skip_annotation(pwj_parser *parser) {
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

/* Gives the name the next slot, unless it has one. */
static bool declare(pwj_parser *parser, pwj_names *slots, const char *name) {
    if (pwj_names_get(slots, name))
        return false;
    uint32_t *slot = PWJ_NEW(parser->arena, uint32_t, 1);
    *slot = parser->function->locals.count;
    pwj_names_set(parser->arena, slots, name, slot);
    PWJ_PUSH(parser->arena, parser->function->locals, name);
    return true;
}

/* parameter = NAME (":" annotation)? ("=" expression)? */
static void parse_parameter(pwj_parser *parser, pwj_names *slots, bool keyword_only) {
    pwj_definition *function = parser->function;
    const uint32_t offset = parser->token->offset;
    pwj_parameter parameter = {.name = pwj_parse_name(parser), .keyword_only = keyword_only};
    if (!declare(parser, slots, parameter.name))
        PWJ_REFUSE_SYNTAX(parser, offset, "there are two parameters named '%s'", parameter.name);
    if (pwj_parser_accept(parser, PWJ_TOKEN_COLON))
        skip_annotation(parser);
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

/* parameters = "(" (("*" | "/" | parameter) ","?)* ")" */
static void parse_parameters(pwj_parser *parser, pwj_names *slots) {
    pwj_parser_expect(parser, PWJ_TOKEN_OPEN_ROUND);
    const uint32_t start = parser->token->offset;
    bool keyword_only = false;
    for (bool more = true; more && !pwj_parser_sees(parser, PWJ_TOKEN_CLOSE_ROUND);) {
        const pwj_token *token = parser->token;
        if (token->kind == PWJ_TOKEN_POWER ||
            (token->kind == PWJ_TOKEN_STAR && token[1].kind == PWJ_TOKEN_NAME))
            PWJ_REFUSE_SYNTAX(parser, token->offset,
                              "*args and **kwargs are not in the kernel language; name each one");
        if (pwj_parser_accept(parser, PWJ_TOKEN_STAR))
            keyword_only = true;
        else if (!pwj_parser_accept(parser, PWJ_TOKEN_SLASH))
            parse_parameter(parser, slots, keyword_only);
        more = pwj_parser_accept(parser, PWJ_TOKEN_COMMA);
    }
    parser->function->signature =
        pwj_arena_copy(parser->arena, parser->text->bytes + start, parser->token->offset - start);
    pwj_parser_expect(parser, PWJ_TOKEN_CLOSE_ROUND);
}

/* As in Python, a name that a function assigns anywhere is local throughout its body. */
static void resolve_locals(pwj_parser *parser, pwj_names *slots, uint32_t first_mention) {
    const pwj_expressions *stores = &parser->function->stores;
    for (uint32_t i = 0; i < stores->count; i++)
        declare(parser, slots, stores->items[i]->name);
    for (uint32_t i = first_mention; i < parser->mentions.count; i++) {
        pwj_expression *name = parser->mentions.items[i].name;
        const uint32_t *slot = pwj_names_get(slots, name->name);
        if (slot)
            name->slot = *slot;
    }
}

/* function = ("@" expression NEWLINE)* "def" NAME parameters ("->" annotation)? block */
static void parse_function(pwj_parser *parser, pwj_file *file) {
    pwj_definition *function = define(parser, file, PWJ_DEFINITION_FUNCTION, 0);
    parser->function = function;
    while (pwj_parser_accept(parser, PWJ_TOKEN_AT)) {
        pwj_expression *decorator = pwj_parse_expression(parser);
        PWJ_PUSH(parser->arena, function->decorators, decorator);
        pwj_parser_expect(parser, PWJ_TOKEN_NEWLINE);
    }
    pwj_parser_expect(parser, PWJ_TOKEN_DEF);
    function->place.offset = parser->token->offset;
    function->name = pwj_parse_name(parser);

    pwj_names slots = {0};
    parse_parameters(parser, &slots);
    if (pwj_parser_accept(parser, PWJ_TOKEN_ARROW))
        skip_annotation(parser);
    const uint32_t first_mention = parser->mentions.count;
    function->body = pwj_parse_block(parser);
    resolve_locals(parser, &slots, first_mention);
}

/* constant = NAME (":" annotation)? "=" expression_list */
static void parse_constant(pwj_parser *parser, pwj_file *file) {
    pwj_definition *constant = define(parser, file, PWJ_DEFINITION_CONSTANT, parser->token->offset);
    constant->name = pwj_parse_name(parser);
    if (pwj_parser_accept(parser, PWJ_TOKEN_COLON))
        skip_annotation(parser);
    pwj_parser_expect(parser, PWJ_TOKEN_ASSIGN);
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
    }
    if (pwj_parser_accept(parser, PWJ_TOKEN_SEMICOLON))
        pwj_parser_accept(parser, PWJ_TOKEN_NEWLINE);
    else
        pwj_parser_expect(parser, PWJ_TOKEN_NEWLINE);
}

/* file = (function | top_line)*, in which an expression is a docstring or stands last */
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
        if (pwj_parser_sees(&parser, PWJ_TOKEN_AT) || pwj_parser_sees(&parser, PWJ_TOKEN_DEF))
            parse_function(&parser, &file);
        else
            parse_top_line(&parser, &file);
    }
    file.mentions = parser.mentions;
    return file;
}
