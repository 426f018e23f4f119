/* Each expansion against the primitive that it stands for. A graph of that one primitive is lowered
 * for a target that lacks it, and interpreted. PWJIT_TEST_SAMPLES sets how many inputs are tried.
 */
#include "base/memory.h"
#include "ir/evaluate.h"
#include "ir/graph_builder.h"
#include "ir/interpreter.h"
#include "ir/narrow.h"
#include "ir/word.h"
#include "lowering/passes/lower.h"
#include "tests/support/support.h"

#include <inttypes.h>
#include <math.h>

typedef struct expansion {
    pwj_op op;
    pwj_dtype from;
    pwj_dtype to;             /* default: the primitive's own result dtype */
    const uint64_t *constant; /* if given, the second operand is this at compile time */
    pwj_arena arena;
    pwj_lowered lowered;
    uint64_t *values;
} expansion;

static void lower_alone(void *argument) {
    expansion *e = argument;
    const pwj_kernel_options options = {.size = sizeof options};
    const char text[] = "def f(a, b, c):\n    return a\n";
    const pwj_type type = {e->from, PWJ_CATEGORY_TENSOR};
    const pwj_source *source = NULL;
    pwj_typed_kernel *kernel = NULL;
    ASSERT_OK(pwj_source_parse(&e->arena, text, strlen(text), &options, &source));
    ASSERT_OK(pwj_type_kernel(
        &e->arena,
        &(pwj_typing_request){.source = source, .inputs = (pwj_type[]){type, type, type}},
        &kernel));

    pwj_graph_builder builder;
    pwj_graph_start(&builder, &e->arena);
    pwj_node node = {.op = (uint8_t)e->op, .dtype = (uint8_t)e->to};
    for (unsigned i = 0; i < pwj_ops[e->op].arity; i++)
        node.operands[i] = i == 1 && e->constant
                               ? pwj_graph_constant(&builder, e->from, *e->constant)
                               : pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, e->from, i);
    const pwj_ref result = pwj_graph_add(&builder, node);
    const pwj_graph graph = pwj_graph_finish(&builder, &result, 1);
    pwj_typed_kernel alone = *kernel;
    alone.graph = &graph;
    alone.outputs[0] = e->to;

    pwj_capabilities capabilities = {0};
    capabilities.lacks[e->op] = PWJ_SET(e->from);
    const pwj_operand_type input = {.dtype = (uint8_t)e->from};
    const pwj_operand_type output = {.dtype = (uint8_t)e->to};
    ASSERT_OK(pwj_lower(&e->arena, &alone, (pwj_operand_type[]){input, input, input}, &output,
                        &capabilities, &e->lowered));
    const pwj_program *program = &e->lowered.program;
    e->values = PWJ_NEW(&e->arena, uint64_t,
                        pwj_frame_words(&program->body, program->routines, program->routine_count));
}

static void expand(expansion *e) {
    const uint8_t result = pwj_ops[e->op].result;
    if (!e->to)
        e->to = result == PWJ_RESULT_SAME ? e->from : (pwj_dtype)result;
    e->arena = (pwj_arena){.allocator = &pwj_system_allocator};
    ASSERT_OK(pwj_arena_run(&e->arena, lower_alone, e));
    const pwj_graph *body = &e->lowered.program.body;
    cr_assert(!body->has_loop);
    for (uint32_t i = 1; i < body->node_count; i++)
        cr_assert_neq(body->nodes[i].op, e->op, "%s was not expanded", pwj_ops[e->op].name);
}

static uint64_t run(const expansion *e, uint64_t a, uint64_t b, uint64_t c) {
    const pwj_program *program = &e->lowered.program;
    const uint64_t parameters[] = {[2] = a, [4] = b, [6] = c};
    const pwj_frame frame = {program->routines, parameters, NULL, e->values, NULL, NULL, NULL};
    pwj_interpret(&program->body, &frame);
    return e->values[program->body.results[0]];
}

/* The dtype that the result's bits are to be read as. */
static pwj_dtype meaning(const expansion *e) {
    const pwj_dtype narrow = pwj_narrow_dtypes[e->op];
    return narrow && e->from == PWJ_FLOAT32 ? narrow : e->to;
}

static void check(const expansion *e, uint64_t a, uint64_t b, uint64_t c) {
    const uint64_t expected = pwj_evaluate(e->op, e->from, e->to, a, b, c);
    const uint64_t actual = run(e, a, b, c);
    if (actual != expected && !test_same_element(meaning(e), &actual, &expected))
        cr_assert_fail("%s of %s %" PRIx64 ", %" PRIx64 ", %" PRIx64 " is %" PRIx64
                       ", not %" PRIx64,
                       pwj_ops[e->op].name, pwj_dtype_name(e->from), a, b, c, actual, expected);
}

static uint64_t sample_count(void) {
    return test_environment_number("PWJIT_TEST_SAMPLES", 10000);
}

/* Half of the floats are within a step of a number with few bits, where roundings go wrong. */
static uint64_t random_word(test_random *random, pwj_dtype dtype) {
    uint64_t word = 0;
    if (test_is_float(dtype) && test_random_chance(random, 50)) {
        const double few_bits = (double)test_random_between(random, -16, 16);
        word = pwj_word_of_real(dtype, ldexp(few_bits, (int)test_random_between(random, -5, 64)));
        return (word + (uint64_t)test_random_between(random, -1, 1)) & pwj_word_mask(dtype);
    }
    test_random_element(random, dtype, &word);
    return word;
}

static bool is_allowed(const expansion *e, uint64_t a, uint64_t b) {
    const bool overflows =
        test_is_signed(e->from) && a == pwj_word_sign_bit(e->from) && b == pwj_word_mask(e->from);
    return e->op != PWJ_OP_QUOTIENT || (b != 0 && !overflows);
}

/* On every input if there are 2^16 at most, and otherwise on a sample. */
static void compare(expansion e) {
    expand(&e);
    const unsigned width = pwj_dtype_bits(e.from);
    const bool exhaustive = width * pwj_ops[e.op].arity <= 16;
    const uint64_t count = exhaustive ? 1U << (width * pwj_ops[e.op].arity) : sample_count();
    test_random random = {e.op};
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t a = exhaustive ? i & pwj_word_mask(e.from) : random_word(&random, e.from);
        const uint64_t drawn = exhaustive ? i >> width : random_word(&random, e.from);
        const uint64_t b = e.constant ? *e.constant : drawn;
        if (is_allowed(&e, a, b))
            check(&e, a, b, random_word(&random, e.from));
    }
    pwj_arena_destroy(&e.arena);
}

Test(expansions, match_on_every_dtype) {
    static const pwj_op ops[] = {
        PWJ_OP_MINIMUM,       PWJ_OP_MAXIMUM, PWJ_OP_MUL_HIGH,
        PWJ_OP_COPYSIGN,      PWJ_OP_FLOOR,   PWJ_OP_CEIL,
        PWJ_OP_TRUNC,         PWJ_OP_RINT,    PWJ_OP_COUNT_ONES,
        PWJ_OP_LEADING_ZEROS, PWJ_OP_FMA,     PWJ_NARROW_OPS(PWJ_OP_ENUMERATOR)};
    for (size_t i = 0; i < TEST_COUNT(ops); i++)
        TEST_EACH_DTYPE(dtype) {
            if (pwj_dtype_in(dtype, pwj_ops[ops[i]].operands))
                compare((expansion){.op = ops[i], .from = dtype});
        }
}

Test(expansions, quotient_matches_up_to_32_bits) {
    TEST_EACH_DTYPE(dtype) {
        if (pwj_dtype_in(dtype, PWJ_INTEGER_SET) && pwj_dtype_bits(dtype) <= 32)
            compare((expansion){.op = PWJ_OP_QUOTIENT, .from = dtype});
    }
}

Test(expansions, saturate_matches_for_every_pair_of_dtypes) {
    TEST_EACH_DTYPE(to) {
        if (!pwj_dtype_in(to, PWJ_INTEGER_SET))
            continue;
        compare((expansion){.op = PWJ_OP_SATURATE, .from = PWJ_FLOAT32, .to = to});
        compare((expansion){.op = PWJ_OP_SATURATE, .from = PWJ_FLOAT64, .to = to});
    }
}

Test(expansions, extremes_match_beside_a_constant) {
    static const double bounds[] = {0.0, -0.0, 1, -448, INFINITY, -INFINITY, NAN};
    for (size_t i = 0; i < TEST_COUNT(bounds); i++)
        for (pwj_dtype dtype = PWJ_FLOAT32; dtype <= PWJ_FLOAT64; dtype++) {
            const uint64_t bound = pwj_word_of_real(dtype, bounds[i]);
            compare((expansion){.op = PWJ_OP_MINIMUM, .from = dtype, .constant = &bound});
            compare((expansion){.op = PWJ_OP_MAXIMUM, .from = dtype, .constant = &bound});
        }
}

/* Tries every narrow value, the tie above it, and the float32 on either side of that tie. */
static void compare_at_ties(pwj_op op, pwj_dtype narrow) {
    expansion e = {.op = op, .from = PWJ_FLOAT32};
    expand(&e);
    for (uint32_t code = 0; code < pwj_word_mask(narrow); code++) {
        const double value = pwj_narrow_decode(narrow, code);
        const double next = pwj_narrow_decode(narrow, code + 1);
        const double step =
            isfinite(next) ? next - value : value - pwj_narrow_decode(narrow, code - 1);
        const uint32_t tie = (uint32_t)pwj_word_of_real(PWJ_FLOAT32, value + (step / 2));
        check(&e, pwj_word_of_real(PWJ_FLOAT32, value), 0, 0);
        check(&e, tie - 1, 0, 0);
        check(&e, tie, 0, 0);
        check(&e, tie + 1, 0, 0);
    }
    pwj_arena_destroy(&e.arena);
}

Test(expansions, narrowing_matches_at_every_tie) {
    TEST_EACH_DTYPE(dtype) {
        if (test_is_float(dtype) && pwj_dtype_is_narrow(dtype))
            compare_at_ties(pwj_narrow_ops[dtype].narrowing, dtype);
    }
}

/* A number from 1 to 2, often with long runs of equal bits, times +-2^exponent. */
static uint64_t with_exponent(test_random *random, pwj_dtype dtype, int64_t exponent) {
    const int digits = pwj_dtypes[dtype].digits;
    double significand = test_random_uniform(random, 1, 2);
    if (test_random_chance(random, 70)) {
        significand = 1;
        for (uint64_t runs = test_random_below(random, 4); runs > 0; runs--)
            significand += ldexp(test_random_chance(random, 50) ? 1 : -1,
                                 -(int)test_random_between(random, 1, digits));
    }
    const double sign = test_random_chance(random, 50) ? 1 : -1;
    return pwj_word_of_real(dtype, ldexp(sign * significand, (int)exponent));
}

/* Products lie at the ends of the range or anywhere in it; addends cancel or barely overlap them.
 */
static void compare_hard_fmas(pwj_dtype dtype) {
    expansion e = {.op = PWJ_OP_FMA, .from = dtype};
    expand(&e);
    const int64_t digits = pwj_dtypes[dtype].digits;
    const int64_t top = 1 - pwj_float_lowest_exponent(dtype);
    test_random random = {dtype};
    for (uint64_t i = 10 * sample_count(); i > 0; i--) {
        const int64_t places[] = {test_random_between(&random, -top, top),
                                  test_random_between(&random, -top - (2 * digits), -top + 2),
                                  test_random_between(&random, -top - 3, -top + (3 * digits)),
                                  test_random_between(&random, top - 2, top + 2)};
        const int64_t product = TEST_PICK(&random, places);
        const int64_t first = (product / 2) + test_random_between(&random, -top / 2, top / 2);
        const uint64_t a = with_exponent(&random, dtype, first);
        const uint64_t b = with_exponent(&random, dtype, product - first);
        const uint64_t cancelling =
            pwj_evaluate(PWJ_OP_MUL, dtype, dtype, a, b, 0) ^ pwj_word_sign_bit(dtype);
        const int64_t gap = test_random_between(&random, -3 * digits, digits + 4);
        const uint64_t addends[] = {with_exponent(&random, dtype, product + gap),
                                    with_exponent(&random, dtype, product + gap), cancelling,
                                    cancelling ^ 1, random_word(&random, dtype)};
        check(&e, a, b, TEST_PICK(&random, addends));
    }
    pwj_arena_destroy(&e.arena);
}

Test(expansions, fma_rounds_once_in_hard_cases) {
    compare_hard_fmas(PWJ_FLOAT32);
    compare_hard_fmas(PWJ_FLOAT64);
}

Test(expansions, fast_primitives_keep_their_stated_errors) {
    static const struct {
        pwj_op op;
        double relative, absolute, limit;
    } bounds[] = {
        {PWJ_OP_FAST_DIV, 0, 0, INFINITY},         {PWJ_OP_FAST_SQRT, 0, 0, INFINITY},
        {PWJ_OP_FAST_RSQRT, 0x1p-22, 0, INFINITY}, {PWJ_OP_FAST_EXP2, 0x1p-22, 0x1p-126, INFINITY},
        {PWJ_OP_FAST_LOG2, 0x1p-21, 0, INFINITY},  {PWJ_OP_FAST_TANH, 0x1p-21, 0, INFINITY},
        {PWJ_OP_FAST_SIN, 0, 0x1p-21, 1000},       {PWJ_OP_FAST_COS, 0, 0x1p-21, 1000},
    };
    for (size_t i = 0; i < TEST_COUNT(bounds); i++) {
        expansion e = {.op = bounds[i].op, .from = PWJ_FLOAT32};
        expand(&e);
        test_random random = {i};
        for (uint64_t n = sample_count(); n > 0; n--) {
            const double spread = ldexp(test_random_uniform(&random, -1, 1), (int)(n % 11));
            const uint64_t a =
                n % 2 ? random_word(&random, e.from) : pwj_word_of_real(e.from, spread);
            const uint64_t b = random_word(&random, e.from);
            const float x = pwj_word_float(a);
            const float actual = pwj_word_float(run(&e, a, b, 0));
            const float exact = pwj_word_float(pwj_evaluate(e.op, e.from, e.to, a, b, 0));
            const double allowed = (bounds[i].relative * fabsf(exact)) + bounds[i].absolute;
            const bool close = isfinite(exact) && fabs((double)actual - exact) <= allowed;
            const bool beyond = isfinite(x) && fabsf(x) > bounds[i].limit;
            if (beyond ? !(fabsf(actual) <= 1)
                       : !close && !test_same_element(e.to, &actual, &exact))
                cr_assert_fail("%s(%a) is %a, not %a", pwj_ops[e.op].name, x, actual, exact);
        }
        pwj_arena_destroy(&e.arena);
    }
}
