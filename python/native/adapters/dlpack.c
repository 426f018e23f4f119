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

pwj_device_kind pwj_py_extension_kind;

PyObject *pwj_py_tie_extension_device(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *text;
    pwj_context *context = PyArg_Parse(name, "s", &text) ? pwj_py_context() : NULL;
    pwj_device device;
    if (!context || !pwj_py_check(pwj_device_find(context, text, &device)))
        return NULL;
    pwj_py_extension_kind = device.kind;
    Py_RETURN_NONE;
}

bool pwj_py_describe_dltensor(const pwj_dl_tensor *tensor, pwj_view *view,
                              pwj_py_storage *storage) {
    const bool is_extension =
        tensor->device_type == PWJ_DL_EXTENSION && pwj_py_extension_kind != PWJ_DEVICE_CPU;
    pwj_dl_tensor known = *tensor;
    if (is_extension)
        known.device_type = PWJ_DL_CPU;
    if (!pwj_py_check_rank(tensor->rank) ||
        !pwj_py_check(
            pwj_view_from_dlpack((const struct DLTensor *)&known, storage->strides, view)))
        return false;
    if (is_extension)
        view->device = (pwj_device){pwj_py_extension_kind, tensor->device_id};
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
    const pwj_dl_tensor *tensor = PyCapsule_GetPointer(storage->keeper, "dltensor");
    return tensor && pwj_py_describe_dltensor(tensor, view, storage);
}
