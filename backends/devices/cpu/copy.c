/* Each loop here is inlined once for every element size, so that all its moves have a fixed width.
 * They use 16-byte vectors, which every processor has, and which keep up with memory. */
#include "backends/devices/cpu/copy.h"

#include <string.h>

#define SPECIALISED static inline __attribute__((always_inline))

enum {
    VECTOR_BYTES = 16,
    /* A column of a transposed operand is too short a run for the hardware to prefetch. */
    COLUMNS_AHEAD = 16,
    /* Loads stop while a piece is computed, and the hardware's prefetching with them. */
    ROWS_AHEAD = 128,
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
        if (!repeated)
            __builtin_prefetch(element(from, 0, row + ROWS_AHEAD));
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

/* Packs rows that are shorter than a vector and have small gaps, by moving a whole vector for each.
 * Later rows overwrite the excess. Returns how many rows it has copied, which is all but a few. */
static int64_t close_gaps(operand to, operand from, int64_t bytes, int64_t rows) {
    if (bytes >= VECTOR_BYTES || to.row_stride != bytes || from.row_stride < bytes ||
        from.row_stride > PWJ_CACHE_LINE / 2)
        return 0;
    int64_t row = 0;
    for (; (rows - row - 1) * bytes >= VECTOR_BYTES; row += 2) {
        __builtin_prefetch(element(from, 0, row + ROWS_AHEAD));
        memcpy(element(to, 0, row), element(from, 0, row), VECTOR_BYTES);
        memcpy(element(to, 0, row + 1), element(from, 0, row + 1), VECTOR_BYTES);
    }
    return row;
}

static void copy_dense_rows(operand to, operand from, int64_t bytes, int64_t rows) {
    const int64_t done = close_gaps(to, from, bytes, rows);
    copy_rows(pwj_operand_at(to, 0, done), pwj_operand_at(from, 0, done), bytes, rows - done, 0);
}

/* ---- Transposing ----------------------------------------------------------------------------- */

/* Zips one half of `count` vectors with the other, log2(ways) times. Where `ways` is `count`, that
 * interleaves their elements; where it is a vector's length, that undoes it. */
SPECIALISED void zip(vector *lines, size_t count, size_t ways, unsigned size) {
#pragma GCC unroll 4
    for (size_t round = 1; round < ways; round *= 2) {
        vector zipped[VECTOR_BYTES];
#pragma GCC unroll 8
        for (size_t i = 0; i < count / 2; i++) {
            zipped[2 * i] = zip_low(lines[i], lines[i + count / 2], size);
            zipped[2 * i + 1] = zip_high(lines[i], lines[i + count / 2], size);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < count; i++)
            lines[i] = zipped[i];
    }
}

SPECIALISED void transpose_square(operand to, operand from, unsigned size) {
    const size_t n = VECTOR_BYTES / size;
    vector lines[VECTOR_BYTES];
#pragma GCC unroll 16
    for (size_t i = 0; i < n; i++)
        memcpy(&lines[i], element(from, (int64_t)i, 0), VECTOR_BYTES);
    zip(lines, n, n, size);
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

/* ---- Planes and pixels ----------------------------------------------------------------------- */

/* Transposes too thin for a square: `planes` is dense down each column, and `pixels` has its short
 * rows end to end. A row is moved as if it had `width` columns, a power of two, and so runs into
 * the next. Each function returns how many rows it has copied, which leaves at least the last. */

SPECIALISED int64_t interleave(operand pixels, operand planes, int64_t columns, int64_t rows,
                               int64_t width, unsigned size) {
    const int64_t n = VECTOR_BYTES / size;
    int64_t row = 0;
    for (; row + n < rows; row += n) {
        vector lines[VECTOR_BYTES];
#pragma GCC unroll 16
        for (int64_t i = 0; i < width; i++)
            memcpy(&lines[i], element(planes, i < columns ? i : 0, row), VECTOR_BYTES);
        zip(lines, (size_t)width, (size_t)width, size);
        if (columns == width) {
            memcpy(element(pixels, 0, row), lines, (size_t)width * VECTOR_BYTES);
            continue;
        }
#pragma GCC unroll 16
        for (int64_t i = 0; i < n; i++)
            memcpy(element(pixels, 0, row + i), (char *)lines + i * width * size,
                   (size_t)width * size);
    }
    return row;
}

SPECIALISED int64_t separate(operand planes, operand pixels, int64_t columns, int64_t rows,
                             int64_t width, unsigned size) {
    const int64_t n = VECTOR_BYTES / size;
    int64_t row = 0;
    for (; row + n < rows; row += n) {
        vector lines[VECTOR_BYTES];
#pragma GCC unroll 16
        for (int64_t i = 0; i < n; i++)
            memcpy((char *)lines + i * width * size, element(pixels, 0, row + i),
                   (size_t)width * size);
        zip(lines, (size_t)width, (size_t)n, size);
#pragma GCC unroll 16
        for (int64_t i = 0; i < width; i++)
            if (i < columns)
                memcpy(element(planes, i, row), &lines[i], VECTOR_BYTES);
    }
    return row;
}

SPECIALISED int64_t transpose_thin(operand to, operand from, int64_t columns, int64_t rows,
                                   bool to_pixels, unsigned size) {
#define AT_WIDTH(width)                                                 \
    if (columns <= (width) && (width) * size <= VECTOR_BYTES)           \
    return to_pixels ? interleave(to, from, columns, rows, width, size) \
                     : separate(to, from, columns, rows, width, size)
    AT_WIDTH(2);
    AT_WIDTH(4);
    AT_WIDTH(8);
    AT_WIDTH(16);
#undef AT_WIDTH
    return 0;
}

/* ---- Choosing -------------------------------------------------------------------------------- */

SPECIALISED void copy(operand to, operand from, int64_t columns, int64_t rows, unsigned size) {
    const bool crosses = to.column_stride == size && from.row_stride == size;
    const bool repeats = to.column_stride == size && from.column_stride == 0;
    const bool is_thin = columns > 1 && columns * size < VECTOR_BYTES;
    int64_t column = 0;
    int64_t row = 0;
    if (crosses && is_thin && to.row_stride == columns * size) {
        row = transpose_thin(to, from, columns, rows, true, size);
    } else if (repeats) {
        copy_rows(to, from, columns * size, rows, size);
        return;
    } else if (crosses && (columns < rows ? columns : rows) * size >= VECTOR_BYTES) {
        transpose(to, from, columns, rows, size);
        return;
    } else if (crosses && rows > 1 && from.column_stride == rows * size) {
        column = transpose_thin(transposed(to), transposed(from), rows, columns, false, size);
    }
    copy_along_longer_side(pwj_operand_at(to, column, row), pwj_operand_at(from, column, row),
                           columns - column, rows - row, size);
}

void pwj_copy_elements(operand to, operand from, int64_t columns, int64_t rows, unsigned size) {
    if (to.column_stride != size && to.row_stride == size)
        pwj_copy_elements(transposed(to), transposed(from), rows, columns, size);
    else if (to.column_stride == size && from.column_stride == size)
        copy_dense_rows(to, from, columns * size, rows);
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
