/* Take bfloat16 x, on a GPU whose threads can exchange values:
 *
 *     shape           reduced   lanes    threads for a row   a thread's chunks
 *     (32768, 4096)   last      along    128                 4 of 8 elements, all in registers
 *     (2^22, 32)      last      along    2                   2 of 8
 *     (2048, 65536)   last      along    256                 4 of 8 in each of 8 rounds
 *     the same, twice last      along    2,048 in 8 blocks   4 of 8, if there are clusters
 *     (32768, 4096)   first     across   8 for 8 rows        4 in each round of a run */
#include "lowering/plan/simt/teams.h"

#include "base/extremes.h"

#include <stdlib.h>

enum {
    /* What a thread should ask of memory at once, and what neighbours should ask for side by side.
     */
    BYTES_IN_FLIGHT = 64,
    SEGMENT_BYTES = 64,
    MOST_ELEMENTS = 32,
    /* A block of the sum must lie within a warp. */
    FEWEST_ELEMENTS = PWJ_BLOCK_ELEMENTS / PWJ_WARP_THREADS,
    /* Operations times elements, past which a thread takes fewer elements. */
    CODE_BUDGET = 6144,
    LONG_ROW = 8192, /* a shorter one could leave much of its last warp idle */
    LOOPING_THREADS = 256,
    /* A row that is read again gets more, so that fewer rows compete for the cache meanwhile. */
    REREADING_THREADS = 512,
    CLUSTERED_THREADS = 256, /* in a block, unless the cluster would be too large */
    /* Each rider takes a register for each element and each level of its run. With one level more,
     * a multiprocessor would hold only one team. */
    RIDER_LEVELS = 4,
    MOST_RIDING_ELEMENTS = 16,
    /* For each processor: the threads that keep it busy, and the teams that even out its load. */
    BUSY_THREADS = 1024,
    BUSY_TEAMS = 4,
    /* Fewer of those that carry riders fit, and more of them would only write more partial sums. */
    RIDING_THREADS = 512,
    MOST_RUNS = 64,
    /* Across the rows, a shorter run would spend much of its time on its partial sums. */
    SHORTEST_RUN = 16,
    /* With fewer in a round, its thread would spend much of its time on its stack of sums. */
    FEWEST_CHUNKS = 4,
    MOST_CHUNKS = 8,
    MOST_LOADED_WORDS = 32,
    /* A smaller sweep is over before a second launch could start. */
    SMALL_SWEEP = 1 << 15,
    MOST_LEVELS = 40,
    /* Across the rows: the smallest team that is worth its barrier, the largest, that of a run, and
     * the local memory that they may take. */
    FEWEST_MEMBERS = 4,
    MOST_MEMBERS = 64,
    MEMBERS_OF_RUN = 8,
    MOST_LOCAL_BYTES = 32 << 10,
};

/* Threads across a few rows would each read a piece of a different cache line. */
static bool goes_along(const pwj_space *space, const pwj_rows *rows, bool across,
                       const pwj_hardware *hardware) {
    const int64_t bytes =
        space->extents[rows->kept_rank - 1] * space->element_sizes[pwj_largest_operand(space)];
    return hardware->row_threads > 1 &&
           (!across || (bytes < SEGMENT_BYTES && rows->length >= PWJ_WARP_THREADS));
}

bool pwj_teams_need_runs(const pwj_space *space, const pwj_rows *rows, bool across,
                         const pwj_hardware *hardware) {
    if (goes_along(space, rows, across, hardware))
        return rows->length > (int64_t)hardware->row_threads * MOST_ELEMENTS &&
               rows->count < (int64_t)BUSY_TEAMS * hardware->processors;
    if (hardware->row_threads > 1) {
        const int64_t full = (int64_t)BUSY_THREADS * hardware->processors;
        const bool is_kept = rows->length <= (int64_t)MOST_MEMBERS * MOST_ELEMENTS &&
                             rows->count >= full / MOST_MEMBERS;
        return !is_kept && rows->length > (int64_t)4 * SHORTEST_RUN * MEMBERS_OF_RUN &&
               rows->count < full / 2;
    }
    return rows->length >= (int64_t)4 * SHORTEST_RUN && rows->count * rows->length >= SMALL_SWEEP &&
           rows->count < (int64_t)4 * BUSY_THREADS * hardware->processors;
}

static int64_t most_elements(const pwj_sweep *sweep) {
    int64_t elements = MOST_ELEMENTS;
    while (elements > 1 && elements * sweep->size > CODE_BUDGET)
        elements /= 2;
    return elements;
}

bool pwj_teams_can_carry(const pwj_rows *rows, const pwj_hardware *hardware) {
    return hardware->row_threads > 1 &&
           rows->length <= (int64_t)hardware->row_threads * MOST_RIDING_ELEMENTS;
}

typedef struct planner {
    const pwj_space *space;
    const uint64_t *bases;
    const pwj_sweep *sweep;
    const pwj_hardware *hardware;
    pwj_rows *rows;
    pwj_layout_key *layout;
    int32_t inner; /* the dimension that a chunk lies along */
} planner;

/* ---- Accesses -------------------------------------------------------------------------------- */

static bool is_wide(const planner *p, uint32_t operand, int64_t width) {
    const int64_t size = p->space->element_sizes[operand];
    uint64_t offsets = p->bases[operand];
    for (int32_t d = 0; d < p->space->rank; d++)
        offsets |= d == p->inner ? 0 : (uint64_t)pwj_space_stride(p->space, d, operand);
    if (pwj_is_term(p->sweep->operands[operand].role))
        offsets |= (uint64_t)(p->rows->run_stride * size);
    return !pwj_space_is_position(p->space, operand) &&
           pwj_space_stride(p->space, p->inner, operand) == size &&
           offsets % pwj_simt_run_alignment((uint32_t)(width * size)) == 0;
}

static int64_t choose_width(const planner *p, int64_t most) {
    const uint32_t leader = pwj_largest_operand(p->space);
    int64_t width = pwj_smaller(PWJ_SIMT_ACCESS_BYTES / p->space->element_sizes[leader], most);
    while (width > 1 && (p->space->extents[p->inner] % width || !is_wide(p, leader, width)))
        width /= 2;
    for (uint32_t i = 0; i < p->space->operand_count; i++)
        p->layout->accesses[i] = !pwj_space_stride(p->space, p->inner, i) ? PWJ_SIMT_BROADCAST
                                 : is_wide(p, i, width)                   ? PWJ_SIMT_UNIT
                                                                          : PWJ_SIMT_STRIDED;
    p->layout->simt.width = (uint8_t)width;
    return width;
}

/* How many elements a thread needs, for its loads to keep memory busy. */
static int64_t wanted_elements(const planner *p) {
    const pwj_space *space = p->space;
    double bytes = 0;
    for (uint32_t i = space->output_count; i < space->operand_count - space->position_count; i++)
        bytes += pwj_operand_bytes(space, i) / (double)space->element_count;
    const int64_t each = pwj_power_above((int64_t)(bytes + 0.5));
    return pwj_smaller(pwj_larger(BYTES_IN_FLIGHT / each, 1), most_elements(p->sweep));
}

static bool needs_64_bits(const planner *p) {
    const pwj_space *space = p->space;
    const int64_t teams = pwj_has_riders(p->sweep) ? 1 : p->rows->count;
    bool is_large = pwj_larger(p->rows->length, p->rows->count) > INT32_MAX / 4 ||
                    teams > (INT32_MAX / 2 >> p->layout->reduction.threads_log2) / p->rows->runs;
    for (uint32_t i = 0; i < (uint32_t)space->rank * space->operand_count; i++)
        is_large |= llabs(space->strides[i]) > INT32_MAX;
    return is_large;
}

/* ---- Loops ----------------------------------------------------------------------------------- */

/* A few classes, so that few lengths need code of their own. */
static uint8_t levels_for(int64_t rounds) {
    return rounds <= 1 << 3 ? 3 : rounds <= 1 << 6 ? 6 : rounds <= 1 << 12 ? 12 : MOST_LEVELS;
}

static int64_t most_members(const planner *p, int64_t width) {
    int64_t bytes = 0;
    for (uint32_t i = 0; i < p->sweep->output_count; i++)
        bytes += pwj_is_term(p->sweep->operands[i].role) ? width * p->space->element_sizes[i] : 0;
    int64_t members = p->hardware->row_threads > 1 ? MOST_MEMBERS : 1;
    while (members > 1 &&
           bytes * pwj_smaller(pwj_larger(members, 4) * PWJ_WARP_THREADS, PWJ_MOST_ROW_THREADS) >
               MOST_LOCAL_BYTES)
        members /= 2;
    return members;
}

/* An input that the rows share takes registers for each chunk too, however narrow the chunk is. */
static int64_t most_loaded_chunks(const planner *p, int64_t width) {
    const pwj_space *space = p->space;
    int64_t words = 0;
    for (uint32_t i = space->output_count; i < space->operand_count - space->position_count; i++) {
        const int64_t lanes = p->layout->accesses[i] == PWJ_SIMT_BROADCAST ? 1 : width;
        if (pwj_space_stride(space, space->rank - 1, i))
            words += (lanes * space->element_sizes[i] + 3) / 4;
    }
    return words * MOST_CHUNKS <= MOST_LOADED_WORDS ? MOST_CHUNKS : FEWEST_CHUNKS;
}

/* A row that is read in several phases is kept in registers if a team has enough. Otherwise teams
 * are only as large as it takes to fill the device. */
static void choose_across(const planner *p) {
    pwj_rows *rows = p->rows;
    pwj_reduction_layout *layout = &p->layout->reduction;
    const int64_t span = pwj_power_above(rows->length), elements = most_elements(p->sweep);
    const bool is_read_again = !p->sweep->is_split && pwj_last_phase(p->sweep) > 0;
    const bool can_be_kept = is_read_again && span <= most_members(p, 1) * elements;
    const int64_t width = choose_width(
        p, can_be_kept ? pwj_smaller(most_members(p, 1) * elements / span, elements) : elements);
    const int64_t lacking =
        pwj_power_above((int64_t)2 * BUSY_THREADS * p->hardware->processors * width / rows->count);
    const int64_t most = most_members(p, width), most_chunks = pwj_larger(elements / width, 1);
    int64_t chunks =
        pwj_smaller(pwj_larger(wanted_elements(p) / width, FEWEST_CHUNKS),
                    pwj_smaller(pwj_smaller(most_chunks, most_loaded_chunks(p, width)), span));
    int64_t members = pwj_smaller(pwj_smaller(lacking, most), span / chunks);
    if (p->sweep->is_split) {
        members = pwj_smaller(
            members,
            pwj_larger(MEMBERS_OF_RUN, pwj_power_above(LOOPING_THREADS * width / rows->count)));
        pwj_set_runs(rows, rows->length,
                     pwj_larger(pwj_power_above(span * members / lacking), SHORTEST_RUN * members));
    } else if (can_be_kept && span <= most * most_chunks) {
        chunks =
            pwj_smaller(pwj_larger(chunks, span / pwj_smaller(most, FEWEST_MEMBERS)), most_chunks);
        members = span / chunks;
    }
    layout->lanes = PWJ_LANES_ACROSS_ROWS;
    layout->threads_log2 = (uint8_t)pwj_log2_rounded_up(members);
    layout->chunks_log2 = (uint8_t)pwj_log2_rounded_up(chunks);
    layout->levels =
        rows->run_length > members * chunks ? levels_for(rows->run_length / (members * chunks)) : 0;
}

/* The most that a thread should take of one block, for its neighbours' to lie beside them. */
static int64_t most_of_block(const planner *p, int64_t span, int64_t width) {
    const int64_t size = p->space->element_sizes[pwj_largest_operand(p->space)];
    const int64_t side_by_side =
        pwj_smaller(pwj_larger(SEGMENT_BYTES / (width * size), 1), PWJ_WARP_THREADS);
    return pwj_larger(pwj_smaller(span, PWJ_BLOCK_ELEMENTS) / side_by_side,
                      pwj_larger(2 * width, 4));
}

/* Of a row that has `span` elements once it is padded to a power of two. */
static int64_t choose_elements(const planner *p, int64_t span, int64_t width) {
    const int64_t block = pwj_smaller(span, PWJ_BLOCK_ELEMENTS);
    int64_t elements = wanted_elements(p);
    if (span < (int64_t)PWJ_WARP_THREADS * elements)
        elements = pwj_smaller(elements, most_of_block(p, span, width));
    if (width == 1) /* each takes a register and a test of the row's end */
        elements = pwj_smaller(elements, span >= LONG_ROW ? MOST_ELEMENTS : MOST_ELEMENTS / 2);
    if (pwj_has_riders(p->sweep))
        elements = pwj_smaller(MOST_RIDING_ELEMENTS, most_elements(p->sweep));
    elements = pwj_larger(elements, pwj_larger(width, block / PWJ_WARP_THREADS));
    const int64_t fitting = span / p->hardware->row_threads;
    const int64_t most = pwj_has_riders(p->sweep) ? MOST_RIDING_ELEMENTS : most_elements(p->sweep);
    if (!p->sweep->is_split && fitting > elements && fitting <= most)
        elements = fitting;
    return pwj_smaller(elements, span);
}

/* A row that is read again, and that one block's registers cannot keep, may fit a cluster's. Narrow
 * elements that are only summed gain nothing by that, since arithmetic sets their pace. */
static bool suits_cluster(const planner *p, int64_t span) {
    const pwj_sweep *sweep = p->sweep;
    bool waits_for_memory = p->space->element_sizes[pwj_largest_operand(p->space)] > 2;
    for (const pwj_sweep_operand *o = sweep->operands; o < sweep->operands + sweep->output_count;
         o++)
        waits_for_memory |= o->role == PWJ_SWEEP_OUTPUT && !pwj_is_per_row(sweep, o);
    const int64_t in_block = p->hardware->row_threads * most_elements(sweep);
    return waits_for_memory && !sweep->is_split && !pwj_has_riders(sweep) &&
           pwj_last_phase(sweep) > 0 && most_elements(sweep) >= FEWEST_ELEMENTS &&
           span > in_block && span <= in_block * p->hardware->cluster_blocks;
}

static bool stores_along(const planner *p) {
    for (uint32_t i = 0; i < p->space->output_count; i++)
        if (p->sweep->operands[i].role == PWJ_SWEEP_OUTPUT &&
            pwj_space_stride(p->space, p->space->rank - 1, i) == p->space->element_sizes[i])
            return true;
    return false;
}

static void choose_along(const planner *p, bool across) {
    pwj_rows *rows = p->rows;
    pwj_reduction_layout *layout = &p->layout->reduction;
    const int64_t processors = p->hardware->processors;
    int64_t width = choose_width(p, most_elements(p->sweep));
    /* Accesses of 8 bytes gain too little over those of 4 to be worth a kernel for each length. */
    if (width > 1 && width * p->space->element_sizes[pwj_largest_operand(p->space)] == 8)
        width = choose_width(p, width / 2);
    const int64_t span = pwj_power_above(rows->length);
    const bool is_spread = suits_cluster(p, span);
    const int64_t elements = is_spread ? most_elements(p->sweep) : choose_elements(p, span, width);
    int64_t threads = span / elements;
    if (is_spread) {
        layout->cluster_log2 = (uint8_t)pwj_log2_rounded_up(
            pwj_smaller(threads / CLUSTERED_THREADS, p->hardware->cluster_blocks));
    } else if (p->sweep->is_split || threads > p->hardware->row_threads) {
        /* Neighbouring rows that share cache lines are put in one block. */
        threads = across && p->sweep->is_split
                      ? PWJ_WARP_THREADS
                      : pwj_smaller(pwj_last_phase(p->sweep) ? REREADING_THREADS : LOOPING_THREADS,
                                    p->hardware->row_threads);
        const int64_t runs = pwj_larger(MOST_RUNS * processors / rows->count, 1);
        if (p->sweep->is_split)
            pwj_set_runs(
                rows, rows->length,
                pwj_larger(pwj_power_above((rows->length - 1) / runs + 1), threads * elements));
        layout->levels = levels_for(rows->run_length / (threads * elements));
    } else if (pwj_has_riders(p->sweep)) {
        const int64_t run = pwj_power_above(rows->count * threads / (processors * RIDING_THREADS));
        pwj_set_runs(rows, rows->count, pwj_smaller(pwj_larger(run, 2), 1 << RIDER_LEVELS));
        layout->levels = RIDER_LEVELS;
    }
    const int64_t blocks =
        pwj_smaller(elements / most_of_block(p, span, width), span / PWJ_BLOCK_ELEMENTS);
    layout->lanes = PWJ_LANES_ALONG_ROWS;
    layout->blocks_log2 = (uint8_t)pwj_log2_rounded_up(blocks);
    layout->threads_log2 = (uint8_t)pwj_log2_rounded_up(threads);
    layout->chunks_log2 = (uint8_t)pwj_log2_rounded_up(elements / width);
}

void pwj_teams_choose(const pwj_space *space, const uint64_t *bases, const pwj_sweep *sweep,
                      bool across, const pwj_hardware *hardware, pwj_rows *rows,
                      pwj_layout_key *layout) {
    planner p = {space, bases, sweep, hardware, rows, layout, space->rank - 1};
    layout->execution = PWJ_EXECUTION_SIMT;
    layout->kind = PWJ_LOOP_ROWS;
    layout->simt = (pwj_simt_layout){.rank = (uint8_t)space->rank, .planes = 1};
    layout->reduction.kept_rank = (uint8_t)rows->kept_rank;
    if (goes_along(space, rows, across, hardware)) {
        choose_along(&p, across);
    } else {
        p.inner = rows->kept_rank - 1;
        choose_across(&p);
    }
    const int64_t covered =
        sweep->is_split ? rows->runs * rows->run_length : pwj_power_above(rows->length);
    layout->reduction.flags = covered == rows->length ? PWJ_REDUCTION_EXACT : 0;
    if (layout->reduction.lanes == PWJ_LANES_ACROSS_ROWS && stores_along(&p))
        layout->reduction.flags |= PWJ_REDUCTION_TRANSPOSES;
    layout->simt.index_bytes = needs_64_bits(&p) ? 8 : 4;
}

pwj_reduction_layout pwj_teams_within_block(pwj_reduction_layout layout) {
    const uint8_t threads_log2 = (uint8_t)pwj_log2_rounded_up(REREADING_THREADS);
    if (layout.cluster_log2) {
        layout.levels = levels_for(1 << (layout.threads_log2 - threads_log2));
        layout.threads_log2 = threads_log2;
        layout.cluster_log2 = 0;
    }
    return layout;
}

void pwj_teams_generalize(const pwj_sweep *sweep, pwj_layout_key *general) {
    const uint8_t kept_rank =
        (uint8_t)pwj_larger(__builtin_popcount(pwj_long_dims(&sweep->shape) & ~sweep->reduced), 1);
    general->kind = PWJ_LOOP_ROWS;
    general->simt.rank = (uint8_t)(kept_rank + __builtin_popcount(sweep->reduced));
    general->reduction = (pwj_reduction_layout){
        .lanes = PWJ_LANES_ACROSS_ROWS, .kept_rank = kept_rank, .levels = MOST_LEVELS};
}
