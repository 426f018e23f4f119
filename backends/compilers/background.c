/* An abandoned compile may outlive its kernel and its context. So it works on its own copy of the
 * request, and takes its memory from malloc, as the compiler itself does. */
#include "backends/compilers/background.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/thread.h"

#include <pwjit/plugin.h>

#include <stdio.h>
#include <string.h>

typedef struct pwj_background_compile {
    pthread_t thread;
    atomic_int owners; /* the caller and the thread */
    pwj_compile_function compile;
    const pwj_compiler *compiler;
    pwj_arena arena;
    pwj_compile_request request;
    pwj_buffer output;
    pwj_status status;
    char message[PWJ_MESSAGE_CAPACITY];
} job;

static atomic_int running;

/* ---- Copying the request --------------------------------------------------------------------- */

static void *copy(pwj_arena *arena, const void *source, size_t bytes) {
    return source ? pwj_arena_copy(arena, source, bytes) : NULL;
}

static const char *copy_text(pwj_arena *arena, const char *text) {
    return text ? pwj_arena_copy(arena, text, strlen(text)) : NULL;
}

static void copy_arrays(pwj_arena *arena, pwj_graph *g) {
    g->name = copy_text(arena, g->name);
    g->nodes = copy(arena, g->nodes, g->node_count * sizeof *g->nodes);
    g->results = copy(arena, g->results, g->result_count * sizeof *g->results);
    g->origins = NULL;
    g->parameters = copy(arena, g->parameters, g->parameter_count * sizeof *g->parameters);
    g->symbol = copy_text(arena, g->symbol);
}

/* These are the traits that compilers read. Lowering has applied the others. */
static const pwj_device_traits *copy_traits(pwj_arena *arena, const pwj_device_traits *device) {
    const pwj_device_traits traits = {.size = sizeof traits,
                                      .llvm_triple = copy_text(arena, device->llvm_triple),
                                      .llvm_processor = copy_text(arena, device->llvm_processor),
                                      .llvm_features = copy_text(arena, device->llvm_features),
                                      .llvm_address_space = device->llvm_address_space};
    return copy(arena, &traits, sizeof traits);
}

static void copy_request(void *argument) {
    job *j = argument;
    pwj_arena *arena = &j->arena;
    pwj_compile_request *request = &j->request;
    pwj_program *program = pwj_arena_copy(arena, request->program, sizeof *program);
    pwj_graph *routines =
        pwj_arena_copy(arena, program->routines, program->routine_count * sizeof *routines);
    for (uint32_t i = 0; i < program->routine_count; i++)
        copy_arrays(arena, &routines[i]);
    copy_arrays(arena, &program->body);
    program->varies_with =
        copy(arena, program->varies_with, program->body.node_count * sizeof *program->varies_with);
    program->name = copy_text(arena, program->name);
    program->routines = routines;
    program->sweep = copy(arena, program->sweep, sizeof *program->sweep);
    if (program->device)
        program->device = copy_traits(arena, program->device);
    request->program = program;
    request->layout = memcpy(PWJ_NEW(arena, pwj_layout_key, 1), request->layout,
                             pwj_layout_key_size(request->layout));
    request->target = copy(arena, request->target, sizeof *request->target);
}

/* ---- Running --------------------------------------------------------------------------------- */

static void release(job *j) {
    if (--j->owners)
        return;
    pwj_buffer_destroy(&j->output);
    pwj_arena_destroy(&j->arena);
    pwj_release(&pwj_system_allocator, j);
}

static void *run(void *argument) {
    job *j = argument;
    j->status = j->compile(j->compiler, &j->request, &j->output);
    (void)snprintf(j->message, sizeof j->message, "%s", pwj_error_message());
    release(j);
    running--;
    return NULL;
}

static pwj_status start(job *j, size_t stack_bytes) {
    PWJ_TRY(pwj_arena_run(&j->arena, copy_request, j));
    j->owners++;
    running++;
    const pwj_status status = pwj_thread_start(&j->thread, stack_bytes, run, j);
    if (status != PWJ_OK) {
        j->owners--;
        running--;
    }
    return status;
}

pwj_status pwj_background_start(pwj_compile_function compile, const pwj_compiler *compiler,
                                const pwj_compile_request *request, size_t stack_bytes,
                                job **started) {
    job *j = pwj_allocate(&pwj_system_allocator, sizeof *j);
    if (!j)
        return PWJ_ERROR_MEMORY;
    *j = (job){.owners = 1,
               .compile = compile,
               .compiler = compiler,
               .arena = {.allocator = &pwj_system_allocator},
               .request = *request,
               .output = {.allocator = &pwj_system_allocator}};
    const pwj_status status = start(j, stack_bytes);
    if (status == PWJ_OK)
        *started = j;
    else
        release(j);
    return status;
}

static pwj_status collect(job *j, pwj_watch *watch, pwj_buffer *output) {
    const pwj_status status = pwj_thread_join(j->thread, watch);
    if (status != PWJ_OK) {
        pthread_detach(j->thread);
        return status;
    }
    if (j->status != PWJ_OK)
        return PWJ_FAIL(j->status, "%s", j->message);
    pwj_buffer_append(output, j->output.bytes, j->output.size);
    return pwj_buffer_status(output);
}

pwj_status pwj_background_finish(job *j, pwj_watch *watch, pwj_buffer *output) {
    const pwj_status status = collect(j, watch, output);
    release(j);
    return status;
}

void pwj_background_drop(job *j) {
    if (!j)
        return;
    (void)pwj_thread_join(j->thread, NULL);
    release(j);
}

void pwj_await_background_compiles(void) {
    while (running)
        (void)nanosleep(&(struct timespec){.tv_nsec = PWJ_POLL_NANOSECONDS}, NULL);
}
