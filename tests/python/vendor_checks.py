"""What test_vendor.py runs, in a process that has the example plugin."""

import math

import pytest
import sim_backend
import torch
from support import assert_same, counted, refused
from torch.nn import functional

import pwjit


class Generator:
    seed, offset = 5, 0

    def initial_seed(self):
        return self.seed

    def get_offset(self):
        return self.offset

    def set_offset(self, offset):
        self.offset = offset


GENERATOR, STREAMS_ASKED = Generator(), []
torch.manual_seed(0)
X, Y, Z = torch.randn(4, 6), torch.randn(6, 4).t(), torch.randn(4, 6, dtype=torch.complex64)


def current_stream(index):
    STREAMS_ASKED.append(index)
    return 0


def check(function, *inputs, fallbacks=0):
    """Gives the number of kernels that ran."""
    moved = [x.to("vendor") for x in inputs]
    with counted() as counts:
        result = function(*moved)
    assert (result.device, counts["fallbacks"]) == (moved[0].device, fallbacks)
    pwjit.torch.disable()
    expected = function(*(x.clone() for x in inputs))
    pwjit.torch.enable()
    torch.testing.assert_close(result.cpu(), expected, check_stride=True)
    return counts["launches"]


def registering():
    x = X.to("vendor")
    with pytest.raises(NotImplementedError):
        x + x
    with refused("register_device"):
        pwjit.kernel("a + 1")(x)
    with refused("nosuch"):
        pwjit.torch.register_device("nosuch")
    with refused("generator must be a function"):
        pwjit.torch.register_device("sim", generator=GENERATOR)
    pwjit.torch.enable()
    pwjit.torch.register_device("sim", current_stream=current_stream, generator=lambda _: GENERATOR)
    assert_same(pwjit.kernel("a * b")(x, 2).cpu(), X * 2)
    assert STREAMS_ASKED == [0]


def pointwise_ops():
    pwjit.torch.report(clear=True)
    assert check(lambda x, y: functional.gelu(y * x + 2.5).clamp_(max=3), X, Y) == 4
    assert check(lambda x, y: torch.where(x > y, x.bfloat16(), y[0]), X, Y) == 2
    assert check(lambda x, y: torch.mul(x, y, out=x.new_empty(0)), Y, X) == 1
    assert check(lambda a, b: a // b, torch.arange(6), torch.arange(6) + 2) == 1
    assert check(lambda z, x: (z * z.conj() + x).exp().abs(), Z, X) >= 4
    assert check(lambda x, y: x.double() * y, X, Y, fallbacks=1) == 1
    assert check(lambda z: z.cdouble().sqrt(), Z, fallbacks=1) == 1
    assert "left" not in pwjit.torch.report()


def refusing_to_fall_back():
    assert pwjit.devices()[-2:] == ["sim:0", "sim:1"]
    x, strict = X.to("vendor"), pwjit.kernel("a * b", fallback="error")
    assert_same(strict(x, 0.5).cpu(), X * 0.5)
    with refused("fallback is off: it has no float64"):
        strict(X.double().to("vendor"), 0.5)
    with refused("fallback must be one of 'cpu', 'error', not False"):
        pwjit.kernel("a", fallback=False)


def gradients():
    def slope(x, y):
        x.requires_grad_()
        return torch.autograd.grad(functional.silu(x).tanh() * y, x, y)[0]

    assert check(slope, X, X + 1) == 6


def what_is_left_runs_on_the_cpu():
    assert check(lambda x: (x + 1000).bitwise_and_(257), torch.arange(4, dtype=torch.int8)) == 0
    x = X.to("vendor")
    with pytest.raises(RuntimeError, match="must match the size"):
        x + x[:2]
    with pytest.raises(RuntimeError, match="on the same device, but found cpu and vendor:0"):
        x + X
    with pytest.raises(RuntimeError, match="can't be cast"):
        x.long().add_(0.5)


def random_ops_follow_the_generator():
    count = 4002
    ones = torch.ones(count).to("vendor")
    first, second = functional.dropout(ones, 0.25).cpu(), functional.dropout(ones, 0.25).cpu()
    assert GENERATOR.offset == 2 * 4004
    GENERATOR.offset = 0
    assert functional.dropout(ones, 0.25).cpu().equal(first)
    assert not first.equal(second)
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    for draws, mean, deviation in [
        (first, 1, math.sqrt(1 / 3)),
        (torch.rand(count, device="vendor"), 0.5, math.sqrt(1 / 12)),
        (ones.double().uniform_(2, 4), 3, math.sqrt(1 / 3)),
        (ones.clone().normal_(1, 2), 1, 2),
        (torch.randn(count, dtype=torch.complex64, device="vendor"), 0, 1),
        (torch.bernoulli(ones * 0.1), 0.1, 0.3),
    ]:
        assert abs(draws.cpu().mean() - mean) < 4 * deviation / math.sqrt(count)
        assert draws.cpu().std().item() == pytest.approx(deviation, rel=0.1)
    assert torch.rand(count, dtype=torch.bfloat16, device="vendor").cpu().max() < 1


assert sim_backend.library
registering()
pointwise_ops()
refusing_to_fall_back()
gradients()
what_is_left_runs_on_the_cpu()
random_ops_follow_the_generator()
