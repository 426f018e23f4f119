/* Fills the cache folder with code for a process that may have no compiler. */
#ifndef PWJ_JIT_API_PRECOMPILE_H
#define PWJ_JIT_API_PRECOMPILE_H

#include "jit/call/request.h"

typedef enum pwj_plans {
    PWJ_PLANS_OWN = 1 << 0,     /* the one that the request's own layout takes */
    PWJ_PLANS_COMMON = 1 << 1,  /* dense, and with inputs broadcast along rows or columns */
    PWJ_PLANS_GENERAL = 1 << 2, /* which serves every layout */
} pwj_plans;

/* As pwj_kernel_precompile, which takes all three kinds of plan. `target` may be NULL. */
pwj_status pwj_precompile(const pwj_request *request, const pwj_target *target, unsigned plans);

#endif
