#include "jit/call/request.h"

#include "base/options.h"
#include "base/sized.h"

#include <inttypes.h>

static const char *const casting_names[] = {PWJ_CASTING_NAMES};

pwj_status pwj_read_call_options(const pwj_call_options *given, pwj_call_options *options) {
    if (!given)
        *options = (pwj_call_options){.size = sizeof *options};
    else if (given->size == sizeof *options)
        *options = *given;
    else
        PWJ_TRY(pwj_sized_read("pwj_call_options", given, options, sizeof *options));
    if ((unsigned)options->casting > PWJ_CASTING_UNSAFE)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "casting is %d, which is no pwj_casting",
                        (int)options->casting);
    if (!options->global_shape != !options->origin)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "a shard needs both global_shape and origin");
    return PWJ_OK;
}

static pwj_status check_cast(uint32_t output, pwj_dtype from, pwj_dtype to, pwj_casting casting) {
    if (from == to || pwj_can_cast(from, to, casting))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_TYPE,
                    "output %" PRIu32
                    " is %s, and casting '%s' does not allow a result of %s in it",
                    output, pwj_dtype_name(to), casting_names[casting], pwj_dtype_name(from));
}

static pwj_status check_frame(pwj_checked_request *checked, const pwj_call_options *options) {
    const pwj_typing *typing = &checked->signature->typing;
    const pwj_operands *operands = &checked->operands;
    if (operands->rank < typing->least_rank)
        return PWJ_FAIL(PWJ_ERROR_SHAPE,
                        "the kernel's index and size calls need %" PRId32
                        " dimension%s, but the call has shape %s",
                        typing->least_rank, typing->least_rank == 1 ? "" : "s",
                        pwj_describe_shape(operands->shape, operands->rank).text);
    checked->frame = (pwj_index_frame){typing->positions, typing->position_count,
                                       options->origin ? options->global_shape : operands->shape,
                                       options->origin};
    return options->origin ? pwj_check_shard(operands, &checked->frame) : PWJ_OK;
}

pwj_status pwj_check_request(const pwj_request *request, pwj_checked_request *checked) {
    pwj_kernel *kernel = request->kernel;
    pwj_operands *operands = &checked->operands;
    checked->request = request;
    PWJ_TRY(pwj_check_inputs(operands, kernel->source, request->inputs, request->input_count));
    PWJ_TRY(pwj_signature_find(kernel, operands->input_types, &checked->signature));
    const pwj_typing *typing = &checked->signature->typing;
    if (request->output_count != typing->output_count)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the kernel has %" PRIu32 " output%s, but got %zu",
                        typing->output_count, typing->output_count == 1 ? "" : "s",
                        request->output_count);
    PWJ_TRY(pwj_check_outputs(operands, request->outputs, typing->output_count));
    for (uint32_t i = 0; i < typing->output_count; i++)
        PWJ_TRY(check_cast(i, typing->outputs[i], operands->output_types[i].dtype,
                           request->options.casting));
    return check_frame(checked, &request->options);
}
