#include "base/thread.h"

#include "base/error.h"
#include "base/memory.h"

#include <signal.h>

enum {
    BILLION = 1000 * 1000 * 1000,
    /* The process's thread-local storage comes out of a thread's stack too. */
    EXTRA_STACK = 1 << 20,
};

int64_t pwj_nanoseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * BILLION + now.tv_nsec;
}

struct timespec pwj_next_poll_time(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_REALTIME, &now);
    const long later = now.tv_nsec + PWJ_POLL_NANOSECONDS;
    return (struct timespec){now.tv_sec + later / BILLION, later % BILLION};
}

/* Faults stay unblocked, or the process would die of one without its handler having run. */
static void block_signals(sigset_t *before) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    sigset_t blocked;
    (void)sigfillset(&blocked);
    for (size_t i = 0; i < PWJ_COUNT(faults); i++)
        (void)sigdelset(&blocked, faults[i]);
    (void)pthread_sigmask(SIG_SETMASK, &blocked, before);
}

pwj_status pwj_thread_start(pthread_t *thread, size_t stack_bytes, void *(*run)(void *argument),
                            void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes)
        pthread_attr_setstacksize(&attributes, stack_bytes + EXTRA_STACK);
    sigset_t before;
    block_signals(&before);
    const int error = pthread_create(thread, &attributes, run, argument);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return error ? PWJ_FAIL(PWJ_ERROR_MEMORY, "out of memory: could not start a thread") : PWJ_OK;
}

pwj_status pwj_thread_join(pthread_t thread, pwj_watch *watch) {
    for (;;) {
        const struct timespec deadline = pwj_next_poll_time();
        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            return PWJ_OK;
        PWJ_TRY(pwj_watch_poll(watch));
    }
}
