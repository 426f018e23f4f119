/* Combines the terms that a phase has left in a buffer, in the order that lowering/sweep.h gives.
 */
#ifndef PWJ_BACKENDS_DEVICES_CPU_COMBINE_H
#define PWJ_BACKENDS_DEVICES_CPU_COMBINE_H

#include "backends/targets/target.h"
#include "lowering/sweep.h"

/* A combiner may read this far past the end of an array, and write this far past that of `totals`
 * or of `eighths`. Only these read nothing more than they need, and so may be given a user's
 * memory: `pairs`, `halve`, and `eighths` if its result is whole vectors. */
enum { PWJ_COMBINER_READS_PAST = 2 << 10, PWJ_COMBINER_WRITES_PAST = 32 };

typedef struct pwj_combiner {
    pwj_combine combine;
    pwj_dtype dtype;
    uint8_t size, vector_bytes;
    /* Element by element. `to` may be `a`. */
    void (*pairs)(void *to, const void *a, const void *b, int64_t count);
    /* Halves an array three times, to `count` elements that lie elsewhere. */
    void (*eighths)(void *to, const void *from, int64_t count);
    /* Gives the totals of rows that are at most a block long, and `pitch` bytes apart. */
    void (*short_rows)(void *totals, const void *terms, int64_t count, int64_t pitch,
                       int64_t length);
    /* The same in two stages, for whole blocks. Between them each block is one vector. */
    void (*halve)(void *halved, const void *terms, int64_t count);
    void (*finish)(void *totals, void *halved, int64_t count);
} pwj_combiner;

extern const pwj_combiner pwj_plain_combiners[], pwj_avx2_combiners[];

/* Room for the vectors of that many terms' blocks. */
static inline size_t pwj_halved_size(int64_t terms) {
    return (size_t)(terms / PWJ_BLOCK_ELEMENTS + 8) * 32;
}

/* Gives the totals of dense rows, which have at most PWJ_LONGEST_TILE terms in all. If a row is
 * longer than a block, its whole blocks must be in `halved`. `others` is where the first row's
 * other terms are. */
void pwj_combine_rows(const pwj_combiner *combiner, void *totals, void *halved, const void *others,
                      int64_t rows, int64_t length);

/* The one whose vectors are the widest that the target has. */
const pwj_combiner *pwj_find_combiner(pwj_combine combine, pwj_dtype dtype,
                                      const pwj_target *target);

#endif
