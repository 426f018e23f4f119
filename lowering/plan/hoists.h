/* Chooses which of a pointwise kernel's hoists (passes/hoist.c) pay in one call. Take
 * `x * lgamma(a)` on a CPU, with x of shape (1000, 1000):
 *
 *     a is (1000)      lgamma would run for every row, so it is hoisted
 *     a is (1000, 1)   the loop computes it once for each row, which is enough */
#ifndef PWJ_LOWERING_PLAN_HOISTS_H
#define PWJ_LOWERING_PLAN_HOISTS_H

#include "lowering/layout/rows.h"
#include "lowering/layout/view.h"

/* `space` is that of the call's one step. Writes PWJ_MAX_HOISTS sets of inputs, of which the unused
 * ones are 0 and come last. Returns whether any is used. */
bool pwj_choose_hoists(const pwj_hoist *hoists, const pwj_operands *operands,
                       const pwj_space *space, const pwj_hardware *hardware, uint64_t *chosen);

#endif
