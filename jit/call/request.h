/* The first part of every call: its views are checked, and the kernel is typed for their dtypes. No
 * data pointer is looked at. */
#ifndef PWJ_JIT_CALL_REQUEST_H
#define PWJ_JIT_CALL_REQUEST_H

#include "jit/code/signature.h"
#include "lowering/layout/broadcast.h"
#include "lowering/layout/shapes.h"

/* A call as its caller gave it. */
typedef struct pwj_request {
    pwj_kernel *kernel;
    const pwj_view *inputs;
    size_t input_count;
    const pwj_view *outputs;
    size_t output_count;
    pwj_call_options options;
} pwj_request;

/* A checked request points into the request and its arrays, which must outlive it. */
typedef struct pwj_checked_request {
    const pwj_request *request;
    pwj_signature *signature;
    pwj_index_frame frame;
    pwj_operands operands;
    /* These are set only if the signature has sweeps. */
    pwj_call_shapes shapes;
    int64_t frame_shape[PWJ_MAX_SHAPE_RANK];
} pwj_checked_request;

pwj_status pwj_read_call_options(const pwj_call_options *given, pwj_call_options *options);

/* Checks the inputs alone, and finds the signature. */
pwj_status pwj_check_request_inputs(const pwj_request *request, pwj_checked_request *checked);

pwj_status pwj_check_request(const pwj_request *request, pwj_checked_request *checked);

/* Checks a pointwise call again, as one with sweeps that hoist those sets of inputs. It fails if
 * the outputs are larger than the inputs make them. */
pwj_status pwj_check_hoisting_request(const pwj_request *request, const uint64_t *hoisted,
                                      pwj_checked_request *checked);

/* Lists a checked request's data pointers as a launch takes them: the inputs, then the outputs. */
static inline void pwj_request_pointers(const pwj_request *request, void **pointers) {
    for (size_t i = 0; i < request->input_count; i++)
        *pointers++ = request->inputs[i].data;
    for (size_t i = 0; i < request->output_count; i++)
        *pointers++ = request->outputs[i].data;
}

#endif
