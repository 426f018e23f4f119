#include "base/memory.h"
#include "lowering/plan/loop_plan.h"
#include "tests/support/support.h"

#include <string.h>

/* One float32 output and one input, with strides in elements. */
#define SPACE(extents, output, input) \
    simplified(sizeof(extents) / sizeof(int64_t), extents, output, input)

static pwj_space *simplified(int32_t rank, const int64_t *extents, const int64_t *output,
                             const int64_t *input) {
    pwj_space *space = test_allocate(sizeof *space);
    space->rank = rank;
    space->operand_count = 2;
    space->output_count = 1;
    space->element_count = 1;
    space->element_sizes[0] = space->element_sizes[1] = 4;
    for (int32_t d = 0; d < rank; d++) {
        space->extents[d] = extents[d];
        space->element_count *= extents[d];
        pwj_space_strides(space, d)[0] = 4 * output[d];
        pwj_space_strides(space, d)[1] = 4 * input[d];
    }
    pwj_space_simplify(space);
    return space;
}

static pwj_loop_plan loops_of(const pwj_space *space) {
    pwj_loop_plan loops;
    memset(&loops, 0xff, sizeof loops);
    pwj_loop_plan_choose(space, NULL, PWJ_LOOPS_VECTOR, &loops);
    return loops;
}

static pwj_layout_key plan_of(const pwj_space *space) {
    return loops_of(space).layout;
}

static void expect_plan(const pwj_space *space, const char *heading, pwj_access input) {
    const pwj_loop_plan loops = loops_of(space);
    const pwj_layout_key layout = loops.layout;
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_loop_plan_print(&text, space, &loops);
    cr_expect(strncmp(text.bytes, heading, strlen(heading)) == 0, "%s", text.bytes);
    cr_expect_eq(layout.accesses[1], input, "%s", text.bytes);
    pwj_buffer_destroy(&text);
}

Test(plans, operands_that_are_dense_in_one_order_merge_to_one_dimension) {
    expect_plan(SPACE(DIMS(2, 1, 3, 40), DIMS(120, 7, 40, 1), DIMS(120, 0, 40, 1)),
                "plan: dense\nextents: 240\n", PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(2, 3, 40), DIMS(3, 1, 6), DIMS(3, 1, 6)), "plan: dense\nextents: 240\n",
                PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(1, 1), DIMS(0, 0), DIMS(9, 0)), "plan: dense\nextents: 1\n",
                PWJ_ACCESS_UNIT);
}

Test(plans, broadcasts_and_gaps_give_rows) {
    expect_plan(SPACE(DIMS(2, 3, 40), DIMS(120, 40, 1), DIMS(0, 0, 1)),
                "plan: rows\nextents: 6 40\n", PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(2, 3, 40), DIMS(120, 40, 1), DIMS(1, 0, 0)),
                "plan: rows\nextents: 2 120\n", PWJ_ACCESS_BROADCAST);
    expect_plan(SPACE(DIMS(6, 40), DIMS(40, 1), DIMS(80, 1)), "plan: rows\nextents: 6 40\n",
                PWJ_ACCESS_UNIT);
}

Test(plans, small_steps_and_short_rows_are_interleaved) {
    expect_plan(SPACE(DIMS(100), DIMS(1), DIMS(2)), "plan: interleaved", PWJ_ACCESS_STEP_2);
    expect_plan(SPACE(DIMS(3, 100), DIMS(100, 1), DIMS(1, 3)), "plan: interleaved",
                PWJ_ACCESS_STEP_3);
    expect_plan(SPACE(DIMS(100, 3), DIMS(3, 1), DIMS(4, 1)), "plan: interleaved", PWJ_ACCESS_UNIT);
}

Test(plans, many_pixels_are_interleaved_from_planes_by_the_code) {
    cr_expect_eq(plan_of(SPACE(DIMS(30000, 3), DIMS(3, 1), DIMS(1, 30000))).simt.planes, 3);
    cr_expect_eq(plan_of(SPACE(DIMS(300, 3), DIMS(3, 1), DIMS(1, 300))).simt.planes, 0);
    cr_expect_eq(plan_of(SPACE(DIMS(30000, 5), DIMS(5, 1), DIMS(1, 30000))).simt.planes, 0);
    cr_expect_eq(plan_of(SPACE(DIMS(30000, 3), DIMS(4, 1), DIMS(1, 30000))).simt.planes, 0);
}

Test(plans, many_ragged_rows_are_flattened_where_that_pays) {
    expect_plan(SPACE(DIMS(900, 50), DIMS(50, 1), DIMS(0, 1)), "plan: interleaved",
                PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(900, 64), DIMS(64, 1), DIMS(0, 1)), "plan: rows", PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(900, 999), DIMS(999, 1), DIMS(0, 1)), "plan: rows", PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(900, 33), DIMS(33, 1), DIMS(1, 0)), "plan: interleaved",
                PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(900, 50), DIMS(50, 1), DIMS(1, 0)), "plan: rows", PWJ_ACCESS_BROADCAST);
}

Test(plans, many_brief_rows_are_flattened_if_only_a_shared_one_is_staged) {
    expect_plan(SPACE(DIMS(900, 32), DIMS(32, 1), DIMS(0, 1)), "plan: interleaved",
                PWJ_ACCESS_UNIT);
    expect_plan(SPACE(DIMS(900, 32), DIMS(32, 1), DIMS(1, 0)), "plan: rows", PWJ_ACCESS_BROADCAST);
}

Test(plans, other_steps_are_strided) {
    expect_plan(SPACE(DIMS(100), DIMS(1), DIMS(5)), "plan: strided", PWJ_ACCESS_STRIDED);
    expect_plan(SPACE(DIMS(100), DIMS(1), DIMS(-1)), "plan: strided", PWJ_ACCESS_REVERSED);
    /* A wide store would overwrite the gaps. */
    cr_expect_eq(plan_of(SPACE(DIMS(100), DIMS(2), DIMS(1))).accesses[0], PWJ_ACCESS_STRIDED);
}

Test(plans, tiles_span_the_dimension_in_which_an_input_is_fastest) {
    const pwj_space *space = SPACE(DIMS(50, 7, 60), DIMS(420, 60, 1), DIMS(1, 50, 350));
    expect_plan(space, "plan: tiled\nextents: 50 7 60\n", PWJ_ACCESS_UNIT);
    const pwj_traversal traversal = pwj_traversal_choose(space);
    cr_expect_eq(traversal.row_dimension, 0);
    cr_expect_eq(traversal.staged, 1 << 1);
}

Test(plans, tiny_inner_dimensions_are_merged_into_one_row) {
    const pwj_space *space = SPACE(DIMS(5000, 3, 3), DIMS(9, 3, 1), DIMS(9, 1, 3));
    expect_plan(space, "plan: interleaved", PWJ_ACCESS_UNIT);
    const pwj_traversal traversal = pwj_traversal_choose(space);
    cr_expect_eq(traversal.order, PWJ_ORDER_MERGED);
    cr_expect_eq(traversal.row_dimension, 0);
    cr_expect_eq(traversal.staged, 1 << 1);
}

Test(plans, short_rows_in_permuted_order_are_read_in_order) {
    const pwj_space *space = SPACE(DIMS(12, 197, 64), DIMS(12608, 64, 1), DIMS(64, 768, 1));
    cr_expect_eq(pwj_traversal_choose(space).row_dimension, 0);
    space = SPACE(DIMS(12, 197, 640), DIMS(126080, 640, 1), DIMS(640, 7680, 1));
    cr_expect_eq(pwj_traversal_choose(space).row_dimension, 1);
}

Test(plans, layouts_that_the_host_stages_share_the_dense_code) {
    const pwj_layout_key dense = plan_of(SPACE(DIMS(7), DIMS(1), DIMS(1)));
    const pwj_layout_key others[] = {
        plan_of(SPACE(DIMS((int64_t)1 << 33), DIMS(1), DIMS(1))),
        plan_of(SPACE(DIMS(9, 64), DIMS(64, 1), DIMS(0, 1))),
        plan_of(SPACE(DIMS(9, 5), DIMS(5, 1), DIMS(0, 1))),
        plan_of(SPACE(DIMS(64, 64), DIMS(64, 1), DIMS(1, 64))),
    };
    for (size_t i = 0; i < TEST_COUNT(others); i++)
        cr_expect(memcmp(&dense, &others[i], pwj_layout_key_size(&dense)) == 0, "layout %zu", i);
}
