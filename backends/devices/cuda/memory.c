/* A GPU's memory. Host and device share one address space, so the driver tells from a pointer
 * which side it is on. */
#include "backends/devices/cuda/gpu.h"

static pwj_status finish_allocation(const pwj_gpu *gpu, pwj_cu_result result, size_t bytes) {
    const pwj_status status = pwj_cuda_check(gpu->api, result, "allocate GPU memory");
    if (status != PWJ_OK)
        return PWJ_FAIL(status, "%s; %zu bytes were asked of %s:%d", pwj_error_message(), bytes,
                        gpu->api->kind, (int)gpu->index);
    return PWJ_OK;
}

pwj_status pwj_cuda_allocate(void *device, size_t bytes, void **memory) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    pwj_cu_address address = 0;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    const pwj_cu_result result = gpu->api->allocate(&address, bytes);
    pwj_gpu_leave(gpu, &visit);
    *memory = (void *)(uintptr_t)address;
    return finish_allocation(gpu, result, bytes);
}

void pwj_cuda_release(void *device, void *memory) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    if (pwj_gpu_enter_aside(gpu, &visit) != PWJ_OK)
        return;
    (void)gpu->api->release((uintptr_t)memory);
    pwj_gpu_leave(gpu, &visit);
}

/* A GPU without memory pools, as some virtual ones are, falls back on plain memory and a wait. */
pwj_status pwj_cuda_allocate_on_stream(void *device, size_t bytes, void *stream, void **memory) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    pwj_cu_address address = 0;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    const pwj_cu_result result =
        gpu->pool        ? gpu->api->allocate_from_pool(&address, bytes, gpu->pool, stream)
        : gpu->has_pools ? gpu->api->allocate_in_order(&address, bytes, stream)
                         : gpu->api->allocate(&address, bytes);
    pwj_gpu_leave(gpu, &visit);
    *memory = (void *)(uintptr_t)address;
    return finish_allocation(gpu, result, bytes);
}

void pwj_cuda_release_on_stream(void *device, void *memory, void *stream) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    if (pwj_gpu_enter_aside(gpu, &visit) != PWJ_OK)
        return;
    if (gpu->has_pools) {
        (void)gpu->api->release_in_order((uintptr_t)memory, stream);
    } else {
        (void)gpu->api->synchronize(stream);
        (void)gpu->api->release((uintptr_t)memory);
    }
    pwj_gpu_leave(gpu, &visit);
}

pwj_status pwj_cuda_allocate_pinned(void *device, size_t bytes, void **memory) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    const pwj_cu_result result =
        gpu->api->allocate_on_host(memory, bytes, PWJ_CU_MEMHOSTALLOC_PORTABLE);
    pwj_gpu_leave(gpu, &visit);
    return pwj_cuda_check(gpu->api, result, "allocate pinned memory");
}

void pwj_cuda_release_pinned(void *device, void *memory) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    if (pwj_gpu_enter_aside(gpu, &visit) != PWJ_OK)
        return;
    (void)gpu->api->release_on_host(memory);
    pwj_gpu_leave(gpu, &visit);
}

static bool is_on_a_device(const pwj_cuda_api *api, const void *memory) {
    pwj_cu_enum attribute = PWJ_CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    pwj_cu_enum type = 0;
    void *answer = &type;
    (void)api->pointer_attributes(1, &attribute, &answer, (uintptr_t)memory);
    return type == PWJ_CU_MEMORYTYPE_DEVICE;
}

pwj_status pwj_cuda_copy(void *device, void *destination, const void *source, size_t bytes,
                         void *stream) {
    const pwj_gpu *gpu = device;
    const pwj_cuda_api *api = gpu->api;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    pwj_cu_result result = api->copy((uintptr_t)destination, (uintptr_t)source, bytes, stream);
    if (result == PWJ_CUDA_SUCCESS &&
        !(is_on_a_device(api, destination) && is_on_a_device(api, source)))
        result = api->synchronize(stream);
    pwj_gpu_leave(gpu, &visit);
    return pwj_cuda_check(api, result, "copy to or from the GPU");
}
