/* What names stand for. A name is a local, else one of the user's top-level names, else the op
 * library's, else the language's own. */
#include "ir/typing/typer.h"

#include "base/memory.h"
#include "base/options.h"
#include "base/suggestion.h"
#include "ir/syntax/parser.h"
#include "ir/typing/builtin_names.h"
#include "ir/word.h"

#include <math.h>
#include <stdio.h>

static const pwj_value nothing = {.kind = PWJ_VALUE_NOTHING};

#define NUMBER(name, value) {name, value}
static const struct {
    const char *name;
    double value;
} numbers[] = {PWJ_NUMBERS(NUMBER)};

static pwj_value dtype_named(const char *name, pwj_dialect dialect) {
    static const struct {
        pwj_dialect dialect;
        const char *name;
        pwj_dtype dtype;
    } aliases[] = {
        {PWJ_DIALECT_NONE, "int", PWJ_INT64},
        {PWJ_DIALECT_NONE, "float", PWJ_FLOAT64},
        {PWJ_DIALECT_NUMPY, "bool_", PWJ_BOOL},
        {PWJ_DIALECT_NUMPY, "int_", PWJ_INT64},
        {PWJ_DIALECT_NUMPY, "intp", PWJ_INT64},
        {PWJ_DIALECT_NUMPY, "half", PWJ_FLOAT16},
        {PWJ_DIALECT_NUMPY, "single", PWJ_FLOAT32},
        {PWJ_DIALECT_NUMPY, "double", PWJ_FLOAT64},
        {PWJ_DIALECT_NUMPY, "csingle", PWJ_COMPLEX64},
        {PWJ_DIALECT_NUMPY, "cdouble", PWJ_COMPLEX128},
        {PWJ_DIALECT_TORCH, "short", PWJ_INT16},
        {PWJ_DIALECT_TORCH, "int", PWJ_INT32},
        {PWJ_DIALECT_TORCH, "long", PWJ_INT64},
        {PWJ_DIALECT_TORCH, "half", PWJ_FLOAT16},
        {PWJ_DIALECT_TORCH, "float", PWJ_FLOAT32},
        {PWJ_DIALECT_TORCH, "double", PWJ_FLOAT64},
        {PWJ_DIALECT_TORCH, "chalf", PWJ_COMPLEX32},
        {PWJ_DIALECT_TORCH, "cfloat", PWJ_COMPLEX64},
        {PWJ_DIALECT_TORCH, "cdouble", PWJ_COMPLEX128},
    };
    for (size_t i = 0; i < PWJ_COUNT(aliases); i++) {
        if (aliases[i].dialect == dialect && strcmp(name, aliases[i].name) == 0) {
            pwj_value dtype = pwj_dtype_value(aliases[i].dtype);
            dtype.category = dialect ? PWJ_CATEGORY_TENSOR : PWJ_CATEGORY_WEAK;
            return dtype;
        }
    }
    const pwj_dtype dtype = pwj_dtype_from_name(name);
    return dtype ? pwj_dtype_value(dtype) : nothing;
}

pwj_dtype pwj_dtype_spelled(const char *string) {
    static const pwj_dtype lettered[] = {PWJ_BOOL,    PWJ_INT8,      PWJ_UINT8,     PWJ_INT16,
                                         PWJ_INT32,   PWJ_INT64,     PWJ_FLOAT16,   PWJ_FLOAT32,
                                         PWJ_FLOAT64, PWJ_COMPLEX64, PWJ_COMPLEX128};
    static const char letters[] = "?bBhilefdFD";
    const char *code = string + (*string && strchr("<=|", *string));
    if (*code && !code[1] && strchr(letters, *code))
        return lettered[strchr(letters, *code) - letters];
    for (pwj_dtype dtype = PWJ_BOOL; pwj_dtype_is_valid(dtype); dtype++) {
        const pwj_dtype_traits *traits = &pwj_dtypes[dtype];
        const bool is_numpys = !pwj_dtype_is_narrow(dtype) || dtype == PWJ_FLOAT16;
        char own[8];
        (void)snprintf(own, sizeof own, "%s%d", pwj_kind_letter(traits->kind), traits->size);
        if (is_numpys && strcmp(code, own) == 0)
            return dtype;
    }
    const pwj_dtype pythons = dtype_named(string, PWJ_DIALECT_NONE).dtype;
    return strcmp(string, "complex") == 0 ? PWJ_COMPLEX128
           : pythons                      ? pythons
                                          : dtype_named(string, PWJ_DIALECT_NUMPY).dtype;
}

static pwj_value language_constant(const char *name, pwj_dialect dialect, pwj_math math) {
    for (size_t i = 0; i < PWJ_COUNT(numbers); i++)
        if (strcmp(name, numbers[i].name) == 0)
            return pwj_weak_constant(PWJ_FLOAT64, pwj_word_of_double(numbers[i].value));
    if (dialect == PWJ_DIALECT_MATH)
        return strcmp(name, "tau") == 0
                   ? pwj_weak_constant(PWJ_FLOAT64, pwj_word_of_double(2 * M_PI))
                   : nothing;
    if (dialect == PWJ_DIALECT_NUMPY && strcmp(name, "newaxis") == 0)
        return (pwj_value){.kind = PWJ_VALUE_NONE};
    if (strcmp(name, PWJ_MATH_MODE_NAME) == 0)
        return pwj_string_value(PWJ_CHOICES(PWJ_MATH_NAMES)[math]);
    return dtype_named(name, dialect);
}

/* In an expression these names are not inputs, so a constant that is added later must be false
 * here, and need its `pwjit.` there (docs/compatibility.md). */
bool pwj_is_language_constant(const char *name) {
    return language_constant(name, PWJ_DIALECT_NONE, PWJ_MATH_PRECISE).kind != PWJ_VALUE_NOTHING;
}

pwj_value pwj_constant_expression(pwj_scope *scope, const pwj_definition *owner,
                                  const pwj_expression *expression) {
    pwj_scope *inner = pwj_scope_new(scope->typer, scope, owner);
    if (owner->in_library)
        inner->rules = PWJ_LIBRARY_RULES;
    const pwj_value value =
        pwj_convert_functions(inner, pwj_type_expression(inner, expression), PWJ_VALUE_CLOSURE);
    if (!pwj_is_constant(value))
        PWJ_REFUSE(inner, PWJ_ERROR_SOURCE,
                   "outside a function, a value must be known at compile time");
    return value;
}

static pwj_value constant_value(pwj_scope *scope, const pwj_definition *constant) {
    pwj_typer *typer = scope->typer;
    pwj_names *known = &typer->constants[constant->in_library];
    pwj_value *value = pwj_names_get(known, constant->name);
    if (value)
        return *value;
    for (const pwj_scope *active = scope; active; active = active->caller)
        if (active->definition == constant)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'%s' is defined in terms of itself",
                       constant->name);
    value = PWJ_NEW(typer->arena, pwj_value, 1);
    *value = pwj_constant_expression(scope, constant, constant->value);
    pwj_names_set(typer->arena, known, constant->name, value);
    return *value;
}

static pwj_value module_value(pwj_dialect dialect) {
    return (pwj_value){.kind = PWJ_VALUE_MODULE, .dialect = dialect};
}

static pwj_value definition_value(pwj_scope *scope, const pwj_definition *definition) {
    switch (definition->kind) {
    case PWJ_DEFINITION_FUNCTION:
        return (pwj_value){.kind = PWJ_VALUE_FUNCTION, .function = definition};
    case PWJ_DEFINITION_CONSTANT:
        return constant_value(scope, definition);
    case PWJ_DEFINITION_IMPORT:
        break;
    }
    return definition->member ? pwj_look_up_member(scope, definition->dialect, definition->member)
                              : module_value(definition->dialect);
}

static pwj_value find_builtin(const pwj_builtin *table, const char *name) {
    for (const pwj_builtin *builtin = table; builtin->name; builtin++)
        if (strcmp(name, builtin->name) == 0)
            return (pwj_value){.kind = PWJ_VALUE_BUILTIN, .builtin = builtin};
    return nothing;
}

pwj_value pwj_look_up_builtin(const char *name) {
    const pwj_builtin *const tables[] = {pwj_builtins,           pwj_iteration_builtins,
                                         pwj_reduction_builtins, pwj_table_builtins,
                                         pwj_extent_builtins,    pwj_slice_builtins};
    pwj_value found = nothing;
    for (size_t i = 0; i < PWJ_COUNT(tables) && found.kind == PWJ_VALUE_NOTHING; i++)
        found = find_builtin(tables[i], name);
    return found;
}

/* The name in the language or its library; NOTHING if it is in neither. */
static pwj_value language_value(pwj_scope *scope, const char *name, pwj_dialect dialect) {
    const bool in_library = scope->definition->in_library;
    const pwj_semantics *semantics = pwj_scope_semantics(scope);
    if ((name[0] == '_' && !in_library) || dialect == PWJ_DIALECT_JAX)
        return nothing;
    if (dialect == PWJ_DIALECT_FUNCTOOLS)
        return find_builtin(pwj_functools_builtins, name);
    for (pwj_op op = 0; name[0] == '_' && name[1] == '_' && pwj_op_is_primitive(op); op++)
        if (strcmp(name + 2, pwj_ops[op].name) == 0)
            return (pwj_value){.kind = PWJ_VALUE_PRIMITIVE, .primitive = op};

    const pwj_spelling spelling = {.dialect = dialect,
                                   .numpy_rules =
                                       !in_library && semantics->promotion != PWJ_PROMOTION_TORCH,
                                   .by_user = !in_library};
    const pwj_definition *definition = pwj_library_find(&scope->typer->library, name, spelling);
    if (definition)
        return definition_value(scope, definition);
    const pwj_value builtin = pwj_look_up_builtin(name);
    if (builtin.kind != PWJ_VALUE_NOTHING)
        return builtin;
    /* JAX's int_ and the like depend on its configuration. */
    const bool is_as_numpy = dialect == PWJ_DIALECT_JAX_NUMPY &&
                             (strcmp(name, "newaxis") == 0 || strcmp(name, "bool_") == 0);
    return language_constant(name, is_as_numpy ? PWJ_DIALECT_NUMPY : dialect, semantics->math);
}

pwj_value pwj_look_up_operator(pwj_scope *scope, const char *name) {
    return language_value(scope, name, PWJ_DIALECT_NONE);
}

pwj_value pwj_look_up_library(pwj_scope *scope, const char *name) {
    const pwj_definition *definition =
        pwj_library_find(&scope->typer->library, name, (pwj_spelling){0});
    if (!definition)
        PWJ_REFUSE(scope, PWJ_ERROR_COMPILER, "the op library has no '%s'", name);
    return definition_value(scope, definition);
}

static noreturn void refuse_name(const pwj_scope *scope, const char *name, bool is_bare) {
    pwj_suggestion nearest = {.wanted = name};
    const pwj_definition *function = scope->definition;
    const pwj_names *globals = &scope->typer->kernel->source->module->globals;
    const pwj_library *library = &scope->typer->library;
    for (uint32_t i = 0; is_bare && i < function->locals.count; i++)
        pwj_suggest(&nearest, function->locals.items[i]);
    for (uint32_t i = 0; is_bare && i < globals->capacity; i++)
        pwj_suggest(&nearest, globals->entries[i].name);
    for (uint32_t i = 0; i < library->entries.capacity; i++) {
        const char *candidate = library->entries.entries[i].name;
        if (candidate && pwj_library_is_public(library, candidate))
            pwj_suggest_if_slip(&nearest, candidate);
    }
    for (const pwj_builtin *builtin = pwj_builtins; builtin->name; builtin++)
        if (builtin->name[0] != '_')
            pwj_suggest_if_slip(&nearest, builtin->name);
    for (const pwj_builtin *builtin = pwj_iteration_builtins; builtin->name; builtin++)
        if (strlen(builtin->name) > 3) /* torch.amp is no slip for map */
            pwj_suggest_if_slip(&nearest, builtin->name);
    for (pwj_dtype dtype = PWJ_BOOL; pwj_dtype_is_valid(dtype); dtype++)
        pwj_suggest_if_slip(&nearest, pwj_dtype_name(dtype));
    for (size_t i = 0; i < PWJ_COUNT(numbers); i++)
        pwj_suggest_if_slip(&nearest, numbers[i].name);
    pwj_error_set("unknown name '%.100s'", name);
    const char *advice = pwj_advice_on_name(name);
    if (advice)
        pwj_error_set("%s; %s", pwj_error_message(), advice);
    else
        pwj_error_suggest(&nearest);
    pwj_scope_unwind(scope, PWJ_ERROR_SOURCE);
}

static pwj_value read_local(const pwj_scope *scope, const pwj_expression *name) {
    pwj_value value = scope->slots[name->slot];
    pwj_check_lazy_read(scope, name);
    if (value.kind == PWJ_VALUE_NOTHING)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'%s' is used before it is assigned", name->name);
    if (value.flags & PWJ_VALUE_UNSET_HERE)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'%s' may be unassigned here; assign it on every path",
                   name->name);
    if (value.kind == PWJ_VALUE_CONFLICT)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "'%s' has different kinds of value on the paths that meet here; only numbers, "
                   "and tuples of one length, can differ from element to element",
                   name->name);
    value.flags &= (uint8_t)~PWJ_VALUE_UNSET;
    return value;
}

pwj_value pwj_look_up(pwj_scope *scope, const pwj_expression *name) {
    if (name->slot != PWJ_NOT_LOCAL)
        return read_local(scope, name);
    const pwj_module *module = scope->typer->kernel->source->module;
    const pwj_definition *global =
        scope->definition->in_library ? NULL : pwj_names_get(&module->globals, name->name);
    if (global)
        return definition_value(scope, global);
    const pwj_value value = language_value(scope, name->name, PWJ_DIALECT_NONE);
    if (value.kind != PWJ_VALUE_NOTHING)
        return value;
    const pwj_dialect dialect = pwj_dialect_named(name->name);
    if (!dialect)
        refuse_name(scope, name->name, true);
    return module_value(dialect);
}

pwj_value pwj_look_up_member(pwj_scope *scope, pwj_dialect module, const char *name) {
    const pwj_dialect submodule = pwj_submodule_named(module, name);
    const pwj_value value =
        submodule ? module_value(submodule) : language_value(scope, name, module);
    if (value.kind == PWJ_VALUE_NOTHING)
        refuse_name(scope, name, false);
    return value;
}

/* A method that both libraries have follows the rule set. Any other is PyTorch's. */
static pwj_dialect dialect_of_method(const pwj_scope *scope, const char *name) {
    const char *const *shared =
        PWJ_CHOICES("all", "any", "argmax", "argmin", "clip", "conj", "conjugate", "max", "mean",
                    "min", "prod", "round", "searchsorted", "std", "sum", "take", "var");
    const pwj_promotion rules = pwj_scope_semantics(scope)->promotion;
    if (rules == PWJ_PROMOTION_TORCH || pwj_choice_find(shared, name) < 0)
        return PWJ_DIALECT_TORCH;
    return rules == PWJ_PROMOTION_NUMPY ? PWJ_DIALECT_NUMPY : PWJ_DIALECT_JAX_NUMPY;
}

pwj_value pwj_look_up_method(pwj_scope *scope, const char *name) {
    const pwj_spelling spelling = {
        .dialect = dialect_of_method(scope, name), .by_user = true, .is_method = true};
    const pwj_definition *method =
        name[0] == '_' ? NULL : pwj_library_find(&scope->typer->library, name, spelling);
    return method ? definition_value(scope, method) : nothing;
}
