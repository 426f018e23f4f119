#include "job.h"

#include "base/options.h"
#include "input.h"
#include "ir/typing/builtin_names.h"
#include "report.h"

#include <ctype.h>
#include <stdalign.h>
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
    const bool created = check(pwj_kernel_create(context, file.size ? file.bytes : "", file.size,
                                                 &options, kernel)) &&
                         mapping_is_unchanged(&file);
    mapping_close(&file);
    return created;
}

/* Returns the number of inputs if none has that name. */
static size_t find_input(const job *j, const char *name) {
    size_t i = 0;
    while (i < j->input_count && strcmp(pwj_kernel_input_name(j->kernel, i), name) != 0)
        i++;
    return i;
}

static bool refuse_unknown_name(const job *j, const char *name) {
    char list[1024] = "none";
    size_t length = 0;
    for (size_t i = 0; i < j->input_count && length < sizeof list; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "",
                                   pwj_kernel_input_name(j->kernel, i));
    return FAIL("the kernel has no input '%s'; its inputs are: %s", name, list);
}

static bool is_given_or_has_default(const job *j, size_t input, const arguments *given) {
    const char *name = pwj_kernel_input_name(j->kernel, input);
    for (size_t i = 0; i < given->operand_count; i++)
        if (strcmp(given->operand_names[i], name) == 0)
            return true;
    return pwj_kernel_input_has_default(j->kernel, input) ||
           FAIL("the kernel's input '%s' is not given; add %s=%s or %s=NUMBER", name, name,
                given->command == COMMAND_RUN ? "FILE.npy" : "DTYPE", name);
}

bool job_open(pwj_context *context, const arguments *given, job *result) {
    if (!create_kernel(context, given, &result->kernel))
        return false;
    result->input_count = pwj_kernel_input_count(result->kernel);
    for (size_t i = 0; i < given->operand_count; i++)
        if (find_input(result, given->operand_names[i]) == result->input_count)
            return refuse_unknown_name(result, given->operand_names[i]);
    for (size_t i = 0; i < result->input_count; i++)
        if (!is_given_or_has_default(result, i, given))
            return false;
    /* In the command line's order, which is that of the arrays in a pipe. */
    for (size_t i = 0; i < given->operand_count; i++) {
        const char *name = given->operand_names[i];
        if (!operand_open(name, given->operand_values[i],
                          &result->inputs[find_input(result, name)]))
            return false;
    }
    return true;
}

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

bool job_describe_inputs(job *j, pwj_view *views) {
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

/* Whether the value is one word that is no number, dtype or keyword. */
static bool looks_like_a_string(const char *value) {
    if (pwj_choice_find(
            PWJ_CHOICES("None", "True", "False", "int", "float", PWJ_NUMBERS(PWJ_NAME_OF_ROW)),
            value) >= 0)
        return false;
    for (const char *c = value; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    return isalpha((unsigned char)*value) && !pwj_dtype_from_name(value);
}

void job_advise_on_quotes(const arguments *given) {
    int line, column;
    if (!pwj_error_position(&line, &column))
        return;
    for (size_t i = 0; i < given->options.constant_count; i++) {
        const pwj_constant *constant = &given->constants[i];
        if (looks_like_a_string(constant->value))
            fprintf(stderr,
                    "note: %s was read as a name; for a string, write --constant \"%s='%s'\"\n",
                    constant->value, constant->name, constant->value);
    }
}

void job_close(job *j) {
    for (size_t i = 0; i < j->input_count; i++)
        operand_close(&j->inputs[i]);
    inputs_close();
    pwj_kernel_destroy(j->kernel);
}
