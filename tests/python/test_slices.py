"""Slices that are joined again, and reversals."""

import dask.array as da
import jax
import numpy as np
import pytest
import torch
from support import assert_same, refused

import pwjit

X = np.arange(15.0).reshape(3, 5) - 4


def function(text):
    return eval(f"lambda x, n=2: {text}", {"np": np, "torch": torch})


def kernel(text, **options):
    return pwjit.kernel(f"def f(x, n=2): return {text}", **options)


@pytest.mark.parametrize(
    "text",
    [
        "np.concatenate((-x[..., n:], x[..., :n]), axis=-1)",
        "np.concatenate([x[-n:], np.int8(x)[:-n]])",
        "np.concatenate((x[:, 99:], x[:, -99:n], x[:, 3:1], (x * 1j)[:, n:]), 1)",
        "np.concatenate(np.split(x[None], (1, 4), 2)[::-1], -1).sum(1)",
        "x[::-1] + x[..., ::-1] * np.flip(x) - np.flip(x > 0, 1)",
        "np.concatenate((x[:, 1:], x.sum(1, keepdims=True)[:, :1]), 1)",
        "x[::-1, 0]",
    ],
)
def test_numpys_values(text):
    ours = kernel(text, backend="interpreter")
    for x in X, X[:1], X[:, :1], X.T, X[:0]:
        for n in 0, 1, 2, 7, -1:
            assert_same(ours(x, n), function(text)(x, n))


SWAP = "torch.cat((-x.chunk(2, -1)[1], x.chunk(2, -1)[0]), -1) * x + x.flip((0, 1))"


def test_pytorchs_values_and_gradients(device):
    x = torch.tensor(X, device=device, requires_grad=True)
    ours, theirs = kernel(SWAP), function(SWAP)
    y = ours(x)
    assert_same(y, theirs(x))
    assert_same(*(torch.autograd.grad(z.square().sum(), x)[0] for z in (y, theirs(x))))
    batch = torch.stack((x, -x)).detach()
    assert_same(torch.vmap(ours)(batch), torch.vmap(theirs)(batch))


def test_under_jit_and_in_blocks():
    text = "np.concatenate(np.split(x, 2, -1)[::-1], -1) + x[:, ::-1]"
    x = np.float32(X[:, :4])
    assert_same(np.asarray(jax.jit(kernel(text))(x)), function(text)(x))
    assert_same(kernel(text)(da.from_array(x, (2, -1))).compute(), function(text)(x))
    for each in text, "x[:, ::-1]":
        with refused("rechunk"):
            kernel(each)(da.from_array(x, 2))


def test_positions_refer_to_a_reversed_input():
    assert_same(kernel("x[::-1] + index(0)")(X), X[::-1] + np.arange(3)[:, None])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (text, r"cut the array before the call .* f\(\*x.chunk\(2, -1\)\)")
            for text in (
                *("x[1:]", "x[1:] - x[:-1]", "x[1:] == 0", "0 in (x[1:],)", "x[1:].sum()"),
                *("np.asarray(x[1:])", "x[1:][0]", "x[0, 1:]", "x[1:, 1:]", "silu(x.chunk(2)[0])"),
            )
        ),
        ("x[::2]", r"f\(x\[0::2\], x\[1::2\]\)"),
        ("np.concatenate((x, x))", "separate outputs"),
        ("np.concatenate((x[1:], x[:1]), 1)", "dimension that they were cut along"),
        ("np.concatenate((x[1:], x[:n]))", "as long, in all"),
        ("np.concatenate((x[1:],))", "as long, in all"),
        ("np.concatenate((x[int64(n):], x[:n]))", "Python integers"),
        ("np.concatenate((x[(1 if x > 0 else 2):], x[:1]))", "one integer"),
    ],
)
def test_any_other_use_says_what_to_write(text, message):
    out = np.zeros_like(X)
    with refused(message):
        kernel(text)(X, 2, out=out)
    assert not out.any()
