#include "guards.h"

/* The fields of pwjit._frontend.guards.Guard. */
enum { KIND, HOLDER, KEY, EXPECTED };

static bool has_items(PyObject *list, PyObject *items) {
    const Py_ssize_t count = PyTuple_Size(items);
    if (PyList_Size(list) != count)
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if (PyList_GetItem(list, i) != PyTuple_GetItem(items, i))
            return false;
    return true;
}

static bool has_entry(PyObject *dict, PyObject *key, PyObject *expected) {
    const PyObject *found = PyDict_GetItemWithError(dict, key);
    return (found ? found : pwj_py_absent) == expected;
}

static bool has_attribute(PyObject *object, PyObject *name, PyObject *expected) {
    PyObject *found = PyObject_GetAttr(object, name);
    const bool is_same = found == expected;
    if (found)
        Py_DECREF(found);
    else if (PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    return is_same;
}

static bool holds(PyObject *guard) {
    PyObject *holder = PyTuple_GetItem(guard, HOLDER);
    PyObject *key = PyTuple_GetItem(guard, KEY);
    PyObject *expected = PyTuple_GetItem(guard, EXPECTED);
    switch ((pwj_py_guard_kind)PyLong_AsLong(PyTuple_GetItem(guard, KIND))) {
    case PWJ_PY_GUARD_ENTRY:
        return has_entry(holder, key, expected);
    case PWJ_PY_GUARD_ATTRIBUTE:
        return has_attribute(holder, key, expected);
    case PWJ_PY_GUARD_ITEMS:
        return has_items(holder, expected);
    }
    return false;
}

bool pwj_py_guards_hold(PyObject *guards) {
    /* An attribute may be a property, during which another thread can replace the tuple. */
    Py_INCREF(guards);
    const Py_ssize_t count = PyTuple_Size(guards);
    Py_ssize_t held = 0;
    while (held < count && holds(PyTuple_GetItem(guards, held)))
        held++;
    Py_DECREF(guards);
    return held == count;
}
