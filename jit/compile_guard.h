/* Brackets the work that takes locks or computes with floats at compile time: parsing, typing,
 * compiling and opening devices. A call whose code is loaded never comes here.
 *
 * Inside, the floating-point environment is the default one, whatever the caller's is. And `fork`
 * waits until no thread is inside, so a child inherits no lock that nobody will release, whether
 * ours, a compiler's or the cache folder's. For the same reason, a thread that is cancelled inside
 * goes on until it is out. */
#ifndef PWJ_JIT_COMPILE_GUARD_H
#define PWJ_JIT_COMPILE_GUARD_H

#include <pwjit/pwjit.h>

#include <fenv.h>

typedef struct pwj_compile_guard {
    fenv_t callers_environment;
    int callers_cancel_state;
} pwj_compile_guard;

/* Pairs may nest. */
pwj_compile_guard pwj_compile_guard_enter(void);
void pwj_compile_guard_leave(const pwj_compile_guard *guard);

/* Calls work(argument) inside the guard, with enough stack, and lets the host interrupt it.
 *
 * The host's callback must not run under our locks. So work that turns out to be long is given up,
 * and done again on another thread while this one polls. The work must be safe to repeat after it
 * has returned PWJ_ERROR_INTERRUPTED. Most work is short, and never pays for a thread. */
pwj_status pwj_compile_guard_run(const pwj_interrupt *interrupt, pwj_status (*work)(void *argument),
                                 void *argument);

#endif
