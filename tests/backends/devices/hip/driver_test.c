/* The HIP driver against the mock. Most of the code that this runs is the CUDA driver's too. */
#include "ir/failure.h"
#include "tests/backends/devices/hip/mock/hip.h"
#include "tests/jit/fixture.h"
#include "tests/support/listing.h"
#include "tests/support/lists.h"

#include <dlfcn.h>

static mock_state *mock;
static test_runner on;

static void load_mock(void) {
    void *library = dlopen(MOCK_HIP, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    mock = dlsym(library, "mock_hip");
    test_runner_open(&on, TEST_ON_CPU);
}

TestSuite(hip, .init = load_mock);

static void use(const char *name) {
    ASSERT_OK(pwj_device_find(on.context, name, &on.device));
}

/* Whatever happened, the host finds HIP as it left it. */
static void finish(int objects_left) {
    test_runner_close(&on);
    test_release_memory();
    cr_expect(!mock->fault[0], "%s", mock->fault);
    cr_expect_eq(mock->live_objects, objects_left);
    cr_expect_eq(mock->last_error, 0);
    cr_expect_eq(mock->current_gpu, 0);
}

static pwj_view vector_on_gpu(const int64_t *length) {
    pwj_view view = {.dtype = PWJ_FLOAT32, .rank = 1, .shape = length, .device = on.device};
    ASSERT_OK(pwj_device_allocate(on.context, on.device, 4 * (size_t)*length, &view.data));
    return view;
}

static void release(pwj_view view) {
    pwj_device_release(on.context, on.device, view.data);
}

Test(hip, describes_each_gpu) {
    const pwj_device_info *info = NULL;
    use("hip");
    ASSERT_OK(pwj_device_describe(on.context, on.device, &info));
    cr_expect_str_eq(info->target, "gfx90a");
    cr_expect(info->processors == 104 && info->memory_bytes == 1 << 30);
    use("hip:1");
    ASSERT_OK(pwj_device_describe(on.context, on.device, &info));
    cr_expect_str_eq(info->target, "gfx1100");
    cr_expect_str_eq(info->description, "Mock card 1");
    EXPECT_FAILURE(pwj_device_find(on.context, "hip:2", &on.device), PWJ_ERROR_DEVICE, "has 2");
    finish(0);
}

Test(hip, listing_opens_no_gpu) {
    EXPECT_LISTED(test_list_devices(&on), "hip:1 gfx1100 (Mock card 1) 1073741824 bytes, 104 proc");
    cr_expect(mock->live_objects == 0 && mock->switches == 0);
    finish(0);
}

/* This suite starts with no HIP loaded. */
Test(late_hip, a_listing_that_found_none_does_not_keep_the_hosts_out) {
    test_runner early;
    test_runner_open(&early, TEST_ON_CPU);
    EXPECT_LISTED(test_list_devices(&early), "\nhip");
    load_mock();
    EXPECT_LISTED(test_list_devices(&early), "hip:0 gfx90a (Mock card 0)");
    test_runner_close(&early);
    use("hip:1");
    finish(0);
}

static void expect_unavailable(const char *reason) {
    pwj_device device;
    EXPECT_FAILURE(pwj_device_find(on.context, "hip", &device), PWJ_ERROR_DEVICE, reason);
    EXPECT_VALUES(&on, "a + 1", "int32[1]", "int32[2]");
    finish(0);
}

Test(hip, no_gpu_leaves_the_cpu_working) {
    mock->gpu_count = 0;
    expect_unavailable("cannot start HIP: it failed (hipErrorNoDevice)");
}

Test(hip, so_does_an_old_rocm) {
    mock->version = 50731921;
    expect_unavailable("ROCm 5, and ROCm 6 or later is needed");
}

Test(hip, a_processor_that_llvm_does_not_know_is_named) {
    mock->processors[0] = "gfx9999";
    use("hip");
    const pwj_view x = vector_on_gpu(DIMS(4));
    pwj_kernel *kernel = make_kernel(&on, "-x");
    cr_expect_neq(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL), PWJ_OK);
    cr_expect_not_null(strstr(pwj_error_message(), "gfx9999 is not among"));
    pwj_kernel_destroy(kernel);
    release(x);
    finish(0);
}

Test(hip, a_launch_has_its_gpu_stream_and_arguments_and_does_not_wait) {
    use("hip:1");
    ASSERT_OK(pwj_stream_create(on.context, on.device, &on.call.stream));
    const pwj_view x = vector_on_gpu(DIMS(1000));
    const pwj_view y = vector_on_gpu(DIMS(1000));
    pwj_kernel *kernel = make_kernel(&on, "sin(x)");
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(y), &on.call));
    cr_expect(mock->launches == 1 && mock->waits == 0);
    cr_expect(mock->launch.gpu == 1 && mock->launch.stream == on.call.stream);
    cr_expect(mock->launch.blocks == 8 && mock->launch.threads == 128);
    cr_expect(mock->launch.words[0] == (uintptr_t)y.data &&
              mock->launch.words[1] == (uintptr_t)x.data);
    pwj_kernel_destroy(kernel);
    pwj_stream_destroy(on.context, on.device, on.call.stream);
    release(x);
    release(y);
    finish(0);
}

static void shift_in_place(const char *gpu) {
    use(gpu);
    const pwj_view x = vector_on_gpu(DIMS(100));
    pwj_view head = x;
    head.shape = DIMS(99);
    pwj_view tail = head;
    tail.data = (float *)x.data + 1;
    pwj_kernel *kernel = make_kernel(&on, "-x");
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(head), VIEWS(tail), NULL));
    pwj_kernel_destroy(kernel);
    release(x);
}

Test(hip, a_temporary_waits_only_on_a_gpu_without_pools) {
    shift_in_place("hip:0");
    cr_expect(mock->ordered_allocations == 1 && mock->waits == 0);
    shift_in_place("hip:1");
    cr_expect(mock->ordered_allocations == 1 && mock->waits == 1);
    finish(0);
}

Test(hip, a_copy_waits_only_if_the_host_is_in_it) {
    use("hip:1");
    const pwj_view x = vector_on_gpu(DIMS(1));
    const pwj_view y = vector_on_gpu(DIMS(1));
    float *pinned = NULL;
    ASSERT_OK(pwj_device_allocate_pinned(on.context, on.device, sizeof *pinned, (void **)&pinned));
    ASSERT_OK(pwj_device_copy(on.context, on.device, x.data, &(float){3}, sizeof(float), NULL));
    ASSERT_OK(pwj_device_copy(on.context, on.device, y.data, x.data, sizeof(float), NULL));
    ASSERT_OK(pwj_device_copy(on.context, on.device, pinned, y.data, sizeof(float), NULL));
    cr_expect(*pinned == 3 && mock->waits == 2);
    EXPECT_FAILURE(pwj_device_allocate(on.context, on.device, 1UL << 31, &(void *){0}),
                   PWJ_ERROR_MEMORY, "asked of hip:1");
    pwj_device_release_pinned(on.context, on.device, pinned);
    release(x);
    release(y);
    finish(0);
}

Test(hip, events_order_streams_and_time_them) {
    pwj_event *start = NULL;
    pwj_event *end = NULL;
    bool finished = true;
    double seconds = 0;
    use("hip:1");
    ASSERT_OK(pwj_stream_create(on.context, on.device, &on.call.stream));
    ASSERT_OK(pwj_event_create(on.context, on.device, &start));
    ASSERT_OK(pwj_event_create(on.context, on.device, &end));
    ASSERT_OK(pwj_event_record(start, on.call.stream));
    ASSERT_OK(pwj_event_queue_wait(start, NULL));
    ASSERT_OK(pwj_event_record(end, NULL));
    ASSERT_OK(pwj_event_query(end, &finished));
    ASSERT_OK(pwj_event_elapsed(start, end, &seconds));
    cr_expect(!finished && seconds == 0.25);
    pwj_event_destroy(start);
    pwj_event_destroy(end);
    pwj_stream_destroy(on.context, on.device, on.call.stream);
    finish(0);
}

static const char halving[] = "def f(x):\n    while x > 1:\n        x /= 2\n    return x";

/* Whether a second call of the kernel, in place on a vector, waits for the GPU. */
static bool waits(const char *text) {
    const pwj_view x = vector_on_gpu(DIMS(4));
    const pwj_view inputs[] = {x, test_operand("70000")};
    pwj_kernel *kernel = make_kernel(&on, text);
    const size_t count = pwj_kernel_input_count(kernel);
    ASSERT_OK(pwj_kernel_run(kernel, inputs, count, VIEWS(x), &on.call));
    const int before = mock->waits;
    ASSERT_OK(pwj_kernel_run(kernel, inputs, count, VIEWS(x), &on.call));
    const bool waited = mock->waits > before;
    pwj_kernel_destroy(kernel);
    release(x);
    return waited;
}

/* The mock runs no kernel, so the test stores the failure in the word that the next call gets. */
Test(hip, a_failed_element_is_an_error_of_its_own_call_alone) {
    use("hip");
    const pwj_view x = vector_on_gpu(DIMS(4));
    pwj_kernel *kernel = make_kernel(&on, halving);
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL));
    *(uint32_t *)(uintptr_t)mock->launch.words[2] = PWJ_FAILURE_ITERATIONS;
    EXPECT_FAILURE(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL), PWJ_ERROR_ITERATIONS,
                   "max_iterations");
    ASSERT_OK(pwj_device_synchronize(on.context, on.device, NULL));
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL));
    pwj_kernel_destroy(kernel);
    release(x);
    finish(0);
}

Test(hip, only_a_kernel_that_can_fail_waits) {
    use("hip");
    cr_expect(waits(halving));
    cr_expect(waits("def f(x):\n for i in range(int(x)): x *= x\n return x"));
    cr_expect(waits("def f(x, n):\n for i in range(n):\n  if x > 9: break\n  x *= x\n return x"));
    cr_expect(!waits("x + 1"));
    cr_expect(!waits("fmod(x, x + 3) + digamma(x) + float32(gcd(int32(x), 6))"));
    cr_expect(!waits("def f(x):\n for i in range(999):\n  if x > 9: break\n  x *= x\n return x"));
    cr_expect(!waits("def f(x, n):\n for i in range(n, 0, -2): x *= x\n return x"));
    cr_expect(!waits("def f(x, n):\n while n > 9: n //= 2\n return x * n"));
    finish(0);
}

Test(hip, a_call_that_must_not_wait_has_its_kernel_stop_the_gpu) {
    use("hip");
    on.options.check = PWJ_CHECK_ASYNC;
    cr_expect(!waits(halving) && mock->launch.words[2] == 0);
    on.options.check = PWJ_CHECK_SYNC;
    cr_expect(!waits("@pwjit.kernel(check='async')\n"
                     "def f(x):\n while x > 1: x /= 2\n return x"));

    ASSERT_OK(pwj_stream_create(on.context, on.device, &on.call.stream));
    const pwj_view x = vector_on_gpu(DIMS(4));
    pwj_kernel *kernel = make_kernel(&on, halving);
    mock->capturing_stream = on.call.stream;
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), &on.call));
    mock->capturing_stream = NULL;
    cr_expect_eq(mock->launch.words[2], 0);
    pwj_kernel_destroy(kernel);
    pwj_stream_destroy(on.context, on.device, on.call.stream);
    release(x);
    finish(1); /* the captured module */
}

Test(hip, a_first_call_may_be_captured_and_its_code_then_stays) {
    use("hip");
    ASSERT_OK(pwj_stream_create(on.context, on.device, &on.call.stream));
    const pwj_view x = vector_on_gpu(DIMS(4));
    pwj_kernel *kernel = make_kernel(&on, "-x");
    mock->capturing_stream = on.call.stream;
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), &on.call));
    mock->capturing_stream = NULL;
    pwj_kernel_destroy(kernel);
    pwj_stream_destroy(on.context, on.device, on.call.stream);
    release(x);
    finish(1); /* the module */
}

Test(hip, the_steps_of_a_reduction_are_queued_with_no_wait) {
    use("hip");
    const pwj_view x = vector_on_gpu(DIMS(1 << 20));
    pwj_kernel *kernel = make_kernel(&on, "x / sum(x)");
    ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL));
    const mock_state before = *mock;
    ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL));
    cr_expect_geq(mock->launches - before.launches, 3, "runs, their total, and the quotient");
    cr_expect_eq(mock->ordered_allocations - before.ordered_allocations, 1);
    cr_expect_eq(mock->waits, before.waits);
    pwj_kernel_destroy(kernel);
    release(x);
    finish(0);
}

Test(hip, a_list_is_launched_in_turn) {
    use("hip");
    const pwj_view x = vector_on_gpu(DIMS(1000)), y = vector_on_gpu(DIMS(10));
    const pwj_view_list both = LIST(x, y);
    pwj_kernel *kernel = make_kernel(&on, "-x");
    ASSERT_OK(pwj_kernel_foreach(kernel, 2, &both, 1, &both, 1, NULL));
    cr_expect(mock->launches == 2 && mock->waits == 0);
    cr_expect_eq(mock->launch.words[0], (uintptr_t)y.data);
    pwj_kernel_destroy(kernel);
    release(x);
    release(y);
    finish(0);
}
