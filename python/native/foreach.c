#include "foreach.h"

#include "call.h"
#include "parse.h"
#include "stack.h"

#include <string.h>

/* What is left of a call once it has been read. After its objects come their data pointers, and
 * then the values of the numbers that the entry before it did not have. */
typedef struct entry {
    pwj_py_plan *plan;
    PyObject *dispatcher; /* owned, since the plan must not outlive its kernel */
    const pwj_py_adapter *adapter;
    pwj_device device;
    void *stream;
    size_t input_count, output_count;
    bool has_out;
    PyObject *objects[]; /* owned, or NULL */
} entry;

typedef struct list {
    pwj_py_request request; /* whose arguments and `out` are those of the entry being read */
    entry **entries;
    pwj_call_entry *launches;
    PyObject *keepers; /* a list of those of every pwj_py_storage */
    size_t count, capacity;
    bool only_checks;
    const pwj_py_adapter *untracked; /* as in pwj_py_call */
} list;

static void **data_of(entry *e) {
    return (void **)&e->objects[e->input_count + e->output_count];
}

static bool is_same_place(const entry *a, const entry *b) {
    return a->adapter == b->adapter && a->device.kind == b->device.kind &&
           a->device.index == b->device.index;
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* Whether the operand is a number whose value `previous` holds already. */
static bool is_repeated(const pwj_py_call *call, const entry *previous, size_t operand) {
    return previous && operand < previous->input_count &&
           previous->objects[operand] == call->objects[operand] &&
           call->views[operand].flags & PWJ_VIEW_WEAK;
}

/* Takes over the call's plan and results. */
static entry *keep_call(const list *l, pwj_py_call *call, entry *previous) {
    const size_t count = call->input_count + call->output_count;
    const size_t scalar_size = sizeof call->storage->scalar;
    size_t size = sizeof(entry) + 2 * count * sizeof(void *);
    for (size_t i = 0; i < count; i++) {
        const pwj_py_storage *storage = pwj_py_storage_at(call, i);
        if (storage->keeper && PyList_Append(l->keepers, storage->keeper) < 0)
            return NULL;
        if (call->views[i].data == &storage->scalar && !is_repeated(call, previous, i))
            size += scalar_size;
    }
    entry *e = PyMem_Malloc(size);
    if (!e)
        return (entry *)PyErr_NoMemory();
    *e = (entry){.plan = call->plan,
                 .dispatcher = Py_NewRef(&call->dispatcher->base),
                 .adapter = call->adapter,
                 .device = call->device,
                 .input_count = call->input_count,
                 .output_count = call->output_count,
                 .has_out = call->out};
    call->plan = NULL;
    void **data = data_of(e);
    char *scalars = (char *)(data + count);
    for (size_t i = 0; i < count; i++) {
        const bool is_result = i >= call->input_count && !call->out;
        e->objects[i] = is_result ? call->objects[i] : Py_XNewRef(call->objects[i]);
        data[i] = call->views[i].data;
        if (is_repeated(call, previous, i)) {
            data[i] = data_of(previous)[i];
        } else if (data[i] == &pwj_py_storage_at(call, i)->scalar) {
            data[i] = memcpy(scalars, data[i], scalar_size);
            scalars += scalar_size;
        }
    }
    return e;
}

static void destroy_entry(entry *e) {
    pwj_py_plan_release(e->plan);
    for (size_t i = 0; i < e->input_count + e->output_count; i++)
        Py_XDECREF(e->objects[i]);
    Py_DECREF(e->dispatcher);
    PyMem_Free(e);
}

static bool prepare(const pwj_py_call *call) {
    if (call->plan->prepared)
        return true;
    PyThreadState *thread = PyEval_SaveThread();
    const pwj_status status = pwj_py_prepare(call);
    PyEval_RestoreThread(thread);
    if (status == PWJ_OK)
        pwj_py_plan_keep(call);
    return pwj_py_check_text(&call->dispatcher->base, status);
}

static bool find_stream(entry *e, const entry *previous) {
    if (previous && is_same_place(e, previous))
        e->stream = previous->stream;
    else if (e->device.kind != PWJ_DEVICE_CPU && e->adapter->current_stream)
        return e->adapter->current_stream(e->device, &e->stream);
    return true;
}

static bool add_call(list *l, pwj_py_call *call) {
    if (!l->count && !call->is_bare && call->adapter->tracks_nothing) {
        l->untracked = call->adapter->tracks_nothing() ? call->adapter : NULL;
        if (PyErr_Occurred())
            return false;
    }
    if (!pwj_py_find_plan(call, l->request.order) || (!call->out && !pwj_py_allocate_results(call)))
        return false;
    entry *previous = l->count ? l->entries[l->count - 1] : NULL;
    entry *e = prepare(call) ? keep_call(l, call, previous) : NULL;
    if (!e) {
        if (!call->out)
            pwj_py_drop_results(call);
        return false;
    }
    l->entries[l->count] = e;
    const bool has_stream = find_stream(e, previous);
    l->launches[l->count++] = (pwj_call_entry){e->plan->prepared, data_of(e), e->stream};
    return has_stream;
}

static pwj_py_reading read_row(list *l, PyObject *row) {
    PyObject *kernel = PyTuple_GetItem(row, 0);
    PyObject *out = kernel ? PyTuple_GetItem(row, 2) : NULL;
    if (!out)
        return PWJ_PY_READING_FAILED;
    const bool is_ready = l->count && l->entries[l->count - 1]->dispatcher == kernel;
    pwj_py_dispatcher *dispatcher = (pwj_py_dispatcher *)kernel;
    if (!is_ready && !pwj_py_make_ready(dispatcher))
        return PWJ_PY_READING_FAILED;
    l->request.arguments = PyTuple_GetItem(row, 1);
    l->request.out = out == Py_None ? NULL : out;

    pwj_py_call call;
    pwj_py_start_call(&call, dispatcher);
    call.untracked = l->untracked;
    pwj_py_reading reading = PWJ_PY_READING_FAILED;
    if (pwj_py_match_arguments(&call, &l->request) &&
        pwj_py_reserve_storage(&call, call.input_count + call.output_count))
        reading = pwj_py_read_operands(&call);
    if (reading == PWJ_PY_READING_DONE && !add_call(l, &call))
        reading = PWJ_PY_READING_FAILED;
    pwj_py_end_call(&call);
    return reading;
}

static pwj_py_reading read_rows(list *l, PyObject *rows) {
    for (size_t i = 0; i < l->capacity; i++) {
        PyObject *row = PyIter_Next(rows);
        if (!row)
            return PyErr_Occurred() ? PWJ_PY_READING_FAILED : PWJ_PY_READING_DONE;
        pwj_py_reading reading = read_row(l, row);
        Py_DECREF(row);
        if (reading > PWJ_PY_READING_DONE && l->request.is_bare) {
            PyErr_SetString(pwj_py_type_error, "an operand is not a plain array");
            reading = PWJ_PY_READING_FAILED;
        }
        if (reading == PWJ_PY_READING_FAILED && PyErr_ExceptionMatches(pwj_py_error)) {
            char subject[32];
            PyOS_snprintf(subject, sizeof subject, "entry %zu", i);
            pwj_py_blame(subject);
        }
        if (reading != PWJ_PY_READING_DONE)
            return reading;
    }
    return PWJ_PY_READING_DONE;
}

/* ---- Running --------------------------------------------------------------------------------- */

static pwj_status launch(const list *l, pwj_context *context) {
    pwj_status status = pwj_call_foreach(l->launches, l->count);
    for (size_t i = 0; status == PWJ_OK && i < l->count; i++) {
        const entry *e = l->entries[i];
        const bool waits = e->adapter->synchronous && e->device.kind != PWJ_DEVICE_CPU;
        if (waits && (i == 0 || !is_same_place(e, l->entries[i - 1])))
            status = pwj_device_synchronize(context, e->device, e->stream);
    }
    return status;
}

/* Tells one library of the outputs of entries `first` to `end`, all at once. */
static bool mark_run_written(const list *l, size_t first, size_t end) {
    PyObject *arrays = PyList_New(0);
    bool is_marked = arrays;
    for (size_t i = first; i < end; i++) {
        const entry *e = l->entries[i];
        for (size_t o = 0; is_marked && e->has_out && o < e->output_count; o++)
            is_marked = PyList_Append(arrays, e->objects[e->input_count + o]) == 0;
    }
    if (is_marked && PyList_Size(arrays))
        is_marked = l->entries[first]->adapter->mark_written(arrays);
    Py_XDECREF(arrays);
    return is_marked;
}

static bool mark_written(const list *l) {
    for (size_t first = 0, end = 0; !l->request.is_bare && first < l->count; first = end) {
        const pwj_py_adapter *adapter = l->entries[first]->adapter;
        while (end < l->count && l->entries[end]->adapter == adapter)
            end++;
        if (adapter->mark_written && !mark_run_written(l, first, end))
            return false;
    }
    return true;
}

/* A launch that fails may have written part of any output. Its exception is the one raised. */
static bool run(const list *l) {
    pwj_context *context = pwj_py_context();
    PyObject *kernel = l->entries[0]->dispatcher, *event;
    if (!pwj_py_start_event(l->entries[0]->adapter, kernel, &event))
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    const pwj_status status = launch(l, context);
    PyEval_RestoreThread(thread);
    pwj_py_end_event(event);
    if (pwj_py_check_text(kernel, status))
        return mark_written(l) && pwj_py_warn_of_missing_compiler((pwj_py_dispatcher *)kernel);
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    (void)mark_written(l);
    PyErr_Restore(type, value, traceback);
    return false;
}

static PyObject *take_results(entry *e) {
    if (e->has_out)
        Py_RETURN_NONE;
    PyObject *results[PWJ_MAX_OPERANDS];
    for (size_t i = 0; i < e->output_count; i++) {
        results[i] = e->objects[e->input_count + i];
        e->objects[e->input_count + i] = NULL;
    }
    return pwj_py_hand_over(e->adapter, results, e->output_count);
}

static PyObject *serve(list *l, PyObject *rows) {
    const pwj_py_reading reading = read_rows(l, rows);
    if (reading > PWJ_PY_READING_DONE)
        Py_RETURN_NONE;
    if (reading == PWJ_PY_READING_FAILED)
        return NULL;
    if (l->only_checks || !l->count)
        return PyList_New(0);
    if (!run(l))
        return NULL;
    PyObject *results = PyList_New((Py_ssize_t)l->count);
    for (size_t i = 0; results && i < l->count; i++) {
        PyObject *result = take_results(l->entries[i]);
        if (!result || PyList_SetItem(results, (Py_ssize_t)i, result) < 0)
            Py_CLEAR(results);
    }
    return results;
}

PyObject *pwj_py_foreach(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *iterable, *options;
    Py_ssize_t count;
    int is_bare, only_checks = false;
    if (!PyArg_ParseTuple(arguments, "OnO!p|p", &iterable, &count, &PyDict_Type, &options, &is_bare,
                          &only_checks) ||
        !pwj_py_check_stack())
        return NULL;
    list l = {
        .request = {.keywords = options, .order = 'K', .format = PWJ_PY_RUN, .is_bare = is_bare},
        .capacity = (size_t)count,
        .only_checks = only_checks};
    l.entries = (entry **)PyMem_Calloc(l.capacity, sizeof(entry *));
    l.launches = PyMem_Calloc(l.capacity, sizeof *l.launches);
    PyObject *rows = NULL;
    l.keepers = PyList_New(0);
    if (l.entries && l.launches && l.keepers)
        rows = PyObject_GetIter(iterable);
    else
        PyErr_NoMemory();
    PyObject *results = rows ? serve(&l, rows) : NULL;
    Py_XDECREF(rows);
    for (size_t i = 0; i < l.count; i++)
        destroy_entry(l.entries[i]);
    Py_XDECREF(l.keepers);
    PyMem_Free((void *)l.entries);
    PyMem_Free(l.launches);
    return results;
}
