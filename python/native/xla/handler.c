/* XLA calls a handler on any thread, without the GIL. The call has two attributes: "call" is a
 * `site` as an array of words, and "kernel" is the kernel's description. */
#include "xla/handler.h"

#include "signals.h"
#include "xla/kernels.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct site_input {
    uint16_t is_operand; /* if not, it is `value`, or with no dtype it takes its default */
    uint16_t dtype;
    uint32_t flags;
    uint64_t value[2];
} site_input;

typedef struct site {
    pwj_py_digest digest;
    uint64_t batch_rank;
    site_input inputs[];
} site;

typedef struct operands {
    size_t input_count, output_count;
    pwj_view views[PWJ_MAX_OPERANDS];
} operands;

static pwj_xla_error *fail(const pwj_xla_frame *frame, int code, const char *message) {
    char text[1024];
    (void)snprintf(text, sizeof text, "pwjit: %s", message);
    pwj_xla_failure failure = {{.size = sizeof failure}, text, code};
    return frame->api->create_error(&failure);
}

static pwj_dtype dtype_of(int number) {
#define CASE(ours, theirs, number) \
    case number:                   \
        return PWJ_##ours;
    switch (number) {
        PWJ_XLA_DTYPES(CASE)
    default:
        return PWJ_NO_DTYPE;
    }
}

static pwj_view view_of(const pwj_xla_buffer *buffer, pwj_device device, uint32_t flags) {
    return (pwj_view){.data = buffer->data,
                      .dtype = dtype_of(buffer->dtype),
                      .rank = (int32_t)buffer->rank,
                      .shape = buffer->shape,
                      .device = device,
                      .flags = flags};
}

/* NULL if the frame is not one that pwjit/jax/_ffi.py asks for. */
static site *read_frame(const pwj_xla_frame *frame, pwj_device device, operands *o) {
    const pwj_xla_attributes *attributes = &frame->attributes;
    if (attributes->count != 2 || attributes->kinds[0] != PWJ_XLA_ARRAY ||
        attributes->kinds[1] != PWJ_XLA_STRING)
        return NULL;
    const pwj_xla_array *words = attributes->items[0];
    if (dtype_of(words->dtype) != PWJ_INT64 || words->count * sizeof(int64_t) < sizeof(site))
        return NULL;
    site *call = words->data;
    o->input_count = (words->count * sizeof(int64_t) - sizeof(site)) / sizeof(site_input);
    o->output_count = (size_t)frame->results.count;
    if (o->input_count + o->output_count > PWJ_MAX_OPERANDS)
        return NULL;
    int64_t used = 0;
    for (size_t i = 0; i < o->input_count; i++) {
        site_input *input = &call->inputs[i];
        if (!input->is_operand)
            o->views[i] = (pwj_view){input->value, (pwj_dtype)input->dtype, .flags = input->flags};
        else if (used < frame->operands.count)
            o->views[i] = view_of(frame->operands.items[used++], device, input->flags);
        else
            return NULL;
    }
    for (size_t i = 0; i < o->output_count; i++)
        o->views[o->input_count + i] = view_of(frame->results.items[i], device, 0);
    return call;
}

/* In memory the batch's dimensions come first, and the kernel takes them last. Returns what the
 * views then point at, which the caller must free; NULL if there is no memory. */
static int64_t *move_batch_last(operands *o, uint64_t batch_rank) {
    const pwj_view *end = &o->views[o->input_count + o->output_count];
    size_t count = 1;
    for (const pwj_view *view = o->views; view < end; view++)
        count += 2 * (size_t)view->rank;
    int64_t *storage = malloc(count * sizeof *storage), *shape = storage;
    for (pwj_view *view = o->views; storage && view < end; view++) {
        const uint64_t rank = (uint64_t)view->rank;
        if (rank < batch_rank) /* a scalar, or a result of scalars alone */
            continue;
        int64_t *strides = shape + rank;
        int64_t stride = (int64_t)pwj_dtype_size(view->dtype);
        for (uint64_t d = rank; d-- > 0;) {
            const uint64_t place = (d + rank - batch_rank) % rank;
            shape[place] = view->shape[d];
            strides[place] = stride;
            stride *= view->shape[d] ? view->shape[d] : 1;
        }
        view->shape = shape;
        view->strides = strides;
        shape = strides + rank;
    }
    return storage;
}

static pwj_xla_error *run(const pwj_xla_frame *frame, const site *call, const operands *o,
                          void *stream) {
    char reason[512];
    pwj_py_xla_kernel *entry =
        pwj_py_xla_acquire(call->digest, frame->attributes.items[1], reason, sizeof reason);
    if (!entry)
        return fail(frame, PWJ_XLA_INVALID_ARGUMENT, reason);
    const pwj_call_options options = {
        .size = sizeof options, .stream = stream, .casting = PWJ_CASTING_UNSAFE};
    pwj_py_defers_signals = true;
    const pwj_status status = pwj_kernel_run(entry->kernel, o->views, o->input_count,
                                             &o->views[o->input_count], o->output_count, &options);
    pwj_py_defers_signals = false;
    pwj_py_xla_release(entry);
    if (status == PWJ_OK)
        return NULL;
    return fail(frame,
                status == PWJ_ERROR_MEMORY ? PWJ_XLA_RESOURCE_EXHAUSTED : PWJ_XLA_INVALID_ARGUMENT,
                pwj_error_message());
}

/* The handler does not offer to be put in a command buffer. XLA would nest its capture in another
 * CUDA graph, where the scratch memory of a reduction cannot be allocated. */
static void give_metadata(const pwj_xla_frame *frame) {
    pwj_xla_metadata *metadata = ((pwj_xla_metadata_query *)frame->head.extension)->metadata;
    const int theirs = frame->api->version.minor;
    metadata->version = (pwj_xla_version){{.size = sizeof metadata->version},
                                          PWJ_XLA_MAJOR,
                                          theirs < PWJ_XLA_MINOR ? theirs : PWJ_XLA_MINOR};
    metadata->traits = 0;
}

static pwj_xla_error *find_gpu(const pwj_xla_frame *frame, pwj_device *device, void **stream) {
    if (frame->api->head.size < sizeof *frame->api)
        return fail(frame, PWJ_XLA_INVALID_ARGUMENT, "this jaxlib is too old; upgrade it");
    pwj_xla_ordinal_query ordinal = {{.size = sizeof ordinal}, frame->context, 0};
    pwj_xla_stream_query query = {{.size = sizeof query}, frame->context, NULL};
    pwj_xla_error *error = frame->api->get_ordinal(&ordinal);
    if (!error)
        error = frame->api->get_stream(&query);
    device->index = ordinal.ordinal;
    *stream = query.stream;
    return error;
}

static pwj_xla_error *handle(const pwj_xla_frame *frame, pwj_device_kind kind) {
    if (frame->head.extension && frame->head.extension->type == PWJ_XLA_METADATA) {
        give_metadata(frame);
        return NULL;
    }
    pwj_device device = {kind, 0};
    void *stream = NULL;
    pwj_xla_error *error = kind == PWJ_DEVICE_CPU ? NULL : find_gpu(frame, &device, &stream);
    if (error)
        return error;
    operands o;
    const site *call = read_frame(frame, device, &o);
    if (!call)
        return fail(frame, PWJ_XLA_INVALID_ARGUMENT, "the call was not made by this release");
    if (!call->batch_rank)
        return run(frame, call, &o, stream);
    int64_t *layouts = move_batch_last(&o, call->batch_rank);
    error = layouts ? run(frame, call, &o, stream)
                    : fail(frame, PWJ_XLA_RESOURCE_EXHAUSTED, "out of memory");
    free(layouts);
    return error;
}

static pwj_xla_error *handle_on_cpu(const pwj_xla_frame *frame) {
    return handle(frame, PWJ_DEVICE_CPU);
}

static pwj_xla_error *handle_on_cuda(const pwj_xla_frame *frame) {
    return handle(frame, PWJ_DEVICE_CUDA);
}

static pwj_xla_error *handle_on_rocm(const pwj_xla_frame *frame) {
    return handle(frame, PWJ_DEVICE_HIP);
}

PyObject *pwj_py_xla_handlers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
#define CAPSULE(function) PyCapsule_New(__extension__(void *)(function), NULL, NULL)
    return Py_BuildValue("{sNsNsN}", "cpu", CAPSULE(handle_on_cpu), "cuda", CAPSULE(handle_on_cuda),
                         "rocm", CAPSULE(handle_on_rocm));
}
