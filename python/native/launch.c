/* Runs a kernel, with the GIL released for all but the smallest work.
 *
 * Giving the GIL up can cost a whole switch interval to get it back, so a small CPU call keeps it,
 * as NumPy's do. But a small call may still have to compile. It therefore keeps the GIL only if it
 * has the dtypes and layout of the kernel's previous small call, whose code is loaded. */
#include "call.h"

#include "parse.h"

enum { SMALL_CALL_ELEMENTS = 512 };

static uint64_t mix(uint64_t hash, uint64_t value) {
    return (hash ^ value) * 0x100000001b3u;
}

/* A hash of the call's dtypes and layout, or 0 if it is not small. */
static uint64_t small_call_hash(const pwj_py_call *call, const pwj_kernel *kernel) {
    if (call->device.kind != PWJ_DEVICE_CPU)
        return 0;
    const pwj_view *output = &call->views[call->input_count];
    uint64_t elements = 1;
    for (int32_t d = 0; d < output->rank; d++)
        elements *= (uint64_t)output->shape[d];
    if (elements > SMALL_CALL_ELEMENTS)
        return 0;
    uint64_t hash = mix((uintptr_t)kernel, elements);
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        const pwj_view *view = &call->views[i];
        hash = mix(hash, view->dtype | view->flags << 8 | (uint32_t)view->rank << 16);
        for (int32_t d = 0; view->strides && d < view->rank; d++)
            hash = mix(hash, (uint64_t)view->strides[d]);
    }
    return hash;
}

static pwj_status run(const pwj_py_call *call, pwj_kernel *kernel, pwj_context *waiting_in,
                      void *stream) {
    const pwj_call_options options = {
        .size = sizeof options, .stream = stream, .casting = call->casting};
    const pwj_status status =
        pwj_kernel_run(kernel, call->views, call->input_count, &call->views[call->input_count],
                       call->output_count, &options);
    if (status != PWJ_OK || !waiting_in)
        return status;
    return pwj_device_synchronize(waiting_in, call->device, stream);
}

static bool mark_written(const pwj_py_call *call) {
    for (size_t i = 0; call->out && call->adapter->mark_written && i < call->output_count; i++)
        if (!call->adapter->mark_written(call->objects[call->input_count + i]))
            return false;
    return true;
}

bool pwj_py_launch(pwj_py_call *call, pwj_kernel *kernel) {
    const pwj_py_adapter *adapter = call->adapter;
    const bool on_gpu = call->device.kind != PWJ_DEVICE_CPU;
    void *stream = NULL;
    if (on_gpu && adapter->current_stream && !adapter->current_stream(call->device, &stream))
        return false;
    pwj_context *waiting_in = on_gpu && adapter->synchronous ? pwj_py_context() : NULL;

    const uint64_t hash = small_call_hash(call, kernel);
    const bool is_quick = hash != 0 && hash == call->dispatcher->last_small_call;
    PyThreadState *thread = is_quick ? NULL : PyEval_SaveThread();
    const pwj_status status = run(call, kernel, waiting_in, stream);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status == PWJ_OK && hash != 0)
        call->dispatcher->last_small_call = hash;

    const bool has_written = status == PWJ_OK || status == PWJ_ERROR_ITERATIONS;
    return (!has_written || mark_written(call)) &&
           pwj_py_check_text(&call->dispatcher->base, status);
}
