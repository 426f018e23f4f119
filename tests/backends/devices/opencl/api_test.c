#include "backends/devices/opencl/api.h"
#include "tests/jit/fixture.h"

#if __has_include(<CL/cl.h>)
#define CL_TARGET_OPENCL_VERSION 210
#include <CL/cl.h>
#endif

#define EXPECT_SAME_VALUE(name, value) cr_expect_eq(name, PWJ_##name, #name);
#define EXPECT_SAME_TYPE(name, symbol, result, parameters)                                     \
    cr_expect(_Generic(&(symbol), __typeof__((pwj_opencl_api){0}.name): true, default: false), \
              #symbol);

Test(opencl_api, our_declarations_agree_with_the_headers) {
#ifdef CL_TARGET_OPENCL_VERSION
    PWJ_OPENCL_CONSTANTS(EXPECT_SAME_VALUE)
    PWJ_OPENCL_FUNCTIONS(EXPECT_SAME_TYPE)
#else
    cr_skip_test("CL/cl.h was not found");
#endif
}

static void expect_no_device(void) {
    test_runner on;
    pwj_device device;
    setenv("OCL_ICD_VENDORS", test_temporary_folder(), false);
    test_runner_open(&on, TEST_ON_CPU);
    cr_assert_eq(pwj_device_find(on.context, "opencl", &device), PWJ_ERROR_DEVICE);
    cr_expect(strstr(pwj_error_message(), "no OpenCL driver is installed, or none would load") ||
                  strstr(pwj_error_message(), "OpenCL is not installed"),
              "%s", pwj_error_message());
    EXPECT_VALUES(&on, "a + 1", "int32[1]", "int32[2]");
    test_runner_close(&on);
}

Test(opencl_api, no_driver_gives_a_reason_and_leaves_the_cpu_working) {
    unsetenv("OCL_ICD_VENDORS");
    expect_no_device();
}

Test(opencl_api, so_does_a_driver_that_does_not_load) {
    setenv("OCL_ICD_VENDORS", "libno-such-driver.so", true);
    expect_no_device();
}
