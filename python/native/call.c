/* The course of a call, and its results. */
#include "call.h"

#include "parse.h"
#include "stack.h"

static bool is_column_major(const pwj_view *view) {
    int64_t expected = (int64_t)pwj_dtype_size(view->dtype);
    for (int32_t d = 0; d < view->rank; d++) {
        if (view->shape[d] != 1 && view->strides[d] != expected)
            return false;
        expected *= view->shape[d];
    }
    return true;
}

/* Lays the results out in NumPy's order 'C', 'F' or 'A'. */
static void impose_order(const pwj_py_call *call, int order, pwj_outputs *outputs) {
    bool column_major = order != 'C';
    for (size_t i = 0; order == 'A' && i < call->input_count; i++)
        column_major = column_major && is_column_major(&call->views[i]);
    int64_t stride = 1;
    for (int32_t i = 0; i < outputs->rank; i++) {
        const int32_t d = column_major ? i : outputs->rank - 1 - i;
        outputs->element_strides[d] = stride;
        stride *= outputs->shape[d];
    }
}

static bool infer_output(pwj_py_call *call, int order, size_t output, pwj_outputs *layout) {
    if (!pwj_py_infer_output(call->dispatcher, call->kernel, call->views, call->input_count, output,
                             layout))
        return false;
    if (order != 'K')
        impose_order(call, order, layout);
    return true;
}

/* Whether a gradient that sums has outputs of different shapes. */
static bool sums_an_input(const pwj_py_call *call) {
    PyObject *summed_to = call->dispatcher->summed_to;
    const char *inputs = summed_to ? PyBytes_AsString(summed_to) : NULL;
    for (Py_ssize_t i = 1; inputs && i < PyBytes_Size(summed_to); i++) {
        const pwj_view *first = &call->views[(size_t)inputs[0]];
        if (!pwj_py_has_shape(&call->views[(size_t)inputs[i]], first->shape, first->rank))
            return true;
    }
    return false;
}

static bool infer_results(pwj_py_call *call, int order, pwj_py_results *results) {
    pwj_outputs *first = &results->first;
    if (!infer_output(call, order, 0, first))
        return false;
    if (first->count > 1 && (first->reduces || sums_an_input(call))) {
        results->later = PyMem_Malloc((first->count - 1) * sizeof *first);
        if (!results->later)
            return PyErr_NoMemory();
    }
    for (size_t i = 1; results->later && i < first->count; i++)
        if (!infer_output(call, order, i, &results->later[i - 1]))
            return false;
    return !call->dtype || pwj_py_apply_dtype(call, first);
}

PyObject *pwj_py_hand_over(const pwj_py_adapter *adapter, PyObject **results, size_t count) {
    if (count == 1)
        return adapter->finish ? adapter->finish(results[0]) : results[0];
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; i < count; i++) {
        if (!tuple) {
            Py_DECREF(results[i]);
            continue;
        }
        PyObject *result = pwj_py_hand_over(adapter, &results[i], 1);
        if (!result || PyTuple_SetItem(tuple, (Py_ssize_t)i, result) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

void pwj_py_drop_results(pwj_py_call *call) {
    while (call->output_count)
        Py_DECREF(call->objects[call->input_count + --call->output_count]);
}

bool pwj_py_allocate_results(pwj_py_call *call) {
    const pwj_py_results *described = &call->plan->results;
    const pwj_outputs *outputs = &described->first;
    if (!pwj_py_reserve_storage(call, outputs->count))
        return false;
    PyObject **results = &call->objects[call->input_count];
    size_t count = 0;
    for (; count < outputs->count; count++) {
        results[count] = call->adapter->allocate(
            pwj_py_layout_of(described, count), outputs->dtypes[count], call->like,
            &call->views[call->input_count + count], pwj_py_next_storage(call));
        if (!results[count])
            break;
    }
    call->output_count = count;
    if (count < outputs->count)
        pwj_py_drop_results(call);
    return count == outputs->count;
}

static PyObject *run_into_new_arrays(pwj_py_call *call) {
    if (pwj_py_allocate_results(call) && pwj_py_launch(call))
        return pwj_py_hand_over(call->adapter, &call->objects[call->input_count],
                                call->output_count);
    pwj_py_drop_results(call);
    return NULL;
}

/* Appends to the bytes object at `user`, which becomes NULL on failure. */
static void collect(void *user, const void *bytes, size_t count) {
    PyObject **text = user;
    if (*text)
        PyBytes_ConcatAndDel(text, PyBytes_FromStringAndSize(bytes, (Py_ssize_t)count));
}

static PyObject *explain(pwj_py_call *call, const pwj_py_request *request) {
    pwj_py_results *results = &call->plan->results;
    pwj_view *output_views = &call->views[call->input_count];
    if (!call->out) {
        if (!pwj_py_reserve_storage(call, results->first.count))
            return NULL;
        call->output_count = results->first.count;
        for (size_t i = 0; i < call->output_count; i++)
            pwj_py_describe_output(pwj_py_layout_of(results, i), results->first.dtypes[i],
                                   &output_views[i], pwj_py_next_storage(call));
    }
    PyObject *text = PyBytes_FromString("");
    const pwj_status status = pwj_kernel_emit(call->kernel, call->views, call->input_count,
                                              output_views, call->output_count, NULL,
                                              (pwj_format)request->format, collect, (void *)&text);
    if (text && !pwj_py_check_text(&call->dispatcher->base, status))
        Py_CLEAR(text);
    return text;
}

static PyObject *run_and_record(pwj_py_call *call) {
    PyObject *results = run_into_new_arrays(call);
    PyObject *inputs = results ? pwj_py_list_inputs(call) : NULL;
    PyObject *recorded =
        inputs ? call->adapter->record(&call->dispatcher->base, inputs, call->views, results)
               : NULL;
    Py_XDECREF(results);
    Py_XDECREF(inputs);
    return recorded;
}

static PyObject *run(pwj_py_call *call) {
    if (call->is_recorded)
        return run_and_record(call);
    if (!call->out)
        return run_into_new_arrays(call);
    PyObject *result = call->output_count == 1 ? call->objects[call->input_count] : call->out;
    return pwj_py_launch(call) ? Py_NewRef(result) : NULL;
}

bool pwj_py_find_plan(pwj_py_call *call, int order) {
    pwj_dtype default_float = PWJ_FLOAT32;
    if (call->adapter->default_float && !call->adapter->default_float(&default_float))
        return false;
    call->kernel = pwj_py_kernel_for(call->dispatcher, call->adapter->promotion, default_float);
    if (!call->kernel)
        return false;
    pwj_py_plan *plan = call->plan = pwj_py_plan_for(call, order);
    return plan && (call->out || plan->prepared || infer_results(call, order, &plan->results));
}

/* Hands the call to a method of the subclass, with its inputs in the kernel's order. */
static PyObject *serve_in_python(const pwj_py_call *call, const pwj_py_request *request,
                                 const char *method) {
    if (request->is_bare || request->shard)
        return PyErr_Format(pwj_py_type_error, "an operand is not a plain array");
    return PyObject_CallMethod(&call->dispatcher->base, method, "NOCi", pwj_py_list_inputs(call),
                               request->keywords ? request->keywords : Py_None, request->order,
                               request->format);
}

PyObject *pwj_py_serve(pwj_py_dispatcher *dispatcher, const pwj_py_request *request) {
    pwj_py_call call;
    pwj_py_start_call(&call, dispatcher);
    if (!pwj_py_check_stack() || !pwj_py_match_arguments(&call, request) ||
        !pwj_py_reserve_storage(&call, call.input_count + call.output_count))
        return NULL;
    call.may_record = !call.out && !call.dtype && !call.shard && request->format == PWJ_PY_RUN;
    PyObject *result = NULL;
    const pwj_py_reading reading =
        call.has_where ? PWJ_PY_READING_FOREIGN : pwj_py_read_operands(&call);
    switch (reading) {
    case PWJ_PY_READING_FAILED:
        break;
    case PWJ_PY_READING_DONE:
        if (pwj_py_find_plan(&call, request->order))
            result = request->format == PWJ_PY_RUN ? run(&call) : explain(&call, request);
        break;
    case PWJ_PY_READING_FOREIGN:
        result = serve_in_python(&call, request, "_serve_foreign");
        break;
    case PWJ_PY_READING_TRACKED:
        result = serve_in_python(&call, request, "_serve_tracked");
        break;
    }
    pwj_py_end_call(&call);
    return result;
}
