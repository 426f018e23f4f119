#include "adapters/dlpack.h"

const pwj_py_exchange *pwj_py_exchange_in(PyObject *capsule) {
    static const char name[] = "dlpack_exchange_api";
    if (!PyCapsule_IsValid(capsule, name))
        return NULL;
    const pwj_py_exchange *exchange = PyCapsule_GetPointer(capsule, name);
    while (exchange && exchange->major != PWJ_PY_DLPACK_MAJOR)
        exchange = exchange->previous;
    return exchange && exchange->borrow ? exchange : NULL;
}

bool pwj_py_describe_dltensor(const pwj_py_dltensor *tensor, pwj_view *view,
                              pwj_py_storage *storage) {
    if (!pwj_py_check_rank(tensor->ndim) ||
        !pwj_py_check(
            pwj_view_from_dlpack((const struct DLTensor *)tensor, storage->strides, view)))
        return false;
    for (int32_t d = 0; d < view->rank; d++)
        storage->shape[d] = tensor->shape[d];
    view->shape = storage->shape;
    return true;
}

bool pwj_py_describe_exported(PyObject *export, PyObject *array, pwj_view *view,
                              pwj_py_storage *storage) {
    /* The capsule is not consumed, so releasing it runs the producer's deleter. */
    storage->keeper = PyObject_CallFunctionObjArgs(export, array, NULL);
    if (!storage->keeper)
        return false;
    const pwj_py_dltensor *tensor = PyCapsule_GetPointer(storage->keeper, "dltensor");
    return tensor && pwj_py_describe_dltensor(tensor, view, storage);
}
