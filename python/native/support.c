#include "support.h"

#include "signals.h"

PyObject *pwj_py_error, *pwj_py_absent;

bool pwj_py_check(pwj_status status) {
    if (status == PWJ_ERROR_INTERRUPTED && PyErr_Occurred()) /* a signal handler raised it */
        return false;
    return status == PWJ_OK || PWJ_PY_REFUSE("%s", pwj_error_message());
}

void pwj_py_blame(const char *subject) {
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError))
        return;
    PyObject *type, *reason, *traceback;
    PyErr_Fetch(&type, &reason, &traceback);
    PyErr_NormalizeException(&type, &reason, &traceback);
    PyErr_Format(pwj_py_error, "%s: %S", subject, reason);
    Py_XDECREF(type);
    Py_XDECREF(reason);
    Py_XDECREF(traceback);
}

pwj_context *pwj_py_context(void) {
    /* Never destroyed: daemon threads may still be running kernels when Python exits. */
    static pwj_context *context;
    static const pwj_context_options options = {.size = sizeof options,
                                                .interrupt.poll = pwj_py_poll_signals};
    if (!context && !pwj_py_check(pwj_context_create(&options, &context)))
        return NULL;
    return context;
}

PyObject *pwj_py_import(const char *module, const char *attribute) {
    PyObject *imported = PyImport_ImportModule(module);
    if (!imported)
        return NULL;
    PyObject *value = PyObject_GetAttrString(imported, attribute);
    Py_DECREF(imported);
    return value;
}

bool pwj_py_bind(const char *module, const pwj_py_binding *bindings) {
    for (; bindings->name; bindings++) {
        PyObject *value = pwj_py_import(module, bindings->name);
        if (!value)
            return false;
        if (*bindings->slot)
            Py_DECREF(value);
        else
            *bindings->slot = value;
    }
    return true;
}

bool pwj_py_intern(const char *text, PyObject **slot) {
    if (!*slot)
        *slot = PyUnicode_InternFromString(text);
    return *slot;
}

bool pwj_py_tell(PyObject *function, PyObject *argument) {
    PyObject *result = PyObject_CallFunctionObjArgs(function, argument, NULL);
    Py_XDECREF(result);
    return result;
}

PyObject *pwj_py_tuple_of(const int64_t *values, int32_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

bool pwj_py_take_address(PyObject *integer, void **address) {
    if (!integer)
        return false;
    *address = PyLong_AsVoidPtr(integer);
    Py_DECREF(integer);
    return *address || !PyErr_Occurred();
}
