#include "tests/backends/devices/plugins/fixture.h"

Test(precompile, a_plugins_code_is_made_for_the_device_that_the_operands_are_on) {
    test_runner *on = open_runner("sim:0");
    const char *folder = test_temporary_folder();
    const pwj_view x = counting(PWJ_FLOAT32, 4);
    pwj_view there = x;
    there.device = on->device;
    reopen_with_cache(on, folder);
    pwj_kernel *kernel = make_kernel(on, "x * x");
    ASSERT_OK(pwj_kernel_precompile(kernel, &there, 1, NULL, 0, NULL));
    pwj_kernel_destroy(kernel);

    reopen_with_cache(on, folder);
    ASSERT_OK(test_run(on, "x * x", VIEWS(x), VIEWS(x)));
    EXPECT_ELEMENTS(x, 0, 1, 4, 9);
    cr_expect_eq(stats_of(on).disk_hits, 1);
    cr_expect_eq(stats_of(on).compiles + stats_of(on).fallbacks, 0);
}
