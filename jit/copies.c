/* An input that an output overlaps, other than exactly, is first copied to a temporary. The copy is
 * made by a kernel like any other, so it works on every device and in the stream's order. */
#include "jit/dispatch.h"

#include "base/memory.h"

#include <string.h>

typedef struct copy {
    void *memory;
    size_t bytes;
    int64_t shape[PWJ_MAX_RANK];
    int64_t strides[PWJ_MAX_RANK];
} copy;

typedef struct copying {
    pwj_kernel *copier;
    pwj_open_device *device;
    void *stream;
    pwj_view inputs[PWJ_MAX_OPERANDS];
    size_t copy_count;
    copy copies[];
} copying;

pwj_status pwj_find_copier(const pwj_kernel *kernel, pwj_kernel **copier) {
    static const char text[] = "def copy_overlapped_input(x):\n    return x\n";
    _Atomic(pwj_kernel *) *slot = &kernel->context->copiers[kernel->backend];
    *copier = *slot;
    if (*copier)
        return PWJ_OK;
    const pwj_kernel_options options = {.size = sizeof options, .backend = "interpreter"};
    pwj_kernel *made;
    PWJ_TRY(pwj_kernel_create(kernel->context, text, strlen(text), &options, &made));
    made->backend = kernel->backend; /* the automatic choice has no name to ask for */
    if (atomic_compare_exchange_strong(slot, copier, made))
        *copier = made;
    else
        pwj_kernel_destroy(made);
    return PWJ_OK;
}

pwj_dtype pwj_carrier_of(pwj_dtype dtype) {
    pwj_dtype carrier = PWJ_UINT8;
    while (carrier <= PWJ_UINT64 && pwj_dtypes[carrier].size != pwj_dtypes[dtype].size)
        carrier++;
    return carrier <= PWJ_UINT64 ? carrier : dtype;
}

/* Points `input` at a dense copy of itself, in which what it repeats by a zero stride stands once.
 */
static pwj_status copy_input(copying *c, pwj_view *input) {
    copy *made = &c->copies[c->copy_count];
    size_t bytes = pwj_dtypes[input->dtype].size;
    for (int32_t d = 0; d < input->rank; d++) {
        made->shape[d] = input->strides && input->strides[d] == 0 ? 1 : input->shape[d];
        bytes *= (size_t)made->shape[d];
    }
    pwj_view from = *input;
    from.dtype = pwj_carrier_of(input->dtype);
    from.shape = made->shape;
    from.flags = 0;

    pwj_outputs layout;
    PWJ_TRY(pwj_kernel_infer(c->copier, &from, 1, &layout));
    for (int32_t d = 0; d < input->rank; d++)
        made->strides[d] = layout.element_strides[d] * pwj_dtypes[input->dtype].size;
    PWJ_TRY(pwj_device_allocate_temporary(c->device, bytes, c->stream, &made->memory));
    made->bytes = bytes;
    c->copy_count++;

    pwj_view to = from;
    input->data = to.data = made->memory;
    input->shape = made->shape;
    input->strides = to.strides = made->strides;
    return pwj_dispatch_run(c->copier, &(pwj_request){&from, 1, &to, 1, {.stream = c->stream}});
}

static pwj_status copy_and_run(copying *c, pwj_kernel *kernel, pwj_request request,
                               uint64_t clobbered) {
    PWJ_TRY(pwj_find_copier(kernel, &c->copier));
    PWJ_TRY(pwj_context_device(kernel->context, request.outputs[0].device, &c->device));
    memcpy(c->inputs, request.inputs, request.input_count * sizeof *request.inputs);
    for (; clobbered; clobbered &= clobbered - 1)
        PWJ_TRY(copy_input(c, &c->inputs[__builtin_ctzll(clobbered)]));
    request.inputs = c->inputs;
    return pwj_dispatch_run(kernel, &request);
}

pwj_status pwj_run_on_copies(pwj_kernel *kernel, const pwj_request *request, uint64_t clobbered) {
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    copying *c =
        pwj_allocate(allocator, sizeof *c + (size_t)__builtin_popcountll(clobbered) * sizeof(copy));
    if (!c)
        return PWJ_ERROR_MEMORY;
    c->stream = request->options.stream;
    c->copy_count = 0;
    const pwj_status status = copy_and_run(c, kernel, *request, clobbered);
    for (size_t i = 0; i < c->copy_count; i++)
        pwj_device_release_temporary(c->device, c->copies[i].memory, c->copies[i].bytes, c->stream);
    pwj_release(allocator, c);
    return status;
}
