/* Threads that are held inside the LLVM module, which calls the context's allocator as it works. */
#include "tests/support/support.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pwj_context *context;

/* Is called once, and cleared, when this thread is next inside. */
static _Thread_local void (*when_inside)(void);

static bool is_called_from_llvm(void) {
    void *frames[8];
    Dl_info info;
    for (int i = backtrace(frames, TEST_COUNT(frames)); i--;)
        if (dladdr(frames[i], &info) && strstr(info.dli_fname, "libpwjit_llvm"))
            return true;
    return false;
}

static void *allocate(void *user, size_t bytes) {
    (void)user;
    void (*act)(void) = when_inside;
    if (act && is_called_from_llvm()) {
        when_inside = NULL;
        act();
    }
    return malloc(bytes);
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

/* It asserts nothing, so a forked child or another thread may call it. */
static bool computes(int32_t number) {
    char text[32];
    int32_t x = 3;
    const pwj_view view = {.data = &x, .dtype = PWJ_INT32, .rank = 1, .shape = DIMS(1)};
    pwj_kernel *kernel;
    (void)snprintf(text, sizeof text, "x * x + %d", (int)number);
    const bool ran = pwj_kernel_create(context, text, strlen(text), NULL, &kernel) == PWJ_OK &&
                     pwj_kernel_run(kernel, &view, 1, &view, 1, NULL) == PWJ_OK;
    pwj_kernel_destroy(kernel);
    return ran && x == 9 + number;
}

/* The first compile for a target sets LLVM up, and does so alone. */
static void open_context(void) {
    const pwj_context_options options = {.size = sizeof options,
                                         .allocator = {.allocate = allocate, .release = release},
                                         .cache_dir = test_temporary_folder()};
    unsetenv("PWJIT_BACKEND");
    ASSERT_OK(pwj_context_create(&options, &context));
    cr_assert(computes(-1));
}

static void close_context(void) {
    pwj_context_destroy(context);
}

TestSuite(compiling, .init = open_context, .fini = close_context);

static pthread_barrier_t both_inside;

static void meet(void) {
    pthread_barrier_wait(&both_inside);
}

static void *compile_in_company(void *number) {
    when_inside = meet;
    return computes(*(int32_t *)number) && !when_inside ? number : NULL;
}

Test(compiling, two_kernels_are_inside_llvm_at_once, .timeout = 60) {
    int32_t numbers[] = {1, 2};
    pthread_t other;
    void *result;
    pthread_barrier_init(&both_inside, NULL, 2);
    cr_assert_eq(pthread_create(&other, NULL, compile_in_company, &numbers[0]), 0);
    cr_expect_not_null(compile_in_company(&numbers[1]));
    pthread_join(other, &result);
    cr_expect_not_null(result);
}

enum { FORKS = 12 };

static sem_t may_compile, may_fork;
static int32_t dawdle_microseconds;

static void invite_a_fork(void) {
    sem_post(&may_fork);
    usleep((useconds_t)dawdle_microseconds);
}

/* The shorter it dawdles, the further on in the compile a fork finds it. */
static void *compile_each(void *wrong) {
    for (int32_t number = 0; number < FORKS; number++) {
        sem_wait(&may_compile);
        dawdle_microseconds = (1 << 15) >> number;
        when_inside = invite_a_fork;
        *(int *)wrong += !computes(number);
    }
    return NULL;
}

Test(compiling, each_fork_meanwhile_leaves_a_child_that_compiles, .timeout = 60) {
    pthread_t thread;
    int wrong = 0;
    cr_assert(sem_init(&may_compile, 0, 0) == 0 && sem_init(&may_fork, 0, 0) == 0);
    cr_assert_eq(pthread_create(&thread, NULL, compile_each, &wrong), 0);
    for (int32_t number = 0; number < FORKS; number++) {
        int status;
        sem_post(&may_compile);
        sem_wait(&may_fork);
        if (fork() == 0) {
            alarm(30);
            _exit(computes(number) && computes(FORKS + number) ? 0 : 1);
        }
        cr_assert_gt(wait(&status), 0);
        cr_assert_eq(status, 0, "child %d ended with 0x%x", (int)number, status);
    }
    pthread_join(thread, NULL);
    cr_expect_eq(wrong, 0);
}
