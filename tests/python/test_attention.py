"""The backend takes a mask off attention only where that changes nothing."""

import functools
import math

import pytest
import torch
from support import compiled
from torch.nn.functional import scaled_dot_product_attention as attend
from torch.utils.checkpoint import checkpoint

from pwjit.torch._compile import _attention

pytestmark = pytest.mark.usefixtures("fresh_compiler")

SIZE = 8


@pytest.fixture
def calls(monkeypatch):
    """Whether each traced call had a mask, and whether it was causal."""
    seen = []
    real = _attention._attend

    class Watcher(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), named=None):
            if function is attend:
                seen.append((named["attn_mask"] is not None, named.get("is_causal", False)))
            return function(*arguments, **named or {})

    @functools.wraps(real)
    def watched(*arguments, **named):
        with Watcher():
            return real(*arguments, **named)

    monkeypatch.setattr(_attention, "_attend", watched)
    return seen


def lower(x, columns=SIZE):
    return torch.arange(columns, device=x.device) <= torch.arange(SIZE, device=x.device)[:, None]


def everything(x):
    return (torch.arange(SIZE, device=x.device) >= 0).view(1, 1, -1, 1).expand(2, 1, -1, SIZE)


def additive(x, hidden=-math.inf):
    return torch.full((SIZE, SIZE), hidden, device=x.device).triu(1)


def changed_through_a_view(x):
    mask = lower(x)
    mask[-1][0] = False
    return mask


def changed_by_an_input(x):
    mask = lower(x)
    mask[0] |= x[0, 0, 0] > 0  # nowhere, in the call that is traced
    return mask


NONE, CAUSAL, KEPT = (False, False), (False, True), (True, False)
MASKS = {
    everything: NONE,
    lower: CAUSAL,
    additive: CAUSAL,
    functools.partial(additive, hidden=-1.0): KEPT,
    changed_through_a_view: KEPT,
    changed_by_an_input: KEPT,
}


def check(function, x, **options):
    run = compiled(function, **options)
    for each in (-x.abs(), x):
        results = [f(each.requires_grad_()) for f in (run, function)]
        torch.testing.assert_close(*results, check_stride=True)
        slopes = [torch.autograd.grad(y.square().sum(), each) for y in results]
        torch.testing.assert_close(*slopes, rtol=1e-4, atol=1e-4)


def test_a_mask_that_is_known(device, calls):
    def function(x):
        x = x.transpose(1, 2)
        return torch.stack([attend(x, x, x, mask(x)) for mask in MASKS])

    check(function, torch.randn(2, SIZE, 3, 8, device=device))
    assert calls[-len(MASKS) :] == list(MASKS.values())


def test_the_result_keeps_its_layout(device, calls):
    """On a GPU this mask calls for the unfused kernel, whose result is row-major and not saved."""

    def function(x):
        x = x.transpose(1, 2)
        y = attend(x, x, x, attn_mask=everything(x))
        return y.view(6, -1).mul_(2) if y.is_contiguous() else y

    check(function, torch.randn(2, SIZE, 3, 8, device=device))
    assert calls[-1] == NONE


def test_inside_a_checkpoint(device, calls):
    def function(x):
        return checkpoint(lambda x, mask: attend(x, x, x, mask), x, lower(x), use_reentrant=False)

    check(function, torch.randn(2, 3, SIZE, 8, device=device))
    assert calls[-1] == CAUSAL


def test_a_mask_that_is_drawn_is_kept(calls):
    compiled(lambda x: attend(x, x, x, torch.rand(SIZE, SIZE) < 2))(torch.randn(1, 1, SIZE, 8))
    assert calls[-1] == KEPT
