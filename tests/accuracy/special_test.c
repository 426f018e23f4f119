/* What the table's rows leave out of the activations and special functions: their parameters,
 * integer arguments, refusals, and arguments past the reach of the references. Inexact values are
 * mpmath's. */
#include "tests/support/support.h"

TestEachBackend(activations, take_their_parameters) {
    EXPECT_VALUES(on, "hardtanh(x, min_val=-0.5, max_val=2)", "float32[-1,1,3,nan]",
                  "float32[-0.5,1,2,nan]");
    EXPECT_VALUES(on, "leaky_relu(x, negative_slope=s)", "float16[-2,2] 0.25", "float16[-0.5,2]");
    EXPECT_VALUES(on, "hardshrink(x, lambd=0.3)", "float16[0.3,0.3003,-1]", "float16[0,0.3003,-1]");
    EXPECT_VALUES(on, "softshrink(x, lambd=2)", "float32[-3,-2,1,5]", "float32[-1,0,0,3]");
    EXPECT_VALUES(on, "threshold(x, 0.5, value=-7)", "float32[0.5,1,nan]", "float32[-7,1,nan]");
    EXPECT_CLOSE(on, "elu(x, alpha=3)", "float64[-1,2]", "float64[-1.896361676485673,2]", 2);
    EXPECT_CLOSE(on, "celu(x), celu(x, 2)", "float32[-inf,2]", "float32[-1,2] float32[-2,2]", 0);
    EXPECT_CLOSE(on, "softplus(x, beta=2, threshold=3)", "float64[1,2]",
                 "float64[1.0634640055214862,2]", 2);
    EXPECT_CLOSE(on, "logit(x, eps=0.25)", "float64[-1,0.5,2,nan]",
                 "float64[-1.0986122886681097,0,1.0986122886681097,nan]", 2);
    EXPECT_VALUES(on, "gelu(x, approximate='tanh') == gelu_tanh(x), gelu(x) == gelu_tanh(x)",
                  "float32[-2,1]", "bool[1,1] bool[0,0]");
}

TestOnInterpreter(activations, keep_integers_where_pytorch_does) {
    EXPECT_VALUES(on, "hardtanh(x, -1.5, 300.0)", "int8[-5,127]", "int8[-1,127]");
    EXPECT_VALUES(on, "hardtanh(x, 0, 9007199254740993)", "int64[9007199254740994]",
                  "int64[9007199254740993]");
    EXPECT_VALUES(on, "threshold(x, 1.5, 7.5)", "int32[1,2]", "int32[7,2]");
    EXPECT_VALUES(on, "sigmoid(x), erf(x), i0(x)", "bool[0]", "float32[0.5] float32[0] float32[1]");
    EXPECT_VALUES(on, "xlogy(x, y), legendre_polynomial_p(y, x)", "int64[0] int64[0]",
                  "float32[0] float32[1]");
}

TestOnInterpreter(activations, refuse_senseless_arguments) {
    EXPECT_REFUSAL(on, "gelu(x, approximate='fast')", "float32[1]", PWJ_ERROR_TYPE,
                   "'none' or 'tanh'");
    EXPECT_REFUSAL(on, "hardtanh(x, 2, 1)", "float32[1]", PWJ_ERROR_TYPE, "min_val");
    EXPECT_REFUSAL(on, "softshrink(x, -1)", "float32[1]", PWJ_ERROR_TYPE, "negative");
    EXPECT_REFUSAL(on, "celu(x, 0)", "float32[1]", PWJ_ERROR_TYPE, "alpha");
    EXPECT_REFUSAL(on, "relu(x)", "complex64[1]", PWJ_ERROR_TYPE, "complex64");
    EXPECT_REFUSAL(on, "polygamma(-1, x)", "float32[1]", PWJ_ERROR_TYPE, "from 0 to 170");
    EXPECT_REFUSAL(on, "polygamma(1.5, x)", "float32[1]", PWJ_ERROR_TYPE, "integer");
}

TestEachBackend(special, are_exact_at_their_landmarks) {
    EXPECT_VALUES(on, "erf(x), erfc(x), ndtr(x), sigmoid(x)", "float32[-inf,0,inf]",
                  "float32[-1,0,1] float32[2,1,0] float32[0,0.5,1] float32[0,0.5,1]");
    EXPECT_VALUES(on, "erf(x), erfc(x), ndtr(x), sigmoid(x)", "float64[-inf,0,inf]",
                  "float64[-1,0,1] float64[2,1,0] float64[0,0.5,1] float64[0,0.5,1]");
    EXPECT_VALUES(on, "hardsigmoid(x), hardswish(x)", "float32[0,3,7]",
                  "float32[0.5,1,1] float32[0,3,7]");
    EXPECT_VALUES(on, "gelu(x), gelu_tanh(x), silu(x), mish(x)", "float32[50,inf]",
                  "float32[50,inf] float32[50,inf] float32[50,inf] float32[50,inf]");
    EXPECT_VALUES(on, "i0(x), i0e(x), bessel_j0(x), erfcx(x)", "float32[0]",
                  "float32[1] float32[1] float32[1] float32[1]");
}

TestEachBackend(special, zeta_takes_a_large_exponent_at_a_negative_q) {
    EXPECT_CLOSE(on, "zeta(200, q)", "float64[-0.4990000000000001]",
                 "float64[3.4758234039806085e+60]", 2);
    EXPECT_CLOSE(on, "zeta(201, q)", "float32[-0.45,-0.55,-0.5]",
                 "float32[-inf,inf,4.033266598795833e-36]", 2);
}

TestEachBackend(special, zeta_overflows_where_q_plus_one_rounds_to_one) {
    EXPECT_VALUES(on, "zeta(s, q)", "float64[1e103] float64[5e-17]", "float64[inf]");
}

TestEachBackend(special, zeta_lets_its_first_term_outweigh_a_long_tail) {
    EXPECT_CLOSE(on, "zeta(s, q)", "float64[1.0000000000000002] float64[1e-148]",
                 "float64[1.00000000000007573e+148]", 1);
}

TestEachBackend(special, an_incomplete_gamma_survives_a_gap_whose_low_word_overflows) {
    EXPECT_VALUES(on, "igamma(a, x), igammac(a, x)",
                  "float32[0x1.fffffep127] float32[0x1.69e20ep126]", "float32[0] float32[1]");
}

TestEachBackend(special, polygamma_survives_cancellation_at_negative_halves) {
    EXPECT_CLOSE(on, "polygamma(2, x)", "float32[-1.5,-1.5009765625]",
                 "float32[-0.236204051642,-0.426240061688]", 1);
}

TestEachBackend(special, polygamma_takes_any_order) {
    EXPECT_CLOSE(
        on, "polygamma(n, x)", "int32[100,170,40,-1,171] float64[30,100,1e7,1,1]",
        "float64[-626546063.66861324,-8.8841193781856054e-36,-2.0397922876989483e-234,nan,nan]",
        16);
    EXPECT_CLOSE(on, "polygamma(20, x)", "float32[100]", "float32[-1.3423500975739655e-23]", 8);
    EXPECT_CLOSE(on, "polygamma(1, x)", "float32[1,-2,inf]", "float32[1.6449340668482264,inf,0]",
                 2);
}

TestEachBackend(special, polynomials_take_any_degree) {
    EXPECT_VALUES(on, "chebyshev_polynomial_u(x, n)",
                  "float32[2,2,2,nan,-1,-2,2,2,2] float32[-1,-0.5,2.9,0,1000001,1001,3e9,inf,nan]",
                  "float32[0,1,15,1,-1000002,-inf,nan,nan,nan]");
    EXPECT_CLOSE(on, "chebyshev_polynomial_t(0.3, n)", "float64[1e6,2147483648]",
                 "float64[-0.54644875370923609,0.99967227503284831]", 1);
    EXPECT_CLOSE(on, "legendre_polynomial_p(x, n)",
                 "float32[0.25,-2,0.25] float32[5000,1001,65537]",
                 "float32[0.0094159102814764309,-inf,nan]", 1);
}
