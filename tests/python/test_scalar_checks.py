"""A Python number that a function cannot take is an error, as a constant and at run time."""

import math
import random

import numpy as np
import pytest
import torch

import pwjit


def interpreted(call, **options):
    return pwjit.kernel(f"def f(x, n): return {call}", backend="interpreter", **options)


def with_constant(call, n, **options):
    return pwjit.kernel(f"def f(x):\n n = {n}\n return {call}", backend="interpreter", **options)


def body_can_fail(kernel, *arguments):
    return "fail_if" in kernel.explain(*arguments, format="ir").split("\nprogram")[1]


ARGUMENTS = [
    ("dropout(x, n, 1, 0)", [0, 0.5, 1.0], [-0.5, 1.5, 2, math.nan], "dropout's probability p"),
    ("softshrink(x, n)", [0, 0.5], [-0.5, -1, math.nan], "softshrink's lambd"),
    ("hardtanh(x, n, 1.0)", [-1, 1.0], [1.5, 2], "hardtanh's min_val"),
    ("hardtanh(x, -1, n)", [-1, 1.0], [-1.5, -2], "hardtanh's min_val"),
    ("celu(x, n)", [-1.0, 2], [0, 0.0, -0.0], "celu's alpha"),
    ("polygamma(n, x)", [0, 2, 170], [-1, 171], "polygamma's order n"),
    ("x * round(2.5, n)", [-22, 22], [-23, 23], "round's decimals"),
]


@pytest.mark.parametrize("promotion", ["torch", "numpy"])
@pytest.mark.parametrize(("call", "good", "bad", "message"), ARGUMENTS)
def test_a_scalar_is_refused_as_the_constant_is(call, good, bad, message, promotion):
    x = np.array([-2.5, 0.25, 3.0])
    kernel = interpreted(call, promotion=promotion)
    for n in good:
        expected = with_constant(call, n, promotion=promotion)(x)
        np.testing.assert_allclose(kernel(x, n), expected, rtol=1e-14)
        assert not body_can_fail(kernel, x, n)
    for n in bad:
        out = np.full(3, 7.0)
        with pytest.raises(pwjit.Error, match=message):
            kernel(x, n, out=out)
        assert (out == 7).all()
        with pytest.raises(pwjit.Error, match=message):
            with_constant(call, n, promotion=promotion)(x)
    guarded = interpreted(f"{call} if x > 0 else x", promotion=promotion)
    assert not body_can_fail(guarded, x, good[0])
    with pytest.raises(pwjit.Error, match=message):
        guarded(x, bad[0])
    tensor = np.full(3, bad[0])
    assert kernel(x, tensor).shape == (3,)
    assert not body_can_fail(kernel, x, tensor)


def test_a_counter_is_checked_in_each_round():
    text = "def f(x, n):\n for i in range(n):\n  x = dropout(x, 0.5 * i, 1, 0)\n return x"
    kernel = pwjit.kernel(text, backend="interpreter")
    assert kernel(np.ones(1), 3) == 0
    with pytest.raises(pwjit.Error, match="dropout's probability p"):
        kernel(np.ones(1), 4)


def test_a_condition_on_scalars_guards_a_check():
    kernel = interpreted("celu(x, n) if n else x")
    assert kernel(np.array([-1.0]), 0.0) == -1


INTEGERS = [0, 1, -1, 127, 128, -128, -129, 255, 256, -255, -256, 1000, 2**31, 2**32, 2**63]
TORCH = """
    clamp(x, n, None); clamp(x, None, n); clip(x, n, n); clamp_min(x, n); clamp_max(x, n)
    where(x > 1, x, n); where(x > 1, n, x); masked_fill(x, x > 1, n); x ** n; pow(x, n)
    add(x, x, alpha=n); rsub(x, x, alpha=n); addcmul(x, x, x, value=n); threshold(x, 1, n)
    threshold(x, n, 0); x // n; x % n; fmod(x, n); floor_divide(x, n); remainder(x, n)
    div(x, n, rounding_mode='trunc'); div(x, n, rounding_mode='floor'); x + n
"""
NUMPY = """
    clip(x, n, None); clip(x, None, n); np.clip(x, n, n); where(x > 1, x, n); x ** n; x // n; x % n
"""


def calls(table):
    return [call.strip() for line in table.strip().splitlines() for call in line.split(";")]


def outcome(function, *arguments):
    try:
        with np.errstate(all="ignore"):
            return function(*arguments).tolist()
    except (pwjit.Error, RuntimeError, OverflowError, ValueError):
        return None


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32"])
@pytest.mark.parametrize(
    ("library", "call"),
    [("torch", call) for call in calls(TORCH)] + [("numpy", call) for call in calls(NUMPY)],
)
def test_an_integer_is_refused_where_the_library_refuses_it(library, call, dtype):
    module = torch if library == "torch" else np
    x = module.asarray([1, 2, 100], dtype=getattr(module, dtype))
    theirs = eval(f"lambda x, n: {call}", vars(module) | {"np": np})
    kernel = interpreted(call, promotion=library)
    for n in INTEGERS:
        if call.startswith("rsub") and abs(n) == -module.iinfo(x.dtype).min != 0:
            continue  # PyTorch checks -alpha
        expected, found = outcome(theirs, x, n), outcome(kernel, x, n)
        assert outcome(with_constant(call, n, promotion=library), x) == found, n
        is_exact_bound = call.startswith(("cl", "threshold(x, n")) and library == "torch"
        fits = module.iinfo(x.dtype).min <= n <= module.iinfo(x.dtype).max
        if (
            call.startswith("cl")
            and library == "torch"
            and not fits
            and torch.__version__ >= "2.14"
        ):
            continue  # Later releases have other rules; see docs/differences.md.
        if is_exact_bound and dtype == "uint8" and n < 0:  # PyTorch wraps it
            assert (found is None) == (expected is None), n
        else:
            assert found == expected, n
    guarded = interpreted(f"({call}) if x > 1 else x", promotion=library)
    assert "**" in call or "pow" in call or not body_can_fail(guarded, x, 1)


@pytest.mark.parametrize("name", ["maximum", "minimum", "fmax", "fmin", "max", "min"])
def test_an_integer_that_is_chosen_by_size_never_wraps(name):
    x = torch.tensor([1, 200], dtype=torch.uint8)
    for kernel in interpreted(f"{name}(x, n)"), interpreted(f"{name}(n, x)"):
        assert kernel(x, 7).tolist() == ([7, 200] if "max" in name else [1, 7])
        for n in -1, 256:
            with pytest.raises(pwjit.Error, match="does not fit uint8"):
                kernel(x, n)


def test_a_tensor_or_a_float_may_be_a_zero_divisor():
    x = torch.tensor([4, 5])
    assert interpreted("x // n")(x, torch.tensor([0, 2])).tolist() == [0, 2]
    assert interpreted("x // n")(x, 0.0).tolist() == [math.inf] * 2
    assert interpreted("x // n if n else x")(x, 0).tolist() == [4, 5]
    assert interpreted("gcd(x, n) + lcm(x, n)")(x, 0).tolist() == [4, 5]


def test_a_python_float_is_rounded_as_python_rounds_it():
    kernel = interpreted("round(x, n)", promotion="numpy")
    draw = random.Random(0)
    cases = [(2.675, 2), (-2.675, 2), (0.125, 2), (-0.05, 1), (250.0, -2), (1e300, 22), (2.5, 0)]
    for _ in range(3000):
        n = draw.randint(-22, 22)
        cases.append((float(f"{draw.randrange(10 ** draw.randint(0, 17))}5e{-n - 1}"), n))
    for x, n in cases:
        assert repr(kernel(x, n).item()) == repr(round(x, n)), (x, n)
    assert with_constant("x * round(2.675, n)", 2)(np.ones(1)) == 2.67
    assert interpreted("np.round(x, n)", promotion="numpy")(2.675, 2) == np.round(2.675, 2)


def test_an_overflow_in_a_late_element_marks_out_as_written():
    kernel = pwjit.kernel(
        "def f(x):\n k = 1\n for i in range(x):\n  k *= 3\n return k", backend="interpreter"
    )
    out = torch.zeros(2, dtype=torch.int64)
    with pytest.raises(pwjit.Error, match="overflowed"):
        kernel(torch.tensor([2, 50]), out=out)
    assert out._version == 1
    with pytest.raises(pwjit.Error, match="shape"):
        kernel(torch.tensor([1, 2, 3]), out=out)
    assert out._version == 1


@pytest.mark.parametrize("promotion", ["torch", "numpy"])
def test_an_integer_must_fit_the_other_branchs_dtype(promotion):
    x = np.array([1, 2, 100], np.int8)
    call = "x if x > 1 else n"
    kernel = interpreted(call, promotion=promotion)
    assert kernel(x, -128).tolist() == [-128, 2, 100]
    for attempt in (
        lambda: kernel(x, 1000),
        lambda: with_constant(call, 1000, promotion=promotion)(x),
    ):
        with pytest.raises(pwjit.Error, match="1000"):
            attempt()
