/* A workload's first call in a new process, from its text to its result on a small tensor: once
 * with an empty disk cache, which includes loading the compiler, and once from that cache. The
 * device is open before the clock starts.
 *
 *     bench_first_call EMPTY_FOLDER [DEVICE] */
#include "bench/trial.h"

#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ELEMENTS = 1 << 12 };

static double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

/* Some workloads have a least size, so the time of a second call is taken off. */
static bool time_first_call(trial *t, bool from_disk) {
    pwj_kernel *kernel;
    const double start = milliseconds();
    if (!trial_create_kernel(t, PWJ_MATH_PRECISE, &kernel) || !trial_run(t, kernel, 1))
        return false;
    const double first = milliseconds();
    pwj_stats stats = {.size = sizeof stats};
    if (!trial_run(t, kernel, 1))
        return false;
    printf(" %9.2f ms", first - start - (milliseconds() - first));
    if (!trial_succeeded(t, pwj_context_stats(t->context, &stats)))
        return false;
    if (stats.disk_hits == from_disk)
        return trial_check(t, PWJ_MATH_PRECISE);
    (void)snprintf(t->problem, sizeof t->problem, "the folder was not empty, or cannot be used");
    return false;
}

static bool run_in_new_process(const workload *w, const char *folder, const char *device,
                               bool from_disk) {
    (void)fflush(stdout);
    const pid_t child = fork();
    if (child != 0) {
        int status;
        return child > 0 && waitpid(child, &status, 0) == child && status == 0;
    }
    const pwj_context_options options = {.size = sizeof options, .cache_dir = folder, .threads = 1};
    trial t = {.workload = w};
    const bool done = trial_succeeded(&t, pwj_context_create(&options, &t.context)) &&
                      trial_succeeded(&t, pwj_device_find(t.context, device, &t.device)) &&
                      trial_open(&t, ELEMENTS) && trial_spoil_outputs(&t) &&
                      time_first_call(&t, from_disk);
    (void)fflush(stdout);
    if (!done)
        (void)fprintf(stderr, "\n%s: %s\n", w->name, t.problem);
    _exit(!done);
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        (void)fputs("usage: bench_first_call EMPTY_FOLDER [DEVICE]\n", stderr);
        return 2;
    }
    const char *device = argc == 3 ? argv[2] : "cpu";
    printf("%-14s %12s %12s\n", "workload", "compiled", "from disk");
    for (const workload *w = workloads; w < workloads + WORKLOAD_COUNT; w++) {
        printf("%-14s", w->name);
        if (!run_in_new_process(w, argv[1], device, false) ||
            !run_in_new_process(w, argv[1], device, true))
            return 1;
        printf("\n");
    }
    return 0;
}
