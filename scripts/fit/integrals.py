"""Prints ir/library/integrals_tables.pw."""

import mpmath as mp
from minimax import (
    FORMATS,
    Format,
    Problem,
    Real,
    print_heading,
    print_pieces,
    print_polynomial,
    print_values,
)

E1_FAR = 0.5
EI_FAR = 8
ELLIPTIC_NEAR_ONE = 0.125


def exp1(form: Format) -> None:
    """E1(x) + log(x); and beyond that x e^x E1(x), in 1 / x."""
    problem = Problem(lambda x: mp.e1(x) + mp.log(x), (0, E1_FAR), lambda x: 1 / mp.e1(x))
    print_polynomial("_E1_NEAR", form, problem.shortest(form))
    limits = (0, 0.125, 0.5, 1 / E1_FAR)
    print_pieces("_E1_FAR", form, lambda t: mp.e1(1 / t) * mp.exp(1 / t) / t, limits)


def expi(form: Format) -> None:
    """Ei's zero z, in words; (Ei(x) - log(x / z)) / (x - z); and x e^-x Ei(x), in 1 / x."""
    zero = mp.findroot(mp.ei, 0.37)
    print_values("_EI_ZERO", form, form.split(zero))
    limits = (0, 2, 4, 6, EI_FAR)
    print_pieces("_EI_NEAR", form, lambda x: (mp.ei(x) - mp.log(x / zero)) / (x - zero), limits)
    inverses = (0, 1 / 32, 1 / 16, 1 / EI_FAR)
    print_pieces("_EI_FAR", form, lambda t: mp.ei(1 / t) * mp.exp(-1 / t) / t, inverses)


def elliptic(form: Format) -> None:
    """With y = 1 - m small, K is REST - log(y) LOG and E is 1 + y (REST - log(y) LOG). Beyond
    that, each is in pieces in y."""

    def k_factor(y: Real) -> Real:
        return mp.ellipk(y) / mp.pi

    def e_factor(y: Real) -> Real:
        return (mp.ellipk(y) - mp.ellipe(y)) / (mp.pi * y)

    near = {
        "_K_LOG": k_factor,
        "_K_REST": lambda y: mp.ellipk(1 - y) + mp.log(y) * k_factor(y),
        "_E_LOG": e_factor,
        "_E_REST": lambda y: (mp.ellipe(1 - y) - 1) / y + mp.log(y) * e_factor(y),
    }
    for name, function in near.items():
        print_polynomial(name, form, Problem(function, (0, ELLIPTIC_NEAR_ONE)).shortest(form))
    limits = (ELLIPTIC_NEAR_ONE, 0.25, 0.5, 1)
    print_pieces("_K_MIDDLE", form, lambda y: mp.ellipk(1 - y), limits)
    print_pieces("_E_MIDDLE", form, lambda y: mp.ellipe(1 - y), limits)


def main() -> None:
    print_heading("the exponential and elliptic integrals", "integrals.py")
    for table in (exp1, expi, elliptic):
        for form in FORMATS:
            table(form)


if __name__ == "__main__":
    main()
