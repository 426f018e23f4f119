/* Adds a call that has just run on PyTorch's tensors to autograd's graph. */
#ifndef PWJ_PYTHON_TORCH_RECORD_H
#define PWJ_PYTHON_TORCH_RECORD_H

#include "support.h"

/* The adapter's `record`. */
PyObject *pwj_py_torch_record(PyObject *kernel, PyObject *inputs, const pwj_view *views,
                              PyObject *results);

/* The module's function `attach`: the forward method of the Function that `record` applies. */
PyObject *pwj_py_torch_attach(PyObject *module, PyObject *const *arguments, Py_ssize_t count);

#endif
