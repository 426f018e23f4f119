#include "parse.h"

#include "base/options.h"

bool pwj_py_check_text(PyObject *owner, pwj_status status) {
    int line, column;
    if (status == PWJ_OK || !pwj_error_position(&line, &column))
        return pwj_py_check(status);
    PyObject *kind = pwj_py_error_for(status);
    PyObject *error = PyObject_CallMethod(
        owner, "_error_at", "Nii", PyUnicode_FromFormat("%s", pwj_error_message()), line, column);
    if (error)
        PyErr_Format(kind, "%S", error);
    Py_XDECREF(error);
    return false;
}

static void destroy_kernel(PyObject *capsule) {
    pwj_kernel_destroy(PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE));
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

/* Takes the kernel. `primal` is the capsule of the kernel that it is a gradient of, or NULL. */
static PyObject *enclose(pwj_kernel *kernel, PyObject *primal) {
    PyObject *capsule = PyCapsule_New(kernel, PWJ_PY_KERNEL_CAPSULE, destroy_kernel);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_XNewRef(primal));
    else
        pwj_kernel_destroy(kernel);
    return capsule;
}

/* The results of these two last as long as the tuple does, and are freed with PyMem_Free. */

static const char **read_names(PyObject *tuple) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    const char **names = (const char **)PyMem_Calloc((size_t)count, sizeof *names);
    if (!names)
        return (const char **)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &names[i]);
    return names;
}

static pwj_constant *read_constants(PyObject *tuple) {
    const Py_ssize_t count = PyTuple_Size(tuple);
    pwj_constant *constants = PyMem_Calloc((size_t)count, sizeof *constants);
    if (!constants)
        return (pwj_constant *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "ss", &constants[i].name, &constants[i].value);
    return constants;
}

static PyObject *create(PyObject *owner, const char *text, size_t length,
                        const pwj_kernel_options *options) {
    pwj_context *context = pwj_py_context();
    pwj_kernel *kernel = NULL;
    if (!context ||
        !pwj_py_check_text(owner, pwj_kernel_create(context, text, length, options, &kernel)))
        return NULL;
    return enclose(kernel, NULL);
}

PyObject *pwj_py_parse(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords) {
#define KEYWORD(name, choices) #name,
#define UNIT(name, choices) "i"
#define ADDRESS(name, choices) , (int *)&options.name
    static char *parameters[] = {"owner",          "text",        "default_float",
                                 "constants",      "bound_names", "backend",
                                 "max_iterations", "batch_rank",  PWJ_ENUM_OPTIONS(KEYWORD) NULL};
    pwj_kernel_options options = {.size = sizeof options};
    PyObject *owner, *constant_tuple, *name_tuple;
    const char *text;
    Py_ssize_t length;
    unsigned long long max_iterations = 0;
    Py_ssize_t batch_rank = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "Os#iO!O!|zKn" PWJ_ENUM_OPTIONS(UNIT),
                                     parameters, &owner, &text, &length,
                                     (int *)&options.default_float, &PyTuple_Type, &constant_tuple,
                                     &PyTuple_Type, &name_tuple, &options.backend, &max_iterations,
                                     &batch_rank PWJ_ENUM_OPTIONS(ADDRESS))) {
        pwj_py_blame("the kernel's text or options");
        return NULL;
    }
    options.max_iterations = max_iterations;
    options.batch_rank = (size_t)batch_rank;

    pwj_constant *constants = read_constants(constant_tuple);
    const char **names = PyErr_Occurred() ? NULL : read_names(name_tuple);
    options.constants = constants;
    options.constant_count = (size_t)PyTuple_Size(constant_tuple);
    options.bound_names = names;
    options.bound_name_count = (size_t)PyTuple_Size(name_tuple);
    PyObject *capsule = NULL;
    if (PyErr_Occurred())
        pwj_py_blame("constants");
    else
        capsule = create(owner, text, (size_t)length, &options);
    PyMem_Free(constants);
    PyMem_Free((void *)names);
    return capsule;
}

PyObject *pwj_py_gradient(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *capsule;
    const unsigned char *lists[2];
    Py_ssize_t counts[2];
    if (!PyArg_ParseTuple(arguments, "Oy#y#", &capsule, &lists[0], &counts[0], &lists[1],
                          &counts[1]))
        return NULL;
    size_t indices[2][PWJ_MAX_OPERANDS];
    for (int list = 0; list < 2; list++) {
        if (counts[list] > PWJ_MAX_OPERANDS)
            return PyErr_Format(pwj_py_value_error, "a kernel may have %d operands",
                                PWJ_MAX_OPERANDS);
        for (Py_ssize_t i = 0; i < counts[list]; i++)
            indices[list][i] = lists[list][i];
    }
    pwj_kernel *primal = PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE);
    pwj_kernel *gradient = NULL;
    if (!primal || !pwj_py_check(pwj_kernel_gradient(primal, indices[0], (size_t)counts[0],
                                                     indices[1], (size_t)counts[1], &gradient)))
        return NULL;
    return enclose(gradient, capsule);
}

PyObject *pwj_py_inputs(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const pwj_kernel *kernel = PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE);
    PyObject *positions = kernel ? PyDict_New() : NULL;
    for (size_t i = 0; positions && i < pwj_kernel_input_count(kernel); i++) {
        PyObject *position = PyLong_FromSize_t(i);
        if (!position ||
            PyDict_SetItemString(positions, pwj_kernel_input_name(kernel, i), position) < 0)
            Py_CLEAR(positions);
        Py_XDECREF(position);
    }
    return positions;
}
