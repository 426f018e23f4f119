/* One thread's share of a sweep that reduces:
 *
 *     for each tile's worth of rows:
 *         for each phase:
 *             for each subtree of the rows' elements that a tile holds:
 *                 run the phase, and push the sum of each of its terms on that term's stack
 *
 * A stack holds one sum for each bit that is set in the count of subtrees so far. Pushing another
 * carries as a binary counter does, which combines neighbours in the order of the whole tree. */
#include "backends/devices/cpu/copy.h"
#include "backends/devices/cpu/phases.h"
#include "backends/targets/processor.h"
#include "base/float_mode.h"
#include "base/memory.h"

#include <string.h>

enum { SLOTS = PWJ_FIRST_TEMPORARY + PWJ_MAX_TEMPORARIES };

/* Some numbers of rows, or of the elements of a row. */
typedef struct span {
    int64_t first, step, count;
} span;

/* The dimensions of the space that such numbers count. */
typedef struct dimensions {
    int32_t first, end;
} dimensions;

typedef struct stack {
    char *levels;
    size_t pitch; /* in bytes, of a level */
} stack;

typedef struct phase {
    pwj_job job;
    pwj_layout_key layout;
    const pwj_loaded_phase *loaded;
} phase;

typedef struct worker {
    pwj_sweep_job *job;
    const pwj_sweep *sweep;
    const pwj_space *space;
    const pwj_rows *rows;
    dimensions kept, reduced;
    pwj_countdown countdown;
    phase *phases;
    pwj_space *block_space; /* for the interpreter */
    /* These are by slot. A total's buffer is a level of its term's stack. */
    char *buffers[SLOTS];
    uint8_t sizes[SLOTS];
    bool is_per_row[SLOTS];
    stack stacks[PWJ_MAX_OPERANDS];
    char *halves; /* room for half of a tile */
} worker;

/* ---- Running a phase on a tile --------------------------------------------------------------- */

static bool interpret(const worker *w, const phase *p, const pwj_block *block) {
    pwj_space *space = memcpy(w->block_space, p->job.space, pwj_space_size(0, 0));
    uint64_t bases[PWJ_MAX_OPERANDS];
    space->rank = 2;
    space->extents[0] = block->rows;
    space->extents[1] = block->columns;
    for (uint32_t i = 0; i < space->operand_count; i++) {
        bases[i] = block->operands[i].base;
        pwj_space_strides(space, 0)[i] = block->operands[i].row_stride;
        pwj_space_strides(space, 1)[i] = block->operands[i].column_stride;
    }
    pwj_launch launch = *w->job->launch;
    launch.space = space;
    launch.bases = bases;
    const pwj_status status =
        pwj_interpret_launch(w->job->device, p->loaded->code, &launch, &w->job->failure);
    if (status == PWJ_ERROR_MEMORY)
        w->job->status = status;
    return status == PWJ_OK;
}

static bool run_block(const worker *w, const phase *p, pwj_block *block) {
    if (w->job->code->is_interpreted)
        return interpret(w, p, block);
    return p->job.traversal.order == PWJ_ORDER_ROWS ? pwj_run_block(&p->job, block)
                                                    : pwj_run_staged(&p->job, block, NULL);
}

static void find_coordinates(const pwj_space *space, dimensions which, int64_t number,
                             int64_t *coordinates) {
    for (int32_t d = which.end - 1; d > which.first; d--) {
        coordinates[d] = number % space->extents[d];
        number /= space->extents[d];
    }
    coordinates[which.first] = number;
}

static uint64_t address_at(const worker *w, uint32_t operand, dimensions which,
                           const int64_t *coordinates) {
    uint64_t address = w->job->launch->bases[operand];
    for (int32_t d = which.first; d < which.end; d++)
        address += (uint64_t)coordinates[d] * (uint64_t)pwj_space_stride(w->space, d, operand);
    return address;
}

/* How many of a span's numbers, from the one at those coordinates on, differ in the last alone. */
static int64_t count_in_line(const worker *w, dimensions which, const int64_t *coordinates, span s,
                             int64_t done) {
    const int64_t left = w->space->extents[which.end - 1] - coordinates[which.end - 1];
    return pwj_smaller(s.count - done, s.step == 1 ? left : (left - 1) / s.step + 1);
}

static bool run_on_rows(const worker *w, const phase *p, span rows) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    for (int64_t done = 0, count; done < rows.count; done += count) {
        pwj_block block;
        find_coordinates(w->space, w->kept, rows.first + done * rows.step, coordinates);
        block.columns = count = count_in_line(w, w->kept, coordinates, rows, done);
        block.rows = 1;
        for (uint32_t i = 0; i < operands->count; i++) {
            const uint32_t slot = operands->slots[i];
            const int64_t size = w->sizes[slot];
            block.operands[i] =
                w->buffers[slot]
                    ? (pwj_block_operand){(uintptr_t)(w->buffers[slot] + done * size), size, 0}
                    : (pwj_block_operand){
                          address_at(w, slot, w->kept, coordinates),
                          pwj_space_stride(w->space, w->kept.end - 1, slot) * rows.step, 0};
        }
        if (!run_block(w, p, &block))
            return false;
    }
    return true;
}

/* A tile's buffers are dense, with the `inner` numbers fastest. Those have a step of 1. */
static bool run_on_tile(const worker *w, const phase *p, span rows, span elements) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    const pwj_space *space = w->space;
    const bool across = w->job->across;
    const span outer = across ? elements : rows, inner = across ? rows : elements;
    const dimensions outers = across ? w->reduced : w->kept, inners = across ? w->kept : w->reduced;
    const int32_t column_dimension = pwj_block_columns(space, w->rows, across);
    const int32_t row_dimension = pwj_block_rows(space, across);
    const bool has_inner_rows = row_dimension != outers.end - 1;
    const int64_t extent = space->extents[column_dimension];
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    for (int64_t o = 0, j = 0; o < outer.count;) {
        pwj_block block;
        find_coordinates(space, outers, outer.first + o * outer.step, coordinates);
        find_coordinates(space, inners, inner.first + j, coordinates);
        block.columns = count_in_line(w, inners, coordinates, inner, j);
        if (!has_inner_rows)
            block.rows = count_in_line(w, outers, coordinates, outer, o);
        else
            block.rows =
                block.columns < extent
                    ? 1
                    : pwj_smaller((inner.count - j) / extent,
                                  space->extents[row_dimension] - coordinates[row_dimension]);
        for (uint32_t i = 0; i < operands->count; i++) {
            const uint32_t slot = operands->slots[i];
            if (!w->buffers[slot]) {
                block.operands[i] = (pwj_block_operand){
                    address_at(w, slot, (dimensions){0, space->rank}, coordinates),
                    pwj_space_stride(space, column_dimension, slot),
                    pwj_space_stride(space, row_dimension, slot) *
                        (has_inner_rows ? 1 : outer.step)};
                continue;
            }
            const int64_t size = w->sizes[slot];
            const int64_t by_inner = w->is_per_row[slot] && !across ? 0 : size;
            const int64_t by_outer = !w->is_per_row[slot] ? inner.count * size : across ? 0 : size;
            block.operands[i] =
                (pwj_block_operand){(uintptr_t)(w->buffers[slot] + o * by_outer + j * by_inner),
                                    by_inner, has_inner_rows ? extent * by_inner : by_outer};
        }
        j += has_inner_rows ? block.rows * block.columns : block.columns;
        o += j < inner.count ? 0 : has_inner_rows ? 1 : block.rows;
        j = j < inner.count ? j : 0;
        if (!run_block(w, p, &block))
            return false;
    }
    return true;
}

/* ---- Sums ------------------------------------------------------------------------------------ */

static void fill_with_identity(const worker *w, uint32_t term, char *to, int64_t count) {
    const pwj_sweep_operand *operand = &w->sweep->operands[term];
    const uint64_t words[2] = {
        pwj_combine_identity(operand->combine, pwj_dtypes[operand->dtype].part)};
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * w->sizes[term], words, w->sizes[term]);
}

/* Combines by halves the `count` lines of a term's buffer, each of `width` elements. */
static void combine_lines(const worker *w, uint32_t term, char *to, int64_t count, int64_t width) {
    const pwj_combiner *combiner = w->job->code->combiners[term];
    const size_t line = (size_t)width * w->sizes[term];
    const char *terms = w->buffers[term];
    const int64_t half = pwj_power_above(count) / 2;
    if (count == 1) {
        memcpy(to, terms, line);
        return;
    }
    char *rest = half == 1 ? to : w->halves;
    const size_t paired = (size_t)(count - half) * line;
    combiner->pair(rest, terms, terms + (size_t)half * line, (count - half) * width);
    memcpy(rest + paired, terms + paired, (size_t)half * line - paired);
    for (int64_t left = half / 2; left > 1; left /= 2)
        combiner->accumulate(rest, rest + (size_t)left * line, left * width);
    if (half > 1)
        combiner->pair(to, rest, rest + line, width);
}

static char *level_of(const worker *w, uint32_t term, int level) {
    return w->stacks[term].levels + (size_t)level * w->stacks[term].pitch;
}

/* Pushes `width` sums, each of `count` terms, as the subtree of that number. */
static void push(const worker *w, uint32_t term, int64_t number, int64_t count, int64_t width,
                 bool are_lines) {
    const pwj_combiner *combiner = w->job->code->combiners[term];
    const int carries = __builtin_ctzll(~(uint64_t)number);
    char *sums = level_of(w, term, carries);
    if (count <= 0)
        fill_with_identity(w, term, sums, width);
    else if (are_lines)
        combine_lines(w, term, sums, count, width);
    else
        combiner->rows(sums, w->buffers[term], width, count);
    for (int level = 0; level < carries; level++)
        combiner->accumulate(sums, level_of(w, term, level), width);
}

/* Returns the sums of that many subtrees. */
static char *finish_sums(const worker *w, uint32_t term, int64_t count, int64_t width) {
    char *sums = level_of(w, term, __builtin_ctzll((uint64_t)count));
    while (count &= count - 1)
        w->job->code->combiners[term]->accumulate(
            sums, level_of(w, term, __builtin_ctzll((uint64_t)count)), width);
    return sums;
}

static void store_partial_sums(const worker *w, uint32_t term, const char *sums, int64_t place,
                               dimensions which, span s) {
    const int64_t size = w->sizes[term];
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    for (int64_t done = 0, count; done < s.count; done += count) {
        find_coordinates(w->space, which, s.first + done, coordinates);
        count = count_in_line(w, which, coordinates, s, done);
        const pwj_block_operand to = {address_at(w, term, which, coordinates) +
                                          (uint64_t)(place * w->rows->run_stride * size),
                                      pwj_space_stride(w->space, which.end - 1, term), 0};
        pwj_copy_elements(to, (pwj_block_operand){(uintptr_t)(sums + done * size), size, 0}, count,
                          1, (unsigned)size);
    }
}

/* ---- Tasks ----------------------------------------------------------------------------------- */

/* The numbers below `total` in the subtree of `size` leaves that starts at that one. */
static span subtree(int64_t leaf, int64_t size, int64_t total) {
    const unsigned block_log2 = pwj_block_log2(total);
    const int64_t first = pwj_leaf_element(leaf, block_log2),
                  step = (INT64_C(1) << block_log2) / size;
    return (span){first, step,
                  first < total ? pwj_smaller(size, (total - first - 1) / step + 1) : 0};
}

static int64_t first_leaf(const worker *w, int64_t place) {
    return pwj_leaf_element(place, pwj_block_log2(w->rows->runs)) * w->rows->run_length;
}

static int64_t count_rounds(const pwj_sweep_job *job) {
    const pwj_rows *rows = job->launch->rows;
    const int64_t leaves = job->code->sweep.is_split ? rows->run_length
                           : job->across             ? pwj_leaf_count(rows->length)
                                                     : rows->length;
    return (leaves - 1) / rows->tile_length + 1;
}

static bool is_summed_by(const worker *w, const phase *p, uint32_t output) {
    const uint32_t slot = p->loaded->operands.slots[output];
    return slot < PWJ_FIRST_TEMPORARY && w->job->code->combiners[slot] &&
           w->sweep->operands[slot].role != PWJ_SWEEP_RIDER;
}

static bool run_phase(worker *w, const phase *p, span rows, int64_t place) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    const int64_t length = w->rows->length, size = w->rows->tile_length,
                  rounds = count_rounds(w->job);
    for (int64_t round = 0, leaf = w->sweep->is_split ? first_leaf(w, place) : 0; round < rounds;
         round++, leaf += size) {
        const span elements = w->job->across ? subtree(leaf, size, length)
                                             : (span){leaf, 1, pwj_smaller(size, length - leaf)};
        if (pwj_count_down(&w->countdown, 32) ||
            (elements.count > 0 && !run_on_tile(w, p, rows, elements)))
            return false;
        for (uint32_t i = 0; i < operands->output_count; i++)
            if (is_summed_by(w, p, i))
                push(w, operands->slots[i], round, elements.count, rows.count, w->job->across);
    }
    for (uint32_t i = 0; i < operands->output_count; i++) {
        if (!is_summed_by(w, p, i))
            continue;
        const uint32_t term = operands->slots[i];
        char *sums = finish_sums(w, term, rounds, rows.count);
        if (w->sweep->is_split)
            store_partial_sums(w, term, sums, place, w->kept, rows);
        for (uint32_t total = w->sweep->output_count; total < w->sweep->operand_count; total++)
            if (w->sweep->operands[total].role == PWJ_SWEEP_TOTAL &&
                w->sweep->operands[total].number == term)
                w->buffers[total] = sums;
    }
    return true;
}

static bool run_phases(worker *w, span rows, int64_t place) {
    for (const phase *p = w->phases; p < w->phases + w->job->code->count; p++)
        if (!(p->loaded->operands.is_per_row ? run_on_rows(w, p, rows)
                                             : run_phase(w, p, rows, place)))
            return false;
    return true;
}

static bool run_with_riders(worker *w, int64_t place) {
    const pwj_rows *plan = w->rows;
    const int64_t rounds = plan->run_length / plan->tile_rows;
    for (int64_t round = 0; round < rounds; round++) {
        const span rows =
            subtree(first_leaf(w, place) + round * plan->tile_rows, plan->tile_rows, plan->count);
        if (rows.count && !run_phases(w, rows, 0))
            return false;
        for (uint32_t i = 0; i < w->sweep->output_count; i++)
            if (w->sweep->operands[i].role == PWJ_SWEEP_RIDER)
                push(w, i, round, rows.count, plan->length, true);
    }
    for (uint32_t i = 0; i < w->sweep->output_count; i++)
        if (w->sweep->operands[i].role == PWJ_SWEEP_RIDER)
            store_partial_sums(w, i, finish_sums(w, i, rounds, plan->length), place, w->reduced,
                               (span){0, 1, plan->length});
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

static bool run_task(worker *w, int64_t task) {
    if (pwj_has_riders(w->sweep))
        return run_with_riders(w, task);
    const int64_t line = rows_in_line(w->job), size = w->rows->tile_rows;
    const int64_t tiles = (line - 1) / size + 1, tile = task % w->job->tasks_per_run;
    const int64_t start = tile % tiles * size;
    return run_phases(w, (span){tile / tiles * line + start, 1, pwj_smaller(size, line - start)},
                      task / w->job->tasks_per_run);
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* Hands out pieces of one allocation. It is first run with no memory, to find the size. */
typedef struct carver {
    uintptr_t next;
} carver;

static void *carve(carver *c, size_t bytes) {
    void *piece = (void *)c->next;
    c->next += (bytes + PWJ_CACHE_LINE - 1) & -(size_t)PWJ_CACHE_LINE;
    return piece;
}

static void carve_buffers(worker *w, carver *c) {
    const pwj_phased_code *code = w->job->code;
    const pwj_rows *rows = w->rows;
    const size_t tile = (size_t)(rows->tile_rows * rows->tile_length);
    size_t widest = 0;
    for (uint32_t i = 0; i < w->sweep->operand_count; i++) {
        const pwj_sweep_role role = w->sweep->operands[i].role;
        w->sizes[i] = w->space->element_sizes[i];
        w->is_per_row[i] = role == PWJ_SWEEP_TOTAL;
        if (!pwj_is_term(role))
            continue;
        const bool rides = role == PWJ_SWEEP_RIDER;
        const int64_t rounds = rides ? rows->run_length / rows->tile_rows : count_rounds(w->job);
        const size_t pitch = (size_t)(rides ? rows->length : rows->tile_rows) * w->sizes[i];
        w->buffers[i] = carve(c, tile * w->sizes[i]);
        w->stacks[i] = (stack){carve(c, pitch * (pwj_log2_rounded_up(rounds) + 1)), pitch};
        widest = (rides || w->job->across) && w->sizes[i] > widest ? w->sizes[i] : widest;
    }
    for (uint32_t i = 0; i < code->temporaries.count; i++) {
        const uint32_t slot = PWJ_FIRST_TEMPORARY + i;
        w->sizes[slot] = code->temporaries.sizes[i];
        w->is_per_row[slot] = code->temporaries.per_row >> i & 1;
        w->buffers[slot] =
            carve(c, (w->is_per_row[slot] ? (size_t)rows->tile_rows : tile) * w->sizes[slot]);
    }
    w->halves = carve(c, tile / 2 * widest);
    w->phases = carve(c, code->count * sizeof(phase));
    w->block_space = carve(c, pwj_space_size(2, PWJ_MAX_OPERANDS));
}

/* Only a phase whose outputs all go to memory may bypass the cache. */
static pwj_memory_policy policy_for(const worker *w, const phase *p) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    pwj_memory_policy policy = w->job->memory_policy;
    if (operands->is_per_row)
        return (pwj_memory_policy){.is_cached = true};
    policy.streaming = !policy.is_cached && !w->job->is_in_place;
    for (uint32_t i = 0; i < operands->output_count; i++)
        policy.streaming &= !w->buffers[operands->slots[i]] &&
                            p->layout.accesses[i] == PWJ_ACCESS_UNIT &&
                            !pwj_traversal_stages(&p->job.traversal, i);
    return policy;
}

static void start_phase(worker *w, uint32_t number, pwj_space *space) {
    const pwj_phased_code *code = w->job->code;
    const pwj_launch *launch = w->job->launch;
    phase *p = &w->phases[number];
    p->loaded = &code->phases[number];
    const pwj_phase_operands *operands = &p->loaded->operands;
    space->operand_count = operands->count;
    space->output_count = operands->output_count;
    space->position_count = operands->position_count;
    for (uint32_t i = 0; i < operands->count; i++)
        space->element_sizes[i] = w->sizes[operands->slots[i]];
    p->job = (pwj_job){.space = space,
                       .layout = &p->layout,
                       .uniforms = launch->uniforms,
                       .is_in_place = w->job->is_in_place && !operands->is_per_row &&
                                      operands->number == pwj_last_phase(w->sweep),
                       .failure = &w->job->failure,
                       .watch = launch->watch,
                       .countdown = &w->countdown};
    if (code->is_interpreted)
        return;
    p->job.function = (pwj_block_function)p->loaded->code->mapping.entry;
    p->job.lanes = p->loaded->code->traits.lanes;
    pwj_phase_layout(w->sweep, &code->temporaries, operands, launch->layout, launch->traversal,
                     &p->layout, &p->job.traversal);
    p->job.memory_policy = policy_for(w, p);
}

void pwj_run_sweep_tasks(pwj_sweep_job *job, int64_t first, int64_t end) {
    const pwj_launch *launch = job->launch;
    const pwj_allocator *allocator = &job->device->host->allocator;
    worker w = {.job = job,
                .sweep = &job->code->sweep,
                .space = launch->space,
                .rows = launch->rows,
                .kept = {0, launch->rows->kept_rank},
                .reduced = {launch->rows->kept_rank, launch->space->rank},
                .countdown = pwj_countdown_for(launch->watch)};
    carver measure = {0};
    carve_buffers(&w, &measure);
    const size_t space_size = pwj_space_size(0, 0);
    void *memory = pwj_allocate_aligned(
        allocator, measure.next + job->code->count * (space_size + PWJ_CACHE_LINE));
    if (!memory) {
        job->status = PWJ_ERROR_MEMORY;
        return;
    }
    carver c = {(uintptr_t)memory};
    carve_buffers(&w, &c);
    for (uint32_t i = 0; i < job->code->count; i++)
        start_phase(&w, i, carve(&c, space_size));

    const uint64_t mode = pwj_enter_ieee_mode();
    for (int64_t task = first; task < end && !job->failure && job->status == PWJ_OK; task++)
        if (!run_task(&w, task))
            break;
    pwj_restore_float_mode(mode);
    if (!job->memory_policy.is_cached)
        pwj_processor_fence_streams();
    pwj_release_aligned(allocator, memory);
}
