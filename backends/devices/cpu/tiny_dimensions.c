/* Where the inner dimensions are all tiny, no one of them is worth a loop. They are merged into one
 * row, and a table says where each of its elements lies in each staged operand. */
#include "backends/devices/cpu/copy.h"
#include "backends/devices/cpu/job.h"

#include <string.h>

static void fill_offsets(const pwj_space *space, int32_t first, uint32_t operand,
                         uint64_t *offsets) {
    int64_t filled = 1;
    offsets[0] = 0;
    for (int32_t d = space->rank - 1; d >= first; d--) {
        const uint64_t stride = (uint64_t)pwj_space_stride(space, d, operand);
        for (int64_t i = filled; i < filled * space->extents[d]; i++)
            offsets[i] = offsets[i - filled] + stride;
        filled *= space->extents[d];
    }
}

void pwj_merge_columns(const pwj_job *job, pwj_space *merged, uint64_t *offsets) {
    const pwj_space *space = job->space;
    const int32_t first = job->traversal.row_dimension + 1;
    const size_t outer_strides = (size_t)first * space->operand_count * sizeof *space->strides;
    memcpy(merged, space, offsetof(pwj_space, strides) + outer_strides);
    merged->rank = first + 1;
    for (int32_t d = first + 1; d < space->rank; d++)
        merged->extents[first] *= space->extents[d];
    for (uint32_t i = 0; i < space->operand_count; i++) {
        pwj_space_strides(merged, first)[i] = pwj_space_stride(space, space->rank - 1, i);
        if (pwj_traversal_stages(&job->traversal, i))
            fill_offsets(space, first, i, offsets + i * merged->extents[first]);
    }
}

static inline __attribute__((always_inline)) void move(char *dense, uint64_t base,
                                                       const uint64_t *offsets, int64_t columns,
                                                       bool is_output, unsigned size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns; i++) {
        char *scattered = (char *)(uintptr_t)(base + offsets[i]);
        if (is_output)
            memcpy(scattered, dense + i * size, size);
        else
            memcpy(dense + i * size, scattered, size);
    }
}

static void write_positions(char *dense, uint64_t base, const uint64_t *offsets, int64_t columns) {
    for (int64_t i = 0; i < columns; i++)
        memcpy(dense + i * sizeof base, &(uint64_t){base + offsets[i]}, sizeof base);
}

void pwj_move_merged(const pwj_job *job, uint32_t operand, pwj_block_operand staged,
                     pwj_block_operand memory, int64_t rows) {
    const int64_t columns = job->space->extents[job->space->rank - 1];
    const uint64_t *offsets = job->offsets + operand * columns;
    const bool is_output = operand < job->space->output_count;
    const unsigned size = job->space->element_sizes[operand];
    for (int64_t row = 0; row < rows; row++) {
        char *dense = (char *)(uintptr_t)pwj_operand_at(staged, 0, row).base;
        const uint64_t base = pwj_operand_at(memory, 0, row).base;
        if (pwj_space_is_position(job->space, operand))
            write_positions(dense, base, offsets, columns);
        else if (size == 1)
            move(dense, base, offsets, columns, is_output, 1);
        else if (size == 2)
            move(dense, base, offsets, columns, is_output, 2);
        else if (size == 4)
            move(dense, base, offsets, columns, is_output, 4);
        else if (size == 8)
            move(dense, base, offsets, columns, is_output, 8);
        else
            move(dense, base, offsets, columns, is_output, 16);
    }
}
