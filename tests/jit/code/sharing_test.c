/* Code shared among contexts, processes and threads. */
#include "backends/devices/runner.h"
#include "jit/context.h"
#include "tests/jit/fixture.h"

#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes the place of the build's own in this program, so that a test can pose as another build. */
char build_identity[] __asm__("pwj_build_identity") = "this build";

static const char text[] = "x * (s + 1)";

/* It asserts nothing, so a forked child or another thread may call it. */
static bool computes(pwj_kernel *kernel, pwj_dtype dtype, double s) {
    char x[3 * sizeof(double)];
    const pwj_view view = {x, dtype, 1, DIMS(3), NULL, {0}, 0};
    const pwj_view scalar = {.data = &s, .dtype = PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK};
    for (size_t i = 0; i < 3; i++)
        test_store(dtype, x + i * test_dtype_size(dtype), (double)i);
    return pwj_kernel_run(kernel, VIEWS(view, scalar), &view, 1, NULL) == PWJ_OK &&
           test_load(dtype, x + 2 * test_dtype_size(dtype)) == 2 * (s + 1);
}

static bool makes_and_computes(pwj_context *context, const char *source) {
    pwj_kernel *kernel;
    const bool right =
        pwj_kernel_create(context, source, strlen(source), NULL, &kernel) == PWJ_OK &&
        computes(kernel, PWJ_FLOAT32, 4);
    pwj_kernel_destroy(kernel);
    return right;
}

/* ---- Processes ------------------------------------------------------------------------------- */

/* A child's exit status. */
enum { RIGHT = 1, COMPILED = 2, READ = 4, TYPED = 8, HAS_LLVM = 16, HAS_CUDA = 32 };

static void note_typing(void *outcome, pwj_log_level level, const char *line) {
    (void)level;
    *(int *)outcome |= strstr(line, "typing") ? TYPED : 0;
}

static int note_library(struct dl_phdr_info *library, size_t size, void *outcome) {
    (void)size;
    *(int *)outcome |= strstr(library->dlpi_name, "pwjit_llvm") ? HAS_LLVM : 0;
    *(int *)outcome |= strstr(library->dlpi_name, "libcuda") ? HAS_CUDA : 0;
    return 0;
}

static void start_process(const char *folder) {
    if (fork() != 0)
        return;
    int outcome = 0;
    const pwj_context_options options = {
        .size = sizeof options, .cache_dir = folder, .log = {note_typing, &outcome}};
    pwj_context *context;
    pwj_stats stats = {.size = sizeof stats};
    if (pwj_context_create(&options, &context) == PWJ_OK && makes_and_computes(context, text) &&
        pwj_context_stats(context, &stats) == PWJ_OK)
        outcome |= RIGHT | (stats.compiles ? COMPILED : 0) | (stats.disk_hits ? READ : 0);
    dl_iterate_phdr(note_library, &outcome);
    _exit(outcome);
}

static int next_outcome(void) {
    int status;
    cr_assert(wait(&status) > 0 && WIFEXITED(status));
    return WEXITSTATUS(status);
}

Test(processes, a_second_one_neither_types_nor_compiles_nor_loads_llvm) {
    const char *folder = test_temporary_folder();
    start_process(folder);
    cr_expect_eq(next_outcome(), RIGHT | TYPED | COMPILED | HAS_LLVM);
    start_process(folder);
    cr_expect_eq(next_outcome(), RIGHT | READ);
}

Test(processes, sixteen_at_once_compile_once) {
    const char *folder = test_temporary_folder();
    int compiles = 0;
    for (int i = 0; i < 16; i++)
        start_process(folder);
    for (int i = 0; i < 16; i++) {
        const int outcome = next_outcome();
        cr_expect(outcome & RIGHT);
        compiles += (outcome & COMPILED) != 0;
    }
    cr_expect_eq(compiles, 1);
}

/* ---- Contexts -------------------------------------------------------------------------------- */

/* Runs the kernel in the runner's context, and says whether that took a compile. */
static bool compiles(test_runner *on) {
    const uint64_t before = stats_of(on).compiles;
    EXPECT_VALUES(on, text, "float32[1, 2] 4.0", "float32[5, 10]");
    return stats_of(on).compiles > before;
}

static pwj_open_device *device_of(const test_runner *on) {
    pwj_open_device *device;
    ASSERT_OK(pwj_context_device(on->context, on->device, &device));
    return device;
}

TestEachDevice(disk, other_options_or_another_build_or_target_miss) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    reopen(on, options);
    cr_expect(compiles(on));
    cr_expect_not(compiles(on));
    reopen(on, options);
    cr_expect_not(compiles(on));
    cr_expect_eq(stats_of(on).disk_hits, 1);

    on->options.math = PWJ_MATH_FAST;
    cr_expect(compiles(on));
    build_identity[0] = 'T';
    cr_expect(compiles(on));
    ASSERT_OK(pwj_target_from_name(on->backend == TEST_ON_CPU ? "x86-64" : "sm_75",
                                   &device_of(on)->target));
    cr_expect(compiles(on));
}

TestEachDevice(disk, damaged_entries_are_replaced) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    reopen(on, options);
    cr_expect(compiles(on));
    glob_t entries = {0};
    cr_assert(chdir(options.cache_dir) == 0 && glob("*.pwj", 0, NULL, &entries) == 0);
    for (size_t i = 0; i < entries.gl_pathc; i++)
        cr_assert_eq(truncate(entries.gl_pathv[i], 100), 0);
    globfree(&entries);
    reopen(on, options);
    cr_expect(compiles(on));
    reopen(on, options);
    cr_expect_not(compiles(on));
}

static pwj_status refuse_once(pwj_open_device *device, const void *image, size_t size,
                              pwj_executable **code) {
    (void)image;
    (void)size;
    (void)code;
    device->runner = &pwj_cpu_runner;
    return PWJ_FAIL(PWJ_ERROR_DEVICE, "the image is too new");
}

TestOnCpu(disk, an_image_that_the_device_refuses_is_compiled_again) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    reopen(on, options);
    cr_expect(compiles(on));
    reopen(on, options);
    pwj_runner fussy = pwj_cpu_runner;
    fussy.load = refuse_once;
    device_of(on)->runner = &fussy;
    cr_expect(compiles(on));
}

TestOnCpu(disk, a_loaded_kernel_outlives_its_entry) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    setenv("PWJIT_CACHE_MAX_BYTES", "20000", 1);
    reopen(on, options);
    pwj_kernel *kernel = make_kernel(on, text);
    cr_expect(computes(kernel, PWJ_FLOAT32, 1));
    for (int i = 0; i < 12; i++) {
        char other[64];
        (void)snprintf(other, sizeof other, "%s # %d", text, i);
        cr_expect(makes_and_computes(on->context, other));
    }
    cr_expect(computes(kernel, PWJ_FLOAT32, 2));
    pwj_kernel_destroy(kernel);
    reopen(on, options);
    for (int i = 10; i < 12; i++) {
        char latest[64];
        (void)snprintf(latest, sizeof latest, "%s # %d", text, i);
        cr_expect(makes_and_computes(on->context, latest));
    }
    cr_expect_eq(stats_of(on).disk_hits, 2);
    cr_expect(compiles(on));
}

/* ---- Threads --------------------------------------------------------------------------------- */

enum { THREADS = 8, ROUNDS = 300, LONG = 1 << 19 };

static const pwj_dtype floats[] = {PWJ_FLOAT16, PWJ_FLOAT32, PWJ_FLOAT64};

typedef struct worker {
    pthread_t thread;
    pthread_barrier_t *start;
    pwj_kernel *kernel;
    pwj_call *call; /* on LONG floats */
    float *data;
    int wrong;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    pthread_barrier_wait(w->start);
    for (int i = 0; i < ROUNDS; i++)
        w->wrong += !computes(w->kernel, floats[i % 3], i);
    for (int i = 0; i < LONG; i++)
        w->data[i] = (float)i;
    for (int round = 0; round < 3; round++)
        w->wrong +=
            pwj_call_launch(w->call, (void *[]){w->data, &(double){1}, w->data}, NULL) != PWJ_OK;
    for (int i = 0; i < LONG; i++)
        w->wrong += w->data[i] != 8 * (float)i;
    return NULL;
}

TestOnCpu(threads, many_share_one_kernel_and_compile_each_variant_once) {
    for (int32_t pool = 1; pool <= 2; pool++) {
        reopen(on, (pwj_context_options){.threads = pool});
        pwj_kernel *kernel = make_kernel(on, text);
        const pwj_view x = TENSOR(PWJ_FLOAT32, LONG);
        pwj_call *call;
        ASSERT_OK(pwj_call_prepare(kernel, VIEWS(x, test_operand("1.0")), &x, 1, NULL, &call));
        pthread_barrier_t start;
        pthread_barrier_init(&start, NULL, THREADS);
        worker workers[THREADS];
        for (int i = 0; i < THREADS; i++) {
            workers[i] = (worker){0, &start, kernel, call, test_allocate(LONG * sizeof(float)), 0};
            cr_assert_eq(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
        }
        for (int i = 0; i < THREADS; i++) {
            pthread_join(workers[i].thread, NULL);
            cr_expect_eq(workers[i].wrong, 0);
        }
        const pwj_stats stats = stats_of(on);
        cr_expect_eq(stats.compiles, TEST_COUNT(floats));
        cr_expect_eq(stats.launches, (uint64_t)THREADS * (ROUNDS + 3));
        cr_expect_eq(stats.compiles + stats.memory_hits, stats.launches + 1);
        pwj_call_destroy(call);
        pwj_kernel_destroy(kernel);
    }
}

static atomic_bool is_typing;

/* Holds its thread in the midst of a miss, with the key claimed. */
static void dawdle(void *user, pwj_log_level level, const char *line) {
    (void)user;
    (void)level;
    if (strstr(line, "typing") && !atomic_exchange(&is_typing, true))
        usleep(200 * 1000);
}

static void *compile_in_background(void *context) {
    return makes_and_computes(context, text) ? context : NULL;
}

TestOnCpu(threads, a_fork_during_a_compile_leaves_a_working_child) {
    reopen(on, (pwj_context_options){.cache_dir = test_temporary_folder(), .log = {dawdle, NULL}});
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, compile_in_background, on->context), 0);
    while (!is_typing)
        usleep(1000);
    if (fork() == 0) {
        alarm(60);
        _exit(makes_and_computes(on->context, text) &&
              makes_and_computes(on->context, "x * s + x"));
    }
    cr_expect_eq(next_outcome(), RIGHT);
    void *result;
    pthread_join(thread, &result);
    cr_expect_not_null(result);
}
