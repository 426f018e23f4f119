#include "jit/backend.h"

#include "base/options.h"
#include "jit/arguments.h"
#include "jit/compile_guard.h"
#include "jit/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[PWJ_BACKEND_COUNT] = {NULL, PWJ_BACKEND_NAMES};

pwj_status pwj_backend_find(const char *given, pwj_backend *backend) {
    const char *name = given ? given : getenv("PWJIT_BACKEND");
    *backend = PWJ_BACKEND_AUTOMATIC;
    if (!name || (!given && !name[0]))
        return PWJ_OK;
    for (*backend = PWJ_BACKEND_LLVM; (int)*backend < PWJ_BACKEND_COUNT; ++*backend)
        if (strcmp(name, names[*backend]) == 0)
            return PWJ_OK;
    return PWJ_FAIL(PWJ_ERROR_ARGUMENT,
                    "there is no backend '%s'%s; choose llvm, gccjit or interpreter", name,
                    given ? "" : ", which PWJIT_BACKEND names");
}

const char *pwj_backend_name(pwj_backend backend) {
    return names[backend];
}

pwj_backend pwj_backend_for_target(pwj_backend backend, const pwj_target *target) {
    return pwj_target_execution(target) == PWJ_EXECUTION_SIMT ? PWJ_BACKEND_LLVM : backend;
}

pwj_status pwj_backend_open(pwj_backend backend, const pwj_target *target,
                            const pwj_compiler **compiler) {
    backend = pwj_backend_for_target(backend, target);
    if (backend == PWJ_BACKEND_AUTOMATIC || backend == PWJ_BACKEND_INTERPRETER) {
        const bool only_gcc = pwj_compiler_is_absent(names[PWJ_BACKEND_LLVM]) &&
                              !pwj_compiler_is_absent(names[PWJ_BACKEND_GCCJIT]);
        backend = only_gcc ? PWJ_BACKEND_GCCJIT : PWJ_BACKEND_LLVM;
    }
    return pwj_compiler_open(names[backend], compiler);
}

/* Until some call has missed the cache, no compiler was wanted, and none is loaded to find out. */
pwj_status pwj_kernel_check_compiler(const pwj_kernel *kernel) {
    PWJ_REQUIRE(kernel);
    if (kernel->backend != PWJ_BACKEND_AUTOMATIC ||
        pwj_counters_total(&kernel->context->counters, PWJ_COUNT_COMPILE) == 0)
        return PWJ_OK;
    const pwj_compile_guard guard = pwj_compile_guard_enter();
    char no_llvm[512] = "";
    if (pwj_compiler_is_absent(names[PWJ_BACKEND_LLVM]))
        (void)snprintf(no_llvm, sizeof no_llvm, "%s", pwj_error_message());
    const bool has_none = no_llvm[0] && pwj_compiler_is_absent(names[PWJ_BACKEND_GCCJIT]);
    pwj_compile_guard_leave(&guard);
    if (!has_none)
        return PWJ_OK;
    return PWJ_FAIL(
        PWJ_ERROR_COMPILER,
        "no compiler was found, so kernels are interpreted, which is many times slower. "
        "Install one, or ask for the interpreter backend.\n  llvm: %s\n  gccjit: %s",
        no_llvm, pwj_error_message());
}
