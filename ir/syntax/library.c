#include "ir/syntax/library.h"

#include "ir/syntax/decorator.h"
#include "ir/syntax/parser.h"

#include <string.h>

/* One definition of a name. */
typedef struct entry {
    const pwj_text *text;
    uint32_t start;
    uint32_t end;
    uint32_t rule; /* where its @derivative starts, which runs up to `end`; 0 if it has none */
    const char *variant; /* where its @variant's argument stands in the text, if it has one */
    pwj_definition *definition;
    struct entry *next; /* of the same name */
} entry;

static bool starts_with(const char *bytes, const char *prefix) {
    return strncmp(bytes, prefix, strlen(prefix)) == 0;
}

static uint32_t next_line(const pwj_text *text, uint32_t offset) {
    const char *end = memchr(text->bytes + offset, '\n', text->length - offset);
    return end ? (uint32_t)(end + 1 - text->bytes) : text->length;
}

static bool starts_definition(char first) {
    return first == '@' || first == '_' || ((first | 0x20) >= 'a' && (first | 0x20) <= 'z');
}

/* A definition starts in column 0, with its decorators, and runs up to the next. A @derivative
 * is part of the definition before it, and so costs nothing until a gradient is typed. */
static void index_file(pwj_library *library, const pwj_text *text) {
    static const char variant[] = "@variant(\"";
    entry *current = NULL;
    bool named = true;
    for (uint32_t offset = 0; offset < text->length; offset = next_line(text, offset)) {
        const char *line = text->bytes + offset;
        if (!starts_definition(*line))
            continue;
        if (current && *line == '@' && starts_with(line, "@derivative")) {
            current->rule = offset;
            offset = next_line(text, offset);
            continue;
        }
        if (named) {
            if (current)
                current->end = offset;
            current = PWJ_NEW(library->arena, entry, 1);
            *current = (entry){.text = text, .start = offset, .end = text->length};
        }
        if (starts_with(line, variant))
            current->variant = line + strlen(variant);
        named = *line != '@';
        if (named) {
            const char *word = starts_with(line, "def ") ? line + 4 : line;
            const char *name = pwj_arena_copy(library->arena, word, pwj_scan_word(word));
            current->next = pwj_names_get(&library->entries, name);
            pwj_names_set(library->arena, &library->entries, name, current);
        }
    }
}

void pwj_library_open(pwj_library *library, pwj_arena *arena) {
    *library = (pwj_library){.arena = arena};
    for (const pwj_text *text = pwj_library_files; text->name; text++)
        index_file(library, text);
}

static bool is_variant(const entry *candidate, const char *name) {
    return name && starts_with(candidate->variant, name) && candidate->variant[strlen(name)] == '"';
}

/* 0 if the entry does not serve that spelling, and more the closer it is to it. */
static int fitness(const entry *candidate, pwj_spelling spelling) {
    if (!candidate->variant)
        return 1;
    const pwj_dialect base = pwj_dialect_base(spelling.dialect);
    const char *prefix = pwj_dialect_prefix(base);
    if (is_variant(candidate, "numpy"))
        return (prefix ? base == PWJ_DIALECT_NUMPY : spelling.numpy_rules) ? 2 : 0;
    if (is_variant(candidate, "torch"))
        return (prefix ? base == PWJ_DIALECT_TORCH : spelling.by_user && !spelling.numpy_rules) ? 2
                                                                                                : 0;
    if (is_variant(candidate, "builtins"))
        return spelling.by_user && !prefix ? 3 : 0;
    if (is_variant(candidate, "method"))
        return spelling.is_method ? 5 : 0;
    if (is_variant(candidate, prefix))
        return 3;
    return is_variant(candidate, pwj_dialect_prefix(spelling.dialect)) ? 4 : 0;
}

static entry *choose(const pwj_library *library, const char *name, pwj_spelling spelling) {
    entry *best = NULL;
    int best_fitness = 0;
    for (entry *next = pwj_names_get(&library->entries, name); next; next = next->next) {
        if (fitness(next, spelling) > best_fitness) {
            best = next;
            best_fitness = fitness(next, spelling);
        }
    }
    return best;
}

static pwj_definition *parse(const pwj_library *library, const pwj_text *text, uint32_t start,
                             uint32_t end) {
    pwj_definition *parsed = pwj_parse_file(library->arena, text, start, end).definitions.items[0];
    parsed->in_library = true;
    pwj_read_decorators(library->arena, parsed, NULL);
    return parsed;
}

const pwj_definition *pwj_library_find(pwj_library *library, const char *name,
                                       pwj_spelling spelling) {
    entry *found = choose(library, name, spelling);
    if (!found)
        return NULL;
    if (!found->definition)
        found->definition =
            parse(library, found->text, found->start, found->rule ? found->rule : found->end);
    const pwj_expression *value = found->definition->value;
    const bool is_alias = value && value->kind == PWJ_EXPRESSION_NAME;
    const pwj_definition *target =
        is_alias ? pwj_library_find(library, value->name, spelling) : NULL;
    return target ? target : found->definition;
}

const pwj_definition *pwj_library_rule(pwj_library *library, const pwj_definition *function) {
    const entry *found = pwj_names_get(&library->entries, function->name);
    while (found->definition != function)
        found = found->next;
    if (found->rule && !function->rule)
        pwj_attach_rule(library->arena, parse(library, found->text, found->rule, found->end),
                        found->definition);
    return function->rule;
}

bool pwj_library_is_public(const pwj_library *library, const char *name) {
    return name[0] != '_' && choose(library, name, (pwj_spelling){0});
}
