/* The base class of pwjit.Kernel: the part of a kernel that a call touches.
 *
 * The rule set and the default float are options of a C kernel, and in Python they follow the
 * arguments. So a dispatcher holds one C kernel for each that it has met, and asks its subclass to
 * make them. The subclass's methods are listed in pwjit/_native.pyi. */
#ifndef PWJ_PYTHON_DISPATCHER_H
#define PWJ_PYTHON_DISPATCHER_H

#include "support.h"

typedef struct pwj_py_parsed {
    PyObject *capsule; /* owns `kernel` */
    pwj_kernel *kernel;
} pwj_py_parsed;

enum {
    PWJ_PY_DEFAULT_FLOATS = PWJ_FLOAT64 - PWJ_FLOAT16 + 1,
    PWJ_PY_RULE_SETS = (PWJ_PROMOTION_JAX + 1) * PWJ_PY_DEFAULT_FLOATS,
};

typedef struct pwj_py_dispatcher {
    PyObject base;
    PyObject *guards; /* on what a decorated function captures; NULL for a kernel made from text */
    /* Of a gradient that sums, bytes: the input whose shape each output has. Otherwise NULL. */
    PyObject *summed_to;
    PyObject *positions;         /* a dict from input names to positions; NULL until first needed */
    const pwj_kernel *signature; /* any of the kernels: all have the same inputs */
    size_t input_count;
    uint64_t call_count;
    pwj_py_parsed kernels[PWJ_PY_RULE_SETS]; /* for each promotion, one for each default float */
} pwj_py_dispatcher;

PyObject *pwj_py_dispatcher_type(void);

/* A call does the first before anything else: it checks the guards, and learns the inputs. It does
 * the second after it has succeeded. */
bool pwj_py_make_ready(pwj_py_dispatcher *self);
bool pwj_py_warn_of_missing_compiler(pwj_py_dispatcher *self);

/* The module's function of this name. */
PyObject *pwj_py_show_call(PyObject *module, PyObject *arguments);

static inline bool pwj_py_has_shape(const pwj_view *view, const int64_t *shape, int32_t rank) {
    bool is_same = view->rank == rank;
    for (int32_t d = 0; is_same && d < rank; d++)
        is_same = view->shape[d] == shape[d];
    return is_same;
}

/* pwj_kernel_infer_output for one of the dispatcher's kernels, but with regard to `summed_to`. */
bool pwj_py_infer_output(pwj_py_dispatcher *self, pwj_kernel *kernel, const pwj_view *inputs,
                         size_t input_count, size_t output, pwj_outputs *outputs);

pwj_kernel *pwj_py_kernel_for(pwj_py_dispatcher *self, pwj_promotion promotion,
                              pwj_dtype default_float);

#endif
