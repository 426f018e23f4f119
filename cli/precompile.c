/* pwjit precompile. The folder is the context's. */
#include "commands.h"
#include "report.h"

bool command_precompile(const arguments *given, job *j) {
    pwj_view inputs[PWJ_MAX_OPERANDS];
    return job_describe_inputs(j, inputs) &&
           check(pwj_kernel_precompile(j->kernel, inputs, j->input_count, NULL, 0, given->target));
}
