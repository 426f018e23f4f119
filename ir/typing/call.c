/* Calls. A function is typed once for each list of argument types and constants, into an instance;
 * a call is then a node that names the instance's graph and passes it the numbers that vary. */
#include "ir/typing/typer.h"

#include "base/memory.h"
#include "base/suggestion.h"

#include <string.h>

/* What a call into the library counts for against PWJ_MAX_NODES, at most. Lowering keeps one copy
 * of a large function that is called often. */
enum { LIBRARY_CALL_SIZE = 32 };

typedef PWJ_LIST(pwj_ref) ref_list;
typedef PWJ_LIST(pwj_dtype) dtype_list;

static pwj_value make_parameter(pwj_scope *scope, pwj_value number, void *state) {
    dtype_list *dtypes = state;
    number.flags = 0;
    if (number.ref) {
        number.ref = pwj_graph_leaf(&scope->builder, PWJ_OP_PARAMETER, number.dtype, dtypes->count);
        PWJ_PUSH(scope->typer->arena, *dtypes, number.dtype);
    }
    return number;
}

static pwj_value collect(pwj_scope *scope, pwj_value number, void *state) {
    ref_list *refs = state;
    if (number.ref) {
        PWJ_PUSH(scope->typer->arena, *refs, number.ref);
        number.ref = refs->count;
    }
    return number;
}

static pwj_value receive(pwj_scope *scope, pwj_value number, void *call) {
    if (number.ref)
        number.ref =
            pwj_graph_result(&scope->builder, *(pwj_ref *)call, number.dtype, number.ref - 1);
    return number;
}

static const pwj_shape_id *shapes_of(pwj_scope *scope, const ref_list *refs) {
    pwj_shape_id *shapes = PWJ_NEW(scope->typer->arena, pwj_shape_id, refs->count + 1);
    for (uint32_t i = 0; i < refs->count; i++)
        shapes[i] = pwj_sure_shape_of(scope, refs->items[i]);
    return shapes;
}

static ref_list list_arguments(pwj_scope *scope, const pwj_definition *function,
                               const pwj_value *values) {
    ref_list arguments = {0};
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (!pwj_is_constant(values[i]))
            pwj_map_numbers(scope, values[i], collect, &arguments);
    return arguments;
}

static uint64_t counted_size(const pwj_typer *typer, const pwj_graph *graph) {
    uint64_t size = 0;
    for (const pwj_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        size += node->op == PWJ_OP_CALL ? 1 + typer->instances.items[node->immediate]->counted_size
                                        : pwj_op_is_primitive(node->op);
    return size;
}

static void finish_instance(pwj_scope *scope, pwj_instance *made, pwj_value result,
                            const dtype_list *parameters) {
    pwj_typer *typer = scope->typer;
    ref_list results = {0};
    made->result = pwj_map_numbers(scope, result, collect, &results);
    pwj_graph graph = pwj_graph_finish(&scope->builder, results.items, results.count);
    graph.name = made->function->name;
    graph.parameters = parameters->items;
    graph.parameter_count = parameters->count;
    graph.is_overridable = made->function->in_library && !made->function->is_variant &&
                           parameters->count == made->function->parameters.count;
    pwj_graph_summarize(&graph, typer->callees.items);
    graph.in_library = made->function->in_library;
    graph.has_shapes = made->parameter_shapes;
    made->result_shapes = graph.has_shapes ? shapes_of(scope, &results) : NULL;
    made->readings = graph.has_shapes ? pwj_find_readings(typer, &graph, parameters->count) : NULL;
    made->refusal = scope->refusal;
    made->counted_size = counted_size(typer, &graph);
    if (made->function->in_library && made->counted_size > LIBRARY_CALL_SIZE)
        made->counted_size = LIBRARY_CALL_SIZE;
    if (made->counted_size > PWJ_MAX_NODES)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "'%s' has more than %d nodes after inlining", graph.name,
                   PWJ_MAX_NODES);
    made->callee = typer->callees.count;
    PWJ_PUSH(typer->arena, typer->callees, graph);
    PWJ_PUSH(typer->arena, typer->instances, made);
}

static void type_instance(pwj_scope *caller, pwj_instance *made) {
    const pwj_definition *function = made->function;
    for (const pwj_scope *active = caller; active->caller && !function->in_library;
         active = active->caller)
        if (active->definition == function)
            PWJ_REFUSE(caller, PWJ_ERROR_SOURCE,
                       "'%s' calls itself, and the kernel language has no recursion; write a loop",
                       function->name);

    pwj_scope *scope = pwj_scope_new(caller->typer, caller, function);
    scope->rules = made->rules;
    scope->parameter_shapes = made->parameter_shapes;
    dtype_list parameters = {0};
    for (uint32_t i = 0; i < function->parameters.count; i++)
        scope->slots[i] = pwj_map_numbers(scope, made->arguments[i], make_parameter, &parameters);
    finish_instance(scope, made, pwj_type_body(scope), &parameters);
}

static bool serves(const pwj_instance *candidate, const pwj_definition *function, pwj_rules rules,
                   const pwj_value *arguments) {
    if (candidate->function != function || candidate->rules.promotion != rules.promotion ||
        candidate->rules.default_float != rules.default_float ||
        candidate->rules.is_rough != rules.is_rough)
        return false;
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (!pwj_values_alike(candidate->arguments[i], arguments[i]))
            return false;
    return true;
}

const pwj_instance *pwj_instantiate(pwj_scope *caller, const pwj_definition *function,
                                    pwj_rules rules, const pwj_value *arguments, bool sees_shapes) {
    pwj_typer *typer = caller->typer;
    sees_shapes &= caller->parameter_shapes != NULL;
    const ref_list refs = sees_shapes ? list_arguments(caller, function, arguments) : (ref_list){0};
    const pwj_shape_id *shapes = sees_shapes ? shapes_of(caller, &refs) : NULL;
    uint64_t hash = function->place.offset;
    for (uint32_t i = 0; i < function->parameters.count; i++) {
        pwj_scope_work(caller, 2 + pwj_value_weight(arguments[i]));
        hash = 31 * hash + pwj_value_hash(arguments[i]);
    }
    pwj_instance **bucket = &typer->buckets[hash % PWJ_COUNT(typer->buckets)];
    for (const pwj_instance *candidate = *bucket; candidate; candidate = candidate->next)
        if (serves(candidate, function, rules, arguments) &&
            !candidate->parameter_shapes == !shapes &&
            (!shapes || !memcmp(candidate->parameter_shapes, shapes, refs.count * sizeof *shapes)))
            return candidate;

    pwj_instance *made = PWJ_NEW(typer->arena, pwj_instance, 1);
    *made = (pwj_instance){
        .function = function, .rules = rules, .arguments = arguments, .parameter_shapes = shapes};
    type_instance(caller, made);
    made->next = *bucket;
    return *bucket = made;
}

pwj_value pwj_call_function(pwj_scope *scope, const pwj_definition *function, pwj_value *values) {
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (values[i].kind == PWJ_VALUE_NOTHING)
            values[i] = pwj_constant_expression(scope, function,
                                                function->parameters.items[i].default_value);
    function = pwj_function_for_integers(scope, function, values);
    if (function->is_classifier && !scope->definition->in_library)
        values[0] = pwj_round_classified(scope, values[0]);
    const pwj_operation operation = pwj_promote_arguments(scope, function, values);
    pwj_rules rules = scope->rules;
    if (operation.dtype && function->in_library) {
        rules = PWJ_LIBRARY_RULES;
        rules.is_rough = pwj_scope_semantics(scope)->math == PWJ_MATH_FAST &&
                         pwj_dtype_is_narrow(operation.dtype) &&
                         !pwj_dtype_is_complex(operation.dtype);
    }
    const pwj_instance *callee = pwj_instantiate(scope, function, rules, values,
                                                 !function->in_library || function->is_reduction);
    if (callee->refusal)
        pwj_note_barrier(scope, callee->refusal);

    pwj_value results = callee->result;
    pwj_scope_work(scope, 4 + pwj_value_weight(results));
    if (!pwj_is_constant(results)) {
        const ref_list arguments = list_arguments(scope, function, values);
        for (uint32_t i = 0; callee->readings && !callee->refusal && i < arguments.count; i++)
            if (callee->readings[i] & PWJ_READ_WHOLE)
                pwj_note_whole(scope, arguments.items[i]);
        pwj_ref call =
            pwj_graph_call(&scope->builder, callee->callee, arguments.items, arguments.count);
        results = pwj_map_numbers(scope, results, receive, &call);
    }
    results = pwj_type_results(scope, operation, results);
    return callee->parameter_shapes
               ? results
               : pwj_keep_shapes(scope, results, values, function->parameters.count);
}

typedef struct signature {
    const char *name;
    const char *text;
    const pwj_parameter *parameters;
    uint32_t count;
    const pwj_definition *function; /* unless it is built in */
} signature;

/* The libraries' other names for the parameters of a function of whole arrays. */
static bool is_synonym(const char *keyword, const char *parameter) {
    static const char *const pairs[][2] = {
        {"axis", "dim"},      {"keepdims", "keepdim"}, {"ddof", "correction"},
        {"a", "x"},           {"input", "x"},          {"arr", "x"},
        {"axis", "dims"},     {"dim", "dims"},         {"shift", "shifts"},
        {"index", "indices"},
    };
    for (size_t i = 0; i < PWJ_COUNT(pairs); i++)
        if (strcmp(keyword, pairs[i][0]) == 0 && strcmp(parameter, pairs[i][1]) == 0)
            return true;
    return false;
}

/* What PyTorch calls the first two parameters of a pointwise function. */
static bool is_name_in_torch(const char *keyword, const char *parameter, uint32_t place) {
    if (place == 0)
        return strcmp(keyword, "input") == 0 && strcmp(parameter, "x") == 0;
    return place == 1 && strcmp(parameter, "y") == 0 &&
           (strcmp(keyword, "other") == 0 || strcmp(keyword, "exponent") == 0);
}

static uint32_t find_keyword(const pwj_scope *scope, const signature *callee, const char *keyword) {
    pwj_scope_work(scope, callee->count / 16);
    const pwj_definition *function = callee->function;
    for (uint32_t i = 0; i < callee->count; i++) {
        const char *name = callee->parameters[i].name;
        if (strcmp(keyword, name) == 0 ||
            (function && function->in_library && is_name_in_torch(keyword, name, i)) ||
            (function && function->is_reduction && is_synonym(keyword, name)))
            return i;
    }
    pwj_suggestion nearest = {.wanted = keyword};
    for (uint32_t i = 0; i < callee->count; i++)
        pwj_suggest(&nearest, callee->parameters[i].name);
    pwj_error_set("%s(%s) has no parameter '%s'", callee->name, callee->text, keyword);
    pwj_error_suggest(&nearest);
    pwj_scope_unwind(scope, PWJ_ERROR_SOURCE);
}

/* One value for each parameter, with NOTHING where the default is to be taken. */
static pwj_value *bind(pwj_scope *scope, const signature *callee, const pwj_argument *arguments,
                       uint32_t count) {
    pwj_value *values =
        PWJ_NEW(scope->typer->arena, pwj_value,
                callee->function ? callee->function->parameters.count : callee->count);
    for (uint32_t i = 0; i < count; i++) {
        const char *keyword = arguments[i].keyword;
        if (!keyword && (i >= callee->count || callee->parameters[i].keyword_only))
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "too many arguments for %s(%s)", callee->name,
                       callee->text);
        const uint32_t at = keyword ? find_keyword(scope, callee, keyword) : i;
        if (values[at].kind != PWJ_VALUE_NOTHING)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "%s() is given '%s' twice", callee->name,
                       callee->parameters[at].name);
        values[at] = arguments[i].value;
    }
    for (uint32_t i = 0; i < callee->count; i++)
        if (values[i].kind == PWJ_VALUE_NOTHING && !callee->parameters[i].default_value)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "%s(%s) is missing '%s'", callee->name,
                       callee->text, callee->parameters[i].name);
    return values;
}

static pwj_value as_tuple(pwj_scope *scope, const char *name, const pwj_argument *arguments,
                          uint32_t count) {
    pwj_value *values = PWJ_NEW(scope->typer->arena, pwj_value, count);
    for (uint32_t i = 0; i < count; i++) {
        if (arguments[i].keyword)
            PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "%s() takes no keyword arguments", name);
        values[i] = arguments[i].value;
    }
    return pwj_tuple(scope, values, count);
}

static pwj_value call_builtin(pwj_scope *scope, const pwj_builtin *builtin,
                              const pwj_argument *arguments, uint32_t count) {
    const pwj_parameter *parameters = builtin->parameters;
    if (builtin->call_as_written)
        return builtin->call_as_written(scope, arguments, count);
    if (!parameters[0].name) {
        const pwj_value all = as_tuple(scope, builtin->name, arguments, count);
        return builtin->call(scope, &all);
    }
    const signature callee = {builtin->name, builtin->signature, parameters,
                              parameters[1].name ? 2 : 1, NULL};
    return builtin->call(scope, bind(scope, &callee, arguments, count));
}

/* The callee is a FUNCTION, or an inner one. */
static pwj_value call_defined(pwj_scope *scope, pwj_value callee, const pwj_argument *arguments,
                              uint32_t count) {
    const pwj_definition *function = (pwj_has_items(callee) ? callee.items[0] : callee).function;
    const signature written = {function->name, function->signature, function->parameters.items,
                               function->parameters.count - function->captures.count, function};
    pwj_value *values = bind(scope, &written, arguments, count);
    for (uint32_t i = 0; i < written.count; i++) {
        values[i] = pwj_convert_functions(scope, values[i], PWJ_VALUE_LENT);
        if (function->in_library)
            pwj_refuse_slice(scope, values[i]);
        if ((function->rule || function->in_library) && pwj_holds_varying_function(values[i]))
            PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                       "'%s' cannot take a function that holds numbers from outside; pass those "
                       "numbers as arguments",
                       function->name);
    }
    if (pwj_has_items(callee))
        pwj_supply_held_values(pwj_convert_functions(scope, callee, PWJ_VALUE_LENT), values);
    return pwj_convert_functions(scope, pwj_call_function(scope, function, values),
                                 PWJ_VALUE_INNER);
}

/* A @variadic function takes any number of values, or one tuple of them. */
static pwj_value fold(pwj_scope *scope, pwj_value callee, const pwj_argument *arguments,
                      uint32_t count) {
    const pwj_value first = arguments[0].value;
    const bool is_tuple = count == 1 && first.kind == PWJ_VALUE_TUPLE && first.count;
    if (count == 1 && !is_tuple)
        PWJ_REFUSE(scope, PWJ_ERROR_TYPE,
                   "'%s' needs several values, and works per element; to reduce, write a%s(x)",
                   callee.function->name, callee.function->name);
    pwj_argument pair[2] = {{.value = is_tuple ? first.items[0] : first}};
    for (uint32_t i = 1; i < (is_tuple ? first.count : count); i++) {
        pair[1].value = is_tuple ? first.items[i] : arguments[i].value;
        pair[0].value = call_defined(scope, callee, pair, 2);
    }
    return pair[0].value;
}

pwj_value pwj_call_value(pwj_scope *scope, pwj_value callee, const pwj_argument *arguments,
                         uint32_t count) {
    static const pwj_parameter operand = {.name = "x"};
    if (callee.kind == PWJ_VALUE_BUILTIN)
        return call_builtin(scope, callee.builtin, arguments, count);
    if (callee.kind == PWJ_VALUE_PRIMITIVE)
        return pwj_call_primitive(
            scope, callee.primitive,
            as_tuple(scope, pwj_ops[callee.primitive].name, arguments, count));
    if (callee.kind == PWJ_VALUE_DTYPE) {
        const signature cast = {pwj_dtype_name(callee.dtype), operand.name, &operand, 1, NULL};
        return pwj_cast(scope, *bind(scope, &cast, arguments, count), callee);
    }
    if (callee.kind == PWJ_VALUE_PARTIAL)
        return pwj_call_partial(scope, callee, arguments, count);
    if (callee.kind != PWJ_VALUE_FUNCTION && callee.kind < PWJ_VALUE_INNER)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "%s cannot be called%s", pwj_value_description(callee),
                   callee.kind == PWJ_VALUE_NUMBER
                       ? "; is a '*' missing, or does a variable hide the function?"
                       : "");
    const bool folds = callee.kind == PWJ_VALUE_FUNCTION && callee.function->is_variadic && count &&
                       !arguments[count - 1].keyword;
    return (folds ? fold : call_defined)(scope, callee, arguments, count);
}

pwj_value pwj_call_for_value(pwj_scope *scope, pwj_value callee, const pwj_argument *arguments,
                             uint32_t count) {
    pwj_scope_descend(scope);
    const pwj_value result = pwj_call_value(scope, callee, arguments, count);
    scope->depth--;
    return pwj_refuse_iterator(scope, result);
}
