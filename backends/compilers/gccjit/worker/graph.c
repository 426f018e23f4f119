/* Walks a graph in order, and cuts it into lane loops wherever a decision has to be made.
 *
 * A branch is jumped over when no lane needs it, and otherwise runs for all and selects. A loop
 * goes round until its last lane is done, while the others keep their values. */
#include "backends/compilers/gccjit/worker/emitter.h"

#include "base/watch.h"
#include "lowering/statements.h"

#include <stdio.h>

/* Some of GCC's work on a loop grows faster than its length. */
enum { MOST_IN_A_LANE_LOOP = 128 };

/* The state of emitting one graph. */
typedef struct walk {
    pwj_gcc_writer *writer;
    const pwj_gcc_unit *unit;
    const pwj_graph *graph;
    gcc_jit_rvalue *const *parameters;
    /* These three are by node. */
    gcc_jit_rvalue **values;
    gcc_jit_lvalue **slots;
    const pwj_ref *last_uses;
    PWJ_LIST(pwj_ref) fresh; /* the values that hold only in the open lane loop */
    PWJ_LIST(pwj_ref) held;  /* those that have slots */
    gcc_jit_rvalue *mask;    /* the lanes that are really there; NULL for all */
    gcc_jit_lvalue *seen; /* the `or` of a mask's lanes, and zero between one test and the next */
    pwj_ref round_start;  /* what stands before it outlives a round of the innermost loop */
} walk;

static void emit_range(walk *w, pwj_ref first, pwj_ref end);

/* ---- Values and their slots ------------------------------------------------------------------ */

static walk start_walk(pwj_gcc_writer *writer, const pwj_graph *graph,
                       gcc_jit_rvalue *const *parameters) {
    const pwj_gcc_unit *unit = writer->unit;
    return (walk){.writer = writer,
                  .unit = unit,
                  .graph = graph,
                  .parameters = parameters,
                  .values = PWJ_NEW(unit->arena, gcc_jit_rvalue *, graph->node_count),
                  .slots = PWJ_NEW(unit->arena, gcc_jit_lvalue *, graph->node_count),
                  .last_uses = pwj_find_last_uses(unit->arena, graph),
                  .seen = pwj_gcc_variable(writer, pwj_gcc_constant(unit, PWJ_BOOL, false))};
}

static void set_lanes(const walk *w, gcc_jit_lvalue *slot, gcc_jit_rvalue *value) {
    pwj_gcc_open_lanes(w->writer);
    pwj_gcc_assign(w->writer, slot, value);
}

/* Gives a node a value that lasts until the lane loop is cut. */
static void define(walk *w, pwj_ref ref, gcc_jit_rvalue *value) {
    pwj_gcc_open_lanes(w->writer);
    w->values[ref] = pwj_gcc_evaluate(w->writer, value);
    PWJ_PUSH(w->unit->arena, w->fresh, ref);
}

/* Gives a node a slot that starts with that value. */
static void hold(walk *w, pwj_ref ref, gcc_jit_rvalue *value) {
    w->slots[ref] = pwj_gcc_take_slot(w->writer, w->graph->nodes[ref].dtype);
    set_lanes(w, w->slots[ref], value);
    w->values[ref] = pwj_gcc_read(w->slots[ref]);
    PWJ_PUSH(w->unit->arena, w->held, ref);
}

/* Ends the lane loop, keeping what the nodes from `next` on still need. */
static void cut(walk *w, pwj_ref next) {
    if (!w->writer->lane_loop)
        return;
    for (uint32_t i = 0; i < w->fresh.count; i++)
        if (w->last_uses[w->fresh.items[i]] >= next)
            hold(w, w->fresh.items[i], w->values[w->fresh.items[i]]);
    w->fresh.count = 0;
    pwj_gcc_close_lanes(w->writer);

    uint32_t kept = 0;
    for (uint32_t i = 0; i < w->held.count; i++) {
        const pwj_ref ref = w->held.items[i];
        if (w->last_uses[ref] >= next || ref < w->round_start)
            w->held.items[kept++] = ref;
        else
            pwj_gcc_free_slot(w->writer, w->graph->nodes[ref].dtype, w->slots[ref]);
    }
    w->held.count = kept;
}

/* Changes the lanes of a node's slot that are in the mask. */
static void update(const walk *w, pwj_ref ref, gcc_jit_rvalue *value) {
    set_lanes(w, w->slots[ref],
              pwj_gcc_select(w->unit, w->graph->nodes[ref].dtype, w->mask, value, w->values[ref]));
}

/* ---- Branches and loops ---------------------------------------------------------------------- */

static gcc_jit_rvalue *whole_mask(const walk *w) {
    return w->mask ? w->mask : pwj_gcc_constant(w->unit, PWJ_BOOL, true);
}

/* Narrows the mask to the lanes that meet a condition, keeping it in `slot`, and cuts the lane loop
 * before `next`. Gives the block that control goes to if no lane is left. */
static gcc_jit_block *narrow(walk *w, pwj_ref condition, gcc_jit_lvalue *slot, pwj_ref next) {
    pwj_gcc_writer *writer = w->writer;
    set_lanes(w, slot,
              pwj_gcc_binary(w->unit, whole_mask(w), GCC_JIT_BINARY_OP_BITWISE_AND,
                             w->values[condition]));
    w->mask = pwj_gcc_read(slot);
    gcc_jit_block_add_assignment_op(writer->block, NULL, w->seen, GCC_JIT_BINARY_OP_BITWISE_OR,
                                    w->mask);
    cut(w, next);
    gcc_jit_rvalue *none = pwj_gcc_constant(w->unit, PWJ_BOOL, false);
    gcc_jit_rvalue *any = pwj_gcc_evaluate(writer, pwj_gcc_read(w->seen));
    pwj_gcc_assign(writer, w->seen, none);
    gcc_jit_block *after = pwj_gcc_new_block(writer);
    pwj_gcc_jump_if(writer, any, GCC_JIT_COMPARISON_EQ, none, after);
    return after;
}

static void emit_branch(walk *w, pwj_ref start, pwj_ref end) {
    const pwj_node *nodes = w->graph->nodes;
    const pwj_ref end_if = (pwj_ref)nodes[start].immediate;
    for (pwj_ref i = end_if + 1; i < end; i++) {
        const pwj_ref outer = nodes[i].operands[2];
        hold(w, i, outer ? w->values[outer] : pwj_gcc_constant(w->unit, nodes[i].dtype, 0));
    }
    gcc_jit_rvalue *outer_mask = w->mask;
    gcc_jit_lvalue *taken = pwj_gcc_take_slot(w->writer, PWJ_BOOL);
    gcc_jit_block *after = narrow(w, nodes[start].operands[0], taken, start + 1);

    emit_range(w, start + 1, end_if);
    for (pwj_ref i = end_if + 1; i < end; i++)
        update(w, i, w->values[nodes[i].operands[1]]);
    cut(w, end);
    pwj_gcc_enter(w->writer, after);
    pwj_gcc_free_slot(w->writer, PWJ_BOOL, taken);
    w->mask = outer_mask;
}

/* Makes the function return `failure` unless the comparison with zero holds. */
static void fail_unless(const walk *w, gcc_jit_rvalue *value, enum gcc_jit_comparison is,
                        gcc_jit_rvalue *failure) {
    gcc_jit_block *passed = pwj_gcc_new_block(w->writer);
    pwj_gcc_jump_if(w->writer, value, is,
                    gcc_jit_context_zero(w->unit->context, gcc_jit_rvalue_get_type(value)), passed);
    gcc_jit_block_end_with_return(w->writer->block, NULL, failure);
    w->writer->block = passed;
}

/* Takes one step of the pwj_countdown, and gives what is left. */
static gcc_jit_rvalue *count_down(const walk *w) {
    gcc_jit_lvalue *left = pwj_gcc_element(w->unit, PWJ_INT64, w->writer->countdown,
                                           pwj_gcc_constant(w->unit, PWJ_INT64, 0));
    gcc_jit_block_add_assignment_op(w->writer->block, NULL, left, GCC_JIT_BINARY_OP_MINUS,
                                    pwj_gcc_constant(w->unit, PWJ_INT64, 1));
    return pwj_gcc_evaluate(w->writer, pwj_gcc_read(left));
}

static void expire_countdown(const walk *w) {
    pwj_gcc_writer *writer = w->writer;
    const pwj_gcc_unit *unit = w->unit;
    gcc_jit_rvalue *countdown = writer->countdown;
    gcc_jit_rvalue *one = pwj_gcc_constant(unit, PWJ_INT64, 1);
    _Static_assert(offsetof(pwj_countdown, expire) == sizeof(int64_t), "it is the second word");
    gcc_jit_type *pointer = gcc_jit_rvalue_get_type(countdown);
    gcc_jit_type *type = gcc_jit_context_new_function_ptr_type(
        unit->context, NULL, pwj_gcc_type(unit, PWJ_INT32), 1, &pointer, false);
    gcc_jit_lvalue *expire = gcc_jit_context_new_array_access(
        unit->context, NULL,
        gcc_jit_context_new_cast(unit->context, NULL, countdown, gcc_jit_type_get_pointer(type)),
        one);
    gcc_jit_rvalue *stops = gcc_jit_context_new_call_through_ptr(
        unit->context, NULL, pwj_gcc_read(expire), 1, &countdown);
    fail_unless(w, pwj_gcc_evaluate(writer, stops), GCC_JIT_COMPARISON_EQ,
                pwj_gcc_constant(unit, PWJ_INT32, PWJ_FAILURE_INTERRUPTED));
}

static void emit_check(walk *w, pwj_ref ref) {
    const pwj_node *node = &w->graph->nodes[ref];
    define(w, ref, w->values[node->operands[0]]);
    gcc_jit_rvalue *outer_mask = w->mask;
    gcc_jit_lvalue *failing = pwj_gcc_take_slot(w->writer, PWJ_BOOL);
    gcc_jit_block *passed = narrow(w, node->operands[1], failing, ref + 1);
    pwj_gcc_return(w->writer, (int32_t)node->immediate);
    w->writer->block = passed;
    pwj_gcc_free_slot(w->writer, PWJ_BOOL, failing);
    w->mask = outer_mask;
}

/* All the values are read before any carry changes, since one may be another's next value. */
static void emit_next_values(const walk *w, pwj_ref end_loop) {
    const pwj_node *nodes = w->graph->nodes;
    pwj_gcc_open_lanes(w->writer);
    for (pwj_ref i = end_loop - 1; nodes[i].op == PWJ_OP_NEXT; i--)
        w->values[i] = pwj_gcc_evaluate(w->writer, w->values[nodes[i].operands[1]]);
    for (pwj_ref i = end_loop - 1; nodes[i].op == PWJ_OP_NEXT; i--)
        update(w, nodes[i].operands[0], w->values[i]);
}

static void emit_loop(walk *w, pwj_ref start, pwj_ref end) {
    pwj_gcc_writer *writer = w->writer;
    const pwj_node *nodes = w->graph->nodes;
    const pwj_ref end_of_carries = pwj_end_of_run(w->graph, start + 1, PWJ_OP_CARRY);
    const pwj_ref test = pwj_while_of(w->graph, start);
    for (pwj_ref i = start + 1; i < end_of_carries; i++)
        hold(w, i, w->values[nodes[i].operands[1]]);
    gcc_jit_lvalue *running = pwj_gcc_take_slot(writer, PWJ_BOOL);
    set_lanes(w, running, whole_mask(w));
    cut(w, end_of_carries);
    gcc_jit_lvalue *rounds_left =
        pwj_gcc_variable(writer, pwj_gcc_constant(w->unit, PWJ_UINT64, nodes[start].immediate));

    gcc_jit_rvalue *outer_mask = w->mask;
    const pwj_ref outer_round_start = w->round_start;
    w->mask = pwj_gcc_read(running);
    w->round_start = end_of_carries;
    /* GCC keeps slots in memory all through a loop that holds a call. So a poll leaves the loop and
     * enters it again, by a step that keeps GCC from merging the two. */
    const bool polls = !(nodes[start].flags & PWJ_NODE_BRIEF);
    gcc_jit_block *entry = pwj_gcc_new_block(writer);
    pwj_gcc_enter(writer, entry);
    if (polls)
        (void)count_down(w);
    gcc_jit_block *head = pwj_gcc_new_block(writer);
    pwj_gcc_enter(writer, head);
    emit_range(w, end_of_carries, test);
    gcc_jit_block *after = narrow(w, nodes[test].operands[1], running, test + 1);

    if (nodes[start].immediate != PWJ_NO_LIMIT) {
        fail_unless(w, pwj_gcc_read(rounds_left), GCC_JIT_COMPARISON_NE,
                    pwj_gcc_constant(w->unit, PWJ_INT32, PWJ_FAILURE_ITERATIONS));
        gcc_jit_block_add_assignment_op(writer->block, NULL, rounds_left, GCC_JIT_BINARY_OP_MINUS,
                                        pwj_gcc_constant(w->unit, PWJ_UINT64, 1));
    }
    emit_range(w, test + 1, end - 1);
    emit_next_values(w, end - 1);
    cut(w, end);
    if (polls) {
        pwj_gcc_jump_if(writer, count_down(w), GCC_JIT_COMPARISON_GE,
                        pwj_gcc_constant(w->unit, PWJ_INT64, 0), head);
        expire_countdown(w);
    }
    pwj_gcc_enter(writer, polls ? entry : head);

    writer->block = after;
    pwj_gcc_free_slot(writer, PWJ_BOOL, running);
    w->mask = outer_mask;
    w->round_start = outer_round_start;
}

/* ---- Routines -------------------------------------------------------------------------------- */

/* A routine takes a frame and the countdown, and returns a pwj_failure. The frame has a cell for
 * each parameter, then one for the mask, then one for each result; each has 8 bytes a lane. */
static gcc_jit_lvalue *cell(const pwj_gcc_writer *writer, gcc_jit_rvalue *frame, uint64_t number,
                            pwj_dtype dtype) {
    const pwj_gcc_unit *unit = writer->unit;
    gcc_jit_rvalue *offset = pwj_gcc_constant(unit, PWJ_INT64, 8 * number * writer->lanes);
    return pwj_gcc_element(unit, dtype, pwj_gcc_advance(unit, frame, offset),
                           writer->lanes > 1 ? pwj_gcc_read(writer->lane)
                                             : pwj_gcc_constant(unit, PWJ_INT64, 0));
}

/* One frame, as large as any routine needs, serves all of a function's calls. */
static gcc_jit_rvalue *frame_for_calls(pwj_gcc_writer *writer) {
    const pwj_gcc_unit *unit = writer->unit;
    if (!writer->frame) {
        uint32_t cells = 0;
        for (uint32_t i = 0; i < unit->program->routine_count; i++) {
            const pwj_graph *routine = &unit->program->routines[i];
            if (cells < routine->parameter_count + 1 + routine->result_count)
                cells = routine->parameter_count + 1 + routine->result_count;
        }
        gcc_jit_type *type = gcc_jit_context_new_array_type(
            unit->context, NULL, pwj_gcc_type(unit, PWJ_UINT64), (int)(cells * unit->lanes));
        writer->frame = gcc_jit_function_new_local(writer->function, NULL, type, "frame");
    }
    return pwj_gcc_advance(unit, gcc_jit_lvalue_get_address(writer->frame, NULL),
                           pwj_gcc_constant(unit, PWJ_INT64, 0));
}

static void define_routine(pwj_gcc_writer *writer, const pwj_graph *routine) {
    const uint32_t count = routine->parameter_count;
    gcc_jit_rvalue *frame = pwj_gcc_argument(writer, 0);
    gcc_jit_rvalue **parameters = PWJ_NEW(writer->unit->arena, gcc_jit_rvalue *, count);
    for (uint32_t i = 0; i < count; i++)
        parameters[i] = pwj_gcc_read(cell(writer, frame, i, routine->parameters[i]));
    walk w = start_walk(writer, routine, parameters);
    if (pwj_graph_needs_mask(routine))
        w.mask = pwj_gcc_read(cell(writer, frame, count, PWJ_BOOL));
    emit_range(&w, 1, routine->node_count);
    for (uint32_t i = 0; i < routine->result_count; i++) {
        const pwj_ref result = routine->results[i];
        set_lanes(&w, cell(writer, frame, count + 1 + i, routine->nodes[result].dtype),
                  w.values[result]);
    }
    pwj_gcc_close_lanes(writer);
    pwj_gcc_return(writer, PWJ_NO_FAILURE);
}

/* The routine's function of that width, which is emitted when it is first needed. */
static gcc_jit_function *routine_function(pwj_gcc_unit *unit, uint64_t index, unsigned lanes) {
    if (!unit->routines)
        unit->routines =
            PWJ_NEW(unit->arena, gcc_jit_function *, 2 * (size_t)unit->program->routine_count);
    gcc_jit_function **function = &unit->routines[2 * index + (lanes > 1)];
    if (!*function) {
        char name[32];
        (void)snprintf(name, sizeof name, "routine%u_x%u", (unsigned)index, lanes);
        pwj_gcc_writer writer = pwj_gcc_begin_function(unit, name, false, 2, lanes);
        writer.countdown = pwj_gcc_argument(&writer, 1);
        define_routine(&writer, &unit->program->routines[index]);
        *function = writer.function;
    }
    return *function;
}

static void emit_call(walk *w, pwj_ref call) {
    pwj_gcc_writer *writer = w->writer;
    const pwj_node *nodes = w->graph->nodes;
    const pwj_graph *routine = &w->unit->program->routines[nodes[call].immediate];
    gcc_jit_rvalue *frame = frame_for_calls(writer);
    uint32_t count = 0;
    for (pwj_ref list = nodes[call].operands[0]; list; list = nodes[list].operands[1], count++)
        set_lanes(w, cell(writer, frame, count, routine->parameters[count]),
                  w->values[nodes[list].operands[0]]);
    if (pwj_graph_needs_mask(routine))
        set_lanes(w, cell(writer, frame, count, PWJ_BOOL), whole_mask(w));
    cut(w, call + 1);

    gcc_jit_function *function =
        routine_function(writer->unit, nodes[call].immediate, writer->lanes);
    gcc_jit_rvalue *failure = pwj_gcc_evaluate(
        writer, gcc_jit_context_new_call(w->unit->context, NULL, function, 2,
                                         (gcc_jit_rvalue *[]){frame, writer->countdown}));
    if (routine->failures || routine->has_loop)
        fail_unless(w, failure, GCC_JIT_COMPARISON_EQ, failure);
    const pwj_ref end = pwj_end_of_run(w->graph, call + 1, PWJ_OP_RESULT);
    for (pwj_ref i = call + 1; i < end; i++)
        define(w, i,
               pwj_gcc_read(cell(writer, frame, count + 1 + nodes[i].immediate, nodes[i].dtype)));
    /* In the same lane loop, a wider argument of the next call would land on later lanes' results.
     */
    cut(w, end);
}

/* ---- Statements ------------------------------------------------------------------------------ */

static void emit_primitive(walk *w, pwj_ref ref) {
    const pwj_node *node = &w->graph->nodes[ref];
    const pwj_dtype dtype = w->graph->nodes[node->operands[pwj_ops[node->op].arity - 1]].dtype;
    const bool stands_alone = pwj_gcc_is_scalar_only(node, dtype);
    if (stands_alone || w->fresh.count >= MOST_IN_A_LANE_LOOP)
        cut(w, ref);
    gcc_jit_rvalue *operands[3];
    for (unsigned i = 0; i < 3; i++)
        operands[i] = w->values[node->operands[i]];
    define(w, ref, pwj_gcc_primitive(w->unit, node, dtype, operands));
    if (stands_alone)
        cut(w, ref + 1);
}

/* In a lane loop of its own, since GCC may not vectorise it. */
static void emit_load(walk *w, pwj_ref ref) {
    const pwj_gcc_unit *unit = w->unit;
    const pwj_node *node = &w->graph->nodes[ref];
    cut(w, ref);
    gcc_jit_rvalue *start = node->operands[1]
                                ? pwj_gcc_table_pointer(unit, w->values[node->operands[1]])
                                : pwj_gcc_program_data(w->writer->unit);
    gcc_jit_rvalue *offset =
        pwj_gcc_binary(unit, pwj_gcc_cast(unit, w->values[node->operands[0]], PWJ_INT64),
                       GCC_JIT_BINARY_OP_PLUS, pwj_gcc_constant(unit, PWJ_INT64, node->immediate));
    define(w, ref,
           pwj_gcc_read(pwj_gcc_element(unit, node->dtype, pwj_gcc_advance(unit, start, offset),
                                        pwj_gcc_constant(unit, PWJ_INT64, 0))));
    cut(w, ref + 1);
}

static void emit_statement(walk *w, pwj_ref first, pwj_ref end) {
    const pwj_node *node = &w->graph->nodes[first];
    switch ((pwj_op)node->op) {
        PWJ_PRIMITIVES(PWJ_OP_CASE)
        emit_primitive(w, first);
        break;
    case PWJ_OP_CONSTANT:
        w->values[first] = pwj_gcc_constant(w->unit, node->dtype, node->immediate);
        break;
    case PWJ_OP_PARAMETER:
        w->values[first] = w->parameters[node->immediate];
        break;
    case PWJ_OP_IF:
        emit_branch(w, first, end);
        break;
    case PWJ_OP_LOOP:
        emit_loop(w, first, end);
        break;
    case PWJ_OP_FAIL_IF:
        emit_check(w, first);
        break;
    case PWJ_OP_LOAD:
        emit_load(w, first);
        break;
    case PWJ_OP_CALL:
        emit_call(w, first);
        break;
    case PWJ_OP_UNIFORM:  /* is among the invariants */
    case PWJ_OP_ARGUMENT: /* these are emitted with the call, branch or loop that they belong to */
    case PWJ_OP_RESULT:
    case PWJ_OP_END_IF:
    case PWJ_OP_PHI:
    case PWJ_OP_CARRY:
    case PWJ_OP_WHILE:
    case PWJ_OP_NEXT:
    case PWJ_OP_END_LOOP:
        PWJ_TYPED_OPS(PWJ_OP_CASE)
        break;
    }
}

static void emit_range(walk *w, pwj_ref first, pwj_ref end) {
    while (first < end) {
        const pwj_ref next = pwj_end_of_statement(w->graph, first);
        emit_statement(w, first, next);
        first = next;
    }
}

/* ---- The body -------------------------------------------------------------------------------- */

static bool varies_along_row(const pwj_gcc_unit *unit, pwj_ref statement) {
    return unit->program->varies_with[statement] & pwj_operands_along_row(unit->layout);
}

gcc_jit_rvalue **pwj_gcc_emit_invariants(pwj_gcc_writer *writer, gcc_jit_rvalue *const *parameters,
                                         gcc_jit_rvalue *const *uniforms) {
    const pwj_graph *body = &writer->unit->program->body;
    walk w = start_walk(writer, body, parameters);
    writer->lanes = 1;
    for (pwj_ref first = 1, end; first < body->node_count; first = end) {
        const pwj_node *node = &body->nodes[first];
        end = pwj_end_of_statement(body, first);
        if (varies_along_row(w.unit, first))
            continue;
        if (node->op == PWJ_OP_UNIFORM)
            w.values[first] = pwj_gcc_evaluate(
                writer, pwj_gcc_from_word(w.unit, node->dtype, uniforms[node->immediate]));
        emit_statement(&w, first, end);
    }
    writer->lanes = writer->unit->lanes;
    return w.values;
}

void pwj_gcc_emit_body(pwj_gcc_writer *writer, gcc_jit_rvalue **invariants,
                       gcc_jit_rvalue *const *parameters, gcc_jit_lvalue *const *results) {
    const pwj_graph *body = &writer->unit->program->body;
    walk w = start_walk(writer, body, parameters);
    w.values = invariants;
    for (pwj_ref first = 1, end; first < body->node_count; first = end) {
        end = pwj_end_of_statement(body, first);
        if (varies_along_row(w.unit, first))
            emit_statement(&w, first, end);
    }
    for (uint32_t i = 0; i < body->result_count; i++)
        set_lanes(&w, results[i], w.values[body->results[i]]);
    pwj_gcc_close_lanes(writer);
}
