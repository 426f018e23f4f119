"""Where pwjit's values differ from a library's on purpose. docs/differences.md says why."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np

import pwjit


class Elements(NamedTuple):
    """Those of one call at which the two disagree, as flat arrays."""

    inputs: list[np.ndarray]
    ours: np.ndarray
    theirs: np.ndarray
    dtype: str  # of the inputs

    @property
    def x(self):
        return self.inputs[0]

    @property
    def y(self):
        return self.inputs[1]


class Difference(NamedTuple):
    names: str
    applies: Callable[[Elements], np.ndarray]


def has_complex_extreme(case):
    """An operand is complex and infinite or NaN."""
    return np.iscomplexobj(case.ours) & np.any([~np.isfinite(x) for x in case.inputs], axis=0)


def is_complex_zero(x):
    return np.iscomplexobj(x) & (x == 0)


def is_complex_overflow(case):
    return np.iscomplexobj(case.ours) & np.isinf(case.ours) & np.isinf(case.theirs)


def ours_is_right_by(function):
    @functools.cache
    def exact(*inputs):
        if not np.isfinite(inputs).all():
            return math.nan
        return complex(function(*map(mpmath.mpmathify, inputs)))

    def applies(case):
        values = [exact(*x) for x in zip(*(x.tolist() for x in case.inputs), strict=True)]
        tolerance = 1e-13 if case.dtype in ("float64", "complex128") else 1e-6
        return np.isclose(case.ours, values, rtol=tolerance, atol=tolerance / 100)

    return applies


@mpmath.workprec(200)
def log_of_sum(x, y):
    larger, smaller = (y, x) if x.real < y.real else (x, y)
    return larger + mpmath.log(1 + mpmath.exp(smaller - larger))


def turns_far(base, exponent):
    """Whether a complex power's angle is past 2^20 radians."""
    is_complex = np.iscomplexobj(base) or np.iscomplexobj(exponent)
    return is_complex & (abs((exponent * np.log(base + 0j)).imag) > 2**20)


def saturates(case):
    """A float lies outside the integer dtype that it is cast to."""
    x, limits = case.x.real, np.iinfo(case.ours.dtype)
    expected = np.where(np.isnan(x), 0, np.where(x < 0, limits.min, limits.max))
    outside = ~((x > limits.min - 1.0) & (x < limits.max + 1.0))
    return (x.dtype.kind == "f") & outside & (case.ours == expected)


def is_pole(x):
    return (x <= 0) & (x == np.floor(x))


def polygamma_cancels(case):
    """Between two poles their terms cancel; this allows each library 4 float32 ULP of one term."""
    term = np.array([math.factorial(n) * 2.0 ** (n + 1) for n in case.y.tolist()])
    return (case.x < 0) & (abs(case.ours - case.theirs) <= term * 2.0**-20)


CHEBYSHEV = " ".join(name for name in pwjit.ops() if "chebyshev" in name)
RECURRENCES = (
    "hermite_polynomial_h hermite_polynomial_he laguerre_polynomial_l legendre_polynomial_p"
)
POLYNOMIALS = f"{CHEBYSHEV} {RECURRENCES}"

BOTH = [
    Difference("pow power float_power __rpow__", has_complex_extreme),
    Difference("pow power float_power __rpow__", lambda c: is_complex_zero(c.x)),
    Difference("div divide true_divide __rdiv__ reciprocal expm1", has_complex_extreme),
    Difference("div divide true_divide reciprocal", lambda c: is_complex_zero(c.inputs[-1])),
]

PYTORCH = [
    *BOTH,
    Difference("add sub rsub __radd__ __rsub__ sgn logaddexp sigmoid silu", has_complex_extreme),
    Difference("rsqrt", has_complex_extreme),
    Difference("mul __rmul__ square ldexp", is_complex_overflow),
    Difference("exp2", lambda c: abs(c.x.imag) > 2**20),
    Difference("ldexp", lambda c: abs(c.y.imag) > 2**20),
    Difference("logaddexp", ours_is_right_by(log_of_sum)),
    Difference("pow float_power", lambda c: turns_far(c.x, c.y)),
    Difference("__rpow__", lambda c: turns_far(c.y, c.x)),
    Difference("sigmoid silu", lambda c: np.isnan(c.theirs) & (c.x.real < -88) & (c.ours == 0)),
    Difference("byte char short int long", saturates),
    Difference("gcd", lambda c: c.ours == -c.theirs),
    Difference("igamma igammac", lambda c: np.isnan(c.x) | np.isnan(c.y)),
    Difference("polygamma", lambda c: is_pole(c.x) & np.isinf(c.ours)),
    Difference("polygamma", lambda c: (c.x == np.inf) & (c.ours == 0)),
    Difference("polygamma", polygamma_cancels),
    Difference("zeta", lambda c: np.isnan(c.theirs) & (c.x > 1e6)),
    Difference(POLYNOMIALS, lambda c: np.isnan(c.theirs) & np.isinf(c.ours)),
    Difference(POLYNOMIALS, lambda c: ~np.isfinite(c.y) & np.isnan(c.ours)),
    Difference(CHEBYSHEV, lambda c: (abs(c.y) > 2**31) & np.isnan(c.ours)),
    Difference(RECURRENCES, lambda c: (abs(c.y) > 2**16) & np.isnan(c.ours)),
    Difference("airy_ai", ours_is_right_by(mpmath.airyai)),
    Difference("airy_ai", lambda c: c.x < -1e12),
    Difference("bessel_j0", ours_is_right_by(lambda x: mpmath.besselj(0, x))),
    Difference("bessel_j1", ours_is_right_by(lambda x: mpmath.besselj(1, x))),
    Difference("bessel_y0", ours_is_right_by(lambda x: mpmath.bessely(0, x))),
    Difference("bessel_y1", ours_is_right_by(lambda x: mpmath.bessely(1, x))),
]

NUMPY = [
    *BOTH,
    Difference("arcsin arcsinh arccosh", lambda c: np.iscomplexobj(c.x) & np.isnan(c.x)),
    Difference("reciprocal", lambda c: (c.x == 0) & (c.ours == 0)),
    Difference("spacing", lambda c: (c.ours.dtype == np.float16) & (c.x < 0)),
]


@np.errstate(all="ignore")
def unexplained(differences, name, case):
    """A message about the elements that no difference accounts for, in a list; or an empty list."""
    wrong = np.ones(case.ours.shape, bool)
    for difference in differences:
        if name in difference.names.split():
            wrong &= ~difference.applies(case)
    if not wrong.any():
        return []
    *inputs, ours, theirs = (a[wrong][:4].tolist() for a in (*case.inputs, case.ours, case.theirs))
    return [f"{name} of {case.dtype} {inputs} is {ours}, not {theirs}; {wrong.sum()} such"]
