/* Staging: an operand that would make poor vectors is copied, a piece at a time, to a dense buffer
 * on the stack. A piece stays in the first-level cache, so memory is still crossed only once. */
#include "backends/cpu/copy.h"
#include "backends/cpu/job.h"

#include <stdalign.h>
#include <string.h>

enum {
    /* Holds a short row, or a vector, of the most operands that there can be. */
    SCRATCH_BYTES = 32 << 10,
    /* Small, so that the loads of one piece are still near the stores of the one before. */
    FLAT_PIECE_BYTES = 4 << 10,
    TILE_PIECE_BYTES = 16 << 10,
    TILE_PIECE_COLUMNS = 64,
};

typedef struct staging {
    const pwj_job *job;
    const pwj_block *tile;
    int64_t columns; /* of a whole piece */
    int64_t rows;
    char *scratch;
} staging;

static bool is_staged(const pwj_job *job, uint32_t operand) {
    return pwj_traversal_stages(&job->traversal, operand);
}

static void choose_piece(staging *s) {
    const pwj_job *job = s->job;
    int64_t bytes = 0;
    for (uint32_t i = 0; i < job->space->operand_count; i++)
        bytes += is_staged(job, i) ? pwj_job_element_size(job, i) : 0;
    bytes = pwj_larger(bytes, 1);

    if (job->traversal.order == PWJ_ORDER_FLATTENED) {
        s->columns = s->tile->columns;
        /* As many rows as lanes make whole vectors, whatever their length. */
        const int64_t wanted = FLAT_PIECE_BYTES / (bytes * s->columns) & -job->lanes;
        s->rows = pwj_smaller(pwj_larger(wanted, job->lanes), SCRATCH_BYTES / (bytes * s->columns));
    } else {
        const int64_t elements = TILE_PIECE_BYTES / bytes;
        s->rows = pwj_smaller(s->tile->rows, pwj_larger(elements / TILE_PIECE_COLUMNS, 1));
        s->columns = pwj_larger(elements / s->rows & -job->lanes, job->lanes);
    }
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

static bool run_piece(const staging *s, int64_t column, int64_t row) {
    const pwj_job *job = s->job;
    const pwj_space *space = job->space;
    const bool flat = job->traversal.order == PWJ_ORDER_FLATTENED;
    const int64_t columns = pwj_smaller(s->columns, s->tile->columns - column);
    const int64_t rows = pwj_smaller(s->rows, s->tile->rows - row);
    pwj_block piece;
    piece.columns = flat ? columns * rows : columns;
    piece.rows = flat ? 1 : rows;
    uint64_t room = (uintptr_t)s->scratch;
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const pwj_block_operand source = pwj_operand_at(s->tile->operands[i], column, row);
        piece.operands[i] = source;
        if (!is_staged(job, i))
            continue;
        const unsigned size = pwj_job_element_size(job, i);
        piece.operands[i] = (pwj_block_operand){room, size, s->columns * size};
        room += (uint64_t)(s->columns * s->rows * size);
        /* A short row that every row shares is still there from the first piece. */
        if (i < space->output_count || (flat && row > 0 && source.row_stride == 0))
            continue;
        if (pwj_space_is_position(space, i))
            write_positions(piece.operands[i], source, columns, rows);
        else
            pwj_copy_elements(piece.operands[i], source, columns, rows, size);
    }
    if (!pwj_run_block(job, &piece))
        return false;
    for (uint32_t i = 0; i < space->output_count; i++)
        if (is_staged(job, i))
            pwj_copy_elements(pwj_operand_at(s->tile->operands[i], column, row), piece.operands[i],
                              columns, rows, pwj_job_element_size(job, i));
    return true;
}

bool pwj_run_staged(const pwj_job *job, const pwj_block *tile) {
    alignas(64) char scratch[SCRATCH_BYTES];
    staging s = {.job = job, .tile = tile, .scratch = scratch};
    choose_piece(&s);
    for (int64_t row = 0; row < tile->rows; row += s.rows)
        for (int64_t column = 0; column < tile->columns; column += s.columns)
            if (!run_piece(&s, column, row))
                return false;
    return true;
}
