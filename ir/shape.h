/* Symbolic shapes, which only a kernel that reduces, looks up or shifts is typed with.
 *
 * Equal extents share a symbol, and 0 and 1 stand for themselves. Inputs of shapes (8, 1, 512) and
 * (512) are (a, 1, b) and (b), and so are (3, 1, 70) and (70). Both calls are of one *shape class*,
 * and share their typing and their code.
 *
 * Dimensions are numbered from the last, as broadcasting lines them up. A set of them is a mask. */
#ifndef PWJ_IR_SHAPE_H
#define PWJ_IR_SHAPE_H

#include <pwjit/pwjit.h>

enum { PWJ_MAX_SHAPE_RANK = 16, PWJ_MAX_SYMBOLS = 48, PWJ_MAX_GROUPS = 31, PWJ_MAX_HOISTS = 4 };

enum { PWJ_EXTENT_ONE, PWJ_EXTENT_ZERO, PWJ_FIRST_SYMBOL };

typedef uint16_t pwj_dims;

/* Bytes without padding. Extents past the rank are PWJ_EXTENT_ONE. */
typedef struct pwj_shape {
    uint8_t rank;
    uint8_t extents[PWJ_MAX_SHAPE_RANK];
} pwj_shape;

/* What the planner has chosen for a call, which typing does not depend on; see lowering/sweep.h. */
typedef struct pwj_choices {
    uint8_t modes[PWJ_MAX_GROUPS];
    uint8_t shifts_views;
} pwj_choices;

/* Bytes without padding, of which the first pwj_shape_class_size count. */
typedef struct pwj_shape_class {
    /* Of a pointwise kernel's gradient: the outputs that have their input's shape. */
    uint64_t summed;
    /* Of a pointwise kernel: sets of inputs whose own work is done first, at their own shape. */
    uint64_t hoisted[PWJ_MAX_HOISTS];
    uint8_t reduces;         /* 0 for both of those, whose own text has no reduction */
    uint8_t has_long_tables; /* it looks up or shifts, and 32-bit offsets might not serve */
    pwj_choices choices;
    pwj_shape inputs[PWJ_MAX_OPERANDS];
} pwj_shape_class;

static inline size_t pwj_shape_class_size(uint32_t input_count) {
    return offsetof(pwj_shape_class, inputs) + input_count * sizeof(pwj_shape);
}

/* The dimensions whose extent is not 1. */
static inline pwj_dims pwj_long_dims(const pwj_shape *shape) {
    unsigned dims = 0;
    for (unsigned d = 0; d < shape->rank; d++)
        dims |= (unsigned)(shape->extents[d] != PWJ_EXTENT_ONE) << d;
    return (pwj_dims)dims;
}

static inline bool pwj_shape_is_empty(const pwj_shape *shape) {
    for (unsigned d = 0; d < shape->rank; d++)
        if (shape->extents[d] == PWJ_EXTENT_ZERO)
            return true;
    return false;
}

/* The shape with an extent of 1 in those dimensions. */
static inline pwj_shape pwj_shape_without(pwj_shape shape, pwj_dims dims) {
    for (unsigned d = 0; d < shape.rank; d++)
        shape.extents[d] = dims >> d & 1 ? PWJ_EXTENT_ONE : shape.extents[d];
    return shape;
}

/* Moves a subset of the dimensions `from` to their counterparts, in order, among `to`. */
static inline pwj_dims pwj_move_dims(pwj_dims dims, unsigned from, unsigned to) {
    unsigned moved = 0;
    for (; from; from &= from - 1, to &= to - 1)
        moved |= dims & from & -from ? to & -to : 0;
    return (pwj_dims)moved;
}

/* ---- What the nodes that graph.h describes hold in `immediate` ------------------------------- */

/* Numbers a shape in pwj_typed_kernel's list, where 0 is that of a scalar. */
typedef uint16_t pwj_shape_id;

/* A sum or product is of int64, float32 or float64, and a product may be complex. A maximum is of
 * those or int32, and is as the primitive's. The library writes every reduction in terms of these.
 */
typedef enum pwj_combine { PWJ_COMBINE_SUM, PWJ_COMBINE_PRODUCT, PWJ_COMBINE_MAXIMUM } pwj_combine;

/* What lies past the ends of a shifted dimension, in the words of NumPy's `pad`. */
typedef enum pwj_border { PWJ_BORDER_WRAP, PWJ_BORDER_EDGE, PWJ_BORDER_REFLECT } pwj_border;

typedef union pwj_shape_change {
    struct {
        pwj_shape_id from; /* the operand is broadcast to this; of a BROADCAST, its least shape */
        pwj_shape_id to;
        pwj_dims dims; /* of `from`, which are reduced, indexed or shifted */
        union {
            uint16_t combine; /* of a REDUCE, a pwj_combine */
            uint16_t border;  /* of a SHIFT, a pwj_border */
            pwj_dims kept;    /* of a TAKE or TABLE: where the other long dimensions lie in `to` */
        };
    };
    uint64_t immediate;
} pwj_shape_change;

/* The word that leaves any other as it is; for a complex dtype, its real part. */
static inline uint64_t pwj_combine_identity(pwj_combine combine, pwj_dtype part) {
    const bool is_wide = part == PWJ_INT64 || part == PWJ_FLOAT64;
    const uint64_t top_bit = UINT64_C(1) << (is_wide ? 63 : 31);
    if (combine == PWJ_COMBINE_PRODUCT)
        return part == PWJ_INT64 ? 1 : is_wide ? UINT64_C(0x3ff) << 52 : UINT64_C(0x7f) << 23;
    if (combine == PWJ_COMBINE_MAXIMUM && (part == PWJ_FLOAT32 || part == PWJ_FLOAT64))
        return is_wide ? UINT64_C(0xfff) << 52 : UINT64_C(0x1ff) << 23;
    return combine == PWJ_COMBINE_SUM && part == PWJ_INT64 ? 0 : top_bit;
}

#endif
