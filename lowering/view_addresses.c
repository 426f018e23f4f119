#include "lowering/view_addresses.h"

static pwj_status refuse_misaligned(const pwj_operands *operands, const pwj_space *space,
                                    uint32_t operand, const char *what) {
    return PWJ_FAIL(PWJ_ERROR_SHAPE,
                    "%s is not aligned: on a GPU, %s must be a multiple of the element size, %d",
                    pwj_describe_operand(operands, operand).text, what,
                    space->element_sizes[operand]);
}

/* Element sizes are powers of two. */
static bool is_aligned(const pwj_space *space, uint32_t operand, uint64_t bytes) {
    return (bytes & (space->element_sizes[operand] - 1U)) == 0;
}

static pwj_status check_irregular_strides(const pwj_operands *operands, const pwj_space *space) {
    for (uint32_t i = 0; i < operands->output_count; i++) {
        const pwj_view *view = &operands->outputs[i];
        if (view->strides && pwj_operand_overlaps_itself(space, i))
            return PWJ_FAIL(PWJ_ERROR_OVERLAP, "%s overlaps itself: shape %s, strides %s",
                            pwj_describe_operand(operands, i).text,
                            pwj_describe_shape(view->shape, view->rank).text,
                            pwj_describe_shape(view->strides, view->rank).text);
    }
    if (operands->device.kind == PWJ_DEVICE_CPU)
        return PWJ_OK;
    for (uint32_t i = 0; i < pwj_operand_count(operands); i++)
        for (int32_t d = 0; d < space->rank; d++)
            if (!is_aligned(space, i, (uint64_t)pwj_space_stride(space, d, i)))
                return refuse_misaligned(operands, space, i, "each stride");
    return PWJ_OK;
}

pwj_status pwj_check_strides(const pwj_operands *operands, const pwj_space *space,
                             pwj_byte_range *ranges) {
    const uint32_t count = pwj_operand_count(operands);
    if (pwj_operands_are_dense(operands)) {
        for (uint32_t i = 0; i < count; i++)
            ranges[i] =
                (pwj_byte_range){0, (uint64_t)space->element_count * space->element_sizes[i]};
        return PWJ_OK;
    }
    for (uint32_t i = 0; i < count; i++)
        ranges[i] = pwj_byte_range_of(space, i);
    return check_irregular_strides(operands, space);
}

static __attribute__((cold)) pwj_status refuse_address(const pwj_operands *operands,
                                                       uint32_t operand, uint64_t base) {
    return PWJ_FAIL(base ? PWJ_ERROR_SHAPE : PWJ_ERROR_ARGUMENT, "%s %s",
                    pwj_describe_operand(operands, operand).text,
                    base ? "reaches past an end of the address space" : "has NULL data");
}

static pwj_status check_gpu_addresses(const pwj_operands *operands, const pwj_space *space) {
    for (uint32_t i = 0; i < pwj_operand_count(operands); i++)
        if (!is_aligned(space, i, space->bases[i]))
            return refuse_misaligned(operands, space, i, "its address");
    return PWJ_OK;
}

/* Of an output and a later operand whose hulls meet. Out of line, to keep the loop below tight. */
static __attribute__((noinline)) pwj_status check_pair(const pwj_operands *operands,
                                                       const pwj_space *space, uint32_t output,
                                                       uint32_t other, uint64_t *clobbered) {
    if (other < operands->output_count)
        return pwj_operands_overlap(space, output, other)
                   ? PWJ_FAIL(PWJ_ERROR_OVERLAP, "outputs %u and %u overlap", output, other)
                   : PWJ_OK;
    if (!pwj_operands_coincide(space, output, other) && pwj_operands_overlap(space, output, other))
        *clobbered |= UINT64_C(1) << operands->tensors[other - operands->output_count];
    return PWJ_OK;
}

pwj_status pwj_check_addresses(const pwj_operands *operands, const pwj_space *space,
                               const pwj_byte_range *ranges, uint64_t *clobbered) {
    const size_t count = pwj_operand_count(operands);
    *clobbered = 0;
    for (size_t i = 0; i < count; i++)
        if (!pwj_byte_range_fits(ranges[i], space->bases[i]))
            return refuse_address(operands, (uint32_t)i, space->bases[i]);
    for (size_t output = 0; output < operands->output_count; output++)
        for (size_t i = output + 1; i < count; i++)
            if (pwj_byte_ranges_meet(ranges[output], space->bases[output], ranges[i],
                                     space->bases[i]))
                PWJ_TRY(check_pair(operands, space, (uint32_t)output, (uint32_t)i, clobbered));
    return operands->device.kind == PWJ_DEVICE_CPU ? PWJ_OK : check_gpu_addresses(operands, space);
}
