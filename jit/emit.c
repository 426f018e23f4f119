/* Shows what a call would compile to. It takes a call's steps as far as the compiler, and neither
 * reads nor fills any cache of code. */
#include "base/memory.h"
#include "jit/arguments.h"
#include "jit/rehearsal.h"
#include "jit/slow_path.h"
#include "jit/workspace.h"

typedef struct emission {
    pwj_rehearsal call;
    pwj_target target;
    pwj_workspace *workspace;
    pwj_buffer result;
} emission;

static pwj_status print_plan(emission *e) {
    const pwj_typing *typing = &e->call.dispatch.signature->typing;
    const pwj_operands *operands = &e->call.dispatch.operands;
    pwj_buffer *text = &e->result;
    pwj_buffer_print(text, "results:");
    for (uint32_t i = 0; i < typing->output_count; i++) {
        pwj_buffer_print(text, "%s %s", i ? "," : "", pwj_dtype_name(typing->outputs[i]));
        if (operands->output_forms[i].dtype != typing->outputs[i])
            pwj_buffer_print(text, " stored as %s",
                             pwj_dtype_name(operands->output_forms[i].dtype));
    }
    pwj_buffer_print(text, "\nshape: %s\ntarget: %s\n",
                     pwj_describe_shape(operands->shape, operands->rank).text, e->target.name);
    if (operands->element_count == 0) {
        pwj_buffer_print(text, "plan: none, since there are no elements\n");
        return PWJ_OK;
    }
    PWJ_TRY(pwj_rehearsal_plan(&e->call, &e->target));
    pwj_plan_print(text, &e->call.space, &e->call.layout);
    return PWJ_OK;
}

static pwj_status lower(emission *e, const pwj_compiler *compiler) {
    const pwj_operands *operands = &e->call.dispatch.operands;
    PWJ_TRY(pwj_workspace_open(e->call.dispatch.kernel, operands->input_forms, &e->workspace));
    const pwj_device_traits *device = e->call.device ? &e->call.device->traits : NULL;
    return pwj_workspace_lower(e->workspace, operands->output_forms, &e->target, device, compiler);
}

/* GCC has fewer primitives than its target, and only its module says which. */
static pwj_status print_ir(emission *e) {
    const pwj_compiler *compiler = NULL;
    if (pwj_backend_for_target(e->call.dispatch.kernel->backend, &e->target) == PWJ_BACKEND_GCCJIT)
        PWJ_TRY(pwj_backend_open(PWJ_BACKEND_GCCJIT, &e->target, &compiler));
    PWJ_TRY(lower(e, compiler));
    pwj_print_lowered(&e->result, e->workspace->typed, &e->workspace->lowered);
    return PWJ_OK;
}

static pwj_status compile(emission *e, pwj_format format) {
    if (e->call.dispatch.operands.element_count == 0)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "a call with no elements compiles to nothing");
    const pwj_compiler *compiler;
    PWJ_TRY(pwj_rehearsal_plan(&e->call, &e->target));
    PWJ_TRY(pwj_backend_open(e->call.dispatch.kernel->backend, &e->target, &compiler));
    PWJ_TRY(lower(e, compiler));
    const pwj_compile_request request = {&e->workspace->lowered.program, &e->call.layout,
                                         &e->target, format};
    return pwj_compile(compiler, &request, &e->result);
}

typedef struct order {
    emission *emission;
    pwj_kernel *kernel;
    pwj_request request;
    const char *target;
    pwj_format format;
} order;

static pwj_status emit(void *argument) {
    const order *o = argument;
    emission *e = o->emission;
    const pwj_format format = o->format;
    /* An interrupted attempt may have used these. */
    pwj_buffer_destroy(&e->result);
    pwj_workspace_destroy(e->workspace);
    e->workspace = NULL;
    PWJ_TRY(pwj_rehearsal_check(&e->call, o->kernel, o->request));
    PWJ_TRY(pwj_rehearsal_target(&e->call, o->target, &e->target));
    switch (format) {
    case PWJ_FORMAT_PLAN:
        return print_plan(e);
    case PWJ_FORMAT_IR:
        return print_ir(e);
    case PWJ_FORMAT_LLVM:
    case PWJ_FORMAT_ASSEMBLY:
    case PWJ_FORMAT_OBJECT:
        return compile(e, format);
    }
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "format is %d, which is no pwj_format", (int)format);
}

pwj_status pwj_kernel_emit(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                           const pwj_view *outputs, size_t output_count, const char *target,
                           pwj_format format,
                           void (*write)(void *user, const void *bytes, size_t count), void *user) {
    PWJ_REQUIRE(kernel);
    PWJ_REQUIRE(write);
    const pwj_allocator *allocator = &kernel->context->host.allocator;
    emission *e = pwj_allocate(allocator, sizeof *e);
    if (!e)
        return PWJ_ERROR_MEMORY;
    e->workspace = NULL;
    e->result = (pwj_buffer){.allocator = allocator};
    const pwj_request request = {
        inputs, input_count, outputs, output_count, {.casting = PWJ_CASTING_UNSAFE}};

    pwj_status status = pwj_slow_path_run(&kernel->context->interrupt, emit,
                                          &(order){e, kernel, request, target, format});
    if (status == PWJ_OK)
        status = pwj_buffer_status(&e->result);
    if (status == PWJ_OK)
        write(user, e->result.bytes, e->result.size);
    pwj_buffer_destroy(&e->result);
    pwj_workspace_destroy(e->workspace);
    pwj_release(allocator, e);
    return status;
}
