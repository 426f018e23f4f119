/* Which sweeps a kernel that reduces gets. */
#include "base/buffer.h"
#include "base/memory.h"
#include "lowering/passes/scheduler.h"
#include "tests/support/support.h"

#include <string.h>

static pwj_arena arena = {.allocator = &pwj_system_allocator};
static pwj_buffer summary = {.allocator = &pwj_system_allocator};

static void release_memory(void) {
    pwj_arena_destroy(&arena);
    pwj_buffer_destroy(&summary);
}

TestSuite(schedule, .fini = release_memory);

/* A shape is a word, in which each lower-case letter is an extent: "mn", "m1". */
static pwj_shape read_shape(const char *word) {
    pwj_shape shape = {.rank = (uint8_t)strcspn(word, " ")};
    for (unsigned d = 0; d < shape.rank; d++) {
        const char letter = word[shape.rank - 1 - d];
        shape.extents[d] = letter == '1'   ? PWJ_EXTENT_ONE
                           : letter == '0' ? PWJ_EXTENT_ZERO
                                           : (uint8_t)(PWJ_FIRST_SYMBOL + letter - 'a');
    }
    return shape;
}

/* Its long dimensions, with those that it reduces in brackets and '#' for runs. Then what it
 * writes, each with its phase: a term, partial sums, a rider, kept totals or an output. */
static void describe(const pwj_sweep *sweep) {
    static const char roles[] = {[PWJ_SWEEP_OUTPUT] = 'o',
                                 [PWJ_SWEEP_KEPT] = 'k',
                                 [PWJ_SWEEP_TERM] = 't',
                                 [PWJ_SWEEP_PARTIAL] = 'p',
                                 [PWJ_SWEEP_RIDER] = 'r'};
    for (unsigned d = sweep->shape.rank; d-- > 0;) {
        const int extent = sweep->shape.extents[d];
        const int letter = extent == PWJ_EXTENT_RUNS ? '#' : 'a' + extent - PWJ_FIRST_SYMBOL;
        if (extent != PWJ_EXTENT_ONE)
            pwj_buffer_print(&summary, sweep->reduced >> d & 1 ? "[%c]" : "%c", letter);
    }
    pwj_buffer_print(&summary, ":");
    for (const pwj_sweep_operand *o = sweep->operands; o < sweep->operands + sweep->output_count;
         o++)
        pwj_buffer_print(&summary, " %c%d", roles[o->role], o->phase);
}

static void run_scheduler(void *typed) {
    pwj_operand_type inputs[PWJ_MAX_OPERANDS];
    for (size_t i = 0; i < PWJ_MAX_OPERANDS; i++)
        inputs[i] = (pwj_operand_type){PWJ_FLOAT32, 0};
    const pwj_sweeps *sweeps = pwj_schedule(&arena, typed, inputs).sweeps;
    summary.size = 0;
    pwj_buffer_print(&summary, "%s", sweeps->count ? "" : "none");
    for (uint32_t i = 0; i < sweeps->count; i++) {
        pwj_buffer_print(&summary, "%s", i ? "; " : "");
        describe(&sweeps->items[i]);
    }
}

/* Every input is float32. `modes` has a letter for each group: whole, split or ride. */
static void expect_sweeps(const char *text, const char *shapes, const char *modes,
                          const char *expected) {
    const pwj_source *source;
    const pwj_kernel_options options = {.size = sizeof options};
    ASSERT_OK(pwj_source_parse(&arena, text, strlen(text), &options, &source));
    pwj_shape_class shape_class = {.reduces = true};
    pwj_type types[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < source->input_count; i++) {
        types[i] = (pwj_type){PWJ_FLOAT32, PWJ_CATEGORY_TENSOR};
        shape_class.inputs[i] = read_shape(shapes + (i > 0));
        shapes += shape_class.inputs[i].rank + (i > 0);
    }
    for (size_t i = 0; modes[i]; i++)
        shape_class.choices.modes[i] = modes[i] == 'w'   ? PWJ_MODE_WHOLE
                                       : modes[i] == 's' ? PWJ_MODE_SPLIT
                                                         : PWJ_MODE_RIDE;
    pwj_typed_kernel *typed;
    const pwj_typing_request request = {
        .source = source, .inputs = types, .shape_class = &shape_class};
    ASSERT_OK(pwj_type_kernel(&arena, &request, &typed));
    ASSERT_OK(pwj_arena_run(&arena, run_scheduler, typed));
    cr_expect_str_eq(summary.bytes, expected, "%s has the sweeps %s", text, summary.bytes);
}

Test(schedule, work_on_the_same_rows_is_one_sweep) {
    expect_sweeps("sum(x, -1)", "mn", "w", "m[n]: t0 o1");
    expect_sweeps("softmax(x, -1)", "mn", "w", "m[n]: t0 t1 o2");
    expect_sweeps("softmax(x, 1)", "kmn", "w", "k[m]n: t0 t1 o2");
    expect_sweeps("x * w / mean(x * x, -1, keepdim=True)", "mn n", "w", "m[n]: t0 o1");
    expect_sweeps("sum(x * w, -1) + b", "mn n m", "w", "m[n]: t0 o1");
}

Test(schedule, reductions_that_do_not_need_each_other_share_a_phase) {
    expect_sweeps("sum(x, -1), amax(x, -1)", "mn", "w", "m[n]: t0 t0 o1 o1");
    expect_sweeps("sum(x, -1) * sum(x, 1)", "mn", "w", "m[n]: t0 o1");
}

/* It may be an input too. */
Test(schedule, an_output_is_stored_after_the_last_read_of_its_row) {
    expect_sweeps("x + 1, softmax(x, -1)", "mn", "w", "m[n]: t0 t1 o2 o2");
}

Test(schedule, totals_that_are_read_along_another_dimension_are_kept) {
    expect_sweeps("x - sum(x, -1)", "nn", "w", "n[n]: t0 k1; nn: o0");
    expect_sweeps("sum(logsumexp(x, -1) - y)", "mn m", "ww", "m[n]: t0 t1 k2 k2; [m]: t0 o1");
    expect_sweeps("sum(w, -1, keepdim=True) * x", "mk mn", "w", "m[k]: t0 k1; mn: o0");
}

Test(schedule, split_rows_are_joined_by_a_second_sweep) {
    expect_sweeps("sum(x)", "mn", "s", "[m][n]: p0; [#]: t0 o1");
    expect_sweeps("x / sum(x)", "n", "s", "[n]: p0; [#]: t0 k1; n: o0");
    expect_sweeps("sum(x, 0), amax(x, 0)", "mn", "s", "[m]n: p0 p0; [#]n: t0 t0 o1 o1");
}

Test(schedule, a_column_sum_rides_on_row_work_wherever_it_is_written) {
    const char *const expected = "m[n]: t0 r1 o1; [#]n: t0 o1";
    expect_sweeps("x - sum(x, 1, keepdim=True), sum(x, 0)", "mn", "wr", expected);
    expect_sweeps("sum(x, 0), x - sum(x, 1, keepdim=True)", "mn", "rw", expected);
}

Test(schedule, a_column_sum_that_the_row_work_needs_cannot_ride_on_it) {
    expect_sweeps("sum(x - sum(x, 0), 1)", "mn", "rw", "[m]n: p0; [#]n: t0 k1; m[n]: t0 o1");
}

Test(schedule, a_dimension_of_one_element_or_none_needs_no_reduction) {
    expect_sweeps("sum(w, -1, keepdim=True) * x", "m1 mn", "", "mn: o0");
    expect_sweeps("sum(x, 0)", "0n", "", "n: o0");
    expect_sweeps("sum(x, 1)", "0n", "", "none");
}

Test(schedule, a_reduction_that_no_output_needs_is_dropped) {
    expect_sweeps("(sum(x, 0), sum(x, 1))[1]", "mn", "w", "m[n]: t0 o1");
}
