/* A plugin's kernels take one entry each, so a list is launched in turn. */
#include "tests/backends/devices/plugins/fixture.h"
#include "tests/support/lists.h"

Test(list, gives_the_bytes_of_calls_in_turn_with_some_on_the_cpu) {
    test_runner *on = open_runner("sim");
    test_expect_random_lists(on);
    cr_expect(stats_of(on).fallbacks > 0 && stats_of(on).launches > 2 * stats_of(on).fallbacks);
}

static pwj_status refuse_launch(void *device, void *kernel, const pwj_grid *grid, void *stream) {
    (void)device, (void)kernel, (void)grid, (void)stream;
    return PWJ_ERROR_UNSUPPORTED;
}

Test(list, falls_back_for_each_launch_that_the_driver_refuses) {
    bend()->driver.launch = refuse_launch;
    test_runner *on = open_runner("bent");
    pwj_kernel *kernel = make_kernel(on, "x + 1");
    const pwj_view x = to_device(on, counting(PWJ_FLOAT32, 2));
    const pwj_view y = to_device(on, counting(PWJ_FLOAT32, 3));
    ASSERT_OK(pwj_kernel_foreach(kernel, 3, LISTS(LIST(x, y, x)), LISTS(LIST(x, y, x)), NULL));
    EXPECT_ELEMENTS(to_host(on, x), 2, 3);
    EXPECT_ELEMENTS(to_host(on, y), 1, 2, 3);
    pwj_kernel_destroy(kernel);
}

Test(list, an_entry_that_may_not_fall_back_stops_the_others_too) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    pwj_kernel *kernel = make_kernel(on, "x + 1");
    const pwj_view x = to_device(on, counting(PWJ_FLOAT32, 2));
    const pwj_view_list both = LIST(x, to_device(on, counting(PWJ_FLOAT64, 3)));
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 2, &both, 1, &both, 1, NULL), PWJ_ERROR_UNSUPPORTED,
                   "entry 1: sim:0 cannot run");
    EXPECT_ELEMENTS(to_host(on, x), 0, 1);
    pwj_kernel_destroy(kernel);
}

Test(list, precompiled_code_serves_it) {
    test_runner *on = open_runner("sim");
    const char *folder = test_temporary_folder();
    for (int is_second = 0; is_second < 2; is_second++) {
        reopen_with_cache(on, folder);
        const pwj_view_list xs =
            LIST(to_device(on, counting(PWJ_FLOAT32, 4)), to_device(on, counting(PWJ_FLOAT32, 8)));
        pwj_kernel *kernel = make_kernel(on, "x * x");
        if (is_second) {
            ASSERT_OK(pwj_kernel_foreach(kernel, 2, &xs, 1, &xs, 1, NULL));
            EXPECT_ELEMENTS(to_host(on, xs.views[0]), 0, 1, 4, 9);
            EXPECT_ELEMENTS(to_host(on, xs.views[1]), 0, 1, 4, 9, 16, 25, 36, 49);
            cr_expect_eq(stats_of(on).compiles + stats_of(on).fallbacks, 0);
        } else {
            ASSERT_OK(pwj_kernel_precompile(kernel, xs.views, 1, NULL, 0, NULL));
        }
        pwj_kernel_destroy(kernel);
    }
}

static bent_plugin *plugin;
static bool may_copy = true;

static pwj_status copy_if_allowed(void *device, void *to, const void *from, size_t bytes,
                                  void *stream) {
    return may_copy ? plugin->example.copy(device, to, from, bytes, stream) : PWJ_ERROR_DEVICE;
}

Test(list, look_ups_that_cannot_fail_read_no_failure_word) {
    plugin = bend();
    plugin->driver.copy = copy_if_allowed;
    test_runner *on = open_runner("bent");
    pwj_kernel *kernel = make_kernel(on, "def f(t, i):\n    return t[i]");
    const pwj_view i = to_device(on, test_operand("uint8[255, 3]"));
    const pwj_view_list tables =
        LIST(to_device(on, counting(PWJ_FLOAT32, 255)), to_device(on, counting(PWJ_FLOAT32, 256)));
    const pwj_view y = to_device(on, counting(PWJ_FLOAT32, 2));
    ASSERT_OK(pwj_kernel_run(kernel, VIEWS(tables.views[1], i), VIEWS(y), NULL));
    may_copy = false;
    ASSERT_OK(
        pwj_kernel_foreach(kernel, 2, LISTS(LIST(tables.views[1]), LIST(i)), LISTS(LIST(y)), NULL));
    may_copy = true;
    EXPECT_ELEMENTS(to_host(on, y), 255, 3);
    EXPECT_FAILURE(pwj_kernel_foreach(kernel, 2, LISTS(tables, LIST(i)), LISTS(LIST(y)), NULL),
                   PWJ_ERROR_ELEMENT, "entry 0: an index is out of range");
    pwj_kernel_destroy(kernel);
}
