/* A sweep that reads shifted views is cut into *boxes*, within each of which every operand has
 * constant strides. Take `roll(u, 1) + roll(u, -1)` on 100 elements:
 *
 *     elements   the first operand starts at   the second at
 *     0          99                            1
 *     1 to 98    0                             2
 *     99         98                            0
 *
 * Two pieces of one length become one box, with a dimension of extent 2 from the first to the
 * second. So the borders take one step here, and the two halves of a rotary embedding take one
 * pass over its input. With several dimensions, there is a box for each choice of one in each. */
#ifndef PWJ_LOWERING_PLAN_BOXES_H
#define PWJ_LOWERING_PLAN_BOXES_H

#include "lowering/layout/space.h"
#include "lowering/sweep.h"

enum { PWJ_MAX_PIECES = 32 };

typedef struct pwj_piece {
    int64_t start, length;
    int64_t twin; /* where a second piece starts, or 0 */
} pwj_piece;

typedef struct pwj_boxes {
    const pwj_sweep *sweep;
    const int64_t *offsets;
    /* These are by dimension of the sweep's space. */
    uint8_t axes[PWJ_MAX_SHAPE_RANK];
    uint8_t counts[PWJ_MAX_SHAPE_RANK];
    pwj_piece pieces[PWJ_MAX_SHAPE_RANK][PWJ_MAX_PIECES];
} pwj_boxes;

/* Cuts a sweep's space, which has each of its long dimensions. Returns how many boxes there are, or
 * 0 if that is more than `most`. Keeps both of the last two pointers. */
uint32_t pwj_cut_boxes(pwj_boxes *boxes, const pwj_space *space, uint32_t most,
                       const pwj_sweep *sweep, const int64_t *offsets);

/* Narrows that space to one box, and writes how far each operand's base moves. The space may gain
 * as many dimensions as it has. */
void pwj_enter_box(const pwj_boxes *boxes, uint32_t number, pwj_space *space, uint64_t *moves);

#endif
