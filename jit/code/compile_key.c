#include "jit/code/compile_key.h"

#include "backends/compilers/background.h"
#include "backends/compilers/build_identity.h"
#include "backends/devices/runner.h"
#include "jit/code/compilation.h"

#include <string.h>

static pwj_typing_key typing_of(const pwj_compile_key *key) {
    return (pwj_typing_key){key->kernel, key->signature->input_types, key->signature->shape_class,
                            NULL};
}

pwj_digest pwj_compile_key_digest(const pwj_compile_key *key) {
    const char *wanted = pwj_backend_name(key->backend);
    if (key->is_precompiled)
        wanted = key->device ? "precompiled and linked" : "precompiled";
    const pwj_typing_key typing = typing_of(key);
    pwj_digest digest = pwj_typing_digest(&typing, wanted);
    if (!key->is_precompiled)
        digest = pwj_digest_add(digest, pwj_module_identity, strlen(pwj_module_identity));
    if (key->device)
        digest = pwj_digest_add(digest, &key->device->identity, sizeof(pwj_digest));
    digest = pwj_digest_add(digest, key->output_types,
                            key->signature->typing.output_count * sizeof(pwj_operand_type));
    digest = pwj_digest_add(digest, key->layout, pwj_layout_key_size(key->layout));
    return pwj_digest_add(digest, key->target, sizeof(pwj_target));
}

enum { MOST_AT_ONCE = 4 };

typedef struct products {
    pwj_compilation *compilation;
    pwj_background_compile *early[MOST_AT_ONCE]; /* by program */
    pwj_buffer object;
    pwj_buffer image;
} products;

static pwj_compile_request request_for(const products *c, const pwj_compile_key *key,
                                       uint32_t number, pwj_layout_key *layout) {
    return (pwj_compile_request){
        pwj_compilation_program(c->compilation, number, key->layout, layout), layout, key->target,
        PWJ_FORMAT_OBJECT, false};
}

/* Leaves the image of one program in `c->image`. With no compiler, it is the interpreter's. */
static pwj_status make_image(products *c, const pwj_compile_key *key, const pwj_compiler *compiler,
                             uint32_t number) {
    pwj_layout_key layout;
    const pwj_compile_request request = request_for(c, key, number, &layout);
    pwj_background_compile *early = number < MOST_AT_ONCE ? c->early[number] : NULL;
    c->object.size = c->image.size = 0;
    if (early) {
        c->early[number] = NULL;
        PWJ_TRY(pwj_background_finish(early, NULL, &c->object));
    } else if (compiler) {
        PWJ_TRY(pwj_compile(compiler, &request, &c->object));
    }
    PWJ_TRY(pwj_buffer_status(&c->object));
    const pwj_runner *runner = compiler ? pwj_runner_for(key->target) : &pwj_interpreter_runner;
    PWJ_TRY(runner->link(key->device, &request, &c->object, &c->image));
    return pwj_buffer_status(&c->image);
}

/* The interpreter has every primitive, and takes the program as it is. */
static pwj_status compile(products *c, const pwj_compile_key *key, pwj_buffer *bytes) {
    const bool is_interpreted = key->backend == PWJ_BACKEND_INTERPRETER;
    const pwj_compiler *compiler = NULL;
    if (!is_interpreted)
        PWJ_TRY(pwj_compiler_open(pwj_backend_name(key->backend), &compiler));
    const pwj_typing_key typing = typing_of(key);
    PWJ_TRY(pwj_compilation_open(&typing, &c->compilation));
    PWJ_TRY(pwj_compilation_lower(c->compilation, key->output_types, key->layout,
                                  is_interpreted ? NULL : key->target,
                                  key->device ? &key->device->traits : NULL, compiler));
    const pwj_lowered *lowered = &c->compilation->lowered;
    const size_t prologue_size = pwj_prologue_size(lowered->prologue);
    pwj_buffer_append(bytes, lowered->prologue, prologue_size);
    pwj_buffer_append(bytes, &(uint64_t){0}, pwj_image_offset(lowered->prologue) - prologue_size);

    const pwj_phases *phases = &lowered->phases;
    if (phases->list.count)
        pwj_phases_start_image(lowered->program.sweep, phases, is_interpreted, bytes);
    for (uint32_t i = 1; compiler && i < phases->list.count && i < MOST_AT_ONCE; i++) {
        pwj_layout_key layout;
        pwj_compile_request request = request_for(c, key, i, &layout);
        request.is_early = true;
        c->early[i] = pwj_compile_early(compiler, &request);
    }
    for (uint32_t i = 0; i < pwj_compilation_count_programs(c->compilation); i++) {
        PWJ_TRY(make_image(c, key, compiler, i));
        if (phases->list.count)
            pwj_phases_add_image(&phases->list.items[i], &c->image, bytes);
        else
            pwj_buffer_append(bytes, c->image.bytes, c->image.size);
    }
    return PWJ_OK;
}

pwj_status pwj_compile_entry(void *key, pwj_buffer *bytes) {
    products c = {.object = {.allocator = bytes->allocator},
                  .image = {.allocator = bytes->allocator}};
    const pwj_status status = compile(&c, key, bytes);
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        pwj_background_drop(c.early[i]);
    pwj_buffer_destroy(&c.image);
    pwj_buffer_destroy(&c.object);
    pwj_compilation_destroy(c.compilation);
    return status;
}
