#include "ir/syntax/decorator.h"

#include "base/options.h"

#include <string.h>

typedef struct reader {
    pwj_arena *arena;
    pwj_definition *function;
} reader;

#define REFUSE(r, at, ...)                                                                   \
    PWJ_RAISE_AT((r)->arena, ((pwj_place){(r)->function->place.text, at}), PWJ_ERROR_SOURCE, \
                 __VA_ARGS__)

static bool has_keyword(const pwj_item *argument, const char *keyword) {
    return argument->keyword && strcmp(argument->keyword, keyword) == 0;
}

static const char *read_string(const reader *r, const pwj_expression *value) {
    if (value->kind != PWJ_EXPRESSION_STRING)
        REFUSE(r, value->offset, "expected a string");
    return value->name;
}

static unsigned read_choice(const reader *r, const pwj_expression *value,
                            const char *const *choices) {
    const int choice = pwj_choice_find(choices, read_string(r, value));
    if (choice < 0)
        REFUSE(r, value->offset, "expected one of: %s", pwj_choices_join(choices, ", ").text);
    return (unsigned)choice;
}

static uint64_t read_literal(const reader *r, const pwj_expression *value, pwj_dtype dtype) {
    if (value->kind != PWJ_EXPRESSION_NUMBER || value->dtype != dtype ||
        (dtype != PWJ_BOOL && !value->word))
        REFUSE(r, value->offset, "expected %s",
               dtype == PWJ_BOOL ? "True or False" : "a positive integer");
    return value->word;
}

static void keep(const reader *r, const pwj_expression *names) {
    if (names->kind == PWJ_EXPRESSION_TUPLE) {
        for (uint32_t i = 0; i < names->items.count; i++)
            keep(r, names->items.items[i].value);
        return;
    }
    const char *name = read_string(r, names);
    const uint32_t at = pwj_parameter_named(r->function, name);
    if (at == PWJ_NOT_LOCAL)
        REFUSE(r, names->offset, "%s() has no parameter '%s'", r->function->name, name);
    r->function->parameters.items[at].kept = true;
}

static const char *read_kinds(const reader *r, const pwj_expression *value) {
    const char *kinds = read_string(r, value);
    if (!kinds[0] || kinds[strspn(kinds, "biufc")])
        REFUSE(r, value->offset, "kinds is one or more of the letters b, i, u, f and c");
    return kinds;
}

static void read_promote(const reader *r, const pwj_item *arguments, uint32_t count) {
    pwj_definition *function = r->function;
    function->promotion_class = PWJ_CLASS_COMMON;
    function->kinds = "biuf";
    for (const pwj_item *argument = arguments; argument < arguments + count; argument++) {
        if (argument == arguments && !argument->keyword)
            function->promotion_class +=
                read_choice(r, argument->value, PWJ_CHOICES("common", "number", "float", "divide"));
        else if (has_keyword(argument, "kinds"))
            function->kinds = read_kinds(r, argument->value);
        else if (has_keyword(argument, "keep"))
            keep(r, argument->value);
        else if (has_keyword(argument, "exact"))
            function->exact = read_literal(r, argument->value, PWJ_BOOL);
        else
            REFUSE(r, argument->offset, "@promote takes a class, then kinds=, keep= and exact=");
    }
}

static void read_option(const reader *r, const pwj_item *option, pwj_kernel_options *options) {
    const pwj_expression *value = option->value;
#define READ_ENUM(name, choices)    \
    if (has_keyword(option, #name)) \
        options->name = read_choice(r, value, choices);
    PWJ_ENUM_OPTIONS(READ_ENUM)
    if (has_keyword(option, "max_iterations"))
        options->max_iterations = read_literal(r, value, PWJ_INT64);
    if (has_keyword(option, "backend")) {
        read_choice(r, value, PWJ_CHOICES(PWJ_BACKEND_NAMES));
        options->backend = value->name;
    }
    if (has_keyword(option, "constants"))
        REFUSE(r, option->offset,
               "in a kernel's text, write a constant as NAME = VALUE outside the function, or have "
               "the caller bind it, as with --constant");
}

static void read_kernel(const reader *r, const pwj_item *arguments, uint32_t count,
                        pwj_kernel_options *options) {
#define KEYWORD(name, choices) #name,
    static const char *const keywords[] = {PWJ_ENUM_OPTIONS(KEYWORD) "max_iterations", "backend",
                                           NULL};
    for (const pwj_item *argument = arguments; argument < arguments + count; argument++) {
        if (!has_keyword(argument, "constants") &&
            (!argument->keyword || pwj_choice_find(keywords, argument->keyword) < 0))
            REFUSE(r, argument->offset, "in a kernel's text, this decorator takes the keywords: %s",
                   pwj_choices_join(keywords, ", ").text);
        if (argument->value->kind != PWJ_EXPRESSION_NONE) /* as in Python, None sets nothing */
            read_option(r, argument, options);
    }
}

static void read_derivative(const reader *r, uint32_t offset, const pwj_item *arguments,
                            uint32_t count) {
    if (count != 1 || arguments->keyword || arguments->value->kind != PWJ_EXPRESSION_NAME)
        REFUSE(r, offset, "@derivative takes the name of one function");
    if (r->function->decorators.count > 1)
        REFUSE(r, offset, "a @derivative can have no other decorator");
    r->function->rule_of = arguments->value;
}

void pwj_attach_rule(pwj_arena *arena, const pwj_definition *rule, pwj_definition *function) {
    const pwj_place named = {rule->place.text, rule->rule_of->offset};
    if (!function || function->kind != PWJ_DEFINITION_FUNCTION)
        PWJ_RAISE_AT(arena, named, PWJ_ERROR_SOURCE,
                     "this text defines no function '%s'; to give one of the language's another "
                     "derivative, call it from a function of your own",
                     rule->rule_of->name);
    if (function->rule)
        PWJ_RAISE_AT(arena, named, PWJ_ERROR_SOURCE, "'%s' has a derivative already",
                     function->name);
    if (rule->parameters.count < 2 ||
        pwj_parameter_named(function, rule->parameters.items[0].name) != PWJ_NOT_LOCAL)
        PWJ_RAISE_AT(arena, rule->place, PWJ_ERROR_SOURCE,
                     "a derivative takes the gradient of the result and then its function's "
                     "parameters, as in (grad, %s)",
                     function->signature);
    for (uint32_t i = 1; i < rule->parameters.count; i++)
        if (pwj_parameter_named(function, rule->parameters.items[i].name) == PWJ_NOT_LOCAL)
            PWJ_RAISE_AT(arena, rule->place, PWJ_ERROR_SOURCE, "%s(%s) has no parameter '%s'",
                         function->name, function->signature, rule->parameters.items[i].name);
    function->rule = rule;
}

void pwj_read_decorators(pwj_arena *arena, pwj_definition *function, pwj_kernel_options *options) {
    const reader r = {arena, function};
    for (uint32_t i = 0; i < function->decorators.count; i++) {
        const pwj_expression *decorator = function->decorators.items[i];
        const pwj_item *arguments = NULL;
        uint32_t count = 0;
        if (decorator->kind == PWJ_EXPRESSION_CALL) {
            arguments = decorator->items.items + 1;
            count = decorator->items.count - 1;
            decorator = decorator->items.items[0].value;
        }
        const char *name = decorator->name ? decorator->name : "";
        if (strcmp(name, "promote") == 0)
            read_promote(&r, arguments, count);
        else if (strcmp(name, "kernel") == 0)
            read_kernel(&r, arguments, count, options ? options : &(pwj_kernel_options){0});
        else if (strcmp(name, "derivative") == 0)
            read_derivative(&r, decorator->offset, arguments, count);
        else if (strcmp(name, "composite") == 0 && function->in_library)
            function->is_composite = true;
        else if (strcmp(name, "fusible") == 0 && function->in_library)
            function->is_fusible = true;
        else if (strcmp(name, "classifier") == 0 && function->in_library)
            function->is_classifier = true;
        else if (strcmp(name, "reduction") == 0 && function->in_library)
            function->is_reduction = true;
        else if (strcmp(name, "variadic") == 0 && function->in_library)
            function->is_variadic = true;
        else if (strcmp(name, "variant") == 0 && function->in_library)
            function->is_variant = true;
        else
            REFUSE(&r, decorator->offset,
                   "the kernel language's decorators are @pwjit.kernel, @promote and @derivative");
    }
}
