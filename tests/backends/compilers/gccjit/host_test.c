/* What a compile by libgccjit does to the process that asks for it: nothing. */
#include "tests/support/support.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(host, .init = test_need_gccjit);

/* Compiles a kernel of its own for each `addend`, and checks it. It asserts nothing, so that any
 * thread or child may call it. */
static bool compiles_and_adds(int addend) {
    const pwj_context_options no_disk = {.size = sizeof no_disk, .cache_dir = ""};
    const pwj_kernel_options options = {.size = sizeof options, .backend = "gccjit"};
    char text[32];
    snprintf(text, sizeof text, "x + %d", addend);
    int32_t x[] = {1, 2, 3};
    const pwj_view view = {.data = x, .dtype = PWJ_INT32, .rank = 1, .shape = &(int64_t){3}};
    pwj_context *context = NULL;
    pwj_kernel *kernel = NULL;
    const bool ran = pwj_context_create(&no_disk, &context) == PWJ_OK &&
                     pwj_kernel_create(context, text, strlen(text), &options, &kernel) == PWJ_OK &&
                     pwj_kernel_run(kernel, &view, 1, &view, 1, NULL) == PWJ_OK;
    pwj_kernel_destroy(kernel);
    pwj_context_destroy(context);
    return ran && x[0] == 1 + addend && x[2] == 3 + addend;
}

static int lowest_free_descriptor(void) {
    const int descriptor = dup(STDERR_FILENO);
    close(descriptor);
    return descriptor;
}

Test(host, is_left_with_no_gcc_no_child_and_no_descriptor) {
    const int before = lowest_free_descriptor();
    cr_assert(compiles_and_adds(1), "%s", pwj_error_message());
    cr_expect_null(dlopen("libgccjit.so.0", RTLD_NOW | RTLD_NOLOAD));
    cr_expect(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    cr_expect_eq(lowest_free_descriptor(), before);
}

Test(host, may_ignore_its_children_and_block_every_signal) {
    sigset_t all, before;
    sigfillset(&all);
    cr_assert_neq(signal(SIGCHLD, SIG_IGN), SIG_ERR);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    cr_expect(compiles_and_adds(1), "%s", pwj_error_message());
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *compile_on_thread(void *addend) {
    return compiles_and_adds(*(int *)addend) ? addend : NULL;
}

/* The child has no standard streams, as a daemon may not. */
Test(host, compiles_on_several_threads_and_in_a_child_forked_meanwhile) {
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("the child would hang if another thread were inside ASan's allocator at the fork");
#endif
    int addends[] = {1, 2, 3};
    pthread_t threads[TEST_COUNT(addends)];
    for (size_t i = 0; i < TEST_COUNT(addends); i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, compile_on_thread, &addends[i]), 0);
    const pid_t child = fork();
    if (child == 0) {
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            close(stream);
        _exit(!compiles_and_adds(4));
    }
    int status = -1;
    cr_expect(waitpid(child, &status, 0) == child && status == 0);
    for (size_t i = 0; i < TEST_COUNT(addends); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        cr_expect_not_null(result);
    }
}
