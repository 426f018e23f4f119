/* A caller claims idle workers, offers them its job, and starts on the job itself. When no task is
 * left it withdraws the offers that were not taken up, so a worker that is slow to wake delays
 * nobody, and waits only for those still in a task.
 *
 * Each worker has one word of state, on which both sides spin briefly and then sleep:
 *
 *     IDLE, ASLEEP --caller--> OFFERED --worker--> WORKING, AWAITED --worker--> IDLE
 *                              OFFERED --caller--> IDLE
 *
 * There is no lock for a fork to leave held. A child finds that the workers belong to another
 * process, and starts its own. */
#include "backends/devices/cpu/pool.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    MAX_SHARES = 128, /* any more threads double up */
    /* Long enough to catch the next of a run of calls; short enough to leave the cores to the host
     * library's threads. */
    SPIN_NANOSECONDS = 50000,
    RETRY_NANOSECONDS = 100 * 1000 * 1000, /* after a thread has failed to start */
};

typedef struct share {
    alignas(CACHE_LINE) _Atomic size_t next;
    size_t end;
} share;

typedef struct job {
    void (*task)(void *argument, size_t i);
    void *argument;
    int callers_cpu;
    size_t share_count;
    share shares[MAX_SHARES];
} job;

enum { IDLE, ASLEEP, OFFERED, WORKING, AWAITED, STOPPED };

typedef struct worker {
    _Atomic uint32_t state;
    _Atomic(job *) job; /* set by the caller that has claimed it */
    _Atomic(struct worker *) next;
    size_t number; /* from 1: the caller is 0 */
    pthread_t thread;
    char apart[CACHE_LINE]; /* keeps the next allocation off this cache line */
} worker;

/* The workers of one process. The list only grows. */
typedef struct workers {
    pid_t process;
    _Atomic(worker *) first;
    _Atomic size_t count;
    atomic_bool is_growing;
    int64_t retry_time; /* 0 until a thread fails to start; guarded by `is_growing` */
    struct workers *inherited;
} workers;

struct pwj_pool {
    const pwj_allocator *allocator;
    const pwj_log_sink *log;
    const pwj_affinity *affinity; /* may be NULL */
    _Atomic(workers *) workers;
};

/* ---- Waiting --------------------------------------------------------------------------------- */

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool changes_soon(const worker *w, uint32_t state) {
    int64_t deadline = 0;
    for (;;) {
        for (int i = 0; i < 32; i++) {
            if (atomic_load(&w->state) != state)
                return true;
            relax();
        }
        const int64_t now = pwj_nanoseconds();
        if (deadline == 0)
            deadline = now + SPIN_NANOSECONDS;
        else if (now > deadline)
            return false;
    }
}

static bool change(worker *w, uint32_t from, uint32_t to) {
    return atomic_compare_exchange_strong(&w->state, &from, to);
}

/* The states ASLEEP and AWAITED tell the other side to wake us. */
static void wait_for_offer(worker *w) {
    if (changes_soon(w, IDLE) || !change(w, IDLE, ASLEEP))
        return;
    while (atomic_load(&w->state) == ASLEEP)
        (void)syscall(SYS_futex, &w->state, FUTEX_WAIT_PRIVATE, ASLEEP, NULL, NULL, 0);
}

/* Polls the watch while it waits. Returns false in a child that a poll forked, since the worker
 * does not exist there. */
static bool wait_for_worker(worker *w, pwj_watch *watch) {
    if (changes_soon(w, WORKING) || !change(w, WORKING, AWAITED))
        return true;
    while (atomic_load(&w->state) == AWAITED) {
        if (pwj_watch_poll(watch) != PWJ_OK && watch->is_orphaned)
            return false;
        (void)syscall(SYS_futex, &w->state, FUTEX_WAIT_PRIVATE, AWAITED,
                      &(struct timespec){.tv_nsec = PWJ_POLL_NANOSECONDS}, NULL, 0);
    }
    return true;
}

static void announce(worker *w, uint32_t state) {
    const uint32_t before = atomic_exchange(&w->state, state);
    if (before == ASLEEP || before == AWAITED)
        (void)syscall(SYS_futex, &w->state, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

/* ---- Working --------------------------------------------------------------------------------- */

static void work(job *j, size_t first_share) {
    for (size_t k = 0; k < j->share_count; k++) {
        share *s = &j->shares[(first_share + k) % j->share_count];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            const size_t i = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed);
            if (i < s->end)
                j->task(j->argument, i);
        }
    }
}

/* Linux often wakes a thread on its waker's CPU although another is idle, above all in a virtual
 * machine, and leaves the two there for longer than a call takes. Removing that CPU from the
 * thread's affinity for a moment moves it at once, and later wakes find it where it went. */
static void leave_cpu(int callers_cpu) {
    cpu_set_t allowed;
    if (callers_cpu < 0 || sched_getcpu() != callers_cpu ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(callers_cpu, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        (void)sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *serve(void *argument) {
    worker *w = argument;
    while (atomic_load(&w->state) != STOPPED) {
        if (change(w, OFFERED, WORKING)) {
            job *j = atomic_load(&w->job);
            leave_cpu(j->callers_cpu);
            work(j, w->number);
            announce(w, IDLE);
        }
        wait_for_offer(w);
    }
    return NULL;
}

/* ---- Starting workers ------------------------------------------------------------------------ */

static worker *start_worker(const pwj_pool *pool, size_t number) {
    worker *w = pwj_allocate_zeroed(pool->allocator, sizeof *w);
    if (!w)
        return NULL;
    w->number = number;
    if (pwj_thread_start(&w->thread, 0, serve, w) != PWJ_OK) {
        pwj_release(pool->allocator, w);
        return NULL;
    }
    (void)pthread_setname_np(w->thread, "pwjit");
    if (pool->affinity) /* it fails if none of those CPUs is left to us */
        (void)pthread_setaffinity_np(w->thread, sizeof *pool->affinity,
                                     (const cpu_set_t *)pool->affinity);
    return w;
}

static bool grow(const pwj_pool *pool, workers *c, size_t wanted) {
    _Atomic(worker *) *link = &c->first;
    for (size_t number = 1; number <= wanted; number++) {
        if (!atomic_load(link)) {
            worker *w = start_worker(pool, number);
            if (!w)
                return false;
            atomic_store(link, w);
            atomic_store(&c->count, number);
        }
        link = &atomic_load(link)->next;
    }
    return true;
}

static void start_workers(const pwj_pool *pool, workers *c, size_t wanted) {
    if (atomic_load(&c->count) >= wanted || atomic_exchange(&c->is_growing, true))
        return;
    if (pwj_nanoseconds() >= c->retry_time && !grow(pool, c, wanted)) {
        if (c->retry_time == 0)
            pwj_log(pool->log, PWJ_LOG_WARNING, "cannot start another thread; going on with %zu",
                    atomic_load(&c->count) + 1);
        c->retry_time = pwj_nanoseconds() + RETRY_NANOSECONDS;
    }
    atomic_store(&c->is_growing, false);
}

/* Returns NULL if there is no memory for the list. */
static workers *workers_of_this_process(pwj_pool *pool) {
    const pid_t process = getpid();
    workers *current = atomic_load(&pool->workers);
    if (current && current->process == process)
        return current;
    workers *fresh = pwj_allocate_zeroed(pool->allocator, sizeof *fresh);
    if (!fresh)
        return NULL;
    fresh->process = process;
    fresh->inherited = current;
    if (atomic_compare_exchange_strong(&pool->workers, &current, fresh))
        return fresh;
    pwj_release(pool->allocator, fresh);
    return current;
}

/* ---- Running --------------------------------------------------------------------------------- */

static void divide(job *j, size_t count, size_t threads) {
    j->share_count = threads < MAX_SHARES ? threads : MAX_SHARES;
    size_t start = 0;
    for (size_t k = 0; k < j->share_count; k++) {
        atomic_init(&j->shares[k].next, start);
        start += count / j->share_count + (k < count % j->share_count);
        j->shares[k].end = start;
    }
}

/* Only the first `threads` - 1 workers are asked, so many callers do not multiply the threads. */
static void offer(const workers *c, job *j, size_t threads) {
    for (worker *w = atomic_load(&c->first); w && w->number < threads; w = atomic_load(&w->next)) {
        job *none = NULL;
        if (atomic_compare_exchange_strong(&w->job, &none, j))
            announce(w, OFFERED);
    }
}

static void recall(const workers *c, const job *j, size_t threads, pwj_watch *watch) {
    for (worker *w = atomic_load(&c->first); w && w->number < threads; w = atomic_load(&w->next)) {
        if (atomic_load(&w->job) != j)
            continue;
        if (!change(w, OFFERED, IDLE) && !wait_for_worker(w, watch))
            return;
        atomic_store(&w->job, NULL);
    }
}

void pwj_pool_run(pwj_pool *pool, int32_t threads, size_t count,
                  void (*task)(void *argument, size_t i), void *argument, pwj_watch *watch) {
    workers *c = threads > 1 && count > 1 ? workers_of_this_process(pool) : NULL;
    if (!c) {
        for (size_t i = 0; i < count; i++)
            task(argument, i);
        return;
    }
    const size_t used = count < (size_t)threads ? count : (size_t)threads;
    job j; /* not zeroed: most of its shares are never touched */
    j.task = task;
    j.argument = argument;
    j.callers_cpu = sched_getcpu();
    divide(&j, count, used);
    /* The job is on this stack, and the host's allocator or log may be a cancellation point. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pwj_watch_share(watch);
    start_workers(pool, c, used - 1);
    offer(c, &j, used);
    work(&j, 0);
    recall(c, &j, used, watch);
    pthread_setcancelstate(cancel_state, NULL);
}

pwj_status pwj_pool_create(const pwj_allocator *allocator, const pwj_log_sink *log,
                           pwj_pool **pool) {
    *pool = pwj_allocate_zeroed(allocator, sizeof **pool);
    if (!*pool)
        return PWJ_ERROR_MEMORY;
    (*pool)->allocator = allocator;
    (*pool)->log = log;
    return PWJ_OK;
}

void pwj_pool_set_affinity(pwj_pool *pool, const pwj_affinity *affinity) {
    pool->affinity = affinity;
}

static void stop_workers(const pwj_pool *pool, workers *c) {
    const bool has_threads = c->process == getpid();
    worker *next = NULL;
    for (worker *w = atomic_load(&c->first); w; w = next) {
        next = atomic_load(&w->next);
        if (has_threads) {
            announce(w, STOPPED);
            (void)pthread_join(w->thread, NULL);
        }
        pwj_release(pool->allocator, w);
    }
    pwj_release(pool->allocator, c);
}

void pwj_pool_destroy(pwj_pool *pool) {
    if (!pool)
        return;
    int cancel_state; /* joining is a cancellation point */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    workers *inherited = NULL;
    for (workers *c = atomic_load(&pool->workers); c; c = inherited) {
        inherited = c->inherited;
        stop_workers(pool, c);
    }
    pwj_release(pool->allocator, pool);
    pthread_setcancelstate(cancel_state, NULL);
}
