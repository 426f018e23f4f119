/* The op library is parsed and typed only where a kernel reaches it, so a slip elsewhere in it
 * would go unseen. These read all of it. */
#include "base/memory.h"
#include "ir/syntax/decorator.h"
#include "ir/syntax/parser.h"
#include "ir/typing/typer.h"

#include <criterion/criterion.h>
#include <stdio.h>

static pwj_arena arena = {.allocator = &pwj_system_allocator};
static pwj_names definitions; /* by name, and by name and variant */
static pwj_names mentions;

/* "" for a plain definition. */
static const char *variant_of(const pwj_definition *definition) {
    for (uint32_t i = 0; i < definition->decorators.count; i++) {
        const pwj_item *call = definition->decorators.items[i]->items.items;
        if (call && strcmp(call[0].value->name, "variant") == 0)
            return call[1].value->name;
    }
    return "";
}

static void read_file(const pwj_text *text) {
    const pwj_file file = pwj_parse_file(&arena, text, 0, text->length);
    for (uint32_t i = 0; i < file.definitions.count; i++) {
        pwj_definition *definition = file.definitions.items[i];
        pwj_definition *before = i ? file.definitions.items[i - 1] : NULL;
        definition->in_library = true;
        pwj_read_decorators(&arena, definition, NULL);
        if (definition->rule_of) {
            const char *name = definition->rule_of->name;
            cr_assert(before && strcmp(before->name, name) == 0 && !before->is_composite,
                      "the derivative of %s must follow it, and it is then not @composite", name);
            pwj_attach_rule(&arena, definition, before);
            continue;
        }
        char key[100];
        (void)snprintf(key, sizeof key, "%s %s", definition->name, variant_of(definition));
        const pwj_definition *earlier = pwj_names_get(&definitions, key);
        if (earlier)
            cr_expect_fail("%s is in both %s and %s", key, earlier->place.text->name, text->name);
        pwj_names_set(&arena, &definitions, pwj_arena_copy(&arena, key, strlen(key)), definition);
        pwj_names_set(&arena, &definitions, definition->name, definition);
    }
    for (uint32_t i = 0; i < file.mentions.count; i++)
        if (file.mentions.items[i].name->slot == PWJ_NOT_LOCAL)
            pwj_names_set(&arena, &mentions, file.mentions.items[i].name->name, (void *)text);
}

static bool is_built_in(const char *name) {
    if (pwj_look_up_builtin(name).kind == PWJ_VALUE_BUILTIN)
        return true;
    for (pwj_op op = 0; pwj_op_is_primitive(op); op++)
        if (strncmp(name, "__", 2) == 0 && strcmp(name + 2, pwj_ops[op].name) == 0)
            return true;
    static const char *const decorators[] = {"promote", "variant",  "derivative", "composite",
                                             "fusible", "variadic", "classifier", "reduction"};
    for (size_t i = 0; i < PWJ_COUNT(decorators); i++)
        if (strcmp(name, decorators[i]) == 0)
            return true;
    return pwj_is_language_constant(name) || pwj_dtype_from_name(name) || pwj_dialect_named(name);
}

static void check_names(void *unused) {
    (void)unused;
    for (const pwj_text *text = pwj_library_files; text->name; text++)
        read_file(text);
    for (const pwj_name_entry *entry = mentions.entries;
         entry < mentions.entries + mentions.capacity; entry++)
        if (entry->name && !pwj_names_get(&definitions, entry->name) && !is_built_in(entry->name))
            cr_expect_fail("%s uses %s, which is not defined",
                           ((const pwj_text *)entry->value)->name, entry->name);
    for (const pwj_name_entry *entry = definitions.entries;
         entry < definitions.entries + definitions.capacity; entry++) {
        const char *name = entry->name;
        if (name && strncmp(name, "_python_", 8) == 0)
            cr_expect(pwj_names_get(&definitions, name + 8), "%s stands for no function", name);
        else if (name && name[0] == '_' && !strchr(name, ' ') &&
                 strncmp(name, "_expand_", 8) != 0 && strcmp(name, "_comparable") != 0 &&
                 !pwj_names_get(&mentions, name))
            cr_expect_fail("nothing uses %s", name);
    }
}

Test(library, each_name_is_defined_once_and_each_private_one_is_used) {
    cr_expect_eq(pwj_arena_run(&arena, check_names, NULL), PWJ_OK, "%s", pwj_error_message());
    cr_expect_gt(mentions.count, 100);
    pwj_arena_destroy(&arena);
}
