/* The parts of the GPU driver that are specific to NVIDIA. */
#include "backends/devices/cuda/gpu.h"
#include "backends/devices/registry.h"
#include "backends/targets/nvidia.h"

static pwj_status count_gpus(int32_t *count) {
    const pwj_cuda_api *api = NULL;
    PWJ_TRY(pwj_cuda_api_open(&api));
    PWJ_TRY(pwj_cuda_check(api, api->device_count(count), "count the NVIDIA GPUs"));
    return *count > 0 ? PWJ_OK : PWJ_FAIL(PWJ_ERROR_DEVICE, "the NVIDIA driver finds no GPU");
}

static pwj_status describe(pwj_gpu *gpu) {
    uint32_t major = 0;
    uint32_t minor = 0;
    PWJ_TRY(pwj_gpu_read(gpu, PWJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    PWJ_TRY(pwj_gpu_read(gpu, PWJ_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    PWJ_TRY(
        pwj_gpu_read(gpu, PWJ_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &gpu->traits.processors));
    PWJ_TRY(pwj_gpu_read(gpu, PWJ_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &gpu->has_pools));
    const uint32_t generation = 10 * major + minor;
    if (generation < PWJ_CUDA_OLDEST)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "the %s is sm_%u, and sm_%d or later is needed",
                        gpu->description, (unsigned)generation, PWJ_CUDA_OLDEST);
    gpu->target = pwj_cuda_target(generation, gpu->api->version);
    gpu->traits.max_blocks = INT32_MAX;
    return PWJ_OK;
}

/* The default pool gives its memory back whenever the host waits, and the next call that needs a
 * few partial sums would then take far longer to map memory than to run. It serves if this fails.
 */
static void create_pool(pwj_gpu *gpu) {
    uint64_t kept_bytes = 64 << 20;
    const pwj_cu_pool_properties properties = {.allocation_type = PWJ_CU_MEM_ALLOCATION_TYPE_PINNED,
                                               .location_type = PWJ_CU_MEM_LOCATION_TYPE_DEVICE,
                                               .location = gpu->handle};
    pwj_visit visit;
    pwj_cu_pool pool;
    if (!gpu->has_pools || pwj_gpu_enter_aside(gpu, &visit) != PWJ_OK)
        return;
    if (gpu->api->pool_create(&pool, (const void *)&properties) == PWJ_CUDA_SUCCESS) {
        gpu->pool = pool;
        (void)gpu->api->pool_set(pool, PWJ_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes);
    }
    pwj_gpu_leave(gpu, &visit);
}

static pwj_status open_gpu(const pwj_opening *opening, void **device,
                           const pwj_device_traits **traits) {
    const pwj_cuda_api *api = NULL;
    PWJ_TRY(pwj_cuda_api_open(&api));
    PWJ_TRY(pwj_gpu_open(api, describe, opening, device, traits));
    if (!(opening->flags & PWJ_OPEN_TO_LIST)) {
        ((pwj_gpu *)*device)->profiler = pwj_nvtx_open();
        create_pool(*device);
    }
    return PWJ_OK;
}

/* The target depends on the driver's version too. */
static void amend(pwj_open_device *device) {
    device->target = ((const pwj_gpu *)device->state)->target;
}

static const pwj_driver driver = {PWJ_GPU_DRIVER, .name = "cuda", .count = count_gpus,
                                  .open = open_gpu, .link = pwj_cuda_link};

const pwj_vendor pwj_cuda_vendor = {&driver, amend, pwj_cuda_is_capturing, pwj_cuda_start_early};
