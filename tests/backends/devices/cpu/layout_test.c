/* Random layouts, straight on the driver, against the interpreter. Each operand lies against a
 * guard page, and whole buffers are compared, so a stray read faults and a stray write shows. */
#include "tests/backends/devices/cpu/rig.h"

#include "lowering/pipeline.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ROOM = 1 << 20, MOST_RANK = 4, MOST_OPERANDS = 5 };

typedef struct region {
    char *start;
    int64_t bytes;
} region;

typedef struct trial {
    rig rig;
    test_random random;
    char *rooms[MOST_OPERANDS]; /* each between two guard pages */
    region regions[MOST_OPERANDS];
    rig_call call;
    bool streams; /* the program is cheap, and the spaces are large ones of long rows */
} trial;

static char *guarded_room(test_random *random) {
    char *pages = mmap(NULL, ROOM + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(mprotect(pages + PAGE, ROOM, PROT_READ | PROT_WRITE) == 0);
    for (size_t i = 0; i < ROOM / 8; i++)
        ((uint64_t *)(pages + PAGE))[i] = test_random_bits(random);
    return pages + PAGE;
}

static void choose_shape(trial *t) {
    static const int64_t extents[] = {1,  2,  3,  4,  5,   7,   16,   31,
                                      32, 33, 64, 70, 131, 300, 1100, 4500};
    enum { TINY_EXTENTS = 7 };
    const bool is_tiny = test_random_chance(&t->random, 20);
    pwj_space *space = &t->call.space;
    do {
        space->rank = (int32_t)test_random_between(&t->random, 1, MOST_RANK);
        space->element_count = 1;
        for (int32_t d = 0; d < space->rank; d++) {
            space->extents[d] = is_tiny && d > 0
                                    ? extents[test_random_between(&t->random, 0, TINY_EXTENTS - 1)]
                                    : TEST_PICK(&t->random, extents);
            space->element_count *= space->extents[d];
        }
    } while (space->element_count > 12000);
}

/* Just large enough to be cut into tiles. */
static void choose_long_rows(trial *t) {
    pwj_space *space = &t->call.space;
    const int64_t size = space->element_sizes[0];
    space->rank = 2;
    space->extents[1] = test_random_between(&t->random, 4096 / size, 9000 / size);
    space->extents[0] = 500000 / (size + 1) / space->extents[1];
    space->element_count = space->extents[0] * space->extents[1];
}

/* False if the operand would not fit its room. */
static bool choose_strides(trial *t, uint32_t i) {
    pwj_space *space = &t->call.space;
    test_random *random = &t->random;
    int32_t order[MOST_RANK] = {0, 1, 2, 3};
    const bool permuted = test_random_chance(random, 30);
    for (int32_t d = space->rank - 1; permuted && d > 0; d--) {
        const int64_t other = test_random_between(random, 0, d);
        const int32_t moved = order[d];
        order[d] = order[other];
        order[other] = moved;
    }
    const int64_t size = space->element_sizes[i];
    int64_t step = size * (test_random_chance(random, 25) ? test_random_between(random, 2, 5) : 1);
    int64_t below = 0, above = size;
    for (int32_t k = space->rank - 1; k >= 0; k--) {
        const int32_t d = order[k];
        int64_t stride = test_random_chance(random, 10) ? -step : step;
        if (i >= space->output_count && test_random_chance(random, 15))
            stride = 0;
        else
            step = step * space->extents[d] +
                   (test_random_chance(random, 25) ? test_random_between(random, 1, 32) : 0);
        pwj_space_strides(space, d)[i] = stride;
        *(stride < 0 ? &below : &above) += (space->extents[d] - 1) * llabs(stride);
    }
    const int64_t bytes = below + above;
    if (bytes > ROOM)
        return false;
    t->regions[i] =
        (region){t->rooms[i] + (test_random_chance(random, 50) ? ROOM - bytes : 0), bytes};
    t->call.bases[i] = (uintptr_t)t->regions[i].start + (uint64_t)below;
    return true;
}

static void make_in_place(rig_call *call) {
    pwj_space *space = &call->space;
    const uint32_t input = space->output_count;
    call->bases[input] = call->bases[0];
    for (int32_t d = 0; d < space->rank; d++)
        pwj_space_strides(space, d)[input] = pwj_space_stride(space, d, 0);
}

static void run_one(trial *t, uint64_t number) {
    pwj_space *space = &t->call.space;
    (t->streams ? choose_long_rows : choose_shape)(t);
    for (uint32_t i = 0; i < space->operand_count; i++)
        while (!choose_strides(t, i))
            continue;
    if (test_random_chance(&t->random, 25))
        make_in_place(&t->call);
    t->rig.cpu->cache_bytes = t->streams || test_random_chance(&t->random, 50) ? 0 : SIZE_MAX;
    t->rig.host.threads = (int32_t)test_random_between(&t->random, 1, 3);

    /* The interpreter works on copies of the outputs. */
    rig_call *reference = memcpy(test_allocate(sizeof t->call), &t->call, sizeof t->call);
    char *wanted[MOST_OPERANDS];
    for (uint32_t i = 0; i < space->output_count; i++) {
        const size_t bytes = (size_t)t->regions[i].bytes;
        wanted[i] = memcpy(test_allocate(bytes), t->regions[i].start, bytes);
        reference->bases[i] += (uintptr_t)wanted[i] - (uintptr_t)t->regions[i].start;
    }
    cr_assert(rig_interpret(&t->rig, reference));
    ASSERT_OK(rig_run(&t->rig, &t->call));
    for (uint32_t i = 0; i < space->output_count; i++)
        cr_assert(memcmp(wanted[i], t->regions[i].start, (size_t)t->regions[i].bytes) == 0,
                  "output %u differs in layout %llu", (unsigned)i, (unsigned long long)number);
    test_release_memory();
}

/* Unless it is to stream, the program is given out as so costly that even small spaces are shared
 * among threads. */
static void run_layouts(trial *t, uint64_t count) {
    t->rig.program.cost = t->streams ? 1 : 900;
    t->random = (test_random){test_environment_number("PWJIT_TEST_SEED", 1)};
    t->call = *rig_dense_space(&t->rig, NULL, 1);
    for (uint32_t i = 0; i < t->call.space.operand_count; i++)
        t->rooms[i] = guarded_room(&t->random);
    count *= test_environment_number("PWJIT_TEST_SCALE", 1);
    for (uint64_t number = 0; number < count; number++)
        run_one(t, number);
    for (uint32_t i = 0; i < t->call.space.operand_count; i++)
        munmap(t->rooms[i] - PAGE, ROOM + 2 * PAGE);
    rig_close(&t->rig);
}

/* Adds 1 to the first part and 2 to the second, so an element done twice in place shows. */
static void run_increments(const char *target, pwj_dtype dtype, uint8_t parts, bool streams) {
    trial t = {.streams = streams};
    pwj_graph_builder *builder = &t.rig.builder;
    rig_open(&t.rig, target, 1);
    pwj_ref values[2] = {rig_input(&t.rig, PWJ_ROLE_INPUT, dtype, parts),
                         pwj_graph_leaf(builder, PWJ_OP_PARAMETER, dtype, 3)};
    for (unsigned p = 0; p < parts; p++)
        values[p] = PWJ_ADD(builder, PWJ_OP_ADD, dtype, values[p],
                            pwj_graph_constant(builder, dtype, p + 1));
    rig_finish(&t.rig, values, parts);
    run_layouts(&t, streams ? 16 : 400);
}

Test(layouts, of_each_element_size) {
    for (pwj_dtype dtype = PWJ_UINT8; dtype <= PWJ_UINT64; dtype++)
        run_increments("host", dtype, 1, false);
}

Test(layouts, of_elements_with_two_parts) {
    for (pwj_dtype dtype = PWJ_UINT16; dtype <= PWJ_UINT64; dtype++)
        run_increments("host", dtype, 2, false);
}

Test(layouts, whose_stores_are_streamed) {
    for (pwj_dtype dtype = PWJ_UINT8; dtype <= PWJ_UINT64; dtype++)
        run_increments("host", dtype, 1, true);
    run_increments("host", PWJ_UINT64, 2, true);
}

Test(layouts, on_baseline_x86_64) {
    run_increments("x86-64", PWJ_UINT16, 1, false);
    run_increments("x86-64", PWJ_UINT64, 2, false);
}

Test(layouts, of_mixed_sizes_with_two_outputs_and_a_position) {
    trial t = {0};
    pwj_graph_builder *builder = &t.rig.builder;
    rig_open(&t.rig, "host", 2);
    const pwj_ref a = rig_input(&t.rig, PWJ_ROLE_INPUT, PWJ_UINT32, 1);
    const pwj_ref b = rig_input(&t.rig, PWJ_ROLE_INPUT, PWJ_UINT8, 1);
    const pwj_ref position = rig_input(&t.rig, PWJ_ROLE_POSITION, PWJ_INT64, 1);
    const pwj_ref sum = PWJ_ADD(builder, PWJ_OP_ADD, PWJ_UINT32, a,
                                PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_UINT32, b));
    const pwj_ref results[] = {sum, PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_UINT16, position)};
    rig_finish(&t.rig, results, 1);
    run_layouts(&t, 100);
}

/* Every operand is read at both ends of the chain, so each value and address passes through the
 * stages, and from one row into the next. */
Test(layouts, through_a_pipeline) {
    for (int stages = 2; stages <= PWJ_MOST_STAGES; stages++) {
        trial t = {0};
        pwj_graph_builder *builder = &t.rig.builder;
        rig_open(&t.rig, "host", 2);
        const pwj_ref a = rig_input(&t.rig, PWJ_ROLE_INPUT, PWJ_UINT32, 1);
        const pwj_ref b = rig_input(&t.rig, PWJ_ROLE_INPUT, PWJ_UINT32, 1);
        const pwj_ref position = PWJ_ADD(builder, PWJ_OP_CONVERT, PWJ_UINT32,
                                         rig_input(&t.rig, PWJ_ROLE_POSITION, PWJ_INT64, 1));
        const pwj_ref terms[] = {a, b, position, PWJ_ADD(builder, PWJ_OP_NOT, PWJ_UINT32, b)};
        pwj_ref results[] = {a, PWJ_ADD(builder, PWJ_OP_SUB, PWJ_UINT32, a, b)};
        for (unsigned i = 0; i < 12; i++)
            results[0] = PWJ_ADD(builder, PWJ_OP_ADD, PWJ_UINT32, terms[i % TEST_COUNT(terms)],
                                 PWJ_ADD(builder, PWJ_OP_MUL, PWJ_UINT32, results[0],
                                         pwj_graph_constant(builder, PWJ_UINT32, 2 * i + 3)));
        rig_finish(&t.rig, results, 1);
        t.rig.program.stage_count = (uint8_t)stages;
        t.rig.program.stage_width = (uint8_t)(2 - stages % 2);
        run_layouts(&t, 100);
    }
}
