/* An iteration space: a shape, and how far each operand moves along each of its dimensions. It
 * holds no address. Where each operand starts is a separate array of *bases*: an address for an
 * operand in memory, and the first value for a position.
 *
 * The struct has room for any call, but only the part in use is ever touched or copied. */
#ifndef PWJ_LOWERING_LAYOUT_SPACE_H
#define PWJ_LOWERING_LAYOUT_SPACE_H

#include <pwjit/pwjit.h>

typedef struct pwj_space {
    int32_t rank; /* the outermost dimension is first */
    /* How many more dimensions are stored after those. One launch covers the first `rank`, and is
     * repeated at each point of these. */
    int32_t repeat_rank;
    /* In the program's order: outputs, inputs in memory, positions. */
    uint32_t operand_count;
    uint32_t output_count;
    uint32_t position_count;
    int64_t element_count; /* of one launch; never 0, since an empty call has no launch */
    int64_t extents[PWJ_MAX_RANK];
    uint8_t element_sizes[PWJ_MAX_OPERANDS]; /* 1 for a position */
    /* In bytes, and 0 where an operand is broadcast; see pwj_space_strides. */
    int64_t strides[PWJ_MAX_RANK * PWJ_MAX_OPERANDS];
} pwj_space;

/* The bytes in use, for that many dimensions in all. */
static inline size_t pwj_space_size(int32_t dimensions, uint32_t operand_count) {
    return offsetof(pwj_space, strides) + (size_t)dimensions * operand_count * sizeof(int64_t);
}

/* Every operand's stride along one dimension. */
static inline int64_t *pwj_space_strides(pwj_space *space, int32_t dimension) {
    return &space->strides[(size_t)dimension * space->operand_count];
}

static inline int64_t pwj_space_stride(const pwj_space *space, int32_t dimension,
                                       uint32_t operand) {
    return space->strides[(size_t)dimension * space->operand_count + operand];
}

static inline bool pwj_space_is_position(const pwj_space *space, uint32_t operand) {
    return operand >= space->operand_count - space->position_count;
}

/* Exchanges a dimension with the one before it. */
void pwj_space_swap_with_outer(pwj_space *space, int32_t d);

/* Merges each dimension with the one before it if every operand goes on from the one to the other,
 * but never the dimension `border`. Returns the number that this then has. */
int32_t pwj_space_merge(pwj_space *space, int32_t border);

/* Drops dimensions of extent 1, sorts the rest by stride and merges neighbours. At least one
 * dimension is left. */
void pwj_space_simplify(pwj_space *space);

/* Moves `coordinates` and `bases` to the next point of the dimensions from `first` up to `end`, in
 * row-major order. After the last point it returns false, with both back at the first point. */
static inline bool pwj_space_advance(const pwj_space *space, int32_t first, int32_t end,
                                     int64_t *coordinates, uint64_t *bases) {
    for (int32_t d = end; d-- > first;) {
        const bool wraps = coordinates[d] + 1 == space->extents[d];
        const int64_t steps = wraps ? -coordinates[d] : 1;
        coordinates[d] += steps;
        for (uint32_t i = 0; i < space->operand_count; i++)
            bases[i] += (uint64_t)(steps * pwj_space_stride(space, d, i));
        if (!wraps)
            return true;
    }
    return false;
}

#endif
