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

/* Is shown each of a kernel's steps, with its loops and without code. */
typedef struct pwj_step_visitor {
    pwj_status (*visit)(void *user, const pwj_signature *signature, const pwj_step *step);
    void *user;
    pwj_hardware hardware;
    bool is_simplest; /* every reduction is to take PWJ_MODE_WHOLE, no shift a view, and no hoist a
                         step */
} pwj_step_visitor;

/* Plans the steps that the call takes if no operands overlap, and stops before their code. The
 * pointers may be NULL, and the call must have elements. */
pwj_status pwj_plan_ahead(const pwj_checked_request *call, void *const *pointers,
                          const pwj_step_visitor *visitor);

/* Unpins the plan's code, and frees its bytes if it owns them. */
void pwj_plan_release(pwj_call_plan *plan);

/* ---- For temporaries.c and sweeps.c ---------------------------------------------------------- */

/* Where scratch is taken to be until a launch: aligned, and far from all else. */
extern const pwj_scratch pwj_planned_scratch;

/* Plans a call whose signature has sweeps, on that device. If it is not the operands', they are all
 * copied to it and back. The first of these starts the plan, and its `overlaps` are the second's.
 */
pwj_status pwj_guard_sweeps(pwj_planner *planner, uint64_t *overlaps);
pwj_status pwj_plan_sweeps(pwj_planner *planner, const uint64_t *overlaps, pwj_open_device *device);
pwj_status pwj_visit_sweeps(pwj_planner *planner, const pwj_step_visitor *visitor);

/* Finds the code of an open step that has its loops, and adds it to the plan. */
pwj_status pwj_plan_add_step(pwj_planner *planner, pwj_step *step, pwj_code_request *request,
                             const uint64_t *bases);

/* Forgets the plan's steps and scratch. */
void pwj_plan_restart(pwj_call_plan *plan);

/* Writes an operand's strides in a temporary, and returns its size in bytes. Of two dimensions with
 * one stride, the inner stays inner. */
uint64_t pwj_pack_operand(const pwj_space *space, uint32_t operand, int64_t *strides);

/* Copies an input from its own memory to such a temporary, or an output the other way. */
pwj_status pwj_plan_add_copy(pwj_planner *planner, const pwj_space *space, uint32_t operand,
                             pwj_location own, pwj_location scratch);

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
    return (pwj_code_request){
        call->request->kernel, call->signature, call->operands.output_types, device, NULL, false};
}

#endif
