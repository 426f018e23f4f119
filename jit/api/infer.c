/* Describes the outputs that a call's inputs need. */
#include "jit/arguments.h"
#include "jit/call/request.h"
#include "lowering/layout/output_layout.h"

/* An output is laid out as a pointwise result of the inputs that have its shape, or else row-major.
 */
static __attribute__((noinline)) pwj_status infer_shaped(const pwj_checked_request *checked,
                                                         size_t output, pwj_outputs *outputs) {
    const pwj_source *source = checked->request->kernel->source;
    const pwj_operands *operands = &checked->operands;
    outputs->rank = pwj_spell_shape(&checked->shapes, &checked->signature->sweeps->outputs[output],
                                    outputs->shape);
    for (int32_t d = 0; d < outputs->rank; d++) {
        const uint8_t extent =
            checked->signature->sweeps->outputs[output].extents[outputs->rank - 1 - d];
        if (extent >= PWJ_FIRST_SYMBOL && checked->signature->typing.reduced_extents >> extent & 1)
            outputs->reduced_extents |= UINT64_C(1) << d;
    }
    int64_t count;
    if (pwj_count_elements(outputs->shape, outputs->rank, &count) != PWJ_OK)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "output %zu %s", output, pwj_error_message());
    pwj_operands alike = {.source = source,
                          .inputs = operands->inputs,
                          .rank = outputs->rank,
                          .shape = outputs->shape,
                          .element_count = count};
    for (uint32_t i = 0; i < operands->tensor_count; i++)
        if (pwj_view_has_shape(&operands->inputs[operands->tensors[i]], outputs->shape,
                               outputs->rank))
            alike.tensors[alike.tensor_count++] = operands->tensors[i];
    alike.row_major = alike.tensor_count == 0;
    pwj_layout_outputs(&alike, source->semantics.promotion, outputs->element_strides);
    return PWJ_OK;
}

static pwj_status infer(const pwj_request *request, size_t output, pwj_outputs *outputs) {
    pwj_checked_request checked;
    PWJ_TRY(pwj_check_request_inputs(request, &checked));
    const pwj_operands *operands = &checked.operands;
    const pwj_typing *typing = &checked.signature->typing;
    if (output >= typing->output_count)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the kernel has no output %zu", output);
    outputs->count = typing->output_count;
    outputs->device = operands->device;
    outputs->positional = typing->position_count || typing->least_rank;
    outputs->reduces = checked.signature->sweeps;
    outputs->reduced_extents = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        outputs->dtypes[i] = typing->outputs[i];
        outputs->originals[i] = typing->originals[i];
    }
    if (outputs->reduces)
        return infer_shaped(&checked, output, outputs);
    outputs->rank = operands->rank;
    for (int32_t d = 0; d < operands->rank; d++)
        outputs->shape[d] = operands->shape[d];
    pwj_layout_outputs(operands, request->kernel->source->semantics.promotion,
                       outputs->element_strides);
    return PWJ_OK;
}

static __attribute__((noinline)) pwj_status infer_for_another_version(const pwj_request *request,
                                                                      size_t output,
                                                                      pwj_outputs *outputs) {
    PWJ_TRY(pwj_sized_check("pwj_outputs", outputs));
    pwj_outputs ours = {.size = sizeof ours};
    PWJ_TRY(infer(request, output, &ours));
    pwj_sized_write(outputs, &ours, sizeof ours);
    return PWJ_OK;
}

pwj_status pwj_kernel_infer_output(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                   size_t output, pwj_outputs *outputs) {
    PWJ_REQUIRE(kernel);
    PWJ_REQUIRE(outputs);
    const pwj_request request = {.kernel = kernel, .inputs = inputs, .input_count = input_count};
    return outputs->size == sizeof *outputs ? infer(&request, output, outputs)
                                            : infer_for_another_version(&request, output, outputs);
}

pwj_status pwj_kernel_infer(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                            pwj_outputs *outputs) {
    return pwj_kernel_infer_output(kernel, inputs, input_count, 0, outputs);
}
