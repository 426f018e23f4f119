/* A call taken as far as its plan, for a target that need not be here. No data is read. */
#ifndef PWJ_JIT_REHEARSAL_H
#define PWJ_JIT_REHEARSAL_H

#include "jit/dispatch.h"
#include "lowering/view_addresses.h"

/* Too large for the stack beneath a compiler. */
typedef struct pwj_rehearsal {
    pwj_dispatch dispatch;
    pwj_open_device *device; /* the one whose target is used, if that was not named */
    pwj_space space;
    pwj_layout_key layout;
    pwj_byte_range ranges[PWJ_MAX_OPERANDS];
    pwj_outputs inferred;
    pwj_view outputs[PWJ_MAX_OPERANDS];
    int64_t output_strides[PWJ_MAX_OPERANDS][PWJ_MAX_RANK];
} pwj_rehearsal;

/* Sets the dispatch. A request with no outputs is given those of pwj_kernel_infer. */
pwj_status pwj_rehearsal_check(pwj_rehearsal *r, pwj_kernel *kernel, pwj_request request);

/* The target of that name, or for NULL that of the operands' device. */
pwj_status pwj_rehearsal_target(pwj_rehearsal *r, const char *name, pwj_target *target);

/* Sets the space and the plan, for a call that has elements. */
pwj_status pwj_rehearsal_plan(pwj_rehearsal *r, const pwj_target *target);

#endif
