/* One launch on a CPU, from the whole space down to calls of compiled code:
 *
 *     launch.c            cuts the space into tiles and shares them among threads
 *     list.c              makes one job of the launches of a list
 *     memory_policy.c     chooses between streaming and prefetching
 *     tiny_dimensions.c   merges several tiny dimensions into one row
 *     stage.c             stages a tile's transposed or short-rowed operands, a piece at a time
 *     run.c               fits a block to whole vectors: tails, and alignment for streaming stores
 *
 * The functions that run code return false once an element has failed or a loop was interrupted. */
#ifndef PWJ_BACKENDS_DEVICES_CPU_JOB_H
#define PWJ_BACKENDS_DEVICES_CPU_JOB_H

#include "backends/compilers/linker/image.h"
#include "backends/devices/cpu/pool.h"
#include "backends/devices/runner.h"
#include "backends/targets/block.h"
#include "base/extremes.h"
#include "lowering/plan/vector/traversal.h"

/* What is known of compiled code besides its address. */
typedef struct pwj_code_traits {
    uint32_t lanes;
    uint32_t work;   /* of one element, in about sixteenths of a cycle */
    uint32_t stack;  /* an upper bound, in bytes */
    uint32_t planes; /* as in pwj_program */
} pwj_code_traits;

uint32_t pwj_estimate_work(const pwj_program *program, const pwj_layout_key *layout,
                           const pwj_target *target);

struct pwj_executable {
    pwj_mapping mapping;
    pwj_code_traits traits;
};

typedef struct pwj_cpu {
    const pwj_allocator *allocator;
    const pwj_host *host;
    pwj_pool *pool;
    size_t cache_bytes; /* calls that move more than this stream their stores */
    bool prefetches_in_cache;
    pwj_device_traits traits;
    char description[128];
} pwj_cpu;

typedef struct pwj_memory_policy {
    bool is_cached; /* the operands fit in the last-level cache */
    bool streaming; /* stores should bypass it where they can */
    /* How many elements ahead to prefetch, with ordinary stores and with streaming ones; or 0. */
    int64_t ahead;
    int64_t ahead_of_streams;
    bool by_rows; /* a block's next row is what comes next, even if it has only one */
} pwj_memory_policy;

typedef struct pwj_job {
    pwj_block_function function;
    int64_t lanes;
    uint32_t stack;
    uint32_t work;
    const pwj_space *space;
    const pwj_layout_key *layout;
    const uint64_t *bases;
    const uint64_t *uniforms;
    bool is_in_place; /* an output is an input too, so no element may be computed twice */
    _Atomic pwj_failure *failure; /* where any thread notes one */
    pwj_watch *watch;
    pwj_countdown *countdown; /* each thread's copy of the job has its own */
    pwj_traversal traversal;
    pwj_memory_policy memory_policy;
    uint32_t unstreamed_outputs; /* all but the first of a phase's; otherwise 0 */
    pwj_upcoming *upcoming;      /* NULL but for a phase; each call moves it on */
    const uint64_t *offsets;     /* NULL unless tiny dimensions have been merged */
} pwj_job;

/* The functions of pwj_cpu_runner that have these names. */
pwj_status pwj_cpu_set_up(pwj_open_device *device, const pwj_executable *code,
                          const pwj_launch *launch, size_t *size);
pwj_status pwj_cpu_launch(pwj_open_device *device, const pwj_executable *code,
                          const pwj_launch *launch);

pwj_memory_policy pwj_choose_memory_policy(const pwj_cpu *cpu, const pwj_job *job, int64_t work,
                                           int32_t threads, size_t cache_bytes);

/* Merges all the dimensions inside the rows' into one. Writes at most PWJ_MOST_MERGED offsets. */
void pwj_merge_columns(const pwj_job *job, pwj_space *merged, uint64_t *offsets);

/* Copies whole merged rows of an input to `staged`, or of an output from it. */
void pwj_move_merged(const pwj_job *job, uint32_t operand, pwj_block_operand staged,
                     pwj_block_operand memory, int64_t rows);

enum {
    /* A pool's thread or a fiber is taken to have this much stack for the code, and as much again
     * for our own buffers. */
    PWJ_SURE_STACK = 64 << 10,
    PWJ_FRAME_ROOM = 24 << 10, /* for the frames between a launch and its code */
};

/* `work` is in the units of pwj_code_traits. */
int32_t pwj_count_threads(const pwj_cpu *cpu, const pwj_launch *launch, int64_t work);

/* Work of `count` pieces is divided into shares, each a run of the pieces, and several for a
 * thread. */
int64_t pwj_count_shares(const pwj_cpu *cpu, int32_t threads, int64_t count);
void pwj_run_shares(const pwj_cpu *cpu, int32_t threads, int64_t shares,
                    void (*run)(void *argument, size_t share), void *argument, pwj_watch *watch);

static inline int64_t pwj_first_of_share(int64_t count, int64_t shares, int64_t share) {
    return count / shares * share + count % shares * share / shares;
}

/* Holds a short row, or a vector, of the most operands that there can be. */
enum { PWJ_STAGING_ROOM = 32 << 10 };

/* Transposing from memory is quicker in pieces that are too large for a stack. */
enum { PWJ_LARGE_PIECE_BYTES = 512 << 10 };
int64_t pwj_large_piece_columns(const pwj_job *job);

/* Stages and runs a tile, whose operands are the caller's memory. `large_piece` is NULL, or has
 * PWJ_LARGE_PIECE_BYTES. */
bool pwj_run_staged(const pwj_job *job, const pwj_block *tile, void *large_piece);

/* Runs a block whose operands have the accesses in the layout key. It may change the block's
 * columns. */
bool pwj_run_block(const pwj_job *job, pwj_block *block);

/* Returns the size of an operand's elements in memory. A staged position is an int64 there. */
static inline unsigned pwj_job_element_size(const pwj_job *job, uint32_t operand) {
    return pwj_space_is_position(job->space, operand) ? sizeof(int64_t)
                                                      : job->space->element_sizes[operand];
}

#endif
