#include "lowering/layout/overlap.h"
#include "tests/support/support.h"

#include <string.h>

enum { MIDDLE = 1024 };

static pwj_space space = {.operand_count = 2};
static uint64_t bases[2];

static void set_extents(int32_t rank, const int64_t *extents) {
    space.rank = rank;
    memcpy(space.extents, extents, (size_t)rank * sizeof *extents);
}

static void set_operand(uint32_t operand, int64_t base, uint8_t size, const int64_t *strides) {
    bases[operand] = (uint64_t)base;
    space.element_sizes[operand] = size;
    for (int32_t d = 0; d < space.rank; d++)
        pwj_space_strides(&space, d)[operand] = strides[d];
}

/* Counts the elements that hold each byte. */
static void mark(uint32_t operand, int32_t dimension, int64_t address, uint16_t *counts) {
    if (dimension == space.rank)
        for (int i = 0; i < space.element_sizes[operand]; i++)
            counts[address + i]++;
    else
        for (int64_t i = 0; i < space.extents[dimension]; i++)
            mark(operand, dimension + 1, address + i * pwj_space_stride(&space, dimension, operand),
                 counts);
}

static void draw_space(test_random *random) {
    int64_t numbers[4];
    for (int d = 0; d < 4; d++)
        numbers[d] = test_random_between(random, 1, 4);
    set_extents((int32_t)test_random_between(random, 1, 4), numbers);
    const int64_t grain = 1 << test_random_below(random, 3);
    for (uint32_t operand = 0; operand < 2; operand++) {
        for (int d = 0; d < 4 && (operand == 0 || test_random_chance(random, 70)); d++)
            numbers[d] = test_random_between(random, -64, 64) / grain * grain;
        set_operand(operand, MIDDLE + test_random_between(random, -40, 40),
                    (uint8_t)(1 << test_random_below(random, 4)), numbers);
    }
}

Test(overlap, it_agrees_with_marking_every_byte) {
    enum { TRIALS = 50000 };
    test_random random = {1};
    int each_other = 0;
    int itself = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        draw_space(&random);
        uint16_t counts[2][2 * MIDDLE] = {{0}};
        mark(0, 0, (int64_t)bases[0], counts[0]);
        mark(1, 0, (int64_t)bases[1], counts[1]);
        int shared = 0;
        int repeated = 0;
        for (int i = 0; i < 2 * MIDDLE; i++) {
            shared |= (counts[0][i] != 0) & (counts[1][i] != 0);
            repeated |= counts[0][i] > 1;
        }
        if (pwj_operands_overlap(&space, bases, 0, 1) != shared ||
            pwj_operands_overlap(&space, bases, 1, 0) != shared ||
            pwj_operand_overlaps_itself(&space, 0) != repeated)
            cr_assert_fail("trial %d", trial);
        each_other += shared;
        itself += repeated;
    }
    cr_expect(each_other > TRIALS / 4 && each_other < TRIALS * 3 / 4, "%d", each_other);
    cr_expect(itself > TRIALS / 4 && itself < TRIALS * 3 / 4, "%d", itself);
}

static bool overlap(const int64_t *a, int64_t distance, const int64_t *b) {
    const int64_t base = INT64_C(1) << 60;
    set_operand(0, base, 4, a);
    set_operand(1, base + distance, 4, b);
    return pwj_operands_overlap(&space, bases, 0, 1);
}

Test(overlap, slices_of_one_huge_array_are_decided_within_the_budget) {
    const int64_t n = 100000;
    const int64_t row = 4 * (4 * n + 2);
    const int64_t plane = row * (4 * n + 2);
    set_extents(3, DIMS(n, n, n));
    /* Even and odd columns, rows and planes. */
    cr_expect_not(overlap(DIMS(plane, row, 8), 4, DIMS(plane, row, 8)));
    cr_expect_not(overlap(DIMS(plane, 2 * row, 4), row, DIMS(plane, 2 * row, 4)));
    cr_expect_not(overlap(DIMS(2 * plane, row, 4), plane, DIMS(2 * plane, 4, row)));
    /* Left and right blocks: alike, with one reversed, and with different steps between rows. */
    cr_expect_not(overlap(DIMS(plane, row, 4), 4 * n, DIMS(plane, row, 4)));
    cr_expect_not(overlap(DIMS(plane, row, 4), 8 * n - 4, DIMS(plane, row, -4)));
    cr_expect_not(overlap(DIMS(2 * plane, 2 * row, 4), 4 * n, DIMS(3 * plane, 3 * row, 4)));
    /* The same, one column too close. */
    cr_expect(overlap(DIMS(plane, row, 4), 4 * n - 4, DIMS(plane, row, 4)));
    cr_expect(overlap(DIMS(plane, row, 8), 8, DIMS(plane, row, 8)));
    cr_expect_not(pwj_operand_overlaps_itself(&space, 0));
}

/* A subset-sum problem of 48 numbers, which has no solution to stumble on quickly. */
Test(overlap, what_cannot_be_decided_counts_as_overlap, .timeout = 15) {
    enum { RANK = 24 };
    test_random random = {2};
    int64_t extents[RANK];
    int64_t strides[2][RANK];
    for (int d = 0; d < RANK; d++) {
        extents[d] = 2;
        strides[0][d] = test_random_between(&random, INT64_C(1) << 54, INT64_C(1) << 55);
        strides[1][d] = test_random_between(&random, INT64_C(1) << 54, INT64_C(1) << 55);
    }
    set_extents(RANK, extents);
    cr_expect(overlap(strides[0], 12345, strides[1]));
    cr_expect(pwj_operand_overlaps_itself(&space, 0));
}
