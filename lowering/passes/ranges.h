/* Bounds on each integer of a flat graph, in the lanes that need its value. */
#ifndef PWJ_LOWERING_PASSES_RANGES_H
#define PWJ_LOWERING_PASSES_RANGES_H

#include "base/arena.h"
#include "ir/exact.h"
#include "ir/graph.h"

typedef struct pwj_range {
    pwj_wide low, high;
} pwj_range;

typedef struct pwj_facts {
    pwj_range range; /* of an EXACT, that of its true value, which may not fit its dtype */
    bool fits;       /* of an EXACT: the result needs no check */
    /* Of an EXACT: its second operand is no zero divisor, nor a negative count or exponent. Of a
     * FAIL_IF: its condition never holds. */
    bool is_safe;
    uint64_t rounds; /* of a LOOP: the most that it can make */
} pwj_facts;

/* By node. A loop in the user's code that has no limit makes at most `most_rounds`. */
const pwj_facts *pwj_find_ranges(pwj_arena *arena, const pwj_graph *graph, const bool *varies,
                                 uint64_t most_rounds);

/* A loop's variable that goes by a constant step, and has not reached `stop` in any round. */
typedef struct pwj_counter {
    pwj_ref carry; /* absent if the loop has none */
    pwj_ref stop;
    bool rises;
} pwj_counter;

pwj_counter pwj_find_counter(const pwj_graph *graph, const pwj_loop *loop);

static inline bool pwj_is_exact(const pwj_node *node, pwj_exact_op op) {
    return node->op == PWJ_OP_EXACT && node->immediate == op;
}

#endif
