/* The CPU as a device. Its image is the code's traits followed by the linker's image. */
#include "backends/compilers/linker/linker.h"
#include "backends/devices/affinity.h"
#include "backends/devices/cpu/job.h"
#include "backends/devices/registry.h"
#include "backends/targets/processor.h"
#include "base/memory.h"

#include <string.h>
#include <unistd.h>

static pwj_status count_devices(int32_t *count) {
    *count = 1;
    return PWJ_OK;
}

static pwj_status open_device(const pwj_opening *opening, void **device,
                              const pwj_device_traits **traits) {
    pwj_cpu *cpu = pwj_allocate(opening->allocator, sizeof *cpu);
    if (!cpu)
        return PWJ_ERROR_MEMORY;
    *cpu = (pwj_cpu){.allocator = opening->allocator,
                     .cache_bytes = pwj_processor_cache_bytes(),
                     .prefetches_in_cache = !pwj_processor_needs_no_hints_in_cache(),
                     .traits = {.size = sizeof cpu->traits,
                                .description = cpu->description,
                                .memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) *
                                                (uint64_t)sysconf(_SC_PAGESIZE),
                                .capabilities = PWJ_CAN_ALL,
                                .processors = (uint32_t)pwj_usable_cpus(),
                                .target = "host"}};
    pwj_processor_describe(cpu->description, sizeof cpu->description);
    const pwj_status status = pwj_pool_create(opening->allocator, opening->log, &cpu->pool);
    if (status != PWJ_OK) {
        pwj_release(opening->allocator, cpu);
        return status;
    }
    *device = cpu;
    *traits = &cpu->traits;
    return PWJ_OK;
}

static void amend(pwj_open_device *device) {
    pwj_cpu *cpu = device->state;
    cpu->host = device->host;
    pwj_pool_set_affinity(cpu->pool, &device->host->affinity);
}

static void close_device(void *device) {
    pwj_cpu *cpu = device;
    pwj_pool_destroy(cpu->pool);
    pwj_release(cpu->allocator, cpu);
}

static pwj_status link_object(pwj_open_device *device, const pwj_compile_request *request,
                              const pwj_buffer *object, pwj_buffer *image) {
    (void)device;
    const pwj_code_traits traits = {
        .lanes = pwj_block_lanes(request->program, request->target),
        .work = pwj_estimate_work(request->program, request->layout, request->target),
        .planes = request->program->planes,
        .stack = pwj_block_stack_bytes(request->program, request->target)};
    pwj_buffer_append(image, &traits, sizeof traits);
    PWJ_TRY(pwj_buffer_status(image));
    return pwj_link(object->bytes, object->size, PWJ_BLOCK_ENTRY, image);
}

static pwj_status load_image(pwj_open_device *device, const void *image, size_t size,
                             pwj_executable **code) {
    pwj_executable loaded;
    if (size < sizeof loaded.traits)
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a CPU image of %zu bytes is cut short", size);
    memcpy(&loaded.traits, image, sizeof loaded.traits);
    PWJ_TRY(pwj_image_map((const char *)image + sizeof loaded.traits, size - sizeof loaded.traits,
                          &loaded.mapping));
    *code = pwj_allocate(&device->host->allocator, sizeof loaded);
    if (!*code) {
        pwj_image_unmap(&loaded.mapping);
        return PWJ_ERROR_MEMORY;
    }
    **code = loaded;
    return PWJ_OK;
}

static void unload_code(pwj_open_device *device, pwj_executable *code) {
    pwj_image_unmap(&code->mapping);
    pwj_release(&device->host->allocator, code);
}

const pwj_runner pwj_cpu_runner = {link_object, load_image, unload_code, pwj_cpu_set_up,
                                   pwj_cpu_launch};

static pwj_status allocate(void *device, size_t bytes, void **memory) {
    *memory = pwj_allocate_aligned(((pwj_cpu *)device)->allocator, bytes);
    return *memory ? PWJ_OK : PWJ_ERROR_MEMORY;
}

static void release(void *device, void *memory) {
    pwj_release_aligned(((pwj_cpu *)device)->allocator, memory);
}

/* The CPU has no streams: all work is done by the time its call returns. */
static pwj_status copy(void *device, void *destination, const void *source, size_t bytes,
                       void *stream) {
    (void)device;
    (void)stream;
    memmove(destination, source, bytes);
    return PWJ_OK;
}

static pwj_status synchronize(void *device, void *stream) {
    (void)device;
    (void)stream;
    return PWJ_OK;
}

/* The driver has no functions for code, since the CPU's runner loads and launches that itself. */
static const pwj_driver driver = {
    .version = PWJ_PLUGIN_VERSION,
    .size = sizeof driver,
    .name = "cpu",
    .identity = "",
    .error_message = pwj_error_message,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .synchronize = synchronize,
};

const pwj_vendor pwj_cpu_vendor = {.driver = &driver, .amend = amend};
