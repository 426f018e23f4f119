#include "jit/kernel.h"

#include "backends/compilers/build_identity.h"
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/code/compilation.h"
#include "jit/code/signature.h"
#include "jit/compile_guard.h"

#include <string.h>

/* Returns a kernel that has no source yet, or NULL if there is no memory. */
static pwj_kernel *begin(pwj_context *context, pwj_backend backend) {
    pwj_kernel *made = pwj_allocate(&context->host.allocator, sizeof *made);
    if (made)
        *made = (pwj_kernel){.context = context,
                             .backend = backend,
                             .mutex = PTHREAD_MUTEX_INITIALIZER,
                             .arena = {.allocator = &context->host.allocator}};
    return made;
}

/* Hands the kernel over, unless making its source has failed. */
static pwj_status conclude(pwj_kernel *made, pwj_status status, pwj_kernel **kernel) {
    if (status == PWJ_OK)
        *kernel = made;
    else
        pwj_kernel_destroy(made);
    return status;
}

typedef struct reading {
    pwj_kernel *kernel;
    const char *text;
    size_t length;
    const pwj_kernel_options *options;
} reading;

/* The text chooses the backend if the caller has not. */
static pwj_status read_text(void *argument) {
    const reading *r = argument;
    pwj_kernel *kernel = r->kernel;
    const pwj_kernel_options *options = r->options;
    pwj_arena_destroy(&kernel->arena); /* an interrupted attempt may have used it */
    PWJ_TRY(pwj_source_parse(&kernel->arena, r->text, r->length, options, &kernel->source));
    return pwj_backend_find(options->backend ? options->backend : kernel->source->backend,
                            &kernel->backend);
}

pwj_status pwj_kernel_create(pwj_context *context, const char *text, size_t length,
                             const pwj_kernel_options *options, pwj_kernel **kernel) {
    PWJ_REQUIRE(kernel);
    *kernel = NULL;
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(text);
    pwj_kernel_options whole;
    PWJ_TRY(pwj_sized_read("pwj_kernel_options", options, &whole, sizeof whole));

    pwj_kernel *made = begin(context, PWJ_BACKEND_AUTOMATIC);
    if (!made)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = pwj_compile_guard_run(&context->interrupt, read_text,
                                                    &(reading){made, text, length, &whole});
    return conclude(made, status, kernel);
}

pwj_status pwj_kernel_gradient(pwj_kernel *kernel, const size_t *wanted, size_t wanted_count,
                               const size_t *given, size_t given_count, pwj_kernel **gradient) {
    PWJ_REQUIRE(gradient);
    *gradient = NULL;
    PWJ_REQUIRE(kernel);
    pwj_kernel *made = begin(kernel->context, kernel->backend);
    if (!made)
        return PWJ_ERROR_MEMORY;
    const pwj_status status = pwj_source_derive(&made->arena, kernel->source, wanted, wanted_count,
                                                given, given_count, &made->source);
    return conclude(made, status, gradient);
}

void pwj_kernel_destroy(pwj_kernel *kernel) {
    if (!kernel)
        return;
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    pwj_compilation_keep(kernel->context, NULL); /* it may be this kernel's */
    pwj_table_destroy(&kernel->signatures, allocator, pwj_signature_destroy, kernel->context);
    pwj_compile_guard_leave(&guard);
    pwj_arena_destroy(&kernel->arena);
    pthread_mutex_destroy(&kernel->mutex);
    pwj_release(allocator, kernel);
}

size_t pwj_kernel_input_count(const pwj_kernel *kernel) {
    return kernel ? kernel->source->input_count : 0;
}

const char *pwj_kernel_input_name(const pwj_kernel *kernel, size_t input) {
    return input < pwj_kernel_input_count(kernel) ? kernel->source->inputs[input].name : NULL;
}

bool pwj_kernel_input_has_default(const pwj_kernel *kernel, size_t input) {
    return input < pwj_kernel_input_count(kernel) && kernel->source->inputs[input].has_default;
}

pwj_status pwj_kernel_publish(pwj_kernel *kernel, pwj_table *table, pwj_key key, void **value) {
    pwj_status status = PWJ_OK;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    pthread_mutex_lock(&kernel->mutex);
    void *earlier = pwj_table_find(table, key);
    if (earlier)
        *value = earlier;
    else
        status = pwj_table_add(table, &kernel->context->host.allocator, key, *value);
    pthread_mutex_unlock(&kernel->mutex);
    pwj_compile_guard_leave(&guard);
    return status;
}

pwj_digest pwj_typing_digest(const pwj_typing_key *typing, const char *wanted) {
    const pwj_source *source = typing->kernel->source;
    pwj_digest key = pwj_digest_add(source->digest, pwj_build_identity, strlen(pwj_build_identity));
    key = pwj_digest_add(key, wanted, strlen(wanted));
    if (typing->shape_class)
        key = pwj_digest_add(key, typing->shape_class, pwj_shape_class_size(source->input_count));
    return pwj_digest_add(key, typing->input_types, source->input_count * sizeof(pwj_operand_type));
}

pwj_status pwj_list_functions(pwj_context *context,
                              void (*visit)(void *user, const pwj_function_info *info),
                              void *user) {
    PWJ_REQUIRE(context);
    PWJ_REQUIRE(visit);
    return pwj_source_list_functions(&context->host.allocator, visit, user);
}
