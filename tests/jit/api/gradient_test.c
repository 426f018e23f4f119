/* pwj_kernel_gradient. tests/python and tests/opinfo compare each function's rule with PyTorch. */
#include "tests/jit/fixture.h"

#define INDICES(...) \
    (const size_t[]){__VA_ARGS__}, sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t)

static pwj_status derive_and_run(test_runner *on, const char *text, pwj_view x, pwj_view slopes) {
    pwj_kernel *kernel = NULL;
    pwj_kernel *gradient = NULL;
    pwj_status status = pwj_kernel_create(on->context, text, strlen(text), &on->options, &kernel);
    if (status == PWJ_OK)
        status = pwj_kernel_gradient(kernel, INDICES(0), INDICES(0), &gradient);
    if (status == PWJ_OK)
        status = test_launch(on, gradient, VIEWS(x, test_operand("1.0")), VIEWS(slopes));
    pwj_kernel_destroy(gradient);
    pwj_kernel_destroy(kernel);
    return status;
}

/* The derivative of a kernel of one input and one output, at each element. */
static pwj_view slopes(test_runner *on, const char *text, const char *points) {
    const pwj_view x = test_operand(points);
    const pwj_view result = TENSOR(x.dtype, x.shape[0]);
    ASSERT_OK(derive_and_run(on, text, x, result));
    return result;
}

#define EXPECT_NO_SLOPE(text, status, fragment)                                                  \
    EXPECT_FAILURE(derive_and_run(on, text, test_operand("float32[1]"), TENSOR(PWJ_FLOAT32, 1)), \
                   status, fragment)

TestEachBackend(gradient, it_takes_the_outputs_given_and_gives_the_inputs_wanted) {
    pwj_kernel *kernel = make_kernel(on, "def f(a, b, c=2): return a * b * c, a > b, a / b");
    pwj_kernel *gradient;
    ASSERT_OK(pwj_kernel_gradient(kernel, INDICES(1, 0), INDICES(2, 0), &gradient));
    cr_expect_eq(pwj_kernel_input_count(gradient), 5);
    cr_expect_str_eq(pwj_kernel_input_name(gradient, 3), "grad_2");
    const pwj_view of_a = TENSOR(PWJ_FLOAT32, 2);
    const pwj_view of_b = TENSOR(PWJ_FLOAT64, 2);
    on->call.casting = PWJ_CASTING_NO;
    ASSERT_OK(test_launch(on, gradient,
                          VIEWS(test_operand("float32[1, 3]"), test_operand("float64[2, 4]"),
                                test_operand("_"), test_operand("float64[16, 16]"),
                                test_operand("float64[1, 10]")),
                          VIEWS(of_b, of_a)));
    EXPECT_ELEMENTS(of_a, 8 + 4, 4 + 80);
    EXPECT_ELEMENTS(of_b, -4 + 2, -3 + 60);
    pwj_kernel_destroy(gradient);
    pwj_kernel_destroy(kernel);
}

TestEachBackend(gradient, a_gradient_has_a_gradient) {
    pwj_kernel *kernels[4] = {make_kernel(on, "x ** 4 if x > 0 else sqrt(x)")};
    for (int i = 1; i < 4; i++)
        ASSERT_OK(pwj_kernel_gradient(kernels[i - 1], INDICES(0), INDICES(0), &kernels[i]));
    cr_expect_str_eq(pwj_kernel_input_name(kernels[3], 3), "grad_0__");
    const pwj_view one = test_operand("1");
    const pwj_view third = TENSOR(PWJ_FLOAT32, 2);
    ASSERT_OK(test_launch(on, kernels[3], VIEWS(test_operand("float32[1, 2]"), one, one, one),
                          VIEWS(third)));
    EXPECT_ELEMENTS(third, 24, 48);
    for (int i = 4; i--;)
        pwj_kernel_destroy(kernels[i]);
}

TestEachBackend(gradient, an_untaken_branch_gives_no_nan) {
    const char *points = "float32[-1, 0, 4]";
    EXPECT_ELEMENTS(slopes(on, "sqrt(x) if x > 0 else x", points), 1, 1, 0.25);
    EXPECT_ELEMENTS(slopes(on, "where(x > 0, log(x), 0)", points), 0, 0, 0.25);
    EXPECT_ELEMENTS(slopes(on, "def f(x):\n y = 1 / x\n if x == 0: y = 3 * x\n return y", points),
                    -1, 3, -0.0625);
    EXPECT_ELEMENTS(slopes(on, "maximum(sqrt(abs(x)), 1.5)", points), 0, 0, 0.25);
}

TestEachBackend(gradient, a_loop_of_known_length_is_unrolled) {
    const char *text = "def f(x):\n"
                       "    y = x\n"
                       "    for i in range(6):\n"
                       "        if i % 2: continue\n"
                       "        if y > 8: break\n"
                       "        for j in range(i // 4 + 1): y *= x\n"
                       "    return y";
    EXPECT_ELEMENTS(slopes(on, text, "float32[1, 2, 2.5, 3, 1e30]"), 5, 80, 18.75, 6, 1);
}

TestEachBackend(gradient, a_loop_that_no_gradient_enters_stays_a_loop_under_its_branch) {
    const char *text = "def f(x):\n"
                       "    if x <= 0: return x\n"
                       "    y, n = x, 0.0\n"
                       "    while y < 100: y, n = 2 * y, n + 1\n"
                       "    return n * x";
    EXPECT_ELEMENTS(slopes(on, text, "float32[-1, 1, 30]"), 1, 7, 2);
}

TestOnInterpreter(gradient, narrow_floats_round_once) {
    /* Each of the two terms is past float16's range. */
    EXPECT_ELEMENTS(slopes(on, "x * 300 * 301 - x * 300 * 300", "float16[1]"), 300);
    EXPECT_ELEMENTS(slopes(on, "float32(float8_e5m2(x)) * 1.0078125", "float32[1]"), 1.0078125);
}

TestOnInterpreter(gradient, a_rule_replaces_the_body) {
    const char *root = "def root(x):\n"
                       "    y = x\n"
                       "    while abs(y * y - x) > 1e-6 * x: y = (y + x / y) / 2\n"
                       "    return round(y)\n"
                       "@derivative(root)\n"
                       "def _(grad, x): return grad / (2 * root(x))";
    EXPECT_ELEMENTS(slopes(on, root, "float32[4, 16]"), 0.25, 0.125);
    const char *tuples = "def turn(pair, k): return pair[1], (k * pair[0], 7)\n"
                         "@derivative(turn)\n"
                         "def _(g, k, pair): return None, (10 * k * g[1][0], 100 * g[0])\n"
                         "def f(x):\n"
                         "    a, (b, c) = turn((x, 2 * x), 3)\n"
                         "    return a + b + c";
    EXPECT_ELEMENTS(slopes(on, tuples, "float32[1]"), 230);
}

TestOnInterpreter(gradient, what_has_no_derivative_is_pointed_at) {
    const pwj_status none = PWJ_ERROR_DERIVATIVE;
    EXPECT_NO_SLOPE("def f(x):\n while x < 9: x *= 2\n return x", none, "2:2: this loop has no");
    EXPECT_NO_SLOPE("def f(x):\n for i in range(257): x *= 2\n return x", none, "256 rounds");
    EXPECT_NO_SLOPE("x + bitcast(bitcast(x, int32) + 1, float32)", none, "1:5: 'bitcast' has no");
    EXPECT_NO_SLOPE("0.5 * (bitcast(x, int32) // 3)", none, "the bits of a float");
    EXPECT_NO_SLOPE("bitcast(float16(x), bfloat16)", none, "'bitcast' has no derivative");
    EXPECT_NO_SLOPE("airy_ai(floor(x) > 0) + airy_ai(x)", none, "1:25: 'airy_ai' has no");
    EXPECT_NO_SLOPE("igamma(x, 2.0)", none, "no derivative with respect to 'a'");
    EXPECT_NO_SLOPE("def f(x, y): return x\n@derivative(f)\ndef _(g, y): return g\nf(x, 1)", none,
                    "4:1: 'f' has no derivative with respect to 'x'");
    EXPECT_ELEMENTS(slopes(on, "x * (bitcast(x, int32) < 0) + floor(airy_ai(x))", "float32[-1, 1]"),
                    1, 0);
}

TestOnInterpreter(gradient, a_faulty_rule_is_refused) {
#define F "def f(x): return x\n"
    const pwj_status source = PWJ_ERROR_SOURCE;
    EXPECT_NO_SLOPE(F "@derivative(exp)\ndef _(g, x): return g", source, "no function 'exp'");
    EXPECT_NO_SLOPE(F "@derivative\ndef _(g, x): return g", source, "the name of one function");
    EXPECT_NO_SLOPE(F "@derivative(f)\ndef _(x): return 1", source, "as in (grad, x)");
    EXPECT_NO_SLOPE(F "@derivative(f)\ndef _(g, y): return g", source, "f(x) has no parameter 'y'");
    EXPECT_NO_SLOPE(F "@derivative(f)\n@promote\ndef _(g, x): return g", source, "no other");
    EXPECT_NO_SLOPE(F
                    "@derivative(f)\ndef _(g, x): return g\n@derivative(f)\ndef _(g, x): return g",
                    source, "has a derivative already");
    EXPECT_NO_SLOPE(F "@derivative(f)\ndef _(g, x): return g, g", PWJ_ERROR_TYPE,
                    "3:5: the derivative of 'f' must return a number or None for 'x'");
    EXPECT_NO_SLOPE("@composite\n" F, source, "decorators are");
#undef F
}

TestOnInterpreter(gradient, a_faulty_request_is_refused) {
    const pwj_status argument = PWJ_ERROR_ARGUMENT;
    pwj_kernel *kernel = make_kernel(on, "a * b");
    pwj_kernel *g;
    pwj_outputs outputs = {.size = sizeof outputs};
    EXPECT_FAILURE(pwj_kernel_gradient(NULL, INDICES(0), INDICES(0), &g), argument, "kernel");
    EXPECT_FAILURE(pwj_kernel_gradient(kernel, NULL, 0, INDICES(0), &g), argument, "one input");
    EXPECT_FAILURE(pwj_kernel_gradient(kernel, INDICES(2), INDICES(0), &g), argument, "no input 2");
    EXPECT_FAILURE(pwj_kernel_gradient(kernel, INDICES(0), INDICES(0, 0), &g), argument, "twice");
    const pwj_view x = test_operand("float32[1]");
    ASSERT_OK(pwj_kernel_gradient(kernel, INDICES(1), INDICES(1), &g));
    EXPECT_FAILURE(pwj_kernel_infer(g, VIEWS(x, x, x), &outputs), argument, "has 1 outputs");
    EXPECT_FAILURE(pwj_kernel_infer(g, VIEWS(x, test_operand("int8[1]"), x), &outputs),
                   PWJ_ERROR_TYPE, "'b' is int8");
    pwj_kernel_destroy(g);
    pwj_kernel_destroy(kernel);
}

TestOnInterpreter(gradient, equal_gradients_are_known_to_be) {
    pwj_kernel *kernel = make_kernel(on, "gelu(a + b) * c * index(0)");
    pwj_kernel *gradient;
    pwj_outputs outputs = {.size = sizeof outputs};
    ASSERT_OK(pwj_kernel_gradient(kernel, INDICES(2, 0, 1), INDICES(0), &gradient));
    const pwj_view x = test_operand("bfloat16[1]");
    ASSERT_OK(pwj_kernel_infer(gradient, VIEWS(x, x, x, x), &outputs));
    cr_expect_arr_eq(outputs.originals, ((uint8_t[]){0, 1, 1}), 3);
    cr_expect(outputs.positional);
    pwj_kernel_destroy(gradient);
    pwj_kernel_destroy(kernel);
}

TestOnCpu(gradient, it_is_cached_on_disk_apart_from_its_kernel) {
    const char *folder = test_temporary_folder();
    for (uint64_t run = 0; run < 2; run++) {
        reopen(on, (pwj_context_options){.cache_dir = folder});
        pwj_kernel *kernel = make_kernel(on, "a / b");
        const pwj_view x = test_operand("float32[2]");
        const pwj_view y = TENSOR(PWJ_FLOAT32, 1);
        for (size_t input = 0; input < 2; input++) {
            pwj_kernel *gradient;
            ASSERT_OK(pwj_kernel_gradient(kernel, &input, 1, INDICES(0), &gradient));
            ASSERT_OK(test_launch(on, gradient, VIEWS(x, x, x), VIEWS(y)));
            EXPECT_ELEMENTS(y, input ? -1 : 1);
            pwj_kernel_destroy(gradient);
        }
        cr_expect_eq(stats_of(on).disk_hits, 2 * run);
        pwj_kernel_destroy(kernel);
    }
}
