/* One case: a kernel and operands, made from a seed, run on a target and by the interpreter. */
#ifndef PWJ_TESTS_CONFORMANCE_CASE_H
#define PWJ_TESTS_CONFORMANCE_CASE_H

#include "tests/conformance/target.h"

/* A family of cases. */
typedef struct property {
    const char *name;
    /* Sets the inputs, which are then plain vectors. NULL for random ones in random layouts. */
    void (*choose_subject)(uint64_t seed, kernel_signature *s);
    void (*write_kernel)(FILE *out, test_random *random, const kernel_signature *s);
    uint64_t elements;
    unsigned oddness;
    bool takes_each_plan; /* in turn, from one seed to the next */
    bool reduces;
} property;

/* The refusals to expect are of an integer scalar that does not fit, under NumPy's rules, of a
 * chosen subject that is not defined on its dtype, and of a maximum of nothing. */
typedef enum verdict { AGREED, REFUSED, FAILED, UNSUITABLE } verdict;

/* Prints a failure with the command that repeats it. Never gives UNSUITABLE. */
verdict run_case(test_target *t, const property *p, uint64_t seed);

/* Has a crash print the same. */
void watch_for_crashes(void);

#endif
