"""Prints ir/library/gamma_tables.pw."""

import mpmath as mp
from minimax import (
    FLOAT32,
    FORMATS,
    Format,
    Problem,
    Real,
    print_heading,
    print_polynomial,
    print_values,
)

ASYMPTOTIC = 4.5


def lgamma_near_two(form: Format) -> None:
    """lgamma(2 + t) for |t| <= 1/2: the t^2 and t coefficients' words, then the rest / t^3."""
    linear, square = 1 - mp.euler, (mp.zeta(2) - 1) / 2
    print_values("_LGAMMA_HEAD", form, (*form.split(square), *form.split(linear)))
    problem = Problem(
        lambda t: (mp.loggamma(2 + t) - t * (linear + t * square)) / t**3,
        (-0.5, 0.5),
        lambda t: t**3 / mp.loggamma(2 + t),
    )
    print_polynomial("_LGAMMA_REST", form, problem.shortest(form, units=0.05))


def stirling(form: Format) -> None:
    """The words of (log(2 pi) - 1) / 2; then x times what Stirling's formula lacks, in 1 / x^2."""

    def remainder(s: Real) -> Real:
        x = 1 / mp.sqrt(s)
        return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)

    print_values("_STIRLING_OFFSET", form, form.split((mp.log(2 * mp.pi) - 1) / 2))
    problem = Problem(remainder, (0, ASYMPTOTIC**-2), mp.sqrt)
    print_polynomial("_STIRLING", form, problem.shortest(form, units=0.05))


def sinc(form: Format) -> None:
    """Its Taylor series in r^2: the r^4 and r^2 coefficients' words, then the rest / r^6."""
    count = 7 if form == FLOAT32 else 12
    terms = [(-(mp.pi**2)) ** k / mp.factorial(2 * k + 1) for k in range(count)]
    print_values("_SINC_HEAD", form, (*form.split(terms[2]), *form.split(terms[1])))
    print_values("_SINC_REST", form, terms[:2:-1])


def log_sinc(form: Format) -> None:
    """log(sinc(r)) for |r| <= 1/2, less its first term and over r^4, in r^2."""
    problem = Problem(
        lambda z: (mp.log(mp.sincpi(mp.sqrt(z))) + mp.zeta(2) * z) / z**2, (0, 0.25), lambda z: z**2
    )
    print_polynomial("_LOG_SINC", form, problem.shortest(form, units=0.1))


def cotangent(form: Format) -> None:
    """(pi cot(pi r) - 1 / r) / r for |r| <= 1/2, in r^2."""

    def excess(z: Real) -> Real:
        return mp.pi * mp.cot(mp.pi * mp.sqrt(z)) / mp.sqrt(z) - 1 / z

    print_polynomial("_COTANGENT", form, Problem(excess, (0, 0.25), mp.sqrt).shortest(form))


def digamma(form: Format) -> None:
    """The words of its positive zero; digamma(x) / (x - zero) from 1 to 2, in x - 3/2; and from
    there on (digamma(v + 1/2) - log(v)) / u, in u = 1 / (1 + v^2)."""

    def remainder(u: Real) -> Real:
        v = mp.sqrt(1 / u - 1)
        return (mp.digamma(v + 0.5) - mp.log(v)) / u

    zero = mp.findroot(mp.digamma, 1.5)
    print_values("_DIGAMMA_ZERO", form, form.split(zero))
    middle = Problem(lambda x: mp.digamma(x) / (x - zero), (1, 2), centre=1.5)
    print_polynomial("_DIGAMMA_MIDDLE", form, middle.shortest(form))
    large = Problem(remainder, (0, 1 / (1 + mp.mpf(1.5) ** 2)), lambda u: 2 * u)
    print_polynomial("_DIGAMMA_LARGE", form, large.shortest(form))


def digamma_series(form: Format) -> None:
    """(log(x) - 1 / (2 x) - digamma(x)) / z from 8 on, in z = 1 / x^2."""

    def remainder(z: Real) -> Real:
        x = 1 / mp.sqrt(z)
        return (mp.log(x) - 1 / (2 * x) - mp.digamma(x)) / z

    problem = Problem(remainder, (0, 8**-2), lambda z: z)
    print_polynomial("_DIGAMMA_SERIES", form, problem.shortest(form))


def exp_taylor(form: Format) -> None:
    """The Taylor coefficients of e^r, down to r^3."""
    degree = 8 if form == FLOAT32 else 14
    print_values("_EXP_TAYLOR", form, (1 / mp.factorial(k) for k in range(degree, 2, -1)))


def euler_maclaurin(form: Format) -> None:
    """The Bernoulli numbers B(2j) / (2j)!, down to j = 1."""
    count = 7 if form == FLOAT32 else 14
    ratios = (mp.bernoulli(2 * j) / mp.factorial(2 * j) for j in range(count, 0, -1))
    print_values("_EULER_MACLAURIN", form, ratios)


def temme(form: Format) -> None:
    """The Taylor coefficients of h / m down to h^1, where h^2 / 2 = m - log1p(m).

    Differentiating gives m m' = h (1 + m), from which m's own series follows term by term.
    """
    count = 14 if form == FLOAT32 else 30
    m = [mp.mpf(0), mp.mpf(1)]
    for n in range(2, count + 2):
        m.append(m[n - 1] / (n + 1) - mp.fsum(m[k] * m[n + 1 - k] for k in range(2, n)) / 2)
    quotient = [mp.mpf(1)]
    for n in range(1, count + 1):
        quotient.append(-mp.fsum(m[k + 1] * quotient[n - k] for k in range(1, n + 1)))
    print_values("_TEMME", form, quotient[:0:-1])


def riemann(form: Format) -> None:
    """(s - 1) zeta(s), for |s| <= 1."""
    problem = Problem(lambda s: (s - 1) * mp.zeta(s), (-1, 1))
    print_polynomial("_RIEMANN", form, problem.shortest(form, fixed=[0.5]))


def main() -> None:
    print_heading("the gamma functions", "gamma.py")
    gamma = lgamma_near_two, stirling, sinc, log_sinc, cotangent, digamma, digamma_series
    for table in (*gamma, exp_taylor, euler_maclaurin, temme, riemann):
        for form in FORMATS:
            table(form)


if __name__ == "__main__":
    main()
