/* Opens a GPU, and works in its context without disturbing the caller's current one. */
#include "backends/devices/cuda/gpu.h"

#include "base/memory.h"

pwj_status pwj_gpu_enter(const pwj_gpu *gpu, pwj_visit *visit) {
    pwj_cu_context current = NULL;
    PWJ_TRY(pwj_cuda_check(gpu->api, gpu->api->current_context(&current), "use the GPU"));
    *visit = (pwj_visit){.pushed_context = current != gpu->context};
    if (!visit->pushed_context)
        return PWJ_OK;
    return pwj_cuda_check(gpu->api, gpu->api->push_context(gpu->context),
                          "make the GPU's context current");
}

pwj_status pwj_gpu_enter_aside(const pwj_gpu *gpu, pwj_visit *visit) {
    PWJ_TRY(pwj_gpu_enter(gpu, visit));
    visit->capture_mode = PWJ_CU_STREAM_CAPTURE_MODE_RELAXED;
    visit->relaxed_capture =
        gpu->api->exchange_capture_mode(&visit->capture_mode) == PWJ_CUDA_SUCCESS;
    return PWJ_OK;
}

void pwj_gpu_leave(const pwj_gpu *gpu, pwj_visit *visit) {
    pwj_cu_context ours = NULL;
    if (visit->relaxed_capture)
        (void)gpu->api->exchange_capture_mode(&visit->capture_mode);
    if (visit->pushed_context)
        (void)gpu->api->pop_context(&ours);
}

pwj_status pwj_gpu_read(const pwj_gpu *gpu, pwj_cu_enum attribute, uint32_t *value) {
    int answer = 0;
    const pwj_cu_result result = gpu->api->device_attribute(&answer, attribute, gpu->handle);
    *value = (uint32_t)answer;
    return pwj_cuda_check(gpu->api, result, "read the GPU's properties");
}

static pwj_status identify(pwj_gpu *gpu) {
    const pwj_cuda_api *api = gpu->api;
    size_t memory_bytes = 0;
    PWJ_TRY(pwj_cuda_check(api, api->device_at(&gpu->handle, gpu->index), "find the GPU"));
    PWJ_TRY(pwj_cuda_check(api,
                           api->device_name(gpu->description, sizeof gpu->description, gpu->handle),
                           "read the GPU's name"));
    PWJ_TRY(pwj_cuda_check(api, api->device_memory(&memory_bytes, gpu->handle),
                           "read the size of the GPU's memory"));
    gpu->traits = (pwj_device_traits){.size = sizeof gpu->traits,
                                      .description = gpu->description,
                                      .memory_bytes = memory_bytes,
                                      .capabilities = PWJ_CAN_ALL,
                                      .target = gpu->target.name};
    return PWJ_OK;
}

static pwj_status attach(pwj_gpu *gpu) {
    const pwj_cuda_api *api = gpu->api;
    return pwj_cuda_check(api, api->retain_context(&gpu->context, gpu->handle),
                          "open the GPU's primary context");
}

pwj_status pwj_gpu_open(const pwj_cuda_api *api, pwj_status (*describe)(pwj_gpu *gpu),
                        const pwj_opening *opening, void **device,
                        const pwj_device_traits **traits) {
    pwj_gpu *gpu = pwj_allocate_zeroed(opening->allocator, sizeof *gpu);
    if (!gpu)
        return PWJ_ERROR_MEMORY;
    gpu->allocator = opening->allocator;
    gpu->index = opening->index;
    gpu->api = api;
    pwj_status status = identify(gpu);
    if (status == PWJ_OK)
        status = describe(gpu);
    if (status == PWJ_OK && !(opening->flags & PWJ_OPEN_TO_LIST))
        status = attach(gpu);
    if (status != PWJ_OK) {
        pwj_release(opening->allocator, gpu);
        return status;
    }
    *device = gpu;
    *traits = &gpu->traits;
    return PWJ_OK;
}

void pwj_gpu_close(void *device) {
    pwj_gpu *gpu = device;
    pwj_visit visit;
    if (gpu->pool && !atomic_load(&gpu->was_captured) &&
        pwj_gpu_enter_aside(gpu, &visit) == PWJ_OK) {
        (void)gpu->api->pool_destroy(gpu->pool);
        pwj_gpu_leave(gpu, &visit);
    }
    if (gpu->context && !atomic_load(&gpu->was_captured))
        (void)gpu->api->release_context(gpu->handle);
    pwj_release(gpu->allocator, gpu);
}
