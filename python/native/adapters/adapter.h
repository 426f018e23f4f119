/* An adapter is all that a call knows of one array library: how to see its arrays as views, how to
 * allocate results from it, and which stream it is working on.
 *
 * What is rare or slow anyway is left to the module of the same name in pwjit._adapters. */
#ifndef PWJ_PYTHON_ADAPTER_H
#define PWJ_PYTHON_ADAPTER_H

#include "support.h"

/* What one view points at. Shapes are copied here, because another thread may reshape an array
 * while the GIL is released. */
typedef struct pwj_py_storage {
    PyObject *keeper; /* owned; keeps the view's data alive where the argument itself does not */
    union {
        bool boolean;
        int64_t integer;
        uint64_t large_integer;
        double parts[2];
    } scalar;
    int64_t shape[PWJ_MAX_RANK];
    int64_t strides[PWJ_MAX_RANK];
} pwj_py_storage;

typedef enum pwj_py_access { PWJ_PY_READ, PWJ_PY_WRITE } pwj_py_access;

/* The members from `default_float` on may be left zero. `describe` and `check_autograd` may be
 * false with no exception set: the array is tracked, and the call must go through its library. */
typedef struct pwj_py_adapter {
    const char *name;
    pwj_promotion promotion;

    /* Looks up what the other functions need. It may be called again, even while it runs. */
    bool (*load)(void);

    bool (*describe)(PyObject *array, pwj_py_access access, pwj_view *view,
                     pwj_py_storage *storage);

    /* A new array and its view, laid out as `outputs` says if the library has layouts. `like` is
     * an operand on its device. */
    PyObject *(*allocate)(const pwj_outputs *outputs, pwj_dtype dtype, PyObject *like,
                          pwj_view *view, pwj_py_storage *storage);

    bool (*default_float)(pwj_dtype *dtype);
    bool (*current_stream)(pwj_device gpu, void **stream);

    /* False for an array whose gradient would be lost. */
    bool (*check_autograd)(PyObject *array);

    /* True if, for now, `check_autograd` would pass every array. */
    bool (*tracks_nothing)(void);

    /* True if, for now, `check_autograd` refuses arrays only for wanting a gradient. The call then
     * runs as usual, and `record` gives what the caller is to see of its results. `inputs` is a
     * tuple of this library's arrays, numbers and ABSENT. */
    bool (*can_record)(void);
    PyObject *(*record)(PyObject *kernel, PyObject *inputs, const pwj_view *views,
                        PyObject *results);

    /* A context manager that shows a launch to the library's profiler. NULL, with no exception set,
     * while that is off. */
    PyObject *(*event)(PyObject *kernel);

    /* All that `describe` adds for PWJ_PY_WRITE. With it, an array that is both an input and an
     * output is described only once. */
    bool (*check_writable)(PyObject *array);

    /* Tells the library that an array given as `out` has changed, or that all in a list have. */
    bool (*mark_written)(PyObject *arrays);

    /* Takes a filled array from `allocate`, and gives what the caller is to see. */
    PyObject *(*finish)(PyObject *result);

    /* How many threads the library's own operations use on the calling thread. It is called without
     * the GIL, and only by calls that are large enough to share. */
    int32_t (*thread_count)(void);

    bool synchronous; /* it shows no stream, so results must be complete on return */
} pwj_py_adapter;

extern const pwj_py_adapter pwj_py_numpy, pwj_py_torch, pwj_py_cupy, pwj_py_jax;

/* Sets `event` to the adapter's for a launch of the kernel, entered, or to NULL if it has none. */
bool pwj_py_start_event(const pwj_py_adapter *adapter, PyObject *kernel, PyObject **event);

/* Leaves and releases it. */
void pwj_py_end_event(PyObject *event);

/* The families of PyTorch's devices. It calls AMD's GPUs "cuda" too. */
typedef enum pwj_py_family {
    PWJ_PY_FAMILY_CPU,
    PWJ_PY_FAMILY_CUDA,
    PWJ_PY_FAMILY_VENDOR
} pwj_py_family;

/* Sets `adapter` to the loaded adapter for objects of this type, or to NULL if there is none. */
bool pwj_py_find_adapter(PyTypeObject *type, const pwj_py_adapter **adapter);

/* Whether `object` is exactly a bool, int, float or complex. np.float64 is a subclass of float. */
static inline bool pwj_py_is_number(PyObject *object) {
    return PyFloat_CheckExact(object) || PyLong_CheckExact(object) || PyBool_Check(object) ||
           PyComplex_CheckExact(object);
}

bool pwj_py_describe_number(PyObject *number, pwj_view *view, pwj_py_storage *storage);

/* Whether a shape of this rank fits in a pwj_py_storage. */
static inline bool pwj_py_check_rank(int32_t rank) {
    return rank <= PWJ_MAX_RANK ||
           PWJ_PY_REFUSE_VALUE("%d dimensions are more than the limit of %d", rank, PWJ_MAX_RANK);
}

/* The view, with no data yet, of an output of `dtype` that is laid out as `outputs` says. */
void pwj_py_describe_output(const pwj_outputs *outputs, pwj_dtype dtype, pwj_view *view,
                            pwj_py_storage *storage);

/* Conversions of NumPy's dtype objects, which CuPy shares. The second gives a borrowed reference.
 */
bool pwj_py_dtype_from_numpy(PyObject *descriptor, pwj_dtype *dtype);
PyObject *pwj_py_dtype_to_numpy(pwj_dtype dtype);

#endif
