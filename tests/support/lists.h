#ifndef PWJ_TESTS_SUPPORT_LISTS_H
#define PWJ_TESTS_SUPPORT_LISTS_H

#include "tests/support/runner.h"

#include <pwjit/pwjit.h>

/* A list of views in place: LIST(a, b, c). */
#define LIST(...) ((pwj_view_list){VIEWS(__VA_ARGS__)})
#define LISTS(...)                        \
    (const pwj_view_list[]){__VA_ARGS__}, \
        sizeof((const pwj_view_list[]){__VA_ARGS__}) / sizeof(pwj_view_list)

/* Each takes two tensors and a scalar, and has two outputs. The first is pointwise, the second
 * reduces a whole tensor, and the third its rows. */
extern const char *const test_list_kernels[3];

/* Runs random entries as one list, and in turn on a copy of their memory, and expects the same
 * bytes in all of that memory. The entries differ in dtype, shape, layout and alignment, and some
 * are empty or overlap others. The longest has about `longest` elements. */
void test_expect_random_list(test_runner *on, pwj_kernel *kernel, uint64_t seed, size_t count,
                             int64_t longest);

/* That for a few short lists of each of those kernels. */
void test_expect_random_lists(test_runner *on);

/* An allocator that counts, and fails when asked to. */
typedef struct test_heap {
    _Atomic long made, live;
    long failing; /* the number of the allocation that fails, from 1 */
} test_heap;

pwj_allocator test_heap_allocator(test_heap *heap);

/* Once the code is loaded, runs a kernel of one input and output with each allocation failing. */
void test_fail_each_allocation_of_list(test_heap *heap, pwj_kernel *kernel, pwj_view_list inputs,
                                       pwj_view_list outputs);

#endif
