/* The elementary functions of real arguments. Points to approach are the functions' own zeros and
 * poles, the ends of their ranges in both dtypes, and the seams of their algorithms. */
#include "tests/accuracy/screens/screens.h"
#include "tests/accuracy/table.h"

/* Unlike mpfr_rec_sqrt, this keeps the sign of -0. */
static int rsqrt_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_sqrt(result, x, rounding);
    return mpfr_ui_div(result, 1, result, rounding);
}

static long double rsqrt_screen(long double x) {
    return 1 / sqrtl(x);
}

static int sinc_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_zero_p(x))
        return mpfr_set_ui(result, 1, rounding);
    mpfr_t angle;
    mpfr_init2(angle, mpfr_get_prec(result));
    mpfr_const_pi(angle, rounding);
    mpfr_mul(angle, angle, x, rounding);
    mpfr_sinpi(result, x, rounding);
    mpfr_div(result, result, angle, rounding);
    mpfr_clear(angle);
    return 0;
}

static long double sinc_screen(long double x) {
    if (isfinite(x) && x == rintl(x))
        return x == 0;
    const long double whole = rintl(x);
    return (fmodl(whole, 2) == 0 ? 1 : -1) * sinl(LONG_PI * (x - whole)) / (LONG_PI * x);
}

static int deg2rad_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_const_pi(result, rounding);
    mpfr_div_ui(result, result, 180, rounding);
    return mpfr_mul(result, result, x, rounding);
}

static long double deg2rad_screen(long double x) {
    return x * LONG_PI / 180;
}

static int rad2deg_reference(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    mpfr_const_pi(result, rounding);
    mpfr_ui_div(result, 180, result, rounding);
    return mpfr_mul(result, result, x, rounding);
}

static long double rad2deg_screen(long double x) {
    return x * 180 / LONG_PI;
}

static void log_of_sum(mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr y, bool binary) {
    if (mpfr_nan_p(x) || mpfr_nan_p(y)) {
        mpfr_set_nan(result);
        return;
    }
    mpfr_srcptr larger = mpfr_greater_p(x, y) ? x : y;
    mpfr_t excess;
    /* No two floats are expected to cancel much more than twice their digits. */
    const double top = mpfr_get_d(larger, MPFR_RNDN);
    mpfr_init2(excess,
               top < 0 && top > -2 ? 3 * mpfr_get_prec(result) : mpfr_get_prec(result) + 16);
    mpfr_sub(excess, larger == x ? y : x, larger, MPFR_RNDN);
    (binary ? mpfr_exp2 : mpfr_exp)(excess, excess, MPFR_RNDN);
    (binary ? mpfr_log2p1 : mpfr_log1p)(excess, excess, MPFR_RNDN);
    if (mpfr_inf_p(larger))
        mpfr_set_zero(excess, 1);
    mpfr_add(result, larger, excess, MPFR_RNDN);
    mpfr_clear(excess);
}

static void logaddexp_reference(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype) {
    (void)dtype;
    log_of_sum(results[0], arguments[0], arguments[1], false);
}

static void logaddexp2_reference(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype) {
    (void)dtype;
    log_of_sum(results[0], arguments[0], arguments[1], true);
}

/* Close together; or so that the sum is near 1, at every distance down to the nearest float. */
static void steer_sum(double *arguments, pwj_dtype dtype, double random, long double unit) {
    const double x = arguments[0];
    const double miss = random < 0.5 ? 0 : exp2(-fmod(1e4 * random, pwj_dtypes[dtype].digits));
    arguments[1] = x < 0 && x > -20 ? (double)(logl(-expm1l(x * unit)) / unit) + miss
                                    : x - 40 * pow(random, 3);
}

static void steer_natural_sum(double *arguments, pwj_dtype dtype, double random) {
    steer_sum(arguments, dtype, random, 1);
}

static void steer_binary_sum(double *arguments, pwj_dtype dtype, double random) {
    steer_sum(arguments, dtype, random, logl(2));
}

static void steer_to_a_like_size(double *arguments, pwj_dtype dtype, double random) {
    (void)dtype;
    arguments[1] = copysign(arguments[0] * exp2(6 * random - 3), arguments[1]);
}

/* Spreads the results over every exponent, and a little past both ends. */
static void steer_power(double *arguments, pwj_dtype dtype, double random) {
    const double reach = ldexp(1.2, pwj_dtypes[dtype].exponent_bits - 1);
    const double exponent = reach * (2 * random - 1) / log2(fabs(arguments[0]));
    arguments[1] = arguments[0] < 0 ? rint(exponent) : exponent;
}

static void integer_power_reference(mpfr_t *results, mpfr_t *arguments, pwj_dtype dtype) {
    (void)dtype;
    mpz_t base, exponent, modulus;
    mpz_inits(base, exponent, modulus, NULL);
    mpfr_get_z(base, arguments[0], MPFR_RNDN);
    mpfr_get_z(exponent, arguments[1], MPFR_RNDN);
    mpz_setbit(modulus, 64);
    if (mpz_sgn(exponent) < 0 && mpz_cmpabs_ui(base, 1) != 0)
        mpz_set_ui(base, 0);
    mpz_abs(exponent, exponent);
    mpz_powm(base, base, exponent, modulus);
    mpfr_set_z(results[0], base, MPFR_RNDN);
    mpz_clears(base, exponent, modulus, NULL);
}

/* clang-format off */
#define EXP_ENDS -1062, -745.13, -708.4, -708, -130.5, -103.97, -87.34, -87, 0, 87, 88.72, 130.5, 708, 709.78
#define LOG_DOMAIN {{0, 4, NEAR(1, M_SQRT1_2, M_SQRT2, 0x1p-126, 0x1p126, 0x1p-1022, 0x1p1022)}}
/* The two after the seams are the float32 and float64 that lie closest to a multiple of pi/2. */
#define ANGLE_DOMAIN {{-6.28, 6.28, NEAR(0, 0x1p17, 0x1p30, 16367173 * 0x1p72, 6381956970095103 * 0x1p797), .period = M_PI_4}}

static const accuracy_row powers[] = {
    {"sqrt", .unary = mpfr_sqrt, .domain = {{0, 100}}, .fast_ulps = 2},
    {"rsqrt", .unary = rsqrt_reference, .screen = rsqrt_screen, .ulps = 2, .domain = {{0, 100}},
     .fast_ulps = 3},
    {"cbrt", .unary = mpfr_cbrt, .screen = cbrtl, .ulps = 2, .domain = {{-8, 8}}},
    {"hypot", .binary = mpfr_hypot, .ulps = 2, .steer = steer_to_a_like_size, .fast_ulps = 4},
    {"pow", .binary = mpfr_pow, .binary_screen = powl, .ulps = 4, .steer = steer_power, .fast_ulps = 64,
     .domain = {{0.1, 4, NEAR(-1, 1, M_SQRT1_2, M_SQRT2)}, {-4, 4, .period = 1}}},
    {"pow", .arguments = "xx", .dtypes = INTEGERS, .general = integer_power_reference},
    /* A 64-bit integer would be rounded on its way to float64. */
    {"float_power", .binary = mpfr_pow, .ulps = 4, .slowness = 4,
     .dtypes = REALS & ~(PWJ_SET(PWJ_INT64) | PWJ_SET(PWJ_UINT64))},
};
ACCURACY_FAMILY("Elementary: roots and powers", powers)

static const accuracy_row exponentials[] = {
    {"exp", .unary = mpfr_exp, .screen = expl, .ulps = 2, .fast_ulps = 24,
     .domain = {{-10, 10, NEAR(EXP_ENDS), .period = M_LN2 / 2}}},
    {"exp2", .unary = mpfr_exp2, .screen = exp2l, .ulps = 2, .fast_ulps = 4,
     .domain = {{-10, 10, NEAR(-1533, -1075, -1022, -189, -150, -126, 0, 126, 128, 1022, 1024), .period = 0.5}}},
    {"expm1", .unary = mpfr_expm1, .screen = expm1l, .ulps = 2,
     .domain = {{-2, 2, NEAR(EXP_ENDS), .period = M_LN2 / 2}}},
    {"log", .unary = mpfr_log, .screen = logl, .ulps = 2, .domain = LOG_DOMAIN,
     .fast_ulps = 6, .fast_floor = 1},
    {"log2", .unary = mpfr_log2, .screen = log2l, .ulps = 2, .domain = LOG_DOMAIN,
     .fast_ulps = 6, .fast_floor = 1},
    {"log10", .unary = mpfr_log10, .screen = log10l, .ulps = 2, .domain = LOG_DOMAIN,
     .fast_ulps = 6, .fast_floor = 1},
    {"log1p", .unary = mpfr_log1p, .screen = log1pl, .ulps = 2,
     .domain = {{-1, 2, NEAR(-1, M_SQRT1_2 - 1, 0, M_SQRT2 - 1, 0x1p24, 0x1p53)}}},
    {"logaddexp", .arguments = "xx", .general = logaddexp_reference, .ulps = 2,
     .steer = steer_natural_sum},
    {"logaddexp2", .arguments = "xx", .general = logaddexp2_reference, .ulps = 2,
     .steer = steer_binary_sum},
};
ACCURACY_FAMILY("Elementary: exponentials and logarithms", exponentials)

static const accuracy_row trigonometric[] = {
    {"sin", .unary = mpfr_sin, .screen = sinl, .ulps = 2, .domain = ANGLE_DOMAIN,
     .fast_ulps = 8, .fast_floor = 1},
    {"cos", .unary = mpfr_cos, .screen = cosl, .ulps = 2, .domain = ANGLE_DOMAIN,
     .fast_ulps = 8, .fast_floor = 1},
    {"tan", .unary = mpfr_tan, .screen = tanl, .ulps = 4, .domain = ANGLE_DOMAIN},
    {"asin", .unary = mpfr_asin, .screen = asinl, .ulps = 2,
     .domain = {{-1, 1, NEAR(-1, -0.5, 0, 0.5, 1)}}, .fast_ulps = 6},
    {"acos", .unary = mpfr_acos, .screen = acosl, .ulps = 2,
     .domain = {{-1, 1, NEAR(-1, -0.5, 0, 0.5, 1)}}, .fast_ulps = 6},
    {"atan", .unary = mpfr_atan, .screen = atanl, .ulps = 2, .domain = {{-2, 2, NEAR(-1, 0, 1)}}},
    {"atan2", .binary = mpfr_atan2, .binary_screen = atan2l, .ulps = 2, .steer = steer_to_a_like_size},
    {"sinc", .unary = sinc_reference, .screen = sinc_screen, .ulps = 2, .domain = {{.period = 0.5}}},
    {"deg2rad", .unary = deg2rad_reference, .screen = deg2rad_screen, .ulps = 2},
    {"rad2deg", .unary = rad2deg_reference, .screen = rad2deg_screen, .ulps = 2},
};
ACCURACY_FAMILY("Elementary: trigonometric", trigonometric)

static const accuracy_row hyperbolic[] = {
    {"sinh", .unary = mpfr_sinh, .screen = sinhl, .ulps = 2,
     .domain = {{-3, 3, NEAR(EXP_ENDS, 89.416, 710.476), .period = M_LN2 / 2}}},
    {"cosh", .unary = mpfr_cosh, .screen = coshl, .ulps = 2,
     .domain = {{-3, 3, NEAR(EXP_ENDS, 89.416, 710.476), .period = M_LN2 / 2}}},
    {"tanh", .unary = mpfr_tanh, .screen = tanhl, .ulps = 2, .fast_ulps = 8192,
     .domain = {{-3, 3, NEAR(0, 0.55, 9, 19, 20), .period = M_LN2 / 4}}},
    {"asinh", .unary = mpfr_asinh, .screen = asinhl, .ulps = 2,
     .domain = {{-2, 2, NEAR(0, 0x1p64, 0x1p512)}}},
    {"acosh", .unary = mpfr_acosh, .screen = acoshl, .ulps = 2,
     .domain = {{1, 3, NEAR(1, 0x1p64, 0x1p512)}}},
    {"atanh", .unary = mpfr_atanh, .screen = atanhl, .ulps = 2, .domain = {{-1, 1, NEAR(-1, 0, 1)}}},
};
ACCURACY_FAMILY("Elementary: hyperbolic", hyperbolic)
/* clang-format on */
