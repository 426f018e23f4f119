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

static const accuracy_row rows[] = {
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
    {"igamma", .binary = igamma_reference, .binary_screen = igamma_screen, .ulps = 16, INCOMPLETE},
    {"igammac", .binary = igammac_reference, .binary_screen = igammac_screen, .ulps = 16,
     INCOMPLETE},
};
ACCURACY_FAMILY("Gamma and zeta functions", rows)
