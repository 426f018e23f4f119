/* Planning a call whose code is loaded takes no lock, and allocates only for a large plan. It works
 * in this order, shown for `y = a + b` on matrices of (64, 32) float32:
 *
 *     the space   the three are dense alike, so they merge to one dimension of 2,048
 *     the guard   no byte ranges meet, so nothing needs a temporary
 *     the loops   every operand has unit access, which is the layout key
 *     the code    is in the signature's table under that key, or is compiled now
 *     the setup   the code's runner finds that this is one call of it, on one thread
 *
 * If an output overlaps an input, or the device cannot run the kernel, that one step becomes
 * several: see temporaries.c. */
#include "jit/call/planner.h"

#include "base/log.h"
#include "base/memory.h"
#include "lowering/plan/simt/general.h"

#include <string.h>

static void start(pwj_planner *p, const pwj_checked_request *call, void *const *pointers) {
    pwj_kernel *kernel = call->request->kernel;
    p->call = call;
    p->pointers = pointers;
    p->plan = (pwj_call_plan){.kernel = kernel,
                              .thread_limit = call->request->options.thread_limit,
                              .allocator = &kernel->context->host.allocator,
                              .bytes = p->room,
                              .capacity = sizeof p->room};
    pwj_plan_guard(&p->plan)->count = 0;
    p->plan.size = p->plan.first_step = pwj_guard_size(0);
}

/* Opens the step that runs the call's kernel on the caller's own memory, and starts the guard. */
static pwj_status open_direct_step(pwj_planner *p, pwj_step **opened) {
    const pwj_checked_request *call = p->call;
    const pwj_operands *operands = &call->operands;
    const uint32_t count = pwj_operand_count(operands);
    const uint32_t total = count + call->frame.position_count;
    pwj_call_plan *plan = &p->plan;
    plan->scalars = operands->scalars;
    plan->rank = call->signature->typing.least_rank ? operands->rank : 0;
    plan->size = plan->first_step = pwj_guard_size(count) + (size_t)plan->rank * sizeof(int64_t);
    for (int32_t d = 0; d < plan->rank; d++)
        pwj_plan_shape(plan)[d] = call->frame.global_shape[d];

    pwj_step *step = *opened = pwj_plan_open_step(plan, operands->rank, total);
    if (!step)
        return PWJ_ERROR_MEMORY;
    pwj_guard *guard = pwj_plan_guard(plan);
    pwj_broadcast_space(operands, &call->frame, pwj_step_space(step), p->bases);
    PWJ_TRY(pwj_guard_start(guard, operands, call->request->input_count, pwj_step_space(step)));
    for (uint32_t i = 0; i < count; i++) {
        step->locations[i] = (pwj_location){guard->operands[i].pointer, 0};
        p->bases[i] = (uintptr_t)p->pointers[guard->operands[i].pointer];
    }
    for (uint32_t i = count; i < total; i++)
        step->locations[i] = (pwj_location){PWJ_FROM_ZERO, p->bases[i]};
    return PWJ_OK;
}

static inline pwj_status add_step(pwj_planner *p, pwj_step *step, pwj_code_request *request,
                                  const uint64_t *bases) {
    pwj_space *space = pwj_step_space(step);
    PWJ_TRY(pwj_code_find(request, step));
    const pwj_code *code = step->code;
    if (code->layout.execution == PWJ_EXECUTION_SIMT && !code->layout.reduction.lanes) {
        pwj_guard_layout(pwj_plan_guard(&p->plan), &code->layout, p->bases);
        if (code->layout.simt.rank != space->rank)
            pwj_simt_slice(space);
    }
    const pwj_launch launch = {.space = space,
                               .layout = &code->layout,
                               .traversal = &step->loops.traversal,
                               .rows = &step->loops.rows,
                               .bases = bases,
                               .setup = pwj_step_start_setup(step)};
    size_t setup_size;
    const pwj_status status =
        code->runner->set_up(code->device, code->executable, &launch, &setup_size);
    if (status == PWJ_OK)
        pwj_plan_close_step(&p->plan, step, setup_size);
    else
        pwj_code_unpin(step->pinned);
    return status;
}

static pwj_status add_kernel(pwj_planner *p, pwj_step *step, pwj_code_request *request,
                             const uint64_t *bases) {
    pwj_loop_plan_choose(pwj_step_space(step), bases, request->device->hardware.style,
                         &step->loops);
    return add_step(p, step, request, bases);
}

pwj_status pwj_plan_add_step(pwj_planner *planner, pwj_step *step, pwj_code_request *request,
                             const uint64_t *bases) {
    return add_step(planner, step, request, bases);
}

const pwj_scratch pwj_planned_scratch = {{0, UINT64_C(0xc) << 60, UINT64_C(0xe) << 60}};

pwj_status pwj_plan_add_kernel(pwj_planner *planner, pwj_step *step, pwj_code_request request) {
    uint64_t bases[PWJ_MAX_OPERANDS];
    pwj_step_bases(step, planner->pointers, &pwj_planned_scratch, bases);
    return add_kernel(planner, step, &request, bases);
}

static void unpin_steps(const pwj_call_plan *plan) {
    for (pwj_step *s = pwj_plan_first_step(plan); s != pwj_plan_end(plan); s = pwj_step_next(s))
        pwj_code_unpin(s->pinned);
}

void pwj_plan_restart(pwj_call_plan *plan) {
    unpin_steps(plan);
    plan->size = plan->first_step;
    plan->scratch = (pwj_scratch){0};
}

void pwj_plan_release(pwj_call_plan *plan) {
    unpin_steps(plan);
    if (plan->owns_bytes)
        pwj_release(plan->allocator, plan->bytes);
}

/* Replaces the direct step, which is open at the end of the plan, with steps that use
 * temporaries. */
static pwj_status replace_direct_step(pwj_planner *p, uint64_t temporaries, uint32_t origin,
                                      pwj_open_device *device) {
    const pwj_step *open = pwj_plan_end(&p->plan);
    const pwj_space *space = pwj_step_space(open);
    const size_t size = open->space_offset + pwj_space_size(space->rank, space->operand_count);
    pwj_step *direct = pwj_allocate(p->plan.allocator, size);
    if (!direct)
        return PWJ_ERROR_MEMORY;
    const pwj_status status =
        pwj_plan_with_temporaries(p, memcpy(direct, open, size), temporaries, origin, device);
    pwj_release(p->plan.allocator, direct);
    return status;
}

/* Opens the direct step, and completes the guard. */
static pwj_status check_addresses(pwj_planner *p, pwj_step **step, uint64_t *hazards) {
    PWJ_TRY(open_direct_step(p, step));
    return pwj_guard_addresses(pwj_plan_guard(&p->plan), &p->call->operands, pwj_step_space(*step),
                               p->bases, hazards);
}

static pwj_status open_device(pwj_planner *p) {
    pwj_kernel *kernel = p->plan.kernel;
    const pwj_device device = p->call->operands.device;
    if (kernel->backend == PWJ_BACKEND_INTERPRETER && device.kind != PWJ_DEVICE_CPU)
        return PWJ_FAIL(PWJ_ERROR_DEVICE,
                        "the interpreter runs on the CPU alone, and the operands are on %s",
                        pwj_describe_device(device).text);
    PWJ_TRY(pwj_context_device(kernel->context, device, &p->plan.device));
    return p->is_refused ? PWJ_ERROR_UNSUPPORTED : PWJ_OK;
}

static __attribute__((noinline)) pwj_status plan_sweeps_on_device(pwj_planner *p) {
    uint64_t overlaps[PWJ_MAX_OPERANDS];
    PWJ_TRY(pwj_guard_sweeps(p, overlaps));
    PWJ_TRY(open_device(p));
    return pwj_plan_sweeps(p, overlaps, p->plan.device);
}

static pwj_status plan_on_device(pwj_planner *p) {
    if (p->call->signature->sweeps)
        return plan_sweeps_on_device(p);
    pwj_step *step;
    uint64_t hazards;
    PWJ_TRY(check_addresses(p, &step, &hazards));
    PWJ_TRY(open_device(p));
    if (hazards)
        return replace_direct_step(p, pwj_choose_temporaries(pwj_step_space(step), hazards),
                                   PWJ_FROM_DEVICE_SCRATCH, p->plan.device);
    pwj_code_request request = pwj_code_request_for(p->call, p->plan.device);
    return add_kernel(p, step, &request, p->bases);
}

/* The thread's message says why the device cannot run the kernel. Every input is fetched before any
 * output is sent back, so overlap needs no care here. */
static __attribute__((cold)) pwj_status plan_on_cpu(pwj_planner *p) {
    pwj_kernel *kernel = p->plan.kernel;
    if (kernel->source->fallback != PWJ_FALLBACK_CPU)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "%s cannot run %s, and fallback is off: %s",
                        p->plan.device->name, kernel->source->name, pwj_error_message());
    if (!atomic_exchange(&kernel->has_fallen_back, true))
        pwj_log(&kernel->context->host.log, PWJ_LOG_WARNING,
                "running %s on the CPU in place of %s: %s", kernel->source->name,
                p->plan.device->name, pwj_error_message());
    pwj_plan_restart(&p->plan);
    p->plan.falls_back = true;
    pwj_step *step;
    uint64_t hazards;
    pwj_open_device *cpu;
    PWJ_TRY(pwj_context_device(kernel->context, (pwj_device){PWJ_DEVICE_CPU, 0}, &cpu));
    if (p->call->signature->sweeps)
        return pwj_plan_sweeps(p, NULL, cpu);
    PWJ_TRY(check_addresses(p, &step, &hazards));
    const uint64_t all = UINT64_MAX >> (64 - pwj_operand_count(&p->call->operands));
    return replace_direct_step(p, all, PWJ_FROM_HOST_SCRATCH, cpu);
}

pwj_status pwj_plan_call(pwj_planner *planner, const pwj_checked_request *call,
                         void *const *pointers, bool is_refused) {
    start(planner, call, pointers);
    planner->is_refused = is_refused;
    if (call->operands.element_count == 0)
        return PWJ_OK;
    const pwj_status status = plan_on_device(planner);
    return status == PWJ_ERROR_UNSUPPORTED ? plan_on_cpu(planner) : status;
}

static pwj_status visit_direct_step(pwj_planner *p, const pwj_step_visitor *visitor) {
    pwj_step *step;
    PWJ_TRY(open_direct_step(p, &step));
    pwj_loop_plan_choose(pwj_step_space(step), p->bases, visitor->hardware.style, &step->loops);
    return visitor->visit(visitor->user, p->call->signature, step);
}

pwj_status pwj_plan_ahead(const pwj_checked_request *call, void *const *pointers,
                          const pwj_step_visitor *visitor) {
    pwj_planner planner;
    start(&planner, call, pointers);
    const pwj_status status =
        (call->signature->sweeps ? pwj_visit_sweeps : visit_direct_step)(&planner, visitor);
    pwj_plan_release(&planner.plan);
    return status;
}
