/* A compiler and its code, in a process that is short of stack or of address space. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/jit/fixture.h"
#include "tests/support/reductions.h"
#include "tests/support/stack.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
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

enum { LIVE_VALUES = 9000, LENGTH = 1 << 12 };

/* Gives NULL unless every result is right. */
static void *run_with_live_values(void *kernel) {
    const pwj_view x = TENSOR(PWJ_FLOAT64, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        test_set(&x, i, i);
    if (pwj_kernel_run(kernel, &x, 1, &x, 1, NULL) != PWJ_OK)
        return NULL;
    for (int i = 0; i < LENGTH; i++)
        if (test_get(&x, i) != i * 0.5 * LIVE_VALUES * (LIVE_VALUES + 1))
            return NULL;
    return kernel;
}

/* It cannot be cut into routines, is not optimised, and spills more than the stack holds. */
TestOnCpu(exhaustion, a_kernel_with_thousands_of_live_values_runs_from_a_small_stack) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(x):\n t0 = 0\n");
    for (int i = 1; i <= LIVE_VALUES; i++)
        pwj_buffer_print(&text, " t%d = t%d + x\n", i, i - 1);
    pwj_buffer_print(&text, " return 0");
    for (int i = LIVE_VALUES; i >= 1; i--)
        pwj_buffer_print(&text, " + t%d", i);
    pwj_kernel *kernel;
    ASSERT_OK(pwj_kernel_create(on->context, text.bytes, text.size, &on->options, &kernel));
    cr_expect_not_null(test_on_small_stack(run_with_live_values, kernel));
    pwj_kernel_destroy(kernel);
    pwj_buffer_destroy(&text);
}

/* A sanitizer takes terabytes of address space. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

static void *run_reductions(void *on) {
    for (size_t k = 0; k < TEST_REDUCTION_COUNT; k++) {
        test_expect_reduction(on, test_reductions[k], PWJ_FLOAT64, 700, 200, k % 2);
        test_expect_reduction(on, test_reductions[k], PWJ_FLOAT16, 300, 3, false);
    }
    return NULL;
}

TestOnCpu(exhaustion, reductions_run_on_the_smallest_stack_that_is_promised) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    cr_assert_eq(pthread_create(&thread, &attributes, run_reductions, on), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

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

#ifdef OWNS_LLVM

typedef struct squeeze {
    size_t room;
    bool is_due;
    void *hoard; /* a list of all that the heap had free */
} squeeze;

/* Caps the address space at the module's first allocation, which follows the check for room. */
static void *allocate_and_squeeze(void *user, size_t bytes) {
    squeeze *s = user;
    void *memory = malloc(bytes);
    Dl_info caller;
    if (s->is_due && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "pwjit_llvm")) {
        s->is_due = false;
        const size_t used = address_space();
        setrlimit(RLIMIT_AS, &(struct rlimit){used, RLIM_INFINITY});
        for (void **spare; (spare = malloc(256)); s->hoard = spare)
            *spare = s->hoard;
        setrlimit(RLIMIT_AS, &(struct rlimit){used + s->room, RLIM_INFINITY});
    }
    return memory;
}

static void release(void *user, void *memory) {
    (void)user;
    free(memory);
}

enum { COMPILED, FAILED_IN_LLVM, FAILED_ELSEWHERE, STAYED_BROKEN };

static int run_squeezed(pwj_kernel *kernel) {
    const pwj_view x = test_operand("float32[2]");
    const pwj_status status = pwj_kernel_run(kernel, &x, 1, &x, 1, NULL);
    const bool is_in_llvm = strstr(pwj_error_message(), "inside LLVM");
    setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    if (status == PWJ_OK)
        return COMPILED;
    if (status != PWJ_ERROR_MEMORY || pwj_kernel_run(kernel, &x, 1, &x, 1, NULL) != PWJ_OK ||
        test_get(&x, 0) != 300 * 301)
        return STAYED_BROKEN;
    return is_in_llvm ? FAILED_IN_LLVM : FAILED_ELSEWHERE;
}

TestOnCpu(exhaustion, llvm_compiles_again_after_memory_ran_out_inside_it) {
    squeeze s = {.is_due = true};
    reopen(on, (pwj_context_options){.allocator = {allocate_and_squeeze, release, &s}});
    on->options.backend = "llvm"; /* so that no other takes over */
    pwj_kernel *kernel = long_sum(on, 300);
    int failures_in_llvm = 0;
    for (int status = -1; status != 0; s.room += 2 << 20) {
        if (fork() == 0)
            _exit(run_squeezed(kernel));
        cr_assert(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) != STAYED_BROKEN,
                  "with %zu bytes to spare: %#x", s.room, status);
        failures_in_llvm += WEXITSTATUS(status) == FAILED_IN_LLVM;
    }
    cr_expect_gt(failures_in_llvm, 1);
    pwj_kernel_destroy(kernel);
    test_runner_close(on);
}

#endif
#endif
