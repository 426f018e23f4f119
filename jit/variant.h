/* A kernel's code for one signature, device, list of output forms and plan. */
#ifndef PWJ_JIT_VARIANT_H
#define PWJ_JIT_VARIANT_H

#include "jit/signature.h"

typedef struct pwj_variant {
    const pwj_prologue *prologue; /* NULL if there is nothing for it to do */
    /* Of compiled code, which owns its prologue. */
    pwj_open_device *device;
    pwj_code *code;
    pwj_layout_key layout;
    /* Of the interpreter, which has no device. */
    pwj_arena arena;
    pwj_lowered lowered;
    /* If the device cannot compute this: why not, in the arena. There is then no code. */
    const char *refusal;
    size_t bytes;                  /* that unloading it would free, roughly */
    struct pwj_stand_in *stand_in; /* if it is one; see eviction.h */
} pwj_variant;

typedef struct pwj_variant_request {
    pwj_kernel *kernel;
    pwj_signature *signature;
    const pwj_operands *operands;
    /* Both NULL for the interpreter. */
    pwj_open_device *device;
    const pwj_layout_key *layout;
} pwj_variant_request;

/* Compiles or loads the variant and adds it to the signature's table. `counter` says which. */
pwj_status pwj_variant_add(const pwj_variant_request *request, pwj_key key,
                           const pwj_variant **variant, pwj_counter *counter);

/* The same for one that is in no table, on the slow path. */
pwj_status pwj_variant_make(const pwj_variant_request *request, pwj_variant **variant,
                            pwj_counter *counter);
void pwj_variant_destroy(pwj_context *context, pwj_variant *variant);

#endif
