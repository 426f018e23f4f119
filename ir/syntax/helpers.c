#include "ir/syntax/helpers.h"

#include "base/options.h"
#include "ir/syntax/decorator.h"

typedef struct walk {
    pwj_arena *arena;
    const pwj_module *module;
    const pwj_kernel_options *options;
    const pwj_text *text; /* of the definition that is being read */
    pwj_names seen;
    PWJ_LIST(const pwj_definition *) used;
} walk;

static noreturn void refuse(const walk *w, const pwj_expression *use, const char *option,
                            const char *choice) {
    PWJ_RAISE_AT(w->arena, ((pwj_place){w->text, use->offset}), PWJ_ERROR_SOURCE,
                 "this helper has %s=\"%s\", but a helper runs under its caller's options; write "
                 "%s=\"%s\" on the calling kernel too, or remove it from the helper",
                 option, choice, option, choice);
}

/* Precise math serves a helper that asks for fast math. Its other options, such as max_iterations,
 * decide only whether a call fails and where it runs. */
static void check_options(const walk *w, const pwj_expression *use, pwj_definition *helper) {
    pwj_kernel_options own = *w->options;
    pwj_read_decorators(w->arena, helper, &own);
    if (own.promotion != w->options->promotion)
        refuse(w, use, "promotion", PWJ_CHOICES(PWJ_PROMOTION_NAMES)[own.promotion]);
    if (own.rounding != w->options->rounding)
        refuse(w, use, "rounding", PWJ_CHOICES(PWJ_ROUNDING_NAMES)[own.rounding]);
    if (own.math != w->options->math && own.math == PWJ_MATH_PRECISE)
        refuse(w, use, "math", PWJ_CHOICES(PWJ_MATH_NAMES)[own.math]);
}

static void visit_block(walk *w, pwj_block block);

static void visit_expression(walk *w, const pwj_expression *expression) {
    if (!expression)
        return;
    for (uint32_t i = 0; i < expression->items.count; i++)
        visit_expression(w, expression->items.items[i].value);
    if (expression->kind == PWJ_EXPRESSION_FUNCTION)
        visit_block(w, expression->function->body);
    if (expression->kind != PWJ_EXPRESSION_NAME || expression->slot != PWJ_NOT_LOCAL)
        return;
    pwj_definition *global = pwj_names_get(&w->module->globals, expression->name);
    if (!global || pwj_names_get(&w->seen, global->name))
        return;
    pwj_names_set(w->arena, &w->seen, global->name, global);
    PWJ_PUSH(w->arena, w->used, global);
    check_options(w, expression, global);
}

static void visit_block(walk *w, pwj_block block) {
    for (uint32_t i = 0; i < block.count; i++) {
        const pwj_statement *statement = block.items[i];
        visit_expression(w, statement->value);
        visit_block(w, statement->body);
        for (uint32_t j = 0; j < statement->clauses.count; j++) {
            visit_expression(w, statement->clauses.items[j].condition);
            visit_block(w, statement->clauses.items[j].body);
        }
    }
}

void pwj_check_helpers(pwj_arena *arena, const pwj_module *module,
                       const pwj_kernel_options *options) {
    walk w = {.arena = arena, .module = module, .options = options};
    PWJ_PUSH(arena, w.used, module->entry);
    for (uint32_t i = 0; i < w.used.count; i++) {
        const pwj_definition *definition = w.used.items[i];
        w.text = definition->place.text;
        visit_expression(&w, definition->value);
        visit_block(&w, definition->body);
        for (uint32_t j = 0; j < definition->parameters.count; j++)
            visit_expression(&w, definition->parameters.items[j].default_value);
        if (definition->rule)
            PWJ_PUSH(arena, w.used, definition->rule);
    }
}
