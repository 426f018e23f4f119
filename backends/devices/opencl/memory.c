/* A device's memory is coarse-grained shared virtual memory: the one kind that every OpenCL with
 * addresses has. The host reaches it only by copying. */
#include "backends/devices/opencl/device.h"

enum { ALIGNMENT = 64 };

static uint64_t size_flag(const pwj_opencl_device *d, size_t bytes) {
    return bytes > d->allocation_limit ? d->past_limit_flag : 0;
}

pwj_status pwj_opencl_allocate(void *device, size_t bytes, void **memory) {
    const pwj_opencl_device *d = device;
    PWJ_TRY(pwj_opencl_check_process());
    *memory = d->api->allocate(d->unit->context, PWJ_CL_MEM_READ_WRITE | size_flag(d, bytes), bytes,
                               ALIGNMENT);
    if (!*memory)
        return PWJ_FAIL(PWJ_ERROR_MEMORY, "cannot allocate %zu bytes on opencl:%d", bytes,
                        (int)d->index);
    return PWJ_OK;
}

/* OpenCL would free the memory from under the work that is queued. */
void pwj_opencl_release(void *device, void *memory) {
    const pwj_opencl_device *d = device;
    if (pwj_opencl_check_process() != PWJ_OK)
        return;
    pwj_opencl_finish_all_queues(d);
    d->api->release(d->unit->context, memory);
}

pwj_status pwj_opencl_allocate_on_stream(void *device, size_t bytes, void *stream, void **memory) {
    (void)stream;
    return pwj_opencl_allocate(device, bytes, memory);
}

void pwj_opencl_release_on_stream(void *device, void *memory, void *stream) {
    const pwj_opencl_device *d = device;
    if (d->api->release_in_order(pwj_opencl_queue(d, stream), 1, &memory, NULL, NULL, 0, NULL,
                                 NULL) != PWJ_CL_SUCCESS)
        pwj_opencl_release(device, memory);
}

/* Pinned memory is a buffer on the host that stays mapped. Its handle stands before it. */
pwj_status pwj_opencl_allocate_pinned(void *device, size_t bytes, void **memory) {
    static const char action[] = "allocate pinned memory";
    const pwj_opencl_device *d = device;
    const size_t whole = bytes < SIZE_MAX - ALIGNMENT ? bytes + ALIGNMENT : SIZE_MAX;
    pwj_cl_result result = PWJ_CL_SUCCESS;
    PWJ_TRY(pwj_opencl_check_process());
    pwj_cl_buffer buffer = d->api->create_buffer(
        d->unit->context, PWJ_CL_MEM_ALLOC_HOST_PTR | size_flag(d, whole), whole, NULL, &result);
    PWJ_TRY(pwj_opencl_check(result, action));
    char *mapped =
        d->api->map(d->unit->default_queue, buffer, true, PWJ_CL_MAP_READ | PWJ_CL_MAP_WRITE, 0,
                    whole, 0, NULL, NULL, &result);
    if (result == PWJ_CL_SUCCESS) {
        *(pwj_cl_buffer *)mapped = buffer;
        *memory = mapped + ALIGNMENT;
    } else {
        (void)d->api->release_buffer(buffer);
    }
    return pwj_opencl_check(result, action);
}

void pwj_opencl_release_pinned(void *device, void *memory) {
    const pwj_opencl_device *d = device;
    if (pwj_opencl_check_process() != PWJ_OK)
        return;
    char *mapped = (char *)memory - ALIGNMENT;
    pwj_cl_buffer buffer = *(pwj_cl_buffer *)mapped;
    (void)d->api->unmap(d->unit->default_queue, buffer, mapped, 0, NULL, NULL);
    (void)d->api->release_buffer(buffer);
}

/* OpenCL cannot say which side a pointer is on, so every copy waits. */
pwj_status pwj_opencl_copy(void *device, void *destination, const void *source, size_t bytes,
                           void *stream) {
    const pwj_opencl_device *d = device;
    PWJ_TRY(pwj_opencl_check_process());
    return pwj_opencl_check(
        d->api->copy(pwj_opencl_queue(d, stream), true, destination, source, bytes, 0, NULL, NULL),
        "copy to or from the device");
}
