"""Derivatives keep their digits where a function saturates or the textbook slope cancels."""

import mpmath as mp
import numpy as np
import pytest
import torch

import pwjit

ULPS = 128  # the cancellations that these cases are chosen for cost thousands, or every digit


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log1p(mp.exp(x))


def gelu_tanh(x):
    return x * sigmoid(mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3))


def ndtri_slope(p):
    side = min(p, 1 - p)
    x = mp.findroot(lambda x: mp.log(mp.ncdf(x) / side), -mp.sqrt(-2 * mp.log(side)))
    return 1 / mp.npdf(x)


def both_signs(*points):
    return [*points, *(-x for x in points)]


def gradient(text, points, dtype, order):
    x = torch.tensor(points, dtype=dtype, requires_grad=True)
    y = pwjit.kernel(text, backend="interpreter")(x)
    for _ in range(order):
        (y,) = torch.autograd.grad(y, x, torch.ones_like(y), create_graph=True)
    return x.tolist(), y.tolist()


def assert_slopes(text, slope, points, dtype, order=1):
    limits = torch.finfo(dtype)
    with mp.workdps(100):
        for x, actual in zip(*gradient(text, points, dtype, order), strict=True):
            expected = mp.conj(slope(mp.mpmathify(x)))
            error = abs(actual - expected) / max(abs(expected), limits.tiny) / limits.eps
            assert error < ULPS, f"{text} at {x}: {actual}, not {mp.nstr(expected, 17)}"


def differentiated(function, order=1):
    return lambda x: mp.diff(function, x, order, h=mp.mpf(10) ** -40 * (min(abs(x), 1) or 1))


GATE = both_signs(1e-6, 0.25, 3, 5, 10, 17, 40)
BELL = both_signs(1e-6, 0.25, 2.1, 4.3, 6.1, 8.7)
FAR = [1e-3, 0.25, 2.9, 3.1, 9, 11, 19, 21, 1e3, 1e6, 1e12]
UNIT = both_signs(1e-6, 0.25, 0.999, 0.9999999)

SATURATING = {
    "tanh(x)": (mp.tanh, GATE),
    "sigmoid(x)": (sigmoid, GATE),
    "silu(x)": (lambda x: x * sigmoid(x), GATE),
    "mish(x)": (lambda x: x * mp.tanh(softplus(x)), GATE),
    "softplus(x, threshold=inf)": (softplus, GATE),
    "log_sigmoid(x)": (lambda x: -softplus(-x), GATE),
    "logaddexp(x, 0.0)": (softplus, GATE),
    "logaddexp2(x, 0.0)": (lambda x: mp.log(2**x + 1, 2), [*GATE, -200, 200]),
    "softsign(x)": (lambda x: x / (1 + abs(x)), [*GATE, 1e9]),
    "expm1(x)": (mp.expm1, GATE),
    "elu(x)": (lambda x: x if x > 0 else mp.expm1(x), [-1e-6, -3, -40]),
    "gelu(x)": (lambda x: x * mp.ncdf(x), BELL),
    "gelu_tanh(x)": (gelu_tanh, both_signs(1e-6, 0.25, 2.1, 4.3, 6.1)),
    "erf(x)": (mp.erf, BELL),
    "erfc(x)": (mp.erfc, BELL),
    "ndtr(x)": (mp.ncdf, [*BELL, -12.3]),
    "atan(x)": (mp.atan, both_signs(*FAR[:-1])),
    "asinh(x)": (mp.asinh, both_signs(*FAR)),
    "asin(x)": (mp.asin, UNIT),
    "acos(x)": (mp.acos, UNIT),
    "atanh(x)": (mp.atanh, UNIT),
}

CANCELLING = {
    "softplus(1.0, x, inf)": (lambda beta: softplus(beta) / beta, [0.25, 3, 10, 17, 40, -17]),
    "celu(-1.0, x)": (lambda alpha: alpha * mp.expm1(-1 / alpha), [0.1, 1.9, 2.1, 1e3, 1e6]),
    "logit(x)": (lambda x: mp.log(x / (1 - x)), [1e-20, 0.25, 0.9999999]),
    "erfcx(x)": (lambda x: mp.exp(x * x) * mp.erfc(x), [*FAR, -5]),
    "erfinv(x)": (mp.erfinv, UNIT),
    "log_ndtr(x)": (lambda x: mp.log(mp.ncdf(x)), [*BELL, -1e3, -1e9]),
    "i0e(x)": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), both_signs(*FAR)),
    "i1e(x)": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), both_signs(*FAR)),
    "acosh(x)": (mp.acosh, [1.0000002, 2, 1e8, 1e10, 1e30]),
    "atan2(x, 1e-25)": (lambda y: mp.atan2(y, 1e-25), [1e-30, 1e-25, 1e-10]),
    "atan2(x, 1e25)": (lambda y: mp.atan2(y, 1e25), [1, 1e25, 1e30]),
    "gamma(x)": (mp.gamma, [1e-6, 0.25, 3, 30, -0.25, -7.3]),
    "betaln(x, 0.5)": (lambda a: mp.log(mp.beta(a, 0.5)), [*FAR, -0.25]),
    "beta(1e-6, x)": (lambda b: mp.beta(1e-6, b), FAR),
    "binom(x, 3.0)": (lambda n: mp.binomial(n, 3), [*FAR, 0, 1, 2, 3, -2.5, -3.0001, -1000.5]),
    "binom(5.0, x)": (lambda k: mp.binomial(5, k), [1e-6, 1, 2.4999, 5, 6, 7, 8.5, -1, -2]),
    "exprel(x)": (lambda x: mp.expm1(x) / x, [*GATE, 1.9, 2.1, -1.9, -2.1, -1e6, 90]),
    "boxcox(3.0, x)": (lambda p: mp.powm1(3, p) / p, GATE),
    "boxcox(x, 0.25)": (lambda x: 4 * mp.powm1(x, 0.25), FAR),
    "kl_div(x, 3.0)": (lambda x: x * mp.log(x / 3) - x + 3, [*FAR, 3.000001]),
    "kl_div(3.0, x)": (lambda y: 3 * mp.log(3 / y) - 3 + y, [*FAR, 3.000001]),
    "exp1(x)": (mp.e1, [1e-6, 0.25, 3, 40]),
    "expi(x)": (mp.ei, [*GATE, 90]),
    "ellipk(x)": (mp.ellipk, [*UNIT, 0.24, -0.24, -1e3, -1e12]),
    "ellipe(x)": (mp.ellipe, [*UNIT, 0.24, -0.24, -1e3, -1e12]),
    "sinc(x)": (mp.sincpi, both_signs(1e-6, 1e-3, 0.03, 0.31, 0.33, 2.25)),
}

KNOWN_SLOPES = {
    "ndtri(x)": (ndtri_slope, [1e-36, 1e-20, 1e-5, 0.25, 0.5, 0.9999999]),
    "erfcinv(x)": (lambda y: -ndtri_slope(y / 2) / mp.sqrt(8), [1e-36, 1e-5, 1, 1.9999999]),
    "betainc(3000.0, 1000.0, x)": (
        lambda x: x**2999 * (1 - x) ** 999 / mp.beta(3000, 1000),
        [0.7, 0.75, 0.78],
    ),
    "gammaincinv(1.0, x)": (lambda p: 1 / (1 - p), [0, 1e-20, 0.25, 0.9999999]),
    "igamma(5000.0, x)": (lambda x: x**4999 * mp.exp(-x) / mp.gamma(5000), [4800, 5000, 5300]),
    "igammac(2.5, x)": (lambda x: -(x**1.5) * mp.exp(-x) / mp.gamma(2.5), [0.1, 2, 70]),
    "scaled_modified_bessel_k0(x)": (
        lambda x: (mp.besselk(0, x) - mp.besselk(1, x)) * mp.exp(x),
        FAR,
    ),
    "scaled_modified_bessel_k1(x)": (
        lambda x: (mp.besselk(1, x) * (1 - 1 / x) - mp.besselk(0, x)) * mp.exp(x),
        FAR,
    ),
}

PLANE = [0.25 + 0.5j, 10 + 1j, -10 - 2j, 30 + 0.5j, 1 + 10j, -2 - 30j]
BRANCH_POINTS = [0.25 + 0.5j, 1.0001 + 1e-5j, -0.9999 - 1e-6j, 1e-5 + 1.0001j, -1e-6 - 0.9999j]

COMPLEX = {
    "tanh(x)": (mp.tanh, PLANE),
    "tan(x)": (mp.tan, PLANE),
    "sigmoid(x)": (sigmoid, PLANE),
    "silu(x)": (lambda x: x * sigmoid(x), PLANE),
    "expm1(x)": (mp.expm1, PLANE),
    "sinc(x)": (mp.sincpi, [1e-3 + 2e-3j, 0.02 + 0.02j, 0.25 + 0.5j]),
    "softsign(x)": (lambda x: x / (1 + abs(x)), [1e3 + 0j, -1e9 + 0j]),
    "asin(x)": (mp.asin, [*BRANCH_POINTS, 1e25 + 2e25j]),
    "acos(x)": (mp.acos, [*BRANCH_POINTS, 1e25 + 2e25j]),
    "asinh(x)": (mp.asinh, [*BRANCH_POINTS, 1e25 + 2e25j]),
    "acosh(x)": (mp.acosh, [*BRANCH_POINTS, 1e25 + 2e25j]),
    "atan(x)": (mp.atan, BRANCH_POINTS),
    "atanh(x)": (mp.atanh, BRANCH_POINTS),
}

real_dtypes = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)


@real_dtypes
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("text", SATURATING)
def test_a_saturating_function(text, order, dtype):
    function, points = SATURATING[text]
    if order == 2:  # near 0 most of these have a root, where only the absolute error is small
        points = [x for x in points if abs(x) > 0.1]
    assert_slopes(text, differentiated(function, order), points, dtype, order)


@real_dtypes
@pytest.mark.parametrize("text", CANCELLING)
def test_a_slope_that_is_a_small_difference(text, dtype):
    function, points = CANCELLING[text]
    assert_slopes(text, differentiated(function), points, dtype)


@real_dtypes
@pytest.mark.parametrize("text", KNOWN_SLOPES)
def test_a_special_function(text, dtype):
    assert_slopes(text, *KNOWN_SLOPES[text], dtype)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
@pytest.mark.parametrize("text", COMPLEX)
def test_a_complex_function(text, dtype):
    function, points = COMPLEX[text]
    assert_slopes(text, differentiated(function), points, dtype)


@pytest.mark.parametrize("text", ["asin(x)", "acos(x)"])
def test_on_a_cut_the_slope_is_that_of_the_values(text):
    points = [complex(real, imag) for real in (2, -2) for imag in (0.0, -0.0)]
    moved = [complex(x.real + 1e-7, x.imag) for x in points]
    k = pwjit.kernel(text, backend="interpreter")
    slopes = (k(np.array(moved)) - k(np.array(points))) / 1e-7
    np.testing.assert_allclose(gradient(text, points, torch.complex128, 1)[1], slopes.conj(), 1e-6)


@pytest.mark.parametrize("math", ["precise", "fast"])
def test_compiled_tanh_and_sigmoid(math):
    x = torch.tensor([-10.0, 10.0], requires_grad=True)
    for text, slope in (("tanh(x)", 8.2446e-9), ("sigmoid(2 * x)", 4.1223e-9)):
        (actual,) = torch.autograd.grad(pwjit.kernel(text, math=math)(x).sum(), x)
        np.testing.assert_allclose(actual, slope, rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "function", "points"),
    [
        ("binom(x, 3.0)", lambda n: mp.binomial(n, 3), [0, 2, 0.5, 7]),
        ("binom(5.0, x)", lambda k: mp.binomial(5, k), [-2, -1, 0, 6, 7]),
        ("betaln(x, 0.5)", lambda a: mp.log(mp.beta(a, 0.5)), [0.25, 3]),
        ("exprel(x)", lambda x: mp.expm1(x) / x, GATE),
        ("ellipk(x)", mp.ellipk, [1e-6, 0.24, 0.5, -3]),
    ],
)
def test_a_second_derivative_where_the_slope_changes_its_formula(text, function, points):
    assert_slopes(text, differentiated(function, 2), points, torch.float64, 2)
