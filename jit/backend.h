/* A kernel's backend is its choice of compiler for the CPU: LLVM, GCC or the interpreter. */
#ifndef PWJ_JIT_BACKEND_H
#define PWJ_JIT_BACKEND_H

#include "backends/compilers/compiler.h"

/* The named backends are listed in order of preference. */
typedef enum pwj_backend {
    PWJ_BACKEND_AUTOMATIC, /* on each miss, the first of the others that has or can make the code */
    PWJ_BACKEND_LLVM,
    PWJ_BACKEND_GCCJIT,
    PWJ_BACKEND_INTERPRETER,
} pwj_backend;
enum { PWJ_BACKEND_COUNT = PWJ_BACKEND_INTERPRETER + 1 };

/* Finds the backend of that name. If `given` is NULL, PWJIT_BACKEND supplies the name. */
pwj_status pwj_backend_find(const char *given, pwj_backend *backend);

/* Returns the name that options and the compiler's module use; NULL for the automatic choice. */
const char *pwj_backend_name(pwj_backend backend);

/* A kernel's backend is about the CPU: only LLVM compiles for a GPU. */
pwj_backend pwj_backend_for_target(pwj_backend backend, const pwj_target *target);

/* Opens the compiler that a cache miss would use. For the interpreter it opens LLVM, or else
 * GCC. */
pwj_status pwj_backend_open(pwj_backend backend, const pwj_target *target,
                            const pwj_compiler **compiler);

#endif
