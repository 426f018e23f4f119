/* The CPU as a device. Its image is the code's traits followed by the linker's image. */
#include "backends/cpu/job.h"
#include "backends/cpu/processor.h"
#include "backends/linker/linker.h"
#include "base/memory.h"

#include <inttypes.h>
#include <string.h>

enum { MEMORY_ALIGNMENT = 64 };

static const pwj_allocator *allocator_of(const pwj_open_device *device) {
    return &((const pwj_cpu *)device)->host->allocator;
}

static pwj_status count_devices(int32_t *count) {
    *count = 1;
    return PWJ_OK;
}

static pwj_status open_device(const pwj_host *host, int32_t index, pwj_open_device **device) {
    if (index != 0)
        return PWJ_FAIL(PWJ_ERROR_DEVICE,
                        "there is no device cpu:%" PRId32 "; the CPU is one device", index);
    pwj_cpu *cpu = pwj_allocate(&host->allocator, sizeof *cpu);
    if (!cpu)
        return PWJ_ERROR_MEMORY;
    *cpu = (pwj_cpu){.device = {.driver = &pwj_cpu_driver, .target = pwj_processor_target()},
                     .host = host,
                     .cache_bytes = pwj_processor_cache_bytes()};
    pwj_processor_describe(cpu->device.description, sizeof cpu->device.description);
    const pwj_status status = pwj_pool_create(&host->allocator, &host->log, &cpu->pool);
    if (status != PWJ_OK) {
        pwj_release(&host->allocator, cpu);
        return status;
    }
    *device = &cpu->device;
    return PWJ_OK;
}

static void close_device(pwj_open_device *device) {
    pwj_pool_destroy(((pwj_cpu *)device)->pool);
    pwj_release(allocator_of(device), device);
}

/* A core moves about 16 bytes a cycle, or does a simple instruction on about 8 elements. */
static uint32_t work_of(const pwj_program *program) {
    uint64_t work = 2 * (uint64_t)program->cost;
    for (uint32_t i = 0; i < program->operand_count; i++)
        work += (uint64_t)program->operands[i].parts * pwj_dtypes[program->operands[i].stored].size;
    return work < UINT32_MAX ? (uint32_t)work : UINT32_MAX;
}

static pwj_status link_object(pwj_open_device *device, const pwj_compile_request *request,
                              const pwj_buffer *object, pwj_buffer *image) {
    (void)device;
    const pwj_code_traits traits = {.lanes = pwj_block_lanes(request->program, request->target),
                                    .work = work_of(request->program)};
    pwj_buffer_append(image, &traits, sizeof traits);
    PWJ_TRY(pwj_buffer_status(image));
    return pwj_link(object->bytes, object->size, PWJ_BLOCK_ENTRY, image);
}

static pwj_status load_image(pwj_open_device *device, const void *image, size_t size,
                             pwj_code **code) {
    pwj_code loaded;
    if (size < sizeof loaded.traits)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a CPU image of %zu bytes is cut short", size);
    memcpy(&loaded.traits, image, sizeof loaded.traits);
    PWJ_TRY(pwj_image_map((const char *)image + sizeof loaded.traits, size - sizeof loaded.traits,
                          &loaded.mapping));
    *code = pwj_allocate(allocator_of(device), sizeof loaded);
    if (!*code) {
        pwj_image_unmap(&loaded.mapping);
        return PWJ_ERROR_MEMORY;
    }
    **code = loaded;
    return PWJ_OK;
}

static void unload_code(pwj_open_device *device, pwj_code *code) {
    pwj_image_unmap(&code->mapping);
    pwj_release(allocator_of(device), code);
}

static pwj_status launch_code(pwj_open_device *device, const pwj_code *code,
                              const pwj_launch *launch) {
    return pwj_cpu_launch((const pwj_cpu *)device, code, launch);
}

/* The allocator's own pointer is kept just before the aligned one. */
static pwj_status allocate(pwj_open_device *device, size_t bytes, void **memory) {
    const size_t extra = MEMORY_ALIGNMENT + sizeof(void *);
    if (bytes > SIZE_MAX / 2)
        return PWJ_FAIL(PWJ_ERROR_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
    char *start = pwj_allocate(allocator_of(device), bytes + extra);
    if (!start)
        return PWJ_ERROR_MEMORY;
    char *aligned = start + extra - (uintptr_t)(start + extra) % MEMORY_ALIGNMENT;
    ((void **)aligned)[-1] = start;
    *memory = aligned;
    return PWJ_OK;
}

static void release(pwj_open_device *device, void *memory) {
    if (memory)
        pwj_release(allocator_of(device), ((void **)memory)[-1]);
}

/* The CPU has no streams: all work is done by the time its call returns. */
static pwj_status allocate_temporary(pwj_open_device *device, size_t bytes, void *stream,
                                     void **memory) {
    (void)stream;
    return allocate(device, bytes, memory);
}

static void release_temporary(pwj_open_device *device, void *memory, void *stream) {
    (void)stream;
    release(device, memory);
}

static pwj_status copy(pwj_open_device *device, void *destination, const void *source, size_t bytes,
                       void *stream) {
    (void)device;
    (void)stream;
    if (bytes)
        memmove(destination, source, bytes);
    return PWJ_OK;
}

static pwj_status synchronize(pwj_open_device *device, void *stream) {
    (void)device;
    (void)stream;
    return PWJ_OK;
}

const pwj_driver pwj_cpu_driver = {
    .name = "cpu",
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .link = link_object,
    .load = load_image,
    .unload = unload_code,
    .launch = launch_code,
    .allocate = allocate,
    .release = release,
    .allocate_temporary = allocate_temporary,
    .release_temporary = release_temporary,
    .copy = copy,
    .synchronize = synchronize,
};
