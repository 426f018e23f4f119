/* Python's numbers, which are weak scalars. */
#include "adapters/adapter.h"

static bool read_integer(PyObject *number, pwj_dtype *dtype, pwj_py_storage *storage) {
    int overflow;
    *dtype = PWJ_INT64;
    storage->scalar.integer = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (!overflow)
        return true;
    *dtype = PWJ_UINT64;
    storage->scalar.large_integer = PyLong_AsUnsignedLongLong(number);
    if (!PyErr_Occurred())
        return true;
    PyErr_Clear();
    return PWJ_PY_REFUSE_VALUE("the integer fits neither int64 nor uint64; pass a float");
}

bool pwj_py_describe_number(PyObject *number, pwj_view *view, pwj_py_storage *storage) {
    *view = (pwj_view){.data = &storage->scalar, .flags = PWJ_VIEW_WEAK};
    if (PyLong_CheckExact(number))
        return read_integer(number, &view->dtype, storage);
    if (PyFloat_CheckExact(number)) {
        view->dtype = PWJ_FLOAT64;
        storage->scalar.parts[0] = PyFloat_AsDouble(number);
    } else if (PyBool_Check(number)) {
        view->dtype = PWJ_BOOL;
        storage->scalar.boolean = number == Py_True;
    } else {
        view->dtype = PWJ_COMPLEX128;
        storage->scalar.parts[0] = PyComplex_RealAsDouble(number);
        storage->scalar.parts[1] = PyComplex_ImagAsDouble(number);
    }
    return true;
}
