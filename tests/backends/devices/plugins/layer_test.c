/* The device layer is the same for every kind of device. */
#include "backends/devices/cuda/nvtx.h"
#include "tests/backends/devices/plugins/fixture.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define TestEachKind(name)                            \
    TEST_BODY(layer, name);                           \
    Test(layer, name##_sim) {                         \
        layer_##name##_body(open_runner("sim"));      \
    }                                                 \
    TEST_VARIANT(layer, name, cpu, TEST_ON_CPU)       \
    TEST_VARIANT(layer, name, cuda, TEST_ON_CUDA)     \
    TEST_VARIANT(layer, name, opencl, TEST_ON_OPENCL) \
    TEST_BODY(layer, name)

TestEachKind(describes_itself) {
    const pwj_device_info *info;
    pwj_device found;
    ASSERT_OK(pwj_device_describe(on->context, on->device, &info));
    ASSERT_OK(pwj_device_find(on->context, info->name, &found));
    cr_expect(found.kind == on->device.kind && found.index == on->device.index);
    cr_expect(info->available && info->target[0] && info->description[0]);
    cr_expect(info->memory_bytes >= 1 << 28 && info->processors >= 1);
    cr_expect(info->dtypes >> PWJ_COMPLEX64 & 1 && info->dtypes >> PWJ_FLOAT8_E5M2 & 1);
    cr_expect_eq(info->dtypes >> PWJ_FLOAT64 & 1, (info->capabilities & PWJ_CAN_FLOAT64) != 0);
}

static void expect_memory(const test_runner *on, uint64_t in_use, uint64_t peak) {
    pwj_memory_stats stats = {.size = sizeof stats};
    ASSERT_OK(pwj_device_memory_stats(on->context, on->device, &stats));
    cr_assert(stats.in_use == in_use && stats.peak == peak, "%llu in use, and a peak of %llu",
              (unsigned long long)stats.in_use, (unsigned long long)stats.peak);
}

TestEachKind(counts_its_memory) {
    void *blocks[300] = {0};
    test_random random = {1};
    uint64_t in_use = 0, peak = 0;
    for (size_t step = 0; step < 10 * TEST_COUNT(blocks); step++) {
        const bool is_last_round = step >= 9 * TEST_COUNT(blocks);
        const size_t i = step % TEST_COUNT(blocks);
        if (blocks[i] && (is_last_round || test_random_chance(&random, 50))) {
            pwj_device_release(on->context, on->device, blocks[i]);
            blocks[i] = NULL;
            in_use -= i;
        } else if (!blocks[i] && !is_last_round) {
            ASSERT_OK(pwj_device_allocate(on->context, on->device, i, &blocks[i]));
            cr_assert_eq((uintptr_t)blocks[i] % 64, 0);
            in_use += i;
        }
        peak = in_use > peak ? in_use : peak;
        expect_memory(on, in_use, peak);
    }
    ASSERT_OK(pwj_device_reset_peak(on->context, on->device));
    cr_expect_eq(pwj_device_allocate(on->context, on->device, SIZE_MAX, blocks), PWJ_ERROR_MEMORY);
    expect_memory(on, 0, 0);
}

Test(layer, a_second_release_is_refused) {
    test_runner *on = open_runner("sim");
    const pwj_view x = to_device(on, counting(PWJ_INT32, 4));
    pwj_device_release(on->context, on->device, x.data);
    pwj_device_release(on->context, on->device, x.data);
    expect_memory(on, 0, 16);
    cr_expect_not_null(strstr(warnings, "does not hold on sim:0"), "%s", warnings);
}

TestEachKind(orders_work_across_streams_and_times_it) {
    enum { LENGTH = 1 << 16 };
    pwj_context *context = on->context;
    void *first, *second, *pinned;
    pwj_event *start, *end;
    ASSERT_OK(pwj_stream_create(context, on->device, &first));
    ASSERT_OK(pwj_stream_create(context, on->device, &second));
    ASSERT_OK(pwj_event_create(context, on->device, &start));
    ASSERT_OK(pwj_event_create(context, on->device, &end));
    ASSERT_OK(pwj_device_allocate_pinned(context, on->device, LENGTH * sizeof(int32_t), &pinned));
    const pwj_view x = to_device(on, counting(PWJ_INT32, LENGTH));
    pwj_kernel *kernel = make_kernel(on, "x + 1");

    double seconds = 0;
    bool finished = false;
    ASSERT_OK(pwj_event_query(end, &finished));
    cr_expect(finished);
    ASSERT_OK(pwj_event_record(start, first));
    EXPECT_FAILURE(pwj_event_elapsed(start, end, &seconds), PWJ_ERROR_ARGUMENT,
                   "second event has not been recorded");
    for (int i = 0; i < 100; i++)
        ASSERT_OK(pwj_kernel_run(kernel, &x, 1, &x, 1,
                                 &(pwj_call_options){sizeof(pwj_call_options), .stream = first}));
    ASSERT_OK(pwj_event_record(end, first));
    ASSERT_OK(pwj_event_queue_wait(end, second));
    ASSERT_OK(
        pwj_device_copy(context, on->device, pinned, x.data, LENGTH * sizeof(int32_t), second));
    cr_expect_eq(((int32_t *)pinned)[LENGTH - 1], LENGTH + 99);
    ASSERT_OK(pwj_event_query(end, &finished));
    ASSERT_OK(pwj_event_elapsed(start, end, &seconds));
    cr_expect(finished && seconds > 0);

    pwj_kernel_destroy(kernel);
    pwj_device_release(context, on->device, x.data);
    pwj_device_release_pinned(context, on->device, pinned);
    pwj_event_destroy(start);
    pwj_event_destroy(end);
    pwj_stream_destroy(context, on->device, first);
    pwj_stream_destroy(context, on->device, second);
}

Test(layer, events_of_two_devices_are_not_compared) {
    test_runner *on = open_runner("sim");
    pwj_event *here, *there;
    ASSERT_OK(pwj_event_create(on->context, (pwj_device){0}, &here));
    ASSERT_OK(pwj_event_create(on->context, on->device, &there));
    EXPECT_FAILURE(pwj_event_elapsed(here, there, &(double){0}), PWJ_ERROR_ARGUMENT,
                   "on cpu and sim:0");
    pwj_event_destroy(here);
    pwj_event_destroy(there);
}

/* It is found from the program, since the two may have been moved to a machine with a GPU. */
static const char *attach_profiler(void) {
    char program[PATH_MAX], path[2 * PATH_MAX];
    cr_assert_not_null(realpath("/proc/self/exe", program));
    snprintf(path, sizeof path, "%s/../lib%s", dirname(program), strrchr(PROFILER, '/'));
    setenv("NVTX_INJECTION64_PATH", path, true);
    void *profiler = dlopen(path, RTLD_NOW);
    cr_assert_not_null(profiler, "%s", dlerror());
    return dlsym(profiler, "ranges_seen");
}

Test(ranges, there_are_none_without_a_profiler) {
    unsetenv("NVTX_INJECTION64_PATH");
    cr_expect_null(pwj_nvtx_open());
}

Test(ranges, reach_a_profiler) {
    const char *seen = attach_profiler();
    const pwj_nvtx *nvtx = pwj_nvtx_open();
    cr_assert_not_null(nvtx);
    nvtx->push_range("gelu");
    nvtx->pop_range();
    cr_expect_str_eq(seen, "(gelu)");
}

Test(ranges, are_named_after_the_kernel_cuda) {
    const char *seen = attach_profiler();
    test_runner on;
    test_runner_open(&on, TEST_ON_CUDA);
    on.exact_length = true;
    EXPECT_VALUES(&on, "def twice(x):\n    return 2 * x", "int32[4]", "int32[8]");
    cr_expect_not_null(strstr(seen, "(twice)"), "%s", seen);
    test_runner_close(&on);
}
