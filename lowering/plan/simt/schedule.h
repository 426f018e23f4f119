/* The work of a SIMT kernel's thread, which depends on the program as well as the layout key. */
#ifndef PWJ_LOWERING_PLAN_SIMT_SCHEDULE_H
#define PWJ_LOWERING_PLAN_SIMT_SCHEDULE_H

#include "lowering/plan/simt/teams.h"
#include "lowering/program.h"

/* The registers that a chunk's values may fill, which leaves some of a GPU's 255 for addresses. */
enum { PWJ_SIMT_MOST_WORDS = 192 };

/* Fixed when a kernel is compiled, and kept beside its code. The first five are powers of 2. */
typedef struct pwj_simt_schedule {
    uint32_t threads;      /* in a block */
    uint32_t width;        /* the layout key's, or less for a very long program */
    uint32_t chunks;       /* that a thread loads before it computes any */
    uint32_t rounds;       /* of a tile's loop, in each of which it takes that many chunks */
    uint32_t staged_width; /* likewise the layout key's or less */
    uint32_t uniform_count;
    uint32_t can_fail;
    uint32_t has_riders;
    pwj_reduction_layout teams; /* the layout key's, unless the program cannot have a cluster */
} pwj_simt_schedule;

pwj_simt_schedule pwj_simt_schedule_choose(const pwj_program *program,
                                           const pwj_layout_key *layout);

bool pwj_simt_is_bound_by_arithmetic(const pwj_program *program, const pwj_layout_key *layout);

/* A block that is bound by arithmetic cannot afford to wait for memory, so it has a later block's
 * inputs brought into the cache. */
typedef struct pwj_simt_prefetch {
    uint64_t operands; /* a bit for each */
    uint32_t blocks;   /* how much later */
} pwj_simt_prefetch;

pwj_simt_prefetch pwj_simt_prefetch_choose(const pwj_program *program, const pwj_layout_key *layout,
                                           const pwj_simt_schedule *schedule);

/* The elements of a bulk block or a tile; an interleaved dimension's count as one. */
static inline uint32_t pwj_simt_block_elements(const pwj_simt_schedule *schedule) {
    return schedule->threads * schedule->rounds * schedule->chunks * schedule->width;
}

/* A tile's sides are chosen at launch. Its rows are padded by one bank of local memory, or by one
 * element if that is more, so that the elements of a column lie in different banks. */
enum { PWJ_SIMT_LEAST_TILE_SIDE = 8, PWJ_SIMT_BANK_BYTES = 4 };

static inline uint32_t pwj_simt_tile_padding(uint32_t element_size) {
    return element_size > PWJ_SIMT_BANK_BYTES ? element_size : PWJ_SIMT_BANK_BYTES;
}

static inline uint32_t pwj_simt_tile_bytes(uint32_t elements, uint32_t element_size) {
    const uint32_t most_rows = elements / PWJ_SIMT_LEAST_TILE_SIDE;
    return elements * element_size + most_rows * pwj_simt_tile_padding(element_size);
}

#endif
