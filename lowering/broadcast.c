#include "lowering/broadcast.h"

#include "lowering/plan.h"

pwj_status pwj_refuse_shape(const int64_t *shape, int32_t rank) {
    bool negative = false;
    for (int32_t d = 0; d < rank; d++)
        negative = negative || shape[d] < 0;
    return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, with %s", pwj_phrase_shape(shape, rank).text,
                    negative ? "a negative extent" : "more elements than can be addressed");
}

/* Shapes line up at their ends, and a missing dimension has extent 1. */
static int64_t extent_from_end(const int64_t *shape, int32_t rank, int32_t back) {
    return back <= rank ? shape[rank - back] : 1;
}

/* Names the earlier input that set the extent at fault. */
static pwj_status refuse_input(const pwj_survey *survey, const pwj_view *input, int32_t back) {
    const uint8_t *tensor = survey->tensors;
    while (extent_from_end(survey->inputs[*tensor].shape, survey->inputs[*tensor].rank, back) == 1)
        tensor++;
    const pwj_view *other = &survey->inputs[*tensor];
    return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, which does not broadcast with shape %s of %s",
                    pwj_phrase_shape(input->shape, input->rank).text,
                    pwj_phrase_shape(other->shape, other->rank).text,
                    pwj_phrase_input(survey, *tensor).text);
}

pwj_status pwj_broadcast_input(pwj_survey *survey, const pwj_view *input) {
    const int32_t rank = input->rank > survey->rank ? input->rank : survey->rank;
    /* From the end, so that a shape that grows in place is read before it is overwritten. */
    for (int32_t back = 1; back <= rank; back++) {
        const int64_t so_far = extent_from_end(survey->shape, survey->rank, back);
        const int64_t added = extent_from_end(input->shape, input->rank, back);
        if (so_far != added && so_far != 1 && added != 1)
            return refuse_input(survey, input, back);
        survey->broadcast_shape[rank - back] = so_far == 1 ? added : so_far;
    }
    survey->rank = rank;
    survey->shape = survey->broadcast_shape;
    if (pwj_count_elements(survey->shape, rank, &survey->element_count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "broadcasts to a result that %s", pwj_error_message());
    return PWJ_OK;
}

pwj_status pwj_broadcast_check_output(const pwj_survey *survey, const pwj_view *output) {
    bool fits = survey->rank <= output->rank;
    for (int32_t back = 1; fits && back <= survey->rank; back++) {
        const int64_t extent = survey->shape[survey->rank - back];
        fits = extent == 1 || extent == output->shape[output->rank - back];
    }
    if (fits)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, to which the inputs' %s does not broadcast",
                    pwj_phrase_shape(output->shape, output->rank).text,
                    pwj_phrase_shape(survey->shape, survey->rank).text);
}

pwj_status pwj_check_shard(const pwj_survey *survey, const pwj_placing *placing) {
    const int32_t rank = survey->rank;
    int64_t element_count;
    if (pwj_count_elements(placing->global_shape, rank, &element_count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "the global tensor %s", pwj_error_message());
    for (int32_t d = 0; d < rank; d++)
        if (placing->origin[d] < 0 ||
            placing->origin[d] > placing->global_shape[d] - survey->shape[d])
            return PWJ_FAIL(PWJ_ERROR_SHAPE,
                            "a shard of shape %s at origin %s is not inside the global shape %s",
                            pwj_phrase_shape(survey->shape, rank).text,
                            pwj_phrase_shape(placing->origin, rank).text,
                            pwj_phrase_shape(placing->global_shape, rank).text);
    return PWJ_OK;
}

static void add_view(pwj_space *space, uint32_t operand, const pwj_view *view) {
    space->bases[operand] = (uintptr_t)view->data;
    space->element_sizes[operand] = pwj_dtypes[view->dtype].size;
}

/* A stride along an extent of 1 may be anything, and must not be followed. */
static void add_strides(pwj_space *space, uint32_t operand, const pwj_view *view) {
    pwj_view_strides(view, space->rank, &space->strides[operand], space->operand_count);
    for (int32_t d = 0; d < view->rank; d++)
        if (view->shape[d] == 1)
            pwj_space_strides(space, space->rank - view->rank + d)[operand] = 0;
}

/* A position is affine in the coordinates, as an address is, so it passes for an operand. */
static void add_position(pwj_space *space, uint32_t operand, int8_t position,
                         const pwj_placing *placing) {
    const int32_t dimension = position < 0 ? position + space->rank : position;
    int64_t row_major = 1;
    space->bases[operand] = 0;
    space->element_sizes[operand] = 1;
    for (int32_t d = space->rank; d-- > 0; row_major *= placing->global_shape[d]) {
        const int64_t stride = position == PWJ_POSITION_LINEAR ? row_major : d == dimension;
        pwj_space_strides(space, d)[operand] = stride;
        if (placing->origin)
            space->bases[operand] += (uint64_t)(placing->origin[d] * stride);
    }
}

static void fill_any(const pwj_survey *survey, const pwj_placing *placing, pwj_space *space) {
    const uint32_t view_count = pwj_survey_operand_count(survey);
    space->rank = survey->rank;
    for (int32_t d = 0; d < survey->rank; d++)
        space->extents[d] = survey->shape[d];
    for (uint32_t i = 0; i < view_count; i++) {
        add_view(space, i, pwj_survey_operand(survey, i));
        add_strides(space, i, pwj_survey_operand(survey, i));
    }
    for (uint32_t i = 0; i < placing->position_count; i++)
        add_position(space, view_count + i, placing->positions[i], placing);
    pwj_space_simplify(space);
}

/* What fill_any would come to, without the sorting and merging. */
static void fill_dense(const pwj_survey *survey, pwj_space *space) {
    const uint32_t view_count = pwj_survey_operand_count(survey);
    space->rank = 1;
    space->extents[0] = survey->element_count;
    for (uint32_t i = 0; i < view_count; i++) {
        add_view(space, i, pwj_survey_operand(survey, i));
        space->strides[i] = space->element_sizes[i];
    }
}

void pwj_broadcast_space(const pwj_survey *survey, const pwj_placing *placing, pwj_space *space) {
    space->operand_count = pwj_survey_operand_count(survey) + placing->position_count;
    space->output_count = survey->output_count;
    space->position_count = placing->position_count;
    space->element_count = survey->element_count;
    if (pwj_survey_is_dense(survey) && placing->position_count == 0)
        fill_dense(survey, space);
    else
        fill_any(survey, placing, space);
}
