/* A plugin has no barriers and knows nothing of reductions, so each of its threads takes a row. */
#include "tests/backends/devices/plugins/fixture.h"
#include "tests/support/reductions.h"

static const int64_t shapes[][2] = {{7, 300}, {515, 3}, {2, 70001}, {700, 200}, {1, 1}, {0, 5}};

static void run_samples(test_runner *on, pwj_dtype dtype) {
    for (size_t k = 0; k < TEST_REDUCTION_COUNT; k++)
        for (size_t i = 0; i < TEST_COUNT(shapes); i++)
            if (shapes[i][0] || !strstr(test_reductions[k], "softmax"))
                test_expect_reduction(on, test_reductions[k], dtype, shapes[i][0], shapes[i][1],
                                      (i + k) % 3 == 0);
}

Test(reduction, a_plugin_gives_the_interpreters_bits) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    run_samples(on, PWJ_FLOAT32);
    test_expect_reduction(on, test_reductions[1], PWJ_BFLOAT16, 33, 130, false);
}

Test(reduction, so_does_the_cpu_in_its_place) {
    test_runner *on = open_runner("sim");
    run_samples(on, PWJ_FLOAT64);
    cr_expect_geq(stats_of(on).fallbacks, TEST_REDUCTION_COUNT * (TEST_COUNT(shapes) - 1));
}

Test(reduction, one_step_that_the_device_lacks_sends_the_whole_call_to_the_cpu) {
    static const char text[] =
        "def f(x):\n    s = sum(x, 1)\n    return s, float32(sum(float64(s) * 1e300) / 1e300)";
    test_runner *on = open_runner("sim");
    const pwj_view all = counting(PWJ_FLOAT32, 6), x = SLICE(all, 0, (2, 3), (3, 1));
    const pwj_view outputs[] = {SLICE(all, 5, (2), (-3)), test_operand("float32(0)")};
    on->options.fallback = PWJ_FALLBACK_ERROR;
    EXPECT_FAILURE(test_run(on, text, &x, 1, outputs, 2), PWJ_ERROR_UNSUPPORTED, "no float64");
    EXPECT_ELEMENTS(all, 0, 1, 2, 3, 4, 5);
    on->options.fallback = PWJ_FALLBACK_CPU;
    ASSERT_OK(test_run(on, text, &x, 1, outputs, 2));
    EXPECT_ELEMENTS(all, 0, 1, 12, 3, 4, 3);
    EXPECT_ELEMENTS(outputs[1], 15);
    cr_expect_eq(stats_of(on).fallbacks, 1);
}

Test(reduction, launches_keep_to_a_small_grid) {
    bent_plugin *p = bend();
    p->traits.max_threads = 12;
    p->traits.max_blocks = 3;
    test_runner *on = open_runner("bent");
    for (size_t k = 0; k < TEST_REDUCTION_COUNT; k++) {
        test_expect_reduction(on, test_reductions[k], PWJ_FLOAT32, 700, 200, false);
        cr_expect(p->latest_grid.threads <= 12 && p->latest_grid.blocks <= 3);
    }
}

Test(reduction, a_loop_past_its_limit_is_reported) {
    EXPECT_REFUSAL(open_runner("sim"),
                   "def h(x):\n    while x > 1:\n        x /= 2\n    return x\n"
                   "def f(x):\n    return x - sum(h(x))",
                   "float32[1, inf, 2]", PWJ_ERROR_ITERATIONS, "max_iterations");
}
