/* The common layout keys are found by planning calls of the common layouts, so they are whatever
 * the planner would choose for the target. pwj_code_make looks the entries up. */
#include "jit/api/precompile.h"

#include "base/log.h"
#include "cache/disk.h"
#include "jit/arguments.h"
#include "jit/call/planner.h"
#include "jit/call/preview.h"
#include "jit/code/compile_key.h"
#include "jit/compile_guard.h"

#include <string.h>

/* The sample is large and round, so that it gets the layout keys that most large tensors get. */
enum { SAMPLE_ROWS = 1024, SAMPLE_COLUMNS = 1024 };

typedef enum sample_shape { WHOLE, ONE_ROW, ONE_COLUMN, SAMPLE_SHAPES } sample_shape;

typedef struct precompilation {
    pwj_context *context;
    pwj_destination to;
    uint64_t written;
    const pwj_signature *signature; /* whose code is being stored */
    pwj_preview given, sample;
    pwj_view inputs[PWJ_MAX_OPERANDS], outputs[PWJ_MAX_OPERANDS]; /* the sample's */
    int64_t shapes[SAMPLE_SHAPES][PWJ_MAX_RANK];
} precompilation;

/* ---- Storing --------------------------------------------------------------------------------- */

static pwj_status store_entry(precompilation *p, pwj_compile_key key) {
    const uint64_t before = p->written;
    PWJ_TRY(pwj_disk_put(pwj_cache_disk(p->context->cache), pwj_compile_key_digest(&key),
                         (pwj_maker){pwj_compile_entry, &key}, &p->written));
    if (p->written > before)
        pwj_log(&p->context->host.log, PWJ_LOG_INFO, "%s: precompiled for %s",
                key.kernel->source->name, key.device ? key.device->name : p->to.target.name);
    return PWJ_OK;
}

/* Stores code for any device of the target (such as PTX), and for the device here (a cubin). */
static pwj_status store(precompilation *p, const pwj_layout_key *layout) {
    pwj_open_device *device = p->to.device;
    pwj_compile_key key = {.kernel = p->given.request.kernel,
                           .signature = p->signature,
                           .output_types = p->given.checked.operands.output_types,
                           .layout = layout,
                           .target = &p->to.target,
                           .backend = PWJ_BACKEND_LLVM,
                           .is_precompiled = true};
    if (!device || device->is_ordinary)
        PWJ_TRY(store_entry(p, key));
    key.device = device;
    return device && pwj_image_needs_device(device) ? store_entry(p, key) : PWJ_OK;
}

/* ---- Layouts --------------------------------------------------------------------------------- */

static pwj_status copy_key(void *layout, const pwj_signature *signature, const pwj_step *step) {
    (void)signature;
    memcpy(layout, &step->loops.layout, pwj_layout_key_size(&step->loops.layout));
    return PWJ_OK;
}

static pwj_status store_step(void *user, const pwj_signature *signature, const pwj_step *step) {
    precompilation *p = user;
    p->signature = signature;
    return store(p, &step->loops.layout);
}

static pwj_view reshaped(const precompilation *p, pwj_view view, int32_t rank, sample_shape shape) {
    view.data = NULL;
    view.rank = rank;
    view.shape = p->shapes[shape] + PWJ_MAX_RANK - rank;
    view.strides = NULL;
    return view;
}

/* Plans the given operands as row-major ones. The inputs with a bit in `broadcast` take `shape`. */
static pwj_status plan_sample(precompilation *p, uint64_t broadcast, sample_shape shape,
                              pwj_layout_key *layout) {
    const pwj_request *given = &p->given.request;
    const int32_t rank = p->given.checked.operands.rank > 2 ? p->given.checked.operands.rank : 2;
    for (size_t i = 0; i < given->input_count; i++) {
        const pwj_view view = given->inputs[i];
        const bool is_shaped = view.dtype != PWJ_NO_DTYPE && view.rank > 0;
        p->inputs[i] =
            is_shaped ? reshaped(p, view, rank, broadcast >> i & 1 ? shape : WHOLE) : view;
    }
    for (size_t i = 0; i < given->output_count; i++)
        p->outputs[i] = reshaped(p, given->outputs[i], rank, WHOLE);
    PWJ_TRY(pwj_preview_check(
        &p->sample,
        &(pwj_request){
            given->kernel, p->inputs, given->input_count, p->outputs, given->output_count, {0}}));
    return pwj_preview_plan(&p->sample, &p->to,
                            (pwj_step_visitor){.visit = copy_key, .user = layout});
}

static pwj_status store_broadcasts(precompilation *p, uint64_t inputs) {
    for (sample_shape shape = ONE_ROW; shape <= ONE_COLUMN; shape++) {
        pwj_layout_key layout;
        PWJ_TRY(plan_sample(p, inputs, shape, &layout));
        PWJ_TRY(store(p, &layout));
    }
    return PWJ_OK;
}

/* Broadcasts each tensor alone, as a bias is, and all but the first, as in a normalisation. */
static pwj_status store_rows_keys(precompilation *p) {
    const pwj_operands *operands = &p->given.checked.operands;
    if (operands->tensor_count < 2)
        return PWJ_OK;
    for (uint32_t i = 0; i < operands->tensor_count; i++)
        PWJ_TRY(store_broadcasts(p, (uint64_t)1 << operands->tensors[i]));
    return store_broadcasts(p, ~((uint64_t)1 << operands->tensors[0]));
}

static pwj_status store_general_keys(precompilation *p, pwj_layout_key layout, uint32_t positions) {
    pwj_layout_key general;
    pwj_layout_key_generalize(&layout, positions, &general);
    PWJ_TRY(store(p, &general));
    memset(layout.accesses + layout.operand_count - positions, PWJ_ACCESS_UNIT, positions);
    pwj_layout_key_generalize(&layout, positions, &general);
    return store(p, &general);
}

/* A CPU's general code has its lanes one way or the other, as the layout of the call will have it.
 */
static pwj_status store_general_step(void *user, const pwj_signature *signature,
                                     const pwj_step *step) {
    precompilation *p = user;
    pwj_layout_key layout = step->loops.layout;
    const uint32_t positions = pwj_step_space(step)->position_count;
    p->signature = signature;
    PWJ_TRY(store_general_keys(p, layout, positions));
    if (layout.reduction.lanes)
        layout.reduction.lanes ^= PWJ_LANES_ALONG_ROWS ^ PWJ_LANES_ACROSS_ROWS;
    return store_general_keys(p, layout, positions);
}

static pwj_status store_keys(precompilation *p, unsigned keys) {
    const bool has_elements = p->given.checked.operands.element_count > 0;
    if (keys & PWJ_KEYS_OWN && has_elements)
        PWJ_TRY(pwj_preview_plan(&p->given, &p->to,
                                 (pwj_step_visitor){.visit = store_step, .user = p}));
    p->signature = p->given.checked.signature;
    if (p->signature->sweeps) {
        const pwj_step_visitor general = {
            .visit = store_general_step, .user = p, .keeps_rows_whole = true};
        return keys & PWJ_KEYS_GENERAL ? pwj_preview_plan(&p->given, &p->to, general) : PWJ_OK;
    }
    pwj_layout_key layout;
    PWJ_TRY(plan_sample(p, 0, WHOLE, &layout));
    if (keys & PWJ_KEYS_GENERAL)
        PWJ_TRY(store_general_keys(p, layout, p->given.checked.frame.position_count));
    if (!(keys & PWJ_KEYS_COMMON))
        return PWJ_OK;
    PWJ_TRY(store(p, &layout));
    return store_rows_keys(p);
}

/* The copy kernel fills temporaries when operands overlap. It needs code for each element size. */
static pwj_status store_copiers(precompilation *p, unsigned keys) {
    const pwj_operands *operands = &p->given.checked.operands;
    const pwj_device device = operands->device;
    unsigned sizes = 0;
    for (uint32_t i = 0; operands->tensor_count && i < pwj_operand_count(operands); i++)
        sizes |= pwj_dtypes[pwj_operand_view(operands, i)->dtype].size;
    pwj_kernel *copier;
    PWJ_TRY(pwj_find_copier(p->given.request.kernel, &copier));
    for (; sizes; sizes &= sizes - 1) {
        const pwj_view word = {.dtype = pwj_copy_dtype(sizes & -sizes), .device = device};
        const pwj_view input = reshaped(p, word, 1, WHOLE);
        PWJ_TRY(pwj_preview_check(&p->given, &(pwj_request){copier, &input, .input_count = 1}));
        PWJ_TRY(store_keys(p, (keys & PWJ_KEYS_COMMON) | PWJ_KEYS_GENERAL));
    }
    return PWJ_OK;
}

/* ---- Entry ----------------------------------------------------------------------------------- */

/* Opens the first listed device that has the target, and no other. */
static void consider_device(void *user, const pwj_device_info *info) {
    precompilation *p = user;
    pwj_open_device *device;
    if (!p->to.device && strcmp(info->target, p->to.target.name) == 0 &&
        pwj_context_device(p->context, info->device, &device) == PWJ_OK && device->is_ordinary &&
        memcmp(&device->target, &p->to.target, sizeof(pwj_target)) == 0)
        p->to.device = device;
}

static pwj_status find_destination(precompilation *p, const pwj_target *target) {
    if (!target)
        return pwj_preview_destination(&p->given, &p->to);
    if (target->architecture == PWJ_ARCHITECTURE_PORTABLE)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "portable code depends on its plugin, so precompiling "
                                            "takes operands on that device, and no target");
    p->to.target = *target;
    const bool is_gpu = pwj_target_execution(target) == PWJ_EXECUTION_SIMT;
    return is_gpu ? pwj_list_devices(p->context, consider_device, p) : PWJ_OK;
}

typedef struct arguments {
    const pwj_request *request;
    const pwj_target *target;
    unsigned keys;
} arguments;

static pwj_status precompile(void *argument) {
    const arguments *a = argument;
    precompilation p = {.context = a->request->kernel->context};
    for (sample_shape shape = WHOLE; shape < SAMPLE_SHAPES; shape++) {
        for (int32_t d = 0; d < PWJ_MAX_RANK; d++)
            p.shapes[shape][d] = 1;
        p.shapes[shape][PWJ_MAX_RANK - 2] = shape == ONE_ROW ? 1 : SAMPLE_ROWS;
        p.shapes[shape][PWJ_MAX_RANK - 1] = shape == ONE_COLUMN ? 1 : SAMPLE_COLUMNS;
    }
    PWJ_TRY(pwj_preview_check(&p.given, a->request));
    PWJ_TRY(find_destination(&p, a->target));
    PWJ_TRY(store_keys(&p, a->keys));
    return store_copiers(&p, a->keys);
}

pwj_status pwj_precompile(const pwj_request *request, const pwj_target *target, unsigned keys) {
    return pwj_compile_guard_run(&request->kernel->context->interrupt, precompile,
                                 &(arguments){request, target, keys});
}

pwj_status pwj_kernel_precompile(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                 const pwj_view *outputs, size_t output_count, const char *target) {
    PWJ_REQUIRE(kernel);
    pwj_target named;
    if (target)
        PWJ_TRY(pwj_target_from_name(target, &named));
    return pwj_precompile(&(pwj_request){kernel, inputs, input_count, outputs, output_count, {0}},
                          target ? &named : NULL,
                          PWJ_KEYS_OWN | PWJ_KEYS_COMMON | PWJ_KEYS_GENERAL);
}
