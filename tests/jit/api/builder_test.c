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
    EXPECT_BAD_STEP(pwj_builder_item(b, 0, 0), bad, "0 is no term");
    EXPECT_BAD_STEP(pwj_builder_dtype(b, 40), bad, "40 is no dtype");
    EXPECT_BAD_STEP(step_until_refused(b, x), PWJ_ERROR_LIMIT, "too many steps");
}
