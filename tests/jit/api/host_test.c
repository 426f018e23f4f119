/* What a host lends to a context, and what it may expect back. */
#include "tests/jit/fixture.h"
#include "tests/support/stack.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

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
    pwj_outputs outputs = {.size = sizeof outputs};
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
    test_on_small_stack(add_transpose, &j);
    cr_assert_eq(j.status, PWJ_OK);
    EXPECT_ELEMENTS(j.x, 0, 3, 3, 6);
}
