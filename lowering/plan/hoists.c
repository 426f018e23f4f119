#include "lowering/plan/hoists.h"

#include "base/extremes.h"
#include "lowering/plan/loop_plan.h"

enum {
    FEWEST_REPEATS = 4,
    LONG_ROW = 256,
    /* Operations that another step must save. A GPU hides much of its arithmetic behind its loads,
     * and takes microseconds to start a launch. */
    WORTH_A_STEP_ON_CPU = 1 << 21,
    WORTH_A_STEP_ON_GPU = 1 << 30,
};

static bool pays(pwj_hoist hoist, const pwj_operands *operands, const pwj_space *space,
                 bool is_cpu) {
    if ((double)hoist.cost * (double)space->element_count <
        (is_cpu ? WORTH_A_STEP_ON_CPU : WORTH_A_STEP_ON_GPU))
        return false;
    const int32_t inner = space->rank - 1;
    bool is_done_once_a_row = is_cpu && space->extents[inner] >= LONG_ROW;
    int64_t extents[PWJ_MAX_SHAPE_RANK] = {0}, count = 1;
    for (uint32_t i = 0; i < operands->tensor_count; i++) {
        const pwj_view *view = &operands->inputs[operands->tensors[i]];
        if (!(hoist.inputs >> operands->tensors[i] & 1))
            continue;
        is_done_once_a_row &= !pwj_space_stride(space, inner, operands->output_count + i);
        for (int32_t d = 0; d < view->rank; d++)
            extents[d] = pwj_larger(extents[d], view->shape[view->rank - 1 - d]);
    }
    for (int32_t d = 0; d < operands->rank; d++)
        count *= pwj_larger(extents[d], 1);
    return !is_done_once_a_row && count <= space->element_count / FEWEST_REPEATS;
}

bool pwj_choose_hoists(const pwj_hoist *hoists, const pwj_operands *operands,
                       const pwj_space *space, const pwj_hardware *hardware, uint64_t *chosen) {
    if (operands->rank > PWJ_MAX_SHAPE_RANK ||
        space->operand_count + PWJ_MAX_HOISTED_VALUES > PWJ_MAX_OPERANDS)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < PWJ_MAX_HOISTS; i++) {
        chosen[i] = 0;
        if (pays(hoists[i], operands, space, hardware->style == PWJ_LOOPS_VECTOR))
            chosen[count++] = hoists[i].inputs;
    }
    return count > 0;
}
