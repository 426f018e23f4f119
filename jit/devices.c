/* A device is opened when it is first used, so a program that stays on the CPU never loads a GPU's
 * driver. */
#include "jit/arguments.h"
#include "jit/context.h"
#include "jit/slow_path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const pwj_driver *const drivers[PWJ_DEVICE_KIND_COUNT] = {
    [PWJ_DEVICE_CPU] = &pwj_cpu_driver,
    [PWJ_DEVICE_CUDA] = &pwj_cuda_driver,
};

static pwj_status count_devices(pwj_device_kind kind, int32_t *count) {
    pwj_slow_path path;
    pwj_slow_path_enter(&path);
    const pwj_status status = drivers[kind]->count(count);
    pwj_slow_path_leave(&path);
    if (status == PWJ_OK && *count > PWJ_MAX_DEVICES_OF_A_KIND)
        *count = PWJ_MAX_DEVICES_OF_A_KIND;
    return status;
}

static pwj_status open_new(pwj_context *context, pwj_device device, pwj_open_device **open) {
    int32_t count;
    PWJ_TRY(count_devices(device.kind, &count));
    if (device.index >= count)
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "this machine has %" PRId32 " such device%s", count,
                        count == 1 ? "" : "s");
    PWJ_TRY(drivers[device.kind]->open(&context->host, device.index, open));
    context->devices[device.kind][device.index] = *open;
    return PWJ_OK;
}

pwj_status pwj_context_open_device(pwj_context *context, pwj_device device,
                                   pwj_open_device **open) {
    pwj_slow_path path;
    pwj_slow_path_enter(&path);
    pthread_mutex_lock(&context->mutex);
    *open = context->devices[device.kind][device.index];
    const pwj_status status = *open ? PWJ_OK : open_new(context, device, open);
    pthread_mutex_unlock(&context->mutex);
    pwj_slow_path_leave(&path);
    if (status != PWJ_OK)
        return PWJ_FAIL(status, "cannot use %s: %s", pwj_phrase_device(device).text,
                        pwj_error_message());
    return PWJ_OK;
}

void pwj_context_close_devices(pwj_context *context) {
    for (size_t kind = 0; kind < PWJ_DEVICE_KIND_COUNT; kind++)
        for (size_t index = 0; index < PWJ_MAX_DEVICES_OF_A_KIND; index++)
            if (context->devices[kind][index])
                drivers[kind]->close(context->devices[kind][index]);
}

typedef struct visitor {
    void (*visit)(void *user, const pwj_device_info *info);
    void *user;
} visitor;

/* The message is copied, since the visitor may call into pwjit. */
static void visit_unavailable(visitor v, pwj_device device, const char *name) {
    char why[512];
    (void)snprintf(why, sizeof why, "%s", pwj_error_message());
    v.visit(v.user, &(pwj_device_info){device, false, name, "", why});
}

static pwj_status visit_device(pwj_context *context, visitor v, pwj_device device) {
    const pwj_phrase name = pwj_phrase_device(device);
    pwj_open_device *open;
    const pwj_status status = pwj_context_device(context, device, &open);
    if (status == PWJ_ERROR_MEMORY)
        return status;
    if (status == PWJ_OK)
        v.visit(v.user,
                &(pwj_device_info){device, true, name.text, open->target.name, open->description});
    else
        visit_unavailable(v, device, name.text);
    return PWJ_OK;
}

pwj_status pwj_list_devices(pwj_context *context,
                            void (*visit)(void *user, const pwj_device_info *info), void *user) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(visit);
    const visitor v = {visit, user};
    for (pwj_device_kind kind = 0; (int)kind < PWJ_DEVICE_KIND_COUNT; kind++) {
        int32_t count;
        if (count_devices(kind, &count) != PWJ_OK)
            visit_unavailable(v, (pwj_device){kind, 0}, drivers[kind]->name);
        else
            for (int32_t index = 0; index < count; index++)
                PWJ_TRY(visit_device(context, v, (pwj_device){kind, index}));
    }
    return PWJ_OK;
}

/* What follows a kind's name: nothing, or a colon and a number. -1 if it is neither. */
static int32_t parse_index(const char *text) {
    if (!text[0])
        return 0;
    const size_t digits = strspn(text + 1, "0123456789");
    if (text[0] != ':' || digits == 0 || digits > 9 || text[1 + digits])
        return -1;
    return (int32_t)strtol(text + 1, NULL, 10);
}

static pwj_status open_checked(pwj_context *context, pwj_device device, pwj_open_device **open) {
    if (!pwj_device_is_valid(device))
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "there is no device of kind %d and index %" PRId32,
                        (int)device.kind, device.index);
    return pwj_context_device(context, device, open);
}

pwj_status pwj_device_find(pwj_context *context, const char *name, pwj_device *device) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(name);
    PWJ_REQUIRE(device);
    for (pwj_device_kind kind = 0; (int)kind < PWJ_DEVICE_KIND_COUNT; kind++) {
        const size_t length = strlen(drivers[kind]->name);
        if (strncmp(name, drivers[kind]->name, length) != 0)
            continue;
        const pwj_device named = {kind, parse_index(name + length)};
        if (!pwj_device_is_valid(named))
            break;
        pwj_open_device *open;
        PWJ_TRY(pwj_context_device(context, named, &open));
        *device = named;
        return PWJ_OK;
    }
    return PWJ_FAIL(PWJ_ERROR_DEVICE, "there is no device '%s'; a device is cpu, cuda or cuda:N",
                    name);
}

pwj_status pwj_device_allocate(pwj_context *context, pwj_device device, size_t bytes,
                               void **memory) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(memory);
    *memory = NULL;
    pwj_open_device *open;
    PWJ_TRY(open_checked(context, device, &open));
    return open->driver->allocate(open, bytes ? bytes : 1, memory);
}

void pwj_device_release(pwj_context *context, pwj_device device, void *memory) {
    pwj_open_device *open;
    if (context && memory && open_checked(context, device, &open) == PWJ_OK)
        open->driver->release(open, memory);
}

pwj_status pwj_device_copy(pwj_context *context, pwj_device device, void *destination,
                           const void *source, size_t bytes, void *stream) {
    PWJ_REQUIRE(context);
    pwj_open_device *open;
    PWJ_TRY(open_checked(context, device, &open));
    if (bytes == 0)
        return PWJ_OK;
    PWJ_REQUIRE(destination);
    PWJ_REQUIRE(source);
    return open->driver->copy(open, destination, source, bytes, stream);
}

pwj_status pwj_device_synchronize(pwj_context *context, pwj_device device, void *stream) {
    PWJ_REQUIRE(context);
    pwj_open_device *open;
    PWJ_TRY(open_checked(context, device, &open));
    return open->driver->synchronize(open, stream);
}
