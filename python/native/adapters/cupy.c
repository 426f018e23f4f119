/* CuPy's arrays, through their attributes. Unlike `__dlpack__` these order no streams, so they may
 * be read while a graph is being captured. */
#include "adapters/adapter.h"

static struct {
    PyObject *data, *ptr, *device_id, *dtype, *shape, *strides; /* names of attributes */
    PyObject *empty, *get_current_stream, *is_hip;              /* see pwjit._adapters.cupy */
} cupy;

static bool load(void) {
    const pwj_py_binding bindings[] = {
        {"empty", &cupy.empty},
        {"get_current_stream", &cupy.get_current_stream},
        {"is_hip", &cupy.is_hip},
        {NULL, NULL},
    };
    return pwj_py_numpy.load() && pwj_py_bind("pwjit._adapters.cupy", bindings) &&
           pwj_py_intern("data", &cupy.data) && pwj_py_intern("ptr", &cupy.ptr) &&
           pwj_py_intern("device_id", &cupy.device_id) && pwj_py_intern("dtype", &cupy.dtype) &&
           pwj_py_intern("shape", &cupy.shape) && pwj_py_intern("strides", &cupy.strides);
}

static bool read_memory(PyObject *array, pwj_view *view) {
    PyObject *memory = PyObject_GetAttr(array, cupy.data);
    PyObject *index = memory && pwj_py_take_address(PyObject_GetAttr(memory, cupy.ptr), &view->data)
                          ? PyObject_GetAttr(memory, cupy.device_id)
                          : NULL;
    const pwj_device_kind kind = cupy.is_hip == Py_True ? PWJ_DEVICE_HIP : PWJ_DEVICE_CUDA;
    if (index)
        view->device = (pwj_device){kind, (int32_t)PyLong_AsLong(index)};
    Py_XDECREF(memory);
    Py_XDECREF(index);
    return !PyErr_Occurred();
}

static bool read_dtype(PyObject *array, pwj_dtype *dtype) {
    PyObject *descriptor = PyObject_GetAttr(array, cupy.dtype);
    const bool supported = descriptor && pwj_py_dtype_from_numpy(descriptor, dtype);
    Py_XDECREF(descriptor);
    return supported;
}

static bool read_dimensions(PyObject *array, PyObject *attribute, int64_t *values, int32_t *rank) {
    PyObject *tuple = PyObject_GetAttr(array, attribute);
    if (!tuple)
        return false;
    *rank = (int32_t)PyTuple_Size(tuple);
    for (int32_t d = 0; d < *rank && d < PWJ_MAX_RANK; d++)
        values[d] = PyLong_AsLongLong(PyTuple_GetItem(tuple, d));
    Py_DECREF(tuple);
    return !PyErr_Occurred() && pwj_py_check_rank(*rank);
}

static bool describe(PyObject *array, pwj_py_access access, pwj_view *view,
                     pwj_py_storage *storage) {
    (void)access;
    *view = (pwj_view){.shape = storage->shape, .strides = storage->strides};
    return read_memory(array, view) && read_dtype(array, &view->dtype) &&
           read_dimensions(array, cupy.shape, storage->shape, &view->rank) &&
           read_dimensions(array, cupy.strides, storage->strides, &view->rank);
}

static PyObject *allocate(const pwj_outputs *outputs, pwj_dtype dtype, PyObject *like,
                          pwj_view *view, pwj_py_storage *storage) {
    (void)like;
    PyObject *descriptor = pwj_py_dtype_to_numpy(dtype);
    if (!descriptor)
        return NULL;
    pwj_py_describe_output(outputs, dtype, view, storage);
    PyObject *array = PyObject_CallFunction(
        cupy.empty, "NNOi", pwj_py_tuple_of(view->shape, view->rank),
        pwj_py_tuple_of(view->strides, view->rank), descriptor, view->device.index);
    if (array && !read_memory(array, view))
        Py_CLEAR(array);
    return array;
}

static bool current_stream(pwj_device gpu, void **stream) {
    PyObject *current = PyObject_CallFunction(cupy.get_current_stream, "i", gpu.index);
    const bool found = current && pwj_py_take_address(PyObject_GetAttr(current, cupy.ptr), stream);
    Py_XDECREF(current);
    return found;
}

const pwj_py_adapter pwj_py_cupy = {
    .name = "cupy",
    .promotion = PWJ_PROMOTION_NUMPY,
    .load = load,
    .describe = describe,
    .allocate = allocate,
    .current_stream = current_stream,
};
