/* A context that has more code than it may keep loaded. */
#include "backends/devices/runner.h"
#include "jit/context.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <string.h>

enum { KERNELS = 6, THREADS = 4 };

typedef struct kernels {
    pwj_kernel *each[KERNELS];
} kernels;

/* Kernel i gives x * (s + i), so each has a prologue. */
static kernels make_kernels(const test_runner *on) {
    kernels k;
    for (int i = 0; i < KERNELS; i++) {
        char text[] = "x * (s + 0)";
        *strchr(text, '0') = (char)('0' + i);
        ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &k.each[i]));
    }
    return k;
}

static void destroy_kernels(const test_runner *on, const kernels *k) {
    const pwj_code_budget *code_budget = &on->context->code_budget;
    for (int i = 0; i < KERNELS; i++)
        pwj_kernel_destroy(k->each[i]);
    cr_expect(!code_budget->permanent_bytes && !code_budget->evictable_bytes && !code_budget->hand);
}

static void use(test_runner *on, const kernels *k, int i) {
    const pwj_view x = test_operand("int32[3, 5]");
    ASSERT_OK(test_launch(on, k->each[i], VIEWS(x, test_operand("2")), VIEWS(x)));
    cr_expect_eq(test_get(&x, 1), 5 * (2 + i));
}

static void count_loads(void *count, pwj_log_level level, const char *line) {
    (void)level;
    *(int *)count += strstr(line, "loaded from") || strstr(line, "compiled for");
}

TestEachBackend(eviction, loaded_code_stays_within_the_limit) {
    pwj_code_budget *code_budget = &on->context->code_budget;
    const kernels k = make_kernels(on);
    use(on, &k, 1);
    code_budget->limit = code_budget->permanent_bytes * 5 / 2;
    for (int i = 0; i < 3 * KERNELS; i++) {
        use(on, &k, i % KERNELS);
        cr_expect_leq(code_budget->permanent_bytes, code_budget->limit);
        cr_expect_leq(code_budget->evictable_bytes, code_budget->limit);
    }
    cr_expect_eq(code_budget->evictable_count, 2);
    pwj_stats stats = {.size = sizeof stats};
    ASSERT_OK(pwj_context_stats(on->context, &stats));
    cr_expect_eq(stats.launches, 1 + 3 * KERNELS);
    cr_expect_eq(stats.compiles + stats.memory_hits, stats.launches);
    destroy_kernels(on, &k);
}

TestOnCpu(eviction, code_in_constant_use_is_not_loaded_again) {
    pwj_code_budget *code_budget = &on->context->code_budget;
    const kernels k = make_kernels(on);
    const pwj_view x = TENSOR(PWJ_INT8, 2), s = test_operand("2");
    use(on, &k, 1);
    const size_t one_kernel = code_budget->permanent_bytes;
    ASSERT_OK(pwj_kernel_run(k.each[1], VIEWS(x, s), &x, 1, NULL));
    code_budget->limit =
        code_budget->permanent_bytes + one_kernel / 2; /* for the busy one and another */
    int loads = 0, loads_of_the_busy_one = 0;
    on->context->host.log = (pwj_log_sink){count_loads, &loads};
    for (int i = 0; i < 4 * KERNELS; i++) {
        ASSERT_OK(pwj_kernel_run(k.each[i % KERNELS], VIEWS(x, s), &x, 1, NULL));
        loads = 0;
        use(on, &k, 5);
        loads_of_the_busy_one += i >= KERNELS ? loads : 0;
    }
    cr_expect_eq(loads_of_the_busy_one, 0);
    destroy_kernels(on, &k);
}

TestOnCpu(eviction, a_prepared_call_holds_its_code) {
    on->context->code_budget.limit = 0;
    const kernels k = make_kernels(on);
    const pwj_view x = test_operand("int32[3, 5]"), y = TENSOR(PWJ_INT32, 2), s = test_operand("2");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(k.each[0], VIEWS(x, s), &y, 1, NULL, &call));
    for (int i = 1; i < KERNELS; i++)
        use(on, &k, i);
    cr_expect_eq(on->context->code_budget.evictable_count, 2);
    ASSERT_OK(pwj_call_launch(call, (void *[]){x.data, s.data, y.data}, NULL));
    cr_expect_eq(test_get(&y, 1), 10);
    pwj_call_destroy(call);
    use(on, &k, 1);
    cr_expect_eq(on->context->code_budget.evictable_count, 1);
    destroy_kernels(on, &k);
}

TestEachBackend(eviction, a_reduction_holds_the_code_of_all_its_steps) {
    static const char text[] = "sum(x - amax(sum(x * x, 1)), 0)";
    pwj_code_budget *code_budget = &on->context->code_budget;
    code_budget->limit = 0;
    const kernels k = make_kernels(on);
    const pwj_view x = TENSOR(PWJ_FLOAT32, 2, 3), y = TENSOR(PWJ_FLOAT32, 3);
    pwj_kernel *kernel;
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
    for (int i = 1; i < KERNELS; i++) {
        test_set(&x, 0, i);
        ASSERT_OK(test_launch(on, kernel, VIEWS(x), VIEWS(y)));
        cr_expect_eq(test_get(&y, 0), i - 2 * i * i);
        use(on, &k, i);
        cr_expect_eq(code_budget->evictable_count, 1);
    }
    pwj_kernel_destroy(kernel);
    destroy_kernels(on, &k);
}

/* Gives NULL at the first wrong result. */
static void *call_each_in_turn(void *argument) {
    enum { LENGTH = 4096 };
    const kernels *k = argument;
    int32_t x[LENGTH];
    const pwj_view view = {.data = x, .dtype = PWJ_INT32, .rank = 1, .shape = DIMS(LENGTH)};
    for (int64_t s = 0; s < 600; s++) {
        const pwj_view scalar = {.data = &s, .dtype = PWJ_INT64, .flags = PWJ_VIEW_WEAK};
        x[LENGTH - 1] = 3;
        if (pwj_kernel_run(k->each[s % KERNELS], VIEWS(view, scalar), &view, 1, NULL) != PWJ_OK ||
            x[LENGTH - 1] != 3 * (s + s % KERNELS))
            return NULL;
    }
    return argument;
}

TestOnCpu(eviction, threads_never_lose_the_code_that_they_run) {
    on->context->code_budget.limit = 0;
    kernels k = make_kernels(on);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, call_each_in_turn, &k), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        cr_expect_not_null(result);
    }
    destroy_kernels(on, &k);
}

static int unloads, unloads_under_the_mutex;
static pwj_context *watched;
static pwj_kernel *racer; /* is called in the midst of the next load, as by another thread */

static void call_quietly(pwj_kernel *kernel) {
    const pwj_view x = TENSOR(PWJ_INT32, 2);
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x, test_operand("2")), &x, 1, NULL));
}

static pwj_status load_in_a_race(pwj_open_device *device, const void *image, size_t size,
                                 pwj_executable **code) {
    pwj_kernel *kernel = racer;
    racer = NULL;
    if (kernel)
        call_quietly(kernel);
    return pwj_cpu_runner.load(device, image, size, code);
}

static void watch_unload(pwj_open_device *device, pwj_executable *code) {
    unloads++;
    if (pthread_mutex_trylock(&watched->code_budget.mutex) == 0)
        pthread_mutex_unlock(&watched->code_budget.mutex);
    else
        unloads_under_the_mutex++;
    pwj_cpu_runner.unload(device, code);
}

TestOnCpu(eviction, an_unload_holds_up_no_other_thread) {
    const pwj_runner runner = {pwj_cpu_runner.link, load_in_a_race, watch_unload,
                               pwj_cpu_runner.set_up, pwj_cpu_runner.launch};
    pwj_open_device *device;
    watched = on->context;
    watched->code_budget.limit = 0;
    ASSERT_OK(pwj_context_device(watched, on->device, &device));
    device->runner = &runner;
    const kernels k = make_kernels(on);
    call_quietly(k.each[0]);
    call_quietly(k.each[1]);
    cr_expect_eq(unloads, 1);
    racer = k.each[0];
    call_quietly(k.each[0]);
    cr_expect_eq(unloads, 3);
    destroy_kernels(on, &k);
    cr_expect_eq(unloads, 4);
    cr_expect_eq(unloads_under_the_mutex, 0);
    device->runner = &pwj_cpu_runner;
}
