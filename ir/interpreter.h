/* Runs a lowered graph on one element. It is the reference for every compiler, and runs the scalar
 * prologue. */
#ifndef PWJ_IR_INTERPRETER_H
#define PWJ_IR_INTERPRETER_H

#include "base/watch.h"
#include "ir/exact.h"
#include "ir/graph.h"

typedef struct pwj_frame {
    const pwj_graph *routines;
    const uint64_t *parameters;
    const uint64_t *uniforms;
    /* One word a node, where each leaves its value; callees use the room after them. It starts
     * zeroed, and need not be zeroed again between elements. */
    uint64_t *values;
    pwj_countdown *countdown;      /* counts the nodes of loops; may be NULL */
    struct pwj_exact_frame *exact; /* for a graph that has EXACT nodes */
    const char *data;              /* for a LOAD with no address */
} pwj_frame;

typedef struct pwj_exact_frame {
    int64_t *highs; /* by node: the rest of a wide result */
    pwj_ref failed; /* the EXACT that stopped the run, if one did */
} pwj_exact_frame;

pwj_exact pwj_frame_exact(const pwj_graph *graph, const pwj_frame *frame, pwj_ref ref);

/* How many words a frame's `values` must have. */
size_t pwj_frame_words(const pwj_graph *graph, const pwj_graph *routines, uint32_t routine_count);

/* Unless the element fails, result i is then frame->values[graph->results[i]]. */
pwj_failure pwj_interpret(const pwj_graph *graph, const pwj_frame *frame);

#endif
