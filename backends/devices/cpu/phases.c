/* The runner of a sweep that reduces. Its image is a header, and then for each phase its operands,
 * the size of its own image, and that image. */
#include "backends/devices/cpu/phases.h"

#include "base/memory.h"
#include "base/stack.h"

#include <string.h>

typedef struct header {
    pwj_sweep sweep;
    pwj_temporaries temporaries;
    uint16_t is_interpreted;
    uint64_t count;
} header;

typedef struct phase_header {
    pwj_phase_operands operands;
    uint64_t size;
} phase_header;

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

void pwj_phases_start_image(const pwj_sweep *sweep, const pwj_phases *phases, bool is_interpreted,
                            pwj_buffer *image) {
    header h;
    memset(&h, 0, sizeof h);
    h.sweep = *sweep;
    h.temporaries = phases->temporaries;
    h.is_interpreted = is_interpreted;
    h.count = phases->list.count;
    pwj_buffer_append(image, &h, sizeof h);
}

void pwj_phases_add_image(const pwj_phase *phase, const pwj_buffer *own, pwj_buffer *image) {
    phase_header h;
    memset(&h, 0, sizeof h);
    h.operands = phase->operands;
    h.size = own->size;
    pwj_buffer_append(image, &h, sizeof h);
    pwj_buffer_append(image, own->bytes, own->size);
    pwj_buffer_append(image, &(uint64_t){0}, padded(own->size) - own->size);
}

static const pwj_runner *runner_of(const pwj_phased_code *code) {
    return code->is_interpreted ? &pwj_interpreter_runner : &pwj_cpu_runner;
}

static void unload_phases(pwj_open_device *device, pwj_executable *executable) {
    pwj_phased_code *code = (pwj_phased_code *)executable;
    for (uint32_t i = 0; i < code->count; i++)
        runner_of(code)->unload(device, code->phases[i].code);
    pwj_release(&device->host->allocator, code);
}

static pwj_status load_each(pwj_open_device *device, const header *h, size_t size,
                            pwj_phased_code *code) {
    for (size_t offset = sizeof *h; code->count < h->count; code->count++) {
        const phase_header *own = (const phase_header *)((const char *)h + offset);
        if (size < offset + sizeof *own || size - offset - sizeof *own < own->size)
            return PWJ_FAIL(PWJ_ERROR_COMPILER, "the image of a reduction is cut short");
        pwj_loaded_phase *phase = &code->phases[code->count];
        phase->operands = own->operands;
        PWJ_TRY(runner_of(code)->load(device, own + 1, own->size, &phase->code));
        offset += sizeof *own + padded(own->size);
    }
    return PWJ_OK;
}

static pwj_status load_phases(pwj_open_device *device, const void *image, size_t size,
                              pwj_executable **loaded) {
    const header *h = image;
    if (size < sizeof *h || h->count > size)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "the image of a reduction is cut short");
    pwj_phased_code *code =
        pwj_allocate(&device->host->allocator, sizeof *code + h->count * sizeof *code->phases);
    if (!code)
        return PWJ_ERROR_MEMORY;
    *code = (pwj_phased_code){
        .sweep = h->sweep, .temporaries = h->temporaries, .is_interpreted = h->is_interpreted};
    for (uint32_t i = 0; i < h->sweep.output_count; i++) {
        const pwj_sweep_operand *term = &h->sweep.operands[i];
        if (pwj_is_term(term->role))
            code->combiners[i] = pwj_find_combiner(term->combine, term->dtype, &device->target);
    }
    const pwj_status status = load_each(device, h, size, code);
    if (status == PWJ_OK)
        *loaded = (pwj_executable *)code;
    else
        unload_phases(device, (pwj_executable *)code);
    return status;
}

/* ---- Launching ------------------------------------------------------------------------------- */

/* The planner has removed any overlap of another kind than element for element. */
static pwj_status set_up_sweep(pwj_open_device *device, const pwj_executable *executable,
                               const pwj_launch *launch, size_t *size) {
    (void)device;
    const pwj_sweep *sweep = &((const pwj_phased_code *)executable)->sweep;
    bool *is_in_place = launch->setup;
    *is_in_place = false;
    for (uint32_t o = 0; o < sweep->output_count; o++)
        for (uint32_t i = sweep->output_count; i < sweep->operand_count; i++)
            *is_in_place |=
                sweep->operands[i].role == PWJ_SWEEP_INPUT && launch->bases[i] == launch->bases[o];
    *size = sizeof *is_in_place;
    return PWJ_OK;
}

typedef struct sharing {
    pwj_sweep_job job;
    int64_t task_count, share_count;
    size_t stack;
    bool is_on_hosts_pool;
} sharing;

typedef struct share {
    sharing *sharing;
    int64_t number;
} share;

static pwj_status run_share(void *argument) {
    const share *s = argument;
    sharing *all = s->sharing;
    pwj_run_sweep_tasks(&all->job, pwj_first_of_share(all->task_count, all->share_count, s->number),
                        pwj_first_of_share(all->task_count, all->share_count, s->number + 1));
    return PWJ_OK;
}

static void start_share(void *argument, size_t number) {
    sharing *all = argument;
    share s = {all, (int64_t)number};
    const bool is_short = all->stack > 2 * (size_t)PWJ_SURE_STACK ? !pwj_stack_has(all->stack)
                                                                  : pwj_stack_lacks(all->stack);
    const pwj_status status =
        is_short ? pwj_run_on_new_stack(all->stack,
                                        all->is_on_hosts_pool ? NULL : all->job.launch->watch,
                                        run_share, &s)
                 : run_share(&s);
    if (status != PWJ_OK)
        atomic_store(&all->job.status, status);
}

static pwj_status launch_sweep(pwj_open_device *device, const pwj_executable *executable,
                               const pwj_launch *launch) {
    const pwj_cpu *cpu = device->state;
    const pwj_phased_code *code = (const pwj_phased_code *)executable;
    sharing all = {.job = {device, code, launch,
                           launch->layout->reduction.lanes == PWJ_LANES_ACROSS_ROWS,
                           *(const bool *)launch->setup}};
    int64_t work = 0;
    for (uint32_t i = 0; i < code->count && !code->is_interpreted; i++) {
        const pwj_code_traits *traits = &code->phases[i].code->traits;
        const int64_t count = code->phases[i].operands.is_per_row ? launch->rows->count
                                                                  : launch->space->element_count;
        work += pwj_smaller(count, INT64_C(1) << 32) * pwj_smaller(traits->work, 1 << 20);
        all.stack = (size_t)pwj_larger((int64_t)all.stack, traits->stack);
    }
    all.stack += PWJ_VECTOR_ROOM + PWJ_STAGING_ROOM + PWJ_FRAME_ROOM;
    const int32_t threads = pwj_count_threads(cpu, launch, work);
    const pwj_job whole = {
        .space = launch->space, .layout = launch->layout, .bases = launch->bases};
    /* No store to a buffer waits behind a streaming one for long, so streaming pays sooner. */
    all.job.memory_policy =
        pwj_choose_memory_policy(cpu, &whole, work / 2, threads, cpu->cache_bytes);
    all.job.tasks_per_run = pwj_count_tasks_per_run(&all.job);
    all.task_count = all.job.tasks_per_run * launch->rows->runs;
    all.share_count = pwj_count_shares(cpu, threads, all.task_count);
    all.is_on_hosts_pool = cpu->host->thread_pool.run && all.share_count > 1;
    pwj_run_shares(cpu, threads, all.share_count, start_share, &all, launch->watch);
    PWJ_TRY(pwj_watch_poll(launch->watch));
    if (all.job.status == PWJ_ERROR_MEMORY) /* whose message may be another thread's */
        return PWJ_FAIL(PWJ_ERROR_MEMORY,
                        "out of memory: a reduction needs a buffer and a stack for each thread");
    return pwj_failure_status(all.job.failure);
}

const pwj_runner pwj_phased_runner = {NULL, load_phases, unload_phases, set_up_sweep, launch_sweep};
