/* A compiler cannot be stopped half way. A long compile therefore runs on a thread of its own, and
 * an interrupted caller abandons it there. The phases of a sweep use such threads to compile side
 * by side. */
#ifndef PWJ_BACKENDS_COMPILERS_BACKGROUND_H
#define PWJ_BACKENDS_COMPILERS_BACKGROUND_H

#include "backends/compilers/compiler.h"
#include "base/watch.h"

typedef pwj_status (*pwj_compile_function)(const pwj_compiler *compiler,
                                           const pwj_compile_request *request, pwj_buffer *output);

/* Calls `compile` on a new thread with that much stack. */
pwj_status pwj_background_start(pwj_compile_function compile, const pwj_compiler *compiler,
                                const pwj_compile_request *request, size_t stack_bytes,
                                pwj_background_compile **started);

/* Waits until it returns or the watch, which may be NULL, stops. */
pwj_status pwj_background_finish(pwj_background_compile *j, pwj_watch *watch, pwj_buffer *output);

/* Waits for one whose result is not wanted. NULL is ignored. */
void pwj_background_drop(pwj_background_compile *j);

/* Waits until no such thread is inside a compiler. */
void pwj_await_background_compiles(void);

#endif
