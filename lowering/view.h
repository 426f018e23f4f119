/* Checks a call's views, and gathers in one pass all that later steps need to know about them. */
#ifndef PWJ_LOWERING_VIEW_H
#define PWJ_LOWERING_VIEW_H

#include "lowering/device_kinds.h"
#include "lowering/lower.h"

/* Far beyond any memory, and small enough that sums of offsets cannot overflow. */
#define PWJ_MAX_ELEMENTS (INT64_C(1) << 56)
#define PWJ_MAX_SPAN (INT64_C(1) << 61)

/* It lives on the caller's stack, and only the part in use is ever touched. */
typedef struct pwj_survey {
    const pwj_source *source;
    const pwj_view *inputs;
    const pwj_view *outputs;
    uint32_t output_count; /* 0 until the outputs are surveyed */

    uint64_t scalars; /* a bit for each input that is passed by value */
    uint32_t tensor_count;
    uint8_t tensors[PWJ_MAX_OPERANDS]; /* the inputs that are in memory */

    /* Of the outputs, or without them of the inputs broadcast together. */
    pwj_device device;
    int32_t rank;
    const int64_t *shape;
    int64_t element_count;
    /* If every view in memory has that very shape and all are dense in one order, either that
     * order is row-major or there is a view that shows it. */
    bool row_major;
    const pwj_view *pattern;

    pwj_form input_forms[PWJ_MAX_OPERANDS]; /* one for each of the source's inputs */
    pwj_form output_forms[PWJ_MAX_OPERANDS];
    int64_t broadcast_shape[PWJ_MAX_RANK]; /* where `shape` points if no view has it */
} pwj_survey;

/* Neither looks at a view's data. The survey points at the views. */
pwj_status pwj_survey_inputs(pwj_survey *survey, const pwj_source *source, const pwj_view *inputs,
                             size_t input_count);
pwj_status pwj_survey_outputs(pwj_survey *survey, const pwj_view *outputs, uint32_t output_count);

static inline bool pwj_survey_is_dense(const pwj_survey *survey) {
    return survey->row_major || survey->pattern;
}

/* The views in memory are numbered as a program's operands are: outputs, then tensors. */
static inline uint32_t pwj_survey_operand_count(const pwj_survey *survey) {
    return survey->output_count + survey->tensor_count;
}

static inline const pwj_view *pwj_survey_operand(const pwj_survey *survey, uint32_t operand) {
    if (operand < survey->output_count)
        return &survey->outputs[operand];
    return &survey->inputs[survey->tensors[operand - survey->output_count]];
}

/* The view's stride along each of `rank` dimensions, with which its own last ones line up: 0 for
 * one that it lacks. Successive strides are stored `step` apart. */
void pwj_view_strides(const pwj_view *view, int32_t rank, int64_t *strides, size_t step);

/* A view's stride in elements, rounded down. Element sizes are powers of two. */
static inline int64_t pwj_in_elements(const pwj_view *view, int64_t stride) {
    return stride >> __builtin_ctz(pwj_dtypes[view->dtype].size);
}

static inline uint64_t pwj_magnitude(int64_t stride) {
    return stride < 0 ? 0 - (uint64_t)stride : (uint64_t)stride;
}

/* A piece of a message. It lasts to the end of the statement that asks for it. */
typedef struct pwj_phrase {
    char text[160];
} pwj_phrase;

pwj_phrase pwj_phrase_input(const pwj_survey *survey, uint32_t input);     /* input 'x' */
pwj_phrase pwj_phrase_operand(const pwj_survey *survey, uint32_t operand); /* output 0 */
pwj_phrase pwj_phrase_shape(const int64_t *shape, int32_t rank);           /* (2, 3) */
pwj_phrase pwj_phrase_device(pwj_device device);                           /* cuda:0 */

#endif
