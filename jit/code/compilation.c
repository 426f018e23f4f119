#include "jit/code/compilation.h"

#include "backends/devices/runner.h"
#include "base/log.h"
#include "base/memory.h"
#include "lowering/plan/vector/planes.h"
#include "lowering/plan/vector/tiles.h"
#include "lowering/traits.h"

#include <string.h>

static pwj_category category_of(pwj_operand_type type, pwj_promotion promotion) {
    if (type.flags & PWJ_VIEW_WEAK)
        return PWJ_CATEGORY_WEAK;
    if (type.flags & PWJ_VIEW_WEAK_TYPE && promotion == PWJ_PROMOTION_JAX)
        return PWJ_CATEGORY_WEAK_ARRAY;
    return type.flags & PWJ_OPERAND_ZERO_DIM ? PWJ_CATEGORY_ZERO_DIM : PWJ_CATEGORY_TENSOR;
}

static pwj_status type_kernel(pwj_compilation *compilation, const pwj_typing_key *key) {
    const pwj_source *source = compilation->kernel->source;
    const pwj_operand_type *given = compilation->input_types;
    pwj_log(&compilation->kernel->context->host.log, PWJ_LOG_DEBUG, "typing %s", source->name);
    pwj_type types[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < source->input_count; i++)
        types[i] = (pwj_type){given[i].dtype, category_of(given[i], source->semantics.promotion)};
    pwj_typing_request request = {source, types, NULL, key->extents};
    if (key->shape_class)
        request.shape_class = memcpy(&compilation->shape_class, key->shape_class,
                                     pwj_shape_class_size(source->input_count));
    return pwj_type_kernel(&compilation->arena, &request, &compilation->typed);
}

/* Typing does not depend on the planner's choices, so a compilation can change its own. */
static bool adapt(pwj_compilation *kept, const pwj_typing_key *key) {
    const uint32_t count = key->kernel->source->input_count;
    if (kept->kernel != key->kernel || !kept->typed->shape_class != !key->shape_class ||
        memcmp(kept->input_types, key->input_types, count * sizeof(pwj_operand_type)) != 0)
        return false;
    if (!key->shape_class)
        return true;
    kept->shape_class.choices = key->shape_class->choices;
    return memcmp(&kept->shape_class, key->shape_class, pwj_shape_class_size(count)) == 0;
}

pwj_status pwj_compilation_open(const pwj_typing_key *typing, pwj_compilation **compilation) {
    const pwj_kernel *kernel = typing->kernel;
    pwj_compilation *kept = *compilation = atomic_exchange(&kernel->context->compilation, NULL);
    if (kept && adapt(kept, typing))
        return PWJ_OK;
    pwj_compilation_destroy(kept);

    const pwj_allocator *allocator = &kernel->context->host.allocator;
    pwj_compilation *made = *compilation = pwj_allocate(allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    *made = (pwj_compilation){.kernel = kernel, .arena = {.allocator = allocator}};
    memcpy(made->input_types, typing->input_types,
           kernel->source->input_count * sizeof(pwj_operand_type));
    return type_kernel(made, typing);
}

pwj_status pwj_compilation_lower(pwj_compilation *compilation, const pwj_operand_type *output_types,
                                 const pwj_layout_key *layout, const pwj_target *target,
                                 const pwj_device_traits *device, const pwj_compiler *compiler) {
    pwj_capabilities capabilities = {0};
    if (target)
        pwj_target_capabilities(target, &capabilities);
    if (device)
        pwj_traits_restrict(device, &capabilities);
    if (compiler)
        pwj_compiler_restrict(compiler, &capabilities);
    pwj_sweep_choice choice = {0};
    if (layout)
        choice = (pwj_sweep_choice){layout->sweep,
                                    pwj_runs_in_phases(layout),
                                    {layout->reduction.flags & PWJ_REDUCTION_SAVES,
                                     layout->reduction.flags & PWJ_REDUCTION_ROW_PHASES},
                                    target ? (uint8_t)pwj_plane_count(layout) : 0,
                                    pwj_repeated_in_planes(layout),
                                    pwj_stepped_in_planes(layout)};
    return pwj_lower_sweep(&compilation->arena, compilation->typed, compilation->input_types,
                           output_types, &capabilities, choice, &compilation->lowered);
}

uint32_t pwj_compilation_count_programs(const pwj_compilation *compilation) {
    const uint32_t phases = compilation->lowered.phases.list.count;
    return phases ? phases : 1;
}

const pwj_program *pwj_compilation_program(const pwj_compilation *compilation, uint32_t number,
                                           const pwj_layout_key *whole, pwj_layout_key *own) {
    const pwj_lowered *lowered = &compilation->lowered;
    if (!lowered->phases.list.count) {
        memcpy(own, whole, pwj_layout_key_size(whole));
        if (pwj_plane_count(whole))
            pwj_planes_layout(whole, lowered->program.output_count, lowered->program.planes, own);
        return &lowered->program;
    }
    const pwj_phase *phase = &lowered->phases.list.items[number];
    pwj_phase_layout(lowered->program.sweep, &lowered->phases.temporaries, &phase->operands, whole,
                     NULL, own, NULL);
    return &phase->program;
}

void pwj_compilation_keep(pwj_context *context, pwj_compilation *compilation) {
    pwj_compilation_destroy(atomic_exchange(&context->compilation, compilation));
}

/* Does not look at the kernel, which another thread may have destroyed by now. */
void pwj_compilation_destroy(pwj_compilation *compilation) {
    if (!compilation)
        return;
    const pwj_allocator *allocator = compilation->arena.allocator;
    pwj_arena_destroy(&compilation->arena);
    pwj_release(allocator, compilation);
}
