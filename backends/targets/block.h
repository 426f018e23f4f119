/* The contract between the CPU device and a compiler: what one call of compiled code does.
 *
 * The code runs over a block of rows and columns, a vector of pwj_block_lanes columns at a time,
 * and has no code for tails. Where the columns do not divide evenly, each row's last vector steps
 * back to overlap the one before. A block of fewer columns than lanes is still read and written a
 * whole vector wide, so its operands must be padded. */
#ifndef PWJ_BACKENDS_TARGETS_BLOCK_H
#define PWJ_BACKENDS_TARGETS_BLOCK_H

#include "backends/targets/target.h"
#include "base/watch.h"
#include "lowering/program.h"

#define PWJ_BLOCK_ENTRY "pwj_entry"

enum {
    PWJ_MAX_LANES = 64,
    PWJ_CACHE_LINE = 64,
    PWJ_STREAM_ALIGNMENT = 16,
    PWJ_UPCOMING_PLACES = 4,
    /* Holds one vector of every operand, gaps included. */
    PWJ_VECTOR_ROOM = 16 << 10,
};

/* The code takes the column stride from here only under PWJ_ACCESS_STRIDED. A position that has
 * PWJ_ACCESS_UNIT has been staged, and is int64 in memory. */
typedef struct pwj_block_operand {
    uint64_t base;
    int64_t column_stride;
    int64_t row_stride;
} pwj_block_operand;

/* Memory that will be wanted after this block. With each vector, a program that looks ahead
 * prefetches a cache line at each place, and moves them all on by `step` bytes. */
typedef struct pwj_upcoming {
    uint64_t places[PWJ_UPCOMING_PLACES];
    int64_t step;
} pwj_upcoming;

/* Every field is 8 bytes wide. */
typedef struct pwj_block {
    int64_t columns; /* at least 1, as are the rows */
    int64_t rows;
    /* If not 0, unit outputs bypass the cache; of a phase, at most the first. It is then a power of
     * two, at least PWJ_STREAM_ALIGNMENT, and each of their rows starts at a multiple of it. The
     * columns must be whole vectors, and the caller must fence. */
    int64_t streaming;
    /* If either is not 0, the code may prefetch that far ahead: all but streamed outputs. */
    int64_t columns_ahead;
    int64_t rows_ahead;
    pwj_countdown *countdown; /* this thread's; each round of a loop is a step */
    pwj_block_operand operands[PWJ_MAX_OPERANDS];
    pwj_upcoming upcoming;
} pwj_block;

typedef pwj_failure (*pwj_block_function)(const pwj_block *block, const uint64_t *uniforms);

/* The integer dtype that is as wide as the values that most of the program's work is on. */
pwj_dtype pwj_block_working_dtype(const pwj_program *program);

/* How many elements the code computes at once: a power of two, at least 2. */
unsigned pwj_block_lanes(const pwj_program *program, const pwj_target *target);

/* The same for a routine, which is one register wide. */
unsigned pwj_block_routine_lanes(const pwj_program *program, const pwj_target *target);

/* The stack that the code would take if it kept every value there. */
uint32_t pwj_block_stack_bytes(const pwj_program *program, const pwj_target *target);

#endif
