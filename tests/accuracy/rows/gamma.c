/* The gamma function's relatives. Left of 0, each is a difference of terms that cancel at its
 * zeros, and errors there are measured against those terms. */
#include "tests/accuracy/references/special.h"
#include "tests/accuracy/screens/screens.h"

static double one_if_negative(const double *x) {
    return x[0] < 0 ? 1 : 0;
}

/* The term nearest to the pole. */
static double largest_term(double s, double q) {
    return q < 0 ? pow(fabs(q - rint(q)), -s) : 0;
}

static double zeta_scale(const double *x) {
    return largest_term(x[0], x[1]);
}

static double polygamma_scale(const double *x) {
    return x[0] == 0 ? one_if_negative(x + 1) : tgamma(x[0] + 1) * largest_term(x[0] + 1, x[1]);
}

static int trigamma(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    WORKING(order);
    mpfr_set_ui(order, 1, rounding);
    return polygamma_reference(result, order, x, rounding);
}

static long double trigamma_screen(long double x) {
    return zeta_screen(2, x);
}

/* Only a whole exponent has a value at a negative q. */
static void make_exponent_whole(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    if (x[1] < 0)
        x[0] = 2 + floor(random * 12);
}

/* Puts x within a dozen standard deviations of a, or within a factor of 3. */
static void approach_the_mean(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    x[0] = fabs(x[0]);
    x[1] = random < 0.5 ? x[0] * 6 * random : fabs(x[0] + (sqrt(x[0]) * 48 * (random - 0.75)));
}

#define INCOMPLETE \
    .steer = approach_the_mean, .domain = {{0, 40, NEAR(0.5, 1, 8, 16, 1000)}, {0, 100, NEAR(1)}}

static int riemann_zeta(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    const double s = mpfr_get_d(x, rounding);
    if (s < -400 && isfinite(s)) { /* MPFR would take long to overflow */
        const double turn = fmod(-s, 4);
        return mpfr_set_d(result, turn == 0 || turn == 2 ? 0 : copysign(INFINITY, turn - 2),
                          rounding);
    }
    return mpfr_zeta(result, x, rounding);
}

static void make_whole(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    x[0] = floor(400 * random * random);
    x[1] = rint(fmod(x[1], 1) * x[0] * 1.1);
}

/* Puts x within 40 standard deviations of the mean, mostly within a few. */
static void approach_the_beta_mean(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    const double a = x[0] = fabs(x[0]);
    const double b = x[1] = fabs(x[1]);
    const double deviation =
        sqrt((a + 1) / (a + b + 2)) * sqrt((b + 1) / (a + b + 2)) / sqrt(a + b + 2);
    const double point = (a / (a + b)) + (deviation * 40 * pow((2 * random) - 1, 3));
    x[2] = point > 0 && point < 1 ? point : random;
}

static void make_probability(double *x, pwj_dtype dtype, double random) {
    (void)dtype;
    x[0] = fabs(x[0]);
    x[1] = fabs(x[1]) < 1 ? fabs(x[1]) : random < 0.5 ? 1 / fabs(x[1]) : 1 - (1 / fabs(x[1]));
}

#define FEWER .most_samples = 100000
#define BETA_SEAMS {-12, 30, NEAR(0.5, 1, 2, 8), .period = 1}

static const accuracy_row rows[] = {
    {"gamma", .unary = mpfr_gamma, .screen = tgammal, .ulps = 2,
     .domain = {{-40, 40, NEAR(-0.5, 0.5, 8, 35.04, 171.62, -171, -178), .period = 1}}},
    {"lgamma", .unary = lgamma_reference, .screen = lgammal, .ulps = 1, .scale = one_if_negative,
     .domain = {{-10, 12, NEAR(-0.5, 0.5, 1, 1.5, 2, 2.5, 8, -2.457, -2.7477), .period = 1}},
     .note = "below 0, in units of at least 1"},
    {"digamma", .unary = digamma_reference, .screen = digamma_screen, .ulps = 4,
     .scale = one_if_negative,
     .domain = {{-10, 12, NEAR(1, 1.4616321449683623, 2, 4, 8), .period = 1}},
     .note = "below 0, in units of at least 1"},
    {"polygamma", .binary = polygamma_reference, .binary_screen = polygamma_screen,
     .arguments = "ix", .ulps = 4, .scale = polygamma_scale,
     .domain = {{0, 12, .confined = true}, {-6, 20, .period = 1}},
     .note = "n up to 12; below 0, in units of the largest term"},
    {"polygamma", .call = "polygamma(1, x)", .unary = trigamma, .screen = trigamma_screen,
     .ulps = 1, .domain = {{-6, 20, .period = 1}}},
    {"zeta", .binary = zeta_reference, .binary_screen = zeta_screen, .ulps = 1, .scale = zeta_scale,
     .steer = make_exponent_whole, .domain = {{1, 20, NEAR(1)}, {-6, 20, .period = 1}},
     .note = "for q below 0, in units of the largest term"},
    {"zeta", .call = "scipy.special.zeta(x)", .unary = riemann_zeta, .ulps = 4,
     .any_zero_sign = true, .slowness = 30, FEWER,
     .domain = {{-40, 12, NEAR(-1, 0, 1, -65, -260), .period = 2}}},
    {"igamma", .binary = igamma_reference, .binary_screen = igamma_screen, .ulps = 16, INCOMPLETE},
    {"igammac", .binary = igammac_reference, .binary_screen = igammac_screen, .ulps = 16,
     INCOMPLETE},
    {"gammaincinv", .binary = gammaincinv_reference, .ulps = 16, .slowness = 30,
     .most_samples = 30000, .steer = make_probability,
     .domain = {{0, 20, NEAR(0, 0.5, 1, 16)}, {0, 1, NEAR(0, 0.5, 1)}}},
    {"beta", .binary = beta_reference, .ulps = 2, .slowness = 8, FEWER,
     .domain = {BETA_SEAMS, BETA_SEAMS}},
    {"betaln", .binary = betaln_reference, .ulps = 2, .floor = 1, .any_zero_sign = true,
     .slowness = 8, FEWER, .domain = {BETA_SEAMS, BETA_SEAMS}},
    {"binom", .binary = binom_reference, .ulps = 2, .slowness = 8, FEWER, .any_zero_sign = true,
     .steer = make_whole, .domain = {BETA_SEAMS, BETA_SEAMS}},
    {"betainc", .ternary = betainc_reference, .ulps = 16, .slowness = 10, FEWER,
     .steer = approach_the_beta_mean,
     .domain = {{0, 200, NEAR(0, 1, 8, 100)},
                {0, 200, NEAR(0, 1, 8, 100)},
                {0, 1, NEAR(0, 0.5, 1)}}},
};
ACCURACY_FAMILY("Gamma, beta and zeta functions", rows)
