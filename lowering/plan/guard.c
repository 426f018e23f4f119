#include "lowering/plan/guard.h"

#include "lowering/plan/simt/loops.h"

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

pwj_status pwj_guard_start(pwj_guard *guard, const pwj_operands *operands, size_t input_count,
                           const pwj_space *space) {
    const uint32_t count = pwj_operand_count(operands);
    const uint32_t output_count = operands->output_count;
    const bool is_dense = pwj_operands_are_dense(operands);
    guard->count = (uint16_t)count;
    guard->output_count = (uint16_t)output_count;
    guard->alignment_mask = operands->device.kind == PWJ_DEVICE_CPU ? 0 : PWJ_SIMT_ACCESS_BYTES - 1;
    for (uint32_t i = 0; i < count; i++) {
        pwj_guarded_operand *operand = &guard->operands[i];
        const uint64_t dense_size = (uint64_t)space->element_count * space->element_sizes[i];
        operand->range = is_dense ? (pwj_byte_range){0, dense_size} : pwj_byte_range_of(space, i);
        operand->anchor = (uint8_t)i;
        operand->pointer =
            i < output_count ? (uint8_t)(input_count + i) : operands->tensors[i - output_count];
    }
    return is_dense ? PWJ_OK : check_irregular_strides(operands, space);
}

static __attribute__((cold)) pwj_status refuse_address(const pwj_operands *operands,
                                                       uint32_t operand, uint64_t base) {
    return PWJ_FAIL(base ? PWJ_ERROR_SHAPE : PWJ_ERROR_ARGUMENT, "%s %s",
                    pwj_describe_operand(operands, operand).text,
                    base ? "reaches past an end of the address space" : "has NULL data");
}

/* Merges the groups of two operands. */
static void join(pwj_guard *guard, const uint64_t *bases, uint32_t a, uint32_t b) {
    const uint8_t first = guard->operands[a].anchor;
    const uint8_t second = guard->operands[b].anchor;
    const uint8_t anchor = first < second ? first : second;
    for (uint32_t i = 0; i < guard->count; i++) {
        pwj_guarded_operand *operand = &guard->operands[i];
        if (operand->anchor == first || operand->anchor == second) {
            operand->anchor = anchor;
            operand->distance = bases[i] - bases[anchor];
        }
    }
}

pwj_status pwj_guard_addresses(pwj_guard *guard, const pwj_operands *operands,
                               const pwj_space *space, const uint64_t *bases, uint64_t *hazards) {
    *hazards = 0;
    for (uint32_t i = 0; i < guard->count; i++) {
        pwj_guarded_operand *operand = &guard->operands[i];
        if (!pwj_byte_range_fits(operand->range, bases[i]))
            return refuse_address(operands, i, bases[i]);
        operand->misalignment = (uint8_t)(bases[i] & guard->alignment_mask);
        if (!is_aligned(space, i, operand->misalignment))
            return refuse_misaligned(operands, space, i, "its address");
        for (uint32_t o = 0; o < i && o < guard->output_count; o++) {
            if (!pwj_byte_ranges_meet(guard->operands[o].range, bases[o], operand->range, bases[i]))
                continue;
            join(guard, bases, o, i);
            const bool is_output = i < guard->output_count;
            if ((!is_output && pwj_operands_coincide(space, bases, o, i)) ||
                !pwj_operands_overlap(space, bases, o, i))
                continue;
            if (is_output)
                return PWJ_FAIL(PWJ_ERROR_OVERLAP, "outputs %u and %u overlap", o, i);
            *hazards |= UINT64_C(1) << o | UINT64_C(1) << i;
        }
    }
    return PWJ_OK;
}

void pwj_guard_layout(pwj_guard *guard, const pwj_layout_key *layout, const uint64_t *bases) {
    uint8_t latest[PWJ_SIMT_MAX_GROUPS] = {0}; /* one more than each group's latest member */
    for (uint32_t i = 0; layout->execution == PWJ_EXECUTION_SIMT && i < guard->count; i++) {
        const pwj_simt_access access = pwj_simt_access_of(layout, i);
        if (access.pattern != PWJ_SIMT_GROUPED)
            continue;
        if (latest[access.group])
            join(guard, bases, latest[access.group] - 1U, i);
        latest[access.group] = (uint8_t)(i + 1);
    }
}
