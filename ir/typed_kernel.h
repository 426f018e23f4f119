/* A kernel typed for one list of input types: a graph in which calls are still nodes. */
#ifndef PWJ_IR_TYPED_KERNEL_H
#define PWJ_IR_TYPED_KERNEL_H

#include "ir/graph.h"
#include "ir/promotion.h"
#include "ir/shape.h"
#include "ir/source.h"

/* A position is what `index(d)` reads: the element's coordinate in dimension d, which counts from
 * the end if negative. This one is instead the element's row-major number in the whole tensor. */
enum { PWJ_POSITION_LINEAR = INT8_MAX };

typedef struct pwj_typed_kernel {
    const pwj_source *source;
    const pwj_graph *graph; /* parameter i is input i; one result an output */
    uint32_t output_count;
    /* A weak result keeps all its digits in the graph, for an output that is wider than this. */
    pwj_dtype outputs[PWJ_MAX_OPERANDS];
    uint32_t position_count;
    int8_t positions[PWJ_MAX_OPERANDS];
    int32_t least_rank;  /* that the kernel's `index` and `size` calls need */
    PWJ_LIST(char) data; /* the long constant tuples that it looks up in */
    /* It works on whole arrays and was given no shapes, so it has nothing else, not even a graph.
     */
    bool needs_shapes;
    /* The rest is of a kernel that was typed with shapes. Its EXTENT nodes number symbols, or else
     * are negative and count from the end of `frame`. That is what the inputs broadcast to, but for
     * those that are only looked up in. */
    const pwj_shape_class *shape_class;
    PWJ_LIST(pwj_shape) shapes;
    pwj_shape_id output_shapes[PWJ_MAX_OPERANDS];
    pwj_shape_id frame;
    uint64_t reduced_extents; /* a bit for each pwj_shape extent that a reduction, look-up or shift
                                 names */
    bool has_tables;          /* it looks up or shifts */
    struct pwj_typer *typer;  /* holds the callees, and types more for lowering */
} pwj_typed_kernel;

/* What a kernel is typed for. */
typedef struct pwj_typing_request {
    const pwj_source *source;
    const pwj_type *inputs; /* one for each of the source's; no dtype takes the default */
    const pwj_shape_class *shape_class; /* may be NULL */
    const int64_t *extents;             /* by symbol, for messages alone; may be NULL */
} pwj_typing_request;

/* The result lives in `arena` and points at the shape class. One thread at a time may use it.
 * Inputs, outputs and positions together are at most PWJ_MAX_OPERANDS. */
pwj_status pwj_type_kernel(pwj_arena *arena, const pwj_typing_request *request,
                           pwj_typed_kernel **kernel);

/* The graphs that typed CALLs name. The array moves when more is typed. */
const pwj_graph *pwj_typed_callees(const pwj_typed_kernel *kernel);

/* The library's expansion of a primitive, typed for those operand nodes: a graph with a parameter
 * for each. To be called under pwj_arena_run. */
pwj_graph pwj_type_expansion(const pwj_typed_kernel *kernel, const pwj_node *primitive,
                             const pwj_node *operands);

#endif
