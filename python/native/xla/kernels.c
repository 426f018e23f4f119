#include "xla/kernels.h"

#include "parse.h"

#include <pthread.h>
#include <string.h>

enum { CAPACITY = 1024 };

/* No thread takes the GIL while it holds the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pwj_py_xla_kernel table[CAPACITY];
static size_t next_place; /* once the table is full, that of the oldest entry */

static pwj_py_xla_kernel *find(pwj_py_digest digest) {
    for (pwj_py_xla_kernel *entry = table; entry < table + CAPACITY && entry->kernel; entry++)
        if (memcmp(&entry->digest, &digest, sizeof digest) == 0)
            return entry;
    return NULL;
}

static pwj_py_xla_kernel *find_room(void) {
    for (size_t tries = 0; tries < CAPACITY; tries++) {
        pwj_py_xla_kernel *entry = &table[next_place++ % CAPACITY];
        if (!entry->users)
            return entry;
    }
    return NULL;
}

/* As pwj_py_xla_acquire, for a caller that has the GIL and the kernel. */
static pwj_py_xla_kernel *enter(pwj_py_digest digest, PyObject *capsule) {
    pwj_kernel *kernel = PyCapsule_GetPointer(capsule, PWJ_PY_KERNEL_CAPSULE);
    if (!kernel)
        return NULL;
    PyObject *evicted = NULL;
    pthread_mutex_lock(&lock);
    pwj_py_xla_kernel *entry = find(digest);
    if (!entry) {
        entry = find_room();
        if (entry) {
            evicted = entry->capsule;
            *entry = (pwj_py_xla_kernel){digest, Py_NewRef(capsule), kernel, 0};
        }
    }
    if (entry)
        entry->users++;
    pthread_mutex_unlock(&lock);
    Py_XDECREF(evicted);
    if (!entry)
        PyErr_Format(pwj_py_error, "XLA is running more than %d kernels at once", CAPACITY);
    return entry;
}

static void take_reason(char *reason, size_t size) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *text = value ? PyObject_Str(value) : NULL;
    const char *bytes = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    PyOS_snprintf(reason, size, "%s", bytes ? bytes : "the kernel could not be loaded");
    PyErr_Clear();
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

pwj_py_xla_kernel *pwj_py_xla_acquire(pwj_py_digest digest, const pwj_xla_string *description,
                                      char *reason, size_t reason_size) {
    pthread_mutex_lock(&lock);
    pwj_py_xla_kernel *entry = find(digest);
    if (entry)
        entry->users++;
    pthread_mutex_unlock(&lock);
    if (entry)
        return entry;

    const PyGILState_STATE state = PyGILState_Ensure();
    PyObject *parse = pwj_py_import("pwjit.jax._ffi", "parse");
    PyObject *capsule = parse ? PyObject_CallFunction(parse, "s#", description->bytes,
                                                      (Py_ssize_t)description->length)
                              : NULL;
    entry = capsule ? enter(digest, capsule) : NULL;
    if (!entry)
        take_reason(reason, reason_size);
    Py_XDECREF(capsule);
    Py_XDECREF(parse);
    PyGILState_Release(state);
    return entry;
}

void pwj_py_xla_release(pwj_py_xla_kernel *entry) {
    pthread_mutex_lock(&lock);
    entry->users--;
    pthread_mutex_unlock(&lock);
}

PyObject *pwj_py_xla_keep(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *bytes;
    Py_ssize_t length;
    PyObject *capsule;
    pwj_py_digest digest;
    if (!PyArg_ParseTuple(arguments, "y#O", &bytes, &length, &capsule))
        return NULL;
    if (length != sizeof digest)
        return PyErr_Format(PyExc_ValueError, "a digest has %zu bytes", sizeof digest);
    memcpy(&digest, bytes, sizeof digest);
    pwj_py_xla_kernel *entry = enter(digest, capsule);
    if (!entry)
        return NULL;
    pwj_py_xla_release(entry);
    Py_RETURN_NONE;
}
