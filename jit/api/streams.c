/* The public functions for streams and events. Where a driver has no events, recording one waits
 * for the stream and reads the host's clock, so such an event is always finished. */
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/context.h"

#include <time.h>

struct pwj_event {
    pwj_open_device *device;
    void *handle; /* the driver's */
    bool is_recorded;
    struct timespec time; /* if the driver has no events */
};

pwj_status pwj_device_synchronize(pwj_context *context, pwj_device device, void *stream) {
    PWJ_REQUIRE(context);
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    return PWJ_DRIVE(open, synchronize, stream);
}

pwj_status pwj_stream_create(pwj_context *context, pwj_device device, void **stream) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(stream);
    *stream = NULL;
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    return open->driver->create_stream ? PWJ_DRIVE(open, create_stream, stream) : PWJ_OK;
}

void pwj_stream_destroy(pwj_context *context, pwj_device device, void *stream) {
    pwj_open_device *open;
    if (context && stream && pwj_context_checked_device(context, device, &open) == PWJ_OK &&
        open->driver->destroy_stream)
        open->driver->destroy_stream(open->state, stream);
}

static bool has_driver_event(const pwj_event *event) {
    return event->device->driver->create_event;
}

pwj_status pwj_event_create(pwj_context *context, pwj_device device, pwj_event **event) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(event);
    *event = NULL;
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    pwj_event *made = pwj_allocate(&context->host.allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    *made = (pwj_event){.device = open};
    const pwj_status status =
        has_driver_event(made) ? PWJ_DRIVE(open, create_event, &made->handle) : PWJ_OK;
    if (status == PWJ_OK)
        *event = made;
    else
        pwj_release(&context->host.allocator, made);
    return status;
}

void pwj_event_destroy(pwj_event *event) {
    if (!event)
        return;
    if (has_driver_event(event))
        event->device->driver->destroy_event(event->device->state, event->handle);
    pwj_release(&event->device->host->allocator, event);
}

pwj_status pwj_event_record(pwj_event *event, void *stream) {
    PWJ_REQUIRE(event);
    if (has_driver_event(event)) {
        PWJ_TRY(PWJ_DRIVE(event->device, record_event, event->handle, stream));
    } else {
        PWJ_TRY(PWJ_DRIVE(event->device, synchronize, stream));
        (void)clock_gettime(CLOCK_MONOTONIC, &event->time);
    }
    event->is_recorded = true;
    return PWJ_OK;
}

static bool may_be_pending(const pwj_event *event) {
    return event->is_recorded && has_driver_event(event);
}

pwj_status pwj_event_queue_wait(const pwj_event *event, void *stream) {
    PWJ_REQUIRE(event);
    return may_be_pending(event) ? PWJ_DRIVE(event->device, queue_wait, event->handle, stream)
                                 : PWJ_OK;
}

static pwj_status query(const pwj_event *event, bool wait, bool *finished) {
    *finished = !may_be_pending(event);
    return *finished ? PWJ_OK
                     : PWJ_DRIVE(event->device, query_event, event->handle, wait, finished);
}

pwj_status pwj_event_query(const pwj_event *event, bool *finished) {
    PWJ_REQUIRE(event);
    PWJ_REQUIRE(finished);
    return query(event, false, finished);
}

pwj_status pwj_event_synchronize(const pwj_event *event) {
    PWJ_REQUIRE(event);
    return query(event, true, &(bool){false});
}

pwj_status pwj_event_elapsed(const pwj_event *start, const pwj_event *end, double *seconds) {
    PWJ_REQUIRE(start);
    PWJ_REQUIRE(end);
    PWJ_REQUIRE(seconds);
    if (start->device != end->device)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                        "events are timed within one context and device; these are on %s and %s",
                        start->device->name, end->device->name);
    if (!start->is_recorded || !end->is_recorded)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the %s event has not been recorded",
                        start->is_recorded ? "second" : "first");
    PWJ_TRY(pwj_event_synchronize(start));
    PWJ_TRY(pwj_event_synchronize(end));
    if (has_driver_event(start))
        return PWJ_DRIVE(start->device, time_events, start->handle, end->handle, seconds);
    *seconds = (double)(end->time.tv_sec - start->time.tv_sec) +
               (double)(end->time.tv_nsec - start->time.tv_nsec) / 1e9;
    return PWJ_OK;
}
