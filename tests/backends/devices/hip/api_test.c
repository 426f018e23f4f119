/* The table of functions is declared in CUDA's types. Here it is declared again with HIP's in their
 * place, which are passed in the same way, and compared with HIP's header. */
#include "backends/devices/hip/api.h"
#include "tests/support/support.h"

#include <hip/hip_runtime_api.h>

Test(hip_api, constants_agree_with_the_header) {
#define EXPECT_SAME_VALUE(name, theirs, value) cr_expect_eq((intptr_t)(theirs), value, #theirs);
    PWJ_HIP_CONSTANTS(EXPECT_SAME_VALUE)
    static const intptr_t shared_with_cuda[][2] = {
        {hipSuccess, PWJ_CUDA_SUCCESS},
        {hipErrorOutOfMemory, PWJ_CUDA_ERROR_OUT_OF_MEMORY},
        {hipErrorNotReady, PWJ_CUDA_ERROR_NOT_READY},
        {HIP_POINTER_ATTRIBUTE_MEMORY_TYPE, PWJ_CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
        {hipStreamCaptureModeRelaxed, PWJ_CU_STREAM_CAPTURE_MODE_RELAXED},
        {hipStreamCaptureStatusNone, PWJ_CU_STREAM_CAPTURE_STATUS_NONE},
        {hipStreamNonBlocking, PWJ_CU_STREAM_NON_BLOCKING},
        {hipHostMallocPortable, PWJ_CU_MEMHOSTALLOC_PORTABLE},
        {(intptr_t)HIP_LAUNCH_PARAM_BUFFER_POINTER, PWJ_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT},
        {(intptr_t)HIP_LAUNCH_PARAM_BUFFER_SIZE, PWJ_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT},
    };
    for (size_t i = 0; i < TEST_COUNT(shared_with_cuda); i++)
        cr_expect_eq(shared_with_cuda[i][0], shared_with_cuda[i][1], "row %zu", i);
    cr_expect_eq(sizeof(pwj_hip_properties), sizeof(hipDeviceProp_t));
    cr_expect_eq(offsetof(pwj_hip_properties, processor), offsetof(hipDeviceProp_t, gcnArchName));
}

typedef void *hip_address;
#define pwj_cu_address hip_address
#define pwj_cu_stream hipStream_t
#define pwj_cu_event hipEvent_t
#define pwj_cu_module hipModule_t
#define pwj_cu_function hipFunction_t
#define pwj_hip_properties hipDeviceProp_t

typedef struct in_hips_types {
    PWJ_CUDA_FUNCTIONS(PWJ_CUDA_MEMBER)
} in_hips_types;

#define EXPECT_TYPE(symbol, ...) \
    cr_expect(_Generic(&(symbol), __VA_ARGS__: true, default: false), #symbol);
#define EXPECT_EQUIVALENT(name, symbol) EXPECT_TYPE(symbol, __typeof__((in_hips_types){0}.name))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define EXPECT_OWN(name, symbol, result, parameters) EXPECT_TYPE(symbol, result(*) parameters)

Test(hip_api, functions_agree_with_the_header) {
    PWJ_HIP_EQUIVALENTS(EXPECT_EQUIVALENT)
    PWJ_HIP_FUNCTIONS(EXPECT_OWN)
}
