/* Copies of rows and columns between layouts, by which operands are staged. */
#ifndef PWJ_BACKENDS_DEVICES_CPU_COPY_H
#define PWJ_BACKENDS_DEVICES_CPU_COPY_H

#include "backends/targets/block.h"

/* Writes no other byte, and reads none before the first element or after the last. `size` is 1, 2,
 * 4, 8 or 16. */
void pwj_copy_elements(pwj_block_operand to, pwj_block_operand from, int64_t columns, int64_t rows,
                       unsigned size);

/* The same operand, from that element on. */
static inline pwj_block_operand pwj_operand_at(pwj_block_operand operand, int64_t column,
                                               int64_t row) {
    operand.base += (uint64_t)column * (uint64_t)operand.column_stride +
                    (uint64_t)row * (uint64_t)operand.row_stride;
    return operand;
}

#endif
