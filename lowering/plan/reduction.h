/* Plans a sweep that reduces. The lanes of a vector, or the threads of a warp, follow whichever
 * dimension is fastest in memory. With float32 x of shape (4096, 1024):
 *
 *     sum(x, 1)      lanes along the rows, and each row is finished where it is read
 *     sum(x, 0)      lanes across the rows, which are the 1,024 columns of x. There are too few to
 *                    fill the device, so each is split into runs
 *     sum(x)         lanes along the one row, which is split
 *
 * vector/tiles.c and simt/teams.c then choose how the work is divided. */
#ifndef PWJ_LOWERING_PLAN_REDUCTION_H
#define PWJ_LOWERING_PLAN_REDUCTION_H

#include "lowering/plan/loop_plan.h"

/* Takes a space that has the sweep's long dimensions, outermost first, and room for one more. Puts
 * the kept ones first, merges neighbours, and counts the rows. */
void pwj_find_rows(pwj_space *space, const pwj_sweep *sweep, pwj_rows *rows);

/* The mode for the group of an unsplit sweep, unless it would ride and another can carry it. */
pwj_mode pwj_choose_mode(const pwj_space *space, const pwj_rows *rows,
                         const pwj_hardware *hardware);
bool pwj_would_ride(const pwj_space *space, const pwj_rows *rows);
bool pwj_can_carry(const pwj_space *space, const pwj_rows *rows, const pwj_hardware *hardware);

/* Completes a loop plan whose `rows` have been found. It overwrites `room`. */
void pwj_reduction_choose(const pwj_space *space, const uint64_t *bases, const pwj_sweep *sweep,
                          const pwj_hardware *hardware, pwj_space *room, pwj_loop_plan *plan);

void pwj_reduction_print(pwj_buffer *text, const pwj_space *space, const pwj_sweep *sweep,
                         const pwj_loop_plan *plan);

#endif
