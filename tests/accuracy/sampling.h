/* Chooses the inputs on which a function is most likely to go wrong. */
#ifndef PWJ_TESTS_ACCURACY_SAMPLING_H
#define PWJ_TESTS_ACCURACY_SAMPLING_H

#include "tests/accuracy/batch.h"

/* How many different inputs the row has in that dtype; 0 if there are over 65,536. */
int64_t count_all_inputs(const accuracy_row *row, pwj_dtype dtype);

/* Fills in the arguments of a batch whose other fields are set: every input, if `length` is at
 * least their number; otherwise special values and then random ones. Fast math gets ordinary inputs
 * only. */
void draw_samples(batch *samples, int64_t length, uint64_t seed);

#endif
