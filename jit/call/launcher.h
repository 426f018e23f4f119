/* Carries out a call plan. A launch decides nothing and changes nothing in the plan, so several
 * threads may launch one plan at once. */
#ifndef PWJ_JIT_CALL_LAUNCHER_H
#define PWJ_JIT_CALL_LAUNCHER_H

#include "lowering/plan/call_plan.h"

/* The plan's guard must hold for the pointers. PWJ_ERROR_UNSUPPORTED means that the driver would
 * not launch a kernel, and that no output has been written. */
pwj_status pwj_launch_plan(const pwj_call_plan *plan, void *const *pointers, void *stream);

#endif
