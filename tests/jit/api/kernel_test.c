#include "tests/jit/fixture.h"

#include <stdio.h>

TestOnCpu(kernel, it_lists_its_inputs_and_infers_its_outputs_without_compiling) {
    pwj_kernel *kernel = make_kernel(on, "def f(x, y, beta=2):\n    return x * beta + y, x > y");
    cr_expect_eq(pwj_kernel_input_count(kernel), 3);
    cr_expect_str_eq(pwj_kernel_input_name(kernel, 2), "beta");
    cr_expect_null(pwj_kernel_input_name(kernel, 3));
    cr_expect(pwj_kernel_input_has_default(kernel, 2) && !pwj_kernel_input_has_default(kernel, 1) &&
              !pwj_kernel_input_has_default(kernel, 3));

    const pwj_device gpu = {PWJ_DEVICE_CUDA, 3};
    const pwj_view x = {NULL, PWJ_FLOAT16, 2, DIMS(4, 5), DIMS(2, 8), gpu, 0};
    const pwj_view scalar = {.dtype = PWJ_FLOAT64};
    pwj_outputs o = {.size = sizeof o};
    ASSERT_OK(pwj_kernel_infer(kernel, VIEWS(scalar, x), &o));
    cr_expect(o.count == 2 && o.dtypes[0] == PWJ_FLOAT16 && o.dtypes[1] == PWJ_BOOL);
    cr_expect(o.device.kind == gpu.kind && o.device.index == gpu.index);
    cr_expect(o.rank == 2 && o.shape[0] == 4 && o.shape[1] == 5);
    cr_expect(o.element_strides[0] == 1 && o.element_strides[1] == 4);
    cr_expect_eq(stats_of(on).compiles, 0);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(kernel, inputs_with_defaults_may_be_left_out) {
    static const char text[] = "def f(x, a=10, b=1):\n    return x * a + b";
    EXPECT_VALUES(on, text, "int32[1, 2]", "int32[11, 21]");
    EXPECT_VALUES(on, text, "int32[1, 2] _ int32[3, 4]", "int32[13, 24]");
}

TestEachBackend(kernel, a_result_is_cast_to_its_output) {
    const pwj_view x = test_operand("float32[1.5, -2.5]");
    const pwj_view wide = TENSOR(PWJ_FLOAT64, 2);
    const pwj_view integers = TENSOR(PWJ_INT8, 2);
    pwj_kernel *kernel = make_kernel(on, "x + 1");
    ASSERT_OK(test_launch(on, kernel, VIEWS(x), VIEWS(wide)));
    on->call.casting = PWJ_CASTING_UNSAFE;
    ASSERT_OK(test_launch(on, kernel, VIEWS(x), VIEWS(integers)));
    EXPECT_ELEMENTS(wide, 2.5, -1.5);
    EXPECT_ELEMENTS(integers, 2, -1);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(kernel, sizes_and_scalar_values_do_not_cause_compiles) {
    enum { CALLS = 1000 };
    const pwj_view x = counting(PWJ_FLOAT32, CALLS);
    const pwj_view y = TENSOR(PWJ_FLOAT32, CALLS);
    const pwj_view s = test_operand("0.0");
    pwj_kernel *kernel = make_kernel(on, "x * s");
    for (int n = 1; n <= CALLS; n++) {
        test_set(&s, 0, n);
        ASSERT_OK(
            test_launch(on, kernel, VIEWS(SLICE(x, 0, (n), (1)), s), VIEWS(SLICE(y, 0, (n), (1)))));
        cr_assert_eq(test_get(&y, n - 1), (n - 1) * n);
    }
    const pwj_stats stats = stats_of(on);
    cr_expect(stats.compiles == 1 && stats.memory_hits == CALLS - 1 && stats.disk_hits == 0 &&
              stats.launches == CALLS);
    pwj_kernel_destroy(kernel);
}

TestOnInterpreter(kernel, every_signature_keeps_its_own_code) {
    pwj_kernel *kernel = make_kernel(on, "float64(a.real) * 2 + float64(b.real)");
    const pwj_view y = TENSOR(PWJ_FLOAT64, 2);
    for (int round = 0; round < 2; round++)
        for (pwj_dtype a = PWJ_INT8; a <= PWJ_COMPLEX128; a++)
            for (pwj_dtype b = PWJ_INT8; b <= PWJ_COMPLEX128; b++) {
                ASSERT_OK(test_launch(on, kernel, VIEWS(counting(a, 2), counting(b, 2)), VIEWS(y)));
                EXPECT_ELEMENTS(y, 0, 3);
            }
    cr_expect_eq(stats_of(on).compiles, UINT64_C(17) * 17);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(kernel, a_loop_past_its_limit_is_an_error) {
    on->options.max_iterations = 10;
    EXPECT_REFUSAL(on, "def f(x):\n    while x > 0:\n        x -= 1\n    return x", "int32[3, 50]",
                   PWJ_ERROR_ITERATIONS, "max_iterations");
}

/* ---- Prepared calls -------------------------------------------------------------------------- */

enum { N = 64, POOL = 4 * N };

/* Floats on the runner's device, which start as 0, 1, 2, ... */
static float *device_floats(const test_runner *on) {
    void *memory;
    ASSERT_OK(pwj_device_allocate(on->context, on->device, POOL * sizeof(float), &memory));
    ASSERT_OK(pwj_device_copy(on->context, on->device, memory, counting(PWJ_FLOAT32, POOL).data,
                              POOL * sizeof(float), NULL));
    return memory;
}

static void expect_line(const test_runner *on, const float *data, float first, float step) {
    float values[N];
    ASSERT_OK(pwj_device_copy(on->context, on->device, values, data, sizeof values, NULL));
    for (int i = 0; i < N; i++)
        cr_assert_eq(values[i], first + step * (float)i, "element %d is %g", i, values[i]);
}

TestEachBackend(prepared, a_launch_takes_new_data_and_checks_it_again) {
    float *x = device_floats(on);
    float *y = device_floats(on);
    double s = 2;
    int64_t shape[] = {N};
    pwj_view inputs[] = {{x, PWJ_FLOAT32, 1, shape, NULL, on->device, 0},
                         {0},
                         {.data = &s, .dtype = PWJ_FLOAT64, .flags = PWJ_VIEW_WEAK}};
    pwj_view output = inputs[0];
    output.data = y;
    pwj_kernel *kernel = make_kernel(on, "def f(x, b=1, s=0):\n    return x * s + b");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, inputs, 3, &output, 1, NULL, &call));
    cr_expect(stats_of(on).compiles == 1 && stats_of(on).launches == 0);
    memset(inputs, 0xff, sizeof inputs);
    shape[0] = -1;

    ASSERT_OK(pwj_call_launch(call, (void *[]){x, NULL, &s, y}, NULL));
    expect_line(on, y, 1, 2);
    ASSERT_OK(pwj_call_launch(call, (void *[]){x + 1, NULL, &(double){3}, y + 3}, NULL));
    expect_line(on, y + 3, 4, 3);
    ASSERT_OK(pwj_call_launch(call, (void *[]){x, NULL, &s, x + 1}, NULL));
    expect_line(on, x + 1, 1, 2);
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){NULL, NULL, &s, y}, NULL), PWJ_ERROR_ARGUMENT,
                   "input 'x' has NULL data");
    if (on->device.kind != PWJ_DEVICE_CPU)
        EXPECT_FAILURE(pwj_call_launch(call, (void *[]){(char *)x + 1, NULL, &s, y}, NULL),
                       PWJ_ERROR_SHAPE, "input 'x' is not aligned");
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
    pwj_device_release(on->context, on->device, x);
    pwj_device_release(on->context, on->device, y);
}

TestOnCpu(prepared, it_keeps_its_strides_and_its_shard) {
    const pwj_view pool = TENSOR(PWJ_INT64, 12);
    const pwj_view a = SLICE(pool, 0, (2, 2), (1, 3));
    const pwj_view b = SLICE(pool, 6, (2, 2), (2, 1));
    int64_t shard[] = {9, 8, 5, 6};
    on->call.global_shape = shard;
    on->call.origin = shard + 2;
    pwj_kernel *kernel = make_kernel(on, "def f():\n    return index(0), index(1) * size(1)");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, NULL, 0, VIEWS(a, b), &on->call, &call));
    memset(shard, 0, sizeof shard);
    EXPECT_FAILURE(pwj_call_launch(call, (void *[]){a.data, a.data}, NULL), PWJ_ERROR_OVERLAP,
                   "outputs 0 and 1 overlap");
    ASSERT_OK(pwj_call_launch(call, (void *[]){b.data, a.data}, NULL));
    EXPECT_ELEMENTS(pool, 48, 56, 48, 56, 0, 0, 5, 6, 0, 5, 6, 0);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(prepared, an_empty_call_launches_nothing) {
    const pwj_view empty = TENSOR(PWJ_FLOAT32, 0);
    pwj_kernel *kernel = make_kernel(on, "x");
    pwj_call *call;
    ASSERT_OK(pwj_call_prepare(kernel, &empty, 1, &empty, 1, NULL, &call));
    ASSERT_OK(pwj_call_launch(call, (void *[]){NULL, NULL}, NULL));
    cr_expect_eq(stats_of(on).launches, 0);
    pwj_call_destroy(call);
    pwj_kernel_destroy(kernel);
}

/* ---- Looking inside -------------------------------------------------------------------------- */

static char emitted[1 << 16];

static void keep_text(void *user, const void *bytes, size_t count) {
    (void)user;
    (void)snprintf(emitted, sizeof emitted, "%.*s", (int)count, (const char *)bytes);
}

static void expect_emitted(pwj_kernel *kernel, pwj_view input, const char *target,
                           pwj_format format, const char *fragment) {
    ASSERT_OK(pwj_kernel_emit(kernel, &input, 1, NULL, 0, target, format, keep_text, NULL));
    cr_expect_not_null(strstr(emitted, fragment), "no \"%s\" in:\n%s", fragment, emitted);
}

TestOnCpu(emit, every_format_needs_no_data_and_no_gpu) {
    on->options.backend = "llvm";
    pwj_kernel *kernel = make_kernel(on, "x * x");
    pwj_view x = {NULL, PWJ_FLOAT32, 2, DIMS(30, 40), DIMS(4, 120), {0}, 0};
    expect_emitted(kernel, x, NULL, PWJ_FORMAT_PLAN, "results: float32\nshape: (30, 40)");
    expect_emitted(kernel, x, "host", PWJ_FORMAT_PLAN, "plan: dense");
    expect_emitted(kernel, x, NULL, PWJ_FORMAT_IR, "mul");
    expect_emitted(kernel, x, NULL, PWJ_FORMAT_LLVM, "fmul");
    expect_emitted(kernel, x, "x86-64-v3", PWJ_FORMAT_ASSEMBLY, "vmulps");
    expect_emitted(kernel, x, "x86-64", PWJ_FORMAT_OBJECT, "ELF");
    x.device.kind = PWJ_DEVICE_CUDA;
    expect_emitted(kernel, x, "sm_90", PWJ_FORMAT_ASSEMBLY, ".target sm_90");

    const pwj_view half = {NULL, PWJ_FLOAT16, 2, x.shape, NULL, x.device, 0};
    ASSERT_OK(pwj_kernel_emit(kernel, &x, 1, &half, 1, "host", PWJ_FORMAT_PLAN, keep_text, NULL));
    cr_expect_not_null(strstr(emitted, "float32 stored as float16"), "%s", emitted);
    EXPECT_FAILURE(pwj_kernel_emit(kernel, &x, 1, NULL, 0, "host", 9, keep_text, NULL),
                   PWJ_ERROR_ARGUMENT, "format is 9");
    x.shape = DIMS(0, 40);
    expect_emitted(kernel, x, "host", PWJ_FORMAT_PLAN, "plan: none");
    EXPECT_FAILURE(
        pwj_kernel_emit(kernel, &x, 1, NULL, 0, "host", PWJ_FORMAT_LLVM, keep_text, NULL),
        PWJ_ERROR_SHAPE, "no elements");
    cr_expect_eq(stats_of(on).compiles, 0);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(kernel, fields_that_a_later_version_adds_to_its_outputs_come_back_as_zero) {
    struct {
        pwj_outputs known;
        uint64_t added;
    } later = {{.size = sizeof later}, 1};
    pwj_kernel *kernel = make_kernel(on, "x + 1");
    ASSERT_OK(pwj_kernel_infer(kernel, VIEWS(TENSOR(PWJ_INT8, 5)), &later.known));
    cr_expect(later.known.count == 1 && later.known.shape[0] == 5);
    cr_expect(later.known.size == sizeof later && later.added == 0);
    pwj_kernel_destroy(kernel);
}
