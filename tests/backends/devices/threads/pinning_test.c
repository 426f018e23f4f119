#include "tests/support/support.h"

#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

static int count_threads_on(const cpu_set_t *cpus) {
    glob_t tasks = {0};
    int count = 0;
    cr_assert_eq(glob("/proc/self/task/*", 0, NULL, &tasks), 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        const pid_t thread = (pid_t)strtol(strrchr(tasks.gl_pathv[i], '/') + 1, NULL, 10);
        cpu_set_t allowed;
        count +=
            sched_getaffinity(thread, sizeof allowed, &allowed) == 0 && CPU_EQUAL(&allowed, cpus);
    }
    globfree(&tasks);
    return count;
}

Test(placement, workers_have_the_cpus_of_the_contexts_creator) {
    cpu_set_t all, one;
    if (sched_getaffinity(0, sizeof all, &all) != 0 || CPU_COUNT(&all) < 2)
        cr_skip_test("there is one CPU, or there are too many");
    const pwj_context_options options = {.size = sizeof options, .threads = 2, .cache_dir = ""};
    const pwj_view x = TENSOR(PWJ_FLOAT32, 1 << 22);
    pwj_context *context;
    pwj_kernel *kernel;
    ASSERT_OK(pwj_context_create(&options, &context));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    cr_assert_eq(sched_setaffinity(0, sizeof one, &one), 0);
    const int before = count_threads_on(&all);
    ASSERT_OK(pwj_kernel_create(context, "sin(x)", 6, NULL, &kernel));
    ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL));
    cr_expect_eq(count_threads_on(&all), before + 1);
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
}
