/* Between the extents of a call's views and the symbols of ir/shape.h. */
#ifndef PWJ_LOWERING_LAYOUT_SHAPES_H
#define PWJ_LOWERING_LAYOUT_SHAPES_H

#include "ir/shape.h"
#include "lowering/layout/space.h"
#include "lowering/layout/view.h"

typedef struct pwj_call_shapes {
    int32_t symbol_count;
    int64_t extents[PWJ_MAX_SYMBOLS];
    pwj_shape_class shape_class;
} pwj_call_shapes;

/* Of checked inputs. The rest of the class is left 0. */
pwj_status pwj_classify_shapes(const pwj_operands *operands, pwj_call_shapes *shapes);

/* Whether an input spans 2^31 bytes, or has an extent whose double might not fit an int32. */
bool pwj_has_long_input(const pwj_operands *operands);

static inline int64_t pwj_extent_of(const pwj_call_shapes *shapes, uint8_t extent) {
    return extent < PWJ_FIRST_SYMBOL ? extent == PWJ_EXTENT_ONE
                                     : shapes->extents[extent - PWJ_FIRST_SYMBOL];
}

/* Writes the extents outermost first, and returns the rank. */
static inline int32_t pwj_spell_shape(const pwj_call_shapes *shapes, const pwj_shape *shape,
                                      int64_t *extents) {
    for (int32_t d = 0; d < shape->rank; d++)
        extents[d] = pwj_extent_of(shapes, shape->extents[shape->rank - 1 - d]);
    return shape->rank;
}

bool pwj_view_has_shape(const pwj_view *view, const int64_t *shape, int32_t rank);

/* Writes a space whose operand 0 is a view and whose dimensions are that view's long ones. Its
 * element count is 0 if the view is empty. If `other` is not NULL it is operand 1, and its long
 * dimensions follow, so that every element of the one meets every element of the other. */
void pwj_space_of_views(const pwj_view *view, const pwj_view *other, pwj_space *space);

#endif
