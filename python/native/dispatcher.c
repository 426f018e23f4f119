#include "dispatcher.h"

#include "call.h"
#include "guards.h"
#include "parse.h"

#include <structmember.h>

static pwj_py_parsed *slot_for(pwj_py_dispatcher *self, pwj_promotion promotion,
                               pwj_dtype default_float) {
    return &self->kernels[promotion * PWJ_PY_DEFAULT_FLOATS + default_float - PWJ_FLOAT16];
}

pwj_kernel *pwj_py_kernel_for(pwj_py_dispatcher *self, pwj_promotion promotion,
                              pwj_dtype default_float) {
    pwj_py_parsed *parsed = slot_for(self, promotion, default_float);
    if (parsed->kernel)
        return parsed->kernel;
    PyObject *capsule = PyObject_CallMethod(&self->base, "_parsed_for_call", "ii", (int)promotion,
                                            (int)default_float);
    pwj_kernel *kernel = capsule ? PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE) : NULL;
    /* Another thread may have filled the slot meanwhile, and be using what it put there. */
    if (kernel && !parsed->kernel)
        *parsed = (pwj_py_parsed){Py_NewRef(capsule), kernel};
    Py_XDECREF(capsule);
    return kernel ? parsed->kernel : NULL;
}

static bool learn_inputs(pwj_py_dispatcher *self) {
    const pwj_kernel *kernel = pwj_py_kernel_for(self, PWJ_PROMOTION_NUMPY, PWJ_FLOAT32);
    PyObject *capsule = slot_for(self, PWJ_PROMOTION_NUMPY, PWJ_FLOAT32)->capsule;
    PyObject *positions = kernel ? pwj_py_inputs(NULL, capsule) : NULL;
    if (positions && !self->positions) {
        self->positions = Py_NewRef(positions);
        self->signature = kernel;
        self->input_count = pwj_kernel_input_count(kernel);
    }
    Py_XDECREF(positions);
    return positions;
}

/* A failed guard may have found a new object with the old value, which the subclass accepts. */
static bool check_guards(pwj_py_dispatcher *self) {
    if (!self->guards || pwj_py_guards_hold(self->guards))
        return true;
    PyObject *result = PyErr_Occurred() ? NULL : PyObject_CallMethod(&self->base, "_recheck", NULL);
    Py_XDECREF(result);
    return result;
}

/* The library knows that it has no compiler only once a call has needed one. Asking takes
 * microseconds, so a kernel asks after its 1st, 2nd, 4th, 8th... call. */
bool pwj_py_warn_of_missing_compiler(pwj_py_dispatcher *self) {
    static bool has_warned;
    const uint64_t earlier = self->call_count++;
    if ((earlier & self->call_count) || has_warned ||
        pwj_kernel_check_compiler(self->signature) == PWJ_OK)
        return true;
    has_warned = true;
    return PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", pwj_error_message()) == 0;
}

bool pwj_py_make_ready(pwj_py_dispatcher *self) {
    return check_guards(self) && (self->positions || learn_inputs(self));
}

static PyObject *serve(PyObject *object, const pwj_py_request *request) {
    pwj_py_dispatcher *self = (pwj_py_dispatcher *)object;
    if (!pwj_py_make_ready(self))
        return NULL;
    PyObject *result = pwj_py_serve(self, request);
    if (result && !pwj_py_warn_of_missing_compiler(self))
        Py_CLEAR(result);
    return result;
}

static PyObject *dispatcher_call(PyObject *self, PyObject *arguments, PyObject *keywords) {
    const pwj_py_request request = {
        .arguments = arguments, .keywords = keywords, .order = 'K', .format = PWJ_PY_RUN};
    return serve(self, &request);
}

static PyObject *dispatcher_serve(PyObject *self, PyObject *arguments) {
    pwj_py_request request = {0};
    PyObject *pair = NULL;
    pwj_py_shard shard;
    if (!PyArg_ParseTuple(arguments, "O!O!Ci|O", &PyTuple_Type, &request.arguments, &PyDict_Type,
                          &request.keywords, &request.order, &request.format, &pair) ||
        (pair && !pwj_py_read_shard(pair, &shard)))
        return NULL;
    request.shard = pair ? &shard : NULL;
    return serve(self, &request);
}

static PyObject *dispatcher_launch(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    if (count < 1 || count > 2 || !PyTuple_Check(arguments[0]))
        return PyErr_Format(PyExc_TypeError, "_launch takes a tuple of inputs, and out");
    const pwj_py_request request = {
        .arguments = arguments[0],
        .order = 'K',
        .format = PWJ_PY_RUN,
        .is_bare = true,
        .out = count > 1 && arguments[1] != Py_None ? arguments[1] : NULL,
    };
    return serve(self, &request);
}

static PyObject *dispatcher_match(PyObject *self, PyObject *arguments) {
    pwj_py_request request = {0};
    pwj_py_call call;
    pwj_py_start_call(&call, (pwj_py_dispatcher *)self);
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyTuple_Type, &request.arguments, &PyDict_Type,
                          &request.keywords) ||
        !pwj_py_make_ready(call.dispatcher) || !pwj_py_match_inputs(&call, &request))
        return NULL;
    if (call.has_where)
        return PyErr_Format(pwj_py_type_error,
                            "foreach has no where=; call the kernel on each entry");
    return pwj_py_list_inputs(&call);
}

/* torch.compile steps into a property, but only reads an attribute that C provides. It reads this
 * one again before each run of a compiled graph, and so checks the guards. */
static PyObject *dispatcher_description(PyObject *self, void *Py_UNUSED(closure)) {
    if (!check_guards((pwj_py_dispatcher *)self))
        return NULL;
    return PyObject_CallMethod(self, "_describe", NULL);
}

PyObject *pwj_py_show_call(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *type, *function;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyType_Type, &type, &function))
        return NULL;
    PyObject *members = PyObject_GenericGetDict(type, NULL);
    const bool shown = members && PyDict_SetItemString(members, "__call__", function) == 0;
    Py_XDECREF(members);
    PyType_Modified((PyTypeObject *)type);
    return shown ? Py_NewRef(Py_None) : NULL;
}

/* The guards hold the function's globals or cells, which often hold the kernel. */
static int dispatcher_traverse(PyObject *object, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(((pwj_py_dispatcher *)object)->guards);
    return 0;
}

static void dispatcher_dealloc(PyObject *object) {
    pwj_py_dispatcher *self = (pwj_py_dispatcher *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    Py_XDECREF(self->guards);
    Py_XDECREF(self->summed_to);
    pwj_py_plans_drop(self);
    Py_XDECREF(self->positions);
    for (size_t i = 0; i < PWJ_PY_RULE_SETS; i++)
        Py_XDECREF(self->kernels[i].capsule);
    (__extension__(freefunc) PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF((PyObject *)type);
}

PyObject *pwj_py_dispatcher_type(void) {
    static PyMethodDef methods[] = {
        {"_serve", dispatcher_serve, METH_VARARGS, NULL},
        {"_match", dispatcher_match, METH_VARARGS, NULL},
        {"_launch", (PyCFunction)(void (*)(void))dispatcher_launch, METH_FASTCALL, NULL},
        {0},
    };
    static PyGetSetDef attributes[] = {{.name = "_description", .get = dispatcher_description},
                                       {0}};
    static PyMemberDef members[] = {
        {.name = "_guards", .type = T_OBJECT_EX, .offset = offsetof(pwj_py_dispatcher, guards)},
        {.name = "_summed_to",
         .type = T_OBJECT_EX,
         .offset = offsetof(pwj_py_dispatcher, summed_to)},
        {0},
    };
    /* ISO C has no conversion from a function's address to void *, and Python's slots need it. */
    static PyType_Slot slots[] = {
        {Py_tp_call, __extension__(void *) dispatcher_call},
        {Py_tp_dealloc, __extension__(void *) dispatcher_dealloc},
        {Py_tp_traverse, __extension__(void *) dispatcher_traverse},
        {Py_tp_methods, methods},
        {Py_tp_members, members},
        {Py_tp_getset, attributes},
        {0, NULL},
    };
    static PyType_Spec specification = {
        .name = "pwjit._native.Dispatcher",
        .basicsize = sizeof(pwj_py_dispatcher),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
        .slots = slots,
    };
    return PyType_FromSpec(&specification);
}
