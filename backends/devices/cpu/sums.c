/* A term's stack holds one sum for each bit that is set in the count of subtrees so far. Pushing
 * another carries as a binary counter does, which combines neighbours in the order of the whole
 * tree. */
#include "backends/devices/cpu/copy.h"
#include "backends/devices/cpu/worker.h"

#include <string.h>

enum { STRIP_BYTES = 1024 };

static void fill_with_identity(const pwj_worker *w, uint32_t term, char *to, int64_t count) {
    const pwj_sweep_operand *operand = &w->sweep->operands[term];
    const uint64_t words[2] = {
        pwj_combine_identity(operand->combine, pwj_dtypes[operand->dtype].part)};
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * w->sizes[term], words, w->sizes[term]);
}

/* Long lines are taken a strip at a time, so that the halves stay in the first-level cache, and a
 * line that has no partner is not copied. */
static void combine_strips(const pwj_worker *w, uint32_t term, char *to, pwj_lines from,
                           int64_t width, int64_t strip) {
    const int64_t count = from.count;
    const int64_t size = w->sizes[term];
    const char *lines[PWJ_BLOCK_ELEMENTS];
    for (int64_t first = 0; first < width; first += strip) {
        for (int64_t i = 0; i < count; i++)
            lines[i] = from.first + i * from.pitch + first * size;
        for (int64_t left = count, half = pwj_power_above(count) / 2; half > 0;
             left = half, half /= 2)
            for (int64_t i = 0; i + half < left; i++) {
                char *sums = half == 1 ? to + first * size : w->halves + i * strip * size;
                w->job->code->combiners[term]->pairs(sums, lines[i], lines[i + half],
                                                     pwj_smaller(strip, width - first));
                lines[i] = sums;
            }
    }
}

/* Combines by halves those lines, each of `width` elements. */
static void combine_lines(const pwj_worker *w, uint32_t term, char *to, pwj_lines from,
                          int64_t width) {
    const int64_t count = from.count;
    const pwj_combiner *combiner = w->job->code->combiners[term];
    const size_t line = (size_t)width * w->sizes[term];
    const char *terms = from.first;
    const int64_t half = pwj_power_above(count) / 2;
    if (count <= 0) {
        fill_with_identity(w, term, to, width);
        return;
    }
    if (count == 1) {
        memcpy(to, terms, line);
        return;
    }
    if (from.pitch != (int64_t)line || (count < 2 * half && line >= STRIP_BYTES)) {
        /* Memory is prefetched well for a few lines at once. More are better read in order. */
        const int64_t strip = terms == w->buffers[term] ? STRIP_BYTES
                              : count <= 8              ? STRIP_BYTES / 2
                                                        : 4 * STRIP_BYTES;
        combine_strips(w, term, to, from, width, pwj_smaller(strip / w->sizes[term], width));
        return;
    }
    char *rest = w->halves;
    int64_t left = half;
    const bool may_read_past =
        terms == w->buffers[term] || line % (size_t)combiner->vector_bytes == 0;
    if (count == 2 * half && count >= 8 && may_read_past) {
        left = count / 8;
        combiner->eighths(left == 1 ? to : rest, terms, left * width);
    } else {
        const size_t paired = (size_t)(count - half) * line;
        rest = half == 1 ? to : rest;
        combiner->pairs(rest, terms, terms + (size_t)half * line, (count - half) * width);
        memcpy(rest + paired, terms + paired, (size_t)half * line - paired);
    }
    for (left /= 2; left; left /= 2)
        combiner->pairs(left == 1 ? to : rest, rest, rest + (size_t)left * line, left * width);
}

static char *level_of(const pwj_worker *w, uint32_t term, int level) {
    return w->stacks[term].levels + (size_t)level * w->stacks[term].pitch;
}

/* Where the sums of the subtree of that number are to be written. */
static char *next_sums(const pwj_worker *w, uint32_t term, int64_t number) {
    return level_of(w, term, __builtin_ctzll(~(uint64_t)number));
}

static void carry(const pwj_worker *w, uint32_t term, int64_t number, int64_t width) {
    char *sums = next_sums(w, term, number);
    for (int level = 0; number >> level & 1; level++)
        w->job->code->combiners[term]->pairs(sums, sums, level_of(w, term, level), width);
}

void pwj_push_lines(const pwj_worker *w, uint32_t term, int64_t number, pwj_lines lines,
                    int64_t width) {
    combine_lines(w, term, next_sums(w, term, number), lines, width);
    carry(w, term, number, width);
}

void pwj_push_tile(const pwj_worker *w, const pwj_worker_phase *p, uint32_t term, int64_t number,
                   int64_t count, int64_t width) {
    if (w->job->across || count <= 0) {
        pwj_push_lines(w, term, number, pwj_buffered_lines(w, term, count, width), width);
        return;
    }
    const int64_t whole = count > PWJ_BLOCK_ELEMENTS ? count & -PWJ_BLOCK_ELEMENTS : 0;
    const int64_t others = p->route == PWJ_TERMS_IN_PIECES ? whole % PWJ_PIECE_ELEMENTS : whole;
    pwj_combine_rows(w->job->code->combiners[term], next_sums(w, term, number),
                     w->stacks[term].halved, w->buffers[term] + others * w->sizes[term], width,
                     count);
    carry(w, term, number, width);
}

char *pwj_finish_sums(const pwj_worker *w, uint32_t term, int64_t count, int64_t width) {
    char *sums = level_of(w, term, __builtin_ctzll((uint64_t)count));
    while (count &= count - 1)
        w->job->code->combiners[term]->pairs(
            sums, sums, level_of(w, term, __builtin_ctzll((uint64_t)count)), width);
    return sums;
}

void pwj_store_partial_sums(const pwj_worker *w, uint32_t term, const char *sums, int64_t place,
                            pwj_dimensions which, pwj_span s) {
    const int64_t size = w->sizes[term];
    int64_t coordinates[PWJ_MAX_SHAPE_RANK + 1];
    for (int64_t done = 0, count; done < s.count; done += count) {
        pwj_find_coordinates(w->space, which, s.first + done, coordinates);
        count = pwj_count_in_line(w, which, coordinates, s, done);
        const pwj_block_operand to = {pwj_address_at(w, term, which, coordinates) +
                                          (uint64_t)(place * w->rows->run_stride * size),
                                      pwj_space_stride(w->space, which.end - 1, term), 0};
        pwj_copy_elements(to, (pwj_block_operand){(uintptr_t)(sums + done * size), size, 0}, count,
                          1, (unsigned)size);
    }
}
