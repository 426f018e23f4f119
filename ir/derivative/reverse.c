/* The walk from a tape's results back to its inputs.
 *
 * Each real part of a value has an adjoint, in the dtype that the part is computed in. For a
 * complex value the two make PyTorch's gradient, dL/dx + i dL/dy.
 *
 * An adjoint counts only in the lanes of its mask. A select narrows the mask and leaves the number
 * alone, so the infinite slope of an arm that a lane did not take is dropped, never multiplied by
 * zero. The mask is applied where adjoints with different masks meet.
 *
 * In a kernel that reduces, an adjoint has the shape of its node. What a larger value contributes
 * to one that it broadcasts is therefore summed on the way. */
#include "ir/convert.h"
#include "ir/derivative/derivative.h"

/* How a node depends on the inputs whose gradients are wanted. */
enum {
    BY_VALUE = 1 << 0,
    BY_BITS = 1 << 1, /* an integer made from the bits of such a float */
};

typedef struct adjoint {
    pwj_value value; /* NOTHING stands for zero */
    pwj_value mask;
} adjoint;

typedef struct reverser {
    pwj_tape tape;
    pwj_scope *scope;
    uint8_t *dependence;    /* by node */
    adjoint (*adjoints)[2]; /* by node and part */
    pwj_ref *last_result;   /* of a CALL, with an adjoint; of such a RESULT, the one before it */
    pwj_shape_id domain;    /* the shape of what is being contributed */
    PWJ_LIST(pwj_ref) scattered; /* the TAKEs whose gradients are left to the host */
} reverser;

static pwj_node node_at(const reverser *r, pwj_ref ref) {
    return *pwj_graph_node(&r->scope->builder, ref);
}

static pwj_value value_of(const reverser *r, pwj_ref ref) {
    return pwj_node_value(r->scope, ref, PWJ_CATEGORY_TENSOR);
}

static pwj_value apply(const reverser *r, pwj_op op, pwj_value a, pwj_value b) {
    return pwj_apply(r->scope, op, a.dtype, (pwj_value[]){a, b});
}

/* ---- Dependence ------------------------------------------------------------------------------ */

static uint8_t dependence_of(const reverser *r, pwj_node node) {
    uint8_t operands = 0;
    for (int i = 0; i < 3; i++)
        operands |= r->dependence[node.operands[i]];
    if (!operands || node.dtype == PWJ_BOOL)
        return 0;
    if (node.dtype == PWJ_NO_DTYPE)
        return operands;
    if (node.op == PWJ_OP_LOAD)
        return 0;
    if (pwj_has_gradient(node.dtype))
        return BY_VALUE;
    return node.op == PWJ_OP_REINTERPRET || node.op == PWJ_OP_BITCAST ? BY_BITS
                                                                      : operands & BY_BITS;
}

static void spread_dependence(const reverser *r) {
    for (bool went_back = true; went_back;) {
        went_back = false;
        for (pwj_ref ref = 1; ref < r->scope->builder.nodes.count; ref++) {
            const pwj_node node = node_at(r, ref);
            pwj_scope_step(r->scope);
            r->dependence[ref] |= dependence_of(r, node);
            if (node.op == PWJ_OP_NEXT && r->dependence[ref] && !r->dependence[node.operands[0]]) {
                r->dependence[node.operands[0]] = r->dependence[ref];
                went_back = true;
            }
        }
    }
}

/* ---- Adjoints -------------------------------------------------------------------------------- */

static bool is_zero(pwj_value value) {
    return value.kind != PWJ_VALUE_NUMBER || (!value.ref && !value.words[0]);
}

/* Its number in the lanes of a mask that covers its own. */
static pwj_value widen(const reverser *r, adjoint a, pwj_value mask) {
    return a.mask.ref == mask.ref
               ? a.value
               : pwj_choose(r->scope, a.mask, a.value, pwj_zero_value(a.value.dtype));
}

static adjoint sum(const reverser *r, adjoint a, adjoint b) {
    const pwj_value either = apply(r, PWJ_OP_OR, a.mask, b.mask);
    if (pwj_is_known(pwj_and(r->scope, a.mask, b.mask), false))
        return (adjoint){pwj_choose(r->scope, a.mask, a.value, b.value), either};
    return (adjoint){apply(r, PWJ_OP_ADD, widen(r, a, either), widen(r, b, either)), either};
}

static adjoint only_where(const reverser *r, adjoint a, pwj_value condition, bool truth) {
    a.mask = pwj_and(r->scope, a.mask, truth ? condition : pwj_not(r->scope, condition));
    return a;
}

/* A rule's `grad if c else 0` is a mask as well. */
static adjoint unwrap_choices(const reverser *r, adjoint a) {
    for (pwj_node node; (node = node_at(r, a.value.ref)).op == PWJ_OP_SELECT;) {
        const pwj_value arms[] = {value_of(r, node.operands[2]), value_of(r, node.operands[1])};
        if (is_zero(arms[0]) == is_zero(arms[1]))
            break;
        const bool truth = is_zero(arms[0]);
        a = only_where(r, (adjoint){arms[truth], a.mask}, value_of(r, node.operands[0]), truth);
    }
    return a;
}

/* No slope follows an input, so its mask can be dropped. */
static adjoint sum_to_node(const reverser *r, adjoint a, pwj_ref ref) {
    const pwj_shape_id shape = pwj_shape_of(r->scope, ref);
    const pwj_shape own = pwj_shape_named(r->scope, shape);
    const pwj_shape domain = pwj_shape_named(r->scope, r->domain);
    const pwj_value always = pwj_bool_value(true);
    if (pwj_long_dims(&own) == pwj_long_dims(&domain))
        return a;
    return (adjoint){pwj_sum_to_shape(r->scope, widen(r, a, always), r->domain, shape),
                     node_at(r, ref).op == PWJ_OP_PARAMETER
                         ? always
                         : pwj_any_to_shape(r->scope, a.mask, r->domain, shape)};
}

static void contribute(const reverser *r, pwj_ref ref, unsigned part, adjoint added) {
    const pwj_dtype dtype = node_at(r, ref).dtype;
    if (!r->dependence[ref] || part >= pwj_dtype_parts(dtype) || is_zero(added.value) ||
        pwj_is_known(added.mask, false))
        return;
    if (r->dependence[ref] == BY_BITS)
        PWJ_REFUSE(r->scope, PWJ_ERROR_DERIVATIVE,
                   "this value has no derivative, as it is made from the bits of a float; give "
                   "its function a @derivative");
    added.value = pwj_convert_value(r->scope, PWJ_OP_PROMOTE, added.value, pwj_part_dtype(dtype));
    if (r->domain)
        added = sum_to_node(r, added, ref);
    adjoint *total = &r->adjoints[ref][part];
    *total = is_zero(total->value) ? added : sum(r, *total, added);
}

/* The same for a gradient of any dtype. */
static void contribute_whole(const reverser *r, pwj_ref ref, pwj_value gradient, pwj_value mask) {
    gradient =
        pwj_convert_value(r->scope, PWJ_OP_PROMOTE, gradient, pwj_dtypes[gradient.dtype].compute);
    for (unsigned part = 0; part < pwj_dtype_parts(gradient.dtype); part++)
        contribute(r, ref, part,
                   unwrap_choices(r, (adjoint){pwj_part_value(r->scope, gradient, part), mask}));
}

/* A node's gradient in its own dtype, for the lanes of a mask that covers those of its parts. */
static pwj_value gradient_of(const reverser *r, pwj_ref ref, pwj_value mask) {
    const pwj_dtype dtype = node_at(r, ref).dtype;
    pwj_value parts[2];
    for (unsigned part = 0; part < 2; part++) {
        const adjoint a = r->adjoints[ref][part];
        parts[part] = is_zero(a.value) ? pwj_zero_value(pwj_part_dtype(dtype)) : widen(r, a, mask);
    }
    pwj_value whole =
        pwj_dtype_is_complex(dtype) ? pwj_complex_value(r->scope, parts[0], parts[1]) : parts[0];
    whole.category = PWJ_CATEGORY_TENSOR;
    return pwj_convert_value(r->scope, PWJ_OP_PROMOTE, whole, dtype);
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

static adjoint scaled(const reverser *r, adjoint a, pwj_op op, pwj_value factor) {
    return (adjoint){apply(r, op, a.value, factor), a.mask};
}

static adjoint negated(const reverser *r, adjoint a) {
    return scaled(r, a, PWJ_OP_NEG, a.value);
}

static void reverse_choice(const reverser *r, pwj_node node, unsigned part, adjoint a) {
    if (node.op == PWJ_OP_PHI && !node.operands[2]) {
        contribute(r, node.operands[1], part, a);
        return;
    }
    const pwj_node chooser = node.op == PWJ_OP_PHI ? node_at(r, node.operands[0]) : node;
    const pwj_value condition = value_of(r, chooser.operands[0]);
    contribute(r, node.operands[1], part, only_where(r, a, condition, true));
    contribute(r, node.operands[2], part, only_where(r, a, condition, false));
}

/* Only what the typer makes of operators and casts comes here. Every other primitive stands behind
 * a library function, whose rule knows the conventions at its kinks. */
static void reverse_part(reverser *r, pwj_ref ref, unsigned part, adjoint a) {
    const pwj_node node = node_at(r, ref);
    const pwj_ref x = node.operands[0], y = node.operands[1];
    const pwj_shape_change change = {.immediate = node.immediate};
    r->domain = pwj_shape_of(r->scope, ref);
    switch ((pwj_op)node.op) {
    case PWJ_OP_ADD:
    case PWJ_OP_SUB:
        contribute(r, x, 0, a);
        contribute(r, y, 0, node.op == PWJ_OP_ADD ? a : negated(r, a));
        break;
    case PWJ_OP_NEG:
        contribute(r, x, 0, negated(r, a));
        break;
    case PWJ_OP_MUL:
    case PWJ_OP_FMA:
    case PWJ_OP_FAST_MULTIPLY_ADD:
        contribute(r, x, 0, scaled(r, a, PWJ_OP_MUL, value_of(r, y)));
        contribute(r, y, 0, scaled(r, a, PWJ_OP_MUL, value_of(r, x)));
        contribute(r, node.operands[2], 0, a);
        break;
    case PWJ_OP_DIV:
    case PWJ_OP_TAME_DIV:
    case PWJ_OP_FAST_DIV:
        contribute(r, x, 0, scaled(r, a, node.op, value_of(r, y)));
        a = scaled(r, a, PWJ_OP_MUL, apply(r, node.op, value_of(r, ref), value_of(r, y)));
        contribute(r, y, 0, negated(r, a));
        break;
    case PWJ_OP_SELECT:
    case PWJ_OP_PHI:
        reverse_choice(r, node, part, a);
        break;
    case PWJ_OP_PROMOTE:
    case PWJ_OP_CAST:
    case PWJ_OP_CONVERT:
    case PWJ_OP_BROADCAST:
        contribute(r, x, part, a);
        break;
    case PWJ_OP_COMPLEX:
        contribute(r, node.operands[part], 0, a);
        break;
    case PWJ_OP_PART:
        contribute(r, x, (unsigned)node.immediate, a);
        break;
    case PWJ_OP_RESHAPE:
        r->domain = change.from;
        a.value = pwj_reshape(r->scope, a.value, change.to, change.from);
        if (pwj_shape_of(r->scope, a.mask.ref))
            a.mask = pwj_reshape(r->scope, a.mask, change.to, change.from);
        contribute(r, x, part, a);
        break;
    case PWJ_OP_REDUCE:
        if (change.combine != PWJ_COMBINE_SUM)
            PWJ_REFUSE(r->scope, PWJ_ERROR_DERIVATIVE, "only a sum has a derivative of its own");
        r->domain = change.from;
        contribute(r, x, part, a);
        break;
    default: /* refusing is always right */
        PWJ_REFUSE(r->scope, PWJ_ERROR_DERIVATIVE,
                   "'%s' has no derivative; call it from a function that has a @derivative",
                   pwj_ops[node.op == PWJ_OP_REINTERPRET ? PWJ_OP_BITCAST : node.op].name);
    }
}

/* An element of a function that sees shapes may reach any other, so only a scalar mask holds. */
static pwj_value mask_of_results(const reverser *r, pwj_ref call, bool has_shapes) {
    pwj_value mask = pwj_bool_value(false);
    for (pwj_ref result = r->last_result[call]; result; result = r->last_result[result])
        for (unsigned part = 0; part < 2; part++) {
            const adjoint a = r->adjoints[result][part];
            if (is_zero(a.value))
                continue;
            if (has_shapes && pwj_shape_of(r->scope, a.mask.ref))
                return pwj_bool_value(true);
            mask = apply(r, PWJ_OP_OR, mask, a.mask);
        }
    const pwj_ref home = r->scope->builder.sites.items[call].home;
    mask.flags = node_at(r, home).flags & PWJ_NODE_UNLIKELY ? PWJ_VALUE_UNLIKELY : 0;
    return mask;
}

static void reverse_call(reverser *r, pwj_ref call) {
    pwj_arena *arena = r->scope->typer->arena;
    const pwj_node node = node_at(r, call);
    const pwj_graph callee = r->scope->typer->callees.items[node.immediate];
    const pwj_value mask = mask_of_results(r, call, callee.has_shapes);
    pwj_value *given = PWJ_NEW(arena, pwj_value, callee.result_count);
    for (uint32_t i = 0; i < callee.result_count; i++)
        given[i] = pwj_zero_value(callee.nodes[callee.results[i]].dtype);
    for (pwj_ref result = r->last_result[call]; result; result = r->last_result[result]) {
        const uint64_t index = node_at(r, result).immediate;
        given[index] = gradient_of(r, result, mask);
    }

    pwj_value *arguments = PWJ_NEW(arena, pwj_value, callee.parameter_count);
    bool *needed = PWJ_NEW(arena, bool, callee.parameter_count);
    for (pwj_ref link = node.operands[0], i = 0; link; link = node_at(r, link).operands[1], i++) {
        arguments[i] = value_of(r, node_at(r, link).operands[0]);
        needed[i] = r->dependence[arguments[i].ref];
    }
    const pwj_value *gradients =
        pwj_apply_rule(&r->tape, (uint32_t)node.immediate, arguments, needed, given, mask);
    for (uint32_t i = 0; i < callee.parameter_count; i++) {
        if (!needed[i])
            continue;
        const pwj_shape_id *shapes =
            r->scope->typer->instances.items[node.immediate]->parameter_shapes;
        r->domain = shapes ? pwj_broadcast_shapes(r->scope, shapes[i],
                                                  pwj_shape_of(r->scope, gradients[i].ref))
                           : pwj_shape_of(r->scope, call);
        contribute_whole(r, arguments[i].ref, gradients[i], mask);
    }
}

/* What a TAKE's table is, before any conversions from one float to another. */
static pwj_ref source_of_table(const reverser *r, pwj_ref take) {
    pwj_ref ref = node_at(r, take).operands[0];
    for (pwj_node node; (node = node_at(r, ref)).op == PWJ_OP_PROMOTE || node.op == PWJ_OP_CAST;
         ref = node.operands[0])
        if (pwj_dtypes[node_at(r, node.operands[0]).dtype].kind != pwj_dtypes[node.dtype].kind)
            break;
    return ref;
}

static void reverse_look_up(reverser *r, pwj_ref take) {
    pwj_scope *scope = r->scope;
    r->domain = (pwj_shape_change){.immediate = node_at(r, take).immediate}.from;
    if (pwj_shape_is_empty(&scope->typer->kernel->shapes.items[r->domain]))
        return;
    if (pwj_reads_each_once(scope, take)) {
        pwj_value is_read;
        const pwj_value gradient =
            pwj_spread_gradient(scope, take, gradient_of(r, take, pwj_bool_value(true)), &is_read);
        contribute_whole(r, node_at(r, take).operands[0], gradient, is_read);
        return;
    }
    if (node_at(r, source_of_table(r, take)).op != PWJ_OP_PARAMETER)
        PWJ_REFUSE(scope, PWJ_ERROR_DERIVATIVE,
                   "a table that is read by many indices has a gradient only if it is an input; "
                   "look up first, as in exp(table[i]), or compute the table in another kernel");
    PWJ_PUSH(scope->typer->arena, r->scattered, take);
}

static void ask_to_unroll(pwj_tape *tape, pwj_ref loop) {
    for (uint32_t i = 0; i < tape->kept_loops.count; i++)
        if (tape->kept_loops.items[i].copy == loop)
            PWJ_PUSH(tape->scope->typer->arena, tape->loops_to_unroll,
                     tape->kept_loops.items[i].original);
}

/* From the node before `end` down. False if it meets a loop, which must be unrolled first. */
static bool walk(reverser *r, pwj_ref end) {
    for (pwj_ref ref = end - 1; ref; ref--) {
        const pwj_node node = node_at(r, ref);
        const adjoint *parts = r->adjoints[ref];
        r->scope->offset = r->scope->builder.sites.items[ref].origin;
        if (node.op == PWJ_OP_CALL && r->last_result[ref])
            reverse_call(r, ref);
        if (node.op == PWJ_OP_PARAMETER || (is_zero(parts[0].value) && is_zero(parts[1].value)))
            continue;
        if (node.op == PWJ_OP_CARRY) {
            ask_to_unroll(&r->tape, node.operands[0]);
            return false;
        }
        if (node.op == PWJ_OP_RESULT) {
            r->last_result[ref] = r->last_result[node.operands[0]];
            r->last_result[node.operands[0]] = ref;
            continue;
        }
        if (node.op == PWJ_OP_TAKE) {
            if (r->dependence[node.operands[0]])
                reverse_look_up(r, ref);
            continue;
        }
        for (unsigned part = 0; part < 2; part++)
            if (!is_zero(parts[part].value))
                reverse_part(r, ref, part, parts[part]);
    }
    return true;
}

/* ---- Kernels --------------------------------------------------------------------------------- */

static void check_request(const pwj_scope *scope, const pwj_source *gradient,
                          const pwj_graph *primal, const pwj_type *inputs) {
    pwj_arena *arena = scope->typer->arena;
    const pwj_derivation *derivation = gradient->derivation;
    for (uint32_t i = 0; i < derivation->wanted_count; i++) {
        const pwj_dtype dtype = inputs[derivation->wanted[i]].dtype;
        if (!dtype || !pwj_has_gradient(dtype))
            PWJ_RAISE(arena, PWJ_ERROR_TYPE,
                      "only a float or complex input has a gradient, and '%s' is %s",
                      gradient->inputs[derivation->wanted[i]].name,
                      dtype ? pwj_dtype_name(dtype) : "left to its default");
    }
    for (uint32_t i = 0; i < derivation->given_count; i++) {
        const uint32_t input = derivation->primal->input_count + i;
        if (derivation->given[i] >= primal->result_count)
            PWJ_RAISE(arena, PWJ_ERROR_ARGUMENT,
                      "a gradient is given for output %u, but the kernel has %u outputs",
                      derivation->given[i], primal->result_count);
        if (!inputs[input].dtype)
            PWJ_RAISE(arena, PWJ_ERROR_ARGUMENT, "the input '%s' is missing",
                      gradient->inputs[input].name);
    }
}

static bool try_reversing(reverser *r, const pwj_source *gradient, const pwj_graph *primal,
                          const pwj_value *inputs) {
    const pwj_derivation *derivation = gradient->derivation;
    pwj_arena *arena = r->scope->typer->arena;
    const pwj_value always = pwj_bool_value(true);
    const pwj_value *outputs = pwj_unfold(&r->tape, *primal, inputs, always);
    const pwj_ref end = r->scope->builder.nodes.count;
    r->dependence = PWJ_NEW(arena, uint8_t, end);
    r->adjoints = pwj_arena_allocate(arena, end, sizeof *r->adjoints);
    r->last_result = PWJ_NEW(arena, pwj_ref, end);
    for (uint32_t i = 0; i < derivation->wanted_count; i++)
        r->dependence[inputs[derivation->wanted[i]].ref] = BY_VALUE;
    spread_dependence(r);

    for (uint32_t i = 0; i < derivation->given_count; i++) {
        const pwj_value output = outputs[derivation->given[i]];
        const uint32_t input = derivation->primal->input_count + i;
        if (!r->dependence[output.ref])
            continue;
        r->domain = r->scope->typer->kernel->output_shapes[derivation->given[i]];
        const pwj_shape_id given = pwj_shape_of(r->scope, inputs[input].ref);
        if (pwj_broadcast_shapes(r->scope, r->domain, given) != r->domain)
            PWJ_RAISE(arena, PWJ_ERROR_SHAPE, "input '%s' has shape %s, but output %u has shape %s",
                      gradient->inputs[input].name, pwj_shape_text(r->scope, given),
                      derivation->given[i], pwj_shape_text(r->scope, r->domain));
        if (pwj_has_gradient(output.dtype))
            contribute_whole(r, output.ref, inputs[input], always);
    }
    return walk(r, end);
}

/* A pointwise kernel's gradient has the call's shape, unless the caller asks for the input's. */
static pwj_value shape_result(pwj_scope *scope, const pwj_source *gradient, uint32_t output,
                              pwj_value value) {
    pwj_typed_kernel *kernel = scope->typer->kernel;
    const pwj_shape_class *shapes = kernel->shape_class;
    if (!shapes || (!shapes->reduces && gradient != kernel->source))
        return value;
    const pwj_shape_id own =
        pwj_intern_shape(scope->typer, shapes->inputs[gradient->derivation->wanted[output]]);
    const bool is_summed = shapes->summed >> output & 1;
    kernel->output_shapes[output] = shapes->reduces || is_summed ? own : pwj_frame_shape(scope);
    return is_summed ? pwj_sum_to_shape(scope, value, pwj_frame_shape(scope), own) : value;
}

/* Each of an input's look-ups that is left to the host adds two results. Returns their new count.
 */
static uint32_t add_scatters(const reverser *r, pwj_ref input, pwj_ref *results, uint32_t count) {
    pwj_scope *scope = r->scope;
    pwj_shape_id *shapes = scope->typer->kernel->output_shapes;
    for (uint32_t i = 0; i < r->scattered.count; i++) {
        const pwj_ref take = r->scattered.items[i];
        if (source_of_table(r, take) != input)
            continue;
        if (count + 2 > PWJ_MAX_OPERANDS)
            PWJ_RAISE(scope->typer->arena, PWJ_ERROR_LIMIT,
                      "a gradient may have %d outputs, and each look-up takes two",
                      PWJ_MAX_OPERANDS);
        const pwj_value whole = gradient_of(r, take, pwj_bool_value(true));
        const pwj_dtype dtype = pwj_dtypes[node_at(r, input).dtype].compute;
        results[count] =
            pwj_value_node(scope, pwj_convert_value(scope, PWJ_OP_PROMOTE, whole, dtype));
        shapes[count] = pwj_shape_of(scope, take);
        results[count + 1] =
            pwj_value_node(scope, pwj_find_rows_read(scope, take, &shapes[count + 1]));
        count += 2;
    }
    return count;
}

pwj_graph pwj_differentiate(const pwj_scope *root, const pwj_source *gradient,
                            const pwj_graph *primal, const pwj_type *inputs) {
    pwj_typer *typer = root->typer;
    reverser r = {0};
    pwj_value *values = PWJ_NEW(typer->arena, pwj_value, gradient->input_count);
    do {
        r.scope = r.tape.scope = pwj_scope_new(typer, NULL, gradient->module->entry);
        r.scope->parameter_shapes = root->parameter_shapes;
        r.tape.kept_loops.count = r.scattered.count = 0;
        check_request(r.scope, gradient, primal, inputs);
        for (uint32_t i = 0; i < gradient->input_count; i++)
            if (inputs[i].dtype)
                values[i] = pwj_parameter_value(r.scope, i, inputs[i]);
    } while (!try_reversing(&r, gradient, primal, values));

    const pwj_derivation *derivation = gradient->derivation;
    pwj_ref results[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < derivation->wanted_count; i++) {
        const pwj_ref input = values[derivation->wanted[i]].ref;
        results[i] =
            pwj_value_node(r.scope, shape_result(r.scope, gradient, i,
                                                 gradient_of(&r, input, pwj_bool_value(true))));
    }
    uint32_t count = derivation->wanted_count;
    for (uint32_t i = 0; i < derivation->wanted_count; i++)
        count = add_scatters(&r, values[derivation->wanted[i]].ref, results, count);
    return pwj_finish_root(r.scope, results, count);
}
