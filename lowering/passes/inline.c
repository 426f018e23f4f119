/* Inlines calls by evaluating a graph symbolically: each of its values maps to nodes in the
 * builder. Constants that reach a callee fold there, and decide its branches and loops. */
#include "lowering/passes/passes.h"

#include "base/stack.h"
#include "ir/word.h"
#include "lowering/passes/ranges.h"
#include "lowering/traits.h"

enum {
    /* A callee this large is kept out of line when it is rare. */
    ROUTINE_SIZE = 48,
    /* So is a smaller one once the graph is long: register allocation is quadratic in branches. */
    SMALL_ROUTINE_SIZE = 20,
    LONG_GRAPH_SIZE = 2000,
    MOST_UNROLLED_ROUNDS = 64,
    MOST_UNROLLED_NODES = 1024,
    MOST_STEPS = 20 * PWJ_MAX_NODES,
    DEEPEST = 4 * PWJ_MAX_NESTING,
};

typedef struct frame {
    pwj_inliner *inliner;
    pwj_graph_builder *builder;
    pwj_graph graph;
    const pwj_graph *callees;   /* NULL for the typer's */
    const pwj_parts *arguments; /* NULL if each PARAMETER stays what it is */
    pwj_parts *values; /* by node; for an IF, its copy and whether it is known to be taken */
    uint32_t rarity;   /* how many unlikely branches are open, callers' included */
} frame;

static void run_range(frame *f, pwj_ref first, pwj_ref end);

static const pwj_node *node_at(const frame *f, pwj_ref ref) {
    return &f->graph.nodes[ref];
}

static pwj_parts operand(const frame *f, const pwj_node *node, int i) {
    return f->values[node->operands[i]];
}

static pwj_ref or_zero(const frame *f, pwj_ref part, pwj_dtype dtype) {
    return part ? part : pwj_graph_constant(f->builder, pwj_part_dtype(dtype), 0);
}

static void descend(pwj_inliner *inliner, const pwj_graph_builder *builder) {
    if (++inliner->depth > DEEPEST)
        PWJ_RAISE(inliner->arena, PWJ_ERROR_LIMIT,
                  "more than %d levels of nesting, counting through calls", PWJ_MAX_NESTING);
    if (pwj_stack_is_short(inliner->depth))
        PWJ_RAISE(inliner->arena, PWJ_ERROR_LIMIT,
                  "this much nesting needs a thread with a larger stack");
    if (builder->nodes.count + inliner->nodes_in_routines > 4 * (uint64_t)PWJ_MAX_NODES ||
        inliner->steps > MOST_STEPS)
        PWJ_RAISE(inliner->arena, PWJ_ERROR_LIMIT,
                  "the kernel has more than %d nodes after inlining", PWJ_MAX_NODES);
}

/* Runs the frame's graph, and returns its results. */
static pwj_parts *run(frame *f) {
    pwj_arena *arena = f->inliner->arena;
    descend(f->inliner, f->builder);
    f->values = PWJ_NEW(arena, pwj_parts, (size_t)f->graph.node_count + f->graph.result_count);
    run_range(f, 1, f->graph.node_count);
    pwj_parts *results = f->values + f->graph.node_count;
    for (uint32_t i = 0; i < f->graph.result_count; i++)
        results[i] = f->values[f->graph.results[i]];
    f->inliner->depth--;
    return results;
}

typedef PWJ_LIST(pwj_ref) ref_list;

static ref_list list_parts(pwj_arena *arena, const pwj_parts *values, uint32_t count) {
    ref_list parts = {0};
    for (uint32_t i = 0; i < count; i++)
        for (int part = 0; part < 2 && values[i].part[part]; part++)
            PWJ_PUSH(arena, parts, values[i].part[part]);
    return parts;
}

static pwj_graph finish(frame *f, const pwj_parts *results) {
    const ref_list parts = list_parts(f->inliner->arena, results, f->graph.result_count);
    pwj_graph graph = pwj_graph_finish(f->builder, parts.items, parts.count);
    graph.name = f->graph.name;
    graph.symbol = f->graph.symbol;
    pwj_graph_summarize(&graph, f->inliner->flat.routines.items);
    return graph;
}

/* ---- Calls ----------------------------------------------------------------------------------- */

/* Returns the number of the callee's routine, which has a parameter or result for each part. */
static uint32_t find_routine(const frame *callee) {
    pwj_inliner *inliner = callee->inliner;
    for (uint32_t i = 0; i < inliner->outlined.count; i++)
        if (inliner->outlined.items[i] == callee->graph.nodes)
            return i;

    pwj_graph_builder builder;
    pwj_graph_start(&builder, inliner->arena);
    PWJ_LIST(pwj_dtype) dtypes = {0};
    pwj_parts *parameters = PWJ_NEW(inliner->arena, pwj_parts, callee->graph.parameter_count);
    for (uint32_t i = 0; i < callee->graph.parameter_count; i++) {
        const pwj_dtype dtype = callee->graph.parameters[i];
        for (unsigned part = 0; part < pwj_dtype_parts(dtype); part++) {
            parameters[i].part[part] =
                pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, pwj_part_dtype(dtype), dtypes.count);
            PWJ_PUSH(inliner->arena, dtypes, pwj_part_dtype(dtype));
        }
    }
    /* Beside a rare loop a call costs little, so large callees stay out of line there too. */
    const uint32_t rarity = callee->graph.has_loop ? callee->rarity : 0;
    frame f = {inliner, &builder, callee->graph, callee->callees, parameters, NULL, rarity};
    pwj_graph routine = finish(&f, run(&f));
    routine.parameters = dtypes.items;
    routine.parameter_count = dtypes.count;
    inliner->nodes_in_routines += routine.node_count;
    PWJ_PUSH(inliner->arena, inliner->flat.routines, routine);
    PWJ_PUSH(inliner->arena, inliner->outlined, callee->graph.nodes);
    return inliner->outlined.count - 1;
}

static pwj_parts *call_routine(const frame *callee) {
    pwj_arena *arena = callee->inliner->arena;
    const pwj_graph *graph = &callee->graph;
    const uint32_t routine = find_routine(callee);
    const ref_list arguments = list_parts(arena, callee->arguments, graph->parameter_count);
    const pwj_ref call = pwj_graph_call(callee->builder, routine, arguments.items, arguments.count);
    pwj_parts *results = PWJ_NEW(arena, pwj_parts, graph->result_count);
    for (uint32_t i = 0, index = 0; i < graph->result_count; i++) {
        const pwj_dtype dtype = graph->nodes[graph->results[i]].dtype;
        for (unsigned part = 0; part < pwj_dtype_parts(dtype); part++)
            results[i].part[part] =
                pwj_graph_result(callee->builder, call, pwj_part_dtype(dtype), index++);
    }
    return results;
}

static bool stays_out_of_line(const frame *callee) {
    const pwj_inliner *inliner = callee->inliner;
    if (inliner->makes_no_routines || callee->graph.is_positional)
        return false;
    if (callee->callees || callee->graph.symbol) /* it is a routine already, or must be one */
        return true;
    if (callee->builder->nodes.count > LONG_GRAPH_SIZE)
        return callee->graph.size >= SMALL_ROUTINE_SIZE;
    /* Expansions repeat often: a polynomial has a software fma for each of its steps. */
    return callee->graph.size >= ROUTINE_SIZE && (callee->rarity || inliner->capabilities);
}

static void run_call(frame *f, pwj_ref call) {
    const pwj_node *node = node_at(f, call);
    frame callee = *f;
    callee.graph =
        (f->callees ? f->callees : pwj_typed_callees(f->inliner->kernel))[node->immediate];
    if (!f->callees)
        callee.graph.symbol = pwj_traits_find_override(f->inliner->device, &callee.graph);
    pwj_parts *arguments = PWJ_NEW(f->inliner->arena, pwj_parts, callee.graph.parameter_count);
    callee.arguments = arguments;
    for (pwj_ref link = node->operands[0]; link; link = node_at(f, link)->operands[1])
        *arguments++ = operand(f, node_at(f, link), 0);

    const pwj_parts *results = stays_out_of_line(&callee) ? call_routine(&callee) : run(&callee);
    for (pwj_ref ref = call + 1; ref < f->graph.node_count && node_at(f, ref)->op == PWJ_OP_RESULT;
         ref++)
        f->values[ref] = results[node_at(f, ref)->immediate];
}

/* ---- Primitives ------------------------------------------------------------------------------ */

/* An expansion is typed with its constants, unless it is too large to have a copy for each. */
static pwj_ref expand(const frame *f, const pwj_node *primitive) {
    const pwj_typed_kernel *kernel = f->inliner->kernel;
    pwj_node operands[3];
    pwj_node unknowns[3];
    pwj_parts arguments[3];
    for (int i = 0; i < 3; i++) {
        operands[i] = *pwj_graph_node(f->builder, primitive->operands[i]);
        unknowns[i] = (pwj_node){.op = PWJ_OP_PARAMETER, .dtype = operands[i].dtype};
        arguments[i] = (pwj_parts){{primitive->operands[i]}};
    }
    frame expansion = {f->inliner, f->builder, pwj_type_expansion(kernel, primitive, operands),
                       NULL,       arguments,  NULL,
                       f->rarity};
    if (expansion.graph.size >= ROUTINE_SIZE)
        expansion.graph = pwj_type_expansion(kernel, primitive, unknowns);
    return run(&expansion)->part[0];
}

static pwj_ref add_primitive(const frame *f, pwj_node node) {
    const pwj_ref ref = pwj_graph_add(f->builder, node);
    const pwj_capabilities *capabilities = f->inliner->capabilities;
    const pwj_node made = *pwj_graph_node(f->builder, ref);
    return capabilities && pwj_target_lacks(capabilities, f->builder->nodes.items, &made)
               ? expand(f, &made)
               : ref;
}

static pwj_parts run_primitive(const frame *f, const pwj_node *node) {
    pwj_parts result = {0};
    for (unsigned part = 0; part < pwj_dtype_parts(node->dtype); part++) {
        /* A select alone has parts, and its condition serves both. */
        const pwj_node copy = {
            .op = node->op,
            .dtype = pwj_part_dtype(node->dtype),
            .flags = node->flags,
            .operands = {operand(f, node, 0).part[0], operand(f, node, 1).part[part],
                         operand(f, node, 2).part[part]},
        };
        result.part[part] = add_primitive(f, copy);
    }
    return result;
}

/* An unrolled loop's index into a constant tuple is a constant too. */
static pwj_ref add_load(const frame *f, pwj_node load) {
    if (load.operands[1] || !pwj_graph_is_constant(f->builder, load.operands[0]))
        return pwj_graph_add(f->builder, load);
    const char *place = f->inliner->kernel->data.items + load.immediate +
                        pwj_graph_node(f->builder, load.operands[0])->immediate;
    return pwj_graph_constant(f->builder, load.dtype,
                              pwj_word_load(place, pwj_dtypes[load.dtype].size));
}

/* A machine dtype is stored as it is, so a load that has been through here stays the same. */
static pwj_parts run_load(const frame *f, const pwj_node *node) {
    const pwj_operand_type type = {node->dtype, (uint8_t)node->flags};
    const pwj_dtype stored = pwj_dtypes[type.dtype].stored;
    pwj_parts value = {0};
    for (unsigned part = 0; part < pwj_dtype_parts(type.dtype); part++) {
        const pwj_node load = {PWJ_OP_LOAD,
                               stored,
                               0,
                               {operand(f, node, 0).part[0], operand(f, node, 1).part[0]},
                               node->immediate + (uint64_t)part * pwj_dtypes[stored].size};
        value.part[part] = pwj_apply_view_flags(
            f->builder, type, part, pwj_unpack(f->builder, type.dtype, add_load(f, load)));
    }
    return value;
}

/* Copies a FAIL_IF, BOUND, EXACT or AFTER. Only another EXACT's result can be too wide to convert.
 */
static pwj_ref run_check(const frame *f, pwj_node check) {
    for (int i = 0; i < 3; i++)
        check.operands[i] = operand(f, &check, i).part[0];
    const bool is_plain = !f->callees && pwj_is_exact(&check, PWJ_EXACT_CONVERT) &&
                          pwj_graph_node(f->builder, check.operands[1])->op != PWJ_OP_EXACT;
    return is_plain ? check.operands[0] : pwj_graph_add(f->builder, check);
}

static pwj_ref run_position(const frame *f, const pwj_node *node) {
    const pwj_typed_kernel *kernel = f->inliner->kernel;
    uint64_t i = 0;
    while (kernel->positions[i] != (int8_t)node->immediate)
        i++;
    return pwj_graph_leaf(f->builder, PWJ_OP_PARAMETER, PWJ_INT64,
                          2 * (f->inliner->first_position + i));
}

/* ---- Branches and loops ---------------------------------------------------------------------- */

/* Returns the last node that is dealt with: the END_IF, if the branch is never taken. */
static pwj_ref run_if(frame *f, pwj_ref ref) {
    pwj_node branch = *node_at(f, ref);
    const pwj_ref condition = branch.operands[0] = operand(f, &branch, 0).part[0];
    if (pwj_graph_is_constant(f->builder, condition)) {
        const bool taken = pwj_graph_node(f->builder, condition)->immediate;
        f->values[ref] = (pwj_parts){{0, taken}};
        return taken ? ref : (pwj_ref)branch.immediate;
    }
    f->values[ref] = (pwj_parts){{pwj_graph_add(f->builder, branch)}};
    f->rarity += branch.flags & PWJ_NODE_UNLIKELY;
    return ref;
}

static void run_end_if(frame *f, const pwj_node *node) {
    const pwj_ref branch = operand(f, node, 0).part[0];
    if (!branch)
        return;
    PWJ_ADD(f->builder, PWJ_OP_END_IF, PWJ_NO_DTYPE, branch);
    f->rarity -= node_at(f, node->operands[0])->flags & PWJ_NODE_UNLIKELY;
}

static pwj_parts run_phi(const frame *f, const pwj_node *node) {
    const pwj_parts branch = operand(f, node, 0);
    pwj_parts result = {0};
    for (unsigned part = 0; part < pwj_dtype_parts(node->dtype); part++) {
        const pwj_ref inner = operand(f, node, 1).part[part];
        const pwj_ref outer = operand(f, node, 2).part[part];
        if (branch.part[0])
            result.part[part] = PWJ_ADD(f->builder, PWJ_OP_PHI, pwj_part_dtype(node->dtype),
                                        branch.part[0], inner, outer);
        else
            result.part[part] = branch.part[1] ? inner : or_zero(f, outer, node->dtype);
    }
    return result;
}

static void set_first_values(frame *f, const pwj_loop *l) {
    for (pwj_ref ref = l->head + 1; ref < l->test; ref++) {
        const pwj_node *carry = node_at(f, ref);
        for (unsigned part = 0; part < pwj_dtype_parts(carry->dtype); part++)
            f->values[ref].part[part] = or_zero(f, operand(f, carry, 1).part[part], carry->dtype);
    }
}

/* Nested loops over constants take time without adding a node. */
static bool may_unroll(const pwj_inliner *inliner) {
    return inliner->wasted_nodes < PWJ_MAX_NODES && inliner->steps < MOST_STEPS / 4;
}

/* Unrolls the loop, if each round's condition folds to a constant and there are few rounds. */
static bool try_unrolling(frame *f, const pwj_loop *l) {
    const pwj_ref first_new = f->builder->nodes.count;
    set_first_values(f, l);
    for (uint64_t round = 0; may_unroll(f->inliner); round++) {
        run_range(f, l->test, l->guard);
        const pwj_node *condition =
            pwj_graph_node(f->builder, operand(f, node_at(f, l->guard), 1).part[0]);
        if (condition->op == PWJ_OP_CONSTANT && !condition->immediate)
            return true;
        if (condition->op != PWJ_OP_CONSTANT || round == MOST_UNROLLED_ROUNDS ||
            round == node_at(f, l->head)->immediate ||
            f->builder->nodes.count - first_new > MOST_UNROLLED_NODES)
            break;
        run_range(f, l->guard + 1, l->nexts);
        for (pwj_ref ref = l->nexts; ref < l->end; ref++)
            f->values[ref] = operand(f, node_at(f, ref), 1);
        for (pwj_ref ref = l->nexts; ref < l->end; ref++)
            f->values[node_at(f, ref)->operands[0]] = f->values[ref];
    }
    f->inliner->wasted_nodes += f->builder->nodes.count - first_new;
    pwj_graph_rewind(f->builder, first_new);
    return false;
}

static void copy_loop(frame *f, const pwj_loop *l) {
    set_first_values(f, l);
    const pwj_ref head = pwj_graph_add(f->builder, *node_at(f, l->head));
    for (pwj_ref ref = l->head + 1; ref < l->test; ref++) {
        const pwj_dtype dtype = node_at(f, ref)->dtype;
        for (unsigned part = 0; part < pwj_dtype_parts(dtype); part++)
            f->values[ref].part[part] = PWJ_ADD(f->builder, PWJ_OP_CARRY, pwj_part_dtype(dtype),
                                                head, f->values[ref].part[part]);
    }
    run_range(f, l->test, l->guard);
    PWJ_ADD(f->builder, PWJ_OP_WHILE, PWJ_NO_DTYPE, head,
            operand(f, node_at(f, l->guard), 1).part[0]);
    run_range(f, l->guard + 1, l->nexts);
    for (pwj_ref ref = l->nexts; ref < l->end; ref++) {
        const pwj_parts carry = operand(f, node_at(f, ref), 0);
        for (int part = 0; part < 2 && carry.part[part]; part++)
            PWJ_ADD(f->builder, PWJ_OP_NEXT, PWJ_NO_DTYPE, carry.part[part],
                    operand(f, node_at(f, ref), 1).part[part]);
    }
    PWJ_ADD(f->builder, PWJ_OP_END_LOOP, PWJ_NO_DTYPE, head);
}

/* Returns the loop's END_LOOP. A loop in a flat graph is not tried for unrolling again. */
static pwj_ref run_loop(frame *f, pwj_ref head) {
    const pwj_loop l = pwj_loop_at(&f->graph, head);
    descend(f->inliner, f->builder);
    if (f->callees || !try_unrolling(f, &l))
        copy_loop(f, &l);
    f->inliner->depth--;
    return l.end;
}

static void run_range(frame *f, pwj_ref first, pwj_ref end) {
    f->inliner->steps += end - first + 1;
    for (pwj_ref ref = first; ref < end; ref++) {
        const pwj_node *node = node_at(f, ref);
        pwj_parts *value = &f->values[ref];
        switch ((pwj_op)node->op) {
            PWJ_PRIMITIVES(PWJ_OP_CASE)
            *value = run_primitive(f, node);
            break;
        case PWJ_OP_PARAMETER:
            *value = f->arguments ? f->arguments[node->immediate]
                                  : (pwj_parts){{pwj_graph_add(f->builder, *node)}};
            break;
        case PWJ_OP_CONSTANT:
        case PWJ_OP_UNIFORM:
            value->part[0] = pwj_graph_add(f->builder, *node);
            break;
        case PWJ_OP_POSITION:
            value->part[0] = run_position(f, node);
            break;
        case PWJ_OP_EXTENT:
            value->part[0] = pwj_graph_leaf(f->builder, PWJ_OP_UNIFORM, PWJ_INT64,
                                            PWJ_FIRST_EXTENT + node->immediate);
            break;
        case PWJ_OP_PROMOTE:
        case PWJ_OP_CAST:
        case PWJ_OP_REINTERPRET:
            *value = pwj_convert(f->builder, node->op, node_at(f, node->operands[0])->dtype,
                                 node->dtype, operand(f, node, 0));
            break;
        case PWJ_OP_BROADCAST:
        case PWJ_OP_REDUCE:
        case PWJ_OP_RESHAPE:
        case PWJ_OP_ARANGE:
        case PWJ_OP_TAKE:
        case PWJ_OP_SHIFT:
        case PWJ_OP_INSIDE:
        case PWJ_OP_TABLE:
            PWJ_RAISE(f->inliner->arena, PWJ_ERROR_COMPILER, "a '%s' is left after scheduling",
                      pwj_ops[node->op].name);
        case PWJ_OP_COMPLEX:
            *value = (pwj_parts){{operand(f, node, 0).part[0], operand(f, node, 1).part[0]}};
            break;
        case PWJ_OP_PART:
            value->part[0] = operand(f, node, 0).part[node->immediate];
            break;
        case PWJ_OP_LOAD:
            *value = run_load(f, node);
            break;
        case PWJ_OP_FAIL_IF:
        case PWJ_OP_BOUND:
        case PWJ_OP_EXACT:
        case PWJ_OP_AFTER:
            value->part[0] = run_check(f, *node);
            break;
        case PWJ_OP_IF:
            ref = run_if(f, ref);
            break;
        case PWJ_OP_END_IF:
            run_end_if(f, node);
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
        case PWJ_OP_RESULT: /* each is dealt with by its LOOP or CALL */
            break;
        }
    }
}

const pwj_parts *pwj_inline_typed(pwj_inliner *inliner, pwj_graph_builder *builder,
                                  const pwj_graph *graph, const pwj_parts *arguments) {
    return run(
        &(frame){.inliner = inliner, .builder = builder, .graph = *graph, .arguments = arguments});
}

pwj_flat pwj_inline_flat(pwj_inliner *inliner, const pwj_flat *flat) {
    static const pwj_graph no_routines[1];
    pwj_graph_builder builder;
    pwj_graph_start(&builder, inliner->arena);
    frame f = {.inliner = inliner,
               .builder = &builder,
               .graph = flat->body,
               .callees = flat->routines.count ? flat->routines.items : no_routines};
    const pwj_graph body = finish(&f, run(&f));
    inliner->flat.body = body;
    return inliner->flat;
}
