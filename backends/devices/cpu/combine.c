#include "backends/devices/cpu/combine.h"

#include "lowering/plan/vector/tiles.h"

#define VECTOR_BYTES 16
#define TARGET
#define COMBINERS pwj_plain_combiners
#include "backends/devices/cpu/combine_loops.h"

const pwj_combiner *pwj_find_combiner(pwj_combine combine, pwj_dtype dtype,
                                      const pwj_target *target) {
    const pwj_combiner *c = pwj_plain_combiners;
#ifdef __x86_64__
    if (target->architecture == PWJ_ARCHITECTURE_X86_64 &&
        pwj_target_register_bytes(target) > VECTOR_BYTES)
        c = pwj_avx2_combiners;
#else
    (void)target;
#endif
    while (c->combine != combine || c->dtype != dtype)
        c++;
    return c;
}

/* Row by row, `blocks` has the totals of that many whole blocks, and `ends` that of the rest. */
SPECIALISED void order_leaves(char *leaves, const char *blocks, const char *ends,
                              const void *padding, int64_t rows, int64_t whole, unsigned span_log2,
                              size_t size) {
#define TWO_BITS(high) (high), (high) + 32, (high) + 16, (high) + 48
#define FOUR_BITS(high) \
    TWO_BITS(high), TWO_BITS((high) + 8), TWO_BITS((high) + 4), TWO_BITS((high) + 12)
    static const uint8_t reversed[] = {FOUR_BITS(0), FOUR_BITS(2), FOUR_BITS(1), FOUR_BITS(3)};
    _Static_assert(sizeof reversed == PWJ_LONGEST_TILE / PWJ_BLOCK_ELEMENTS, "one for each block");
    for (int64_t row = 0; row < rows; row++, leaves += size << span_log2) {
        int64_t leaf = 0;
        for (; leaf < whole; leaf++, blocks += size)
            memcpy(leaves + (reversed[leaf] >> (6 - span_log2)) * size, blocks, size);
        for (; leaf < INT64_C(1) << span_log2; leaf++)
            memcpy(leaves + (reversed[leaf] >> (6 - span_log2)) * size,
                   leaf == whole && ends ? ends + (size_t)row * size : padding, size);
    }
}

/* Neighbouring pairs, level by level, are the halves of a block whose terms are in the order of its
 * leaves. So the totals of a row's blocks are put in that order, and combined as one more block. */
void pwj_combine_rows(const pwj_combiner *c, void *totals, void *halved, const void *others,
                      int64_t rows, int64_t length) {
    const int64_t size = c->size, pitch = length * size;
    if (length <= PWJ_BLOCK_ELEMENTS) {
        c->short_rows(totals, others, rows, pitch, length);
        return;
    }
    enum { MOST_BYTES = PWJ_LONGEST_TILE / PWJ_BLOCK_ELEMENTS * 16 };
    const int64_t whole = length / PWJ_BLOCK_ELEMENTS, rest = length % PWJ_BLOCK_ELEMENTS;
    const unsigned span_log2 = pwj_log2_rounded_up(whole + (rest > 0));
    const int64_t span = INT64_C(1) << span_log2;
    const uint64_t padding[2] = {pwj_combine_identity(c->combine, pwj_dtypes[c->dtype].part)};
    char blocks[MOST_BYTES + PWJ_COMBINER_WRITES_PAST], ends[sizeof blocks],
        leaves[2 * MOST_BYTES + 4 * PWJ_COMBINER_WRITES_PAST];
    c->finish(blocks, halved, rows * whole);
    if (rest)
        c->short_rows(ends, others, rows, pitch, rest);
    UNROLLED for (size_t each = 4; each <= 16; each *= 2) if (each == c->size)
        order_leaves(leaves, blocks, rest ? ends : NULL, padding, rows, whole, span_log2, each);
    c->short_rows(totals, leaves, rows, span * size, span);
}
