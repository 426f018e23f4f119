/* What a kernel that reduces may hold, and how much memory and code its calls take. */
#include "base/buffer.h"
#include "base/memory.h"
#include "tests/jit/fixture.h"

#include <malloc.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

/* `line` is repeated, with each ? as the repetition's number. */
static pwj_status run_repeated(test_runner *on, const char *line, int count, pwj_view x,
                               pwj_view *y) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f(x):\n y = x\n");
    for (int i = 0; i < count; i++)
        for (const char *c = line; *c; c++)
            *c == '?' ? pwj_buffer_print(&text, "%d", i) : pwj_buffer_append(&text, c, 1);
    pwj_buffer_print(&text, " return y\n");
    const pwj_status status = test_evaluate(on, text.bytes, &x, 1, y, 1);
    pwj_buffer_destroy(&text);
    return status;
}

static pwj_view ones(pwj_view view) {
    for (int64_t n = test_element_count(&view); n--;)
        test_set(&view, n, 1);
    return view;
}

static pwj_view cube(int32_t rank, int64_t extent) {
    int64_t *shape = test_allocate((size_t)rank * sizeof *shape);
    for (int32_t d = 0; d < rank; d++)
        shape[d] = extent;
    return ones(test_tensor(PWJ_INT64, rank, shape));
}

TestOnInterpreter(reduction_limits, sixteen_dimensions) {
    pwj_view y;
    ASSERT_OK(
        test_evaluate(on, "sum(sum(x, (0, 2, 4, 6, 8, 10, 12, 14)))", VIEWS(cube(16, 2)), &y, 1));
    EXPECT_ELEMENTS(y, 65536);
    EXPECT_FAILURE(test_evaluate(on, "sum(x)", VIEWS(cube(17, 1)), &y, 1), PWJ_ERROR_LIMIT,
                   "17 dimensions, and a kernel that reduces, looks up or shifts takes at most 16");
}

TestOnInterpreter(reduction_limits, forty_eight_different_extents) {
    enum { INPUTS = 49 };
    pwj_view inputs[INPUTS], y;
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    for (int i = 0; i < INPUTS; i++) {
        inputs[i] = ones(TENSOR(PWJ_INT64, i + 2));
        if (i == INPUTS - 1)
            ASSERT_OK(test_evaluate(on, text.bytes, inputs, INPUTS - 1, &y, 1));
        pwj_buffer_print(&text, i < 10 ? "+ sum(x%d)" : "+ 0 * (x%d.dtype == int64)", i);
    }
    EXPECT_ELEMENTS(y, 65);
    EXPECT_FAILURE(test_evaluate(on, text.bytes, inputs, INPUTS, &y, 1), PWJ_ERROR_LIMIT,
                   "48 different extents");
    pwj_buffer_destroy(&text);
}

TestOnInterpreter(reduction_limits, thirty_one_groups) {
    const char *const line = " d = ()\n for i in (0, 1, 2, 3, 4, 5):\n"
                             "  d += (i,) if (? + 1) >> i & 1 else ()\n"
                             " y = y + amax(x, d, keepdim=True)\n";
    pwj_view y;
    ASSERT_OK(run_repeated(on, line, 31, cube(6, 2), &y));
    cr_expect_eq(test_get(&y, 63), 32);
    EXPECT_FAILURE(run_repeated(on, line, 32, cube(6, 2), &y), PWJ_ERROR_LIMIT,
                   "31 different shapes and dimensions");
}

TestOnInterpreter(reduction_limits, many_sweeps) {
    const char *const line = " y = amax(x + y, ? % 2, keepdim=True)\n";
    pwj_view y;
    ASSERT_OK(run_repeated(on, line, 40, cube(2, 3), &y));
    EXPECT_ELEMENTS(y, 41, 41, 41);
    EXPECT_FAILURE(run_repeated(on, line, 251, cube(2, 3), &y), PWJ_ERROR_LIMIT, "250 launches");
}

TestOnInterpreter(reduction_limits, many_reductions) {
    const char *const line = " y = x + amax(y, -1, keepdim=True)\n";
    pwj_view y;
    ASSERT_OK(run_repeated(on, line, 100, cube(2, 3), &y));
    cr_expect_eq(test_get(&y, 8), 101);
    EXPECT_FAILURE(run_repeated(on, line, 257, cube(2, 3), &y), PWJ_ERROR_LIMIT, "256 reductions");
    EXPECT_FAILURE(run_repeated(on, line, 5000, cube(2, 3), &y), PWJ_ERROR_LIMIT, "256 reductions");
}

/* Each step needs every total before it. */
TestOnInterpreter(reduction_limits, a_long_iteration_of_row_and_column_steps) {
    const char *const line = " y = y / sum(y, ? % 2, keepdim=True)\n";
    pwj_view y;
    ASSERT_OK(run_repeated(on, line, 40, cube(2, 4), &y));
    cr_expect_eq(test_get(&y, 15), 0.25);
    EXPECT_FAILURE(run_repeated(on, line, 100, cube(2, 4), &y), PWJ_ERROR_LIMIT, "operands");
}

/* Each call doubles the count of reductions. */
TestOnInterpreter(reduction_limits, calls_that_multiply_are_refused) {
    pwj_buffer text = {.allocator = &pwj_system_allocator};
    pwj_buffer_print(&text, "def f0(x):\n return x - sum(x)\n");
    for (int i = 0; i < 60; i++)
        pwj_buffer_print(&text, "def f%d(x):\n return f%d(f%d(x))\n", i + 1, i, i);
    pwj_view y;
    EXPECT_FAILURE(test_evaluate(on, text.bytes, VIEWS(cube(1, 3)), &y, 1), PWJ_ERROR_LIMIT,
                   "nodes after inlining");
    pwj_buffer_destroy(&text);
}

TestOnInterpreter(reduction_limits, a_loop_that_reduces_is_unrolled) {
    pwj_view y;
    const char *const text = "def f(x, n):\n"
                             " for i in range(8):\n"
                             "  if i >= n:\n"
                             "   break\n"
                             "  x = x + sum(x)\n"
                             " return x\n";
    ASSERT_OK(test_evaluate(on, text, VIEWS(cube(1, 2), test_operand("3")), &y, 1));
    EXPECT_ELEMENTS(y, 27, 27);
    static const char *const refused[] = {
        " for i in range(int(sum(x))):\n  y = y + sum(y)\n",
        " for i in range(257):\n  y = y + sum(y)\n",
        " while sum(y) < 100:\n  y = y + 1\n",
    };
    for (size_t i = 0; i < TEST_COUNT(refused); i++)
        EXPECT_FAILURE(run_repeated(on, refused[i], 1, cube(1, 2), &y), PWJ_ERROR_SOURCE,
                       "for i in range(20): if done: break");
}

TestOnInterpreter(reduction_limits, no_reduction_stands_under_a_condition_on_elements) {
    static const char *const refused[] = {
        " if x > 0:\n  y = sum(x)\n",
        " y = sum(x) if x > 0 else 0\n",
        " y = x > 0 and sum(x) > 0\n",
        " if x > 0:\n  return x\n y = sum(x)\n",
        " for i in range(2):\n  if x > i:\n   break\n  y = y + sum(y)\n",
        " for i in range(2):\n  y = y + sum(y)\n  if x > i:\n   break\n",
    };
    pwj_view y;
    for (size_t i = 0; i < TEST_COUNT(refused); i++)
        EXPECT_FAILURE(run_repeated(on, refused[i], 1, cube(1, 2), &y), PWJ_ERROR_SOURCE,
                       "sum(where(condition, x, 0), dim)");
}

/* ---- Memory and code ------------------------------------------------------------------------- */

typedef struct heap {
    _Atomic size_t live, peak;
} heap;

static void *heap_allocate(void *user, size_t bytes) {
    heap *h = user;
    void *memory = malloc(bytes);
    const size_t live = h->live += malloc_usable_size(memory);
    size_t peak = h->peak;
    while (live > peak && !atomic_compare_exchange_weak(&h->peak, &peak, live))
        continue;
    return memory;
}

static void heap_release(void *user, void *memory) {
    ((heap *)user)->live -= malloc_usable_size(memory);
    free(memory);
}

/* The terms would take 3.6 GB. The peak includes what it takes to compile. */
TestOnCpu(reduction_limits, an_outer_product_is_summed_in_little_memory) {
    enum { EXTENT = 30000 };
    heap h = {0};
    reopen(on, (pwj_context_options){.threads = 4, .allocator = {heap_allocate, heap_release, &h}});
    const pwj_view a = ones(TENSOR(PWJ_FLOAT32, EXTENT, 1)), b = ones(TENSOR(PWJ_FLOAT32, EXTENT));
    pwj_view y;
    ASSERT_OK(test_evaluate(on, "sum(exp(a * b))", VIEWS(a, b), &y, 1));
    cr_expect_float_eq(test_get(&y, 0) / EXTENT / EXTENT, M_E, 1e-6);
    cr_log_info("the peak was %zu bytes", h.peak);
    cr_expect(h.peak > 0 && h.peak < 2 << 20, "the peak was %zu bytes", h.peak);
    test_runner_close(on);
}

TestEachDevice(reduction_limits, a_thousand_row_lengths_share_a_few_kernels) {
    enum { ROWS = 8, LENGTHS = 1000 };
    pwj_kernel *kernel = make_kernel(on, "x * w * rsqrt(mean(x * x, -1, keepdim=True))");
    for (int64_t i = 1; i <= LENGTHS; i++) {
        const int64_t length = i + i * i * i / 50000;
        const pwj_view x = ones(TENSOR(PWJ_FLOAT32, ROWS, length)),
                       y = TENSOR(PWJ_FLOAT32, ROWS, length);
        ASSERT_OK(test_launch(on, kernel, VIEWS(x, ones(TENSOR(PWJ_FLOAT32, length))), VIEWS(y)));
        cr_assert_eq(test_get(&y, ROWS * length - 1), 1);
        test_release_memory();
    }
    const int compiles = (int)stats_of(on).compiles;
    cr_log_info("%d kernels were compiled", compiles);
    cr_expect_leq(compiles, 48, "%d kernels were compiled", compiles);
    pwj_kernel_destroy(kernel);
}
