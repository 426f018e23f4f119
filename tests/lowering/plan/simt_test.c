/* Which plan common layouts get, and the arithmetic of launches too large to run here. */
#include "base/memory.h"
#include "lowering/plan/simt/launch.h"
#include "tests/support/support.h"

typedef struct layout {
    uint8_t size;
    uint64_t base;
    int64_t strides[3]; /* in elements */
} layout;

static pwj_space space;
static uint64_t bases[PWJ_MAX_OPERANDS];
static pwj_layout_key key;

/* The first operand is the one output. A shape ends at its first 0, as the operands do. */
static void choose(const int64_t extents[3], const layout *operands) {
    space = (pwj_space){.output_count = 1, .element_count = 1};
    while (operands[space.operand_count].size)
        space.operand_count++;
    for (int32_t d = 0; d < 3 && extents[d]; d = ++space.rank) {
        space.element_count *= space.extents[d] = extents[d];
        for (uint32_t i = 0; i < space.operand_count; i++) {
            bases[i] = operands[i].base;
            space.element_sizes[i] = operands[i].size;
            pwj_space_strides(&space, d)[i] = operands[i].strides[d] * operands[i].size;
        }
    }
    pwj_simt_plan_choose(&space, bases, true, &key);
}

#define SHAPE(...) ((const int64_t[3]){__VA_ARGS__})
#define CHOOSE(shape, ...) choose(shape, (const layout[]){__VA_ARGS__, {0}})

static void expect_plan(pwj_loop_kind kind, unsigned width, const char *inputs) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_simt_plan_print(&text, &key);
    cr_expect(key.kind == kind && key.simt.width == width && strstr(text.bytes, inputs), "%s",
              text.bytes);
    pwj_buffer_destroy(&text);
}

Test(simt_plan, the_widest_operand_gets_16_bytes) {
    CHOOSE(SHAPE(1001), {4, 0, {1}}, {4, 64, {1}});
    expect_plan(PWJ_LOOP_DENSE, 4, "1: unit, linear\n");
    CHOOSE(SHAPE(7, 64), {2, 0, {64, 1}}, {1, 0, {64, 1}}, {4, 0, {1, 0}});
    expect_plan(PWJ_LOOP_ROWS, 8, "2: broadcast\n");
}

Test(simt_plan, misalignment_keeps_the_stores_wide) {
    CHOOSE(SHAPE(1001), {2, 0, {1}}, {2, 66, {1}});
    expect_plan(PWJ_LOOP_DENSE, 8, "1: unit, linear, unaligned\n");
    CHOOSE(SHAPE(1001), {2, 2, {1}}, {2, 66, {1}});
    expect_plan(PWJ_LOOP_DENSE, 8, "1: unit, linear\n");
    cr_expect_eq(pwj_simt_head(&space, bases, 8), 7);
    CHOOSE(SHAPE(9, 1001), {2, 0, {1001, 1}}, {2, 0, {1001, 1}}, {2, 0, {0, 1}});
    expect_plan(PWJ_LOOP_ROWS, 8, "1: unit, linear\noperand 2: unit, unaligned\n");
    cr_expect(key.simt.has_seams);
    CHOOSE(SHAPE(9, 101), {2, 0, {101, 1}}, {2, 0, {101, 1}}, {2, 0, {0, 1}});
    expect_plan(PWJ_LOOP_STRIDED, 8, "1: unit, linear\noperand 2: strided\n");
    CHOOSE(SHAPE(64, 49), {2, 0, {49, 1}}, {2, 0, {1, 0}});
    expect_plan(PWJ_LOOP_STRIDED, 8, "1: broadcast\n");
}

Test(simt_plan, many_shifted_views_halve_the_chunk) {
    CHOOSE(SHAPE(1001), {4, 0, {1}}, {4, 68, {1}}, {4, 76, {1}});
    expect_plan(PWJ_LOOP_DENSE, 4, "2: unit, linear, unaligned\n");
    CHOOSE(SHAPE(1001), {4, 0, {1}}, {4, 68, {1}}, {4, 76, {1}}, {4, 72, {1}});
    expect_plan(PWJ_LOOP_DENSE, 2, "3: unit, linear\n");
}

Test(simt_plan, only_linear_inputs_of_a_costly_program_are_prefetched) {
    const pwj_node nodes[] = {
        {0}, {.op = PWJ_OP_PARAMETER, .immediate = 2}, {.op = PWJ_OP_PARAMETER, .immediate = 4}};
    const pwj_program_operand output = {PWJ_ROLE_OUTPUT, PWJ_FLOAT32, 1, 0},
                              input = {PWJ_ROLE_INPUT, PWJ_FLOAT32, 1, 0};
    pwj_program program = {.body = {.nodes = nodes, .node_count = TEST_COUNT(nodes)},
                           .operands = {output, input, input, input},
                           .operand_count = 4,
                           .output_count = 1,
                           .cost = 5};
    /* A matrix, a bias, and a matrix that is never read. */
    CHOOSE(SHAPE(64, 64), {4, 0, {64, 1}}, {4, 0, {64, 1}}, {4, 0, {0, 1}}, {4, 0, {64, 1}});
    const pwj_simt_schedule schedule = pwj_simt_schedule_choose(&program, &key);
    cr_expect_eq(schedule.chunks, 2);
    cr_expect_eq(pwj_simt_prefetch_choose(&program, &key, &schedule).operands, 0);
    program.cost = 50;
    cr_expect_eq(pwj_simt_prefetch_choose(&program, &key, &schedule).operands, 1 << 1);
}

Test(simt_plan, only_a_whole_group_is_loaded_with_its_gaps) {
    CHOOSE(SHAPE(512), {2, 0, {1}}, {2, 66, {2}}, {2, 64, {2}});
    expect_plan(PWJ_LOOP_DENSE, 4, "1: grouped\noperand 2: grouped\n");
    CHOOSE(SHAPE(512), {2, 0, {1}}, {2, 64, {2}});
    expect_plan(PWJ_LOOP_DENSE, 8, "1: strided\n");
}

Test(simt_plan, channels_are_interleaved_and_transposes_tiled) {
    CHOOSE(SHAPE(5, 3, 64), {2, 0, {192, 64, 1}}, {1, 0, {192, 1, 3}}, {4, 0, {0, 1, 0}});
    expect_plan(PWJ_LOOP_INTERLEAVED, 8, "1: packed, linear\n");
    CHOOSE(SHAPE(4096, 3), {1, 0, {3, 1}}, {1, 0, {1, 4096}});
    expect_plan(PWJ_LOOP_INTERLEAVED, 16, "0: packed, linear\n");
    CHOOSE(SHAPE(100, 200), {4, 0, {200, 1}}, {4, 0, {1, 100}});
    expect_plan(PWJ_LOOP_TILED, 4, "1: staged\n");
    cr_expect_eq(key.simt.staged_width, 4);
}

Test(simt_plan, a_few_planes_are_gathered_and_thin_tiles_take_short_chunks) {
    CHOOSE(SHAPE(4096, 5), {4, 0, {5, 1}}, {4, 0, {1, 4096}});
    expect_plan(PWJ_LOOP_STRIDED, 4, "1: strided\n");
    CHOOSE(SHAPE(4096, 21), {1, 0, {21, 1}}, {1, 0, {1, 4096}});
    expect_plan(PWJ_LOOP_TILED, 16, "flat\n");
    CHOOSE(SHAPE(4096, 21), {1, 0, {22, 1}}, {1, 0, {1, 4096}});
    expect_plan(PWJ_LOOP_TILED, 1, "1: staged\n");
    CHOOSE(SHAPE(4096, 16), {1, 0, {16, 1}}, {1, 0, {1, 4096}});
    expect_plan(PWJ_LOOP_TILED, 16, "1: staged\n");
    cr_expect_eq(key.simt.staged_width, 4);
}

Test(simt_plan, indices_widen_only_when_they_must) {
    CHOOSE(SHAPE(INT32_MAX), {8, 0, {1}});
    cr_expect_eq(key.simt.index_bytes, 4);
    CHOOSE(SHAPE(1LL << 31), {1, 0, {1}});
    cr_expect_eq(key.simt.index_bytes, 8);
    CHOOSE(SHAPE(3), {1, 0, {1}}, {4, 0, {1 << 29}});
    cr_expect_eq(key.simt.index_bytes, 8);
}

static uint64_t index_word(const uint64_t *words, uint32_t index) {
    uint64_t word = 0;
    memcpy(&word, (const char *)words + (size_t)index * key.simt.index_bytes, key.simt.index_bytes);
    return word;
}

Test(simt_plan, multipliers_divide_exactly_up_to_the_largest_index) {
    __extension__ typedef unsigned __int128 uint128;
    const pwj_simt_schedule schedule = {.threads = 128, .width = 1, .chunks = 1, .rounds = 1};
    test_random random = {1};
    for (int round = 0; round < 4000; round++) {
        const int64_t near = 1LL << test_random_between(&random, 2, 56);
        const int64_t extent = near + (round % 2 ? test_random_between(&random, -2, 2)
                                                 : test_random_between(&random, 0, near));
        CHOOSE(SHAPE(2, extent), {1, 0, {extent + 1, 1}});
        uint64_t arguments[32];
        pwj_simt_pack_indices(
            &(pwj_simt_call){
                .space = &space, .bases = bases, .layout = &key, .schedule = &schedule},
            arguments);
        const uint32_t record = pwj_simt_record(&key, 1);
        const uint64_t multiplier = index_word(arguments, record + PWJ_SIMT_MULTIPLIER);
        const uint64_t shift = index_word(arguments, record + PWJ_SIMT_SHIFT);
        const unsigned bits = 8U * key.simt.index_bytes;
        const uint64_t top = (1ULL << (bits - 1)) - 1;
        const uint64_t divisor = (uint64_t)extent;
        const uint64_t numbers[] = {divisor - 1, divisor, top, top - top % divisor,
                                    top - top % divisor - 1};
        for (size_t i = 0; i < TEST_COUNT(numbers); i++) {
            const uint64_t high = (uint64_t)((uint128)numbers[i] * multiplier >> bits);
            if ((high + numbers[i]) >> shift != numbers[i] / divisor)
                cr_assert_fail("%llu / %lld", (unsigned long long)numbers[i], (long long)extent);
        }
    }
}
