/* Kernels that reduce, for the tests of each backend. The conformance suite has many more. */
#ifndef PWJ_TESTS_SUPPORT_REDUCTIONS_H
#define PWJ_TESTS_SUPPORT_REDUCTIONS_H

#include "tests/support/runner.h"

/* Each takes a matrix `x` and a vector `w` with one element for each column. */
enum { TEST_REDUCTION_COUNT = 5 };
extern const char *const test_reductions[TEST_REDUCTION_COUNT];

/* Runs one of them on random operands, and expects the interpreter's bits. */
void test_expect_reduction(test_runner *on, const char *text, pwj_dtype dtype, int64_t rows,
                           int64_t columns, bool is_column_major);

#endif
