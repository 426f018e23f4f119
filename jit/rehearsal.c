#include "jit/rehearsal.h"

static pwj_status assume_outputs(pwj_rehearsal *r, pwj_kernel *kernel, pwj_request *request) {
    const pwj_outputs *inferred = &r->inferred;
    r->inferred.size = sizeof r->inferred;
    PWJ_TRY(pwj_kernel_infer(kernel, request->inputs, request->input_count, &r->inferred));
    for (size_t i = 0; i < inferred->count; i++) {
        const pwj_dtype dtype = inferred->dtypes[i];
        for (int32_t d = 0; d < inferred->rank; d++)
            r->output_strides[i][d] = inferred->element_strides[d] * pwj_dtypes[dtype].size;
        r->outputs[i] = (pwj_view){.dtype = dtype,
                                   .rank = inferred->rank,
                                   .shape = inferred->shape,
                                   .strides = r->output_strides[i],
                                   .device = inferred->device};
    }
    request->outputs = r->outputs;
    request->output_count = inferred->count;
    return PWJ_OK;
}

pwj_status pwj_rehearsal_check(pwj_rehearsal *r, pwj_kernel *kernel, pwj_request request) {
    r->device = NULL;
    if (request.output_count == 0)
        PWJ_TRY(assume_outputs(r, kernel, &request));
    return pwj_dispatch_check(&r->dispatch, kernel, &request);
}

pwj_status pwj_rehearsal_target(pwj_rehearsal *r, const char *name, pwj_target *target) {
    if (name)
        return pwj_target_from_name(name, target);
    PWJ_TRY(
        pwj_context_device(r->dispatch.kernel->context, r->dispatch.operands.device, &r->device));
    *target = r->device->target;
    return PWJ_OK;
}

pwj_status pwj_rehearsal_plan(pwj_rehearsal *r, const pwj_target *target) {
    pwj_broadcast_space(&r->dispatch.operands, &r->dispatch.frame, &r->space);
    PWJ_TRY(pwj_check_strides(&r->dispatch.operands, &r->space, r->ranges));
    if (r->device)
        pwj_device_plan(r->device, &r->space, &r->layout);
    else
        pwj_target_plan(target, &r->space, &r->layout);
    return PWJ_OK;
}
