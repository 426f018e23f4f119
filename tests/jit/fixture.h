#ifndef PWJ_TESTS_JIT_FIXTURE_H
#define PWJ_TESTS_JIT_FIXTURE_H

#include "tests/support/support.h"

#include <string.h>

/* With the runner's options. */
pwj_kernel *make_kernel(const test_runner *on, const char *text);

/* Replaces the runner's context. It has no disk cache unless `options` names one. */
void reopen(test_runner *on, pwj_context_options options);

pwj_stats stats_of(const test_runner *on);

/* A vector of 0, 1, 2, ... */
pwj_view counting(pwj_dtype dtype, int64_t length);

/* Another view of the same memory, its offset and strides in elements:
 * SLICE(x, 1, (2, 3), (6, 2)). */
#define SLICE(view, offset, shape, strides) \
    slice(view, offset, sizeof DIMS shape / sizeof(int64_t), DIMS shape, DIMS strides)
pwj_view slice(pwj_view view, int64_t offset, int32_t rank, const int64_t *shape,
               const int64_t *strides);

/* The view's elements, in row-major order. */
#define EXPECT_ELEMENTS(view, ...)                       \
    expect_elements(view, (const double[]){__VA_ARGS__}, \
                    sizeof((const double[]){__VA_ARGS__}) / sizeof(double), __LINE__)
void expect_elements(pwj_view view, const double *expected, size_t count, int line);

#define EXPECT_FAILURE(call, status, fragment) expect_failure(call, status, fragment, __LINE__)
void expect_failure(pwj_status status, pwj_status expected, const char *fragment, int line);

#endif
