/* pwjit precompile. The folder is the context's. */
#include "commands.h"
#include "report.h"

/* The code of a kernel that reduces depends on ranks, which a bare dtype leaves to a guess. */
static bool has_the_shapes_it_needs(const job *j, const pwj_view *inputs) {
    pwj_outputs outputs = {.size = sizeof outputs};
    if (!check(pwj_kernel_infer(j->kernel, inputs, j->input_count, &outputs)))
        return false;
    for (size_t i = 0; outputs.reduces && i < j->input_count; i++) {
        const char *name = pwj_kernel_input_name(j->kernel, i);
        if (j->inputs[i].kind == OPERAND_UNSHAPED)
            return FAIL("the kernel reduces, so its code depends on the rank of '%s'; give it a "
                        "typical shape, as in %s=%s[8,4096]",
                        name, name, pwj_dtype_name(inputs[i].dtype));
    }
    return true;
}

bool command_precompile(const arguments *given, job *j) {
    pwj_view inputs[PWJ_MAX_OPERANDS];
    return job_describe_inputs(j, inputs) && has_the_shapes_it_needs(j, inputs) &&
           check(pwj_kernel_precompile(j->kernel, inputs, j->input_count, NULL, 0, given->target));
}
