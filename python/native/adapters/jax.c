/* JAX's arrays, through DLPack capsules. JAX shows no stream, so a call waits for its inputs
 * before it starts and for its results before it returns. A result is filled before anyone else
 * has seen it, which keeps it immutable. */
#include "adapters/dlpack.h"

/* See pwjit._adapters.jax. */
static struct {
    PyObject *export, *empty;
} jax;

static bool load(void) {
    const pwj_py_binding bindings[] = {
        {"export", &jax.export}, {"empty", &jax.empty}, {NULL, NULL}};
    return pwj_py_bind("pwjit._adapters.jax", bindings);
}

static bool describe(PyObject *array, pwj_py_access access, pwj_view *view,
                     pwj_py_storage *storage) {
    if (access == PWJ_PY_WRITE)
        return PWJ_PY_REFUSE("JAX arrays are immutable");
    return pwj_py_describe_exported(jax.export, array, view, storage);
}

static PyObject *allocate(const pwj_outputs *outputs, pwj_dtype dtype, PyObject *like,
                          pwj_view *view, pwj_py_storage *storage) {
    PyObject *array =
        PyObject_CallFunction(jax.empty, "NsO", pwj_py_tuple_of(outputs->shape, outputs->rank),
                              pwj_dtype_name(dtype), like);
    if (array && !pwj_py_describe_exported(jax.export, array, view, storage))
        Py_CLEAR(array);
    return array;
}

const pwj_py_adapter pwj_py_jax = {
    .name = "jax",
    .promotion = PWJ_PROMOTION_TORCH,
    .load = load,
    .describe = describe,
    .allocate = allocate,
    .synchronous = true,
};
