/* An open GPU, NVIDIA's or AMD's, as the files of the two drivers share it. */
#ifndef PWJ_BACKENDS_DEVICES_CUDA_GPU_H
#define PWJ_BACKENDS_DEVICES_CUDA_GPU_H

#include "backends/devices/cuda/api.h"
#include "backends/devices/cuda/nvtx.h"
#include "backends/devices/device.h"

typedef struct pwj_gpu {
    const pwj_allocator *allocator;
    int32_t index;
    const pwj_cuda_api *api;
    pwj_cu_device handle;
    pwj_cu_context context;   /* the primary one, as PyTorch uses; NULL if only listed */
    const pwj_nvtx *profiler; /* NULL unless one is attached */
    uint32_t has_pools;       /* memory can be allocated in a stream's order */
    pwj_cu_pool pool;         /* for that memory; NULL for the driver's default */
    atomic_bool was_captured; /* a graph may hold our code */
    pwj_device_traits traits;
    pwj_target target;
    char description[128];
} pwj_gpu;

/* Serves as a driver's `open`. `describe` sets what each vendor reports in its own way: the target,
 * the processors, the limits and `has_pools`. It must not need a context. */
pwj_status pwj_gpu_open(const pwj_cuda_api *api, pwj_status (*describe)(pwj_gpu *gpu),
                        const pwj_opening *opening, void **device,
                        const pwj_device_traits **traits);
void pwj_gpu_close(void *device);

pwj_status pwj_gpu_read(const pwj_gpu *gpu, pwj_cu_enum attribute, uint32_t *value);

/* The calling thread's state, which pwj_gpu_leave restores. */
typedef struct pwj_visit {
    bool pushed_context;
    bool relaxed_capture;
    pwj_cu_enum capture_mode;
} pwj_visit;

/* Makes the GPU's context current. If this succeeds, the caller must call pwj_gpu_leave. */
pwj_status pwj_gpu_enter(const pwj_gpu *gpu, pwj_visit *visit);

/* The same, for work that is on no stream, such as loading code: it is allowed while a graph is
 * being captured, and forms no part of the graph. */
pwj_status pwj_gpu_enter_aside(const pwj_gpu *gpu, pwj_visit *visit);

void pwj_gpu_leave(const pwj_gpu *gpu, pwj_visit *visit);

/* The driver's functions for code (code.c), memory (memory.c) and streams (streams.c). */
pwj_status pwj_cuda_link(void *device, const void *ptx, size_t size,
                         void (*write)(void *user, const void *bytes, size_t count), void *user);
pwj_status pwj_cuda_load(void *device, const void *image, size_t size, void **kernel);
void pwj_cuda_unload(void *device, void *kernel);
pwj_status pwj_cuda_launch(void *device, void *kernel, const pwj_grid *grid, void *stream);

pwj_status pwj_cuda_allocate(void *device, size_t bytes, void **memory);
void pwj_cuda_release(void *device, void *memory);
pwj_status pwj_cuda_allocate_on_stream(void *device, size_t bytes, void *stream, void **memory);
void pwj_cuda_release_on_stream(void *device, void *memory, void *stream);
pwj_status pwj_cuda_allocate_pinned(void *device, size_t bytes, void **memory);
void pwj_cuda_release_pinned(void *device, void *memory);
pwj_status pwj_cuda_copy(void *device, void *destination, const void *source, size_t bytes,
                         void *stream);

pwj_status pwj_cuda_synchronize(void *device, void *stream);
bool pwj_cuda_is_capturing(void *device, void *stream);
void pwj_cuda_start_early(void *kernel);
pwj_status pwj_cuda_create_stream(void *device, void **stream);
void pwj_cuda_destroy_stream(void *device, void *stream);
pwj_status pwj_cuda_create_event(void *device, void **event);
void pwj_cuda_destroy_event(void *device, void *event);
pwj_status pwj_cuda_record_event(void *device, void *event, void *stream);
pwj_status pwj_cuda_queue_wait(void *device, void *event, void *stream);
pwj_status pwj_cuda_query_event(void *device, void *event, bool wait, bool *finished);
pwj_status pwj_cuda_time_events(void *device, void *start, void *end, double *seconds);

/* The members of a pwj_driver that are the same for both vendors. */
#define PWJ_GPU_DRIVER                                                                            \
    .version = PWJ_PLUGIN_VERSION, .size = sizeof(pwj_driver), .identity = "",                    \
    .error_message = pwj_error_message, .close = pwj_gpu_close, .load = pwj_cuda_load,            \
    .unload = pwj_cuda_unload, .launch = pwj_cuda_launch, .allocate = pwj_cuda_allocate,          \
    .release = pwj_cuda_release, .copy = pwj_cuda_copy, .synchronize = pwj_cuda_synchronize,      \
    .allocate_on_stream = pwj_cuda_allocate_on_stream,                                            \
    .release_on_stream = pwj_cuda_release_on_stream, .allocate_pinned = pwj_cuda_allocate_pinned, \
    .release_pinned = pwj_cuda_release_pinned, .create_stream = pwj_cuda_create_stream,           \
    .destroy_stream = pwj_cuda_destroy_stream, .create_event = pwj_cuda_create_event,             \
    .destroy_event = pwj_cuda_destroy_event, .record_event = pwj_cuda_record_event,               \
    .queue_wait = pwj_cuda_queue_wait, .query_event = pwj_cuda_query_event,                       \
    .time_events = pwj_cuda_time_events

#endif
