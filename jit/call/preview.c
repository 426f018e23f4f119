#include "jit/call/preview.h"

#include "jit/call/planner.h"

static pwj_status assume_outputs(pwj_preview *p) {
    pwj_request *request = &p->request;
    const pwj_outputs *inferred = &p->inferred;
    p->inferred.size = sizeof p->inferred;
    PWJ_TRY(pwj_kernel_infer(request->kernel, request->inputs, request->input_count, &p->inferred));
    for (size_t i = 0; i < inferred->count; i++) {
        const int64_t size = pwj_dtypes[inferred->dtypes[i]].size;
        int64_t *strides = p->strides[__builtin_ctzll((uint64_t)size)];
        for (int32_t d = 0; d < inferred->rank; d++)
            strides[d] = inferred->element_strides[d] * size;
        p->outputs[i] = (pwj_view){.dtype = inferred->dtypes[i],
                                   .rank = inferred->rank,
                                   .shape = inferred->shape,
                                   .strides = strides,
                                   .device = inferred->device};
    }
    request->outputs = p->outputs;
    request->output_count = inferred->count;
    return PWJ_OK;
}

pwj_status pwj_preview_check(pwj_preview *preview, const pwj_request *request) {
    preview->request = *request;
    preview->request.options.casting = PWJ_CASTING_UNSAFE;
    if (request->output_count == 0)
        PWJ_TRY(assume_outputs(preview));
    return pwj_check_request(&preview->request, &preview->checked);
}

pwj_status pwj_preview_destination(const pwj_preview *preview, pwj_destination *destination) {
    PWJ_TRY(pwj_context_device(preview->request.kernel->context, preview->checked.operands.device,
                               &destination->device));
    destination->target = destination->device->target;
    return PWJ_OK;
}

pwj_status pwj_preview_plan(const pwj_preview *preview, const pwj_destination *destination,
                            pwj_layout_key *layout, pwj_buffer *text) {
    const pwj_loop_style style = destination->device ? destination->device->loop_style
                                                     : pwj_target_loop_style(&destination->target);
    pwj_planner planner;
    void *pointers[PWJ_MAX_OPERANDS];
    const pwj_step *step;
    pwj_request_pointers(&preview->request, pointers);
    const pwj_status status = pwj_plan_loops(&planner, &preview->checked, pointers, style, &step);
    if (status == PWJ_OK)
        *layout = step->loops.layout;
    if (status == PWJ_OK && text)
        pwj_loop_plan_print(text, pwj_step_space(step), &step->loops);
    pwj_plan_release(&planner.plan);
    return status;
}
