/* Every call passes through here, so the common case is kept short: a view that has the shape of
 * the one before it is neither counted nor broadcast again, and a dense one needs no check of
 * its strides. Messages are put together out of line. */
#include "lowering/layout/view.h"

#include "lowering/layout/broadcast.h"

#include <inttypes.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    LAZY_FLAGS = PWJ_VIEW_CONJUGATE | PWJ_VIEW_NEGATE,
    KNOWN_FLAGS = LAZY_FLAGS | PWJ_VIEW_WEAK | PWJ_VIEW_WEAK_TYPE,
    WEAK_DTYPES = PWJ_SET(PWJ_BOOL) | PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64) |
                  PWJ_SET(PWJ_FLOAT64) | PWJ_SET(PWJ_COMPLEX128),
};

/* ---- One view. A message here is a predicate, which its caller gives a subject. ---------------
 */

static pwj_status check_flags(const pwj_view *view) {
    if (view->flags & ~(uint32_t)KNOWN_FLAGS)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "has unknown flags 0x%" PRIx32,
                        view->flags & ~(uint32_t)KNOWN_FLAGS);
    if ((view->flags & PWJ_VIEW_NEGATE) && view->dtype == PWJ_BOOL)
        return PWJ_FAIL(PWJ_ERROR_TYPE, "is bool, which cannot be negated");
    if (!(view->flags & PWJ_VIEW_WEAK))
        return PWJ_OK;
    if (view->rank != 0 || view->device.kind != PWJ_DEVICE_CPU)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "is weak, so it must be 0-d and on the CPU");
    if (!pwj_dtype_in(view->dtype, WEAK_DTYPES))
        return PWJ_FAIL(PWJ_ERROR_TYPE,
                        "is a weak %s; a weak scalar is bool, int64, uint64, float64 or complex128",
                        pwj_dtype_name(view->dtype));
    return PWJ_OK;
}

INLINE pwj_status check_fields(const pwj_view *view) {
    if (!pwj_dtype_is_valid(view->dtype))
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "has no valid dtype (%d)", (int)view->dtype);
    if ((uint32_t)view->rank > PWJ_MAX_RANK)
        return PWJ_FAIL(view->rank < 0 ? PWJ_ERROR_ARGUMENT : PWJ_ERROR_LIMIT,
                        "has %" PRId32 " dimensions; a view has 0 to %d", view->rank, PWJ_MAX_RANK);
    if (!view->shape && view->rank > 0)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "has dimensions, but its shape is NULL");
    if (!pwj_device_is_valid(view->device))
        return PWJ_FAIL(PWJ_ERROR_DEVICE, "is on no known device (kind %d, index %" PRId32 ")",
                        (int)view->device.kind, view->device.index);
    return view->flags ? check_flags(view) : PWJ_OK;
}

INLINE pwj_operand_type type_of(const pwj_view *view) {
    uint32_t flags = view->flags;
    if (flags && !pwj_dtype_is_complex(view->dtype))
        flags &= ~(uint32_t)PWJ_VIEW_CONJUGATE;
    return (pwj_operand_type){(uint8_t)view->dtype, (uint8_t)flags};
}

/* The view's shape must have been checked. */
INLINE bool is_row_major(const pwj_view *view) {
    if (!view->strides)
        return true;
    int64_t expected = pwj_dtypes[view->dtype].size;
    for (int32_t d = view->rank; d-- > 0; expected *= view->shape[d])
        if (view->strides[d] != expected && view->shape[d] != 1)
            return false;
    return true;
}

static pwj_status check_span(const pwj_view *view) {
    uint64_t span = 0;
    for (int32_t d = 0; d < view->rank; d++) {
        uint64_t reach;
        if (__builtin_mul_overflow(pwj_magnitude(view->strides[d]), (uint64_t)view->shape[d] - 1,
                                   &reach) ||
            reach > PWJ_MAX_SPAN - span)
            return PWJ_FAIL(PWJ_ERROR_SHAPE,
                            "spans more bytes than can be addressed: shape %s, strides %s",
                            pwj_describe_shape(view->shape, view->rank).text,
                            pwj_describe_shape(view->strides, view->rank).text);
        span += reach;
    }
    return PWJ_OK;
}

/* Whether the strides are those of a row-major view with its dimensions in some other order. */
static bool is_dense(const pwj_view *view, int64_t element_count) {
    const int64_t size = pwj_dtypes[view->dtype].size;
    for (int64_t covered = size; covered != size * element_count;) {
        int32_t d = 0;
        while (d < view->rank && (view->strides[d] != covered || view->shape[d] == 1))
            d++;
        if (d == view->rank)
            return false;
        covered *= view->shape[d];
    }
    return true;
}

static bool follows(const pwj_view *view, const pwj_view *pattern) {
    const int64_t size = pwj_dtypes[view->dtype].size;
    for (int32_t d = 0; d < view->rank; d++)
        if (view->shape[d] != 1 &&
            view->strides[d] != pwj_in_elements(pattern, pattern->strides[d]) * size)
            return false;
    return true;
}

static pwj_status check_other_order(pwj_operands *operands, const pwj_view *view,
                                    int64_t element_count) {
    const bool is_first =
        operands->tensor_count == 0 && (operands->output_count == 0 || view == operands->outputs);
    operands->row_major = false;
    if (element_count == 0)
        return PWJ_OK;
    if (is_first && is_dense(view, element_count))
        operands->pattern = view;
    else if (operands->pattern && !follows(view, operands->pattern))
        operands->pattern = NULL;
    return operands->pattern ? PWJ_OK : check_span(view);
}

INLINE pwj_status check_strides(pwj_operands *operands, const pwj_view *view,
                                int64_t element_count) {
    if (!is_row_major(view))
        return check_other_order(operands, view, element_count);
    operands->pattern = NULL;
    return PWJ_OK;
}

INLINE bool has_call_shape(const pwj_operands *operands, const pwj_view *view) {
    if (view->rank != operands->rank)
        return false;
    for (int32_t d = 0; d < view->rank; d++)
        if (view->shape[d] != operands->shape[d])
            return false;
    return true;
}

INLINE pwj_status check_device(const pwj_operands *operands, const pwj_view *view) {
    if (view->device.kind == operands->device.kind && view->device.index == operands->device.index)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_DEVICE, "is on %s, but %s is on %s",
                    pwj_describe_device(view->device).text,
                    operands->tensor_count ? pwj_describe_input(operands, operands->tensors[0]).text
                                           : pwj_describe_operand(operands, 0).text,
                    pwj_describe_device(operands->device).text);
}

/* Makes this view's shape the call's. */
INLINE pwj_status adopt_shape(pwj_operands *operands, const pwj_view *view) {
    operands->rank = view->rank;
    operands->shape = view->shape;
    return pwj_count_elements(view->shape, view->rank, &operands->element_count);
}

/* ---- Inputs ---------------------------------------------------------------------------------- */

static pwj_status add_other_shape(pwj_operands *operands, const pwj_view *view) {
    int64_t element_count;
    operands->row_major = false;
    operands->pattern = NULL;
    PWJ_TRY(pwj_count_elements(view->shape, view->rank, &element_count));
    PWJ_TRY(check_strides(operands, view, element_count));
    return operands->are_unrelated ? PWJ_OK : pwj_broadcast_input(operands, view);
}

INLINE pwj_status add_tensor(pwj_operands *operands, const pwj_view *view) {
    if (operands->tensor_count == 0) {
        operands->device = view->device;
        PWJ_TRY(adopt_shape(operands, view));
    } else {
        PWJ_TRY(check_device(operands, view));
        if (!has_call_shape(operands, view))
            return add_other_shape(operands, view);
    }
    return check_strides(operands, view, operands->element_count);
}

static pwj_status leave_out(pwj_operands *operands, uint32_t input) {
    operands->input_types[input] = (pwj_operand_type){0};
    if (operands->source->inputs[input].has_default)
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "is not given, and has no default");
}

INLINE pwj_status add_input(pwj_operands *operands, uint32_t input) {
    const pwj_view *view = &operands->inputs[input];
    if (view->dtype == PWJ_NO_DTYPE)
        return leave_out(operands, input);
    PWJ_TRY(check_fields(view));
    pwj_operand_type type = type_of(view);
    if (view->rank == 0 && !(type.flags & PWJ_VIEW_WEAK))
        type.flags |= PWJ_OPERAND_ZERO_DIM;
    if (view->rank == 0 && view->device.kind == PWJ_DEVICE_CPU) {
        type.flags |= PWJ_OPERAND_SCALAR;
        operands->scalars |= UINT64_C(1) << input;
    } else {
        PWJ_TRY(add_tensor(operands, view));
        operands->tensors[operands->tensor_count++] = (uint8_t)input;
    }
    operands->input_types[input] = type;
    return PWJ_OK;
}

INLINE pwj_status check_inputs(pwj_operands *operands, const pwj_source *source,
                               const pwj_view *inputs, size_t input_count) {
    if (input_count > source->input_count)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the kernel takes %" PRIu32 " input%s, but got %zu",
                        source->input_count, source->input_count == 1 ? "" : "s", input_count);
    if (!inputs && input_count > 0)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "inputs is NULL");
    operands->source = source;
    operands->inputs = inputs;
    operands->output_count = 0;
    operands->scalars = 0;
    operands->tensor_count = 0;
    operands->device = (pwj_device){0};
    operands->rank = 0;
    operands->shape = operands->broadcast_shape;
    operands->element_count = 1;
    operands->row_major = true;
    operands->pattern = NULL;
    for (uint32_t i = 0; i < source->input_count; i++) {
        const pwj_status status = i < input_count ? add_input(operands, i) : leave_out(operands, i);
        if (status != PWJ_OK)
            return PWJ_FAIL(status, "%s %s", pwj_describe_input(operands, i).text,
                            pwj_error_message());
    }
    return PWJ_OK;
}

pwj_status pwj_check_inputs(pwj_operands *operands, const pwj_source *source,
                            const pwj_view *inputs, size_t input_count) {
    operands->are_unrelated = false;
    return check_inputs(operands, source, inputs, input_count);
}

pwj_status pwj_check_unrelated_inputs(pwj_operands *operands, const pwj_source *source,
                                      const pwj_view *inputs, size_t input_count) {
    operands->are_unrelated = true;
    return check_inputs(operands, source, inputs, input_count);
}

/* ---- Outputs --------------------------------------------------------------------------------- */

/* The first output sets the call's shape, which may be larger than the inputs need. */
static pwj_status widen_to_output(pwj_operands *operands, uint32_t output) {
    const pwj_view *view = &operands->outputs[output];
    if (operands->are_unrelated)
        return adopt_shape(operands, view);
    if (output > 0)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "has shape %s, but output 0 has shape %s",
                        pwj_describe_shape(view->shape, view->rank).text,
                        pwj_describe_shape(operands->shape, operands->rank).text);
    PWJ_TRY(pwj_broadcast_check_output(operands, view));
    operands->row_major = operands->tensor_count == 0;
    operands->pattern = NULL;
    return adopt_shape(operands, view);
}

INLINE pwj_status add_output(pwj_operands *operands, uint32_t output) {
    const pwj_view *view = &operands->outputs[output];
    if (view->flags & (PWJ_VIEW_WEAK | PWJ_VIEW_WEAK_TYPE))
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "is weak, which only an input can be");
    PWJ_TRY(check_fields(view));
    operands->output_types[output] = type_of(view);
    if (output == 0 && operands->tensor_count == 0)
        operands->device = view->device;
    PWJ_TRY(check_device(operands, view));
    if (!has_call_shape(operands, view))
        PWJ_TRY(widen_to_output(operands, output));
    return check_strides(operands, view, operands->element_count);
}

pwj_status pwj_check_outputs(pwj_operands *operands, const pwj_view *outputs,
                             uint32_t output_count) {
    if (!outputs)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "outputs is NULL");
    operands->outputs = outputs;
    operands->output_count = output_count;
    for (uint32_t i = 0; i < output_count; i++) {
        const pwj_status status = add_output(operands, i);
        if (status != PWJ_OK)
            return PWJ_FAIL(status, "%s %s", pwj_describe_operand(operands, i).text,
                            pwj_error_message());
    }
    return PWJ_OK;
}

pwj_status pwj_check_unrelated_outputs(pwj_operands *operands, const pwj_view *outputs,
                                       uint32_t output_count) {
    operands->are_unrelated = true;
    operands->pattern = NULL;
    return pwj_check_outputs(operands, outputs, output_count);
}

void pwj_view_strides(const pwj_view *view, int32_t rank, int64_t *strides, size_t step) {
    const int32_t missing = rank - view->rank;
    int64_t row_major = pwj_dtypes[view->dtype].size;
    for (int32_t d = 0; d < missing; d++)
        strides[(size_t)d * step] = 0;
    for (int32_t d = view->rank; d-- > 0; row_major *= view->shape[d])
        strides[(size_t)(missing + d) * step] = view->strides ? view->strides[d] : row_major;
}
