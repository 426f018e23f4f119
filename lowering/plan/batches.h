/* Finds which entries of a list must wait for earlier ones. Take these four:
 *
 *     0   a = a + s     1   b = b + s     2   c = a * 2     3   d = d + s
 *
 * Entry 2 reads what entry 0 writes, so it starts a new *batch*, and entry 3 joins it. Reading the
 * same bytes, as of s, binds nobody. Within a batch, entries may run in any order or all at once.
 *
 * Only byte ranges are compared, so two columns of one matrix count as overlapping. */
#ifndef PWJ_LOWERING_PLAN_BATCHES_H
#define PWJ_LOWERING_PLAN_BATCHES_H

#include "base/error.h"

/* Bytes that an entry uses. */
typedef struct pwj_use {
    uint64_t start, end;
    uint32_t entry;
    bool is_written;
    bool is_scalar; /* the host reads it before the entry's launch */
} pwj_use;

enum {
    PWJ_STARTS_BATCH = 1 << 0,
    PWJ_HAS_LATE_SCALAR = 1 << 1, /* whose value an earlier entry may write */
};

/* The uses are in the order of their entries. It sets those bits in `flags`, by entry. */
pwj_status pwj_find_batches(const pwj_allocator *allocator, const pwj_use *uses, size_t count,
                            uint8_t *flags);

#endif
