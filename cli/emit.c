/* pwjit emit. */
#include "commands.h"
#include "extension.h"
#include "output.h"
#include "report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void write_to_stream(void *stream, const void *bytes, size_t count) {
    fwrite(bytes, 1, count, stream);
}

static bool emit(const arguments *given, job *j, FILE *stream) {
    pwj_view inputs[PWJ_MAX_OPERANDS];
    return job_describe_inputs(j, inputs) &&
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
    if (given->output_count && strcmp(given->outputs[0], "-") != 0)
        return extension_suits_code(given->outputs[0], given->format, given->target) &&
               emit_to_file(given, j);
    if (given->format == PWJ_FORMAT_OBJECT && isatty(STDOUT_FILENO))
        return FAIL("an object is not for a terminal; add -o FILE");
    return emit(given, j, stdout);
}
