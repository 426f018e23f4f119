/* A small launch often comes down to one call of compiled code, whatever its addresses. A prepared
 * call works that out once, and then goes straight to the code. */
#ifndef PWJ_BACKENDS_CPU_SHORTCUT_H
#define PWJ_BACKENDS_CPU_SHORTCUT_H

#include "backends/cpu/block.h"
#include "backends/cpu/processor.h"
#include "backends/device.h"

#include <string.h>

typedef struct pwj_shortcut {
    pwj_block_function function;
    uint32_t stack;  /* that the caller must check for, or 0 if any thread has enough */
    pwj_block block; /* but for its bases */
} pwj_shortcut;

/* Whether the CPU's `code` has a shortcut through this space. */
bool pwj_cpu_find_shortcut(const pwj_code *code, const pwj_space *space, pwj_shortcut *shortcut);

/* `block` has its operands. No output may share a byte with another of them, since a row's last
 * vector repeats elements. */
static inline pwj_status pwj_cpu_take_shortcut(const pwj_shortcut *shortcut, pwj_block *block,
                                               const uint64_t *uniforms,
                                               const pwj_interrupt *interrupt) {
    memcpy(block, &shortcut->block, offsetof(pwj_block, operands));
    pwj_watch watch = {.interrupt = interrupt};
    pwj_countdown countdown = pwj_countdown_for(&watch);
    block->countdown = &countdown;
    const uint32_t mode = pwj_processor_enter_ieee_mode();
    const pwj_failure failure = shortcut->function(block, uniforms);
    pwj_processor_restore_mode(mode);
    return pwj_failure_status(failure);
}

#endif
