/* Checks a call's views, and gathers in one pass all that later steps need to know about them. */
#ifndef PWJ_LOWERING_LAYOUT_VIEW_H
#define PWJ_LOWERING_LAYOUT_VIEW_H

#include "base/error.h"
#include "ir/dtype.h"
#include "ir/source.h"
#include "lowering/layout/device_kinds.h"
#include "lowering/operand_type.h"

/* Far beyond any memory, and small enough that sums of offsets cannot overflow. */
#define PWJ_MAX_ELEMENTS (INT64_C(1) << 56)
#define PWJ_MAX_SPAN (INT64_C(1) << 61)

/* What checking a call's views finds. It lives on the stack, and only the part in use is
 * touched. */
typedef struct pwj_operands {
    const pwj_source *source;
    const pwj_view *inputs;
    const pwj_view *outputs;
    uint32_t output_count; /* 0 until the outputs are checked */

    uint64_t scalars; /* a bit for each input that is passed by value */
    uint32_t tensor_count;
    uint8_t tensors[PWJ_MAX_OPERANDS]; /* the inputs that are in memory */

    /* The device and shape are the outputs', or until then those of the broadcast inputs. */
    pwj_device device;
    int32_t rank;
    const int64_t *shape;
    int64_t element_count;
    /* If all the views in memory have that shape and are dense in one order, then either
     * `row_major` is set or `pattern` is a view that has the order. */
    bool row_major;
    bool are_unrelated; /* the views need not broadcast, and the shape here means nothing */
    const pwj_view *pattern;

    pwj_operand_type input_types[PWJ_MAX_OPERANDS]; /* one for each of the source's inputs */
    pwj_operand_type output_types[PWJ_MAX_OPERANDS];
    int64_t broadcast_shape[PWJ_MAX_RANK]; /* where `shape` points if no view has it */
} pwj_operands;

/* Neither function reads a view's data. `operands` keeps pointers to the views. */
pwj_status pwj_check_inputs(pwj_operands *operands, const pwj_source *source,
                            const pwj_view *inputs, size_t input_count);
/* The same for a kernel that reduces, whose inputs need not broadcast. It sets no shape. */
pwj_status pwj_check_unrelated_inputs(pwj_operands *operands, const pwj_source *source,
                                      const pwj_view *inputs, size_t input_count);

/* Checks outputs that each have a shape of their own, which is left to the caller to compare. */
pwj_status pwj_check_unrelated_outputs(pwj_operands *operands, const pwj_view *outputs,
                                       uint32_t output_count);

pwj_status pwj_check_outputs(pwj_operands *operands, const pwj_view *outputs,
                             uint32_t output_count);

static inline bool pwj_operands_are_dense(const pwj_operands *operands) {
    return operands->row_major || operands->pattern;
}

/* The views in memory are numbered as a program's operands are: outputs, then tensors. */
static inline uint32_t pwj_operand_count(const pwj_operands *operands) {
    return operands->output_count + operands->tensor_count;
}

static inline const pwj_view *pwj_operand_view(const pwj_operands *operands, uint32_t operand) {
    if (operand < operands->output_count)
        return &operands->outputs[operand];
    return &operands->inputs[operands->tensors[operand - operands->output_count]];
}

/* Writes the view's stride along each of `rank` dimensions, `step` entries apart. The view's
 * dimensions line up with the last ones, and a dimension that it lacks gets 0. */
void pwj_view_strides(const pwj_view *view, int32_t rank, int64_t *strides, size_t step);

/* A view's stride in elements, rounded down. Element sizes are powers of two. */
static inline int64_t pwj_in_elements(const pwj_view *view, int64_t stride) {
    return stride >> __builtin_ctz(pwj_dtypes[view->dtype].size);
}

static inline uint64_t pwj_magnitude(int64_t stride) {
    return stride < 0 ? 0 - (uint64_t)stride : (uint64_t)stride;
}

/* A piece of a message. It lasts to the end of the statement that asks for it. */
typedef struct pwj_description {
    char text[160];
} pwj_description;

pwj_description pwj_describe_input(const pwj_operands *operands, uint32_t input); /* input 'x' */
pwj_description pwj_describe_operand(const pwj_operands *operands, uint32_t operand); /* output 0 */
pwj_description pwj_describe_shape(const int64_t *shape, int32_t rank);               /* (2, 3) */
pwj_description pwj_describe_device(pwj_device device);                               /* cuda:0 */

#endif
