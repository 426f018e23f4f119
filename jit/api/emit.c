/* Shows what a call would compile to. It neither reads nor fills any cache of code. */
#include "jit/arguments.h"
#include "jit/call/preview.h"
#include "jit/code/compilation.h"
#include "jit/compile_guard.h"
#include "lowering/plan/reduction.h"

typedef struct emission {
    const pwj_request *request;
    const char *target_name;
    pwj_format format;
    pwj_buffer *result;
    pwj_preview call;
    pwj_destination to;
    const pwj_compiler *compiler;
    pwj_compilation *compilation;
} emission;

static pwj_status visit_steps(emission *e, pwj_status (*visit)(void *, const pwj_signature *,
                                                               const pwj_step *)) {
    /* A pointwise kernel can always be one object. */
    const bool is_simplest = e->format == PWJ_FORMAT_OBJECT && !e->call.checked.signature->sweeps;
    return pwj_preview_plan(
        &e->call, &e->to,
        (pwj_step_visitor){.visit = visit, .user = e, .is_simplest = is_simplest});
}

static pwj_status print_step(void *user, const pwj_signature *signature, const pwj_step *step) {
    const emission *e = user;
    const pwj_sweep *sweep =
        signature->sweeps ? &signature->sweeps->items[step->loops.layout.sweep] : NULL;
    if (sweep)
        pwj_buffer_print(e->result, "\nstep %d\n", step->loops.layout.sweep);
    if (sweep && sweep->reduced)
        pwj_reduction_print(e->result, pwj_step_space(step), sweep, &step->loops);
    else
        pwj_loop_plan_print(e->result, pwj_step_space(step), &step->loops);
    return PWJ_OK;
}

static pwj_status print_plan(emission *e) {
    const pwj_typing *typing = &e->call.checked.signature->typing;
    const pwj_operands *operands = &e->call.checked.operands;
    pwj_buffer *text = e->result;
    pwj_buffer_print(text, "results:");
    for (uint32_t i = 0; i < typing->output_count; i++) {
        const pwj_dtype stored = operands->output_types[i].dtype;
        pwj_buffer_print(text, "%s %s", i ? "," : "", pwj_dtype_name(typing->outputs[i]));
        if (stored != typing->outputs[i])
            pwj_buffer_print(text, " stored as %s", pwj_dtype_name(stored));
    }
    pwj_buffer_print(text, "\nshape:");
    for (uint32_t i = 0; i < (e->call.checked.signature->sweeps ? typing->output_count : 1); i++)
        pwj_buffer_print(
            text, "%s %s", i ? "," : "",
            pwj_describe_shape(operands->outputs[i].shape, operands->outputs[i].rank).text);
    pwj_buffer_print(text, "\ntarget: %s\n", e->to.target.name);
    if (operands->element_count)
        return visit_steps(e, print_step);
    pwj_buffer_print(text, "plan: none, since there are no elements\n");
    return PWJ_OK;
}

static pwj_status lower(emission *e, const pwj_signature *signature, const pwj_layout_key *layout) {
    pwj_compilation_destroy(e->compilation);
    PWJ_TRY(pwj_compilation_open(
        &(pwj_typing_key){e->request->kernel, signature->input_types, signature->shape_class, NULL},
        &e->compilation));
    return pwj_compilation_lower(e->compilation, e->call.checked.operands.output_types, layout,
                                 &e->to.target, e->to.device ? &e->to.device->traits : NULL,
                                 e->compiler);
}

/* The step is NULL for a pointwise call with no elements, whose program is the same. */
static pwj_status print_lowered(void *user, const pwj_signature *signature, const pwj_step *step) {
    emission *e = user;
    PWJ_TRY(lower(e, signature, step ? &step->loops.layout : NULL));
    pwj_print_lowered(e->result, e->compilation->typed, &e->compilation->lowered);
    return PWJ_OK;
}

/* GCC has fewer primitives than its target, and only its module says which. */
static pwj_status print_ir(emission *e) {
    if (pwj_backend_for_target(e->request->kernel->backend, &e->to.target) == PWJ_BACKEND_GCCJIT)
        PWJ_TRY(pwj_backend_open(PWJ_BACKEND_GCCJIT, &e->to.target, &e->compiler));
    const pwj_signature *signature = e->call.checked.signature;
    if (signature->sweeps && signature->sweeps->count == 0)
        pwj_buffer_print(e->result, "nothing: every output is empty\n");
    return signature->sweeps || e->call.checked.operands.element_count
               ? visit_steps(e, print_lowered)
               : print_lowered(e, signature, NULL);
}

/* Texts are put one after another, which objects cannot be. */
static pwj_status compile_step(void *user, const pwj_signature *signature, const pwj_step *step) {
    emission *e = user;
    PWJ_TRY(lower(e, signature, &step->loops.layout));
    for (uint32_t i = 0; i < pwj_compilation_count_programs(e->compilation); i++) {
        if (e->format == PWJ_FORMAT_OBJECT && e->result->size)
            return PWJ_FAIL(
                PWJ_ERROR_ARGUMENT,
                "this call compiles to several objects; ask for its assembly, or precompile it");
        pwj_layout_key layout;
        const pwj_compile_request request = {
            pwj_compilation_program(e->compilation, i, &step->loops.layout, &layout), &layout,
            &e->to.target, e->format, false};
        PWJ_TRY(pwj_compile(e->compiler, &request, e->result));
    }
    return PWJ_OK;
}

static pwj_status compile(emission *e) {
    if (e->call.checked.operands.element_count == 0)
        return PWJ_FAIL(PWJ_ERROR_SHAPE, "a call with no elements compiles to nothing");
    PWJ_TRY(pwj_backend_open(e->request->kernel->backend, &e->to.target, &e->compiler));
    return visit_steps(e, compile_step);
}

static pwj_status emit(emission *e) {
    PWJ_TRY(pwj_preview_check(&e->call, e->request));
    PWJ_TRY(e->target_name ? pwj_target_from_name(e->target_name, &e->to.target)
                           : pwj_preview_destination(&e->call, &e->to));
    switch (e->format) {
    case PWJ_FORMAT_PLAN:
        return print_plan(e);
    case PWJ_FORMAT_IR:
        return print_ir(e);
    case PWJ_FORMAT_LLVM:
    case PWJ_FORMAT_ASSEMBLY:
    case PWJ_FORMAT_OBJECT:
        return compile(e);
    }
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT, "format is %d, which is no pwj_format", (int)e->format);
}

/* Clears the result first, because an interrupted attempt may have written part of it. */
static pwj_status attempt(void *argument) {
    emission *e = argument;
    pwj_buffer_destroy(e->result);
    e->compilation = NULL;
    const pwj_status status = emit(e);
    pwj_compilation_destroy(e->compilation);
    return status == PWJ_OK ? pwj_buffer_status(e->result) : status;
}

pwj_status pwj_kernel_emit(pwj_kernel *kernel, const pwj_view *inputs, size_t input_count,
                           const pwj_view *outputs, size_t output_count, const char *target,
                           pwj_format format,
                           void (*write)(void *user, const void *bytes, size_t count), void *user) {
    PWJ_REQUIRE(kernel);
    PWJ_REQUIRE(write);
    const pwj_request request = {kernel, inputs, input_count, outputs, output_count, {0}};
    pwj_buffer result = {.allocator = &kernel->context->host.allocator};
    emission e = {.request = &request, .target_name = target, .format = format, .result = &result};
    const pwj_status status = pwj_compile_guard_run(&kernel->context->interrupt, attempt, &e);
    if (status == PWJ_OK)
        write(user, result.bytes, result.size);
    pwj_buffer_destroy(&result);
    return status;
}
