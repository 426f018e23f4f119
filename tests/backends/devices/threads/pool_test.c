#include "backends/devices/cpu/pool.h"
#include "base/memory.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TASKS = 257 };

static atomic_int warnings;

static void count_warning(void *user, pwj_log_level level, const char *line) {
    (void)user;
    warnings += level == PWJ_LOG_WARNING && strstr(line, "cannot start") != NULL;
}

static const pwj_log_sink sink = {.write = count_warning};
static pwj_pool *pool;

static void create_pool(void) {
    cr_assert_eq(pwj_pool_create(&pwj_system_allocator, &sink, &pool), PWJ_OK);
}

static void destroy_pool(void) {
    pwj_pool_destroy(pool);
}

TestSuite(pool, .init = create_pool, .fini = destroy_pool);

static void tick(void *counts, size_t i) {
    ((int *)counts)[i]++;
}

static bool runs_each_once(int32_t threads, size_t count) {
    int counts[TASKS] = {0};
    pwj_pool_run(pool, threads, count, tick, counts, NULL);
    for (size_t i = 0; i < TASKS; i++)
        if (counts[i] != (i < count))
            return false;
    return true;
}

/* Tasks that return only once they are all running at once, each on a thread of its own. */
typedef struct meeting {
    int expected;
    atomic_int arrived;
    atomic_int deaf_to_interrupts;
    atomic_int deaf_to_faults;
    atomic_int allowed_cpus;
} meeting;

static void meet(void *argument, size_t i) {
    (void)i;
    meeting *m = argument;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    m->deaf_to_interrupts += sigismember(&blocked, SIGINT);
    m->deaf_to_faults += sigismember(&blocked, SIGSEGV);
    pwj_affinity affinity;
    pwj_affinity_read(&affinity);
    m->allowed_cpus += CPU_COUNT_S(sizeof affinity, (cpu_set_t *)&affinity);
    m->arrived++;
    while (m->arrived < m->expected)
        usleep(200);
}

static void hold(meeting *m) {
    pwj_pool_run(pool, m->expected, (size_t)m->expected, meet, m, NULL);
}

Test(pool, every_task_runs_once) {
    static const int32_t threads[] = {1, 2, 3, 7, 200};
    static const size_t counts[] = {0, 1, 2, 5, 64, TASKS};
    for (size_t t = 0; t < PWJ_COUNT(threads); t++)
        for (size_t c = 0; c < PWJ_COUNT(counts); c++)
            cr_assert(runs_each_once(threads[t], counts[c]), "%d, %zu", threads[t], counts[c]);
}

Test(pool, sleeping_workers_wake_and_block_the_hosts_signals) {
    for (int round = 0; round < 3; round++) {
        meeting m = {.expected = 4};
        hold(&m);
        cr_assert_eq(m.deaf_to_interrupts, 3);
        cr_assert_eq(m.deaf_to_faults, 0);
        usleep(2000);
    }
}

static void note_thread(void *threads, size_t i) {
    ((pid_t *)threads)[i] = gettid();
    sched_yield();
}

Test(pool, no_more_threads_work_than_were_asked_for) {
    hold(&(meeting){.expected = 6});
    pid_t threads[TASKS];
    pwj_pool_run(pool, 2, TASKS, note_thread, threads, NULL);
    pid_t helper = 0;
    for (size_t i = 0; i < TASKS; i++) {
        if (threads[i] != gettid() && !helper)
            helper = threads[i];
        cr_assert(threads[i] == gettid() || threads[i] == helper);
    }
}

static void *call_often(void *failures) {
    for (int round = 0; round < 1000; round++)
        *(atomic_int *)failures += !runs_each_once(1 + round % 3, TASKS);
    return NULL;
}

Test(pool, several_callers_share_it) {
    atomic_int failures = 0;
    pthread_t callers[6];
    for (size_t i = 0; i < PWJ_COUNT(callers); i++)
        cr_assert_eq(pthread_create(&callers[i], NULL, call_often, &failures), 0);
    for (size_t i = 0; i < PWJ_COUNT(callers); i++)
        pthread_join(callers[i], NULL);
    cr_assert_eq(failures, 0);
}

Test(pool, a_forked_child_gets_workers_of_its_own) {
    hold(&(meeting){.expected = 3});
    const pid_t child = fork();
    if (child == 0) {
        alarm(100);
        hold(&(meeting){.expected = 3});
        const bool right = runs_each_once(3, TASKS);
        pwj_pool_destroy(pool);
        _exit(right ? 0 : 1);
    }
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    hold(&(meeting){.expected = 3});
}

static void set_default_stack(size_t bytes) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cr_assert_eq(pthread_attr_setstacksize(&attributes, bytes), 0);
    cr_assert_eq(pthread_setattr_default_np(&attributes), 0);
    pthread_attr_destroy(&attributes);
}

/* Each time for longer than the pool leaves between tries. */
Test(pool, a_thread_that_cannot_start_is_survived_logged_once_and_tried_again, .timeout = 60) {
    set_default_stack((size_t)1 << 60);
    for (int round = 0; round < 2; round++) {
        cr_assert(runs_each_once(4, TASKS));
        usleep(110 * 1000);
    }
    cr_assert_eq(warnings, 1);
    set_default_stack(8 << 20);
    hold(&(meeting){.expected = 4});
}

Test(pool, workers_run_where_they_were_placed_whoever_starts_them) {
    static pwj_affinity all;
    pwj_affinity_read(&all);
    const int cpus = CPU_COUNT_S(sizeof all, (cpu_set_t *)&all);
    if (cpus < 2)
        cr_skip_test("there is one CPU");
    pwj_pool_set_affinity(pool, &all);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    meeting m = {.expected = 3};
    hold(&m);
    cr_assert_eq(m.allowed_cpus, 1 + 2 * cpus);
}
