/* A prepared call keeps everything that does not depend on where the data lies. It is never changed
 * afterwards, so several threads may launch it at once. */
#include "backends/cpu/shortcut.h"
#include "base/memory.h"
#include "base/stack.h"
#include "jit/arguments.h"
#include "jit/dispatch.h"
#include "jit/eviction.h"
#include "lowering/view_addresses.h"

#include <string.h>

struct pwj_call {
    pwj_request request; /* of views that are the call's own */
    pwj_dispatch dispatch;
    pwj_choice choice;
    bool plan_follows_data;
    bool has_shortcut;
    pwj_shortcut shortcut;
    uint8_t slots[PWJ_MAX_OPERANDS]; /* of each operand, in a launch's `data` */
    pwj_byte_range ranges[PWJ_MAX_OPERANDS];
    pwj_arena arena;           /* holds the views */
    pwj_space *space;          /* NULL if the call is empty */
    const pwj_variant *pinned; /* the choice's stand-in, if it has one */
};

/* ---- Preparing ------------------------------------------------------------------------------- */

static const int64_t *keep_extents(pwj_arena *arena, const int64_t *extents, int32_t rank) {
    return extents ? pwj_arena_copy(arena, extents, (size_t)rank * sizeof *extents) : NULL;
}

static const pwj_view *keep_views(pwj_arena *arena, const pwj_view *views, size_t count) {
    pwj_view *kept = PWJ_NEW(arena, pwj_view, count);
    for (size_t i = 0; i < count; i++) {
        if (views[i].dtype == PWJ_NO_DTYPE)
            continue;
        kept[i] = views[i];
        kept[i].shape = keep_extents(arena, views[i].shape, views[i].rank);
        kept[i].strides = keep_extents(arena, views[i].strides, views[i].rank);
    }
    return kept;
}

static void keep_request(void *argument) {
    pwj_call *call = argument;
    pwj_request *request = &call->request;
    pwj_call_options *options = &request->options;
    const int32_t rank = call->dispatch.operands.rank;
    request->inputs = keep_views(&call->arena, request->inputs, request->input_count);
    request->outputs = keep_views(&call->arena, request->outputs, request->output_count);
    options->global_shape = keep_extents(&call->arena, options->global_shape, rank);
    options->origin = keep_extents(&call->arena, options->origin, rank);
}

static pwj_status plan_call(pwj_call *call) {
    const pwj_dispatch *dispatch = &call->dispatch;
    const pwj_operands *operands = &dispatch->operands;
    pwj_context *context = dispatch->kernel->context;
    call->space = pwj_allocate(&context->host.allocator, sizeof *call->space);
    if (!call->space)
        return PWJ_ERROR_MEMORY;
    uint64_t clobbered;
    pwj_broadcast_space(operands, &dispatch->frame, call->space);
    PWJ_TRY(pwj_check_strides(operands, call->space, call->ranges));
    PWJ_TRY(pwj_check_addresses(operands, call->space, call->ranges, &clobbered));
    for (uint32_t i = 0; i < operands->output_count; i++)
        call->slots[i] = (uint8_t)(call->request.input_count + i);
    memcpy(call->slots + operands->output_count, operands->tensors, operands->tensor_count);

    const pwj_status status = pwj_dispatch_choose(dispatch, call->space, &call->choice);
    if (status == PWJ_ERROR_UNSUPPORTED) { /* which each launch finds again */
        call->plan_follows_data = true;
        return pwj_check_fallback(dispatch->kernel, operands->device);
    }
    PWJ_TRY(status);
    const pwj_variant *chosen = call->choice.variant;
    if (chosen->stand_in) {
        PWJ_TRY(pwj_stand_in_pin(&call->choice.variant, operands, &call->choice.found));
        call->pinned = chosen;
    }
    pwj_count(context, call->choice.found);
    call->choice.found = PWJ_COUNT_MEMORY_HIT;

    const pwj_open_device *device = call->choice.variant->device;
    call->plan_follows_data = device && pwj_target_execution(&device->target) == PWJ_EXECUTION_SIMT;
    call->has_shortcut =
        device && operands->device.kind == PWJ_DEVICE_CPU &&
        pwj_cpu_find_shortcut(call->choice.variant->code, call->space, &call->shortcut);
    return PWJ_OK;
}

/* The first check makes the views safe to copy, and the second points the survey at the copies. */
static pwj_status prepare(pwj_call *call, pwj_kernel *kernel) {
    PWJ_TRY(pwj_dispatch_check(&call->dispatch, kernel, &call->request));
    PWJ_TRY(pwj_arena_run(&call->arena, keep_request, call));
    PWJ_TRY(pwj_dispatch_check(&call->dispatch, kernel, &call->request));
    return call->dispatch.operands.element_count ? plan_call(call) : PWJ_OK;
}

pwj_status pwj_call_prepare(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                            const pwj_view *outputs, size_t output_count,
                            const pwj_call_options *options, pwj_call **call) {
    PWJ_REQUIRE(call);
    *call = NULL;
    PWJ_REQUIRE(kernel);
    pwj_request request = {inputs, input_count, outputs, output_count, {0}};
    PWJ_TRY(pwj_read_call_options(options, &request.options));
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    pwj_call *made = pwj_allocate_zeroed(allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    made->request = request;
    made->arena.allocator = allocator;
    const pwj_status status = prepare(made, kernel);
    if (status == PWJ_OK)
        *call = made;
    else
        pwj_call_destroy(made);
    return status;
}

void pwj_call_destroy(pwj_call *call) {
    if (!call)
        return;
    const pwj_allocator *allocator = call->arena.allocator;
    if (call->pinned)
        pwj_stand_in_unpin(call->pinned);
    pwj_arena_destroy(&call->arena);
    pwj_release(allocator, call->space);
    pwj_release(allocator, call);
}

/* ---- Launching ------------------------------------------------------------------------------- */

/* Four at a time, rounding up: every array of a space has room, and most calls take one step. */
static void copy_words(void *to, const void *from, size_t count) {
    for (size_t i = 0; i < count; i += 4)
        memcpy((uint64_t *)to + i, (const uint64_t *)from + i, 4 * sizeof(uint64_t));
}

static void place_space(const pwj_call *call, void *const *data, pwj_space *space) {
    const pwj_space *prepared = call->space;
    const size_t view_count = prepared->operand_count - prepared->position_count;
    memcpy(space, prepared, offsetof(pwj_space, extents));
    memcpy(space->element_sizes, prepared->element_sizes, sizeof space->element_sizes);
    copy_words(space->extents, prepared->extents, (size_t)prepared->rank);
    copy_words(space->strides, prepared->strides, (size_t)prepared->rank * prepared->operand_count);
    for (size_t i = 0; i < prepared->operand_count; i++)
        space->bases[i] = i < view_count ? (uintptr_t)data[call->slots[i]] : prepared->bases[i];
}

/* As try_run in dispatch.c. */
static __attribute__((noinline)) pwj_status try_launch(const pwj_call *call, void *const *data,
                                                       void *stream, uint64_t *clobbered) {
    const pwj_dispatch *dispatch = &call->dispatch;
    pwj_space space;
    place_space(call, data, &space);
    PWJ_TRY(pwj_dispatch_check_scalars(dispatch, data));
    PWJ_TRY(pwj_check_addresses(&dispatch->operands, &space, call->ranges, clobbered));
    if (*clobbered)
        return PWJ_OK;
    if (!call->plan_follows_data)
        return pwj_dispatch_launch(dispatch, &space, &call->choice, data, stream);
    pwj_choice choice;
    PWJ_TRY(pwj_dispatch_choose(dispatch, &space, &choice));
    return pwj_dispatch_launch(dispatch, &space, &choice, data, stream);
}

/* On copies of the inputs that are `clobbered`; if none is, on the CPU. */
static pwj_status launch_otherwise(const pwj_call *call, void *const *data, void *stream,
                                   uint64_t clobbered) {
    pwj_request request = call->request;
    pwj_view views[PWJ_MAX_OPERANDS];
    for (size_t i = 0; i < request.input_count + request.output_count; i++) {
        views[i] =
            i < request.input_count ? request.inputs[i] : request.outputs[i - request.input_count];
        views[i].data = data[i];
    }
    request.inputs = views;
    request.outputs = views + request.input_count;
    request.options.stream = stream;
    pwj_kernel *kernel = call->dispatch.kernel;
    return clobbered ? pwj_run_on_copies(kernel, &request, clobbered)
                     : pwj_fall_back(kernel, &request);
}

/* False where the addresses need a closer look, which is for pwj_check_addresses to take. */
static bool place_apart(const pwj_call *call, void *const *data, pwj_block_operand *operands) {
    const size_t count = call->space->operand_count;
    const size_t output_count = call->space->output_count;
    for (size_t i = 0; i < count; i++) {
        const uint64_t base = (uintptr_t)data[call->slots[i]];
        if (!pwj_byte_range_fits(call->ranges[i], base))
            return false;
        for (size_t o = 0; o < i && o < output_count; o++)
            if (pwj_byte_ranges_meet(call->ranges[o], (uintptr_t)data[call->slots[o]],
                                     call->ranges[i], base))
                return false;
        const pwj_block_operand *known = &call->shortcut.block.operands[i];
        operands[i] = (pwj_block_operand){base, known->column_stride, known->row_stride};
    }
    return true;
}

static pwj_status take_shortcut(const pwj_call *call, void *const *data, pwj_block *block) {
    const pwj_dispatch *dispatch = &call->dispatch;
    const pwj_prologue *prologue = call->choice.variant->prologue;
    uint64_t uniforms[PWJ_MAX_UNIFORMS];
    if (dispatch->operands.scalars)
        PWJ_TRY(pwj_dispatch_check_scalars(dispatch, data));
    if (prologue)
        PWJ_TRY(pwj_dispatch_run_prologue(dispatch, prologue, data, uniforms));
    pwj_count(dispatch->kernel->context, PWJ_COUNT_HIT_AND_LAUNCH);
    return pwj_cpu_take_shortcut(&call->shortcut, block, uniforms,
                                 &dispatch->kernel->context->interrupt);
}

pwj_status pwj_call_launch(pwj_call *call, void *const *data, void *stream) {
    PWJ_REQUIRE(call);
    PWJ_REQUIRE(data);
    pwj_block block;
    if (call->has_shortcut && place_apart(call, data, block.operands) &&
        !(call->shortcut.stack && pwj_stack_lacks(call->shortcut.stack)))
        return take_shortcut(call, data, &block);
    if (!call->space)
        return PWJ_OK;
    PWJ_TRY(pwj_dispatch_check_stack());
    uint64_t clobbered = 0;
    const pwj_status status = try_launch(call, data, stream, &clobbered);
    if (status == PWJ_OK ? clobbered != 0 : status == PWJ_ERROR_UNSUPPORTED)
        return launch_otherwise(call, data, stream, clobbered);
    return status;
}
