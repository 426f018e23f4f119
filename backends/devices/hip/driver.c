/* The parts of the GPU driver that are specific to AMD. The rest is in backends/devices/cuda/. */
#include "backends/devices/cuda/gpu.h"
#include "backends/devices/hip/api.h"
#include "backends/devices/registry.h"
#include "backends/devices/vendor_library.h"
#include "base/memory.h"

#include <dlfcn.h>
#include <string.h>

enum {
    /* A launch has fewer than 2^32 threads, and a block of ours has at most 256. */
    MAX_BLOCKS = UINT32_MAX / 256,
    MAX_ARGUMENT_BYTES = 4096,
};

static pwj_status count_gpus(int32_t *count) {
    const pwj_cuda_api *api = NULL;
    PWJ_TRY(pwj_hip_api_lock(&api));
    const pwj_status status = pwj_cuda_check(api, api->device_count(count), "count the AMD GPUs");
    pwj_hip_api_unlock(false);
    PWJ_TRY(status);
    return *count > 0 ? PWJ_OK : PWJ_FAIL(PWJ_ERROR_DEVICE, "HIP finds no GPU");
}

static pwj_nvtx ranges;

/* AMD's profilers, and PyTorch, load the library that takes ranges; we never do. */
static pwj_status find_profiler(void) {
    static const char *const names[] = {"librocprofiler-sdk-roctx.so.1",
                                        "librocprofiler-sdk-roctx.so.0", "libroctx64.so.4"};
    static const pwj_symbol symbols[] = {{"roctxRangePushA", offsetof(pwj_nvtx, push_range)},
                                         {"roctxRangePop", offsetof(pwj_nvtx, pop_range)}};
    for (size_t i = 0; i < PWJ_COUNT(names); i++) {
        void *library = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
        if (library && !pwj_bind_symbols(library, symbols, PWJ_COUNT(symbols), &ranges))
            return PWJ_OK;
    }
    return PWJ_FAIL(PWJ_ERROR_DEVICE, "no profiler is loaded");
}

/* Our code runs with a processor's features on or off, so they are no part of the target. */
static pwj_status describe(pwj_gpu *gpu) {
    pwj_hip_properties properties = {0};
    PWJ_TRY(pwj_gpu_read(gpu, PWJ_HIP_MULTIPROCESSOR_COUNT, &gpu->traits.processors));
    PWJ_TRY(pwj_gpu_read(gpu, PWJ_HIP_MEMORY_POOLS_SUPPORTED, &gpu->has_pools));
    PWJ_TRY(pwj_cuda_check(gpu->api, pwj_hip_read_properties(gpu->index, &properties),
                           "read the GPU's properties"));
    properties.processor[strcspn(properties.processor, ":")] = '\0';
    PWJ_TRY(pwj_target_from_name(properties.processor, &gpu->target));
    gpu->traits.max_blocks = MAX_BLOCKS;
    gpu->traits.max_argument_bytes = MAX_ARGUMENT_BYTES;
    return PWJ_OK;
}

static pwj_status open_gpu(const pwj_opening *opening, void **device,
                           const pwj_device_traits **traits) {
    static pwj_first_use profiler = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    const pwj_cuda_api *api = NULL;
    PWJ_TRY(pwj_hip_api_lock(&api));
    const pwj_status status = pwj_gpu_open(api, describe, opening, device, traits);
    const bool is_in_use = status == PWJ_OK && !(opening->flags & PWJ_OPEN_TO_LIST);
    pwj_hip_api_unlock(is_in_use);
    if (is_in_use && pwj_start_once(&profiler, find_profiler) == PWJ_OK)
        ((pwj_gpu *)*device)->profiler = &ranges;
    return status;
}

static const pwj_driver driver = {PWJ_GPU_DRIVER, .name = "hip", .count = count_gpus,
                                  .open = open_gpu};

const pwj_vendor pwj_hip_vendor = {.driver = &driver, .is_capturing = pwj_cuda_is_capturing};
