/* A host that interrupts work which would otherwise take seconds, or never end. */
#include "base/buffer.h"
#include "base/memory.h"
#include "cache/ledger.h"
#include "tests/jit/fixture.h"
#include "tests/support/reductions.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_t caller;
static int polls;

static bool say_yes(void *user) {
    (void)user;
    cr_expect(pthread_equal(pthread_self(), caller));
    polls++;
    return true;
}

static void watch(test_runner *on, bool (*poll)(void *user), pwj_context_options options) {
    caller = pthread_self();
    options.interrupt = (pwj_interrupt){poll, on};
    reopen(on, options);
}

static void expect_usable(test_runner *on) {
    EXPECT_VALUES(on, "x + 1", "int32[1, 2]", "int32[2, 3]");
}

/* ---- Compiles -------------------------------------------------------------------------------- */

/* It takes either compiler seconds. */
static pwj_kernel *long_kernel(const test_runner *on) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(x):\n");
    for (int i = 1; i <= 2000; i++)
        pwj_buffer_print(&text, " x = x * x %% 251 + %d\n", i);
    pwj_buffer_print(&text, " return x\n");
    pwj_kernel *kernel = make_kernel(on, text.bytes);
    pwj_buffer_destroy(&text);
    return kernel;
}

static void interrupt_a_compile(test_runner *on) {
    const pwj_view x = test_operand("int32[1]");
    watch(on, say_yes, (pwj_context_options){0});
    pwj_kernel *kernel = long_kernel(on);
    EXPECT_FAILURE(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL), PWJ_ERROR_INTERRUPTED,
                   "interrupted");
    cr_expect_eq(stats_of(on).compiles, 0);
    pwj_kernel_destroy(kernel);
    reopen(on, (pwj_context_options){0});
    expect_usable(on);

    /* A fork waits for the abandoned compile, so the child finds no lock held. */
    int status;
    if (fork() == 0)
        _exit(test_run(on, "x * 3", VIEWS(x), VIEWS(x)) != PWJ_OK || test_get(&x, 0) != 3);
    cr_assert(wait(&status) > 0 && status == 0);
}

TestOnCpu(interrupt, an_abandoned_compile_outlives_its_context) {
    interrupt_a_compile(on);
}

static bool say_no(void *user) {
    (void)user;
    return false;
}

/* A context that can be interrupted compiles all but the shortest programs on another thread. */
TestEachDevice(interrupt, a_reduction_compiles_in_the_background) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(x, w):\n");
    for (int i = 1; i <= 300; i++)
        pwj_buffer_print(&text, " x = x * w / 2 + %d\n", i);
    pwj_buffer_print(&text, " return x / sum(x, 1, True), sum(x, 0)\n");
    watch(on, say_no, (pwj_context_options){0});
    test_expect_reduction(on, text.bytes, PWJ_FLOAT32, 5, 70, false);
    pwj_buffer_destroy(&text);
}

TestOnCpu(interrupt, gcc_is_abandoned_too) {
    test_need_gccjit();
    on->options.backend = "gccjit";
    interrupt_a_compile(on);
}

static int ledger;

/* Claims every key in the folder, as a process that is compiling does one. */
static void claim_all_keys(const char *folder) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/" PWJ_LEDGER_NAME, folder);
    ledger = open(path, O_RDWR | O_CREAT, 0600);
    struct flock keys = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 1};
    cr_assert_eq(fcntl(ledger, F_OFD_SETLK, &keys), 0);
}

static pwj_kernel *awaited;

static pwj_status run_awaited(void) {
    const pwj_view x = test_operand("int32[5]");
    const pwj_status status = pwj_kernel_run(awaited, &x, 1, &x, 1, NULL);
    cr_expect_eq(test_get(&x, 0), status == PWJ_OK ? 25 : 5);
    return status;
}

static void await_code(test_runner *on, bool (*poll)(void *user)) {
    const char *folder = test_temporary_folder();
    pwj_outputs outputs = {.size = sizeof outputs};
    watch(on, poll, (pwj_context_options){.cache_dir = folder});
    awaited = make_kernel(on, "x * x");
    ASSERT_OK(pwj_kernel_infer(awaited, VIEWS(test_operand("int32[5]")), &outputs));
    claim_all_keys(folder);
}

static bool say_yes_once(void *user) {
    return polls == 0 && say_yes(user);
}

TestOnCpu(interrupt, a_wait_for_another_process_ends) {
    await_code(on, say_yes_once);
    cr_expect_eq(run_awaited(), PWJ_ERROR_INTERRUPTED);
    close(ledger);
    cr_expect_eq(run_awaited(), PWJ_OK);
    pwj_kernel_destroy(awaited);
}

static bool release_and_call(void *user) {
    (void)user;
    if (polls++ == 0) {
        close(ledger);
        cr_expect_eq(run_awaited(), PWJ_OK);
    }
    return false;
}

TestOnCpu(interrupt, the_callback_may_call_the_kernel_that_is_awaited) {
    await_code(on, release_and_call);
    cr_expect_eq(run_awaited(), PWJ_OK);
    cr_expect_gt(polls, 0);
    cr_expect_eq(stats_of(on).compiles, 1);
    pwj_kernel_destroy(awaited);
}

/* ---- Kernels --------------------------------------------------------------------------------- */

static const char endless[] = "def f(x):\n"
                              " while x != 0: x = int64(x) * 5 | 1\n"
                              " return x";

/* Its loops are short, and it has too many of them. */
static const char nested[] = "def f(x):\n"
                             " for i in range(1000):\n"
                             "  for j in range(1000):\n"
                             "   for k in range(1000):\n"
                             "    for l in range(1000): x = x * x + l\n"
                             " return x";

/* Code that is unlikely goes into a routine. */
static const char in_a_routine[] = "def g(x):\n"
                                   " while x != 0: x = x * 5 | 1\n"
                                   " return x\n"
                                   "def f(x):\n"
                                   " if unlikely(x > 0): x = g(x)\n"
                                   " return x";

static bool is_armed;

static bool say_yes_if_armed(void *user) {
    return is_armed && say_yes(user);
}

static void expect_interrupted(test_runner *on, const char *text, pwj_view x) {
    pwj_view y = TENSOR(PWJ_INT64, x.rank ? x.shape[0] : 1);
    y.rank = x.rank;
    pwj_kernel *kernel = make_kernel(on, text);
    pwj_call *call;
    is_armed = false;
    ASSERT_OK(pwj_call_prepare(kernel, &x, 1, &y, 1, NULL, &call));
    is_armed = true;
    polls = 0;
    EXPECT_FAILURE(pwj_kernel_run(kernel, &x, 1, &y, 1, NULL), PWJ_ERROR_INTERRUPTED, "interrupt");
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){x.data, y.data}, NULL), PWJ_ERROR_INTERRUPTED,
                   "interrupted");
    cr_expect_eq(polls, 2);
    is_armed = false;
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

static void interrupt_loops(test_runner *on) {
    watch(on, say_yes_if_armed, (pwj_context_options){.threads = 3});
    on->options.max_iterations = INT64_MAX;
    expect_interrupted(on, endless, counting(PWJ_INT64, 2));
    expect_interrupted(on, endless, counting(PWJ_INT64, 1 << 18));
    expect_interrupted(on, endless, test_operand("7"));
    expect_interrupted(on, nested, counting(PWJ_INT64, 64));
    expect_interrupted(on, in_a_routine, counting(PWJ_INT64, 64));
    expect_usable(on);
}

TestOnCpu(interrupt, compiled_loops_end) {
    interrupt_loops(on);
}

TestOnCpu(interrupt, loops_that_gcc_compiled_end) {
    test_need_gccjit();
    on->options.backend = "gccjit";
    interrupt_loops(on);
}

TestOnInterpreter(interrupt, interpreted_loops_end) {
    interrupt_loops(on);
}

/* Only the last element loops, so the caller is likely to be waiting for a worker. */
TestOnCpu(interrupt, a_caller_polls_while_it_waits_for_workers) {
    watch(on, say_yes_if_armed, (pwj_context_options){.threads = 2});
    on->options.max_iterations = INT64_MAX;
    const pwj_view x = TENSOR(PWJ_INT64, 1 << 20);
    memset(x.data, 0, sizeof(int64_t) << 20);
    test_set(&x, 1 << 19, 1);
    expect_interrupted(on, endless, x);
}

static void run_in_turn(void *user, size_t count, void (*task)(void *, size_t), void *argument) {
    (void)user;
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

TestOnCpu(interrupt, tasks_on_the_hosts_pool_end) {
    watch(on, say_yes_if_armed, (pwj_context_options){.threads = 4, .thread_pool = {run_in_turn}});
    on->options.max_iterations = INT64_MAX;
    expect_interrupted(on, endless, counting(PWJ_INT64, 1 << 18));
}

/* A thousand sines of each of four million elements, with no loop to count. */
static void interrupt_a_large_tensor(test_runner *on) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(n):\n x = float64(n)\n");
    for (int i = 0; i < 1000; i++)
        pwj_buffer_print(&text, " x = sin(x)\n");
    pwj_buffer_print(&text, " return int64(x)\n");
    watch(on, say_yes_if_armed, (pwj_context_options){.threads = 2});
    expect_interrupted(on, text.bytes, counting(PWJ_INT64, 1 << 22));
    pwj_buffer_destroy(&text);
}

TestOnCpu(interrupt, a_large_tensor_ends) {
    interrupt_a_large_tensor(on);
}

TestOnInterpreter(interrupt, a_large_interpreted_tensor_ends) {
    interrupt_a_large_tensor(on);
}

static void expect_reduction_interrupted(test_runner *on, const char *text, pwj_view x,
                                         pwj_view y) {
    pwj_kernel *kernel = make_kernel(on, text);
    pwj_call *call;
    is_armed = false;
    ASSERT_OK(pwj_call_prepare(kernel, &x, 1, &y, 1, NULL, &call));
    is_armed = true;
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){x.data, y.data}, NULL), PWJ_ERROR_INTERRUPTED,
                   "interrupted");
    is_armed = false;
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

/* The views repeat a few elements 2^40 times over: as one row, as a few, and down columns. */
static void interrupt_reductions(test_runner *on) {
    const int64_t many = INT64_C(1) << 40;
    const pwj_view few = counting(PWJ_FLOAT32, 64), y = TENSOR(PWJ_FLOAT32, 64);
    on->options.max_iterations = INT64_MAX;
    for (int32_t threads = 1; threads <= 3; threads += 2) {
        watch(on, say_yes_if_armed, (pwj_context_options){.threads = threads});
        expect_reduction_interrupted(on, "sum(sin(x), 0, True)", SLICE(few, 1, (many), (0)),
                                     SLICE(y, 0, (1), (1)));
        expect_reduction_interrupted(on, "sum(softmax(x, 1), 1)", SLICE(few, 0, (64, many), (1, 0)),
                                     y);
        expect_reduction_interrupted(on, "sum(sin(x), 0)", SLICE(few, 0, (many, 64), (0, 1)), y);
        expect_reduction_interrupted(on,
                                     "def g(x):\n while x != 0: x = x * 5 | 1\n return x\n"
                                     "def f(x):\n return sum(g(int64(x)), 0, True)",
                                     few, SLICE(y, 0, (1), (1)));
    }
    expect_usable(on);
}

TestOnCpu(interrupt, a_reduction_ends) {
    interrupt_reductions(on);
}

TestOnInterpreter(interrupt, an_interpreted_reduction_ends) {
    interrupt_reductions(on);
}

static bool fork_once(void *user) {
    (void)user;
    int status;
    if (polls++ == 0 && fork() == 0)
        return false;
    cr_expect(wait(&status) > 0 && status == 0);
    return true;
}

TestOnCpu(interrupt, a_child_forked_by_the_callback_waits_for_no_thread) {
    const pid_t parent = getpid();
    const pwj_view x = counting(PWJ_INT64, 1 << 18);
    on->options.max_iterations = INT64_MAX;
    watch(on, fork_once, (pwj_context_options){.threads = 3});
    const pwj_status status = test_run(on, endless, VIEWS(x), VIEWS(x));
    if (getpid() != parent)
        _exit(status != PWJ_ERROR_INTERRUPTED);
    cr_expect_eq(status, PWJ_ERROR_INTERRUPTED);
}
