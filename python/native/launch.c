/* Runs a kernel, with the GIL released for all but the smallest work.
 *
 * Giving the GIL up can cost a whole switch interval to get it back, so a small CPU call keeps it,
 * as NumPy's do. But its plan must be cached, or it might have to compile. */
#include "call.h"

#include "parse.h"
#include "signals.h"

pwj_status pwj_py_prepare(const pwj_py_call *call) {
    const pwj_call_options options = {
        .size = sizeof options,
        .casting = call->casting,
        .global_shape = call->shard ? call->shard->global_shape : NULL,
        .origin = call->shard ? call->shard->origin : NULL,
        .thread_limit = call->adapter->thread_count,
    };
    return pwj_call_prepare(call->kernel, call->views, call->input_count,
                            &call->views[call->input_count], call->output_count, &options,
                            &call->plan->prepared);
}

static pwj_status run(const pwj_py_call *call, void *stream) {
    void *data[PWJ_MAX_OPERANDS];
    for (size_t i = 0; i < call->input_count + call->output_count; i++)
        data[i] = call->views[i].data;
    return pwj_call_launch(call->plan->prepared, data, stream);
}

static pwj_status run_with_gil(const pwj_py_call *call, void *stream) {
    const pthread_t self = pwj_py_offer_gil();
    const pwj_status status = run(call, stream);
    pwj_py_reclaim_gil(self);
    return status;
}

static pwj_status run_without_gil(const pwj_py_call *call, void *stream) {
    const bool waits = call->adapter->synchronous && call->device.kind != PWJ_DEVICE_CPU;
    pwj_context *context = pwj_py_context();
    const bool is_new = !call->plan->prepared;
    PyThreadState *thread = PyEval_SaveThread();
    pwj_status status = is_new ? pwj_py_prepare(call) : PWJ_OK;
    if (status == PWJ_OK)
        status = run(call, stream);
    if (status == PWJ_OK && waits)
        status = pwj_device_synchronize(context, call->device, stream);
    PyEval_RestoreThread(thread);
    if (is_new && call->plan->prepared)
        pwj_py_plan_keep(call);
    return status;
}

static bool mark_written(const pwj_py_call *call) {
    for (size_t i = 0; call->out && call->adapter->mark_written && i < call->output_count; i++)
        if (!call->adapter->mark_written(call->objects[call->input_count + i]))
            return false;
    return true;
}

/* A call that fails after it was prepared may have written part of its outputs, whatever its
 * status. Its exception stays the one that is raised. */
static void mark_written_in_part(const pwj_py_call *call) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    (void)mark_written(call);
    PyErr_Restore(type, value, traceback);
}

static int32_t highest_rank(const pwj_py_call *call) {
    int32_t rank = 0;
    for (size_t i = 0; i < call->input_count + call->output_count; i++)
        rank = call->views[i].rank > rank ? call->views[i].rank : rank;
    return rank;
}

bool pwj_py_launch(const pwj_py_call *call) {
    const pwj_py_adapter *adapter = call->adapter;
    const bool on_gpu = call->device.kind != PWJ_DEVICE_CPU;
    if (call->shard && call->shard->rank != highest_rank(call))
        return PWJ_PY_REFUSE_VALUE("a shard must have the rank of the whole tensor");
    void *stream = NULL;
    if (on_gpu && adapter->current_stream && !adapter->current_stream(call->device, &stream))
        return false;
    const bool is_quick = !on_gpu && call->plan->is_small;
    PyObject *event;
    if (!pwj_py_start_event(adapter, &call->dispatcher->base, &event))
        return false;
    const pwj_status status = is_quick ? run_with_gil(call, stream) : run_without_gil(call, stream);
    pwj_py_end_event(event);
    if (status == PWJ_OK)
        return call->is_bare || mark_written(call);
    (void)pwj_py_check_text(&call->dispatcher->base, status);
    if (!call->is_bare && call->plan->prepared)
        mark_written_in_part(call);
    return false;
}
