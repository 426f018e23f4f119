#include "ir/source.h"

#include "base/options.h"
#include "base/suggestion.h"
#include "ir/syntax/decorator.h"
#include "ir/syntax/helpers.h"
#include "ir/syntax/parser.h"
#include "ir/typing/typer.h"

#include <stdio.h>
#include <string.h>

typedef struct reader {
    pwj_arena *arena;
    const char *bytes;
    size_t length;
    const pwj_kernel_options *options;
    const pwj_text *text;
    pwj_file file;
    pwj_module *module;
    pwj_source *source;
} reader;

bool pwj_is_identifier(const char *text) {
    const uint32_t length = pwj_scan_word(text);
    return length && !text[length] && pwj_word_kind(text, length) == PWJ_TOKEN_NAME;
}

static void digest(reader *r, const char *string) {
    r->source->digest = pwj_digest_add(r->source->digest, string, strlen(string));
}

static void check_options(const reader *r) {
    const pwj_kernel_options *options = r->options;
#define CHECK_ENUM(name, choices)                                                       \
    if ((unsigned)options->name >= pwj_choice_count(choices))                           \
        PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT, #name " is %d, which is no pwj_" #name, \
                  (int)options->name);
    PWJ_ENUM_OPTIONS(CHECK_ENUM)
    if (options->reserved)
        PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT, "reserved must be 0");
    if (options->default_float &&
        (options->default_float < PWJ_FLOAT16 || options->default_float > PWJ_FLOAT64))
        PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT,
                  "default_float must be float16, bfloat16, float32 or float64");
    if ((options->constant_count && !options->constants) ||
        (options->bound_name_count && !options->bound_names))
        PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT,
                  "constants or bound_names is NULL, but its count is not 0");
}

static const pwj_text *decode(const reader *r, const char *name, const char *bytes, size_t length) {
    if (length > PWJ_MAX_SOURCE_BYTES)
        PWJ_RAISE(r->arena, PWJ_ERROR_LIMIT,
                  "%s has %zu bytes, and a kernel's source may have 1 MiB", name, length);
    return pwj_text_decode(r->arena, name, bytes, length);
}

static void define_constant(reader *r, const pwj_constant *given) {
    if (!given->name || !given->value || !pwj_is_identifier(given->name))
        PWJ_RAISE(r->arena, PWJ_ERROR_ARGUMENT,
                  "a constant needs a value, and a name that is an identifier");
    char label[100];
    (void)snprintf(label, sizeof label, "<constant %.80s>", given->name);
    const pwj_text *text = decode(r, label, given->value, strlen(given->value));
    const pwj_file file = pwj_parse_file(r->arena, text, 0, text->length);
    if (!file.expression || file.definitions.count)
        PWJ_RAISE(r->arena, PWJ_ERROR_SOURCE, "the constant '%s' must be one expression",
                  given->name);

    pwj_definition *constant = PWJ_NEW(r->arena, pwj_definition, 1);
    *constant = (pwj_definition){
        .kind = PWJ_DEFINITION_CONSTANT,
        .name = pwj_arena_copy(r->arena, given->name, strlen(given->name)),
        .place = {text, 0},
        .value = file.expression,
    };
    pwj_names_set(r->arena, &r->module->globals, constant->name, constant);
    pwj_names_set(r->arena, &r->module->constants, constant->name, constant);
    digest(r, given->name);
    digest(r, given->value);
}

/* A constant that binds nothing is most likely misspelled. */
static void check_constants_are_used(const reader *r) {
    if (!r->options->constant_count)
        return;
    pwj_names used = {0};
    const pwj_definition *entry = r->module->entry;
    for (uint32_t i = 0; i < entry->parameters.count; i++)
        pwj_names_set(r->arena, &used, entry->parameters.items[i].name, &used);
    for (uint32_t i = 0; i < r->file.mentions.count; i++)
        if (r->file.mentions.items[i].name->slot == PWJ_NOT_LOCAL)
            pwj_names_set(r->arena, &used, r->file.mentions.items[i].name->name, &used);
    for (size_t i = 0; i < r->options->constant_count; i++) {
        pwj_suggestion nearest = {.wanted = r->options->constants[i].name};
        if (pwj_names_get(&used, nearest.wanted))
            continue;
        for (uint32_t j = 0; j < used.capacity; j++)
            pwj_suggest(&nearest, used.entries[j].name);
        pwj_error_set(
            "the constant '%s' is neither a parameter of the kernel nor a name that it uses",
            nearest.wanted);
        pwj_error_suggest(&nearest);
        pwj_arena_unwind(r->arena, PWJ_ERROR_ARGUMENT);
    }
}

static bool is_bound(const reader *r, const char *name) {
    for (size_t i = 0; i < r->options->bound_name_count; i++)
        if (r->options->bound_names[i] && strcmp(name, r->options->bound_names[i]) == 0)
            return true;
    return false;
}

static bool is_input(const reader *r, pwj_mention mention) {
    const char *name = mention.name->name;
    if (mention.next == PWJ_TOKEN_OPEN_ROUND || pwj_names_get(&r->module->globals, name) ||
        (mention.next == PWJ_TOKEN_DOT && pwj_dialect_named(name)))
        return false;
    return !pwj_is_language_constant(name) || is_bound(r, name);
}

static void check_input_count(const reader *r, uint32_t count, uint32_t offset) {
    if (count >= PWJ_MAX_OPERANDS)
        PWJ_RAISE_AT(r->arena, ((pwj_place){r->text, offset}), PWJ_ERROR_LIMIT,
                     "a kernel may have %d operands, its outputs included", PWJ_MAX_OPERANDS);
}

static uint32_t slot_named(const pwj_definition *function, const char *name) {
    for (uint32_t slot = 0; slot < function->locals.count; slot++)
        if (strcmp(name, function->locals.items[slot]) == 0)
            return slot;
    return PWJ_NOT_LOCAL;
}

/* The function that returns the text's expression, and takes its free names. */
static pwj_definition *wrap_expression(const reader *r) {
    const pwj_file *file = &r->file;
    pwj_definition *function = PWJ_NEW(r->arena, pwj_definition, 1);
    *function = (pwj_definition){.name = "kernel", .place = {r->text, file->expression->offset}};
    pwj_statement *statement = PWJ_NEW(r->arena, pwj_statement, 1);
    *statement = (pwj_statement){.kind = PWJ_STATEMENT_RETURN,
                                 .offset = file->expression->offset,
                                 .value = file->expression};
    PWJ_PUSH(r->arena, function->body, statement);

    for (uint32_t i = file->first_mention; i < file->mentions.count; i++) {
        const pwj_expression *name = file->mentions.items[i].name;
        if (slot_named(function, name->name) == PWJ_NOT_LOCAL &&
            is_input(r, file->mentions.items[i])) {
            PWJ_PUSH(r->arena, function->locals, name->name);
            PWJ_PUSH(r->arena, function->parameters, ((pwj_parameter){.name = name->name}));
            check_input_count(r, function->locals.count, name->offset);
        }
    }
    for (uint32_t i = file->first_mention; i < file->mentions.count; i++) {
        pwj_expression *name = file->mentions.items[i].name;
        name->slot = slot_named(function, name->name);
    }
    return function;
}

static pwj_definition *find_entry(const reader *r) {
    const char *wanted = r->options->function;
    if (!wanted && r->file.expression && r->file.expression->kind != PWJ_EXPRESSION_STRING)
        return wrap_expression(r);
    pwj_suggestion nearest = {.wanted = wanted};
    for (uint32_t i = r->file.definitions.count; i--;) {
        pwj_definition *definition = r->file.definitions.items[i];
        if (definition->kind != PWJ_DEFINITION_FUNCTION || definition->rule_of)
            continue;
        if (!wanted || strcmp(wanted, definition->name) == 0)
            return definition;
        pwj_suggest(&nearest, definition->name);
    }
    if (!wanted)
        PWJ_RAISE(r->arena, PWJ_ERROR_SOURCE, "%s holds no expression and no function",
                  r->text->name);
    pwj_error_set("%s has no function named '%s'", r->text->name, wanted);
    pwj_error_suggest(&nearest);
    pwj_arena_unwind(r->arena, PWJ_ERROR_SOURCE);
}

static void list_inputs(reader *r) {
    const pwj_definition *entry = r->module->entry;
    pwj_input *inputs = PWJ_NEW(r->arena, pwj_input, entry->parameters.count);
    r->source->inputs = inputs;
    for (uint32_t i = 0; i < entry->parameters.count; i++) {
        const pwj_parameter *parameter = &entry->parameters.items[i];
        if (pwj_names_get(&r->module->constants, parameter->name))
            continue;
        inputs[r->source->input_count++] = (pwj_input){parameter->name, parameter->default_value};
        digest(r, parameter->name);
    }
    check_input_count(r, r->source->input_count, entry->place.offset);
}

static bool names_pwjit(const reader *r, const pwj_expression *module) {
    if (module->kind != PWJ_EXPRESSION_NAME)
        return false;
    const pwj_definition *global = pwj_names_get(&r->module->globals, module->name);
    return global ? global->dialect == PWJ_DIALECT_PWJIT && !global->member
                  : pwj_dialect_named(module->name) == PWJ_DIALECT_PWJIT;
}

/* Other libraries have a @kernel too. */
static void check_decorators_are_ours(const reader *r, const pwj_definition *function) {
    for (uint32_t i = 0; i < function->decorators.count; i++) {
        const pwj_expression *decorator = function->decorators.items[i];
        if (decorator->kind == PWJ_EXPRESSION_CALL)
            decorator = decorator->items.items[0].value;
        if (decorator->kind == PWJ_EXPRESSION_ATTRIBUTE &&
            !names_pwjit(r, decorator->items.items[0].value))
            PWJ_RAISE_AT(r->arena, ((pwj_place){r->text, decorator->offset}), PWJ_ERROR_SOURCE,
                         "this decorator is not pwjit's; the kernel language's are @pwjit.kernel, "
                         "@promote and @derivative");
    }
}

static void define_globals(reader *r) {
    for (uint32_t i = 0; i < r->file.definitions.count; i++) {
        pwj_definition *definition = r->file.definitions.items[i];
        const pwj_definition *earlier = pwj_names_get(&r->module->globals, definition->name);
        /* Top-level names have no order here, so a second value could not mean what Python's does.
         */
        if (earlier && definition->kind == PWJ_DEFINITION_CONSTANT)
            PWJ_RAISE_AT(r->arena, definition->place, PWJ_ERROR_SOURCE,
                         "'%s' is defined twice; outside a function, a name has one value",
                         definition->name);
        check_decorators_are_ours(r, definition);
        pwj_read_decorators(r->arena, definition, NULL);
        pwj_names_set(r->arena, &r->module->globals, definition->name, definition);
    }
    for (size_t i = 0; i < r->options->constant_count; i++)
        define_constant(r, &r->options->constants[i]);
}

static void attach_rules(const reader *r) {
    for (uint32_t i = 0; i < r->file.definitions.count; i++) {
        const pwj_definition *rule = r->file.definitions.items[i];
        if (rule->rule_of)
            pwj_attach_rule(r->arena, rule,
                            pwj_names_get(&r->module->globals, rule->rule_of->name));
    }
}

/* The text's options win over the caller's, except that a host can always cap a loop, forbid the
 * fallback, and keep a call from waiting. */
static void choose_options(const reader *r, pwj_definition *entry) {
    const pwj_kernel_options *given = r->options;
    pwj_kernel_options chosen = *given;
    chosen.backend = NULL;
    pwj_read_decorators(r->arena, entry, &chosen);
    pwj_check_helpers(r->arena, r->module, &chosen);
    if (given->max_iterations && given->max_iterations < chosen.max_iterations)
        chosen.max_iterations = given->max_iterations;
    r->source->semantics = (pwj_semantics){
        .promotion = chosen.promotion,
        .default_float = chosen.default_float ? chosen.default_float : PWJ_FLOAT32,
        .math = chosen.math,
        .rounding = chosen.rounding,
        .max_iterations =
            chosen.max_iterations ? chosen.max_iterations : PWJ_DEFAULT_MAX_ITERATIONS,
        .batch_rank = given->batch_rank,
    };
    r->source->backend = chosen.backend;
    r->source->fallback = given->fallback == PWJ_FALLBACK_CPU ? chosen.fallback : given->fallback;
    r->source->check = given->check == PWJ_CHECK_SYNC ? chosen.check : given->check;
}

static void read_source(void *argument) {
    reader *r = argument;
    pwj_source *source = r->source = PWJ_NEW(r->arena, pwj_source, 1);
    source->module = r->module = PWJ_NEW(r->arena, pwj_module, 1);
    check_options(r);
    r->text =
        decode(r, r->options->file_name ? r->options->file_name : "<kernel>", r->bytes, r->length);
    r->file = pwj_parse_file(r->arena, r->text, 0, r->text->length);
    define_globals(r);
    attach_rules(r);

    pwj_definition *entry = find_entry(r);
    r->module->entry = entry;
    source->name = entry->name;
    choose_options(r, entry);
    check_constants_are_used(r);
    list_inputs(r);

    const pwj_semantics *semantics = &source->semantics;
    const uint64_t choices[] = {
        semantics->promotion,       semantics->default_float,  semantics->math,
        semantics->rounding,        semantics->max_iterations, entry->place.offset,
        r->options->constant_count, semantics->batch_rank};
    source->digest = pwj_digest_add(source->digest, choices, sizeof choices);
    source->digest = pwj_digest_add(source->digest, r->text->bytes, r->text->length);
}

pwj_status pwj_source_parse(pwj_arena *arena, const char *text, size_t length,
                            const pwj_kernel_options *options, const pwj_source **source) {
    reader r = {.arena = arena, .bytes = text, .length = length, .options = options};
    PWJ_TRY(pwj_arena_run(arena, read_source, &r));
    *source = r.source;
    return PWJ_OK;
}
