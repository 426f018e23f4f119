#include "lowering/layout/shapes.h"

#include <string.h>

static pwj_status classify(pwj_call_shapes *shapes, int64_t extent, uint8_t *class_of) {
    int32_t symbol = 0;
    while (symbol < shapes->symbol_count && shapes->extents[symbol] != extent)
        symbol++;
    *class_of = (uint8_t)(extent == 0   ? PWJ_EXTENT_ZERO
                          : extent == 1 ? PWJ_EXTENT_ONE
                                        : PWJ_FIRST_SYMBOL + symbol);
    if (extent < 2 || symbol < shapes->symbol_count)
        return PWJ_OK;
    if (symbol == PWJ_MAX_SYMBOLS)
        return PWJ_FAIL(
            PWJ_ERROR_LIMIT,
            "the inputs of a kernel that reduces, looks up or shifts may have %d different extents",
            PWJ_MAX_SYMBOLS);
    shapes->extents[shapes->symbol_count++] = extent;
    return PWJ_OK;
}

pwj_status pwj_classify_shapes(const pwj_operands *operands, pwj_call_shapes *shapes) {
    shapes->symbol_count = 0;
    memset(&shapes->shape_class, 0, pwj_shape_class_size(operands->source->input_count));
    for (uint32_t i = 0; i < operands->tensor_count; i++) {
        const uint32_t input = operands->tensors[i];
        const pwj_view *view = &operands->inputs[input];
        pwj_shape *shape = &shapes->shape_class.inputs[input];
        if (view->rank > PWJ_MAX_SHAPE_RANK)
            return PWJ_FAIL(PWJ_ERROR_LIMIT,
                            "%s has %d dimensions, and a kernel that reduces, looks up or shifts "
                            "takes at most %d",
                            pwj_describe_input(operands, input).text, (int)view->rank,
                            PWJ_MAX_SHAPE_RANK);
        shape->rank = (uint8_t)view->rank;
        for (int32_t d = 0; d < view->rank; d++)
            PWJ_TRY(classify(shapes, view->shape[view->rank - 1 - d], &shape->extents[d]));
    }
    return PWJ_OK;
}

bool pwj_has_long_input(const pwj_operands *operands) {
    for (uint32_t i = 0; i < operands->tensor_count; i++) {
        const pwj_view *view = &operands->inputs[operands->tensors[i]];
        int64_t strides[PWJ_MAX_SHAPE_RANK];
        pwj_view_strides(view, view->rank, strides, 1);
        double span = 0;
        for (int32_t d = 0; d < view->rank; d++) {
            span += (double)pwj_magnitude(strides[d]) * (double)(view->shape[d] - 1);
            if (span >= INT32_MAX || view->shape[d] > INT32_MAX / 2)
                return true;
        }
    }
    return false;
}

bool pwj_view_has_shape(const pwj_view *view, const int64_t *shape, int32_t rank) {
    if (view->rank != rank || (rank && !view->shape))
        return false;
    return !rank || memcmp(view->shape, shape, (size_t)rank * sizeof *shape) == 0;
}

static void add_dimensions(const pwj_view *view, uint32_t operand, pwj_space *space) {
    int64_t strides[PWJ_MAX_SHAPE_RANK];
    pwj_view_strides(view, view->rank, strides, 1);
    space->element_sizes[operand] = pwj_dtypes[view->dtype].size;
    for (int32_t d = 0; d < view->rank; d++) {
        if (view->shape[d] == 1)
            continue;
        space->extents[space->rank] = view->shape[d];
        space->element_count *= operand ? 1 : view->shape[d];
        for (uint32_t i = 0; i < space->operand_count; i++)
            pwj_space_strides(space, space->rank)[i] = i == operand ? strides[d] : 0;
        space->rank++;
    }
}

void pwj_space_of_views(const pwj_view *view, const pwj_view *other, pwj_space *space) {
    space->rank = space->repeat_rank = 0;
    space->operand_count = other ? 2 : 1;
    space->output_count = space->position_count = 0;
    space->element_count = 1;
    add_dimensions(view, 0, space);
    if (other)
        add_dimensions(other, 1, space);
}
