/* Take float32 x, on two cores:
 *
 *     shape          reduced   lanes    tile                              a task
 *     (4096, 1024)   last      along    16 rows, whole                    one tile
 *     (4096, 3)      last      along    5,440 rows, flattened             one tile
 *     (2, 2^22)      last      along    16,384 elements of one row        a run of such tiles
 *     (4096, 1024)   first     across   1,024 rows, 16 elements of each   a run of such tiles
 *
 * A tile's elements of a row are always a subtree of the sum. In the last case they lie 16 apart.
 */
#include "lowering/plan/vector/tiles.h"

#include "base/extremes.h"

enum {
    TILE_ELEMENTS = PWJ_LONGEST_TILE,
    /* Across the rows, a tile is combined into a stack of its width, which must be worth that. */
    WIDE_TILE_ELEMENTS = 1 << 14,
    MOST_ROWS_ACROSS = 1 << 12,
    FEWEST_ROWS_ACROSS = 128,
    FEWEST_ELEMENTS_ACROSS = 8,
    /* What stays in a core's cache while its rows are read again for each phase. */
    STRIP_ELEMENTS = 1 << 17,
    /* In a shorter row, computing its shared values in a whole vector would be much of the work. */
    SHORT_ROW = 512,
    TASKS_PER_PROCESSOR = 8,
    /* A smaller sweep takes one thread, and so needs no runs. */
    SHARED_ELEMENTS = 1 << 17,
};

bool pwj_tiles_need_runs(const pwj_rows *rows, bool across, const pwj_hardware *hardware) {
    if (rows->count * rows->length < SHARED_ELEMENTS)
        return false;
    if (across)
        return rows->length > PWJ_BLOCK_ELEMENTS &&
               rows->count < (int64_t)MOST_ROWS_ACROSS * TASKS_PER_PROCESSOR * hardware->processors;
    return rows->length > PWJ_LONGEST_TILE && hardware->processors > 1 &&
           rows->count < (int64_t)TASKS_PER_PROCESSOR / 2 * hardware->processors;
}

static int64_t power_below(int64_t count) {
    return pwj_power_above(count + 1) / 2;
}

/* The space of one call of a phase's code. A buffer is dense in it, and so, since they make no
 * difference, are the outputs that are written once for each row. */
static void describe_block(const pwj_space *space, const pwj_sweep *sweep, const pwj_rows *rows,
                           bool across, pwj_space *block) {
    const int32_t dimensions[] = {pwj_block_rows(space, across),
                                  pwj_block_columns(space, rows, across)};
    const bool block_is_in_one_row = !across && dimensions[0] >= rows->kept_rank;
    block->rank = 2;
    block->operand_count = space->operand_count;
    block->output_count = space->output_count;
    block->position_count = space->position_count;
    block->element_count = space->element_count;
    for (int32_t d = 0; d < 2; d++)
        block->extents[d] = space->extents[dimensions[d]];
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const pwj_sweep_operand *operand = &sweep->operands[i];
        const int64_t size = block->element_sizes[i] = space->element_sizes[i];
        int64_t strides[] = {pwj_space_stride(space, dimensions[0], i),
                             pwj_space_stride(space, dimensions[1], i)};
        if (i < space->output_count &&
            (pwj_is_term(operand->role) || pwj_is_per_row(sweep, operand))) {
            strides[0] = size * block->extents[1];
            strides[1] = size;
        } else if (operand->role == PWJ_SWEEP_TOTAL) {
            strides[across] = block_is_in_one_row ? 0 : size;
        }
        for (int32_t d = 0; d < 2; d++)
            pwj_space_strides(block, d)[i] = strides[d];
    }
}

static void choose_accesses(const pwj_space *space, const pwj_sweep *sweep, const pwj_rows *rows,
                            bool across, pwj_space *block, pwj_traversal *traversal,
                            pwj_layout_key *layout) {
    describe_block(space, sweep, rows, across, block);
    *traversal = pwj_traversal_choose(block);
    pwj_traversal_accesses(traversal, block, layout->accesses);
    for (uint32_t i = 0; i < space->output_count; i++)
        if (pwj_is_per_row(sweep, &sweep->operands[i]) &&
            (pwj_has_riders(sweep) ||
             pwj_space_stride(space, rows->kept_rank - 1, i) != space->element_sizes[i]))
            layout->accesses[i] = PWJ_ACCESS_STRIDED;
}

/* How many of `count` elements a tile takes, if they are not along its lanes. Rows can be flattened
 * only if they are neighbours, and so only if the tile has a whole block of them. */
static int64_t subtree_size(int64_t count, int64_t width, bool is_flattened) {
    const int64_t block = INT64_C(1) << pwj_block_log2(count);
    const int64_t fitting =
        pwj_larger(power_below(WIDE_TILE_ELEMENTS / width + 1), FEWEST_ELEMENTS_ACROSS);
    return is_flattened || count * width <= 3 * WIDE_TILE_ELEMENTS / 2
               ? block
               : pwj_smaller(block, fitting);
}

static int64_t equal_parts(int64_t extent, int64_t most) {
    const int64_t parts = (extent - 1) / most + 1;
    return parts == 1 ? extent : ((extent - 1) / parts / 64 + 1) * 64;
}

static void choose_runs(pwj_rows *rows, int64_t count, int64_t tile, int64_t other_tasks,
                        const pwj_hardware *hardware) {
    const int64_t wanted =
        pwj_larger((int64_t)TASKS_PER_PROCESSOR * hardware->processors / other_tasks, 1);
    pwj_set_runs(rows, count, pwj_larger(pwj_power_above((count - 1) / wanted + 1), tile));
}

static void tile_across(const pwj_space *space, const pwj_sweep *sweep, bool is_flattened,
                        pwj_rows *rows) {
    const int64_t extent = space->extents[rows->kept_rank - 1];
    int64_t most = MOST_ROWS_ACROSS;
    if (pwj_last_phase(sweep) > 0 && rows->length <= PWJ_BLOCK_ELEMENTS)
        most = pwj_larger(WIDE_TILE_ELEMENTS / pwj_power_above(rows->length), 64);
    else if (pwj_last_phase(sweep) > 0)
        most = pwj_smaller(most, pwj_larger(STRIP_ELEMENTS / rows->length, FEWEST_ROWS_ACROSS));
    rows->tile_rows = is_flattened ? extent : equal_parts(extent, most);
    rows->tile_length = subtree_size(rows->length, rows->tile_rows, is_flattened);
}

static void tile_along(const pwj_sweep *sweep, bool is_flattened, pwj_rows *rows) {
    const bool is_whole = !sweep->is_split && rows->length <= PWJ_LONGEST_TILE;
    rows->tile_length = is_whole ? rows->length : PWJ_LONGEST_TILE;
    const int64_t fitting = is_whole ? pwj_larger(TILE_ELEMENTS / rows->length, 1) : 1;
    rows->tile_rows = pwj_has_riders(sweep)
                          ? subtree_size(rows->count, rows->length, is_flattened)
                          : pwj_smaller(fitting > 32 ? fitting & -32 : fitting, rows->count);
}

void pwj_tiles_choose(const pwj_space *space, const pwj_sweep *sweep, bool across,
                      const pwj_hardware *hardware, pwj_space *room, pwj_rows *rows,
                      pwj_traversal *traversal, pwj_layout_key *layout) {
    choose_accesses(space, sweep, rows, across, room, traversal, layout);
    const bool is_flattened = traversal->order == PWJ_ORDER_FLATTENED;
    if (across)
        tile_across(space, sweep, is_flattened, rows);
    else
        tile_along(sweep, is_flattened, rows);
    if (sweep->is_split)
        choose_runs(rows, rows->length, rows->tile_length, (rows->count - 1) / rows->tile_rows + 1,
                    hardware);
    else if (pwj_has_riders(sweep))
        choose_runs(rows, rows->count, rows->tile_rows, 1, hardware);

    layout->reduction.lanes = across ? PWJ_LANES_ACROSS_ROWS : PWJ_LANES_ALONG_ROWS;
    if (pwj_last_phase(sweep) > 0)
        layout->reduction.flags =
            (rows->tile_length >= rows->length ? PWJ_REDUCTION_SAVES : 0) |
            (across || rows->length < SHORT_ROW ? PWJ_REDUCTION_ROW_PHASES : 0);
}

/* ---- Phases ---------------------------------------------------------------------------------- */

static uint32_t first_total(const pwj_sweep *sweep) {
    uint32_t i = 0;
    while (sweep->operands[i].role != PWJ_SWEEP_TOTAL)
        i++;
    return i;
}

void pwj_phase_layout(const pwj_sweep *sweep, const pwj_temporaries *temporaries,
                      const pwj_phase_operands *phase, const pwj_layout_key *whole,
                      const pwj_traversal *whole_traversal, pwj_layout_key *layout,
                      pwj_traversal *traversal) {
    uint64_t staged = 0;
    *layout = (pwj_layout_key){.operand_count = phase->count};
    for (uint32_t i = 0; i < phase->count; i++) {
        uint32_t slot = phase->slots[i];
        if (slot >= PWJ_FIRST_TEMPORARY) {
            if (phase->is_per_row || !(temporaries->per_row >> (slot - PWJ_FIRST_TEMPORARY) & 1))
                continue; /* it has unit access */
            slot = first_total(sweep);
        }
        if (phase->is_per_row && i >= phase->output_count)
            layout->accesses[i] = sweep->operands[slot].role == PWJ_SWEEP_TOTAL
                                      ? PWJ_ACCESS_UNIT
                                      : PWJ_ACCESS_STRIDED;
        else
            layout->accesses[i] = whole->accesses[slot];
        if (traversal && !phase->is_per_row)
            staged |= (uint64_t)pwj_traversal_stages(whole_traversal, slot) << i;
    }
    if (traversal)
        *traversal =
            (pwj_traversal){phase->is_per_row ? PWJ_ORDER_ROWS : whole_traversal->order, 0, staged};
}
