"""@pwjit.kernel on Python functions."""

import functools
import inspect
import math
import math as m
import types
from math import floor as round_down

import numpy as np
import numpy as xp
import pytest
import torch
import torch.nn.functional as F
from numpy import float16 as half
from numpy import sqrt as root
from support import assert_same, load, refused, run_python
from torch.nn.functional import relu as rectify

import pwjit
import pwjit as pw

X = np.array([0.25, 1.0, 4.0, 9.0], np.float32)
SCALE = -3
COEFFICIENTS = [1.0, -0.5, 0.25]
SETTINGS = types.SimpleNamespace(offset=0.5, dtype=torch.int16)


def square_plus(x, offset=SCALE):
    return x * x + offset


def test_a_kernel_keeps_its_functions_name_and_signature():
    @pwjit.kernel
    def swish(x: np.ndarray, beta: float = 1.0) -> np.ndarray:
        """Self-gated."""
        gate: np.ndarray = 1 / (1 + exp(-beta * x))  # a comment
        return x * gate

    np.testing.assert_allclose(swish(X, beta=2.0), X / (1 + np.exp(-2 * X)), rtol=1e-6)
    assert (swish.__name__, swish.__doc__) == ("swish", "Self-gated.")
    assert list(inspect.signature(swish).parameters) == ["x", "beta"]


def test_the_decorator_takes_options():
    @pw.kernel(promotion="torch", constants={"n": 2})
    def divide(x, n, *, by):
        return x * n / by

    assert_same(divide(np.array([1, 2]), by=4), np.array([0.5, 1], np.float32))


def test_libraries_go_by_any_import_name():
    @pwjit.kernel
    def f(x):
        return (
            xp.sqrt(x) + root(x) + m.sqrt(x) + round_down(x) + F.relu(-x) + rectify(x) + pw.abs(x)
        )

    assert_same(f(X), (3 * np.sqrt(X) + np.floor(X) + 2 * X).astype(np.float64))


def test_a_librarys_function_keeps_its_meaning():
    sign = torch.sign
    nan = np.array([np.nan])
    assert pwjit.kernel(lambda x: sign(x))(nan) == 0
    assert np.isnan(pwjit.kernel(lambda x: xp.sign(x))(nan))
    assert pwjit.kernel(lambda x: xp.max(x, 0))(X) == X.max()


def test_constants_come_from_globals_closures_and_attributes():
    e = 2

    @pwjit.kernel
    def f(x):
        y = SCALE**e + SETTINGS.offset
        for c in COEFFICIENTS:
            y = y * x + c
        return y + math.tau - 2 * np.pi

    expected = ((np.float32(9.5) * X + 1) * X - 0.5) * X + 0.25 + math.tau - 2 * np.pi
    assert_same(f(X), expected)


@pytest.mark.parametrize(
    "constant",
    [True, -7, 0.1, -math.inf, math.nan, 2 - 1j, np.float64(0.1), np.int64(3), np.complex128(1j)],
)
def test_a_constant_acts_as_it_does_in_numpy(constant):
    assert_same(pwjit.kernel(lambda x: x + constant)(X), X + constant)


def test_dtypes_go_by_any_name():
    @pwjit.kernel
    def f(x):
        return half(x), np.double(x), cast(x, SETTINGS.dtype), x + np.finfo(np.float16).eps

    assert [y.dtype for y in f(X)] == ["float16", "float64", "int16", "float32"]


def test_a_parameter_or_local_hides_a_global():
    @pwjit.kernel
    def f(X, m):
        SCALE = 2
        return X * SCALE + m.real

    assert_same(f(X, 1), 2 * X + 1)


def test_helpers_are_functions_and_kernels():
    @pwjit.kernel
    def twice(x):
        return square_plus(x) + square_plus(x, offset=1)

    expression = pwjit.kernel("a * b + c", constants={"b": 10})
    text = pwjit.kernel(
        """
        SHIFT = 1
        def square_plus(x): return x + SHIFT
        def f(x, n, y=SHIFT): return square_plus(x) * n + y
        """,
        constants={"n": 2},
    )

    @pwjit.kernel
    def f(x):
        return twice(x) + twice(-x), expression(x, c=1), text(x, 5), text(x), square_plus(x)

    expected = 4 * X * X - 4, X * 10 + 1, 2 * X + 7, 2 * X + 3, X * X - 3
    for actual, wanted in zip(f(X), expected, strict=True):
        assert_same(actual, wanted)


def test_helpers_that_share_a_name_stay_apart():
    def scaled_by(factor):
        def floor(x):
            return x * factor

        return floor

    double, triple = scaled_by(2), scaled_by(3)
    f = pwjit.kernel(lambda x: double(x) + triple(x) + floor(x))
    assert_same(f(X), 5 * X + np.floor(X))


def test_a_helper_may_be_defined_later():
    @pwjit.kernel
    def f(x):
        return later(x) + 1

    @pwjit.kernel
    def g(x):
        return f(x) * 2

    def later(x):
        return -x

    assert_same(g(X), 2 - 2 * X)
    assert_same(f(X), 1 - X)


class Model:
    GAIN = 4

    @pwjit.kernel
    def amplify(x):
        """A docstring that is
not indented."""  # fmt: skip
        return Model.shift(x) * Model.GAIN

    @staticmethod
    @pwjit.kernel
    def shift(x, by=GAIN):
        return x + by

    @pwjit.kernel
    @staticmethod
    def negate(x):
        return -x


def test_a_kernel_in_a_class_is_static():
    assert_same(Model.amplify(X), (X + 4) * 4)
    assert_same(Model().amplify(X), (X + 4) * 4)
    assert_same(Model().negate(X), -X)
    with refused("static method"):
        pwjit.kernel(lambda self, x: x)


def test_lambdas_on_one_line_are_told_apart():
    plus, minus = pwjit.kernel(lambda x: x + 1), pwjit.kernel(lambda x: x - 1)
    inner = pwjit.kernel((lambda n: lambda x: x * n)(5))
    assert [f(1) for f in (plus, minus, inner)] == [2, 0, 5]


def test_a_wrapper_is_never_skipped():
    def plus_one(function):
        @functools.wraps(function)
        def wrapper(x):
            return function(x) + 1

        return wrapper

    @pwjit.kernel
    @plus_one
    def f(x):
        return x * 2

    assert_same(f(X), 2 * X + 1)


def test_a_long_sum_is_not_nesting(tmp_path):
    module = load(tmp_path, f"ONE = 1\ndef f(x):\n\treturn x{' + ONE' * 800}\n")
    assert_same(pwjit.kernel(module.f)(X), X + 800)


def test_a_later_definition_in_the_file_hides_the_languages(tmp_path):
    text = "import pwjit\nf = pwjit.kernel(lambda x: relu(x) + e)\ndef relu(x): return -x\ne = 1\n"
    assert_same(load(tmp_path, text).f(X), 1 - X)


PRELUDE = """\
import numpy as xp, os, pwjit
LONG_NAME, TABLE = 1, xp.ones(3)
def helper(x):
    return x & LONG_NAME
inner = pwjit.kernel(helper)
class Outer:
    @pwjit.kernel
    def f(x):
"""


@pytest.mark.parametrize(
    ("line", "culprit", "message"),
    [
        ("return xp.exp(x) * LONG_NAME + sigmod(x)", "sigmod", "sigmoid"),
        ("return LONG_NAME + [v for v in x]", "x]", "for"),
        ("return LONG_NAME * xp.fft.fft(x)", "xp.fft", "fft"),
        ("return x + TABLE", "TABLE", "TABLE is a numpy.ndarray.*as arguments"),
        ("return x + os.getpid()", "os.getpid", r"os.getpid is a builtin.*pwjit.ops\(\)"),
        ("return x + os.nothing", "os.nothing", "os.nothing is not defined"),
        ("return 'é€' == 'e' or LONG_NAME + undefined", "undefined", "undefined"),
        ("return LONG_NAME + (x << LONG_NAME)", "<<", "float32"),
        ("with x: pass", "with", "with"),
    ],
)
def test_an_error_points_into_the_users_file(tmp_path, line, culprit, message):
    line = " " * 8 + line
    with refused(message) as caught:
        load(tmp_path, f"{PRELUDE}{line}\n").Outer.f(X)
    first, shown, caret = str(caught.value).split("\n")
    assert first.startswith(f"{tmp_path / 'user.py'}:9:{line.index(culprit) + 1}: ")
    assert (shown, caret) == ("    " + line, "    " + " " * line.index(culprit) + "^")


@pytest.mark.parametrize("name", ["helper", "inner"])
def test_an_error_in_a_helper_points_at_the_helper(tmp_path, name):
    with refused(r"user.py:4:14: .*\n +return x & LONG_NAME\n"):
        load(tmp_path, f"{PRELUDE}        return {name}(x)\n").Outer.f(X)


def test_recursion_and_starred_parameters_are_refused():
    def forever(x):
        return forever(x)

    with refused("(?i)recurs|itself"):
        pwjit.kernel(forever)(X)
    with refused(r"test_decorator.py:\d+.*no \* or \*\*"):
        pwjit.kernel(lambda *xs: xs)


def test_a_function_without_source_points_to_the_text_form():
    with refused(r"no source.*pwjit.kernel\(\"a \* b"):
        pwjit.kernel(eval("lambda x: x"))


def test_a_notebook_cell_has_source(tmp_path):
    pytest.importorskip("IPython")
    output = run_python(
        r"""
        from IPython.core.interactiveshell import InteractiveShell
        shell = InteractiveShell()
        for cell in [
            "import pwjit\nGAIN = 3\ndef helper(x): return x * GAIN",
            "%xmode Minimal\n@pwjit.kernel\ndef f(x):\n    return helper(x) + 1",
            "print('result', f(2))",
        ]:
            shell.run_cell(cell, store_history=True).raise_error()
        """,
        IPYTHONDIR=str(tmp_path),
    )
    assert "result 7" in output
