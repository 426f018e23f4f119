#include "jit/code/compile_key.h"

#include "backends/compilers/build_identity.h"
#include "backends/devices/runner.h"
#include "jit/code/compilation.h"

#include <string.h>

pwj_digest pwj_recipe_key(const pwj_recipe *recipe) {
    const char *wanted = pwj_backend_name(recipe->backend);
    if (recipe->is_precompiled)
        wanted = recipe->device ? "precompiled and linked" : "precompiled";
    pwj_digest key = pwj_kernel_digest(recipe->kernel, wanted, recipe->signature->input_forms);
    if (!recipe->is_precompiled)
        key = pwj_digest_add(key, pwj_module_identity, strlen(pwj_module_identity));
    if (recipe->device)
        key = pwj_digest_add(key, &recipe->device->identity, sizeof(pwj_digest));
    key = pwj_digest_add(key, recipe->output_forms, recipe->signature->typing.output_count * sizeof(pwj_form));
    key = pwj_digest_add(key, recipe->layout, pwj_layout_key_size(recipe->layout));
    return pwj_digest_add(key, recipe->target, sizeof(pwj_target));
}

typedef struct compilation {
    pwj_workspace *workspace;
    pwj_buffer object;
    pwj_buffer image;
} compilation;

/* The interpreter has every primitive, and takes the program as it is. */
static pwj_status compile(compilation *c, const pwj_recipe *recipe, pwj_buffer *bytes) {
    const bool is_interpreted = recipe->backend == PWJ_BACKEND_INTERPRETER;
    const pwj_compiler *compiler = NULL;
    if (!is_interpreted)
        PWJ_TRY(pwj_compiler_open(pwj_backend_name(recipe->backend), &compiler));
    PWJ_TRY(pwj_workspace_open(recipe->kernel, recipe->signature->input_forms, &c->workspace));
    PWJ_TRY(pwj_workspace_lower(c->workspace, recipe->output_forms,
                                is_interpreted ? NULL : recipe->target,
                                recipe->device ? &recipe->device->traits : NULL, compiler));
    const pwj_lowered *lowered = &c->workspace->lowered;
    const pwj_compile_request request = {&lowered->program, recipe->layout, recipe->target,
                                         PWJ_FORMAT_OBJECT};
    if (compiler)
        PWJ_TRY(pwj_compile(compiler, &request, &c->object));
    PWJ_TRY(pwj_buffer_status(&c->object));
    const pwj_runner *runner = compiler ? pwj_runner_for(recipe->target) : &pwj_interpreter_runner;
    PWJ_TRY(runner->link(recipe->device, &request, &c->object, &c->image));
    PWJ_TRY(pwj_buffer_status(&c->image));

    const size_t prologue_size = pwj_prologue_size(lowered->prologue);
    pwj_buffer_append(bytes, lowered->prologue, prologue_size);
    pwj_buffer_append(bytes, &(uint64_t){0}, pwj_image_offset(lowered->prologue) - prologue_size);
    pwj_buffer_append(bytes, c->image.bytes, c->image.size);
    return PWJ_OK;
}

pwj_status pwj_recipe_make(void *recipe, pwj_buffer *bytes) {
    compilation c = {.object = {.allocator = bytes->allocator},
                     .image = {.allocator = bytes->allocator}};
    const pwj_status status = compile(&c, recipe, bytes);
    pwj_buffer_destroy(&c.image);
    pwj_buffer_destroy(&c.object);
    pwj_workspace_destroy(c.workspace);
    return status;
}
