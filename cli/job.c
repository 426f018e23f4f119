#include "job.h"

#include "report.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool names_a_file(const char *kernel) {
    const char *extension = strrchr(kernel, '.');
    return extension && !strchr(kernel, '\n') &&
           (strcasecmp(extension, ".pw") == 0 || strcasecmp(extension, ".py") == 0);
}

static bool create_kernel(pwj_context *context, const arguments *given, pwj_kernel **kernel) {
    pwj_kernel_options options = given->options;
    options.bound_names = given->operand_names;
    options.bound_name_count = given->operand_count;
    if (!names_a_file(given->kernel))
        return check(
            pwj_kernel_create(context, given->kernel, strlen(given->kernel), &options, kernel));
    mapping file;
    if (!mapping_open(given->kernel, &file))
        return false;
    options.file_name = given->kernel;
    const bool created =
        check(pwj_kernel_create(context, file.size ? file.bytes : "", file.size, &options, kernel));
    mapping_close(&file);
    return created;
}

static bool is_input(const job *j, const char *name) {
    for (size_t i = 0; i < j->input_count; i++)
        if (strcmp(pwj_kernel_input_name(j->kernel, i), name) == 0)
            return true;
    return false;
}

static bool refuse_unknown_name(const job *j, const char *name) {
    char list[1024] = "none";
    size_t length = 0;
    for (size_t i = 0; i < j->input_count && length < sizeof list; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "",
                                   pwj_kernel_input_name(j->kernel, i));
    return FAIL("the kernel has no input '%s'; its inputs are: %s", name, list);
}

static bool open_input(job *j, size_t input, const arguments *given) {
    const char *name = pwj_kernel_input_name(j->kernel, input);
    for (size_t i = 0; i < given->operand_count; i++)
        if (strcmp(given->operand_names[i], name) == 0)
            return operand_open(name, given->operand_values[i], &j->inputs[input]);
    return pwj_kernel_input_has_default(j->kernel, input) ||
           FAIL("the kernel's input '%s' is not given; add %s=%s or %s=NUMBER", name, name,
                given->command == COMMAND_RUN ? "FILE.npy" : "DTYPE", name);
}

bool job_open(pwj_context *context, const arguments *given, job *result) {
    if (!create_kernel(context, given, &result->kernel))
        return false;
    result->input_count = pwj_kernel_input_count(result->kernel);
    for (size_t i = 0; i < given->operand_count; i++)
        if (!is_input(result, given->operand_names[i]))
            return refuse_unknown_name(result, given->operand_names[i]);
    for (size_t i = 0; i < result->input_count; i++)
        if (!open_input(result, i, given))
            return false;
    return true;
}

void job_close(job *j) {
    for (size_t i = 0; i < j->input_count; i++)
        operand_close(&j->inputs[i]);
    pwj_kernel_destroy(j->kernel);
}
