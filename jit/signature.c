#include "jit/signature.h"

#include "base/log.h"
#include "base/memory.h"
#include "jit/slow_path.h"
#include "jit/variant.h"

#include <string.h>

static pwj_category category_of(pwj_form form) {
    if (form.flags & PWJ_VIEW_WEAK)
        return PWJ_CATEGORY_WEAK;
    return form.flags & PWJ_FORM_ZERO_DIM ? PWJ_CATEGORY_ZERO_DIM : PWJ_CATEGORY_TENSOR;
}

pwj_status pwj_type_for_forms(pwj_arena *arena, const pwj_source *source,
                              const pwj_form *input_forms, pwj_typed_kernel **typed) {
    pwj_type types[PWJ_MAX_OPERANDS];
    for (uint32_t i = 0; i < source->input_count; i++)
        types[i] = (pwj_type){input_forms[i].dtype, category_of(input_forms[i])};
    return pwj_type_kernel(arena, source, types, typed);
}

typedef struct request {
    const pwj_kernel *kernel;
    const pwj_form *input_forms;
} request;

static pwj_status make_typing(void *user, pwj_buffer *bytes) {
    const request *r = user;
    const pwj_host *host = &r->kernel->context->host;
    pwj_log(&host->log, PWJ_LOG_DEBUG, "typing %s", r->kernel->source->name);
    pwj_arena arena = {.allocator = &host->allocator};
    pwj_typed_kernel *typed;
    const pwj_status status = pwj_type_for_forms(&arena, r->kernel->source, r->input_forms, &typed);
    if (status == PWJ_OK) {
        pwj_typing typing = {.output_count = typed->output_count,
                             .position_count = typed->position_count,
                             .least_rank = typed->least_rank};
        for (uint32_t i = 0; i < typed->output_count; i++)
            typing.outputs[i] = (uint8_t)typed->outputs[i];
        memcpy(typing.positions, typed->positions, typed->position_count);
        pwj_buffer_append(bytes, &typing, sizeof typing);
    }
    pwj_arena_destroy(&arena);
    return status;
}

static pwj_status fetch_typing(const pwj_kernel *kernel, const pwj_form *input_forms,
                               pwj_typing *typing) {
    request r = {kernel, input_forms};
    pwj_buffer bytes = {.allocator = &kernel->context->host.allocator};
    pwj_origin origin;
    const pwj_status status =
        pwj_cache_get(kernel->context->cache, pwj_kernel_digest(kernel, "typing", input_forms),
                      (pwj_maker){make_typing, &r}, &bytes, &origin);
    if (status == PWJ_OK)
        memcpy(typing, bytes.bytes, sizeof *typing);
    pwj_buffer_destroy(&bytes);
    return status;
}

pwj_status pwj_signature_add(pwj_kernel *kernel, const pwj_form *input_forms, pwj_key key,
                             pwj_signature **signature) {
    pwj_signature *made = pwj_allocate_zeroed(&kernel->context->host.allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    void *published = made;
    pwj_slow_path path;
    pwj_slow_path_enter(&path);
    pwj_status status = fetch_typing(kernel, input_forms, &made->typing);
    if (status == PWJ_OK)
        status = pwj_kernel_publish(kernel, &kernel->signatures, key, &published);
    pwj_slow_path_leave(&path);
    *signature = published;
    if (status != PWJ_OK || published != made)
        pwj_signature_destroy(kernel->context, made);
    return status;
}

void pwj_signature_destroy(void *context, void *signature) {
    const pwj_allocator *allocator = &((pwj_context *)context)->host.allocator;
    pwj_table_destroy(&((pwj_signature *)signature)->variants, allocator, pwj_variant_destroy,
                      context);
    pwj_release(allocator, signature);
}
