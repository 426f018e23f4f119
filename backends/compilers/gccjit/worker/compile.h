/* One use of libgccjit, by a process that ends afterwards. */
#ifndef PWJ_BACKENDS_COMPILERS_GCCJIT_WORKER_COMPILE_H
#define PWJ_BACKENDS_COMPILERS_GCCJIT_WORKER_COMPILE_H

#include "backends/compilers/compiler.h"

/* Writes the kernel's assembly to that file. It frees nothing. */
pwj_status pwj_gcc_compile(const pwj_compile_request *request, const char *path);

#endif
