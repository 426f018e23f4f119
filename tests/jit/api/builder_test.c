#include "tests/jit/fixture.h"

#include <fenv.h>
#include <float.h>
#include <math.h>

#define TERMS(...) \
    (const pwj_term[]){__VA_ARGS__}, sizeof((const pwj_term[]){__VA_ARGS__}) / sizeof(pwj_term)

static pwj_builder *make_builder(const test_runner *on) {
    pwj_builder *builder;
    ASSERT_OK(pwj_builder_create(on->context, &builder));
    return builder;
}

TestEachBackend(builder, it_makes_a_kernel_whose_input_names_hide_nothing) {
    pwj_builder *b = make_builder(on);
    const pwj_term x = pwj_builder_input(b, "mul");
    const pwj_term three = pwj_builder_int(b, 3);
    const pwj_term y = pwj_builder_input(b, "_1");
    const pwj_term product = pwj_builder_call(b, "mul", TERMS(x, three));
    const pwj_term sum = pwj_builder_call(b, "np.add", TERMS(product, y));
    const pwj_term int8 = pwj_builder_dtype(b, PWJ_INT8);
    const pwj_term cast = pwj_builder_call(b, "cast", TERMS(sum, int8));
    const pwj_term exponent = pwj_builder_item(b, pwj_builder_call(b, "frexp", TERMS(y)), 1);
    pwj_kernel *kernel;
    ASSERT_OK(pwj_builder_finish(b, TERMS(cast, exponent), &on->options, &kernel));
    pwj_builder_destroy(b);

    cr_expect_str_eq(pwj_kernel_input_name(kernel, 0), "mul");
    const pwj_view first = TENSOR(PWJ_INT8, 2);
    const pwj_view second = TENSOR(PWJ_INT32, 2);
    on->call.casting = PWJ_CASTING_NO;
    ASSERT_OK(test_launch(on, kernel,
                          VIEWS(test_operand("float32[1, 2]"), test_operand("float32[0.5, 9]")),
                          VIEWS(first, second)));
    EXPECT_ELEMENTS(first, 3, 15);
    EXPECT_ELEMENTS(second, 0, 4);
    pwj_kernel_destroy(kernel);
}

#define KEYWORD_CALL(function, keywords, ...)                                              \
    pwj_builder_call_with_keywords(b, function, (const pwj_term[]){__VA_ARGS__}, keywords, \
                                   sizeof((const pwj_term[]){__VA_ARGS__}) / sizeof(pwj_term))
#define NAMES(...) ((const char *const[]){__VA_ARGS__})

TestEachBackend(builder, it_makes_reductions) {
    pwj_builder *b = make_builder(on);
    const pwj_term x = pwj_builder_input(b, "sum");
    const pwj_term first = pwj_builder_int(b, 0), last = pwj_builder_int(b, -1);
    const pwj_term ends = pwj_builder_tuple(b, TERMS(first, last));
    const pwj_term one = pwj_builder_tuple(b, TERMS(pwj_builder_item(b, ends, 1)));
    const pwj_term outputs[] = {
        KEYWORD_CALL("sum", NAMES(NULL, "keepdim", "dim"), x, pwj_builder_bool(b, true), ends),
        pwj_builder_call(b, "amax", TERMS(x, one, pwj_builder_bool(b, false))),
        pwj_builder_call(b, "mean", TERMS(x, pwj_builder_none(b)))};
    pwj_kernel *kernel;
    ASSERT_OK(pwj_builder_finish(b, outputs, 3, &on->options, &kernel));
    pwj_builder_destroy(b);

    const pwj_view sums = TENSOR(PWJ_FLOAT32, 1, 2, 1), largest = TENSOR(PWJ_FLOAT32, 2, 2),
                   mean = test_operand("float32(0)");
    ASSERT_OK(test_launch(on, kernel,
                          VIEWS(SLICE(counting(PWJ_FLOAT32, 8), 0, (2, 2, 2), (4, 2, 1))),
                          VIEWS(sums, largest, mean)));
    EXPECT_ELEMENTS(sums, 10, 18);
    EXPECT_ELEMENTS(largest, 1, 3, 5, 7);
    EXPECT_ELEMENTS(mean, 3.5);
    pwj_kernel_destroy(kernel);
}

static pwj_status divide(test_runner *on, const char *mode, pwj_view y) {
    pwj_builder *b = make_builder(on);
    const pwj_term quotient =
        KEYWORD_CALL("div", NAMES(NULL, NULL, "rounding_mode"), pwj_builder_int(b, -7),
                     pwj_builder_int(b, 2), pwj_builder_string(b, mode));
    pwj_kernel *kernel;
    ASSERT_OK(pwj_builder_finish(b, &quotient, 1, &on->options, &kernel));
    const pwj_status status = test_launch(on, kernel, NULL, 0, VIEWS(y));
    pwj_kernel_destroy(kernel);
    pwj_builder_destroy(b);
    return status;
}

TestOnInterpreter(builder, a_string_stays_one_string) {
    const pwj_view y = TENSOR(PWJ_INT64, 1);
    ASSERT_OK(divide(on, "floor", y));
    EXPECT_ELEMENTS(y, -4);
    ASSERT_OK(divide(on, "trunc", y));
    EXPECT_ELEMENTS(y, -3);
    const char *const unknown[] = {"flo' 'or", "floor\\", "", "'", "fl\u00f6or"};
    for (size_t i = 0; i < TEST_COUNT(unknown); i++) {
        cr_expect_neq(divide(on, unknown[i], y), PWJ_OK, "%s", unknown[i]);
        cr_expect_not_null(strstr(pwj_error_message(), "rounding_mode"));
    }
}

static void expect_constant(test_runner *on, pwj_builder *b, pwj_term term, pwj_dtype dtype,
                            const void *expected) {
    const pwj_term cast = pwj_builder_call(b, pwj_dtype_name(dtype), &term, 1);
    const pwj_view y = TENSOR(dtype, 1);
    pwj_kernel *kernel;
    ASSERT_OK(pwj_builder_finish(b, &cast, 1, &on->options, &kernel));
    ASSERT_OK(test_launch(on, kernel, NULL, 0, VIEWS(y)));
    cr_expect(test_same_element(dtype, y.data, expected), "%s is not %s",
              test_show(dtype, y.data).text, test_show(dtype, expected).text);
    pwj_kernel_destroy(kernel);
}

TestOnInterpreter(builder, numbers_keep_every_bit) {
    static const double floats[] = {0.1,       -0.0,     1.0 / 3,   1e23,        DBL_MAX,
                                    0x1p-1074, INFINITY, -INFINITY, 1 - 0x1p-53, NAN};
    static const int64_t integers[] = {INT64_MIN, -1, 0, INT64_MAX};
    pwj_builder *b = make_builder(on);
    for (size_t i = 0; i < TEST_COUNT(floats); i++) {
        (void)fesetround(i % 2 ? FE_UPWARD : FE_TOWARDZERO);
        const pwj_term term = pwj_builder_float(b, floats[i]);
        (void)fesetround(FE_TONEAREST);
        expect_constant(on, b, term, PWJ_FLOAT64, &floats[i]);
    }
    for (size_t i = 0; i < TEST_COUNT(integers); i++)
        expect_constant(on, b, pwj_builder_int(b, integers[i]), PWJ_INT64, &integers[i]);
    pwj_builder_destroy(b);
}

/* `step` is made on a builder `b` whose one term is the input `x`. */
#define EXPECT_BAD_STEP(step, status, fragment)                                        \
    do {                                                                               \
        pwj_builder *b = make_builder(on);                                             \
        const pwj_term x = pwj_builder_input(b, "x");                                  \
        pwj_kernel *kernel;                                                            \
        cr_expect_eq(step, 0);                                                         \
        cr_expect_eq(pwj_builder_input(b, "another failure"), 0);                      \
        cr_expect_eq(pwj_builder_int(b, 1), 0);                                        \
        EXPECT_FAILURE(pwj_builder_finish(b, &x, 1, NULL, &kernel), status, fragment); \
        pwj_builder_destroy(b);                                                        \
    } while (0)

static pwj_term step_until_refused(pwj_builder *b, pwj_term term) {
    while (term)
        term = pwj_builder_call(b, "neg", &term, 1);
    return term;
}

TestOnInterpreter(builder, the_first_bad_step_is_reported) {
    const pwj_status bad = PWJ_ERROR_ARGUMENT;
    EXPECT_BAD_STEP(pwj_builder_input(b, "x"), bad, "there is already an input 'x'");
    EXPECT_BAD_STEP(pwj_builder_input(b, "y=1"), bad, "'y=1' cannot name an input");
    EXPECT_BAD_STEP(pwj_builder_input(b, "while"), bad, "'while' cannot name an input");
    EXPECT_BAD_STEP(pwj_builder_input(b, NULL), bad, "cannot name an input");
    EXPECT_BAD_STEP(pwj_builder_call(b, "1 + abs", &x, 1), bad, "'1 + abs' cannot name a function");
    EXPECT_BAD_STEP(pwj_builder_call(b, "np.", &x, 1), bad, "cannot name a function");
    EXPECT_BAD_STEP(pwj_builder_call(b, "abs", TERMS(x + 1)), bad, "2 is no term of this builder");
    EXPECT_BAD_STEP(pwj_builder_call(b, "abs", NULL, 1), bad, "no term");
    EXPECT_BAD_STEP(KEYWORD_CALL("sum", NAMES(NULL, "dim=0"), x, x), bad,
                    "'dim=0' cannot be a keyword");
    EXPECT_BAD_STEP(KEYWORD_CALL("sum", NAMES("x", NULL), x, x), bad, "after 'x' needs a keyword");
    EXPECT_BAD_STEP(pwj_builder_tuple(b, TERMS(x, 7)), bad, "7 is no term");
    EXPECT_BAD_STEP(pwj_builder_string(b, "a\nb"), bad, "control character");
    EXPECT_BAD_STEP(pwj_builder_string(b, NULL), bad, "NULL");
    EXPECT_BAD_STEP(pwj_builder_item(b, 0, 0), bad, "0 is no term");
    EXPECT_BAD_STEP(pwj_builder_dtype(b, 40), bad, "40 is no dtype");
    EXPECT_BAD_STEP(step_until_refused(b, x), PWJ_ERROR_LIMIT, "too many steps");
}
