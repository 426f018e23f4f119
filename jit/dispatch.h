/* The steps from a call's views to its launch, shared by plain calls, prepared calls and emit. */
#ifndef PWJ_JIT_DISPATCH_H
#define PWJ_JIT_DISPATCH_H

#include "jit/variant.h"
#include "lowering/broadcast.h"

/* A call as its caller gave it. */
typedef struct pwj_request {
    const pwj_view *inputs;
    size_t input_count;
    const pwj_view *outputs;
    size_t output_count;
    pwj_call_options options;
} pwj_request;

/* All that follows from a request before any data pointer is looked at. */
typedef struct pwj_dispatch {
    pwj_kernel *kernel;
    pwj_signature *signature;
    pwj_index_frame frame;
    int32_t (*thread_limit)(void);
    bool is_usual; /* in the sense of pwj_signature */
    pwj_operands operands;
} pwj_dispatch;

/* The code for a space. */
typedef struct pwj_choice {
    const pwj_variant *variant;
    pwj_counter found; /* by a compile, a disk hit or a memory hit */
} pwj_choice;

pwj_status pwj_read_call_options(const pwj_call_options *given, pwj_call_options *options);

/* Checks the views and types the kernel for them. The dispatch points into the request's arrays. */
pwj_status pwj_dispatch_check(pwj_dispatch *dispatch, pwj_kernel *kernel,
                              const pwj_request *request);

/* Plans the space, and finds, loads or compiles the code for that plan. */
pwj_status pwj_dispatch_choose(const pwj_dispatch *dispatch, const pwj_space *space,
                               pwj_choice *choice);

/* `data` has a pointer for each input that is a scalar. */
pwj_status pwj_dispatch_check_scalars(const pwj_dispatch *dispatch, void *const *data);
pwj_status pwj_dispatch_run_prologue(const pwj_dispatch *dispatch, const pwj_prologue *prologue,
                                     void *const *data, uint64_t *uniforms);
/* Runs the prologue too. */
pwj_status pwj_dispatch_launch(const pwj_dispatch *dispatch, const pwj_space *space,
                               const pwj_choice *choice, void *const *data, void *stream);

/* Fails unless the thread has room for a frame that holds a pwj_space, and for what that calls. */
pwj_status pwj_dispatch_check_stack(void);

/* All of the above. */
pwj_status pwj_dispatch_run(pwj_kernel *kernel, const pwj_request *request);

/* Runs a checked request on copies of the inputs that have a bit in `clobbered`. */
pwj_status pwj_run_on_copies(pwj_kernel *kernel, const pwj_request *request, uint64_t clobbered);

/* The context's kernel that makes those copies, on the same backend as `kernel`, and the dtype that
 * it takes an input as: one of the same size, whose bits it passes on untouched. */
pwj_status pwj_find_copier(const pwj_kernel *kernel, pwj_kernel **copier);
pwj_dtype pwj_carrier_of(pwj_dtype dtype);

/* Both follow a PWJ_ERROR_UNSUPPORTED, whose message says why. The first fails if the kernel may
 * not fall back, and the second runs a checked request on the CPU if it may. */
pwj_status pwj_check_fallback(const pwj_kernel *kernel, pwj_device device);
pwj_status pwj_fall_back(pwj_kernel *kernel, const pwj_request *request);

#endif
