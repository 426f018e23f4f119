#include "lowering/layout/output_layout.h"
#include "tests/support/support.h"

enum { MOST = 4 };

typedef struct operand {
    int32_t rank;
    int64_t shape[MOST];
    int64_t strides[MOST];
} operand;

/* The strides, in elements, of `a + b` in PyTorch 2.13 and in NumPy 2.5. */
static const struct {
    operand inputs[2];
    int64_t torch[MOST];
    int64_t numpy[MOST];
} rows[] = {
    /* row-major */
    {{{2, {2, 3}, {3, 1}}, {2, {2, 3}, {3, 1}}}, {3, 1}, {3, 1}},
    /* both transposed */
    {{{2, {2, 3}, {1, 2}}, {2, {2, 3}, {1, 2}}}, {1, 2}, {1, 2}},
    /* transposed, then row-major */
    {{{2, {2, 3}, {1, 2}}, {2, {2, 3}, {3, 1}}}, {1, 2}, {3, 1}},
    /* row-major, then transposed */
    {{{2, {2, 3}, {3, 1}}, {2, {2, 3}, {1, 2}}}, {3, 1}, {3, 1}},
    /* transposed and a row */
    {{{2, {2, 3}, {1, 2}}, {1, {3}, {1}}}, {1, 2}, {1, 2}},
    /* a column and a row */
    {{{2, {2, 1}, {1, 1}}, {1, {3}, {1}}}, {3, 1}, {3, 1}},
    /* expanded, then transposed */
    {{{2, {2, 3}, {0, 1}}, {2, {2, 3}, {1, 2}}}, {1, 2}, {1, 2}},
    /* transposed, with gaps */
    {{{2, {2, 3}, {2, 8}}, {0, {0}, {0}}}, {1, 2}, {1, 2}},
    /* channels last and a bias */
    {{{4, {2, 3, 4, 5}, {60, 1, 15, 3}}, {3, {3, 1, 1}, {1, 1, 1}}},
     {60, 1, 15, 3},
     {60, 1, 15, 3}},
    /* channels last, one pixel */
    {{{4, {2, 3, 1, 1}, {3, 1, 3, 3}}, {0, {0}, {0}}}, {3, 1, 3, 3}, {3, 1, 1, 1}},
    /* channels last, one image */
    {{{4, {1, 3, 4, 5}, {7, 1, 15, 3}}, {4, {1, 3, 4, 5}, {60, 1, 15, 3}}},
     {60, 1, 15, 3},
     {60, 1, 15, 3}},
    /* column-major, a unit extent */
    {{{3, {2, 1, 3}, {1, 9, 2}}, {3, {2, 1, 3}, {1, 9, 2}}}, {1, 9, 2}, {1, 2, 2}},
    /* equal strides */
    {{{2, {2, 3}, {1, 1}}, {0, {0}, {0}}}, {1, 2}, {3, 1}},
    /* no opinion on the middle */
    {{{3, {2, 1, 4}, {1, 1, 2}}, {2, {3, 1}, {1, 1}}}, {1, 2, 6}, {1, 8, 2}},
    /* two permutations */
    {{{3, {2, 3, 4}, {1, 8, 2}}, {3, {2, 3, 4}, {3, 1, 6}}}, {1, 8, 2}, {12, 4, 1}},
};

static void expect_strides(const operand *inputs, int64_t sign, pwj_promotion library,
                           const int64_t *expected, size_t row) {
    static const pwj_input names[] = {{"a", false}, {"b", false}};
    static const pwj_source source = {.inputs = names, .input_count = 2};
    static const pwj_dtype dtypes[] = {PWJ_FLOAT32, PWJ_INT16};
    int64_t strides[2][MOST];
    pwj_view views[2];
    for (int i = 0; i < 2; i++) {
        for (int d = 0; d < MOST; d++)
            strides[i][d] = sign * inputs[i].strides[d] * (int64_t)pwj_dtype_size(dtypes[i]);
        views[i] = (pwj_view){NULL, dtypes[i], inputs[i].rank, inputs[i].shape, strides[i], {0}, 0};
    }
    pwj_operands operands;
    int64_t found[MOST];
    ASSERT_OK(pwj_check_inputs(&operands, &source, views, 2));
    pwj_layout_outputs(&operands, library, found);
    for (int32_t d = 0; d < operands.rank; d++)
        if (sign > 0 || operands.shape[d] > 1)
            cr_expect_eq(found[d], expected[d], "row %zu, dimension %d", row, d);
}

Test(layout, outputs_have_the_strides_that_each_library_gives) {
    for (size_t i = 0; i < TEST_COUNT(rows); i++) {
        expect_strides(rows[i].inputs, 1, PWJ_PROMOTION_TORCH, rows[i].torch, i);
        expect_strides(rows[i].inputs, 1, PWJ_PROMOTION_NUMPY, rows[i].numpy, i);
    }
}

Test(layout, reversing_the_inputs_keeps_the_order) {
    for (size_t i = 0; i < TEST_COUNT(rows); i++) {
        expect_strides(rows[i].inputs, -1, PWJ_PROMOTION_TORCH, rows[i].torch, i);
        expect_strides(rows[i].inputs, -1, PWJ_PROMOTION_NUMPY, rows[i].numpy, i);
    }
}
