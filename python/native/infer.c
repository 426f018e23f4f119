/* What a call would give, and its code, for arrays that are only described. */
#include "call.h"
#include "parse.h"

static bool read_array(PyObject *description, pwj_view *view, pwj_py_storage *storage) {
    int dtype;
    unsigned flags = 0;
    PyObject *shape, *strides;
    if (!PyArg_ParseTuple(description, "iO!O!|I", &dtype, &PyTuple_Type, &shape, &PyTuple_Type,
                          &strides, &flags) ||
        !pwj_py_check_rank((int32_t)PyTuple_Size(shape)))
        return false;
    *view = (pwj_view){.dtype = (pwj_dtype)dtype,
                       .rank = (int32_t)PyTuple_Size(shape),
                       .shape = storage->shape,
                       .strides = storage->strides,
                       .flags = flags};
    for (int32_t d = 0; d < view->rank; d++) {
        PyObject *stride = PyTuple_GetItem(strides, d);
        unsigned long long elements;
        if (!stride || !PyArg_Parse(stride, "K", &elements) ||
            !PyArg_Parse(PyTuple_GetItem(shape, d), "L", &storage->shape[d]))
            return false;
        storage->strides[d] = (int64_t)(elements * pwj_dtype_size(view->dtype));
    }
    return true;
}

static bool read_input(PyObject *input, pwj_view *view, pwj_py_storage *storage) {
    if (pwj_py_is_number(input))
        return pwj_py_describe_number(input, view, storage);
    *view = (pwj_view){.dtype = PWJ_NO_DTYPE};
    return input == pwj_py_absent || read_array(input, view, storage);
}

bool pwj_py_infer_output(pwj_py_dispatcher *self, pwj_kernel *kernel, const pwj_view *inputs,
                         size_t input_count, size_t output, pwj_outputs *outputs) {
    outputs->size = sizeof *outputs;
    if (!pwj_py_check_text(&self->base,
                           pwj_kernel_infer_output(kernel, inputs, input_count, output, outputs)))
        return false;
    if (!self->summed_to || outputs->reduces)
        return true;
    const pwj_view *input = &inputs[(size_t)PyBytes_AsString(self->summed_to)[output]];
    if (pwj_py_has_shape(input, outputs->shape, outputs->rank))
        return true;
    outputs->rank = input->rank;
    int64_t stride = 1;
    for (int32_t d = input->rank - 1; d >= 0; d--) {
        outputs->shape[d] = input->shape[d];
        outputs->element_strides[d] = stride;
        stride *= input->shape[d] ? input->shape[d] : 1;
    }
    return true;
}

/* Returns a list with a tuple for each output, and leaves the last output in `outputs`. */
static PyObject *infer_layouts(pwj_py_dispatcher *owner, pwj_kernel *kernel, const pwj_view *views,
                               size_t count, pwj_outputs *outputs) {
    PyObject *layouts = PyList_New(0);
    for (size_t i = 0; layouts && (i == 0 || i < outputs->count); i++) {
        PyObject *layout = NULL;
        if (pwj_py_infer_output(owner, kernel, views, count, i, outputs))
            layout = Py_BuildValue("NNK", pwj_py_tuple_of(outputs->shape, outputs->rank),
                                   pwj_py_tuple_of(outputs->element_strides, outputs->rank),
                                   (unsigned long long)outputs->reduced_extents);
        if (!layout || PyList_Append(layouts, layout) < 0)
            Py_CLEAR(layouts);
        Py_XDECREF(layout);
    }
    return layouts;
}

PyObject *pwj_py_infer(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *owner, *capsule, *inputs;
    if (!PyArg_ParseTuple(arguments, "OOO!", &owner, &capsule, &PyTuple_Type, &inputs))
        return NULL;
    pwj_kernel *kernel = PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE);
    const Py_ssize_t count = PyTuple_Size(inputs);
    if (!kernel ||
        (count > PWJ_MAX_OPERANDS && !PWJ_PY_REFUSE_VALUE("too many inputs (%zd)", count)))
        return NULL;
    pwj_view views[PWJ_MAX_OPERANDS];
    pwj_py_storage *storage = PyMem_Malloc((size_t)count * sizeof *storage);
    if (!storage)
        return PyErr_NoMemory();
    bool is_read = true;
    for (Py_ssize_t i = 0; is_read && i < count; i++)
        is_read = read_input(PyTuple_GetItem(inputs, i), &views[i], &storage[i]);
    pwj_outputs outputs;
    PyObject *layouts =
        is_read ? infer_layouts((pwj_py_dispatcher *)owner, kernel, views, (size_t)count, &outputs)
                : NULL;
    PyMem_Free(storage);
    if (!layouts)
        return NULL;
    char dtypes[PWJ_MAX_OPERANDS];
    for (size_t i = 0; i < outputs.count; i++)
        dtypes[i] = (char)outputs.dtypes[i];
    return Py_BuildValue("y#Ny#NN", dtypes, (Py_ssize_t)outputs.count, layouts, outputs.originals,
                         (Py_ssize_t)outputs.count, PyBool_FromLong(outputs.positional),
                         PyBool_FromLong(outputs.reduces));
}

/* An array's description comes with its device's name, and an address that is never followed. */
static bool read_placed(PyObject *operand, pwj_view *view, pwj_py_storage *storage) {
    if (pwj_py_is_number(operand))
        return pwj_py_describe_number(operand, view, storage);
    PyObject *description;
    const char *device;
    unsigned long long address;
    if (!PyArg_Parse(operand, "(OsK)", &description, &device, &address) ||
        !read_array(description, view, storage) ||
        !pwj_py_check(pwj_device_find(pwj_py_context(), device, &view->device)))
        return false;
    view->data = (void *)(uintptr_t)address;
    return true;
}

PyObject *pwj_py_compile(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *owner, *capsule, *operands;
    Py_ssize_t input_count;
    PyObject *level = NULL;
    pwj_call_options options = {.size = sizeof options, .casting = PWJ_CASTING_UNSAFE};
    if (!PyArg_ParseTuple(arguments, "OOO!n|O", &owner, &capsule, &PyTuple_Type, &operands,
                          &input_count, &level) ||
        (level && !pwj_py_read_casting(level, &options.casting)))
        return NULL;
    pwj_kernel *kernel = PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE);
    const size_t count = (size_t)PyTuple_Size(operands), inputs = (size_t)input_count;
    if (!kernel || ((count > PWJ_MAX_OPERANDS || inputs > count) &&
                    !PWJ_PY_REFUSE_VALUE("too many operands (%zu)", count)))
        return NULL;
    pwj_view views[PWJ_MAX_OPERANDS];
    pwj_py_storage *storage = PyMem_Malloc(count * sizeof *storage);
    if (!storage)
        return PyErr_NoMemory();
    bool is_done = true;
    for (size_t i = 0; is_done && i < count; i++)
        is_done = read_placed(PyTuple_GetItem(operands, (Py_ssize_t)i), &views[i], &storage[i]);
    if (is_done) {
        pwj_call *call = NULL;
        PyThreadState *thread = PyEval_SaveThread();
        const pwj_status status = pwj_call_prepare(kernel, views, inputs, &views[inputs],
                                                   count - inputs, &options, &call);
        pwj_call_destroy(call);
        PyEval_RestoreThread(thread);
        is_done = pwj_py_check_text(owner, status);
    }
    PyMem_Free(storage);
    return is_done ? Py_NewRef(Py_None) : NULL;
}
