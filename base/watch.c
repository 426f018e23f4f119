#include "base/watch.h"

#include "base/error.h"
#include "base/thread.h"

#include <fenv.h>
#include <unistd.h>

/* Asking Python means taking the GIL, which may cost 5 ms beside a busy thread. */
enum { ASKING_NANOSECONDS = 100 * 1000 * 1000 };

_Thread_local pwj_watch *pwj_compile_watch;

static bool always(void *user) {
    (void)user;
    return true;
}

const pwj_interrupt pwj_time_limit = {always, NULL};

static bool may_ask(const pwj_watch *watch) {
    return watch->interrupt && watch->interrupt->poll &&
           (!watch->owner || pthread_equal(watch->owner, pthread_self()));
}

/* A kernel may be half way through, so the callback must not change its floating-point mode. */
static void ask(pwj_watch *watch) {
    const pid_t process = getpid();
    fenv_t environment;
    (void)fegetenv(&environment);
    if (watch->interrupt->poll(watch->interrupt->user))
        watch->has_stopped = true;
    (void)fesetenv(&environment);
    if (watch->owner && getpid() != process)
        watch->has_stopped = watch->is_orphaned = true;
}

pwj_status pwj_watch_poll(pwj_watch *watch) {
    if (!watch)
        return PWJ_OK;
    if (!watch->has_stopped && may_ask(watch) && pwj_nanoseconds() >= watch->due) {
        if (watch->due)
            ask(watch);
        watch->due = pwj_nanoseconds() + ASKING_NANOSECONDS;
    }
    if (!watch->has_stopped)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_INTERRUPTED, "the call was interrupted%s",
                    watch->is_orphaned ? " by a fork, which left its threads behind" : "");
}

int32_t pwj_countdown_expire(pwj_countdown *countdown) {
    countdown->left = PWJ_COUNTDOWN_START;
    return pwj_watch_poll(countdown->watch) != PWJ_OK;
}
