"""Fits polynomials with machine coefficients to functions that mpmath can evaluate.

Sollya knows few special functions, so these fits work on samples. The residual is kept in mpmath's
precision, and only corrections to it, which need few digits, are solved for in NumPy. Coefficients
are rounded from the lowest degree up, and after each the rest are fitted again to absorb its error.
"""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 50

Real = Any  # an mpmath number or a Python one
Function = Callable[[Real], Real]

SAMPLES = 240
LAWSON_ROUNDS = 60
MAX_DEGREE = 40
LINE_WIDTH = 100


@dataclass(frozen=True)
class Format:
    """A binary floating-point format."""

    width: int
    precision: int

    @property
    def unit(self) -> float:
        """The largest relative error of one rounding."""
        return 2.0**-self.precision

    def round(self, value: Real) -> float:
        with mp.workprec(self.precision):
            return float(+mp.mpf(value))

    def split(self, value: Real) -> tuple[float, float]:
        """The value as a high and a low word."""
        high = self.round(value)
        return high, self.round(value - high)

    def show(self, value: float) -> str:
        """The shortest literal that gives the value back."""
        return str(np.float32(value)) if self.width == 32 else repr(value)


FLOAT32 = Format(32, 24)
FLOAT64 = Format(64, 53)
FORMATS = (FLOAT32, FLOAT64)


@dataclass(frozen=True)
class Polynomial:
    """Coefficients of the powers of x - centre, highest first, and the worst weighted error."""

    coefficients: list[float]
    centre: float
    error: float


class Problem:
    """Minimise |polynomial - function| * weight on an interval; by default, the relative error.

    The samples are Chebyshev points, so the function is never evaluated at either end.
    """

    def __init__(
        self,
        function: Function,
        interval: tuple[Real, Real],
        weight: Function | None = None,
        centre: float = 0.0,
    ) -> None:
        start, end = (mp.mpf(limit) for limit in interval)
        middle, radius = (start + end) / 2, (end - start) / 2
        nodes = [mp.cospi((k + mp.mpf(0.5)) / SAMPLES) for k in range(SAMPLES)]
        points = [middle + radius * node for node in nodes]
        self.centre = centre
        self.nodes = np.array(nodes, dtype=float)
        self.node_polynomial = np.polynomial.Polynomial(
            np.array([(centre - middle) / radius, 1 / radius], dtype=object)
        )
        self.offsets = np.array([x - centre for x in points])
        self.values = np.array([function(x) for x in points])
        self.weights = abs(np.array([weight(x) for x in points]) if weight else 1 / self.values)

    def fit(self, degree: int, form: Format, fixed: Sequence[float] = ()) -> Polynomial:
        """The best polynomial of a degree whose lowest coefficients are `fixed`."""
        powers = np.array([mp.mpf(c) for c in fixed] + [mp.mpf(0)] * (degree + 1 - len(fixed)))
        self._improve(powers, len(fixed))
        for k in range(len(fixed), degree + 1):
            self._improve(powers, k)
            powers[k] = mp.mpf(form.round(powers[k]))
        error = float(max(abs(self._residual(powers))))
        return Polynomial([float(c) for c in powers[::-1]], self.centre, error)

    def shortest(self, form: Format, units: float = 0.3, fixed: Sequence[float] = ()) -> Polynomial:
        """The fit of least degree that errs by at most `units` roundings before it is rounded."""
        powers = np.array([mp.mpf(0)])
        for degree in range(1, MAX_DEGREE):
            powers = np.append(powers, mp.mpf(0))
            self._improve(powers, 0)
            if max(abs(self._residual(powers))) <= units * form.unit:
                return self.fit(degree, form, fixed)
        raise ValueError("no polynomial is close enough: split the interval")

    def _residual(self, powers: np.ndarray) -> np.ndarray:
        fitted = np.polynomial.polynomial.polyval(self.offsets, powers)
        return np.array((self.values - fitted) * self.weights, dtype=float)

    def _improve(self, powers: np.ndarray, lowest: int) -> None:
        """Corrects the coefficients from `lowest` up, working in the Chebyshev basis."""
        scale = np.array(self.weights * self.offsets**lowest, dtype=float)
        basis = np.polynomial.chebyshev.chebvander(self.nodes, len(powers) - 1 - lowest)
        step = _lawson(basis * scale[:, None], self._residual(powers))
        series = np.polynomial.Chebyshev(np.array([mp.mpf(c) for c in step]))
        correction = series(self.node_polynomial).coef
        powers[lowest : lowest + len(correction)] += correction


def _lawson(basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Solves basis @ x = target in the maximum norm, by reweighted least squares."""
    emphasis = np.ones(len(target))
    for _ in range(LAWSON_ROUNDS):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        emphasis *= abs(basis @ solution - target) + 1e-300
        emphasis = emphasis / emphasis.max() + 1e-12
    return np.asarray(solution)


def _wrap(values: Iterable[float], form: Format, indent: int) -> str:
    text = " ".join(f"{form.show(value)}," for value in values)
    margin = " " * indent
    return textwrap.fill(
        text,
        LINE_WIDTH,
        initial_indent=margin,
        subsequent_indent=margin,
        break_on_hyphens=False,
    )


def _describe(error: float) -> str:
    return f"error 2^{np.log2(error):.1f}"


def print_heading(subject: str, script: str) -> None:
    print(f"# Coefficients of {subject}, highest degree first. Printed by")
    print(f"# scripts/fit/{script}, which says what each table approximates.")


def print_values(name: str, form: Format, values: Iterable[Real], note: str = "") -> None:
    comment = f"  # {note}" if note else ""
    rounded = (form.round(value) for value in values)
    print(f"\n{name}_{form.width} = ({comment}\n{_wrap(rounded, form, 4)}\n)")


def print_polynomial(name: str, form: Format, polynomial: Polynomial) -> None:
    print_values(name, form, polynomial.coefficients, _describe(polynomial.error))


def print_pieces(
    name: str,
    form: Format,
    function: Function,
    limits: Sequence[float],
    weight: Function | None = None,
) -> None:
    """Prints a table for `_piecewise`: each piece's start, centre and coefficients."""
    print(f"\n{name}_{form.width} = (")
    for start, end in pairwise(limits):
        centre = form.round((start + end) / 2)
        polynomial = Problem(function, (start, end), weight, centre).shortest(form)
        print(f"    ({form.show(float(start))}, {form.show(centre)}, (", end="")
        print(f"  # {_describe(polynomial.error)}")
        print(f"{_wrap(polynomial.coefficients, form, 8)}\n    )),")
    print(")")
