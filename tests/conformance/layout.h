/* Random operands, in memory that has an unreadable page on either side. */
#ifndef PWJ_TESTS_CONFORMANCE_LAYOUT_H
#define PWJ_TESTS_CONFORMANCE_LAYOUT_H

#include "tests/conformance/source.h"

enum { MOST_DIMENSIONS = 6, MOST_OPERANDS = MOST_INPUTS + MOST_OUTPUTS };

typedef struct layout_buffer {
    char *bytes; /* whole pages, between the guards */
    size_t size;
    bool has_output;
} layout_buffer;

typedef struct layout_operand {
    pwj_view view;
    int64_t shape[MOST_DIMENSIONS], strides[MOST_DIMENSIONS];
    size_t buffer;  /* the operand whose buffer this one lies in */
    int64_t offset; /* from that operand's data */
} layout_operand;

typedef struct call_layout {
    /* Set by the caller. With `choices` the same, two layouts are of one kind, and share code. */
    test_random choices;
    test_random sizes;
    int64_t most_elements;
    unsigned oddness;   /* the percentage of operands that are other than dense */
    bool is_plain;      /* each operand is a dense vector of its own, of nearly the most elements */
    bool reduces;       /* the first input has the whole shape, and few floats would swamp a sum */
    bool any_alignment; /* or else that of the element */
    bool against_the_end; /* of its buffer, or else against the start */

    int32_t rank;
    int64_t shape[MOST_DIMENSIONS];
    int32_t order[MOST_DIMENSIONS];         /* of a dense operand's dimensions, fastest first */
    layout_operand operands[MOST_OPERANDS]; /* inputs, then outputs */
    size_t input_count, operand_count;
    layout_buffer buffers[MOST_OPERANDS];
} call_layout;

void layout_choose_shape(call_layout *l);

/* An operand may take another dtype than that suggested, to share memory or to be weak. */
void layout_add_input(call_layout *l, pwj_dtype suggested);
void layout_add_output(call_layout *l, pwj_dtype suggested);

/* An output of that shape, which may be smaller than the call's. */
void layout_add_reduced_output(call_layout *l, pwj_dtype suggested, int32_t rank,
                               const int64_t *shape);

/* Gives the operands memory and the inputs values. Only the outputs' buffers stay writable. */
void layout_fill(call_layout *l);
void layout_release(call_layout *l);

void layout_print(FILE *out, const call_layout *l);

#endif
