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
    pwj_shape_class shape_class; /* if the typed kernel points at it */
    pwj_arena arena;
    pwj_typed_kernel *typed;
    pwj_lowered lowered;
} pwj_compilation;

/* Takes the context's compilation if it is for these types, and otherwise types the kernel. Destroy
 * the result whatever the outcome. */
pwj_status pwj_compilation_open(const pwj_typing_key *typing, pwj_compilation **compilation);

/* Lowers for a target, or else for the interpreter. `device` and `compiler` may be NULL, and so may
 * `layout` unless the kernel was typed with shapes. */
pwj_status pwj_compilation_lower(pwj_compilation *compilation, const pwj_operand_type *output_types,
                                 const pwj_layout_key *layout, const pwj_target *target,
                                 const pwj_device_traits *device, const pwj_compiler *compiler);

/* What was lowered is one program, or the phases of one. This gives each with its layout key. */
uint32_t pwj_compilation_count_programs(const pwj_compilation *compilation);
const pwj_program *pwj_compilation_program(const pwj_compilation *compilation, uint32_t number,
                                           const pwj_layout_key *whole, pwj_layout_key *own);

/* Makes this the context's compilation, and destroys the previous one. It is NULL or unlowered. */
void pwj_compilation_keep(pwj_context *context, pwj_compilation *compilation);

void pwj_compilation_destroy(pwj_compilation *compilation);

#endif
