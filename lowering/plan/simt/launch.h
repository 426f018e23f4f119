/* What a SIMT kernel and whoever launches it agree on: the blocks and the arguments.
 *
 * A launch has two sorts of block. The first BULK_BLOCKS take whole chunks and check no bound. The
 * others take one element a thread: those after the last whole block, then the head before the
 * first aligned chunk. A small call is all of that sort, which spreads it over more of the device.
 * A tiled launch instead has one block for each tile. */
#ifndef PWJ_LOWERING_PLAN_SIMT_LAUNCH_H
#define PWJ_LOWERING_PLAN_SIMT_LAUNCH_H

#include "lowering/plan/simt/list.h"
#include "lowering/plan/simt/schedule.h"

#include <pwjit/plugin.h>

/* The arguments are first 64-bit words: each operand's base, the uniforms, and for a program that
 * can fail, the address of a uint32_t in which a thread stores its pwj_failure. If that address is
 * 0, the thread stops the device instead. Then come words of the key's `index_bytes`: a header,
 * and a record for each dimension.
 *
 * The records go outermost first, but an interleaved dimension's is the very first, and a tiled
 * plan's second dimension's is the last but one. For a tile's two, EXTENT counts tiles. */
enum { PWJ_SIMT_COUNT, PWJ_SIMT_HEAD, PWJ_SIMT_BULK_BLOCKS, PWJ_SIMT_HEADER_WORDS };
/* A plan with seams has no head. That word says how many threads of a block they may need. */
enum { PWJ_SIMT_SEAM_THREADS = PWJ_SIMT_HEAD };
enum { PWJ_SIMT_COLUMNS, PWJ_SIMT_ROWS, PWJ_SIMT_TILE_COLUMNS_LOG2 }; /* a tiled plan's header */

/* n / EXTENT is (high half of n * MULTIPLIER, plus n) >> SHIFT, for any n whose top bit is clear.
 */
enum { PWJ_SIMT_EXTENT, PWJ_SIMT_MULTIPLIER, PWJ_SIMT_SHIFT, PWJ_SIMT_STRIDES };

/* The header of a sweep that reduces. Its records have the dimension of a chunk last: the kept ones
 * come first if the lanes are along the rows, and otherwise the reduced ones do. */
enum {
    /* It starts as a record does, with how many teams share the rows of one run. */
    PWJ_TEAM_ROWS = PWJ_SIMT_STRIDES,
    PWJ_TEAM_LENGTH,
    PWJ_TEAM_RUNS,
    PWJ_TEAM_RUNS_LOG2, /* of a block of the runs */
    PWJ_TEAM_RUN_LOG2,
    PWJ_TEAM_RUN_STRIDE,
    PWJ_TEAM_LEAVES_LOG2, /* of a block of what a run is taken from */
    PWJ_TEAM_HEADER_WORDS,
};

static inline uint32_t pwj_simt_long_words(const pwj_layout_key *layout,
                                           const pwj_simt_schedule *schedule) {
    return layout->operand_count + schedule->uniform_count + schedule->can_fail;
}

/* Returns the index word that starts a record. For `rank`, that is the number of index words. */
static inline uint32_t pwj_simt_record(const pwj_layout_key *layout, uint32_t record) {
    const uint32_t header = layout->reduction.lanes ? PWJ_TEAM_HEADER_WORDS : PWJ_SIMT_HEADER_WORDS;
    return header + record * (PWJ_SIMT_STRIDES + layout->operand_count);
}

static inline size_t pwj_simt_argument_bytes(const pwj_layout_key *layout,
                                             const pwj_simt_schedule *schedule) {
    if (layout->simt.list)
        return pwj_simt_list_bytes(layout->simt.list);
    return sizeof(uint64_t) * pwj_simt_long_words(layout, schedule) +
           (size_t)layout->simt.index_bytes * pwj_simt_record(layout, layout->simt.rank);
}

typedef struct pwj_simt_call {
    const pwj_space *space;
    const uint64_t *bases; /* of which only the first output's alignment counts */
    const pwj_layout_key *layout;
    const pwj_simt_schedule *schedule;
    const pwj_rows *rows; /* of a sweep that reduces */
    uint32_t processors;  /* that it may use; with many for its size, it has no bulk blocks */
} pwj_simt_call;

/* Writes the index words, which depend on the call's shape and so are worked out when it is
 * planned. Returns how many blocks to launch. */
uint64_t pwj_simt_pack_indices(const pwj_simt_call *call, void *indices);

/* How many threads to launch in each block. */
uint32_t pwj_simt_block_threads(const pwj_simt_call *call);

/* Writes the 64-bit words, which change with each launch. Returns where the index words go. */
static inline void *pwj_simt_pack_values(const pwj_simt_schedule *schedule, uint32_t operand_count,
                                         const uint64_t *bases, const uint64_t *uniforms,
                                         uint64_t failure_word, uint64_t *arguments) {
    for (uint32_t i = 0; i < operand_count; i++)
        *arguments++ = bases[i];
    for (uint32_t i = 0; i < schedule->uniform_count; i++)
        *arguments++ = uniforms[i];
    if (schedule->can_fail)
        *arguments++ = failure_word;
    return arguments;
}

#endif
