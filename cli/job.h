/* A kernel with an operand for each input: what `run`, `emit` and `precompile` start from. */
#ifndef PWJ_CLI_JOB_H
#define PWJ_CLI_JOB_H

#include "arguments.h"
#include "operand.h"

typedef struct job {
    pwj_kernel *kernel;
    operand inputs[PWJ_MAX_OPERANDS]; /* in the kernel's order */
    size_t input_count;
} job;

/* `result` starts as zeros, and is closed whether or not this succeeds. */
bool job_open(pwj_context *context, const arguments *given, job *result);
void job_close(job *j);

/* Gives each input a view whose data is not to be read, and each bare dtype a shape. */
bool job_describe_inputs(job *j, pwj_view *views);

/* Follows a message about the kernel's text, if a shell may have taken a constant's quotes. */
void job_advise_on_quotes(const arguments *given);

#endif
