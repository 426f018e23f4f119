/* Only a Function can make a node from outside C++, and applying one costs as much as one of
 * eager's ops. So the results are made first, and the Function's forward method only hands them
 * over, with what pwjit.torch._kernels._autograd needs for the backward pass. No Python code runs.
 */
#include "adapters/torch_record.h"

#include "adapters/adapter.h"

/* The attributes that the forward method gives to the node. The results follow their values. */
static const char *const attributes[] = {"kernel", "to_save", "others", "kinds",
                                         "materialize_grads"};
enum { ATTRIBUTE_COUNT = sizeof attributes / sizeof *attributes };

static PyObject *names[ATTRIBUTE_COUNT], *apply;

static bool load(void) {
    for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
        if (!pwj_py_intern(attributes[i], &names[i]))
            return false;
    const pwj_py_binding bindings[] = {{"attach", &apply}, {NULL, NULL}};
    return pwj_py_bind("pwjit.torch._kernels._autograd", bindings);
}

static bool is_tensor(PyObject *input) {
    return input != pwj_py_absent && !pwj_py_is_number(input);
}

/* The inputs that are tensors, or else those that are not, with None in the other places. */
static PyObject *only(PyObject *inputs, bool tensors) {
    const Py_ssize_t count = PyTuple_Size(inputs);
    PyObject *kept = PyTuple_New(count);
    for (Py_ssize_t i = 0; kept && i < count; i++) {
        PyObject *input = PyTuple_GetItem(inputs, i);
        PyTuple_SetItem(kept, i, Py_NewRef(is_tensor(input) == tensors ? input : Py_None));
    }
    return kept;
}

static PyObject *state_of(PyObject *kernel, PyObject *inputs, const pwj_view *views,
                          PyObject *results) {
    const Py_ssize_t count = PyTuple_Size(inputs);
    char ranks_and_dtypes[2 * PWJ_MAX_OPERANDS];
    bool has_others = false;
    for (Py_ssize_t i = 0; i < count; i++) {
        const bool is_other = !is_tensor(PyTuple_GetItem(inputs, i));
        ranks_and_dtypes[2 * i] = (char)(is_other ? 0 : 1 + views[i].rank);
        ranks_and_dtypes[2 * i + 1] = (char)views[i].dtype;
        has_others |= is_other;
    }
    PyObject *tensors = has_others ? only(inputs, true) : Py_NewRef(inputs);
    PyObject *others = tensors && has_others ? only(inputs, false) : Py_NewRef(Py_None);
    PyObject *kinds =
        tensors && others ? PyBytes_FromStringAndSize(ranks_and_dtypes, 2 * count) : NULL;
    PyObject *state =
        kinds ? PyTuple_Pack(ATTRIBUTE_COUNT + 1, kernel, tensors, others, kinds, Py_False, results)
              : NULL;
    Py_XDECREF(tensors);
    Py_XDECREF(others);
    Py_XDECREF(kinds);
    return state;
}

PyObject *pwj_py_torch_record(PyObject *kernel, PyObject *inputs, const pwj_view *views,
                              PyObject *results) {
    const Py_ssize_t count = PyTuple_Size(inputs);
    PyObject *state = apply || load() ? state_of(kernel, inputs, views, results) : NULL;
    PyObject *arguments = state ? PyTuple_New(1 + count) : NULL;
    for (Py_ssize_t i = 0; arguments && i <= count; i++)
        PyTuple_SetItem(arguments, i, Py_NewRef(i ? PyTuple_GetItem(inputs, i - 1) : state));
    PyObject *recorded = arguments ? PyObject_Call(apply, arguments, NULL) : NULL;
    Py_XDECREF(state);
    Py_XDECREF(arguments);
    return recorded;
}

PyObject *pwj_py_torch_attach(PyObject *Py_UNUSED(module), PyObject *const *arguments,
                              Py_ssize_t count) {
    if (!apply || count < 2 || !PyTuple_Check(arguments[1]) ||
        PyTuple_Size(arguments[1]) != ATTRIBUTE_COUNT + 1)
        return PyErr_Format(PyExc_TypeError, "attach is only for a kernel's own call");
    PyObject *node = arguments[0], *state = arguments[1];
    for (Py_ssize_t i = 0; i < ATTRIBUTE_COUNT; i++)
        if (PyObject_SetAttr(node, names[i], PyTuple_GetItem(state, i)) < 0)
            return NULL;
    return Py_NewRef(PyTuple_GetItem(state, ATTRIBUTE_COUNT));
}
