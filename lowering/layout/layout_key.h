/* A layout key is the part of a call's layout that code is specialised on, and so part of the cache
 * key. It is a class of layouts, and never holds a size. */
#ifndef PWJ_LOWERING_LAYOUT_LAYOUT_KEY_H
#define PWJ_LOWERING_LAYOUT_LAYOUT_KEY_H

#include <pwjit/pwjit.h>

typedef enum pwj_loop_kind {
    PWJ_LOOP_DENSE,       /* one dimension, which every operand walks element by element */
    PWJ_LOOP_ROWS,        /* each operand walks the inner dimension that way, or is broadcast */
    PWJ_LOOP_STRIDED,     /* any rank, any strides */
    PWJ_LOOP_INTERLEAVED, /* the inner dimension is short, or an operand takes small steps in it */
    PWJ_LOOP_TILED,       /* operands disagree on the fastest dimension */
} pwj_loop_kind;

/* How code reaches an operand along the inner dimension. */
typedef enum pwj_access {
    PWJ_ACCESS_UNIT,
    PWJ_ACCESS_BROADCAST,
    PWJ_ACCESS_STRIDED,
    PWJ_ACCESS_REVERSED,
    /* Every second, third or fourth element, of an input: loaded with the gaps, then shuffled. */
    PWJ_ACCESS_STEP_2,
    PWJ_ACCESS_STEP_3,
    PWJ_ACCESS_STEP_4,
} pwj_access;

static inline unsigned pwj_access_step(pwj_access stepped) {
    return 2U + stepped - PWJ_ACCESS_STEP_2;
}

/* How many bytes of arguments SIMT code has for the entries of a list: see plan/simt/list.h. */
typedef enum pwj_list_size { PWJ_NO_LIST, PWJ_SHORT_LIST, PWJ_LONG_LIST } pwj_list_size;

/* What SIMT code depends on besides the accesses; see lowering/plan/simt/loops.h. */
typedef struct pwj_simt_layout {
    uint8_t rank;
    uint8_t index_bytes;   /* 4 or 8 */
    uint8_t width;         /* the elements of a chunk */
    uint8_t second;        /* the second dimension of an interleaved or tiled plan */
    uint8_t planes;        /* its extent if interleaved, else 1 */
    uint8_t staged_width;  /* if tiled, how many elements along it are loaded at once */
    uint8_t has_long_rows; /* if strided, whether a chunk lies within two rows */
    uint8_t has_seams;     /* if in rows, whether some chunks cross them, and are left out */
    uint8_t is_flat;       /* if tiled, whether chunks cross the rows, which have no gaps */
    uint8_t list;          /* a pwj_list_size */
} pwj_simt_layout;

/* Which way the lanes of a sweep that reduces run; see lowering/plan/reduction.h. */
typedef enum pwj_lanes { PWJ_POINTWISE, PWJ_LANES_ALONG_ROWS, PWJ_LANES_ACROSS_ROWS } pwj_lanes;

enum {
    PWJ_REDUCTION_SAVES = 1 << 0, /* these two are pwj_phase_options */
    PWJ_REDUCTION_ROW_PHASES = 1 << 1,
    PWJ_REDUCTION_EXACT = 1 << 2,      /* in SIMT code, no chunk lies past the end of its row */
    PWJ_REDUCTION_TRANSPOSES = 1 << 3, /* its lanes lie across the rows, and an output along them */
};

/* What the code of such a sweep depends on besides the accesses. */
typedef struct pwj_reduction_layout {
    uint8_t lanes; /* a pwj_lanes */
    uint8_t flags;
    /* The rest is for SIMT code. */
    uint8_t kept_rank;
    uint8_t threads_log2; /* that share a row */
    uint8_t cluster_log2; /* of the blocks that those are spread over */
    uint8_t chunks_log2;  /* that a thread takes in one round */
    uint8_t blocks_log2;  /* of the sum, that those chunks lie in */
    uint8_t levels;       /* there are at most 2^levels rounds, and no loop if this is 0 */
} pwj_reduction_layout;

/* A key has no padding, so its first pwj_layout_key_size bytes can be compared and hashed.
 *
 * Vector code depends on the accesses alone. The host walks the outer dimensions, and stages
 * operands that are transposed or have short rows (see lowering/plan/vector/traversal.h). So dense,
 * bias-add and transposed calls share code. */
typedef struct pwj_layout_key {
    uint8_t execution; /* a pwj_execution */
    uint8_t kind;      /* a pwj_loop_kind; for vector code, this is 0, as is `simt` but for
                          plan/vector/planes.h */
    pwj_simt_layout simt;
    uint8_t sweep; /* of a kernel that was typed with shapes */
    pwj_reduction_layout reduction;
    uint8_t operand_count;
    uint8_t accesses[PWJ_MAX_OPERANDS]; /* each a pwj_access, or as pwj_simt_access_of reads it */
} pwj_layout_key;

static inline size_t pwj_layout_key_size(const pwj_layout_key *layout) {
    return offsetof(pwj_layout_key, accesses) + layout->operand_count;
}

/* A bit for each operand that moves along the rows of vector code. */
static inline uint64_t pwj_operands_along_row(const pwj_layout_key *layout) {
    uint64_t operands = 0;
    for (uint32_t i = 0; i < layout->operand_count; i++)
        operands |= (uint64_t)(layout->accesses[i] != PWJ_ACCESS_BROADCAST) << i;
    return operands;
}

/* How a target spreads elements over its hardware. */
typedef enum pwj_execution { PWJ_EXECUTION_VECTOR, PWJ_EXECUTION_SIMT } pwj_execution;

#endif
