/* What each primitive computes. Folding and the interpreter both use it. */
#ifndef PWJ_IR_EVALUATE_H
#define PWJ_IR_EVALUATE_H

#include "ir/primitive.h"

/* The word that `op` gives, of dtype `to`, for the words a, b and c. The first is of dtype `from`;
 * those that `op` does not take are ignored. */
uint64_t pwj_evaluate(pwj_op op, pwj_dtype from, pwj_dtype to, uint64_t a, uint64_t b, uint64_t c);

#endif
