/* Where paths meet. Each value leaves its branch as it is; then the values are promoted to one type
 * and chosen between by a SELECT, which folds back into the branch's PHI where it can. */
#include "ir/typing/typer.h"

enum { DEEPEST_TUPLE = 32, HEAVIEST_TUPLE = UINT16_MAX };

pwj_value pwj_tuple(const pwj_scope *scope, const pwj_value *items, uint32_t count) {
    uint64_t weight = count;
    uint16_t depth = 0;
    pwj_scope_work(scope, count);
    for (uint32_t i = 0; i < count; i++) {
        if (pwj_has_items(items[i])) {
            weight += items[i].weight;
            depth = items[i].depth > depth ? items[i].depth : depth;
        }
    }
    if (weight > HEAVIEST_TUPLE || depth >= DEEPEST_TUPLE)
        PWJ_REFUSE(scope, PWJ_ERROR_LIMIT, "a tuple may hold %d values, nested %d deep",
                   HEAVIEST_TUPLE, DEEPEST_TUPLE);
    return (pwj_value){.kind = PWJ_VALUE_TUPLE,
                       .items = items,
                       .count = (uint16_t)count,
                       .weight = (uint16_t)weight,
                       .depth = (uint16_t)(depth + 1)};
}

pwj_value pwj_zip_numbers(pwj_scope *scope, pwj_value value, pwj_value other, pwj_zipper *zip,
                          void *state) {
    if (value.kind == PWJ_VALUE_NUMBER)
        return zip(scope, value, other, state);
    if (pwj_has_items(value)) {
        pwj_scope_work(scope, value.count);
        pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, value.count);
        for (uint32_t i = 0; i < value.count; i++)
            items[i] = pwj_zip_numbers(scope, value.items[i], other.items[i], zip, state);
        value.items = items;
    }
    return value;
}

typedef struct mapping {
    pwj_mapper *map;
    void *state;
} mapping;

static pwj_value map_one(pwj_scope *scope, pwj_value number, pwj_value itself, void *state) {
    (void)itself;
    const mapping *m = state;
    return m->map(scope, number, m->state);
}

pwj_value pwj_map_numbers(pwj_scope *scope, pwj_value value, pwj_mapper *map, void *state) {
    return pwj_zip_numbers(scope, value, value, map_one, &(mapping){map, state});
}

pwj_ref pwj_open_branch(pwj_scope *scope, pwj_value condition) {
    if (!condition.ref)
        return 0;
    const uint16_t flags = condition.flags & PWJ_VALUE_UNLIKELY ? PWJ_NODE_UNLIKELY
                           : condition.flags & PWJ_VALUE_LIKELY ? PWJ_NODE_LIKELY
                                                                : 0;
    return pwj_graph_add(&scope->builder,
                         (pwj_node){.op = PWJ_OP_IF, .flags = flags, .operands = {condition.ref}});
}

void pwj_close_branch(pwj_scope *scope, pwj_ref branch) {
    if (branch)
        PWJ_ADD(&scope->builder, PWJ_OP_END_IF, PWJ_NO_DTYPE, branch);
}

static pwj_value escape_number(pwj_scope *scope, pwj_value number, void *branch) {
    if (number.ref)
        number.ref =
            PWJ_ADD(&scope->builder, PWJ_OP_PHI, number.dtype, *(pwj_ref *)branch, number.ref);
    return number;
}

pwj_value pwj_escape(pwj_scope *scope, pwj_ref branch, pwj_value value) {
    return branch ? pwj_map_numbers(scope, value, escape_number, &branch) : value;
}

pwj_value pwj_guarded_test(pwj_scope *scope, pwj_value guard, const pwj_expression *test,
                           bool truth) {
    if (pwj_is_known(guard, false))
        return guard;
    const pwj_ref branch = pwj_open_branch(scope, guard);
    const pwj_value holds = pwj_type_condition(scope, test);
    pwj_close_branch(scope, branch);
    const pwj_value outside = pwj_escape(scope, branch, holds);
    return pwj_and(scope, guard, truth ? outside : pwj_not(scope, outside));
}

static pwj_value unify_tuples(pwj_scope *scope, pwj_value a, pwj_value b) {
    if (a.count != b.count)
        return (pwj_value){.kind = PWJ_VALUE_CONFLICT};
    pwj_scope_work(scope, a.count);
    pwj_value *items = PWJ_NEW(scope->typer->arena, pwj_value, a.count);
    for (uint32_t i = 0; i < a.count; i++) {
        items[i] = pwj_unify(scope, a.items[i], b.items[i]);
        if (items[i].kind == PWJ_VALUE_CONFLICT)
            return items[i];
    }
    a.items = items;
    return a;
}

pwj_value pwj_unify(pwj_scope *scope, pwj_value a, pwj_value b) {
    if (a.kind == PWJ_VALUE_NOTHING || b.kind == PWJ_VALUE_NOTHING)
        return a.kind == PWJ_VALUE_NOTHING ? b : a;
    if (a.kind == PWJ_VALUE_NUMBER && b.kind == PWJ_VALUE_NUMBER) {
        const pwj_type type =
            pwj_promote(scope->rules, (pwj_type[]){pwj_type_of(a), pwj_type_of(b)}, 2);
        return (pwj_value){
            .kind = PWJ_VALUE_NUMBER, .dtype = type.dtype, .category = type.category};
    }
    if (a.kind == b.kind && pwj_has_items(a))
        return unify_tuples(scope, a, b);
    return pwj_values_alike(a, b) ? a : (pwj_value){.kind = PWJ_VALUE_CONFLICT};
}

static pwj_value conform_number(pwj_scope *scope, pwj_value number, pwj_value unified,
                                void *state) {
    (void)state;
    if (pwj_has_python_numbers(scope) && !scope->definition->in_library)
        number = pwj_fit_integer(scope, number, unified.dtype);
    number = pwj_promote_value(scope, number, pwj_type_of(unified));
    number.category = unified.category;
    return number;
}

pwj_value pwj_conform(pwj_scope *scope, pwj_value value, pwj_value unified) {
    if (unified.kind == PWJ_VALUE_CONFLICT)
        return unified;
    return pwj_zip_numbers(scope, value, unified, conform_number, NULL);
}

/* Two weak numbers stay weak, as the Python scalars that they are would. */
static pwj_value select_number(pwj_scope *scope, pwj_value chosen, pwj_value other,
                               void *condition) {
    const pwj_value operands[] = {*(pwj_value *)condition, chosen, other};
    const pwj_shape_range of_condition = pwj_shapes_of(scope, operands[0].ref);
    const bool is_whole = operands[0].ref && pwj_chooses_whole_values(scope, of_condition.least);
    const pwj_shape_range either = is_whole
                                       ? pwj_either_range(scope, pwj_shapes_of(scope, chosen.ref),
                                                          pwj_shapes_of(scope, other.ref))
                                       : of_condition;
    const bool are_same = chosen.ref == other.ref && pwj_values_alike(chosen, other);
    pwj_value joined = are_same ? chosen : pwj_apply(scope, PWJ_OP_SELECT, chosen.dtype, operands);
    if (chosen.category <= PWJ_CATEGORY_WEAK_ARRAY)
        joined.category = chosen.category;
    return is_whole
               ? pwj_with_shapes(scope, joined, pwj_broadcast_ranges(scope, either, of_condition))
               : pwj_keep_shapes(scope, joined, operands, 3);
}

pwj_value pwj_join(pwj_scope *scope, pwj_value condition, pwj_value chosen, pwj_value other) {
    pwj_scope_step(scope);
    const uint8_t unset = (chosen.flags | other.flags) & PWJ_VALUE_UNSET;
    pwj_value joined = pwj_unify(scope, chosen, other);
    if (chosen.kind != PWJ_VALUE_NOTHING && other.kind != PWJ_VALUE_NOTHING) {
        chosen = pwj_conform(scope, chosen, joined);
        other = pwj_conform(scope, other, joined);
        joined = pwj_zip_numbers(scope, chosen, other, select_number, &condition);
    }
    joined.flags |= unset;
    return joined;
}
