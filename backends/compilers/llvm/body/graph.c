/* Walks a graph in order and emits each node for all lanes at once.
 *
 * Lanes cannot go separate ways, so a branch runs its arm for all of them and selects, and jumps
 * over the arm when none needs it. A loop goes round until its last lane is done, while the others
 * keep their values. The mask of active lanes is used only for those two decisions, and to tell
 * whether a check fails. */
#include "backends/compilers/llvm/body/lanes.h"

#include "base/watch.h"
#include "lowering/statements.h"

#include <stdio.h>
#include <string.h>

/* The state of emitting one function. */
typedef struct walk {
    pwj_emitter *emitter;
    const pwj_graph *graph;
    LLVMValueRef *values; /* by node */
    const LLVMValueRef *parameters;
    const LLVMValueRef *uniforms;
    LLVMValueRef mask; /* NULL for all lanes */
    LLVMValueRef failure;
    LLVMValueRef countdown;
    const pwj_evaluation *evaluation; /* NULL in a routine */
} walk;

static void emit_range(walk *w, pwj_ref first, pwj_ref end);

static LLVMBasicBlockRef here(const walk *w) {
    return LLVMGetInsertBlock(w->emitter->builder);
}

static LLVMValueRef within_mask(const walk *w, LLVMValueRef condition) {
    return w->mask ? LLVMBuildAnd(w->emitter->builder, w->mask, condition, "") : condition;
}

static LLVMValueRef choose(const walk *w, pwj_dtype dtype, LLVMValueRef condition, LLVMValueRef yes,
                           LLVMValueRef no) {
    const pwj_node select = {.op = PWJ_OP_SELECT, .dtype = (uint8_t)dtype};
    return pwj_emit_primitive(w->emitter, &select, dtype, (LLVMValueRef[]){condition, yes, no});
}

static LLVMValueRef whole_mask(const walk *w) {
    return w->mask ? w->mask : pwj_vector_constant(w->emitter, PWJ_BOOL, true);
}

static LLVMValueRef any_lane(const walk *w, LLVMValueRef mask) {
    return w->emitter->architecture->any_lane(w->emitter, mask);
}

/* ---- Failures -------------------------------------------------------------------------------- */

LLVMValueRef pwj_add_failure_exit(const pwj_emitter *emitter) {
    LLVMPositionBuilderAtEnd(emitter->builder, pwj_add_block(emitter, "failed"));
    return LLVMBuildPhi(emitter->builder, pwj_scalar_type(emitter, PWJ_UINT32), "failure");
}

static LLVMValueRef failure_number(const walk *w, uint64_t failure) {
    return pwj_scalar_constant(w->emitter, PWJ_UINT32, failure);
}

static void fail_if(const walk *w, LLVMValueRef condition, LLVMValueRef failure) {
    LLVMBasicBlockRef next = pwj_add_block(w->emitter, "passed");
    pwj_add_incoming(w->failure, failure, here(w));
    pwj_emit_rare_branch(w->emitter, condition, LLVMGetInstructionParent(w->failure), next);
    LLVMPositionBuilderAtEnd(w->emitter->builder, next);
}

/* On a CPU a loop can be interrupted, which ends the code as a failure does. */
static bool takes_countdown(const pwj_emitter *emitter, const pwj_graph *graph) {
    return graph->has_loop && emitter->layout->execution == PWJ_EXECUTION_VECTOR;
}

static bool returns_failure(const pwj_emitter *emitter, const pwj_graph *graph) {
    return graph->failures || takes_countdown(emitter, graph);
}

/* One step of a pwj_countdown. */
static void count_down(const walk *w) {
    const pwj_emitter *emitter = w->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef word = pwj_scalar_type(emitter, PWJ_INT64);
    LLVMValueRef one = pwj_scalar_constant(emitter, PWJ_INT64, 1);
    LLVMValueRef countdown = w->countdown;
    LLVMValueRef left =
        LLVMBuildSub(builder, LLVMBuildLoad2(builder, word, countdown, ""), one, "");
    LLVMBuildStore(builder, left, countdown);
    LLVMBasicBlockRef poll = pwj_add_block(emitter, "poll");
    LLVMBasicBlockRef next = pwj_add_block(emitter, "polled");
    pwj_emit_rare_branch(emitter, LLVMBuildICmp(builder, LLVMIntSLT, left, LLVMConstNull(word), ""),
                         poll, next);

    LLVMPositionBuilderAtEnd(builder, poll);
    _Static_assert(offsetof(pwj_countdown, expire) == sizeof(int64_t), "it is the second word");
    LLVMTypeRef pointer = LLVMTypeOf(countdown);
    LLVMValueRef expire =
        LLVMBuildLoad2(builder, pointer, LLVMBuildGEP2(builder, word, countdown, &one, 1, ""), "");
    LLVMTypeRef type = LLVMFunctionType(pwj_scalar_type(emitter, PWJ_INT32), &pointer, 1, false);
    LLVMValueRef stops = LLVMBuildCall2(builder, type, expire, &countdown, 1, "");
    fail_if(w, LLVMBuildIsNotNull(builder, stops, ""), failure_number(w, PWJ_FAILURE_INTERRUPTED));
    LLVMBuildBr(builder, next);
    LLVMPositionBuilderAtEnd(builder, next);
}

/* ---- Branches and loops ---------------------------------------------------------------------- */

static void emit_branch(walk *w, pwj_ref start, pwj_ref end) {
    LLVMBuilderRef builder = w->emitter->builder;
    const pwj_node *nodes = w->graph->nodes;
    const pwj_ref end_if = (pwj_ref)nodes[start].immediate;
    LLVMValueRef condition = w->values[nodes[start].operands[0]];
    LLVMValueRef outer_mask = w->mask;
    /* All lanes go one way on a scalar, which then needs no mask and no selects. */
    LLVMValueRef scalar = pwj_splatted(condition);
    w->mask = scalar ? outer_mask : within_mask(w, condition);

    LLVMValueRef needed = scalar ? LLVMBuildIsNotNull(builder, scalar, "") : any_lane(w, w->mask);
    LLVMBasicBlockRef before = here(w);
    LLVMBasicBlockRef arm = pwj_add_block(w->emitter, "arm");
    LLVMBasicBlockRef after = pwj_add_block(w->emitter, "end_if");
    if (nodes[start].flags & PWJ_NODE_UNLIKELY)
        pwj_emit_rare_branch(w->emitter, needed, arm, after);
    else
        LLVMBuildCondBr(builder, needed, arm, after);

    /* The selects belong to the arm, so that skipping it skips them too. */
    LLVMPositionBuilderAtEnd(builder, arm);
    emit_range(w, start + 1, end_if);
    for (pwj_ref i = end_if + 1; i < end; i++) {
        LLVMValueRef inner = w->values[nodes[i].operands[1]];
        LLVMValueRef outer = w->values[nodes[i].operands[2]];
        w->values[i] =
            outer && !scalar ? choose(w, nodes[i].dtype, condition, inner, outer) : inner;
    }
    LLVMBasicBlockRef end_of_arm = here(w);
    LLVMBuildBr(builder, after);

    LLVMPositionBuilderAtEnd(builder, after);
    for (pwj_ref i = end_if + 1; i < end; i++) {
        LLVMValueRef outer = w->values[nodes[i].operands[2]];
        w->values[i] = pwj_emit_phi(w->emitter, w->values[i], end_of_arm);
        pwj_add_incoming(w->values[i], outer ? outer : LLVMConstNull(LLVMTypeOf(w->values[i])),
                         before);
    }
    w->mask = outer_mask;
}

/* Hands the carries their values for the next round, which only running lanes take. */
static void emit_next_values(const walk *w, pwj_ref end_loop) {
    const pwj_node *nodes = w->graph->nodes;
    for (pwj_ref i = end_loop - 1; nodes[i].op == PWJ_OP_NEXT; i--) {
        LLVMValueRef carry = w->values[nodes[i].operands[0]];
        LLVMValueRef next = w->values[nodes[i].operands[1]];
        pwj_add_incoming(carry, choose(w, nodes[nodes[i].operands[0]].dtype, w->mask, next, carry),
                         here(w));
    }
}

static void emit_loop(walk *w, pwj_ref start, pwj_ref end) {
    pwj_emitter *emitter = w->emitter;
    LLVMBuilderRef builder = emitter->builder;
    const pwj_node *nodes = w->graph->nodes;
    const pwj_ref end_of_carries = pwj_end_of_run(w->graph, start + 1, PWJ_OP_CARRY);
    const pwj_ref test = pwj_while_of(w->graph, start);
    LLVMValueRef outer_mask = w->mask;
    LLVMBasicBlockRef before = here(w);
    LLVMBasicBlockRef head = pwj_add_block(emitter, "loop");
    LLVMBuildBr(builder, head);

    LLVMPositionBuilderAtEnd(builder, head);
    LLVMValueRef running = pwj_emit_phi(emitter, whole_mask(w), before);
    LLVMValueRef rounds_left = NULL;
    if (nodes[start].immediate != PWJ_NO_LIMIT)
        rounds_left = pwj_emit_phi(
            emitter, pwj_scalar_constant(emitter, PWJ_UINT64, nodes[start].immediate), before);
    for (pwj_ref i = start + 1; i < end_of_carries; i++)
        w->values[i] = pwj_emit_phi(emitter, w->values[nodes[i].operands[1]], before);
    w->mask = running;
    emit_range(w, end_of_carries, test);
    w->mask = within_mask(w, w->values[nodes[test].operands[1]]);
    LLVMBasicBlockRef round = pwj_add_block(emitter, "round");
    LLVMBasicBlockRef after = pwj_add_block(emitter, "end_loop");
    LLVMBuildCondBr(builder, any_lane(w, w->mask), round, after);

    LLVMPositionBuilderAtEnd(builder, round);
    if (rounds_left)
        fail_if(w, LLVMBuildIsNull(builder, rounds_left, ""),
                failure_number(w, PWJ_FAILURE_ITERATIONS));
    if (w->countdown && !(nodes[start].flags & PWJ_NODE_BRIEF))
        count_down(w);
    emit_range(w, test + 1, end - 1);
    emit_next_values(w, end - 1);
    LLVMValueRef one = pwj_scalar_constant(emitter, PWJ_UINT64, 1);
    if (rounds_left)
        pwj_add_incoming(rounds_left, LLVMBuildSub(builder, rounds_left, one, ""), here(w));
    pwj_add_incoming(running, w->mask, here(w));
    LLVMBuildBr(builder, head);

    LLVMPositionBuilderAtEnd(builder, after);
    w->mask = outer_mask;
}

/* ---- Routines -------------------------------------------------------------------------------- */

/* A routine of one lane takes and returns scalars, since SPIR-V has no vectors of one. */
static LLVMTypeRef passed_type(const pwj_emitter *emitter, pwj_dtype dtype) {
    LLVMTypeRef vector = pwj_vector_type(emitter, dtype);
    return emitter->lanes == 1 ? LLVMGetElementType(vector) : vector;
}

/* A routine returns a struct of its results. If it needs a mask, that follows its parameters, and
 * then any countdown. If it can fail, a pwj_failure follows its results. */
static LLVMTypeRef routine_type(const pwj_emitter *emitter, const pwj_graph *routine) {
    LLVMTypeRef *parameters = PWJ_NEW(emitter->arena, LLVMTypeRef, routine->parameter_count + 2);
    LLVMTypeRef *results = PWJ_NEW(emitter->arena, LLVMTypeRef, routine->result_count + 1);
    for (uint32_t i = 0; i < routine->parameter_count; i++)
        parameters[i] = passed_type(emitter, routine->parameters[i]);
    parameters[routine->parameter_count] = passed_type(emitter, PWJ_BOOL);
    parameters[routine->parameter_count + 1] = LLVMPointerTypeInContext(emitter->context, 0);
    for (uint32_t i = 0; i < routine->result_count; i++)
        results[i] = passed_type(emitter, routine->nodes[routine->results[i]].dtype);
    results[routine->result_count] = pwj_scalar_type(emitter, PWJ_UINT32);
    LLVMTypeRef result =
        LLVMStructTypeInContext(emitter->context, results,
                                routine->result_count + returns_failure(emitter, routine), false);
    return LLVMFunctionType(result, parameters,
                            routine->parameter_count + pwj_graph_needs_mask(routine) +
                                takes_countdown(emitter, routine),
                            false);
}

/* Calls the device's own function, whose parameters and result are all of one dtype. */
static LLVMValueRef emit_override(const pwj_emitter *emitter, const pwj_graph *routine,
                                  const LLVMValueRef *parameters) {
    LLVMTypeRef number = pwj_scalar_type(emitter, routine->parameters[0]);
    LLVMTypeRef *types = PWJ_NEW(emitter->arena, LLVMTypeRef, routine->parameter_count);
    for (uint32_t i = 0; i < routine->parameter_count; i++)
        types[i] = number;
    LLVMTypeRef type = LLVMFunctionType(number, types, routine->parameter_count, false);
    LLVMValueRef callee = LLVMGetNamedFunction(emitter->module, routine->symbol);
    return pwj_emit_lane_by_lane(emitter, type,
                                 callee ? callee : pwj_add_function(emitter, routine->symbol, type),
                                 parameters);
}

static void define_routine(pwj_emitter *emitter, const pwj_graph *routine, LLVMValueRef function) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef *parameters = PWJ_NEW(emitter->arena, LLVMValueRef, routine->parameter_count + 2);
    LLVMGetParams(function, parameters);
    LLVMValueRef zeros = LLVMConstNull(LLVMGetReturnType(LLVMGlobalGetValueType(function)));
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(emitter->context, function, "entry");
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMValueRef failure = returns_failure(emitter, routine) ? pwj_add_failure_exit(emitter) : NULL;
    if (failure)
        LLVMBuildRet(builder,
                     LLVMBuildInsertValue(builder, zeros, failure, routine->result_count, ""));

    LLVMPositionBuilderAtEnd(builder, entry);
    for (uint32_t i = 0; i < routine->parameter_count + pwj_graph_needs_mask(routine); i++)
        parameters[i] = pwj_emit_as_vector(emitter, parameters[i]);
    walk w = {.emitter = emitter,
              .graph = routine,
              .values = PWJ_NEW(emitter->arena, LLVMValueRef, routine->node_count),
              .parameters = parameters,
              .mask = parameters[routine->parameter_count],
              .failure = failure,
              .countdown = parameters[routine->parameter_count + 1]};
    if (routine->symbol)
        w.values[routine->results[0]] = emit_override(emitter, routine, parameters);
    else
        emit_range(&w, 1, routine->node_count);

    LLVMValueRef results = zeros;
    for (uint32_t i = 0; i < routine->result_count; i++)
        results = LLVMBuildInsertValue(
            builder, results, pwj_emit_unwrapped(emitter, w.values[routine->results[i]]), i, "");
    LLVMBuildRet(builder, results);
}

/* The routine's function of that width, which is emitted when it is first needed. */
static LLVMValueRef routine_function(pwj_emitter *emitter, uint32_t index, unsigned lanes) {
    char name[32];
    (void)snprintf(name, sizeof name, "routine%u_x%u", (unsigned)index, lanes);
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, name);
    if (function)
        return function;

    const pwj_graph *routine = &emitter->program->routines[index];
    LLVMBasicBlockRef caller = LLVMGetInsertBlock(emitter->builder);
    const unsigned caller_lanes = emitter->lanes;
    emitter->lanes = lanes;
    function = pwj_add_function(emitter, name, routine_type(emitter, routine));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    pwj_add_attribute(emitter, function, "noinline");
    define_routine(emitter, routine, function);
    emitter->lanes = caller_lanes;
    LLVMPositionBuilderAtEnd(emitter->builder, caller);
    return function;
}

/* Calls a routine on the lanes from `first_lane` on. */
static LLVMValueRef emit_call_of_slice(const walk *w, const pwj_node *call, unsigned first_lane,
                                       unsigned lanes) {
    pwj_emitter *emitter = w->emitter;
    const pwj_node *nodes = w->graph->nodes;
    const pwj_graph *routine = &emitter->program->routines[call->immediate];
    LLVMValueRef function = routine_function(emitter, (uint32_t)call->immediate, lanes);
    LLVMValueRef *arguments = PWJ_NEW(emitter->arena, LLVMValueRef, routine->parameter_count + 2);
    unsigned count = 0;
    for (pwj_ref list = call->operands[0]; list; list = nodes[list].operands[1])
        arguments[count++] = w->values[nodes[list].operands[0]];
    if (pwj_graph_needs_mask(routine))
        arguments[count++] = whole_mask(w);
    for (unsigned i = 0; i < count; i++)
        arguments[i] = pwj_emit_unwrapped(
            emitter, pwj_emit_slice(emitter, arguments[i], first_lane, 1, lanes));
    if (takes_countdown(emitter, routine))
        arguments[count++] = w->countdown;

    LLVMValueRef results = LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(function),
                                          function, arguments, count, "");
    if (returns_failure(emitter, routine)) {
        LLVMValueRef failure =
            LLVMBuildExtractValue(emitter->builder, results, routine->result_count, "");
        fail_if(w, LLVMBuildIsNotNull(emitter->builder, failure, ""), failure);
    }
    return results;
}

/* A GPU's thread calls a routine for one lane at a time, and in a rare branch most are idle. */
static LLVMValueRef emit_call_if_active(const walk *w, const pwj_node *call, unsigned lane) {
    pwj_emitter *emitter = w->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMBasicBlockRef before = here(w);
    LLVMBasicBlockRef active = pwj_add_block(emitter, "active");
    LLVMBasicBlockRef after = pwj_add_block(emitter, "called");
    LLVMBuildCondBr(builder, LLVMBuildIsNotNull(builder, pwj_emit_lane(emitter, w->mask, lane), ""),
                    active, after);
    LLVMPositionBuilderAtEnd(builder, active);
    LLVMValueRef results = emit_call_of_slice(w, call, lane, 1);
    active = here(w);
    LLVMBuildBr(builder, after);

    LLVMPositionBuilderAtEnd(builder, after);
    results = pwj_emit_phi(emitter, results, active);
    pwj_add_incoming(results, LLVMConstNull(LLVMTypeOf(results)), before);
    return results;
}

/* A call's value is an array of what each slice returned. */
static LLVMValueRef emit_call(const walk *w, const pwj_node *call) {
    const pwj_emitter *emitter = w->emitter;
    unsigned lanes = emitter->lanes;
    if (emitter->routine_lanes && emitter->routine_lanes < lanes)
        lanes = emitter->routine_lanes;
    const unsigned slice_count = emitter->lanes / lanes;
    LLVMValueRef slices = NULL;
    for (unsigned i = 0; i < slice_count; i++) {
        LLVMValueRef results = w->mask && lanes == 1 && slice_count > 1
                                   ? emit_call_if_active(w, call, i)
                                   : emit_call_of_slice(w, call, i * lanes, lanes);
        if (!slices)
            slices = LLVMGetPoison(LLVMArrayType2(LLVMTypeOf(results), slice_count));
        slices = LLVMBuildInsertValue(emitter->builder, slices, results, i, "");
    }
    return slices;
}

static LLVMValueRef emit_result(const walk *w, const pwj_node *node) {
    LLVMBuilderRef builder = w->emitter->builder;
    LLVMValueRef slices = w->values[node->operands[0]];
    const unsigned count = (unsigned)LLVMGetArrayLength2(LLVMTypeOf(slices));
    LLVMValueRef *pieces = PWJ_NEW(w->emitter->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef results = LLVMBuildExtractValue(builder, slices, i, "");
        pieces[i] = pwj_emit_as_vector(
            w->emitter, LLVMBuildExtractValue(builder, results, (unsigned)node->immediate, ""));
    }
    return pwj_emit_join(w->emitter, pieces, count);
}

/* ---- Statements ------------------------------------------------------------------------------ */

static LLVMValueRef emit_uniform(const walk *w, const pwj_node *node) {
    const pwj_emitter *emitter = w->emitter;
    const unsigned bits = node->dtype == PWJ_BOOL ? 1 : pwj_dtype_bits(node->dtype);
    LLVMValueRef word = LLVMBuildTrunc(emitter->builder, w->uniforms[node->immediate],
                                       LLVMIntTypeInContext(emitter->context, bits), "");
    LLVMTypeRef element = LLVMGetElementType(pwj_vector_type(emitter, node->dtype));
    return pwj_emit_splat(emitter, LLVMBuildSExtOrBitCast(emitter->builder, word, element, ""));
}

static LLVMValueRef emit_primitive(const walk *w, const pwj_node *node) {
    LLVMValueRef operands[3];
    for (unsigned i = 0; i < 3; i++)
        operands[i] = w->values[node->operands[i]];
    const pwj_ref last = node->operands[pwj_ops[node->op].arity - 1];
    return pwj_emit_primitive(w->emitter, node, w->graph->nodes[last].dtype, operands);
}

static void emit_statement(walk *w, pwj_ref first, pwj_ref end) {
    const pwj_node *node = &w->graph->nodes[first];
    LLVMValueRef *value = &w->values[first];
    switch ((pwj_op)node->op) {
        PWJ_PRIMITIVES(PWJ_OP_CASE)
        *value = emit_primitive(w, node);
        break;
    case PWJ_OP_CONSTANT:
        *value = pwj_vector_constant(w->emitter, node->dtype, node->immediate);
        break;
    case PWJ_OP_PARAMETER:
        *value = w->parameters[node->immediate];
        break;
    case PWJ_OP_UNIFORM:
        *value = emit_uniform(w, node);
        break;
    case PWJ_OP_IF:
        emit_branch(w, first, end);
        break;
    case PWJ_OP_LOOP:
        emit_loop(w, first, end);
        break;
    case PWJ_OP_FAIL_IF:
        fail_if(w, any_lane(w, within_mask(w, w->values[node->operands[1]])),
                failure_number(w, node->immediate));
        *value = w->values[node->operands[0]];
        break;
    case PWJ_OP_LOAD:
        *value = pwj_emit_look_up(w->emitter, w->evaluation, node, w->values);
        break;
    case PWJ_OP_CALL:
        *value = emit_call(w, node);
        break;
    case PWJ_OP_RESULT:
        *value = emit_result(w, node);
        break;
    case PWJ_OP_ARGUMENT: /* these are emitted with the call, branch or loop that they belong to */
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

void pwj_emit_statement(pwj_emitter *emitter, const pwj_evaluation *evaluation, pwj_ref first,
                        LLVMValueRef *values) {
    walk w = {.emitter = emitter,
              .graph = &emitter->program->body,
              .values = values,
              .parameters = evaluation->parameters,
              .uniforms = evaluation->uniforms,
              .mask = evaluation->mask,
              .failure = evaluation->failure,
              .countdown = evaluation->countdown,
              .evaluation = evaluation};
    emit_statement(&w, first, pwj_end_of_statement(w.graph, first));
}

void pwj_emit_statements(pwj_emitter *emitter, const pwj_evaluation *evaluation, const bool *needed,
                         bool *emitted, LLVMValueRef *values) {
    const pwj_graph *body = &emitter->program->body;
    for (pwj_ref first = 1, end; first < body->node_count; first = end) {
        end = pwj_end_of_statement(body, first);
        if (!needed[first] || emitted[first])
            continue;
        pwj_emit_statement(emitter, evaluation, first, values);
        memset(&emitted[first], true, end - first);
    }
}

/* Emits the statements that vary with some operand of `moving`, or else the others. */
static LLVMValueRef *emit_part_of_body(pwj_emitter *emitter, const pwj_evaluation *evaluation,
                                       uint64_t moving, bool those_that_vary) {
    const pwj_program *program = emitter->program;
    const uint32_t count = program->body.node_count;
    LLVMValueRef *values = PWJ_NEW(emitter->arena, LLVMValueRef, count);
    bool *needed = PWJ_NEW(emitter->arena, bool, count);
    for (pwj_ref i = 1; i < count; i++) {
        values[i] = evaluation->hoisted ? evaluation->hoisted[i] : NULL;
        needed[i] = ((program->varies_with[i] & moving) != 0) == those_that_vary;
    }
    pwj_emit_statements(emitter, evaluation, needed, PWJ_NEW(emitter->arena, bool, count), values);
    return values;
}

void pwj_emit_invariants(pwj_emitter *emitter, pwj_evaluation *evaluation, uint64_t moving) {
    evaluation->moving = moving;
    evaluation->hoisted = emit_part_of_body(emitter, evaluation, moving, false);
}

void pwj_emit_body(pwj_emitter *emitter, pwj_evaluation *evaluation) {
    const pwj_program *program = emitter->program;
    /* With nothing hoisted, nothing counts as moving, and that selects the whole body. */
    const LLVMValueRef *values =
        emit_part_of_body(emitter, evaluation, evaluation->moving, evaluation->hoisted != NULL);
    const pwj_ref *result = program->body.results;
    for (uint32_t i = 0; i < program->output_count; i++)
        for (unsigned part = 0; part < program->operands[i].parts; part++)
            evaluation->results[2 * i + part] = values[*result++];
}
