#include "tests/support/support.h"

#include <math.h>

typedef struct block {
    uint32_t words[4];
} block;

static block philox(block counter, uint64_t seed) {
    uint32_t key[] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    for (int round = 0; round < 10; round++) {
        const uint32_t *c = counter.words;
        const uint64_t first = c[0] * (uint64_t)0xD2511F53;
        const uint64_t second = c[2] * (uint64_t)0xCD9E8D57;
        counter = (block){{(uint32_t)(second >> 32) ^ c[1] ^ key[0], (uint32_t)second,
                           (uint32_t)(first >> 32) ^ c[3] ^ key[1], (uint32_t)first}};
        key[0] += 0x9E3779B9;
        key[1] += 0xBB67AE85;
    }
    return counter;
}

/* The known-answer vectors of Philox4x32-10, as its authors publish them with Random123. */
Test(random, the_reference_gives_the_known_answers) {
    static const struct {
        block counter;
        uint64_t seed;
        block answer;
    } known[] = {
        {{{0}}, 0, {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}},
        {{{~0U, ~0U, ~0U, ~0U}}, UINT64_MAX, {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}}},
        {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
         0x299f31d0a4093822,
         {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}},
    };
    for (size_t i = 0; i < TEST_COUNT(known); i++)
        cr_expect_arr_eq(philox(known[i].counter, known[i].seed).words, known[i].answer.words,
                         sizeof(block));
}

TestEachBackend(random, randbits_gives_the_known_answers) {
    on->exact_length = true;
    const char *kernel = "randbits(seed, offset, stream)";
    EXPECT_VALUES(on, kernel, "0 uint64[0] 0", "uint32[#6627e8d5]");
    EXPECT_VALUES(on, kernel, "-1 int64[-1] -1", "uint32[#408f276d]");
    EXPECT_VALUES(on, kernel,
                  "uint64[#299f31d0a4093822] uint64[#85a308d3243f6a88] uint64[#0370734413198a2e]",
                  "uint32[#d16cfe09]");
    EXPECT_REFUSAL(on, "rand(x, 0)", "float32[1]", PWJ_ERROR_TYPE, "must be an integer");
    EXPECT_REFUSAL(on, "dropout(x, 1.5, 0, 0)", "float32[1]", PWJ_ERROR_TYPE, "from 0 to 1");
}

enum { SEED = 7, STREAM = 3, ROWS = 5, COLUMNS = 37 };
static const uint64_t OFFSET = 4294967200; /* the counter carries within the tensor */

static void expect_draws(const pwj_view draws[4], int64_t element, uint64_t position) {
    const uint64_t count = OFFSET + position;
    const block drawn = philox((block){{(uint32_t)count, (uint32_t)(count >> 32), STREAM}}, SEED);
    const double uniform = ldexp(drawn.words[0] >> 8, -24);
    const double radius = sqrt(-2 * log(ldexp((float)((drawn.words[2] >> 1) | 1), -31)));
    const double normal = radius * cos(acos(-1) * ldexp(drawn.words[3] >> 8, -23));
    cr_assert_eq(test_get(&draws[0], element), drawn.words[0]);
    cr_assert_eq(test_get(&draws[1], element), uniform);
    cr_assert_float_eq(test_get(&draws[2], element), normal, 2e-6);
    cr_assert_eq(test_get(&draws[3], element), uniform < 0.75 ? 0 : 12);
}

/* Draws into outputs that cover the columns from `first` on, laid out row-major or transposed. */
static void draw_columns(test_runner *on, int64_t first, bool transposed) {
    const int64_t columns = COLUMNS - first;
    const int64_t strides[] = {4, (int64_t)4 * ROWS};
    pwj_view draws[4];
    for (size_t i = 0; i < TEST_COUNT(draws); i++) {
        draws[i] = TENSOR(i == 0 ? PWJ_UINT32 : PWJ_FLOAT32, ROWS, columns);
        draws[i].strides = transposed ? strides : NULL;
    }
    const int64_t shape[] = {ROWS, COLUMNS};
    const int64_t origin[] = {0, first};
    on->call.global_shape = first ? shape : NULL;
    on->call.origin = first ? origin : NULL;
    ASSERT_OK(test_run(on,
                       "randbits(s, o, t), rand(s, o, t), randn(s, o, t), dropout(x, p, s, o, t)",
                       VIEWS(test_operand("7"), test_operand("4294967200"), test_operand("3"),
                             test_operand("float32[3]"), test_operand("0.75")),
                       draws, TEST_COUNT(draws)));
    on->call.global_shape = on->call.origin = NULL;
    for (int64_t i = 0; i < ROWS * columns; i++)
        expect_draws(draws, i, (uint64_t)((i / columns * COLUMNS) + first + (i % columns)));
}

TestEachBackend(random, draws_follow_the_row_major_position_alone) {
    draw_columns(on, 0, false);
    draw_columns(on, 0, true);
    draw_columns(on, 11, false);
}

TestEachBackend(random, dropout_keeps_all_or_nothing_at_the_ends) {
    EXPECT_VALUES(on, "dropout(x, p, 1, 2)", "bfloat16[3, -inf] 0.0", "bfloat16[3, -inf]");
    EXPECT_VALUES(on, "dropout(x, p, 1, 2)", "bfloat16[3, -inf] 1.0", "bfloat16[0, 0]");
}

TestOnCpu(random, draws_have_their_distributions_and_are_uncorrelated) {
    enum { COUNT = 1 << 18 };
    static const struct {
        const char *statistic;
        double mean, deviation;
    } moments[] = {
        {"rand(s, 0)", 0.5, 0.29},
        {"randn(s, 0)", 0, 1},
        {"square(randn(s, 0))", 1, 1.42},
        {"float32(randn(s, 0) > 2)", 0.02275, 0.15},
        {"randn(s, 0) * randn(s, 0, stream=1)", 0, 1},
        {"randn(s, 0) * randn(s, 1)", 0, 1},
        {"square(randn(s, 0)) * rand(s, 0)", 0.5, 0.87},
    };
    const pwj_view samples = TENSOR(PWJ_FLOAT32, COUNT);
    for (size_t i = 0; i < TEST_COUNT(moments); i++) {
        ASSERT_OK(test_run(on, moments[i].statistic, VIEWS(test_operand("42")), VIEWS(samples)));
        double sum = 0;
        for (int64_t n = 0; n < COUNT; n++)
            sum += test_get(&samples, n);
        cr_expect_float_eq(sum / COUNT, moments[i].mean, 4 * moments[i].deviation / sqrt(COUNT),
                           "the mean of %s is %g", moments[i].statistic, sum / COUNT);
    }
}
