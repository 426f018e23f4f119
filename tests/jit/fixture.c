#include "tests/jit/fixture.h"

pwj_kernel *make_kernel(const test_runner *on, const char *text) {
    pwj_kernel *kernel;
    ASSERT_OK(pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel));
    return kernel;
}

void reopen(test_runner *on, pwj_context_options options) {
    options.size = sizeof options;
    if (!options.cache_dir)
        options.cache_dir = "";
    test_runner_close(on);
    ASSERT_OK(pwj_context_create(&options, &on->context));
}

pwj_stats stats_of(const test_runner *on) {
    pwj_stats stats = {.size = sizeof stats};
    ASSERT_OK(pwj_context_stats(on->context, &stats));
    return stats;
}

pwj_view counting(pwj_dtype dtype, int64_t length) {
    const pwj_view view = TENSOR(dtype, length);
    for (int64_t i = 0; i < length; i++)
        test_set(&view, i, (double)i);
    return view;
}

pwj_view slice(pwj_view view, int64_t offset, int32_t rank, const int64_t *shape,
               const int64_t *strides) {
    const int64_t size = (int64_t)pwj_dtype_size(view.dtype);
    int64_t *kept = test_allocate(2 * (size_t)rank * sizeof *kept);
    for (int32_t d = 0; d < rank; d++) {
        kept[d] = shape[d];
        kept[rank + d] = strides[d] * size;
    }
    view.data = (char *)view.data + offset * size;
    view.rank = rank;
    view.shape = kept;
    view.strides = kept + rank;
    return view;
}

void expect_elements(pwj_view view, const double *expected, size_t count, int line) {
    cr_assert_eq(test_element_count(&view), (int64_t)count, "line %d", line);
    for (size_t i = 0; i < count; i++)
        cr_expect_eq(test_get(&view, (int64_t)i), expected[i], "line %d: element %zu is %g, not %g",
                     line, i, test_get(&view, (int64_t)i), expected[i]);
}

void expect_failure(pwj_status status, pwj_status expected, const char *fragment, int line) {
    cr_expect(status == expected && strstr(pwj_error_message(), fragment),
              "line %d: status %d, not %d, or no \"%s\" in: %s", line, status, expected, fragment,
              pwj_error_message());
}
