#include "lowering/plan/loop_plan.h"

#include "lowering/plan/simt/general.h"
#include "lowering/plan/simt/teams.h"
#include "lowering/plan/vector/planes.h"

#include <inttypes.h>

void pwj_loop_plan_choose(const pwj_space *space, const uint64_t *bases, pwj_loop_style style,
                          pwj_loop_plan *plan) {
    pwj_layout_key *layout = &plan->layout;
    layout->sweep = 0;
    layout->reduction = (pwj_reduction_layout){0};
    if (style != PWJ_LOOPS_VECTOR) {
        pwj_simt_plan_choose(space, bases, style == PWJ_LOOPS_SIMT, layout);
        return;
    }
    plan->traversal = pwj_traversal_choose(space);
    layout->execution = PWJ_EXECUTION_VECTOR;
    layout->kind = 0;
    layout->simt = (pwj_simt_layout){0};
    layout->operand_count = (uint8_t)space->operand_count;
    pwj_traversal_accesses(&plan->traversal, space, layout->accesses);
    pwj_planes_choose(space, &plan->traversal, layout);
}

void pwj_layout_key_generalize(const pwj_layout_key *layout, const pwj_sweep *sweep,
                               uint32_t position_count, pwj_layout_key *general) {
    *general =
        (pwj_layout_key){.execution = layout->execution, .operand_count = layout->operand_count};
    if (layout->execution == PWJ_EXECUTION_SIMT) {
        pwj_simt_plan_general(layout->operand_count, general);
        if (layout->reduction.lanes)
            pwj_teams_generalize(sweep, general);
    } else {
        general->reduction.lanes = layout->reduction.lanes;
    }
    general->sweep = layout->sweep;
    for (uint32_t i = 0; layout->execution == PWJ_EXECUTION_VECTOR && i < layout->operand_count;
         i++) {
        const bool is_staged_position =
            i >= layout->operand_count - position_count && layout->accesses[i] == PWJ_ACCESS_UNIT;
        general->accesses[i] = is_staged_position ? PWJ_ACCESS_UNIT : PWJ_ACCESS_STRIDED;
    }
}

static pwj_loop_kind vector_kind(const pwj_space *space, const pwj_layout_key *layout,
                                 const pwj_traversal *traversal) {
    if (traversal->order != PWJ_ORDER_ROWS)
        return traversal->order == PWJ_ORDER_TILES ? PWJ_LOOP_TILED : PWJ_LOOP_INTERLEAVED;
    unsigned used = 0;
    for (uint32_t i = 0; i < space->operand_count - space->position_count; i++)
        used |= 1U << layout->accesses[i];
    if (used & (1U << PWJ_ACCESS_STRIDED | 1U << PWJ_ACCESS_REVERSED))
        return PWJ_LOOP_STRIDED;
    if (used >= 1U << PWJ_ACCESS_STEP_2)
        return PWJ_LOOP_INTERLEAVED;
    return space->rank == 1 && used == 1U << PWJ_ACCESS_UNIT ? PWJ_LOOP_DENSE : PWJ_LOOP_ROWS;
}

void pwj_loop_plan_print(pwj_buffer *text, const pwj_space *space, const pwj_loop_plan *plan) {
    const pwj_layout_key *layout = &plan->layout;
    static const char *const kinds[] = {
        [PWJ_LOOP_DENSE] = "dense",     [PWJ_LOOP_ROWS] = "rows",
        [PWJ_LOOP_STRIDED] = "strided", [PWJ_LOOP_INTERLEAVED] = "interleaved",
        [PWJ_LOOP_TILED] = "tiled",
    };
    static const char *const accesses[] = {
        [PWJ_ACCESS_UNIT] = "unit",       [PWJ_ACCESS_BROADCAST] = "broadcast",
        [PWJ_ACCESS_STRIDED] = "strided", [PWJ_ACCESS_REVERSED] = "reversed",
        [PWJ_ACCESS_STEP_2] = "step 2",   [PWJ_ACCESS_STEP_3] = "step 3",
        [PWJ_ACCESS_STEP_4] = "step 4",
    };
    if (layout->execution == PWJ_EXECUTION_SIMT) {
        pwj_buffer_print(text, "plan: %s\n", kinds[layout->kind]);
        pwj_simt_plan_print(text, layout);
        return;
    }
    const pwj_traversal traversal = plan->traversal;
    pwj_buffer_print(text, "plan: %s\nextents:", kinds[vector_kind(space, layout, &traversal)]);
    for (int32_t d = 0; d < space->rank; d++)
        pwj_buffer_print(text, " %" PRId64, space->extents[d]);
    pwj_buffer_print(text, "\n");
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const char *role = pwj_space_is_position(space, i) ? "position" : "input";
        pwj_buffer_print(text, "operand %" PRIu32 ": %s, %s, strides", i,
                         i < space->output_count ? "output" : role,
                         !pwj_traversal_stages(&traversal, i) ? accesses[layout->accesses[i]]
                         : pwj_plane_count(layout)            ? "planes"
                                                              : "staged");
        for (int32_t d = 0; d < space->rank; d++)
            pwj_buffer_print(text, " %" PRId64, pwj_space_stride(space, d, i));
        pwj_buffer_print(text, "\n");
    }
}
