/* The state of planning a call whose signature has sweeps. sweeps.c makes the choices and adds the
 * steps, and sweep_space.c works out where each operand of a sweep is. */
#ifndef PWJ_JIT_CALL_SWEEPER_H
#define PWJ_JIT_CALL_SWEEPER_H

#include "jit/call/planner.h"
#include "lowering/plan/boxes.h"

typedef struct pwj_sweeper {
    pwj_planner *planner;
    const pwj_checked_request *call;
    pwj_signature *signature;
    pwj_signature *viewing;          /* the same with shifted views, or NULL */
    const pwj_step_visitor *visitor; /* if not NULL, steps are shown to it and get no code */
    pwj_open_device *device;         /* otherwise, the one that they run on */
    pwj_hardware hardware;
    uint32_t scratch;     /* its origin */
    uint64_t temporaries; /* a bit for each of the call's operands that is in one */
    bool has_boxes;
    pwj_location locations[PWJ_MAX_OPERANDS];
    pwj_location buffers[PWJ_MAX_BUFFERS];
    int64_t runs[PWJ_MAX_SWEEPS];
    int64_t offsets[PWJ_MAX_SHIFTS];
    pwj_boxes boxes;
    pwj_space view, trial;
} pwj_sweeper;

/* The number of an input or output among the call's operands. */
uint32_t pwj_sweep_operand_number(const pwj_operands *operands, const pwj_sweep_operand *operand);

/* Writes a space with each of the sweep's long dimensions. `locations` may be NULL, and those of
 * the buffers that it writes are left out. */
pwj_status pwj_fill_sweep_space(pwj_sweeper *s, const pwj_sweep *sweep, pwj_space *space,
                                pwj_location *locations);

/* Ors the strides of a table's indices. A low bit is clear only if it is in all of them. */
uint64_t pwj_table_stride_bits(pwj_sweeper *s, const pwj_sweep *sweep, uint32_t operand);

#endif
