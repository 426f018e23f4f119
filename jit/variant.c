/* The way of a miss. The cache holds a variant as its prologue followed by the device's image, both
 * ready to use, so that a hit there types nothing, lowers nothing and opens no compiler. */
#include "jit/variant.h"

#include "base/log.h"
#include "base/memory.h"
#include "jit/slow_path.h"
#include "jit/workspace.h"

#include <string.h>
#include <time.h>

/* One variant on its way. */
typedef struct miss {
    const pwj_variant_request *request;
    pwj_variant *variant;
    pwj_backend backend; /* the one that is being tried */
    pwj_origin origin;
} miss;

/* ---- Compiling ------------------------------------------------------------------------------- */

typedef struct compilation {
    const pwj_variant_request *request;
    pwj_workspace *workspace;
    pwj_buffer object;
    pwj_buffer image;
} compilation;

/* Where the image starts in a cached variant. */
static size_t image_offset(const pwj_prologue *prologue) {
    return (pwj_prologue_size(prologue) + 7) & ~(size_t)7;
}

static pwj_status compile_into(compilation *c, pwj_backend backend, pwj_buffer *bytes) {
    pwj_open_device *device = c->request->device;
    const pwj_survey *survey = c->request->survey;
    const pwj_compiler *compiler;
    PWJ_TRY(pwj_compiler_open(pwj_backend_name(backend), &compiler));
    PWJ_TRY(pwj_workspace_open(c->request->kernel, survey->input_forms, &c->workspace));
    PWJ_TRY(pwj_workspace_lower(c->workspace, survey->output_forms, &device->target, compiler));
    const pwj_lowered *lowered = &c->workspace->lowered;
    const pwj_compile_request request = {&lowered->program, c->request->plan, &device->target,
                                         PWJ_FORMAT_OBJECT};
    PWJ_TRY(pwj_compile(compiler, &request, &c->object));
    PWJ_TRY(pwj_buffer_status(&c->object));
    PWJ_TRY(device->runner->link(device, &request, &c->object, &c->image));
    PWJ_TRY(pwj_buffer_status(&c->image));

    const size_t prologue_size = pwj_prologue_size(lowered->prologue);
    pwj_buffer_append(bytes, lowered->prologue, prologue_size);
    pwj_buffer_append(bytes, &(uint64_t){0}, image_offset(lowered->prologue) - prologue_size);
    pwj_buffer_append(bytes, c->image.bytes, c->image.size);
    return PWJ_OK;
}

static pwj_status compile(void *user, pwj_buffer *bytes) {
    const miss *m = user;
    compilation c = {.request = m->request,
                     .object = {.allocator = bytes->allocator},
                     .image = {.allocator = bytes->allocator}};
    const pwj_status status = compile_into(&c, m->backend, bytes);
    pwj_buffer_destroy(&c.image);
    pwj_buffer_destroy(&c.object);
    pwj_workspace_destroy(c.workspace);
    return status;
}

/* ---- Loading --------------------------------------------------------------------------------- */

static pwj_digest cache_key(const miss *m) {
    const pwj_variant_request *request = m->request;
    const pwj_survey *survey = request->survey;
    pwj_digest key =
        pwj_kernel_digest(request->kernel, pwj_backend_name(m->backend), survey->input_forms);
    key = pwj_digest_add(key, survey->output_forms, survey->output_count * sizeof(pwj_form));
    key = pwj_digest_add(key, request->plan, pwj_plan_size(request->plan));
    return pwj_digest_add(key, &request->device->target, sizeof(pwj_target));
}

static pwj_status load(const miss *m, const pwj_buffer *bytes) {
    pwj_open_device *device = m->request->device;
    pwj_variant *variant = m->variant;
    const pwj_prologue *prologue = (const pwj_prologue *)bytes->bytes;
    const size_t offset = image_offset(prologue);
    pwj_code *code;
    PWJ_TRY(device->runner->load(device, bytes->bytes + offset, bytes->size - offset, &code));
    variant->device = device;
    variant->code = code;
    memcpy(&variant->plan, m->request->plan, pwj_plan_size(m->request->plan));
    if (pwj_prologue_is_empty(prologue))
        return PWJ_OK;
    void *copy = pwj_allocate(bytes->allocator, offset);
    if (!copy)
        return PWJ_ERROR_MEMORY;
    variant->prologue = memcpy(copy, prologue, offset);
    return PWJ_OK;
}

/* Leaves the variant without code if the cache has none, or none that loads: an intact image can
 * still be refused, since a GPU's driver may be older than the one that made it. */
static pwj_status load_if_cached(miss *m, pwj_digest key) {
    const pwj_kernel *kernel = m->request->kernel;
    pwj_context *context = kernel->context;
    pwj_buffer bytes = {.allocator = &context->host.allocator};
    const bool found = pwj_cache_find(context->cache, key, &bytes, &m->origin);
    const pwj_status status = found ? load(m, &bytes) : pwj_buffer_status(&bytes);
    pwj_buffer_destroy(&bytes);
    if (status == PWJ_OK || status == PWJ_ERROR_MEMORY || m->origin != PWJ_FROM_DISK)
        return status;
    pwj_log(&context->host.log, PWJ_LOG_WARNING, "compiling %s again: %s", kernel->source->name,
            pwj_error_message());
    pwj_cache_forget(context->cache, key);
    return PWJ_OK;
}

static pwj_status compile_and_load(miss *m, pwj_digest key) {
    pwj_context *context = m->request->kernel->context;
    pwj_buffer bytes = {.allocator = &context->host.allocator};
    pwj_status status =
        pwj_cache_get(context->cache, key, (pwj_maker){compile, m}, &bytes, &m->origin);
    if (status == PWJ_OK)
        status = load(m, &bytes);
    pwj_buffer_destroy(&bytes);
    return status;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

/* What a compiler made is used whether or not it is still there. If it `may_be_absent`, and is,
 * the variant is left without code. */
static pwj_status try_compiler(miss *m, pwj_backend backend, bool may_be_absent) {
    m->backend = backend;
    const pwj_digest key = cache_key(m);
    PWJ_TRY(load_if_cached(m, key));
    if (m->variant->code || (may_be_absent && pwj_compiler_is_absent(pwj_backend_name(backend))))
        return PWJ_OK;
    return compile_and_load(m, key);
}

/* Leaves the variant without code if it is for the interpreter after all. */
static pwj_status find_code(miss *m) {
    const pwj_kernel *kernel = m->request->kernel;
    const pwj_target *target = &m->request->device->target;
    const pwj_backend named = pwj_backend_for_target(kernel->backend, target);
    if (named != PWJ_BACKEND_AUTOMATIC)
        return try_compiler(m, named, false);
    if (target->architecture == PWJ_ARCHITECTURE_UNSUPPORTED)
        return PWJ_OK;
    PWJ_TRY(try_compiler(m, PWJ_BACKEND_LLVM, true));
    if (!m->variant->code)
        PWJ_TRY(try_compiler(m, PWJ_BACKEND_GCCJIT, true));
    if (!m->variant->code)
        pwj_log(&kernel->context->host.log, PWJ_LOG_WARNING,
                "interpreting %s, which is slow: there is no LLVM module, and %s",
                kernel->source->name, pwj_error_message());
    return PWJ_OK;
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
    const long start = microseconds();
    miss m = {.request = request, .variant = variant};
    PWJ_TRY(find_code(&m));
    if (!variant->code)
        return PWJ_OK;
    *counter = outcomes[m.origin].counter;
    pwj_log(&request->kernel->context->host.log, outcomes[m.origin].level,
            "%s: %s for %s in %ld us (%s)", request->kernel->source->name, outcomes[m.origin].verb,
            request->device->target.name, microseconds() - start, pwj_backend_name(m.backend));
    return PWJ_OK;
}

/* The program is a web of pointers into the arena, so all of that is kept, and none is cached. */
static pwj_status make_interpreted(const pwj_variant_request *request, pwj_variant *variant) {
    pwj_workspace *workspace;
    pwj_status status =
        pwj_workspace_open(request->kernel, request->survey->input_forms, &workspace);
    if (status == PWJ_OK)
        status = pwj_workspace_lower(workspace, request->survey->output_forms, NULL, NULL);
    if (status == PWJ_OK) {
        variant->lowered = workspace->lowered;
        variant->arena = workspace->arena;
        workspace->arena = (pwj_arena){.allocator = variant->arena.allocator};
        if (!pwj_prologue_is_empty(variant->lowered.prologue))
            variant->prologue = variant->lowered.prologue;
    }
    pwj_workspace_destroy(workspace);
    return status;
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
    pwj_status status = request->device ? make_compiled(request, made, counter) : PWJ_OK;
    if (status == PWJ_OK && !made->code)
        status = make_interpreted(request, made);
    if (status == PWJ_OK)
        status = pwj_kernel_publish(kernel, &request->signature->variants, key, &published);
    *variant = published;
    if (published != made && !made->code)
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
        v->device->runner->unload(v->device, v->code);
    if (v->device)
        pwj_release(allocator, (void *)v->prologue);
    pwj_arena_destroy(&v->arena);
    pwj_release(allocator, v);
}
