"""A scalar exponent or divisor takes a quick path, with no compile for each value."""

import numpy as np
import pytest
import torch
from support import counted

import pwjit

power = pwjit.kernel("x ** s")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64, torch.int16])
def test_usual_exponents_give_the_bits_of_constants(dtype, device):
    specials = torch.tensor([0.0, -0.0, 1e-40, 1e30, torch.inf, -torch.inf, torch.nan])
    x = torch.cat([specials, torch.randn(1000) * 30]).to(device, dtype)
    power(x, 1.7)
    for s in 2.0, 3.0, 1.0, 0.5, -0.5, -1.0, -2.0, 1.7:
        with counted() as counts:
            actual = power(x, s)
        expected = pwjit.kernel(f"x ** {s}")(x)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
        assert torch.equal(actual.nan_to_num().signbit(), expected.nan_to_num().signbit())
        assert counts["compiles"] == 0


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("s", [0, 1, 2, 3, 4, 0.5, -2, 1.7])
def test_gradients(dtype, s):
    x = (torch.rand(5, dtype=dtype) + 0.5).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: power(x, s), x)
    assert torch.autograd.gradgradcheck(lambda x: power(x, s), x)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_complex_cube_is_within_the_bound_of_pow(dtype):
    random = np.random.default_rng(0)
    sizes = np.exp2(random.uniform(-40, 40, 500_000))
    z = (sizes * np.exp(2j * np.pi * random.random(len(sizes)))).astype(dtype)
    wide = z.astype(np.clongdouble)
    exact = wide * wide * wide
    for actual in power(z, 3), pwjit.kernel("z ** 3")(z):
        assert (abs(actual - exact) <= 4 * np.spacing(abs(exact).astype(z.real.dtype))).all()
    extremes = np.array([0, np.inf, np.nan, 1e38 + 1e38j, 1e-40j], dtype)
    np.testing.assert_array_equal(power(extremes, 3), power(extremes, np.full(5, 3, dtype)))


def test_a_complex_half_power_is_the_root():
    z = np.array([0, -4, 3 - 4j, -np.inf, complex(np.nan, np.inf), 1e38 + 1e38j], np.complex64)
    assert power(z, 0.5).tobytes() == pwjit.kernel("sqrt(z)")(z).tobytes()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_every_short_divisor_gives_pythons_quotients(dtype):
    limits = np.iinfo(dtype)
    every = np.arange(limits.min, limits.max + 1).astype(dtype)
    kernel = pwjit.kernel("x // s")
    for s in every[every != 0][:: 1 if limits.bits == 8 else 13].tolist():
        # The last multiples of s, and their neighbours, are the first to go wrong.
        ends = np.array([limits.min // s * s, limits.max // s * s, 0, limits.max])
        x = every if limits.bits == 8 else (ends[:, None] + [-1, 0, 1]).ravel().astype(dtype)
        with np.errstate(over="ignore"):
            assert (kernel(x, s) == x // dtype(s)).all(), s


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_a_scalar_divisor_gives_pythons_quotients(dtype, device):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    sizes = [1, 3, 7, 10**9, *(2**n for n in range(limits.bits + 1))]
    near = {s * n + d for n in sizes for s in (1, -1) for d in (-1, 0, 1)}
    edges = np.array(sorted(n for n in near if limits.min <= n <= limits.max), dtype)
    x = np.append(edges, random.integers(limits.min, limits.max, 500, dtype))
    kernel, given = pwjit.kernel("divmod(x, s)", promotion="numpy"), torch.tensor(x, device=device)
    for s in x[x != 0][::3].tolist():
        with np.errstate(over="ignore"):
            expected = np.divmod(x, dtype(s))
        for actual, wanted in zip(kernel(given, s), expected, strict=True):
            np.testing.assert_array_equal(actual.cpu().numpy(), wanted, strict=True)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_the_largest_multiples_of_a_scalar_divisor_are_exact(dtype):
    """A factor that is off by one shows there first."""
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    kernel = pwjit.kernel("x // s")
    for drawn in random.integers(0, limits.max, 3000, dtype).tolist():
        s = (drawn >> drawn % limits.bits) + 1
        last = limits.max // s * s
        x = [last - 1, last, limits.max]
        assert kernel(np.array(x, dtype), s).tolist() == [n // s for n in x], s
