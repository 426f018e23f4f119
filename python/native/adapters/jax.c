/* JAX's arrays, through DLPack capsules. JAX shows no stream, so a call waits for its inputs
 * before it starts and for its results before it returns. A result is filled before anyone else
 * has seen it, which keeps it immutable.
 *
 * Calls under a transformation, or on sharded arrays, go through XLA instead; see pwjit.jax. */
#include "adapters/dlpack.h"

/* See pwjit._adapters.jax. */
static struct {
    PyObject *export, *empty, *needs_xla, *default_float, *weak_type;
} jax;

static bool load(void) {
    const pwj_py_binding bindings[] = {{"export", &jax.export},
                                       {"empty", &jax.empty},
                                       {"needs_xla", &jax.needs_xla},
                                       {"default_float", &jax.default_float},
                                       {NULL, NULL}};
    return pwj_py_intern("weak_type", &jax.weak_type) &&
           pwj_py_bind("pwjit._adapters.jax", bindings);
}

/* Releases `answer`, which may be a failed call's NULL. */
static bool is_false(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_False;
}

static bool describe(PyObject *array, pwj_py_access access, pwj_view *view,
                     pwj_py_storage *storage) {
    if (access == PWJ_PY_WRITE)
        return PWJ_PY_REFUSE_TYPE("JAX arrays are immutable");
    if (!is_false(PyObject_CallFunctionObjArgs(jax.needs_xla, array, NULL)) ||
        !pwj_py_describe_exported(jax.export, array, view, storage))
        return false;
    if (!is_false(PyObject_GetAttr(array, jax.weak_type)))
        view->flags |= PWJ_VIEW_WEAK_TYPE;
    return !PyErr_Occurred();
}

static bool default_float(pwj_dtype *dtype) {
    PyObject *number = PyObject_CallNoArgs(jax.default_float);
    if (number)
        *dtype = (pwj_dtype)PyLong_AsLong(number);
    Py_XDECREF(number);
    return number;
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
    .promotion = PWJ_PROMOTION_JAX,
    .load = load,
    .describe = describe,
    .allocate = allocate,
    .default_float = default_float,
    .synchronous = true,
};
