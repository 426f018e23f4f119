/* The kernels that XLA's programs call. A program names one by its description and a digest of
 * that, so it means the same in any process, as JAX's compilation cache needs. A table of the
 * recent ones lets XLA's threads find a kernel without the GIL. */
#ifndef PWJ_PYTHON_XLA_KERNELS_H
#define PWJ_PYTHON_XLA_KERNELS_H

#include "support.h"
#include "xla/abi.h"

typedef struct pwj_py_digest {
    uint64_t words[2];
} pwj_py_digest;

typedef struct pwj_py_xla_kernel {
    pwj_py_digest digest;
    PyObject *capsule; /* owns `kernel` */
    pwj_kernel *kernel;
    size_t users;
} pwj_py_xla_kernel;

/* Called without the GIL, which it takes to parse a kernel that is not in the table. On failure it
 * returns NULL and writes the reason. The caller must release the result. */
pwj_py_xla_kernel *pwj_py_xla_acquire(pwj_py_digest digest, const pwj_xla_string *description,
                                      char *reason, size_t reason_size);
void pwj_py_xla_release(pwj_py_xla_kernel *entry);

/* The module's function of this name. */
PyObject *pwj_py_xla_keep(PyObject *module, PyObject *arguments);

#endif
