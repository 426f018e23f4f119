/* Matches a call's arguments to the kernel's inputs, and reads `out`, `dtype` and `casting`. */
#include "base/options.h"
#include "call.h"

static bool equals(PyObject *string, const char *text) {
    return PyUnicode_CompareWithASCIIString(string, text) == 0;
}

bool pwj_py_read_casting(PyObject *name, pwj_casting *casting) {
    static const char *const levels[] = {PWJ_CASTING_NAMES, NULL};
    for (*casting = 0; PyUnicode_Check(name) && levels[*casting]; ++*casting)
        if (equals(name, levels[*casting]) || (*casting == PWJ_CASTING_NO && equals(name, "equiv")))
            return true;
    return PWJ_PY_REFUSE_VALUE("casting must be one of '%s', 'equiv', not %R",
                               pwj_choices_join(levels, "', '").text, name);
}

/* Raises `problem`, a new reference, followed by the names of the kernel's inputs. */
static bool refuse_with_inputs(const pwj_py_call *call, PyObject *problem) {
    PyObject *comma = problem ? PyUnicode_FromString(", ") : NULL;
    PyObject *names = comma ? PyUnicode_Join(comma, call->dispatcher->positions) : NULL;
    if (names)
        PyErr_Format(pwj_py_type_error, "%U; the kernel's inputs are (%U)", problem, names);
    Py_XDECREF(problem);
    Py_XDECREF(comma);
    Py_XDECREF(names);
    return false;
}

static bool match_input(pwj_py_call *call, PyObject *name, PyObject *value) {
    PyObject *position = PyDict_GetItem(call->dispatcher->positions, name);
    if (!position && equals(name, "where")) /* an input of that name hides the option */
        return call->has_where = true;
    if (!position)
        return refuse_with_inputs(call, PyUnicode_FromFormat("no input is named %R", name));
    PyObject **input = &call->objects[PyLong_AsSize_t(position)];
    if (*input)
        return PWJ_PY_REFUSE_TYPE("input %R is given both by position and by name", name);
    *input = value;
    return true;
}

static bool check_unambiguous(const pwj_py_call *call, PyObject *name) {
    PyObject *position = PyDict_GetItem(call->dispatcher->positions, name);
    if (position && !call->objects[PyLong_AsSize_t(position)])
        return PWJ_PY_REFUSE_TYPE(
            "%R names both an input of this kernel and an option of a call; pass "
            "the input by position, and the keyword is then the option",
            name);
    return true;
}

static bool match_out(pwj_py_call *call, PyObject *value) {
    call->out = value == Py_None ? NULL : value;
    return true;
}

static bool match_dtype(pwj_py_call *call, PyObject *value) {
    call->dtype = value == Py_None ? NULL : value;
    return true;
}

static bool match_casting(pwj_py_call *call, PyObject *value) {
    return pwj_py_read_casting(value, &call->casting);
}

static bool match_keyword(pwj_py_call *call, PyObject *name, PyObject *value) {
    if (!PyUnicode_Check(name))
        return PWJ_PY_REFUSE_TYPE("keywords must be strings, not %R", name);
#define MATCH_OPTION(option)   \
    if (equals(name, #option)) \
        return check_unambiguous(call, name) && match_##option(call, value);
    PWJ_PY_CALL_OPTIONS(MATCH_OPTION)
    return match_input(call, name, value);
}

static bool check_complete(const pwj_py_call *call, size_t first) {
    const pwj_kernel *kernel = call->dispatcher->signature;
    for (size_t i = first; i < call->input_count; i++) {
        if (!call->objects[i] && !pwj_kernel_input_has_default(kernel, i))
            return refuse_with_inputs(call, PyUnicode_FromFormat("input '%s' is missing",
                                                                 pwj_kernel_input_name(kernel, i)));
    }
    return true;
}

static bool match_outputs(pwj_py_call *call) {
    if (call->dtype)
        return PWJ_PY_REFUSE_TYPE("give out or dtype, not both: out has a dtype of its own");
    const bool several = PyTuple_Check(call->out);
    const size_t count = several ? (size_t)PyTuple_Size(call->out) : 1;
    if (count == 0)
        return PWJ_PY_REFUSE_VALUE("out is an empty tuple");
    if (count > PWJ_MAX_OPERANDS - call->input_count)
        return PWJ_PY_REFUSE_VALUE("inputs and outputs are more than the limit of %d",
                                   PWJ_MAX_OPERANDS);
    for (size_t i = 0; i < count; i++)
        call->objects[call->input_count + i] =
            several ? PyTuple_GetItem(call->out, (Py_ssize_t)i) : call->out;
    call->output_count = count;
    return true;
}

bool pwj_py_match_inputs(pwj_py_call *call, const pwj_py_request *request) {
    const size_t given = (size_t)PyTuple_Size(request->arguments);
    call->input_count = call->dispatcher->input_count;
    call->output_count = 0;
    call->out = request->out;
    call->dtype = NULL;
    call->has_where = false;
    call->casting = request->is_bare ? PWJ_CASTING_UNSAFE : PWJ_CASTING_SAME_KIND;
    call->is_bare = request->is_bare;
    call->shard = request->shard;
    if (given > call->input_count)
        return refuse_with_inputs(call, PyUnicode_FromFormat("too many arguments (%zu)", given));
    for (size_t i = 0; i < call->input_count; i++)
        call->objects[i] = i < given ? PyTuple_GetItem(request->arguments, (Py_ssize_t)i) : NULL;
    PyObject *name, *value;
    for (Py_ssize_t at = 0;
         request->keywords && PyDict_Next(request->keywords, &at, &name, &value);)
        if (!match_keyword(call, name, value))
            return false;
    return check_complete(call, given);
}

bool pwj_py_match_arguments(pwj_py_call *call, const pwj_py_request *request) {
    return pwj_py_match_inputs(call, request) && (!call->out || match_outputs(call));
}

PyObject *pwj_py_list_inputs(const pwj_py_call *call) {
    PyObject *inputs = PyTuple_New((Py_ssize_t)call->input_count);
    for (size_t i = 0; inputs && i < call->input_count; i++)
        PyTuple_SetItem(inputs, (Py_ssize_t)i,
                        Py_NewRef(call->objects[i] ? call->objects[i] : pwj_py_absent));
    return inputs;
}

bool pwj_py_read_shard(PyObject *pair, pwj_py_shard *shard) {
    PyObject *shape, *origin;
    if (!PyArg_Parse(pair, "(O!O!)", &PyTuple_Type, &shape, &PyTuple_Type, &origin))
        return false;
    const Py_ssize_t rank = PyTuple_Size(shape);
    if (rank > PWJ_MAX_RANK || PyTuple_Size(origin) != rank)
        return PWJ_PY_REFUSE_VALUE("a shard's origin %R does not suit the shape %R", origin, shape);
    shard->rank = (int32_t)rank;
    for (Py_ssize_t d = 0; d < rank; d++) {
        if (!PyArg_Parse(PyTuple_GetItem(shape, d), "L", &shard->global_shape[d]) ||
            !PyArg_Parse(PyTuple_GetItem(origin, d), "L", &shard->origin[d]))
            return false;
    }
    return true;
}

static bool read_dtype(PyObject *object, pwj_dtype *dtype) {
    static PyObject *dtype_number;
    const pwj_py_binding bindings[] = {{"dtype_number", &dtype_number}, {NULL, NULL}};
    if (!dtype_number && !pwj_py_bind("pwjit._values", bindings))
        return false;
    PyObject *number = PyObject_CallFunctionObjArgs(dtype_number, object, NULL);
    if (number)
        *dtype = (pwj_dtype)PyLong_AsLong(number);
    Py_XDECREF(number);
    return number;
}

bool pwj_py_apply_dtype(const pwj_py_call *call, pwj_outputs *outputs) {
    const bool several = PyTuple_Check(call->dtype);
    if (several && (size_t)PyTuple_Size(call->dtype) != outputs->count)
        return PWJ_PY_REFUSE_VALUE("dtype must have one entry for each of the kernel's %zu outputs",
                                   outputs->count);
    for (size_t i = 0; i < outputs->count; i++) {
        PyObject *object = several ? PyTuple_GetItem(call->dtype, (Py_ssize_t)i) : call->dtype;
        if (!read_dtype(object, &outputs->dtypes[i]))
            return false;
    }
    return true;
}
