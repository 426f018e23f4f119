#include "lowering/plan/call_plan.h"

#include "base/memory.h"
#include "lowering/plan/simt/general.h"
#include "lowering/plan/simt/launch.h"

#include <string.h>

enum { SCRATCH_ALIGNMENT = 64 };

/* A GPU's setup is the largest: a count of blocks, and the index words of its arguments. */
static size_t setup_room(int32_t rank, uint32_t operand_count) {
    return sizeof(uint64_t) *
           (1 + PWJ_TEAM_HEADER_WORDS + (size_t)rank * (PWJ_SIMT_STRIDES + operand_count));
}

static __attribute__((cold)) bool grow(pwj_call_plan *plan, size_t needed) {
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

pwj_step *pwj_plan_open_step(pwj_call_plan *plan, int32_t rank, uint32_t operand_count) {
    const int32_t most = rank > PWJ_SIMT_GENERAL_RANK ? rank : PWJ_SIMT_GENERAL_RANK;
    const size_t space_offset = sizeof(pwj_step) + operand_count * sizeof(pwj_location);
    const size_t needed = plan->size + space_offset + pwj_space_size(most, operand_count) +
                          setup_room(most, operand_count);
    if (needed > plan->capacity && !grow(plan, needed))
        return NULL;
    pwj_step *step = pwj_plan_end(plan);
    step->space_offset = (uint32_t)space_offset;
    step->has_new_code = false;
    step->code = NULL;
    step->pinned = NULL;
    return step;
}

void *pwj_step_start_setup(pwj_step *step) {
    const pwj_space *space = pwj_step_space(step);
    step->setup_offset =
        step->space_offset +
        (uint32_t)pwj_space_size(space->rank + space->repeat_rank, space->operand_count);
    return pwj_step_setup(step);
}

pwj_location pwj_plan_add_scratch(pwj_call_plan *plan, uint32_t origin, uint64_t bytes) {
    uint64_t *size = &plan->scratch.by_origin[origin - PWJ_FROM_ZERO];
    const uint64_t offset = (*size + SCRATCH_ALIGNMENT - 1) & -(uint64_t)SCRATCH_ALIGNMENT;
    if (__builtin_add_overflow(offset, bytes, size) || *size > INT64_MAX)
        *size = INT64_MAX; /* which no device can allocate */
    return (pwj_location){origin, offset};
}
