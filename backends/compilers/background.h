/* A compiler cannot be stopped half way. A long compile therefore runs on a thread of its own, and
 * an interrupted caller abandons it there. */
#ifndef PWJ_BACKENDS_COMPILERS_BACKGROUND_H
#define PWJ_BACKENDS_COMPILERS_BACKGROUND_H

#include "backends/compilers/compiler.h"
#include "base/watch.h"

typedef pwj_status (*pwj_compile_function)(const pwj_compiler *compiler,
                                           const pwj_compile_request *request, pwj_buffer *output);

/* Calls `compile` on a new thread with that much stack, and waits until it returns or the watch,
 * which may be NULL, stops. */
pwj_status pwj_compile_in_background(pwj_compile_function compile, const pwj_compiler *compiler,
                                     const pwj_compile_request *request, size_t stack_bytes,
                                     pwj_watch *watch, pwj_buffer *output);

/* Waits until no such thread is inside a compiler. */
void pwj_await_background_compiles(void);

#endif
