/* pwjit emit. */
#include "commands.h"
#include "output.h"
#include "report.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A dtype alone is a dense tensor, as large as the other operands together. */
static array shape_for_bare_dtypes(const job *j) {
    array whole = {0};
    for (size_t i = 0; i < j->input_count; i++)
        if (j->inputs[i].array.rank > whole.rank)
            whole.rank = j->inputs[i].array.rank;
    if (whole.rank == 0)
        return (array){.rank = 1, .shape = {1 << 20}};
    for (int32_t d = 0; d < whole.rank; d++) {
        whole.shape[d] = 1;
        for (size_t i = 0; i < j->input_count; i++) {
            const array *input = &j->inputs[i].array;
            const int32_t own = d - (whole.rank - input->rank);
            if (own >= 0 && input->shape[own] != 1)
                whole.shape[d] = input->shape[own];
        }
    }
    return whole;
}

static bool view_inputs(job *j, pwj_view *views) {
    /* Never read, but a GPU's plan depends on where an operand starts. */
    static alignas(64) char aligned[64];
    const array whole = shape_for_bare_dtypes(j);
    for (size_t i = 0; i < j->input_count; i++) {
        array *input = &j->inputs[i].array;
        if (j->inputs[i].kind == OPERAND_UNSHAPED) {
            input->rank = whole.rank;
            memcpy(input->shape, whole.shape, sizeof whole.shape);
            if (!array_lay_out(input, pwj_kernel_input_name(j->kernel, i)))
                return false;
        }
        if (!input->data)
            input->data = aligned;
        views[i] = operand_view(&j->inputs[i]);
    }
    return true;
}

static void write_to_stream(void *stream, const void *bytes, size_t count) {
    fwrite(bytes, 1, count, stream);
}

static bool emit(const arguments *given, job *j, FILE *stream) {
    pwj_view inputs[PWJ_MAX_OPERANDS];
    return view_inputs(j, inputs) &&
           check(pwj_kernel_emit(j->kernel, inputs, j->input_count, NULL, 0, given->target,
                                 given->format, write_to_stream, stream));
}

static bool save(const char *path, const char *bytes, size_t size) {
    char *file;
    if (!output_add(path, size, &file))
        return false;
    memcpy(file, bytes, size);
    return outputs_commit();
}

static bool emit_to_file(const arguments *given, job *j) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return FAIL("out of memory");
    const bool saved = emit(given, j, stream) &&
                       ((fflush(stream) == 0 && !ferror(stream)) || FAIL("out of memory")) &&
                       save(given->outputs[0], bytes, size);
    fclose(stream);
    free(bytes);
    return saved;
}

bool command_emit(const arguments *given, job *j) {
    if (given->output_count)
        return emit_to_file(given, j);
    if (given->format == PWJ_FORMAT_OBJECT && isatty(STDOUT_FILENO))
        return FAIL("an object is not for a terminal; add -o FILE");
    return emit(given, j, stdout);
}
