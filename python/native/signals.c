#include "signals.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Written only with the GIL held. */
_Atomic pthread_t pwj_py_gil_lender;

_Thread_local bool pwj_py_defers_signals;

/* Handlers run on the main thread alone, so no other need wait for the GIL. */
bool pwj_py_poll_signals(void *Py_UNUSED(user)) {
    if (pwj_py_gil_lender == pthread_self()) {
        pwj_py_gil_lender = 0;
        (void)PyEval_SaveThread();
    }
    if (pwj_py_defers_signals || syscall(SYS_gettid) != getpid())
        return false;
    const PyGILState_STATE state = PyGILState_Ensure();
    const bool has_raised = PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return has_raised;
}
