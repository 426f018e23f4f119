/* The public calls. `run` makes a plan on the stack and launches it, and `prepare` keeps a copy. */
#include "base/log.h"
#include "base/memory.h"
#include "base/stack.h"
#include "jit/arguments.h"
#include "jit/call/launcher.h"
#include "jit/call/planner.h"
#include "jit/call/prepared.h"

#include <string.h>

static pwj_status check_stack(void) {
    enum { BYTES = sizeof(pwj_planner) + (24 << 10) };
    if (!pwj_stack_lacks(BYTES))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_LIMIT,
                    "this thread has under %d KiB of stack left, which is too little for a call; "
                    "give it a stack of 128 KiB or more",
                    BYTES >> 10);
}

/* A driver may refuse a kernel only when it is asked to launch it. The call is then planned once
 * more, without that device's kernels. */
static __attribute__((noinline)) pwj_status plan_and_launch(const pwj_checked_request *call,
                                                            void *const *pointers, void *stream,
                                                            bool is_refused) {
    for (;; is_refused = true) {
        pwj_planner planner;
        const pwj_status planned = pwj_plan_call(&planner, call, pointers, is_refused);
        const pwj_status launched =
            planned == PWJ_OK ? pwj_launch_plan(&planner.plan, pointers, planner.bases, stream)
                              : planned;
        pwj_plan_release(&planner.plan);
        if (planned != PWJ_OK || launched != PWJ_ERROR_UNSUPPORTED || is_refused)
            return launched;
    }
}

pwj_status pwj_kernel_run(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                          const pwj_view *outputs, size_t output_count,
                          const pwj_call_options *options) {
    PWJ_REQUIRE(kernel);
    PWJ_TRY(check_stack());
    pwj_request request = {kernel, inputs, input_count, outputs, output_count, {0}};
    pwj_checked_request checked;
    void *pointers[PWJ_MAX_OPERANDS];
    PWJ_TRY(pwj_read_call_options(options, &request.options));
    PWJ_TRY(pwj_check_request(&request, &checked));
    pwj_request_pointers(&request, pointers);
    return plan_and_launch(&checked, pointers, request.options.stream, false);
}

/* ---- Prepared calls -------------------------------------------------------------------------- */

static void *append(char **end, const void *bytes, size_t size) {
    if (!bytes)
        return NULL;
    *end += size;
    return memcpy(*end - size, bytes, size);
}

static const pwj_view *append_views(char **end, const pwj_view *views, size_t count) {
    pwj_view *kept = append(end, views, count * sizeof *views);
    for (size_t i = 0; i < count; i++) {
        const size_t size = views[i].dtype ? (size_t)views[i].rank * sizeof(int64_t) : 0;
        kept[i].shape = append(end, size ? views[i].shape : NULL, size);
        kept[i].strides = append(end, size ? views[i].strides : NULL, size);
    }
    return kept;
}

/* Takes over the plan's pins, if it succeeds. */
static pwj_status keep(const pwj_checked_request *checked, pwj_call_plan *plan, pwj_call **kept) {
    const pwj_request *given = checked->request;
    const size_t view_count = given->input_count + given->output_count;
    const size_t array = (size_t)checked->operands.rank * sizeof(int64_t);
    const size_t longest =
        checked->signature->sweeps ? PWJ_MAX_SHAPE_RANK * sizeof(int64_t) : array;
    pwj_call *call = *kept =
        pwj_allocate(plan->allocator, sizeof *call + view_count * sizeof(pwj_view) +
                                          2 * (view_count + 1) * longest + plan->size);
    if (!call)
        return PWJ_ERROR_MEMORY;
    char *end = (char *)(call + 1);
    *call = (pwj_call){*plan, *given};
    call->plan.bytes = append(&end, plan->bytes, plan->size);
    call->plan.owns_bytes = false;
    call->request.inputs = append_views(&end, given->inputs, given->input_count);
    call->request.outputs = append_views(&end, given->outputs, given->output_count);
    call->request.options.global_shape = append(&end, given->options.global_shape, array);
    call->request.options.origin = append(&end, given->options.origin, array);
    plan->size = plan->first_step;
    return PWJ_OK;
}

/* Preparing counts as finding the code, and each launch then counts as a memory hit. */
static void count_preparing(const pwj_call_plan *plan) {
    bool is_hit = plan->size > plan->first_step;
    for (pwj_step *s = pwj_plan_first_step(plan); s != pwj_plan_end(plan); s = pwj_step_next(s)) {
        is_hit &= !s->has_new_code;
        s->has_new_code = false;
    }
    if (is_hit)
        pwj_count(plan->kernel->context, PWJ_COUNT_MEMORY_HIT);
}

pwj_status pwj_prepare_request(const pwj_request *request, void *const *pointers, pwj_call **call) {
    PWJ_TRY(check_stack());
    pwj_checked_request checked;
    pwj_planner planner;
    void *own[PWJ_MAX_OPERANDS];
    PWJ_TRY(pwj_check_request(request, &checked));
    pwj_request_pointers(request, own);
    pwj_status status = pwj_plan_call(&planner, &checked, pointers ? pointers : own, false);
    if (status == PWJ_OK) {
        pwj_log(&request->kernel->context->host.log, PWJ_LOG_DEBUG, "%s: prepared a call",
                request->kernel->source->name);
        count_preparing(&planner.plan);
        status = keep(&checked, &planner.plan, call);
    }
    pwj_plan_release(&planner.plan);
    return status;
}

pwj_status pwj_call_prepare(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                            const pwj_view *outputs, size_t output_count,
                            const pwj_call_options *options, pwj_call **call) {
    PWJ_REQUIRE(call);
    *call = NULL;
    PWJ_REQUIRE(kernel);
    pwj_request request = {kernel, inputs, input_count, outputs, output_count, {0}};
    PWJ_TRY(pwj_read_call_options(options, &request.options));
    return pwj_prepare_request(&request, NULL, call);
}

static __attribute__((noinline)) pwj_status plan_again(const pwj_call *call, void *const *data,
                                                       void *stream, bool is_refused) {
    pwj_checked_request checked;
    PWJ_TRY(check_stack());
    const pwj_kernel *kernel = call->plan.kernel;
    pwj_log(&kernel->context->host.log, PWJ_LOG_DEBUG, "%s: planning a prepared call again",
            kernel->source->name);
    PWJ_TRY(pwj_check_request(&call->request, &checked));
    return plan_and_launch(&checked, data, stream, is_refused);
}

pwj_status pwj_call_launch(pwj_call *call, void *const *data, void *stream) {
    PWJ_REQUIRE(call);
    PWJ_REQUIRE(data);
    uint64_t bases[PWJ_MAX_OPERANDS];
    if (!pwj_guard_holds(pwj_plan_guard(&call->plan), data, bases))
        return plan_again(call, data, stream, false);
    const pwj_status status = pwj_launch_plan(&call->plan, data, bases, stream);
    return status == PWJ_ERROR_UNSUPPORTED ? plan_again(call, data, stream, true) : status;
}

void pwj_call_destroy(pwj_call *call) {
    if (!call)
        return;
    pwj_plan_release(&call->plan);
    pwj_release(call->plan.allocator, call);
}
