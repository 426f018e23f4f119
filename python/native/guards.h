/* The check, on every call, that what a decorated function captures is still what was compiled.
 * pwjit/_frontend/guards.py says what a guard is. */
#ifndef PWJ_PYTHON_GUARDS_H
#define PWJ_PYTHON_GUARDS_H

#include "support.h"

typedef enum pwj_py_guard_kind {
    PWJ_PY_GUARD_ENTRY,
    PWJ_PY_GUARD_ATTRIBUTE,
    PWJ_PY_GUARD_ITEMS
} pwj_py_guard_kind;

/* Whether each of a tuple of guards finds the very object that it expects. An exception is set only
 * if reading one was interrupted. */
bool pwj_py_guards_hold(PyObject *guards);

#endif
