#include "lowering/simt_general.h"

#include <string.h>

void pwj_simt_plan_general(uint32_t operand_count, pwj_layout_key *layout) {
    *layout = (pwj_layout_key){
        .execution = PWJ_EXECUTION_SIMT,
        .kind = PWJ_PLAN_STRIDED,
        .simt = {.rank = PWJ_SIMT_GENERAL_RANK, .index_bytes = 8, .width = 1, .planes = 1},
        .operand_count = (uint8_t)operand_count,
    };
    memset(layout->accesses, PWJ_SIMT_STRIDED, operand_count);
}

/* Of two that are as long, the inner one counts as longer. */
static bool is_among_longest(const pwj_space *space, int32_t dimension) {
    int32_t longer = 0;
    for (int32_t d = 0; d < space->rank; d++)
        longer += space->extents[d] + (d > dimension) > space->extents[dimension];
    return longer < PWJ_SIMT_GENERAL_RANK;
}

bool pwj_simt_slice(const pwj_space *space, uint64_t number, pwj_space *slice) {
    const uint32_t operands = space->operand_count;
    memcpy(slice, space, offsetof(pwj_space, strides));
    slice->rank = PWJ_SIMT_GENERAL_RANK;
    int32_t unfilled = PWJ_SIMT_GENERAL_RANK;
    for (int32_t d = space->rank - 1; d >= 0; d--) {
        const int64_t *strides = &space->strides[(size_t)d * operands];
        const int64_t extent = space->extents[d];
        if (is_among_longest(space, d)) {
            slice->extents[--unfilled] = extent;
            memcpy(pwj_space_strides(slice, unfilled), strides, operands * sizeof *strides);
            continue;
        }
        for (uint32_t i = 0; i < operands; i++)
            slice->bases[i] += number % (uint64_t)extent * (uint64_t)strides[i];
        number /= (uint64_t)extent;
        slice->element_count /= extent;
    }
    for (int32_t d = 0; d < unfilled; d++) {
        slice->extents[d] = 1;
        memset(pwj_space_strides(slice, d), 0, operands * sizeof *slice->strides);
    }
    return number == 0;
}
