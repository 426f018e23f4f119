/* Value tests of one line. Operands are written as text, with spaces between them:
 *
 *     int32[7, -7]  float16[0.1, -0.0, nan, inf]  complex64[1+2j, nan-infj]    1-d tensors
 *     bool[1, 0]  float32[#80000000]                                           raw bits after #
 *     float32(0.5)                                                             a 0-d tensor
 *     True  3  0.5  1+2j                                                       weak scalars
 *     _                                                                        left to its default
 *
 * Floats are read as float64 and rounded to the dtype. */
#ifndef PWJ_TESTS_SUPPORT_VALUES_H
#define PWJ_TESTS_SUPPORT_VALUES_H

#include "tests/support/runner.h"

/* Expects the outputs' dtypes and bits, NaN payloads aside. Every 1-d operand is repeated to
 * lengths below, at and above the vector width. */
#define EXPECT_VALUES(on, kernel, inputs, outputs) \
    test_expect_values(on, kernel, inputs, outputs, 0, __FILE__, __LINE__)

/* The same, but each finite float may be off by `ulps` steps of its dtype. */
#define EXPECT_CLOSE(on, kernel, inputs, outputs, ulps) \
    test_expect_values(on, kernel, inputs, outputs, ulps, __FILE__, __LINE__)

/* Expects that status, and a message that contains `fragment`. */
#define EXPECT_REFUSAL(on, kernel, inputs, status, fragment) \
    test_expect_refusal(on, kernel, inputs, status, fragment, __FILE__, __LINE__)

/* One operand in that notation, in memory from test_allocate. */
pwj_view test_operand(const char *text);

void test_expect_values(test_runner *on, const char *text, const char *inputs, const char *outputs,
                        uint64_t ulps, const char *file, int line);
void test_expect_refusal(test_runner *on, const char *text, const char *inputs, pwj_status expected,
                         const char *fragment, const char *file, int line);

#endif
