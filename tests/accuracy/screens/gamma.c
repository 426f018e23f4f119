#include "tests/accuracy/screens/screens.h"

/* B(2), B(4), ... */
static const long double bernoulli[] = {
    1.0L / 6,       -1.0L / 30,       1.0L / 42,       -1.0L / 30,
    5.0L / 66,      -691.0L / 2730,   7.0L / 6,        -3617.0L / 510,
    43867.0L / 798, -174611.0L / 330, 854513.0L / 138, -236364091.0L / 2730,
};
enum { BERNOULLI_COUNT = sizeof bernoulli / sizeof *bernoulli };

static long double digamma_of_positive(long double x) {
    long double sum = 0;
    while (x < 12)
        sum -= 1 / x++;
    long double tail = 0;
    for (int j = BERNOULLI_COUNT; j > 0; j--)
        tail = (tail + bernoulli[j - 1] / (2 * j)) / (x * x);
    return sum + logl(x) - (0.5L / x) - tail;
}

long double digamma_screen(long double x) {
    if (x > 0) /* The sum cancels around the zero. */
        return fabsl(x - 1.46L) < 0.125L ? NAN : digamma_of_positive(x);
    const long double turn = x - rintl(x);
    return turn == 0 ? NAN : digamma_of_positive(1 - x) - (LONG_PI / tanl(LONG_PI * turn));
}

static long double inverse_power(long double w, long double s) {
    if (s > 16 || s != (int)s)
        return powl(w, -s);
    long double power = w;
    for (int k = 1; k < (int)s; k++)
        power *= w;
    return 1 / power;
}

/* zeta(s, w) / w^-s by the Euler-Maclaurin formula. */
static long double zeta_tail(long double s, long double w) {
    long double sum = (w / (s - 1)) + 0.5L;
    long double factor = s / (2 * w);
    for (int j = 1; j <= BERNOULLI_COUNT; j++) {
        sum += bernoulli[j - 1] * factor;
        factor *= (s + (2 * j) - 1) * (s + (2 * j)) / (((2 * j) + 1) * ((2 * j) + 2) * w * w);
    }
    return sum;
}

static long double zeta_of_positive(long double s, long double q) {
    long double sum = 0;
    for (int k = 0;; k++) {
        const long double term = inverse_power(q + k, s);
        if (q + k >= 12 + 1.5L * s)
            return sum + (term * zeta_tail(s, q + k));
        sum += term;
        if (!still_counts(term * (1 + (q + k) / (s - 1)), sum))
            return sum;
    }
}

long double zeta_screen(long double s, long double q) {
    if (!(s > 1 && isfinite(s) && isfinite(q)))
        return NAN;
    if (q > 0)
        return zeta_of_positive(s, q);
    if (s > 16 || s != (int)s || q == floorl(q))
        return NAN;
    const long double below = zeta_of_positive(s, ceill(q) - q) - zeta_of_positive(s, 1 - q);
    return zeta_of_positive(s, q - floorl(q)) + ((int)s % 2 ? -below : below);
}

long double polygamma_screen(long double n, long double x) {
    if (n == 0)
        return digamma_screen(x);
    return ((int)n % 2 ? 1 : -1) * tgammal(n + 1) * zeta_screen(n + 1, x);
}

/* u - log(1 + u) */
static long double deficit(long double u) {
    if (fabsl(u) > 0.5L)
        return u - log1pl(u);
    const long double s = u / (2 + u);
    long double power = 2 * s * s * s;
    long double sum = u * s;
    for (int k = 3; still_counts(power, sum); k += 2) {
        sum -= power / k;
        power *= s * s;
    }
    return sum;
}

/* The smaller of P and Q for a large a, by the reference's integral and Stirling's series. */
static long double integrate_tail(long double a, long double x) {
    enum { STEPS_PER_UNIT = 16, REACH = 68 };
    const long double width = copysignl(x / (fabsl(x - a) + sqrtl(a)), x - a);
    long double sum = 0;
    for (int step = -REACH; step <= REACH; step++) {
        const long double u = (long double)step / STEPS_PER_UNIT;
        const long double bend = expl(-u);
        const long double distance = width * expl(u - bend);
        const long double term = expl(-a * deficit((x - a + distance) / a)) * fabsl(distance) *
                                 (1 + bend) / (x + distance);
        if (!still_counts(term, sum))
            break;
        sum += term;
    }
    const long double stirling = (1 / (12 * a)) - (1 / (360 * a * a * a));
    return sum / STEPS_PER_UNIT * sqrtl(a / (2 * LONG_PI)) * expl(-stirling);
}

/* Q for a and x below 1, where 1 - P would cancel. */
static long double upper_near_zero(long double a, long double x) {
    const long double next = 1 + a;
    const long double log_lead = (a * logl(x)) - (lgammal(next) - LONG_EULER * (a - (next - 1)));
    long double term = 1;
    long double sum = 0;
    for (int k = 1; still_counts(term, sum); k++) {
        term *= -x / k;
        sum += term / (a + k);
    }
    return -expm1l(log_lead) - (expl(log_lead) * a * sum);
}

static long double lower_over_density(long double a, long double x) {
    long double term = 1 / a;
    long double sum = term;
    for (int k = 1; still_counts(term, sum); k++) {
        term *= x / (a + k);
        sum += term;
    }
    return sum;
}

/* Legendre's continued fraction, from the bottom up. */
static long double upper_over_density(long double a, long double x) {
    long double rest = 0;
    for (int k = 16 + (int)((160 / x) + (4 * sqrtl(a))); k > 0; k--)
        rest = k * (a - k) / (x - a + (2 * k) + 1 + rest);
    return 1 / (x - a + 1 + rest);
}

static long double incomplete_gamma(long double a, long double x, bool upper) {
    enum { LARGE = 1000, VANISHING = 800, ILL_CONDITIONED = 100 };
    if (!(a > 0 && x > 0 && isfinite(a) && isfinite(x)))
        return NAN;
    const bool above = x >= fmaxl(a, 1);
    const long double decay = x < a / 2 ? x - a - (a * logl(x / a)) : a * deficit((x - a) / a);
    long double part;
    if (a > 1 ? decay > VANISHING : x > VANISHING)
        part = 0;
    else if (a > LARGE)
        part = decay > ILL_CONDITIONED && above == upper ? NAN : integrate_tail(a, x);
    else if (upper && a < 1 && x < 1)
        return upper_near_zero(a, x);
    else
        part = powl(x, a) * expl(-x) / tgammal(a) *
               (above ? upper_over_density(a, x) : lower_over_density(a, x));
    return above == upper ? part : 1 - part;
}

long double igamma_screen(long double a, long double x) {
    return incomplete_gamma(a, x, false);
}

long double igammac_screen(long double a, long double x) {
    return incomplete_gamma(a, x, true);
}
