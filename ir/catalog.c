/* The list of the language's functions. */
#include "ir/source.h"

#include "ir/typing/typer.h"

#include <stdlib.h>
#include <string.h>

typedef struct catalog {
    pwj_arena arena;
    PWJ_LIST(pwj_function_info) functions;
} catalog;

static void add_library_function(catalog *c, pwj_library *library, const char *name) {
    const pwj_definition *function = pwj_library_find(library, name, (pwj_spelling){0});
    if (function->kind != PWJ_DEFINITION_FUNCTION)
        return;
    const char *docstring = function->docstring ? function->docstring : "";
    const pwj_function_info info = {
        .name = name,
        .alias_of = strcmp(name, function->name) != 0 ? function->name : NULL,
        .parameters = function->signature,
        .summary = pwj_arena_copy(&c->arena, docstring, strcspn(docstring, "\n")),
    };
    PWJ_PUSH(&c->arena, c->functions, info);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const pwj_function_info *)a)->name, ((const pwj_function_info *)b)->name);
}

static void gather(void *argument) {
    catalog *c = argument;
    for (const pwj_builtin *builtin = pwj_builtins; builtin->name; builtin++)
        if (builtin->summary)
            PWJ_PUSH(
                &c->arena, c->functions,
                ((pwj_function_info){builtin->name, NULL, builtin->signature, builtin->summary}));
    pwj_library library;
    pwj_library_open(&library, &c->arena);
    for (uint32_t i = 0; i < library.entries.capacity; i++) {
        const char *name = library.entries.entries[i].name;
        if (name && pwj_library_is_public(&library, name))
            add_library_function(c, &library, name);
    }
    if (c->functions.count)
        qsort(c->functions.items, c->functions.count, sizeof *c->functions.items, by_name);
}

pwj_status pwj_source_list_functions(const pwj_allocator *allocator,
                                     void (*visit)(void *user, const pwj_function_info *info),
                                     void *user) {
    catalog c = {.arena = {.allocator = allocator}};
    const pwj_status status = pwj_arena_run(&c.arena, gather, &c);
    for (uint32_t i = 0; status == PWJ_OK && i < c.functions.count; i++)
        visit(user, &c.functions.items[i]);
    pwj_arena_destroy(&c.arena);
    return status;
}
