#include "lowering/plan/reduction.h"

#include "lowering/plan/simt/teams.h"
#include "lowering/plan/vector/tiles.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Rows ------------------------------------------------------------------------------------ */

static void add_unit_dimension(pwj_space *space) {
    space->extents[space->rank] = 1;
    memset(pwj_space_strides(space, space->rank), 0, space->operand_count * sizeof(int64_t));
    space->rank++;
}

/* The rows may be taken in any order, unless something is summed over them. */
static void sort_rows(pwj_space *space, int32_t kept_rank) {
    const uint32_t leader = pwj_largest_operand(space);
    for (int32_t next = 1; next < kept_rank; next++)
        for (int32_t d = next; d > 0; d--) {
            const int64_t outer = llabs(pwj_space_stride(space, d - 1, leader));
            if (!outer || llabs(pwj_space_stride(space, d, leader)) <= outer)
                break;
            pwj_space_swap_with_outer(space, d);
        }
}

void pwj_find_rows(pwj_space *space, const pwj_sweep *sweep, pwj_rows *rows) {
    *rows = (pwj_rows){.count = 1, .length = 1, .runs = 1};
    const pwj_dims all = pwj_long_dims(&sweep->shape);
    if (all == sweep->reduced)
        add_unit_dimension(space);
    for (int32_t axis = PWJ_MAX_SHAPE_RANK - 1, d = 0; d < space->rank; axis--) {
        if (axis >= 0 && !(all >> axis & 1))
            continue;
        const bool is_kept = axis < 0 || !(sweep->reduced >> axis & 1);
        *(is_kept ? &rows->count : &rows->length) *= space->extents[d];
        for (int32_t at = d++; is_kept && at > rows->kept_rank; at--)
            pwj_space_swap_with_outer(space, at);
        rows->kept_rank += is_kept;
    }
    if (!pwj_has_riders(sweep))
        sort_rows(space, rows->kept_rank);
    rows->kept_rank = pwj_space_merge(space, rows->kept_rank);
    rows->run_length = pwj_power_above(rows->length);
    rows->run_stride = sweep->is_split ? rows->count : rows->length;
}

/* A stride of 0 does not lead anywhere, so it counts as the longest. */
static bool is_fastest_across(const pwj_space *space, const pwj_rows *rows) {
    const uint32_t leader = pwj_largest_operand(space);
    const uint64_t across = (uint64_t)llabs(pwj_space_stride(space, rows->kept_rank - 1, leader));
    const uint64_t along = (uint64_t)llabs(pwj_space_stride(space, space->rank - 1, leader));
    return across && along && across < along;
}

/* ---- Choices --------------------------------------------------------------------------------- */

pwj_mode pwj_choose_mode(const pwj_space *space, const pwj_rows *rows,
                         const pwj_hardware *hardware) {
    const bool across = is_fastest_across(space, rows);
    const bool splits = hardware->style == PWJ_LOOPS_VECTOR
                            ? pwj_tiles_need_runs(rows, across, hardware)
                            : pwj_teams_need_runs(space, rows, across, hardware);
    return splits ? PWJ_MODE_SPLIT : PWJ_MODE_WHOLE;
}

/* A smaller sweep stays in the cache, and with fewer rows the partial sums would be much of it. */
bool pwj_would_ride(const pwj_space *space, const pwj_rows *rows) {
    enum { FEWEST_ELEMENTS = 1 << 17, SHORTEST_ROW = 257 };
    return is_fastest_across(space, rows) && rows->length >= SHORTEST_ROW &&
           space->element_count >= FEWEST_ELEMENTS;
}

bool pwj_can_carry(const pwj_space *space, const pwj_rows *rows, const pwj_hardware *hardware) {
    if (is_fastest_across(space, rows))
        return false;
    return hardware->style == PWJ_LOOPS_VECTOR ? rows->length <= PWJ_LONGEST_TILE
                                               : pwj_teams_can_carry(rows, hardware);
}

void pwj_reduction_choose(const pwj_space *space, const uint64_t *bases, const pwj_sweep *sweep,
                          const pwj_hardware *hardware, pwj_space *room, pwj_loop_plan *plan) {
    const bool across = !pwj_has_riders(sweep) && is_fastest_across(space, &plan->rows);
    plan->layout = (pwj_layout_key){.operand_count = (uint8_t)space->operand_count};
    if (hardware->style == PWJ_LOOPS_VECTOR)
        pwj_tiles_choose(space, sweep, across, hardware, room, &plan->rows, &plan->traversal,
                         &plan->layout);
    else
        pwj_teams_choose(space, bases, sweep, across, hardware, &plan->rows, &plan->layout);
}

void pwj_reduction_print(pwj_buffer *text, const pwj_space *space, const pwj_sweep *sweep,
                         const pwj_loop_plan *plan) {
    static const char *const roles[] = {
        [PWJ_SWEEP_OUTPUT] = "output",
        [PWJ_SWEEP_KEPT] = "totals kept",
        [PWJ_SWEEP_TERM] = "term",
        [PWJ_SWEEP_PARTIAL] = "term, summed in runs",
        [PWJ_SWEEP_RIDER] = "term, summed over runs of rows",
        [PWJ_SWEEP_INPUT] = "input",
        [PWJ_SWEEP_BUFFER] = "earlier totals",
        [PWJ_SWEEP_PARTIALS] = "partial sums",
        [PWJ_SWEEP_TOTAL] = "total",
        [PWJ_SWEEP_POSITION] = "position",
        [PWJ_SWEEP_ARANGE] = "position",
    };
    const pwj_rows *rows = &plan->rows;
    const pwj_reduction_layout *layout = &plan->layout.reduction;
    pwj_buffer_print(
        text, "plan: reduction, with lanes %s the rows\nrows: %" PRId64 " of %" PRId64 "\n",
        layout->lanes == PWJ_LANES_ALONG_ROWS ? "along" : "across", rows->count, rows->length);
    if (sweep->is_split || pwj_has_riders(sweep))
        pwj_buffer_print(text, "runs: %" PRId64 " of %" PRId64 "\n", rows->runs, rows->run_length);
    if (plan->layout.execution == PWJ_EXECUTION_VECTOR)
        pwj_buffer_print(text, "tile: %" PRId64 " rows by %" PRId64 "\n", rows->tile_rows,
                         rows->tile_length);
    else
        pwj_buffer_print(text, "threads: %u for each row, each with %u chunks of %u%s\n",
                         1U << layout->threads_log2, 1U << layout->chunks_log2,
                         plan->layout.simt.width,
                         layout->levels         ? ", in a loop"
                         : layout->cluster_log2 ? ", in a cluster unless the kernel can fail"
                                                : "");
    for (uint32_t i = 0; i < space->operand_count; i++) {
        pwj_buffer_print(text, "operand %" PRIu32 ": %s, strides", i,
                         roles[sweep->operands[i].role]);
        for (int32_t d = 0; d < space->rank; d++)
            pwj_buffer_print(text, "%s %" PRId64, d == rows->kept_rank ? " |" : "",
                             pwj_space_stride(space, d, i));
        pwj_buffer_print(text, "\n");
    }
}
