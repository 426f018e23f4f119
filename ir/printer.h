/* Graphs as text, for people. */
#ifndef PWJ_IR_PRINTER_H
#define PWJ_IR_PRINTER_H

#include "base/buffer.h"
#include "ir/graph.h"

/* A call is shown as its callee's name and number, and `label` should name the graph likewise. */
void pwj_print_graph(pwj_buffer *text, const char *label, const pwj_graph *graph,
                     const pwj_graph *callees);

#endif
