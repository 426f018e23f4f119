/* How a CPU goes through a simplified space.
 *
 * Vector code runs on two dimensions: columns, which are always the innermost, and rows. An operand
 * that would make poor vectors is staged: a cache-sized piece at a time is copied into the order of
 * the loop, where the code sees it as dense. */
#ifndef PWJ_LOWERING_PLAN_VECTOR_TRAVERSAL_H
#define PWJ_LOWERING_PLAN_VECTOR_TRAVERSAL_H

#include "lowering/layout/layout_key.h"
#include "lowering/layout/space.h"

/* In bytes. Past this, a wide load would bring more gap than shuffles can drop cheaply. */
enum { PWJ_WIDEST_STEP = 32 };

/* The most elements that a merged row may have in all operands together. */
enum { PWJ_MOST_MERGED = 1024 };

typedef enum pwj_order {
    PWJ_ORDER_ROWS,      /* row after row, with nothing staged */
    PWJ_ORDER_FLATTENED, /* short rows end to end, as one long one */
    PWJ_ORDER_MERGED,    /* the same, where a row merges all dimensions inside `row_dimension` */
    PWJ_ORDER_TILES,     /* in tiles, since some operand runs fastest down the rows */
} pwj_order;

typedef struct pwj_traversal {
    pwj_order order;
    int32_t row_dimension; /* -1 if the space has one dimension */
    uint64_t staged;       /* a bit for each operand */
} pwj_traversal;

pwj_traversal pwj_traversal_choose(const pwj_space *space);

static inline pwj_traversal pwj_traversal_of_one_row(void) {
    return (pwj_traversal){PWJ_ORDER_ROWS, -1, 0};
}

/* How code whose lanes lie along that dimension reaches an operand where it lies. */
pwj_access pwj_direct_access(const pwj_space *space, uint32_t operand, int32_t dimension);

/* Writes for each operand the pwj_access by which the code reaches it, staged or not. */
void pwj_traversal_accesses(const pwj_traversal *traversal, const pwj_space *space,
                            uint8_t *accesses);

static inline bool pwj_traversal_stages(const pwj_traversal *traversal, uint32_t operand) {
    return traversal->staged >> operand & 1;
}

#endif
