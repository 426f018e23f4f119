/* The part of a graph that lies between some of its values and others. */
#ifndef PWJ_IR_SLICE_H
#define PWJ_IR_SLICE_H

#include "base/arena.h"
#include "ir/graph.h"

/* A slice reads the node `ref` of the original, if that was cut, as PARAMETER PWJ_FIRST_CUT + ref.
 */
enum { PWJ_FIRST_CUT = 1 << 16 };

/* Returns a graph whose results are the `roots`. It goes back as far as the nodes that are marked
 * in `cut`, none of which is a CARRY. A root may stand in a branch, and then has an unspecified
 * value where the branch is not taken. */
pwj_graph pwj_graph_slice(pwj_arena *arena, const pwj_graph *graph, const bool *cut,
                          const pwj_ref *roots, uint32_t count);

#endif
