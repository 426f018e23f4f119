/* Living beside a host that uses the driver itself: its contexts, streams and graphs. */
#include "backends/devices/cuda/api.h"
#include "jit/context.h"
#include "tests/support/listing.h"
#include "tests/support/support.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NON_BLOCKING = 1, CAPTURE_MODE_GLOBAL = 0 };

static const pwj_cuda_api *api;

/* What only a host calls. */
static struct {
    pwj_cu_result (*create_stream)(pwj_cu_stream *stream, unsigned flags);
    pwj_cu_result (*call_on_stream)(pwj_cu_stream stream, void (*call)(void *), void *argument);
    pwj_cu_result (*begin_capture)(pwj_cu_stream stream, pwj_cu_enum mode);
    pwj_cu_result (*end_capture)(pwj_cu_stream stream, void **graph);
    pwj_cu_result (*instantiate)(void **executable, void *graph, unsigned long long flags);
    pwj_cu_result (*replay)(void *executable, pwj_cu_stream stream);
    pwj_cu_result (*create_context)(pwj_cu_context *context, unsigned flags, pwj_cu_device device);
} host;

static void find(void *function, const char *name) {
    void *symbol = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    cr_assert_not_null(symbol, "%s", name);
    memcpy(function, &symbol, sizeof symbol);
}

#define ASSERT_CUDA(call) ASSERT_OK(pwj_cuda_check(api, call, #call))

/* Makes the primary context current, and returns a new stream in it. */
static pwj_cu_stream become_host(unsigned stream_flags) {
    find(&host.create_stream, "cuStreamCreate");
    find(&host.call_on_stream, "cuLaunchHostFunc");
    find(&host.begin_capture, "cuStreamBeginCapture_v2");
    find(&host.end_capture, "cuStreamEndCapture");
    find(&host.instantiate, "cuGraphInstantiateWithFlags");
    find(&host.replay, "cuGraphLaunch");
    find(&host.create_context, "cuCtxCreate_v2");
    pwj_cu_context primary = NULL;
    pwj_cu_stream stream = NULL;
    ASSERT_OK(pwj_cuda_api_open(&api));
    ASSERT_CUDA(api->retain_context(&primary, 0));
    ASSERT_CUDA(api->push_context(primary));
    ASSERT_CUDA(host.create_stream(&stream, stream_flags));
    return stream;
}

static int count_active_contexts(void) {
    pwj_cu_result (*read_state)(pwj_cu_device device, unsigned *flags, int *is_active);
    find((void *)&read_state, "cuDevicePrimaryCtxGetState");
    int gpus = 0;
    int active = 0;
    ASSERT_CUDA(api->device_count(&gpus));
    for (int index = 0; index < gpus; index++) {
        pwj_cu_device gpu = 0;
        int is_active = 0;
        ASSERT_CUDA(api->device_at(&gpu, index));
        ASSERT_CUDA(read_state(gpu, &(unsigned){0}, &is_active));
        active += is_active != 0;
    }
    return active;
}

Test(driver, listing_makes_no_context_cuda) {
    test_runner on;
    if (pwj_cuda_api_open(&api) != PWJ_OK) {
        cr_assert(!test_environment_number("PWJIT_TEST_REQUIRE_GPU", 0), "%s", pwj_error_message());
        cr_skip_test("%s", pwj_error_message());
    }
    test_runner_open(&on, TEST_ON_CPU);
    EXPECT_LISTED(test_list_devices(&on), "cuda:0 sm_");
    cr_expect_eq(count_active_contexts(), 0);
    ASSERT_OK(pwj_device_find(on.context, "cuda:0", &on.device));
    cr_expect_eq(count_active_contexts(), 1);
    test_runner_close(&on);
    test_release_memory();
}

static const int64_t four = 4;

/* 1, 2, 3, 4, 5 on the GPU, of which the view has the first four. */
static pwj_view upload(test_runner *on) {
    static const int32_t values[] = {1, 2, 3, 4, 5};
    pwj_view view = {.dtype = PWJ_INT32, .rank = 1, .shape = &four, .device = on->device};
    ASSERT_OK(pwj_device_allocate(on->context, on->device, sizeof values, &view.data));
    ASSERT_OK(pwj_device_copy(on->context, on->device, view.data, values, sizeof values, NULL));
    return view;
}

static int32_t last_of(test_runner *on, pwj_view view, void *stream) {
    int32_t values[4];
    ASSERT_OK(pwj_device_copy(on->context, on->device, values, view.data, sizeof values, stream));
    return values[3];
}

static pwj_kernel *create(test_runner *on, const char *text) {
    pwj_kernel *kernel = NULL;
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
    return kernel;
}

static pwj_status run(pwj_kernel *kernel, pwj_view input, pwj_view output, void *stream) {
    const pwj_call_options options = {.size = sizeof options, .stream = stream};
    return pwj_kernel_run(kernel, &input, 1, &output, 1, &options);
}

typedef struct task {
    pwj_kernel *kernel;
    pwj_view view;
    pwj_status status;
    pwj_cu_context context_after;
} task;

static void *run_task(void *argument) {
    task *e = argument;
    e->status = run(e->kernel, e->view, e->view, NULL);
    (void)api->current_context(&e->context_after);
    return NULL;
}

TestOnCuda(driver, any_thread_may_call_and_keeps_its_context) {
    become_host(0);
    pwj_kernel *kernel = create(on, "x * 10");
    task tasks[4];
    pthread_t threads[TEST_COUNT(tasks)];
    for (size_t i = 0; i < TEST_COUNT(tasks); i++) {
        tasks[i] = (task){.kernel = kernel, .view = upload(on)};
        cr_assert_eq(pthread_create(&threads[i], NULL, run_task, &tasks[i]), 0);
    }
    for (size_t i = 0; i < TEST_COUNT(tasks); i++) {
        pthread_join(threads[i], NULL);
        cr_expect(tasks[i].status == PWJ_OK && !tasks[i].context_after);
        cr_expect_eq(last_of(on, tasks[i].view, NULL), 40);
    }

    pwj_cu_context own = NULL;
    ASSERT_CUDA(host.create_context(&own, 0, 0));
    run_task(&tasks[0]);
    cr_expect(tasks[0].status == PWJ_OK && tasks[0].context_after == own);
    cr_expect_eq(last_of(on, tasks[0].view, NULL), 400);
    pwj_kernel_destroy(kernel);
}

static void wait_until_set(void *flag) {
    while (!atomic_load((atomic_bool *)flag))
        usleep(100);
}

/* The stream is held up until after the calls return, so a call that waited would never return. */
TestOnCuda(driver, a_call_queues_behind_the_streams_work) {
    alarm(60);
    pwj_cu_stream stream = become_host(NON_BLOCKING);
    const pwj_view x = upload(on);
    pwj_kernel *kernel = create(on, "x + 1");
    ASSERT_OK(run(kernel, x, x, stream));
    cr_expect_eq(last_of(on, x, stream), 5);

    atomic_bool released = false;
    ASSERT_CUDA(host.call_on_stream(stream, wait_until_set, &released));
    ASSERT_OK(run(kernel, x, x, stream));
    cr_expect_eq(last_of(on, x, NULL), 5);
    released = true;
    cr_expect_eq(last_of(on, x, stream), 6);
    pwj_kernel_destroy(kernel);
}

static void nap(void *unused) {
    (void)unused;
    usleep(300 * 1000);
}

/* The driver waits for the GPU's work when it loads code, so this stream must go on by itself. */
TestOnCuda(driver, a_first_call_runs_after_the_streams_work) {
    pwj_cu_stream stream = become_host(NON_BLOCKING);
    const pwj_view x = upload(on);
    pwj_kernel *loaded = create(on, "x + 1"), *fresh = create(on, "x * 3");
    ASSERT_OK(run(loaded, x, x, stream));
    ASSERT_CUDA(host.call_on_stream(stream, nap, NULL));
    ASSERT_OK(run(loaded, x, x, stream));
    ASSERT_OK(run(fresh, x, x, stream));
    cr_expect_eq(last_of(on, x, stream), 18);
    pwj_kernel_destroy(fresh);
    pwj_kernel_destroy(loaded);
}

TestOnCuda(driver, a_graph_captures_first_calls_and_outlives_their_context) {
    pwj_cu_stream stream = become_host(0);
    const pwj_view x = upload(on);
    pwj_view shifted = x;
    shifted.data = (int32_t *)x.data + 1;
    pwj_kernel *bystander = create(on, "x * 1 + 0");
    ASSERT_OK(run(bystander, x, x, stream));

    void *graph = NULL;
    test_runner inner;
    ASSERT_CUDA(host.begin_capture(stream, CAPTURE_MODE_GLOBAL));
    test_runner_open(&inner, TEST_ON_CUDA);
    pwj_kernel *kernel = create(&inner, "x * 2");
    ASSERT_OK(run(kernel, x, x, stream));
    ASSERT_OK(run(kernel, x, shifted, stream)); /* through a temporary */
    pwj_kernel_destroy(kernel);
    test_runner_close(&inner);
    pwj_kernel_destroy(bystander); /* as a garbage collector might */
    test_runner_open(&inner, TEST_ON_CUDA);
    test_runner_close(&inner);
    ASSERT_CUDA(host.end_capture(stream, &graph));
    cr_expect_eq(last_of(on, x, stream), 4);

    void *executable = NULL;
    ASSERT_CUDA(host.instantiate(&executable, graph, 0));
    ASSERT_CUDA(host.replay(executable, stream));
    cr_expect_eq(last_of(on, x, stream), 12);
    ASSERT_CUDA(host.replay(executable, stream));
    cr_expect_eq(last_of(on, x, stream), 32);
}

/* With no room, each kernel that is loaded evicts the one before, in the capture and after it. */
TestOnCuda(driver, eviction_spares_the_code_in_a_graph) {
    pwj_cu_stream stream = become_host(0);
    const pwj_view x = upload(on);
    on->context->code_budget.limit = 0;
    pwj_kernel *kernels[] = {create(on, "x + 0"), create(on, "x * 2"), create(on, "x + 1")};
    void *graph = NULL, *executable = NULL;
    ASSERT_OK(run(kernels[0], x, x, stream));
    ASSERT_CUDA(host.begin_capture(stream, CAPTURE_MODE_GLOBAL));
    ASSERT_OK(run(kernels[1], x, x, stream));
    ASSERT_OK(run(kernels[2], x, x, stream));
    ASSERT_CUDA(host.end_capture(stream, &graph));
    ASSERT_OK(run(kernels[0], x, x, stream));
    cr_expect_eq(on->context->code_budget.evictable_count, 1);

    ASSERT_CUDA(host.instantiate(&executable, graph, 0));
    ASSERT_CUDA(host.replay(executable, stream));
    cr_expect_eq(last_of(on, x, stream), 9);
    for (size_t i = 0; i < TEST_COUNT(kernels); i++)
        pwj_kernel_destroy(kernels[i]);
}

static const char endless[] = "def f(x):\n    while x > 0:\n        x = x | 1\n    return x";

typedef struct caller {
    pwj_kernel *kernel;
    pwj_view x;
    void *stream;
    int failures;
} caller;

enum { CALLS = 200 };

static void *call_repeatedly(void *argument) {
    caller *c = argument;
    for (int i = 0; i < CALLS; i++)
        c->failures += run(c->kernel, c->x, c->x, c->stream) == PWJ_ERROR_ITERATIONS;
    return NULL;
}

TestOnCuda(driver, a_failed_element_is_an_error_of_its_own_call_alone) {
    on->options.max_iterations = 100;
    caller callers[] = {
        {.kernel = create(on, endless), .x = upload(on)},
        {.kernel = create(on, "def f(x):\n while x > 2: x -= 1\n return x"), .x = upload(on)},
    };
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(pwj_stream_create(on->context, on->device, &callers[i].stream));
        cr_assert_eq(pthread_create(&threads[i], NULL, call_repeatedly, &callers[i]), 0);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        ASSERT_OK(pwj_device_synchronize(on->context, on->device, callers[i].stream));
        pwj_stream_destroy(on->context, on->device, callers[i].stream);
        pwj_kernel_destroy(callers[i].kernel);
    }
    cr_expect(callers[0].failures == CALLS && callers[1].failures == 0);
    cr_expect_eq(last_of(on, callers[1].x, NULL), 2);
}

static void expect_stopped(test_runner *on, void *stream) {
    cr_expect_eq(pwj_device_synchronize(on->context, on->device, stream), PWJ_ERROR_DEVICE);
    cr_expect(strstr(pwj_error_message(), "device-side assert"), "%s", pwj_error_message());
}

TestOnCuda(driver, a_failure_that_is_not_waited_for_stops_the_gpu) {
    on->options.check = PWJ_CHECK_ASYNC;
    const pwj_view x = upload(on);
    pwj_kernel *kernel = create(on, endless);
    ASSERT_OK(run(kernel, x, x, NULL));
    expect_stopped(on, NULL);
    pwj_kernel_destroy(kernel);
}

TestOnCuda(driver, a_failure_in_a_graph_stops_the_gpu) {
    pwj_cu_stream stream = become_host(0);
    const pwj_view x = upload(on);
    pwj_kernel *kernel = create(on, endless);
    void *graph = NULL, *executable = NULL;
    ASSERT_CUDA(host.begin_capture(stream, CAPTURE_MODE_GLOBAL));
    ASSERT_OK(run(kernel, x, x, stream));
    ASSERT_CUDA(host.end_capture(stream, &graph));
    ASSERT_CUDA(host.instantiate(&executable, graph, 0));
    ASSERT_CUDA(host.replay(executable, stream));
    expect_stopped(on, stream);
    pwj_kernel_destroy(kernel);
}

TestOnCuda(driver, a_forked_child_is_refused_and_can_clean_up) {
    become_host(0);
    const pwj_view x = upload(on);
    pwj_kernel *kernel = create(on, "x + 1");
    ASSERT_OK(run(kernel, x, x, NULL));
    const pid_t child = fork();
    if (child == 0) {
        const pwj_status status = run(kernel, x, x, NULL);
        pwj_kernel_destroy(kernel);
        pwj_context_destroy(on->context);
        _exit(status == PWJ_ERROR_DEVICE ? 0 : 1);
    }
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
    cr_expect_eq(last_of(on, x, NULL), 5);
    pwj_kernel_destroy(kernel);
}

TestOnCuda(driver, a_failure_comes_in_the_drivers_words) {
    void *memory = NULL;
    cr_expect_eq(pwj_device_allocate(on->context, on->device, 1ULL << 42, &memory),
                 PWJ_ERROR_MEMORY);
    cr_expect_not_null(strstr(pwj_error_message(), "CUDA_ERROR_OUT_OF_MEMORY"), "%s",
                       pwj_error_message());
}
