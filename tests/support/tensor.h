/* Views of host memory. Elements are numbered in row-major order, whatever the strides. */
#ifndef PWJ_TESTS_SUPPORT_TENSOR_H
#define PWJ_TESTS_SUPPORT_TENSOR_H

#include "tests/support/random.h"

/* A shape or strides in place: .shape = DIMS(3, 4). */
#define DIMS(...) ((const int64_t[]){__VA_ARGS__})

/* Zeroed memory, aligned to 64 bytes, that lasts until test_release_memory or the test's end. */
void *test_allocate(size_t bytes);
void test_release_memory(void);

/* Zeros in such memory, row-major: TENSOR(PWJ_FLOAT32, 3, 4). */
#define TENSOR(dtype, ...) \
    test_tensor(dtype, sizeof DIMS(__VA_ARGS__) / sizeof(int64_t), DIMS(__VA_ARGS__))
pwj_view test_tensor(pwj_dtype dtype, int32_t rank, const int64_t *shape);

/* One of the outputs that pwj_kernel_infer described, in such memory. */
pwj_view test_inferred_tensor(const pwj_outputs *outputs, size_t output);

int64_t test_element_count(const pwj_view *view);
int64_t test_stride(const pwj_view *view, int32_t dimension);
void *test_element(const pwj_view *view, int64_t number);

/* The element that broadcasting pairs with element `number` of `result`. */
void *test_broadcast_element(const pwj_view *view, const pwj_view *result, int64_t number);

double test_get(const pwj_view *view, int64_t number);
void test_set(const pwj_view *view, int64_t number, double value);

/* Sets every element, and both parts of a complex one. */
void test_fill_uniform(const pwj_view *view, test_random *random, double low, double high);

/* The number of the first element that test_same_element tells apart, or -1. */
int64_t test_first_difference(const pwj_view *a, const pwj_view *b);

/* The bytes that a view's elements lie within, as offsets from its data; none if it is empty. */
typedef struct test_span {
    int64_t begin, end;
} test_span;
test_span test_span_of(const pwj_view *view);

#endif
