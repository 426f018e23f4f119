#include "lowering/layout/broadcast.h"

#include "ir/typed_kernel.h"

pwj_status pwj_refuse_shape(const int64_t *shape, int32_t rank) {
    bool negative = false;
    for (int32_t d = 0; d < rank; d++)
        negative = negative || shape[d] < 0;
    return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, with %s", pwj_describe_shape(shape, rank).text,
                    negative ? "a negative extent" : "more elements than can be addressed");
}

/* Shapes line up at their ends, and a missing dimension has extent 1. */
static int64_t extent_from_end(const int64_t *shape, int32_t rank, int32_t back) {
    return back <= rank ? shape[rank - back] : 1;
}

/* Names the earlier input that set the extent at fault. */
static pwj_status refuse_input(const pwj_operands *operands, const pwj_view *input, int32_t back) {
    const uint8_t *tensor = operands->tensors;
    while (extent_from_end(operands->inputs[*tensor].shape, operands->inputs[*tensor].rank, back) ==
           1)
        tensor++;
    const pwj_view *other = &operands->inputs[*tensor];
    return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, which does not broadcast with shape %s of %s",
                    pwj_describe_shape(input->shape, input->rank).text,
                    pwj_describe_shape(other->shape, other->rank).text,
                    pwj_describe_input(operands, *tensor).text);
}

pwj_status pwj_broadcast_input(pwj_operands *operands, const pwj_view *input) {
    const int32_t rank = input->rank > operands->rank ? input->rank : operands->rank;
    /* Going from the end reads a shape that grows in place before it is overwritten. */
    for (int32_t back = 1; back <= rank; back++) {
        const int64_t so_far = extent_from_end(operands->shape, operands->rank, back);
        const int64_t added = extent_from_end(input->shape, input->rank, back);
        if (so_far != added && so_far != 1 && added != 1)
            return refuse_input(operands, input, back);
        operands->broadcast_shape[rank - back] = so_far == 1 ? added : so_far;
    }
    operands->rank = rank;
    operands->shape = operands->broadcast_shape;
    if (pwj_count_elements(operands->shape, rank, &operands->element_count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "broadcasts to a result that %s", pwj_error_message());
    return PWJ_OK;
}

pwj_status pwj_broadcast_check_output(const pwj_operands *operands, const pwj_view *output) {
    bool fits = operands->rank <= output->rank;
    for (int32_t back = 1; fits && back <= operands->rank; back++) {
        const int64_t extent = operands->shape[operands->rank - back];
        fits = extent == 1 || extent == output->shape[output->rank - back];
    }
    if (fits)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, to which the inputs' %s does not broadcast",
                    pwj_describe_shape(output->shape, output->rank).text,
                    pwj_describe_shape(operands->shape, operands->rank).text);
}

pwj_status pwj_check_shard(const pwj_operands *operands, const pwj_index_frame *frame) {
    const int32_t rank = operands->rank;
    int64_t element_count;
    if (pwj_count_elements(frame->global_shape, rank, &element_count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "the global tensor %s", pwj_error_message());
    for (int32_t d = 0; d < rank; d++)
        if (frame->origin[d] < 0 || frame->origin[d] > frame->global_shape[d] - operands->shape[d])
            return PWJ_FAIL(PWJ_ERROR_SHAPE,
                            "a shard of shape %s at origin %s is not inside the global shape %s",
                            pwj_describe_shape(operands->shape, rank).text,
                            pwj_describe_shape(frame->origin, rank).text,
                            pwj_describe_shape(frame->global_shape, rank).text);
    return PWJ_OK;
}

/* A stride along an extent of 1 may be anything, and must not be followed. */
static void add_strides(pwj_space *space, uint32_t operand, const pwj_view *view) {
    pwj_view_strides(view, space->rank, &space->strides[operand], space->operand_count);
    for (int32_t d = 0; d < view->rank; d++)
        if (view->shape[d] == 1)
            pwj_space_strides(space, space->rank - view->rank + d)[operand] = 0;
}

uint64_t pwj_position_strides(int8_t position, int32_t rank, const pwj_index_frame *frame,
                              int64_t *strides, size_t step) {
    const int32_t dimension = position < 0 ? position + rank : position;
    int64_t row_major = 1;
    uint64_t first = 0;
    for (int32_t d = rank; d-- > 0; row_major *= frame->global_shape[d]) {
        const int64_t stride = position == PWJ_POSITION_LINEAR ? row_major : d == dimension;
        strides[(size_t)d * step] = stride;
        if (frame->origin)
            first += (uint64_t)(frame->origin[d] * stride);
    }
    return first;
}

static void fill_any(const pwj_operands *operands, const pwj_index_frame *frame, pwj_space *space,
                     uint64_t *bases) {
    const uint32_t view_count = pwj_operand_count(operands);
    space->rank = operands->rank;
    for (int32_t d = 0; d < operands->rank; d++)
        space->extents[d] = operands->shape[d];
    for (uint32_t i = 0; i < view_count; i++) {
        space->element_sizes[i] = pwj_dtypes[pwj_operand_view(operands, i)->dtype].size;
        add_strides(space, i, pwj_operand_view(operands, i));
    }
    for (uint32_t i = view_count; i < space->operand_count; i++) {
        space->element_sizes[i] = 1;
        bases[i] = pwj_position_strides(frame->positions[i - view_count], space->rank, frame,
                                        &space->strides[i], space->operand_count);
    }
    pwj_space_simplify(space);
}

/* Gives the same result as fill_any for dense operands, without sorting and merging. */
static void fill_dense(const pwj_operands *operands, pwj_space *space) {
    const uint32_t view_count = pwj_operand_count(operands);
    space->rank = 1;
    space->extents[0] = operands->element_count;
    for (uint32_t i = 0; i < view_count; i++) {
        space->element_sizes[i] = pwj_dtypes[pwj_operand_view(operands, i)->dtype].size;
        space->strides[i] = space->element_sizes[i];
    }
}

void pwj_broadcast_space(const pwj_operands *operands, const pwj_index_frame *frame,
                         pwj_space *space, uint64_t *bases) {
    space->repeat_rank = 0;
    space->operand_count = pwj_operand_count(operands) + frame->position_count;
    space->output_count = operands->output_count;
    space->position_count = frame->position_count;
    space->element_count = operands->element_count;
    if (pwj_operands_are_dense(operands) && frame->position_count == 0)
        fill_dense(operands, space);
    else
        fill_any(operands, frame, space, bases);
}
