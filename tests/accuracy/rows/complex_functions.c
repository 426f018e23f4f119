#include "tests/accuracy/references/complex.h"

#define QUARTER_TURN 1.5707963267948966

/* Onto the unit circle, where a logarithm's real part cancels. */
static void onto_circle(double *arguments, pwj_dtype dtype, double random) {
    (void)dtype;
    arguments[0] = cos(4 * QUARTER_TURN * random);
    arguments[1] = sin(4 * QUARTER_TURN * random);
}

/* Annex G leaves signs open beside a NaN, and where an infinite part would be an angle. Those that
 * it does fix there are tested in tests/library/complex_test.c. */
static bool has_nan(const double *z) {
    return isnan(z[0]) || isnan(z[1]);
}

static bool has_no_angle(const double *z) {
    return has_nan(z) || isinf(z[1]);
}

static bool has_no_real_angle(const double *z) {
    return has_nan(z) || isinf(z[0]);
}

#define COMPLEX(function) #function, .general = complex_##function, .dtypes = COMPLEXES, .ulps = 4
#define UNARY(function) COMPLEX(function), .arguments = "x"
#define TURNS .domain = {{-12, 12, NEAR(87, -87, 708, -708), .period = QUARTER_TURN}}
#define PERIODIC TURNS, .any_sign = has_no_angle
#define REAL_PERIODIC TURNS, .any_sign = has_no_real_angle
#define WITH_CUTS .domain = {{-3, 3, NEAR(-1, 0, 1)}}, .any_sign = has_nan

static const accuracy_row rows[] = {
    {UNARY(sqrt), .any_sign = has_nan},
    {UNARY(rsqrt), .any_zero_sign = true},
    {COMPLEX(pow), .arguments = "xx", .normwise = true, .any_zero_sign = true, .slowness = 4,
     .domain = {{WITHIN(100), NEAR(-1, 0, 1)}, {WITHIN(12), NEAR(1, 2)}}, .steer = onto_circle,
     .note = "|y log x| up to 100"},
    {UNARY(exp), PERIODIC},
    {UNARY(exp2), .normwise = true, .domain = {{WITHIN(2000), NEAR(0, 127, 1023)}},
     .note = "parts up to 2000"},
    {UNARY(expm1), PERIODIC, .normwise = true, .any_zero_sign = true},
    {UNARY(log), WITH_CUTS, .steer = onto_circle, .normwise = true},
    {UNARY(log2), WITH_CUTS, .steer = onto_circle, .normwise = true},
    {UNARY(log10), WITH_CUTS, .steer = onto_circle, .normwise = true},
    {UNARY(log1p), WITH_CUTS, .normwise = true, .any_zero_sign = true},
    {COMPLEX(logaddexp), .arguments = "xx", .normwise = true, .floor = 1, .any_zero_sign = true,
     .slowness = 4, .domain = {{WITHIN(20)}, {WITHIN(20)}}, .note = "parts up to 20"},
    {UNARY(sigmoid), .normwise = true, .any_zero_sign = true,
     .domain = {{WITHIN(120), NEAR(0), .period = QUARTER_TURN}}, .note = "parts up to 120"},
    {UNARY(sin), REAL_PERIODIC},
    {UNARY(cos), REAL_PERIODIC},
    {UNARY(tan), REAL_PERIODIC},
    {UNARY(sinc), .normwise = true, .any_zero_sign = true,
     .domain = {{WITHIN(240), NEAR(0), .period = 1}}, .note = "parts up to 240"},
    {UNARY(sinh), PERIODIC},
    {UNARY(cosh), PERIODIC},
    {UNARY(tanh), PERIODIC},
    {UNARY(asin), WITH_CUTS},
    {UNARY(acos), WITH_CUTS},
    {UNARY(atan), WITH_CUTS, .steer = onto_circle},
    {UNARY(asinh), WITH_CUTS},
    {UNARY(acosh), WITH_CUTS},
    {UNARY(atanh), WITH_CUTS, .steer = onto_circle},
};
ACCURACY_FAMILY("Complex functions", rows)
