#include "lowering/plan.h"

#include "lowering/simt_general.h"
#include "lowering/traversal.h"

#include <inttypes.h>
#include <stdlib.h>

/* ---- Sorting and merging --------------------------------------------------------------------- */

static void move_dimension(pwj_space *space, int32_t to, int32_t from) {
    space->extents[to] = space->extents[from];
    for (uint32_t i = 0; i < space->operand_count; i++)
        pwj_space_strides(space, to)[i] = pwj_space_stride(space, from, i);
}

static void swap(int64_t *a, int64_t *b) {
    const int64_t old = *a;
    *a = *b;
    *b = old;
}

static void swap_with_outer(pwj_space *space, int32_t d) {
    swap(&space->extents[d], &space->extents[d - 1]);
    for (uint32_t i = 0; i < space->operand_count; i++)
        swap(&pwj_space_strides(space, d)[i], &pwj_space_strides(space, d - 1)[i]);
}

static void drop_unit_dimensions(pwj_space *space) {
    int32_t rank = 0;
    for (int32_t d = 0; d < space->rank; d++)
        if (space->extents[d] != 1)
            move_dimension(space, rank++, d);
    space->rank = rank;
}

/* The first output decides, since scattered stores cost more than scattered loads. It is never
 * broadcast and does not overlap itself, so its strides give a total order. */
static void sort_dimensions(pwj_space *space) {
    for (int32_t next = 1; next < space->rank; next++)
        for (int32_t d = next; d > 0; d--) {
            if (llabs(pwj_space_stride(space, d, 0)) <= llabs(pwj_space_stride(space, d - 1, 0)))
                break;
            swap_with_outer(space, d);
        }
}

static bool continues(const pwj_space *space, int32_t outer, int32_t inner) {
    for (uint32_t i = 0; i < space->operand_count; i++) {
        int64_t span;
        if (__builtin_mul_overflow(pwj_space_stride(space, inner, i), space->extents[inner],
                                   &span) ||
            span != pwj_space_stride(space, outer, i))
            return false;
    }
    return true;
}

static void merge_dimensions(pwj_space *space) {
    int32_t last = 0;
    for (int32_t d = 1; d < space->rank; d++) {
        if (continues(space, last, d))
            space->extents[d] *= space->extents[last];
        else
            last++;
        move_dimension(space, last, d);
    }
    space->rank = last + 1;
}

void pwj_space_simplify(pwj_space *space) {
    drop_unit_dimensions(space);
    if (space->rank > 0) {
        sort_dimensions(space);
        merge_dimensions(space);
        return;
    }
    /* One element, which gets the dense plan. */
    space->rank = 1;
    space->extents[0] = 1;
    for (uint32_t i = 0; i < space->operand_count; i++)
        pwj_space_strides(space, 0)[i] = space->element_sizes[i];
}

/* ---- Plans ----------------------------------------------------------------------------------- */

void pwj_plan_choose(const pwj_space *space, pwj_execution execution, pwj_layout_key *layout) {
    layout->execution = (uint8_t)execution;
    if (execution == PWJ_EXECUTION_SIMT) {
        pwj_simt_plan_choose(space, layout);
        return;
    }
    layout->kind = 0;
    layout->simt = (pwj_simt_layout){0};
    layout->operand_count = (uint8_t)space->operand_count;
    const pwj_traversal traversal = pwj_traversal_choose(space);
    for (uint32_t i = 0; i < space->operand_count; i++)
        layout->accesses[i] = (uint8_t)pwj_traversal_access(&traversal, space, i);
}

void pwj_layout_key_generalize(const pwj_layout_key *layout, uint32_t position_count,
                               pwj_layout_key *general) {
    *general =
        (pwj_layout_key){.execution = layout->execution, .operand_count = layout->operand_count};
    if (layout->execution == PWJ_EXECUTION_SIMT) {
        pwj_simt_plan_general(layout->operand_count, general);
        return;
    }
    for (uint32_t i = 0; i < layout->operand_count; i++) {
        const bool is_staged_position =
            i >= layout->operand_count - position_count && layout->accesses[i] == PWJ_ACCESS_UNIT;
        general->accesses[i] = is_staged_position ? PWJ_ACCESS_UNIT : PWJ_ACCESS_STRIDED;
    }
}

static pwj_plan_kind vector_kind(const pwj_space *space, const pwj_layout_key *layout,
                                 const pwj_traversal *traversal) {
    if (traversal->order != PWJ_ORDER_ROWS)
        return traversal->order == PWJ_ORDER_TILES ? PWJ_PLAN_TILED : PWJ_PLAN_INTERLEAVED;
    unsigned used = 0;
    for (uint32_t i = 0; i < space->operand_count - space->position_count; i++)
        used |= 1U << layout->accesses[i];
    if (used & (1U << PWJ_ACCESS_STRIDED | 1U << PWJ_ACCESS_REVERSED))
        return PWJ_PLAN_STRIDED;
    if (used >= 1U << PWJ_ACCESS_STEP_2)
        return PWJ_PLAN_INTERLEAVED;
    return space->rank == 1 && used == 1U << PWJ_ACCESS_UNIT ? PWJ_PLAN_DENSE : PWJ_PLAN_ROWS;
}

void pwj_plan_print(pwj_buffer *text, const pwj_space *space, const pwj_layout_key *layout) {
    static const char *const kinds[] = {
        [PWJ_PLAN_DENSE] = "dense",     [PWJ_PLAN_ROWS] = "rows",
        [PWJ_PLAN_STRIDED] = "strided", [PWJ_PLAN_INTERLEAVED] = "interleaved",
        [PWJ_PLAN_TILED] = "tiled",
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
    const pwj_traversal traversal = pwj_traversal_choose(space);
    pwj_buffer_print(text, "plan: %s\nextents:", kinds[vector_kind(space, layout, &traversal)]);
    for (int32_t d = 0; d < space->rank; d++)
        pwj_buffer_print(text, " %" PRId64, space->extents[d]);
    pwj_buffer_print(text, "\n");
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const char *role = pwj_space_is_position(space, i) ? "position" : "input";
        pwj_buffer_print(text, "operand %" PRIu32 ": %s, %s, strides", i,
                         i < space->output_count ? "output" : role,
                         pwj_traversal_stages(&traversal, i) ? "staged"
                                                             : accesses[layout->accesses[i]]);
        for (int32_t d = 0; d < space->rank; d++)
            pwj_buffer_print(text, " %" PRId64, pwj_space_stride(space, d, i));
        pwj_buffer_print(text, "\n");
    }
}
