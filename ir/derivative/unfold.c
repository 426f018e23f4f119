/* Puts a typed graph on the tape, where the reverse walk can reach every value.
 *
 * Branches become selects. A call is inlined if its function is differentiated through its body,
 * and otherwise stays a node. A loop is kept as it is until a gradient is found to pass through it,
 * and is then unrolled. What must not run for the lanes of another arm gets a branch of its own. */
#include "ir/derivative/derivative.h"

enum { MOST_ROUNDS = 256 };

typedef struct frame {
    pwj_tape *tape;
    pwj_scope *scope;
    pwj_graph graph;
    const pwj_value *arguments;
    pwj_value *values; /* by node; for an IF its condition, and for an END_IF the guard after it */
    pwj_value guard;   /* the lanes that reach the current node */
} frame;

static void run_range(frame *f, pwj_ref first, pwj_ref end);

static const pwj_node *node_at(const frame *f, pwj_ref ref) {
    return &f->graph.nodes[ref];
}

static pwj_value operand(const frame *f, const pwj_node *node, int i) {
    return f->values[node->operands[i]];
}

static pwj_value value_of(const frame *f, pwj_ref ref) {
    return pwj_node_value(f->scope, ref, PWJ_CATEGORY_TENSOR);
}

static void go_to(const frame *f, pwj_ref ref) {
    if (f->graph.origins)
        f->scope->offset = f->graph.origins[ref];
}

static pwj_value copy(const frame *f, pwj_node node) {
    for (int i = 0; i < 3; i++) {
        const pwj_node *source = node_at(f, node.operands[i]);
        if (node.operands[i])
            node.operands[i] = pwj_value_node(
                f->scope, source->op == PWJ_OP_ARGUMENT ? copy(f, *source) : operand(f, &node, i));
    }
    return value_of(f, pwj_graph_add(&f->scope->builder, node));
}

/* Outside its branch, the check would count for lanes that never reach it. */
static pwj_value run_exact(const frame *f, pwj_node node) {
    node.flags |= f->guard.ref ? PWJ_NODE_TRUSTED : 0;
    return copy(f, node);
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static bool is_seen_through(const pwj_definition *function) {
    return function->in_library ? function->is_composite : !function->rule;
}

static const pwj_value *keep_call(const frame *f, uint32_t number, const pwj_graph *callee,
                                  const pwj_value *arguments) {
    pwj_scope *scope = f->scope;
    pwj_ref *refs = PWJ_NEW(scope->typer->arena, pwj_ref, callee->parameter_count);
    for (uint32_t i = 0; i < callee->parameter_count; i++)
        refs[i] = pwj_value_node(scope, arguments[i]);
    const bool needs_branch = pwj_graph_needs_mask(callee) || callee->is_positional ||
                              (f->guard.flags & PWJ_VALUE_UNLIKELY);
    const pwj_ref branch = needs_branch ? pwj_open_branch(scope, f->guard) : 0;
    const pwj_ref call = pwj_graph_call(&scope->builder, number, refs, callee->parameter_count);
    pwj_close_branch(scope, branch);

    pwj_value *results = PWJ_NEW(scope->typer->arena, pwj_value, callee->result_count);
    for (uint32_t i = 0; i < callee->result_count; i++) {
        const pwj_dtype dtype = callee->nodes[callee->results[i]].dtype;
        const pwj_ref result = pwj_graph_result(&scope->builder, call, dtype, i);
        results[i] = pwj_escape(scope, branch, value_of(f, result));
    }
    return results;
}

/* A call on constants is inlined so that it folds: an unrolled loop's test may depend on it. */
static void run_call(frame *f, pwj_ref call) {
    const pwj_typer *typer = f->scope->typer;
    const uint32_t number = (uint32_t)node_at(f, call)->immediate;
    const pwj_graph callee = typer->callees.items[number];
    pwj_value *arguments = PWJ_NEW(typer->arena, pwj_value, callee.parameter_count);
    bool is_constant = !callee.is_positional && !callee.has_shapes;
    uint32_t count = 0;
    for (pwj_ref link = node_at(f, call)->operands[0]; link; link = node_at(f, link)->operands[1]) {
        arguments[count] = operand(f, node_at(f, link), 0);
        is_constant &= !arguments[count++].ref;
    }
    const pwj_value *results =
        is_constant || is_seen_through(typer->instances.items[number]->function)
            ? pwj_unfold(f->tape, callee, arguments, f->guard)
            : keep_call(f, number, &callee, arguments);
    const pwj_ref end = pwj_end_of_run(&f->graph, call + 1, PWJ_OP_RESULT);
    for (pwj_ref ref = call + 1; ref < end; ref++)
        f->values[ref] = results[node_at(f, ref)->immediate];
}

/* ---- Branches -------------------------------------------------------------------------------- */

/* Returns the last node that is dealt with: the END_IF, if no lane takes the branch. */
static pwj_ref run_if(frame *f, pwj_ref ref) {
    const pwj_node *branch = node_at(f, ref);
    pwj_value condition = operand(f, branch, 0);
    condition.flags = branch->flags & PWJ_NODE_UNLIKELY ? PWJ_VALUE_UNLIKELY : 0;
    const pwj_value guard = pwj_and(f->scope, f->guard, condition);
    if (pwj_is_known(guard, false)) {
        f->values[ref] = guard;
        return (pwj_ref)branch->immediate;
    }
    f->values[ref] = condition;
    f->values[branch->immediate] = f->guard;
    f->guard = guard;
    return ref;
}

static pwj_value run_phi(const frame *f, const pwj_node *phi) {
    const pwj_value taken = operand(f, phi, 0);
    if (phi->operands[2])
        return pwj_choose(f->scope, taken, operand(f, phi, 1), operand(f, phi, 2));
    return pwj_is_known(taken, false) ? pwj_zero_value(phi->dtype) : operand(f, phi, 1);
}

/* ---- Loops ----------------------------------------------------------------------------------- */

static void keep_loop(frame *f, const pwj_loop *l) {
    pwj_scope *scope = f->scope;
    pwj_graph_builder *builder = &scope->builder;
    const pwj_value guard = f->guard;
    const pwj_ref branch = pwj_open_branch(scope, guard);
    f->guard = pwj_bool_value(true);
    for (pwj_ref ref = l->head + 1; ref < l->test; ref++)
        f->values[ref].ref = pwj_value_node(scope, f->values[ref]);
    const pwj_ref head = pwj_graph_add(builder, *node_at(f, l->head));
    PWJ_PUSH(builder->arena, f->tape->kept_loops, ((pwj_kept_loop){head, node_at(f, l->head)}));
    for (pwj_ref ref = l->head + 1; ref < l->test; ref++)
        f->values[ref] = value_of(
            f, PWJ_ADD(builder, PWJ_OP_CARRY, node_at(f, ref)->dtype, head, f->values[ref].ref));

    run_range(f, l->test, l->guard);
    PWJ_ADD(builder, PWJ_OP_WHILE, PWJ_NO_DTYPE, head,
            pwj_value_node(scope, operand(f, node_at(f, l->guard), 1)));
    run_range(f, l->guard + 1, l->nexts);
    for (pwj_ref ref = l->nexts; ref < l->end; ref++)
        f->values[ref].ref = pwj_value_node(scope, operand(f, node_at(f, ref), 1));
    for (pwj_ref ref = l->nexts; ref < l->end; ref++)
        PWJ_ADD(builder, PWJ_OP_NEXT, PWJ_NO_DTYPE, operand(f, node_at(f, ref), 0).ref,
                f->values[ref].ref);
    PWJ_ADD(builder, PWJ_OP_END_LOOP, PWJ_NO_DTYPE, head);

    pwj_close_branch(scope, branch);
    f->guard = guard;
    for (pwj_ref ref = l->head + 1; ref < l->test; ref++)
        f->values[ref] = pwj_escape(scope, branch, f->values[ref]);
}

/* Lanes may leave early. The rounds go on as if none had, so that a counter stays a constant and
 * ends them; `last` keeps each lane's variables as they were when it left. */
static void unroll(frame *f, const pwj_loop *l) {
    const pwj_value guard = f->guard;
    const uint32_t count = l->test - l->head - 1;
    pwj_value *variables = &f->values[l->head + 1];
    pwj_value *last = PWJ_NEW(f->scope->typer->arena, pwj_value, count);
    pwj_value running = pwj_bool_value(true);
    for (uint32_t round = 0;; round++) {
        for (uint32_t i = 0; i < count; i++)
            last[i] = pwj_choose(f->scope, running, variables[i], last[i]);
        run_range(f, l->test, l->guard);
        running = pwj_and(f->scope, running, operand(f, node_at(f, l->guard), 1));
        f->guard = pwj_and(f->scope, guard, running);
        if (pwj_is_known(f->guard, false))
            break;
        go_to(f, l->head);
        if (round == MOST_ROUNDS)
            PWJ_REFUSE(f->scope, PWJ_ERROR_DERIVATIVE,
                       "this loop has no derivative, as it is not known at compile time to end "
                       "within %d rounds; bound it by a constant range, or give its function a "
                       "@derivative",
                       MOST_ROUNDS);
        run_range(f, l->guard + 1, l->nexts);
        for (pwj_ref ref = l->nexts; ref < l->end; ref++)
            f->values[ref] = operand(f, node_at(f, ref), 1);
        for (pwj_ref ref = l->nexts; ref < l->end; ref++)
            f->values[node_at(f, ref)->operands[0]] = f->values[ref];
    }
    memcpy(variables, last, count * sizeof *last);
    f->guard = guard;
}

/* Returns its END_LOOP. */
static pwj_ref run_loop(frame *f, pwj_ref head) {
    const pwj_loop l = pwj_loop_at(&f->graph, head);
    for (pwj_ref ref = head + 1; ref < l.test; ref++) {
        const pwj_node *carry = node_at(f, ref);
        f->values[ref] = carry->operands[1] ? operand(f, carry, 1) : pwj_zero_value(carry->dtype);
    }
    bool unrolls = false;
    for (uint32_t i = 0; i < f->tape->loops_to_unroll.count; i++)
        unrolls |= f->tape->loops_to_unroll.items[i] == node_at(f, head);
    pwj_scope_descend(f->scope);
    (unrolls ? unroll : keep_loop)(f, &l);
    f->scope->depth--;
    return l.end;
}

/* ---- Graphs ---------------------------------------------------------------------------------- */

static void run_range(frame *f, pwj_ref first, pwj_ref end) {
    for (pwj_ref ref = first; ref < end; ref++) {
        const pwj_node *node = node_at(f, ref);
        pwj_value *value = &f->values[ref];
        go_to(f, ref);
        pwj_scope_step(f->scope);
        switch ((pwj_op)node->op) {
            PWJ_PRIMITIVES(PWJ_OP_CASE)
        case PWJ_OP_CONSTANT:
        case PWJ_OP_UNIFORM:
        case PWJ_OP_POSITION:
        case PWJ_OP_EXTENT:
        case PWJ_OP_BROADCAST:
        case PWJ_OP_REDUCE:
        case PWJ_OP_RESHAPE:
        case PWJ_OP_ARANGE:
        case PWJ_OP_TAKE:
        case PWJ_OP_SHIFT:
        case PWJ_OP_INSIDE:
        case PWJ_OP_TABLE:
        case PWJ_OP_LOAD:
        case PWJ_OP_BOUND:
        case PWJ_OP_AFTER:
            *value = copy(f, *node);
            break;
        case PWJ_OP_PARAMETER:
            *value = f->arguments[node->immediate];
            break;
        case PWJ_OP_PROMOTE:
        case PWJ_OP_CAST:
        case PWJ_OP_REINTERPRET:
            *value = pwj_convert_value(f->scope, node->op, operand(f, node, 0), node->dtype);
            break;
        case PWJ_OP_COMPLEX:
            *value = pwj_complex_value(f->scope, operand(f, node, 0), operand(f, node, 1));
            break;
        case PWJ_OP_PART:
            *value = pwj_part_value(f->scope, operand(f, node, 0), (unsigned)node->immediate);
            break;
        case PWJ_OP_EXACT:
            *value = run_exact(f, *node);
            break;
        case PWJ_OP_FAIL_IF:
            *value = pwj_fail_if(f->scope, operand(f, node, 0),
                                 pwj_and(f->scope, f->guard, operand(f, node, 1)),
                                 (pwj_failure)node->immediate);
            break;
        case PWJ_OP_IF:
            ref = run_if(f, ref);
            break;
        case PWJ_OP_END_IF:
            f->guard = *value;
            break;
        case PWJ_OP_PHI:
            *value = run_phi(f, node);
            break;
        case PWJ_OP_LOOP:
            ref = run_loop(f, ref);
            break;
        case PWJ_OP_CALL:
            run_call(f, ref);
            break;
        case PWJ_OP_CARRY:
        case PWJ_OP_WHILE:
        case PWJ_OP_NEXT:
        case PWJ_OP_END_LOOP:
        case PWJ_OP_ARGUMENT:
        case PWJ_OP_RESULT: /* each is dealt with by its LOOP, CALL or look-up */
            break;
        }
    }
}

const pwj_value *pwj_unfold(pwj_tape *tape, pwj_graph graph, const pwj_value *arguments,
                            pwj_value guard) {
    pwj_scope *scope = tape->scope;
    pwj_value *values =
        PWJ_NEW(scope->typer->arena, pwj_value, (size_t)graph.node_count + graph.result_count);
    pwj_scope_descend(scope);
    run_range(&(frame){tape, scope, graph, arguments, values, guard}, 1, graph.node_count);
    scope->depth--;
    pwj_value *results = values + graph.node_count;
    for (uint32_t i = 0; i < graph.result_count; i++)
        results[i] = values[graph.results[i]];
    return results;
}
