#include "lowering/plan/boxes.h"

#include "base/extremes.h"

#include <string.h>

/* Along one dimension, an operand is read at first + slope * t, for t below `length`. */
typedef struct line {
    int64_t first, slope, length;
} line;

/* ---- One dimension --------------------------------------------------------------------------- */

/* Ends the line before it leaves the range that it starts in. */
static line stop_within(line l, int64_t lowest, int64_t highest) {
    if (l.slope)
        l.length = pwj_smaller(l.length, (l.slope > 0 ? highest - l.first : l.first - lowest) + 1);
    return l;
}

static line wrap(line l, int64_t offset, int64_t period) {
    l.first = (l.first - offset % period + period) % period;
    return stop_within(l, 0, period - 1);
}

/* Ends the line where it enters or leaves the dimension. */
static line move(line l, int64_t offset, int64_t extent) {
    l.first -= pwj_larger(pwj_smaller(offset, extent), -extent);
    return l.first < 0        ? stop_within(l, -extent, -1)
           : l.first < extent ? stop_within(l, 0, extent - 1)
                              : stop_within(l, extent, 2 * extent - 1);
}

static bool is_inside(line l, int64_t extent) {
    return l.first >= 0 && l.first < extent;
}

static line cross_border(line l, pwj_border border, int64_t offset, int64_t extent) {
    const int64_t period = 2 * extent - 2;
    switch (border) {
    case PWJ_BORDER_WRAP:
        return wrap(l, offset, extent);
    case PWJ_BORDER_EDGE:
        l = move(l, offset, extent);
        return is_inside(l, extent) ? l : (line){l.first < 0 ? 0 : extent - 1, 0, l.length};
    case PWJ_BORDER_REFLECT:
        break;
    }
    l = wrap(l, offset, period);
    if (l.first < extent)
        return stop_within(l, 0, extent - 1);
    l = stop_within(l, extent, period - 1);
    return (line){period - l.first, -l.slope, l.length};
}

/* Takes a line through a shift, after those that move its result. */
static line follow(const pwj_boxes *b, uint32_t number, int32_t d, int64_t extent, line l) {
    if (!number)
        return l;
    const pwj_shift *shift = &b->sweep->shifts[number - 1];
    l = follow(b, shift->outer, d, extent, l);
    return shift->axis == b->axes[d]
               ? cross_border(l, shift->border, b->offsets[shift->offset], extent)
               : l;
}

/* An INSIDE's line is that of its value. */
static line trace(const pwj_boxes *b, uint32_t operand, int32_t d, int64_t extent, int64_t start) {
    const pwj_sweep_operand *own = &b->sweep->operands[operand];
    const line whole = {start, 1, extent - start};
    if (!(own->axes >> b->axes[d] & 1))
        return (line){0, 0, whole.length};
    if (own->role != PWJ_SWEEP_INSIDE)
        return follow(b, own->shift, d, extent, whole);
    const pwj_shift *shift = &b->sweep->shifts[own->shift - 1];
    const line l =
        move(follow(b, shift->outer, d, extent, whole), b->offsets[shift->offset], extent);
    return (line){is_inside(l, extent), 0, l.length};
}

static bool are_parallel(const pwj_boxes *b, int32_t d, int64_t extent, int64_t one,
                         int64_t other) {
    for (uint32_t i = 0; i < b->sweep->operand_count; i++)
        if (trace(b, i, d, extent, one).slope != trace(b, i, d, extent, other).slope)
            return false;
    return true;
}

static bool cut_dimension(pwj_boxes *b, int32_t d, int64_t extent) {
    b->counts[d] = 0;
    for (int64_t start = 0, length; start < extent; start += length) {
        length = extent;
        for (uint32_t i = 0; i < b->sweep->operand_count; i++)
            length = pwj_smaller(length, trace(b, i, d, extent, start).length);
        pwj_piece *piece = b->pieces[d], *end = piece + b->counts[d];
        while (piece < end && (piece->twin || piece->length != length ||
                               (length > 1 && !are_parallel(b, d, extent, piece->start, start))))
            piece++;
        if (piece < end)
            piece->twin = start;
        else if (b->counts[d]++ < PWJ_MAX_PIECES)
            *piece = (pwj_piece){start, length, 0};
        else
            return false;
    }
    return true;
}

/* ---- Boxes ----------------------------------------------------------------------------------- */

uint32_t pwj_cut_boxes(pwj_boxes *boxes, const pwj_space *space, uint32_t most,
                       const pwj_sweep *sweep, const int64_t *offsets) {
    boxes->sweep = sweep;
    boxes->offsets = offsets;
    uint32_t count = 1;
    unsigned left = pwj_long_dims(&sweep->shape);
    for (int32_t d = space->rank - 1; d >= 0; d--, left &= left - 1) {
        boxes->axes[d] = (uint8_t)__builtin_ctz(left);
        if (!cut_dimension(boxes, d, space->extents[d]) || count * boxes->counts[d] > most)
            return 0;
        count *= boxes->counts[d];
    }
    return count;
}

void pwj_enter_box(const pwj_boxes *boxes, uint32_t number, pwj_space *space, uint64_t *moves) {
    memset(moves, 0, space->operand_count * sizeof *moves);
    space->element_count = 1;
    for (int32_t d = space->rank - 1; d >= 0; number /= boxes->counts[d--]) {
        const pwj_piece piece = boxes->pieces[d][number % boxes->counts[d]];
        int64_t *strides = pwj_space_strides(space, d);
        for (uint32_t i = 0; i < space->operand_count; i++) {
            const int64_t stride =
                boxes->sweep->operands[i].role == PWJ_SWEEP_INSIDE ? 1 : strides[i];
            const line l = trace(boxes, i, d, space->extents[d], piece.start);
            moves[i] += (uint64_t)l.first * (uint64_t)stride;
            strides[i] = l.slope * stride;
            if (piece.twin)
                pwj_space_strides(space, space->rank)[i] =
                    (trace(boxes, i, d, space->extents[d], piece.twin).first - l.first) * stride;
        }
        space->extents[d] = piece.length;
        space->element_count *= piece.twin ? 2 * piece.length : piece.length;
        if (piece.twin)
            space->extents[space->rank++] = 2;
    }
}
