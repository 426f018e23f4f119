/* A workload at one size, with its data on a device. */
#ifndef PWJ_BENCH_TRIAL_H
#define PWJ_BENCH_TRIAL_H

#include "bench/workloads.h"

typedef struct trial {
    /* Set by the caller. */
    pwj_context *context;
    pwj_device device;
    const workload *workload;
    const char *backend; /* of the kernels that are created next; NULL for the default */

    workload_input described[MOST_INPUTS];
    pwj_view inputs[MOST_INPUTS], outputs[MOST_OUTPUTS];
    size_t input_count, output_count;
    size_t bytes; /* of every buffer together */
    char problem[512];

    const char *patterns[MOST_INPUTS];
    int64_t strides[MOST_INPUTS][MOST_DIMENSIONS];
    int64_t shape[MOST_DIMENSIONS];
    void *buffers[MOST_INPUTS + MOST_OUTPUTS];
    size_t buffer_count;
} trial;

/* A function that returns false says why in `problem`. Close the trial even if this one does. */
bool trial_open(trial *t, int64_t n);
void trial_close(trial *t);

/* Turns the library's status into such a result. */
bool trial_succeeded(trial *t, pwj_status status);

bool trial_create_kernel(trial *t, pwj_math math, pwj_kernel **kernel);

/* Runs the kernel `count` times and waits for it. */
bool trial_run(trial *t, pwj_kernel *kernel, int64_t count);

/* Sets the outputs to wrong values. */
bool trial_spoil_outputs(trial *t);

/* Compares the outputs with the reference: whole if they are small, and otherwise in windows spread
 * from the first element to the last. */
bool trial_check(trial *t, pwj_math math);

#endif
