/* pwjit run. On the CPU the kernel reads the mapped input files and writes the mapped output files,
 * with no copy between. For a GPU they are copied there and back. */
#include "commands.h"
#include "output.h"
#include "progress.h"
#include "report.h"
#include "results.h"
#include "slices.h"

typedef struct run {
    pwj_context *context;
    pwj_device device;
    pwj_view inputs[PWJ_MAX_OPERANDS];
    pwj_view outputs[PWJ_MAX_OPERANDS];
    result results[PWJ_MAX_OPERANDS];
    bool reduces;
    void *device_memory[2 * PWJ_MAX_OPERANDS];
    size_t device_memory_count;
} run;

static bool view_inputs(run *r, const job *j) {
    for (size_t i = 0; i < j->input_count; i++) {
        const operand *input = &j->inputs[i];
        if (input->kind == OPERAND_SHAPED || input->kind == OPERAND_UNSHAPED)
            return FAIL("run needs a file or a number for '%s', not a dtype",
                        pwj_kernel_input_name(j->kernel, i));
        r->inputs[i] = operand_view(input);
    }
    return true;
}

static bool create_outputs(run *r, const arguments *given, const job *j) {
    pwj_outputs outputs = {.size = sizeof outputs};
    if (!check(pwj_kernel_infer(j->kernel, r->inputs, j->input_count, &outputs)))
        return false;
    if (outputs.count != given->output_count)
        return FAIL("the kernel has %zu output%s, but -o names %zu file%s", outputs.count,
                    plural(outputs.count), given->output_count, plural(given->output_count));
    r->reduces = outputs.reduces;
    for (size_t i = 0; i < outputs.count; i++)
        if (!check(pwj_kernel_infer_output(j->kernel, r->inputs, j->input_count, i, &outputs)) ||
            !result_describe(given->outputs[i], &outputs, i, &r->results[i]))
            return false;
    if (!results_create(r->results, outputs.count))
        return false;
    for (size_t i = 0; i < outputs.count; i++)
        r->outputs[i] = array_view(&r->results[i].array);
    return true;
}

static bool allocate_on_device(run *r, pwj_view *view, size_t bytes) {
    view->device = r->device;
    if (!check(pwj_device_allocate(r->context, r->device, bytes ? bytes : 1, &view->data)))
        return false;
    r->device_memory[r->device_memory_count++] = view->data;
    return true;
}

static bool copy(const run *r, void *destination, const void *source, size_t bytes) {
    return bytes == 0 ||
           check(pwj_device_copy(r->context, r->device, destination, source, bytes, NULL));
}

/* Scalars stay where they are. */
static bool move_to_device(run *r, const job *j, size_t output_count) {
    for (size_t i = 0; i < j->input_count; i++) {
        const array *input = &j->inputs[i].array;
        if (input->rank > 0 && !(allocate_on_device(r, &r->inputs[i], input->bytes) &&
                                 copy(r, r->inputs[i].data, input->data, input->bytes)))
            return false;
    }
    for (size_t i = 0; i < output_count; i++)
        if (!allocate_on_device(r, &r->outputs[i], r->results[i].array.bytes))
            return false;
    return true;
}

static bool fetch_from_device(const run *r, size_t output_count) {
    if (!check(pwj_device_synchronize(r->context, r->device, NULL)))
        return false;
    for (size_t i = 0; i < output_count; i++)
        if (!copy(r, r->results[i].array.data, r->outputs[i].data, r->results[i].array.bytes))
            return false;
    return true;
}

static bool launch(const run *r, const arguments *given, const job *j) {
    const pwj_call_options options = {.size = sizeof options, .casting = given->casting};
    const bool is_sliced = progress_is_on() && r->device.kind == PWJ_DEVICE_CPU && !r->reduces;
    if (!check((is_sliced ? run_in_slices : pwj_kernel_run)(
            j->kernel, r->inputs, j->input_count, r->outputs, given->output_count, &options)))
        return false;
    if (pwj_kernel_check_compiler(j->kernel) != PWJ_OK)
        report("warning: %s", pwj_error_message());
    return true;
}

static bool compute(run *r, const arguments *given, const job *j) {
    progress_set("computing", 0, 0);
    if (r->device.kind == PWJ_DEVICE_CPU)
        return launch(r, given, j);
    const bool computed = move_to_device(r, j, given->output_count) && launch(r, given, j) &&
                          fetch_from_device(r, given->output_count);
    for (size_t i = 0; i < r->device_memory_count; i++)
        pwj_device_release(r->context, r->device, r->device_memory[i]);
    return computed;
}

static bool inputs_are_unchanged(const job *j) {
    for (size_t i = 0; i < j->input_count; i++)
        if (!mapping_is_unchanged(&j->inputs[i].file))
            return false;
    return true;
}

bool command_run(pwj_context *context, const arguments *given, const job *j) {
    run r = {.context = context};
    return check(pwj_device_find(context, given->device, &r.device)) && view_inputs(&r, j) &&
           create_outputs(&r, given, j) && compute(&r, given, j) && inputs_are_unchanged(j) &&
           outputs_commit();
}
