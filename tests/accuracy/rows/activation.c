/* The activations, each against its definition. Points to approach are their corners, and where
 * their tails turn subnormal and vanish. */
#include "tests/accuracy/references/complex.h"
#include "tests/accuracy/references/special.h"
#include "tests/accuracy/screens/screens.h"

#define REFERENCE(name) static int name(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t rounding)

static int held_between(mpfr_ptr y, mpfr_srcptr x, double low, double high) {
    if (mpfr_cmp_d(x, low) < 0)
        return mpfr_set_d(y, low, MPFR_RNDN);
    return mpfr_cmp_d(x, high) > 0 ? mpfr_set_d(y, high, MPFR_RNDN) : mpfr_set(y, x, MPFR_RNDN);
}

REFERENCE(relu) {
    return mpfr_sgn(x) < 0 ? mpfr_set_ui(y, 0, rounding) : mpfr_set(y, x, rounding);
}

REFERENCE(relu6) {
    (void)rounding;
    return held_between(y, x, 0, 6);
}

REFERENCE(hardtanh) {
    (void)rounding;
    return held_between(y, x, -1, 1);
}

static int prelu(mpfr_ptr y, mpfr_srcptr x, mpfr_srcptr weight, mpfr_rnd_t rounding) {
    return mpfr_sgn(x) > 0 ? mpfr_set(y, x, rounding) : mpfr_mul(y, x, weight, rounding);
}

REFERENCE(leaky_relu) {
    return mpfr_div_ui(y, x, mpfr_sgn(x) > 0 ? 1 : 100, rounding);
}

REFERENCE(hardsigmoid) {
    mpfr_add_ui(y, x, 3, rounding);
    relu6(y, y, rounding);
    return mpfr_div_ui(y, y, 6, rounding);
}

static bool is_shrunk(mpfr_srcptr x) {
    return fabs(mpfr_get_d(x, MPFR_RNDN)) <= 0.5;
}

REFERENCE(hardshrink) {
    return is_shrunk(x) ? mpfr_set_ui(y, 0, rounding) : mpfr_set(y, x, rounding);
}

REFERENCE(softshrink) {
    return is_shrunk(x) ? mpfr_set_ui(y, 0, rounding)
                        : mpfr_sub_d(y, x, 0.5 * mpfr_sgn(x), rounding);
}

static int threshold(mpfr_ptr y, mpfr_srcptr x, mpfr_srcptr limit, mpfr_srcptr value,
                     mpfr_rnd_t rounding) {
    return mpfr_set(y, mpfr_lessequal_p(x, limit) ? value : x, rounding);
}

REFERENCE(softsign) {
    mpfr_abs(y, x, rounding);
    mpfr_add_ui(y, y, 1, rounding);
    return mpfr_div(y, x, y, rounding);
}

REFERENCE(elu) {
    return mpfr_sgn(x) > 0 ? mpfr_set(y, x, rounding) : mpfr_expm1(y, x, rounding);
}

#define SELU_SCALE 1.0507009873554804934193349852946L
#define SELU_ALPHA 1.6732632423543772848170429916717L

REFERENCE(selu) {
    WORKING(factor);
    mpfr_set_ld(factor, mpfr_sgn(x) > 0 ? SELU_SCALE : SELU_SCALE * SELU_ALPHA, rounding);
    elu(y, x, rounding);
    return mpfr_mul(y, y, factor, rounding);
}

static int celu(mpfr_ptr y, mpfr_srcptr x, mpfr_srcptr alpha, mpfr_rnd_t rounding) {
    mpfr_div(y, x, alpha, rounding);
    elu(y, y, rounding);
    return mpfr_mul(y, y, alpha, rounding);
}

REFERENCE(sigmoid) {
    mpfr_neg(y, x, rounding);
    mpfr_exp(y, y, rounding);
    mpfr_add_ui(y, y, 1, rounding);
    return mpfr_ui_div(y, 1, y, rounding);
}

/* log(1 + exp(x)), with no threshold. */
REFERENCE(smooth_ramp) {
    if (mpfr_cmp_ui(x, 1000) > 0)
        return mpfr_set(y, x, rounding);
    mpfr_exp(y, x, rounding);
    return mpfr_log1p(y, y, rounding);
}

static int softplus_with_beta(mpfr_ptr y, mpfr_srcptr x, mpfr_srcptr beta, mpfr_rnd_t rounding) {
    WORKING(z);
    mpfr_mul(z, x, beta, rounding);
    smooth_ramp(y, z, rounding);
    return mpfr_div(y, y, beta, rounding);
}

REFERENCE(softplus) {
    return mpfr_cmp_ui(x, 20) > 0 ? mpfr_set(y, x, rounding) : smooth_ramp(y, x, rounding);
}

REFERENCE(log_sigmoid) {
    mpfr_neg(y, x, rounding);
    smooth_ramp(y, y, rounding);
    return mpfr_neg(y, y, rounding);
}

REFERENCE(logit) {
    WORKING(odds);
    mpfr_ui_sub(odds, 1, x, rounding);
    mpfr_div(odds, x, odds, rounding);
    return mpfr_log(y, odds, rounding);
}

REFERENCE(mish_gate) {
    smooth_ramp(y, x, rounding);
    return mpfr_tanh(y, y, rounding);
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel. */
REFERENCE(gelu_tanh_gate) {
    WORKING(u);
    WORKING(t);
    mpfr_pow_ui(u, x, 3, rounding);
    mpfr_mul_ui(u, u, 44715, rounding);
    mpfr_div_ui(u, u, 1000000, rounding);
    mpfr_add(u, u, x, rounding);
    mpfr_const_pi(t, rounding);
    mpfr_ui_div(t, 8, t, rounding);
    mpfr_sqrt(t, t, rounding);
    mpfr_mul(u, u, t, rounding);
    return sigmoid(y, u, rounding);
}

#define GATED(name, gate)                   \
    REFERENCE(name) {                       \
        gate(y, x, rounding);               \
        return mpfr_mul(y, y, x, rounding); \
    }

GATED(hardswish, hardsigmoid)
GATED(silu, sigmoid)
GATED(mish, mish_gate)
GATED(gelu, ndtr_reference)
GATED(gelu_tanh, gelu_tanh_gate)

static GENERAL_REFERENCE(complex_softsign) {
    WORKING(divisor);
    mpfr_hypot(divisor, in[0], in[1], MPFR_RNDN);
    mpfr_add_ui(divisor, divisor, 1, MPFR_RNDN);
    for (int i = 0; i < 2; i++)
        mpfr_div(out[i], in[i], divisor, MPFR_RNDN);
}

static GENERAL_REFERENCE(complex_silu) {
    WORKING(real_part);
    complex_sigmoid(out, in, dtype);
    mpfr_fmms(real_part, in[0], out[0], in[1], out[1], MPFR_RNDN);
    mpfr_fmma(out[1], in[0], out[1], in[1], out[0], MPFR_RNDN);
    mpfr_set(out[0], real_part, MPFR_RNDN);
}

static long double elu_screen(long double x) {
    return x > 0 ? x : expm1l(x);
}

static long double selu_screen(long double x) {
    return (x > 0 ? SELU_SCALE : SELU_SCALE * SELU_ALPHA) * elu_screen(x);
}

static long double sigmoid_screen(long double x) {
    return 1 / (1 + expl(-x));
}

static long double silu_screen(long double x) {
    return x * sigmoid_screen(x);
}

static long double softplus_screen(long double x) {
    return x > 20 ? x : log1pl(expl(x));
}

static long double log_sigmoid_screen(long double x) {
    return x < 0 ? x - log1pl(expl(x)) : -log1pl(expl(-x));
}

static long double mish_screen(long double x) {
    return x * tanhl(softplus_screen(x));
}

static long double logit_screen(long double x) {
    return x < 0.25L ? logl(x / (1 - x)) : log1pl((2 * x - 1) / (1 - x));
}

static long double gelu_screen(long double x) {
    return x * ndtr_screen(x);
}

static long double gelu_tanh_screen(long double x) {
    return x * sigmoid_screen(sqrtl(8 / LONG_PI) * (x + (0.044715L * x * x * x)));
}

#define COMPLEX                                                                     \
    .arguments = "x", .dtypes = COMPLEXES, .normwise = true, .any_zero_sign = true, \
    .domain = {{FINITE(12), NEAR(0, -60, -104, -170, -745, -1400), .period = M_PI_2}}
#define LOGISTIC -12, 12, NEAR(40, 60, -60, -87, -104, -708, -745)

static const accuracy_row rows[] = {
    {"relu", .unary = relu, .dtypes = INTEGERS | FLOATS},
    {"relu6", .unary = relu6, .dtypes = INTEGERS | FLOATS, .domain = {{-2, 8, NEAR(6)}}},
    {"hardtanh", .unary = hardtanh, .dtypes = INTEGERS | FLOATS, .domain = {{NEAR(-1, 1)}}},
    {"leaky_relu", .unary = leaky_relu, .ulps = 1},
    {"prelu", .binary = prelu},
    {"hardsigmoid", .unary = hardsigmoid, .ulps = 2, .domain = {{NEAR(-3, 3)}}},
    {"hardswish", .unary = hardswish, .ulps = 3, .domain = {{NEAR(-3, 3)}}},
    {"hardshrink", .unary = hardshrink, .domain = {{NEAR(-0.5, 0.5)}}},
    {"softshrink", .unary = softshrink, .domain = {{NEAR(-0.5, 0.5)}}},
    {"threshold", .ternary = threshold, .dtypes = INTEGERS | FLOATS},
    {"softsign", .unary = softsign, .ulps = 2},
    {"softsign", .general = complex_softsign, .ulps = 4, COMPLEX},
    {"elu", .unary = elu, .screen = elu_screen, .ulps = 2},
    {"selu", .unary = selu, .screen = selu_screen, .ulps = 4},
    {"celu", .binary = celu, .ulps = 4, .domain = {{0}, {0.01, 100, .confined = true}},
     .note = "alpha from 0.01 to 100"},
    {"sigmoid", .unary = sigmoid, .screen = sigmoid_screen, .ulps = 4, .domain = {{LOGISTIC}},
     .fast_ulps = 24},
    {"silu", .unary = silu, .screen = silu_screen, .ulps = 4, .domain = {{LOGISTIC}},
     .fast_ulps = 24},
    {"silu", .general = complex_silu, .ulps = 4, COMPLEX},
    {"mish", .unary = mish, .screen = mish_screen, .ulps = 4, .domain = {{LOGISTIC}},
     .fast_ulps = 24},
    {"softplus", .unary = softplus, .screen = softplus_screen, .ulps = 4, .domain = {{LOGISTIC}},
     .fast_ulps = 24},
    {"softplus", .call = "softplus(x, y, threshold=inf)", .binary = softplus_with_beta, .ulps = 4,
     .domain = {{-800, 800, NEAR(0, 1, -1, -10), .confined = true}, {0.25, 4, .confined = true}},
     .note = "beta from 0.25 to 4"},
    {"log_sigmoid", .unary = log_sigmoid, .screen = log_sigmoid_screen, .ulps = 4,
     .domain = {{-12, 12, NEAR(87, 104, 708, 745)}}, .fast_ulps = 24},
    {"logit", .unary = logit, .screen = logit_screen, .ulps = 4, .domain = {{0, 1, NEAR(0.5, 1)}}},
    {"gelu", .unary = gelu, .screen = gelu_screen, .ulps = 4,
     .domain = {{-6, 6, NEAR(-13, -14.4, -37.5, -38.6)}}, .fast_ulps = 16, .fast_floor = 1},
    {"gelu_tanh", .unary = gelu_tanh, .screen = gelu_tanh_screen, .coarse_screen = true, .ulps = 4,
     .domain = {{-6, 6, NEAR(8.5, -8.5, -12, -24, -10.8, -21.1, -21.6)}}, .fast_ulps = 4,
     .fast_floor = 1},
};
ACCURACY_FAMILY("Activations", rows)
