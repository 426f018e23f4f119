/* LLVM's error handlers and the C++ runtime's are global to each copy of those libraries. So they
 * are set only if the module has its own copies, which nobody else uses. */
#include "backends/compilers/llvm/fatal_errors.h"

#include <llvm-c/ErrorHandling.h>

#include <stdatomic.h>
#include <stdlib.h>

static _Thread_local pwj_arena *running;
static atomic_bool had_fatal_error;

pwj_status pwj_catch_fatal_errors(pwj_arena *arena, void (*work)(void *argument), void *argument) {
    running = arena;
    const pwj_status status = pwj_arena_run(arena, work, argument);
    running = NULL;
    return status;
}

bool pwj_llvm_is_intact(void) {
    return !had_fatal_error;
}

#ifdef PWJ_OWNS_LLVM

static noreturn void give_up(pwj_status status, const char *what, const char *reason) {
    if (!running)
        abort(); /* cannot happen: the module calls LLVM only under pwj_catch_fatal_errors */
    had_fatal_error = true;
    PWJ_RAISE(running, status, "%s: %s", what, reason);
}

static void on_fatal_error(const char *reason) {
    give_up(PWJ_ERROR_COMPILER, "LLVM failed", reason);
}

static void on_failed_new(void) {
    give_up(PWJ_ERROR_MEMORY, "out of memory", "an allocation failed inside LLVM");
}

static void on_failed_malloc(void *user, const char *reason, bool wants_diagnostics) {
    (void)user, (void)reason, (void)wants_diagnostics;
    on_failed_new();
}

/* std::set_new_handler and llvm::install_bad_alloc_error_handler, which have no names in C. */
void *pwj_set_new_handler(void (*handler)(void)) __asm__("_ZSt15set_new_handlerPFvvE");
void pwj_set_malloc_handler(void (*handler)(void *, const char *, bool), void *user) __asm__(
    "_ZN4llvm31install_bad_alloc_error_handlerEPFvPvPKcbES0_");

void pwj_install_error_handlers(void) {
    LLVMInstallFatalErrorHandler(on_fatal_error);
    (void)pwj_set_new_handler(on_failed_new);
    pwj_set_malloc_handler(on_failed_malloc, NULL);
}

/* The linker redirects here each global's request to be destroyed at exit, and it is ignored. One
 * thread may exit while another compiles, and must not free LLVM's tables under it. Nor may a
 * destructor run when a broken module is unloaded. */
int pwj_ignore_destructor(void (*destructor)(void *), void *object,
                          void *library) __asm__("__wrap___cxa_atexit");

int pwj_ignore_destructor(void (*destructor)(void *), void *object, void *library) {
    (void)destructor, (void)object, (void)library;
    return 0;
}

#else

void pwj_install_error_handlers(void) {
}

#endif
