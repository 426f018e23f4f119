/* A GPU's streams and events, which are the driver's own handles. */
#include "backends/devices/cuda/gpu.h"

/* Leaves the GPU's context, and checks the result of the call that was made in it. */
static pwj_status finish(const pwj_gpu *gpu, pwj_visit *visit, pwj_cu_result result,
                         const char *action) {
    pwj_gpu_leave(gpu, visit);
    return pwj_cuda_check(gpu->api, result, action);
}

pwj_status pwj_cuda_synchronize(void *device, void *stream) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    return finish(gpu, &visit, gpu->api->synchronize(stream), "finish the work on the GPU");
}

pwj_status pwj_cuda_create_stream(void *device, void **stream) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    pwj_cu_stream made = NULL;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    const pwj_cu_result result = gpu->api->stream_create(&made, PWJ_CU_STREAM_NON_BLOCKING);
    *stream = made;
    return finish(gpu, &visit, result, "create a stream");
}

void pwj_cuda_destroy_stream(void *device, void *stream) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    if (pwj_gpu_enter_aside(gpu, &visit) != PWJ_OK)
        return;
    (void)gpu->api->stream_destroy(stream);
    pwj_gpu_leave(gpu, &visit);
}

pwj_status pwj_cuda_create_event(void *device, void **event) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    pwj_cu_event made = NULL;
    PWJ_TRY(pwj_gpu_enter_aside(gpu, &visit));
    const pwj_cu_result result = gpu->api->event_create(&made, 0);
    *event = made;
    return finish(gpu, &visit, result, "create an event");
}

void pwj_cuda_destroy_event(void *device, void *event) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    if (pwj_gpu_enter_aside(gpu, &visit) != PWJ_OK)
        return;
    (void)gpu->api->event_destroy(event);
    pwj_gpu_leave(gpu, &visit);
}

pwj_status pwj_cuda_record_event(void *device, void *event, void *stream) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    return finish(gpu, &visit, gpu->api->event_record(event, stream), "record an event");
}

pwj_status pwj_cuda_queue_wait(void *device, void *event, void *stream) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    return finish(gpu, &visit, gpu->api->stream_wait(stream, event, 0),
                  "make a stream wait for an event");
}

pwj_status pwj_cuda_query_event(void *device, void *event, bool wait, bool *finished) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    const pwj_cu_result result =
        wait ? gpu->api->event_synchronize(event) : gpu->api->event_query(event);
    *finished = result == PWJ_CUDA_SUCCESS;
    return finish(gpu, &visit, result == PWJ_CUDA_ERROR_NOT_READY ? PWJ_CUDA_SUCCESS : result,
                  "finish the work before an event");
}

pwj_status pwj_cuda_time_events(void *device, void *start, void *end, double *seconds) {
    const pwj_gpu *gpu = device;
    pwj_visit visit;
    float milliseconds = 0;
    PWJ_TRY(pwj_gpu_enter(gpu, &visit));
    const pwj_cu_result result = gpu->api->event_elapsed(&milliseconds, start, end);
    *seconds = (double)milliseconds / 1000;
    return finish(gpu, &visit, result, "time two events");
}
