/* A guard holds what a call plan assumed about the addresses that it was made for. The plan serves
 * any other addresses for which the guard holds.
 *
 * Take `y = a + b`, where y is `a` moved on by one element. The planner copies `a` to a temporary,
 * which is needed only at such a distance. So the guard says that `a` lies 4 bytes before y, and
 * that `b` shares no byte with y. On a GPU it also holds each address modulo 16, since the width of
 * the code's accesses was chosen from those. */
#ifndef PWJ_LOWERING_PLAN_GUARD_H
#define PWJ_LOWERING_PLAN_GUARD_H

#include "lowering/layout/layout_key.h"
#include "lowering/layout/overlap.h"
#include "lowering/layout/view.h"

/* Operands whose distance matters form a group, and each is placed by the group's first member, its
 * anchor. An output shares no byte with an operand of another group. */
typedef struct pwj_guarded_operand {
    pwj_byte_range range;
    uint64_t distance; /* from the anchor's address */
    uint8_t anchor;
    uint8_t pointer;      /* which of the caller's pointers is the operand's */
    uint8_t misalignment; /* the address, under the guard's mask */
} pwj_guarded_operand;

/* Only the first pwj_guard_size bytes are in use. */
typedef struct pwj_guard {
    uint16_t count; /* of the operands in memory, outputs first */
    uint16_t output_count;
    uint8_t alignment_mask;
    bool has_groups; /* of more than one operand */
    /* Scalars whose values the plan depends on. Each has an entry after the operands', with its
     * word in `distance` and its size in `misalignment`. */
    uint8_t pinned_count;
    pwj_guarded_operand operands[PWJ_MAX_OPERANDS];
} pwj_guard;

static inline size_t pwj_guard_size(uint32_t count) {
    return offsetof(pwj_guard, operands) + count * sizeof(pwj_guarded_operand);
}

/* Which of the caller's pointers is an operand's. They are `input_count` inputs, then the outputs.
 */
static inline uint8_t pwj_pointer_of(const pwj_operands *operands, size_t input_count,
                                     uint32_t operand) {
    const uint32_t outputs = operands->output_count;
    return operand < outputs ? (uint8_t)(input_count + operand)
                             : operands->tensors[operand - outputs];
}

/* Fills in the guard of operands that are aligned and lie apart. It refuses an output that overlaps
 * itself, and strides that a GPU cannot follow. The caller's pointers are `input_count` inputs,
 * then the outputs. */
pwj_status pwj_guard_start(pwj_guard *guard, const pwj_operands *operands, size_t input_count,
                           const pwj_space *space);

/* Records addresses for which that guard does not hold. It refuses null or misaligned ones, and
 * outputs that overlap each other. `hazards` gets a bit for each output and input that overlap
 * other than element for element. */
pwj_status pwj_guard_addresses(pwj_guard *guard, const pwj_operands *operands,
                               const pwj_space *space, const uint64_t *bases, uint64_t *hazards);

/* Does both for views that differ in shape, and leaves out the empty ones. `room` is scratch. For
 * each output, `overlaps` gets a bit for each operand that shares a byte with it. */
pwj_status pwj_guard_unrelated(pwj_guard *guard, const pwj_operands *operands, size_t input_count,
                               void *const *pointers, pwj_space *room, uint64_t *overlaps);

/* Records the distances that a layout key relies on, which are those in its interleave groups. */
void pwj_guard_layout(pwj_guard *guard, const pwj_layout_key *layout, const uint64_t *bases);

/* Records a scalar's value, in a guard that has room for another entry. */
void pwj_guard_pin(pwj_guard *guard, void *const *pointers, uint32_t input, pwj_dtype dtype);

/* For a guard that has pinned scalars, and for one that has groups. */
bool pwj_guard_holds_scalars(const pwj_guard *guard, void *const *pointers);
bool pwj_guard_holds_groups(const pwj_guard *guard, const uint64_t *bases);

/* Also writes the operands' addresses to `bases`. */
static inline bool pwj_guard_holds(const pwj_guard *guard, void *const *pointers,
                                   uint64_t *restrict bases) {
    const pwj_guarded_operand *operands = guard->operands;
    const size_t count = guard->count;
    for (size_t i = 0; i < count; i++) {
        bases[i] = (uintptr_t)pointers[operands[i].pointer];
        if (!pwj_byte_range_fits(operands[i].range, bases[i]) ||
            (bases[i] & guard->alignment_mask) != operands[i].misalignment)
            return false;
    }
    if (guard->pinned_count && !pwj_guard_holds_scalars(guard, pointers))
        return false;
    if (guard->has_groups)
        return pwj_guard_holds_groups(guard, bases);
    for (size_t o = 0; o < guard->output_count; o++)
        for (size_t i = o + 1; i < count; i++)
            if (pwj_byte_ranges_meet(operands[o].range, bases[o], operands[i].range, bases[i]))
                return false;
    return true;
}

#endif
