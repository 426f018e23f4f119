/* Chooses how a CPU walks a space. Take `a + b` in float32, with `a` and the output row-major.
 * Strides are in bytes:
 *
 *     extents    b's strides              order
 *     512 256    0 4, a bias              rows: the code reads every operand where it lies
 *     512 256    4 2048, transposed       tiles: b is staged, so the code sees it as dense
 *     512 3      0 4, a short bias        flattened: b is staged, repeated to fill whole vectors
 *
 * All three give every operand unit access, so they share the code of a dense call. Compiling a
 * loop nest for each layout would save the staging, but would cost a compile for each. */
#include "lowering/plan/vector/traversal.h"

#include <stdlib.h>

enum {
    /* A shorter row would leave much of a vector empty. */
    SHORT_ROW = 32,
    /* A ragged row's last vector repeats work. In a shorter row that is a quarter or more. */
    WASTEFUL_ROW = 48,
    /* In a shorter row, finding where it starts is much of the work. */
    BRIEF_ROW_BYTES = 256,
    /* The most that one row of all staged operands may come to, unless rows are short. */
    MOST_STAGED_ROW_BYTES = 1024,
    /* With this many rows, flattening ragged or brief ones pays. */
    MANY_ROWS = 256,
    /* Fewer elements than this do not pay for a step of the host's outer loops. */
    SMALL_BLOCK = 128,
    /* The hardware does not prefetch rows shorter than this if they are read out of order. */
    SCATTERED_ROW = 512,
};

static int64_t column_stride(const pwj_space *space, uint32_t operand) {
    return pwj_space_stride(space, space->rank - 1, operand);
}

pwj_access pwj_direct_access(const pwj_space *space, uint32_t operand, int32_t dimension) {
    const int64_t stride = pwj_space_stride(space, dimension, operand);
    const int64_t size = space->element_sizes[operand];
    if (stride == 0 && operand >= space->output_count)
        return PWJ_ACCESS_BROADCAST;
    if (pwj_space_is_position(space, operand))
        return PWJ_ACCESS_STRIDED;
    if (stride == size)
        return PWJ_ACCESS_UNIT;
    if (stride == -size)
        return PWJ_ACCESS_REVERSED;
    if (operand >= space->output_count && stride <= PWJ_WIDEST_STEP)
        for (int step = 2; step <= 4; step++)
            if (stride == step * size)
                return (pwj_access)(PWJ_ACCESS_STEP_2 + step - 2);
    return PWJ_ACCESS_STRIDED;
}

static pwj_access direct_access(const pwj_space *space, uint32_t operand) {
    return pwj_direct_access(space, operand, space->rank - 1);
}

/* Rows run along the next dimension out, unless that makes a small block and another is longer. */
static int32_t default_row_dimension(const pwj_space *space) {
    int32_t rows = space->rank - 2;
    const int64_t columns = space->extents[space->rank - 1];
    if (rows > 0 && space->extents[rows] == 2 && columns >= SHORT_ROW && columns < SCATTERED_ROW)
        rows--; /* a pair of rows, such as two halves, is still in the cache for its second turn */
    for (int32_t d = rows - 1; d >= 0 && columns * space->extents[rows] < SMALL_BLOCK; d--)
        if (space->extents[d] > space->extents[rows])
            rows = d;
    return rows;
}

/* A bit for each operand whose step in `outer` does not go on from the end of `inner`. */
static uint64_t find_breaks(const pwj_space *space, int32_t outer, int32_t inner) {
    uint64_t breaks = 0;
    for (uint32_t i = 0; i < space->operand_count; i++)
        if ((uint64_t)pwj_space_stride(space, outer, i) !=
            (uint64_t)space->extents[inner] * (uint64_t)pwj_space_stride(space, inner, i))
            breaks |= (uint64_t)1 << i;
    /* Positions are staged all together, so that two general keys serve every layout. */
    const uint32_t first_position = space->operand_count - space->position_count;
    if (space->position_count && breaks >> first_position)
        breaks |= UINT64_MAX >> (64 - space->position_count) << first_position;
    return breaks;
}

static pwj_traversal flatten(const pwj_space *space) {
    const int32_t rows = default_row_dimension(space);
    return (pwj_traversal){PWJ_ORDER_FLATTENED, rows, find_breaks(space, rows, space->rank - 1)};
}

/* Merges as many inner dimensions as there is room for, and returns the one left for the rows. */
static int32_t merged_row_dimension(const pwj_space *space) {
    const int64_t most = PWJ_MOST_MERGED / space->operand_count;
    int32_t d = space->rank - 2;
    for (int64_t columns = space->extents[d + 1]; d > 0 && space->extents[d] <= most / columns; d--)
        columns *= space->extents[d];
    return d;
}

static pwj_traversal merge(const pwj_space *space, int32_t row_dimension) {
    pwj_traversal traversal = {PWJ_ORDER_MERGED, row_dimension, 0};
    for (int32_t d = row_dimension; d < space->rank - 1; d++)
        traversal.staged |= find_breaks(space, d, d + 1);
    return traversal;
}

static pwj_traversal join_short_rows(const pwj_space *space) {
    const int32_t inner = space->rank - 1;
    if (inner == 1 || space->extents[inner - 1] >= SMALL_BLOCK / space->extents[inner])
        return flatten(space);
    const int32_t rows = merged_row_dimension(space);
    return rows < inner - 1 ? merge(space, rows) : flatten(space);
}

/* Staging a row that every row shares, such as a bias, costs almost nothing. */
static bool pays_to_flatten(const pwj_space *space, const pwj_traversal *flat) {
    const int64_t columns = space->extents[space->rank - 1];
    const bool is_wasteful = columns % SHORT_ROW && columns < WASTEFUL_ROW;
    int64_t bytes = 0;
    for (uint32_t i = 0; i < space->operand_count; i++) {
        if (!pwj_traversal_stages(flat, i))
            continue;
        const bool is_shared = pwj_space_stride(space, flat->row_dimension, i) == 0 &&
                               direct_access(space, i) == PWJ_ACCESS_UNIT;
        if (!is_shared && !is_wasteful)
            return false;
        bytes += pwj_space_is_position(space, i) ? 8 : space->element_sizes[i];
    }
    return bytes > 0 && columns <= MOST_STAGED_ROW_BYTES / bytes;
}

/* Returns the outer dimension in which a strided operand takes its shortest steps, or -1 if none
 * has shorter steps than the inner dimension. */
static int32_t faster_dimension(const pwj_space *space, uint32_t operand) {
    if (direct_access(space, operand) != PWJ_ACCESS_STRIDED ||
        pwj_space_is_position(space, operand))
        return -1;
    int32_t fastest = -1;
    int64_t shortest = llabs(column_stride(space, operand));
    for (int32_t d = 0; d < space->rank - 1; d++) {
        const int64_t step = llabs(pwj_space_stride(space, d, operand));
        if (step != 0 && step < shortest) {
            shortest = step;
            fastest = d;
        }
    }
    return fastest;
}

static pwj_traversal tile(const pwj_space *space, int32_t row_dimension) {
    pwj_traversal traversal = {PWJ_ORDER_TILES, row_dimension, 0};
    for (uint32_t i = 0; i < space->operand_count; i++)
        if (faster_dimension(space, i) == row_dimension)
            traversal.staged |= (uint64_t)1 << i;
    return traversal;
}

/* Where the outer dimensions of short rows are permuted, as when heads are split, it is better to
 * read the first input in order than to write in order. */
static int32_t reading_row_dimension(const pwj_space *space) {
    const int32_t rows = default_row_dimension(space);
    const int64_t columns = space->extents[space->rank - 1];
    const uint32_t input = space->output_count;
    if (columns >= SCATTERED_ROW || input == space->operand_count ||
        direct_access(space, input) != PWJ_ACCESS_UNIT || !pwj_space_stride(space, rows, input))
        return rows;
    for (int32_t d = space->rank - 3; d >= 0; d--)
        if (pwj_space_stride(space, d, input) == columns * column_stride(space, input) &&
            space->extents[d] >= SCATTERED_ROW / columns)
            return d;
    return rows;
}

pwj_traversal pwj_traversal_choose(const pwj_space *space) {
    if (space->rank == 1)
        return pwj_traversal_of_one_row();
    const int64_t columns = space->extents[space->rank - 1];
    if (columns < SHORT_ROW)
        return join_short_rows(space);
    for (uint32_t i = 0; i < space->operand_count; i++) {
        const int32_t dimension = faster_dimension(space, i);
        if (dimension >= 0)
            return tile(space, dimension);
    }
    const bool is_brief = columns < BRIEF_ROW_BYTES / space->element_sizes[0];
    if ((columns % SHORT_ROW || is_brief) && space->extents[space->rank - 2] >= MANY_ROWS) {
        const pwj_traversal flat = flatten(space);
        if (pays_to_flatten(space, &flat))
            return flat;
    }
    return (pwj_traversal){PWJ_ORDER_ROWS, reading_row_dimension(space), 0};
}

void pwj_traversal_accesses(const pwj_traversal *traversal, const pwj_space *space,
                            uint8_t *accesses) {
    for (uint32_t i = 0; i < space->operand_count; i++) {
        /* One element is dense whatever its strides say. */
        const bool is_dense = pwj_traversal_stages(traversal, i) ||
                              (space->element_count == 1 && !pwj_space_is_position(space, i));
        accesses[i] = (uint8_t)(is_dense ? PWJ_ACCESS_UNIT : direct_access(space, i));
    }
}
