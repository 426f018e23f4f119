#include "lowering/plan/simt/general.h"

#include <string.h>

void pwj_simt_plan_general(uint32_t operand_count, pwj_layout_key *layout) {
    *layout = (pwj_layout_key){
        .execution = PWJ_EXECUTION_SIMT,
        .kind = PWJ_LOOP_STRIDED,
        .simt = {.rank = PWJ_SIMT_GENERAL_RANK, .index_bytes = 8, .width = 1, .planes = 1},
        .operand_count = (uint8_t)operand_count,
    };
    memset(layout->accesses, PWJ_SIMT_STRIDED, operand_count);
}

/* Of two dimensions that are as long, the outer one counts as shorter. */
static int32_t shortest_dimension(const pwj_space *space) {
    int32_t shortest = 0;
    for (int32_t d = 1; d < space->rank; d++)
        if (space->extents[d] < space->extents[shortest])
            shortest = d;
    return shortest;
}

void pwj_simt_slice(pwj_space *space) {
    for (; space->rank < PWJ_SIMT_GENERAL_RANK; space->rank++) {
        space->extents[space->rank] = 1;
        memset(pwj_space_strides(space, space->rank), 0, space->operand_count * sizeof(int64_t));
        for (int32_t d = space->rank; d > 0; d--)
            pwj_space_swap_with_outer(space, d);
    }
    for (; space->rank > PWJ_SIMT_GENERAL_RANK; space->rank--, space->repeat_rank++) {
        for (int32_t d = shortest_dimension(space) + 1; d < space->rank; d++)
            pwj_space_swap_with_outer(space, d);
        space->element_count /= space->extents[space->rank - 1];
    }
}
