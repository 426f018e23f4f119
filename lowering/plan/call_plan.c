#include "lowering/plan/call_plan.h"

#include "base/memory.h"

#include <string.h>

enum { SCRATCH_ALIGNMENT = 64 };

__attribute__((cold)) bool pwj_plan_grow(pwj_call_plan *plan, size_t needed) {
    char *bytes = pwj_allocate(plan->allocator, 2 * needed);
    if (!bytes)
        return false;
    memcpy(bytes, plan->bytes, plan->size);
    if (plan->owns_bytes)
        pwj_release(plan->allocator, plan->bytes);
    plan->bytes = bytes;
    plan->capacity = 2 * needed;
    plan->owns_bytes = true;
    return true;
}

pwj_location pwj_plan_add_scratch(pwj_call_plan *plan, uint32_t origin, uint64_t bytes) {
    uint64_t *size = &plan->scratch.by_origin[origin - PWJ_FROM_ZERO];
    const uint64_t offset = (*size + SCRATCH_ALIGNMENT - 1) & -(uint64_t)SCRATCH_ALIGNMENT;
    if (__builtin_add_overflow(offset, bytes, size) || *size > INT64_MAX)
        *size = INT64_MAX; /* which no device can allocate */
    return (pwj_location){origin, offset};
}
