#include "jit/call/launcher.h"

#include "base/float_mode.h"
#include "base/memory.h"
#include "jit/code/code.h"

#include <string.h>

typedef struct launcher {
    const pwj_call_plan *plan;
    void *const *pointers;
    void *stream;
    pwj_scratch scratch;
    bool has_written; /* to one of the caller's outputs */
} launcher;

pwj_status pwj_run_prologue(const pwj_call_plan *plan, const pwj_prologue *prologue,
                            void *const *pointers, uint64_t *uniforms) {
    const pwj_kernel *kernel = plan->kernel;
    const pwj_prologue_arguments arguments = {pointers, pwj_plan_shape(plan), plan->rank,
                                              &kernel->context->interrupt};
    const uint64_t mode = pwj_enter_ieee_mode();
    const pwj_status status =
        pwj_prologue_run(prologue, kernel->source, plan->allocator, &arguments, uniforms);
    pwj_restore_float_mode(mode);
    return status;
}

static pwj_status launch_once(launcher *l, const pwj_step *step, const pwj_launch *launch) {
    const pwj_code *code = step->code;
    if (code)
        return code->runner->launch(code->device, code->executable, launch);
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a copy has two operands */
    return PWJ_DRIVE(l->plan->device, copy, (void *)(uintptr_t)launch->bases[0],
                     (const void *)(uintptr_t)launch->bases[1],
                     (size_t)launch->space->element_count, l->stream);
}

static void note_writes(launcher *l, const pwj_step *step) {
    for (uint32_t i = 0; i < pwj_step_space(step)->output_count; i++)
        l->has_written |= step->locations[i].origin < PWJ_FROM_ZERO;
}

static __attribute__((noinline)) pwj_status repeat(launcher *l, const pwj_step *step,
                                                   const pwj_launch *launch, uint64_t *bases) {
    const pwj_space *space = launch->space;
    int64_t coordinates[PWJ_MAX_RANK] = {0};
    do {
        PWJ_TRY(pwj_watch_poll(launch->watch));
        PWJ_TRY(launch_once(l, step, launch));
        note_writes(l, step);
    } while (pwj_space_advance(space, space->rank, space->rank + space->repeat_rank, coordinates,
                               bases));
    return PWJ_OK;
}

static pwj_status run_step(launcher *l, const pwj_step *step) {
    uint64_t bases[PWJ_MAX_OPERANDS];
    uint64_t uniforms[PWJ_MAX_UNIFORMS];
    if (step->code)
        PWJ_TRY(pwj_start_step(l->plan, step, l->pointers, uniforms));
    pwj_step_bases(step, l->pointers, &l->scratch, bases);
    pwj_watch watch = {.interrupt = &l->plan->kernel->context->interrupt};
    const pwj_launch launch =
        pwj_describe_launch(l->plan, step, bases, uniforms, l->stream, &watch);
    return launch.space->repeat_rank ? repeat(l, step, &launch, bases)
                                     : launch_once(l, step, &launch);
}

/* Once an output is written, an input that it overlaps is gone, and the call cannot start again. */
static pwj_status run_steps(launcher *l) {
    const pwj_step *end = pwj_plan_end(l->plan);
    for (const pwj_step *step = pwj_plan_first_step(l->plan); step != end;) {
        const pwj_status status = run_step(l, step);
        const pwj_step *next = pwj_step_next(step);
        if (status != PWJ_OK || next == end)
            return status == PWJ_ERROR_UNSUPPORTED && l->has_written ? PWJ_ERROR_DEVICE : status;
        note_writes(l, step);
        step = next;
    }
    return PWJ_OK;
}

static __attribute__((noinline)) pwj_status run_with_scratch(launcher *l) {
    enum { DEVICE = PWJ_FROM_DEVICE_SCRATCH - PWJ_FROM_ZERO, HOST };
    const pwj_call_plan *plan = l->plan;
    const uint64_t *sizes = plan->scratch.by_origin;
    void *on_device = NULL;
    if (plan->falls_back)
        pwj_count(plan->kernel->context, PWJ_COUNT_FALLBACK);
    if (sizes[DEVICE])
        PWJ_TRY(pwj_device_allocate_temporary(plan->device, sizes[DEVICE], l->stream, &on_device));
    void *on_host = sizes[HOST] ? pwj_allocate(plan->allocator, sizes[HOST]) : NULL;
    l->scratch.by_origin[DEVICE] = (uintptr_t)on_device;
    l->scratch.by_origin[HOST] = (uintptr_t)on_host;
    const pwj_status status = sizes[HOST] && !on_host ? PWJ_ERROR_MEMORY : run_steps(l);
    pwj_release(plan->allocator, on_host);
    if (on_device)
        pwj_device_release_temporary(plan->device, on_device, sizes[DEVICE], l->stream);
    return status;
}

/* An output may overlap a scalar, so all steps read a copy that is made before the first. */
static __attribute__((noinline)) pwj_status run_on_copied_scalars(launcher *l) {
    const pwj_call_plan *plan = l->plan;
    const pwj_guard *guard = pwj_plan_guard(plan);
    void *pointers[PWJ_MAX_OPERANDS];
    uint64_t copies[PWJ_MAX_OPERANDS][2];
    for (uint32_t i = 0; i < guard->count; i++)
        pointers[guard->operands[i].pointer] = l->pointers[guard->operands[i].pointer];
    for (uint64_t left = plan->scalars; left; left &= left - 1) {
        const int i = __builtin_ctzll(left);
        pointers[i] =
            memcpy(copies[i], l->pointers[i], pwj_dtypes[plan->scalar_types[i].dtype].size);
    }
    launcher own = *l;
    own.pointers = pointers;
    return run_with_scratch(&own);
}

/* A prologue may refuse the call, so any that follows a write to an output is tried beforehand. */
static __attribute__((noinline)) pwj_status try_late_prologues(launcher l) {
    uint64_t uniforms[PWJ_MAX_UNIFORMS];
    const pwj_step *end = pwj_plan_end(l.plan);
    for (const pwj_step *step = pwj_plan_first_step(l.plan); step != end;
         step = pwj_step_next(step)) {
        if (l.has_written && step->code && step->code->prologue)
            PWJ_TRY(pwj_run_prologue(l.plan, step->code->prologue, l.pointers, uniforms));
        note_writes(&l, step);
    }
    return PWJ_OK;
}

pwj_status pwj_check_scalars(const pwj_call_plan *plan, void *const *pointers) {
    for (uint64_t left = plan->scalars; left; left &= left - 1)
        if (!pointers[__builtin_ctzll(left)])
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "input '%s' has NULL data",
                            plan->kernel->source->inputs[__builtin_ctzll(left)].name);
    return PWJ_OK;
}

pwj_status pwj_launch_steps(const pwj_call_plan *plan, void *const *pointers, void *stream) {
    launcher l = {.plan = plan, .pointers = pointers, .stream = stream};
    if (plan->scalar_types)
        PWJ_TRY(try_late_prologues(l));
    if (plan->scalar_types && plan->scalars)
        return run_on_copied_scalars(&l);
    return pwj_plan_has_scratch(plan) ? run_with_scratch(&l) : run_steps(&l);
}
