/* The host's allocator, which a hit never calls and which may fail anywhere else. */
#include "base/error.h"
#include "jit/context.h"
#include "tests/jit/fixture.h"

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

TestOnCpu(allocation, a_hit_allocates_nothing) {
    heap h = {0};
    reopen(on, (pwj_context_options){.allocator = {heap_allocate, heap_release, &h}});
    const pwj_view inputs[] = {SLICE(counting(PWJ_FLOAT32, 6), 0, (2, 3), (1, 2)),
                               counting(PWJ_INT8, 3), test_operand("0.5")};
    const pwj_view y = TENSOR(PWJ_FLOAT32, 2, 3);
    pwj_kernel *kernel = make_kernel(on, "a + b * (s + 1)");
    pwj_call *call;
    pwj_outputs outputs = {.size = sizeof outputs};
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

/* ---- The sweep ------------------------------------------------------------------------------- */

/* What a scenario has made, so that it can return at its first failure. */
typedef struct scene {
    pwj_context *context;
    pwj_kernel_options options;
    pwj_builder *builder;
    pwj_kernel *kernel, *gradient;
    pwj_call *call;
    pwj_device device;
    void *memory, *pinned, *stream;
    pwj_event *event;
} scene;

typedef pwj_status scenario(scene *s);

static pwj_status play(scenario *work, pwj_context *context, const char *backend) {
    scene s = {.context = context, .options = {.size = sizeof s.options, .backend = backend}};
    const pwj_status status = work(&s);
    pwj_event_destroy(s.event);
    pwj_stream_destroy(context, s.device, s.stream);
    pwj_device_release_pinned(context, s.device, s.pinned);
    pwj_device_release(context, s.device, s.memory);
    pwj_call_destroy(s.call);
    pwj_kernel_destroy(s.gradient);
    pwj_kernel_destroy(s.kernel);
    pwj_builder_destroy(s.builder);
    return status;
}

/* Each failure must be reported or worked around, leak nothing, and leave the context working. */
static void fail_each_allocation(scenario *work, const char *backend, const char *cache_dir) {
    heap h = {0};
    const pwj_context_options options = {.size = sizeof options,
                                         .cache_dir = cache_dir,
                                         .allocator = {heap_allocate, heap_release, &h}};
    do {
        h = (heap){.failing = h.failing + 1};
        pwj_context *context;
        pwj_status status = pwj_context_create(&options, &context);
        if (status == PWJ_OK)
            status = play(work, context, backend);
        if (status != PWJ_OK)
            cr_assert(status == PWJ_ERROR_MEMORY && h.made >= h.failing &&
                          strstr(pwj_error_message(), "out of memory"),
                      "allocation %ld: status %d: %s", h.failing, status, pwj_error_message());
        if (status != PWJ_OK && context)
            cr_assert_eq(play(work, context, backend), PWJ_OK, "after allocation %ld: %s",
                         h.failing, pwj_error_message());
        pwj_context_destroy(context);
        cr_assert_eq(h.live, 0, "allocation %ld leaks", h.failing);
    } while (h.made >= h.failing);
    cr_log_info("%ld allocations", h.made);
    cr_expect_gt(h.made, 10);
}

static const char *warmed_folder(scenario *work) {
    const pwj_context_options options = {.size = sizeof options,
                                         .cache_dir = test_temporary_folder()};
    pwj_context *context;
    ASSERT_OK(pwj_context_create(&options, &context));
    ASSERT_OK(play(work, context, NULL));
    pwj_context_destroy(context);
    return options.cache_dir;
}

/* ---- Scenarios ------------------------------------------------------------------------------- */

static pwj_status create(scene *s, const char *text) {
    return pwj_kernel_create(s->context, text, strlen(text), &s->options, &s->kernel);
}

static void discard(void *user, const void *bytes, size_t count) {
    (void)user, (void)bytes, (void)count;
}

/* Builds x * k, shows it, and runs it as a prepared call whose output overlaps its input. */
static pwj_status build_and_run(scene *s) {
    float x[] = {1, 2, 3};
    double k = 10;
    const pwj_view inputs[] = {{x, PWJ_FLOAT32, 1, DIMS(2), NULL, {0}, 0},
                               {.data = &k, .dtype = PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK}};
    PWJ_TRY(pwj_builder_create(s->context, &s->builder));
    const pwj_term first = pwj_builder_input(s->builder, "x");
    const pwj_term factors[] = {first, pwj_builder_input(s->builder, "k")};
    const pwj_term product = pwj_builder_call(s->builder, "mul", factors, 2);
    PWJ_TRY(pwj_builder_finish(s->builder, &product, 1, &s->options, &s->kernel));
    PWJ_TRY(pwj_kernel_emit(s->kernel, inputs, 2, NULL, 0, NULL, PWJ_FORMAT_IR, discard, NULL));
    PWJ_TRY(pwj_call_prepare(s->kernel, inputs, 2, inputs, 1, NULL, &s->call));
    const pwj_status status = pwj_call_launch(s->call, (void *[]){x, &k, x + 1}, NULL);
    cr_assert(status == PWJ_OK ? x[1] == 10 && x[2] == 20 : x[1] == 2 && x[2] == 3);
    return status;
}

static pwj_status differentiate(scene *s) {
    const pwj_view x = test_operand("float32[0]"), y = test_operand("float32[3]");
    const size_t first = 0;
    PWJ_TRY(create(s, "def f(x):\n    if x < 1:\n        x = sin(x)\n    return 2 * exp(x)"));
    PWJ_TRY(pwj_kernel_gradient(s->kernel, &first, 1, &first, 1, &s->gradient));
    PWJ_TRY(pwj_kernel_run(s->gradient, VIEWS(x, y), &y, 1, NULL));
    cr_assert_eq(test_get(&y, 0), 6);
    return PWJ_OK;
}

/* Two steps, with kept totals, and an output that needs a temporary. */
static pwj_status reduce(scene *s) {
    float x[] = {1, 2, 3, 5}, total = 0;
    const pwj_view input = {x, PWJ_FLOAT32, 2, DIMS(2, 2), NULL, {0}, 0};
    const pwj_view outputs[] = {{x, PWJ_FLOAT32, 2, DIMS(2, 2), DIMS(4, 8), {0}, 0},
                                {.data = &total, .dtype = PWJ_FLOAT32}};
    PWJ_TRY(create(s, "def f(x):\n    s = sum(x, 1, True)\n    return x - s, sum(s * s)"));
    PWJ_TRY(pwj_kernel_emit(s->kernel, &input, 1, NULL, 0, NULL, PWJ_FORMAT_IR, discard, NULL));
    PWJ_TRY(pwj_call_prepare(s->kernel, &input, 1, outputs, 2, NULL, &s->call));
    const pwj_status status = pwj_call_launch(s->call, (void *[]){x, x, &total}, NULL);
    cr_assert(status == PWJ_OK ? x[1] == -5 && x[2] == -1 && total == 73 : x[1] == 2 && x[2] == 3);
    return status;
}

/* The gradient of w is a column sum that is taken in runs. */
static pwj_status sum_a_gradient(scene *s) {
    enum { ROWS = 1 << 12, COLUMNS = 32 };
    float one = 1, dw[COLUMNS] = {0};
    const pwj_view x = {&one, PWJ_FLOAT32, 2, DIMS(ROWS, COLUMNS), DIMS(0, 0), {0}, 0};
    const pwj_view w = {dw, PWJ_FLOAT32, 1, DIMS(COLUMNS), NULL, {0}, 0};
    PWJ_TRY(create(s, "x * w"));
    PWJ_TRY(pwj_kernel_gradient(s->kernel, (size_t[]){1}, 1, (size_t[]){0}, 1, &s->gradient));
    PWJ_TRY(pwj_kernel_run(s->gradient, VIEWS(x, w, x), &w, 1, NULL));
    cr_assert_eq(dw[COLUMNS - 1], ROWS);
    return PWJ_OK;
}

/* With no room for code, the third call must load the first's again. */
static pwj_status evict_and_reload(scene *s) {
    s->context->code_budget.limit = 0;
    PWJ_TRY(create(s, "x + 1"));
    for (int i = 0; i < 3; i++) {
        const pwj_view x = TENSOR(i % 2 ? PWJ_INT32 : PWJ_INT64, 1);
        PWJ_TRY(pwj_kernel_run(s->kernel, &x, 1, &x, 1, NULL));
        cr_assert_eq(test_get(&x, 0), 1);
    }
    return PWJ_OK;
}

static pwj_status precompile(scene *s) {
    const pwj_view x = {.dtype = PWJ_INT32, .rank = 1, .shape = DIMS(8)};
    PWJ_TRY(pwj_context_prune_cache(s->context, 0));
    PWJ_TRY(create(s, "x + 1"));
    return pwj_kernel_precompile(s->kernel, &x, 1, NULL, 0, "spirv64");
}

static pwj_status precompile_a_sum(scene *s) {
    const pwj_view x = {.dtype = PWJ_INT32, .rank = 1, .shape = DIMS(8)};
    PWJ_TRY(pwj_context_prune_cache(s->context, 0));
    PWJ_TRY(create(s, "sum(x)"));
    return pwj_kernel_precompile(s->kernel, &x, 1, NULL, 0, "spirv64");
}

static void count_function(void *count, const pwj_function_info *info) {
    *(int *)count += info->name[0] != 0;
}

static pwj_status look_around(scene *s) {
    pwj_cache_info info = {.size = sizeof info};
    int functions = 0;
    PWJ_TRY(pwj_context_prune_cache(s->context, UINT64_MAX));
    PWJ_TRY(pwj_context_cache_info(s->context, &info));
    PWJ_TRY(pwj_list_functions(s->context, count_function, &functions));
    cr_assert(info.entries && functions);
    return PWJ_OK;
}

static pwj_status use_a_device(scene *s) {
    PWJ_TRY(pwj_device_find(s->context, "sim", &s->device));
    PWJ_TRY(pwj_device_allocate(s->context, s->device, sizeof(double), &s->memory));
    PWJ_TRY(pwj_device_allocate_pinned(s->context, s->device, sizeof(double), &s->pinned));
    PWJ_TRY(pwj_stream_create(s->context, s->device, &s->stream));
    PWJ_TRY(pwj_event_create(s->context, s->device, &s->event));
    PWJ_TRY(create(s, "x * 3"));
    /* The device has no float64, so that call falls back. */
    for (pwj_dtype dtype = PWJ_FLOAT32; dtype <= PWJ_FLOAT64; dtype++) {
        const pwj_view x = {s->memory, dtype, 1, DIMS(1), NULL, s->device, 0};
        test_store(dtype, s->pinned, 5);
        PWJ_TRY(pwj_device_copy(s->context, s->device, s->memory, s->pinned, 8, NULL));
        PWJ_TRY(pwj_kernel_run(s->kernel, &x, 1, &x, 1, NULL));
        PWJ_TRY(pwj_device_copy(s->context, s->device, s->pinned, s->memory, 8, NULL));
        cr_assert_eq(test_load(dtype, s->pinned), 15);
    }
    return pwj_event_record(s->event, s->stream);
}

Test(allocation, any_may_fail_in_the_interpreter) {
    fail_each_allocation(build_and_run, "interpreter", "");
}

Test(allocation, any_may_fail_while_compiling) {
    fail_each_allocation(build_and_run, "llvm", "");
}

Test(allocation, any_may_fail_while_gcc_compiles, .init = test_need_gccjit) {
    fail_each_allocation(build_and_run, "gccjit", "");
}

Test(allocation, any_may_fail_while_precompiling) {
    fail_each_allocation(precompile, NULL, test_temporary_folder());
}

Test(allocation, any_may_fail_while_precompiling_a_reduction) {
    fail_each_allocation(precompile_a_sum, NULL, test_temporary_folder());
}

Test(allocation, any_may_fail_while_loading_from_disk) {
    fail_each_allocation(build_and_run, NULL, warmed_folder(build_and_run));
}

Test(allocation, any_may_fail_while_differentiating) {
    fail_each_allocation(differentiate, "interpreter", "");
}

Test(allocation, any_may_fail_while_reducing) {
    fail_each_allocation(reduce, "interpreter", "");
    fail_each_allocation(reduce, NULL, warmed_folder(reduce));
}

Test(allocation, any_may_fail_while_compiling_a_summed_gradient) {
    fail_each_allocation(sum_a_gradient, "llvm", "");
}

Test(allocation, any_may_fail_while_evicting) {
    fail_each_allocation(evict_and_reload, NULL, warmed_folder(evict_and_reload));
}

Test(allocation, any_may_fail_while_listing) {
    fail_each_allocation(look_around, NULL, warmed_folder(evict_and_reload));
}

Test(allocation, any_may_fail_on_a_device) {
    setenv("PWJIT_PLUGINS", SIM_PLUGIN, 1);
    fail_each_allocation(use_a_device, NULL, warmed_folder(use_a_device));
}
