/* Random kernels, as text. */
#ifndef PWJ_TESTS_CONFORMANCE_SOURCE_H
#define PWJ_TESTS_CONFORMANCE_SOURCE_H

#include "tests/support/random.h"

#include <stdio.h>

enum { MOST_INPUTS = 5, MOST_OUTPUTS = 3, TEXT_ROOM = 1 << 15 };

/* What a kernel is written for. Its inputs are named a, b, c and so on. */
typedef struct kernel_signature {
    pwj_dtype dtypes[MOST_INPUTS];
    size_t input_count, output_count;
    int32_t rank;
    uint64_t subject; /* which function or casts, for the writers of functions.h */
} kernel_signature;

/* Operators, functions, casts and control flow. */
void write_intricate_kernel(FILE *out, test_random *random, const kernel_signature *s);

/* A few operations that make every input count, for when the layout is what is tested. */
void write_plain_kernel(FILE *out, test_random *random, const kernel_signature *s);

/* Reductions that feed one another, and outputs of different shapes. The first input must have all
 * the dimensions, of which there is at least one. */
void write_reducing_kernel(FILE *out, test_random *random, const kernel_signature *s);

/* Look-ups and shifts that feed one another, with the same need of the first input. */
void write_moving_kernel(FILE *out, test_random *random, const kernel_signature *s);

#endif
