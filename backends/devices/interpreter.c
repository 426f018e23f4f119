/* Runs a program one element at a time, on the calling thread. Its image is the packed program. */
#include "backends/devices/runner.h"

#include "base/float_mode.h"
#include "base/memory.h"
#include "ir/interpreter.h"
#include "ir/word.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is the first bytes of its word");

static void load(const pwj_program *program, const uint64_t *addresses, uint64_t *parameters) {
    for (size_t i = program->output_count; i < program->operand_count; i++) {
        const pwj_program_operand *operand = &program->operands[i];
        const size_t size = pwj_dtypes[operand->stored].size;
        if (operand->role == PWJ_ROLE_POSITION)
            parameters[2 * i] = addresses[i];
        else
            for (size_t part = 0; part < operand->parts; part++)
                parameters[2 * i + part] =
                    pwj_word_load((const char *)addresses[i] + part * size, size);
    }
}

static void store(const pwj_program *program, const uint64_t *addresses, const uint64_t *values) {
    const pwj_ref *result = program->body.results;
    for (size_t i = 0; i < program->output_count; i++) {
        const pwj_program_operand *operand = &program->operands[i];
        const size_t size = pwj_dtypes[operand->stored].size;
        for (size_t part = 0; part < operand->parts; part++)
            memcpy((char *)addresses[i] + part * size, &values[*result++], size);
    }
}

static pwj_failure walk(const pwj_program *program, const pwj_launch *launch, uint64_t *values,
                        size_t words) {
    const pwj_space *space = launch->space;
    uint64_t parameters[2 * PWJ_MAX_OPERANDS] = {0};
    pwj_countdown countdown = pwj_countdown_for(launch->watch);
    const pwj_frame frame = {.routines = program->routines,
                             .parameters = parameters,
                             .uniforms = launch->uniforms,
                             .values = values,
                             .countdown = &countdown,
                             .data = program->data};
    int64_t coordinates[PWJ_MAX_RANK] = {0};
    uint64_t addresses[PWJ_MAX_OPERANDS];
    memcpy(addresses, launch->bases, space->operand_count * sizeof *addresses);
    do {
        if (pwj_count_down(&countdown, (int64_t)words))
            return PWJ_FAILURE_INTERRUPTED;
        load(program, addresses, parameters);
        const pwj_failure failure = pwj_interpret(&program->body, &frame);
        if (failure)
            return failure;
        store(program, addresses, values);
    } while (pwj_space_advance(space, 0, space->rank, coordinates, addresses));
    return PWJ_NO_FAILURE;
}

pwj_status pwj_interpret_launch(pwj_open_device *device, const pwj_executable *code,
                                const pwj_launch *launch, _Atomic pwj_failure *noted) {
    const pwj_program *program = (const pwj_program *)code;
    const size_t words = pwj_frame_words(&program->body, program->routines, program->routine_count);
    uint64_t *values = pwj_allocate_zeroed(&device->host->allocator, words * sizeof *values);
    if (!values)
        return PWJ_ERROR_MEMORY;
    const uint64_t mode = pwj_enter_ieee_mode();
    const pwj_failure failure = walk(program, launch, values, words);
    pwj_restore_float_mode(mode);
    pwj_release(&device->host->allocator, values);
    if (failure)
        *noted = failure;
    return pwj_failure_status(failure);
}

static pwj_status launch_program(pwj_open_device *device, const pwj_executable *code,
                                 const pwj_launch *launch) {
    _Atomic pwj_failure failure = PWJ_NO_FAILURE;
    return pwj_interpret_launch(device, code, launch, &failure);
}

static pwj_status link_program(pwj_open_device *device, const pwj_compile_request *request,
                               const pwj_buffer *object, pwj_buffer *image) {
    (void)device, (void)object;
    pwj_program_pack(request->program, image);
    return PWJ_OK;
}

static pwj_status load_program(pwj_open_device *device, const void *image, size_t size,
                               pwj_executable **code) {
    void *copy = pwj_allocate(&device->host->allocator, size);
    if (!copy)
        return PWJ_ERROR_MEMORY;
    *code = (pwj_executable *)pwj_program_unpack(memcpy(copy, image, size));
    return PWJ_OK;
}

static void unload_program(pwj_open_device *device, pwj_executable *code) {
    pwj_release(&device->host->allocator, code);
}

static pwj_status set_up_nothing(pwj_open_device *device, const pwj_executable *code,
                                 const pwj_launch *launch, size_t *size) {
    (void)device, (void)code, (void)launch;
    *size = 0;
    return PWJ_OK;
}

const pwj_runner pwj_interpreter_runner = {link_program, load_program, unload_program,
                                           set_up_nothing, launch_program};
