/* How a CPU goes through a sweep that reduces: a tile at a time, with each phase run on the whole
 * tile and its terms left in buffers that stay in the core's cache. */
#ifndef PWJ_LOWERING_PLAN_VECTOR_TILES_H
#define PWJ_LOWERING_PLAN_VECTOR_TILES_H

#include "lowering/layout/rows.h"
#include "lowering/phase.h"
#include "lowering/plan/vector/traversal.h"

/* A row of this many elements is one tile, and so is read once. */
enum { PWJ_LONGEST_TILE = 1 << 14 };

/* `across` says that the rows are the fastest dimension in memory. */
bool pwj_tiles_need_runs(const pwj_rows *rows, bool across, const pwj_hardware *hardware);
void pwj_tiles_choose(const pwj_space *space, const pwj_sweep *sweep, bool across,
                      const pwj_hardware *hardware, pwj_space *room, pwj_rows *rows,
                      pwj_traversal *traversal, pwj_layout_key *layout);

/* The dimensions of the space that a phase's code takes as its columns and its rows. */
static inline int32_t pwj_block_columns(const pwj_space *space, const pwj_rows *rows, bool across) {
    return across ? rows->kept_rank - 1 : space->rank - 1;
}

static inline int32_t pwj_block_rows(const pwj_space *space, bool across) {
    return across ? space->rank - 1 : space->rank - 2;
}

/* Derives a phase's layout key and traversal from its sweep's. The traversals may be NULL. */
void pwj_phase_layout(const pwj_sweep *sweep, const pwj_temporaries *temporaries,
                      const pwj_phase_operands *phase, const pwj_layout_key *whole,
                      const pwj_traversal *whole_traversal, pwj_layout_key *layout,
                      pwj_traversal *traversal);

#endif
