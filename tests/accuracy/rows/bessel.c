/* Bessel and Airy functions. Where one oscillates, errors are measured against its amplitude. */
#include "tests/accuracy/references/special.h"
#include "tests/accuracy/screens/screens.h"

/* MPFR gives the limit at infinity, and PyTorch NaN. */
#define NAN_AT_INFINITY(name, reference)                                         \
    static int name(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {       \
        return mpfr_inf_p(x) ? set_nan(result) : reference(result, x, rounding); \
    }

NAN_AT_INFINITY(j0_reference, mpfr_j0)
NAN_AT_INFINITY(j1_reference, mpfr_j1)
NAN_AT_INFINITY(y0_reference, mpfr_y0)
NAN_AT_INFINITY(y1_reference, mpfr_y1)

static int spherical_j0(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
    if (mpfr_zero_p(x) || mpfr_inf_p(x))
        return mpfr_set_ui(result, mpfr_zero_p(x) != 0, rounding);
    mpfr_sin(result, x, rounding);
    return mpfr_div(result, result, x, rounding);
}

static long double spherical_j0_screen(long double x) {
    return sinl(x) / x;
}

static double bessel_amplitude(const double *x) {
    return fabs(x[0]) < 0.5 ? 0 : sqrt(M_2_PI / fabs(x[0]));
}

/* Far to the left, the phase outgrows even the two words that hold it. */
static double airy_amplitude(const double *x) {
    return x[0] > -1
               ? 0
               : fmax(1, pow(fmin(-x[0], 1e100) / 1e4, 1.25)) / sqrt(M_PI * sqrt(fmin(-x[0], 1e4)));
}

#define FIRST_KIND .domain = {{-20, 20, NEAR(3, 6.4, 8, 16, 91.9, 713.9)}}
#define SECOND_KIND .domain = {{0, 12, NEAR(1, 4, 87, 102, 706, 743)}}
#define OSCILLATING                                                 \
    .scale = bessel_amplitude, .note = "in units of the amplitude", \
    .domain = {{-4, 30, NEAR(0.8936, 2, 2.4048)}}

static const accuracy_row rows[] = {
    {"i0", .unary = i0_reference, .screen = i0_screen, .ulps = 5, FIRST_KIND},
    {"i0e", .unary = i0e_reference, .screen = i0e_screen, .ulps = 5, FIRST_KIND},
    {"i1", .unary = i1_reference, .screen = i1_screen, .ulps = 5, FIRST_KIND},
    {"i1e", .unary = i1e_reference, .screen = i1e_screen, .ulps = 5, FIRST_KIND},
    {"modified_bessel_k0", .unary = k0_reference, .screen = k0_screen, .ulps = 5, SECOND_KIND},
    {"modified_bessel_k1", .unary = k1_reference, .screen = k1_screen, .ulps = 5, SECOND_KIND},
    {"scaled_modified_bessel_k0", .unary = k0e_reference, .screen = k0e_screen, .ulps = 5,
     SECOND_KIND},
    {"scaled_modified_bessel_k1", .unary = k1e_reference, .screen = k1e_screen, .ulps = 5,
     SECOND_KIND},
    {"bessel_j0", .unary = j0_reference, .screen = j0l, .ulps = 5, OSCILLATING},
    {"bessel_j1", .unary = j1_reference, .screen = j1l, .ulps = 5, OSCILLATING},
    {"bessel_y0", .unary = y0_reference, .screen = y0l, .ulps = 5, OSCILLATING},
    {"bessel_y1", .unary = y1_reference, .screen = y1l, .ulps = 5, OSCILLATING},
    {"spherical_bessel_j0", .unary = spherical_j0, .screen = spherical_j0_screen, .ulps = 2,
     .domain = {{-20, 20, .period = M_PI}}},
    {"airy_ai", .unary = airy_reference, .ulps = 6, .slowness = 16, .scale = airy_amplitude,
     .domain = {{-20, 20, NEAR(-2, -1, 1, 2, 26, 28, 104, 107)}},
     .note = "below -1, in units of the amplitude; below -10^4, times (x / -10^4)^1.5"},
};
ACCURACY_FAMILY("Bessel and Airy functions", rows)
