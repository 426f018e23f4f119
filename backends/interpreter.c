#include "backends/interpreter.h"

#include "base/error.h"
#include "base/memory.h"
#include "ir/interpreter.h"
#include "ir/word.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value is the first bytes of its word");

/* One point of a space, and where each operand is at it. */
typedef struct cursor {
    int64_t coordinates[PWJ_MAX_RANK];
    uint64_t addresses[PWJ_MAX_OPERANDS];
} cursor;

static void advance(cursor *at, const pwj_space *space) {
    for (int32_t d = space->rank; d-- > 0;) {
        const bool wraps = at->coordinates[d] + 1 == space->extents[d];
        const int64_t steps = wraps ? -at->coordinates[d] : 1;
        at->coordinates[d] += steps;
        for (uint32_t i = 0; i < space->operand_count; i++)
            at->addresses[i] += (uint64_t)(steps * pwj_space_stride(space, d, i));
        if (!wraps)
            return;
    }
}

static void load(const pwj_program *program, const cursor *at, uint64_t *parameters) {
    for (size_t i = program->output_count; i < program->operand_count; i++) {
        const pwj_program_operand *operand = &program->operands[i];
        const size_t size = pwj_dtypes[operand->stored].size;
        if (operand->role == PWJ_ROLE_POSITION)
            parameters[2 * i] = at->addresses[i];
        else
            for (size_t part = 0; part < operand->parts; part++)
                parameters[2 * i + part] =
                    pwj_word_load((const char *)at->addresses[i] + part * size, size);
    }
}

static void store(const pwj_program *program, const cursor *at, const uint64_t *values) {
    const pwj_ref *result = program->body.results;
    for (size_t i = 0; i < program->output_count; i++) {
        const pwj_program_operand *operand = &program->operands[i];
        const size_t size = pwj_dtypes[operand->stored].size;
        for (size_t part = 0; part < operand->parts; part++)
            memcpy((char *)at->addresses[i] + part * size, &values[*result++], size);
    }
}

pwj_status pwj_interpret_program(const pwj_program *program, const pwj_space *space,
                                 const uint64_t *uniforms, const pwj_allocator *allocator,
                                 pwj_watch *watch) {
    const size_t words = pwj_frame_words(&program->body, program->routines, program->routine_count);
    uint64_t *values = pwj_allocate_zeroed(allocator, words * sizeof *values);
    if (!values)
        return PWJ_ERROR_MEMORY;
    uint64_t parameters[2 * PWJ_MAX_OPERANDS] = {0};
    pwj_countdown countdown = pwj_countdown_for(watch);
    const pwj_frame frame = {program->routines, parameters, uniforms, values, &countdown, NULL};
    cursor at = {{0}, {0}};
    memcpy(at.addresses, space->bases, space->operand_count * sizeof *space->bases);

    pwj_failure failure = PWJ_NO_FAILURE;
    for (int64_t left = space->element_count; left > 0; left--) {
        load(program, &at, parameters);
        failure = pwj_count_down(&countdown, (int64_t)words)
                      ? PWJ_FAILURE_INTERRUPTED
                      : pwj_interpret(&program->body, &frame);
        if (failure)
            break;
        store(program, &at, values);
        advance(&at, space);
    }
    pwj_release(allocator, values);
    return pwj_failure_status(failure);
}
