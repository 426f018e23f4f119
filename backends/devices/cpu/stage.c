/* Staging: an operand that would make poor vectors is copied, a piece at a time, to a dense buffer
 * of a fixed size. A piece stays in the core's own cache, so memory is still crossed only once. */
#include "backends/devices/cpu/copy.h"
#include "backends/devices/cpu/job.h"

#include <stdalign.h>
#include <string.h>

enum {
    /* Small, so that the loads of one piece are still near the stores of the one before. */
    FLAT_PIECE_BYTES = 4 << 10,
    SMALL_PIECE_BYTES = 24 << 10,
    SMALL_PIECE_COLUMNS = 64,
};

typedef struct staging {
    const pwj_job *job;
    const pwj_block *tile;
    int64_t columns; /* of a whole piece */
    int64_t rows;
    int64_t row_padding; /* in bytes */
    uint64_t scratch;
} staging;

static bool is_staged(const pwj_job *job, uint32_t operand) {
    return pwj_traversal_stages(&job->traversal, operand);
}

/* Returns the bytes in one element of all the staged operands together. */
static int64_t staged_bytes(const pwj_job *job) {
    int64_t bytes = 0;
    for (uint32_t i = 0; i < job->space->operand_count; i++)
        bytes += is_staged(job, i) ? pwj_job_element_size(job, i) : 0;
    return pwj_larger(bytes, 1);
}

/* A piece's rows are as long as they can be while each column keeps some hundreds of bytes. */
int64_t pwj_large_piece_columns(const pwj_job *job) {
    return staged_bytes(job) == 1 ? 1024 : 512;
}

/* A short row that every row shares is staged once, and kept for the later pieces. */
static bool is_shared(const staging *s, uint32_t operand) {
    return s->tile->operands[operand].row_stride == 0;
}

/* The piece gets enough rows to make whole vectors, if there is room for that many. */
static void choose_flat_piece(staging *s) {
    const int64_t columns = s->tile->columns;
    const int64_t bytes = staged_bytes(s->job);
    const int64_t unit = pwj_larger(s->job->lanes >> __builtin_ctzll((uint64_t)columns), 1);
    int64_t copied_bytes = 0;
    for (uint32_t i = 0; i < s->job->space->operand_count; i++)
        if (is_staged(s->job, i) && !is_shared(s, i))
            copied_bytes += pwj_job_element_size(s->job, i);
    const int64_t rows = FLAT_PIECE_BYTES / columns / (copied_bytes ? copied_bytes : bytes);
    s->columns = columns;
    s->rows = pwj_smaller(pwj_larger(rows & -unit, unit), PWJ_STAGING_ROOM / (bytes * columns));
}

/* Rows are padded by a line, or those of a column would all compete for a few cache sets. */
static void choose_tile_piece(staging *s, int64_t room, int64_t columns) {
    enum { SQUARE_ROWS = 16 };
    const int64_t lanes = s->job->lanes;
    const int64_t bytes = staged_bytes(s->job);
    const int64_t padding =
        (int64_t)PWJ_CACHE_LINE * __builtin_popcountll(s->job->traversal.staged);
    const int64_t rows = room / (pwj_smaller(columns, s->tile->columns + lanes) * bytes + padding);
    s->row_padding = PWJ_CACHE_LINE;
    s->rows =
        pwj_smaller(s->tile->rows, rows > SQUARE_ROWS ? rows & -SQUARE_ROWS : pwj_larger(rows, 1));
    s->columns = (room / s->rows - padding) / bytes & -lanes;
}

static void write_positions(pwj_block_operand to, pwj_block_operand from, int64_t columns,
                            int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++) {
            const uint64_t position = pwj_operand_at(from, column, row).base;
            memcpy((void *)(uintptr_t)pwj_operand_at(to, column, row).base, &position,
                   sizeof position);
        }
}

static void copy_in(const pwj_job *job, uint32_t operand, pwj_block_operand staged,
                    pwj_block_operand memory, int64_t columns, int64_t rows) {
    if (job->offsets)
        pwj_move_merged(job, operand, staged, memory, rows);
    else if (pwj_space_is_position(job->space, operand))
        write_positions(staged, memory, columns, rows);
    else
        pwj_copy_elements(staged, memory, columns, rows, job->space->element_sizes[operand]);
}

static void copy_out(const pwj_job *job, uint32_t operand, pwj_block_operand staged,
                     pwj_block_operand memory, int64_t columns, int64_t rows) {
    if (job->offsets)
        pwj_move_merged(job, operand, staged, memory, rows);
    else
        pwj_copy_elements(memory, staged, columns, rows, job->space->element_sizes[operand]);
}

static bool run_piece(const staging *s, int64_t column, int64_t row) {
    const pwj_job *job = s->job;
    const pwj_space *space = job->space;
    const bool flat = job->traversal.order == PWJ_ORDER_FLATTENED;
    const int64_t columns = pwj_smaller(s->columns, s->tile->columns - column);
    const int64_t rows = pwj_smaller(s->rows, s->tile->rows - row);
    pwj_block piece;
    piece.columns = flat ? columns * rows : columns;
    piece.rows = flat ? 1 : rows;
    uint64_t room = s->scratch;
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const pwj_block_operand source = pwj_operand_at(s->tile->operands[i], column, row);
        piece.operands[i] = source;
        if (!is_staged(job, i))
            continue;
        const unsigned size = pwj_job_element_size(job, i);
        piece.operands[i] = (pwj_block_operand){room, size, s->columns * size + s->row_padding};
        room += (uint64_t)(piece.operands[i].row_stride * s->rows);
        const bool is_kept = flat && row > 0 && is_shared(s, i);
        if (i >= space->output_count && !is_kept)
            copy_in(job, i, piece.operands[i], source, columns, rows);
    }
    if (!pwj_run_block(job, &piece))
        return false;
    for (uint32_t i = 0; i < space->output_count; i++)
        if (is_staged(job, i))
            copy_out(job, i, piece.operands[i], pwj_operand_at(s->tile->operands[i], column, row),
                     columns, rows);
    return true;
}

bool pwj_run_staged(const pwj_job *job, const pwj_block *tile, void *large_piece) {
    alignas(PWJ_CACHE_LINE) char stack[PWJ_STAGING_ROOM];
    staging s = {.job = job, .tile = tile, .scratch = (uintptr_t)stack};
    if (job->traversal.order == PWJ_ORDER_FLATTENED) {
        choose_flat_piece(&s);
    } else if (large_piece) {
        s.scratch = (uintptr_t)large_piece + -(uintptr_t)large_piece % PWJ_CACHE_LINE;
        choose_tile_piece(&s, PWJ_LARGE_PIECE_BYTES - PWJ_CACHE_LINE, pwj_large_piece_columns(job));
    } else {
        choose_tile_piece(&s, SMALL_PIECE_BYTES, SMALL_PIECE_COLUMNS);
    }
    /* A last piece that is narrower than a vector steps back, as a row's last vector does. */
    const bool overlaps = job->traversal.order == PWJ_ORDER_TILES && !job->is_in_place;
    const int64_t last = overlaps ? pwj_larger(tile->columns - job->lanes, 0) : tile->columns;
    for (int64_t row = 0; row < tile->rows; row += s.rows)
        for (int64_t column = 0; column < tile->columns; column += s.columns)
            if (!run_piece(&s, pwj_smaller(column, last), row))
                return false;
    return true;
}
