#include "backends/devices/device.h"

#include "backends/devices/runner.h"
#include "backends/targets/portable.h"
#include "base/memory.h"
#include "base/sized.h"
#include "lowering/layout/view.h"
#include "lowering/traits.h"

#include <stdio.h>
#include <string.h>

pwj_status pwj_driver_failure(const pwj_driver *driver, pwj_status status) {
    const char *why = driver->error_message();
    return PWJ_FAIL((unsigned)status <= PWJ_ERROR_UNSUPPORTED ? status : PWJ_ERROR_DEVICE, "%s",
                    why && why[0] ? why : "the driver failed, and gave no reason");
}

static uint64_t computed_dtypes(const pwj_device_traits *traits) {
    uint64_t dtypes = 0;
    for (pwj_dtype dtype = PWJ_BOOL; (int)dtype < PWJ_DTYPE_COUNT; dtype++)
        if (!pwj_dtype_in(pwj_dtypes[dtype].stored, pwj_traits_missing_dtypes(traits)))
            dtypes |= UINT64_C(1) << dtype;
    return dtypes;
}

/* Returns the capabilities that both the driver claims and its target has. */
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
    (void)snprintf(d->name, sizeof d->name, "%.23s", pwj_describe_device(d->device).text);
    d->info = (pwj_device_info){.device = d->device,
                                .available = true,
                                .name = d->name,
                                .target = d->target.name,
                                .description = traits->description ? traits->description : d->name,
                                .memory_bytes = traits->memory_bytes,
                                .dtypes = computed_dtypes(traits),
                                .capabilities = true_capabilities(d),
                                .processors = traits->processors};
}

static pwj_digest add_text(pwj_digest digest, const char *text) {
    return pwj_digest_add(digest, text ? text : "", text ? strlen(text) + 1 : 0);
}

static pwj_digest identify(const pwj_driver *driver, const pwj_device_traits *traits) {
    const uint32_t numbers[] = {traits->capabilities, traits->max_threads, traits->max_local_bytes,
                                traits->max_argument_bytes, traits->llvm_address_space};
    const char *const texts[] = {driver->name,           driver->identity,
                                 traits->description,    traits->llvm_triple,
                                 traits->llvm_processor, traits->llvm_features};
    pwj_digest digest = pwj_digest_add((pwj_digest){0}, numbers, sizeof numbers);
    for (size_t i = 0; i < PWJ_COUNT(texts); i++)
        digest = add_text(digest, texts[i]);
    for (size_t i = 0; i < traits->override_count; i++) {
        const pwj_override *override = &traits->overrides[i];
        digest = pwj_digest_add(digest, &override->dtype, sizeof override->dtype);
        digest = add_text(add_text(digest, override->function), override->symbol);
    }
    return digest;
}

static bool has_room_for_tiles(const pwj_device_traits *traits) {
    return (!traits->max_threads || traits->max_threads >= PWJ_SIMT_BLOCK_THREADS) &&
           (!traits->max_local_bytes || traits->max_local_bytes >= PWJ_SIMT_TILE_LOCAL_BYTES);
}

static bool is_ordinary(const pwj_open_device *d) {
    const pwj_device_traits *traits = &d->traits;
    pwj_capabilities of_target;
    pwj_target_capabilities(&d->target, &of_target);
    pwj_capabilities own = of_target;
    pwj_traits_restrict(traits, &own);
    for (size_t op = 0; op < PWJ_PRIMITIVE_COUNT; op++)
        if (own.lacks[op] && !of_target.lacks[op])
            return false;
    return d->hardware.style != PWJ_LOOPS_SIMT_UNTILED && !pwj_traits_missing_dtypes(traits) &&
           !traits->override_count &&
           (!traits->max_local_bytes || traits->max_local_bytes >= PWJ_SIMT_MOST_LOCAL_BYTES);
}

static pwj_status check_traits(const pwj_open_device *d) {
    const pwj_device_traits *traits = &d->traits;
    if (d->device.kind == PWJ_DEVICE_CPU)
        return PWJ_OK;
    if (d->runner != &pwj_grid_runner)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "its target, %s, is not a GPU's", traits->target);
    if (traits->target && traits->llvm_triple)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "its traits have both `target` and `llvm_triple`");
    return pwj_traits_check_overrides(traits, &d->host->allocator);
}

static pwj_status adopt(pwj_open_device *d, const pwj_vendor *vendor,
                        const pwj_device_traits *traits) {
    if (!traits)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "its driver gave no traits");
    PWJ_TRY(pwj_sized_read("pwj_device_traits", traits, &d->traits, sizeof d->traits));
    const char *target = d->traits.target;
    PWJ_TRY(pwj_target_from_name(target ? target : PWJ_PORTABLE_TARGET, &d->target));
    d->is_capturing = vendor->is_capturing;
    d->start_early = vendor->start_early;
    if (vendor->amend)
        vendor->amend(d);
    d->runner = pwj_runner_for(&d->target);
    PWJ_TRY(check_traits(d));
    d->identity = identify(d->driver, &d->traits);
    d->hardware = pwj_target_hardware(&d->target, &d->traits);
    if (!has_room_for_tiles(&d->traits))
        d->hardware.style = PWJ_LOOPS_SIMT_UNTILED;
    d->is_ordinary = is_ordinary(d);
    describe(d);
    return PWJ_OK;
}

static pwj_status open_device(const pwj_vendor *vendor, const pwj_host *host, pwj_device device,
                              uint64_t flags, pwj_open_device **opened) {
    pwj_open_device *d = pwj_allocate(&host->allocator, sizeof *d);
    if (!d)
        return PWJ_ERROR_MEMORY;
    *d = (pwj_open_device){.driver = vendor->driver, .host = host, .device = device};
    const pwj_opening opening = {sizeof opening, device.index, &host->allocator, &host->log, flags};
    const pwj_device_traits *traits = NULL;
    pwj_status status = pwj_driver_check(d->driver, d->driver->open(&opening, &d->state, &traits));
    if (status != PWJ_OK) {
        pwj_release(&host->allocator, d);
        return status == PWJ_ERROR_MEMORY ? status : PWJ_ERROR_DEVICE;
    }
    pwj_memory_use_start(&d->memory_use, &host->allocator);
    status = adopt(d, vendor, traits);
    if (status == PWJ_OK)
        *opened = d;
    else
        pwj_device_close(d);
    return status == PWJ_OK || status == PWJ_ERROR_MEMORY ? status : PWJ_ERROR_DEVICE;
}

pwj_status pwj_device_open(const pwj_vendor *vendor, const pwj_host *host, pwj_device device,
                           pwj_open_device **opened) {
    return open_device(vendor, host, device, 0, opened);
}

pwj_status pwj_device_open_to_list(const pwj_vendor *vendor, const pwj_host *host,
                                   pwj_device device, pwj_open_device **opened) {
    return open_device(vendor, host, device, PWJ_OPEN_TO_LIST, opened);
}

void pwj_device_close(pwj_open_device *device) {
    pwj_failure_words_destroy(device);
    device->driver->close(device->state);
    pwj_memory_use_destroy(&device->memory_use);
    pwj_release(&device->host->allocator, device);
}

pwj_status pwj_device_allocate_temporary(pwj_open_device *device, size_t bytes, void *stream,
                                         void **memory) {
    PWJ_TRY(device->driver->allocate_on_stream
                ? PWJ_DRIVE(device, allocate_on_stream, bytes, stream, memory)
                : PWJ_DRIVE(device, allocate, bytes, memory));
    pwj_memory_use_grow(&device->memory_use, bytes);
    return PWJ_OK;
}

void pwj_device_release_temporary(pwj_open_device *device, void *memory, size_t bytes,
                                  void *stream) {
    pwj_memory_use_shrink(&device->memory_use, bytes);
    if (device->driver->release_on_stream)
        device->driver->release_on_stream(device->state, memory, stream);
    else
        device->driver->release(device->state, memory);
}
