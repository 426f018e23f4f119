/* The operands and float64 references of the kernels in workloads.pw. */
#ifndef PWJ_BENCH_WORKLOADS_H
#define PWJ_BENCH_WORKLOADS_H

#include <pwjit/pwjit.h>

enum { WORKLOAD_COUNT = 16, MOST_INPUTS = 4, MOST_OUTPUTS = 3, MOST_DIMENSIONS = 4 };

/* An input, and the buffer of uniform values that it is a view of. Counts are of elements. */
typedef struct workload_input {
    pwj_dtype dtype;
    double low, high;
    int64_t buffer_length; /* 0 to share the previous input's buffer */
    int64_t offset;
    int32_t rank;
    int64_t shape[MOST_DIMENSIONS];
    int64_t strides[MOST_DIMENSIONS];
} workload_input;

typedef struct workload {
    const char *name;
    /* A complex value takes two places in `x` or `y`. */
    void (*reference)(const double *x, double *y);
    pwj_dtype output_dtype; /* outputs are row-major */
    /* The absolute error that precise math may have, beyond the rounding to `output_dtype`. */
    double error;
    bool dense;
} workload;

extern const workload workloads[WORKLOAD_COUNT];

/* The files workloads.pw and operands.txt. */
extern const char workloads_text[], operands_text[];

/* Describes the inputs for about `n` elements, and returns their count. */
size_t workload_inputs(const workload *w, int64_t n, workload_input *inputs);

#endif
