#include "lowering/plan/simt/schedule.h"

#include "base/extremes.h"
#include "lowering/statements.h"

#include <pwjit/plugin.h>

enum {
    /* What a thread should have asked of memory before it waits, for the bus to stay full. */
    BYTES_IN_FLIGHT = 32,
    /* A thread's elements. */
    MAX_ELEMENTS = 32,
    TILE_ELEMENTS = 16,
    /* Budgets of nodes times lanes. Past the first a thread takes no more chunks, and past the
     * second its chunks narrow. A long program is not bound by memory, and each lane costs
     * registers and compile time. */
    UNROLL_BUDGET = 1024,
    WIDTH_BUDGET = 4096,
    /* From about here on, arithmetic no longer hides behind memory. */
    OPERATIONS_PER_BYTE = 4,
    /* What memory delivers while one load waits, and a small part of the cache. */
    PREFETCHED_BYTES = 4 << 20,
};

static uint32_t element_size(const pwj_program_operand *operand) {
    return (uint32_t)pwj_dtypes[operand->stored].size * operand->parts;
}

/* What one more lane adds to the code, in nodes. */
static uint32_t lane_size(const pwj_program *program, const pwj_layout_key *layout) {
    uint32_t size = program->length;
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (pwj_simt_access_of(layout, i).pattern == PWJ_SIMT_STRIDED)
            size += layout->simt.rank;
    return size * layout->simt.planes;
}

/* The inputs that a thread fetches from memory. If some input is linear, the others do not count:
 * they are often a bias or a mask, which comes from the cache. Of many unaligned ones only the
 * first counts, for they are often shifted views of one array. */
static uint64_t fetched_inputs(const pwj_program *program, const pwj_layout_key *layout) {
    const uint64_t read = pwj_operands_read(&program->body);
    uint64_t moving = 0, linear = 0, unaligned = 0;
    for (uint32_t i = program->output_count; i < program->operand_count; i++) {
        const pwj_simt_access access = pwj_simt_access_of(layout, i);
        if (program->operands[i].role != PWJ_ROLE_INPUT || access.pattern == PWJ_SIMT_BROADCAST)
            continue;
        const uint64_t bit = read & (uint64_t)1 << i;
        moving |= bit;
        linear |= access.is_linear ? bit : 0;
        unaligned |= access.is_unaligned ? bit : 0;
    }
    if (__builtin_popcountll(unaligned) >= PWJ_SIMT_MANY_UNALIGNED)
        return moving & ~(unaligned & (unaligned - 1));
    return linear ? linear : moving;
}

static uint32_t lane_bytes(const pwj_program *program, const pwj_layout_key *layout,
                           uint64_t operands) {
    uint32_t bytes = 0;
    for (; operands; operands &= operands - 1)
        bytes += element_size(&program->operands[__builtin_ctzll(operands)]);
    return bytes * layout->simt.planes;
}

bool pwj_simt_is_bound_by_arithmetic(const pwj_program *program, const pwj_layout_key *layout) {
    const uint64_t outputs = ((uint64_t)1 << program->output_count) - 1;
    const uint32_t bytes = lane_bytes(program, layout, outputs | fetched_inputs(program, layout));
    return program->cost * layout->simt.planes >= OPERATIONS_PER_BYTE * bytes;
}

/* Only linear inputs are prefetched. If every block asked for the lines of one bias, they would
 * queue at one slice of the cache. A program with tables may have its inputs there already. */
pwj_simt_prefetch pwj_simt_prefetch_choose(const pwj_program *program, const pwj_layout_key *layout,
                                           const pwj_simt_schedule *schedule) {
    uint64_t operands = fetched_inputs(program, layout);
    for (uint32_t i = 0; i < program->operand_count; i++) {
        const pwj_simt_access access = pwj_simt_access_of(layout, i);
        if (program->operands[i].entry_size)
            operands = 0;
        if (access.pattern != PWJ_SIMT_UNIT || !access.is_linear)
            operands &= ~((uint64_t)1 << i);
    }
    const uint32_t bytes =
        lane_bytes(program, layout, operands) * pwj_simt_block_elements(schedule);
    if (!bytes || !pwj_simt_is_bound_by_arithmetic(program, layout))
        return (pwj_simt_prefetch){0};
    return (pwj_simt_prefetch){operands, PREFETCHED_BYTES / bytes};
}

static uint32_t local_bytes(const pwj_program *program, const pwj_layout_key *layout,
                            uint32_t elements) {
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (pwj_simt_access_of(layout, i).pattern == PWJ_SIMT_STAGED)
            bytes += pwj_simt_tile_bytes(elements, element_size(&program->operands[i]));
    return bytes;
}

/* Halves a number of lanes until their code is within a budget. */
static uint32_t lanes_within(uint32_t budget, uint32_t lanes, uint32_t size) {
    while (lanes > 1 && (uint64_t)lanes * size > budget)
        lanes /= 2;
    return lanes;
}

static uint32_t threads_within(const pwj_device_traits *device, uint32_t threads) {
    while (device && device->max_threads && threads > device->max_threads)
        threads /= 2;
    return threads;
}

static uint32_t local_budget(const pwj_device_traits *device) {
    const uint32_t limit = device ? device->max_local_bytes : 0;
    return (uint32_t)pwj_smaller(limit ? limit : UINT32_MAX, PWJ_SIMT_MOST_LOCAL_BYTES);
}

/* A cluster would wait for ever for a thread that has failed and left. */
static pwj_simt_schedule schedule_teams(const pwj_program *program, const pwj_layout_key *layout) {
    const pwj_reduction_layout teams =
        program->body.failures ? pwj_teams_within_block(layout->reduction) : layout->reduction;
    const uint32_t team = pwj_teams_least_block(&teams);
    return (pwj_simt_schedule){.threads = (uint32_t)pwj_larger(
                                   threads_within(program->device, PWJ_SIMT_BLOCK_THREADS), team),
                               .width = layout->simt.width,
                               .chunks = 1U << layout->reduction.chunks_log2,
                               .rounds = 1,
                               .uniform_count = program->uniform_count,
                               .can_fail = program->body.failures != 0,
                               .has_riders = pwj_has_riders(program->sweep),
                               .teams = teams};
}

static uint32_t staged_bytes(const pwj_program *program, const pwj_layout_key *layout) {
    uint32_t bytes = 0;
    for (uint32_t i = program->output_count; i < program->operand_count; i++)
        if (pwj_simt_access_of(layout, i).pattern == PWJ_SIMT_STAGED)
            bytes += element_size(&program->operands[i]);
    return bytes;
}

/* A tile has 64 by 64 elements. Narrow ones go to half as many threads, so that each still has some
 * tens of bytes in flight; if they must be moved one by one, the tile is halved instead. Larger
 * tiles would leave little of local memory to serve as the cache, which loads in flight need. */
static uint32_t tile_threads(const pwj_program *program, const pwj_layout_key *layout) {
    return PWJ_SIMT_BLOCK_THREADS * (staged_bytes(program, layout) > 2 ? 2 : 1);
}

static uint32_t tile_elements(const pwj_program *program, const pwj_layout_key *layout) {
    const bool is_wide = layout->simt.width > 1 && layout->simt.staged_width > 1;
    return staged_bytes(program, layout) <= 2 && is_wide ? MAX_ELEMENTS : TILE_ELEMENTS;
}

pwj_simt_schedule pwj_simt_schedule_choose(const pwj_program *program,
                                           const pwj_layout_key *layout) {
    if (layout->reduction.lanes)
        return schedule_teams(program, layout);
    const bool is_tiled = layout->kind == PWJ_LOOP_TILED;
    const uint32_t threads = threads_within(
        program->device, is_tiled ? tile_threads(program, layout) : PWJ_SIMT_BLOCK_THREADS);
    const uint32_t size = lane_size(program, layout);
    const uint32_t fitting = lanes_within(
        PWJ_SIMT_MOST_WORDS, is_tiled ? TILE_ELEMENTS : MAX_ELEMENTS, program->peak_words);
    /* A seam takes a thread for each of its elements. */
    const uint32_t widest =
        (uint32_t)pwj_smaller(layout->simt.width, layout->simt.has_seams ? threads : UINT32_MAX);
    const uint32_t width = lanes_within(WIDTH_BUDGET, (uint32_t)pwj_smaller(widest, fitting), size);
    const uint64_t fetched = fetched_inputs(program, layout);
    const uint32_t bytes = lane_bytes(program, layout, fetched ? fetched : 1);
    const uint32_t most = lanes_within(UNROLL_BUDGET, fitting, size);
    uint32_t lanes = width;
    while (lanes < most && (is_tiled || lanes * bytes < BYTES_IN_FLIGHT))
        lanes *= 2;
    uint32_t elements = is_tiled ? tile_elements(program, layout) : lanes;
    while (elements > 1 &&
           local_bytes(program, layout, threads * elements) > local_budget(program->device))
        elements /= 2;
    lanes = (uint32_t)pwj_smaller(lanes, elements);
    return (pwj_simt_schedule){.threads = threads,
                               .width = (uint32_t)pwj_smaller(width, lanes),
                               .chunks = lanes > width ? lanes / width : 1,
                               .rounds = elements / lanes,
                               .staged_width =
                                   (uint32_t)pwj_smaller(layout->simt.staged_width, elements),
                               .uniform_count = program->uniform_count,
                               .can_fail = program->body.failures != 0};
}
