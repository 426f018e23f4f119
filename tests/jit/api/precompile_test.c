/* What the command line cannot ask for. tests/cli has the runs without a compiler. */
#include "tests/jit/fixture.h"

TestOnCpu(precompile, serves_lazy_flags_cast_outputs_and_overlaps) {
    const pwj_context_options options = {.cache_dir = test_temporary_folder()};
    const pwj_view memory = counting(PWJ_INT32, 5);
    pwj_view x = SLICE(memory, 0, (4), (1));
    pwj_view y = SLICE(memory, 1, (4), (1));
    x.flags = PWJ_VIEW_NEGATE;
    y.dtype = PWJ_FLOAT32;

    reopen(on, options);
    pwj_kernel *kernel = make_kernel(on, "2 * x");
    ASSERT_OK(pwj_kernel_precompile(kernel, &x, 1, &y, 1, NULL));
    pwj_kernel_destroy(kernel);

    reopen(on, options);
    ASSERT_OK(test_run(on, "2 * x", VIEWS(x), VIEWS(y)));
    EXPECT_ELEMENTS(y, 0, -2, -4, -6);
    cr_expect_eq(stats_of(on).compiles, 0);
    cr_expect_eq(stats_of(on).disk_hits, 2);
}

TestOnCpu(precompile, refuses_what_could_serve_nobody) {
    pwj_kernel *kernel = make_kernel(on, "2 * x");
    const pwj_view x = TENSOR(PWJ_FLOAT32, 4);
    EXPECT_FAILURE(pwj_kernel_precompile(kernel, &x, 1, NULL, 0, "host"), PWJ_ERROR_CACHE,
                   "is off");
    EXPECT_FAILURE(pwj_kernel_precompile(kernel, &x, 1, NULL, 0, "portable"), PWJ_ERROR_ARGUMENT,
                   "plugin");
    EXPECT_FAILURE(pwj_kernel_precompile(kernel, NULL, 1, NULL, 0, "host"), PWJ_ERROR_ARGUMENT,
                   "NULL");
    EXPECT_FAILURE(pwj_kernel_precompile(NULL, &x, 1, NULL, 0, "host"), PWJ_ERROR_ARGUMENT,
                   "kernel");
    pwj_kernel_destroy(kernel);
}
