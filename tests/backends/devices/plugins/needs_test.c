/* Which library functions a device without float64 computes itself. They are only lowered. */
#include "tests/backends/devices/plugins/fixture.h"

#include <stdio.h>

typedef struct survey {
    test_runner *on;
    pwj_dtype dtype;
    bool scalars; /* all arguments but the first are weak floats */
    size_t lowered;
    char fell_back[4096];
} survey;

static void discard(void *user, const void *bytes, size_t count) {
    (void)user, (void)bytes, (void)count;
}

static size_t count_needed(const char *parameters) {
    size_t count = 0;
    for (const char *at = parameters; *at && at[strcspn(at, ",=*")] != '=' && *at != '*'; count++) {
        at += strcspn(at, ",");
        at += strspn(at, ", ");
    }
    return count;
}

static void try_function(void *user, const pwj_function_info *info) {
    survey *s = user;
    const size_t count = count_needed(info->parameters);
    if (info->alias_of || count == 0 || count > 5 || strcmp(info->name, "float64") == 0 ||
        strcmp(info->name, "complex128") == 0)
        return;
    char text[128];
    snprintf(text, sizeof text, "%s(%.*s)", info->name, (int)(3 * count - 2), "a, b, c, d, f");
    const pwj_view tensor = {NULL, s->dtype, 1, DIMS(4), .device = s->on->device};
    pwj_view inputs[5];
    for (size_t i = 0; i < count; i++)
        inputs[i] = i && s->scalars ? test_operand("0.5") : tensor;
    pwj_kernel *kernel = make_kernel(s->on, text);
    const pwj_status status =
        pwj_kernel_emit(kernel, inputs, count, NULL, 0, NULL, PWJ_FORMAT_IR, discard, NULL);
    s->lowered += status == PWJ_OK;
    const size_t used = strlen(s->fell_back);
    if (status == PWJ_ERROR_UNSUPPORTED)
        snprintf(s->fell_back + used, sizeof s->fell_back - used, " %s", info->name);
    pwj_kernel_destroy(kernel);
}

static void expect_to_fall_back(test_runner *on, pwj_dtype dtype, bool scalars, size_t least,
                                const char *names) {
    survey s = {.on = on, .dtype = dtype, .scalars = scalars};
    ASSERT_OK(pwj_list_functions(s.on->context, try_function, &s));
    cr_expect_str_eq(s.fell_back, names, "on %s these fall back:%s", pwj_dtype_name(dtype),
                     s.fell_back);
    cr_expect_geq(s.lowered, least, "only %zu were lowered", s.lowered);
}

Test(needs, of_float32) {
    expect_to_fall_back(open_runner("sim"), PWJ_FLOAT32, false, 150, " float_power");
}

Test(needs, of_float32_with_scalars) {
    expect_to_fall_back(open_runner("sim"), PWJ_FLOAT32, true, 150, " float_power");
}

Test(needs, of_bfloat16) {
    expect_to_fall_back(open_runner("sim"), PWJ_BFLOAT16, false, 150, " float_power");
}

Test(needs, of_int32) {
    expect_to_fall_back(open_runner("sim"), PWJ_INT32, false, 100, " float_power");
}

Test(needs, of_complex64) {
    expect_to_fall_back(open_runner("sim"), PWJ_COMPLEX64, false, 50, " float_power");
}

Test(needs, of_fast_math) {
    test_runner *on = open_runner("sim");
    on->options.math = PWJ_MATH_FAST;
    expect_to_fall_back(on, PWJ_FLOAT32, false, 150, " float_power");
}

Test(needs, of_float32_without_int64) {
    bend()->traits.capabilities = PWJ_CAN_FLOAT64 | PWJ_CAN_FMA;
    expect_to_fall_back(open_runner("bent"), PWJ_FLOAT32, false, 150,
                        " argmax argmin count_nonzero digitize float_power interp searchsorted");
}

Test(needs, of_casts_and_constant_orders) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    EXPECT_VALUES(
        on,
        "def f(i, u, x):\n"
        "    return bfloat16(i), float16(u), float8_e5m2(i), float32(u), int64(x), "
        "polygamma(2, x) < 0, rand(7, 0) < 1, randn(7, 0) < 99",
        "int64[-3] uint64[5] float32[2.5]",
        "bfloat16[-3] float16[5] float8_e5m2[-3] float32[5] int64[2] bool[1] bool[1] bool[1]");
}

/* Each is a tie between two bfloat16 values but for its lowest bit, at each side of every step. */
Test(needs, of_integers_to_bfloat16_which_round_once) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    enum { FIRST = 10, LAST = 62, EACH = 4 };
    const pwj_view x = TENSOR(PWJ_INT64, (LAST - FIRST + 1) * (int64_t)EACH);
    const pwj_view expected = TENSOR(PWJ_BFLOAT16, x.shape[0]);
    for (int64_t i = 0; i < x.shape[0]; i++) {
        const int64_t top = INT64_C(1) << (FIRST + i / EACH), step = top >> 7;
        const int64_t sign = i % 2 ? -1 : 1, above = i / 2 % 2;
        ((int64_t *)x.data)[i] = sign * (above ? top + step / 2 + 1 : top + 3 * step / 2 - 1);
        test_set(&expected, i, (double)(sign * (top + step)));
    }
    pwj_view y;
    ASSERT_OK(test_evaluate(on, "bfloat16(x)", &x, 1, &y, 1));
    cr_expect_eq(test_first_difference(&y, &expected), -1);
    EXPECT_VALUES(on, "bfloat16(x)", "uint64[#ffffffffffffffff, #8080000000000001]",
                  "bfloat16[#5f80, #5f01]");
    EXPECT_VALUES(on, "bfloat16(x)", "int32[#01010001, #40400001, #80000000]",
                  "bfloat16[#4b81, #4e81, #cf00]");
}

Test(needs, of_integers_beside_floats) {
    test_runner *on = open_runner("sim");
    on->options.fallback = PWJ_FALLBACK_ERROR;
    EXPECT_VALUES(on, "def f(i, x, s, n):\n    return i < x, i > s, x == n, i / n, i * s, x ** n",
                  "int64[3] float32[2] 0.5 2",
                  "bool[0] bool[1] bool[1] float32[1.5] float32[1.5] float32[4]");
}
