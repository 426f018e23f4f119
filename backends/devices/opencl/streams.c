/* A stream is a command queue that runs in order. OpenCL makes a new event for each command, so an
 * event of ours holds that of the latest marker. */
#include "backends/devices/opencl/device.h"

#include "base/memory.h"

/* ---- Streams --------------------------------------------------------------------------------- */

pwj_status pwj_opencl_create_queue(const pwj_opencl_device *device, pwj_cl_queue *queue) {
    static const uint64_t timed[] = {PWJ_CL_QUEUE_PROPERTIES, PWJ_CL_QUEUE_PROFILING_ENABLE, 0};
    pwj_cl_result result = PWJ_CL_SUCCESS;
    *queue = device->api->create_queue(device->unit->context, device->unit->handle, timed, &result);
    return pwj_opencl_check(result, "create a stream");
}

void pwj_opencl_finish_all_queues(const pwj_opencl_device *device) {
    pwj_opencl_unit *unit = device->unit;
    (void)device->api->finish(unit->default_queue);
    pthread_mutex_lock(&unit->mutex);
    for (const pwj_opencl_stream *s = unit->streams; s; s = s->next)
        (void)device->api->finish(s->queue);
    pthread_mutex_unlock(&unit->mutex);
}

/* The list outlives any one context, and so its allocator. */
pwj_status pwj_opencl_create_stream(void *device, void **stream) {
    const pwj_opencl_device *d = device;
    PWJ_TRY(pwj_opencl_check_process());
    pwj_opencl_stream *made = pwj_allocate(&pwj_system_allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = pwj_opencl_create_queue(d, &made->queue);
    if (status != PWJ_OK) {
        pwj_release(&pwj_system_allocator, made);
        return status;
    }
    *stream = made->queue;
    pthread_mutex_lock(&d->unit->mutex);
    made->next = d->unit->streams;
    d->unit->streams = made;
    pthread_mutex_unlock(&d->unit->mutex);
    return PWJ_OK;
}

/* Once the queue is off the list, releasing memory no longer waits for it. */
void pwj_opencl_destroy_stream(void *device, void *stream) {
    const pwj_opencl_device *d = device;
    if (pwj_opencl_check_process() != PWJ_OK)
        return;
    (void)d->api->finish(stream);
    pthread_mutex_lock(&d->unit->mutex);
    pwj_opencl_stream **link = &d->unit->streams;
    while (*link && (*link)->queue != stream)
        link = &(*link)->next;
    pwj_opencl_stream *gone = *link;
    if (gone)
        *link = gone->next;
    pthread_mutex_unlock(&d->unit->mutex);
    pwj_release(&pwj_system_allocator, gone);
    (void)d->api->release_queue(stream);
}

pwj_status pwj_opencl_synchronize(void *device, void *stream) {
    pwj_opencl_device *d = device;
    PWJ_TRY(pwj_opencl_check_process());
    return pwj_opencl_check(d->api->finish(pwj_opencl_queue(d, stream)),
                            "finish the work on the device");
}

/* ---- Events ---------------------------------------------------------------------------------- */

pwj_status pwj_opencl_create_event(void *device, void **event) {
    const pwj_opencl_device *d = device;
    *event = pwj_allocate_zeroed(d->allocator, sizeof(pwj_cl_event));
    return *event ? PWJ_OK : PWJ_ERROR_MEMORY;
}

void pwj_opencl_destroy_event(void *device, void *event) {
    const pwj_opencl_device *d = device;
    const pwj_cl_event *latest = event;
    if (*latest && pwj_opencl_check_process() == PWJ_OK)
        (void)d->api->release_event(*latest);
    pwj_release(d->allocator, event);
}

/* Another queue may wait for a marker only once its own queue has been flushed. */
pwj_status pwj_opencl_record_event(void *device, void *event, void *stream) {
    static const char action[] = "record an event";
    const pwj_opencl_device *d = device;
    pwj_cl_queue queue = pwj_opencl_queue(d, stream);
    pwj_cl_event *latest = event;
    pwj_cl_event marker = NULL;
    PWJ_TRY(pwj_opencl_check_process());
    PWJ_TRY(pwj_opencl_check(d->api->marker(queue, 0, NULL, &marker), action));
    if (*latest)
        (void)d->api->release_event(*latest);
    *latest = marker;
    return pwj_opencl_check(d->api->flush(queue), action);
}

pwj_status pwj_opencl_queue_wait(void *device, void *event, void *stream) {
    const pwj_opencl_device *d = device;
    PWJ_TRY(pwj_opencl_check_process());
    return pwj_opencl_check(d->api->barrier(pwj_opencl_queue(d, stream), 1, event, NULL),
                            "make a stream wait for an event");
}

pwj_status pwj_opencl_query_event(void *device, void *event, bool wait, bool *finished) {
    static const char action[] = "finish the work before an event";
    const pwj_opencl_device *d = device;
    const pwj_cl_event *latest = event;
    pwj_cl_result state = PWJ_CL_COMPLETE; /* positive until then, and negative after a failure */
    PWJ_TRY(pwj_opencl_check_process());
    PWJ_TRY(
        pwj_opencl_check(wait ? d->api->wait(1, latest)
                              : d->api->event_info(*latest, PWJ_CL_EVENT_COMMAND_EXECUTION_STATUS,
                                                   sizeof state, &state, NULL),
                         action));
    *finished = state == PWJ_CL_COMPLETE;
    return state < 0 ? pwj_opencl_check(state, action) : PWJ_OK;
}

static pwj_status read_time(const pwj_opencl_device *d, const pwj_cl_event *event,
                            uint64_t *nanoseconds) {
    return pwj_opencl_check(d->api->event_time(*event, PWJ_CL_PROFILING_COMMAND_END,
                                               sizeof *nanoseconds, nanoseconds, NULL),
                            "time two events");
}

pwj_status pwj_opencl_time_events(void *device, void *start, void *end, double *seconds) {
    uint64_t first = 0;
    uint64_t last = 0;
    PWJ_TRY(read_time(device, start, &first));
    PWJ_TRY(read_time(device, end, &last));
    *seconds = (double)(int64_t)(last - first) * 1e-9;
    return PWJ_OK;
}
