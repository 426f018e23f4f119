/* One thread's share of a sweep that reduces:
 *
 *     for each tile's worth of rows:
 *         for each phase:
 *             for each subtree of the rows' elements that a tile holds:
 *                 run the phase, and push the sum of each of its terms on that term's stack */
#include "backends/devices/cpu/worker.h"
#include "backends/targets/processor.h"
#include "base/float_mode.h"

/* The numbers below `total` in the subtree of `size` leaves that starts at that one. */
static pwj_span subtree(int64_t leaf, int64_t size, int64_t total) {
    const unsigned block_log2 = pwj_block_log2(total);
    const int64_t first = pwj_leaf_element(leaf, block_log2),
                  step = (INT64_C(1) << block_log2) / size;
    return (pwj_span){first, step,
                      first < total ? pwj_smaller(size, (total - first - 1) / step + 1) : 0};
}

static int64_t first_leaf(const pwj_worker *w, int64_t place) {
    return pwj_leaf_element(place, pwj_block_log2(w->rows->runs)) * w->rows->run_length;
}

/* Across the rows, the lines of the input that a phase would only copy. */
static pwj_lines lines_of_input(const pwj_worker *w, const pwj_worker_phase *p, pwj_span rows,
                                pwj_span elements) {
    const uint32_t input = p->loaded->operands.slots[1];
    const int64_t stride = pwj_space_stride(w->space, w->reduced.first, input);
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    pwj_find_coordinates(w->space, w->kept, rows.first, coordinates);
    const uint64_t first =
        pwj_address_at(w, input, w->kept, coordinates) + (uint64_t)(elements.first * stride);
    return (pwj_lines){(const char *)(uintptr_t)first, elements.step * stride, elements.count};
}

static bool run_phase(pwj_worker *w, const pwj_worker_phase *p, pwj_span rows, int64_t place) {
    const int64_t length = w->rows->length, size = w->rows->tile_length,
                  rounds = pwj_count_rounds(w->job);
    for (int64_t round = 0, leaf = w->sweep->is_split ? first_leaf(w, place) : 0; round < rounds;
         round++, leaf += size) {
        const pwj_span elements = w->job->across
                                      ? subtree(leaf, size, length)
                                      : (pwj_span){leaf, 1, pwj_smaller(size, length - leaf)};
        if (pwj_count_down(&w->countdown, 32))
            return false;
        if (w->job->across && p->route == PWJ_TERMS_IN_PLACE) {
            pwj_push_lines(w, p->loaded->operands.slots[0], round,
                           lines_of_input(w, p, rows, elements), rows.count);
            continue;
        }
        if (elements.count > 0 && !pwj_run_on_tile(w, p, rows, elements))
            return false;
        for (uint64_t left = p->terms; left; left &= left - 1)
            pwj_push_tile(w, p, (uint32_t)__builtin_ctzll(left), round, elements.count, rows.count);
    }
    for (uint64_t left = p->terms; left; left &= left - 1) {
        const uint32_t term = (uint32_t)__builtin_ctzll(left);
        char *sums = pwj_finish_sums(w, term, rounds, rows.count);
        if (w->sweep->is_split)
            pwj_store_partial_sums(w, term, sums, place, w->kept, rows);
        for (uint32_t total = w->sweep->output_count; total < w->sweep->operand_count; total++)
            if (w->sweep->operands[total].role == PWJ_SWEEP_TOTAL &&
                w->sweep->operands[total].number == term)
                w->buffers[total] = sums;
    }
    return true;
}

/* `next` is the first row of the tile that is likely to follow. */
static bool run_phases(pwj_worker *w, pwj_span rows, int64_t place, int64_t next) {
    if (w->place_count)
        pwj_worker_look_ahead(w, next, rows.count);
    for (const pwj_worker_phase *p = w->phases; p < w->phases + w->job->code->count; p++) {
        w->upcoming.step = p->step;
        if (!(p->loaded->operands.is_per_row ? pwj_run_on_rows(w, p, rows)
                                             : run_phase(w, p, rows, place)))
            return false;
    }
    return true;
}

static void move_riders(pwj_worker *w, int64_t rows) {
    for (uint32_t i = 0; i < w->sweep->output_count; i++)
        if (w->sweep->operands[i].role == PWJ_SWEEP_RIDER)
            w->buffers[i] += rows * w->rows->length * w->sizes[i];
}

/* The rows lie apart, so they can be prefetched only if they are taken one at a time. Long ones are
 * too many terms for a combiner anyway. */
static bool run_riding_tile(pwj_worker *w, pwj_span rows, int64_t next) {
    if (!w->place_count && rows.count * w->rows->length <= PWJ_LONGEST_TILE)
        return run_phases(w, rows, 0, next);
    for (int64_t i = 0, row = rows.first; i < rows.count; i++, row += rows.step) {
        if (!run_phases(w, (pwj_span){row, 1, 1}, 0, i + 1 < rows.count ? row + rows.step : next))
            return false;
        move_riders(w, 1);
    }
    move_riders(w, -rows.count);
    return true;
}

static bool run_with_riders(pwj_worker *w, int64_t place) {
    const pwj_rows *plan = w->rows;
    const int64_t rounds = plan->run_length / plan->tile_rows;
    for (int64_t round = 0; round < rounds; round++) {
        const int64_t leaf = first_leaf(w, place) + round * plan->tile_rows;
        const pwj_span rows = subtree(leaf, plan->tile_rows, plan->count);
        if (rows.count &&
            !run_riding_tile(w, rows,
                             subtree(leaf + plan->tile_rows, plan->tile_rows, plan->count).first))
            return false;
        for (uint32_t i = 0; i < w->sweep->output_count; i++)
            if (w->sweep->operands[i].role == PWJ_SWEEP_RIDER)
                pwj_push_lines(w, i, round, pwj_buffered_lines(w, i, rows.count, plan->length),
                               plan->length);
    }
    for (uint32_t i = 0; i < w->sweep->output_count; i++)
        if (w->sweep->operands[i].role == PWJ_SWEEP_RIDER)
            pwj_store_partial_sums(w, i, pwj_finish_sums(w, i, rounds, plan->length), place,
                                   w->reduced, (pwj_span){0, 1, plan->length});
    return true;
}

/* Across the rows, a tile's lie along one dimension. This many rows are thus divided evenly. */
static int64_t rows_in_line(const pwj_sweep_job *job) {
    const pwj_rows *rows = job->launch->rows;
    return job->across ? job->launch->space->extents[rows->kept_rank - 1] : rows->count;
}

int64_t pwj_count_tasks_per_run(const pwj_sweep_job *job) {
    const pwj_rows *rows = job->launch->rows;
    if (pwj_has_riders(&job->code->sweep))
        return 1;
    return rows->count / rows_in_line(job) * ((rows_in_line(job) - 1) / rows->tile_rows + 1);
}

static bool run_task(pwj_worker *w, int64_t task) {
    if (pwj_has_riders(w->sweep))
        return run_with_riders(w, task);
    const int64_t line = rows_in_line(w->job), size = w->rows->tile_rows;
    const int64_t tiles = (line - 1) / size + 1, tile = task % w->job->tasks_per_run;
    const int64_t start = tile % tiles * size;
    const pwj_span rows = {tile / tiles * line + start, 1, pwj_smaller(size, line - start)};
    return run_phases(w, rows, task / w->job->tasks_per_run, rows.first + rows.count);
}

void pwj_run_sweep_tasks(pwj_sweep_job *job, int64_t first, int64_t end) {
    pwj_worker w;
    if (!pwj_worker_start(&w, job)) {
        job->status = PWJ_ERROR_MEMORY;
        return;
    }
    const uint64_t mode = pwj_enter_ieee_mode();
    for (int64_t task = first; task < end && !job->failure && job->status == PWJ_OK; task++)
        if (!run_task(&w, task))
            break;
    pwj_restore_float_mode(mode);
    if (!job->memory_policy.is_cached)
        pwj_processor_fence_streams();
    pwj_worker_finish(&w);
}
