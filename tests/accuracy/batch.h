/* Samples for one row and dtype, and what a backend makes of them. */
#ifndef PWJ_TESTS_ACCURACY_BATCH_H
#define PWJ_TESTS_ACCURACY_BATCH_H

#include "tests/accuracy/table.h"

/* Dense arrays in host memory, `length` elements each. */
typedef struct columns {
    size_t count;
    int64_t length;
    pwj_dtype dtypes[MAX_ARGUMENTS];
    char *data[MAX_ARGUMENTS];
} columns;

void columns_allocate(columns *arrays);
void columns_release(columns *arrays);

/* Lengthens the arrays with copies of themselves. */
void columns_repeat(columns *arrays, int64_t length);

static inline void *columns_at(const columns *arrays, size_t column, int64_t element) {
    return arrays->data[column] + element * pwj_dtypes[arrays->dtypes[column]].size;
}

/* One element of each array, for a message. */
row_text columns_show(const columns *arrays, int64_t element);

typedef struct batch {
    const accuracy_row *row;
    pwj_dtype dtype; /* under test */
    pwj_math math;
    columns arguments;
} batch;

/* Where a batch runs. */
typedef struct executor {
    pwj_context *context;
    const char *backend;
    pwj_device device;
} executor;

pwj_status batch_kernel(const batch *samples, const executor *on, pwj_kernel **kernel);

/* Runs the batch's kernel into new arrays, which the caller releases even on failure. */
pwj_status batch_launch(const batch *samples, const executor *on, pwj_kernel *kernel,
                        columns *results);

/* Both steps at once. */
pwj_status batch_run(const batch *samples, const executor *on, columns *results);

#endif
