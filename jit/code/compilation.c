#include "jit/code/compilation.h"

#include "base/log.h"
#include "base/memory.h"
#include "lowering/traits.h"

#include <string.h>

static pwj_category category_of(pwj_operand_type type) {
    if (type.flags & PWJ_VIEW_WEAK)
        return PWJ_CATEGORY_WEAK;
    return type.flags & PWJ_OPERAND_ZERO_DIM ? PWJ_CATEGORY_ZERO_DIM : PWJ_CATEGORY_TENSOR;
}

static pwj_status type_kernel(pwj_compilation *compilation) {
    const pwj_source *source = compilation->kernel->source;
    const pwj_operand_type *given = compilation->input_types;
    pwj_log(&compilation->kernel->context->host.log, PWJ_LOG_DEBUG, "typing %s", source->name);
    pwj_type types[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < source->input_count; i++)
        types[i] = (pwj_type){given[i].dtype, category_of(given[i])};
    return pwj_type_kernel(&compilation->arena, source, types, &compilation->typed);
}

pwj_status pwj_compilation_open(const pwj_kernel *kernel, const pwj_operand_type *input_types,
                                pwj_compilation **compilation) {
    const size_t types_size = kernel->source->input_count * sizeof *input_types;
    pwj_compilation *kept = *compilation = atomic_exchange(&kernel->context->compilation, NULL);
    if (kept && kept->kernel == kernel && memcmp(kept->input_types, input_types, types_size) == 0)
        return PWJ_OK;
    pwj_compilation_destroy(kept);

    const pwj_allocator *allocator = &kernel->context->host.allocator;
    pwj_compilation *made = *compilation = pwj_allocate(allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    *made = (pwj_compilation){.kernel = kernel, .arena = {.allocator = allocator}};
    memcpy(made->input_types, input_types, types_size);
    return type_kernel(made);
}

pwj_status pwj_compilation_lower(pwj_compilation *compilation, const pwj_operand_type *output_types,
                                 const pwj_target *target, const pwj_device_traits *device,
                                 const pwj_compiler *compiler) {
    pwj_capabilities capabilities = {0};
    if (target)
        pwj_target_capabilities(target, &capabilities);
    if (device)
        pwj_traits_restrict(device, &capabilities);
    if (compiler)
        pwj_compiler_restrict(compiler, &capabilities);
    return pwj_lower(&compilation->arena, compilation->typed, compilation->input_types,
                     output_types, &capabilities, &compilation->lowered);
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
