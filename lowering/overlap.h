/* Whether operands share bytes. The work is bounded, and what it leaves undecided counts as
 * overlap. */
#ifndef PWJ_LOWERING_OVERLAP_H
#define PWJ_LOWERING_OVERLAP_H

#include "lowering/space.h"

/* The smallest run of bytes that holds an operand, from `below` its base. */
typedef struct pwj_hull {
    uint64_t below;
    uint64_t size;
} pwj_hull;

static inline pwj_hull pwj_hull_of(const pwj_space *space, uint32_t operand) {
    pwj_hull hull = {0, space->element_sizes[operand]};
    for (int32_t d = 0; d < space->rank; d++) {
        const int64_t reach = pwj_space_stride(space, d, operand) * (space->extents[d] - 1);
        hull.below += reach < 0 ? (uint64_t)-reach : 0;
        hull.size += (uint64_t)(reach < 0 ? -reach : reach);
    }
    return hull;
}

/* False for a null base, and for a hull that would pass an end of the address space. */
static inline bool pwj_hull_fits(pwj_hull hull, uint64_t base) {
    return base > hull.below && base - hull.below + hull.size >= base - hull.below;
}

/* Of hulls that fit. */
static inline bool pwj_hulls_meet(pwj_hull a, uint64_t base_a, pwj_hull b, uint64_t base_b) {
    const uint64_t start_a = base_a - a.below;
    const uint64_t start_b = base_b - b.below;
    return start_a < start_b + b.size && start_b < start_a + a.size;
}

/* Whether the two have the same element at every point of the space. */
static inline bool pwj_operands_coincide(const pwj_space *space, uint32_t a, uint32_t b) {
    if (space->bases[a] != space->bases[b] || space->element_sizes[a] != space->element_sizes[b])
        return false;
    for (int32_t d = 0; d < space->rank; d++)
        if (pwj_space_stride(space, d, a) != pwj_space_stride(space, d, b))
            return false;
    return true;
}

bool pwj_operands_overlap(const pwj_space *space, uint32_t a, uint32_t b);

/* Whether two points of the space share a byte of this operand. */
bool pwj_operand_overlaps_itself(const pwj_space *space, uint32_t operand);

#endif
