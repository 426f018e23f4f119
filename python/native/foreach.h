/* A call on lists. Each entry is read and planned as a call of its own, and then all are launched
 * together. pwjit/_foreach.py has cut the lists into entries. */
#ifndef PWJ_PYTHON_FOREACH_H
#define PWJ_PYTHON_FOREACH_H

#include "support.h"

/* The module's function of this name. */
PyObject *pwj_py_foreach(PyObject *module, PyObject *arguments);

#endif
