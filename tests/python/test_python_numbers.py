"""Arithmetic among Python's own integers gives Python's value, or an error. Python is the judge."""

import itertools
import math
import random

import numpy as np
import pytest
import torch
from support import counted, refused

import pwjit

EDGES = [0, 1, -1, 2, -3, 7, 63, 64, 3_000_000, 2**32, 2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1]
BINARY = """
    a + b; a - b; a * b; a / b; a // b; a % b; a ** b; a << b; a >> b; a & b; a | b; a ^ b; a < b
    a == b; max(a, b); min(a, b); pow(a, b); divmod(a, b)[0]; math.gcd(a, b); math.lcm(a, b)
    -a + 0 * b; ~a + 0 * b; abs(a) + 0 * b; round(a, b); int(a) + 0 * b; a if a > b else b
    a < float(b); a == float(b); float(b) <= a; int(float(a)) + 0 * b; a ** -2 + 0 * b
"""
CALLS = [call.strip() for line in BINARY.strip().splitlines() for call in line.split(";")]


def interpreted(text, **options):
    return pwjit.kernel(text, backend="interpreter", promotion="numpy", **options)


def outcome(kernel, *arguments):
    try:
        return kernel(*arguments).item()
    except pwjit.Error:
        return None


def python_outcome(call, a, b):
    """None if Python refuses, or would run out of memory."""
    grows = (call in ("a ** b", "pow(a, b)") and abs(a) > 1) or (call == "a << b" and a != 0)
    if grows and b > 200:
        return None
    if call == "round(a, b)":
        b = max(b, -200)
    try:
        return eval(call, {"a": a, "b": b, "math": math})
    except (ArithmeticError, ValueError):
        return None


def as_scalars(call):
    kernel = interpreted(f"def f(a, b): return {call}")
    return lambda a, b: outcome(kernel, a, b)


def as_literals(call):
    return lambda a, b: outcome(interpreted(f"a = {a}\nb = {b}\n{call}"))


def as_varying(call):
    """A choice by element is still a Python integer, but only the kernel can compute with it."""
    kernel = interpreted(f"def f(m, n, c):\n a, b = (m, n) if c else (0, 1)\n return {call}")
    return lambda a, b: outcome(kernel, a, b, np.ones(1, bool))


@pytest.mark.parametrize("form", [as_scalars, as_literals, as_varying])
@pytest.mark.parametrize("call", CALLS)
def test_each_operation_gives_pythons_value_or_an_error(call, form):
    run = form(call)
    pairs = list(itertools.product(EDGES, repeat=2))
    for a, b in pairs[:: 3 if form is as_literals else 1]:
        expected, actual = python_outcome(call, a, b), run(a, b)
        if (
            isinstance(expected, float)
            and actual is not None
            and (form is as_varying or "-2" in call)
        ):
            assert actual == pytest.approx(expected, rel=5e-16, abs=0), (a, b)
        elif actual is not None:
            assert actual == expected, (a, b)
        elif abs(a) < 100 and abs(b) < 100 and expected is not None:
            is_fraction = isinstance(expected, float) and ("**" in call or "pow" in call)
            assert is_fraction or abs(expected) >= 2**63 or (a, b) == (-2, 63), (a, b)


@pytest.mark.parametrize("promotion", ["numpy", "torch"])
@pytest.mark.parametrize(
    ("text", "scalar"),
    [
        ("a * 2 ** -n", 3),
        ("a * (1 - 2 ** (1 - n))", 8),
        ("a / (n * n * n)", 3_000_000),
        ("a * (1 << n)", 100),
        ("a * (n * n * n % 1000003)", 2**40),
        ("a * 10 ** 30 / n", 7),
        ("a * (n / 3)", 2**62 + 129),
        ("a * n ** -2", 10),
        ("a * int(n)", 1e30),
        ("a * math.floor(n)", -1e25),
    ],
)
def test_a_wide_or_fractional_result_reaches_a_float(text, scalar, promotion):
    result = pwjit.kernel(text, promotion=promotion)(np.array([6.0]), scalar)
    assert result.tolist() == [eval(text, {"a": 6.0, "n": scalar, "math": math})]


@pytest.mark.parametrize("promotion", ["numpy", "torch"])
def test_the_top_bit_reaches_a_uint64(promotion):
    x = np.array([5], np.uint64)
    flip = pwjit.kernel("x ^ (1 << t)", promotion=promotion)
    assert flip(x, 63).tolist() == [9223372036854775813]
    with refused("overflowed 64 bits.*computed from 't'"):
        flip(x, 64)
    assert pwjit.kernel("x ^ ((1 << t) - 1)", promotion=promotion)(x, 64).tolist() == [2**64 - 6]
    assert pwjit.kernel("x ^ ((1 << 64) - 1)", promotion=promotion)(x).tolist() == [2**64 - 6]
    each = "def f(x, n):\n for t in range(n): x ^= 1 << t\n return x"
    assert pwjit.kernel(each, promotion=promotion)(x, 64).tolist() == [2**64 - 6]
    with refused("overflowed"):
        pwjit.kernel(each, promotion=promotion)(x, 65)


def test_a_dtype_asks_for_wrapping():
    assert interpreted("int64(n) * n * n")(3_000_000) == 27 * 10**18 - 2**64
    assert interpreted("int64(1 << n)")(63) == -(2**63)
    assert pwjit.kernel("x | (1 << n)")(torch.tensor([1]), 63).tolist() == [1 - 2**63]


def test_a_new_scalar_compiles_nothing():
    kernel, a = pwjit.kernel("a * 2 ** -n + a / (n * n * n)"), np.ones(3)
    kernel(a, 1)
    with counted() as counts:
        for n in (2, -5, 3_000_000):
            assert kernel(a, n)[0] == 2**-n + 1 / n**3
    assert counts["compiles"] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x + n // (n - 3)", "divided by zero; it is computed from 'n'"),
        ("x + (n << -n)", "negative count"),
        ("x * 2 ** -n", "write its base as a float"),
        ("x + n ** 50", "int64"),
        ("x + int(n * inf)", "overflowed"),
        ("x & ~(n > 2)", "write 'not'"),
        ("def f(x, n):\n for i in range(0, 9, n - 3): x += 1\n return x", "step"),
        ("def f(x, n):\n for i in range(100 * n): x = int8(x) + i\n return x", "299 does not fit"),
    ],
)
def test_an_error_names_its_cause(text, cause):
    with refused(cause):
        pwjit.kernel(text)(np.array([1]), 3)


@pytest.mark.parametrize(
    "body",
    [
        "return x + 6 // n if n else x",
        "return x + 6 // n if x > 0 and n != 0 else x",
        "if x < 0 or n == 0: return x\n return x + 6 // n",
        "for i in range(n): x += i // n + 6 // n\n return x",
        "while x < 0 or n > x * 0 > -1 and n > 0: x += 6 // n if n else 1\n return x",
    ],
)
def test_a_branch_that_is_not_taken_checks_nothing(body):
    assert pwjit.kernel(f"def f(x, n):\n {body}")(np.array([1, 2]), 0).tolist() == [1, 2]


@pytest.mark.parametrize(
    "step",
    [
        "x += n << (i % 8)",
        "x += n << (i // 20)",
        "x += n << (i - i)",
        "if i < n // 10: x += n ** i",
        "x += 1 << i\n  if x > 50: break",
        "for j in range(i, n): x += 1 << (j - i) // 10",
        "for j in range(i, n): x = int64(uint32(x) + (j - i))",
    ],
)
def test_a_bound_that_no_round_reaches_refuses_nothing(step):
    text = f"def f(x, n):\n for i in range(n):\n  {step}\n return x"
    scope = {"int64": int, "uint32": int}
    exec(text, scope)
    assert pwjit.kernel(text)(np.array([1]), 90).tolist() == [scope["f"](1, 90)]


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["i", "i", "j", "k", "n", "n", "1", "2", "3", "(-5)", "1000003"])
    a, b = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    return rng.choice(
        [
            *(f"({a} {sign} {b})" for sign in ("+", "+", "-", "*", "*", "*", "//", "%", "&", "^")),
            *(f"({a} {sign} (i % 70))" for sign in ("<<", ">>")),
            *(f"({a} << j)", f"({a} ** j)", f"(-{a})", f"abs({a})", f"max({a}, {b})"),
            *(f"({a} if i < c else {b})", f"({a} if {b} > 2 else 9)", f"(4, 5, 6)[{a}]"),
        ]
    )


def random_loop(rng):
    """Every value counts toward the result, so no check may be dropped as needless."""
    return f"""def f(t, n):
        c = 66 if t else 3
        k = {rng.choice(["0", "1", "n"])}
        for i in range({rng.choice(["c", "70", "n % 80", "70, 0, -3", "1, c + 2"])}):
            for j in range({rng.choice(["2", "c % 4", "1, 4"])}):
                if {rng.choice(["i > 0", "i != c", "j < 2", "True", "n != 0 and c"])}:
                    k {rng.choice(["+=", "-=", "^="])} {random_expression(rng, 2)}
            {rng.choice(["pass", "pass", "if i == c: break"])}
        return k + {rng.choice(["0", "1", "n"])}"""


@pytest.mark.parametrize(("backend", "count"), [("interpreter", 300), ("llvm", 12)])
def test_random_loops_agree_with_python(backend, count):
    rng, answered = random.Random(13), 0
    for _ in range(count):
        text, scope = random_loop(rng), {}
        exec(text, scope)
        kernel = pwjit.kernel(text, backend=backend)
        for n in (0, 3, -7, 2**31, 2**62):
            t = rng.choice([False, True])
            actual = outcome(kernel, np.array([t]), n)
            if actual is not None:  # Python might run out of memory where the kernel refuses
                assert actual == scope["f"](t, n), (text, t, n)
                answered += 1
    assert answered > 2 * count


def test_gradients_see_the_same_numbers():
    x = torch.tensor([1.0, -1.0], dtype=torch.float64, requires_grad=True)
    text = """def f(x, n):
        y = x * 2 ** -n if x > 0 else x / (n * n * n)
        for i in range(3):
            y += x * (12 // i if x < 0 and i > 0 else 0)
        return y"""
    for n in (3, 3_000_000):
        (slope,) = torch.autograd.grad(pwjit.kernel(text)(x, n).sum(), x)
        assert slope.tolist() == pytest.approx([2**-n, 1 / n**3 + 18], rel=1e-15)


def test_a_python_float_reaches_a_wide_output_whole():
    out = torch.empty(2, dtype=torch.float64)
    assert pwjit.kernel("s")(3.1415926, out=out).tolist() == [3.1415926] * 2
    assert pwjit.kernel("s * 0.1 + 1e300")(3.0, out=out).tolist() == [1e300] * 2
    assert pwjit.kernel("0.1 if c else 0.2")(torch.tensor([1, 0]), out=out).tolist() == [0.1, 0.2]
    assert pwjit.kernel("0.1 if c else 0.2")(torch.tensor([1, 0])).dtype == torch.float32
    wide = torch.empty(1, dtype=torch.complex128)
    assert pwjit.kernel("s")(0.1 + 0.2j, out=wide).tolist() == [0.1 + 0.2j]
