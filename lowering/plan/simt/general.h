/* The general SIMT layout key, whose code serves every space when no compiler is installed.
 *
 * That code has a fixed rank, and assumes nothing else. A space of lower rank is padded. One of
 * higher rank is cut into *slices*, a launch each: the code takes the longest dimensions, and the
 * host walks the others. */
#ifndef PWJ_LOWERING_PLAN_SIMT_GENERAL_H
#define PWJ_LOWERING_PLAN_SIMT_GENERAL_H

#include "lowering/plan/simt/loops.h"

/* Each dimension costs every element a 64-bit division, and few spaces merge to more than this. */
enum { PWJ_SIMT_GENERAL_RANK = 5 };

void pwj_simt_plan_general(uint32_t operand_count, pwj_layout_key *layout);

/* Pads or slices a space until it has the general code's rank. The space must have room for
 * PWJ_SIMT_GENERAL_RANK dimensions. */
void pwj_simt_slice(pwj_space *space);

#endif
