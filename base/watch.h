/* A watch lets the host interrupt one call. Whatever may take long polls it now and then:
 *
 *     pwj_watch watch = {.interrupt = &context->interrupt};
 *     while (!is_done())
 *         PWJ_TRY(pwj_watch_poll(&watch));
 *
 * A poll reads the clock, and asks the host only once in a tenth of a second, so a short call never
 * asks. The host's callback may do anything, as a Python signal handler may. Its thread must
 * therefore hold no lock when it polls. */
#ifndef PWJ_BASE_WATCH_H
#define PWJ_BASE_WATCH_H

#include <pwjit/pwjit.h>

#include <pthread.h>
#include <stdatomic.h>

/* How long a thread that waits for something may sleep between polls. */
enum { PWJ_POLL_NANOSECONDS = 10 * 1000 * 1000 };

typedef struct pwj_watch {
    const pwj_interrupt *interrupt; /* it or its callback may be NULL */
    pthread_t owner;                /* if not 0, the only thread that asks the host */
    _Atomic int64_t due;            /* when the host is next asked; 0 until the first poll */
    atomic_bool has_stopped;
    /* The callback forked and this is the child, which must not wait for the call's threads. */
    bool is_orphaned;
} pwj_watch;

/* PWJ_ERROR_INTERRUPTED, from the time that the host first says so. `watch` may be NULL. */
pwj_status pwj_watch_poll(pwj_watch *watch);

/* Makes the calling thread the owner, unless there is one. Other threads may then poll too. */
static inline void pwj_watch_share(pwj_watch *watch) {
    if (watch && !watch->owner)
        watch->owner = pthread_self();
}

/* The watch of the compile guard that this thread is in, or NULL. Typing, lowering, compilers and
 * the cache poll it with their locks held, so it never calls the host: see jit/compile_guard.h. */
extern _Thread_local pwj_watch *pwj_compile_watch;

/* An interrupt that always says yes. It ends the work on a watch after a tenth of a second. */
extern const pwj_interrupt pwj_time_limit;

/* Lets an inner loop poll without reading the clock. Each iteration does
 *
 *     if (--countdown->left < 0 && countdown->expire(countdown)) stop;
 *
 * Compiled code does so too, and knows the first two fields. */
typedef struct pwj_countdown {
    int64_t left;
    int32_t (*expire)(struct pwj_countdown *countdown); /* polls, and winds `left` up again */
    pwj_watch *watch;
} pwj_countdown;

enum { PWJ_COUNTDOWN_START = 1024 };

int32_t pwj_countdown_expire(pwj_countdown *countdown);

static inline pwj_countdown pwj_countdown_for(pwj_watch *watch) {
    return (pwj_countdown){PWJ_COUNTDOWN_START, pwj_countdown_expire, watch};
}

/* Whether to stop. */
static inline bool pwj_count_down(pwj_countdown *countdown, int64_t steps) {
    return (countdown->left -= steps) < 0 && pwj_countdown_expire(countdown);
}

#endif
