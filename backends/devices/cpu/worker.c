#include "backends/devices/cpu/worker.h"

#include "base/memory.h"

/* ---- Buffers --------------------------------------------------------------------------------- */

/* Hands out pieces of one allocation. It is first run with no memory, to find the size. */
typedef struct carver {
    uintptr_t next;
} carver;

static size_t whole_lines(size_t bytes) {
    return (bytes + PWJ_CACHE_LINE - 1) & -(size_t)PWJ_CACHE_LINE;
}

static void *carve(carver *c, size_t bytes) {
    void *piece = (void *)c->next;
    c->next += whole_lines(bytes);
    return piece;
}

static void carve_buffers(pwj_worker *w, carver *c) {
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
        const int64_t rounds =
            rides ? rows->run_length / rows->tile_rows : pwj_count_rounds(w->job);
        const size_t pitch =
            whole_lines((size_t)(rides ? rows->length : rows->tile_rows) * w->sizes[i] +
                        PWJ_COMBINER_WRITES_PAST);
        w->buffers[i] = carve(c, tile * w->sizes[i]);
        w->stacks[i] = (pwj_sum_stack){carve(c, pitch * (pwj_log2_rounded_up(rounds) + 1)), pitch,
                                       carve(c, pwj_halved_size((int64_t)tile))};
        widest = (rides || w->job->across) && w->sizes[i] > widest ? w->sizes[i] : widest;
    }
    for (uint32_t i = 0; i < code->temporaries.count; i++) {
        const uint32_t slot = PWJ_FIRST_TEMPORARY + i;
        w->sizes[slot] = code->temporaries.sizes[i];
        w->is_per_row[slot] = code->temporaries.per_row >> i & 1;
        w->buffers[slot] =
            carve(c, (w->is_per_row[slot] ? (size_t)rows->tile_rows : tile) * w->sizes[slot]);
    }
    w->halves = carve(c, tile / 2 * widest + PWJ_COMBINER_READS_PAST);
    w->phases = carve(c, code->count * sizeof(pwj_worker_phase));
    w->block_space = carve(c, pwj_space_size(2, PWJ_MAX_OPERANDS));
}

/* ---- Looking ahead --------------------------------------------------------------------------- */

static bool is_dense_in_tiles(const pwj_worker *w, uint32_t operand) {
    int64_t bytes = w->sizes[operand];
    for (int32_t d = w->space->rank - 1; d >= w->kept.end - 1; bytes *= w->space->extents[d--])
        if (pwj_space_stride(w->space, d, operand) != bytes &&
            (d >= w->kept.end || (w->rows->tile_rows > 1 && !pwj_has_riders(w->sweep)) ||
             !pwj_space_stride(w->space, d, operand)))
            return false;
    return true;
}

/* Returns false if the operands need more places, at that many bytes of each element for each. */
static bool choose_places(pwj_worker *w, uint32_t streamed, int64_t bytes) {
    w->place_count = 0;
    for (uint32_t i = w->sweep->operand_count - w->sweep->position_count; i-- > 0;) {
        if (i == streamed || !is_dense_in_tiles(w, i))
            continue;
        for (int64_t offset = 0; offset < w->sizes[i]; offset += bytes) {
            if (w->place_count == PWJ_UPCOMING_PLACES)
                return false;
            w->places[w->place_count].operand = i;
            w->places[w->place_count++].offset = offset;
        }
    }
    return true;
}

static bool can_look_ahead(const pwj_worker *w) {
    enum { LONGEST_ROW = 1 << 16, SHORTEST_ROW_WITH_RIDERS = 2048 };
    if (w->job->memory_policy.is_cached || w->job->code->is_interpreted || w->job->across)
        return false;
    return pwj_last_phase(w->sweep) > 0 && w->rows->length <= LONGEST_ROW &&
           (!pwj_has_riders(w->sweep) || w->rows->length >= SHORTEST_ROW_WITH_RIDERS);
}

static int64_t work_of(const pwj_worker_phase *p) {
    return p->loaded->operands.is_per_row || p->route == PWJ_TERMS_IN_PLACE
               ? 0
               : p->loaded->code->traits.work;
}

/* A tile's first phase would wait for memory, and the others would leave it idle. So they all
 * prefetch the next tile, each a share that is in proportion to its work. */
static void plan_looking_ahead(pwj_worker *w) {
    enum { MOST_BYTES = 16 };
    pwj_worker_phase *end = w->phases + w->job->code->count;
    int64_t work = 1, bytes = 1;
    uint32_t streamed = UINT32_MAX;
    for (const pwj_worker_phase *p = w->phases; p < end; p++) {
        work += work_of(p);
        if (p->job.memory_policy.streaming)
            streamed = p->loaded->operands.slots[0];
    }
    while (!choose_places(w, streamed, bytes) && bytes < MOST_BYTES)
        bytes *= 2;
    for (pwj_worker_phase *p = w->phases; p < end && w->place_count; p++) {
        p->step = pwj_smaller(bytes * p->job.lanes * work_of(p) / work + 1, PWJ_CACHE_LINE);
        p->job.memory_policy.ahead = p->job.memory_policy.ahead_of_streams = 0;
    }
}

void pwj_worker_look_ahead(pwj_worker *w, int64_t row, int64_t rows) {
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    pwj_find_coordinates(w->space, w->kept, row, coordinates);
    for (uint32_t i = 0; i < PWJ_UPCOMING_PLACES; i++) {
        const uint32_t place = i < w->place_count ? i : 0;
        w->upcoming.places[i] = pwj_address_at(w, w->places[place].operand, w->kept, coordinates) +
                                (uint64_t)(w->places[place].offset * rows * w->rows->length);
    }
}

/* ---- Phases ---------------------------------------------------------------------------------- */

/* Whether the rows of a block are short, and lie apart. */
static bool has_gaps(const pwj_worker *w) {
    enum { LONGEST_BYTES = 32 << 10 };
    const uint32_t leader = pwj_largest_operand(w->space);
    const int32_t rows = (int32_t)pwj_larger(pwj_block_rows(w->space, false), 0);
    const int64_t bytes = w->space->extents[w->reduced.end - 1] * w->sizes[leader];
    return w->job->across || pwj_has_riders(w->sweep) ||
           (bytes <= LONGEST_BYTES && pwj_space_stride(w->space, rows, leader) > bytes);
}

/* Streaming stores are slow if they leave most of a line for later, or go to several in turn. So
 * only the first output may stream. */
static pwj_memory_policy policy_for(const pwj_worker *w, const pwj_worker_phase *p) {
    const uint32_t first = p->loaded->operands.slots[0];
    pwj_memory_policy policy = w->job->memory_policy;
    if (p->loaded->operands.is_per_row)
        return (pwj_memory_policy){.is_cached = true};
    policy.by_rows = has_gaps(w) && p->job.traversal.order == PWJ_ORDER_ROWS;
    policy.streaming &= !w->buffers[first] && !w->job->is_in_place &&
                        2 * p->job.lanes * w->sizes[first] >= PWJ_CACHE_LINE &&
                        p->layout.accesses[0] == PWJ_ACCESS_UNIT &&
                        !pwj_traversal_stages(&p->job.traversal, 0);
    return policy;
}

/* Across the rows: whether an input's lines are dense, and are long or lie end to end. */
static bool has_plain_lines(const pwj_worker *w, uint32_t input) {
    enum { LONG_BYTES = 512 };
    const int32_t inner = w->space->rank - 1;
    const int64_t size = w->sizes[input], line = w->rows->tile_rows * size;
    const bool adjoin = pwj_space_stride(w->space, inner, input) == line &&
                        line % PWJ_CACHE_LINE == 0 &&
                        w->rows->tile_length == INT64_C(1) << pwj_block_log2(w->rows->length);
    return w->reduced.first == inner && pwj_space_stride(w->space, inner - 1, input) == size &&
           (line >= LONG_BYTES || adjoin);
}

/* Whether a later phase reads any of this one's terms. */
static bool saves_terms(const pwj_worker *w, const pwj_worker_phase *p) {
    const pwj_phased_code *code = w->job->code;
    for (const pwj_loaded_phase *later = p->loaded + 1; later < code->phases + code->count; later++)
        for (uint32_t i = later->operands.output_count; i < later->operands.count; i++)
            if (later->operands.slots[i] < PWJ_FIRST_TEMPORARY &&
                p->terms >> later->operands.slots[i] & 1)
                return true;
    return false;
}

static pwj_term_route choose_route(const pwj_worker *w, const pwj_worker_phase *p) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    const int32_t inner = w->space->rank - 1;
    if (p->terms && w->job->across && operands->is_copy && has_plain_lines(w, operands->slots[1]))
        return PWJ_TERMS_IN_PLACE;
    if (!p->terms || w->job->across || w->rows->length <= PWJ_BLOCK_ELEMENTS ||
        p->job.traversal.order != PWJ_ORDER_ROWS)
        return PWJ_TERMS_IN_TILES;
    if (operands->is_copy && w->reduced.first == inner &&
        pwj_space_stride(w->space, inner, operands->slots[1]) == w->sizes[operands->slots[0]])
        return PWJ_TERMS_IN_PLACE;
    const bool has_several_ends = w->rows->tile_rows > 1 && w->rows->length % PWJ_BLOCK_ELEMENTS;
    return saves_terms(w, p) || has_several_ends || p->job.memory_policy.streaming ||
                   w->space->extents[inner] < PWJ_PIECE_ELEMENTS / 2
               ? PWJ_TERMS_IN_TILES
               : PWJ_TERMS_IN_PIECES;
}

static void start_phase(pwj_worker *w, uint32_t number, pwj_space *space) {
    const pwj_phased_code *code = w->job->code;
    const pwj_launch *launch = w->job->launch;
    pwj_worker_phase *p = &w->phases[number];
    *p = (pwj_worker_phase){.loaded = &code->phases[number]};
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
                       .countdown = &w->countdown,
                       .unstreamed_outputs = operands->output_count - 1U};
    for (uint32_t i = 0; i < operands->output_count; i++) {
        const uint32_t slot = operands->slots[i];
        if (slot < PWJ_FIRST_TEMPORARY && code->combiners[slot] &&
            w->sweep->operands[slot].role != PWJ_SWEEP_RIDER)
            p->terms |= UINT64_C(1) << slot;
    }
    if (!operands->is_per_row)
        p->job.upcoming = &w->upcoming;
    if (code->is_interpreted)
        return;
    p->job.function = (pwj_block_function)p->loaded->code->mapping.entry;
    p->job.lanes = p->loaded->code->traits.lanes;
    pwj_phase_layout(w->sweep, &code->temporaries, operands, launch->layout, launch->traversal,
                     &p->layout, &p->job.traversal);
    p->job.memory_policy = policy_for(w, p);
    p->route = choose_route(w, p);
}

bool pwj_worker_start(pwj_worker *w, pwj_sweep_job *job) {
    const pwj_launch *launch = job->launch;
    *w = (pwj_worker){.job = job,
                      .sweep = &job->code->sweep,
                      .space = launch->space,
                      .rows = launch->rows,
                      .kept = {0, launch->rows->kept_rank},
                      .reduced = {launch->rows->kept_rank, launch->space->rank},
                      .countdown = pwj_countdown_for(launch->watch)};
    for (size_t i = 0; i < PWJ_UPCOMING_PLACES; i++)
        w->upcoming.places[i] = (uintptr_t)w; /* a prefetch of what is not mapped would be slow */
    carver measure = {0};
    carve_buffers(w, &measure);
    const size_t space_size = whole_lines(pwj_space_size(0, 0));
    w->memory = pwj_allocate_aligned(&job->device->host->allocator,
                                     measure.next + job->code->count * space_size);
    if (!w->memory)
        return false;
    carver c = {(uintptr_t)w->memory};
    carve_buffers(w, &c);
    for (uint32_t i = 0; i < job->code->count; i++)
        start_phase(w, i, carve(&c, space_size));
    if (can_look_ahead(w))
        plan_looking_ahead(w);
    return true;
}

void pwj_worker_finish(const pwj_worker *w) {
    pwj_release_aligned(&w->job->device->host->allocator, w->memory);
}
