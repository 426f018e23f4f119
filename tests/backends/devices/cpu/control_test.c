/* Branches, loops and routines whose lanes disagree. */
#include "lowering/pipeline.h"
#include "tests/backends/devices/cpu/rig.h"

#include <string.h>

enum { LIMIT = 50, MOST_ELEMENTS = 200 };

static pwj_ref number(pwj_graph_builder *builder, int32_t value) {
    return pwj_graph_constant(builder, PWJ_INT32, (uint32_t)value);
}

/* Counts x down to 0 and returns the sum of the steps. It never ends for a negative x. */
static pwj_ref add_countdown(pwj_graph_builder *builder, pwj_ref x) {
    const pwj_ref zero = number(builder, 0), one = number(builder, 1);
    const pwj_ref loop = pwj_graph_add(builder, (pwj_node){.op = PWJ_OP_LOOP, .immediate = LIMIT});
    const pwj_ref left = PWJ_ADD(builder, PWJ_OP_CARRY, PWJ_INT32, loop, x);
    const pwj_ref sum = PWJ_ADD(builder, PWJ_OP_CARRY, PWJ_INT32, loop, zero);
    const pwj_ref goes_on = PWJ_ADD(builder, PWJ_OP_NE, PWJ_BOOL, left, zero);
    PWJ_ADD(builder, PWJ_OP_WHILE, PWJ_NO_DTYPE, loop, goes_on);
    const pwj_ref next_left = PWJ_ADD(builder, PWJ_OP_SUB, PWJ_INT32, left, one);
    const pwj_ref next_sum = PWJ_ADD(builder, PWJ_OP_ADD, PWJ_INT32, sum, left);
    PWJ_ADD(builder, PWJ_OP_NEXT, PWJ_NO_DTYPE, left, next_left);
    PWJ_ADD(builder, PWJ_OP_NEXT, PWJ_NO_DTYPE, sum, next_sum);
    PWJ_ADD(builder, PWJ_OP_END_LOOP, PWJ_NO_DTYPE, loop);
    return sum;
}

static pwj_ref call_countdown(rig *r, pwj_ref x) {
    static const pwj_dtype parameters[] = {PWJ_INT32};
    pwj_graph_builder builder;
    pwj_graph_start(&builder, &r->arena);
    const pwj_ref sum =
        add_countdown(&builder, pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, PWJ_INT32, 0));
    pwj_graph *routine = PWJ_NEW(&r->arena, pwj_graph, 1);
    *routine = pwj_graph_finish(&builder, &sum, 1);
    routine->parameters = parameters;
    routine->parameter_count = 1;
    pwj_graph_summarize(routine, NULL);
    r->program.routines = routine;
    r->program.routine_count = 1;
    return pwj_graph_result(&r->builder, pwj_graph_call(&r->builder, 0, &x, 1), PWJ_INT32, 0);
}

/* countdown(x) if x >= 0 else x */
static void build_guarded_countdown(rig *r, bool out_of_line) {
    pwj_graph_builder *builder = &r->builder;
    rig_open(r, "host", 1);
    const pwj_ref x = rig_input(r, PWJ_ROLE_INPUT, PWJ_INT32, 1);
    const pwj_ref safe = PWJ_ADD(builder, PWJ_OP_LE, PWJ_BOOL, number(builder, 0), x);
    const pwj_ref branch =
        pwj_graph_add(builder, (pwj_node){.op = PWJ_OP_IF,
                                          .flags = out_of_line ? PWJ_NODE_UNLIKELY : 0,
                                          .operands = {safe}});
    const pwj_ref sum = out_of_line ? call_countdown(r, x) : add_countdown(builder, x);
    PWJ_ADD(builder, PWJ_OP_END_IF, PWJ_NO_DTYPE, branch);
    const pwj_ref result = PWJ_ADD(builder, PWJ_OP_PHI, PWJ_INT32, branch, sum, x);
    rig_finish(r, &result, 1);
}

Test(control, a_loop_runs_only_for_the_lanes_that_reach_it) {
    for (int out_of_line = 0; out_of_line < 2; out_of_line++) {
        rig r;
        build_guarded_countdown(&r, out_of_line);
        test_random random = {7};
        for (int64_t count = 1; count <= MOST_ELEMENTS; count++) {
            int32_t x[MOST_ELEMENTS], y[MOST_ELEMENTS];
            const unsigned percent = count % 2 ? 3 : 70;
            for (int64_t i = 0; i < count; i++)
                x[i] = test_random_chance(&random, percent)
                           ? (int32_t)test_random_between(&random, 0, LIMIT)
                           : -1 - (int32_t)i;
            ASSERT_OK(rig_run(&r, rig_dense_space(&r, (void *[]){y, x}, count)));
            for (int64_t i = 0; i < count; i++)
                cr_assert_eq(y[i], x[i] < 0 ? x[i] : x[i] * (x[i] + 1) / 2);
        }
        rig_close(&r);
    }
}

/* Every real element becomes odd. An empty stage computes on 0, and would count down from -1. */
Test(control, a_loop_does_not_run_in_an_empty_stage) {
    for (int stages = 2; stages <= PWJ_MOST_STAGES; stages++) {
        rig r;
        pwj_graph_builder *builder = &r.builder;
        rig_open(&r, "host", 1);
        pwj_ref x = PWJ_ADD(builder, PWJ_OP_OR, PWJ_INT32,
                            rig_input(&r, PWJ_ROLE_INPUT, PWJ_INT32, 1), number(builder, 1));
        for (int i = 0; i < 16; i++)
            x = PWJ_ADD(builder, PWJ_OP_MUL, PWJ_INT32, x, x);
        const pwj_ref is_small = PWJ_ADD(builder, PWJ_OP_LE, PWJ_BOOL, x, number(builder, 1));
        const pwj_ref branch = pwj_graph_add(
            builder,
            (pwj_node){.op = PWJ_OP_IF, .flags = PWJ_NODE_UNLIKELY, .operands = {is_small}});
        const pwj_ref sum =
            call_countdown(&r, PWJ_ADD(builder, PWJ_OP_SUB, PWJ_INT32, x, number(builder, 1)));
        PWJ_ADD(builder, PWJ_OP_END_IF, PWJ_NO_DTYPE, branch);
        const pwj_ref result = PWJ_ADD(builder, PWJ_OP_PHI, PWJ_INT32, branch, sum, x);
        rig_finish(&r, &result, 1);
        r.program.stage_count = (uint8_t)stages;
        int32_t evens[MOST_ELEMENTS] = {0}, y[MOST_ELEMENTS];
        memset(y, 0x7f, sizeof y);
        ASSERT_OK(rig_run(&r, rig_dense_space(&r, (void *[]){y, evens}, MOST_ELEMENTS)));
        cr_expect_arr_eq(y, (int32_t[MOST_ELEMENTS]){0}, sizeof y);
        rig_close(&r);
    }
}

Test(control, one_round_past_the_limit_ends_the_launch) {
    for (int out_of_line = 0; out_of_line < 2; out_of_line++) {
        rig r;
        build_guarded_countdown(&r, out_of_line);
        int32_t x[MOST_ELEMENTS] = {[5] = LIMIT + 1}, y[MOST_ELEMENTS];
        memset(y, 0x7f, sizeof y);
        cr_expect_eq(rig_run(&r, rig_dense_space(&r, (void *[]){y, x}, MOST_ELEMENTS)),
                     PWJ_ERROR_ITERATIONS);
        cr_expect(strstr(pwj_error_message(), "max_iterations"));
        cr_expect_eq(y[MOST_ELEMENTS - 1], 0x7f7f7f7f, "the kernel went on after the failure");
        rig_close(&r);
    }
}

/* Counts down from 2 - position, which is negative in any lane past the third. */
Test(control, positions_past_the_end_keep_no_loop_running) {
    rig r;
    rig_open(&r, "host", 1);
    const pwj_ref position = rig_input(&r, PWJ_ROLE_POSITION, PWJ_INT64, 1);
    const pwj_ref narrowed = PWJ_ADD(&r.builder, PWJ_OP_CONVERT, PWJ_INT32, position);
    const pwj_ref start =
        PWJ_ADD(&r.builder, PWJ_OP_SUB, PWJ_INT32, number(&r.builder, 2), narrowed);
    const pwj_ref sum = add_countdown(&r.builder, start);
    rig_finish(&r, &sum, 1);
    int32_t y[3];
    ASSERT_OK(rig_run(&r, rig_dense_space(&r, (void *[]){y, NULL}, 3)));
    cr_expect_arr_eq(y, ((int32_t[]){3, 1, 0}), sizeof y);
    rig_close(&r);
}
