/* Each loop here is inlined once for every element size, so that all its moves have a fixed width.
 * They use 16-byte vectors, which every processor has, and which keep up with memory. */
#include "backends/cpu/copy.h"

#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline))

enum {
    VECTOR_BYTES = 16,
    /* A column of a transposed operand is too short a run for the hardware to prefetch. */
    COLUMNS_AHEAD = 16,
};

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vector16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vector32 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vector64 __attribute__((vector_size(VECTOR_BYTES)));

#if defined(__clang__)
#define SHUFFLE(type, a, b, ...) (vector) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) \
    (vector) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

typedef pwj_block_operand operand;

static char *element(operand o, int64_t column, int64_t row) {
    return (char *)(uintptr_t)pwj_operand_at(o, column, row).base;
}

static operand transposed(operand o) {
    return (operand){.base = o.base, .column_stride = o.row_stride, .row_stride = o.column_stride};
}

/* Alternate elements of the lower halves of a and b, or of the upper. */
SPECIALISED vector zip_low(vector a, vector b, unsigned size) {
    if (size == 1)
        return SHUFFLE(vector, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    if (size == 2)
        return SHUFFLE(vector16, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    return size == 4 ? SHUFFLE(vector32, a, b, 0, 4, 1, 5) : SHUFFLE(vector64, a, b, 0, 2);
}

SPECIALISED vector zip_high(vector a, vector b, unsigned size) {
    if (size == 1)
        return SHUFFLE(vector, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    if (size == 2)
        return SHUFFLE(vector16, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    return size == 4 ? SHUFFLE(vector32, a, b, 2, 6, 3, 7) : SHUFFLE(vector64, a, b, 1, 3);
}

/* ---- One element at a time ------------------------------------------------------------------- */

SPECIALISED void copy_singly(operand to, operand from, int64_t columns, int64_t rows,
                             unsigned size) {
    for (int64_t row = 0; row < rows; row++)
#pragma GCC unroll 4
        for (int64_t column = 0; column < columns; column++)
            memcpy(element(to, column, row), element(from, column, row), size);
}

SPECIALISED void copy_along_longer_side(operand to, operand from, int64_t columns, int64_t rows,
                                        unsigned size) {
    const bool down = rows > columns;
    copy_singly(down ? transposed(to) : to, down ? transposed(from) : from, down ? rows : columns,
                down ? columns : rows, size);
}

/* ---- Row by row ------------------------------------------------------------------------------ */

SPECIALISED vector repeat(const char *source, unsigned size) {
    uint64_t words[2] = {0};
    memcpy(words, source, size);
    vector pattern = (vector)(vector64){words[0], words[1]};
#pragma GCC unroll 4
    for (unsigned filled = size; filled < VECTOR_BYTES; filled *= 2)
        pattern = zip_low(pattern, pattern, filled);
    return pattern;
}

/* Moves `width` bytes at a time, the last move overlapping the one before. If `repeated` is not 0,
 * a row of the source is one element of that size. */
SPECIALISED void move_rows(operand to, operand from, int64_t bytes, int64_t rows, unsigned width,
                           unsigned repeated) {
    const int64_t last = bytes - width;
#pragma GCC unroll 2
    for (int64_t row = 0; row < rows; row++) {
        char *target = element(to, 0, row);
        const char *source = element(from, 0, row);
        const vector pattern = repeated ? repeat(source, repeated) : (vector){0};
        memcpy(target, repeated ? (const char *)&pattern : source, width);
        for (int64_t at = width; width == VECTOR_BYTES && at < last; at += width)
            memcpy(target + at, repeated ? (const char *)&pattern : source + at, width);
        memcpy(target + last, repeated ? (const char *)&pattern : source + last, width);
    }
}

SPECIALISED void copy_rows(operand to, operand from, int64_t bytes, int64_t rows,
                           unsigned repeated) {
    if (bytes >= 16)
        move_rows(to, from, bytes, rows, 16, repeated);
    else if (bytes >= 8)
        move_rows(to, from, bytes, rows, 8, repeated);
    else if (bytes >= 4)
        move_rows(to, from, bytes, rows, 4, repeated);
    else if (bytes >= 2)
        move_rows(to, from, bytes, rows, 2, repeated);
    else
        move_rows(to, from, bytes, rows, 1, repeated);
}

/* ---- Transposing ----------------------------------------------------------------------------- */

/* A square of n vectors is transposed by log2(n) rounds of zipping its halves. */
SPECIALISED void transpose_square(operand to, operand from, unsigned size) {
    const size_t n = VECTOR_BYTES / size;
    vector lines[VECTOR_BYTES];
#pragma GCC unroll 16
    for (size_t i = 0; i < n; i++)
        memcpy(&lines[i], element(from, (int64_t)i, 0), VECTOR_BYTES);
#pragma GCC unroll 4
    for (size_t round = 1; round < n; round *= 2) {
        vector zipped[VECTOR_BYTES];
#pragma GCC unroll 8
        for (size_t i = 0; i < n / 2; i++) {
            zipped[2 * i] = zip_low(lines[i], lines[i + n / 2], size);
            zipped[2 * i + 1] = zip_high(lines[i], lines[i + n / 2], size);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < n; i++)
            lines[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < n; i++)
        memcpy(element(to, 0, (int64_t)i), &lines[i], VECTOR_BYTES);
}

/* One square's width of columns, from top to bottom. */
SPECIALISED void transpose_strip(operand to, operand from, int64_t rows, unsigned size) {
    const int64_t n = VECTOR_BYTES / size;
    const int64_t line = PWJ_CACHE_LINE / size;
    int64_t row = 0;
    for (; row + line <= rows; row += line) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < n; i++)
            __builtin_prefetch(element(from, COLUMNS_AHEAD + i, row), 0, 2);
#pragma GCC unroll 4
        for (int64_t i = 0; i < line; i += n)
            transpose_square(pwj_operand_at(to, 0, row + i), pwj_operand_at(from, 0, row + i),
                             size);
    }
    for (; row < rows; row += n) {
        const int64_t start = row + n <= rows ? row : rows - n;
        transpose_square(pwj_operand_at(to, 0, start), pwj_operand_at(from, 0, start), size);
    }
}

/* `to` is dense along its rows and `from` down its columns. Both sides are at least a square long,
 * and the squares at ragged edges step back to overlap their neighbours. */
SPECIALISED void transpose(operand to, operand from, int64_t columns, int64_t rows, unsigned size) {
    const int64_t n = VECTOR_BYTES / size;
    to.column_stride = from.row_stride = size;
    for (int64_t column = 0; column < columns; column += n) {
        const int64_t start = column + n <= columns ? column : columns - n;
        transpose_strip(pwj_operand_at(to, start, 0), pwj_operand_at(from, start, 0), rows, size);
    }
}

/* ---- Choosing -------------------------------------------------------------------------------- */

SPECIALISED void copy(operand to, operand from, int64_t columns, int64_t rows, unsigned size) {
    const bool holds_square = (columns < rows ? columns : rows) * size >= VECTOR_BYTES;
    if (to.column_stride == size && from.column_stride == 0)
        copy_rows(to, from, columns * size, rows, size);
    else if (to.column_stride == size && from.row_stride == size && holds_square)
        transpose(to, from, columns, rows, size);
    else
        copy_along_longer_side(to, from, columns, rows, size);
}

void pwj_copy_elements(operand to, operand from, int64_t columns, int64_t rows, unsigned size) {
    if (to.column_stride != size && to.row_stride == size)
        pwj_copy_elements(transposed(to), transposed(from), rows, columns, size);
    else if (to.column_stride == size && from.column_stride == size)
        copy_rows(to, from, columns * size, rows, 0);
    else if (size == 1)
        copy(to, from, columns, rows, 1);
    else if (size == 2)
        copy(to, from, columns, rows, 2);
    else if (size == 4)
        copy(to, from, columns, rows, 4);
    else if (size == 8)
        copy(to, from, columns, rows, 8);
    else
        copy(to, from, columns, rows, 16);
}
