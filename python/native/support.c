#include "support.h"

#include "signals.h"

#include <string.h>

PyObject *pwj_py_error, *pwj_py_type_error, *pwj_py_value_error, *pwj_py_index_error;
PyObject *pwj_py_absent;

static bool add_error(PyObject *module, PyObject **slot, const char *name, PyObject *also,
                      const char *summary) {
    PyObject *bases = also ? PyTuple_Pack(2, pwj_py_error, also) : Py_NewRef(PyExc_Exception);
    *slot = bases ? PyErr_NewExceptionWithDoc(name, summary, bases, NULL) : NULL;
    Py_XDECREF(bases);
    return *slot && PyModule_AddObjectRef(module, strchr(name, '.') + 1, *slot) == 0;
}

bool pwj_py_add_errors(PyObject *module) {
    return add_error(module, &pwj_py_error, "pwjit.Error", NULL,
                     "A kernel, an argument or an option that pwjit refuses.") &&
           add_error(module, &pwj_py_type_error, "pwjit.KernelTypeError", PyExc_TypeError,
                     "An argument that is missing, unknown, or of the wrong type or dtype.") &&
           add_error(module, &pwj_py_value_error, "pwjit.KernelValueError", PyExc_ValueError,
                     "An argument whose shape, layout or value is wrong.") &&
           add_error(module, &pwj_py_index_error, "pwjit.KernelIndexError", PyExc_IndexError,
                     "An index or a dimension that is out of range.");
}

/* No status tells these from the other failures of an element, a shape or a type. */
static bool is_about_an_index(const char *message) {
    static const char *const phrases[] = {"an index is out of range", "is out of range for a value",
                                          "is outside a tuple", "too many indices", NULL};
    const char *const *phrase = phrases;
    while (*phrase && !strstr(message, *phrase))
        phrase++;
    return *phrase;
}

PyObject *pwj_py_error_for(pwj_status status) {
    const uint32_t of_values = 1U << PWJ_ERROR_ARGUMENT | 1U << PWJ_ERROR_SHAPE |
                               1U << PWJ_ERROR_OVERLAP | 1U << PWJ_ERROR_RANGE |
                               1U << PWJ_ERROR_LIMIT | 1U << PWJ_ERROR_ELEMENT;
    if (is_about_an_index(pwj_error_message()))
        return pwj_py_index_error;
    if (status == PWJ_ERROR_TYPE)
        return pwj_py_type_error;
    return status < 32 && of_values >> status & 1 ? pwj_py_value_error : pwj_py_error;
}

bool pwj_py_check(pwj_status status) {
    if (status == PWJ_ERROR_INTERRUPTED && PyErr_Occurred()) /* a signal handler raised it */
        return false;
    if (status != PWJ_OK)
        PyErr_Format(pwj_py_error_for(status), "%s", pwj_error_message());
    return status == PWJ_OK;
}

void pwj_py_blame(const char *subject) {
    if (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError))
        return;
    PyObject *like = PyErr_ExceptionMatches(PyExc_TypeError)    ? pwj_py_type_error
                     : PyErr_ExceptionMatches(PyExc_ValueError) ? pwj_py_value_error
                     : PyErr_ExceptionMatches(PyExc_IndexError) ? pwj_py_index_error
                                                                : pwj_py_error;
    PyObject *type, *reason, *traceback;
    PyErr_Fetch(&type, &reason, &traceback);
    PyErr_NormalizeException(&type, &reason, &traceback);
    PyErr_Format(like, "%s: %S", subject, reason);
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
