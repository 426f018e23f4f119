/* The way of a miss. A variant that the cache holds is ready to use, so a hit there types nothing,
 * lowers nothing and opens no compiler. */
#include "jit/variant.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "jit/eviction.h"
#include "jit/recipe.h"
#include "jit/slow_path.h"
#include "jit/workspace.h"

#include <string.h>
#include <unistd.h>

/* One variant on its way. */
typedef struct miss {
    const pwj_variant_request *request;
    pwj_variant *variant;
    pwj_recipe recipe; /* the one that is being tried */
    pwj_target target;
    pwj_layout_key general;
    pwj_origin origin;
    bool is_entry_refused; /* this compiler's code is on disk, and did not load */
} miss;

/* ---- Loading --------------------------------------------------------------------------------- */

static pwj_status load(const miss *m, const pwj_buffer *bytes) {
    pwj_open_device *device = m->request->device;
    pwj_variant *variant = m->variant;
    const pwj_prologue *prologue = (const pwj_prologue *)bytes->bytes;
    const size_t offset = pwj_image_offset(prologue);
    pwj_code *code;
    PWJ_TRY(device->runner->load(device, bytes->bytes + offset, bytes->size - offset, &code));
    variant->device = device;
    variant->code = code;
    memcpy(&variant->layout, m->recipe.layout, pwj_layout_key_size(m->recipe.layout));
    variant->bytes = bytes->size + (size_t)sysconf(_SC_PAGESIZE); /* code takes whole pages */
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
    if (status == PWJ_OK && !found) /* the search may have been cut short */
        return pwj_watch_poll(pwj_slow_watch);
    if (status == PWJ_OK || status == PWJ_ERROR_MEMORY || m->origin != PWJ_FROM_DISK)
        return status;
    const bool is_ours = !m->recipe.is_precompiled;
    pwj_log(&context->host.log, PWJ_LOG_WARNING,
            is_ours ? "compiling %s again: %s" : "passing over precompiled code for %s: %s",
            kernel->source->name, pwj_error_message());
    pwj_cache_forget(context->cache, key);
    m->is_entry_refused |= is_ours;
    return PWJ_OK;
}

/* The fault may be this process's and not the entry's, so only code that loads takes its place. */
static pwj_status replace_and_load(miss *m, pwj_digest key, pwj_buffer *bytes) {
    m->origin = PWJ_FROM_MAKER;
    PWJ_TRY(pwj_recipe_make(&m->recipe, bytes));
    PWJ_TRY(pwj_buffer_status(bytes));
    PWJ_TRY(load(m, bytes));
    pwj_cache_replace(m->request->kernel->context->cache, key, bytes);
    return PWJ_OK;
}

static pwj_status get_and_load(miss *m, pwj_digest key, pwj_buffer *bytes) {
    PWJ_TRY(pwj_cache_get(m->request->kernel->context->cache, key,
                          (pwj_maker){pwj_recipe_make, &m->recipe}, bytes, &m->origin));
    return load(m, bytes);
}

static pwj_status compile_and_load(miss *m, pwj_digest key) {
    pwj_buffer bytes = {.allocator = &m->request->kernel->context->host.allocator};
    const pwj_status status =
        m->is_entry_refused ? replace_and_load(m, key, &bytes) : get_and_load(m, key, &bytes);
    pwj_buffer_destroy(&bytes);
    return status;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static void aim(miss *m, pwj_backend backend, const pwj_layout_key *layout, bool is_precompiled) {
    const pwj_variant_request *request = m->request;
    m->target = request->device->target;
    m->recipe = (pwj_recipe){request->kernel, request->operands, layout,        &m->target,
                             request->device, backend,           is_precompiled};
}

/* Tries this very device, then its target, then each named target that it can run. */
static pwj_status try_precompiled(miss *m, const pwj_layout_key *layout) {
    aim(m, PWJ_BACKEND_LLVM, layout, true);
    if (pwj_recipe_needs_device(m->recipe.device))
        PWJ_TRY(load_if_cached(m, pwj_recipe_key(&m->recipe)));
    m->recipe.device = NULL;
    for (bool is_left = !m->variant->code && m->request->device->is_ordinary; is_left;) {
        PWJ_TRY(load_if_cached(m, pwj_recipe_key(&m->recipe)));
        is_left = !m->variant->code && pwj_target_step_down(&m->target);
    }
    return PWJ_OK;
}

/* What a compiler made is used whether or not it is still there. If it is absent, the variant may
 * be left without code. */
static pwj_status try_compiler(miss *m, pwj_backend backend) {
    aim(m, backend, m->request->layout, false);
    const pwj_digest key = pwj_recipe_key(&m->recipe);
    m->is_entry_refused = false;
    PWJ_TRY(load_if_cached(m, key));
    if (!m->variant->code && backend == PWJ_BACKEND_LLVM)
        PWJ_TRY(try_precompiled(m, m->request->layout));
    if (m->variant->code || pwj_compiler_is_absent(pwj_backend_name(backend)))
        return PWJ_OK;
    aim(m, backend, m->request->layout, false);
    return compile_and_load(m, key);
}

/* General code comes after every compiler, since it would be slow for as long as the kernel lives.
 * Leaves the variant without code if it is for the interpreter after all. */
static pwj_status find_code(miss *m) {
    const pwj_variant_request *request = m->request;
    const pwj_target *target = &request->device->target;
    const pwj_backend named = pwj_backend_for_target(request->kernel->backend, target);
    const bool is_automatic = named == PWJ_BACKEND_AUTOMATIC;
    if (is_automatic && target->architecture == PWJ_ARCHITECTURE_UNSUPPORTED)
        return PWJ_OK;
    PWJ_TRY(try_compiler(m, is_automatic ? PWJ_BACKEND_LLVM : named));
    if (!m->variant->code && is_automatic)
        PWJ_TRY(try_compiler(m, PWJ_BACKEND_GCCJIT));
    if (!m->variant->code && named != PWJ_BACKEND_GCCJIT) {
        pwj_layout_key_generalize(request->layout, request->signature->typing.position_count,
                                  &m->general);
        PWJ_TRY(try_precompiled(m, &m->general));
    }
    if (m->variant->code)
        return PWJ_OK;
    if (!is_automatic) {
        aim(m, named, request->layout, false);
        return compile_and_load(m, pwj_recipe_key(&m->recipe)); /* which says what is missing */
    }
    pwj_log(&request->kernel->context->host.log, PWJ_LOG_WARNING,
            "interpreting %s, which is slow, for want of the LLVM module or libgccjit (%s)",
            request->kernel->source->name, pwj_error_message());
    return PWJ_OK;
}

static const char *describe_maker(const miss *m) {
    if (!m->recipe.is_precompiled)
        return pwj_backend_name(m->recipe.backend);
    return m->recipe.layout == &m->general ? "precompiled, general plan" : "precompiled";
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
    const int64_t start = pwj_nanoseconds();
    miss m = {.request = request, .variant = variant};
    PWJ_TRY(find_code(&m));
    if (!variant->code)
        return PWJ_OK;
    *counter = outcomes[m.origin].counter;
    pwj_log(&request->kernel->context->host.log, outcomes[m.origin].level,
            "%s: %s for %s in %ld us (%s)", request->kernel->source->name, outcomes[m.origin].verb,
            m.target.name, (long)((pwj_nanoseconds() - start) / 1000), describe_maker(&m));
    return PWJ_OK;
}

/* Keeps what the interpreter reads. */
static pwj_graph keep_graph(pwj_arena *arena, const pwj_graph *g) {
    return (pwj_graph){.nodes = pwj_arena_copy(arena, g->nodes, g->node_count * sizeof *g->nodes),
                       .node_count = g->node_count,
                       .results =
                           pwj_arena_copy(arena, g->results, g->result_count * sizeof *g->results),
                       .result_count = g->result_count,
                       .parameter_count = g->parameter_count};
}

/* Moves a variant's program into its own arena, out of a workspace that is many times its size. */
static void keep_lowered(void *argument) {
    pwj_variant *variant = argument;
    pwj_arena *arena = &variant->arena;
    pwj_program *program = &variant->lowered.program;
    const pwj_prologue *prologue = variant->lowered.prologue;
    pwj_graph *routines = PWJ_NEW(arena, pwj_graph, program->routine_count);
    for (uint32_t i = 0; i < program->routine_count; i++)
        routines[i] = keep_graph(arena, &program->routines[i]);
    program->routines = routines;
    program->body = keep_graph(arena, &program->body);
    variant->lowered.prologue = pwj_arena_copy(arena, prologue, pwj_prologue_size(prologue));
    variant->prologue = pwj_prologue_is_empty(prologue) ? NULL : variant->lowered.prologue;
}

/* The program is a web of pointers, so it is not cached. */
static pwj_status make_interpreted(const pwj_variant_request *request, pwj_variant *variant) {
    pwj_workspace *workspace;
    pwj_status status =
        pwj_workspace_open(request->kernel, request->operands->input_forms, &workspace);
    if (status == PWJ_OK)
        status = pwj_workspace_lower(workspace, request->operands->output_forms, NULL, NULL, NULL);
    if (status == PWJ_OK) {
        variant->lowered = workspace->lowered;
        status = pwj_arena_run(&variant->arena, keep_lowered, variant);
        variant->bytes = sizeof *variant + variant->arena.total;
    }
    pwj_workspace_destroy(workspace);
    return status;
}

static pwj_variant *new_variant(const pwj_context *context) {
    pwj_variant *variant = pwj_allocate_zeroed(&context->host.allocator, sizeof *variant);
    if (variant)
        variant->arena.allocator = &context->host.allocator;
    return variant;
}

pwj_status pwj_variant_make(const pwj_variant_request *request, pwj_variant **variant,
                            pwj_counter *counter) {
    pwj_variant *made = new_variant(request->kernel->context);
    if (!made)
        return PWJ_ERROR_MEMORY;
    *counter = PWJ_COUNT_COMPILE;
    pwj_status status = request->device ? make_compiled(request, made, counter) : PWJ_OK;
    if (status == PWJ_OK && !made->code)
        status = make_interpreted(request, made);
    if (status == PWJ_OK)
        *variant = made;
    else
        pwj_variant_destroy(request->kernel->context, made);
    return status;
}

void pwj_variant_destroy(pwj_context *context, pwj_variant *variant) {
    if (variant->code)
        variant->device->runner->unload(variant->device, variant->code);
    if (variant->device)
        pwj_release(&context->host.allocator, (void *)variant->prologue);
    pwj_arena_destroy(&variant->arena);
    pwj_release(&context->host.allocator, variant);
}

/* ---- Adding ---------------------------------------------------------------------------------- */

static void keep_refusal(void *variant) {
    pwj_variant *v = variant;
    v->refusal = pwj_arena_copy(&v->arena, pwj_error_message(), strlen(pwj_error_message()) + 1);
}

/* A variant that it gives is to be dismissed, whatever the outcome. */
static pwj_status make_and_admit(const pwj_variant_request *request, pwj_variant **made,
                                 pwj_counter *counter, bool *is_interpreted) {
    const pwj_status status = pwj_variant_make(request, made, counter);
    if (status == PWJ_ERROR_UNSUPPORTED) {
        *made = new_variant(request->kernel->context);
        return *made ? pwj_arena_run(&(*made)->arena, keep_refusal, *made) : PWJ_ERROR_MEMORY;
    }
    PWJ_TRY(status);
    *is_interpreted = !(*made)->code;
    return pwj_variant_admit(request, made);
}

typedef struct addition {
    const pwj_variant_request *request;
    pwj_key key;
    const pwj_variant **variant;
    pwj_counter *counter;
} addition;

static pwj_status add(void *argument) {
    const addition *a = argument;
    pwj_kernel *kernel = a->request->kernel;
    pwj_variant *made = NULL;
    bool is_interpreted = false;
    pwj_status status = make_and_admit(a->request, &made, a->counter, &is_interpreted);
    void *published = made;
    if (status == PWJ_OK)
        status = pwj_kernel_publish(kernel, &a->request->signature->variants, a->key, &published);
    *a->variant = published;
    if (published != made && is_interpreted)
        *a->counter = PWJ_COUNT_MEMORY_HIT;
    if (made && (status != PWJ_OK || published != made))
        pwj_variant_dismiss(kernel->context, made);
    return status;
}

pwj_status pwj_variant_add(const pwj_variant_request *request, pwj_key key,
                           const pwj_variant **variant, pwj_counter *counter) {
    return pwj_slow_path_run(&request->kernel->context->interrupt, add,
                             &(addition){request, key, variant, counter});
}
