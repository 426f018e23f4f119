/* Runs SIMT code through a driver, which sees only blocks, threads and arguments. An image is a
 * header, the kinds of the arguments, and the driver's own image. */
#include "backends/device.h"

#include "base/memory.h"
#include "lowering/simt_general.h"
#include "lowering/simt_launch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct header {
    pwj_simt_schedule schedule;
    uint32_t argument_count;
    uint32_t argument_bytes;
    char name[64];
} header;

typedef struct grid_code {
    void *kernel;
    header header;
    uint8_t argument_kinds[];
} grid_code;

static size_t payload_offset(const header *h) {
    return (sizeof *h + h->argument_count + 7) & ~(size_t)7;
}

static void append_header(const pwj_program *program, const pwj_layout_key *layout,
                          pwj_buffer *image) {
    header h = {.schedule = pwj_simt_schedule_choose(program, layout)};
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
        if (program->operands[i].role != PWJ_ROLE_POSITION)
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
    append_header(request->program, request->layout, image);
    PWJ_TRY(pwj_buffer_status(image));
    if (device)
        PWJ_TRY(check_arguments(device, ((const header *)image->bytes)->argument_bytes));
    if (device && device->driver->link)
        PWJ_TRY(PWJ_DRIVE(device, link, object->bytes, object->size, append, image));
    else
        pwj_buffer_append(image, object->bytes, object->size);
    pwj_buffer_append(image, "", 1);
    return pwj_buffer_status(image);
}

static pwj_status load_image(pwj_open_device *device, const void *image, size_t size,
                             pwj_code **code) {
    const header *h = image;
    if (size < sizeof *h || size <= payload_offset(h))
        return PWJ_FAIL(PWJ_ERROR_COMPILER, "a kernel's image is cut short");
    PWJ_TRY(check_arguments(device, h->argument_bytes));
    grid_code *loaded = pwj_allocate(&device->host->allocator, sizeof *loaded + h->argument_count);
    if (!loaded)
        return PWJ_ERROR_MEMORY;
    loaded->header = *h;
    memcpy(loaded->argument_kinds, h + 1, h->argument_count);
    const size_t offset = payload_offset(h);
    const pwj_status status =
        PWJ_DRIVE(device, load, (const char *)image + offset, size - offset - 1, &loaded->kernel);
    if (status == PWJ_OK)
        *code = (pwj_code *)loaded;
    else
        pwj_release(&device->host->allocator, loaded);
    return status;
}

static void unload_code(pwj_open_device *device, pwj_code *code) {
    device->driver->unload(device->state, ((grid_code *)code)->kernel);
    pwj_release(&device->host->allocator, code);
}

static pwj_status launch_grid(pwj_open_device *device, const pwj_code *code,
                              const pwj_launch *launch, void *failure_word) {
    const grid_code *loaded = (const grid_code *)code;
    const header *h = &loaded->header;
    uint64_t arguments[PWJ_SIMT_MAX_ARGUMENT_WORDS];
    const pwj_simt_call call = {.space = launch->space,
                                .layout = launch->layout,
                                .schedule = &h->schedule,
                                .uniforms = launch->uniforms,
                                .failure_word = (uintptr_t)failure_word,
                                .least_bulk_blocks = device->traits.processors};
    const uint64_t blocks = pwj_simt_pack(&call, arguments);
    const uint32_t limit = device->traits.max_blocks ? device->traits.max_blocks : UINT32_MAX;
    if (blocks > limit)
        return PWJ_FAIL(PWJ_ERROR_UNSUPPORTED,
                        "it launches at most %" PRIu32 " blocks, and this call needs %" PRIu64,
                        limit, blocks);
    const pwj_grid grid = {.size = sizeof grid,
                           .name = h->name,
                           .blocks = (uint32_t)blocks,
                           .threads = h->schedule.threads,
                           .arguments = arguments,
                           .argument_bytes = h->argument_bytes,
                           .argument_kinds = loaded->argument_kinds,
                           .argument_count = h->argument_count};
    return PWJ_DRIVE(device, launch, loaded->kernel, &grid, launch->stream);
}

/* Out of line, so that other launches do not carry its frame. */
static __attribute__((noinline)) pwj_status launch_slices(pwj_open_device *device,
                                                          const pwj_code *code, pwj_launch launch,
                                                          void *failure_word) {
    const pwj_space *whole = launch.space;
    pwj_space slice;
    launch.space = &slice;
    for (uint64_t number = 0; pwj_simt_slice(whole, number, &slice); number++) {
        const pwj_status status = launch_grid(device, code, &launch, failure_word);
        if (status != PWJ_OK) /* once a slice is written, the call cannot start again on the CPU */
            return status == PWJ_ERROR_UNSUPPORTED && number > 0 ? PWJ_ERROR_DEVICE : status;
    }
    return PWJ_OK;
}

/* Only the general plan is given spaces of another rank than its own. */
static pwj_status launch_grids(pwj_open_device *device, const pwj_code *code,
                               const pwj_launch *launch, void *failure_word) {
    if (launch->space->rank != launch->layout->simt.rank)
        return launch_slices(device, code, *launch, failure_word);
    return launch_grid(device, code, launch, failure_word);
}

static bool must_wait(const pwj_open_device *device, const header *h, const pwj_launch *launch) {
    if (!h->schedule.can_fail)
        return false;
    return !device->is_capturing || (launch->check == PWJ_CHECK_SYNC &&
                                     !device->is_capturing(device->state, launch->stream));
}

static pwj_status launch_code(pwj_open_device *device, const pwj_code *code,
                              const pwj_launch *launch) {
    if (!must_wait(device, &((const grid_code *)code)->header, launch))
        return launch_grids(device, code, launch, NULL);
    void *word;
    PWJ_TRY(pwj_failure_word_take(device, launch->stream, &word));
    return pwj_failure_word_finish(device, launch->stream, word,
                                   launch_grids(device, code, launch, word));
}

const pwj_runner pwj_grid_runner = {link_object, load_image, unload_code, launch_code};
