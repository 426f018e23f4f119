/* One thread's state while it does its share of a sweep that reduces:
 *
 *     reduce.c     goes through its tasks, their tiles and the phases
 *     worker.c     gives it buffers, and chooses how each phase is to run and to prefetch
 *     tile.c       runs one phase on one tile
 *     sums.c       combines a tile's terms, and keeps the sums until their neighbours are made */
#ifndef PWJ_BACKENDS_DEVICES_CPU_WORKER_H
#define PWJ_BACKENDS_DEVICES_CPU_WORKER_H

#include "backends/devices/cpu/phases.h"

enum { PWJ_PIECE_ELEMENTS = 4 * PWJ_BLOCK_ELEMENTS };
enum { PWJ_SLOTS = PWJ_FIRST_TEMPORARY + PWJ_MAX_TEMPORARIES };

/* Some numbers of rows, or of the elements of a row. */
typedef struct pwj_span {
    int64_t first, step, count;
} pwj_span;

/* The dimensions of the space that such numbers count. */
typedef struct pwj_dimensions {
    int32_t first, end;
} pwj_dimensions;

typedef struct pwj_sum_stack {
    char *levels;
    size_t pitch; /* in bytes, of a level */
    char *halved; /* the tile's whole blocks, as pwj_combine_rows takes them */
} pwj_sum_stack;

/* How the terms of rows that are longer than a block reach the combiner. */
typedef enum pwj_term_route {
    PWJ_TERMS_IN_TILES,
    PWJ_TERMS_IN_PIECES, /* which take each other's place, and so stay in the first-level cache */
    PWJ_TERMS_IN_PLACE,  /* they are an input, so the phase would only copy them */
} pwj_term_route;

typedef struct pwj_worker_phase {
    pwj_job job;
    pwj_layout_key layout;
    const pwj_loaded_phase *loaded;
    uint64_t terms; /* a bit for each slot that it sums along the rows */
    pwj_term_route route;
    int64_t step; /* as in pwj_upcoming */
} pwj_worker_phase;

typedef struct pwj_worker {
    pwj_sweep_job *job;
    const pwj_sweep *sweep;
    const pwj_space *space;
    const pwj_rows *rows;
    pwj_dimensions kept, reduced;
    pwj_countdown countdown;
    void *memory;
    pwj_worker_phase *phases;
    pwj_space *block_space; /* for the interpreter */
    /* These are by slot. A total's buffer is a level of its term's stack. */
    char *buffers[PWJ_SLOTS];
    uint8_t sizes[PWJ_SLOTS];
    bool is_per_row[PWJ_SLOTS];
    pwj_sum_stack stacks[PWJ_MAX_OPERANDS];
    char *halves; /* room for half of a tile */
    /* Each place is in an operand's next tile, so many bytes on for each of its elements. */
    pwj_upcoming upcoming;
    uint32_t place_count;
    struct {
        uint32_t operand;
        int64_t offset;
    } places[PWJ_UPCOMING_PLACES];
} pwj_worker;

static inline void pwj_find_coordinates(const pwj_space *space, pwj_dimensions which,
                                        int64_t number, int64_t *coordinates) {
    for (int32_t d = which.end - 1; d > which.first; d--) {
        coordinates[d] = number % space->extents[d];
        number /= space->extents[d];
    }
    coordinates[which.first] = number;
}

static inline uint64_t pwj_address_at(const pwj_worker *w, uint32_t operand, pwj_dimensions which,
                                      const int64_t *coordinates) {
    uint64_t address = w->job->launch->bases[operand];
    for (int32_t d = which.first; d < which.end; d++)
        address += (uint64_t)coordinates[d] * (uint64_t)pwj_space_stride(w->space, d, operand);
    return address;
}

/* How many of a span's numbers, from the one at those coordinates on, differ in the last alone. */
static inline int64_t pwj_count_in_line(const pwj_worker *w, pwj_dimensions which,
                                        const int64_t *coordinates, pwj_span s, int64_t done) {
    const int64_t left = w->space->extents[which.end - 1] - coordinates[which.end - 1];
    return pwj_smaller(s.count - done, s.step == 1 ? left : (left - 1) / s.step + 1);
}

/* How many tiles a task takes each of its rows through. */
static inline int64_t pwj_count_rounds(const pwj_sweep_job *job) {
    const pwj_rows *rows = job->launch->rows;
    const int64_t leaves = job->code->sweep.is_split ? rows->run_length
                           : job->across             ? pwj_leaf_count(rows->length)
                                                     : rows->length;
    return (leaves - 1) / rows->tile_length + 1;
}

/* ---- worker.c -------------------------------------------------------------------------------- */

/* Returns false if there is no memory. */
bool pwj_worker_start(pwj_worker *w, pwj_sweep_job *job);
void pwj_worker_finish(const pwj_worker *w);

/* Aims the phases' prefetches at the tile of that many rows that starts with that one. */
void pwj_worker_look_ahead(pwj_worker *w, int64_t row, int64_t rows);

/* ---- tile.c, whose functions return false as those of job.h do ------------------------------- */

bool pwj_run_on_rows(const pwj_worker *w, const pwj_worker_phase *p, pwj_span rows);

/* Also halves the whole blocks of the terms that the phase sums along the rows. */
bool pwj_run_on_tile(const pwj_worker *w, const pwj_worker_phase *p, pwj_span rows,
                     pwj_span elements);

/* ---- sums.c ---------------------------------------------------------------------------------- */

typedef struct pwj_lines {
    const char *first;
    int64_t pitch, count;
} pwj_lines;

static inline pwj_lines pwj_buffered_lines(const pwj_worker *w, uint32_t term, int64_t count,
                                           int64_t width) {
    return (pwj_lines){w->buffers[term], width * w->sizes[term], count};
}

/* Each sums a tile's terms, `count` of them for each of `width` sums, and pushes those as the
 * subtree of that number. The first takes lines of `width` terms, and the second what a phase has
 * left. */
void pwj_push_lines(const pwj_worker *w, uint32_t term, int64_t number, pwj_lines lines,
                    int64_t width);
void pwj_push_tile(const pwj_worker *w, const pwj_worker_phase *p, uint32_t term, int64_t number,
                   int64_t count, int64_t width);

/* Returns the sums of that many subtrees. */
char *pwj_finish_sums(const pwj_worker *w, uint32_t term, int64_t count, int64_t width);

void pwj_store_partial_sums(const pwj_worker *w, uint32_t term, const char *sums, int64_t place,
                            pwj_dimensions which, pwj_span s);

#endif
