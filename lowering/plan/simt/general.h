/* The one SIMT plan whose code serves every space, for where no compiler is at hand.
 *
 * Its code has a rank like any other, and assumes nothing else. A space of lower rank is padded.
 * One of higher rank is cut into *slices*, a launch each: the code takes the longest dimensions,
 * and the host walks the others. */
#ifndef PWJ_LOWERING_PLAN_SIMT_GENERAL_H
#define PWJ_LOWERING_PLAN_SIMT_GENERAL_H

#include "lowering/plan/simt/loops.h"

/* Each dimension costs every element a 64-bit division, and few spaces merge to more than this. */
enum { PWJ_SIMT_GENERAL_RANK = 5 };

void pwj_simt_plan_general(uint32_t operand_count, pwj_layout_key *layout);

/* Gives a space the rank of the code that is to run it, if that is the general plan's and the space
 * has another. It must have room for PWJ_SIMT_GENERAL_RANK dimensions. */
void pwj_simt_slice(pwj_space *space);

#endif
