#include "tests/support/tensor.h"

#include "tests/support/element.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

/* Each allocation starts with a link to the one before. */
static void *latest_allocation;

void *test_allocate(size_t bytes) {
    void *allocation = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 2) * ALIGNMENT);
    if (!allocation)
        abort();
    *(void **)allocation = latest_allocation;
    latest_allocation = allocation;
    return memset((char *)allocation + ALIGNMENT, 0, bytes);
}

void test_release_memory(void) {
    while (latest_allocation) {
        void *previous = *(void **)latest_allocation;
        free(latest_allocation);
        latest_allocation = previous;
    }
}

pwj_view test_tensor(pwj_dtype dtype, int32_t rank, const int64_t *shape) {
    int64_t *extents = test_allocate(2 * (size_t)rank * sizeof *extents);
    int64_t *strides = extents + rank;
    int64_t bytes = (int64_t)test_dtype_size(dtype);
    for (int32_t d = rank - 1; d >= 0; d--) {
        extents[d] = shape[d];
        strides[d] = bytes;
        bytes *= shape[d];
    }
    return (pwj_view){.data = test_allocate((size_t)bytes),
                      .dtype = dtype,
                      .rank = rank,
                      .shape = extents,
                      .strides = strides};
}

pwj_view test_inferred_tensor(const pwj_outputs *outputs, size_t output) {
    pwj_view view = test_tensor(outputs->dtypes[output], outputs->rank, outputs->shape);
    int64_t *strides = test_allocate((size_t)view.rank * sizeof *strides);
    for (int32_t d = 0; d < view.rank; d++)
        strides[d] = outputs->element_strides[d] * (int64_t)test_dtype_size(view.dtype);
    view.strides = strides;
    return view;
}

int64_t test_element_count(const pwj_view *view) {
    int64_t count = 1;
    for (int32_t d = 0; d < view->rank; d++)
        count *= view->shape[d];
    return count;
}

int64_t test_stride(const pwj_view *view, int32_t dimension) {
    if (view->strides)
        return view->strides[dimension];
    int64_t stride = (int64_t)test_dtype_size(view->dtype);
    for (int32_t d = dimension + 1; d < view->rank; d++)
        stride *= view->shape[d];
    return stride;
}

void *test_broadcast_element(const pwj_view *view, const pwj_view *result, int64_t number) {
    int64_t offset = 0;
    for (int32_t d = view->rank - 1; d >= 0; d--) {
        const int64_t extent = result->shape[d + result->rank - view->rank];
        if (view->shape[d] != 1)
            offset += number % extent * test_stride(view, d);
        number /= extent;
    }
    return (char *)view->data + offset;
}

void *test_element(const pwj_view *view, int64_t number) {
    return test_broadcast_element(view, view, number);
}

double test_get(const pwj_view *view, int64_t number) {
    return test_load(view->dtype, test_element(view, number));
}

void test_set(const pwj_view *view, int64_t number, double value) {
    test_store(view->dtype, test_element(view, number), value);
}

void test_fill_uniform(const pwj_view *view, test_random *random, double low, double high) {
    const int64_t count = test_element_count(view);
    for (int64_t i = 0; i < count; i++) {
        const double real = test_random_uniform(random, low, high);
        const double imag =
            test_is_complex(view->dtype) ? test_random_uniform(random, low, high) : 0;
        test_store_complex(view->dtype, test_element(view, i), real, imag);
    }
}

int64_t test_first_difference(const pwj_view *a, const pwj_view *b) {
    const int64_t count = test_element_count(a);
    for (int64_t i = 0; i < count; i++)
        if (!test_same_element(a->dtype, test_element(a, i), test_element(b, i)))
            return i;
    return -1;
}

test_span test_span_of(const pwj_view *view) {
    if (test_element_count(view) == 0)
        return (test_span){0, 0};
    test_span span = {0, (int64_t)test_dtype_size(view->dtype)};
    for (int32_t d = 0; d < view->rank; d++) {
        const int64_t reach = (view->shape[d] - 1) * test_stride(view, d);
        *(reach < 0 ? &span.begin : &span.end) += reach;
    }
    return span;
}
