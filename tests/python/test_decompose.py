"""Kernels as PyTorch's own ops."""

import math

import pytest
import torch
from support import counted, refused
from torch.nn import functional

import pwjit
from pwjit.torch import _decompose

BRANCHES = """
LIMIT = 0.5

def swish(x, beta=1.5):
    return x * sigmoid(beta * x)

def f(a, b, s, t=2):
    y = swish(a)
    if a > LIMIT and not b < 0:
        y += b
    elif -1 < a < 0:
        return b * t, a > 0
    for i in range(3):
        y = y * s + (i if b > 0 else a)
    return y, (y > 0) | (b > 1)
"""


def inputs():
    torch.manual_seed(0)
    return torch.randn(4, 6), torch.randn(6), 0.7


@pytest.mark.parametrize(
    "text",
    [
        BRANCHES,
        "max(a, b, s) - min(a, 0) * sqrt(2) + clamp(b, -s, s)",
        "gelu(a, approximate='tanh') * torch.exp(b) / np.sqrt(s + a * a)",
        "a * rsqrt(mean(a * a, -1, keepdim=True) + b * b), softmax(a, 0), a.sum(), sum(a, None)",
        "where(index(0) >= index(-1), a, b) * size(0) + (a or b) * s",
        "a.double().pow(2).clamp(max=s).to(b.dtype) / a.shape[-1] + a.sum(-1).unsqueeze(-1)",
        "int32(a * 9) // 2, cast(b, float64) * s, a, bfloat16(s)",
    ],
)
def test_it_gives_the_kernels_results(text):
    kernel = pwjit.kernel(text if "def" in text else f"def f(a, b, s):\n    return {text}")
    decomposed = pwjit.torch.decompose(kernel)
    torch.testing.assert_close(decomposed(*inputs()), kernel(*inputs()))


@pytest.mark.parametrize("name", sorted(_decompose._NAMESAKES))
def test_each_function_means_what_pytorchs_does(name):
    whole = name in ("gcd", "lcm") or "bitwise" in name
    a, b, c = torch.tensor([[3, 5], [2, 7], [4, 9]] if whole else [[0.25, 0.5], [2, 3], [4, 5]])
    a = a + 1 if name == "acosh" else a
    forms = ["a", "a, b", "a, b, c", "a, 0", "a > 0.3, b, c", "a, b > 2, 0.5", "a, 0.3, 2.0"]
    compared = 0
    for arguments in forms:
        kernel = pwjit.kernel(
            f"def f(a, b, c):\n    return {name}({arguments})", backend="interpreter"
        )
        try:
            expected, actual = kernel(a, b, c), pwjit.torch.decompose(kernel)(a, b, c)
        except pwjit.Error:
            continue
        torch.testing.assert_close(actual, expected, equal_nan=True, rtol=1e-4, atol=1e-5)
        compared += 1
    assert compared


def test_a_decorated_function_with_constants():
    @pwjit.kernel(constants={"kind": "soft"})
    def step(x, kind):
        return functional.softplus(x) * math.pi if kind == "soft" else x

    x = torch.randn(5, requires_grad=True)
    actual = torch.autograd.grad(pwjit.torch.decompose(step)(x).sum(), x)
    torch.testing.assert_close(actual, torch.autograd.grad(step(x).sum(), x))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("def f(a):\n    while a > 1:\n        a = a / 2\n    return a", "`while a > 1:`.*rounds"),
        ("a + rand(1, 0)", "`rand` cannot be decomposed: PyTorch has no op"),
        ("def f(a):\n    e = a\n    def g(): return e\n    return g()", "inner function"),
        ("np.var(a)", "`n\\w+.var` cannot"),
        ("a * (0.1 if a > 0 else 0.2)", "a choice between two numbers"),
        (
            "def f(a):\n    return a\n@derivative(f)\ndef _(grad, a):\n    return 0",
            "this derivative",
        ),
    ],
)
def test_it_says_why_it_cannot(text, reason):
    with refused(reason):
        pwjit.torch.decompose(pwjit.kernel(text))(torch.ones(3, requires_grad=True))


def test_a_compiler_sees_through_it():
    kernel = pwjit.kernel(BRANCHES)
    decomposed = pwjit.torch.decompose(kernel)
    run = torch.compile(
        lambda a, b, s: decomposed(a, b, s)[0] + 1, backend="aot_eager", fullgraph=True
    )
    with counted() as counts:
        actual = run(*inputs())
    assert counts["launches"] == 0
    torch.testing.assert_close(actual, kernel(*inputs())[0] + 1)


def test_an_exported_program_runs_without_kernels():
    kernel = pwjit.kernel(BRANCHES)

    class Model(torch.nn.Module):
        def forward(self, a, b):
            return kernel(a @ a.t() @ a, b, 0.7, t=3)

    a, b, _ = inputs()
    shapes = {0: torch.export.Dim("rows")}, None
    program = torch.export.export(Model(), (a, b), dynamic_shapes=shapes)
    program = program.run_decompositions(pwjit.torch.decompositions())
    assert "pwjit" not in program.graph_module.code
    torch.testing.assert_close(program.module()(a[:3], b), Model()(a[:3], b))
