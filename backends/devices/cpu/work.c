/* Estimates how long a program takes, which decides how many threads a call gets. */
#include "backends/devices/cpu/job.h"
#include "lowering/statements.h"

/* The cost of the straight-line code that runs once a row. */
static uint32_t invariant_cost(const pwj_program *program, const pwj_layout_key *layout) {
    const pwj_graph *body = &program->body;
    const uint64_t moving = pwj_operands_along_row(layout);
    uint32_t cost = 0;
    for (pwj_ref ref = 1; ref < body->node_count; ref = pwj_end_of_statement(body, ref))
        if (!(program->varies_with[ref] & moving))
            cost += pwj_ops[body->nodes[ref].op].cost;
    return cost;
}

/* A core moves about 16 bytes a cycle, or does a simple instruction on about 8 elements; on 16 if
 * its registers have 64 bytes. */
uint32_t pwj_estimate_work(const pwj_program *program, const pwj_layout_key *layout,
                           const pwj_target *target) {
    const uint32_t hoisted = invariant_cost(program, layout);
    const uint32_t each = pwj_target_register_bytes(target) >= 64 ? 1 : 2;
    uint32_t work = program->cost > hoisted ? each * (program->cost - hoisted) : 0;
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (layout->accesses[i] != PWJ_ACCESS_BROADCAST)
            work += program->operands[i].parts * pwj_dtypes[program->operands[i].stored].size;
    return program->planes ? work / program->planes : work;
}
