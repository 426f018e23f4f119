/* The way of a hit, which allocates nothing and takes no lock. Its large structs lie on the stack
 * and are never cleared, so a call costs in step with its rank and operands, not with the limits.
 */
#include "jit/dispatch.h"

#include "backends/cpu/processor.h"
#include "backends/interpreter.h"
#include "base/stack.h"
#include "jit/arguments.h"
#include "jit/eviction.h"
#include "lowering/layout.h"
#include "lowering/view_addresses.h"

#include <inttypes.h>

static pwj_status infer(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                        pwj_outputs *outputs) {
    pwj_operands operands;
    pwj_signature *signature;
    PWJ_TRY(pwj_check_inputs(&operands, kernel->source, inputs, input_count));
    PWJ_TRY(pwj_signature_find(kernel, operands.input_forms, &signature));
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

/* ---- Checking -------------------------------------------------------------------------------- */

static const char *const casting_names[] = {
    [PWJ_CASTING_SAME_KIND] = "same_kind",
    [PWJ_CASTING_NO] = "no",
    [PWJ_CASTING_SAFE] = "safe",
    [PWJ_CASTING_UNSAFE] = "unsafe",
};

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
    if (pwj_can_cast(from, to, casting))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_TYPE,
                    "output %" PRIu32
                    " is %s, and casting '%s' does not allow a result of %s in it",
                    output, pwj_dtype_name(to), casting_names[casting], pwj_dtype_name(from));
}

static pwj_status check_output_forms(pwj_dispatch *dispatch, pwj_casting casting) {
    const pwj_typing *typing = &dispatch->signature->typing;
    const pwj_operands *operands = &dispatch->operands;
    dispatch->is_usual = pwj_operands_are_dense(operands) &&
                         operands->device.kind == PWJ_DEVICE_CPU && typing->position_count == 0;
    for (uint32_t i = 0; i < typing->output_count; i++) {
        const pwj_form form = operands->output_forms[i];
        if (form.dtype != typing->outputs[i] || form.flags) {
            dispatch->is_usual = false;
            PWJ_TRY(check_cast(i, typing->outputs[i], form.dtype, casting));
        }
    }
    return PWJ_OK;
}

static pwj_status check_placing(pwj_dispatch *dispatch, const pwj_call_options *options) {
    const pwj_typing *typing = &dispatch->signature->typing;
    const pwj_operands *operands = &dispatch->operands;
    if (operands->rank < typing->least_rank)
        return PWJ_FAIL(PWJ_ERROR_SHAPE,
                        "the kernel's index and size calls need %" PRId32
                        " dimension%s, but the call has shape %s",
                        typing->least_rank, typing->least_rank == 1 ? "" : "s",
                        pwj_describe_shape(operands->shape, operands->rank).text);
    dispatch->frame = (pwj_index_frame){typing->positions, typing->position_count,
                                        options->origin ? options->global_shape : operands->shape,
                                        options->origin};
    return options->origin ? pwj_check_shard(operands, &dispatch->frame) : PWJ_OK;
}

pwj_status pwj_dispatch_check(pwj_dispatch *dispatch, pwj_kernel *kernel,
                              const pwj_request *request) {
    pwj_operands *operands = &dispatch->operands;
    dispatch->kernel = kernel;
    dispatch->thread_limit = request->options.thread_limit;
    PWJ_TRY(pwj_check_inputs(operands, kernel->source, request->inputs, request->input_count));
    PWJ_TRY(pwj_signature_find(kernel, operands->input_forms, &dispatch->signature));
    const pwj_typing *typing = &dispatch->signature->typing;
    if (request->output_count != typing->output_count)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "the kernel has %" PRIu32 " output%s, but got %zu",
                        typing->output_count, typing->output_count == 1 ? "" : "s",
                        request->output_count);
    PWJ_TRY(pwj_check_outputs(operands, request->outputs, typing->output_count));
    PWJ_TRY(check_output_forms(dispatch, request->options.casting));
    return check_placing(dispatch, &request->options);
}

pwj_status pwj_dispatch_check_scalars(const pwj_dispatch *dispatch, void *const *data) {
    for (uint64_t left = dispatch->operands.scalars; left; left &= left - 1) {
        const uint32_t input = (uint32_t)__builtin_ctzll(left);
        if (!data[input])
            return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "%s has NULL data",
                            pwj_describe_input(&dispatch->operands, input).text);
    }
    return PWJ_OK;
}

/* ---- Choosing the code ----------------------------------------------------------------------- */

/* A plan, padded so that it can be read as the words of a key. */
typedef union padded_plan {
    pwj_layout_key layout;
    uint64_t words[(sizeof(pwj_layout_key) + 7) / 8];
} padded_plan;

/* Gives the number of words. */
static size_t pack_plan(const padded_plan *padded, uint64_t *words) {
    const size_t size = pwj_layout_key_size(&padded->layout);
    const size_t last = (size - 1) / 8;
    for (size_t i = 0; i < last; i++)
        words[i] = padded->words[i];
    words[last] = padded->words[last] & UINT64_MAX >> 8 * (8 * last + 8 - size);
    return last + 1;
}

static pwj_status plan_and_find(const pwj_dispatch *dispatch, const pwj_space *space,
                                pwj_choice *choice) {
    padded_plan padded;
    const pwj_operands *operands = &dispatch->operands;
    const pwj_device device = operands->device;
    pwj_variant_request request = {dispatch->kernel, dispatch->signature, operands, NULL, NULL};
    uint64_t words[PWJ_MAX_FORM_WORDS + sizeof padded / 8];
    pwj_key key = {words, pwj_pack_forms((uint16_t)(device.kind << 8 | (uint32_t)device.index),
                                         operands->output_forms, operands->output_count, words)};
    if (dispatch->kernel->backend != PWJ_BACKEND_INTERPRETER) {
        PWJ_TRY(pwj_context_device(dispatch->kernel->context, device, &request.device));
        pwj_device_plan(request.device, space, &padded.layout);
        request.layout = &padded.layout;
        key.count += pack_plan(&padded, words + key.count);
    } else if (device.kind != PWJ_DEVICE_CPU) {
        return PWJ_FAIL(PWJ_ERROR_DEVICE,
                        "the interpreter runs on the CPU alone, and the operands are on %s",
                        pwj_describe_device(device).text);
    }
    choice->variant = pwj_table_find(&dispatch->signature->variants, key);
    if (!choice->variant)
        PWJ_TRY(pwj_variant_add(&request, key, &choice->variant, &choice->found));
    const char *refusal = choice->variant->refusal;
    return refusal ? PWJ_FAIL(PWJ_ERROR_UNSUPPORTED, "%s", refusal) : PWJ_OK;
}

pwj_status pwj_dispatch_choose(const pwj_dispatch *dispatch, const pwj_space *space,
                               pwj_choice *choice) {
    pwj_signature *signature = dispatch->signature;
    choice->found = PWJ_COUNT_MEMORY_HIT;
    choice->variant = atomic_load_explicit(&signature->usual, memory_order_acquire);
    if (dispatch->is_usual && choice->variant)
        return PWJ_OK;
    PWJ_TRY(plan_and_find(dispatch, space, choice));
    if (dispatch->is_usual)
        atomic_store_explicit(&signature->usual, choice->variant, memory_order_release);
    return PWJ_OK;
}

/* ---- Launching ------------------------------------------------------------------------------- */

static void count_launch(pwj_context *context, pwj_counter found) {
    if (found != PWJ_COUNT_MEMORY_HIT)
        pwj_count(context, found);
    pwj_count(context, found == PWJ_COUNT_MEMORY_HIT ? PWJ_COUNT_HIT_AND_LAUNCH : PWJ_COUNT_LAUNCH);
}

pwj_status pwj_dispatch_run_prologue(const pwj_dispatch *dispatch, const pwj_prologue *prologue,
                                     void *const *data, uint64_t *uniforms) {
    const pwj_kernel *kernel = dispatch->kernel;
    const pwj_prologue_arguments arguments = {data, dispatch->frame.global_shape,
                                              dispatch->operands.rank, &kernel->context->interrupt};
    const uint32_t mode = pwj_processor_enter_ieee_mode();
    const pwj_status status = pwj_prologue_run(
        prologue, kernel->source, &kernel->context->host.allocator, &arguments, uniforms);
    pwj_processor_restore_mode(mode);
    return status;
}

/* Runs the prologue, and counts the call. */
static inline pwj_status begin_launch(const pwj_dispatch *dispatch, const pwj_choice *choice,
                                      void *const *data, uint64_t *uniforms) {
    pwj_context *context = dispatch->kernel->context;
    const pwj_prologue *prologue = choice->variant->prologue;
    const pwj_status status =
        prologue ? pwj_dispatch_run_prologue(dispatch, prologue, data, uniforms) : PWJ_OK;
    if (status == PWJ_OK)
        count_launch(context, choice->found);
    else
        pwj_count(context, choice->found);
    return status;
}

static pwj_status interpret(const pwj_dispatch *dispatch, const pwj_space *space,
                            const pwj_choice *choice, void *const *data) {
    const pwj_variant *variant = choice->variant;
    uint64_t uniforms[PWJ_MAX_UNIFORMS];
    PWJ_TRY(begin_launch(dispatch, choice, data, uniforms));
    pwj_watch watch = {.interrupt = &dispatch->kernel->context->interrupt};
    const uint32_t mode = pwj_processor_enter_ieee_mode();
    const pwj_status status = pwj_interpret_program(&variant->lowered.program, space, uniforms,
                                                    variant->arena.allocator, &watch);
    pwj_processor_restore_mode(mode);
    return status;
}

static __attribute__((noinline)) pwj_status launch_without_code(const pwj_dispatch *dispatch,
                                                                const pwj_space *space,
                                                                const pwj_choice *choice,
                                                                void *const *data, void *stream) {
    if (!choice->variant->stand_in)
        return interpret(dispatch, space, choice, data);
    pwj_choice real = *choice;
    PWJ_TRY(pwj_stand_in_pin(&real.variant, &dispatch->operands, &real.found));
    const pwj_status status = pwj_dispatch_launch(dispatch, space, &real, data, stream);
    pwj_stand_in_unpin(choice->variant);
    return status;
}

pwj_status pwj_dispatch_launch(const pwj_dispatch *dispatch, const pwj_space *space,
                               const pwj_choice *choice, void *const *data, void *stream) {
    const pwj_variant *variant = choice->variant;
    if (!variant->code)
        return launch_without_code(dispatch, space, choice, data, stream);
    uint64_t uniforms[PWJ_MAX_UNIFORMS];
    PWJ_TRY(begin_launch(dispatch, choice, data, uniforms));
    const pwj_context *context = dispatch->kernel->context;
    pwj_watch watch = {.interrupt = &context->interrupt};
    const pwj_launch launch = {.space = space,
                               .layout = &variant->layout,
                               .uniforms = uniforms,
                               .stream = stream,
                               .check = dispatch->kernel->source->check,
                               .watch = &watch,
                               .thread_limit =
                                   context->has_thread_count ? NULL : dispatch->thread_limit};
    return variant->device->runner->launch(variant->device, variant->code, &launch);
}

pwj_status pwj_dispatch_check_stack(void) {
    enum { BYTES = sizeof(pwj_space) + (20 << 10) };
    if (!pwj_stack_lacks(BYTES))
        return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_LIMIT,
                    "this thread has under %d KiB of stack left, which is too little for a call; "
                    "give it a stack of 128 KiB or more",
                    BYTES >> 10);
}

/* Launches nothing if it sets a bit in `clobbered`. It is never inlined, so that its frame is gone
 * by the time the call is made again on copies. */
static __attribute__((noinline)) pwj_status try_run(pwj_kernel *kernel, const pwj_request *request,
                                                    uint64_t *clobbered) {
    pwj_dispatch dispatch;
    const pwj_operands *operands = &dispatch.operands;
    PWJ_TRY(pwj_dispatch_check(&dispatch, kernel, request));
    if (operands->element_count == 0)
        return PWJ_OK;

    void *data[PWJ_MAX_OPERANDS];
    for (uint64_t left = operands->scalars; left; left &= left - 1)
        data[__builtin_ctzll(left)] = request->inputs[__builtin_ctzll(left)].data;
    PWJ_TRY(pwj_dispatch_check_scalars(&dispatch, data));

    pwj_space space;
    pwj_byte_range ranges[PWJ_MAX_OPERANDS];
    pwj_broadcast_space(operands, &dispatch.frame, &space);
    PWJ_TRY(pwj_check_strides(operands, &space, ranges));
    PWJ_TRY(pwj_check_addresses(operands, &space, ranges, clobbered));
    if (*clobbered)
        return PWJ_OK;

    pwj_choice choice;
    PWJ_TRY(pwj_dispatch_choose(&dispatch, &space, &choice));
    return pwj_dispatch_launch(&dispatch, &space, &choice, data, request->options.stream);
}

pwj_status pwj_dispatch_run(pwj_kernel *kernel, const pwj_request *request) {
    PWJ_TRY(pwj_dispatch_check_stack());
    uint64_t clobbered = 0;
    const pwj_status status = try_run(kernel, request, &clobbered);
    if (status != PWJ_OK)
        return status == PWJ_ERROR_UNSUPPORTED ? pwj_fall_back(kernel, request) : status;
    return clobbered ? pwj_run_on_copies(kernel, request, clobbered) : PWJ_OK;
}

pwj_status pwj_kernel_run(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                          const pwj_view *outputs, size_t output_count,
                          const pwj_call_options *options) {
    PWJ_REQUIRE(kernel);
    pwj_request request = {inputs, input_count, outputs, output_count, {0}};
    PWJ_TRY(pwj_read_call_options(options, &request.options));
    return pwj_dispatch_run(kernel, &request);
}
