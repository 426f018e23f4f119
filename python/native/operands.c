/* Turns a call's objects into views. Its arrays must all be of one library, which then gives the
 * rule set, the results and the stream. Numbers and NumPy's scalars go with any library. */
#include "call.h"

static pwj_py_reading blame_operand(const pwj_py_call *call, size_t operand) {
    char subject[128];
    if (operand < call->input_count)
        PyOS_snprintf(subject, sizeof subject, "input '%s'",
                      pwj_kernel_input_name(call->dispatcher->signature, operand));
    else if (call->output_count > 1)
        PyOS_snprintf(subject, sizeof subject, "out[%zu]", operand - call->input_count);
    else
        PyOS_snprintf(subject, sizeof subject, "out");
    pwj_py_blame(subject);
    return PWJ_PY_READING_FAILED;
}

static bool join_library(pwj_py_call *call, const pwj_py_adapter *adapter, size_t operand) {
    if (call->adapter && call->adapter != adapter)
        return PWJ_PY_REFUSE_TYPE(
            "a %s array cannot be mixed with %s arrays; convert one to the other", adapter->name,
            call->adapter->name);
    call->adapter = adapter;
    /* libpwjit refuses operands on several devices. A CPU scalar goes with any device. */
    if (call->device.kind == PWJ_DEVICE_CPU) {
        call->like = call->objects[operand];
        call->device = call->views[operand].device;
    }
    return true;
}

static bool check_autograd(pwj_py_call *call, const pwj_py_adapter *adapter, PyObject *array) {
    if (call->is_bare || !adapter->check_autograd || adapter == call->untracked ||
        adapter->check_autograd(array))
        return true;
    if (!call->may_record || !adapter->can_record || PyErr_Occurred() || !adapter->can_record())
        return false;
    call->untracked = adapter;
    return call->is_recorded = true;
}

/* An earlier operand that is tracked has no view. */
static pwj_py_reading read_operand(pwj_py_call *call, size_t operand, bool has_tracked) {
    PyObject *object = call->objects[operand];
    pwj_view *view = &call->views[operand];
    pwj_py_storage *storage = pwj_py_next_storage(call);
    const pwj_py_access access = operand < call->input_count ? PWJ_PY_READ : PWJ_PY_WRITE;
    if (!object || object == pwj_py_absent) {
        *view = (pwj_view){.dtype = PWJ_NO_DTYPE};
        return PWJ_PY_READING_DONE;
    }
    if (access == PWJ_PY_READ && pwj_py_is_number(object))
        return pwj_py_describe_number(object, view, storage) ? PWJ_PY_READING_DONE
                                                             : blame_operand(call, operand);
    const pwj_py_adapter *adapter;
    if (!pwj_py_find_adapter(Py_TYPE(object), &adapter))
        return blame_operand(call, operand);
    if (!adapter)
        return PWJ_PY_READING_FOREIGN;
    const bool may_be_known = access == PWJ_PY_WRITE && adapter->check_writable && !has_tracked;
    for (size_t i = 0; may_be_known && i < call->input_count; i++) {
        if (call->objects[i] == object) {
            *view = call->views[i];
            return adapter->check_writable(object) ? PWJ_PY_READING_DONE
                                                   : blame_operand(call, operand);
        }
    }
    if (!check_autograd(call, adapter, object) || !adapter->describe(object, access, view, storage))
        return PyErr_Occurred() ? blame_operand(call, operand) : PWJ_PY_READING_TRACKED;
    const bool is_numpy_scalar = adapter == &pwj_py_numpy && access == PWJ_PY_READ && !view->rank;
    call->may_record &= !is_numpy_scalar;
    return is_numpy_scalar || join_library(call, adapter, operand) ? PWJ_PY_READING_DONE
                                                                   : blame_operand(call, operand);
}

pwj_py_reading pwj_py_read_operands(pwj_py_call *call) {
    call->adapter = NULL;
    call->like = NULL;
    call->device = (pwj_device){PWJ_DEVICE_CPU, 0};
    bool is_tracked = false;
    for (size_t i = 0; i < call->input_count + call->output_count; i++) {
        const pwj_py_reading reading = read_operand(call, i, is_tracked);
        if (reading == PWJ_PY_READING_TRACKED)
            is_tracked = true;
        else if (reading != PWJ_PY_READING_DONE)
            return reading;
    }
    if (is_tracked || (call->is_recorded && !call->may_record))
        return PWJ_PY_READING_TRACKED;
    if (!call->adapter) {
        call->adapter = &pwj_py_numpy;
        if (!call->adapter->load()) {
            pwj_py_blame("a call on scalars alone gives a NumPy scalar");
            return PWJ_PY_READING_FAILED;
        }
    }
    return PWJ_PY_READING_DONE;
}
