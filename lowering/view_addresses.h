/* The checks that depend on where a call's data lies, which a prepared call repeats at each launch.
 * They look at the space's bases, not at the views' data. */
#ifndef PWJ_LOWERING_VIEW_ADDRESSES_H
#define PWJ_LOWERING_VIEW_ADDRESSES_H

#include "lowering/overlap.h"
#include "lowering/view.h"

/* The part that no base bears on: refuses an output that overlaps itself, and strides that a GPU
 * cannot follow. Writes each view's hull. */
pwj_status pwj_check_strides(const pwj_operands *operands, const pwj_space *space,
                             pwj_byte_range *ranges);

/* Refuses null or misaligned data, and outputs that overlap each other. Sets a bit in `clobbered`
 * for each input that an output overlaps other than exactly. */
pwj_status pwj_check_addresses(const pwj_operands *operands, const pwj_space *space,
                               const pwj_byte_range *ranges, uint64_t *clobbered);

#endif
