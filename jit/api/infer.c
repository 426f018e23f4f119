/* Describes the outputs that a call's inputs need. */
#include "jit/arguments.h"
#include "jit/code/signature.h"
#include "lowering/layout/output_layout.h"

static pwj_status infer(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                        pwj_outputs *outputs) {
    pwj_operands operands;
    pwj_signature *signature;
    PWJ_TRY(pwj_check_inputs(&operands, kernel->source, inputs, input_count));
    PWJ_TRY(pwj_signature_find(kernel, operands.input_types, &signature));
    outputs->count = signature->typing.output_count;
    outputs->device = operands.device;
    outputs->rank = operands.rank;
    outputs->positional = signature->typing.position_count || signature->typing.least_rank;
    for (size_t i = 0; i < outputs->count; i++) {
        outputs->dtypes[i] = signature->typing.outputs[i];
        outputs->originals[i] = signature->typing.originals[i];
    }
    for (int32_t d = 0; d < operands.rank; d++)
        outputs->shape[d] = operands.shape[d];
    pwj_layout_outputs(&operands, kernel->source->semantics.promotion, outputs->element_strides);
    return PWJ_OK;
}

static __attribute__((noinline)) pwj_status infer_for_another_version(pwj_kernel *kernel,
                                                                      const pwj_view *inputs,
                                                                      size_t input_count,
                                                                      pwj_outputs *outputs) {
    PWJ_TRY(pwj_sized_check("pwj_outputs", outputs));
    pwj_outputs ours = {.size = sizeof ours};
    PWJ_TRY(infer(kernel, inputs, input_count, &ours));
    pwj_sized_write(outputs, &ours, sizeof ours);
    return PWJ_OK;
}

pwj_status pwj_kernel_infer(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                            pwj_outputs *outputs) {
    PWJ_REQUIRE(kernel);
    PWJ_REQUIRE(outputs);
    if (outputs->size != sizeof *outputs)
        return infer_for_another_version(kernel, inputs, input_count, outputs);
    return infer(kernel, inputs, input_count, outputs);
}
