/* What a bound in ULP does not promise, but people rely on. The interpreter stands for every
 * device, since the table's tests compare their bits. */
#include "tests/accuracy/sampling.h"
#include "tests/accuracy/verdict.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>

static const pwj_dtype wide_floats[] = {PWJ_FLOAT32, PWJ_FLOAT64};

/* Expects a condition on x to hold at `count` values, `step` apart. */
static void expect_always(test_runner *on, const char *condition, pwj_dtype dtype, double first,
                          double step, int64_t count) {
    const pwj_view x = TENSOR(dtype, count);
    for (int64_t i = 0; i < count; i++)
        test_set(&x, i, first + step * (double)i);
    pwj_view holds;
    ASSERT_OK(test_evaluate(on, condition, &x, 1, &holds, 1));
    int64_t i = 0;
    while (i < count && test_get(&holds, i) != 0)
        i++;
    if (i < count)
        cr_expect_fail("%s fails at %s", condition, test_show(dtype, test_element(&x, i)).text);
}

TestOnInterpreter(elementary, a_result_that_fits_comes_out_exactly) {
    for (size_t i = 0; i < TEST_COUNT(wide_floats); i++) {
        const pwj_dtype dtype = wide_floats[i];
        const int lowest = dtype == PWJ_FLOAT32 ? -149 : -1074;
        const int highest = dtype == PWJ_FLOAT32 ? 127 : 1023;
        expect_always(on, "exp2(x) == ldexp(ones_like(x), int32(x))", dtype, lowest, 1,
                      highest - lowest + 1);
        expect_always(on, "log2(exp2(x)) == x", dtype, lowest, 1, highest - lowest + 1);
        expect_always(on, "log10(pow(10.0, x)) == x", dtype, -37, 1, 76);
        expect_always(on, "cbrt(x * x * x) == x", dtype, -255, 1, 511);
        expect_always(on, "hypot(3 * x, 4 * x) == 5 * abs(x)", dtype, -255, 1, 511);
        expect_always(on, "pow(x, x - x + 2) == x * x", dtype, -4095, 1, 8191);
        expect_always(on, "pow(x, x - x + 3) == x * x * x", dtype, -255, 1, 511);
        expect_always(on, "pow(x * x, x - x + 0.5) == x", dtype, 0, 1, 4096);
        expect_always(on, "pow(x, x - x + 1) == x", dtype, -1000, 0.123, 16000);
        expect_always(on, "logaddexp2(x, x) == x + 1", dtype, -100, 0.25, 800);
        expect_always(on, "sinc(x) == (x == 0)", dtype, -100, 1, 201);
        expect_always(on, "exp(x) == 1 and cos(x) == 1 and cosh(x) == 1 and log(x + 1) == 0", dtype,
                      0, 0, 1);
    }
}

TestOnInterpreter(elementary, the_usual_angles_are_correctly_rounded) {
    for (size_t i = 0; i < TEST_COUNT(wide_floats); i++) {
        const pwj_dtype dtype = wide_floats[i];
        expect_always(on,
                      "atan(x) == pi / 4 and atan2(x, x) == pi / 4 and atan2(x, -x) == 3 * pi / 4",
                      dtype, 1, 0, 1);
        expect_always(on, "asin(x) == pi / 2 and acos(-x) == pi and acos(x - 1) == pi / 2", dtype,
                      1, 0, 1);
        expect_always(on, "sin(x / 2) == 1 and cos(x) == -1 and rad2deg(x) == 180", dtype, M_PI, 0,
                      1);
    }
}

/* Otherwise acos(cos(x)) or sqrt(1 - sin(x)^2) could be NaN. */
TestOnInterpreter(elementary, sine_and_cosine_never_pass_one) {
    enum { STEPS = 1 << 15 };
    for (size_t i = 0; i < TEST_COUNT(wide_floats); i++) {
        const pwj_dtype dtype = wide_floats[i];
        const double reach = 2 * sqrt(test_epsilon(dtype));
        expect_always(on, "sin(x) <= 1", dtype, M_PI_2 - reach, 2 * reach / STEPS, STEPS);
        expect_always(on, "cos(x) <= 1 and cosh(x) >= 1", dtype, 0, reach / STEPS, STEPS);
    }
}

TestOnInterpreter(elementary, symmetries_are_exact) {
    static const char *const identities[] = {
        "sin(-x) == -sin(x) and cos(-x) == cos(x) and tan(-x) == -tan(x)",
        "hypot(x, 1.7) == hypot(1.7, -x) and logaddexp(x, 1.7) == logaddexp(1.7, x)",
    };
    for (size_t i = 0; i < TEST_COUNT(wide_floats); i++)
        for (size_t k = 0; k < TEST_COUNT(identities); k++)
            expect_always(on, identities[k], wide_floats[i], 0, 0.00377, 5000);
}

static void expect_power_within_bound(const executor *on, pwj_dtype dtype, double exponent) {
    char call[64];
    snprintf(call, sizeof call, "def power(x, y): return x ** %g", exponent);
    const accuracy_row row = {"pow", call, .binary = mpfr_pow, .ulps = 4};
    batch samples = {.row = &row, .dtype = dtype};
    draw_samples(&samples, 2000, 1);
    for (int64_t i = 0; i < samples.arguments.length; i++)
        test_store(dtype, columns_at(&samples.arguments, 1, i), exponent);
    columns results;
    ASSERT_OK(batch_run(&samples, on, &results));
    verdict found = {0};
    judge_batch(&found, &samples, &results);
    cr_expect_eq(found.failures, 0, "%s is %g ULP off: %s", call, found.worst, found.worst_case);
    columns_release(&samples.arguments);
    columns_release(&results);
}

TestOnInterpreter(elementary, constant_exponents_keep_the_bound_and_special_values) {
    const executor interpreter = {on->context, on->options.backend, on->device};
    for (size_t i = 0; i < TEST_COUNT(wide_floats); i++)
        for (int halves = -8; halves <= 12; halves++)
            expect_power_within_bound(&interpreter, wide_floats[i], 0.5 * halves);
}

/* The first pair of each is, of all float32 pairs, the one whose sum comes nearest to 1 for the
 * size of its terms: 2^-56 and 2^-48. The values are mpmath's. */
TestOnInterpreter(elementary, the_sums_nearest_to_one_keep_their_digits) {
    EXPECT_CLOSE(on, "logaddexp(x, y)",
                 "float32[-0x1.44e756p-1, -0x1.039ccap-8, -0x1.108a5ap-66] float32[-0x1.82beccp-1, "
                 "-0x1.621f0cp+2, -0x1.6d7b18p+5]",
                 "float32[-0x1.16b912p-57, -0x1.9c49eep-60, -0x1.03f64cp-117]", 1);
    EXPECT_CLOSE(on, "logaddexp2(x, y)",
                 "float32[-0x1.9cde48p-1, -0x1.950444p-7] float32[-0x1.3943acp+0, -0x1.b7e0f2p+2]",
                 "float32[-0x1.dedf68p-50, 0x1.a267b0p-55]", 1);
}

TestEachBackend(elementary, integer_powers_wrap) {
    EXPECT_VALUES(on, "x ** 3", "int8[-2, 0, 5, 6]", "int8[-8, 0, 125, -40]");
    EXPECT_VALUES(on, "x ** y", "int32[-2, -1, 0, 1, 2] int32[-3]", "int32[0, -1, 0, 1, 0]");
    EXPECT_VALUES(on, "2 ** x", "int64[-1, 0, 62, 64]", "int64[0, 1, 4611686018427387904, 0]");
}

/* The verdict must be able to fail, in each of its ways. */
static verdict verdict_of(test_runner *on, accuracy_row row, pwj_dtype dtype) {
    const executor interpreter = {on->context, on->options.backend, on->device};
    batch samples = {.row = &row, .dtype = dtype};
    draw_samples(&samples, 4000, 1);
    columns results;
    ASSERT_OK(batch_run(&samples, &interpreter, &results));
    verdict found = {0};
    judge_batch(&found, &samples, &results);
    columns_release(&samples.arguments);
    columns_release(&results);
    return found;
}

static int64_t failures_of(test_runner *on, accuracy_row row, pwj_dtype dtype) {
    return verdict_of(on, row, dtype).failures;
}

static long double rough_exp(long double x) {
    return expl(x) * (1 + 0x1p-25L);
}

TestOnInterpreter(verdict, a_screen_hides_nothing) {
    const accuracy_row wrong = {.call = "exp(x) * 1.000001", .unary = mpfr_exp, .ulps = 2};
    accuracy_row screened = wrong;
    screened.screen = expl;
    cr_expect_gt(failures_of(on, wrong, PWJ_FLOAT32), 0);
    cr_expect_eq(failures_of(on, screened, PWJ_FLOAT32), failures_of(on, wrong, PWJ_FLOAT32));

    const accuracy_row rough = {"exp", .unary = mpfr_exp, .screen = rough_exp, .ulps = 2};
    cr_expect_gt(verdict_of(on, rough, PWJ_FLOAT32).misjudged, 0);
}

TestOnInterpreter(verdict, a_wrong_function_fails) {
    static const char *const wrong[] = {
        "x * (1 + 3 * finfo(x.dtype).eps)",
        "x + 0.0",
        "where(isnan(x), 0, x)",
        "where(x == inf, finfo(x.dtype).max, x)",
        "where(abs(x) < finfo(x.dtype).tiny, x * 0, x)",
    };
    TEST_EACH_DTYPE(dtype) {
        if (dtype < PWJ_FLOAT16 || dtype > PWJ_FLOAT64)
            continue;
        cr_expect_eq(
            failures_of(on, (accuracy_row){.call = "x", .unary = mpfr_set, .ulps = 2}, dtype), 0);
        for (size_t i = 0; i < TEST_COUNT(wrong); i++)
            for (int ulps = 0; ulps <= 2; ulps += 2)
                cr_expect_gt(
                    failures_of(on,
                                (accuracy_row){.call = wrong[i], .unary = mpfr_set, .ulps = ulps},
                                dtype),
                    0, "%s passes for x in %s", wrong[i], pwj_dtype_name(dtype));
    }
    cr_expect_gt(failures_of(on, (accuracy_row){.call = "x | 1", .unary = mpfr_set}, PWJ_INT64), 0);
}
