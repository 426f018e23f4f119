#include "backends/device.h"

#include "base/memory.h"
#include "base/sized.h"
#include "lowering/view.h"

#include <stdio.h>

pwj_status pwj_driver_failure(const pwj_driver *driver, pwj_status status) {
    const char *why = driver->error_message();
    return PWJ_FAIL((unsigned)status <= PWJ_ERROR_MEMORY ? status : PWJ_ERROR_DEVICE, "%s",
                    why && why[0] ? why : "the driver failed, and gave no reason");
}

static uint64_t computed_dtypes(uint32_t capabilities) {
    uint64_t dtypes = (UINT64_C(1) << PWJ_DTYPE_COUNT) - 1 - PWJ_SET(PWJ_NO_DTYPE);
    if (!(capabilities & PWJ_CAN_FLOAT64))
        dtypes -= PWJ_SET(PWJ_FLOAT64) | PWJ_SET(PWJ_COMPLEX128);
    if (!(capabilities & PWJ_CAN_INT64))
        dtypes -= PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64);
    return dtypes;
}

/* What is left of a driver's claims once its target has had its say. */
static uint32_t true_capabilities(const pwj_open_device *d) {
    pwj_capabilities target;
    pwj_target_capabilities(&d->target, &target);
    return d->traits.capabilities & PWJ_CAN_ALL &
           ~((target.lacks[PWJ_OP_FMA] ? PWJ_CAN_FMA : 0U) |
             (target.lacks[PWJ_OP_TO_FLOAT16] ? PWJ_CAN_FLOAT16 : 0U) |
             (target.lacks[PWJ_OP_TO_BFLOAT16] ? PWJ_CAN_BFLOAT16 : 0U));
}

static void describe(pwj_open_device *d) {
    const pwj_device_traits *traits = &d->traits;
    (void)snprintf(d->name, sizeof d->name, "%.23s", pwj_phrase_device(d->device).text);
    d->info = (pwj_device_info){.device = d->device,
                                .available = true,
                                .name = d->name,
                                .target = d->target.name,
                                .description = traits->description ? traits->description : d->name,
                                .memory_bytes = traits->memory_bytes,
                                .dtypes = computed_dtypes(traits->capabilities),
                                .capabilities = true_capabilities(d),
                                .processors = traits->processors};
}

static pwj_status adopt(pwj_open_device *d, const pwj_vendor *vendor,
                        const pwj_device_traits *traits) {
    PWJ_TRY(pwj_sized_read("pwj_device_traits", traits, &d->traits, sizeof d->traits));
    PWJ_TRY(pwj_target_from_name(d->traits.target, &d->target));
    if (vendor->amend)
        vendor->amend(d);
    d->runner = pwj_runner_for(&d->target);
    describe(d);
    return PWJ_OK;
}

pwj_status pwj_device_open(const pwj_vendor *vendor, const pwj_host *host, pwj_device device,
                           pwj_open_device **opened) {
    pwj_open_device *d = pwj_allocate(&host->allocator, sizeof *d);
    if (!d)
        return PWJ_ERROR_MEMORY;
    *d = (pwj_open_device){.driver = vendor->driver, .host = host, .device = device};
    const pwj_opening opening = {sizeof opening, device.index, &host->allocator, &host->log};
    const pwj_device_traits *traits = NULL;
    pwj_status status = pwj_driver_check(d->driver, d->driver->open(&opening, &d->state, &traits));
    if (status != PWJ_OK) {
        pwj_release(&host->allocator, d);
        return status;
    }
    pwj_usage_start(&d->usage, &host->allocator);
    status = adopt(d, vendor, traits);
    if (status == PWJ_OK)
        *opened = d;
    else
        pwj_device_close(d);
    return status;
}

void pwj_device_close(pwj_open_device *device) {
    device->driver->close(device->state);
    pwj_usage_destroy(&device->usage);
    pwj_release(&device->host->allocator, device);
}

pwj_status pwj_device_allocate_temporary(pwj_open_device *device, size_t bytes, void *stream,
                                         void **memory) {
    PWJ_TRY(device->driver->allocate_on_stream
                ? PWJ_DRIVE(device, allocate_on_stream, bytes, stream, memory)
                : PWJ_DRIVE(device, allocate, bytes, memory));
    pwj_usage_grow(&device->usage, bytes);
    return PWJ_OK;
}

void pwj_device_release_temporary(pwj_open_device *device, void *memory, size_t bytes,
                                  void *stream) {
    pwj_usage_shrink(&device->usage, bytes);
    if (device->driver->release_on_stream)
        device->driver->release_on_stream(device->state, memory, stream);
    else
        device->driver->release(device->state, memory);
}
