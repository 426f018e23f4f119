/* Compiled code has one loop body and knows only whole vectors, which keeps compiles short and
 * gives every element the same arithmetic. What is left over runs through that same body: by
 * overlapping the vector before where it can, and otherwise in a padded copy. */
#include "backends/cpu/copy.h"
#include "backends/cpu/job.h"

#include <stdalign.h>

enum {
    /* A row's ends go through the cache, which only a long row makes up for. */
    LONG_ROW_BYTES = 4096,
};

static bool call(const pwj_job *job, pwj_block *block, bool streaming) {
    block->streaming = streaming;
    return job->function(block, job->uniforms) == 0;
}

/* Some of a block's columns and rows. */
static void cut(const pwj_job *job, const pwj_block *block, int64_t column, int64_t columns,
                int64_t row, int64_t rows, pwj_block *part) {
    part->columns = columns;
    part->rows = rows;
    for (uint32_t i = 0; i < job->space->operand_count; i++)
        part->operands[i] = pwj_operand_at(block->operands[i], column, row);
}

/* ---- Tails ----------------------------------------------------------------------------------- */

/* The column stride of an operand's padded copy, as the code expects it; 0 if it needs no copy. */
static int64_t padded_stride(const pwj_job *job, uint32_t operand) {
    const int64_t size = pwj_job_element_size(job, operand);
    const pwj_access access = job->plan->accesses[operand];
    switch (access) {
    case PWJ_ACCESS_UNIT:
        return size;
    case PWJ_ACCESS_STRIDED:
        return pwj_space_is_position(job->space, operand) ? 0 : size;
    case PWJ_ACCESS_REVERSED:
        return -size;
    case PWJ_ACCESS_STEP_2:
    case PWJ_ACCESS_STEP_3:
    case PWJ_ACCESS_STEP_4:
        return size * pwj_access_step(access);
    case PWJ_ACCESS_BROADCAST:
        break;
    }
    return 0;
}

static int64_t padded_row_bytes(const pwj_job *job, uint32_t operand) {
    const int64_t stride = padded_stride(job, operand);
    return job->lanes * (stride < 0 ? -stride : stride);
}

/* Padding repeats a row's last element, so it takes no path that a real lane does not. */
static bool run_padded(const pwj_job *job, const pwj_block *block, int64_t row, int64_t rows) {
    alignas(PWJ_CACHE_LINE) char scratch[PWJ_VECTOR_ROOM];
    const int64_t columns = block->columns;
    pwj_block padded;
    cut(job, block, 0, columns, row, rows, &padded);
    uint64_t room = (uintptr_t)scratch;
    for (uint32_t i = 0; i < job->space->operand_count; i++) {
        const int64_t stride = padded_stride(job, i);
        if (!stride)
            continue;
        const int64_t row_bytes = padded_row_bytes(job, i);
        const pwj_block_operand source = padded.operands[i];
        const pwj_block_operand copy = {room + (uint64_t)(stride < 0 ? row_bytes + stride : 0),
                                        stride, row_bytes};
        padded.operands[i] = copy;
        room += (uint64_t)(rows * row_bytes);
        if (i < job->space->output_count)
            continue;
        pwj_block_operand last = pwj_operand_at(source, columns - 1, 0);
        last.column_stride = 0;
        pwj_copy_elements(copy, last, job->lanes, rows, pwj_job_element_size(job, i));
        if (columns > 1)
            pwj_copy_elements(copy, source, columns - 1, rows, pwj_job_element_size(job, i));
    }
    if (!call(job, &padded, false))
        return false;
    for (uint32_t i = 0; i < job->space->output_count; i++)
        pwj_copy_elements(pwj_operand_at(block->operands[i], 0, row), padded.operands[i], columns,
                          rows, pwj_job_element_size(job, i));
    return true;
}

/* A block that is narrower than a vector. */
static bool run_narrow(const pwj_job *job, const pwj_block *block) {
    if (block->rows == 1)
        return run_padded(job, block, 0, 1);
    int64_t row_bytes = 0;
    for (uint32_t i = 0; i < job->space->operand_count; i++)
        row_bytes += padded_row_bytes(job, i);
    const int64_t batch = PWJ_VECTOR_ROOM / pwj_larger(row_bytes, 1);
    for (int64_t row = 0; row < block->rows; row += batch)
        if (!run_padded(job, block, row, pwj_smaller(batch, block->rows - row)))
            return false;
    return true;
}

/* Overlap of any other kind than element for element has been copied away before a launch. */
bool pwj_is_in_place(const pwj_space *space) {
    const uint32_t end = space->operand_count - space->position_count;
    for (uint32_t output = 0; output < space->output_count; output++)
        for (uint32_t input = space->output_count; input < end; input++)
            if (space->bases[input] - space->bases[output] < space->element_sizes[output] ||
                space->bases[output] - space->bases[input] < space->element_sizes[input])
                return true;
    return false;
}

static bool run_without_overlap(const pwj_job *job, pwj_block *block) {
    const int64_t rest = block->columns & (job->lanes - 1);
    pwj_block tail;
    cut(job, block, block->columns - rest, rest, 0, block->rows, &tail);
    block->columns -= rest;
    return call(job, block, false) && run_narrow(job, &tail);
}

/* ---- Streaming ------------------------------------------------------------------------------- */

static bool is_aligned(const pwj_job *job, const pwj_block *block, int64_t column, int64_t row) {
    for (uint32_t i = 0; i < job->space->output_count; i++)
        if (pwj_operand_at(block->operands[i], column, row).base % PWJ_STREAM_ALIGNMENT)
            return false;
    return true;
}

/* A cache line that streaming stores fill only in part is slower to write than any other. */
static bool fills_lines(const pwj_job *job, const pwj_block *block) {
    for (uint32_t i = 0; i < job->space->output_count; i++) {
        const pwj_block_operand *output = &block->operands[i];
        const int64_t row_bytes = block->columns * output->column_stride;
        const bool is_one_run = block->rows == 1 || output->row_stride == row_bytes;
        const uint64_t edges = output->base | (uint64_t)output->row_stride | (uint64_t)row_bytes;
        if (edges % PWJ_CACHE_LINE &&
            row_bytes * (is_one_run ? block->rows : 1) < LONG_ROW_BYTES / 4)
            return false;
    }
    return true;
}

static bool streams_whole(const pwj_job *job, const pwj_block *block) {
    return block->columns % job->lanes == 0 && is_aligned(job, block, 0, 0) &&
           is_aligned(job, block, 0, block->rows > 1) && fills_lines(job, block);
}

static bool run_columns(const pwj_job *job, const pwj_block *block, int64_t row, int64_t column,
                        int64_t columns, bool streaming) {
    pwj_block part;
    cut(job, block, column, columns, row, 1, &part);
    return call(job, &part, streaming);
}

/* Streams the aligned middle of a row; a vector at either end overlaps it. */
static bool stream_row(const pwj_job *job, const pwj_block *block, int64_t row) {
    const int64_t lanes = job->lanes;
    int64_t head = 0;
    while (head < PWJ_STREAM_ALIGNMENT && !is_aligned(job, block, head, row))
        head++;
    if (head == PWJ_STREAM_ALIGNMENT)
        return run_columns(job, block, row, 0, block->columns, false);
    const int64_t middle = (block->columns - head) & -lanes;
    return (head == 0 || run_columns(job, block, row, 0, pwj_larger(head, lanes), false)) &&
           run_columns(job, block, row, head, middle, true) &&
           (head + middle == block->columns ||
            run_columns(job, block, row, block->columns - lanes, lanes, false));
}

static bool stream(const pwj_job *job, pwj_block *block) {
    if (streams_whole(job, block))
        return call(job, block, true);
    if (block->columns * block->operands[0].column_stride < LONG_ROW_BYTES)
        return call(job, block, false);
    for (int64_t row = 0; row < block->rows; row++)
        if (!stream_row(job, block, row))
            return false;
    return true;
}

bool pwj_run_block(const pwj_job *job, pwj_block *block) {
    if (block->columns < job->lanes)
        return run_narrow(job, block);
    if (block->columns & (job->lanes - 1) && pwj_is_in_place(job->space))
        return run_without_overlap(job, block);
    return job->streaming ? stream(job, block) : call(job, block, false);
}
