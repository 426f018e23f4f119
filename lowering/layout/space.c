#include "lowering/layout/space.h"

#include <stdlib.h>

static void move_dimension(pwj_space *space, int32_t to, int32_t from) {
    space->extents[to] = space->extents[from];
    for (uint32_t i = 0; i < space->operand_count; i++)
        pwj_space_strides(space, to)[i] = pwj_space_stride(space, from, i);
}

static void swap(int64_t *a, int64_t *b) {
    const int64_t old = *a;
    *a = *b;
    *b = old;
}

void pwj_space_swap_with_outer(pwj_space *space, int32_t d) {
    swap(&space->extents[d], &space->extents[d - 1]);
    for (uint32_t i = 0; i < space->operand_count; i++)
        swap(&pwj_space_strides(space, d)[i], &pwj_space_strides(space, d - 1)[i]);
}

static void drop_unit_dimensions(pwj_space *space) {
    int32_t rank = 0;
    for (int32_t d = 0; d < space->rank; d++)
        if (space->extents[d] != 1)
            move_dimension(space, rank++, d);
    space->rank = rank;
}

/* The first output decides, since scattered stores cost more than scattered loads. It is never
 * broadcast and does not overlap itself, so its strides give a total order. */
static void sort_dimensions(pwj_space *space) {
    for (int32_t next = 1; next < space->rank; next++)
        for (int32_t d = next; d > 0; d--) {
            if (llabs(pwj_space_stride(space, d, 0)) <= llabs(pwj_space_stride(space, d - 1, 0)))
                break;
            pwj_space_swap_with_outer(space, d);
        }
}

static bool continues(const pwj_space *space, int32_t outer, int32_t inner) {
    for (uint32_t i = 0; i < space->operand_count; i++) {
        int64_t span;
        if (__builtin_mul_overflow(pwj_space_stride(space, inner, i), space->extents[inner],
                                   &span) ||
            span != pwj_space_stride(space, outer, i))
            return false;
    }
    return true;
}

int32_t pwj_space_merge(pwj_space *space, int32_t border) {
    int32_t last = 0;
    int32_t new_border = 0;
    for (int32_t d = 1; d < space->rank; d++) {
        if (d != border && continues(space, last, d))
            space->extents[d] *= space->extents[last];
        else
            last++;
        new_border = d == border ? last : new_border;
        move_dimension(space, last, d);
    }
    space->rank = last + 1;
    return new_border;
}

void pwj_space_simplify(pwj_space *space) {
    drop_unit_dimensions(space);
    if (space->rank > 0) {
        sort_dimensions(space);
        pwj_space_merge(space, 0);
        return;
    }
    /* One element, which gets the dense plan. */
    space->rank = 1;
    space->extents[0] = 1;
    for (uint32_t i = 0; i < space->operand_count; i++)
        pwj_space_strides(space, 0)[i] = space->element_sizes[i];
}
