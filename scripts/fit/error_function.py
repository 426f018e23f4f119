"""Prints ir/library/error_function_tables.pw."""

import mpmath as mp
from minimax import (
    FLOAT32,
    FORMATS,
    Format,
    Problem,
    Real,
    print_heading,
    print_pieces,
    print_polynomial,
)

ERFINV_TAIL = 2.5


def erf_small(form: Format) -> None:
    """erf(x) / x - 1, in s = x^2 up to 1, weighted by the size of a unit in erf's last place."""
    problem = Problem(
        lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s) - 1,
        (0, 1),
        lambda s: mp.sqrt(s) / min(mp.erf(mp.sqrt(s)), 0.5),
    )
    print_polynomial("_ERF_SMALL", form, problem.fit(5 if form == FLOAT32 else 11, form))


def erf_large(form: Format) -> None:
    """The fourth root of erfc(a) from 1 on, weighted by its effect on erf.

    A floor on the weight keeps the root small enough at the far end for erf to round to 1.
    """
    end, degree = (4, 7) if form == FLOAT32 else (6, 20)
    problem = Problem(
        lambda a: mp.erfc(a) ** 0.25, (1, end), lambda a: 4 * (mp.erfc(a) + 2 * form.unit) ** 0.75
    )
    print_polynomial("_ERF_LARGE", form, problem.fit(degree, form))


def erf_fast() -> None:
    """(q - 1) / 2a, where q is the fourth root of erfc(a), weighted as erf_large is."""
    problem = Problem(
        lambda a: (mp.erfc(a) ** 0.25 - 1) / (2 * a),
        (0, 4),
        lambda a: 8 * a * (mp.erfc(a) + 32 * FLOAT32.unit) ** 0.75 / mp.erf(a),
    )
    print_polynomial("_ERF_FAST", FLOAT32, problem.fit(7, FLOAT32))


def erf_rough() -> None:
    """erf(x) / x, in s = x^2, until erf is 1 to within the error."""
    problem = Problem(lambda s: mp.erf(mp.sqrt(s)) / mp.sqrt(s), (0, 3.0**2))
    print_polynomial("_ERF_ROUGH", FLOAT32, problem.fit(8, FLOAT32))


def erfcx(form: Format) -> None:
    """((2a + 1) erfcx(a) - 1) / t, in t - 1/2, where t = a / (a + 3)."""

    def excess(t: Real) -> Real:
        a = 3 * t / (1 - t)
        return ((2 * a + 1) * mp.erfc(a) * mp.exp(a * a) - 1) / t

    problem = Problem(excess, (0, 1), lambda t: t, centre=0.5)
    print_polynomial("_ERFCX", form, problem.shortest(form, units=0.2))


def erfinv_ratio(w: Real) -> Real:
    """erfinv(x) / x, where w = -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    log_complement = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_complement, mp.sqrt(w)) / x


def erfinv(form: Format) -> None:
    """erfinv_ratio in w - 3, and in the tail in sqrt(w), out to ndtri of the least subnormal."""
    problem = Problem(erfinv_ratio, (0, ERFINV_TAIL**2), centre=3)
    print_polynomial("_ERFINV_MIDDLE", form, problem.shortest(form))
    limits = (ERFINV_TAIL, 4.5, 10.25) if form == FLOAT32 else (ERFINV_TAIL, 4.5, 10.5, 27.5)
    print_pieces("_ERFINV_TAIL", form, lambda s: erfinv_ratio(s * s), limits)


def main() -> None:
    print_heading("the error functions", "error_function.py")
    for table in (erf_small, erf_large, erfcx, erfinv):
        for form in FORMATS:
            table(form)
    erf_fast()
    erf_rough()


if __name__ == "__main__":
    main()
