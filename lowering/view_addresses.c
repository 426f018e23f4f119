#include "lowering/view_addresses.h"

static pwj_status refuse_misaligned(const pwj_survey *survey, const pwj_space *space,
                                    uint32_t operand, const char *what) {
    return PWJ_FAIL(PWJ_ERROR_SHAPE,
                    "%s is not aligned: on a GPU, %s must be a multiple of the element size, %d",
                    pwj_phrase_operand(survey, operand).text, what, space->element_sizes[operand]);
}

/* Element sizes are powers of two. */
static bool is_aligned(const pwj_space *space, uint32_t operand, uint64_t bytes) {
    return (bytes & (space->element_sizes[operand] - 1U)) == 0;
}

static pwj_status check_irregular_strides(const pwj_survey *survey, const pwj_space *space) {
    for (uint32_t i = 0; i < survey->output_count; i++) {
        const pwj_view *view = &survey->outputs[i];
        if (view->strides && pwj_operand_overlaps_itself(space, i))
            return PWJ_FAIL(PWJ_ERROR_OVERLAP, "%s overlaps itself: shape %s, strides %s",
                            pwj_phrase_operand(survey, i).text,
                            pwj_phrase_shape(view->shape, view->rank).text,
                            pwj_phrase_shape(view->strides, view->rank).text);
    }
    if (survey->device.kind == PWJ_DEVICE_CPU)
        return PWJ_OK;
    for (uint32_t i = 0; i < pwj_survey_operand_count(survey); i++)
        for (int32_t d = 0; d < space->rank; d++)
            if (!is_aligned(space, i, (uint64_t)pwj_space_stride(space, d, i)))
                return refuse_misaligned(survey, space, i, "each stride");
    return PWJ_OK;
}

pwj_status pwj_check_strides(const pwj_survey *survey, const pwj_space *space, pwj_hull *hulls) {
    const uint32_t count = pwj_survey_operand_count(survey);
    if (survey->row_major) {
        for (uint32_t i = 0; i < count; i++)
            hulls[i] = (pwj_hull){0, (uint64_t)space->element_count * space->element_sizes[i]};
        return PWJ_OK;
    }
    for (uint32_t i = 0; i < count; i++)
        hulls[i] = pwj_hull_of(space, i);
    return check_irregular_strides(survey, space);
}

static pwj_status check_address(const pwj_survey *survey, const pwj_space *space, uint32_t operand,
                                pwj_hull hull) {
    const uint64_t base = space->bases[operand];
    if (base <= hull.below || base - hull.below > UINT64_MAX - hull.size)
        return PWJ_FAIL(base ? PWJ_ERROR_SHAPE : PWJ_ERROR_ARGUMENT, "%s %s",
                        pwj_phrase_operand(survey, operand).text,
                        base ? "reaches past an end of the address space" : "has NULL data");
    if (survey->device.kind != PWJ_DEVICE_CPU && !is_aligned(space, operand, base))
        return refuse_misaligned(survey, space, operand, "its address");
    return PWJ_OK;
}

static bool hulls_meet(const pwj_space *space, const pwj_hull *hulls, uint32_t a, uint32_t b) {
    const uint64_t start_a = space->bases[a] - hulls[a].below;
    const uint64_t start_b = space->bases[b] - hulls[b].below;
    return start_a < start_b + hulls[b].size && start_b < start_a + hulls[a].size;
}

pwj_status pwj_check_addresses(const pwj_survey *survey, const pwj_space *space,
                               const pwj_hull *hulls, uint64_t *clobbered) {
    const uint32_t count = pwj_survey_operand_count(survey);
    const uint32_t output_count = survey->output_count;
    *clobbered = 0;
    for (uint32_t i = 0; i < count; i++) {
        PWJ_TRY(check_address(survey, space, i, hulls[i]));
        for (uint32_t output = 0; output < output_count && output < i; output++) {
            if (!hulls_meet(space, hulls, output, i) ||
                (i >= output_count && pwj_operands_coincide(space, output, i)) ||
                !pwj_operands_overlap(space, output, i))
                continue;
            if (i < output_count)
                return PWJ_FAIL(PWJ_ERROR_OVERLAP, "outputs %u and %u overlap", output, i);
            *clobbered |= UINT64_C(1) << survey->tensors[i - output_count];
        }
    }
    return PWJ_OK;
}
