/* The OpenCL driver against the mock, for what PoCL cannot show. */
#include "backends/devices/opencl/api.h"
#include "tests/backends/devices/opencl/mock/opencl.h"
#include "tests/jit/fixture.h"
#include "tests/support/listing.h"

#include <dlfcn.h>

static mock_state *mock;
static test_runner on;

static void load_mock(void) {
    void *library = dlopen(MOCK_OPENCL, RTLD_NOW);
    cr_assert_not_null(library, "%s", dlerror());
    mock = dlsym(library, "mock_opencl");
    test_runner_open(&on, TEST_ON_CPU);
}

static void finish(void) {
    test_runner_close(&on);
    test_release_memory();
}

TestSuite(mocked, .init = load_mock, .fini = finish);

Test(mocked, listing_describes_every_device_and_opens_none) {
    const char *listing = test_list_devices(&on);
    EXPECT_LISTED(listing,
                  "opencl:7 spirv64 (Mock device, driver 1.0) 17179869184 bytes, 512 proc");
    cr_expect(mock->contexts == 0 && mock->queues == 0 && mock->allocations == 0);
    ASSERT_OK(pwj_device_find(on.context, "opencl:3", &on.device));
    cr_expect_str_eq(test_list_devices(&on), listing);
    cr_expect(mock->contexts == 1 && mock->queues == 1);
}

static const size_t five_gigabytes = (size_t)5 << 30;

/* Negates a vector of that many bytes in place. */
static void negate(size_t bytes) {
    pwj_view x = {
        .dtype = PWJ_FLOAT32, .rank = 1, .shape = DIMS((int64_t)bytes / 4), .device = on.device};
    ASSERT_OK(pwj_device_allocate(on.context, on.device, bytes, &x.data));
    pwj_kernel *kernel = make_kernel(&on, "-x");
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL));
    pwj_kernel_destroy(kernel);
    pwj_device_release(on.context, on.device, x.data);
}

Test(mocked, intels_gpus_take_allocations_over_4_gb) {
    ASSERT_OK(pwj_device_find(on.context, "opencl", &on.device));
    negate(five_gigabytes);
    cr_expect_eq(mock->launches, 1);
    cr_expect_str_eq(mock->build_options, "-cl-fp32-correctly-rounded-divide-sqrt "
                                          "-cl-intel-greater-than-4GB-buffer-required");
    void *pinned = NULL;
    ASSERT_OK(pwj_device_allocate_pinned(on.context, on.device, five_gigabytes, &pinned));
    pwj_device_release_pinned(on.context, on.device, pinned);
}

Test(mocked, code_for_a_small_call_on_intels_gpus_can_serve_a_large_one) {
    ASSERT_OK(pwj_device_find(on.context, "opencl", &on.device));
    negate(64);
    cr_expect_eq(mock->flags, PWJ_CL_MEM_READ_WRITE);
    cr_expect_not_null(strstr(mock->build_options, "-cl-intel-greater-than-4GB-buffer-required"));
}

static void expect_nothing_of_intels(void) {
    ASSERT_OK(pwj_device_find(on.context, "opencl", &on.device));
    negate(64);
    cr_expect_str_eq(mock->build_options, "-cl-fp32-correctly-rounded-divide-sqrt");
    EXPECT_FAILURE(pwj_device_allocate(on.context, on.device, five_gigabytes, &(void *){0}),
                   PWJ_ERROR_MEMORY, "cannot allocate 5368709120 bytes");
    cr_expect_eq(mock->flags, PWJ_CL_MEM_READ_WRITE);
}

Test(mocked, another_vendor_is_given_neither_flag_nor_option) {
    mock->vendor = "Advanced Micro Devices, Inc.";
    expect_nothing_of_intels();
}

Test(mocked, nor_is_intels_driver_for_cpus) {
    mock->type = PWJ_CL_DEVICE_TYPE_CPU;
    expect_nothing_of_intels();
}

static bool falls_back(const char *text, pwj_dtype dtype) {
    ASSERT_OK(pwj_device_find(on.context, "opencl", &on.device));
    const pwj_view host = counting(dtype, 4);
    const size_t bytes = 4 * pwj_dtype_size(dtype);
    pwj_view x = host;
    x.device = on.device;
    ASSERT_OK(pwj_device_allocate(on.context, on.device, bytes, &x.data));
    ASSERT_OK(pwj_device_copy(on.context, on.device, x.data, host.data, bytes, NULL));
    const uint64_t before = stats_of(&on).fallbacks;
    pwj_kernel *kernel = make_kernel(&on, text);
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL));
    pwj_kernel_destroy(kernel);
    pwj_device_release(on.context, on.device, x.data);
    return stats_of(&on).fallbacks > before;
}

Test(mocked, ieee_float32_stays_on_the_device) {
    cr_expect_not(falls_back("sqrt(x) / 3", PWJ_FLOAT32));
}

Test(mocked, float32_falls_back_from_a_device_that_flushes) {
    mock->float32_config = PWJ_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    cr_expect(falls_back("x * x", PWJ_FLOAT32));
    cr_expect(falls_back("x * x", PWJ_BFLOAT16));
    cr_expect_eq(mock->launches, 0);
    cr_expect_not(falls_back("x * x", PWJ_INT32));

    on.options.fallback = PWJ_FALLBACK_ERROR;
    pwj_view x = {.dtype = PWJ_FLOAT32, .rank = 1, .shape = DIMS(4), .device = on.device};
    ASSERT_OK(pwj_device_allocate(on.context, on.device, 16, &x.data));
    pwj_kernel *kernel = make_kernel(&on, "x * x");
    EXPECT_FAILURE(pwj_kernel_run(kernel, VIEWS(x), VIEWS(x), NULL), PWJ_ERROR_UNSUPPORTED,
                   "it flushes subnormal float32");
    pwj_kernel_destroy(kernel);
    pwj_device_release(on.context, on.device, x.data);
}

Test(mocked, only_what_divides_falls_back_from_a_device_that_divides_loosely) {
    mock->float32_config = PWJ_CL_FP_DENORM;
    cr_expect(falls_back("x / 3", PWJ_FLOAT32));
    cr_expect(falls_back("sqrt(x)", PWJ_FLOAT32));
    cr_expect(falls_back("sigmoid(x)", PWJ_FLOAT32));
    cr_expect_not(falls_back("x * x + 1", PWJ_FLOAT32));
    cr_expect_null(strstr(mock->build_options, "correctly-rounded"));
}

Test(mocked, fast_math_takes_any_float32) {
    mock->float32_config = 0;
    on.options.math = PWJ_MATH_FAST;
    cr_expect_not(falls_back("sqrt(x) / 3", PWJ_FLOAT32));
}
