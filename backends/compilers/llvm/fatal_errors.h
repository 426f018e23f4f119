/* Keeps LLVM from ending the host's process. */
#ifndef PWJ_BACKENDS_COMPILERS_LLVM_FATAL_ERRORS_H
#define PWJ_BACKENDS_COMPILERS_LLVM_FATAL_ERRORS_H

#include "base/arena.h"

/* Call this once, before any compile. */
void pwj_install_error_handlers(void);

/* As pwj_arena_run, but a failed allocation or a fatal error inside LLVM ends the work too. */
pwj_status pwj_catch_fatal_errors(pwj_arena *arena, void (*work)(void *argument), void *argument);

/* Returns false after such a failure, until the module is loaded anew. No destructor ran on the way
 * out, so LLVM may still hold locks, and its objects must not be touched. */
bool pwj_llvm_is_intact(void);

#endif
