"""Prints ir/library/activation_tables.pw."""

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

# A little over log(2) / 2, since the multiple of log(2) is chosen in working precision.
REDUCED = 0.3467


def exp_reduced() -> None:
    """expm1(r) / r for a reduced argument, one term shorter than exp's own, for sigmoid."""
    problem = Problem(lambda r: mp.expm1(r) / r, (-REDUCED, REDUCED), lambda r: r / mp.exp(r))
    print_polynomial("_EXP_SECANT_SHORT", FLOAT32, problem.fit(4, FLOAT32))


def gelu(form: Format) -> None:
    """a ndtr(-a) exp(a^2 / 2) / t - 1, in t - 1/2, where t = a / (a + 2.5), until underflow."""

    def ratio(t: Real) -> Real:
        a = 2.5 * t / (1 - t)
        return a * mp.ncdf(-a) * mp.exp(a * a / 2) / t

    end = 14.5 if form == FLOAT32 else 38.7
    problem = Problem(
        lambda t: ratio(t) - 1, (0, end / (end + 2.5)), lambda t: 1 / ratio(t), centre=0.5
    )
    print_polynomial("_GELU", form, problem.shortest(form))


def gelu_fast() -> None:
    """log2(ndtr(-a)), weighted by its effect on ndtr."""
    problem = Problem(lambda a: mp.log(mp.ncdf(-a), 2), (0, 6), lambda a: mp.ncdf(-a) * mp.ln2)
    print_polynomial("_GELU_FAST", FLOAT32, problem.fit(5, FLOAT32, fixed=[-1]))


def gelu_tanh(form: Format) -> None:
    """The coefficients of x^3 and x in twice the argument of tanh over ln 2, as high and low words.

    The high word of x's is short, so that subtracting it from a larger number is exact.
    """
    linear = 2 * mp.sqrt(2 / mp.pi) / mp.ln2
    high = Format(form.width, form.precision - 7).round(linear)
    words = (*form.split(linear * mp.mpf("0.044715")), high, linear - high)
    print_values("_GELU_TANH", form, words)


def log1p_unit(form: Format) -> None:
    """(log1p(y) - y) / y^2 up to 1."""
    problem = Problem(lambda y: (mp.log1p(y) - y) / y**2, (0, 1), lambda y: y**2 / mp.log1p(y))
    print_polynomial("_LOG1P_UNIT", form, problem.shortest(form))


def main() -> None:
    print_heading("the activations", "activation.py")
    exp_reduced()
    for table in (gelu, gelu_tanh, log1p_unit):
        for form in FORMATS:
            table(form)
    gelu_fast()


if __name__ == "__main__":
    main()
