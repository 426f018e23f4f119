/* A call plan says all that a call will do: a list of steps, the scratch memory that they need, and
 * a guard. It holds no address, so it can be kept and launched on other data.
 *
 * Most calls have one step. Here is the plan of `u[1:] = u[1:] + u[:-1]` on 1,001 float32 elements.
 * The caller's pointers are the two inputs and then the output:
 *
 *     guard     pointer 0 is at pointer 2, and pointer 1 is 4 bytes before it
 *     scratch   4,000 bytes on the device
 *     step 0    the copy kernel, over 1,000 elements: scratch + 0 from pointer 1
 *     step 1    the user's kernel, over 1,000 elements: pointer 2 from pointer 0 and scratch + 0
 *
 * A plan's parts have the sizes that its rank and operands need, and stand end to end in one run of
 * bytes: the guard, the shape, and then each step with its locations, its space and its setup.
 * Nothing in those bytes points into them, so they are copied whole. */
#ifndef PWJ_LOWERING_PLAN_CALL_PLAN_H
#define PWJ_LOWERING_PLAN_CALL_PLAN_H

#include "lowering/plan/guard.h"
#include "lowering/plan/loop_plan.h"
#include "lowering/plan/simt/general.h"
#include "lowering/plan/simt/launch.h"

/* A location's origin is what its offset counts from. Smaller values number the caller's
 * pointers. */
enum {
    PWJ_FROM_ZERO = PWJ_MAX_OPERANDS, /* a position, whose offset is its first value */
    PWJ_FROM_DEVICE_SCRATCH,
    PWJ_FROM_HOST_SCRATCH,
    PWJ_ORIGIN_END,
};

typedef struct pwj_location {
    uint32_t origin;
    uint64_t offset;
} pwj_location;

/* Indexed by origin - PWJ_FROM_ZERO. In a plan these are sizes, and during a launch addresses. */
typedef struct pwj_scratch {
    uint64_t by_origin[PWJ_ORIGIN_END - PWJ_FROM_ZERO];
} pwj_scratch;

typedef struct pwj_step {
    uint32_t size;         /* with all that follows it */
    uint32_t space_offset; /* from the step's start, as is the next */
    uint32_t setup_offset; /* where the runner's `set_up` wrote its results */
    bool has_new_code;     /* it was compiled or read from disk for this plan */
    /* If there is no code, the device's driver copies operand 1 to operand 0. The space then has
     * rank 0, and its elements are bytes. */
    const struct pwj_code *code;
    struct pwj_code_slot *pinned; /* keeps the code loaded; NULL if it is never unloaded */
    pwj_loop_plan loops;
    pwj_location locations[]; /* one for each operand */
} pwj_step;

typedef struct pwj_call_plan {
    pwj_kernel *kernel;
    struct pwj_open_device *device; /* that the operands are on */
    int32_t (*thread_limit)(void);
    uint64_t scalars; /* a bit for each of the caller's pointers that is a scalar's */
    /* By input, if a step may read a scalar after another has written an output; else NULL. */
    const pwj_operand_type *scalar_types;
    pwj_scratch scratch;
    int32_t rank;   /* of the shape that `size` reads, and 0 if the kernel reads none */
    bool is_direct; /* it is one launch of the kernel, on the caller's memory */
    bool falls_back;
    bool owns_bytes;
    const pwj_allocator *allocator;
    char *bytes;
    size_t first_step, size, capacity; /* an empty call has no step */
} pwj_call_plan;

static inline bool pwj_plan_has_scratch(const pwj_call_plan *plan) {
    return plan->scratch.by_origin[1] | plan->scratch.by_origin[2];
}

static inline pwj_guard *pwj_plan_guard(const pwj_call_plan *plan) {
    return (pwj_guard *)plan->bytes;
}

static inline int64_t *pwj_plan_shape(const pwj_call_plan *plan) {
    return (int64_t *)(plan->bytes + plan->first_step) - plan->rank;
}

/* For `for (step = first; step != end; step = next)`. */
static inline pwj_step *pwj_plan_first_step(const pwj_call_plan *plan) {
    return (pwj_step *)(plan->bytes + plan->first_step);
}

static inline pwj_step *pwj_plan_end(const pwj_call_plan *plan) {
    return (pwj_step *)(plan->bytes + plan->size);
}

static inline pwj_step *pwj_step_next(const pwj_step *step) {
    return (pwj_step *)((const char *)step + step->size);
}

static inline pwj_space *pwj_step_space(const pwj_step *step) {
    return (pwj_space *)((const char *)step + step->space_offset);
}

static inline void *pwj_step_setup(const pwj_step *step) {
    return (char *)step + step->setup_offset;
}

static inline void pwj_step_bases(const pwj_step *step, void *const *pointers,
                                  const pwj_scratch *scratch, uint64_t *bases) {
    for (uint32_t i = 0, count = pwj_step_space(step)->operand_count; i < count; i++) {
        const pwj_location at = step->locations[i];
        bases[i] =
            at.offset + (at.origin < PWJ_FROM_ZERO ? (uintptr_t)pointers[at.origin]
                                                   : scratch->by_origin[at.origin - PWJ_FROM_ZERO]);
    }
}

/* A GPU's setup is the largest: a count of blocks, and the index words of its arguments. */
static inline size_t pwj_setup_room(int32_t rank, uint32_t operand_count) {
    return sizeof(uint64_t) *
           (1 + PWJ_TEAM_HEADER_WORDS + (size_t)rank * (PWJ_SIMT_STRIDES + operand_count));
}

bool pwj_plan_grow(pwj_call_plan *plan, size_t needed);

/* Opens a step at the end of the plan, with room for a space of that size and for any runner's
 * setup. NULL if there is no memory. It moves the plan's bytes if they have too little room. */
static inline pwj_step *pwj_plan_open_step(pwj_call_plan *plan, int32_t rank,
                                           uint32_t operand_count) {
    const int32_t most = rank > PWJ_SIMT_GENERAL_RANK ? rank : PWJ_SIMT_GENERAL_RANK;
    const size_t space_offset = sizeof(pwj_step) + operand_count * sizeof(pwj_location);
    const size_t needed = plan->size + space_offset + pwj_space_size(most, operand_count) +
                          pwj_setup_room(most, operand_count);
    if (needed > plan->capacity && !pwj_plan_grow(plan, needed))
        return NULL;
    pwj_step *step = pwj_plan_end(plan);
    step->space_offset = (uint32_t)space_offset;
    step->has_new_code = false;
    step->code = NULL;
    step->pinned = NULL;
    return step;
}

/* Places the setup of an open step, whose space is final. */
static inline void *pwj_step_start_setup(pwj_step *step) {
    const pwj_space *space = pwj_step_space(step);
    step->setup_offset =
        step->space_offset +
        (uint32_t)pwj_space_size(space->rank + space->repeat_rank, space->operand_count);
    return pwj_step_setup(step);
}

/* Adds the open step to the plan. */
static inline void pwj_plan_close_step(pwj_call_plan *plan, pwj_step *step, size_t setup_size) {
    step->size = step->setup_offset + (((uint32_t)setup_size + 7) & ~7U);
    plan->size += step->size;
}

/* Sets aside scratch of that origin, aligned for any access. */
pwj_location pwj_plan_add_scratch(pwj_call_plan *plan, uint32_t origin, uint64_t bytes);

#endif
