/* What an XLA program calls to run a kernel. pwjit/jax/_ffi.py writes the other side. */
#ifndef PWJ_PYTHON_XLA_HANDLER_H
#define PWJ_PYTHON_XLA_HANDLER_H

#include "support.h"

/* The module's function of this name. */
PyObject *pwj_py_xla_handlers(PyObject *module, PyObject *nothing);

#endif
