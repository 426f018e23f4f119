/* An open OpenCL device, as the files of the driver share it. */
#ifndef PWJ_BACKENDS_DEVICES_OPENCL_DEVICE_H
#define PWJ_BACKENDS_DEVICES_OPENCL_DEVICE_H

#include "backends/devices/device.h"
#include "backends/devices/opencl/api.h"

#include <pthread.h>

typedef struct pwj_opencl_stream {
    pwj_cl_queue queue;
    struct pwj_opencl_stream *next;
} pwj_opencl_stream;

/* The state that all who open a device share, for the life of the process. Memory and queues belong
 * to one OpenCL context, so sharing it lets any pwj_context use them. */
typedef struct pwj_opencl_unit {
    pwj_cl_device handle;
    pthread_mutex_t mutex;
    pwj_cl_context context;
    pwj_cl_queue default_queue;
    pwj_opencl_stream *streams; /* the other queues */
} pwj_opencl_unit;

typedef struct pwj_opencl_device {
    const pwj_allocator *allocator;
    int32_t index;
    const pwj_opencl_api *api;
    pwj_opencl_unit *unit;
    char build_options[128];
    uint64_t allocation_limit; /* in bytes, for one allocation */
    uint64_t past_limit_flag;  /* lifts that limit; 0 if nothing does */
    pwj_device_traits traits;
    char description[256];
} pwj_opencl_device;

/* Fails in a forked child, where the driver's threads are gone and a call would never return. */
pwj_status pwj_opencl_check_process(void);

static inline pwj_cl_queue pwj_opencl_queue(const pwj_opencl_device *device, void *stream) {
    return stream ? stream : device->unit->default_queue;
}

pwj_status pwj_opencl_create_queue(const pwj_opencl_device *device, pwj_cl_queue *queue);
void pwj_opencl_finish_all_queues(const pwj_opencl_device *device);

/* The driver's functions for code (code.c), memory (memory.c) and streams (streams.c). */
pwj_status pwj_opencl_link(void *device, const void *spirv, size_t size,
                           void (*write)(void *user, const void *bytes, size_t count), void *user);
pwj_status pwj_opencl_load(void *device, const void *image, size_t size, void **kernel);
void pwj_opencl_unload(void *device, void *kernel);
pwj_status pwj_opencl_launch(void *device, void *kernel, const pwj_grid *grid, void *stream);

pwj_status pwj_opencl_allocate(void *device, size_t bytes, void **memory);
void pwj_opencl_release(void *device, void *memory);
pwj_status pwj_opencl_allocate_on_stream(void *device, size_t bytes, void *stream, void **memory);
void pwj_opencl_release_on_stream(void *device, void *memory, void *stream);
pwj_status pwj_opencl_allocate_pinned(void *device, size_t bytes, void **memory);
void pwj_opencl_release_pinned(void *device, void *memory);
pwj_status pwj_opencl_copy(void *device, void *destination, const void *source, size_t bytes,
                           void *stream);

pwj_status pwj_opencl_synchronize(void *device, void *stream);
pwj_status pwj_opencl_create_stream(void *device, void **stream);
void pwj_opencl_destroy_stream(void *device, void *stream);
pwj_status pwj_opencl_create_event(void *device, void **event);
void pwj_opencl_destroy_event(void *device, void *event);
pwj_status pwj_opencl_record_event(void *device, void *event, void *stream);
pwj_status pwj_opencl_queue_wait(void *device, void *event, void *stream);
pwj_status pwj_opencl_query_event(void *device, void *event, bool wait, bool *finished);
pwj_status pwj_opencl_time_events(void *device, void *start, void *end, double *seconds);

#endif
