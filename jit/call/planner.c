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
#include "lowering/plan/hoists.h"
#include "lowering/plan/simt/general.h"

#include <string.h>

static void start(pwj_planner *p, const pwj_checked_request *call, void *const *pointers) {
    pwj_kernel *kernel = call->request->kernel;
    p->call = call;
    p->pointers = pointers;
    /* A compound literal of this size would be cleared with a slow string instruction. */
    pwj_call_plan *plan = &p->plan;
    plan->kernel = kernel;
    plan->device = NULL;
    plan->thread_limit = call->request->options.thread_limit;
    plan->scalars = call->operands.element_count ? call->operands.scalars : 0;
    plan->scalar_types = NULL;
    plan->scratch = (pwj_scratch){0};
    plan->rank = 0;
    plan->is_direct = plan->falls_back = plan->owns_bytes = false;
    plan->allocator = &kernel->context->host.allocator;
    plan->bytes = p->room;
    plan->capacity = sizeof p->room;
    memset(p->room, 0, pwj_guard_size(0));
    p->plan.size = p->plan.first_step = pwj_guard_size(0);
}

/* Opens the step that runs the call's kernel on the caller's own memory, and starts the guard. */
static pwj_status open_direct_step(pwj_planner *p, pwj_step **opened) {
    const pwj_checked_request *call = p->call;
    const pwj_operands *operands = &call->operands;
    const uint32_t count = pwj_operand_count(operands);
    const uint32_t total = count + call->frame.position_count;
    pwj_call_plan *plan = &p->plan;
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
    for (uint32_t i = 0; i < count; i++)
        step->locations[i] = (pwj_location){guard->operands[i].pointer, 0};
    for (uint32_t i = count; i < total; i++)
        step->locations[i] = (pwj_location){PWJ_FROM_ZERO, p->bases[i]};
    return PWJ_OK;
}

static inline pwj_status close_step(pwj_planner *p, pwj_step *step, const uint64_t *bases) {
    const pwj_code *code = step->code;
    pwj_launch launch; /* of which `set_up` reads only these */
    launch.space = pwj_step_space(step);
    launch.layout = &code->layout;
    launch.traversal = &step->loops.traversal;
    launch.rows = &step->loops.rows;
    launch.bases = bases;
    launch.setup = pwj_step_start_setup(step);
    size_t setup_size;
    const pwj_status status =
        code->runner->set_up(code->device, code->executable, &launch, &setup_size);
    if (status == PWJ_OK)
        pwj_plan_close_step(&p->plan, step, setup_size);
    else
        pwj_code_unpin(step->pinned);
    return status;
}

pwj_status pwj_plan_add_step(pwj_planner *planner, pwj_step *step, pwj_code_request *request,
                             const uint64_t *bases) {
    pwj_space *space = pwj_step_space(step);
    PWJ_TRY(pwj_code_find(request, step));
    const pwj_code *code = step->code;
    if (code->layout.execution == PWJ_EXECUTION_SIMT && !code->layout.reduction.lanes) {
        pwj_guard_layout(pwj_plan_guard(&planner->plan), &code->layout, planner->bases);
        if (code->layout.simt.rank != space->rank)
            pwj_simt_slice(space);
    }
    return close_step(planner, step, bases);
}

static pwj_status add_kernel(pwj_planner *p, pwj_step *step, pwj_code_request *request,
                             const uint64_t *bases) {
    pwj_loop_plan_choose(pwj_step_space(step), bases, request->device->hardware.style,
                         &step->loops);
    return pwj_plan_add_step(p, step, request, bases);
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
    pwj_guard *guard = pwj_plan_guard(&p->plan);
    *hazards = 0;
    if (pwj_guard_holds(guard, p->pointers, p->bases))
        return PWJ_OK;
    pwj_step_bases(*step, p->pointers, &pwj_planned_scratch, p->bases);
    return pwj_guard_addresses(guard, &p->call->operands, pwj_step_space(*step), p->bases, hazards);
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

static bool wants_hoists(const pwj_planner *p, const pwj_step *direct, const pwj_hardware *hardware,
                         uint64_t *chosen) {
    const pwj_hoist *hoists = p->call->signature->typing.hoists;
    return hoists->cost && !pwj_operands_are_dense(&p->call->operands) &&
           pwj_choose_hoists(hoists, &p->call->operands, pwj_step_space(direct), hardware, chosen);
}

/* Plans the call as sweeps instead, in a planner of its own, so that the direct step stays open in
 * case that fails. With a visitor it only shows the steps. */
static pwj_status plan_hoists(pwj_planner *p, const uint64_t *chosen,
                              const pwj_step_visitor *visitor) {
    struct {
        pwj_checked_request call;
        pwj_planner planner;
    } *other = pwj_allocate(p->plan.allocator, sizeof *other);
    if (!other)
        return PWJ_ERROR_MEMORY;
    pwj_planner *q = &other->planner;
    pwj_status status = pwj_check_hoisting_request(p->call->request, chosen, &other->call);
    if (status == PWJ_OK) {
        start(q, &other->call, p->pointers);
        q->is_refused = false;
        status = visitor ? pwj_visit_sweeps(q, visitor) : plan_sweeps_on_device(q);
        pwj_plan_release(status == PWJ_OK ? &p->plan : &q->plan);
    }
    if (status == PWJ_OK) {
        p->plan = q->plan;
        if (!q->plan.owns_bytes)
            p->plan.bytes = memcpy(p->room, q->room, q->plan.size);
    }
    pwj_release(p->plan.allocator, other);
    return status;
}

/* The direct step serves whatever else went wrong, as when only its code was precompiled. */
static bool is_final(pwj_status status) {
    return status == PWJ_OK || status == PWJ_ERROR_INTERRUPTED || status == PWJ_ERROR_MEMORY;
}

/* The commonest call: its operands are on a CPU and dense alike, and its outputs have the results'
 * own dtypes. All such calls of a signature share their code. */
static inline bool is_plain(const pwj_checked_request *call) {
    const pwj_operands *operands = &call->operands;
    const pwj_typing *typing = &call->signature->typing;
    if (!pwj_operands_are_dense(operands) || operands->device.kind != PWJ_DEVICE_CPU ||
        typing->position_count || typing->least_rank)
        return false;
    for (uint32_t i = 0; i < operands->output_count; i++)
        if (operands->output_types[i].dtype != typing->outputs[i] ||
            operands->output_types[i].flags)
            return false;
    return true;
}

static inline void add_plain_operand(pwj_guard *guard, pwj_step *step, pwj_space *space, size_t i,
                                     size_t pointer, pwj_dtype dtype) {
    const uint8_t size = pwj_dtypes[dtype].size;
    guard->operands[i] = (pwj_guarded_operand){
        {0, (uint64_t)space->element_count * size}, 0, (uint8_t)i, (uint8_t)pointer, 0};
    step->locations[i] = (pwj_location){(uint32_t)pointer, 0};
    space->strides[i] = space->element_sizes[i] = size;
}

/* Opens in one pass the step that plan_any_call would give it. NULL if its operands are not apart.
 */
static inline pwj_step *open_plain_step(pwj_planner *p) {
    const pwj_operands *operands = &p->call->operands;
    const size_t count = pwj_operand_count(operands), outputs = operands->output_count;
    const size_t input_count = p->call->request->input_count;
    const int64_t elements = operands->element_count;
    p->plan.size = p->plan.first_step = pwj_guard_size((uint32_t)count);
    pwj_step *step = pwj_plan_open_step(&p->plan, 1, (uint32_t)count);
    if (!step)
        return NULL;
    pwj_guard *guard = pwj_plan_guard(&p->plan);
    pwj_space *space = pwj_step_space(step);
    guard->count = (uint16_t)count;
    guard->output_count = (uint16_t)outputs;
    space->rank = 1;
    space->repeat_rank = 0;
    space->operand_count = (uint32_t)count;
    space->output_count = (uint32_t)outputs;
    space->position_count = 0;
    space->element_count = space->extents[0] = elements;
    step->loops.traversal = pwj_traversal_of_one_row();
    for (size_t i = 0; i < outputs; i++)
        add_plain_operand(guard, step, space, i, input_count + i, operands->output_types[i].dtype);
    for (size_t i = outputs; i < count; i++) {
        const size_t input = operands->tensors[i - outputs];
        add_plain_operand(guard, step, space, i, input, operands->input_types[input].dtype);
    }
    return pwj_guard_holds(guard, p->pointers, p->bases) ? step : NULL;
}

static __attribute__((noinline)) pwj_status plan_any_call(pwj_planner *p) {
    if (p->call->signature->sweeps)
        return plan_sweeps_on_device(p);
    pwj_step *step;
    uint64_t hazards;
    PWJ_TRY(check_addresses(p, &step, &hazards));
    PWJ_TRY(open_device(p));
    uint64_t chosen[PWJ_MAX_HOISTS];
    if (wants_hoists(p, step, &p->plan.device->hardware, chosen)) {
        const pwj_status status = plan_hoists(p, chosen, NULL);
        if (is_final(status))
            return status;
    }
    if (hazards)
        return replace_direct_step(p, pwj_choose_temporaries(pwj_step_space(step), hazards),
                                   PWJ_FROM_DEVICE_SCRATCH, p->plan.device);
    pwj_code_request request = pwj_code_request_for(p->call, p->plan.device);
    PWJ_TRY(add_kernel(p, step, &request, p->bases));
    p->plan.is_direct = !pwj_step_space(step)->repeat_rank;
    if (!step->pinned && is_plain(p->call) &&
        !atomic_load_explicit(&p->call->signature->plain_code, memory_order_relaxed))
        atomic_store_explicit(&p->call->signature->plain_code, step->code, memory_order_release);
    return PWJ_OK;
}

static pwj_status plan_on_device(pwj_planner *p) {
    const pwj_code *code =
        atomic_load_explicit(&p->call->signature->plain_code, memory_order_acquire);
    pwj_step *step = code && is_plain(p->call) ? open_plain_step(p) : NULL;
    if (!step)
        return plan_any_call(p);
    step->code = code;
    p->plan.device = code->device;
    p->plan.is_direct = true;
    return close_step(p, step, p->bases);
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
    uint64_t chosen[PWJ_MAX_HOISTS];
    if (!visitor->is_simplest && wants_hoists(p, step, &visitor->hardware, chosen)) {
        const pwj_status status = plan_hoists(p, chosen, visitor);
        if (status != PWJ_ERROR_SHAPE)
            return status;
    }
    pwj_step_bases(step, p->pointers, &pwj_planned_scratch, p->bases);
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
