#include "jit/code/signature.h"

#include "base/memory.h"
#include "jit/code/compilation.h"
#include "jit/code/eviction.h"
#include "jit/compile_guard.h"

#include <string.h>

typedef struct request {
    pwj_kernel *kernel;
    const pwj_operand_type *input_types;
    pwj_key key;
    pwj_signature **signature;
} request;

static pwj_status make_typing(void *user, pwj_buffer *bytes) {
    const request *r = user;
    pwj_compilation *compilation;
    const pwj_status status = pwj_compilation_open(r->kernel, r->input_types, &compilation);
    if (status != PWJ_OK) {
        pwj_compilation_destroy(compilation);
        return status;
    }
    const pwj_typed_kernel *typed = compilation->typed;
    pwj_typing typing = {.output_count = typed->output_count,
                         .position_count = typed->position_count,
                         .least_rank = typed->least_rank};
    const pwj_ref *results = typed->graph->results;
    for (uint32_t i = 0; i < typed->output_count; i++) {
        typing.outputs[i] = (uint8_t)typed->outputs[i];
        while (results[typing.originals[i]] != results[i])
            typing.originals[i]++;
    }
    memcpy(typing.positions, typed->positions, typed->position_count);
    pwj_buffer_append(bytes, &typing, sizeof typing);
    pwj_compilation_keep(r->kernel->context, compilation);
    return PWJ_OK;
}

static pwj_status fetch_typing(request *r, pwj_typing *typing) {
    const pwj_kernel *kernel = r->kernel;
    pwj_buffer bytes = {.allocator = &kernel->context->host.allocator};
    pwj_origin origin;
    const pwj_status status =
        pwj_cache_get(kernel->context->cache, pwj_kernel_digest(kernel, "typing", r->input_types),
                      (pwj_maker){make_typing, r}, &bytes, &origin);
    if (status == PWJ_OK)
        memcpy(typing, bytes.bytes, sizeof *typing);
    pwj_buffer_destroy(&bytes);
    return status;
}

static pwj_status add(void *argument) {
    request *r = argument;
    pwj_kernel *kernel = r->kernel;
    pwj_signature *made = pwj_allocate_zeroed(&kernel->context->host.allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    void *published = made;
    memcpy(made->input_types, r->input_types,
           kernel->source->input_count * sizeof(pwj_operand_type));
    pwj_status status = fetch_typing(r, &made->typing);
    if (status == PWJ_OK)
        status = pwj_kernel_publish(kernel, &kernel->signatures, r->key, &published);
    *r->signature = published;
    if (status != PWJ_OK || published != made)
        pwj_signature_destroy(kernel->context, made);
    return status;
}

pwj_status pwj_signature_add(pwj_kernel *kernel, const pwj_operand_type *input_types, pwj_key key,
                             pwj_signature **signature) {
    return pwj_compile_guard_run(&kernel->context->interrupt, add,
                                 &(request){kernel, input_types, key, signature});
}

void pwj_signature_destroy(void *context, void *signature) {
    const pwj_allocator *allocator = &((pwj_context *)context)->host.allocator;
    pwj_table_destroy(&((pwj_signature *)signature)->slots, allocator, pwj_code_slot_destroy,
                      context);
    pwj_release(allocator, signature);
}
