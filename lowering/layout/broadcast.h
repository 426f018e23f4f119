/* NumPy's broadcasting: first of shapes, then of whole views into an iteration space. */
#ifndef PWJ_LOWERING_LAYOUT_BROADCAST_H
#define PWJ_LOWERING_LAYOUT_BROADCAST_H

#include "lowering/layout/space.h"
#include "lowering/layout/view.h"

/* These four write a message with no subject, such as "has shape ...". The caller adds one. */

pwj_status pwj_refuse_shape(const int64_t *shape, int32_t rank) __attribute__((cold));

/* An empty shape's other extents are held to the limit too, since its strides are made of them. */
static inline pwj_status pwj_count_elements(const int64_t *shape, int32_t rank, int64_t *count) {
    uint64_t product = 1;
    bool empty = false;
    *count = 0;
    for (int32_t d = 0; d < rank; d++) {
        if (shape[d] == 0)
            empty = true;
        else if (__builtin_mul_overflow(product, (uint64_t)shape[d], &product) ||
                 product > PWJ_MAX_ELEMENTS)
            return pwj_refuse_shape(shape, rank);
    }
    *count = empty ? 0 : (int64_t)product;
    return PWJ_OK;
}

/* Widens the operands' shape by broadcasting it with one more input. */
pwj_status pwj_broadcast_input(pwj_operands *operands, const pwj_view *input);

/* Fails unless the operands' shape broadcasts to the output's. */
pwj_status pwj_broadcast_check_output(const pwj_operands *operands, const pwj_view *output);

/* The index frame holds what `index` and `size` need to know about the call. */
typedef struct pwj_index_frame {
    const int8_t *positions; /* as in pwj_typed_kernel */
    uint32_t position_count;
    const int64_t *global_shape;
    const int64_t *origin; /* NULL unless the call covers a shard */
} pwj_index_frame;

/* Fails unless the shard lies inside its global shape. */
pwj_status pwj_check_shard(const pwj_operands *operands, const pwj_index_frame *frame);

/* A position is affine in the coordinates, as an address is, so it passes for an operand. This
 * writes its stride in each dimension, `step` apart, and returns its first value. */
uint64_t pwj_position_strides(int8_t position, int32_t rank, const pwj_index_frame *frame,
                              int64_t *strides, size_t step);

/* Writes the simplified space of a call that is not empty, and the bases of its positions. */
void pwj_broadcast_space(const pwj_operands *operands, const pwj_index_frame *frame,
                         pwj_space *space, uint64_t *bases);

#endif
