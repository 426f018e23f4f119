/* Measures results against a row's reference. */
#ifndef PWJ_TESTS_ACCURACY_VERDICT_H
#define PWJ_TESTS_ACCURACY_VERDICT_H

#include "tests/accuracy/batch.h"

typedef struct verdict {
    double worst; /* in ULP; infinite where a value that must match does not */
    double bound;
    int64_t samples;
    int64_t failures;
    char worst_case[640]; /* its arguments, result and reference */
    int64_t misjudged;    /* samples on which the row's screen and its reference disagree */
    row_text misjudged_case;
} verdict;

/* Adds a batch to the verdict, which starts as {0}. */
void judge_batch(verdict *so_far, const batch *samples, const columns *results);

#endif
