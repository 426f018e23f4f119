/* The iteration space of one call: a shape, and where each operand of the program is at each point
 * of it. It lives on the caller's stack, and only the part in use is ever touched. */
#ifndef PWJ_LOWERING_SPACE_H
#define PWJ_LOWERING_SPACE_H

#include <pwjit/pwjit.h>

typedef struct pwj_space {
    int32_t rank; /* outermost dimension first */
    /* In the program's order: outputs, inputs in memory, positions. */
    uint32_t operand_count;
    uint32_t output_count;
    uint32_t position_count;
    int64_t element_count; /* never 0: an empty call is not planned */
    int64_t extents[PWJ_MAX_RANK];
    uint64_t bases[PWJ_MAX_OPERANDS];        /* an address, or a position's first value */
    uint8_t element_sizes[PWJ_MAX_OPERANDS]; /* 1 for a position */
    /* In bytes, and 0 where an operand is broadcast; see pwj_space_strides. */
    int64_t strides[PWJ_MAX_RANK * PWJ_MAX_OPERANDS];
} pwj_space;

/* Every operand's stride along one dimension. */
static inline int64_t *pwj_space_strides(pwj_space *space, int32_t dimension) {
    return &space->strides[(size_t)dimension * space->operand_count];
}

static inline int64_t pwj_space_stride(const pwj_space *space, int32_t dimension,
                                       uint32_t operand) {
    return space->strides[(size_t)dimension * space->operand_count + operand];
}

#endif
