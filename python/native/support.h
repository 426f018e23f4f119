/* What every file of the extension needs: the stable ABI, pwjit.Error, and small conversions.
 *
 * Throughout the extension a function that fails returns false or NULL with an exception set. */
#ifndef PWJ_PYTHON_SUPPORT_H
#define PWJ_PYTHON_SUPPORT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "ir/dtype.h"

/* The class pwjit.Error, and its subclasses that are also Python's of the like name. */
extern PyObject *pwj_py_error, *pwj_py_type_error, *pwj_py_value_error, *pwj_py_index_error;

/* Stands, in a list of a kernel's inputs, for one that is left to its default. */
extern PyObject *pwj_py_absent;

/* Each raises its class with a message in the format of PyUnicode_FromFormat, and is false. */
#define PWJ_PY_REFUSE(...) (PyErr_Format(pwj_py_error, __VA_ARGS__), false)
#define PWJ_PY_REFUSE_TYPE(...) (PyErr_Format(pwj_py_type_error, __VA_ARGS__), false)
#define PWJ_PY_REFUSE_VALUE(...) (PyErr_Format(pwj_py_value_error, __VA_ARGS__), false)

/* Makes those classes, and adds them to the module. */
bool pwj_py_add_errors(PyObject *module);

/* The class for the library's latest failure, which had this status. */
PyObject *pwj_py_error_for(pwj_status status);

/* Raises the library's message unless `status` is PWJ_OK. */
bool pwj_py_check(pwj_status status);

/* Replaces the pending exception, which may be an array library's, with a like pwjit.Error that
 * starts with `subject`. Running out of memory and interrupts are no refusals, and stay as they
 * are. */
void pwj_py_blame(const char *subject);

/* The process's one context, made on first use so that the environment is read no earlier. */
pwj_context *pwj_py_context(void);

/* An attribute of a module, which is imported if need be. */
PyObject *pwj_py_import(const char *module, const char *attribute);

/* An attribute of a module to look up once, and where it is kept for good. */
typedef struct pwj_py_binding {
    const char *name;
    PyObject **slot;
} pwj_py_binding;

/* Fills the slots that are still empty. A binding without a name ends the list. */
bool pwj_py_bind(const char *module, const pwj_py_binding *bindings);

/* Fills `slot`, if it is still empty, with an interned string. */
bool pwj_py_intern(const char *text, PyObject **slot);

/* Calls `function(argument)` for its effect alone. */
bool pwj_py_tell(PyObject *function, PyObject *argument);

PyObject *pwj_py_tuple_of(const int64_t *values, int32_t count);

/* Reads the address that `integer` holds, and releases it. It may be a failed call's NULL. */
bool pwj_py_take_address(PyObject *integer, void **address);

#endif
