/* C kernels, made from text and held in capsules. */
#ifndef PWJ_PYTHON_PARSE_H
#define PWJ_PYTHON_PARSE_H

#include "support.h"

#define PWJ_PY_KERNEL_CAPSULE "pwj_kernel"

/* As pwj_py_check, but a failure that lies in a kernel's text gets the message of the
 * exception that `owner._error_at(message, line, column)` returns. */
bool pwj_py_check_text(PyObject *owner, pwj_status status);

/* The module's functions of these names. */
PyObject *pwj_py_parse(PyObject *module, PyObject *arguments, PyObject *keywords);
PyObject *pwj_py_gradient(PyObject *module, PyObject *arguments);
PyObject *pwj_py_infer(PyObject *module, PyObject *arguments);
PyObject *pwj_py_compile(PyObject *module, PyObject *arguments);
PyObject *pwj_py_inputs(PyObject *module, PyObject *capsule);

#endif
