/* The activations, each against its definition. Points to approach are their corners, and where
 * their tails turn subnormal and vanish. */
#include "tests/accuracy/references/complex.h"
#include "tests/accuracy/references/special.h"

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

static double quick_elu(double x) {
    return x > 0 ? x : expm1(x);
}

static double quick_selu(double x) {
    return (double)(x > 0 ? SELU_SCALE : SELU_SCALE * SELU_ALPHA) * quick_elu(x);
}

static double quick_sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double quick_silu(double x) {
    return x * quick_sigmoid(x);
}

static double quick_softplus(double x) {
    return x > 20 ? x : log1p(exp(x));
}

static double quick_log_sigmoid(double x) {
    return -quick_softplus(-x);
}

static double quick_mish(double x) {
    return x * tanh(quick_softplus(x));
}

static double quick_logit(double x) {
    return log(x / (1 - x));
}

static double quick_gelu(double x) {
    return x * erfc(-x * M_SQRT1_2) / 2;
}

static double quick_gelu_tanh(double x) {
    return x * quick_sigmoid(sqrt(8 / M_PI) * (x + (0.044715 * x * x * x)));
}

#define COMPLEX(limit)                                                              \
    .arguments = "x", .dtypes = COMPLEXES, .normwise = true, .any_zero_sign = true, \
    .domain = {{WITHIN(limit), NEAR(0)}}, .note = "parts up to " #limit
#define LOGISTIC -12, 12, NEAR(40, -87, -104, -708, -745)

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
    {"softsign", .general = complex_softsign, .ulps = 4, COMPLEX(1000)},
    {"elu", .unary = elu, .libm = quick_elu, .ulps = 2},
    {"selu", .unary = selu, .libm = quick_selu, .ulps = 4},
    {"celu", .binary = celu, .ulps = 4, .domain = {{0}, {0.01, 100, .confined = true}},
     .note = "alpha from 0.01 to 100"},
    {"sigmoid", .unary = sigmoid, .libm = quick_sigmoid, .ulps = 4, .domain = {{LOGISTIC}},
     .fast_ulps = 24},
    {"silu", .unary = silu, .libm = quick_silu, .ulps = 4, .domain = {{LOGISTIC}}, .fast_ulps = 24},
    {"silu", .general = complex_silu, .ulps = 6, COMPLEX(80)},
    {"mish", .unary = mish, .libm = quick_mish, .ulps = 4, .domain = {{LOGISTIC}}, .fast_ulps = 24},
    {"softplus", .unary = softplus, .libm = quick_softplus, .ulps = 4, .domain = {{LOGISTIC}},
     .fast_ulps = 24},
    {"softplus", .call = "softplus(x, y, threshold=inf)", .binary = softplus_with_beta, .ulps = 4,
     .domain = {{-800, 800, NEAR(0, 1, -1, -10), .confined = true}, {0.25, 4, .confined = true}},
     .note = "beta from 0.25 to 4"},
    {"log_sigmoid", .unary = log_sigmoid, .libm = quick_log_sigmoid, .ulps = 4,
     .domain = {{-12, 12, NEAR(87, 104, 708, 745)}}, .fast_ulps = 24},
    {"logit", .unary = logit, .libm = quick_logit, .ulps = 4, .domain = {{0, 1, NEAR(0.5, 1)}}},
    {"gelu", .unary = gelu, .libm = quick_gelu, .ulps = 4, .slowness = 4,
     .domain = {{-6, 6, NEAR(-13, -14.4, -37.5, -38.6)}}, .fast_ulps = 16, .fast_floor = 1},
    {"gelu_tanh", .unary = gelu_tanh, .libm = quick_gelu_tanh, .ulps = 4,
     .domain = {{-6, 6, NEAR(9, -10, -10.8, -21.1, -21.6)}}, .fast_ulps = 4, .fast_floor = 1},
};
ACCURACY_FAMILY("Activations", rows)
