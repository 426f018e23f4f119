/* pwjit._native: the functions on the context, and the module itself. pwjit/_native.pyi says what
 * each name is. */
#include "adapters/dlpack.h"
#include "adapters/torch_record.h"
#include "base/options.h"
#include "call.h"
#include "dispatcher.h"
#include "foreach.h"
#include "guards.h"
#include "ir/shape.h"
#include "ir/typing/builtin_names.h"
#include "parse.h"
#include "plans.h"
#include "xla/handler.h"
#include "xla/kernels.h"

/* Appends to the list at `user`, which becomes NULL on failure. */
static void append_name(void *user, const char *name) {
    PyObject **list = user;
    PyObject *item = *list ? PyUnicode_FromString(name) : NULL;
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static void append_function(void *user, const pwj_function_info *function) {
    append_name(user, function->name);
}

static void append_device(void *user, const pwj_device_info *device) {
    if (device->available)
        append_name(user, device->name);
}

static PyObject *ops(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    pwj_context *context = pwj_py_context();
    PyObject *names = context ? PyList_New(0) : NULL;
    if (names && !pwj_py_check(pwj_list_functions(context, append_function, (void *)&names)))
        Py_CLEAR(names);
    return names;
}

static void append_facts(void *user, const pwj_function_info *function) {
    PyObject **list = user;
    PyObject *item =
        *list ? Py_BuildValue("sss", function->name, function->parameters, function->summary)
              : NULL;
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* An import calls this, which is too early for the process's context to read the environment. */
static PyObject *list_functions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    const pwj_context_options options = {.size = sizeof options, .cache_dir = "", .threads = 1};
    pwj_context *context = NULL;
    PyObject *list = pwj_py_check(pwj_context_create(&options, &context)) ? PyList_New(0) : NULL;
    if (list && !pwj_py_check(pwj_list_functions(context, append_facts, (void *)&list)))
        Py_CLEAR(list);
    pwj_context_destroy(context);
    return list;
}

static PyObject *devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    pwj_context *context = pwj_py_context();
    PyObject *names = context ? PyList_New(0) : NULL;
    if (names && !pwj_py_check(pwj_list_devices(context, append_device, (void *)&names)))
        Py_CLEAR(names);
    return names;
}

static PyObject *stats(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    const pwj_context *context = pwj_py_context();
    pwj_stats counted = {.size = sizeof counted};
    if (!context || !pwj_py_check(pwj_context_stats(context, &counted)))
        return NULL;
    typedef unsigned long long count;
    return Py_BuildValue("{sKsKsKsKsK}", "compiles", (count)counted.compiles, "memory_hits",
                         (count)(counted.memory_hits - pwj_py_calls_counted_twice), "disk_hits",
                         (count)counted.disk_hits, "launches", (count)counted.launches, "fallbacks",
                         (count)counted.fallbacks);
}

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *count) {
    int threads;
    if (!PyArg_Parse(count, "i", &threads)) {
        pwj_py_blame("the number of threads");
        return NULL;
    }
    pwj_context *context = pwj_py_context();
    if (!context || !pwj_py_check(pwj_context_set_threads(context, threads)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *guards_hold(PyObject *Py_UNUSED(module), PyObject *guards) {
    const bool hold = pwj_py_guards_hold(guards);
    return PyErr_Occurred() ? NULL : PyBool_FromLong(hold);
}

static PyMethodDef functions[] = {
    {"ops", ops, METH_NOARGS,
     "ops()\n--\n\nEvery function name and alias of the kernel language, in alphabetical order."},
    {"devices", devices, METH_NOARGS,
     "devices()\n--\n\nThe names of the usable devices, such as 'cpu' and 'cuda:0'."},
    {"stats", stats, METH_NOARGS,
     "stats()\n--\n\nThis process's compiles, memory_hits, disk_hits, launches and fallbacks."},
    {"set_num_threads", set_num_threads, METH_O,
     "set_num_threads(count, /)\n--\n\nSets how many threads a CPU call may use; 0 restores the "
     "default."},
    {"parse", (PyCFunction)(void (*)(void))pwj_py_parse, METH_VARARGS | METH_KEYWORDS, NULL},
    {"functions", list_functions, METH_NOARGS, NULL},
    {"gradient", pwj_py_gradient, METH_VARARGS, NULL},
    {"infer", pwj_py_infer, METH_VARARGS, NULL},
    {"compile", pwj_py_compile, METH_VARARGS, NULL},
    {"foreach", pwj_py_foreach, METH_VARARGS, NULL},
    {"attach", (PyCFunction)(void (*)(void))pwj_py_torch_attach, METH_FASTCALL, NULL},
    {"guards_hold", guards_hold, METH_O, NULL},
    {"show_call", pwj_py_show_call, METH_VARARGS, NULL},
    {"tie_extension_device", pwj_py_tie_extension_device, METH_O, NULL},
    {"inputs", pwj_py_inputs, METH_O, NULL},
    {"xla_handlers", pwj_py_xla_handlers, METH_NOARGS, NULL},
    {"xla_keep", pwj_py_xla_keep, METH_VARARGS, NULL},
    {0},
};

/* Adds a tuple of the names, which end with NULL, to a dict. */
static bool add_names(PyObject *dict, const char *key, const char *const *names) {
    PyObject *list = PyList_New(0);
    while (*names)
        append_name((void *)&list, *names++);
    PyObject *tuple = list ? PyList_AsTuple(list) : NULL;
    const bool added = tuple && PyDict_SetItemString(dict, key, tuple) == 0;
    Py_XDECREF(list);
    Py_XDECREF(tuple);
    return added;
}

/* The facts that Python must know as the library does. */
static bool add_lists(PyObject *module) {
    const char *dtypes[PWJ_DTYPE_COUNT] = {0};
    for (int dtype = PWJ_BOOL; dtype < PWJ_DTYPE_COUNT; dtype++)
        dtypes[dtype - PWJ_BOOL] = pwj_dtype_name((pwj_dtype)dtype);
    const char *const *builtins =
        PWJ_CHOICES(PWJ_NUMBERS(PWJ_NAME_OF_ROW), PWJ_MATH_MODE_NAME,
                    PWJ_COMPILE_TIME_FUNCTIONS(PWJ_NAME_OF_ROW, PWJ_NAME_OF_ROW));
    PyObject *members = PyModule_GetDict(module);
    PyObject *options = PyDict_New();
    bool added = options && PyModule_AddObjectRef(module, "ENUM_OPTIONS", options) == 0;
#define ADD_OPTION(name, choices) added = added && add_names(options, #name, choices);
    PWJ_ENUM_OPTIONS(ADD_OPTION)
    Py_XDECREF(options);
#define NAME(option) #option,
    static const char *const call_options[] = {PWJ_PY_CALL_OPTIONS(NAME) NULL};
#define ADD_NUMBER(name) (PyModule_AddIntConstant(module, #name, PWJ_PY_##name) == 0)
    added = added && ADD_NUMBER(RUN) && ADD_NUMBER(GUARD_ENTRY) && ADD_NUMBER(GUARD_ATTRIBUTE) &&
            ADD_NUMBER(GUARD_ITEMS) && ADD_NUMBER(FAMILY_CPU) && ADD_NUMBER(FAMILY_CUDA) &&
            ADD_NUMBER(FAMILY_VENDOR);
    return added && add_names(members, "CALL_OPTIONS", call_options) &&
           add_names(members, "DTYPES", dtypes) && add_names(members, "BUILTINS", builtins) &&
           add_names(members, "FORMATS", PWJ_CHOICES(PWJ_FORMAT_NAMES)) &&
           PyModule_AddIntConstant(module, "MAX_REDUCING_RANK", PWJ_MAX_SHAPE_RANK) == 0 &&
           PyModule_AddIntConstant(module, "VIEW_WEAK", PWJ_VIEW_WEAK) == 0 &&
           PyModule_AddIntConstant(module, "VIEW_WEAK_TYPE", PWJ_VIEW_WEAK_TYPE) == 0 &&
           PyModule_AddIntConstant(module, "MAX_OPERANDS", PWJ_MAX_OPERANDS) == 0;
}

static bool populate(PyObject *module) {
    pwj_py_absent = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type);
    PyObject *dispatcher = pwj_py_absent ? pwj_py_dispatcher_type() : NULL;
    const bool added = dispatcher && PyModule_AddObjectRef(module, "Dispatcher", dispatcher) == 0 &&
                       pwj_py_add_errors(module) &&
                       PyModule_AddObjectRef(module, "ABSENT", pwj_py_absent) == 0 &&
                       PyModule_AddStringConstant(module, "version", pwj_version()) == 0;
    Py_XDECREF(dispatcher);
    return added && add_lists(module);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    /* A size of -1 says that the module's state is the process's, as the context is. */
    static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                     .m_name = "pwjit._native",
                                     .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && !populate(module))
        Py_CLEAR(module);
    return module;
}
