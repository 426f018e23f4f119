/* Loops. One over a tuple is unrolled. Any other becomes a LOOP that carries each variable assigned
 * in it; if a round widens a variable's type, the loop is typed again with the wider one. */
#include "ir/typing/typer.h"

#include "ir/word.h"

#include <string.h>

typedef struct range {
    pwj_value start, stop, step;
} range;

typedef struct carried {
    uint32_t slot;
    pwj_value first;   /* NOTHING if no round can read what the one before left */
    pwj_value type;    /* covers `first` and what each round has left so far */
    pwj_value current; /* its CARRYs */
    pwj_value next;
    pwj_value shapes; /* each number's is in its first word, and covers what each round has left */
} carried;

typedef struct loop {
    const pwj_statement *statement;
    bool is_counted;
    range range;
    PWJ_LIST(carried) variables;
    carried stopped, counter;
    pwj_ref node;
    pwj_shape_range shapes; /* of what decides how many rounds there are */
    uint64_t limit;         /* of its rounds */
    uint32_t earlier_barriers;
    bool never_runs;
    bool is_endless; /* only `break` or `return` leaves it */
} loop;

static uint32_t stored_slot(const pwj_scope *scope, uint32_t store) {
    return scope->definition->stores.items[store]->slot;
}

static void type_unrolled(pwj_scope *scope, const pwj_statement *statement, pwj_value tuple) {
    for (uint32_t i = 0; i < tuple.count; i++) {
        pwj_type_block(scope, &statement->body, statement->targets.items[0], &tuple.items[i]);
        if (!scope->round_was_left)
            continue;
        pwj_assign_control(scope, PWJ_CONTROL_LIVE,
                           pwj_not(scope, pwj_control_value(scope, PWJ_CONTROL_STOPPED)));
        for (uint32_t store = statement->first_store; store < statement->end_store; store++) {
            pwj_value value = scope->slots[stored_slot(scope, store)];
            value.flags |= value.flags & PWJ_VALUE_UNSET_IF_LEFT ? PWJ_VALUE_UNSET_HERE : 0;
            pwj_assign(scope, stored_slot(scope, store), value);
        }
    }
}

/* Gives a constant its node now, for use where no other node may stand. */
static pwj_value materialize(pwj_scope *scope, pwj_value number, void *state) {
    (void)state;
    number.ref = pwj_value_node(scope, number);
    return number;
}

static pwj_value blank(pwj_scope *scope, pwj_value number, void *state) {
    (void)scope, (void)state;
    return (pwj_value){
        .kind = PWJ_VALUE_NUMBER, .dtype = number.dtype, .category = number.category};
}

/* A blank number gives a CARRY with no first value, which starts as zero. */
static pwj_value carry(pwj_scope *scope, pwj_value first, void *l) {
    const pwj_ref ref =
        PWJ_ADD(&scope->builder, PWJ_OP_CARRY, first.dtype, ((loop *)l)->node, first.ref);
    return pwj_node_value(scope, ref, first.category);
}

static pwj_value pass_on(pwj_scope *scope, pwj_value next, pwj_value current, void *state) {
    (void)state;
    PWJ_ADD(&scope->builder, PWJ_OP_NEXT, PWJ_NO_DTYPE, current.ref, next.ref);
    return next;
}

/* A range of shapes travels as a constant, so that tuples of them can be zipped with variables. */
static pwj_value pack_range(pwj_shape_range shapes) {
    return pwj_weak_constant(PWJ_INT64, (uint64_t)shapes.least << 16 | shapes.most);
}

static pwj_shape_range unpack_range(pwj_value packed) {
    return (pwj_shape_range){(pwj_shape_id)(packed.words[0] >> 16), (pwj_shape_id)packed.words[0]};
}

static pwj_value apply_shape(pwj_scope *scope, pwj_value number, pwj_value shape, void *state) {
    (void)state;
    pwj_shape_range shapes = unpack_range(shape);
    shapes.most = pwj_broadcast_shapes(scope, shapes.most, pwj_shape_of(scope, number.ref));
    return pwj_with_shapes(scope, number, shapes);
}

/* A variable's shape after a round, as a value that `apply_shape` takes. */
static pwj_value note_shape(pwj_scope *scope, pwj_value number, void *l) {
    return pack_range(
        pwj_broadcast_ranges(scope, pwj_shapes_of(scope, number.ref), ((loop *)l)->shapes));
}

static pwj_value join_shapes(pwj_scope *scope, pwj_value a, pwj_value b, void *l) {
    const bool is_whole = pwj_chooses_whole_values(scope, ((loop *)l)->shapes.least);
    return pack_range((is_whole ? pwj_either_range : pwj_broadcast_ranges)(scope, unpack_range(a),
                                                                           unpack_range(b)));
}

static bool has_first(const carried *variable) {
    return variable->first.kind != PWJ_VALUE_NOTHING;
}

static void list_variables(pwj_scope *scope, loop *l) {
    scope->visit++;
    for (uint32_t store = l->statement->first_store; store < l->statement->end_store; store++) {
        carried variable = {.slot = stored_slot(scope, store)};
        if (!(scope->slots[variable.slot].flags & PWJ_VALUE_UNSET_HERE))
            variable.first = variable.type = scope->slots[variable.slot];
        if (scope->parameter_shapes)
            variable.shapes = pwj_map_numbers(scope, variable.first, note_shape, l);
        if (pwj_first_visit(scope, variable.slot))
            PWJ_PUSH(scope->typer->arena, l->variables, variable);
    }
    for (pwj_control control = PWJ_CONTROL_RETURNED; control <= PWJ_CONTROL_RESULT; control++)
        PWJ_PUSH(scope->typer->arena, l->variables,
                 ((carried){.slot = pwj_control_slot(scope, control)}));
}

static pwj_value is_in_range(pwj_scope *scope, const range *r, pwj_value counter) {
    const pwj_value zero = pwj_weak_constant(PWJ_INT64, 0);
    pwj_value rising = pwj_binary(scope, PWJ_TOKEN_GREATER, r->step, zero);
    rising = pwj_and(scope, rising, pwj_binary(scope, PWJ_TOKEN_LESS, counter, r->stop));
    pwj_value falling = pwj_binary(scope, PWJ_TOKEN_LESS, r->step, zero);
    falling = pwj_and(scope, falling, pwj_binary(scope, PWJ_TOKEN_GREATER, counter, r->stop));
    return pwj_binary(scope, PWJ_TOKEN_BAR, rising, falling);
}

static void open_loop(pwj_scope *scope, loop *l) {
    for (carried *v = l->variables.items; v < l->variables.items + l->variables.count; v++) {
        v->current =
            pwj_map_numbers(scope, pwj_conform(scope, v->first, v->type), materialize, NULL);
        if (scope->parameter_shapes)
            v->current = pwj_zip_numbers(scope, v->current, v->shapes, apply_shape, NULL);
    }
    l->node = pwj_graph_add(&scope->builder,
                            (pwj_node){.op = PWJ_OP_LOOP,
                                       .flags = scope->definition->in_library ? PWJ_NODE_BRIEF : 0,
                                       .immediate = l->limit});
    for (carried *v = l->variables.items; v < l->variables.items + l->variables.count; v++)
        if (has_first(v))
            pwj_assign(scope, v->slot, v->current = pwj_map_numbers(scope, v->current, carry, l));
}

static pwj_value type_test(pwj_scope *scope, loop *l) {
    pwj_value running = pwj_bool_value(true);
    if (l->statement->can_stop) {
        l->stopped.current = carry(scope, pwj_bool_value(false), l);
        running = pwj_not(scope, l->stopped.current);
    }
    if (l->is_counted) {
        l->counter.current = carry(scope, materialize(scope, l->range.start, NULL), l);
        return pwj_and(scope, running, is_in_range(scope, &l->range, l->counter.current));
    }
    const pwj_value test = pwj_guarded_test(scope, running, l->statement->value, true);
    l->never_runs = pwj_is_known(test, false);
    l->is_endless = test.ref == running.ref;
    return test;
}

/* False if the round has widened the type or the shape of something that it read. */
static bool types_hold(pwj_scope *scope, loop *l) {
    bool hold = true;
    for (carried *v = l->variables.items; v < l->variables.items + l->variables.count; v++) {
        if (!has_first(v))
            continue;
        const pwj_value wider = pwj_unify(scope, v->type, scope->slots[v->slot]);
        hold &= pwj_values_alike(pwj_map_numbers(scope, wider, blank, NULL),
                                 pwj_map_numbers(scope, v->type, blank, NULL));
        v->type = wider;
        if (!scope->parameter_shapes || wider.kind == PWJ_VALUE_CONFLICT ||
            scope->slots[v->slot].kind == PWJ_VALUE_NOTHING)
            continue;
        const pwj_value left = pwj_map_numbers(scope, scope->slots[v->slot], note_shape, l);
        const pwj_value larger = pwj_zip_numbers(scope, left, v->shapes, join_shapes, l);
        hold &= pwj_values_alike(larger, v->shapes);
        v->shapes = larger;
    }
    return hold;
}

static void close_loop(pwj_scope *scope, loop *l) {
    for (carried *v = l->variables.items; v < l->variables.items + l->variables.count; v++) {
        v->next = scope->slots[v->slot];
        if (has_first(v))
            v->next = v->next.kind == PWJ_VALUE_NOTHING ? v->current
                                                        : pwj_conform(scope, v->next, v->type);
        else
            v->current =
                pwj_map_numbers(scope, pwj_map_numbers(scope, v->next, blank, NULL), carry, l);
        v->next = pwj_map_numbers(scope, v->next, materialize, NULL);
    }
    if (l->is_counted)
        l->counter.next = pwj_binary(scope, PWJ_TOKEN_PLUS, l->counter.current, l->range.step);
    if (l->statement->can_stop)
        l->stopped.next = materialize(scope, pwj_control_value(scope, PWJ_CONTROL_STOPPED), NULL);

    for (const carried *v = l->variables.items; v < l->variables.items + l->variables.count; v++)
        pwj_zip_numbers(scope, v->next, v->current, pass_on, NULL);
    pwj_zip_numbers(scope, l->counter.next, l->counter.current, pass_on, NULL);
    pwj_zip_numbers(scope, l->stopped.next, l->stopped.current, pass_on, NULL);
    PWJ_ADD(&scope->builder, PWJ_OP_END_LOOP, PWJ_NO_DTYPE, l->node);
}

/* Types the loop up to the end of its body; false if that must be taken back. */
static bool try_loop(pwj_scope *scope, loop *l) {
    const pwj_statement *statement = l->statement;
    open_loop(scope, l);
    const pwj_value test = type_test(scope, l);
    if (l->never_runs)
        return false;
    PWJ_ADD(&scope->builder, PWJ_OP_WHILE, PWJ_NO_DTYPE, l->node, pwj_value_node(scope, test));
    scope->round_was_left = false;
    pwj_type_block(scope, &statement->body, l->is_counted ? statement->targets.items[0] : NULL,
                   &l->counter.current);
    scope->offset = statement->offset;
    const pwj_ref stopped = pwj_control_value(scope, PWJ_CONTROL_STOPPED).ref;
    l->shapes =
        pwj_broadcast_ranges(scope, pwj_shapes_of(scope, test.ref), pwj_shapes_of(scope, stopped));
    return scope->barrier_count == l->earlier_barriers && types_hold(scope, l);
}

/* Gives each variable the value that it has after the loop. */
static void leave_loop(pwj_scope *scope, loop *l) {
    const bool runs =
        l->is_endless ||
        (l->is_counted && pwj_is_known(is_in_range(scope, &l->range, l->range.start), true));
    const uint8_t can_show = l->is_endless ? PWJ_VALUE_UNSET_IF_LEFT : PWJ_VALUE_UNSET;
    for (const carried *v = l->variables.items; v < l->variables.items + l->variables.count; v++) {
        const pwj_value last = scope->slots[v->slot];
        pwj_value after = v->current;
        if (scope->parameter_shapes && (!has_first(v) || (runs && last.kind != PWJ_VALUE_NOTHING)))
            after = pwj_zip_numbers(scope, after, pwj_map_numbers(scope, v->next, note_shape, l),
                                    apply_shape, NULL);
        after.flags = v->first.flags & PWJ_VALUE_UNSET;
        if (v->slot < scope->definition->locals.count && !has_first(v) &&
            (!runs || (last.flags & can_show)))
            after.flags = PWJ_VALUE_UNSET_HERE;
        if (v->slot == pwj_control_slot(scope, PWJ_CONTROL_RETURNED) && pwj_is_known(last, false))
            after = last;
        pwj_assign(scope, v->slot, after);
    }
    if (l->is_endless && !scope->round_was_left)
        pwj_assign_control(scope, PWJ_CONTROL_RETURNED, pwj_bool_value(true));
}

static bool calls_range(pwj_scope *scope, const pwj_expression *items) {
    if (items->kind != PWJ_EXPRESSION_CALL)
        return false;
    pwj_value self;
    const pwj_value callee = pwj_type_callee(scope, items, &self);
    return callee.kind == PWJ_VALUE_BUILTIN && strcmp(callee.builtin->name, "range") == 0;
}

static void read_range(pwj_scope *scope, const pwj_expression *call, range *r) {
    const uint32_t count = call->items.count - 1;
    if (count < 1 || count > 3 || call->items.items[count].keyword)
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "'range' takes one to three integers, by position");
    r->start = pwj_weak_constant(PWJ_INT64, 0);
    r->step = pwj_weak_constant(PWJ_INT64, 1);
    for (uint32_t i = 0; i < count; i++) {
        const pwj_item *item = &call->items.items[i + 1];
        pwj_value *bound = count == 1 || i == 1 ? &r->stop : i == 0 ? &r->start : &r->step;
        *bound = pwj_expect_number(scope, pwj_type_expression(scope, item->value), "range");
        scope->offset = item->offset;
        if (!pwj_dtype_in(bound->dtype, PWJ_BITS_SET))
            PWJ_REFUSE(scope, PWJ_ERROR_TYPE, "'range' needs integers, not %s",
                       pwj_dtype_name(bound->dtype));
        if (bound->dtype != PWJ_UINT64)
            *bound = pwj_convert_value(scope, PWJ_OP_PROMOTE, *bound, PWJ_INT64);
        bound->category = PWJ_CATEGORY_WEAK;
        *bound = pwj_fit_integer(scope, *bound, PWJ_INT64);
    }
    if (pwj_is_known(r->step, false))
        PWJ_REFUSE(scope, PWJ_ERROR_SOURCE, "the step of a 'range' cannot be 0");
    r->step = pwj_fail_if(scope, r->step, pwj_not(scope, pwj_truth(scope, r->step)),
                          PWJ_FAILURE_ZERO_STEP);
}

/* Whether a range with a constant step has more than `limit` rounds, or a counter that would wrap.
 */
static pwj_value is_too_long(pwj_scope *scope, const range *r, uint64_t limit) {
    const int64_t step = (int64_t)r->step.words[0];
    const uint64_t stride = pwj_word_magnitude(PWJ_INT64, (uint64_t)step);
    uint64_t reach;
    if (__builtin_mul_overflow(limit, stride, &reach))
        reach = UINT64_MAX;
    const pwj_value low = step > 0 ? r->start : r->stop;
    const pwj_value high = step > 0 ? r->stop : r->start;
    const pwj_value length = pwj_convert_value(
        scope, PWJ_OP_REINTERPRET,
        pwj_apply(scope, PWJ_OP_SUB, PWJ_INT64, (pwj_value[]){high, low}), PWJ_UINT64);
    pwj_value exceeds = pwj_apply(scope, PWJ_OP_LT, PWJ_BOOL,
                                  (pwj_value[]){pwj_weak_constant(PWJ_UINT64, reach), length});
    if (stride > 1) {
        const uint64_t edge = step > 0 ? INT64_MAX - (stride - 1) : (uint64_t)INT64_MAX + stride;
        const pwj_value wraps = pwj_binary(scope, step > 0 ? PWJ_TOKEN_GREATER : PWJ_TOKEN_LESS,
                                           r->stop, pwj_weak_constant(PWJ_INT64, edge));
        exceeds = pwj_binary(scope, PWJ_TOKEN_BAR, exceeds, wraps);
    }
    return pwj_and(scope, pwj_binary(scope, PWJ_TOKEN_LESS, low, high), exceeds);
}

/* A GPU call must wait if its kernel can fail, so a loop is given no limit where none is needed:
 * in the library, whose loops all end, and for a range that is short enough. A range that always
 * runs to its end is checked before it starts, which the host does if its bounds are scalars. */
static uint64_t choose_limit(pwj_scope *scope, loop *l) {
    const uint64_t limit = pwj_scope_semantics(scope)->max_iterations;
    if (scope->definition->in_library)
        return PWJ_NO_LIMIT;
    if (!l->is_counted || !pwj_is_constant(l->range.step))
        return limit;
    const pwj_value too_long = is_too_long(scope, &l->range, limit);
    if (pwj_is_known(too_long, true) || (too_long.ref && l->statement->can_stop))
        return limit;
    l->range.stop = pwj_fail_if(scope, l->range.stop, too_long, PWJ_FAILURE_ITERATIONS);
    return PWJ_NO_LIMIT;
}

/* A barrier needs every element at one point of the program, so a loop with one is unrolled. */
static pwj_value list_counters(pwj_scope *scope, const loop *l) {
    enum { MOST_ROUNDS = 256 };
    const range *r = &l->range;
    const bool is_constant = l->is_counted && !r->start.ref && !r->stop.ref && !r->step.ref;
    pwj_value *counters = PWJ_NEW(scope->typer->arena, pwj_value, MOST_ROUNDS + 1);
    counters[0] = r->start;
    for (uint32_t count = 0; is_constant; count++) {
        if (pwj_is_known(is_in_range(scope, r, counters[count]), false))
            return pwj_tuple(scope, counters, count);
        if (count == MOST_ROUNDS)
            break;
        counters[count + 1] = pwj_binary(scope, PWJ_TOKEN_PLUS, counters[count], r->step);
    }
    PWJ_REFUSE(
        scope, PWJ_ERROR_SOURCE,
        "a loop with a reduction in it, or one that shifts or looks up in what it computes, is "
        "unrolled, so it must be over a tuple or a constant range of at most %d rounds; bind its "
        "count with constants=, or write "
        "'for i in range(20): if done: break' with a condition that has no dimensions",
        MOST_ROUNDS);
}

static void type_rolled(pwj_scope *scope, const pwj_statement *statement) {
    loop *l = PWJ_NEW(scope->typer->arena, loop, 1);
    l->statement = statement;
    l->is_counted = statement->kind == PWJ_STATEMENT_FOR;
    if (l->is_counted)
        read_range(scope, statement->value, &l->range);
    l->limit = choose_limit(scope, l);
    l->earlier_barriers = scope->barrier_count;
    list_variables(scope, l);
    const uint32_t trail_count = scope->trail.count;
    const pwj_ref first_node = scope->builder.nodes.count;
    while (!try_loop(scope, l)) {
        pwj_undo_assignments(scope, trail_count);
        pwj_graph_rewind(&scope->builder, first_node);
        if (scope->node_shapes.count > first_node)
            scope->node_shapes.count = first_node;
        if (l->never_runs)
            return;
        if (scope->barrier_count != l->earlier_barriers) {
            scope->round_was_left = false;
            type_unrolled(scope, statement, list_counters(scope, l));
            return;
        }
    }
    close_loop(scope, l);
    leave_loop(scope, l);
}

void pwj_type_loop(pwj_scope *scope, const pwj_statement *statement) {
    const bool outer_round_was_left = scope->round_was_left;
    scope->round_was_left = false;
    if (statement->kind == PWJ_STATEMENT_WHILE || calls_range(scope, statement->value)) {
        type_rolled(scope, statement);
    } else {
        type_unrolled(scope, statement, pwj_type_loop_items(scope, statement));
    }
    scope->round_was_left = outer_round_was_left;
    const pwj_value returned = pwj_control_value(scope, PWJ_CONTROL_RETURNED);
    pwj_assign_control(scope, PWJ_CONTROL_STOPPED, returned);
    pwj_assign_control(scope, PWJ_CONTROL_LIVE, pwj_not(scope, returned));
}
