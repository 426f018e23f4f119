/* A small launch on a CPU is one call of its code, and takes less time than reaching a runner does.
 * So this part of the CPU's runner is inline, for the launcher. */
#ifndef PWJ_BACKENDS_DEVICES_CPU_ONE_CALL_H
#define PWJ_BACKENDS_DEVICES_CPU_ONE_CALL_H

#include "backends/devices/runner.h"
#include "backends/targets/block.h"
#include "base/float_mode.h"
#include "base/stack.h"

/* What pwj_cpu_runner's `set_up` finds. */
typedef struct pwj_cpu_setup {
    pwj_block_function only_call; /* NULL unless the one tile needs no staging and no tails */
    uint32_t stack;               /* that the code takes */
    bool is_in_place;
    bool is_one_tile; /* the launch is small, and skips the arithmetic of tiling */
} pwj_cpu_setup;

static inline bool pwj_is_one_call(const pwj_cpu_setup *setup) {
    enum { LEAST_STACK = 4 << 10 }; /* which any thread that can make a call has left */
    return setup->only_call &&
           (setup->stack <= LEAST_STACK || !pwj_stack_lacks(setup->stack + LEAST_STACK));
}

/* Of a space of rank 1 or 2. */
static inline void pwj_place_only_tile(const pwj_space *space, const uint64_t *bases,
                                       pwj_block *tile) {
    const size_t count = space->operand_count, inner = space->rank == 2;
    const int64_t *column_strides = space->strides + inner * count;
    tile->columns = space->extents[inner];
    tile->rows = inner ? space->extents[0] : 1;
    for (size_t i = 0; i < count; i++)
        tile->operands[i] = (pwj_block_operand){bases[i], column_strides[i], space->strides[i]};
}

static inline pwj_status pwj_make_one_call(const pwj_cpu_setup *setup, const pwj_space *space,
                                           const uint64_t *bases, const uint64_t *uniforms,
                                           pwj_watch *watch) {
    pwj_countdown countdown = pwj_countdown_for(watch);
    pwj_block block;
    block.streaming = block.columns_ahead = block.rows_ahead = 0;
    block.countdown = &countdown;
    pwj_place_only_tile(space, bases, &block);
    const uint64_t mode = pwj_enter_ieee_mode();
    const pwj_failure failure = setup->only_call(&block, uniforms);
    pwj_restore_float_mode(mode);
    return pwj_failure_status(failure);
}

#endif
