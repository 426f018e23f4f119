/* From PTX to a running kernel. An image is the cubin that the driver made, so a disk hit pays for
 * neither LLVM nor the driver's compiler; or it is PTX, if it was made where there is no GPU.
 * AMD's is the code object, which needs no linking. */
#include "backends/devices/cuda/gpu.h"

#include "base/memory.h"

#include <string.h>

typedef struct cuda_code {
    pwj_cu_module module;
    pwj_cu_function function;
    atomic_bool was_captured;
    bool starts_early;
    /* A copy of the image, if the driver borrows it. Like the module, it may outlive the
     * context. */
    void *image;
} cuda_code;

/* The cubin belongs to the link. */
static pwj_cu_result make_cubin(const pwj_cuda_api *api, pwj_cu_link link, const void *ptx,
                                size_t ptx_size, void **cubin, size_t *size) {
    /* The size includes the zero byte that ends the text. */
    const pwj_cu_result result = api->link_add(link, PWJ_CU_JIT_INPUT_PTX, (void *)ptx,
                                               ptx_size + 1, "pwjit", 0, NULL, NULL);
    return result == PWJ_CUDA_SUCCESS ? api->link_complete(link, cubin, size) : result;
}

pwj_status pwj_cuda_link(void *device, const void *ptx, size_t size,
                         void (*write)(void *user, const void *bytes, size_t count), void *user) {
    const pwj_gpu *gpu = device;
    char log[512] = "";
    pwj_cu_enum options[] = {PWJ_CU_JIT_ERROR_LOG_BUFFER, PWJ_CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)};
    pwj_visit visit;
    pwj_cu_link link = NULL;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    pwj_cu_result result = gpu->api->link_create(PWJ_COUNT(options), options, values, &link);
    if (result == PWJ_CUDA_SUCCESS) {
        void *cubin = NULL;
        size_t cubin_size = 0;
        result = make_cubin(gpu->api, link, ptx, size, &cubin, &cubin_size);
        if (result == PWJ_CUDA_SUCCESS)
            write(user, cubin, cubin_size);
        (void)gpu->api->link_destroy(link);
    }
    pwj_gpu_leave(gpu, &visit);

    const pwj_status status = pwj_cuda_check(gpu->api, result, "compile PTX for the GPU");
    if (status != PWJ_OK && log[0])
        return PWJ_FAIL(status, "%s: %s", pwj_error_message(), log);
    return status;
}

static pwj_status load_module(const pwj_gpu *gpu, const void *image, cuda_code *code) {
    const pwj_cuda_api *api = gpu->api;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    pwj_cu_result result = api->module_load(&code->module, image);
    if (result == PWJ_CUDA_SUCCESS) {
        result = api->module_function(&code->function, code->module, PWJ_KERNEL_SYMBOL);
        if (result != PWJ_CUDA_SUCCESS)
            (void)api->module_unload(code->module);
    }
    pwj_gpu_leave(gpu, &visit);
    return pwj_cuda_check(api, result, "load a kernel onto the GPU");
}

static pwj_status load_copy(const pwj_gpu *gpu, const void *image, size_t size, cuda_code *code) {
    code->image = pwj_allocate(&pwj_system_allocator, size);
    if (!code->image)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = load_module(gpu, memcpy(code->image, image, size), code);
    if (status != PWJ_OK)
        pwj_release(&pwj_system_allocator, code->image);
    return status;
}

pwj_status pwj_cuda_load(void *device, const void *image, size_t size, void **kernel) {
    const pwj_gpu *gpu = device;
    cuda_code *loaded = pwj_allocate_zeroed(gpu->allocator, sizeof *loaded);
    if (!loaded)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = gpu->api->borrows_images ? load_copy(gpu, image, size, loaded)
                                                       : load_module(gpu, image, loaded);
    if (status == PWJ_OK)
        *kernel = loaded;
    else
        pwj_release(gpu->allocator, loaded);
    return status;
}

void pwj_cuda_start_early(void *kernel) {
    ((cuda_code *)kernel)->starts_early = true;
}

/* Nothing tells us when a graph is gone, so code that one has captured stays for good. */
void pwj_cuda_unload(void *device, void *kernel) {
    const pwj_gpu *gpu = device;
    cuda_code *loaded = kernel;
    pwj_visit visit;
    if (!atomic_load(&loaded->was_captured) && pwj_gpu_enter_aside(gpu, &visit) == PWJ_OK) {
        (void)gpu->api->module_unload(loaded->module);
        pwj_gpu_leave(gpu, &visit);
        pwj_release(&pwj_system_allocator, loaded->image);
    }
    pwj_release(gpu->allocator, loaded);
}

/* The legacy default stream cannot be captured. */
static bool is_capturing(const pwj_gpu *gpu, pwj_cu_stream stream) {
    pwj_cu_enum status = PWJ_CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream)
        (void)gpu->api->capture_status(stream, &status);
    return status != PWJ_CU_STREAM_CAPTURE_STATUS_NONE;
}

/* The per-thread default stream is that of the current context. */
bool pwj_cuda_is_capturing(void *device, void *stream) {
    pwj_visit visit;
    if (pwj_gpu_enter(device, &visit) != PWJ_OK)
        return false;
    const bool answer = is_capturing(device, stream);
    pwj_gpu_leave(device, &visit);
    return answer;
}

static void note_capture(pwj_gpu *gpu, cuda_code *code, pwj_cu_stream stream) {
    if (!atomic_load_explicit(&code->was_captured, memory_order_relaxed) &&
        is_capturing(gpu, stream)) {
        atomic_store(&code->was_captured, true);
        atomic_store(&gpu->was_captured, true);
    }
}

static pwj_cu_result launch(const pwj_cuda_api *api, const cuda_code *code, const pwj_grid *grid,
                            void *stream, void **extra) {
    if (!code->starts_early || !api->launch_configured)
        return api->launch(code->function, grid->blocks, 1, 1, grid->threads, 1, 1, 0, stream, NULL,
                           extra);
    pwj_cu_launch_attribute early = {PWJ_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                     {1}};
    const pwj_cu_launch launch = {
        {grid->blocks, 1, 1}, {grid->threads, 1, 1}, 0, stream, &early, 1};
    return api->launch_configured((const void *)&launch, code->function, NULL, extra);
}

static pwj_status queue(pwj_gpu *gpu, cuda_code *code, const pwj_grid *grid, void *stream) {
    size_t bytes = grid->argument_bytes;
    void *extra[] = {(void *)PWJ_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, (void *)grid->arguments,
                     (void *)PWJ_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &bytes,
                     (void *)gpu->api->launch_list_end};
    note_capture(gpu, code, stream);
    if (gpu->profiler)
        (void)gpu->profiler->push_range(grid->name);
    const pwj_cu_result result = launch(gpu->api, code, grid, stream, extra);
    if (gpu->profiler)
        (void)gpu->profiler->pop_range();
    return pwj_cuda_check(gpu->api, result, "launch a kernel on the GPU");
}

pwj_status pwj_cuda_launch(void *device, void *kernel, const pwj_grid *grid, void *stream) {
    pwj_gpu *gpu = device;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    const pwj_status status = queue(gpu, kernel, grid, stream);
    pwj_gpu_leave(gpu, &visit);
    return status;
}
