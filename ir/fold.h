/* Simplifies a node as it is added to a builder. No rule changes a result's bits, a NaN's sign and
 * payload aside, unless the node is marked fusible. */
#ifndef PWJ_IR_FOLD_H
#define PWJ_IR_FOLD_H

#include "ir/graph_builder.h"

/* A simpler node with the same value. Otherwise 0, with `node` put in the form that it is shared
 * in: a constant on the right of a commutative operation. */
pwj_ref pwj_fold(pwj_graph_builder *builder, pwj_node *node);

#endif
