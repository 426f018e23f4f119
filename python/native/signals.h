/* Runs Python's signal handlers during a long call, as the interpreter does between bytecodes. */
#ifndef PWJ_PYTHON_SIGNALS_H
#define PWJ_PYTHON_SIGNALS_H

#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

/* The context's pwj_interrupt. True if a handler raised, and its exception is then pending. */
bool pwj_py_poll_signals(void *user);

/* Set while the thread is in a call that XLA made, which has no way to pass an exception on. */
extern _Thread_local bool pwj_py_defers_signals;

/* A call that looks small keeps the GIL, yet its loops may run for long. So it runs between these
 * two functions, and gives the GIL up at its first poll to let the main thread run handlers. */

extern _Atomic pthread_t pwj_py_gil_lender;

static inline pthread_t pwj_py_offer_gil(void) {
    const pthread_t self = pthread_self();
    atomic_store_explicit(&pwj_py_gil_lender, self, memory_order_relaxed);
    return self;
}

static inline void pwj_py_reclaim_gil(pthread_t self) {
    if (atomic_load_explicit(&pwj_py_gil_lender, memory_order_relaxed) == self)
        atomic_store_explicit(&pwj_py_gil_lender, 0, memory_order_relaxed);
    else
        PyEval_RestoreThread(PyGILState_GetThisThreadState());
}

#endif
