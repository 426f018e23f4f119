/* A packed request is a head, the routines' structs, and then each graph's arrays. */
#include "backends/gccjit/message.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

typedef struct head {
    uint64_t size; /* of the whole */
    pwj_program program;
    pwj_layout_key layout;
    pwj_target target;
    pwj_format format;
} head;

static size_t padded(size_t size) {
    return (size + 7) & ~(size_t)7;
}

static void put(pwj_buffer *bytes, const void *piece, size_t size) {
    if (size == 0)
        return;
    pwj_buffer_append(bytes, piece, size);
    pwj_buffer_append(bytes, &(uint64_t){0}, padded(size) - size);
}

static void put_arrays(pwj_buffer *bytes, const pwj_graph *graph) {
    put(bytes, graph->nodes, graph->node_count * sizeof *graph->nodes);
    put(bytes, graph->results, graph->result_count * sizeof *graph->results);
    put(bytes, graph->parameters, graph->parameter_count * sizeof *graph->parameters);
}

void pwj_gcc_pack(const pwj_compile_request *request, pwj_buffer *bytes) {
    const pwj_program *program = request->program;
    head first = {.program = *program, .target = *request->target, .format = request->format};
    memcpy(&first.layout, request->layout, pwj_layout_key_size(request->layout));
    put(bytes, &first, sizeof first);
    put(bytes, program->routines, program->routine_count * sizeof *program->routines);
    put_arrays(bytes, &program->body);
    for (uint32_t i = 0; i < program->routine_count; i++)
        put_arrays(bytes, &program->routines[i]);
    if (!bytes->failed)
        ((head *)bytes->bytes)->size = bytes->size;
}

static void *take(char **next, size_t size) {
    void *piece = *next;
    *next += padded(size);
    return piece;
}

static void take_arrays(char **next, pwj_graph *graph) {
    graph->name = "";
    graph->nodes = take(next, graph->node_count * sizeof *graph->nodes);
    graph->results = take(next, graph->result_count * sizeof *graph->results);
    graph->parameters = take(next, graph->parameter_count * sizeof *graph->parameters);
}

bool pwj_gcc_unpack(pwj_buffer *bytes, pwj_compile_request *request) {
    char *next = bytes->bytes;
    head *first = take(&next, sizeof *first);
    if (bytes->size < sizeof *first || bytes->size != first->size)
        return false;
    pwj_program *program = &first->program;
    pwj_graph *routines = take(&next, program->routine_count * sizeof *routines);
    program->name = "";
    program->routines = routines;
    take_arrays(&next, &program->body);
    for (uint32_t i = 0; i < program->routine_count; i++)
        take_arrays(&next, &routines[i]);
    *request = (pwj_compile_request){.program = program,
                                     .layout = &first->layout,
                                     .target = &first->target,
                                     .format = first->format};
    return true;
}

int pwj_gcc_read_to_end(int descriptor, pwj_buffer *bytes) {
    for (;;) {
        char piece[4096];
        const ssize_t got = read(descriptor, piece, sizeof piece);
        if (got > 0)
            pwj_buffer_append(bytes, piece, (size_t)got);
        else if (got == 0)
            return bytes->failed ? ENOMEM : 0;
        else if (errno != EINTR)
            return errno;
    }
}
