#include "tests/accuracy/screens/screens.h"

/* From here on Hankel's series has a long double's digits. */
enum { ASYMPTOTIC = 25 };

typedef struct series {
    long double plain;
    long double harmonic; /* each term weighted by the harmonic number of its index */
} series;

static series sum_power_series(int order, long double x) {
    long double term = order ? x / 2 : 1;
    long double weight = 0;
    series sums = {term, 0};
    for (int k = 1; still_counts(term, sums.plain); k++) {
        term *= x * x / (4 * k * (k + order));
        weight += 1.0L / k;
        sums.plain += term;
        sums.harmonic += term * weight;
    }
    return sums;
}

static long double scaled_first_kind_far(int order, long double x) {
    long double term = 1;
    long double sum = 1;
    for (int k = 1; still_counts(term, sum); k++) {
        term *= (((2 * k) - 1) * ((2 * k) - 1) - 4 * order) / (8 * k * x);
        sum += term;
    }
    return sum / sqrtl(2 * LONG_PI * x);
}

static long double first_kind(long double x, int order, bool scaled) {
    const long double a = fabsl(x);
    const long double y = a > ASYMPTOTIC
                              ? scaled_first_kind_far(order, a) * (scaled ? 1 : expl(a))
                              : sum_power_series(order, a).plain * (scaled ? expl(-a) : 1);
    return isnan(x) ? x : order ? copysignl(y, x) : y;
}

/* The trapezoidal rule on exp(-s^2) (1 + order s^2 / x) / sqrt(2x + s^2), for x from 1 on. */
static long double scaled_second_kind_far(int order, long double x) {
    const long double step = 0.1875L;
    const long double first_decay = expl(-step * step);
    long double decay = first_decay;
    long double gaussian = 1;
    long double sum = 1 / sqrtl(2 * x);
    for (int k = 1; still_counts(gaussian, 1); k++) {
        const long double square = step * step * k * k;
        gaussian *= decay;
        decay *= first_decay * first_decay;
        sum += 2 * gaussian * (order ? 1 + (square / x) : 1) / sqrtl((2 * x) + square);
    }
    return step * sum;
}

static long double second_kind(long double x, int order, bool scaled) {
    if (!(x > 0))
        return NAN;
    if (x >= 1)
        return scaled_second_kind_far(order, x) * (scaled ? 1 : expl(-x));
    const series i0 = sum_power_series(0, x);
    const long double k0 = i0.harmonic - ((logl(x / 2) + LONG_EULER) * i0.plain);
    const long double y = order ? (1 / x - sum_power_series(1, x).plain * k0) / i0.plain : k0;
    return scaled ? y * expl(x) : y;
}

#define MODIFIED_BESSEL(name, kind, order, scaled) \
    long double name(long double x) {              \
        return kind(x, order, scaled);             \
    }

MODIFIED_BESSEL(i0_screen, first_kind, 0, false)
MODIFIED_BESSEL(i0e_screen, first_kind, 0, true)
MODIFIED_BESSEL(i1_screen, first_kind, 1, false)
MODIFIED_BESSEL(i1e_screen, first_kind, 1, true)
MODIFIED_BESSEL(k0_screen, second_kind, 0, false)
MODIFIED_BESSEL(k0e_screen, second_kind, 0, true)
MODIFIED_BESSEL(k1_screen, second_kind, 1, false)
MODIFIED_BESSEL(k1e_screen, second_kind, 1, true)
