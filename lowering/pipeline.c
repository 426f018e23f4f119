#include "lowering/pipeline.h"

#include "base/extremes.h"
#include "lowering/statements.h"

#include <stdlib.h>

/* In cycles, roughly as on any recent core. The processor overlaps a shorter chain by itself. */
enum { ADD = 3, MULTIPLY_ADD = 4, DIVIDE = 16, SHORTEST_CHAIN = 32 };

static uint32_t latency(const pwj_node *node) {
    enum { COST_OF_DIVIDING = 3 };
    const uint32_t cost = pwj_ops[node->op].cost;
    if (pwj_narrow_dtypes[node->op] && node->dtype != PWJ_FLOAT32)
        return ADD * cost;
    if (node->op == PWJ_OP_MUL)
        return ADD;
    if (!pwj_dtype_is_machine_float(node->dtype))
        return cost;
    if (node->op == PWJ_OP_ADD || node->op == PWJ_OP_SUB)
        return ADD;
    if (node->op == PWJ_OP_FMA || node->op == PWJ_OP_FAST_MULTIPLY_ADD ||
        node->op == PWJ_OP_CONVERT || node->op == PWJ_OP_FROM_FLOAT16)
        return MULTIPLY_ADD;
    return cost >= COST_OF_DIVIDING ? DIVIDE : cost;
}

/* Each statement starts as late as it can, which keeps values live for the shortest time. */
typedef struct timing {
    pwj_round statements; /* whose times count from the start of the whole body */
    uint32_t length;      /* of the longest chain, in cycles */
    uint64_t work;        /* the sum of all the latencies */
    uint64_t lifetimes;   /* the sum of the cycles for which each value is live */
} timing;

static timing find_timing(pwj_arena *arena, const pwj_program *program, uint64_t moving) {
    const pwj_graph *body = &program->body;
    timing t = {0};
    for (pwj_ref first = 1; first < body->node_count; first = pwj_end_of_statement(body, first))
        if (program->varies_with[first] & moving)
            PWJ_PUSH(arena, t.statements, ((pwj_staged_statement){.first = first}));

    /* By node, how many cycles before the end it is first read and last read. */
    struct uses {
        uint32_t earliest, latest;
    } *uses = PWJ_NEW(arena, struct uses, body->node_count);
    for (pwj_ref i = 0; i < body->node_count; i++)
        uses[i].latest = UINT32_MAX;
    for (uint32_t i = 0; i < body->result_count; i++)
        uses[body->results[i]].latest = 0;
    for (uint32_t s = t.statements.count; s-- > 0;) {
        const pwj_ref first = t.statements.items[s].first, end = pwj_end_of_statement(body, first);
        const uint32_t own = end > first + 1 ? 1 : latency(&body->nodes[first]);
        uint32_t start = 0;
        for (pwj_ref i = first; i < end; i++)
            start = (uint32_t)pwj_larger(start, uses[i].earliest + own);
        for (pwj_ref i = first; i < end; i++) {
            if (uses[i].latest != UINT32_MAX && body->nodes[i].op != PWJ_OP_PARAMETER)
                t.lifetimes += start - uses[i].latest;
            for (const pwj_ref *read = body->nodes[i].operands; read < body->nodes[i].operands + 3;
                 read++)
                if (*read < first)
                    uses[*read] = (struct uses){(uint32_t)pwj_larger(uses[*read].earliest, start),
                                                (uint32_t)pwj_smaller(uses[*read].latest, start)};
        }
        /* One that is a whole chain by itself goes to the stage that holds its middle. */
        t.statements.items[s].time = own > DIVIDE ? start - own / 2 : start;
        t.length = (uint32_t)pwj_larger(t.length, start);
        t.work += own;
    }
    for (uint32_t s = 0; s < t.statements.count; s++)
        t.statements.items[s].time = t.length - t.statements.items[s].time;
    return t;
}

/* Until the pipeline is full, its later stages compute on made-up values, which must do no harm.
 * A loop or a branch may hold most of the work, unless it is rare, and cannot be cut. */
static bool can_be_staged(const pwj_graph *body, bool *has_rare_arms) {
    pwj_ref end_of_arm = 0;
    for (pwj_ref i = 1; i < body->node_count; i++) {
        const pwj_node *node = &body->nodes[i];
        if (node->op == PWJ_OP_QUOTIENT || node->op == PWJ_OP_LOAD)
            return false;
        if (i > end_of_arm && node->op == PWJ_OP_IF && node->flags & PWJ_NODE_UNLIKELY)
            end_of_arm = (pwj_ref)node->immediate;
        if (i > end_of_arm &&
            (node->op == PWJ_OP_IF || node->op == PWJ_OP_LOOP || node->op == PWJ_OP_CALL))
            return false;
    }
    *has_rare_arms = end_of_arm;
    return !body->failures;
}

/* How many copies of the body's chain the registers have room for, with a few values spilled. */
static uint64_t count_chains(const timing *t, unsigned registers) {
    return registers * UINT64_C(5) / 4 * t->length / (t->lifetimes + 1);
}

/* Such a body has two chains of its own or more. */
static bool is_long(const timing *t) {
    enum { LONG_CHAIN = 120 };
    return t->length >= LONG_CHAIN && t->work >= 2 * (uint64_t)t->length;
}

/* Rare arms cut the loop into blocks, and then only a long body with no loops gains, which needs no
 * second register. These figures were fitted to a hundred kernels on a Zen 3. */
static void stage_in_16_registers(const timing *t, bool has_rare_arms, pwj_program *program) {
    /* With fewer, the loop's own instructions outweigh what a narrower vector gains. */
    enum { FEWEST_STATEMENTS = 24 };
    if (has_rare_arms && (!is_long(t) || program->body.has_loop))
        return;
    const uint64_t chains = count_chains(t, 16);
    const unsigned width = chains >= 10 ? 4 : is_long(t) && chains < 6 ? 1 : 2;
    if (chains >= 2 * (uint64_t)width && (width == 4 || t->statements.count >= FEWEST_STATEMENTS)) {
        program->stage_width = (uint8_t)width;
        program->stage_count = width < 4 && chains > 3 * (uint64_t)width - (width == 1) ? 3 : 2;
    }
}

/* Two of AVX-512's registers already hold the most floats that a vector may have, so further chains
 * must be stages. A fourth only spills, unless the body is mostly one chain. These figures were
 * fitted to a hundred kernels on a Zen 5. */
static void stage_in_32_registers(const timing *t, bool has_rare_arms, pwj_program *program) {
    enum { SHORTEST_STAGE = 19 };
    const int64_t chains = (int64_t)count_chains(t, 32), width = chains >= 4 ? 2 : 1;
    if (chains < 2)
        return;
    const int64_t most = has_rare_arms && !is_long(t)             ? 2
                         : 2 * t->work >= 3 * (uint64_t)t->length ? 3
                                                                  : PWJ_MOST_STAGES;
    const int64_t wanted = pwj_smaller(chains / width, t->length / SHORTEST_STAGE);
    program->stage_width = (uint8_t)width;
    program->stage_count = (uint8_t)pwj_smaller(pwj_larger(wanted, 2), most);
}

void pwj_choose_stages(pwj_arena *arena, pwj_program *program) {
    enum { LONGEST_BODY = 1200 };
    bool has_rare_arms;
    program->stage_count = 1;
    program->stage_width = 0;
    if (!program->pipeline_registers || program->length >= LONGEST_BODY ||
        !can_be_staged(&program->body, &has_rare_arms))
        return;
    const timing t = find_timing(arena, program, UINT64_MAX);
    if (t.length < SHORTEST_CHAIN)
        return;
    if (program->pipeline_registers == 32)
        stage_in_32_registers(&t, has_rare_arms, program);
    else
        stage_in_16_registers(&t, has_rare_arms, program);
}

static int compare_statements(const void *left, const void *right) {
    const pwj_staged_statement *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->first < b->first ? -1 : 1;
}

pwj_round pwj_order_round(pwj_arena *arena, const pwj_program *program, uint64_t moving,
                          unsigned *stage_count) {
    const timing t = find_timing(arena, program, moving);
    *stage_count = t.length < SHORTEST_CHAIN ? 1 : program->stage_count;
    if (*stage_count == 1)
        return t.statements;
    const uint32_t length = t.length / program->stage_count + 1;
    for (uint32_t i = 0; i < t.statements.count; i++) {
        pwj_staged_statement *s = &t.statements.items[i];
        *s = (pwj_staged_statement){s->first, (uint8_t)(s->time / length), s->time % length};
    }
    qsort(t.statements.items, t.statements.count, sizeof *t.statements.items, compare_statements);
    return t.statements;
}
