/* The backend that compiles nothing: it walks a space and interprets the program at each point. It
 * is slow, needs no compiler module, and is the reference that compiled code must agree with. */
#ifndef PWJ_BACKENDS_INTERPRETER_H
#define PWJ_BACKENDS_INTERPRETER_H

#include "base/watch.h"
#include "lowering/program.h"
#include "lowering/space.h"

/* The program is lowered for all-zero capabilities, and the operands are in the host's memory. */
pwj_status pwj_interpret_program(const pwj_program *program, const pwj_space *space,
                                 const uint64_t *uniforms, const pwj_allocator *allocator,
                                 pwj_watch *watch);

#endif
