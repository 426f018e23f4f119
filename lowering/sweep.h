/* A kernel that is typed with shapes runs as a list of *sweeps*, each over one shape. Take
 *
 *     def step(g, x, w):                       # g and x are (M, N), and w is (N)
 *         u = g * w
 *         return u - mean(u * x, -1, keepdim=True), sum(g * x, 0)
 *
 *     sweep 0   over (M, N), along N   sums the term u * x over each row, and stores output 0,
 *                                      which reads that row's total. The term g * x rides along,
 *                                      and leaves one row of partial sums for each run of rows
 *     sweep 1   over (runs, N)         joins the partial sums, and stores output 1
 *
 * A *row* is the elements that one total is made of, wherever they lie in memory. The reductions of
 * one shape along the same dimensions are a *group*, and the call's planner gives each group a
 * mode.
 *
 * The order of a sum is the same in every mode. Number a row's elements in row-major order. Each
 * aligned block of 256 is combined by halves: element i with i + 128, then with i + 64, and so on
 * down to i + 1. The blocks are then combined as neighbouring pairs, level by level. That is one
 * binary tree, whose leaves are the elements in the order of pwj_leaf_element. A *run* is one of
 * its subtrees. */
#ifndef PWJ_LOWERING_SWEEP_H
#define PWJ_LOWERING_SWEEP_H

#include "ir/shape.h"

enum { PWJ_BLOCK_LOG2 = 8, PWJ_BLOCK_ELEMENTS = 1 << PWJ_BLOCK_LOG2 };

static inline unsigned pwj_log2_rounded_up(int64_t count) {
    return count > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)count - 1) : 0;
}

/* A row shorter than a block has a shorter one, which gives the same sum. */
static inline unsigned pwj_block_log2(int64_t length) {
    return length < PWJ_BLOCK_ELEMENTS ? pwj_log2_rounded_up(length) : PWJ_BLOCK_LOG2;
}

/* Reverses the bits that number an element within its block, and so is its own inverse. Partial
 * sums are stored in this order too, so that joining them is a reduction like any other. */
static inline int64_t pwj_leaf_element(int64_t leaf, unsigned block_log2) {
    const int64_t within = leaf & ((INT64_C(1) << block_log2) - 1);
    int64_t bits = (within & 0x55) << 1 | (within >> 1 & 0x55);
    bits = (bits & 0x33) << 2 | (bits >> 2 & 0x33);
    bits = (bits & 0x0f) << 4 | bits >> 4;
    return leaf - within + (bits >> (PWJ_BLOCK_LOG2 - block_log2));
}

typedef enum pwj_mode {
    PWJ_MODE_WHOLE, /* a row is finished where it is read, and the same sweep may use its total */
    PWJ_MODE_SPLIT, /* a sweep leaves a partial sum for each run, and another joins them */
    PWJ_MODE_RIDE,  /* the same, in a sweep along the other dimensions if there is one */
} pwj_mode;

typedef enum pwj_sweep_role {
    /* What a sweep writes. */
    PWJ_SWEEP_OUTPUT,  /* the kernel's output `number` */
    PWJ_SWEEP_KEPT,    /* totals or hoisted values for later sweeps, in the dense buffer `number` */
    PWJ_SWEEP_TERM,    /* what is reduced; it is not in memory */
    PWJ_SWEEP_PARTIAL, /* a term whose runs are summed into the buffer `number`, run after run */
    PWJ_SWEEP_RIDER,   /* the same, but summed over the rows and not along them */
    /* What it reads. */
    PWJ_SWEEP_INPUT,    /* the kernel's input `number` */
    PWJ_SWEEP_BUFFER,   /* what an earlier sweep kept */
    PWJ_SWEEP_PARTIALS, /* partial sums that an earlier sweep left */
    PWJ_SWEEP_TOTAL,    /* the total of the term that is operand `number`; it is not in memory */
    PWJ_SWEEP_POSITION, /* the kernel's position `number` */
    PWJ_SWEEP_ARANGE,   /* the row-major number along its axes */
    PWJ_SWEEP_INSIDE,   /* 1 where its shift stays within the dimension, and 0 elsewhere */
} pwj_sweep_role;

/* The structs from here on are bytes without padding, which the cache stores. */
typedef struct pwj_sweep_operand {
    uint8_t role; /* a pwj_sweep_role */
    uint8_t dtype;
    uint8_t combine; /* of a term, a pwj_combine */
    uint8_t phase;   /* of what is written, how many rounds of totals come before it */
    uint16_t number;
    pwj_dims axes; /* the sweep's dimensions that its long ones lie along, in order */
    /* Of a table: which of its long dimensions, from the last, are looked up along and so have no
     * axis. The operand is then the address at which all of those indices are 0. */
    pwj_dims indexed;
    uint8_t stride_of; /* if not 0, it is instead the stride for that many-th of the indices */
    uint8_t shift;     /* one more than the last of the sweep's shifts that move it, or 0 */
} pwj_sweep_operand;

/* Whether the operand has no memory of its own to load, and its address is its value. */
static inline bool pwj_is_position(const pwj_sweep_operand *operand) {
    return operand->role >= PWJ_SWEEP_POSITION || operand->indexed;
}

static inline bool pwj_is_table(const pwj_sweep_operand *operand) {
    return operand->role < PWJ_SWEEP_POSITION && operand->indexed && !operand->stride_of;
}

/* A pointwise sweep can read a shifted value through shifted views, in place of looking it up. It
 * then takes a step for each box within which no shift meets a border: see plan/boxes.h. */
typedef struct pwj_shift {
    uint8_t axis;
    uint8_t border; /* a pwj_border */
    uint8_t offset; /* which of the results of pwj_sweep_offsets */
    uint8_t outer;  /* as `shift` above, for the shift that moves its result in turn */
} pwj_shift;

enum { PWJ_MAX_SHIFTS = 64 };

/* In a sweep that joins partial sums, the extent of the dimension that counts runs. */
enum { PWJ_EXTENT_RUNS = UINT8_MAX };
enum { PWJ_MAX_SWEEPS = 250, PWJ_MAX_BUFFERS = 512 };

typedef struct pwj_sweep {
    pwj_shape shape;
    uint8_t group;
    uint8_t is_split;
    uint8_t joined;   /* one more than the sweep whose partial sums it joins, or 0 */
    pwj_dims reduced; /* 0 in a pointwise sweep */
    uint8_t output_count;
    uint8_t position_count;
    uint16_t operand_count;
    uint16_t shift_count;
    uint32_t size; /* about how many operations its graph has for each element */
    pwj_sweep_operand operands[PWJ_MAX_OPERANDS]; /* in a program's order */
    pwj_shift shifts[PWJ_MAX_SHIFTS];
} pwj_sweep;

/* Some inputs of a pointwise kernel, and what the work on them alone costs; see passes/hoist.c. */
typedef struct pwj_hoist {
    uint64_t inputs;
    int64_t cost;
} pwj_hoist;

enum { PWJ_MAX_HOISTED_VALUES = 8 };

typedef struct pwj_sweeps {
    pwj_shape outputs[PWJ_MAX_OPERANDS];
    pwj_shape frame;    /* as in pwj_typed_kernel */
    uint8_t has_tables; /* likewise */
    uint8_t can_shift_views;
    uint8_t reserved;
    uint32_t count;
    pwj_sweep items[];
} pwj_sweeps;

static inline size_t pwj_sweeps_size(uint32_t count) {
    return (sizeof(pwj_sweeps) + count * sizeof(pwj_sweep) + 7) & ~(size_t)7;
}

/* If they shift views, the sweeps are followed by a prologue that computes the offsets. */
static inline const struct pwj_prologue *pwj_sweep_offsets(const pwj_sweeps *sweeps) {
    return (const struct pwj_prologue *)((const char *)sweeps + pwj_sweeps_size(sweeps->count));
}

static inline bool pwj_is_term(pwj_sweep_role role) {
    return role == PWJ_SWEEP_TERM || role == PWJ_SWEEP_PARTIAL || role == PWJ_SWEEP_RIDER;
}

/* Whether an operand has one value for each row of a sweep that reduces. */
static inline bool pwj_is_per_row(const pwj_sweep *sweep, const pwj_sweep_operand *operand) {
    return sweep->reduced && !pwj_is_term(operand->role) && !(operand->axes & sweep->reduced);
}

/* The last in which anything is computed for each element. What is written once for each row is in
 * the phase after it. */
static inline unsigned pwj_last_phase(const pwj_sweep *sweep) {
    unsigned last = 0;
    for (const pwj_sweep_operand *o = sweep->operands; o < sweep->operands + sweep->output_count;
         o++)
        last = !pwj_is_per_row(sweep, o) && o->phase > last ? o->phase : last;
    return last;
}

#endif
