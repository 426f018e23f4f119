/* The common plans are found by rehearsing calls of the common layouts, so they are whatever the
 * planner would choose for the target. variant.c looks the entries up. */
#include "jit/precompile.h"

#include "base/log.h"
#include "base/memory.h"
#include "cache/disk.h"
#include "jit/arguments.h"
#include "jit/recipe.h"
#include "jit/rehearsal.h"
#include "jit/slow_path.h"

#include <string.h>

/* Large and round, so that the plans are those that most large tensors take. */
enum { SAMPLE_ROWS = 1024, SAMPLE_COLUMNS = 1024 };

typedef enum sample_shape { WHOLE, ONE_ROW, ONE_COLUMN, SAMPLE_SHAPES } sample_shape;

typedef struct precompilation {
    pwj_context *context;
    pwj_target target;
    pwj_open_device *device; /* one of that target that is here; may be NULL */
    uint64_t written;
    pwj_rehearsal given, sample;
    pwj_view inputs[PWJ_MAX_OPERANDS], outputs[PWJ_MAX_OPERANDS]; /* the sample's */
    int64_t shapes[SAMPLE_SHAPES][PWJ_MAX_RANK];
} precompilation;

/* ---- Storing --------------------------------------------------------------------------------- */

static pwj_status store_recipe(precompilation *p, pwj_recipe recipe) {
    const uint64_t before = p->written;
    PWJ_TRY(pwj_disk_put(pwj_cache_disk(p->context->cache), pwj_recipe_key(&recipe),
                         (pwj_maker){pwj_recipe_make, &recipe}, &p->written));
    if (p->written > before)
        pwj_log(&p->context->host.log, PWJ_LOG_INFO, "%s: precompiled for %s",
                recipe.kernel->source->name, recipe.device ? recipe.device->name : p->target.name);
    return PWJ_OK;
}

/* For any device of the target, as PTX is, and for the one here, as a cubin is. */
static pwj_status store(precompilation *p, const pwj_layout_key *layout) {
    pwj_recipe recipe = {.kernel = p->given.dispatch.kernel,
                         .operands = &p->given.dispatch.operands,
                         .layout = layout,
                         .target = &p->target,
                         .backend = PWJ_BACKEND_LLVM,
                         .is_precompiled = true};
    if (!p->device || p->device->is_ordinary)
        PWJ_TRY(store_recipe(p, recipe));
    recipe.device = p->device;
    return p->device && pwj_recipe_needs_device(p->device) ? store_recipe(p, recipe) : PWJ_OK;
}

/* ---- Plans ----------------------------------------------------------------------------------- */

static pwj_status choose_plan(const precompilation *p, pwj_rehearsal *r) {
    r->device = p->device;
    return pwj_rehearsal_plan(r, &p->target);
}

static pwj_view reshaped(const precompilation *p, pwj_view view, int32_t rank, sample_shape shape) {
    view.data = NULL;
    view.rank = rank;
    view.shape = p->shapes[shape] + PWJ_MAX_RANK - rank;
    view.strides = NULL;
    return view;
}

/* Plans the given operands laid out row-major, those with a bit in `broadcast` in that shape. */
static pwj_status plan_sample(precompilation *p, const pwj_request *given, uint64_t broadcast,
                              sample_shape shape) {
    const pwj_operands *operands = &p->given.dispatch.operands;
    const int32_t rank = operands->rank > 2 ? operands->rank : 2;
    for (size_t i = 0; i < given->input_count; i++) {
        const pwj_view view = given->inputs[i];
        const bool is_shaped = view.dtype != PWJ_NO_DTYPE && view.rank > 0;
        p->inputs[i] =
            is_shaped ? reshaped(p, view, rank, broadcast >> i & 1 ? shape : WHOLE) : view;
    }
    for (uint32_t i = 0; i < operands->output_count; i++)
        p->outputs[i] = reshaped(p, operands->outputs[i], rank, WHOLE);
    const pwj_request request = {p->inputs,
                                 given->input_count,
                                 p->outputs,
                                 operands->output_count,
                                 {.casting = PWJ_CASTING_UNSAFE}};
    PWJ_TRY(pwj_rehearsal_check(&p->sample, p->given.dispatch.kernel, request));
    return choose_plan(p, &p->sample);
}

static pwj_status store_broadcasts(precompilation *p, const pwj_request *given, uint64_t inputs) {
    for (sample_shape shape = ONE_ROW; shape <= ONE_COLUMN; shape++) {
        PWJ_TRY(plan_sample(p, given, inputs, shape));
        PWJ_TRY(store(p, &p->sample.layout));
    }
    return PWJ_OK;
}

/* Each tensor alone, as a bias is, and all but the first, as in a normalisation. */
static pwj_status store_rows_plans(precompilation *p, const pwj_request *given) {
    const pwj_operands *operands = &p->given.dispatch.operands;
    if (operands->tensor_count < 2)
        return PWJ_OK;
    for (uint32_t i = 0; i < operands->tensor_count; i++)
        PWJ_TRY(store_broadcasts(p, given, (uint64_t)1 << operands->tensors[i]));
    return store_broadcasts(p, given, ~((uint64_t)1 << operands->tensors[0]));
}

static pwj_status store_general_plans(precompilation *p) {
    const uint32_t positions = p->sample.space.position_count;
    pwj_layout_key staged = p->sample.layout;
    for (uint32_t i = staged.operand_count - positions; i < staged.operand_count; i++)
        staged.accesses[i] = PWJ_ACCESS_UNIT;
    pwj_layout_key general;
    pwj_layout_key_generalize(&p->sample.layout, positions, &general);
    PWJ_TRY(store(p, &general));
    pwj_layout_key_generalize(&staged, positions, &general);
    return store(p, &general);
}

static pwj_status store_plans(precompilation *p, pwj_kernel *kernel, const pwj_request *request,
                              unsigned plans) {
    PWJ_TRY(pwj_rehearsal_check(&p->given, kernel, *request));
    if (plans & PWJ_PLANS_OWN && p->given.dispatch.operands.element_count > 0) {
        PWJ_TRY(choose_plan(p, &p->given));
        PWJ_TRY(store(p, &p->given.layout));
    }
    PWJ_TRY(plan_sample(p, request, 0, WHOLE));
    if (plans & PWJ_PLANS_GENERAL)
        PWJ_TRY(store_general_plans(p));
    if (!(plans & PWJ_PLANS_COMMON))
        return PWJ_OK;
    PWJ_TRY(store(p, &p->sample.layout));
    return store_rows_plans(p, request);
}

/* An input that an output overlaps is first copied, by a kernel that needs its code too. */
static pwj_status store_with_copiers(precompilation *p, pwj_kernel *kernel,
                                     const pwj_request *request, unsigned plans) {
    PWJ_TRY(store_plans(p, kernel, request, plans));
    const uint64_t scalars = p->given.dispatch.operands.scalars;
    pwj_kernel *copier;
    PWJ_TRY(pwj_find_copier(kernel, &copier));
    for (size_t i = 0; i < request->input_count; i++) {
        pwj_view input = request->inputs[i];
        if (scalars >> i & 1 || input.dtype == PWJ_NO_DTYPE)
            continue;
        input = reshaped(p, input, input.rank > 0, WHOLE);
        input.dtype = pwj_carrier_of(input.dtype);
        input.flags = 0;
        PWJ_TRY(store_plans(p, copier, &(pwj_request){.inputs = &input, .input_count = 1},
                            (plans & PWJ_PLANS_COMMON) | PWJ_PLANS_GENERAL));
    }
    return PWJ_OK;
}

/* ---- Entry ----------------------------------------------------------------------------------- */

static void consider_device(void *user, const pwj_device_info *info) {
    precompilation *p = user;
    pwj_open_device *device;
    if (info->available && pwj_context_device(p->context, info->device, &device) == PWJ_OK &&
        device->is_ordinary && memcmp(&device->target, &p->target, sizeof p->target) == 0)
        p->device = device;
}

static pwj_status find_device(precompilation *p, pwj_kernel *kernel, const pwj_request *request,
                              const pwj_target *target) {
    p->device = NULL;
    if (!target) {
        PWJ_TRY(pwj_rehearsal_check(&p->given, kernel, *request));
        PWJ_TRY(pwj_rehearsal_target(&p->given, NULL, &p->target));
        p->device = p->given.device;
        return PWJ_OK;
    }
    if (target->architecture == PWJ_ARCHITECTURE_PORTABLE)
        return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "portable code depends on its plugin, so precompiling "
                                            "takes operands on that device, and no target");
    p->target = *target;
    const bool is_gpu = pwj_target_execution(target) == PWJ_EXECUTION_SIMT;
    return is_gpu ? pwj_list_devices(p->context, consider_device, p) : PWJ_OK;
}

typedef struct order {
    precompilation *precompilation;
    pwj_kernel *kernel;
    const pwj_request *request;
    const pwj_target *target;
    unsigned plans;
} order;

static pwj_status precompile(void *argument) {
    const order *o = argument;
    PWJ_TRY(find_device(o->precompilation, o->kernel, o->request, o->target));
    return store_with_copiers(o->precompilation, o->kernel, o->request, o->plans);
}

pwj_status pwj_precompile(pwj_kernel *kernel, const pwj_request *request, const pwj_target *target,
                          unsigned plans) {
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    precompilation *p = pwj_allocate(allocator, sizeof *p);
    if (!p)
        return PWJ_ERROR_MEMORY;
    p->context = kernel->context;
    p->written = 0;
    for (sample_shape shape = WHOLE; shape < SAMPLE_SHAPES; shape++) {
        for (int32_t d = 0; d < PWJ_MAX_RANK; d++)
            p->shapes[shape][d] = 1;
        p->shapes[shape][PWJ_MAX_RANK - 2] = shape == ONE_ROW ? 1 : SAMPLE_ROWS;
        p->shapes[shape][PWJ_MAX_RANK - 1] = shape == ONE_COLUMN ? 1 : SAMPLE_COLUMNS;
    }
    const pwj_status status = pwj_slow_path_run(&kernel->context->interrupt, precompile,
                                                &(order){p, kernel, request, target, plans});
    pwj_release(allocator, p);
    return status;
}

pwj_status pwj_kernel_precompile(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                                 const pwj_view *outputs, size_t output_count, const char *target) {
    PWJ_REQUIRE(kernel);
    pwj_target named;
    if (target)
        PWJ_TRY(pwj_target_from_name(target, &named));
    const pwj_request request = {
        inputs, input_count, outputs, output_count, {.casting = PWJ_CASTING_UNSAFE}};
    return pwj_precompile(kernel, &request, target ? &named : NULL,
                          PWJ_PLANS_OWN | PWJ_PLANS_COMMON | PWJ_PLANS_GENERAL);
}
