#include "tests/backends/devices/plugins/fixture.h"

#include <stdio.h>

Test(fallback, float64_and_complex128_are_right_counted_and_logged_once) {
    test_runner *on = open_runner("sim");
    pwj_kernel *kernel = make_kernel(on, "def third(x):\n    return x / 3");
    const pwj_view y = TENSOR(PWJ_FLOAT64, 2);
    for (int i = 0; i < 2; i++)
        ASSERT_OK(test_launch(on, kernel, VIEWS(test_operand("float64[1, 3e300]")), VIEWS(y)));
    EXPECT_ELEMENTS(y, 1.0 / 3, 3e300 / 3);
    cr_expect_eq(stats_of(on).fallbacks, 2);
    cr_expect_str_eq(warnings, "running third on the CPU in place of sim:0: it has no float64\n");
    pwj_kernel_destroy(kernel);

    EXPECT_VALUES(on, "a * b", "complex128[1+2j, 1e200j] complex128[3+4j, 1e100]",
                  "complex128[-5+10j, 1e300j]");
    EXPECT_VALUES(on, "float32(float64(x) * x / x)", "float32[1e30]", "float32[1e30]");
    cr_expect_eq(stats_of(on).fallbacks, 4);
}

Test(fallback, complex64_narrow_floats_and_float64_scalars_need_none) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    EXPECT_VALUES(on, "a / b + c", "complex64[-5+10j] complex64[1+2j] 1+1j", "complex64[4+5j]");
    EXPECT_VALUES(on, "x * exp(s - 0.5) + (h > s) + d", "bfloat16[3] 0.5 float16[1] float64(2)",
                  "bfloat16[6]");
}

Test(fallback, can_be_an_error_that_writes_nothing) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    pwj_kernel *kernel = make_kernel(on, "def f(x):\n    return x + 1");
    const pwj_view x = to_device(on, counting(PWJ_FLOAT64, 3));
    pwj_call *call;
    static const char why[] = "sim:0 cannot run f, and fallback is off: it has no float64";
    EXPECT_FAILURE(pwj_kernel_run(kernel, &x, 1, &x, 1, NULL), PWJ_ERROR_UNSUPPORTED, why);
    EXPECT_FAILURE(pwj_call_prepare(kernel, &x, 1, &x, 1, NULL, &call), PWJ_ERROR_UNSUPPORTED, why);
    EXPECT_ELEMENTS(to_host(on, x), 0, 1, 2);
    cr_expect_eq(stats_of(on).fallbacks, 0);
    pwj_kernel_destroy(kernel);

    on->options.fallback = (pwj_fallback)2;
    EXPECT_REFUSAL(on, "x", "int32[1]", PWJ_ERROR_ARGUMENT, "no pwj_fallback");
}

Test(fallback, serves_prepared_calls_and_shards) {
    test_runner *on = open_runner("sim");
    pwj_kernel *kernel = make_kernel(on, "x * s + index(0)");
    const pwj_view x = to_device(on, counting(PWJ_FLOAT64, 3));
    const pwj_view other = to_device(on, test_operand("float64[5, 6, 7]"));
    const pwj_call_options shard = {sizeof shard, .global_shape = DIMS(200), .origin = DIMS(100)};
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, VIEWS(x, test_operand("0.0")), VIEWS(x), &shard, &call));
    ASSERT_OK(pwj_call_launch(call, (void *[]){other.data, &(double){2}, x.data}, NULL));
    EXPECT_ELEMENTS(to_host(on, x), 110, 113, 116);
    EXPECT_ELEMENTS(to_host(on, other), 5, 6, 7);
    cr_expect_eq(stats_of(on).fallbacks, 1);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

/* Reads a reversed row and a broadcast column, and writes every other element backwards. */
static void expect_strides_to_be_served(test_runner *on) {
    const pwj_view all = to_device(on, counting(PWJ_FLOAT64, 16));
    pwj_kernel *kernel = make_kernel(on, "10 * a + b");
    ASSERT_OK(pwj_kernel_run(kernel,
                             VIEWS(SLICE(all, 14, (3), (-1)), SLICE(all, 1, (2, 3), (1, 0))),
                             VIEWS(SLICE(all, 11, (2, 3), (-2, -4))), NULL));
    EXPECT_ELEMENTS(to_host(on, all), 0, 122, 2, 121, 4, 132, 6, 131, 8, 142, 10, 141, 12, 13, 14,
                    15);
    pwj_memory_stats memory = {.size = sizeof memory};
    ASSERT_OK(pwj_device_memory_stats(on->context, on->device, &memory));
    cr_expect(memory.in_use == 0 && memory.peak > 16 * sizeof(double));
    cr_expect_eq(stats_of(on).fallbacks, 1);
    pwj_kernel_destroy(kernel);
}

Test(fallback, serves_any_strides_and_overlap) {
    expect_strides_to_be_served(open_runner("sim"));
}

static pwj_status refuse_to_link(void *device, const void *code, size_t size,
                                 void (*write)(void *, const void *, size_t), void *user) {
    (void)device, (void)code, (void)size, (void)write, (void)user;
    return PWJ_ERROR_UNSUPPORTED;
}

Test(fallback, serves_a_device_that_compiles_nothing) {
    bend()->driver.link = refuse_to_link;
    expect_strides_to_be_served(open_runner("bent"));
}

static bent_plugin *plugin;
static char *bystander;

/* Another stream is at work on the gaps: it changes one at every copy. */
static pwj_status copy_amid_other_work(void *device, void *to, const void *from, size_t bytes,
                                       void *stream) {
    static double count;
    double seen = 0;
    ASSERT_OK(plugin->example.copy(device, to, from, bytes, stream));
    if (!bystander)
        return PWJ_OK;
    ASSERT_OK(plugin->example.copy(device, &seen, bystander, sizeof seen, stream));
    cr_expect_eq(seen, count + 1, "a gap was written");
    seen = ++count + 1;
    return plugin->example.copy(device, bystander, &seen, sizeof seen, stream);
}

Test(fallback, never_writes_a_gap_even_with_what_it_held) {
    plugin = bend();
    plugin->driver.copy = copy_amid_other_work;
    test_runner *on = open_runner("bent");
    const pwj_view all = to_device(on, counting(PWJ_FLOAT64, 5));
    const pwj_view even = SLICE(all, 0, (3), (2));
    pwj_kernel *kernel = make_kernel(on, "x + 10");
    bystander = (char *)all.data + sizeof(double);
    ASSERT_OK(pwj_kernel_run(kernel, &even, 1, &even, 1, NULL));
    bystander = NULL;
    EXPECT_ELEMENTS(to_host(on, all), 10, 3, 12, 3, 14);
    pwj_kernel_destroy(kernel);
}

Test(fallback, takes_what_is_past_the_launch_limits) {
    bent_plugin *p = bend();
    p->traits.max_blocks = 2;
    p->traits.max_argument_bytes = 100;
    test_runner *on = open_runner("bent");
    const pwj_view x = counting(PWJ_INT32, 6000), y = TENSOR(PWJ_INT32, 3000);
    const pwj_view odd = SLICE(x, 1, (3000), (2));
    ASSERT_OK(test_run(on, "x", VIEWS(odd), VIEWS(y)));
    cr_expect_eq(test_first_difference(&odd, &y), -1);
    cr_expect_leq(p->latest_grid.blocks, 2);
    EXPECT_VALUES(on, "a + b + c + d + f + g + h",
                  "int8[1] int8[1] int8[1] int8[1] int8[1] int8[1] int8[1]", "int8[7]");
    cr_expect_eq(stats_of(on).fallbacks, 2);
    cr_expect(strstr(warnings, "at most 2 blocks") && strstr(warnings, "at most 100 bytes"), "%s",
              warnings);
}

Test(fallback, takes_int64_where_there_is_none) {
    bend()->traits.capabilities = PWJ_CAN_FMA;
    test_runner *on = open_runner("bent");
    EXPECT_VALUES(on, "x * n", "int32[3] 5", "int32[15]");
    cr_expect_eq(stats_of(on).fallbacks, 0);
    const pwj_view x = counting(PWJ_INT64, 6), y = TENSOR(PWJ_INT64, 3);
    ASSERT_OK(test_run(on, "x << 40", VIEWS(SLICE(x, 5, (3), (-2))), VIEWS(y)));
    EXPECT_ELEMENTS(y, 0x5p40, 0x3p40, 0x1p40);
    cr_expect_not_null(strstr(warnings, "it has no int64"), "%s", warnings);
}

Test(fallback, is_not_needed_for_a_missing_fma) {
    bend()->traits.capabilities = PWJ_CAN_FLOAT64 | PWJ_CAN_INT64;
    test_runner *on = open_runner("bent");
    EXPECT_VALUES(on, "fma(x, x, y)", "float32[4097] float32[-16785408]", "float32[1]");
    cr_expect_eq(stats_of(on).fallbacks, 0);
}
