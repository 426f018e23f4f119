/* A kernel typed for some input forms, and then lowered, with the arena that both live in.
 *
 * A first call needs the typed kernel twice: for its signature, and a moment later for its code. A
 * context keeps one workspace, the latest, to carry it from the one to the other. */
#ifndef PWJ_JIT_CODE_COMPILATION_H
#define PWJ_JIT_CODE_COMPILATION_H

#include "jit/kernel.h"
#include "lowering/passes/lower.h"

typedef struct pwj_workspace {
    const pwj_kernel *kernel;
    pwj_form input_forms[PWJ_MAX_OPERANDS];
    pwj_arena arena;
    pwj_typed_kernel *typed;
    pwj_lowered lowered;
} pwj_workspace;

/* Takes the context's workspace if it is for these forms, and otherwise types the kernel. Destroy
 * the result whatever the outcome. */
pwj_status pwj_workspace_open(const pwj_kernel *kernel, const pwj_form *input_forms,
                              pwj_workspace **workspace);

/* Lowers for a target, or else for the interpreter. `device` and `compiler` may be NULL. */
pwj_status pwj_workspace_lower(pwj_workspace *workspace, const pwj_form *output_forms,
                               const pwj_target *target, const pwj_device_traits *device,
                               const pwj_compiler *compiler);

/* Makes a workspace that is not yet lowered, or NULL, the context's, and destroys the one before.
 */
void pwj_workspace_keep(pwj_context *context, pwj_workspace *workspace);

void pwj_workspace_destroy(pwj_workspace *workspace);

#endif
