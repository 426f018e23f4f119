/* The parts of DLPack 1 that the adapters use. The library reads the tensor's fields. */
#ifndef PWJ_PYTHON_DLPACK_H
#define PWJ_PYTHON_DLPACK_H

#include "adapters/adapter.h"
#include "jit/api/dlpack.h"

enum { PWJ_PY_DLPACK_MAJOR = 1 };

/* The table in a type's `__dlpack_c_exchange_api__`. Its functions return 0 on success. */
typedef struct pwj_py_exchange {
    uint32_t major, minor;
    const struct pwj_py_exchange *previous;
    void (*allocate_managed)(void);
    void (*managed_from_object)(void);
    void (*managed_to_object)(void);
    int (*borrow)(void *object, pwj_dl_tensor *tensor); /* may be NULL */
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} pwj_py_exchange;

/* The table in `capsule`; NULL, which is no failure, unless it is one that can borrow tensors. */
const pwj_py_exchange *pwj_py_exchange_in(PyObject *capsule);

/* DLPack has one device type for all that it does not know. This is the kind that it stands for
 * here, or PWJ_DEVICE_CPU until the module's function below has named one. */
extern pwj_device_kind pwj_py_extension_kind;
PyObject *pwj_py_tie_extension_device(PyObject *module, PyObject *name);

bool pwj_py_describe_dltensor(const pwj_dl_tensor *tensor, pwj_view *view, pwj_py_storage *storage);

/* Describes the unversioned capsule that `export(array)` gives, and keeps it in `storage`. */
bool pwj_py_describe_exported(PyObject *export, PyObject *array, pwj_view *view,
                              pwj_py_storage *storage);

#endif
