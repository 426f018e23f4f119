/* Folding may change no bits: random graphs, folded as they are built, must compute what evaluating
 * each operation in turn computes. */
#include "base/memory.h"
#include "ir/evaluate.h"
#include "ir/graph_builder.h"
#include "ir/interpreter.h"
#include "ir/word.h"
#include "tests/support/element.h"
#include "tests/support/random.h"

#include <criterion/criterion.h>

enum { PARAMETERS = 12, STEPS = 60 };

static const pwj_dtype dtypes[] = {PWJ_BOOL,   PWJ_INT8,  PWJ_UINT8,   PWJ_UINT16, PWJ_INT32,
                                   PWJ_UINT32, PWJ_INT64, PWJ_FLOAT32, PWJ_FLOAT64};

typedef struct trial {
    pwj_arena arena;
    test_random random;
    pwj_graph_builder builder;
    uint32_t count;
    pwj_ref refs[PARAMETERS + 4 * STEPS];
    pwj_dtype dtypes[PARAMETERS + 4 * STEPS];
    uint64_t words[PARAMETERS + 4 * STEPS];
} trial;

static uint32_t record(trial *t, pwj_ref ref, pwj_dtype dtype, uint64_t word) {
    t->refs[t->count] = ref;
    t->dtypes[t->count] = dtype;
    t->words[t->count] = word;
    return t->count++;
}

/* Mostly the values that rules look for. */
static uint64_t random_word(trial *t, pwj_dtype dtype) {
    static const double reals[] = {0.0, -0.0, 1, -1, 2, 0.25, 3, 0x1p127, 0x1p-149};
    static const uint64_t integers[] = {0, 1, UINT64_MAX};
    uint64_t word = 0;
    if (test_random_chance(&t->random, 40))
        test_random_element(&t->random, dtype, &word);
    else if (pwj_dtype_in(dtype, PWJ_FLOAT_SET))
        word = pwj_word_of_real(dtype, TEST_PICK(&t->random, reals));
    else
        word = TEST_PICK(&t->random, integers);
    return word & pwj_word_mask(dtype);
}

/* A recent value of that dtype, or else a constant. */
static uint32_t pick(trial *t, pwj_dtype dtype) {
    for (uint32_t i = t->count; i--;)
        if (t->dtypes[i] == dtype && test_random_chance(&t->random, 35))
            return i;
    const uint64_t word = random_word(t, dtype);
    return record(t, pwj_graph_constant(&t->builder, dtype, word), dtype, word);
}

static bool is_nan(pwj_dtype dtype, uint64_t word) {
    return !pwj_evaluate(PWJ_OP_EQ, dtype, PWJ_BOOL, word, word, 0);
}

static void add_operation(trial *t) {
    static const pwj_op favoured[] = {PWJ_OP_SELECT, PWJ_OP_CONVERT, PWJ_OP_NOT,
                                      PWJ_OP_NEG,    PWJ_OP_BITCAST, PWJ_OP_NE};
    const pwj_op op = test_random_chance(&t->random, 50)
                          ? TEST_PICK(&t->random, favoured)
                          : (pwj_op)test_random_below(&t->random, PWJ_OP_FAST_MULTIPLY_ADD);
    const pwj_dtype from = TEST_PICK(&t->random, dtypes);
    const uint8_t result = pwj_ops[op].result;
    const pwj_dtype to = result == PWJ_RESULT_SAME    ? from
                         : result == PWJ_RESULT_GIVEN ? TEST_PICK(&t->random, dtypes)
                                                      : result;
    const bool to_integer = pwj_dtype_in(to, PWJ_INTEGER_SET);
    if (!pwj_dtype_in(from, pwj_ops[op].operands) ||
        (result == PWJ_RESULT_GIVEN && to == PWJ_BOOL) ||
        (op == PWJ_OP_BITCAST && pwj_dtype_size(from) != pwj_dtype_size(to)) ||
        (op == PWJ_OP_SATURATE && !to_integer) ||
        (op == PWJ_OP_CONVERT && to_integer && pwj_dtype_in(from, PWJ_FLOAT_SET)))
        return;

    pwj_node node = {.op = op, .dtype = to};
    uint64_t words[3] = {0};
    for (unsigned i = 0; i < pwj_ops[op].arity && i < 3; i++) {
        const uint32_t chosen = pick(t, op == PWJ_OP_SELECT && i == 0 ? PWJ_BOOL : from);
        node.operands[i] = t->refs[chosen];
        words[i] = t->words[chosen];
    }
    /* These would show a NaN's sign or payload, which folding may change. */
    const bool shows_bits =
        op == PWJ_OP_COPYSIGN || op == PWJ_OP_BITCAST || (to_integer && result != PWJ_RESULT_GIVEN);
    if (shows_bits && op != PWJ_OP_SELECT && (is_nan(from, words[0]) || is_nan(from, words[1])))
        return;
    const uint64_t word =
        pwj_evaluate(op, op == PWJ_OP_SELECT ? PWJ_BOOL : from, to, words[0], words[1], words[2]);
    record(t, pwj_graph_add(&t->builder, node), to, word);
}

static void run_trial(void *argument) {
    trial *t = argument;
    pwj_graph_start(&t->builder, &t->arena);
    for (uint64_t i = 0; i < PARAMETERS; i++) {
        const pwj_dtype dtype = dtypes[i % TEST_COUNT(dtypes)];
        record(t, pwj_graph_leaf(&t->builder, PWJ_OP_PARAMETER, dtype, i), dtype,
               random_word(t, dtype));
    }
    for (int i = 0; i < STEPS; i++)
        add_operation(t);
    const pwj_graph graph = pwj_graph_finish(&t->builder, t->refs, t->count);
    const pwj_frame frame = {.parameters = t->words,
                             .values = PWJ_NEW(&t->arena, uint64_t, graph.node_count)};
    pwj_interpret(&graph, &frame);
    for (uint32_t i = 0; i < t->count; i++) {
        const uint64_t got = frame.values[graph.results[i]];
        const pwj_dtype dtype = t->dtypes[i];
        if (graph.nodes[graph.results[i]].dtype != dtype ||
            (got != t->words[i] && !(is_nan(dtype, got) && is_nan(dtype, t->words[i]))))
            PWJ_RAISE(&t->arena, PWJ_ERROR_COMPILER, "value %u, a %s, differs", i,
                      pwj_ops[graph.nodes[graph.results[i]].op].name);
    }
}

Test(fold, folded_graphs_compute_the_same_bits) {
    for (uint64_t seed = 0; seed < 30000; seed++) {
        trial t = {.arena = {.allocator = &pwj_system_allocator}, .random = {seed}};
        if (pwj_arena_run(&t.arena, run_trial, &t) != PWJ_OK)
            cr_assert_fail("seed %d: %s", (int)seed, pwj_error_message());
        pwj_arena_destroy(&t.arena);
    }
}

static void share_and_forget(void *arena) {
    pwj_graph_builder builder;
    pwj_graph_start(&builder, arena);
    const pwj_ref x = pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, PWJ_FLOAT32, 0);
    const pwj_ref y = pwj_graph_leaf(&builder, PWJ_OP_PARAMETER, PWJ_FLOAT32, 1);
    const pwj_ref sum = PWJ_ADD(&builder, PWJ_OP_ADD, PWJ_FLOAT32, x, y);
    const pwj_ref less = PWJ_ADD(&builder, PWJ_OP_LT, PWJ_BOOL, x, y);
    const pwj_ref branch = PWJ_ADD(&builder, PWJ_OP_IF, PWJ_NO_DTYPE, less);
    cr_expect_eq(PWJ_ADD(&builder, PWJ_OP_ADD, PWJ_FLOAT32, y, x), sum);
    const pwj_ref inside = PWJ_ADD(&builder, PWJ_OP_MUL, PWJ_FLOAT32, x, y);
    PWJ_ADD(&builder, PWJ_OP_END_IF, PWJ_NO_DTYPE, branch);
    const pwj_ref outside = PWJ_ADD(&builder, PWJ_OP_MUL, PWJ_FLOAT32, x, y);
    cr_expect_neq(outside, inside);
    cr_expect_eq(pwj_graph_finish(&builder, &outside, 1).node_count, 4,
                 "the placeholder, x, y and their product");
}

Test(fold, nodes_are_shared_only_where_they_are_visible) {
    pwj_arena arena = {.allocator = &pwj_system_allocator};
    cr_expect_eq(pwj_arena_run(&arena, share_and_forget, &arena), PWJ_OK);
    pwj_arena_destroy(&arena);
}
