/* Cuts the program of a sweep into the phases that lowering/phase.h describes. A phase computes
 * again what it needs of an earlier one, unless that is costly and can be saved. */
#include "lowering/passes/passes.h"

#include "ir/slice.h"
#include "lowering/statements.h"

#include <string.h>

/* In simple instructions: a value that costs less than this is not worth a store and a load. */
enum { WORTH_SAVING = 12 };

typedef struct output {
    uint8_t slot;
    const pwj_ref *parts;
} output;

typedef PWJ_LIST(output) output_list;

typedef struct cutter {
    pwj_arena *arena;
    const pwj_program *program;
    const pwj_sweep *sweep;
    const pwj_graph *body;
    pwj_phases phases;
    uint64_t by_element, totals; /* a bit for each operand */
    /* These are by node. */
    bool *cut;
    uint8_t *slots;   /* where a node that is cut was left */
    bool *may_be_cut; /* it is a number that stands outside all branches and loops */
    pwj_dtype temporary_dtypes[PWJ_MAX_TEMPORARIES];
} cutter;

/* Those that go to memory come first. */
static void add_outputs(const cutter *c, unsigned first_phase, unsigned last_phase,
                        output_list *list) {
    for (int terms = 0; terms < 2; terms++) {
        const pwj_ref *parts = c->body->results;
        for (uint32_t i = 0; i < c->program->output_count;
             parts += c->program->operands[i++].parts) {
            const pwj_sweep_operand *operand = &c->sweep->operands[i];
            if (operand->phase >= first_phase && operand->phase <= last_phase &&
                pwj_is_term(operand->role) == terms)
                PWJ_PUSH(c->arena, *list, ((output){(uint8_t)i, parts}));
        }
    }
}

static pwj_program_operand operand_in(const cutter *c, unsigned slot, pwj_role role) {
    if (slot >= PWJ_FIRST_TEMPORARY)
        return (pwj_program_operand){role, c->temporary_dtypes[slot - PWJ_FIRST_TEMPORARY], 1, 0};
    pwj_program_operand operand = c->program->operands[slot];
    operand.role = operand.role == PWJ_ROLE_POSITION ? operand.role : role;
    return operand;
}

static bool *find_needed(const cutter *c, const output_list *outputs) {
    bool *needed = PWJ_NEW(c->arena, bool, c->body->node_count);
    for (const output *o = outputs->items; o < outputs->items + outputs->count; o++)
        for (unsigned part = 0; part < operand_in(c, o->slot, PWJ_ROLE_OUTPUT).parts; part++)
            needed[o->parts[part]] = true;
    pwj_mark_needed(c->arena, c->body, c->cut, needed);
    return needed;
}

/* ---- One phase ------------------------------------------------------------------------------- */

static uint64_t bind(const cutter *c, pwj_phase *phase, unsigned slot, pwj_role role) {
    pwj_phase_operands *operands = &phase->operands;
    for (uint32_t i = operands->output_count; i < operands->count; i++)
        if (operands->slots[i] == slot)
            return i;
    if (operands->count == PWJ_MAX_OPERANDS)
        PWJ_RAISE(c->arena, PWJ_ERROR_LIMIT, "a launch may have %d operands", PWJ_MAX_OPERANDS);
    const pwj_program_operand operand = operand_in(c, slot, role);
    phase->program.operands[operands->count] = operand;
    operands->slots[operands->count] = (uint8_t)slot;
    const bool is_buffer = operands->is_per_row || slot >= PWJ_FIRST_TEMPORARY ||
                           pwj_is_term(c->sweep->operands[slot].role) || c->totals >> slot & 1;
    phase->program.buffers |= (uint64_t)is_buffer << operands->count;
    operands->output_count += role == PWJ_ROLE_OUTPUT;
    operands->position_count += operand.role == PWJ_ROLE_POSITION;
    return operands->count++;
}

/* Numbers the parameters afresh, the positions last. */
static void bind_inputs(const cutter *c, pwj_phase *phase, pwj_graph *body) {
    const pwj_node *old = body->nodes;
    pwj_node *nodes = pwj_arena_copy(c->arena, old, body->node_count * sizeof *old);
    body->nodes = nodes;
    for (int positions = 0; positions < 2; positions++)
        for (pwj_ref ref = 1; ref < body->node_count; ref++) {
            if (old[ref].op != PWJ_OP_PARAMETER)
                continue;
            const uint64_t number = old[ref].immediate;
            const bool is_cut = number >= PWJ_FIRST_CUT;
            const unsigned slot = is_cut ? c->slots[number - PWJ_FIRST_CUT] : (unsigned)number / 2;
            if ((operand_in(c, slot, PWJ_ROLE_INPUT).role == PWJ_ROLE_POSITION) == positions)
                nodes[ref].immediate =
                    2 * bind(c, phase, slot, PWJ_ROLE_INPUT) + (is_cut ? 0 : number % 2);
        }
}

static void add_phase(cutter *c, unsigned number, bool is_per_row, const output_list *outputs) {
    if (!outputs->count)
        return;
    pwj_phase phase = {*c->program, {.number = (uint8_t)number, .is_per_row = is_per_row}};
    pwj_ref roots[2 * PWJ_MAX_OPERANDS];
    uint32_t count = 0;
    for (const output *o = outputs->items; o < outputs->items + outputs->count; o++) {
        const uint64_t operand = bind(c, &phase, o->slot, PWJ_ROLE_OUTPUT);
        for (unsigned part = 0; part < phase.program.operands[operand].parts; part++)
            roots[count++] = o->parts[part];
    }
    const size_t routine_count = c->program->routine_count;
    pwj_flat flat = {
        pwj_graph_slice(c->arena, c->body, c->cut, roots, count),
        {pwj_arena_copy(c->arena, c->program->routines, routine_count * sizeof(pwj_graph)),
         (uint32_t)routine_count, (uint32_t)routine_count}};
    bind_inputs(c, &phase, &flat.body);
    phase.operands.is_copy = count == 1 && phase.operands.count == 2 &&
                             !phase.operands.position_count && flat.body.node_count == 2 &&
                             flat.body.nodes[1].op == PWJ_OP_PARAMETER &&
                             phase.program.operands[1].parts == 1;
    phase.program.sweep = NULL;
    phase.program.looks_ahead = !is_per_row && pwj_last_phase(c->sweep) > 0;
    phase.program.operand_count = phase.operands.count;
    phase.program.output_count = phase.operands.output_count;
    pwj_finish_program(c->arena, &flat, &phase.program);
    PWJ_PUSH(c->arena, c->phases.list, phase);

    for (const output *o = outputs->items; o < outputs->items + outputs->count; o++)
        if (c->slots[*o->parts] == o->slot)
            c->cut[*o->parts] = true;
}

/* ---- What passes from one phase to a later one ----------------------------------------------- */

static void add_temporary(cutter *c, pwj_ref ref, bool is_per_row, output_list *outputs) {
    pwj_temporaries *temporaries = &c->phases.temporaries;
    if (temporaries->count == PWJ_MAX_TEMPORARIES)
        return;
    const pwj_dtype dtype = c->temporary_dtypes[temporaries->count] = c->body->nodes[ref].dtype;
    temporaries->sizes[temporaries->count] = pwj_dtypes[dtype].size;
    temporaries->per_row |= (uint8_t)(is_per_row << temporaries->count);
    c->slots[ref] = (uint8_t)(PWJ_FIRST_TEMPORARY + temporaries->count++);
    PWJ_PUSH(c->arena, *outputs,
             ((output){c->slots[ref], pwj_arena_copy(c->arena, &ref, sizeof ref)}));
}

/* By node, whether it is in `inside` and some of those outputs need it by way of no other that is.
 */
static const bool *find_border(const cutter *c, const bool *inside, const output_list *outputs) {
    cutter stopped = *c;
    stopped.cut = PWJ_NEW(c->arena, bool, c->body->node_count);
    for (pwj_ref ref = 1; ref < c->body->node_count; ref++)
        stopped.cut[ref] = c->cut[ref] || (inside[ref] && c->may_be_cut[ref]);
    bool *border = find_needed(&stopped, outputs);
    for (pwj_ref ref = 1; ref < c->body->node_count; ref++)
        border[ref] &= stopped.cut[ref] && !c->cut[ref];
    return border;
}

static void add_row_values(cutter *c, const output_list *readers, output_list *outputs) {
    bool *is_shared = PWJ_NEW(c->arena, bool, c->body->node_count);
    for (pwj_ref ref = 1; ref < c->body->node_count; ref++)
        is_shared[ref] = c->program->varies_with[ref] & c->totals &&
                         !(c->program->varies_with[ref] & c->by_element);
    const bool *border = find_border(c, is_shared, readers);
    for (pwj_ref ref = 1; ref < c->body->node_count; ref++)
        if (border[ref])
            add_temporary(c, ref, true, outputs);
}

/* By node, what it costs to compute from memory, up to the point where that is enough. */
static const uint8_t *find_costs(const cutter *c) {
    uint8_t *costs = PWJ_NEW(c->arena, uint8_t, c->body->node_count);
    for (pwj_ref ref = 1; ref < c->body->node_count; ref++) {
        const pwj_node *node = &c->body->nodes[ref];
        if (c->cut[ref] || pwj_is_leaf(node) || !(c->program->varies_with[ref] & c->by_element))
            continue;
        unsigned cost = pwj_op_is_primitive(node->op) ? pwj_ops[node->op].cost : WORTH_SAVING;
        for (int i = 0; i < 3; i++)
            cost += costs[node->operands[i]];
        costs[ref] = (uint8_t)(cost < WORTH_SAVING ? cost : WORTH_SAVING);
    }
    return costs;
}

/* A term is in a buffer anyway. */
static void add_saved_values(cutter *c, const output_list *later, output_list *outputs) {
    const bool *border = find_border(c, find_needed(c, outputs), later);
    const uint8_t *costs = find_costs(c);
    for (const output *o = outputs->items; o < outputs->items + outputs->count; o++)
        if (border[*o->parts] && c->program->operands[o->slot].parts == 1 &&
            c->program->varies_with[*o->parts] & c->by_element)
            c->slots[*o->parts] = o->slot;
    for (pwj_ref ref = 1; ref < c->body->node_count; ref++)
        if (border[ref] && c->slots[ref] == UINT8_MAX && costs[ref] == WORTH_SAVING)
            add_temporary(c, ref, false, outputs);
}

static void start(cutter *c) {
    const pwj_graph *body = c->body;
    c->cut = PWJ_NEW(c->arena, bool, body->node_count);
    c->slots = memset(PWJ_NEW(c->arena, uint8_t, body->node_count), UINT8_MAX, body->node_count);
    c->may_be_cut = PWJ_NEW(c->arena, bool, body->node_count);
    for (pwj_ref ref = 1, depth = 0; ref < body->node_count; ref++) {
        const pwj_node *node = &body->nodes[ref];
        depth += node->op == PWJ_OP_IF || node->op == PWJ_OP_LOOP;
        depth -= node->op == PWJ_OP_END_IF || node->op == PWJ_OP_END_LOOP;
        c->may_be_cut[ref] =
            !depth && !pwj_is_leaf(node) && pwj_dtype_in(node->dtype, PWJ_NUMBER_SET);
    }
    for (uint32_t i = c->sweep->output_count; i < c->sweep->operand_count; i++) {
        c->by_element |= (uint64_t)!pwj_is_per_row(c->sweep, &c->sweep->operands[i]) << i;
        c->totals |= (uint64_t)(c->sweep->operands[i].role == PWJ_SWEEP_TOTAL) << i;
    }
}

pwj_phases pwj_cut_phases(pwj_arena *arena, const pwj_program *program, pwj_phase_options options) {
    cutter c = {
        .arena = arena, .program = program, .sweep = program->sweep, .body = &program->body};
    start(&c);
    const unsigned last = pwj_last_phase(c.sweep);
    unsigned last_with_terms = 0;
    for (const pwj_sweep_operand *o = c.sweep->operands;
         o < c.sweep->operands + c.sweep->output_count; o++) {
        if (o->role == PWJ_SWEEP_TERM && o->phase > last_with_terms)
            last_with_terms = o->phase;
    }
    output_list row_outputs = {0};
    add_outputs(&c, last + 1, last + 1, &row_outputs);
    for (unsigned number = 0; number <= last; number++) {
        output_list outputs = {0}, by_row = {0}, later = {0};
        add_outputs(&c, number, number, &outputs);
        add_outputs(&c, number + 1, last, &later);
        if (options.has_row_phases)
            add_row_values(&c, &outputs, &by_row);
        if (by_row.count && number > last_with_terms) { /* which saves compiling one more phase */
            add_outputs(&c, last + 1, last + 1, &by_row);
            row_outputs.count = 0;
        }
        add_phase(&c, number, true, &by_row);
        if (options.saves && later.count)
            add_saved_values(&c, &later, &outputs);
        add_phase(&c, number, false, &outputs);
    }
    add_phase(&c, last + 1, true, &row_outputs);
    return c.phases;
}
