"""The reductions under NumPy's rules, against NumPy: every dtype, special values and empty rows."""

import itertools
import warnings

import numpy as np
import pytest
from test_opinfo import kernel

import pwjit

NAMES = """
    sum prod mean amax amin max min argmax argmin any all count_nonzero var std nansum nanmean
    nanmax nanmin linalg.norm linalg.vector_norm
""".split()  # noqa: SIM905
DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]
AXES = (None, 0, -1, (0, 2), ())


def values(dtype, shape, special):
    """Small values with many ties, or the dtype's extreme and special ones."""
    rng = np.random.default_rng(dtype.num)
    if dtype.kind == "c":
        x = np.empty(shape, dtype)
        x.real = values(x.real.dtype, shape, special)
        x.imag = np.flip(x.real)
        return x
    pool = [0, 1, 1, 2, 3] if dtype.kind in "bu" else [-2, -1, 0, 1, 1, 3]
    if special and dtype.kind in "iu":
        pool += [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max // 2 + 1]
    elif special and dtype.kind == "f":
        pool += [np.nan, -np.nan, np.inf, -np.inf, -0.0]
    return rng.choice(np.array(pool, dtype), shape)


def check(call, x, *, prefix=""):
    """Without its prefix, a name follows the rule set of the arrays."""
    ours = kernel(f"def f(x): return {prefix}{call}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            expected = eval(f"np.{call}")
        except ValueError:
            with pytest.raises(pwjit.Error, match="of no elements has no value"):
                ours(x)
            return
    actual = ours(x)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), call
    if expected.dtype.kind in "fc":
        tolerance = 8 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=f"{call} of {x}")
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=f"{call} of {x}")


def calls(name):
    for axis, keepdims in zip(AXES, itertools.cycle((False, True))):
        if not isinstance(axis, tuple) or not name.startswith(("arg", "linalg.norm")):
            yield f"{name}(x, axis={axis}, keepdims={keepdims})"


@pytest.mark.parametrize("name", NAMES)
def test_every_dtype(name):
    prefix = "" if name in pwjit.ops() and name not in ("max", "min") else "np."
    for dtype, call in itertools.product(DTYPES, calls(name)):
        check(call, values(dtype, (3, 4, 2), False), prefix=prefix)
        # Which part of a complex product or quotient is NaN depends on the order of the steps.
        if dtype.kind != "c" or "max" in name or "min" in name:
            check(call, values(dtype, (3, 4, 2), True), prefix=prefix)


@pytest.mark.parametrize("name", NAMES)
def test_empty_dimensions(name):
    for code, shape, call in itertools.product("if", [(0, 4, 2), (3, 4, 0)], calls(name)):
        check(call, np.zeros(shape, code), prefix="np.")


@pytest.mark.parametrize(
    "call",
    [
        *(f"{name}(x, 1, dtype=np.float64)" for name in ("sum", "prod", "mean", "var", "nansum")),
        *(f"{name}(x, dtype=np.{to})" for name in ("sum", "prod") for to in ("int8", "bool_")),
        *(f"{name}(x, -1, ddof={ddof})" for name in ("var", "std") for ddof in (1, 0.5, 5, 7)),
        "var(a=x, correction=1)",
        *(f"linalg.norm(x, {order}, 1)" for order in (0, 1, 2, 3, 0.5, -1, "np.inf", "-np.inf")),
        "linalg.norm(x, 'fro')",
        "linalg.vector_norm(x, ord=1)",
    ],
)
def test_options(call):
    for code in "hf":
        check(call, values(np.dtype(code), (3, 5), False), prefix="np.")
