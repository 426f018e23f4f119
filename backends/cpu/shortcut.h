/* A small launch often comes down to one call of compiled code, whatever its addresses. A prepared
 * call works that out once, and then goes straight to the code. */
#ifndef PWJ_BACKENDS_CPU_SHORTCUT_H
#define PWJ_BACKENDS_CPU_SHORTCUT_H

#include "backends/cpu/block.h"
#include "backends/cpu/processor.h"
#include "backends/device.h"

typedef struct pwj_shortcut {
    pwj_block_function function;
    uint32_t operand_count;
    uint32_t view_count; /* the operands that are not positions */
    pwj_block block;
} pwj_shortcut;

/* Whether the CPU's `code` has a shortcut through this space. */
bool pwj_cpu_find_shortcut(const pwj_code *code, const pwj_space *space, pwj_shortcut *shortcut);

pwj_status pwj_cpu_report_overrun(void);

/* No output may share a byte with another operand, since a row's last vector repeats elements. */
static inline pwj_status pwj_cpu_take_shortcut(const pwj_shortcut *shortcut, const uint64_t *bases,
                                               const uint64_t *uniforms) {
    pwj_block block;
    block.columns = shortcut->block.columns;
    block.rows = shortcut->block.rows;
    block.streaming = block.columns_ahead = block.rows_ahead = 0;
    for (size_t i = 0; i < shortcut->operand_count; i++) {
        const pwj_block_operand *known = &shortcut->block.operands[i];
        block.operands[i] = (pwj_block_operand){i < shortcut->view_count ? bases[i] : known->base,
                                                known->column_stride, known->row_stride};
    }
    const uint32_t mode = pwj_processor_enter_ieee_mode();
    const int32_t overran = shortcut->function(&block, uniforms);
    pwj_processor_restore_mode(mode);
    return overran ? pwj_cpu_report_overrun() : PWJ_OK;
}

#endif
