/* Chooses a kernel's width.
 *
 * A vector wider than a register is split by the compiler into several, whose instructions then
 * alternate. That unrolls the loop, and gives the processor independent chains to overlap, at a
 * price in registers and in compile time. */
#include "backends/targets/block.h"

#include "lowering/plan/vector/traversal.h"

enum {
    /* Past these sizes, compile time counts for more than the last tenth of speed. */
    LARGE_NODES = 400,
    HUGE_NODES = 1200,
    /* Many operands with little work on each overlap well as it is, and would only spill. */
    MANY_PARTS = 5,
    LITTLE_COST_A_PART = 8,
};

static bool looks_up(const pwj_graph *body) {
    for (pwj_ref i = 1; i < body->node_count; i++)
        if (body->nodes[i].op == PWJ_OP_LOAD)
            return true;
    return false;
}

/* Beside a look-up, wide integers are addresses and indices, which are soon narrowed or are the
 * same for a whole row. */
pwj_dtype pwj_block_working_dtype(const pwj_program *program) {
    const pwj_graph *body = &program->body;
    const pwj_dtype_set counted =
        PWJ_NUMBER_SET & ~(looks_up(body) ? PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64) : 0);
    uint32_t bytes_by_size[9] = {0};
    for (pwj_ref i = 1; i < body->node_count; i++) {
        const pwj_node *node = &body->nodes[i];
        if (node->op == PWJ_OP_IF && node->flags & PWJ_NODE_UNLIKELY)
            i = (pwj_ref)node->immediate;
        else if (node->op != PWJ_OP_CONSTANT && pwj_dtype_in(node->dtype, counted))
            bytes_by_size[pwj_dtypes[node->dtype].size] += pwj_dtypes[node->dtype].size;
    }
    pwj_dtype best = PWJ_INT32;
    for (pwj_dtype dtype = PWJ_INT8; dtype <= PWJ_INT64; dtype++)
        if (bytes_by_size[pwj_dtypes[dtype].size] > bytes_by_size[pwj_dtypes[best].size])
            best = dtype;
    return best;
}

static unsigned registers_per_value(const pwj_program *program) {
    if (program->length >= HUGE_NODES)
        return 1;
    uint32_t parts = 0; /* but for 16-bit tables, which are nearly always read in whole rows */
    for (uint32_t i = 0; i < program->operand_count; i++)
        parts += program->operands[i].entry_size == 2 ? 0 : program->operands[i].parts;
    const bool is_shallow = parts >= MANY_PARTS && program->cost < LITTLE_COST_A_PART * parts;
    const unsigned width = is_shallow || program->length >= LARGE_NODES ? 2 : 4;
    return program->stage_width && program->stage_width < width ? program->stage_width : width;
}

unsigned pwj_block_routine_lanes(const pwj_program *program, const pwj_target *target) {
    return pwj_target_register_bytes(target) / pwj_dtypes[pwj_block_working_dtype(program)].size;
}

unsigned pwj_block_lanes(const pwj_program *program, const pwj_target *target) {
    const unsigned in_register = pwj_block_routine_lanes(program, target);
    /* Rows of 32 columns are not flattened, and should fill a vector. */
    const unsigned most = in_register > 32 ? in_register : 32;
    unsigned lanes = in_register * registers_per_value(program);
    while (lanes > most || lanes * program->operand_count * PWJ_WIDEST_STEP > PWJ_VECTOR_ROOM)
        lanes /= 2;
    return lanes;
}

/* Of one lane. A bool, like what is passed to a routine, may take a whole word. */
static uint64_t value_bytes(const pwj_graph *graph) {
    uint64_t bytes = 0;
    for (pwj_ref i = 1; i < graph->node_count; i++) {
        const pwj_node *node = &graph->nodes[i];
        const bool is_number = pwj_dtype_in(node->dtype, PWJ_NUMBER_SET);
        bytes += is_number ? pwj_dtypes[node->dtype].size : sizeof(uint64_t);
    }
    return bytes;
}

/* This assumes that every routine calls the one before, so it need not walk the calls. */
uint32_t pwj_block_stack_bytes(const pwj_program *program, const pwj_target *target) {
    uint64_t in_routines = 0;
    for (uint32_t i = 0; i < program->routine_count; i++)
        in_routines += value_bytes(&program->routines[i]);
    return (uint32_t)(value_bytes(&program->body) * pwj_block_lanes(program, target) +
                      in_routines * pwj_block_routine_lanes(program, target));
}
