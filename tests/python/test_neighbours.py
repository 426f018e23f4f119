"""roll and shift: every offset and border, run-time offsets, overlap, and what is refused."""

import numpy as np
import pytest
import torch
from moving_kernels import shift
from support import assert_same, counted, refused

import pwjit


def run(text, *inputs, **options):
    return pwjit.kernel(text)(*inputs, **options)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("dim", [0, 1])
def test_every_offset_moves_as_pad_does(mode, dim, device):
    kernel = pwjit.kernel(f"shift(x, k, {dim}, mode='{mode}')")
    for shape in (1, 1), (2, 2), (5, 19):
        x = 1 + np.arange(np.prod(shape)).reshape(shape)
        given = torch.tensor(x, device=device)
        for k in range(-2 * shape[dim] - 1, 2 * shape[dim] + 2):
            for offset in k, torch.tensor(k, device=device):
                assert_same(kernel(given, offset).cpu().numpy(), shift(x, k, dim, mode=mode))


def test_new_offsets_compile_nothing(device):
    kernel, x = pwjit.kernel("x - roll(x, k, 0)"), torch.randn(500, 64, device=device)
    kernel(x, 5)
    with counted() as counts:
        for k in range(6, 400):
            assert torch.equal(kernel(x, k), x - x.roll(k, 0))
    assert counts["compiles"] == 0


@pytest.mark.parametrize("k", [2**31, 2**63 - 1, -(2**63)])
def test_an_offset_may_be_any_integer(k, device):
    x = torch.arange(1, 8, device=device)
    rolled, cleared, edge = run("roll(x, k, 0), shift(x, k, 0), shift(x, k, 0, mode='edge')", x, k)
    assert torch.equal(rolled, x.roll(k % 7))
    assert cleared.tolist() == [0] * 7
    assert edge.tolist() == [1 if k > 0 else 7] * 7


def test_the_output_may_be_what_is_shifted(device):
    kernel, x = pwjit.kernel("roll(x, 1, 0)"), torch.randn(300, 1000, device=device)
    for _ in range(2):
        expected = x.roll(1, 0)
        assert torch.equal(kernel(x, out=x), expected)
    expected = x[1:].roll(1, 0)
    assert torch.equal(kernel(x[1:], out=x[:-1]), expected)


def test_a_value_is_shifted_at_its_own_shape():
    w, x = np.arange(3.0)[:, None], np.ones((3, 4))
    assert_same(run("shift(w, 1, 1, fill=9) * x", w, x), x * 9)
    assert_same(run("roll(w * x + index(1), 1, 1)", w, x), np.roll(w + np.arange(4), 1, 1))


def test_the_fill_is_not_computed_with():
    assert run("shift(1 / x, 1, 0)", np.array([2.0, 4.0])).tolist() == [0, 0.5]
    assert run("shift(x, -1, 0, fill=nan)", np.array([1, 2])).dtype == np.float64


def test_nothing_is_shifted_in_an_empty_array(device):
    x = torch.ones(0, 3, device=device)
    for y in run("roll(x, 1, 0), roll(x, 1), shift(x, 2, 0, mode='reflect'), shift(x, 1, 1)", x):
        assert y.shape == (0, 3)


@pytest.mark.parametrize(
    "text", ["torch.roll(x, 2)", "torch.roll(x, shifts=(1, -2), dims=(0, 1))", "x.roll(3, -1)"]
)
def test_pytorchs_spellings(text):
    x = torch.arange(12).view(3, 4)
    assert_same(run(text, x), eval(text))


@pytest.mark.parametrize("text", ["np.roll(x, shift=2, axis=1)", "np.roll(x, 1, (0, 1, 0))"])
def test_numpys_spellings(text):
    x = np.arange(12).reshape(3, 4)
    assert_same(run(text, x), eval(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("roll(x, 0.5, 0)", "a shift must be by an integer"),
        ("roll(x, int32(x), 0)", "a shift must be by one integer"),
        ("roll(x, 1, 2)", "dimension 2 .* out of range"),
        ("roll(x, (1, 2, 3), (0, 1))", "each dimension needs one offset"),
        ("shift(x, 1, 0, mode='mirror')", "mode must be 'constant', 'edge', 'reflect' or 'wrap'"),
        ("shift(x, 1, None)", "shift needs a dimension"),
    ],
)
def test_what_is_refused(text, message):
    with refused(message):
        run(text, np.ones((3, 4)))
