/* Which compiler makes a kernel's code, if any does. */
#ifndef PWJ_JIT_BACKEND_H
#define PWJ_JIT_BACKEND_H

#include "backends/compilers/compiler.h"

/* After the first, in the order of preference. */
typedef enum pwj_backend {
    PWJ_BACKEND_AUTOMATIC, /* on each miss, the first of the others that has or can make the code */
    PWJ_BACKEND_LLVM,
    PWJ_BACKEND_GCCJIT,
    PWJ_BACKEND_INTERPRETER,
} pwj_backend;
enum { PWJ_BACKEND_COUNT = PWJ_BACKEND_INTERPRETER + 1 };

/* The backend of that name, or for NULL the one that PWJIT_BACKEND names. */
pwj_status pwj_backend_find(const char *given, pwj_backend *backend);

/* As options name it, and as its module is named. NULL for the automatic choice. */
const char *pwj_backend_name(pwj_backend backend);

/* A kernel's backend is about the CPU: only LLVM compiles for a GPU. */
pwj_backend pwj_backend_for_target(pwj_backend backend, const pwj_target *target);

/* Opens the compiler that a miss would use, with LLVM's or else GCC's standing in for the
 * interpreter. */
pwj_status pwj_backend_open(pwj_backend backend, const pwj_target *target,
                            const pwj_compiler **compiler);

#endif
