/* A CPU runs a sweep that reduces as *phases*, which are ordinary pointwise programs. It runs them
 * in turn on a tile that fits its cache, and combines the terms between them. A softmax over rows
 * of 32:
 *
 *     phase 0               term 0 = x
 *     phase 1               term 1 = exp(x - total 0)
 *     phase 2, for each row temporary = 1 / total 1
 *     phase 2               output = term 1 * temporary
 *
 * So no compiler for a CPU meets a reduction. */
#ifndef PWJ_LOWERING_PHASE_H
#define PWJ_LOWERING_PHASE_H

#include "base/arena.h"
#include "lowering/program.h"

/* A slot is one of the sweep's operands, or else a temporary, which are numbered from here. */
enum { PWJ_FIRST_TEMPORARY = PWJ_MAX_OPERANDS, PWJ_MAX_TEMPORARIES = 8 };

/* Bytes without padding. */
typedef struct pwj_phase_operands {
    uint8_t number;     /* as in pwj_sweep_operand */
    uint8_t is_per_row; /* its elements are rows */
    uint8_t is_copy;    /* its one output is its one input, as that is stored */
    uint8_t count, output_count, position_count;
    uint8_t slots[PWJ_MAX_OPERANDS];
} pwj_phase_operands;

typedef struct pwj_temporaries {
    uint8_t count;
    uint8_t per_row; /* a bit for each */
    uint8_t sizes[PWJ_MAX_TEMPORARIES];
} pwj_temporaries;

typedef struct pwj_phase {
    pwj_program program;
    pwj_phase_operands operands;
} pwj_phase;

typedef struct pwj_phases {
    PWJ_LIST(pwj_phase) list;
    pwj_temporaries temporaries;
} pwj_phases;

typedef struct pwj_phase_options {
    bool saves;          /* a tile holds whole rows, so a phase may read what one before it wrote */
    bool has_row_phases; /* what a row shares is worth a phase of its own */
} pwj_phase_options;

#endif
