"""Kernels in programs that torch.export saves."""

import io
import math
from pathlib import Path

import pytest
import torch
from support import refused, run_python
from torch.testing import assert_close

import pwjit
from pwjit.torch._kernels import _custom_op

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

swiglu = pwjit.kernel("silu(a) * b")
affine = pwjit.kernel("def affine(x, scale, shift=1):\n    return x * scale + shift, x > 0")
choose = pwjit.kernel("def choose(c, x, a, b):\n    return x * a if c else x + b")
low_bits = pwjit.kernel("x + int64(uint64(n) % 1000)")

CALLS = {
    "no scalar": lambda x: swiglu(x, x),
    "a default": lambda x: affine(x, x),
    "an int and a float": lambda x: affine(x.long(), 2, 0.5),
    "ints": lambda x: affine(x.long(), 2, -(2**62)),
    "a uint64": lambda x: low_bits(x, 2**64 - 1),
    "a bool": lambda x: affine(x > 0, True, False),
    "all four": lambda x: (choose(True, x, 2j, 3), choose(False, x, 1 - 2j, 0.5)),
    "no finite floats": lambda x: (affine(x, -math.inf, 0.5), affine(x, 1, math.nan)),
    "a size": lambda x: affine(x, x.shape[0], 2),
    "a size and a float": lambda x: affine(x, 0.5, x.shape[0]),
    "a symbolic float": lambda x: affine(x, 1 / x.shape[0], 0.5),
    "a symbolic bool": lambda x: choose(x.shape[0] > 4, x, 2, 0.5),
    "bools of both kinds": lambda x: choose(x.shape[0] > 4, x, True, False),
    "numbers from data": lambda x: affine(x, x.sum().item(), x.argmax().item()),
    "dtype": lambda x: affine(x, 2, dtype=(torch.float64, torch.int8)),
    "an unused output": lambda x: affine(x, 2)[1],
}


class Model(torch.nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def forward(self, x):
        return {name: call(x) for name, call in self.calls.items()}


def export(calls, strict=False):
    sizes = ({0: torch.export.Dim("n", min=2)},)
    example = (torch.linspace(-1, 2, 4),)
    return torch.export.export(Model(calls), example, dynamic_shapes=sizes, strict=strict)


def saved_and_loaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    return torch.export.load(file).module()


def assert_equal(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_saved(name, strict):
    loaded = saved_and_loaded(export({name: CALLS[name]}, strict))
    for x in (torch.linspace(-3, 3, 3), torch.linspace(-2, 5, 7)):
        assert_equal(loaded(x)[name], CALLS[name](x))


def test_a_new_process_loads_it(tmp_path):
    torch.export.save(export(CALLS), tmp_path / "model.pt2")
    program = """
        import torch, pwjit.torch

        x = torch.linspace(-2, 5, 7, requires_grad=True)
        results = torch.export.load("model.pt2").module()(x)
        torch.save((results, torch.autograd.grad(results["no scalar"].sum(), x)), "results.pt")
    """
    run_python(program, cwd=tmp_path)
    x = torch.linspace(-2, 5, 7, requires_grad=True)
    expected = Model(CALLS)(x), torch.autograd.grad(swiglu(x, x).sum(), x)
    assert_equal(torch.load(tmp_path / "results.pt"), expected)


def test_a_loaded_program_runs_under_vmap():
    calls = {name: CALLS[name] for name in ("no scalar", "all four")}
    x = torch.linspace(-2, 5, 12).reshape(3, 4)
    assert_equal(torch.vmap(saved_and_loaded(export(calls)))(x), Model(calls)(x))


def test_a_call_with_no_tensor_is_refused():
    with refused("needs a tensor"):
        export({"sizes": lambda x: x + swiglu(x.shape[0], 2)})


@pytest.mark.skipif(torch.__version__ < "2.13", reason="PyTorch 2.13 saved it")
def test_a_program_of_0_1_runs():
    """The file must never be edited. Its calls have every kind of input, option and derivation."""
    loaded = torch.export.load(Path(__file__).with_name("program-0.1.pt2")).module()
    x = torch.arange(-2.0, 3.0, requires_grad=True)
    plain, mixed, is_positive, slope = loaded(x)
    assert_equal(plain, x * x)
    assert_equal(mixed, ((x * 5 + 0.5) * (1 - 2j) + 3 + 7).to(torch.complex128))
    assert_equal(is_positive, (x > 0).to(torch.int8))
    assert_equal(slope, x * 2)
    assert_equal(torch.autograd.grad(plain.sum(), x), (x * 2,))


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_newer_format_is_refused(device):
    x = torch.ones(2, device=device)
    call, *operands = _custom_op.arguments_for(swiglu, (x, x), {})
    for newer in ("9 whatever it holds", call.replace(" [2,", " [9,")):
        with refused("format 9, which pwjit .* cannot read"):
            _custom_op.operator(newer, *operands)
