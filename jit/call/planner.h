/* Turns a checked request into a call plan. */
#ifndef PWJ_JIT_CALL_PLANNER_H
#define PWJ_JIT_CALL_PLANNER_H

#include "jit/call/request.h"
#include "jit/code/eviction.h"

#include <stdalign.h>

/* A plan and room for its bytes, which is never cleared. A plan that outgrows it, as one of dozens
 * of operands or of several steps may, moves to the heap. */
typedef struct pwj_planner {
    pwj_call_plan plan;
    const pwj_checked_request *call;
    void *const *pointers;
    uint64_t bases[PWJ_MAX_OPERANDS]; /* of the call's operands, where the caller has them */
    bool is_refused;                  /* the device's driver would not launch a kernel */
    alignas(8) char room[8 << 10];
} pwj_planner;

/* Plans the call for those pointers, and finds or compiles each step's code. If `is_refused`, the
 * plan launches no kernel on the operands' device. Release the plan whatever the outcome. */
pwj_status pwj_plan_call(pwj_planner *planner, const pwj_checked_request *call,
                         void *const *pointers, bool is_refused);

/* Plans the one step that the call takes if no operands overlap, and stops before its code. The
 * pointers may be NULL, and the call must have elements. Release the plan as above. */
pwj_status pwj_plan_loops(pwj_planner *planner, const pwj_checked_request *call,
                          void *const *pointers, pwj_loop_style style, const pwj_step **step);

/* Unpins the plan's code, and frees its bytes if it owns them. */
void pwj_plan_release(pwj_call_plan *plan);

/* ---- For staging.c --------------------------------------------------------------------------- */

/* Chooses the loops of an open step, finds its code, and adds it to the plan. */
pwj_status pwj_plan_add_kernel(pwj_planner *planner, pwj_step *step, pwj_code_request request);

/* Adds the call's kernel, on `device`, with the operands that have a bit in `staged` held in
 * scratch of that origin. Steps before it copy those inputs in, and steps after it copy those
 * outputs out. `direct` is the call's step as it would be with nothing staged. */
pwj_status pwj_plan_staged(pwj_planner *planner, const pwj_step *direct, uint64_t staged,
                           uint32_t origin, pwj_open_device *device);

/* Of the operands in `hazards`, either the inputs or the outputs, whichever are fewer bytes. */
uint64_t pwj_choose_temporaries(const pwj_space *space, uint64_t hazards);

/* The context's kernel that makes those copies, on the same backend as `kernel`. */
pwj_status pwj_find_copier(const pwj_kernel *kernel, pwj_kernel **copier);

/* The dtype of that size that the copier is given, since it passes its bits on untouched. */
pwj_dtype pwj_carrier_of(size_t size);

static inline pwj_code_request pwj_code_request_for(const pwj_checked_request *call,
                                                    pwj_open_device *device) {
    return (pwj_code_request){call->request->kernel, call->signature, call->operands.output_types,
                              device, NULL};
}

#endif
