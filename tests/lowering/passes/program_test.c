/* What lowering leaves for a compiler, counted in the program that it makes. */
#include "base/memory.h"
#include "lowering/passes/lower.h"
#include "tests/support/support.h"

#include <string.h>

static pwj_arena arena = {.allocator = &pwj_system_allocator};
static pwj_kernel_options options = {.size = sizeof options};
static pwj_capabilities capabilities = {.branch_cost = 8};

static void free_arena(void) {
    pwj_arena_destroy(&arena);
}

TestSuite(program, .fini = free_arena);

/* Every input is a tensor of that dtype, but one named `s`, which is a weak float. */
static pwj_program lower(const char *text, pwj_dtype dtype) {
    const pwj_source *source;
    ASSERT_OK(pwj_source_parse(&arena, text, strlen(text), &options, &source));
    pwj_type types[PWJ_MAX_OPERANDS];
    pwj_operand_type inputs[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < source->input_count; i++) {
        const bool is_scalar = strcmp(source->inputs[i].name, "s") == 0;
        types[i] = is_scalar ? (pwj_type){PWJ_FLOAT64, PWJ_CATEGORY_WEAK}
                             : (pwj_type){dtype, PWJ_CATEGORY_TENSOR};
        inputs[i] =
            (pwj_operand_type){types[i].dtype, is_scalar ? PWJ_VIEW_WEAK | PWJ_OPERAND_SCALAR : 0};
    }
    pwj_typed_kernel *typed;
    ASSERT_OK(
        pwj_type_kernel(&arena, &(pwj_typing_request){.source = source, .inputs = types}, &typed));
    pwj_operand_type outputs[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < typed->output_count; i++)
        outputs[i] = (pwj_operand_type){typed->outputs[i], 0};
    pwj_lowered lowered;
    ASSERT_OK(pwj_lower(&arena, typed, inputs, outputs, &capabilities, &lowered));
    return lowered.program;
}

static int count(pwj_program program, pwj_op op) {
    int found = 0;
    for (pwj_ref ref = 1; ref < program.body.node_count; ref++)
        found += program.body.nodes[ref].op == op;
    return found;
}

Test(program, a_scalar_divisor_is_inverted_on_the_host) {
    capabilities.inverted_divisors = PWJ_SET(PWJ_UINT32);
    cr_expect_eq(count(lower("a // int32(s)", PWJ_INT32), PWJ_OP_QUOTIENT), 0);
    cr_expect_eq(count(lower("a // b", PWJ_INT32), PWJ_OP_QUOTIENT), 1);
    cr_expect_eq(count(lower("a // int64(s)", PWJ_INT64), PWJ_OP_QUOTIENT), 1);
}

Test(program, a_part_that_is_not_used_is_not_computed) {
    cr_expect_eq(count(lower("a * b", PWJ_COMPLEX64), PWJ_OP_MUL), 4);
    cr_expect_eq(count(lower("(a * b).real", PWJ_COMPLEX64), PWJ_OP_MUL), 2);
    cr_expect_eq(count(lower("(a + b).imag", PWJ_COMPLEX64), PWJ_OP_PARAMETER), 2);
}

Test(program, work_on_scalars_leaves_the_body) {
    const pwj_program program = lower("x * (1 - exp(s * s))", PWJ_FLOAT32);
    cr_expect_eq(program.uniform_count, 1);
    cr_expect_eq(program.body.size, 1);
    cr_expect_eq(lower("x * sin(s)", PWJ_FLOAT32).routine_count, 0);
}

TestEachBackend(scalars, more_derived_values_than_uniforms) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    for (int i = 1; i <= PWJ_MAX_UNIFORMS + 44; i++)
        pwj_buffer_print(&text, "+ x * (s + %d)", i);
    EXPECT_VALUES(on, text.bytes, "int32[1, 2] 1", "int32[45450, 90900]");
    pwj_buffer_destroy(&text);
}

Test(program, narrow_values_are_converted_only_to_be_computed_with) {
    const pwj_program chain = lower("(a + b) * a - b", PWJ_FLOAT16);
    cr_expect(count(chain, PWJ_OP_FROM_FLOAT16) == 2 && count(chain, PWJ_OP_TO_FLOAT16) == 1);
    cr_expect_eq(lower("a", PWJ_BFLOAT16).body.size, 0);
    cr_expect_eq(count(lower("where(s > 0, a, b)", PWJ_BFLOAT16), PWJ_OP_FROM_BFLOAT16), 0);
}

Test(program, only_dear_and_rare_branches_are_kept) {
    cr_expect_eq(count(lower("x + 1 if x > 0 else x * x", PWJ_FLOAT32), PWJ_OP_IF), 0);
    cr_expect_eq(count(lower("x / y / y / y if x > 0 else x", PWJ_FLOAT32), PWJ_OP_IF), 1);
    cr_expect_eq(
        count(lower("x + 1 if unlikely(x > 0) else x / y / y / y", PWJ_FLOAT32), PWJ_OP_IF), 1);
    cr_expect_eq(count(lower("def f(x, y):\n if unlikely(x > 0): return -x\n return x / y / y / y",
                             PWJ_FLOAT32),
                       PWJ_OP_IF),
                 1);
}

Test(program, a_rare_path_is_emitted_once) {
    const pwj_program one = lower("sin(a)", PWJ_FLOAT32);
    const pwj_program three = lower("sin(a) + sin(b) + sin(c)", PWJ_FLOAT32);
    cr_expect_gt(one.routine_count, 0);
    cr_expect_eq(three.routine_count, one.routine_count);
    cr_expect_eq(count(three, PWJ_OP_CALL), 3 * count(one, PWJ_OP_CALL));
}

Test(program, short_loops_are_unrolled) {
    cr_expect_eq(
        lower("def f(x):\n for i in range(5): x = x * x\n return x", PWJ_FLOAT32).body.size, 5);
    cr_expect_eq(count(lower("def f(x):\n for i in range(500): x = x * x\n return x", PWJ_FLOAT32),
                       PWJ_OP_LOOP),
                 1);
}

Test(program, only_fast_math_fuses) {
    static const pwj_dtype dtypes[] = {PWJ_BFLOAT16, PWJ_FLOAT32, PWJ_FLOAT64};
    for (size_t i = 0; i < PWJ_COUNT(dtypes); i++) {
        options.math = PWJ_MATH_PRECISE;
        cr_expect_eq(count(lower("a * b + c, c - a * a", dtypes[i]), PWJ_OP_MUL), 2);
        options.math = PWJ_MATH_FAST;
        cr_expect_eq(count(lower("a * b + c, c - a * a", dtypes[i]), PWJ_OP_FAST_MULTIPLY_ADD), 2);
        cr_expect_eq(count(lower("add(a * b, c), np.subtract(c, a * a)", dtypes[i]),
                           PWJ_OP_FAST_MULTIPLY_ADD),
                     2);
    }
}

TestEachBackend(fusing, keeps_the_signs) {
    on->options.math = PWJ_MATH_FAST;
    EXPECT_VALUES(on, "a * b + c, c + a * a, a * b - c, c - a * b",
                  "float32[2] float32[3] float32[10]",
                  "float32[16] float32[14] float32[-4] float32[4]");
}

Test(program, what_the_target_lacks_is_expanded) {
    cr_expect_eq(count(lower("floor(x)", PWJ_FLOAT32), PWJ_OP_FLOOR), 1);
    capabilities.lacks[PWJ_OP_FLOOR] = PWJ_SET(PWJ_FLOAT32);
    cr_expect_eq(count(lower("floor(x)", PWJ_FLOAT32), PWJ_OP_FLOOR), 0);
    cr_expect_eq(count(lower("floor(x)", PWJ_FLOAT64), PWJ_OP_FLOOR), 1);
}
