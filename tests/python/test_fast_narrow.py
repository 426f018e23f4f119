"""Fast mode's shorter formulas for 16-bit floats, on every input."""

import pytest
import torch
import torch.nn.functional as F

import pwjit

# Each function's reference, and the size below which its error is measured in that size's ULP.
FUNCTIONS = {
    "exp": (torch.exp, 2.0**-118),
    "exp2": (torch.exp2, 2.0**-118),
    "sigmoid": (torch.sigmoid, 2.0**-118),
    "silu": (F.silu, 2.0**-110),
    "mish": (F.mish, 2.0**-110),
    "tanh": (torch.tanh, 2.0**-118),
    "erf": (torch.erf, 2.0**-118),
    "gelu": (F.gelu, 2.0**-7),
    "gelu_tanh": (
        lambda x: x * torch.sigmoid(1.5957691216057308 * (x + 0.044715 * x**3)),
        2.0**-110,
    ),
}


def worst_error(name, dtype, device):
    reference, floor = FUNCTIONS[name]
    limits = torch.finfo(dtype)
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    x = x[x.isfinite()]
    got = pwjit.kernel(f"{name}(x)", math="fast")(x.to(device)).cpu()
    exact = reference(x.double())
    size = exact.abs().clamp(max(floor, limits.tiny), limits.max)
    errors = (got.double() - exact).abs() / (size.log2().floor().exp2() * limits.eps)
    return errors.masked_fill(got == exact.to(dtype), 0).max().item()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_error_is_within_one_ulp(name, dtype, device):
    assert worst_error(name, dtype, device) <= 1


@pytest.mark.parametrize(("dtype", "least"), [(torch.float16, 10), (torch.float32, 12)], ids=str)
@pytest.mark.parametrize("name", ["erf", "tanh"])
def test_the_limits_are_reached_exactly(name, dtype, least, device):
    x = torch.tensor([least, 60000, torch.inf, -least, -torch.inf, torch.nan], dtype=dtype)
    got = pwjit.kernel(f"(1.0 - abs({name}(x))) * 60000.0", math="fast")(x.to(device)).cpu()
    assert got[:-1].eq(0).all()
    assert got[-1].isnan()


def test_a_widened_argument_gets_the_digits_of_float32(device):
    x = torch.linspace(-3, 3, 999, dtype=torch.float16, device=device)
    for name in ["exp", "erf", "sigmoid"]:
        got = pwjit.kernel(f"{name}(float32(x))", math="fast")(x)
        torch.testing.assert_close(got, FUNCTIONS[name][0](x.double()).float(), rtol=2e-6, atol=0)


def test_erf_keeps_digits_where_adding_one_cancels(device):
    x = torch.linspace(-6, -2, 4096).half()
    got = pwjit.kernel("(1.0 + erf(x)) * 1024.0", math="fast")(x.to(device)).cpu()
    assert got.min() >= 0
    assert (got / 1024.0 - torch.erfc(-x.double())).abs().max() < 2.0**-15
