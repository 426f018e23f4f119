#include "jit/code/compilation.h"

#include "base/log.h"
#include "base/memory.h"
#include "lowering/traits.h"

#include <string.h>

static pwj_category category_of(pwj_form form) {
    if (form.flags & PWJ_VIEW_WEAK)
        return PWJ_CATEGORY_WEAK;
    return form.flags & PWJ_FORM_ZERO_DIM ? PWJ_CATEGORY_ZERO_DIM : PWJ_CATEGORY_TENSOR;
}

static pwj_status type_kernel(pwj_workspace *workspace) {
    const pwj_source *source = workspace->kernel->source;
    const pwj_form *forms = workspace->input_forms;
    pwj_log(&workspace->kernel->context->host.log, PWJ_LOG_DEBUG, "typing %s", source->name);
    pwj_type types[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < source->input_count; i++)
        types[i] = (pwj_type){forms[i].dtype, category_of(forms[i])};
    return pwj_type_kernel(&workspace->arena, source, types, &workspace->typed);
}

pwj_status pwj_workspace_open(const pwj_kernel *kernel, const pwj_form *input_forms,
                              pwj_workspace **workspace) {
    const size_t forms_size = kernel->source->input_count * sizeof *input_forms;
    pwj_workspace *kept = *workspace = atomic_exchange(&kernel->context->workspace, NULL);
    if (kept && kept->kernel == kernel && memcmp(kept->input_forms, input_forms, forms_size) == 0)
        return PWJ_OK;
    pwj_workspace_destroy(kept);

    const pwj_allocator *allocator = &kernel->context->host.allocator;
    pwj_workspace *made = *workspace = pwj_allocate(allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    *made = (pwj_workspace){.kernel = kernel, .arena = {.allocator = allocator}};
    memcpy(made->input_forms, input_forms, forms_size);
    return type_kernel(made);
}

pwj_status pwj_workspace_lower(pwj_workspace *workspace, const pwj_form *output_forms,
                               const pwj_target *target, const pwj_device_traits *device,
                               const pwj_compiler *compiler) {
    pwj_capabilities capabilities = {0};
    if (target)
        pwj_target_capabilities(target, &capabilities);
    if (device)
        pwj_traits_restrict(device, &capabilities);
    if (compiler)
        pwj_compiler_restrict(compiler, &capabilities);
    return pwj_lower(&workspace->arena, workspace->typed, workspace->input_forms, output_forms,
                     &capabilities, &workspace->lowered);
}

void pwj_workspace_keep(pwj_context *context, pwj_workspace *workspace) {
    pwj_workspace_destroy(atomic_exchange(&context->workspace, workspace));
}

/* Does not look at the kernel, which another thread may have destroyed by now. */
void pwj_workspace_destroy(pwj_workspace *workspace) {
    if (!workspace)
        return;
    const pwj_allocator *allocator = workspace->arena.allocator;
    pwj_arena_destroy(&workspace->arena);
    pwj_release(allocator, workspace);
}
