/* Kernels that go through the library in order: each function on each class of dtype, and each
 * cast. Any run of seeds is spread over all of them, and the first `count` leave none out. */
#ifndef PWJ_TESTS_CONFORMANCE_FUNCTIONS_H
#define PWJ_TESTS_CONFORMANCE_FUNCTIONS_H

#include "tests/conformance/source.h"

enum { DTYPE_CLASSES = 8 };

/* A subject's function is `subject / DTYPE_CLASSES`. */
uint64_t count_function_cases(void);
void choose_function(uint64_t seed, kernel_signature *s);
void write_function_kernel(FILE *out, test_random *random, const kernel_signature *s);

uint64_t count_cast_cases(void);
void choose_casts(uint64_t seed, kernel_signature *s);
void write_cast_kernel(FILE *out, test_random *random, const kernel_signature *s);

#endif
