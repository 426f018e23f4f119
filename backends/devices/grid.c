/* Runs SIMT code through a driver, which sees only blocks, threads and arguments. An image is a
 * header, the kinds of the arguments, and the driver's own image. */
#include "backends/devices/grid.h"

#include "backends/targets/nvidia.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { ARGUMENT_WORDS_ON_STACK = 512 };

static size_t payload_offset(const pwj_grid_header *h) {
    return (sizeof *h + h->argument_count + 7) & ~(size_t)7;
}

static void append_header(const pwj_compile_request *request, pwj_buffer *image) {
    const pwj_program *program = request->program;
    const pwj_layout_key *layout = request->layout;
    pwj_grid_header h = {.failure_guards = program->failure_guards,
                         .schedule = pwj_simt_schedule_choose(program, layout),
                         .starts_early = pwj_cuda_starts_early(request->target, program)};
    const uint32_t long_words = pwj_simt_long_words(layout, &h.schedule);
    h.argument_count = long_words + pwj_simt_record(layout, layout->simt.rank);
    h.argument_bytes = (uint32_t)pwj_simt_argument_bytes(layout, &h.schedule);
    (void)snprintf(h.name, sizeof h.name, "%s", program->name);
    pwj_buffer_append(image, &h, sizeof h);

    const size_t room = payload_offset(&h) - sizeof h;
    uint8_t *kinds = pwj_buffer_extend(image, room);
    if (!kinds)
        return;
    memset(kinds, layout->simt.index_bytes == 8 ? PWJ_ARGUMENT_INT64 : PWJ_ARGUMENT_INT32, room);
    memset(kinds, PWJ_ARGUMENT_INT64, long_words);
    for (uint32_t i = 0; i < program->operand_count; i++)
        if (pwj_is_in_memory(program, i))
            kinds[i] = PWJ_ARGUMENT_ADDRESS;
    if (h.schedule.can_fail)
        kinds[long_words - 1] = PWJ_ARGUMENT_ADDRESS;
}

static pwj_status check_arguments(const pwj_open_device *device, size_t bytes) {
    const uint32_t limit = device->traits.max_argument_bytes;
    if (limit && bytes > limit)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED,
                        "it takes at most %" PRIu32
                        " bytes of arguments, and this layout needs %zu",
                        limit, bytes);
    return PWJ_OK;
}

static void append(void *image, const void *bytes, size_t count) {
    pwj_buffer_append(image, bytes, count);
}

static pwj_status link_object(pwj_open_device *device, const pwj_compile_request *request,
                              const pwj_buffer *object, pwj_buffer *image) {
    append_header(request, image);
    PWJ_TRY(pwj_buffer_status(image));
    if (device)
        PWJ_TRY(check_arguments(device, ((const pwj_grid_header *)image->bytes)->argument_bytes));
    if (device && device->driver->link)
        PWJ_TRY(PWJ_DRIVE(device, link, object->bytes, object->size, append, image));
    else
        pwj_buffer_append(image, object->bytes, object->size);
    pwj_buffer_append(image, "", 1);
    return pwj_buffer_status(image);
}

static pwj_status load_image(pwj_open_device *device, const void *image, size_t size,
                             pwj_executable **code) {
    const pwj_grid_header *h = image;
    if (size < sizeof *h || size <= payload_offset(h))
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a kernel's image is cut short");
    PWJ_TRY(check_arguments(device, h->argument_bytes));
    pwj_grid_code *loaded =
        pwj_allocate(&device->host->allocator, sizeof *loaded + h->argument_count);
    if (!loaded)
        return PWJ_ERROR_MEMORY;
    loaded->header = *h;
    memcpy(loaded->argument_kinds, h + 1, h->argument_count);
    const size_t offset = payload_offset(h);
    const pwj_status status =
        PWJ_DRIVE(device, load, (const char *)image + offset, size - offset - 1, &loaded->kernel);
    if (status == PWJ_OK && h->starts_early && device->start_early)
        device->start_early(loaded->kernel);
    if (status == PWJ_OK)
        *code = (pwj_executable *)loaded;
    else
        pwj_release(&device->host->allocator, loaded);
    return status;
}

static void unload_code(pwj_open_device *device, pwj_executable *code) {
    device->driver->unload(device->state, ((pwj_grid_code *)code)->kernel);
    pwj_release(&device->host->allocator, code);
}

static pwj_status set_up_grid(pwj_open_device *device, const pwj_executable *code,
                              const pwj_launch *launch, size_t *size) {
    pwj_grid_setup *s = launch->setup;
    const pwj_simt_call call =
        pwj_grid_call((const pwj_grid_code *)code, launch, device->traits.processors);
    s->blocks = pwj_simt_pack_indices(&call, s->indices);
    s->threads = pwj_simt_block_threads(&call);
    *size = sizeof *s + pwj_grid_index_bytes(launch->layout);
    const uint32_t limit = pwj_grid_most_blocks(device);
    if (s->blocks > limit)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED,
                        "it launches at most %" PRIu32 " blocks, and this call needs %" PRIu64,
                        limit, s->blocks);
    return PWJ_OK;
}

static pwj_status launch_grid(pwj_open_device *device, const pwj_grid_code *code,
                              const pwj_launch *launch, void *failure_word) {
    const pwj_grid_header *h = &code->header;
    const pwj_grid_setup *s = launch->setup;
    uint64_t on_stack[ARGUMENT_WORDS_ON_STACK];
    uint64_t *arguments = h->argument_bytes <= sizeof on_stack
                              ? on_stack
                              : pwj_allocate(&device->host->allocator, h->argument_bytes);
    if (!arguments)
        return PWJ_ERROR_MEMORY;
    memcpy(pwj_simt_pack_values(&h->schedule, launch->space->operand_count, launch->bases,
                                launch->uniforms, (uintptr_t)failure_word, arguments),
           s->indices, pwj_grid_index_bytes(launch->layout));
    const pwj_status status =
        pwj_grid_drive(device, code, s->blocks, s->threads, arguments, launch->stream);
    if (arguments != on_stack)
        pwj_release(&device->host->allocator, arguments);
    return status;
}

static pwj_status launch_code(pwj_open_device *device, const pwj_executable *code,
                              const pwj_launch *launch) {
    const pwj_grid_code *loaded = (const pwj_grid_code *)code;
    const bool waits = pwj_grid_must_wait(device, loaded, launch);
    /* Only a kernel that can stop its device takes a null address for its failure word. */
    if (!waits && (device->is_capturing || !loaded->header.schedule.can_fail))
        return launch_grid(device, loaded, launch, NULL);
    void *word;
    PWJ_TRY(pwj_failure_word_take(device, launch->stream, &word));
    const pwj_status launched = launch_grid(device, loaded, launch, word);
    if (!waits) {
        pwj_failure_word_return(device, word);
        return launched;
    }
    uint32_t stored;
    PWJ_TRY(pwj_failure_word_finish(device, launch->stream, word, launched, &stored));
    return pwj_failure_status((pwj_failure)stored);
}

const pwj_runner pwj_grid_runner = {link_object, load_image, unload_code, set_up_grid, launch_code};
