/* Turns a checked request into a call plan. */
#ifndef PWJ_JIT_CALL_PLANNER_H
#define PWJ_JIT_CALL_PLANNER_H

#include "jit/call/request.h"
#include "jit/code/eviction.h"

#include <stdalign.h>

/* A plan, with uninitialised room for its bytes. A plan of dozens of operands or of several steps
 * may outgrow the room, and then moves to the heap. */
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

/* ---- For temporaries.c ----------------------------------------------------------------------- */

/* Chooses the loops of an open step, finds its code, and adds it to the plan. */
pwj_status pwj_plan_add_kernel(pwj_planner *planner, pwj_step *step, pwj_code_request request);

/* Adds the call's kernel on `device`, and gives each operand in the bit set `temporaries` a
 * temporary in scratch of that origin. Earlier steps fill the inputs' temporaries, and later steps
 * copy the outputs' back. `direct` is the step that the call would take with no temporaries. */
pwj_status pwj_plan_with_temporaries(pwj_planner *planner, const pwj_step *direct,
                                     uint64_t temporaries, uint32_t origin,
                                     pwj_open_device *device);

/* Returns the inputs in `hazards` or the outputs in it, whichever take fewer bytes. */
uint64_t pwj_choose_temporaries(const pwj_space *space, uint64_t hazards);

/* Finds the context's copy kernel that has the same backend as `kernel`. */
pwj_status pwj_find_copier(const pwj_kernel *kernel, pwj_kernel **copier);

/* Returns the dtype in which the copy kernel moves elements of that size without changing a bit. */
pwj_dtype pwj_copy_dtype(size_t size);

static inline pwj_code_request pwj_code_request_for(const pwj_checked_request *call,
                                                    pwj_open_device *device) {
    return (pwj_code_request){call->request->kernel, call->signature, call->operands.output_types,
                              device, NULL};
}

#endif
