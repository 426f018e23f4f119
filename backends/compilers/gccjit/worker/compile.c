#include "backends/compilers/gccjit/worker/compile.h"

#include "backends/compilers/gccjit/worker/emitter.h"
#include "backends/targets/block.h"
#include "backends/targets/x86.h"
#include "base/memory.h"

#include <stdio.h>

static const char *const options[] = {
    /* These keep the primitives' defined results. */
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fno-delete-null-pointer-checks", /* for the reason in cmake/Flags.cmake */
    /* An image calls nothing outside itself, and is never unwound. */
    "-fno-tree-loop-distribute-patterns",
    "-fno-stack-protector",
    "-fno-asynchronous-unwind-tables",
    /* Routines are out of line on purpose, and every loop over lanes is worth vectorising. */
    "-fno-inline",
    "-fno-inline-functions-called-once",
    "-ftree-loop-vectorize",
    "-fvect-cost-model=unlimited",
    "--param=vect-max-peeling-for-alignment=0",
    "--param=vect-epilogues-nomask=0",
    /* Unrolls the short lane loops once they are vectors, which puts their slots in registers. */
    "-fpeel-loops",
};

static void set_x86_options(gcc_jit_context *context, const pwj_target *target) {
    char option[64];
    (void)snprintf(option, sizeof option, "-march=%s", target->name);
    gcc_jit_context_add_command_line_option(context, option);
    (void)snprintf(option, sizeof option, "-mprefer-vector-width=%u",
                   8 * pwj_x86_register_bytes(target));
    gcc_jit_context_add_command_line_option(context, option);
    gcc_jit_context_add_command_line_option(context, "-fcf-protection=none");
}

static void set_options(gcc_jit_context *context, const pwj_target *target) {
    gcc_jit_context_set_bool_print_errors_to_stderr(context, false);
    gcc_jit_context_set_int_option(context, GCC_JIT_INT_OPTION_OPTIMIZATION_LEVEL, 1);
    for (size_t i = 0; i < PWJ_COUNT(options); i++)
        gcc_jit_context_add_command_line_option(context, options[i]);
    if (target->architecture == PWJ_ARCHITECTURE_X86_64)
        set_x86_options(context, target);
}

pwj_status pwj_gcc_compile(const pwj_compile_request *request, const char *path) {
    const pwj_target *target = request->target;
    pwj_capabilities capabilities;
    pwj_target_capabilities(target, &capabilities);
    pwj_arena arena = {.allocator = &pwj_system_allocator};
    pwj_gcc_unit unit = {.arena = &arena,
                         .context = gcc_jit_context_acquire(),
                         .program = request->program,
                         .layout = request->layout,
                         .lanes = pwj_block_lanes(request->program, target),
                         .mask_dtype = pwj_block_working_dtype(request->program),
                         .has_fma = !capabilities.lacks[PWJ_OP_FMA]};
    set_options(unit.context, target);
    PWJ_TRY(pwj_arena_run(&arena, pwj_gcc_emit_kernel, &unit));
    gcc_jit_context_compile_to_file(unit.context, GCC_JIT_OUTPUT_KIND_ASSEMBLER, path);
    const char *error = gcc_jit_context_get_first_error(unit.context);
    return error ? PWJ_FAIL(PWJ_ERROR_COMPILER, "%s", error) : PWJ_OK;
}
