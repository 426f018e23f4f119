#include "tests/accuracy/screens/screens.h"

static long double erf_slope(long double x) {
    return 2 / sqrtl(LONG_PI) * expl(-x * x);
}

long double erfcx_screen(long double x) {
    if (x < 9) {
        const double square = (double)x * (double)x;
        return x < -100 ? INFINITY
                        : erfcl(x) * expl(square) * (1.0L + fma((double)x, (double)x, -square));
    }
    long double term = 1 / x;
    long double sum = term;
    for (int k = 0; still_counts(term, sum); k++) {
        term *= -(k + 0.5L) / (x * x);
        sum += term;
    }
    return sum / sqrtl(LONG_PI);
}

/* The tail magnifies the rounding of x / sqrt(2), which is therefore made up for. */
long double ndtr_screen(long double x) {
    static const double root_half[] = {M_SQRT1_2, -4.833646656726457e-17};
    if (fabsl(x) > 100)
        return x > 0;
    const double z = (double)x * root_half[0];
    const long double rest = fma((double)x, root_half[0], -z) + (x * root_half[1]);
    return (erfcl(-z) + (rest * erf_slope(z))) / 2;
}

long double log_ndtr_screen(long double x) {
    if (x > 0)
        return log1pl(-ndtr_screen(-x));
    return x > -20 ? logl(ndtr_screen(x)) : logl(erfcx_screen(-x / sqrtl(2)) / 2) - (x * x / 2);
}

/* Newton's method: on erf near 0, and on log(erfc) in the tail. */
long double estimate_inverse_erf(long double value, long double complement) {
    const bool central = value < 0.5L;
    long double y = central ? value : sqrtl(-logl(complement));
    long double step = y;
    while (fabsl(step) > 0x1p-34L * y) {
        const long double at_y = central ? erfl(y) : erfcl(y);
        step = (central ? value - at_y : logl(at_y / complement) * at_y) / erf_slope(y);
        y += step;
    }
    return y;
}

long double erfinv_screen(long double x) {
    return fabsl(x) < 1 ? copysignl(estimate_inverse_erf(fabsl(x), 1 - fabsl(x)), x) : NAN;
}

long double ndtri_screen(long double x) {
    const long double complement = 2 * fminl(x, 1 - x);
    if (!(complement > 0))
        return NAN;
    return copysignl(sqrtl(2) * estimate_inverse_erf(1 - complement, complement), x - 0.5L);
}
