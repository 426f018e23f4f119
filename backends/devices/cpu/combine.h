/* Combines the terms that a phase has left in a buffer, in the order that lowering/sweep.h gives.
 */
#ifndef PWJ_BACKENDS_DEVICES_CPU_COMBINE_H
#define PWJ_BACKENDS_DEVICES_CPU_COMBINE_H

#include "backends/targets/target.h"
#include "lowering/sweep.h"

typedef struct pwj_combiner {
    /* Element by element: `into` becomes its combination with `from`, and `to` that of `a` and `b`.
     */
    void (*accumulate)(void *into, const void *from, int64_t count);
    void (*pair)(void *to, const void *a, const void *b, int64_t count);
    /* Gives the total of each of some dense rows, which are at most PWJ_LONGEST_TILE long. */
    void (*rows)(void *totals, const void *terms, int64_t rows, int64_t length);
} pwj_combiner;

/* The one whose vectors are the widest that the target has. */
const pwj_combiner *pwj_find_combiner(pwj_combine combine, pwj_dtype dtype,
                                      const pwj_target *target);

#endif
