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
    /* For a kernel that reduces: the sample's extent for each symbol, and each operand's shape. */
    int64_t extents[PWJ_MAX_SYMBOLS];
    int64_t resized[PWJ_MAX_OPERANDS][PWJ_MAX_SHAPE_RANK];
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
    return pwj_preview_plan(
        &p->sample, &p->to,
        (pwj_step_visitor){.visit = copy_key, .user = layout, .is_simplest = true});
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
    const pwj_sweeps *sweeps = p->signature->sweeps;
    const pwj_sweep *sweep = sweeps ? &sweeps->items[layout.sweep] : NULL;
    pwj_layout_key general;
    pwj_layout_key_generalize(&layout, sweep, positions, &general);
    PWJ_TRY(store(p, &general));
    memset(layout.accesses + layout.operand_count - positions, PWJ_ACCESS_UNIT, positions);
    pwj_layout_key_generalize(&layout, sweep, positions, &general);
    return store(p, &general);
}

/* ---- Kernels that reduce --------------------------------------------------------------------- */

/* Stores the general code of a step for every layout, and not only for the one that was planned. */
static pwj_status store_general_step(void *user, const pwj_signature *signature,
                                     const pwj_step *step) {
    precompilation *p = user;
    pwj_layout_key layout = step->loops.layout;
    const uint32_t positions = pwj_step_space(step)->position_count;
    memset(layout.accesses + layout.operand_count - positions, PWJ_ACCESS_STRIDED, positions);
    p->signature = signature;
    PWJ_TRY(store_general_keys(p, layout, positions));
    if (layout.reduction.lanes)
        layout.reduction.lanes ^= PWJ_LANES_ALONG_ROWS ^ PWJ_LANES_ACROSS_ROWS;
    return store_general_keys(p, layout, positions);
}

static pwj_view resized(precompilation *p, pwj_view view, size_t operand) {
    if (view.dtype == PWJ_NO_DTYPE)
        return view;
    const pwj_call_shapes *given = &p->given.checked.shapes;
    int64_t *shape = p->resized[operand];
    for (int32_t d = 0; d < view.rank; d++) {
        shape[d] = view.shape[d];
        for (int32_t symbol = 0; symbol < given->symbol_count; symbol++)
            if (view.shape[d] == given->extents[symbol])
                shape[d] = p->extents[symbol];
    }
    view.shape = shape;
    view.strides = NULL;
    return view;
}

/* Stores code for the given operands, row-major and with the sample's extents. */
static pwj_status store_shape_class(precompilation *p, unsigned keys, bool is_given) {
    const pwj_request *given = &p->given.request;
    for (size_t i = 0; i < given->input_count; i++)
        p->inputs[i] = resized(p, given->inputs[i], i);
    for (size_t i = 0; i < given->output_count; i++)
        p->outputs[i] = resized(p, given->outputs[i], given->input_count + i);
    const pwj_status status = pwj_preview_check(
        &p->sample,
        &(pwj_request){
            given->kernel, p->inputs, given->input_count, p->outputs, given->output_count, {0}});
    /* A class that the kernel refuses, such as the maximum of nothing, needs no code. */
    if (status != PWJ_OK)
        return is_given || status == PWJ_ERROR_MEMORY || status == PWJ_ERROR_INTERRUPTED ? status
                                                                                         : PWJ_OK;
    if (p->sample.checked.operands.element_count == 0)
        return PWJ_OK;
    if (keys & PWJ_KEYS_COMMON)
        PWJ_TRY(pwj_preview_plan(&p->sample, &p->to,
                                 (pwj_step_visitor){.visit = store_step, .user = p}));
    const pwj_step_visitor general = {.visit = store_general_step, .user = p, .is_simplest = true};
    return keys & PWJ_KEYS_GENERAL ? pwj_preview_plan(&p->sample, &p->to, general) : PWJ_OK;
}

/* Code belongs to one shape class, and other sizes fall into other classes when an extent is 0, 1
 * or equal to another. This visits the classes in which up to `changes` of the symbols from
 * `symbol` on do so. For (a, b) they are (a, b), (b, b), (1, b), (0, b), (a, 1), and so on. */
static pwj_status store_shape_classes(precompilation *p, unsigned keys, int32_t symbol,
                                      int32_t changes) {
    const pwj_call_shapes *given = &p->given.checked.shapes;
    if (symbol == given->symbol_count)
        return store_shape_class(
            p, keys, memcmp(p->extents, given->extents, (size_t)symbol * sizeof(int64_t)) == 0);
    p->extents[symbol] = given->extents[symbol];
    PWJ_TRY(store_shape_classes(p, keys, symbol + 1, changes));
    for (int32_t other = -PWJ_FIRST_SYMBOL; changes && other < symbol; other++) {
        if (other >= 0 && p->extents[other] != given->extents[other])
            continue;
        p->extents[symbol] = pwj_extent_of(given, (uint8_t)(PWJ_FIRST_SYMBOL + other));
        PWJ_TRY(store_shape_classes(p, keys, symbol + 1, changes - 1));
    }
    return PWJ_OK;
}

/* Four symbols make 151 classes, and five would make 674. */
static int32_t count_changes(const precompilation *p, unsigned keys) {
    enum { MOST_SYMBOLS = 4 };
    if (!(keys & PWJ_KEYS_COMMON))
        return 0;
    return p->given.checked.shapes.symbol_count <= MOST_SYMBOLS ? MOST_SYMBOLS : 1;
}

/* ---- Any kernel ------------------------------------------------------------------------------ */

static pwj_status store_keys(precompilation *p, unsigned keys) {
    const bool has_elements = p->given.checked.operands.element_count > 0;
    if (keys & PWJ_KEYS_OWN && has_elements)
        PWJ_TRY(pwj_preview_plan(&p->given, &p->to,
                                 (pwj_step_visitor){.visit = store_step, .user = p}));
    /* Rows are split to suit a count of processors. A machine with another count falls back on
     * whole rows, and a call whose hoists have no code on its direct step. */
    if (keys & PWJ_KEYS_OWN && has_elements)
        PWJ_TRY(pwj_preview_plan(
            &p->given, &p->to,
            (pwj_step_visitor){.visit = store_step, .user = p, .is_simplest = true}));
    p->signature = p->given.checked.signature;
    if (p->signature->sweeps)
        return store_shape_classes(p, keys, 0, count_changes(p, keys));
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
