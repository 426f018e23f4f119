/* A call plan that is kept, with the request that it was made from. */
#ifndef PWJ_JIT_CALL_PREPARED_H
#define PWJ_JIT_CALL_PREPARED_H

#include "jit/call/request.h"
#include "lowering/plan/call_plan.h"

/* A prepared call is one allocation: this struct, the request's views and their arrays, and the
 * plan's bytes. It never changes, so several threads may launch it at once. */
struct pwj_call {
    pwj_call_plan plan;
    pwj_request request; /* to plan again from, if a launch breaks the guard */
};

/* Checks the request, and plans it for those pointers. If they are NULL, it takes the views' own.
 */
pwj_status pwj_prepare_request(const pwj_request *request, void *const *pointers, pwj_call **call);

#endif
