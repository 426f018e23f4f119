#include "jit/call/request.h"

#include "base/options.h"
#include "base/sized.h"

#include <inttypes.h>
#include <string.h>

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
    /* The shard of a kernel that reduces counts only if the kernel reads where it is. */
    if (checked->signature->sweeps && !typing->least_rank && !typing->position_count)
        return PWJ_OK;
    return options->origin ? pwj_check_shard(operands, &checked->frame) : PWJ_OK;
}

/* ---- Calls whose operands differ in shape ---------------------------------------------------- */

/* `hoisted` may be NULL. */
static pwj_status find_shaped_signature(pwj_checked_request *checked, uint64_t summed,
                                        const uint64_t *hoisted) {
    pwj_call_shapes *shapes = &checked->shapes;
    PWJ_TRY(pwj_classify_shapes(&checked->operands, shapes));
    shapes->shape_class.reduces = !summed && !hoisted;
    if (hoisted)
        memcpy(shapes->shape_class.hoisted, hoisted, sizeof shapes->shape_class.hoisted);
    shapes->shape_class.summed = summed;
    const pwj_typing_key key = {checked->request->kernel, checked->operands.input_types,
                                &shapes->shape_class, shapes->extents};
    PWJ_TRY(pwj_signature_find_shaped(&key, &checked->signature));
    if (!checked->signature->sweeps->has_tables || !pwj_has_long_input(&checked->operands))
        return PWJ_OK;
    shapes->shape_class.has_long_tables = true;
    return pwj_signature_find_shaped(&key, &checked->signature);
}

/* Inputs that do not broadcast may be those of a kernel that reduces. If not, they are checked once
 * more, for the message. */
static __attribute__((noinline)) pwj_status check_other_inputs(pwj_checked_request *checked,
                                                               pwj_status status) {
    const pwj_request *r = checked->request;
    pwj_operands *operands = &checked->operands;
    if (status == PWJ_ERROR_SHAPE) {
        PWJ_TRY(pwj_check_unrelated_inputs(operands, r->kernel->source, r->inputs, r->input_count));
        status = pwj_signature_find(r->kernel, operands->input_types, &checked->signature);
        if (status == PWJ_OK && !checked->signature->typing.needs_shapes)
            return pwj_check_inputs(operands, r->kernel->source, r->inputs, r->input_count);
    }
    return status == PWJ_OK ? find_shaped_signature(checked, 0, NULL) : status;
}

/* A bit for each output of a pointwise kernel's gradient that has the shape of its input, if that
 * input is broadcast. */
static uint64_t find_summed(const pwj_checked_request *checked) {
    const pwj_request *r = checked->request;
    const pwj_derivation *derivation = r->kernel->source->derivation;
    uint64_t summed = 0;
    for (uint32_t i = 0; r->outputs && i < derivation->wanted_count; i++) {
        const pwj_view *input = &r->inputs[derivation->wanted[i]];
        if (!pwj_view_has_shape(input, checked->operands.shape, checked->operands.rank) &&
            pwj_view_has_shape(&r->outputs[i], input->shape, input->rank))
            summed |= UINT64_C(1) << i;
    }
    return summed;
}

static __attribute__((noinline)) pwj_status check_shaped_outputs(pwj_checked_request *checked) {
    const pwj_request *r = checked->request;
    const pwj_sweeps *sweeps = checked->signature->sweeps;
    pwj_operands *operands = &checked->operands;
    PWJ_TRY(pwj_check_unrelated_outputs(operands, r->outputs, (uint32_t)r->output_count));
    for (uint32_t i = 0; i < r->output_count; i++) {
        int64_t shape[PWJ_MAX_SHAPE_RANK];
        const int32_t rank = pwj_spell_shape(&checked->shapes, &sweeps->outputs[i], shape);
        if (!pwj_view_has_shape(&r->outputs[i], shape, rank))
            return PWJ_FAIL(PWJ_ERROR_SHAPE,
                            "output %" PRIu32 " has shape %s, but its result has shape %s", i,
                            pwj_describe_shape(r->outputs[i].shape, r->outputs[i].rank).text,
                            pwj_describe_shape(shape, rank).text);
    }
    operands->rank = pwj_spell_shape(&checked->shapes, &sweeps->frame, checked->frame_shape);
    operands->shape = checked->frame_shape;
    operands->element_count = sweeps->count; /* which is 0 only if there is nothing to do */
    return PWJ_OK;
}

pwj_status pwj_check_hoisting_request(const pwj_request *request, const uint64_t *hoisted,
                                      pwj_checked_request *checked) {
    PWJ_TRY(pwj_check_request_inputs(request, checked));
    PWJ_TRY(find_shaped_signature(checked, 0, hoisted));
    PWJ_TRY(check_shaped_outputs(checked));
    return check_frame(checked, &request->options);
}

/* ---- Any call -------------------------------------------------------------------------------- */

static inline pwj_status check_inputs(const pwj_request *request, pwj_checked_request *checked) {
    pwj_operands *operands = &checked->operands;
    checked->request = request;
    const pwj_status status =
        pwj_check_inputs(operands, request->kernel->source, request->inputs, request->input_count);
    if (status == PWJ_OK)
        PWJ_TRY(pwj_signature_find(request->kernel, operands->input_types, &checked->signature));
    return status == PWJ_OK && !checked->signature->typing.needs_shapes
               ? PWJ_OK
               : check_other_inputs(checked, status);
}

pwj_status pwj_check_request_inputs(const pwj_request *request, pwj_checked_request *checked) {
    return check_inputs(request, checked);
}

pwj_status pwj_check_request(const pwj_request *request, pwj_checked_request *checked) {
    pwj_operands *operands = &checked->operands;
    PWJ_TRY(check_inputs(request, checked));
    const pwj_typing *typing = &checked->signature->typing;
    if (request->output_count != typing->output_count)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the kernel has %" PRIu32 " output%s, but got %zu",
                        typing->output_count, typing->output_count == 1 ? "" : "s",
                        request->output_count);
    const uint64_t summed = request->kernel->source->derivation && !checked->signature->sweeps
                                ? find_summed(checked)
                                : 0;
    if (summed)
        PWJ_TRY(find_shaped_signature(checked, summed, NULL));
    PWJ_TRY(checked->signature->sweeps
                ? check_shaped_outputs(checked)
                : pwj_check_outputs(operands, request->outputs, typing->output_count));
    for (uint32_t i = 0; i < typing->output_count; i++)
        PWJ_TRY(check_cast(i, typing->outputs[i], operands->output_types[i].dtype,
                           request->options.casting));
    return check_frame(checked, &request->options);
}
