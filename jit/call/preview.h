/* A call that is planned and never launched, for a target that need not be here. `emit` and
 * `precompile` take calls this far. */
#ifndef PWJ_JIT_CALL_PREVIEW_H
#define PWJ_JIT_CALL_PREVIEW_H

#include "jit/call/planner.h"

typedef struct pwj_preview {
    pwj_request request;
    pwj_checked_request checked;
    pwj_view outputs[PWJ_MAX_OPERANDS];
    int64_t numbers[12 * PWJ_MAX_RANK]; /* the shapes and strides of inferred outputs */
} pwj_preview;

/* A target, with a device of it if one is to be used. */
typedef struct pwj_destination {
    pwj_target target;
    pwj_open_device *device;
} pwj_destination;

/* Checks the request, and infers its outputs if it has none. Any cast to an output is allowed. */
pwj_status pwj_preview_check(pwj_preview *preview, const pwj_request *request);

/* Sets the destination to the device that the operands are on. */
pwj_status pwj_preview_destination(const pwj_preview *preview, pwj_destination *destination);

/* Shows each step of a call that has elements to the visitor, whose hardware this fills in. */
pwj_status pwj_preview_plan(const pwj_preview *preview, const pwj_destination *destination,
                            pwj_step_visitor visitor);

#endif
