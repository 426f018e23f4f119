#include "jit/call/preview.h"

#include "base/memory.h"

#include <string.h>

/* Keeps some numbers in the preview, unless it has them already. NULL if there is no room. */
static const int64_t *keep(pwj_preview *p, size_t *used, const int64_t *numbers, size_t count) {
    for (size_t start = 0; start + count <= *used; start++)
        if (memcmp(&p->numbers[start], numbers, count * sizeof *numbers) == 0)
            return &p->numbers[start];
    if (*used + count > PWJ_COUNT(p->numbers))
        return NULL;
    *used += count;
    return memcpy(&p->numbers[*used - count], numbers, count * sizeof *numbers);
}

static pwj_status assume_outputs(pwj_preview *p) {
    pwj_request *request = &p->request;
    pwj_outputs inferred = {.size = sizeof inferred, .count = 1};
    for (size_t i = 0, used = 0; i < inferred.count; i++) {
        PWJ_TRY(pwj_kernel_infer_output(request->kernel, request->inputs, request->input_count, i,
                                        &inferred));
        for (int32_t d = 0; d < inferred.rank; d++)
            inferred.element_strides[d] *= pwj_dtypes[inferred.dtypes[i]].size;
        pwj_view *output = &p->outputs[i];
        *output = (pwj_view){
            .dtype = inferred.dtypes[i], .rank = inferred.rank, .device = inferred.device};
        output->shape = keep(p, &used, inferred.shape, (size_t)inferred.rank);
        output->strides = keep(p, &used, inferred.element_strides, (size_t)inferred.rank);
        if (!output->shape || !output->strides)
            return PWJ_FAIL(PWJ_ERROR_LIMIT,
                            "outputs of this many shapes must be given, not inferred");
    }
    request->outputs = p->outputs;
    request->output_count = inferred.count;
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
                            pwj_step_visitor visitor) {
    void *pointers[PWJ_MAX_OPERANDS];
    pwj_request_pointers(&preview->request, pointers);
    visitor.hardware = destination->device ? destination->device->hardware
                                           : pwj_target_hardware(&destination->target, NULL);
    return pwj_plan_ahead(&preview->checked, pointers, &visitor);
}
