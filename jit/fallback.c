/* A call that its device cannot compute runs on the CPU. Every input is fetched before any output
 * is sent back, so overlap needs no care here. */
#include "base/log.h"
#include "base/memory.h"
#include "jit/dispatch.h"
#include "jit/transfer.h"

typedef struct staging {
    pwj_transfer transfer;
    const pwj_allocator *allocator;
    pwj_view views[PWJ_MAX_OPERANDS]; /* the inputs and then the outputs, on the host */
    size_t packed_count;
    pwj_packed packed[]; /* of those that came from the device, in the same order */
} staging;

/* Gives a view on the host in place of one on the device. */
static pwj_status make_room(staging *s, const pwj_view *view, pwj_view *staged) {
    pwj_packed *packed = &s->packed[s->packed_count];
    PWJ_TRY(pwj_transfer_plan(&s->transfer, view, packed));
    packed->view.device = (pwj_device){PWJ_DEVICE_CPU, 0};
    packed->view.data = pwj_allocate(s->allocator, packed->bytes);
    if (!packed->view.data)
        return PWJ_ERROR_MEMORY;
    s->packed_count++;
    *staged = packed->view;
    return PWJ_OK;
}

static pwj_status stage_and_run(staging *s, pwj_kernel *kernel, const pwj_request *request) {
    PWJ_TRY(
        pwj_transfer_start(&s->transfer, kernel, request->outputs[0].device, &request->options));
    for (size_t i = 0; i < request->input_count; i++) {
        const pwj_view *input = &request->inputs[i];
        s->views[i] = *input;
        if (input->dtype == PWJ_NO_DTYPE || input->device.kind == PWJ_DEVICE_CPU)
            continue;
        PWJ_TRY(make_room(s, input, &s->views[i]));
        PWJ_TRY(pwj_transfer_download(&s->transfer, input, &s->packed[s->packed_count - 1]));
    }
    const pwj_packed *results = &s->packed[s->packed_count];
    pwj_view *outputs = &s->views[request->input_count];
    for (size_t i = 0; i < request->output_count; i++)
        PWJ_TRY(make_room(s, &request->outputs[i], &outputs[i]));

    pwj_request staged = *request;
    staged.inputs = s->views;
    staged.outputs = outputs;
    staged.options.stream = NULL;
    PWJ_TRY(pwj_dispatch_run(kernel, &staged));
    for (size_t i = 0; i < request->output_count; i++)
        PWJ_TRY(pwj_transfer_upload(&s->transfer, &request->outputs[i], &results[i]));
    return PWJ_OK;
}

pwj_status pwj_check_fallback(const pwj_kernel *kernel, pwj_device device) {
    if (kernel->source->fallback == PWJ_FALLBACK_CPU)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "%s cannot run %s, and fallback is off: %s",
                    pwj_describe_device(device).text, kernel->source->name, pwj_error_message());
}

pwj_status pwj_fall_back(pwj_kernel *kernel, const pwj_request *request) {
    pwj_context *context = kernel->context;
    const pwj_device device = request->outputs[0].device;
    PWJ_TRY(pwj_check_fallback(kernel, device));
    if (!atomic_exchange(&kernel->has_fallen_back, true))
        pwj_log(&context->host.log, PWJ_LOG_WARNING, "running %s on the CPU in place of %s: %s",
                kernel->source->name, pwj_describe_device(device).text, pwj_error_message());
    pwj_count(context, PWJ_COUNT_FALLBACK);

    const pwj_allocator *allocator = &context->host.allocator;
    const size_t count = request->input_count + request->output_count;
    staging *s = pwj_allocate(allocator, sizeof *s + count * sizeof(pwj_packed));
    if (!s)
        return PWJ_ERROR_MEMORY;
    s->allocator = allocator;
    s->packed_count = 0;
    const pwj_status status = stage_and_run(s, kernel, request);
    for (size_t i = 0; i < s->packed_count; i++)
        pwj_release(allocator, s->packed[i].view.data);
    pwj_release(allocator, s);
    return status;
}
