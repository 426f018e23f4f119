/* One call of a kernel, from Python's arguments to its results, in five steps:
 *
 *     arguments.c   matches arguments to inputs, and reads the options
 *     operands.c    turns them into views, and settles which array library the call is in
 *     plans.c       finds the plan of a recent call that was like it
 *     call.c        allocates the results
 *     launch.c      runs the kernel
 *
 * A call's state is on the stack, and only the part that it needs is ever touched. The storage of
 * all operands would not fit a small stack, so that of all but the first few is on the heap. */
#ifndef PWJ_PYTHON_CALL_H
#define PWJ_PYTHON_CALL_H

#include "adapters/adapter.h"
#include "dispatcher.h"
#include "plans.h"

enum { PWJ_PY_RUN = -1, PWJ_PY_STORAGE_ON_STACK = 8 };

/* X(name), for each keyword of a call that is not an input. arguments.c has a match_<name>. */
#define PWJ_PY_CALL_OPTIONS(X) X(out) X(dtype) X(casting)

/* The part of a larger tensor that a call covers. */
typedef struct pwj_py_shard {
    int32_t rank;
    int64_t global_shape[PWJ_MAX_RANK], origin[PWJ_MAX_RANK];
} pwj_py_shard;

typedef struct pwj_py_request {
    PyObject *arguments; /* a tuple */
    PyObject *keywords;  /* a dict, or NULL */
    int order;           /* of allocated results, as NumPy's letter */
    int format;          /* PWJ_PY_RUN, or the pwj_format to explain the call in */
    /* A bare call comes from inside the array library, which has done its own bookkeeping: no
     * gradient is recorded, no write is announced, and `out` may have any dtype. */
    bool is_bare;
    PyObject *out;             /* of a bare call or a list's entry, or NULL */
    const pwj_py_shard *shard; /* or NULL */
} pwj_py_request;

/* Operands are numbered inputs first, then outputs. */
typedef struct pwj_py_call {
    pwj_py_dispatcher *dispatcher;
    size_t input_count, output_count;
    PyObject *out, *dtype; /* the options of these names; NULL if absent or None */
    pwj_casting casting;
    bool has_where; /* the option, which Python serves */
    bool is_bare;
    const pwj_py_adapter *untracked; /* one whose arrays need no `check_autograd`, or NULL */
    bool may_record, is_recorded;    /* by the adapter's `record` */
    const pwj_py_shard *shard;
    const pwj_py_adapter *adapter;
    PyObject *like;    /* an array of that adapter, on the device that the call runs on */
    pwj_device device; /* that device */
    pwj_kernel *kernel;
    pwj_py_plan *plan;
    size_t storage_count;                /* how many operands' storage has a keeper, NULL or not */
    PyObject *objects[PWJ_MAX_OPERANDS]; /* borrowed; NULL for an input that takes its default */
    pwj_view views[PWJ_MAX_OPERANDS];
    pwj_py_storage *more_storage; /* NULL until a call has too many operands for the next */
    pwj_py_storage storage[PWJ_PY_STORAGE_ON_STACK];
} pwj_py_call;

static inline pwj_py_storage *pwj_py_storage_at(pwj_py_call *call, size_t operand) {
    return operand < PWJ_PY_STORAGE_ON_STACK
               ? &call->storage[operand]
               : &call->more_storage[operand - PWJ_PY_STORAGE_ON_STACK];
}

/* The storage of the next operand. */
static inline pwj_py_storage *pwj_py_next_storage(pwj_py_call *call) {
    pwj_py_storage *storage = pwj_py_storage_at(call, call->storage_count++);
    storage->keeper = NULL;
    return storage;
}

static inline void pwj_py_start_call(pwj_py_call *call, pwj_py_dispatcher *dispatcher) {
    call->dispatcher = dispatcher;
    call->untracked = NULL;
    call->may_record = call->is_recorded = false;
    call->plan = NULL;
    call->storage_count = 0;
    call->more_storage = NULL;
}

static inline void pwj_py_end_call(pwj_py_call *call) {
    pwj_py_plan_release(call->plan);
    for (size_t i = 0; i < call->storage_count; i++)
        Py_XDECREF(pwj_py_storage_at(call, i)->keeper);
    if (call->more_storage)
        PyMem_Free(call->more_storage);
}

/* Makes room for that many more calls of pwj_py_next_storage. */
static inline bool pwj_py_reserve_storage(pwj_py_call *call, size_t count) {
    if (call->storage_count + count <= PWJ_PY_STORAGE_ON_STACK || call->more_storage)
        return true;
    call->more_storage =
        PyMem_Malloc((PWJ_MAX_OPERANDS - PWJ_PY_STORAGE_ON_STACK) * sizeof(pwj_py_storage));
    return call->more_storage || PyErr_NoMemory();
}

/* Fills in the counts, the options and `objects`. */
bool pwj_py_match_arguments(pwj_py_call *call, const pwj_py_request *request);

/* The same, but it does not look into `out`. */
bool pwj_py_match_inputs(pwj_py_call *call, const pwj_py_request *request);

/* A tuple of the inputs in the kernel's order, with ABSENT for those that take their defaults. */
PyObject *pwj_py_list_inputs(const pwj_py_call *call);

bool pwj_py_read_casting(PyObject *name, pwj_casting *casting);

/* Reads a pair of tuples: the global shape and the origin. */
bool pwj_py_read_shard(PyObject *pair, pwj_py_shard *shard);

/* Replaces the dtypes in `outputs` with those that the option `dtype` names. */
bool pwj_py_apply_dtype(const pwj_py_call *call, pwj_outputs *outputs);

typedef enum pwj_py_reading {
    PWJ_PY_READING_FAILED,
    PWJ_PY_READING_DONE,
    PWJ_PY_READING_FOREIGN, /* an operand has no adapter, and must be converted or refused */
    PWJ_PY_READING_TRACKED, /* an operand's library must see the call, as for its gradient */
} pwj_py_reading;

/* Fills in the views of `objects`, and `adapter`, `like` and `device`. */
pwj_py_reading pwj_py_read_operands(pwj_py_call *call);

/* Sets the call's kernel and plan, which describes the results unless the call has `out`. */
bool pwj_py_find_plan(pwj_py_call *call, int order);

/* Adds the plan's results to the call's operands, which then hold a new reference to each. */
bool pwj_py_allocate_results(pwj_py_call *call);
void pwj_py_drop_results(pwj_py_call *call);

/* What the caller gets for filled results, whose references it takes. */
PyObject *pwj_py_hand_over(const pwj_py_adapter *adapter, PyObject **results, size_t count);

/* Prepares the call's plan. It needs no GIL. */
pwj_status pwj_py_prepare(const pwj_py_call *call);

/* Runs the kernel on the call's views, on the array library's stream. */
bool pwj_py_launch(const pwj_py_call *call);

PyObject *pwj_py_serve(pwj_py_dispatcher *dispatcher, const pwj_py_request *request);

#endif
