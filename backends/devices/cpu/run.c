/* Compiled code has one loop body and knows only whole vectors, which keeps compiles short and
 * gives every element the same arithmetic. What is left over runs through that same body: by
 * overlapping the vector before where it can, and otherwise in a padded copy. */
#include "backends/devices/cpu/copy.h"
#include "backends/devices/cpu/job.h"

#include <stdalign.h>

enum {
    /* A row's two ends are stored through the cache, so streaming pays only in a row this long. */
    LONG_ROW_BYTES = 3072,
    /* Rows that lie far apart fall into few sets of the cache. */
    MOST_ROWS_AHEAD = 8,
};

/* Prefetches `ahead` elements on, which for short rows means in a later row. */
static bool call_with(const pwj_job *job, pwj_block *block, int64_t streaming, int64_t ahead) {
    const bool by_rows =
        job->memory_policy.by_rows ? ahead > 0 : block->rows > 1 && block->columns <= ahead;
    block->countdown = job->countdown;
    block->streaming = streaming;
    block->columns_ahead = by_rows ? 0 : ahead;
    block->rows_ahead =
        by_rows ? pwj_smaller((ahead - 1) / block->columns + 1, MOST_ROWS_AHEAD) : 0;
    if (job->upcoming) {
        block->upcoming = *job->upcoming;
        const int64_t vectors =
            (block->columns + job->lanes - 1) >> __builtin_ctzll((uint64_t)job->lanes);
        for (size_t i = 0; i < PWJ_UPCOMING_PLACES; i++)
            job->upcoming->places[i] += (uint64_t)(vectors * block->rows * block->upcoming.step);
    }
    const pwj_failure failure = job->function(block, job->uniforms);
    if (failure)
        atomic_store(job->failure, failure);
    return !failure;
}

static bool call(const pwj_job *job, pwj_block *block, int64_t streaming) {
    return call_with(job, block, streaming,
                     streaming ? job->memory_policy.ahead_of_streams : job->memory_policy.ahead);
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
    const pwj_access access = job->layout->accesses[operand];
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
    if (!call_with(job, &padded, 0, 0))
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

static bool run_without_overlap(const pwj_job *job, pwj_block *block) {
    const int64_t rest = block->columns & (job->lanes - 1);
    pwj_block tail;
    cut(job, block, block->columns - rest, rest, 0, block->rows, &tail);
    block->columns -= rest;
    return call(job, block, 0) && run_narrow(job, &tail);
}

/* ---- Streaming ------------------------------------------------------------------------------- */

static uint32_t streamed_outputs(const pwj_job *job) {
    return job->space->output_count - job->unstreamed_outputs;
}

/* The `streaming` for that many rows from an element on, which is 0 if one is not aligned for it.
 */
static int64_t stream_alignment(const pwj_job *job, const pwj_block *block, int64_t column,
                                int64_t row, int64_t rows) {
    uint64_t bits = PWJ_CACHE_LINE;
    for (uint32_t i = 0; i < streamed_outputs(job); i++)
        bits |= pwj_operand_at(block->operands[i], column, row).base |
                (rows > 1 ? (uint64_t)block->operands[i].row_stride : 0);
    return bits % PWJ_STREAM_ALIGNMENT ? 0 : (int64_t)(bits & -bits);
}

/* A cache line that streaming stores fill only in part is slower to write than any other. */
static bool fills_lines(const pwj_job *job, const pwj_block *block) {
    for (uint32_t i = 0; i < streamed_outputs(job); i++) {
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

/* Without prefetches, which would bring in lines that are to be streamed. */
static bool run_row_end(const pwj_job *job, const pwj_block *block, int64_t row, int64_t column,
                        int64_t columns) {
    pwj_block part;
    cut(job, block, column, columns, row, 1, &part);
    return columns == 0 || call_with(job, &part, 0, 0);
}

/* The unstreamed end of a row is empty or at least a vector long, so that it overlaps nothing. */
static int64_t end_length(const pwj_job *job, int64_t columns, int64_t unit) {
    return columns && columns < job->lanes ? columns + unit : columns;
}

/* A pixel of three parts ends with one of the next three lines. */
static int64_t head_length(const pwj_job *job, const pwj_block *block, int64_t row, int64_t unit) {
    const int64_t size = block->operands[0].column_stride;
    int64_t bytes = (int64_t)(-pwj_operand_at(block->operands[0], 0, row).base % PWJ_CACHE_LINE);
    while (size % 3 == 0 && bytes % 3)
        bytes += PWJ_CACHE_LINE;
    return end_length(job, bytes / size, unit);
}

static void prefetch_outputs(const pwj_job *job, const pwj_block *block, int64_t row,
                             int64_t column, int64_t columns) {
    for (uint32_t i = 0; i < streamed_outputs(job); i++) {
        const uint64_t first = pwj_operand_at(block->operands[i], column, row).base;
        const uint64_t end = pwj_operand_at(block->operands[i], column + columns, row).base;
        for (uint64_t at = first; at < end; at = (at | (PWJ_CACHE_LINE - 1)) + 1)
            __builtin_prefetch((void *)(uintptr_t)at);
    }
}

/* Streams the whole cache lines in the middle of a row. A streamed line that also got an ordinary
 * store would stall the core, and so would a line at either end that was not prefetched in time. */
static bool stream_row(const pwj_job *job, const pwj_block *block, int64_t row) {
    const int64_t unit = pwj_larger(
        job->lanes, PWJ_CACHE_LINE >> __builtin_ctzll((uint64_t)block->operands[0].column_stride));
    const int64_t head = head_length(job, block, row, unit);
    const int64_t tail = end_length(job, (block->columns - head) & (unit - 1), unit);
    const int64_t end = block->columns - tail;
    pwj_block part;
    const int64_t alignment = stream_alignment(job, block, head, row, 1);
    if (!alignment) {
        cut(job, block, 0, block->columns, row, 1, &part);
        return call(job, &part, 0);
    }
    prefetch_outputs(job, block, row, end, tail);
    if (row + 1 < block->rows)
        prefetch_outputs(job, block, row + 1, 0, head_length(job, block, row + 1, unit));
    cut(job, block, head, end - head, row, 1, &part);
    return run_row_end(job, block, row, 0, head) && call(job, &part, alignment) &&
           run_row_end(job, block, row, end, tail);
}

static bool stream(const pwj_job *job, pwj_block *block) {
    const int64_t alignment =
        block->columns % job->lanes ? 0 : stream_alignment(job, block, 0, 0, block->rows);
    if (alignment && fills_lines(job, block))
        return call(job, block, alignment);
    if (block->columns * block->operands[0].column_stride < LONG_ROW_BYTES)
        return call(job, block, 0);
    for (int64_t row = 0; row < block->rows; row++)
        if (!stream_row(job, block, row))
            return false;
    return true;
}

bool pwj_run_block(const pwj_job *job, pwj_block *block) {
    if (block->columns < job->lanes)
        return run_narrow(job, block);
    if (block->columns & (job->lanes - 1) && job->is_in_place)
        return run_without_overlap(job, block);
    return job->memory_policy.streaming ? stream(job, block) : call(job, block, 0);
}
