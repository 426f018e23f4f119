/* A device is opened when it is first used, so a program that stays on the CPU never loads a GPU's
 * driver. */
#include "backends/devices/plugins.h"
#include "backends/devices/registry.h"
#include "jit/arguments.h"
#include "jit/compile_guard.h"
#include "jit/context.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const pwj_vendor *find_vendor(pwj_device_kind kind) {
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    const pwj_vendor *vendor = pwj_vendor_of(kind);
    pwj_compile_guard_leave(&guard);
    return vendor;
}

static pwj_status count_devices(const pwj_driver *driver, int32_t *count) {
    *count = 0;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    const pwj_status status = pwj_driver_check(driver, driver->count(count));
    pwj_compile_guard_leave(&guard);
    if (status == PWJ_OK && *count <= 0)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "the %s driver finds no device", driver->name);
    if (*count > PWJ_MAX_DEVICES_OF_A_KIND)
        *count = PWJ_MAX_DEVICES_OF_A_KIND;
    return status;
}

static pwj_status open_new(pwj_context *context, pwj_device device, pwj_open_device **open) {
    const pwj_vendor *vendor = find_vendor(device.kind);
    if (!vendor)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "there is no device of kind %d", (int)device.kind);
    int32_t count;
    PWJ_TRY(count_devices(vendor->driver, &count));
    if (device.index >= count)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "this machine has %" PRId32 " such device%s", count,
                        count == 1 ? "" : "s");
    PWJ_TRY(pwj_device_open(vendor, &context->host, device, open));
    context->devices[device.kind][device.index] = *open;
    return PWJ_OK;
}

pwj_status pwj_context_open_device(pwj_context *context, pwj_device device,
                                   pwj_open_device **open) {
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    pthread_mutex_lock(&context->mutex);
    *open = context->devices[device.kind][device.index];
    const pwj_status status = *open ? PWJ_OK : open_new(context, device, open);
    pthread_mutex_unlock(&context->mutex);
    pwj_compile_guard_leave(&guard);
    if (status != PWJ_OK)
        return PWJ_FAIL(status, "cannot use %s: %s", pwj_describe_device(device).text,
                        pwj_error_message());
    return PWJ_OK;
}

void pwj_context_close_devices(pwj_context *context) {
    for (size_t kind = 0; kind < PWJ_DEVICE_KIND_COUNT; kind++)
        for (size_t index = 0; index < PWJ_MAX_DEVICES_OF_A_KIND; index++)
            if (context->devices[kind][index])
                pwj_device_close(context->devices[kind][index]);
}

typedef struct visitor {
    void (*visit)(void *user, const pwj_device_info *info);
    void *user;
} visitor;

/* The message is copied, since the visitor may call into pwjit. */
static void visit_unavailable(visitor v, pwj_device device, const char *name) {
    char why[512];
    (void)snprintf(why, sizeof why, "%s", pwj_error_message());
    v.visit(v.user,
            &(pwj_device_info){.device = device, .name = name, .target = "", .description = why});
}

/* A context on a GPU takes hundreds of megabytes of its memory, so a device that is not in use is
 * only asked what it is. The visitor runs outside the compile guard, as the host's code does. */
static pwj_status visit_device(pwj_context *context, visitor v, const pwj_vendor *vendor,
                               pwj_device device) {
    const pwj_open_device *in_use = context->devices[device.kind][device.index];
    if (in_use) {
        v.visit(v.user, &in_use->info);
        return PWJ_OK;
    }
    pwj_open_device *listed;
    pwj_compile_guard guard = pwj_compile_guard_enter();
    const pwj_status status = pwj_device_open_to_list(vendor, &context->host, device, &listed);
    pwj_compile_guard_leave(&guard);
    if (status == PWJ_ERROR_MEMORY)
        return status;
    if (status != PWJ_OK) {
        visit_unavailable(v, device, pwj_describe_device(device).text);
        return PWJ_OK;
    }
    v.visit(v.user, &listed->info);
    guard = pwj_compile_guard_enter();
    pwj_device_close(listed);
    pwj_compile_guard_leave(&guard);
    return PWJ_OK;
}

/* Call this after find_vendor, which loads the plugins. */
static const pwj_plugin_entry *find_broken_plugin(pwj_device_kind kind) {
    const pwj_plugin_entry *plugin = pwj_plugin_of(kind);
    return plugin && !plugin->vendor.driver ? plugin : NULL;
}

pwj_status pwj_list_devices(pwj_context *context,
                            void (*visit)(void *user, const pwj_device_info *info), void *user) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(visit);
    const visitor v = {visit, user};
    for (pwj_device_kind kind = 0; (int)kind <= PWJ_DEVICE_KIND_COUNT; kind++) {
        const pwj_vendor *vendor = find_vendor(kind);
        const pwj_plugin_entry *broken = find_broken_plugin(kind);
        int32_t count;
        if (broken) {
            pwj_error_set("%s", broken->failure);
            visit_unavailable(v, (pwj_device){kind, 0}, broken->file);
        }
        if (!vendor)
            continue;
        if (count_devices(vendor->driver, &count) != PWJ_OK)
            visit_unavailable(v, (pwj_device){kind, 0}, vendor->driver->name);
        else
            for (int32_t index = 0; index < count; index++)
                PWJ_TRY(visit_device(context, v, vendor, (pwj_device){kind, index}));
    }
    return PWJ_OK;
}

/* Parses what follows a kind's name: nothing, or a colon and a number. Returns -1 otherwise. */
static int32_t parse_index(const char *text) {
    if (!text[0])
        return 0;
    const size_t digits = strspn(text + 1, "0123456789");
    if (text[0] != ':' || digits == 0 || digits > 9 || text[1 + digits])
        return -1;
    return (int32_t)strtol(text + 1, NULL, 10);
}

/* Gives PWJ_DEVICE_LAST_KIND if no kind has that name. Plugins are loaded only once the built-in
 * kinds have been tried. */
static pwj_device parse_device(const char *name) {
    const size_t length = strcspn(name, ":");
    for (pwj_device_kind kind = 0; (int)kind < PWJ_DEVICE_KIND_COUNT; kind++) {
        const char *known = find_vendor(kind) ? pwj_device_kind_name(kind) : NULL;
        if (known && strlen(known) == length && strncmp(name, known, length) == 0)
            return (pwj_device){kind, parse_index(name + length)};
    }
    return (pwj_device){PWJ_DEVICE_LAST_KIND, 0};
}

static pwj_status refuse_name(const char *name) {
    pwj_error_set("there is no device '%.64s'; a device is cpu", name);
    for (pwj_device_kind kind = PWJ_DEVICE_CPU + 1; (int)kind < PWJ_DEVICE_KIND_COUNT; kind++)
        if (find_vendor(kind) && pwj_device_kind_name(kind))
            pwj_error_set("%s, %s:N", pwj_error_message(), pwj_device_kind_name(kind));
    for (pwj_device_kind kind = 0; (int)kind <= PWJ_DEVICE_KIND_COUNT; kind++)
        if (find_broken_plugin(kind))
            pwj_error_set("%s; %s", pwj_error_message(), find_broken_plugin(kind)->failure);
    return PWJ_ERROR_DEVICE;
}

pwj_status pwj_device_find(pwj_context *context, const char *name, pwj_device *device) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(name);
    PWJ_REQUIRE(device);
    const pwj_device named = parse_device(name);
    if (!pwj_device_is_valid(named))
        return refuse_name(name);
    pwj_open_device *open;
    PWJ_TRY(pwj_context_device(context, named, &open));
    *device = named;
    return PWJ_OK;
}

pwj_status pwj_context_checked_device(pwj_context *context, pwj_device device,
                                      pwj_open_device **open) {
    if (!pwj_device_is_valid(device))
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "there is no device of kind %d and index %" PRId32,
                        (int)device.kind, device.index);
    return pwj_context_device(context, device, open);
}

pwj_status pwj_device_describe(pwj_context *context, pwj_device device,
                               const pwj_device_info **info) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(info);
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    *info = &open->info;
    return PWJ_OK;
}
