/* NumPy's arrays and scalars, through NumPy's own C interface. It reads an array with no call at
 * all, and it alone serves ml_dtypes' arrays, which refuse DLPack and the buffer protocol. */
#include "adapters/adapter.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are passed to NumPy as they are");
_Static_assert(NPY_MAXDIMS <= PWJ_MAX_RANK, "every array's shape fits in its storage");

/* Both are filled as dtypes are met. Type numbers of extension dtypes start at NPY_USERDEF. */
enum { TYPE_NUMBER_LIMIT = 2 * NPY_USERDEF };
static uint8_t dtype_of_number[TYPE_NUMBER_LIMIT];
static PyObject *descriptors[PWJ_DTYPE_COUNT];

static bool load(void) {
    if (PyArray_API)
        return true;
    /* NumPy's loader prints its failure, so a missing NumPy is found out first. */
    PyObject *numpy = PyImport_ImportModule("numpy");
    Py_XDECREF(numpy);
    return numpy && PyArray_ImportNumPyAPI() == 0;
}

static bool dtype_by_name(PyObject *descriptor, pwj_dtype *dtype) {
    PyObject *name = PyObject_GetAttrString(descriptor, "name");
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    if (text)
        *dtype = pwj_dtype_from_name(text);
    Py_XDECREF(name);
    return text &&
           (*dtype != PWJ_NO_DTYPE || PWJ_PY_REFUSE_TYPE("dtype %S is not supported", descriptor));
}

bool pwj_py_dtype_from_numpy(PyObject *descriptor, pwj_dtype *dtype) {
    const int number = ((PyArray_Descr *)descriptor)->type_num;
    if (number < 0 || number >= TYPE_NUMBER_LIMIT)
        return dtype_by_name(descriptor, dtype);
    *dtype = (pwj_dtype)dtype_of_number[number];
    if (*dtype == PWJ_NO_DTYPE && !dtype_by_name(descriptor, dtype))
        return false;
    dtype_of_number[number] = (uint8_t)*dtype;
    return true;
}

PyObject *pwj_py_dtype_to_numpy(pwj_dtype dtype) {
    if (descriptors[dtype])
        return descriptors[dtype];
    PyObject *dtype_named = pwj_py_import("pwjit._adapters.numpy", "dtype_named");
    if (!dtype_named)
        return NULL;
    PyObject *descriptor = PyObject_CallFunction(dtype_named, "s", pwj_dtype_name(dtype));
    Py_DECREF(dtype_named);
    if (descriptor)
        descriptors[dtype] = descriptor;
    return descriptor;
}

/* The array to read: the object itself, or a copy of a scalar or of a byte-swapped array. */
static PyArrayObject *readable(PyObject *object, pwj_py_storage *storage) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object)) {
        storage->keeper = PyArray_FromScalar(object, NULL);
    } else if (PyArray_ISBYTESWAPPED(array)) {
        PyArray_Descr *native = PyArray_DescrNewByteorder(PyArray_DESCR(array), NPY_NATIVE);
        storage->keeper = native ? PyArray_FromArray(array, native, NPY_ARRAY_ENSUREARRAY) : NULL;
    } else {
        return array;
    }
    return (PyArrayObject *)storage->keeper;
}

static bool check_writable(PyObject *object) {
    if (!PyArray_Check(object))
        return PWJ_PY_REFUSE_TYPE("a NumPy scalar cannot be written to");
    if (!PyArray_ISWRITEABLE((PyArrayObject *)object))
        return PWJ_PY_REFUSE_VALUE("the array is read-only");
    if (PyArray_ISBYTESWAPPED((PyArrayObject *)object))
        return PWJ_PY_REFUSE_VALUE("a byte-swapped array cannot be written to");
    return true;
}

static bool describe(PyObject *object, pwj_py_access access, pwj_view *view,
                     pwj_py_storage *storage) {
    if (access == PWJ_PY_WRITE && !check_writable(object))
        return false;
    PyArrayObject *array = readable(object, storage);
    pwj_dtype dtype;
    if (!array || !pwj_py_dtype_from_numpy((PyObject *)PyArray_DESCR(array), &dtype))
        return false;
    *view = (pwj_view){.data = PyArray_DATA(array),
                       .dtype = dtype,
                       .rank = PyArray_NDIM(array),
                       .shape = storage->shape,
                       .strides = storage->strides};
    for (int d = 0; d < view->rank; d++) {
        storage->shape[d] = PyArray_DIM(array, d);
        storage->strides[d] = PyArray_STRIDE(array, d);
    }
    return true;
}

static PyObject *allocate(const pwj_outputs *outputs, pwj_dtype dtype, PyObject *like,
                          pwj_view *view, pwj_py_storage *storage) {
    (void)like;
    PyObject *descriptor = pwj_py_dtype_to_numpy(dtype);
    if (!descriptor)
        return NULL;
    pwj_py_describe_output(outputs, dtype, view, storage);
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(descriptor),
                                           view->rank, (const npy_intp *)view->shape,
                                           (const npy_intp *)view->strides, NULL, 0, NULL);
    if (array)
        view->data = PyArray_DATA((PyArrayObject *)array);
    else
        pwj_py_blame("the result");
    return array;
}

/* A 0-d result is a scalar, as a ufunc's is. */
static PyObject *finish(PyObject *result) {
    return PyArray_NDIM((PyArrayObject *)result) ? result : PyArray_Return((PyArrayObject *)result);
}

const pwj_py_adapter pwj_py_numpy = {
    .name = "numpy",
    .promotion = PWJ_PROMOTION_NUMPY,
    .load = load,
    .describe = describe,
    .allocate = allocate,
    .finish = finish,
};
