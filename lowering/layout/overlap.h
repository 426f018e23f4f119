/* Whether operands share bytes. The work is bounded, and what it leaves undecided counts as
 * overlap. */
#ifndef PWJ_LOWERING_LAYOUT_OVERLAP_H
#define PWJ_LOWERING_LAYOUT_OVERLAP_H

#include "lowering/layout/space.h"

/* The smallest run of bytes that holds an operand, from `below` its base. */
typedef struct pwj_byte_range {
    uint64_t below;
    uint64_t size;
} pwj_byte_range;

static inline pwj_byte_range pwj_byte_range_of(const pwj_space *space, uint32_t operand) {
    pwj_byte_range range = {0, space->element_sizes[operand]};
    for (int32_t d = 0; d < space->rank; d++) {
        const int64_t reach = pwj_space_stride(space, d, operand) * (space->extents[d] - 1);
        range.below += reach < 0 ? (uint64_t)-reach : 0;
        range.size += (uint64_t)(reach < 0 ? -reach : reach);
    }
    return range;
}

/* False for a null base, and for a range that would pass an end of the address space. */
static inline bool pwj_byte_range_fits(pwj_byte_range range, uint64_t base) {
    return base > range.below && base - range.below + range.size >= base - range.below;
}

/* Both ranges must fit the address space. */
static inline bool pwj_byte_ranges_meet(pwj_byte_range a, uint64_t base_a, pwj_byte_range b,
                                        uint64_t base_b) {
    const uint64_t start_a = base_a - a.below;
    const uint64_t start_b = base_b - b.below;
    return start_a < start_b + b.size && start_b < start_a + a.size;
}

/* Whether the two have the same element at every point of the space. */
static inline bool pwj_operands_coincide(const pwj_space *space, const uint64_t *bases, uint32_t a,
                                         uint32_t b) {
    if (bases[a] != bases[b] || space->element_sizes[a] != space->element_sizes[b])
        return false;
    for (int32_t d = 0; d < space->rank; d++)
        if (pwj_space_stride(space, d, a) != pwj_space_stride(space, d, b))
            return false;
    return true;
}

bool pwj_operands_overlap(const pwj_space *space, const uint64_t *bases, uint32_t a, uint32_t b);

/* Whether two points of the space share a byte of this operand. */
bool pwj_operand_overlaps_itself(const pwj_space *space, uint32_t operand);

#endif
