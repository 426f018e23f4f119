/* What a host lends to a context, and what it may expect back. */
#include "tests/jit/fixture.h"

#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct heap {
    long made;
    long live;
    long failing; /* the number of the allocation that fails, from 1 */
} heap;

static void *heap_allocate(void *user, size_t bytes) {
    heap *h = user;
    if (++h->made == h->failing)
        return NULL;
    h->live++;
    return malloc(bytes);
}

static void heap_release(void *user, void *memory) {
    ((heap *)user)->live--;
    free(memory);
}

TestOnCpu(host, a_hit_allocates_nothing) {
    heap h = {0};
    reopen(on, (pwj_context_options){.allocator = {heap_allocate, heap_release, &h}});
    const pwj_view inputs[] = {SLICE(counting(PWJ_FLOAT32, 6), 0, (2, 3), (1, 2)),
                               counting(PWJ_INT8, 3), test_operand("0.5")};
    const pwj_view y = TENSOR(PWJ_FLOAT32, 2, 3);
    pwj_kernel *kernel = make_kernel(on, "a + b * (s + 1)");
    pwj_call *call;
    pwj_outputs outputs;
    ASSERT_OK(pwj_call_prepare(kernel, inputs, 3, &y, 1, NULL, &call));
    const long before = h.made;
    ASSERT_OK(pwj_kernel_infer(kernel, inputs, 3, &outputs));
    ASSERT_OK(pwj_kernel_run(kernel, inputs, 3, &y, 1, NULL));
    ASSERT_OK(pwj_call_launch(
        call, (void *[]){inputs[0].data, inputs[1].data, inputs[2].data, y.data}, NULL));
    cr_expect(before > 0 && h.made == before);
    EXPECT_ELEMENTS(y, 0, 3.5, 7, 1, 4.5, 8);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
    test_runner_close(on);
    cr_expect_eq(h.live, 0);
}

static void count_typings(void *count, pwj_log_level level, const char *line) {
    (void)level;
    *(int *)count += strstr(line, "typing") != NULL;
}

TestEachBackend(host, a_first_call_types_its_kernel_once) {
    int typings = 0;
    reopen(on, (pwj_context_options){.log = {count_typings, &typings}});
    pwj_view y;
    ASSERT_OK(test_evaluate(on, "x * x", VIEWS(counting(PWJ_FLOAT32, 3)), &y, 1));
    EXPECT_ELEMENTS(y, 0, 1, 4);
    cr_expect_eq(typings, 1);
    test_runner_close(on);
}

/* Each call finds a typed kernel kept that is for other dtypes, or of another text. */
TestOnCpu(host, a_kept_typing_serves_only_its_own_call) {
    pwj_kernel *square = make_kernel(on, "x * x"), *twice = make_kernel(on, "x + x");
    const pwj_view reals = counting(PWJ_FLOAT32, 4), integers = counting(PWJ_INT32, 4);
    const pwj_view y = TENSOR(PWJ_FLOAT32, 4);
    pwj_outputs outputs;
    ASSERT_OK(pwj_kernel_infer(square, &reals, 1, &outputs));
    ASSERT_OK(pwj_kernel_infer(twice, &integers, 1, &outputs));
    ASSERT_OK(pwj_kernel_infer(twice, &reals, 1, &outputs));
    ASSERT_OK(pwj_kernel_run(square, &reals, 1, &y, 1, NULL));
    EXPECT_ELEMENTS(y, 0, 1, 4, 9);
    ASSERT_OK(pwj_kernel_infer(twice, VIEWS(counting(PWJ_INT8, 4)), &outputs));
    ASSERT_OK(pwj_kernel_run(twice, &integers, 1, &y, 1, NULL));
    EXPECT_ELEMENTS(y, 0, 2, 4, 6);
    pwj_kernel_destroy(square);
    pwj_kernel_destroy(twice);
}

static void discard(void *user, const void *bytes, size_t count) {
    (void)user;
    (void)bytes;
    (void)count;
}

/* Builds x * s, shows it, and runs it as a prepared call whose output overlaps its input. */
static pwj_status use_everything(const pwj_context_options *options, const char *backend) {
    float x[] = {1, 2, 3};
    double s = 10;
    const pwj_view inputs[] = {{x, PWJ_FLOAT32, 1, DIMS(2), NULL, {0}, 0},
                               {.data = &s, .dtype = PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK}};
    const pwj_kernel_options kernel_options = {.size = sizeof kernel_options, .backend = backend};
    pwj_context *context = NULL;
    pwj_builder *builder = NULL;
    pwj_kernel *kernel = NULL;
    pwj_call *call = NULL;
    pwj_status status = pwj_context_create(options, &context);
    if (status == PWJ_OK)
        status = pwj_builder_create(context, &builder);
    const pwj_term first = pwj_builder_input(builder, "x");
    const pwj_term factors[] = {first, pwj_builder_input(builder, "s")};
    const pwj_term product = pwj_builder_call(builder, "mul", factors, 2);
    if (status == PWJ_OK)
        status = pwj_builder_finish(builder, &product, 1, &kernel_options, &kernel);
    if (status == PWJ_OK)
        status = pwj_kernel_emit(kernel, inputs, 2, NULL, 0, NULL, PWJ_FORMAT_IR, discard, NULL);
    if (status == PWJ_OK)
        status = pwj_call_prepare(kernel, inputs, 2, inputs, 1, NULL, &call);
    if (status == PWJ_OK)
        status = pwj_call_launch(call, (void *[]){x, &s, x + 1}, NULL);
    cr_assert(status == PWJ_OK ? x[1] == 10 && x[2] == 20 : x[1] == 2 && x[2] == 3);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
    pwj_builder_destroy(builder);
    pwj_context_destroy(context);
    return status;
}

static void fail_each_allocation(const char *backend, const char *cache_dir) {
    heap h = {0};
    const pwj_context_options options = {.size = sizeof options,
                                         .cache_dir = cache_dir,
                                         .allocator = {heap_allocate, heap_release, &h}};
    do {
        h = (heap){.failing = h.failing + 1};
        const pwj_status status = use_everything(&options, backend);
        if (status != PWJ_OK || h.made < h.failing)
            cr_assert(status == (h.made < h.failing ? PWJ_OK : PWJ_ERROR_MEMORY) &&
                          (status == PWJ_OK || strstr(pwj_error_message(), "out of memory")),
                      "allocation %ld: status %d: %s", h.failing, status, pwj_error_message());
        cr_assert_eq(h.live, 0, "allocation %ld leaks", h.failing);
    } while (h.made >= h.failing);
    cr_expect_gt(h.failing, 20);
}

Test(host, any_allocation_may_fail_in_the_interpreter) {
    fail_each_allocation("interpreter", "");
}

Test(host, any_allocation_may_fail_while_compiling) {
    fail_each_allocation("llvm", "");
}

Test(host, any_allocation_may_fail_while_loading_from_disk) {
    const char *folder = test_temporary_folder();
    ASSERT_OK(use_everything(
        &(pwj_context_options){.size = sizeof(pwj_context_options), .cache_dir = folder}, "llvm"));
    fail_each_allocation("llvm", folder);
}

static void run_backwards(void *tasks_run, size_t count, void (*task)(void *, size_t),
                          void *argument) {
    *(size_t *)tasks_run += count;
    while (count-- > 0)
        task(argument, count);
}

TestOnCpu(host, large_calls_go_to_its_thread_pool) {
    enum { LENGTH = 1 << 21 };
    size_t tasks_run = 0;
    reopen(on, (pwj_context_options){.threads = 4, .thread_pool = {run_backwards, &tasks_run}});
    EXPECT_VALUES(on, "x + 1", "int32[1]", "int32[2]");
    cr_expect_eq(tasks_run, 0);
    const pwj_view x = TENSOR(PWJ_INT32, LENGTH);
    ASSERT_OK(test_run(on, "x + 1", VIEWS(x), VIEWS(x)));
    cr_expect_geq(tasks_run, 4);
    int ones = 0;
    for (int i = 0; i < LENGTH; i++)
        ones += ((int32_t *)x.data)[i] == 1;
    cr_expect_eq(ones, LENGTH);
}

TestOnCpu(host, the_thread_count_comes_from_options_or_the_environment) {
    setenv("PWJIT_NUM_THREADS", "7", 1);
    reopen(on, (pwj_context_options){.threads = 3});
    cr_expect_eq(pwj_context_threads(on->context), 3);
    reopen(on, (pwj_context_options){0});
    ASSERT_OK(pwj_context_set_threads(on->context, 2));
    cr_expect_eq(pwj_context_threads(on->context), 2);
    ASSERT_OK(pwj_context_set_threads(on->context, 0));
    cr_expect_eq(pwj_context_threads(on->context), 7);
}

static void keep_info_line(void *line, pwj_log_level level, const char *text) {
    if (level == PWJ_LOG_INFO)
        (void)snprintf(line, 100, "%s", text);
}

TestOnCpu(host, its_log_sink_hears_of_compiles) {
    char line[100] = "";
    reopen(on, (pwj_context_options){.log = {keep_info_line, line}});
    EXPECT_VALUES(on, "def twice(x):\n    return x + x", "int32[1]", "int32[2]");
    cr_expect_not_null(strstr(line, "twice: compiled for "), "%s", line);
}

TestOnCpu(host, structs_of_other_versions_are_understood) {
    struct {
        pwj_context_options known;
        uint64_t added;
    } newer = {{.size = sizeof newer, .cache_dir = "", .threads = 5}, 1};
    pwj_context *context;
    EXPECT_FAILURE(pwj_context_create(&newer.known, &context), PWJ_ERROR_ARGUMENT,
                   "pwj_context_options sets a field that pwjit");
    newer.added = 0;
    ASSERT_OK(pwj_context_create(&newer.known, &context));
    cr_expect_eq(pwj_context_threads(context), 5);
    pwj_context_destroy(context);

    on->call = (pwj_call_options){.size = offsetof(pwj_call_options, casting), .casting = 99};
    EXPECT_VALUES(on, "x", "int32[1]", "int32[1]");
    pwj_stats older = {.size = offsetof(pwj_stats, memory_hits), .memory_hits = 99};
    ASSERT_OK(pwj_context_stats(on->context, &older));
    cr_expect(older.compiles == 1 && older.memory_hits == 99);
}

static void note_device(void *listed, const pwj_device_info *info) {
    cr_expect(info->description[0] && info->available == (info->target[0] != 0));
    cr_expect(info->device.kind == PWJ_DEVICE_CPU
                  ? strcmp(info->name, "cpu") == 0 && info->available
                  : strncmp(info->name, "cuda", 4) == 0 || info->device.kind != PWJ_DEVICE_CUDA);
    ((int *)listed)[info->device.kind]++;
}

TestOnCpu(host, every_kind_of_device_is_listed) {
    int listed[PWJ_DEVICE_LAST_KIND] = {0};
    ASSERT_OK(pwj_list_devices(on->context, note_device, listed));
    cr_expect(listed[PWJ_DEVICE_CPU] == 1 && listed[PWJ_DEVICE_CUDA] >= 1);
}

/* A literal, a folded constant, the prologue and the body each have a rounding to get wrong. */
TestEachBackend(host, its_rounding_mode_changes_nothing_and_is_kept) {
    static const char text[] = "def f(x, s):\n"
                               "    return x / 3, x / x * 0.3, x * (1.0 / 3.0), x * (s / 3)";
    const pwj_view inputs[] = {test_operand("float64[1]"), test_operand("1.0")};
    pwj_view y[4];
    (void)fesetround(FE_UPWARD);
    const pwj_status status = test_evaluate(on, text, inputs, 2, y, 4);
    cr_expect_eq(fegetround(), FE_UPWARD);
    (void)fesetround(FE_TONEAREST);
    ASSERT_OK(status);
    for (int i = 0; i < 4; i++)
        EXPECT_ELEMENTS(y[i], i == 1 ? 0.3 : 1.0 / 3);
}

typedef struct job {
    test_runner *on;
    pwj_view x;
    pwj_status status;
} job;

static void *add_transpose(void *argument) {
    job *j = argument;
    j->status = test_run(j->on, "x + t * exp(x - x)", VIEWS(j->x, SLICE(j->x, 0, (2, 2), (1, 2))),
                         VIEWS(j->x));
    return NULL;
}

TestEachBackend(host, a_stack_of_256_kib_is_enough_to_copy_and_compile) {
    job j = {on, SLICE(counting(PWJ_FLOAT32, 4), 0, (2, 2), (2, 1)), PWJ_OK};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    cr_assert_eq(pthread_create(&thread, &attributes, add_transpose, &j), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    cr_assert_eq(j.status, PWJ_OK);
    EXPECT_ELEMENTS(j.x, 0, 3, 3, 6);
}
