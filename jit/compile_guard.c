/* The guard's lock belongs to the process and not to a context, as `fork` does. */
#include "jit/compile_guard.h"

#include "backends/compilers/background.h"
#include "base/stack.h"

#include <pthread.h>

/* ENOUGH_STACK lets a thread parse, type and lower. AMPLE_STACK is what vendors' drivers expect,
 * and holds the deepest nesting that the language allows. */
enum { ENOUGH_STACK = 160 << 10, AMPLE_STACK = 8 << 20 };

/* Threads inside the guard hold this for reading, and `fork` for writing. A waiting fork holds new
 * readers back, so that a stream of compiles cannot starve it. */
static pthread_rwlock_t gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local unsigned depth;

/* The forking thread may itself be inside, in a log sink or an allocator, and cannot wait for that
 * to end. */
static void before_fork(void) {
    if (depth == 0)
        pthread_rwlock_wrlock(&gate);
    pwj_await_background_compiles();
}

static void in_parent(void) {
    if (depth == 0)
        pthread_rwlock_unlock(&gate);
}

/* The gate's holder and waiters are threads of the parent, so the child starts with a new one. */
static void in_child(void) {
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    if (depth > 0)
        pthread_rwlock_rdlock(&gate);
}

static void watch_forks(void) {
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

pwj_compile_guard pwj_compile_guard_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pwj_compile_guard guard;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.callers_cancel_state);
    pthread_once(&once, watch_forks);
    if (depth++ == 0)
        pthread_rwlock_rdlock(&gate);
    (void)fegetenv(&guard.callers_environment);
    (void)fesetenv(FE_DFL_ENV);
    return guard;
}

void pwj_compile_guard_leave(const pwj_compile_guard *guard) {
    (void)fesetenv(&guard->callers_environment);
    if (--depth == 0)
        pthread_rwlock_unlock(&gate);
    pthread_setcancelstate(guard->callers_cancel_state, NULL);
}

typedef struct attempt {
    pwj_status (*work)(void *argument);
    void *argument;
    pwj_watch *watch; /* NULL if the host never interrupts */
} attempt;

static pwj_status run_inside(void *argument) {
    const attempt *a = argument;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    pwj_compile_watch = a->watch;
    const pwj_status status = a->work(a->argument);
    pwj_compile_watch = NULL;
    pwj_compile_guard_leave(&guard);
    return status;
}

pwj_status pwj_compile_guard_run(const pwj_interrupt *interrupt, pwj_status (*work)(void *argument),
                                 void *argument) {
    if (depth > 0)
        return work(argument);
    pwj_watch limit = {.interrupt = &pwj_time_limit};
    attempt a = {work, argument, interrupt->poll ? &limit : NULL};
    if (!pwj_stack_lacks(ENOUGH_STACK)) {
        const pwj_status status = run_inside(&a);
        if (status != PWJ_ERROR_INTERRUPTED)
            return status;
    }
    pwj_watch watch = {.interrupt = interrupt};
    a.watch = interrupt->poll ? &watch : NULL;
    return pwj_run_on_new_stack(AMPLE_STACK, a.watch, run_inside, &a);
}
