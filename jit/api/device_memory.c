/* The public functions for a device's memory. */
#include "base/log.h"
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/compile_guard.h"
#include "jit/context.h"

pwj_status pwj_device_allocate(pwj_context *context, pwj_device device, size_t bytes,
                               void **memory) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(memory);
    *memory = NULL;
    pwj_open_device *open;
    void *made = NULL;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    PWJ_TRY(PWJ_DRIVE(open, allocate, bytes ? bytes : 1, &made));
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    const pwj_status status = pwj_memory_use_add(&open->memory_use, made, bytes);
    pwj_compile_guard_leave(&guard);
    if (status == PWJ_OK)
        *memory = made;
    else
        open->driver->release(open->state, made);
    return status;
}

void pwj_device_release(pwj_context *context, pwj_device device, void *memory) {
    pwj_open_device *open;
    if (!context || !memory || pwj_context_checked_device(context, device, &open) != PWJ_OK)
        return;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    const bool is_held = pwj_memory_use_remove(&open->memory_use, memory);
    pwj_compile_guard_leave(&guard);
    if (is_held)
        open->driver->release(open->state, memory);
    else
        pwj_log(&context->host.log, PWJ_LOG_WARNING,
                "not releasing %p, which this context does not hold on %s", memory, open->name);
}

pwj_status pwj_device_allocate_pinned(pwj_context *context, pwj_device device, size_t bytes,
                                      void **memory) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(memory);
    *memory = NULL;
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    if (open->driver->allocate_pinned)
        return PWJ_DRIVE(open, allocate_pinned, bytes ? bytes : 1, memory);
    *memory = pwj_allocate_aligned(&context->host.allocator, bytes);
    return *memory ? PWJ_OK : PWJ_ERROR_MEMORY;
}

void pwj_device_release_pinned(pwj_context *context, pwj_device device, void *memory) {
    pwj_open_device *open;
    if (!context || !memory || pwj_context_checked_device(context, device, &open) != PWJ_OK)
        return;
    if (open->driver->release_pinned)
        open->driver->release_pinned(open->state, memory);
    else
        pwj_release_aligned(&context->host.allocator, memory);
}

pwj_status pwj_device_memory_stats(pwj_context *context, pwj_device device,
                                   pwj_memory_stats *stats) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(stats);
    PWJ_TRY(pwj_sized_check("pwj_memory_stats", stats));
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    const pwj_memory_stats ours = {.in_use = open->memory_use.in_use,
                                   .peak = open->memory_use.peak};
    pwj_sized_write(stats, &ours, sizeof ours);
    return PWJ_OK;
}

pwj_status pwj_device_reset_peak(pwj_context *context, pwj_device device) {
    PWJ_REQUIRE(context);
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    pwj_memory_use_reset_peak(&open->memory_use);
    return PWJ_OK;
}

pwj_status pwj_device_copy(pwj_context *context, pwj_device device, void *destination,
                           const void *source, size_t bytes, void *stream) {
    PWJ_REQUIRE(context);
    pwj_open_device *open;
    PWJ_TRY(pwj_context_checked_device(context, device, &open));
    if (bytes == 0)
        return PWJ_OK;
    PWJ_REQUIRE(destination);
    PWJ_REQUIRE(source);
    return PWJ_DRIVE(open, copy, destination, source, bytes, stream);
}
