/* Cuts a space into tiles, and shares them among threads. Take `x + bias` in float32, with x of
 * shape (1024, 4096), on 4 threads:
 *
 *     the space   extents 1024 4096; strides: output 16384 4, x 16384 4, bias 0 4
 *     the tiles   64, each of 16 whole rows, which is TILE_ELEMENTS
 *     the tasks   32, or TASKS_PER_THREAD for each thread; task 0 runs tiles 0 and 1
 *
 * A tile is some columns by some rows, at one point of every other dimension. Tiles are numbered in
 * the space's own order, and a task is a run of numbers, so any shape divides evenly among threads
 * and each thread keeps to its own stretch of memory. A small launch is a single tile. */
#include "backends/devices/cpu/job.h"
#include "backends/devices/cpu/one_call.h"
#include "backends/targets/processor.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/stack.h"
#include "lowering/plan/vector/planes.h"

enum {
    /* The least that is worth handing to another thread: about 25,000 cycles. */
    THREAD_WORK = 400000,
    TASKS_PER_THREAD = 8,
    TILE_ELEMENTS = 1 << 16,
    /* Rows of this length stay in cache for the next row to use. */
    TILE_COLUMNS = 1 << 14,
    /* A transposed tile holds a large piece of any element size. */
    SQUARE_TILE_ELEMENTS = PWJ_LARGE_PIECE_BYTES,
    /* No tile is longer than about 100 million cycles, since interrupts are polled between them. */
    TILE_WORK = 1600000000,
};

typedef struct tiling {
    pwj_job job;
    bool is_on_hosts_pool;
    const pwj_allocator *piece_allocator; /* NULL if tiles are staged on the stack */
    int64_t tile_columns;
    int64_t tile_rows;
    int64_t counts[PWJ_MAX_RANK]; /* of tiles along each dimension */
    int64_t tile_count;
    int64_t task_count;
    _Atomic pwj_status status;
} tiling;

static int64_t divide_up(int64_t a, int64_t b) {
    return (a - 1) / b + 1;
}

/* ---- Choices --------------------------------------------------------------------------------- */

int32_t pwj_count_threads(const pwj_cpu *cpu, const pwj_launch *launch, int64_t work) {
    if (launch->part)
        return 1;
    const int32_t allowed = atomic_load_explicit(&cpu->host->threads, memory_order_relaxed);
    int64_t threads = pwj_smaller(allowed, work / THREAD_WORK);
    if (threads > 1 && launch->thread_limit && !cpu->host->has_thread_count)
        threads = pwj_smaller(threads, launch->thread_limit());
    return (int32_t)pwj_larger(threads, 1);
}

/* The length of equal parts of about `most` or less, in whole multiples of `unit`. */
static int64_t part_length(int64_t extent, int64_t most, int64_t unit) {
    if (extent <= most)
        return extent;
    return pwj_smaller(divide_up(divide_up(extent, divide_up(extent, most)), unit) * unit, extent);
}

static int64_t tile_length(const tiling *t, int32_t dimension) {
    if (dimension == t->job.space->rank - 1)
        return t->tile_columns;
    return dimension == t->job.traversal.row_dimension ? t->tile_rows : 1;
}

static void choose_tiles(tiling *t) {
    const pwj_space *space = t->job.space;
    const pwj_traversal traversal = t->job.traversal;
    const int64_t columns = space->extents[space->rank - 1];
    const int64_t rows = traversal.row_dimension < 0 ? 1 : space->extents[traversal.row_dimension];
    const bool square = traversal.order == PWJ_ORDER_TILES;
    const int64_t most_elements = pwj_smaller(square ? SQUARE_TILE_ELEMENTS : TILE_ELEMENTS,
                                              TILE_WORK / pwj_larger(t->job.work, 1) + 1);
    const int64_t elements =
        pwj_smaller(divide_up(space->element_count, t->task_count), most_elements);
    int64_t most_columns = pwj_smaller(elements, rows > 1 ? TILE_COLUMNS : TILE_ELEMENTS);
    if (square)
        most_columns = pwj_larger(elements / rows, pwj_large_piece_columns(&t->job));
    else if (traversal.order == PWJ_ORDER_FLATTENED)
        most_columns = columns;
    t->tile_columns = part_length(columns, most_columns, PWJ_MAX_LANES);
    t->tile_rows = part_length(rows, divide_up(elements, t->tile_columns),
                               traversal.order == PWJ_ORDER_ROWS ? 1 : t->job.lanes);
    t->tile_count = 1;
    for (int32_t d = 0; d < space->rank; d++) {
        t->counts[d] = divide_up(space->extents[d], tile_length(t, d));
        t->tile_count *= t->counts[d];
    }
    t->task_count = pwj_smaller(t->task_count, t->tile_count);
}

/* ---- Running --------------------------------------------------------------------------------- */

static int64_t length_from(const tiling *t, const int64_t *origin, int32_t dimension) {
    if (dimension < 0)
        return 1;
    return pwj_smaller(tile_length(t, dimension),
                       t->job.space->extents[dimension] - origin[dimension]);
}

static void place_tile(const tiling *t, const int64_t *origin, pwj_block *tile) {
    const pwj_space *space = t->job.space;
    const int32_t row_dimension = t->job.traversal.row_dimension;
    tile->columns = length_from(t, origin, space->rank - 1);
    tile->rows = length_from(t, origin, row_dimension);
    for (uint32_t i = 0; i < space->operand_count; i++) {
        uint64_t base = t->job.bases[i];
        for (int32_t d = 0; d < space->rank; d++)
            base += (uint64_t)origin[d] * (uint64_t)pwj_space_stride(space, d, i);
        tile->operands[i] =
            (pwj_block_operand){base, pwj_space_stride(space, space->rank - 1, i),
                                row_dimension < 0 ? 0 : pwj_space_stride(space, row_dimension, i)};
    }
}

static bool run_tile(const pwj_job *job, pwj_block *tile, void *large_piece) {
    return job->traversal.order == PWJ_ORDER_ROWS ? pwj_run_block(job, tile)
                                                  : pwj_run_staged(job, tile, large_piece);
}

static void step_to_next_tile(const tiling *t, int64_t *origin) {
    for (int32_t d = t->job.space->rank - 1; d >= 0; d--) {
        origin[d] += tile_length(t, d);
        if (origin[d] < t->job.space->extents[d])
            return;
        origin[d] = 0;
    }
}

typedef struct share {
    tiling *tiling;
    int64_t first, end;
} share;

static pwj_status run_share(void *argument) {
    const share *s = argument;
    tiling *t = s->tiling;
    pwj_job own = t->job;
    const pwj_job *job = &own;
    pwj_countdown countdown = pwj_countdown_for(job->watch);
    own.countdown = &countdown;
    int64_t origin[PWJ_MAX_RANK] = {0};
    int64_t number = s->first;
    for (int32_t d = job->space->rank - 1; d >= 0; d--) {
        origin[d] = number % t->counts[d] * tile_length(t, d);
        number /= t->counts[d];
    }

    /* If this allocation fails, tiles are staged on the stack. */
    const pwj_allocator *allocator = t->piece_allocator;
    void *large_piece =
        allocator ? allocator->allocate(allocator->user, PWJ_LARGE_PIECE_BYTES) : NULL;
    const uint64_t mode = pwj_enter_ieee_mode();
    for (int64_t i = s->first; i < s->end && atomic_load(&t->status) == PWJ_OK; i++) {
        pwj_block tile;
        place_tile(t, origin, &tile);
        if (pwj_watch_poll(job->watch) != PWJ_OK)
            break;
        if (!run_tile(job, &tile, large_piece))
            atomic_store(&t->status, PWJ_ERROR_ELEMENT);
        step_to_next_tile(t, origin);
    }
    pwj_restore_float_mode(mode);
    if (job->memory_policy.streaming)
        pwj_processor_fence_streams();
    if (large_piece)
        pwj_release(allocator, large_piece);
    return PWJ_OK;
}

static void run_tasks(tiling *t, int64_t first, int64_t end, int64_t count) {
    share s = {t, pwj_first_of_share(t->tile_count, count, first),
               pwj_first_of_share(t->tile_count, count, end)};
    const size_t stack = t->job.stack;
    const pwj_status status =
        stack > PWJ_SURE_STACK && !pwj_stack_has(stack + PWJ_SURE_STACK)
            ? pwj_run_on_new_stack(stack + PWJ_SURE_STACK,
                                   t->is_on_hosts_pool ? NULL : t->job.watch, run_share, &s)
            : run_share(&s);
    if (status != PWJ_OK)
        atomic_store(&t->status, status);
}

static void run_task(void *argument, size_t task) {
    tiling *t = argument;
    run_tasks(t, (int64_t)task, (int64_t)task + 1, t->task_count);
}

/* The number of shares is the only way to hold another's pool to our number of threads. */
int64_t pwj_count_shares(const pwj_cpu *cpu, int32_t threads, int64_t count) {
    const bool is_one_each = threads == 1 || cpu->host->thread_pool.run;
    return pwj_smaller(count, (int64_t)threads * (is_one_each ? 1 : TASKS_PER_THREAD));
}

void pwj_run_shares(const pwj_cpu *cpu, int32_t threads, int64_t shares,
                    void (*run)(void *argument, size_t share), void *argument, pwj_watch *watch) {
    const pwj_thread_pool *users = &cpu->host->thread_pool;
    if (shares == 1)
        run(argument, 0);
    else if (users->run)
        users->run(users->user, (size_t)shares, run, argument);
    else
        pwj_pool_run(cpu->pool, threads, (size_t)shares, run, argument, watch);
}

static pwj_status run_tiles(const pwj_cpu *cpu, const pwj_job *job, int32_t threads,
                            const pwj_part *part) {
    tiling t;
    t.job = *job;
    t.piece_allocator = job->traversal.order == PWJ_ORDER_TILES && !job->memory_policy.is_cached
                            ? &cpu->host->allocator
                            : NULL;
    t.task_count = part ? part->count : threads == 1 ? 1 : (int64_t)threads * TASKS_PER_THREAD;
    atomic_init(&t.status, PWJ_OK);
    choose_tiles(&t);
    t.task_count = pwj_count_shares(cpu, threads, t.task_count);
    t.is_on_hosts_pool = cpu->host->thread_pool.run && t.task_count > 1;
    if (part)
        run_tasks(&t, part->first, part->end, part->count);
    else
        pwj_run_shares(cpu, threads, t.task_count, run_task, &t, job->watch);
    PWJ_TRY(pwj_watch_poll(job->watch));
    if (t.status == PWJ_ERROR_MEMORY) /* whose message may be another thread's */
        return PWJ_FAIL(PWJ_ERROR_MEMORY,
                        "out of memory: could not start a thread with the %u KiB of stack that the "
                        "kernel may need",
                        job->stack >> 10);
    return pwj_failure_status(*job->failure);
}

/* Never inlined, so that other calls do not pay for its large frame. */
static __attribute__((noinline)) pwj_status run_merged(const pwj_cpu *cpu, pwj_job job,
                                                       int32_t threads, const pwj_part *part) {
    pwj_space merged;
    uint64_t offsets[PWJ_MOST_MERGED];
    pwj_merge_columns(&job, &merged, offsets);
    job.space = &merged;
    job.offsets = offsets;
    job.traversal.order = PWJ_ORDER_FLATTENED;
    return run_tiles(cpu, &job, threads, part);
}

static __attribute__((noinline)) pwj_status run_planes(const pwj_cpu *cpu, pwj_job job,
                                                       bool is_copied, int32_t threads,
                                                       const pwj_part *part) {
    pwj_layout_key layout;
    pwj_space space;
    uint64_t bases[PWJ_MAX_OPERANDS];
    pwj_planes_layout(job.layout, job.space->output_count, is_copied, &layout);
    job.layout = &layout;
    if (is_copied) {
        pwj_planes_space(job.space, job.bases, &space, bases);
        job.space = &space;
        job.bases = bases;
        job.traversal = (pwj_traversal){PWJ_ORDER_ROWS, space.rank - 2, 0};
    }
    return run_tiles(cpu, &job, threads, part);
}

/* ---- Setting up ------------------------------------------------------------------------------ */

static int64_t work_in(const pwj_executable *code, const pwj_space *space) {
    int64_t work;
    return __builtin_mul_overflow(space->element_count, code->traits.work, &work) ? INT64_MAX
                                                                                  : work;
}

/* After planning, an output overlaps an input element for element or not at all. */
static bool is_in_place(const pwj_space *space, const uint64_t *bases) {
    const uint32_t end = space->operand_count - space->position_count;
    for (size_t output = 0; output < space->output_count; output++)
        for (size_t input = space->output_count; input < end; input++)
            if (bases[input] == bases[output])
                return true;
    return false;
}

pwj_status pwj_cpu_set_up(pwj_open_device *device, const pwj_executable *code,
                          const pwj_launch *launch, size_t *size) {
    (void)device;
    const pwj_space *space = launch->space;
    const int64_t columns = space->extents[space->rank - 1];
    const int64_t lanes = code->traits.lanes;
    pwj_cpu_setup *s = launch->setup;
    s->is_in_place = is_in_place(space, launch->bases);
    s->is_one_tile = work_in(code, space) < 2 * (int64_t)THREAD_WORK && space->rank <= 2 &&
                     code->traits.stack <= PWJ_SURE_STACK && !pwj_plane_count(launch->layout);
    const bool is_one_call = s->is_one_tile && launch->traversal->order == PWJ_ORDER_ROWS &&
                             columns >= lanes && !(s->is_in_place && columns & (lanes - 1));
    s->only_call = is_one_call ? (pwj_block_function)code->mapping.entry : NULL;
    s->stack = code->traits.stack;
    *size = sizeof *s;
    return PWJ_OK;
}

/* ---- Launching ------------------------------------------------------------------------------- */

static bool run_only_tile(const pwj_job *job) {
    pwj_block tile;
    pwj_place_only_tile(job->space, job->bases, &tile);
    const uint64_t mode = pwj_enter_ieee_mode();
    const bool finished = run_tile(job, &tile, NULL);
    pwj_restore_float_mode(mode);
    return finished;
}

typedef struct job_arguments {
    const pwj_cpu *cpu;
    const pwj_executable *code;
    pwj_job *job;
    const pwj_cpu_setup *setup;
    int32_t threads;
    const pwj_part *part;
} job_arguments;

static pwj_status run_job(void *argument) {
    const job_arguments *a = argument;
    pwj_job *job = a->job;
    if (a->setup->is_one_tile)
        return run_only_tile(job) ? PWJ_OK : pwj_failure_report(*job->failure);
    const int64_t work = work_in(a->code, job->space);
    const pwj_part *part = a->part;
    job->memory_policy =
        pwj_choose_memory_policy(a->cpu, job, work, part ? part->threads : a->threads,
                                 part ? part->cache_bytes : a->cpu->cache_bytes);
    if (pwj_plane_count(job->layout))
        return run_planes(a->cpu, *job, a->code->traits.planes, a->threads, part);
    return job->traversal.order == PWJ_ORDER_MERGED ? run_merged(a->cpu, *job, a->threads, part)
                                                    : run_tiles(a->cpu, job, a->threads, part);
}

/* What the caller's thread needs: for the code, our buffers, and the frames between them. */
static size_t stack_for(const pwj_job *job) {
    size_t bytes = job->stack + PWJ_VECTOR_ROOM + PWJ_FRAME_ROOM;
    if (job->traversal.order != PWJ_ORDER_ROWS)
        bytes += PWJ_STAGING_ROOM;
    if (job->traversal.order == PWJ_ORDER_MERGED || pwj_plane_count(job->layout))
        bytes += sizeof(pwj_space) + PWJ_MOST_MERGED * sizeof(uint64_t);
    return bytes;
}

static __attribute__((noinline)) pwj_status launch_job(const pwj_cpu *cpu,
                                                       const pwj_executable *code,
                                                       const pwj_launch *launch) {
    const pwj_cpu_setup *s = launch->setup;
    const pwj_space *space = launch->space;
    _Atomic pwj_failure failure = PWJ_NO_FAILURE;
    pwj_countdown countdown = pwj_countdown_for(launch->watch);
    pwj_job job = {.function = (pwj_block_function)code->mapping.entry,
                   .lanes = code->traits.lanes,
                   .stack = code->traits.stack,
                   .work = code->traits.work,
                   .space = space,
                   .layout = launch->layout,
                   .bases = launch->bases,
                   .uniforms = launch->uniforms,
                   .is_in_place = s->is_in_place,
                   .failure = &failure,
                   .watch = launch->watch,
                   .countdown = &countdown,
                   .traversal = *launch->traversal};
    job_arguments a = {
        cpu, code, &job, s, pwj_count_threads(cpu, launch, work_in(code, space)), launch->part};
    if (pwj_stack_lacks(stack_for(&job)))
        return pwj_run_on_new_stack(stack_for(&job), job.watch, run_job, &a);
    return run_job(&a);
}

pwj_status pwj_cpu_launch(pwj_open_device *device, const pwj_executable *code,
                          const pwj_launch *launch) {
    return pwj_is_one_call(launch->setup)
               ? pwj_make_one_call(launch->setup, launch->space, launch->bases, launch->uniforms,
                                   launch->watch)
               : launch_job(device->state, code, launch);
}
