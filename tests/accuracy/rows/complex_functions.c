#include "tests/accuracy/references/complex.h"

#include <complex.h>

#define QUARTER_TURN 1.5707963267948966

/* Onto the unit circle, where a logarithm's real part cancels. */
static void onto_circle(double *arguments, pwj_dtype dtype, double random) {
    (void)dtype;
    arguments[0] = cos(4 * QUARTER_TURN * random);
    arguments[1] = sin(4 * QUARTER_TURN * random);
}

/* Spreads the real part of y log x over every size that leaves the result in range and some that do
 * not, and its angle over every size at which a rounded y still can. Past that, only a real x with
 * an imaginary y, or the reverse on the unit circle, has a result in range. */
static void steer_power(double *x, pwj_dtype dtype, double random) {
    const pwj_dtype part = pwj_dtypes[dtype].part;
    const double choice = fmod(1e6 * random, 1), size = fmod(1e2 * random, 1);
    const double range = ldexp(1, pwj_dtypes[part].exponent_bits - 1);
    if (choice < 0.03) {
        const double huge = copysign(exp2(range * size), x[2]), small = cos(1e4 * random);
        const bool is_real = choice < 0.02;
        x[0] = is_real ? fabs(x[0]) : x[0] / huge;
        x[1] = is_real ? 0 : copysign(1, x[1]);
        x[2] = is_real ? small : huge;
        x[3] = is_real ? huge : small;
        return;
    }
    if (random < 0.25)
        onto_circle(x, dtype, 4 * random);
    const int digits = choice < 0.5 ? 14 : pwj_dtypes[part].digits + 10;
    const long double complex product =
        of_parts(0.75 * range * cos(1e4 * random), exp2(digits * size));
    const long double complex y = product / clogl(of_parts(x[0], x[1]));
    x[2] = (double)creall(y);
    x[3] = (double)cimagl(y);
}

/* So that the sum is near 1 or near 0, at every distance down to the nearest floats. */
static void steer_sum(double *x, pwj_dtype dtype, double random) {
    const int digits = pwj_dtypes[pwj_dtypes[dtype].part].digits;
    const double miss = exp2(-fmod(1e4 * random, digits + 8));
    const long double complex other = clogl((random < 0.7) - cexpl(of_parts(x[0], x[1])));
    x[2] = (double)creall(other) + (random < 0.85 ? miss : 0);
    x[3] = (double)cimagl(other) + (4 * QUARTER_TURN * (fmod(1e2 * random, 1) < 0.25) * rint(x[3]));
}

/* Annex G leaves signs open beside a NaN, and where an infinite part would be an angle. Those that
 * it does fix there are tested in tests/ir/library/complex_test.c. */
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
     .domain = {{FINITE(100), NEAR(-1, 0, 1)}, {FINITE(12), NEAR(1, 2)}}, .steer = steer_power},
    {UNARY(exp), PERIODIC},
    {UNARY(exp2), .any_sign = has_no_angle,
     .domain = {{-12, 12, NEAR(127, -126, 1023, -1022), .period = QUARTER_TURN / M_LN2}}},
    {UNARY(expm1), PERIODIC, .normwise = true, .any_zero_sign = true},
    {UNARY(log), WITH_CUTS, .steer = onto_circle, .normwise = true},
    {UNARY(log2), WITH_CUTS, .steer = onto_circle, .normwise = true},
    {UNARY(log10), WITH_CUTS, .steer = onto_circle, .normwise = true},
    {UNARY(log1p), WITH_CUTS, .normwise = true, .any_zero_sign = true},
    {COMPLEX(logaddexp), .arguments = "xx", .normwise = true, .any_zero_sign = true, .slowness = 4,
     .domain = {{FINITE(4), NEAR(0x1p24, 0x1p53)}, {FINITE(4)}}, .steer = steer_sum},
    {UNARY(sigmoid), .normwise = true, .any_zero_sign = true,
     .domain = {{FINITE(12), NEAR(0, -87, -104, -708, -745), .period = QUARTER_TURN}}},
    {UNARY(sin), REAL_PERIODIC},
    {UNARY(cos), REAL_PERIODIC},
    {UNARY(tan), REAL_PERIODIC},
    {UNARY(sinc), .normwise = true, .any_zero_sign = true,
     .domain = {{FINITE(12), NEAR(0, 28, 56, 226, 452), .period = 0.5}}},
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
