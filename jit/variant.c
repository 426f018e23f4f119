/* The way of a miss. The cache holds a variant as its prologue followed by the device's image, both
 * ready to use, so that a hit there types nothing, lowers nothing and opens no compiler. */
#include "jit/variant.h"

#include "base/log.h"
#include "base/memory.h"
#include "jit/slow_path.h"

#include <string.h>
#include <time.h>

pwj_status pwj_lower_for_survey(pwj_arena *arena, const pwj_survey *survey,
                                const pwj_target *target, pwj_typed_kernel **typed,
                                pwj_lowered *lowered) {
    pwj_capabilities capabilities = {{0}, 0};
    if (target)
        pwj_target_capabilities(target, &capabilities);
    PWJ_TRY(pwj_type_for_forms(arena, survey->source, survey->input_forms, typed));
    return pwj_lower(arena, *typed, survey->input_forms, survey->output_forms, &capabilities,
                     lowered);
}

/* ---- Compiling ------------------------------------------------------------------------------- */

typedef struct compilation {
    const pwj_variant_request *request;
    pwj_arena arena;
    pwj_buffer object;
    pwj_buffer image;
} compilation;

/* Where the image starts in a cached variant. */
static size_t image_offset(const pwj_prologue *prologue) {
    return (pwj_prologue_size(prologue) + 7) & ~(size_t)7;
}

static pwj_status compile_into(compilation *c, pwj_buffer *bytes) {
    pwj_open_device *device = c->request->device;
    pwj_typed_kernel *typed;
    pwj_lowered lowered;
    const pwj_compiler *compiler;
    const pwj_compile_request request = {&lowered.program, c->request->plan, &device->target,
                                         PWJ_FORMAT_OBJECT};
    PWJ_TRY(pwj_lower_for_survey(&c->arena, c->request->survey, &device->target, &typed, &lowered));
    PWJ_TRY(pwj_compiler_open(pwj_kernel_backend_name(c->request->kernel), &compiler));
    PWJ_TRY(pwj_compile(compiler, &request, &c->object));
    PWJ_TRY(pwj_buffer_status(&c->object));
    PWJ_TRY(device->driver->link(device, &request, &c->object, &c->image));
    PWJ_TRY(pwj_buffer_status(&c->image));

    const size_t prologue_size = pwj_prologue_size(lowered.prologue);
    pwj_buffer_append(bytes, lowered.prologue, prologue_size);
    pwj_buffer_append(bytes, &(uint64_t){0}, image_offset(lowered.prologue) - prologue_size);
    pwj_buffer_append(bytes, c->image.bytes, c->image.size);
    return PWJ_OK;
}

static pwj_status compile(void *request, pwj_buffer *bytes) {
    const pwj_allocator *allocator = bytes->allocator;
    compilation c = {
        request, {.allocator = allocator}, {.allocator = allocator}, {.allocator = allocator}};
    const pwj_status status = compile_into(&c, bytes);
    pwj_buffer_destroy(&c.image);
    pwj_buffer_destroy(&c.object);
    pwj_arena_destroy(&c.arena);
    return status;
}

/* ---- Loading --------------------------------------------------------------------------------- */

static pwj_digest cache_key(const pwj_variant_request *request) {
    const pwj_survey *survey = request->survey;
    pwj_digest key = pwj_kernel_digest(request->kernel, pwj_kernel_backend_name(request->kernel),
                                       survey->input_forms);
    key = pwj_digest_add(key, survey->output_forms, survey->output_count * sizeof(pwj_form));
    key = pwj_digest_add(key, request->plan, pwj_plan_size(request->plan));
    return pwj_digest_add(key, &request->device->target, sizeof(pwj_target));
}

static pwj_status load(pwj_variant *variant, const pwj_buffer *bytes) {
    const pwj_prologue *prologue = (const pwj_prologue *)bytes->bytes;
    const size_t offset = image_offset(prologue);
    if (!variant->prologue && !pwj_prologue_is_empty(prologue)) {
        void *copy = pwj_allocate(bytes->allocator, offset);
        if (!copy)
            return PWJ_ERROR_MEMORY;
        variant->prologue = memcpy(copy, prologue, offset);
    }
    pwj_code *code;
    PWJ_TRY(variant->device->driver->load(variant->device, bytes->bytes + offset,
                                          bytes->size - offset, &code));
    variant->code = code;
    return PWJ_OK;
}

static pwj_status fetch_and_load(pwj_variant_request request, pwj_digest key, pwj_variant *variant,
                                 pwj_origin *origin) {
    pwj_context *context = request.kernel->context;
    pwj_buffer bytes = {.allocator = &context->host.allocator};
    pwj_status status =
        pwj_cache_get(context->cache, key, (pwj_maker){compile, &request}, &bytes, origin);
    if (status == PWJ_OK)
        status = load(variant, &bytes);
    pwj_buffer_destroy(&bytes);
    return status;
}

static long microseconds(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static pwj_status make_compiled(const pwj_variant_request *request, pwj_variant *variant,
                                pwj_counter *counter) {
    static const struct {
        pwj_counter counter;
        pwj_log_level level;
        const char *verb;
    } outcomes[] = {
        [PWJ_FROM_MEMORY] = {PWJ_COUNT_MEMORY_HIT, PWJ_LOG_DEBUG, "loaded from memory"},
        [PWJ_FROM_DISK] = {PWJ_COUNT_DISK_HIT, PWJ_LOG_INFO, "loaded from disk"},
        [PWJ_FROM_MAKER] = {PWJ_COUNT_COMPILE, PWJ_LOG_INFO, "compiled"},
    };
    pwj_context *context = request->kernel->context;
    const char *name = request->kernel->source->name;
    const pwj_digest key = cache_key(request);
    const long start = microseconds();
    pwj_origin origin = PWJ_FROM_MAKER;
    variant->device = request->device;
    memcpy(&variant->plan, request->plan, pwj_plan_size(request->plan));
    pwj_status status = fetch_and_load(*request, key, variant, &origin);
    /* An intact image can still be refused: a GPU's driver may be older than the one that made it.
     */
    if (status != PWJ_OK && status != PWJ_ERROR_MEMORY && origin == PWJ_FROM_DISK) {
        pwj_log(&context->host.log, PWJ_LOG_WARNING, "compiling %s again: %s", name,
                pwj_error_message());
        pwj_cache_forget(context->cache, key);
        status = fetch_and_load(*request, key, variant, &origin);
    }
    PWJ_TRY(status);
    *counter = outcomes[origin].counter;
    pwj_log(&context->host.log, outcomes[origin].level, "%s: %s for %s in %ld us", name,
            outcomes[origin].verb, request->device->target.name, microseconds() - start);
    return PWJ_OK;
}

/* The program is a web of pointers into the arena, so all of that is kept, and none is cached. */
static pwj_status make_interpreted(const pwj_variant_request *request, pwj_variant *variant) {
    pwj_typed_kernel *typed;
    PWJ_TRY(
        pwj_lower_for_survey(&variant->arena, request->survey, NULL, &typed, &variant->lowered));
    if (!pwj_prologue_is_empty(variant->lowered.prologue))
        variant->prologue = variant->lowered.prologue;
    return PWJ_OK;
}

pwj_status pwj_variant_add(const pwj_variant_request *request, pwj_key key,
                           const pwj_variant **variant, pwj_counter *counter) {
    pwj_kernel *kernel = request->kernel;
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    pwj_variant *made = pwj_allocate_zeroed(allocator, sizeof *made);
    if (!made)
        return PWJ_ERROR_MEMORY;
    made->arena.allocator = allocator;
    void *published = made;
    *counter = PWJ_COUNT_COMPILE;

    pwj_slow_path path;
    pwj_slow_path_enter(&path);
    pwj_status status =
        request->device ? make_compiled(request, made, counter) : make_interpreted(request, made);
    if (status == PWJ_OK)
        status = pwj_kernel_publish(kernel, &request->signature->variants, key, &published);
    *variant = published;
    if (published != made && !request->device)
        *counter = PWJ_COUNT_MEMORY_HIT;
    if (status != PWJ_OK || published != made)
        pwj_variant_destroy(kernel->context, made);
    pwj_slow_path_leave(&path);
    return status;
}

void pwj_variant_destroy(void *context, void *variant) {
    const pwj_allocator *allocator = &((pwj_context *)context)->host.allocator;
    pwj_variant *v = variant;
    if (v->code)
        v->device->driver->unload(v->device, v->code);
    if (v->device)
        pwj_release(allocator, (void *)v->prologue);
    pwj_arena_destroy(&v->arena);
    pwj_release(allocator, v);
}
