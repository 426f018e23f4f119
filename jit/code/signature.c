#include "jit/code/signature.h"

#include "base/memory.h"
#include "jit/code/compilation.h"
#include "jit/code/eviction.h"
#include "jit/compile_guard.h"

#include <string.h>

typedef struct request {
    const pwj_typing_key *typing;
    pwj_key key;
    pwj_signature **signature;
} request;

static pwj_status describe(pwj_compilation *compilation, pwj_buffer *bytes) {
    const pwj_typed_kernel *typed = compilation->typed;
    pwj_typing typing = {.needs_shapes = typed->needs_shapes};
    if (!typed->needs_shapes) {
        typing.output_count = typed->output_count;
        typing.position_count = typed->position_count;
        typing.least_rank = typed->least_rank;
        typing.reduced_extents = typed->reduced_extents;
        memcpy(typing.positions, typed->positions, typed->position_count);
    }
    for (uint32_t i = 0; i < typing.output_count; i++) {
        const pwj_ref *results = typed->graph->results;
        typing.outputs[i] = (uint8_t)typed->outputs[i];
        while (results[typing.originals[i]] != results[i] ||
               typed->output_shapes[typing.originals[i]] != typed->output_shapes[i])
            typing.originals[i]++;
    }
    if (!typed->needs_shapes && !typed->shape_class)
        PWJ_TRY(
            pwj_find_hoists(&compilation->arena, typed, compilation->input_types, typing.hoists));
    pwj_buffer_append(bytes, &typing, sizeof typing);
    return typed->shape_class
               ? pwj_find_sweeps(&compilation->arena, typed, compilation->input_types, bytes)
               : PWJ_OK;
}

/* The cache holds a pwj_typing, and after it any sweeps. */
static pwj_status make_typing(void *user, pwj_buffer *bytes) {
    const request *r = user;
    pwj_compilation *compilation;
    pwj_status status = pwj_compilation_open(r->typing, &compilation);
    if (status == PWJ_OK)
        status = describe(compilation, bytes);
    if (status == PWJ_OK)
        pwj_compilation_keep(r->typing->kernel->context, compilation);
    else
        pwj_compilation_destroy(compilation);
    return status;
}

static pwj_status publish(const request *r, const pwj_buffer *bytes) {
    pwj_kernel *kernel = r->typing->kernel;
    const uint32_t input_count = kernel->source->input_count;
    const size_t sweeps_size = bytes->size - sizeof(pwj_typing);
    const size_t shapes_size = r->typing->shape_class ? sizeof(pwj_shape_class) : 0;
    pwj_signature *made =
        pwj_allocate_zeroed(bytes->allocator, sizeof *made + shapes_size + sweeps_size);
    if (!made)
        return PWJ_ERROR_MEMORY;
    memcpy(made->input_types, r->typing->input_types, input_count * sizeof(pwj_operand_type));
    memcpy(&made->typing, bytes->bytes, sizeof made->typing);
    if (shapes_size) {
        made->shape_class =
            memcpy(made + 1, r->typing->shape_class, pwj_shape_class_size(input_count));
        made->sweeps = memcpy((char *)(made + 1) + shapes_size, bytes->bytes + sizeof made->typing,
                              sweeps_size);
    }
    void *published = made;
    const pwj_status status = pwj_kernel_publish(kernel, &kernel->signatures, r->key, &published);
    *r->signature = published;
    if (status != PWJ_OK || published != made)
        pwj_signature_destroy(kernel->context, made);
    return status;
}

static pwj_status add(void *argument) {
    request *r = argument;
    pwj_context *context = r->typing->kernel->context;
    pwj_buffer bytes = {.allocator = &context->host.allocator};
    pwj_origin origin;
    pwj_status status = pwj_cache_get(context->cache, pwj_typing_digest(r->typing, "typing"),
                                      (pwj_maker){make_typing, r}, &bytes, &origin);
    if (status == PWJ_OK)
        status = publish(r, &bytes);
    pwj_buffer_destroy(&bytes);
    return status;
}

pwj_status pwj_signature_add(const pwj_typing_key *typing, pwj_key key, pwj_signature **signature) {
    return pwj_compile_guard_run(&typing->kernel->context->interrupt, add,
                                 &(request){typing, key, signature});
}

pwj_status pwj_signature_find_shaped(const pwj_typing_key *typing, pwj_signature **signature) {
    const uint32_t input_count = typing->kernel->source->input_count;
    const size_t size = pwj_shape_class_size(input_count);
    uint64_t words[PWJ_MAX_TYPE_WORDS + sizeof(pwj_shape_class) / sizeof(uint64_t) + 1];
    const size_t first = pwj_pack_types(0, typing->input_types, input_count, words);
    const pwj_key key = {words, first + size / sizeof(uint64_t) + 1};
    words[key.count - 1] = 0;
    memcpy(&words[first], typing->shape_class, size);
    *signature = pwj_table_find(&typing->kernel->signatures, key);
    return *signature ? PWJ_OK : pwj_signature_add(typing, key, signature);
}

void pwj_signature_destroy(void *context, void *signature) {
    const pwj_allocator *allocator = &((pwj_context *)context)->host.allocator;
    pwj_table_destroy(&((pwj_signature *)signature)->slots, allocator, pwj_code_slot_destroy,
                      context);
    pwj_release(allocator, signature);
}
