/* PyTorch's tensors, through DLPack's C exchange table, or through capsules where it has none.
 * DLPack says nothing of autograd, tracers or lazy conjugation and negation, so those are asked
 * apart. */
#include "adapters/dlpack.h"
#include "adapters/torch_record.h"

#include <dlfcn.h>
#include <string.h>

#define HELPERS "pwjit._adapters.torch"

enum { MODE_KEY_COUNT = 3 };

static struct {
    const pwj_py_exchange *exchange;
    PyObject *requires_grad, *current_level; /* names of attributes */
    /* The rest are described in HELPERS. */
    PyObject *exchange_capsule, *export, *current_stream, *allocators, *dtypes, *get_default_dtype;
    PyObject *forward_ad, *is_grad_enabled, *has_tangent, *increment_version;
    PyObject *is_inference_mode_enabled, *is_intercepted, *profiler_event;
    bool (*has_function_mode)(void);
    bool (*is_key_included)(uint16_t key);
    int (*get_num_threads)(void);
    bool (*is_profiled)(void);
    uint16_t mode_keys[MODE_KEY_COUNT];
} torch;

static bool load_cpp_functions(void) {
    PyObject *addresses = pwj_py_import(HELPERS, "cpp_functions");
    unsigned long long has_function_mode, is_key_included, get_num_threads, is_profiled;
    const bool loaded = addresses && PyArg_Parse(addresses, "(KKKK)", &has_function_mode,
                                                 &is_key_included, &get_num_threads, &is_profiled);
    Py_XDECREF(addresses);
    if (!loaded)
        return false;
    torch.has_function_mode = (bool (*)(void))(uintptr_t)has_function_mode;
    torch.is_key_included = (bool (*)(uint16_t))(uintptr_t)is_key_included;
    torch.get_num_threads = (int (*)(void))(uintptr_t)get_num_threads;
    torch.is_profiled = (bool (*)(void))(uintptr_t)is_profiled;
    return true;
}

static bool load_mode_keys(void) {
    PyObject *numbers = pwj_py_import(HELPERS, "mode_keys");
    uint16_t *keys = torch.mode_keys;
    const bool loaded = numbers && PyArg_Parse(numbers, "(HHH)", &keys[0], &keys[1], &keys[2]);
    Py_XDECREF(numbers);
    return loaded;
}

static bool load(void) {
    const pwj_py_binding bindings[] = {
        {"exchange_capsule", &torch.exchange_capsule},
        {"export", &torch.export},
        {"current_stream", &torch.current_stream},
        {"allocators", &torch.allocators},
        {"dtypes", &torch.dtypes},
        {"get_default_dtype", &torch.get_default_dtype},
        {"forward_ad", &torch.forward_ad},
        {"is_grad_enabled", &torch.is_grad_enabled},
        {"has_tangent", &torch.has_tangent},
        {"increment_version", &torch.increment_version},
        {"is_inference_mode_enabled", &torch.is_inference_mode_enabled},
        {"is_intercepted", &torch.is_intercepted},
        {"profiler_event", &torch.profiler_event},
        {NULL, NULL},
    };
    if (!pwj_py_bind(HELPERS, bindings) || !load_cpp_functions() || !load_mode_keys())
        return false;
    torch.exchange = pwj_py_exchange_in(torch.exchange_capsule);
    return pwj_py_intern("requires_grad", &torch.requires_grad) &&
           pwj_py_intern("_current_level", &torch.current_level);
}

/* A method of tensors that takes no arguments. Once it has proved to be a plain C function it is
 * called as one, which saves a quarter of its cost. */
typedef struct method {
    const char *name;
    PyCFunction function;
} method;

static method data_ptr = {"data_ptr", NULL}, storage_offset = {"storage_offset", NULL};

static PyObject *call_method(method *called, PyObject *tensor) {
    if (called->function)
        return called->function(tensor, NULL);
    PyObject *bound = PyObject_GetAttrString(tensor, called->name);
    if (!bound)
        return NULL;
    if (PyCFunction_Check(bound) && PyCFunction_GetFlags(bound) == METH_NOARGS &&
        PyCFunction_GetSelf(bound) == tensor)
        called->function = PyCFunction_GetFunction(bound);
    PyObject *result = PyObject_CallNoArgs(bound);
    Py_DECREF(bound);
    return result;
}

/* A method that reads one bit of a tensor. Its Python binding gives up the GIL and takes it again,
 * which is a third of the cost of a list's entry, so the C++ function is called where it is found.
 */
typedef struct question {
    method binding;
    const char *symbol;
    bool (*function)(const void *tensor);
} question;

static question is_conj = {{"is_conj", NULL}, "_ZN2at6native7is_conjERKNS_6TensorE", NULL};
static question is_neg = {{"is_neg", NULL}, "_ZN2at6native6is_negERKNS_6TensorE", NULL};
static question is_inference = {
    {"is_inference", NULL}, "_ZN2at6native12is_inferenceERKNS_6TensorE", NULL};

/* Where a Python tensor holds its at::Tensor, which is one pointer: the one that `_cdata` gives. */
static size_t handle_offset;

static bool find_cpp_questions(PyObject *tensor) {
    void *handle;
    if (!pwj_py_take_address(PyObject_GetAttrString(tensor, "_cdata"), &handle))
        return false;
    void *const *words = (void *const *)(tensor + 1);
    const size_t word = words[0] != handle; /* in some versions a flag comes first */
    void *library =
        words[word] == handle ? dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD) : NULL;
    question *const all[] = {&is_conj, &is_neg, &is_inference, NULL};
    for (question *const *q = all; library && *q; q++)
        (*q)->function = (bool (*)(const void *))(uintptr_t)dlsym(library, (*q)->symbol);
    handle_offset = sizeof *tensor + word * sizeof *words;
    return true;
}

static bool ask(question *asked, PyObject *tensor, bool *answer) {
    if (!handle_offset && !find_cpp_questions(tensor))
        return false;
    if (asked->function) {
        *answer = asked->function((const char *)tensor + handle_offset);
        return true;
    }
    PyObject *object = call_method(&asked->binding, tensor);
    *answer = object == Py_True;
    Py_XDECREF(object);
    return object;
}

static bool describe_memory(PyObject *tensor, pwj_view *view, pwj_py_storage *storage) {
    if (!torch.exchange)
        return pwj_py_describe_exported(torch.export, tensor, view, storage);
    pwj_dl_tensor borrowed;
    return torch.exchange->borrow(tensor, &borrowed) == 0 &&
           pwj_py_describe_dltensor(&borrowed, view, storage);
}

/* A view of a storage that has no memory has its offset for an address. Few real ones are so low.
 */
static bool check_memory(PyObject *tensor, const pwj_view *view) {
    const uint64_t address = (uintptr_t)view->data;
    if (address >> 40)
        return true;
    for (int32_t d = 0; d < view->rank; d++)
        if (view->shape[d] == 0)
            return true;
    void *offset = NULL;
    if (address && !pwj_py_take_address(call_method(&storage_offset, tensor), &offset))
        return false;
    return address != (uintptr_t)offset * pwj_dtype_size(view->dtype) ||
           PWJ_PY_REFUSE_VALUE("the tensor has no memory behind it");
}

static bool add_flag(question *asked, PyObject *tensor, uint32_t flag, pwj_view *view) {
    bool answer = false;
    const bool is_answered = ask(asked, tensor, &answer);
    view->flags |= answer ? flag : 0;
    return is_answered;
}

static bool in_dual_level(void) {
    PyObject *level = PyDict_GetItem(torch.forward_ad, torch.current_level);
    return !level || PyLong_AsLong(level) >= 0;
}

/* Releases an answer, which may be a failed call's NULL. */
static bool is_no(PyObject *answer) {
    const bool no = answer == Py_False;
    Py_XDECREF(answer);
    return no;
}

/* False if a mode, tracer or transform must see the call. Python decides, but only if one is on. */
static bool check_modes(void) {
    bool has_mode = torch.has_function_mode();
    for (size_t i = 0; i < MODE_KEY_COUNT; i++)
        has_mode |= torch.is_key_included(torch.mode_keys[i]);
    return !has_mode || is_no(PyObject_CallNoArgs(torch.is_intercepted));
}

static bool check_autograd(PyObject *tensor) {
    if (!check_modes())
        return false;
    if (!is_no(PyObject_GetAttr(tensor, torch.requires_grad)) &&
        (PyErr_Occurred() || !is_no(PyObject_CallNoArgs(torch.is_grad_enabled))))
        return false;
    return !in_dual_level() || is_no(PyObject_CallFunctionObjArgs(torch.has_tangent, tensor, NULL));
}

static bool can_record(void) {
    return check_modes() && !in_dual_level();
}

static bool tracks_nothing(void) {
    return can_record() && is_no(PyObject_CallNoArgs(torch.is_grad_enabled));
}

static PyObject *event(PyObject *kernel) {
    PyObject *name = torch.is_profiled() ? PyObject_GetAttrString(kernel, "__name__") : NULL;
    PyObject *made = name ? PyObject_CallFunctionObjArgs(torch.profiler_event, name, NULL) : NULL;
    Py_XDECREF(name);
    return made;
}

/* Asks the helpers whether PyTorch tracks the tensor. If it does not, they may give a plainer
 * message than PyTorch's, which speaks of its internals. */
static bool refuse_unreadable(PyObject *tensor) {
    PyObject *type, *reason, *traceback;
    PyErr_Fetch(&type, &reason, &traceback);
    PyObject *diagnose = pwj_py_import(HELPERS, "diagnose");
    if (diagnose && is_no(PyObject_CallFunctionObjArgs(diagnose, tensor, NULL))) {
        PyErr_Restore(type, reason, traceback);
    } else {
        Py_XDECREF(type);
        Py_XDECREF(reason);
        Py_XDECREF(traceback);
    }
    Py_XDECREF(diagnose);
    return false;
}

/* An inference tensor has no version counter, so autograd could not learn of the write. */
static bool check_writable(PyObject *tensor) {
    bool answer;
    if (!ask(&is_inference, tensor, &answer))
        return false;
    if (!answer)
        return true;
    if (is_no(PyObject_CallNoArgs(torch.is_inference_mode_enabled)))
        return PWJ_PY_REFUSE("an inference tensor cannot be written outside inference mode; "
                             "write to a clone of it");
    return !PyErr_Occurred();
}

static bool describe(PyObject *tensor, pwj_py_access access, pwj_view *view,
                     pwj_py_storage *storage) {
    if (!describe_memory(tensor, view, storage) || !check_memory(tensor, view))
        return refuse_unreadable(tensor);
    if (access == PWJ_PY_WRITE && !check_writable(tensor))
        return false;
    const bool is_complex = view->dtype >= PWJ_COMPLEX32 && view->dtype <= PWJ_COMPLEX128;
    return add_flag(&is_neg, tensor, PWJ_VIEW_NEGATE, view) &&
           (!is_complex || add_flag(&is_conj, tensor, PWJ_VIEW_CONJUGATE, view));
}

static pwj_py_family family_of(pwj_device device) {
    if (device.kind == PWJ_DEVICE_CPU)
        return PWJ_PY_FAMILY_CPU;
    return device.kind == pwj_py_extension_kind ? PWJ_PY_FAMILY_VENDOR : PWJ_PY_FAMILY_CUDA;
}

/* The latest allocation. Most calls ask for the same again, and need not build its arguments. */
static struct {
    PyObject *allocator, *arguments;
    pwj_device device;
    pwj_dtype dtype;
    int32_t rank;
    int64_t shape[PWJ_MAX_RANK], strides[PWJ_MAX_RANK];
} latest;

static bool is_latest(const pwj_outputs *outputs, pwj_dtype dtype) {
    bool same = latest.dtype == dtype && latest.rank == outputs->rank &&
                latest.device.kind == outputs->device.kind &&
                latest.device.index == outputs->device.index;
    for (int32_t d = 0; same && d < outputs->rank; d++)
        same = latest.shape[d] == outputs->shape[d] &&
               latest.strides[d] == outputs->element_strides[d];
    return same;
}

static bool make_latest(const pwj_outputs *outputs, pwj_dtype dtype) {
    const pwj_device device = outputs->device;
    PyObject *key = Py_BuildValue("ii", (int)family_of(device), device.index);
    PyObject *allocator = key ? PyObject_GetItem(torch.allocators, key) : NULL;
    PyObject *shape = allocator ? pwj_py_tuple_of(outputs->shape, outputs->rank) : NULL;
    PyObject *strides = shape ? pwj_py_tuple_of(outputs->element_strides, outputs->rank) : NULL;
    PyObject *arguments =
        strides ? PyTuple_Pack(3, shape, strides, PyTuple_GetItem(torch.dtypes, dtype)) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(allocator); /* `allocators` keeps it */
    Py_XDECREF(shape);
    Py_XDECREF(strides);
    if (!arguments)
        return false;
    Py_XDECREF(latest.arguments);
    latest.allocator = allocator;
    latest.arguments = arguments;
    latest.device = device;
    latest.dtype = dtype;
    latest.rank = outputs->rank;
    memcpy(latest.shape, outputs->shape, (size_t)outputs->rank * sizeof *latest.shape);
    memcpy(latest.strides, outputs->element_strides,
           (size_t)outputs->rank * sizeof *latest.strides);
    return true;
}

static PyObject *allocate(const pwj_outputs *outputs, pwj_dtype dtype, PyObject *like,
                          pwj_view *view, pwj_py_storage *storage) {
    (void)like;
    if (!is_latest(outputs, dtype) && !make_latest(outputs, dtype))
        return NULL;
    /* The allocator may let other threads run, and they may replace `latest`. */
    PyObject *arguments = Py_NewRef(latest.arguments);
    PyObject *tensor = PyObject_Call(latest.allocator, arguments, NULL);
    Py_DECREF(arguments);
    pwj_py_describe_output(outputs, dtype, view, storage);
    if (tensor && !pwj_py_take_address(call_method(&data_ptr, tensor), &view->data))
        Py_CLEAR(tensor);
    return tensor;
}

static bool default_float(pwj_dtype *dtype) {
    static const pwj_dtype floats[] = {PWJ_FLOAT32, PWJ_FLOAT64, PWJ_FLOAT16, PWJ_BFLOAT16};
    PyObject *current = PyObject_CallNoArgs(torch.get_default_dtype);
    if (!current)
        return false;
    Py_DECREF(current); /* PyTorch's dtypes are never freed */
    for (size_t i = 0; i < sizeof floats / sizeof *floats; i++) {
        *dtype = floats[i];
        if (current == PyTuple_GetItem(torch.dtypes, *dtype))
            return true;
    }
    return PWJ_PY_REFUSE_TYPE("%S is not supported as the default dtype", current);
}

static bool current_stream(pwj_device gpu, void **stream) {
    if (torch.exchange && gpu.kind == PWJ_DEVICE_CUDA)
        return torch.exchange->current_stream(PWJ_DL_CUDA, gpu.index, stream) == 0;
    return pwj_py_take_address(
        PyObject_CallFunction(torch.current_stream, "ii", (int)family_of(gpu), gpu.index), stream);
}

static bool mark_written(PyObject *tensors) {
    return pwj_py_tell(torch.increment_version, tensors);
}

static int32_t thread_count(void) {
    return torch.get_num_threads();
}

const pwj_py_adapter pwj_py_torch = {
    .name = "torch",
    .promotion = PWJ_PROMOTION_TORCH,
    .load = load,
    .describe = describe,
    .allocate = allocate,
    .default_float = default_float,
    .current_stream = current_stream,
    .check_autograd = check_autograd,
    .tracks_nothing = tracks_nothing,
    .can_record = can_record,
    .record = pwj_py_torch_record,
    .event = event,
    .check_writable = check_writable,
    .mark_written = mark_written,
    .thread_count = thread_count,
};
