/* Which adapter serves a type. pwjit._adapters decides, once for each type. */
#include "adapters/adapter.h"

enum { MAX_KNOWN_TYPES = 64 };

/* A process meets a handful of array types, so a search through them beats hashing. */
static struct {
    PyTypeObject *type; /* owned, so that no other type can take its address */
    const pwj_py_adapter *adapter;
} known[MAX_KNOWN_TYPES];
static size_t known_count;

static const pwj_py_adapter *adapter_named(PyObject *name) {
    static const pwj_py_adapter *const adapters[] = {&pwj_py_numpy, &pwj_py_torch, &pwj_py_cupy,
                                                     &pwj_py_jax, NULL};
    const pwj_py_adapter *const *adapter = adapters;
    while (*adapter && PyUnicode_CompareWithASCIIString(name, (*adapter)->name) != 0)
        adapter++;
    return *adapter;
}

static bool meet_type(PyTypeObject *type, const pwj_py_adapter **adapter) {
    PyObject *library_of = pwj_py_import("pwjit._adapters", "library_of");
    PyObject *name = library_of ? PyObject_CallFunctionObjArgs(library_of, type, NULL) : NULL;
    Py_XDECREF(library_of);
    if (!name)
        return false;
    *adapter = PyUnicode_Check(name) ? adapter_named(name) : NULL;
    Py_DECREF(name);
    if (!*adapter)
        return true;
    if (!(*adapter)->load())
        return false;
    if (known_count < MAX_KNOWN_TYPES) {
        Py_INCREF((PyObject *)type);
        known[known_count].type = type;
        known[known_count++].adapter = *adapter;
    }
    return true;
}

bool pwj_py_find_adapter(PyTypeObject *type, const pwj_py_adapter **adapter) {
    for (size_t i = 0; i < known_count; i++) {
        if (known[i].type == type) {
            *adapter = known[i].adapter;
            return true;
        }
    }
    return meet_type(type, adapter);
}

void pwj_py_describe_output(const pwj_outputs *outputs, pwj_dtype dtype, pwj_view *view,
                            pwj_py_storage *storage) {
    const uint64_t element_size = pwj_dtype_size(dtype);
    /* Unsigned, because a broadcast may describe more bytes than any allocator will give. */
    for (int32_t d = 0; d < outputs->rank; d++)
        storage->strides[d] = (int64_t)((uint64_t)outputs->element_strides[d] * element_size);
    *view = (pwj_view){.dtype = dtype,
                       .rank = outputs->rank,
                       .shape = outputs->shape,
                       .strides = storage->strides,
                       .device = outputs->device};
}

bool pwj_py_start_event(const pwj_py_adapter *adapter, PyObject *kernel, PyObject **event) {
    *event = adapter->event ? adapter->event(kernel) : NULL;
    if (!*event)
        return !adapter->event || !PyErr_Occurred();
    PyObject *entered = PyObject_CallMethod(*event, "__enter__", NULL);
    if (!entered)
        Py_CLEAR(*event);
    Py_XDECREF(entered);
    return entered;
}

void pwj_py_end_event(PyObject *event) {
    if (!event)
        return;
    PyObject *left = PyObject_CallMethod(event, "__exit__", "OOO", Py_None, Py_None, Py_None);
    if (!left)
        PyErr_WriteUnraisable(event); /* the launch has its own outcome */
    Py_XDECREF(left);
    Py_DECREF(event);
}
