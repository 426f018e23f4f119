/* How a GPU goes through a sweep that reduces.
 *
 * With lanes along the rows, a *team* of threads shares each row, or each run of one. A thread
 * takes several chunks of one block of the sum, so the first halvings are its own, and the threads
 * exchange values for the rest. A row that fits the team's registers is read once. Where the device
 * has *clusters*, a team may span up to 8 blocks for that. A longer row takes a loop, in which each
 * warp has a subtree to itself and needs no barrier.
 *
 * With lanes across the rows, a thread takes a chunk of neighbouring rows through a subtree, leaf
 * by leaf, and a team's threads take neighbouring subtrees. A team of one needs no exchange, so it
 * also serves every device that has none. */
#ifndef PWJ_LOWERING_PLAN_SIMT_TEAMS_H
#define PWJ_LOWERING_PLAN_SIMT_TEAMS_H

#include "lowering/layout/rows.h"
#include "lowering/plan/simt/loops.h"

enum { PWJ_WARP_LOG2 = 5, PWJ_WARP_THREADS = 1 << PWJ_WARP_LOG2, PWJ_MOST_ROW_THREADS = 512 };
enum { PWJ_MOST_CLUSTER_BLOCKS = 8 };

/* `across` says that the rows are the fastest dimension in memory. */
bool pwj_teams_need_runs(const pwj_space *space, const pwj_rows *rows, bool across,
                         const pwj_hardware *hardware);
bool pwj_teams_can_carry(const pwj_rows *rows, const pwj_hardware *hardware);
void pwj_teams_choose(const pwj_space *space, const uint64_t *bases, const pwj_sweep *sweep,
                      bool across, const pwj_hardware *hardware, pwj_rows *rows,
                      pwj_layout_key *layout);

/* The fewest threads that a block may have. Across the rows, neighbouring threads should be in
 * different teams. If an output lies along the rows, a warp also needs several of each team. */
static inline uint32_t pwj_teams_least_block(const pwj_reduction_layout *layout) {
    const uint32_t team = 1U << (layout->threads_log2 - layout->cluster_log2);
    if (layout->lanes == PWJ_LANES_ALONG_ROWS || team == 1)
        return team;
    const uint32_t teams = layout->flags & PWJ_REDUCTION_TRANSPOSES ? 4 : PWJ_WARP_THREADS;
    return team < PWJ_MOST_ROW_THREADS / teams ? team * teams : PWJ_MOST_ROW_THREADS;
}

/* Whether a team is a block, which is launched without the warps that lie past its row's end. They
 * would hold registers that another block could use. */
static inline bool pwj_teams_are_trimmed(const pwj_reduction_layout *layout, bool has_riders) {
    return layout->lanes == PWJ_LANES_ALONG_ROWS && layout->threads_log2 > PWJ_WARP_LOG2 + 1 &&
           !(layout->flags & PWJ_REDUCTION_EXACT) && (!layout->levels || has_riders);
}

/* Replaces a cluster with one block, which takes the row in a loop. */
pwj_reduction_layout pwj_teams_within_block(pwj_reduction_layout layout);

/* Makes a general key that of a sweep that reduces, with room for all its dimensions unmerged. */
void pwj_teams_generalize(const pwj_sweep *sweep, pwj_layout_key *general);

#endif
