/* An input that an output overlaps, other than exactly, is first copied to a temporary. */
#include "jit/dispatch.h"

#include "base/memory.h"
#include "jit/transfer.h"

#include <string.h>

typedef struct copying {
    pwj_transfer transfer;
    pwj_view inputs[PWJ_MAX_OPERANDS];
    size_t copy_count;
    pwj_packed copies[];
} copying;

static pwj_status copy_input(copying *c, pwj_view *input) {
    const pwj_transfer *transfer = &c->transfer;
    pwj_packed *copy = &c->copies[c->copy_count];
    PWJ_TRY(pwj_transfer_plan(transfer, input, copy));
    PWJ_TRY(pwj_device_allocate_temporary(transfer->device, copy->bytes, transfer->stream,
                                          &copy->view.data));
    c->copy_count++;
    PWJ_TRY(pwj_transfer_pack(transfer, input, copy));
    *input = copy->view;
    return PWJ_OK;
}

static pwj_status copy_and_run(copying *c, pwj_kernel *kernel, pwj_request request,
                               uint64_t clobbered) {
    PWJ_TRY(pwj_transfer_start(&c->transfer, kernel, request.outputs[0].device, &request.options));
    memcpy(c->inputs, request.inputs, request.input_count * sizeof *request.inputs);
    for (; clobbered; clobbered &= clobbered - 1)
        PWJ_TRY(copy_input(c, &c->inputs[__builtin_ctzll(clobbered)]));
    request.inputs = c->inputs;
    return pwj_dispatch_run(kernel, &request);
}

pwj_status pwj_run_on_copies(pwj_kernel *kernel, const pwj_request *request, uint64_t clobbered) {
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    const size_t count = (size_t)__builtin_popcountll(clobbered);
    copying *c = pwj_allocate(allocator, sizeof *c + count * sizeof(pwj_packed));
    if (!c)
        return PWJ_ERROR_MEMORY;
    c->copy_count = 0;
    const pwj_status status = copy_and_run(c, kernel, *request, clobbered);
    for (size_t i = 0; i < c->copy_count; i++)
        pwj_device_release_temporary(c->transfer.device, c->copies[i].view.data, c->copies[i].bytes,
                                     c->transfer.stream);
    pwj_release(allocator, c);
    return status;
}
