/* A compiler is a module beside the library, opened on the first cache miss. */
#ifndef PWJ_BACKENDS_COMPILERS_COMPILER_H
#define PWJ_BACKENDS_COMPILERS_COMPILER_H

#include "backends/targets/target.h"
#include "base/buffer.h"
#include "lowering/program.h"

typedef struct pwj_compile_request {
    const pwj_program *program;
    const pwj_layout_key *layout;
    const pwj_target *target;
    pwj_format format; /* LLVM, ASSEMBLY or OBJECT */
    bool is_early;     /* it runs beside the compile of an earlier phase of its sweep */
} pwj_compile_request;

typedef struct pwj_compiler pwj_compiler;

/* Opens the module of that name, such as "llvm", and checks that it is of this build. It lasts as
 * long as the process, so there is nothing to close. */
pwj_status pwj_compiler_open(const char *name, const pwj_compiler **compiler);
pwj_status pwj_compiler_open_file(const char *path, const pwj_compiler **compiler);

/* Whether that module is not installed, or the system lacks what it needs; the thread's message
 * then says which. A module that is damaged or of another build is not absent, and fails to open.
 */
bool pwj_compiler_is_absent(const char *name);

/* Removes from a target's capabilities whatever the compiler cannot do. */
void pwj_compiler_restrict(const pwj_compiler *compiler, pwj_capabilities *capabilities);

/* Appends the result to `output`. Several threads may compile at once. A long compile polls
 * pwj_compile_watch. */
pwj_status pwj_compile(const pwj_compiler *compiler, const pwj_compile_request *request,
                       pwj_buffer *output);

/* Starts a compile that the caller is to finish or drop, as background.h says. Returns NULL if it
 * is a long one, or if there is no thread for it. */
typedef struct pwj_background_compile pwj_background_compile;
pwj_background_compile *pwj_compile_early(const pwj_compiler *compiler,
                                          const pwj_compile_request *request);

#endif
