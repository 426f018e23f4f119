#include "backends/devices/cuda/api.h"
#include "tests/support/support.h"

#ifdef HAVE_CUDA_H
#include <cuda.h>

#define EXPECT_SAME_VALUE(name, value) cr_expect_eq((int)(name), (int)PWJ_##name, #name);
#define EXPECT_SAME_TYPE(name, symbol, parameters)                                           \
    cr_expect(_Generic(&(symbol), __typeof__((pwj_cuda_api){0}.name): true, default: false), \
              #symbol);
#endif

Test(cuda_api, our_declarations_agree_with_the_toolkits) {
#ifdef HAVE_CUDA_H
    PWJ_CUDA_CONSTANTS(EXPECT_SAME_VALUE)
    PWJ_CUDA_FUNCTIONS(EXPECT_SAME_TYPE)
    cr_expect_eq(sizeof(pwj_cu_pool_properties), sizeof(CUmemPoolProps));
    cr_expect_eq(offsetof(pwj_cu_pool_properties, location), offsetof(CUmemPoolProps, location.id));
    EXPECT_SAME_TYPE(launch_configured, cuLaunchKernelEx, )
    cr_expect_eq(sizeof(pwj_cu_launch), sizeof(CUlaunchConfig));
    cr_expect_eq(offsetof(pwj_cu_launch, stream), offsetof(CUlaunchConfig, hStream));
    cr_expect_eq(offsetof(pwj_cu_launch, attributes), offsetof(CUlaunchConfig, attrs));
    cr_expect_eq(sizeof(pwj_cu_launch_attribute), sizeof(CUlaunchAttribute));
    cr_expect_eq(offsetof(pwj_cu_launch_attribute, value), offsetof(CUlaunchAttribute, value));
#else
    cr_skip_test("cuda.h was not found");
#endif
}

Test(cuda_api, hidden_gpus_or_a_missing_driver_give_a_reason) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    test_runner on;
    test_runner_open(&on, TEST_ON_CPU);
    pwj_device device;
    cr_assert_eq(pwj_device_find(on.context, "cuda:0", &device), PWJ_ERROR_DEVICE);
    cr_assert_not_null(strstr(pwj_error_message(), "NVIDIA driver"), "%s", pwj_error_message());
    test_runner_close(&on);
}
