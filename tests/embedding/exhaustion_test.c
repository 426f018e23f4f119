/* A compiler in a process that is short of stack or of address space. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/stack.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A sum of x * 1, x * 2, ..., which is one long chain of instructions. */
static pwj_kernel *long_sum(const test_runner *on, int terms) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_kernel *kernel;
    for (int i = 1; i <= terms; i++)
        pwj_buffer_print(&text, "+ x * %d", i);
    ASSERT_OK(pwj_kernel_create(on->context, text.bytes, text.size, &on->options, &kernel));
    pwj_buffer_destroy(&text);
    return kernel;
}

static void count_bytes(void *total, const void *bytes, size_t count) {
    *(size_t *)total += bytes ? count : 0;
}

static void *emit_ptx(void *kernel) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 4096);
    size_t size = 0;
    pwj_kernel_emit(kernel, &x, 1, NULL, 0, "sm_90", PWJ_FORMAT_OBJECT, count_bytes, &size);
    return size ? kernel : NULL;
}

TestOnCpu(exhaustion, a_long_kernel_compiles_from_a_small_stack) {
    pwj_kernel *kernel = long_sum(on, 1500);
    cr_expect_not_null(test_on_small_stack(emit_ptx, kernel));
    pwj_kernel_destroy(kernel);
}

TestOnCpu(exhaustion, a_kernel_too_long_to_optimize_is_still_right) {
    enum { TERMS = 5400, LENGTH = 19 };
    pwj_kernel *kernel = long_sum(on, TERMS);
    const pwj_view x = TENSOR(PWJ_FLOAT64, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        test_set(&x, i, i);
    ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL));
    for (int i = 0; i < LENGTH; i++)
        cr_expect_eq(test_get(&x, i), i * 0.5 * TERMS * (TERMS + 1));
    pwj_kernel_destroy(kernel);
}

/* A sanitizer takes terabytes of address space. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

static size_t address_space(void) {
    char text[64] = "";
    const int file = open("/proc/self/statm", O_RDONLY);
    cr_assert(file >= 0 && read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtoul(text, NULL, 10) * getpagesize();
}

/* The status of the call, or -1 if the process did not survive it. */
static int run_with_room(pwj_kernel *kernel, size_t bytes) {
    const pwj_view x = TENSOR(PWJ_FLOAT32, 8);
    const size_t cap = address_space() + bytes;
    int status;
    if (fork() == 0) {
        setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap});
        _exit(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL));
    }
    cr_assert_gt(wait(&status), 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TestOnCpu(exhaustion, a_cap_on_memory_is_an_error_wherever_it_falls) {
    pwj_kernel *kernel = long_sum(on, 300);
    size_t room = 0;
    for (int status; (status = run_with_room(kernel, room)) != PWJ_OK; room += 1 << 20)
        cr_assert((status == PWJ_ERROR_MEMORY || status == PWJ_ERROR_COMPILER) && room < 1 << 30,
                  "with %zu bytes to spare: %d", room, status);
    cr_expect_gt(room, 0);
    pwj_kernel_destroy(kernel);
}

#endif
