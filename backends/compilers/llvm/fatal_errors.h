/* Keeps LLVM from ending the host's process. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_FATAL_ERRORS_H
#define PWJ_BACKENDS_COMPILERS_LLVM_FATAL_ERRORS_H

#include "base/arena.h"

/* Once, before any compile. */
void pwj_install_error_handlers(void);

/* As pwj_arena_run, but a failed allocation or a fatal error inside LLVM ends the work too. */
pwj_status pwj_catch_fatal_errors(pwj_arena *arena, void (*work)(void *argument), void *argument);

/* False once that has happened, until the module is loaded anew. No destructor ran on the way out,
 * so LLVM may still hold locks, and what it made must be left as it lies. */
bool pwj_llvm_is_intact(void);

#endif
