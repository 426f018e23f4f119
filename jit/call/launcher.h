/* Carries out a call plan. A launch decides nothing and changes nothing in the plan, so several
 * threads may launch one plan at once. The plan of most calls is one direct launch, whose whole
 * path is inline here. */
#ifndef PWJ_JIT_CALL_LAUNCHER_H
#define PWJ_JIT_CALL_LAUNCHER_H

#include "backends/devices/cpu/one_call.h"
#include "jit/code/code.h"
#include "lowering/plan/call_plan.h"

pwj_status pwj_check_scalars(const pwj_call_plan *plan, void *const *pointers);
pwj_status pwj_run_prologue(const pwj_call_plan *plan, const pwj_prologue *prologue,
                            void *const *pointers, uint64_t *uniforms);
pwj_status pwj_launch_steps(const pwj_call_plan *plan, void *const *pointers, void *stream);

/* Computes the uniforms of a step that has code, and counts it. */
static inline pwj_status pwj_start_step(const pwj_call_plan *plan, const pwj_step *step,
                                        void *const *pointers, uint64_t *uniforms) {
    const pwj_prologue *prologue = step->code->prologue;
    const pwj_status status =
        prologue ? pwj_run_prologue(plan, prologue, pointers, uniforms) : PWJ_OK;
    if (status == PWJ_OK)
        pwj_count(plan->kernel->context,
                  step->has_new_code ? PWJ_COUNT_LAUNCH : PWJ_COUNT_HIT_AND_LAUNCH);
    else if (!step->has_new_code)
        pwj_count(plan->kernel->context, PWJ_COUNT_MEMORY_HIT);
    return status;
}

static inline pwj_launch pwj_describe_launch(const pwj_call_plan *plan, const pwj_step *step,
                                             const uint64_t *bases, const uint64_t *uniforms,
                                             void *stream, pwj_watch *watch) {
    return (pwj_launch){
        .space = pwj_step_space(step),
        .layout = step->code ? &step->code->layout : NULL,
        .traversal = &step->loops.traversal,
        .rows = &step->loops.rows,
        .bases = bases,
        .setup = pwj_step_setup(step),
        .uniforms = uniforms,
        .stream = stream,
        .check = plan->kernel->source->check,
        .watch = watch,
        .thread_limit = plan->thread_limit,
    };
}

/* The guard must hold for the pointers, and `bases` be as pwj_guard_holds left them.
 * PWJ_ERROR_UNSUPPORTED means that the driver refused a kernel before any output was written. */
static inline __attribute__((always_inline)) pwj_status pwj_launch_plan(const pwj_call_plan *plan,
                                                                        void *const *pointers,
                                                                        uint64_t *bases,
                                                                        void *stream) {
    if (plan->scalars)
        PWJ_TRY(pwj_check_scalars(plan, pointers));
    if (!plan->is_direct)
        return pwj_launch_steps(plan, pointers, stream);
    const pwj_step *step = pwj_plan_first_step(plan);
    uint64_t uniforms[PWJ_MAX_UNIFORMS];
    PWJ_TRY(pwj_start_step(plan, step, pointers, uniforms));
    for (uint32_t i = pwj_plan_guard(plan)->count; i < pwj_step_space(step)->operand_count; i++)
        bases[i] = step->locations[i].offset; /* of a position */
    pwj_watch watch = {.interrupt = &plan->kernel->context->interrupt};
    if (step->code->runner == &pwj_cpu_runner && pwj_is_one_call(pwj_step_setup(step)))
        return pwj_make_one_call(pwj_step_setup(step), pwj_step_space(step), bases, uniforms,
                                 &watch);
    const pwj_launch launch = pwj_describe_launch(plan, step, bases, uniforms, stream, &watch);
    return step->code->runner->launch(step->code->device, step->code->executable, &launch);
}

#endif
