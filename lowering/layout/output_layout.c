/* Chooses a result's strides as PyTorch or NumPy would. Take `a + b` of shape (2, 3), where `a` is
 * column-major and `b` is row-major. In elements:
 *
 *     a          strides (1, 2)
 *     b          strides (3, 1)
 *     PyTorch    strides (1, 2): the first input that prefers an order decides
 *     NumPy      strides (3, 1): row-major order wins if any input prefers it
 *
 * Each library first tries a few layouts that all the inputs may share. Otherwise it sorts the
 * dimensions by insertion, and compares two by the inputs' strides along them. An input that is
 * broadcast along a dimension says nothing about it, so the comparison is not a total order, and
 * these sorts must move dimensions exactly as the libraries' do. */
#include "lowering/layout/output_layout.h"

/* Dimensions, the fastest first. */
typedef struct order {
    uint8_t dimensions[PWJ_MAX_RANK];
} order;

typedef enum verdict { NO_OPINION, KEEP, SWAP } verdict;

static const pwj_view *tensor(const pwj_operands *operands, uint32_t i) {
    return &operands->inputs[operands->tensors[i]];
}

/* `dimension` counts the view's own dimensions, not the result's. */
static int64_t stride_of(const pwj_view *view, int32_t dimension) {
    if (view->strides)
        return view->strides[dimension];
    int64_t stride = pwj_dtypes[view->dtype].size;
    for (int32_t d = dimension + 1; d < view->rank; d++)
        stride *= view->shape[d];
    return stride;
}

static void start_row_major(order *o, int32_t rank) {
    for (int32_t i = 0; i < rank; i++)
        o->dimensions[i] = (uint8_t)(rank - 1 - i);
}

static void lay_out(const pwj_operands *operands, const order *o, int64_t *strides) {
    int64_t stride = 1;
    for (int32_t i = 0; i < operands->rank; i++) {
        const int64_t extent = operands->shape[o->dimensions[i]];
        strides[o->dimensions[i]] = stride;
        stride *= extent ? extent : 1;
    }
}

/* Whether every tensor has the result's shape and is dense in this order. */
static bool all_dense_in(const pwj_operands *operands, const order *o) {
    for (uint32_t t = 0; t < operands->tensor_count; t++) {
        const pwj_view *view = tensor(operands, t);
        int64_t expected = pwj_dtypes[view->dtype].size;
        if (view->rank != operands->rank)
            return false;
        for (int32_t i = 0; i < operands->rank; i++) {
            const int32_t d = o->dimensions[i];
            if (view->shape[d] != operands->shape[d] ||
                (view->shape[d] != 1 && stride_of(view, d) != expected))
                return false;
            expected *= view->shape[d];
        }
    }
    return true;
}

/* How far a tensor moves along one of the result's dimensions; 0 if it is broadcast along it. */
static uint64_t step_of(const pwj_operands *operands, uint32_t t, int32_t dimension) {
    const pwj_view *view = tensor(operands, t);
    const int32_t own = dimension - (operands->rank - view->rank);
    if (own < 0 || view->shape[own] != operands->shape[dimension])
        return 0;
    return pwj_magnitude(stride_of(view, own));
}

/* ---- PyTorch --------------------------------------------------------------------------------- */

static verdict torch_compare(const pwj_operands *operands, int32_t faster, int32_t slower) {
    for (uint32_t t = 0; t < operands->tensor_count; t++) {
        const uint64_t a = step_of(operands, t, faster);
        const uint64_t b = step_of(operands, t, slower);
        if (a == 0 || b == 0)
            continue;
        if (a != b)
            return a < b ? KEEP : SWAP;
        if (operands->shape[faster] > operands->shape[slower])
            return SWAP;
    }
    return NO_OPINION;
}

static void torch_sort(const pwj_operands *operands, order *o) {
    for (int32_t i = 1; i < operands->rank; i++) {
        const uint8_t moving = o->dimensions[i];
        int32_t place = i;
        for (int32_t j = i - 1; j >= 0; j--) {
            const verdict v = torch_compare(operands, o->dimensions[j], moving);
            if (v == KEEP)
                break;
            if (v == SWAP) {
                o->dimensions[place] = o->dimensions[j];
                o->dimensions[j] = moving;
                place = j;
            }
        }
    }
}

/* If all the tensors have the same strides, the result takes them: those along an extent of 1 too,
 * from which PyTorch guesses a tensor's memory format. */
static void torch_share_strides(const pwj_operands *operands, int64_t *strides) {
    int64_t shared[PWJ_MAX_RANK];
    for (int32_t d = 0; d < operands->rank; d++) {
        shared[d] = 0;
        for (uint32_t t = 0; t < operands->tensor_count; t++) {
            const pwj_view *view = tensor(operands, t);
            const int64_t stride = pwj_in_elements(view, stride_of(view, d));
            if (stride < 0 || stride > PWJ_MAX_ELEMENTS || (t > 0 && stride != shared[d]))
                return;
            shared[d] = stride;
        }
    }
    for (int32_t d = 0; d < operands->rank; d++)
        strides[d] = shared[d];
}

static void torch_layout(const pwj_operands *operands, order *o, int64_t *strides) {
    static const order channels_last = {{1, 3, 2, 0}};
    /* A scalar among the inputs rules out the shared layouts. */
    const bool may_share = operands->scalars == 0;
    if (may_share && operands->row_major) {
        lay_out(operands, o, strides);
    } else if (may_share && operands->rank == 4 && all_dense_in(operands, &channels_last)) {
        lay_out(operands, &channels_last, strides);
    } else {
        torch_sort(operands, o);
        lay_out(operands, o, strides);
        if (may_share && all_dense_in(operands, o))
            torch_share_strides(operands, strides);
    }
}

/* ---- NumPy ----------------------------------------------------------------------------------- */

static verdict numpy_compare(const pwj_operands *operands, int32_t faster, int32_t slower) {
    if (operands->shape[faster] == 1 || operands->shape[slower] == 1)
        return NO_OPINION;
    verdict v = NO_OPINION;
    for (uint32_t t = 0; t < operands->tensor_count; t++) {
        const uint64_t a = step_of(operands, t, faster);
        const uint64_t b = step_of(operands, t, slower);
        if (a == 0 || b == 0)
            continue;
        if (a <= b)
            return KEEP;
        v = SWAP;
    }
    return v;
}

static void numpy_sort(const pwj_operands *operands, order *o) {
    for (int32_t i = 1; i < operands->rank; i++) {
        const uint8_t moving = o->dimensions[i];
        int32_t place = i;
        for (int32_t j = i - 1; j >= 0; j--) {
            const verdict v = numpy_compare(operands, o->dimensions[j], moving);
            if (v == KEEP)
                break;
            if (v == SWAP)
                place = j;
        }
        for (int32_t j = i; j > place; j--)
            o->dimensions[j] = o->dimensions[j - 1];
        o->dimensions[place] = moving;
    }
}

static void numpy_layout(const pwj_operands *operands, order *o, int64_t *strides) {
    if (!operands->row_major) {
        for (int32_t i = 0; i < operands->rank; i++)
            o->dimensions[i] = (uint8_t)i;
        if (!all_dense_in(operands, o)) {
            start_row_major(o, operands->rank);
            numpy_sort(operands, o);
        }
    }
    lay_out(operands, o, strides);
}

/* Inputs that are all dense in one order give the result that order. The libraries differ here only
 * if an extent is below 2, and then this returns false. */
static bool pass_order_on(const pwj_operands *operands, int64_t *strides) {
    const pwj_view *pattern = operands->pattern;
    int64_t row_major = 1;
    for (int32_t d = operands->rank; d-- > 0; row_major *= operands->shape[d]) {
        if (operands->shape[d] < 2)
            return false;
        strides[d] = pattern ? pwj_in_elements(pattern, pattern->strides[d]) : row_major;
    }
    return true;
}

void pwj_layout_outputs(const pwj_operands *operands, pwj_promotion library, int64_t *strides) {
    if (pwj_operands_are_dense(operands) && pass_order_on(operands, strides))
        return;
    order o = {{0}};
    start_row_major(&o, operands->rank);
    switch (library) {
    case PWJ_PROMOTION_TORCH:
        torch_layout(operands, &o, strides);
        break;
    case PWJ_PROMOTION_NUMPY:
    case PWJ_PROMOTION_JAX:
        numpy_layout(operands, &o, strides);
        break;
    }
}
