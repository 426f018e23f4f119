/* A tile may cross the ends of the space's dimensions, and so takes one block for each stretch of
 * it that has constant strides. */
#include "backends/devices/cpu/copy.h"
#include "backends/devices/cpu/worker.h"

#include <string.h>

static bool interpret(const pwj_worker *w, const pwj_worker_phase *p, const pwj_block *block) {
    pwj_space *space = memcpy(w->block_space, p->job.space, pwj_space_size(0, 0));
    uint64_t bases[PWJ_MAX_OPERANDS];
    space->rank = 2;
    space->extents[0] = block->rows;
    space->extents[1] = block->columns;
    for (uint32_t i = 0; i < p->loaded->operands.count; i++) {
        bases[i] = block->operands[i].base;
        pwj_space_strides(space, 0)[i] = block->operands[i].row_stride;
        pwj_space_strides(space, 1)[i] = block->operands[i].column_stride;
    }
    pwj_launch launch = *w->job->launch;
    launch.space = space;
    launch.bases = bases;
    const pwj_status status =
        pwj_interpret_launch(w->job->device, p->loaded->code, &launch, &w->job->failure);
    if (status == PWJ_ERROR_MEMORY)
        w->job->status = status;
    return status == PWJ_OK;
}

static bool run_block(const pwj_worker *w, const pwj_worker_phase *p, pwj_block *block) {
    if (w->job->code->is_interpreted)
        return interpret(w, p, block);
    return p->job.traversal.order == PWJ_ORDER_ROWS ? pwj_run_block(&p->job, block)
                                                    : pwj_run_staged(&p->job, block, NULL);
}

bool pwj_run_on_rows(const pwj_worker *w, const pwj_worker_phase *p, pwj_span rows) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    for (int64_t done = 0, count; done < rows.count; done += count) {
        pwj_block block;
        pwj_find_coordinates(w->space, w->kept, rows.first + done * rows.step, coordinates);
        block.columns = count = pwj_count_in_line(w, w->kept, coordinates, rows, done);
        block.rows = 1;
        for (uint32_t i = 0; i < operands->count; i++) {
            const uint32_t slot = operands->slots[i];
            const int64_t size = w->sizes[slot];
            block.operands[i] =
                w->buffers[slot]
                    ? (pwj_block_operand){(uintptr_t)(w->buffers[slot] + done * size), size, 0}
                    : (pwj_block_operand){
                          pwj_address_at(w, slot, w->kept, coordinates),
                          pwj_space_stride(w->space, w->kept.end - 1, slot) * rows.step, 0};
        }
        if (!run_block(w, p, &block))
            return false;
    }
    return true;
}

/* Halves that many whole blocks of each term, which start so many elements into its buffer. */
static void halve(const pwj_worker *w, const pwj_worker_phase *p, int64_t number, int64_t count,
                  int64_t offset) {
    for (uint64_t left = p->terms; left; left &= left - 1) {
        const int term = __builtin_ctzll(left);
        const pwj_combiner *combiner = w->job->code->combiners[term];
        combiner->halve(w->stacks[term].halved + number * combiner->vector_bytes,
                        w->buffers[term] + offset * combiner->size, count);
    }
}

/* Of a block whose one row starts at element `first` of a row of the tile, which has `length`. Each
 * piece's terms are halved at once, and the next takes their place. */
static bool run_in_pieces(const pwj_worker *w, const pwj_worker_phase *p, pwj_block *block,
                          int64_t row, int64_t length, int64_t first) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    for (const int64_t end = first + block->columns; first < end;) {
        const int64_t offset = first % PWJ_PIECE_ELEMENTS,
                      count = pwj_smaller(end - first, PWJ_PIECE_ELEMENTS - offset);
        for (uint32_t i = 0; i < operands->output_count; i++)
            if (operands->slots[i] < PWJ_FIRST_TEMPORARY && p->terms >> operands->slots[i] & 1)
                block->operands[i].base = (uintptr_t)(w->buffers[operands->slots[i]] +
                                                      offset * w->sizes[operands->slots[i]]);
        block->columns = count;
        if (!pwj_run_block(&p->job, block))
            return false;
        if (offset + count == PWJ_PIECE_ELEMENTS || first + count == length)
            halve(w, p, (row * length + first - offset) / PWJ_BLOCK_ELEMENTS,
                  (offset + count) / PWJ_BLOCK_ELEMENTS, 0);
        first += count;
        for (uint32_t i = 0; i < operands->count; i++)
            block->operands[i].base += (uint64_t)(count * block->operands[i].column_stride);
    }
    return true;
}

/* The phase itself is left only each row's last block, if that is not whole. */
static bool halve_in_place(const pwj_worker *w, const pwj_worker_phase *p, pwj_block *block,
                           int64_t row) {
    const uint32_t term = p->loaded->operands.slots[0];
    const pwj_combiner *combiner = w->job->code->combiners[term];
    const int64_t whole = block->columns / PWJ_BLOCK_ELEMENTS;
    for (int64_t i = 0; i < block->rows; i++)
        combiner->halve(w->stacks[term].halved + (row + i) * whole * combiner->vector_bytes,
                        (const void *)(uintptr_t)pwj_operand_at(block->operands[1], 0, i).base,
                        whole);
    for (uint32_t i = 0; i < 2; i++)
        block->operands[i] = pwj_operand_at(block->operands[i], whole * PWJ_BLOCK_ELEMENTS, 0);
    block->columns %= PWJ_BLOCK_ELEMENTS;
    return !block->columns || pwj_run_block(&p->job, block);
}

/* A tile's buffers are dense, with the `inner` numbers fastest. Those have a step of 1. */
bool pwj_run_on_tile(const pwj_worker *w, const pwj_worker_phase *p, pwj_span rows,
                     pwj_span elements) {
    const pwj_phase_operands *operands = &p->loaded->operands;
    const pwj_space *space = w->space;
    const bool across = w->job->across;
    const pwj_span outer = across ? elements : rows, inner = across ? rows : elements;
    const pwj_dimensions outers = across ? w->reduced : w->kept,
                         inners = across ? w->kept : w->reduced;
    const int32_t column_dimension = pwj_block_columns(space, w->rows, across);
    const int32_t row_dimension = pwj_block_rows(space, across);
    const bool has_inner_rows = row_dimension != outers.end - 1;
    const int64_t extent = space->extents[column_dimension];
    const bool has_blocks = p->terms && !across && inner.count > PWJ_BLOCK_ELEMENTS;
    const pwj_term_route route = has_blocks ? p->route : PWJ_TERMS_IN_TILES;
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    for (int64_t o = 0, j = 0; o < outer.count;) {
        pwj_block block;
        pwj_find_coordinates(space, outers, outer.first + o * outer.step, coordinates);
        pwj_find_coordinates(space, inners, inner.first + j, coordinates);
        block.columns = pwj_count_in_line(w, inners, coordinates, inner, j);
        if (route == PWJ_TERMS_IN_PIECES)
            block.rows = 1;
        else if (!has_inner_rows)
            block.rows = pwj_count_in_line(w, outers, coordinates, outer, o);
        else
            block.rows =
                block.columns < extent
                    ? 1
                    : pwj_smaller((inner.count - j) / extent,
                                  space->extents[row_dimension] - coordinates[row_dimension]);
        for (uint32_t i = 0; i < operands->count; i++) {
            const uint32_t slot = operands->slots[i];
            if (!w->buffers[slot]) {
                block.operands[i] = (pwj_block_operand){
                    pwj_address_at(w, slot, (pwj_dimensions){0, space->rank}, coordinates),
                    pwj_space_stride(space, column_dimension, slot),
                    pwj_space_stride(space, row_dimension, slot) *
                        (has_inner_rows ? 1 : outer.step)};
                continue;
            }
            const int64_t size = w->sizes[slot];
            const int64_t by_inner = w->is_per_row[slot] && !across ? 0 : size;
            const int64_t by_outer = !w->is_per_row[slot] ? inner.count * size : across ? 0 : size;
            block.operands[i] =
                (pwj_block_operand){(uintptr_t)(w->buffers[slot] + o * by_outer + j * by_inner),
                                    by_inner, has_inner_rows ? extent * by_inner : by_outer};
        }
        const int64_t row = o, first = j;
        j += has_inner_rows ? block.rows * block.columns : block.columns;
        o += j < inner.count ? 0 : has_inner_rows ? 1 : block.rows;
        j = j < inner.count ? j : 0;
        const bool went_well = route == PWJ_TERMS_IN_PLACE ? halve_in_place(w, p, &block, row)
                               : route == PWJ_TERMS_IN_PIECES
                                   ? run_in_pieces(w, p, &block, row, inner.count, first)
                                   : run_block(w, p, &block);
        if (!went_well)
            return false;
    }
    for (int64_t row = 0; has_blocks && route == PWJ_TERMS_IN_TILES && row < outer.count; row++)
        halve(w, p, row * (inner.count / PWJ_BLOCK_ELEMENTS), inner.count / PWJ_BLOCK_ELEMENTS,
              row * inner.count);
    return true;
}
