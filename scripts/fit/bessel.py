"""Prints ir/library/bessel_tables.pw.

A NEAR table is a polynomial in s = x^2 for a function's regular part, over x for order 1.
A FAR table is pieces in u = 1 / x of what is left when the leading asymptotic term is divided out.
"""

from functools import cache, partial

import mpmath as mp
from minimax import (
    FLOAT32,
    FORMATS,
    Format,
    Function,
    Problem,
    Real,
    print_heading,
    print_pieces,
    print_polynomial,
)


def print_near(name: str, form: Format, part: Function, end: float, *fixed: float) -> None:
    """Fits a function of x up to `end` by its absolute error, as a polynomial in x^2."""
    problem = Problem(lambda s: part(mp.sqrt(s)), (0, end**2), lambda _: mp.mpf(1))
    print_polynomial(name, form, problem.shortest(form, units=0.1, fixed=fixed))


def first_modified(form: Format, order: int) -> None:
    """I(x) up to 3, and beyond it sqrt(x) exp(-x) I(x)."""
    print_near(
        f"_I{order}_NEAR",
        form,
        lambda x: mp.besseli(order, x) / x**order,
        3,
        0.5**order,
    )
    print_pieces(
        f"_I{order}_FAR",
        form,
        lambda u: mp.besseli(order, 1 / u) * mp.exp(-1 / u) / mp.sqrt(u),
        (0, 0.125, 0.34375) if form == FLOAT32 else (0, 0.0625, 0.15625, 0.34375),
    )


def second_modified(form: Format, order: int) -> None:
    """K(x) up to 1, less its pole and its multiple of log(x) I(x); beyond, sqrt(x) exp(x) K(x)."""

    def regular(x: Real) -> Real:
        singular = order / x - (-1) ** order * mp.log(x) * mp.besseli(order, x)
        return (mp.besselk(order, x) - singular) / x**order

    print_near(f"_K{order}_NEAR", form, regular, 1)
    print_pieces(
        f"_K{order}_FAR",
        form,
        lambda u: mp.besselk(order, 1 / u) * mp.exp(1 / u) / mp.sqrt(u),
        (0, 1) if form == FLOAT32 else (0, 0.25, 1),
    )


@cache
def hankel(order: int, u: Real) -> Real:
    """(P + iQ) / sqrt(pi), where J + iY = sqrt(2 / (pi x)) (P + iQ) exp(i phase)."""
    phase = 1 / u - (2 * order + 1) * mp.pi / 4
    return mp.hankel1(order, 1 / u) * mp.expj(-phase) / mp.sqrt(2 * u)


def oscillating(form: Format, order: int) -> None:
    """Up to 2, J(x), and Y(x) less its pole and its multiple of log(x) J(x); up to 4, J(x) and
    Y(x) themselves; beyond, P and x Q."""

    def regular(x: Real) -> Real:
        singular = 2 / mp.pi * (mp.log(x) * mp.besselj(order, x) - order / x)
        return (mp.bessely(order, x) - singular) / x**order

    print_near(
        f"_J{order}_NEAR",
        form,
        lambda x: mp.besselj(order, x) / x**order,
        2,
        0.5**order,
    )
    print_near(f"_Y{order}_NEAR", form, regular, 2)
    for name, function in ("J", mp.besselj), ("Y", mp.bessely):
        print_pieces(f"_{name}{order}_MIDDLE", form, partial(function, order), (2, 4), lambda _: 2)
    limits = (0, 0.25)
    print_pieces(f"_P{order}_FAR", form, lambda u: hankel(order, u).real, limits)
    print_pieces(
        f"_Q{order}_FAR",
        form,
        lambda u: hankel(order, u).imag / u,
        limits,
        lambda u: 2 * u,
    )


def airy(form: Format) -> None:
    """Ai(x) for |x| < 2, and beyond in v = 1 / z, where z = 2/3 |x|^(3/2).

    For positive x, x^(1/4) exp(z) Ai(x). For negative x, P and z Q, where
    |x|^(1/4) (Ai(x) - i Bi(x)) = (P + iQ) (1 - i) exp(iz).
    """

    def magnitude(v: Real) -> Real:
        return mp.cbrt(1.5 / v) ** 2

    def decaying(v: Real) -> Real:
        return magnitude(v) ** 0.25 * mp.exp(1 / v) * mp.airyai(magnitude(v))

    @cache
    def wave(v: Real) -> Real:
        x = magnitude(v)
        return x**0.25 * mp.mpc(mp.airyai(-x), -mp.airybi(-x)) * mp.expj(-1 / v) / mp.mpc(1, -1)

    limits = (0, 0.53125)
    print_pieces("_AIRY_MIDDLE", form, mp.airyai, (-2, -1, 1, 2))
    print_pieces("_AIRY_DECAY", form, decaying, limits)
    print_pieces("_AIRY_P", form, lambda v: wave(v).real, limits)
    print_pieces("_AIRY_Q", form, lambda v: wave(v).imag / v, limits, lambda v: 2 * v)


def main() -> None:
    print_heading("the Bessel and Airy functions", "bessel.py")
    for table in (first_modified, second_modified, oscillating):
        for order in (0, 1):
            for form in FORMATS:
                table(form, order)
    for form in FORMATS:
        airy(form)


if __name__ == "__main__":
    main()
