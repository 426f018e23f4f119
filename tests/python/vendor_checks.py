"""What test_vendor.py runs, in a process that has the example plugin."""

import copy
import math

import pytest
import sim_backend
import torch
from small_models import Gpt2, Size, train_step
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
TOKENS = torch.randint(11, (2, 5))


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


def ops_that_are_not_pointwise():
    pwjit.torch.report(clear=True)
    rows = torch.tensor([2, 0, 3])
    for function in [
        lambda x, i: x.sum(0) + x.mean(0) * x.amax(0) - x.aminmax(dim=0).min,
        lambda x, i: (x > 0).any(1) ^ (x > -1).all(1) ^ (x.argmax(1) > 2),
        lambda x, i: functional.layer_norm(x.softmax(1), [6]) + functional.rms_norm(x, [6]),
        lambda x, i: functional.cross_entropy(x[:3], i),
        lambda x, i: functional.embedding(i, x) + x[i] + x.index_select(0, i),
        lambda x, i: x.gather(1, i.expand(4, 3)),
        lambda x, i: torch.stack([torch.cat([x, x], 1), x.tile(2)]).flip(1).roll(2, 2).triu(),
        lambda x, i: functional.pad(x.diff(), (1, 2), value=3) + torch.arange(8, device=x.device),
        lambda x, i: torch.kron(x, x[0].diag()),
        lambda x, i: torch.stack(torch._foreach_norm(torch._foreach_mul([x, x[0]], 2))),
    ]:
        assert check(function, X, rows) > 0
    assert "left" not in pwjit.torch.report()
    with pytest.raises(IndexError):
        X.to("vendor")[torch.tensor([4]).to("vendor")]


def a_transformer_trains():
    """Beside memory, views and copies, the vendor gives matrix products and one scatter."""
    aten = torch.ops.aten
    vendors = [aten.mm.default, aten.addmm.default, aten.bmm.default]
    vendors += [aten.embedding_dense_backward.default]
    used = sim_backend.add_kernels(vendors)

    def losses(model, tokens):
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, foreach=True)
        for _ in range(3):
            logits = train_step(model, tokens)
            optimizer.step()
            yield functional.cross_entropy(logits.cpu().flatten(0, 1), TOKENS.roll(-1, 1).flatten())

    model = Gpt2(Size(layers=1, width=8, heads=2, vocabulary=11, tokens=5))
    pwjit.torch.report(clear=True)
    with counted() as counts:
        actual = list(losses(copy.deepcopy(model).to("vendor"), TOKENS.to("vendor")))
    assert (used, counts["fallbacks"]) == (set(vendors), 0)
    assert "left" not in pwjit.torch.report(), pwjit.torch.report()
    pwjit.torch.disable()
    torch.testing.assert_close(actual, list(losses(model, TOKENS)), rtol=1e-4, atol=0)
    pwjit.torch.enable()
    assert actual[2] < actual[1] < actual[0]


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
ops_that_are_not_pointwise()
a_transformer_trains()
