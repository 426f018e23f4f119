/* A kernel typed for some input types, and then lowered, with the arena that both live in.
 *
 * A first call needs the typed kernel twice: for its signature, and a moment later for its code. A
 * context keeps one compilation, the latest, to carry it from the one to the other. */
#ifndef PWJ_JIT_CODE_COMPILATION_H
#define PWJ_JIT_CODE_COMPILATION_H

#include "jit/kernel.h"
#include "lowering/passes/lower.h"

typedef struct pwj_compilation {
    const pwj_kernel *kernel;
    pwj_operand_type input_types[PWJ_MAX_OPERANDS];
    pwj_arena arena;
    pwj_typed_kernel *typed;
    pwj_lowered lowered;
} pwj_compilation;

/* Takes the context's compilation if it is for these types, and otherwise types the kernel. Destroy
 * the result whatever the outcome. */
pwj_status pwj_compilation_open(const pwj_kernel *kernel, const pwj_operand_type *input_types,
                                pwj_compilation **compilation);

/* Lowers for a target, or else for the interpreter. `device` and `compiler` may be NULL. */
pwj_status pwj_compilation_lower(pwj_compilation *compilation, const pwj_operand_type *output_types,
                                 const pwj_target *target, const pwj_device_traits *device,
                                 const pwj_compiler *compiler);

/* Makes this the context's compilation, and destroys the previous one. It is NULL or unlowered. */
void pwj_compilation_keep(pwj_context *context, pwj_compilation *compilation);

void pwj_compilation_destroy(pwj_compilation *compilation);

#endif
