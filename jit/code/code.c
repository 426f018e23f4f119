/* Finds the code for a miss. What the cache holds is ready to use, so a hit there types nothing,
 * lowers nothing and opens no compiler. */
#include "jit/code/code.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/thread.h"
#include "jit/code/compile_key.h"
#include "lowering/plan/vector/planes.h"

#include <string.h>
#include <unistd.h>

typedef struct miss {
    const pwj_code_request *request;
    pwj_code *code;      /* NULL until some is loaded */
    pwj_compile_key key; /* the one that is being tried */
    pwj_target target;
    pwj_layout_key dense, general;
    pwj_origin origin;
    bool is_entry_refused; /* this compiler's code is on disk, and did not load */
} miss;

/* ---- Loading --------------------------------------------------------------------------------- */

static pwj_status load(miss *m, const pwj_buffer *bytes) {
    pwj_open_device *device = m->request->device;
    const pwj_prologue *prologue = (const pwj_prologue *)bytes->bytes;
    const size_t offset = pwj_image_offset(prologue);
    const bool is_interpreted = m->key.backend == PWJ_BACKEND_INTERPRETER;
    pwj_code *code = pwj_allocate(bytes->allocator, sizeof *code + offset);
    if (!code)
        return PWJ_ERROR_MEMORY;
    *code = (pwj_code){
        .runner = pwj_runs_in_phases(m->key.layout) ? &pwj_phased_runner
                  : is_interpreted                  ? &pwj_interpreter_runner
                                                    : device->runner,
        .device = device,
        .prologue = pwj_prologue_is_empty(prologue) ? NULL : memcpy(code + 1, prologue, offset),
        .bytes = bytes->size + (size_t)sysconf(_SC_PAGESIZE), /* code takes whole pages */
        .is_precompiled = m->key.is_precompiled,
        .kernel = m->request->kernel,
        .signature = m->request->signature,
    };
    memcpy(code->output_types, m->request->output_types,
           code->signature->typing.output_count * sizeof *code->output_types);
    memcpy(&code->layout, m->key.layout, pwj_layout_key_size(m->key.layout));
    const pwj_status status =
        code->runner->load(device, bytes->bytes + offset, bytes->size - offset, &code->executable);
    if (status == PWJ_OK)
        m->code = code;
    else
        pwj_release(bytes->allocator, code);
    return status;
}

/* Loads the cached code for the current key, if there is any. A driver may refuse an intact image
 * that a newer driver made, and that counts as finding nothing. */
static pwj_status load_if_cached(miss *m) {
    const pwj_digest key = pwj_compile_key_digest(&m->key);
    const pwj_kernel *kernel = m->request->kernel;
    pwj_context *context = kernel->context;
    pwj_buffer bytes = {.allocator = &context->host.allocator};
    const bool found = pwj_cache_find(context->cache, key, &bytes, &m->origin);
    const pwj_status status = found ? load(m, &bytes) : pwj_buffer_status(&bytes);
    pwj_buffer_destroy(&bytes);
    if (status == PWJ_OK && !found) /* the search may have been cut short */
        return pwj_watch_poll(pwj_compile_watch);
    if (status == PWJ_OK || status == PWJ_ERROR_MEMORY || m->origin != PWJ_FROM_DISK)
        return status;
    const bool is_ours = !m->key.is_precompiled;
    pwj_log(&context->host.log, PWJ_LOG_WARNING,
            is_ours ? "compiling %s again: %s" : "passing over precompiled code for %s: %s",
            kernel->source->name, pwj_error_message());
    pwj_cache_forget(context->cache, key);
    m->is_entry_refused |= is_ours;
    return PWJ_OK;
}

static pwj_status make_and_load(miss *m, pwj_buffer *bytes) {
    m->origin = PWJ_FROM_MAKER;
    PWJ_TRY(pwj_compile_entry(&m->key, bytes));
    PWJ_TRY(pwj_buffer_status(bytes));
    return load(m, bytes);
}

/* Compiles the code for the current key. An entry that did not load may be sound for other
 * processes, so it is replaced only after the new code has loaded. */
static pwj_status compile_and_load(miss *m) {
    pwj_context *context = m->request->kernel->context;
    const pwj_digest key = pwj_compile_key_digest(&m->key);
    pwj_buffer bytes = {.allocator = &context->host.allocator};
    pwj_status status;
    if (m->is_entry_refused) {
        status = make_and_load(m, &bytes);
        if (status == PWJ_OK)
            pwj_cache_replace(context->cache, key, &bytes);
    } else {
        const pwj_maker maker = {pwj_compile_entry, &m->key};
        status = pwj_cache_get(context->cache, key, maker, &bytes, &m->origin);
        if (status == PWJ_OK)
            status = load(m, &bytes);
    }
    pwj_buffer_destroy(&bytes);
    return status;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

static void set_key(miss *m, pwj_backend backend, const pwj_layout_key *layout,
                    bool is_precompiled) {
    const pwj_code_request *request = m->request;
    m->target = request->device->target;
    m->key = (pwj_compile_key){request->kernel, request->signature, request->output_types,
                               layout,          &m->target,         request->device,
                               backend,         is_precompiled};
}

/* Tries this very device, then its target, then each named target that it can run. */
static pwj_status try_precompiled(miss *m, const pwj_layout_key *layout) {
    set_key(m, PWJ_BACKEND_LLVM, layout, true);
    if (pwj_image_needs_device(m->key.device))
        PWJ_TRY(load_if_cached(m));
    m->key.device = NULL;
    for (bool is_left = !m->code && m->request->device->is_ordinary; is_left;) {
        PWJ_TRY(load_if_cached(m));
        is_left = !m->code && pwj_target_step_down(&m->target);
    }
    return PWJ_OK;
}

/* Uses a compiler's cached code even if the compiler is gone. With neither, it loads nothing. */
static pwj_status try_compiler(miss *m, pwj_backend backend) {
    set_key(m, backend, m->request->layout, false);
    m->is_entry_refused = false;
    PWJ_TRY(load_if_cached(m));
    if (!m->code && backend == PWJ_BACKEND_LLVM)
        PWJ_TRY(try_precompiled(m, m->request->layout));
    if (m->code || pwj_compiler_is_absent(pwj_backend_name(backend)))
        return PWJ_OK;
    set_key(m, backend, m->request->layout, false);
    return compile_and_load(m);
}

/* Code for the general layout key is tried last, because the kernel would keep that slow code for
 * good. If this loads nothing, the kernel is interpreted. */
static pwj_status find_code(miss *m) {
    const pwj_code_request *request = m->request;
    const pwj_target *target = &request->device->target;
    const pwj_backend named = pwj_backend_for_target(request->kernel->backend, target);
    const bool is_automatic = named == PWJ_BACKEND_AUTOMATIC;
    if (is_automatic && target->architecture == PWJ_ARCHITECTURE_UNSUPPORTED)
        return PWJ_OK;
    PWJ_TRY(try_compiler(m, is_automatic ? PWJ_BACKEND_LLVM : named));
    if (!m->code && is_automatic)
        PWJ_TRY(try_compiler(m, PWJ_BACKEND_GCCJIT));
    const pwj_layout_key *layout = request->layout;
    if (!m->code && named != PWJ_BACKEND_GCCJIT && pwj_plane_count(layout)) {
        pwj_planes_layout(layout, 0, false, &m->dense);
        layout = &m->dense;
        PWJ_TRY(try_precompiled(m, layout));
    }
    if (!m->code && named != PWJ_BACKEND_GCCJIT) {
        const pwj_sweeps *sweeps = request->signature->sweeps;
        const pwj_sweep *sweep = sweeps ? &sweeps->items[request->layout->sweep] : NULL;
        pwj_layout_key_generalize(
            layout, sweep,
            sweep ? sweep->position_count : request->signature->typing.position_count, &m->general);
        PWJ_TRY(try_precompiled(m, &m->general));
    }
    if (m->code)
        return PWJ_OK;
    if (!is_automatic || request->has_alternative) {
        set_key(m, is_automatic ? PWJ_BACKEND_LLVM : named, request->layout, false);
        return compile_and_load(m); /* which says what is missing */
    }
    pwj_log(&request->kernel->context->host.log, PWJ_LOG_WARNING,
            "interpreting %s, which is slow, for want of the LLVM module or libgccjit (%s)",
            request->kernel->source->name, pwj_error_message());
    return PWJ_OK;
}

/* A list can always be launched entry by entry, so any lack of this code is only a refusal. */
static pwj_status find_code_for_list(miss *m) {
    const pwj_status status = try_compiler(m, PWJ_BACKEND_LLVM);
    if (m->code || status == PWJ_ERROR_MEMORY || status == PWJ_ERROR_INTERRUPTED)
        return status;
    const pwj_kernel *kernel = m->request->kernel;
    pwj_log(&kernel->context->host.log, PWJ_LOG_WARNING,
            "launching the entries of a list for %s one by one: %s", kernel->source->name,
            pwj_error_message());
    return PWJ_ERROR_UNSUPPORTED;
}

static const char *describe_maker(const miss *m) {
    if (!m->key.is_precompiled)
        return pwj_backend_name(m->key.backend);
    return m->key.layout == &m->general ? "precompiled, general plan" : "precompiled";
}

/* A program holds pointers, so it is never cached. */
static pwj_status interpret(miss *m) {
    pwj_buffer bytes = {.allocator = &m->request->kernel->context->host.allocator};
    set_key(m, PWJ_BACKEND_INTERPRETER, m->request->layout, false);
    const pwj_status status = make_and_load(m, &bytes);
    pwj_buffer_destroy(&bytes);
    return status;
}

pwj_status pwj_code_make(const pwj_code_request *request, pwj_code **code, pwj_counter *counter) {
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
    miss m = {.request = request};
    if (request->layout->simt.list)
        PWJ_TRY(find_code_for_list(&m));
    else if (request->kernel->backend != PWJ_BACKEND_INTERPRETER)
        PWJ_TRY(find_code(&m));
    if (m.code)
        pwj_log(&request->kernel->context->host.log, outcomes[m.origin].level,
                "%s: %s for %s in %ld us (%s)", request->kernel->source->name,
                outcomes[m.origin].verb, m.target.name, (long)((pwj_nanoseconds() - start) / 1000),
                describe_maker(&m));
    else
        PWJ_TRY(interpret(&m));
    *code = m.code;
    *counter = outcomes[m.origin].counter;
    return PWJ_OK;
}

void pwj_code_destroy(pwj_code *code) {
    if (!code)
        return;
    code->runner->unload(code->device, code->executable);
    pwj_release(&code->device->host->allocator, code);
}
