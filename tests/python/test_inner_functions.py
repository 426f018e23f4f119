"""Inner functions, partial applications and iteration mean what they do in Python."""

import functools
import textwrap

import numpy as np
import pytest
import torch
from support import assert_same, load, refused

import pwjit

HEADER = """
import functools
import numpy as np
SQUARES = [n * n for n in range(4)]
negate = lambda t: -t
def apply(g, t): return g(t)
def twice(g): return lambda t: g(g(t))
def scaler(s):
    def scale(t, more=1): return t * s * more
    s = s + 1
    return scale
def affine(t, a, b=0, *, c=1): return (t * a + b) * c
def f(x, y):
"""

BODIES = [
    "def g(t): return t * y\nreturn g(x) + g(2)",
    "def g(t: float, k: int = 3) -> float:\n '''Docs.'''\n return t * k\nreturn g(x) + g(y, k=2)",
    # A variable is read when the function is called, and a default when it is made.
    "g = lambda: y\ny = y * x\nreturn g()",
    "g = lambda t: t * s\ns = x + 1\nreturn g(y)",
    "g = lambda t, y=y: t * y\ny = x * 5\nreturn g(y) + g(x, 2)",
    "g = lambda t: t * s\ns = x\nh = twice(g)\ns = y\nreturn h(3)",
    "g = lambda t: t * s\nh = functools.partial(g, x)\ns = y\nreturn h()",
    "fs = ()\nfor c in (x, y): fs += (lambda: c,)\nreturn fs[0]() * fs[1]()",
    "fs = [lambda t, c=c: t * c for c in (x, y)]\nreturn fs[0](2) + fs[1](3)",
    "g, h = scaler(x), scaler(y)\nreturn g(y) + h(x, more=2) + twice(h)(1)",
    "def g(t): return h(t) + 1\ndef h(t): return t * y\nreturn apply(g, x)",
    "def g(a):\n def h(b): return a * b * y\n return h(2) + apply(h, x)\nreturn g(x)",
    "def g(x):\n y = x * 2\n return y\nreturn g(y) * x + y",
    "def abs(t): return t * t\nreturn abs(x) + negate(y)",
    # Under conditions and in loops
    "g = lambda: s\ns = x\nif x > y: s = y * y\nreturn g()",
    "g = lambda: s * y\ns = x\nfor i in range(3): s = g() + i\nreturn s",
    "for i in range(3):\n def g(t):\n  if t > 1: return t\n  return t + i * y\n x = g(x)\nreturn x",
    "g = scaler(x) if x > y else scaler(y * 2)\nreturn g(x)",
    "g = scaler(x)\nfor i in range(2): g = scaler(g(y))\nreturn g(1)",
    "def make(s):\n g = lambda: s\n if s > 0: return g\n s = s * y\n return g\nreturn make(x)()",
    # functools
    "return functools.partial(affine, x, b=y)(2, c=3) + functools.partial(affine, b=1)(x, y, b=2)",
    "return functools.partial(functools.partial(affine, c=y), x)(2)",
    "return apply(functools.partial(max, y, x * x), x)",
    "return functools.reduce(lambda a, c: a * x + c, (1, y, 3)) + functools.reduce(affine, (), y)",
    # Iteration
    "for n, c in enumerate((2, y, 4), 1): x = x * c + n\nreturn x",
    "for a, b, c in zip((1, 2, 3), (x, y), range(9)): x = x + a * b + c\nreturn x",
    "for n, (a, b) in enumerate(zip((x, y), (y, 2), strict=True)): y = y + n * a * b\nreturn y",
    "for c in reversed(range(1, 8, 3)): y = y * x + c\nreturn y",
    "return sum(c * x**n for n, c in enumerate((1, y, 3)))",
    "return sum([a * b for a in (x, 2) for b in (a, y) if b is not None]) + SQUARES[3]",
    "return sum(n * x for n in range(9) if n % 2 if n != 3) + max(t * t for t in (x, y))",
    "for t in [x * n for n in (1, 2)]: x = x + t\nreturn x",
    "for t in (t * y for t in (x, 2)): x = x + t\nreturn x",
    "z = [x * 2 for x in (x, y)]\nreturn z[1] * x",
    "return sum([sum([a * b for a in (x, y)]) for b in (x, 2)])",
    "a, b = map(negate, (x, y))\nreturn affine(*tuple(map(affine, (a, b), (2, y))), c=2)",
    "xs, ys = zip(*[(x, 1), (y, 2)])\nreturn affine(*xs, *ys[1:]) + len(list(zip()))",
    "with np.errstate(divide='ignore', over='warn'):\n y = x * y\nreturn y",
    "if x is None: raise ValueError(f'no {x}')\nreturn x * y",
]


def text_of(body):
    return HEADER + textwrap.indent(body, " ") + "\n"


@pytest.mark.parametrize("body", BODIES)
def test_values_and_gradients_are_pythons(body, tmp_path):
    text = text_of(body)
    function = load(tmp_path, text).f
    x = torch.tensor([-1.5, 0.5, 2.0], dtype=torch.float64, requires_grad=True)
    y = torch.tensor([0.25, -3.0, 2.5], dtype=torch.float64, requires_grad=True)

    def with_gradients(result):
        return result, *torch.autograd.grad(result.sum(), (x, y), materialize_grads=True)

    expected = with_gradients(torch.stack([function(*pair) for pair in zip(x, y, strict=True)]))
    for source in (text, function):
        ours = pwjit.kernel(source, backend="interpreter")(x, y)
        torch.testing.assert_close(with_gradients(ours), expected)


def test_an_inner_function_sees_shapes():
    def f(x, w):
        def centred(t):
            return t - (t * w).sum(-1, keepdims=True)

        return sum(centred(x * n) for n in (1, 2)), [t.sum() for t, _ in zip((w,), (x,))][0]  # noqa: B905, RUF015

    x, w = np.arange(6.0).reshape(2, 3), np.arange(3.0)
    for ours, theirs in zip(pwjit.kernel(f)(x, w), f(x, w), strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("g = lambda t: g(t)\nreturn g(x)", "'g' calls itself"),
        ("def g(t): return h(t)\ndef h(t): return g(t)\nreturn g(x)", "calls itself"),
        ("g = lambda h: h(h)\nreturn g(g)", "calls itself"),
        ("g = lambda: s\nx = g()\ns = 1\nreturn x", "reads 's', which has no value here"),
        ("return [lambda: c for c in (x, y)][0]()", "give the function the parameter c=c"),
        ("if x > 0: s = 1\nreturn (lambda: s)()", "'s' may be unassigned"),
        ("return (lambda t: t * y)(x, y=1)", "has no parameter 'y'"),
        ("return (lambda t: t * y)(x, 1)", "too many arguments"),
        ("g = negate if x > 0 else abs\nreturn g(x)", "can choose only between numbers"),
        ("return lambda: x", "outputs must be numbers"),
        ("return detach(lambda: x)()", "pass those numbers as arguments"),
        ("def g():\n nonlocal x\n return x\nreturn g()", "'nonlocal' is not in"),
        ("@promote('float')\ndef g(t): return t\nreturn g(x)", "move it to the top level"),
        ("for i in range(2):\n def g(): break\nreturn x", "outside a loop"),
        ("z = zip((x,), (y,))\nreturn x", r"read only once.*tuple\(...\)"),
        ("return apply(sum, (t for t in (x, y)))", "read only once"),
        ("return tuple(map(reversed, [(x, y)]))[0][0]", "read only once"),
        ("for t in (x * n for n in (1, 2)): x = t\nreturn x", "the loop changes 'x'"),
        ("for t in map(lambda n: x * n, (1, 2)): x = t\nreturn x", "the loop changes 'x'"),
        ("return tuple(zip((x,), (), strict=True))", "given 1 items, and then 0"),
        ("return sum(t for t in x)", r"range\(len\(t\)\)"),
        ("return sum(t for t in (x, y) if t > 0)", "must be known at compile time"),
        ("return sum(i for i in range(int(x)))", "bind them with constants="),
        ("return len(range(10**9))", "a tuple may hold"),
        ("z = [t for t in (x, y)]\nreturn t", "unknown name 't'"),
        ("with torch.no_grad():\n return x", r"write detach\(x\)"),
        ("with np.errstate(all='raise'):\n return x", "cannot trap"),
        ("raise TypeError('no floats')", r"raises TypeError\('no floats'\)"),
        ("if x < 0: raise ValueError\nreturn x", "check before the call"),
        ("x[x < 0] = 0\nreturn x", r"write y = where\(mask, v, y\)"),
    ],
)
def test_what_is_refused_says_why(body, message):
    with refused(message):
        pwjit.kernel(text_of(body), backend="interpreter")(np.ones(2), np.ones(2))


@pytest.mark.parametrize("text", ["(lambda t: t)(x)", "sum(t for t in (x, y))"])
def test_a_bare_expression_has_no_variables(text):
    with refused(r"write the kernel as 'def f\(x\)"):
        pwjit.kernel(text)


RATE = 2.0


def test_only_names_from_outside_are_captured(monkeypatch):
    def f(x):
        def g(RATE, t: np.ndarray = RATE):
            return RATE * t

        return g(x) + sum([RATE for RATE in (x, RATE)]) + (lambda: RATE)()  # noqa: C416

    made, x = pwjit.kernel(f), np.arange(3.0)
    assert_same(made(x), f(x))
    monkeypatch.setitem(globals(), "RATE", 3.0)
    with refused("RATE has changed"):
        made(x)


def test_a_partial_from_outside_is_copied_in_and_guarded():
    def shifted(t, by, act):
        return act(t) + by

    step = functools.partial(shifted, by=1, act=functools.partial(np.maximum, 1.5))
    steps = [step, np.negative]

    def f(x):
        for each in steps:
            x = each(step(x))
        return x

    made, x = pwjit.kernel(f), np.arange(3.0)
    assert_same(made(x), f(x))
    step.keywords["by"] = 2
    with refused("has changed"):
        made(x)


def test_a_partial_becomes_a_kernel():
    def norm(order, x, dim, eps=1.0):
        return x / (np.linalg.norm(x, order, axis=dim, keepdims=True) + eps)

    function, x = functools.partial(norm, 1, dim=0), np.arange(6.0).reshape(2, 3)
    assert_same(pwjit.kernel(function)(x, eps=2.0), function(x, eps=2.0))
    with refused("unexpected keyword argument 'axis'"):
        pwjit.kernel(functools.partial(norm, axis=0))
