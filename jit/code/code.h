/* A kernel's code for one signature, list of output types, device and layout key. */
#ifndef PWJ_JIT_CODE_CODE_H
#define PWJ_JIT_CODE_CODE_H

#include "backends/devices/runner.h"
#include "jit/code/signature.h"
#include "lowering/passes/prologue.h"

typedef struct pwj_code {
    const pwj_runner *runner; /* the device's, or the interpreter */
    pwj_open_device *device;
    pwj_executable *executable;
    const pwj_prologue *prologue; /* follows this struct; NULL if there is nothing for it to do */
    size_t bytes;                 /* that unloading it would free, roughly */
    pwj_layout_key layout;        /* the one that was asked for, or the general one */
    bool is_precompiled;
    /* The rest of its request, from which to ask for the same code for a list. */
    pwj_kernel *kernel;
    pwj_signature *signature;
    pwj_operand_type output_types[PWJ_MAX_OPERANDS];
} pwj_code;

typedef struct pwj_code_request {
    pwj_kernel *kernel;
    pwj_signature *signature;
    const pwj_operand_type *output_types;
    pwj_open_device *device;
    const pwj_layout_key *layout;
    bool has_alternative; /* which may be precompiled, and so is better than the interpreter */
} pwj_code_request;

/* Loads the code from the cache, or compiles it; `counter` says which. Call it inside the compile
 * guard. PWJ_ERROR_UNSUPPORTED means that the device cannot compute the kernel. */
pwj_status pwj_code_make(const pwj_code_request *request, pwj_code **code, pwj_counter *counter);

/* NULL is ignored. */
void pwj_code_destroy(pwj_code *code);

#endif
