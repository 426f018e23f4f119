/* A packed program is its struct, its routines' structs, its data, and then each graph's arrays. */
#include "lowering/program.h"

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

void pwj_program_pack(const pwj_program *program, pwj_buffer *bytes) {
    put(bytes, program, sizeof *program);
    put(bytes, program->routines, program->routine_count * sizeof *program->routines);
    put(bytes, program->data, program->data_size);
    put_arrays(bytes, &program->body);
    put(bytes, program->varies_with, program->body.node_count * sizeof *program->varies_with);
    for (uint32_t i = 0; i < program->routine_count; i++)
        put_arrays(bytes, &program->routines[i]);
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

const pwj_program *pwj_program_unpack(void *bytes) {
    char *next = bytes;
    pwj_program *program = take(&next, sizeof *program);
    pwj_graph *routines = take(&next, program->routine_count * sizeof *routines);
    program->name = "";
    program->routines = routines;
    program->data = take(&next, program->data_size);
    take_arrays(&next, &program->body);
    program->varies_with = take(&next, program->body.node_count * sizeof *program->varies_with);
    for (uint32_t i = 0; i < program->routine_count; i++)
        take_arrays(&next, &routines[i]);
    return program;
}
