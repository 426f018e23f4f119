"""Costly work on broadcast inputs is done at their own shape, and gives the same bits."""

import numpy as np
import pytest
import torch
from support import counted, refused

import pwjit

# x is whole, a lies along the rows, b across them, and c has a's shape.
TEXTS = [
    "x * lgamma(a)",
    "softplus(a) * x + digamma(a * c) - erf(b), lgamma(c)",
    "lgamma(a) * digamma(b)",
    "where(x > 0, x + lgamma(a), digamma(a) * x)",
    "x * (digamma(a) if c > 0 else lgamma(c))",
    "x * lgamma(a * s) if s > 1 else x - exp(a)",
    "x if lgamma(a) > 0.5 else pow(x, digamma(c))",
    "x * bfloat16(lgamma(a)) + abs(x * exp(complex(float32(a), float32(c))))",
    "x * frexp(lgamma(a))[0] + frexp(lgamma(a))[1] + index(0) * size(1) + rand(1, 2)",
    " + ".join(f"x * sin(a + {n})" for n in range(12)),
]


def inputs(device, dtype=torch.float32):
    torch.manual_seed(0)
    rows = 2_000 if device == "cpu" else 400_000
    shapes = {"x": (rows, 50), "a": (50,), "b": (rows, 1), "c": (1, 50)}
    return {name: torch.randn(shape, device=device).to(dtype) for name, shape in shapes.items()}


def kernel_of(text, **options):
    return pwjit.kernel(f"def f(x, a, b, c, s=2.5):\n    return {text},", **options)


def expanded(given):
    return {name: x.expand_as(given["x"]).contiguous() for name, x in given.items()}


def assert_same_results(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_bits_are_those_of_expanded_inputs(text, dtype, device):
    kernel, given = kernel_of(text), inputs(device, dtype)
    assert "step 1" in kernel.explain(**given)
    assert_same_results(kernel(**given), kernel(**expanded(given)))


def test_a_helper_and_a_loop_read_what_was_hoisted(device):
    kernel = pwjit.kernel("""
def scaled(x, a):
    return x * lgamma(a), digamma(a)

def f(x, a, b, c):
    y, step = scaled(x, a)
    for _ in range(int32(x > 0) + 1):
        y = y + step * exp(c)
    return y
""")
    given = inputs(device)
    assert "step 1" in kernel.explain(**given)
    assert_same_results(kernel(**given), kernel(**expanded(given)))


def test_small_calls_and_cheap_or_unrepeated_work_take_one_launch():
    x = np.ones((1000, 1000))
    for text, whole, a, launches in [
        ("x * lgamma(a)", x, x[0], 2),
        ("x * lgamma(a)", x[:10, :10], x[0, :10], 1),
        ("x * lgamma(a)", x, x[:, :1], 1),
        ("x * lgamma(a)", x.T, x[:, :1], 2),
        ("x * lgamma(a)", x.reshape(2, -1), x.reshape(2, -1)[0], 1),
        ("x * sigmoid(a)", np.float32(x), np.float32(x[0]), 2),
        ("x / (a + 1)", x, x[0], 1),
    ]:
        with counted() as counts:
            pwjit.kernel(text)(whole, a)
        assert counts["launches"] == launches


def test_outputs_that_overlap_or_are_larger(device):
    kernel, x = pwjit.kernel("x * lgamma(a)"), inputs(device)["x"]
    expected = kernel(x, x[0].clone())
    assert_same_results(kernel(x, x[0], out=x.new_empty(2, *x.shape))[1], expected)
    assert_same_results(kernel(x, x[0], out=x), expected)


def test_a_hoisted_element_fails_only_where_it_is_needed(device):
    given = inputs(device)
    with refused("index"):
        kernel_of("x * (1, 2)[int32(lgamma(a) + 9)]")(**given)
    unreached = kernel_of("x * lgamma(c) * ((1, 2)[int32(lgamma(a) + 9)] if x > 99 else 1)")
    assert_same_results(unreached(**given), kernel_of("x * lgamma(c)")(**given))


def test_the_gradient_of_the_whole_input(device):
    given = inputs(device)
    x, a = given["x"].requires_grad_(), given["a"]
    y = pwjit.kernel("x * lgamma(a)")(x, a)
    (gradient,) = torch.autograd.grad(y, x, torch.ones_like(y))
    assert_same_results(gradient, pwjit.kernel("lgamma(a)")(a).expand_as(x))
