#include "lowering/plan/simt/launch.h"

#include "base/extremes.h"
#include "lowering/plan/simt/teams.h"

#include <pwjit/plugin.h>

#include <string.h>

/* For each processor, how many elements are done sooner with a thread for each. */
enum { FEW_ELEMENTS = 768 };

typedef struct index_words {
    unsigned char *bytes;
    bool are_long;
} index_words;

static void put(index_words words, uint32_t index, uint64_t value) {
    const uint32_t low = (uint32_t)value;
    if (words.are_long)
        memcpy(words.bytes + index * sizeof value, &value, sizeof value);
    else
        memcpy(words.bytes + index * sizeof low, &low, sizeof low);
}

static unsigned log2_rounded_up(uint64_t value) {
    return pwj_log2_rounded_up((int64_t)value);
}

static uint64_t pieces(uint64_t count, unsigned piece_log2) {
    return ((count - 1) >> piece_log2) + 1;
}

/* Returns Granlund and Montgomery's multiplier without its top bit. The kernel adds n instead. */
static uint64_t multiplier(uint64_t divisor, unsigned shift, bool is_long) {
    __extension__ typedef unsigned __int128 uint128;
    const uint64_t excess = ((uint64_t)1 << shift) - divisor;
    if (divisor <= 1 || excess == 0)
        return 0;
    return (is_long ? (uint64_t)(((uint128)excess << 64) / divisor) : (excess << 32) / divisor) + 1;
}

static void put_record(const pwj_simt_call *call, index_words words, uint32_t record,
                       int32_t dimension, uint64_t extent) {
    const uint32_t first = pwj_simt_record(call->layout, record);
    const unsigned shift = log2_rounded_up(extent);
    put(words, first + PWJ_SIMT_EXTENT, extent);
    /* The outermost coordinate is what is left over, and takes no division. */
    put(words, first + PWJ_SIMT_MULTIPLIER, record ? multiplier(extent, shift, words.are_long) : 0);
    put(words, first + PWJ_SIMT_SHIFT, shift);
    for (uint32_t i = 0; i < call->space->operand_count; i++)
        put(words, first + PWJ_SIMT_STRIDES + i,
            (uint64_t)pwj_space_stride(call->space, dimension, i));
}

static uint64_t pack_chunks(const pwj_simt_call *call, index_words words) {
    const pwj_space *space = call->space;
    const pwj_layout_key *layout = call->layout;
    const int32_t interleaved = layout->kind == PWJ_LOOP_INTERLEAVED ? layout->simt.second : -1;
    uint32_t record = 0;
    uint64_t count = 1, length = 1;
    if (interleaved >= 0)
        put_record(call, words, record++, interleaved, layout->simt.planes);
    for (int32_t dimension = 0; dimension < space->rank; dimension++) {
        if (dimension == interleaved)
            continue;
        length = (uint64_t)space->extents[dimension];
        put_record(call, words, record++, dimension, length);
        count *= length;
    }

    const uint32_t block_elements = pwj_simt_block_elements(call->schedule);
    const uint32_t threads = call->schedule->threads;
    uint64_t head =
        layout->kind == PWJ_LOOP_DENSE ? pwj_simt_head(space, call->bases, layout->simt.width) : 0;
    uint64_t bulk_blocks = count > head ? (count - head) >> __builtin_ctz(block_elements) : 0;
    if (bulk_blocks == 0 || count < (uint64_t)call->processors * FEW_ELEMENTS ||
        block_elements == threads)
        head = bulk_blocks = 0;
    put(words, PWJ_SIMT_COUNT, count);
    put(words, PWJ_SIMT_HEAD, head);
    put(words, PWJ_SIMT_BULK_BLOCKS, bulk_blocks);
    if (layout->simt.has_seams)
        put(words, PWJ_SIMT_SEAM_THREADS,
            ((block_elements - 1) / length + 1) * call->schedule->width);
    const uint64_t left = count - bulk_blocks * block_elements;
    return bulk_blocks + (left ? pieces(left, (unsigned)__builtin_ctz(threads)) : 0);
}

/* A tile's side must hold a chunk. It must also be long enough that the block covers the other
 * side, along which chunks of `other_width` run, in one round. */
static unsigned least_side_log2(const pwj_simt_schedule *schedule, uint32_t width,
                                uint32_t other_width) {
    const unsigned rounds_log2 =
        log2_rounded_up(pwj_simt_block_elements(schedule) / schedule->threads) -
        log2_rounded_up(other_width);
    const unsigned side_log2 =
        log2_rounded_up(width > PWJ_SIMT_LEAST_TILE_SIDE ? width : PWJ_SIMT_LEAST_TILE_SIDE);
    return side_log2 > rounds_log2 ? side_log2 : rounds_log2;
}

/* A tile is square, unless the space is narrower than that one way. A flat one holds whole rows. */
static unsigned tile_columns_log2(const pwj_simt_call *call, uint64_t columns, uint64_t rows) {
    const pwj_simt_schedule *schedule = call->schedule;
    if (call->layout->simt.is_flat)
        return (unsigned)pwj_larger(log2_rounded_up(columns),
                                    least_side_log2(schedule, 1, schedule->staged_width));
    const unsigned area = log2_rounded_up(pwj_simt_block_elements(schedule));
    const unsigned fewest = least_side_log2(schedule, schedule->width, schedule->staged_width);
    const unsigned most = area - least_side_log2(schedule, schedule->staged_width, schedule->width);
    unsigned side = (area + 1) / 2;
    while (side < most && area - side > log2_rounded_up(rows))
        side++;
    while (side > fewest && side > log2_rounded_up(columns))
        side--;
    return side;
}

static uint64_t pack_tiles(const pwj_simt_call *call, index_words words) {
    const pwj_space *space = call->space;
    const int32_t inner = space->rank - 1;
    const int32_t second = call->layout->simt.second;
    const uint64_t columns = (uint64_t)space->extents[inner];
    const uint64_t rows = (uint64_t)space->extents[second];
    const unsigned columns_log2 = tile_columns_log2(call, columns, rows);
    const unsigned rows_log2 =
        log2_rounded_up(pwj_simt_block_elements(call->schedule)) - columns_log2;
    put(words, PWJ_SIMT_COLUMNS, columns);
    put(words, PWJ_SIMT_ROWS, rows);
    put(words, PWJ_SIMT_TILE_COLUMNS_LOG2, columns_log2);

    uint32_t record = 0;
    uint64_t blocks = pieces(rows, rows_log2) * pieces(columns, columns_log2);
    for (int32_t dimension = 0; dimension < inner; dimension++) {
        if (dimension == second)
            continue;
        put_record(call, words, record++, dimension, (uint64_t)space->extents[dimension]);
        blocks *= (uint64_t)space->extents[dimension];
    }
    put_record(call, words, record, second, pieces(rows, rows_log2));
    put_record(call, words, record + 1, inner, pieces(columns, columns_log2));
    return blocks;
}

/* General code has more dimensions than the space, and the outer ones are then given an extent
 * of 1. */
static void put_records(const pwj_simt_call *call, index_words words, uint32_t record,
                        uint32_t count, int32_t first, int32_t end) {
    for (int32_t d = end - (int32_t)count; d < end; d++)
        put_record(call, words, record++, d < first ? first : d,
                   d < first ? 1 : (uint64_t)call->space->extents[d]);
}

static uint64_t pack_teams(const pwj_simt_call *call, index_words words) {
    const pwj_rows *rows = call->rows;
    const pwj_reduction_layout *layout = &call->schedule->teams;
    const bool across = layout->lanes == PWJ_LANES_ACROSS_ROWS;
    const uint32_t reduced_rank = call->layout->simt.rank - layout->kept_rank;
    put_records(call, words, across ? reduced_rank : 0, layout->kept_rank, 0, rows->kept_rank);
    put_records(call, words, across ? 0 : layout->kept_rank, reduced_rank, rows->kept_rank,
                call->space->rank);

    const bool has_riders = call->schedule->has_riders;
    const uint64_t teams =
        has_riders ? 1 : (uint64_t)rows->count / (across ? call->schedule->width : 1);
    put(words, PWJ_SIMT_EXTENT, teams);
    put(words, PWJ_SIMT_MULTIPLIER, multiplier(teams, log2_rounded_up(teams), words.are_long));
    put(words, PWJ_SIMT_SHIFT, log2_rounded_up(teams));
    put(words, PWJ_TEAM_ROWS, (uint64_t)rows->count);
    put(words, PWJ_TEAM_LENGTH, (uint64_t)rows->length);
    put(words, PWJ_TEAM_RUNS, (uint64_t)rows->runs);
    put(words, PWJ_TEAM_RUNS_LOG2, pwj_block_log2(rows->runs));
    put(words, PWJ_TEAM_RUN_LOG2, pwj_log2_rounded_up(rows->run_length));
    put(words, PWJ_TEAM_RUN_STRIDE, (uint64_t)rows->run_stride);
    put(words, PWJ_TEAM_LEAVES_LOG2, pwj_block_log2(has_riders ? rows->count : rows->length));
    if (layout->cluster_log2)
        return teams << layout->cluster_log2;
    return pieces(teams * (uint64_t)rows->runs,
                  log2_rounded_up(call->schedule->threads) - layout->threads_log2);
}

uint32_t pwj_simt_block_threads(const pwj_simt_call *call) {
    _Static_assert(PWJ_SIMT_BLOCK_THREADS <= 4 * PWJ_WARP_THREADS,
                   "a trimmed team must be a whole block");
    const pwj_simt_schedule *schedule = call->schedule;
    const pwj_reduction_layout *layout = &call->schedule->teams;
    if (!pwj_teams_are_trimmed(layout, schedule->has_riders))
        return schedule->threads;
    const uint64_t warp_elements = (uint64_t)PWJ_WARP_THREADS * schedule->chunks * schedule->width;
    const uint64_t warps =
        pieces((uint64_t)call->rows->length, log2_rounded_up(warp_elements) + layout->cluster_log2);
    return PWJ_WARP_THREADS * (uint32_t)warps;
}

uint64_t pwj_simt_pack_indices(const pwj_simt_call *call, void *indices) {
    const index_words words = {.bytes = indices,
                               .are_long = call->layout->simt.index_bytes == sizeof(uint64_t)};
    if (call->layout->reduction.lanes)
        return pack_teams(call, words);
    return call->layout->kind == PWJ_LOOP_TILED ? pack_tiles(call, words)
                                                : pack_chunks(call, words);
}
