"""Tiny GPT-2-style and Llama-style models, with random weights, beside eager PyTorch."""

import pytest
import torch
from small_models import MODELS, Size, train_step
from support import counted
from torch.profiler import ProfilerActivity, profile

import pwjit
from pwjit.torch._table import _aten


@pytest.fixture(params=["gpt2", "llama"])
def step(request, device):
    """Gives the logits and gradients of the model, as changed by its argument."""
    torch.manual_seed(0)
    model = MODELS[request.param](Size(layers=2, width=32, heads=2, vocabulary=50, tokens=16))
    model.to(device)
    tokens = torch.randint(50, (2, 16), device=device)
    pwjit.torch.report(clear=True)
    return lambda change=lambda model: model: [
        train_step(change(model), tokens),
        *(parameter.grad for parameter in model.parameters()),
    ]


def pointwise_ops(function):
    """The names of those that go through PyTorch's dispatcher, less those that other ops call."""
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        function()
    names = {
        f"aten::{name}{end}" for name in _aten.NAMES - {"clone", "_to_copy"} for end in ("", "_")
    }

    def is_outermost(event):
        parent = event.cpu_parent
        return not parent or (not parent.name.startswith("aten::") and is_outermost(parent))

    return [
        event.name for event in profiler.events() if event.name in names and is_outermost(event)
    ]


def test_under_the_backend(step):
    def compiled(model):
        return torch.compile(model, backend="pwjit", fullgraph=True)

    expected = step()
    with counted() as counts:
        torch.testing.assert_close(step(compiled), expected)
    assert counts["launches"] >= 13
    assert pointwise_ops(lambda: step(compiled)) == []


def test_under_enable(step):
    expected = step()
    with pwjit.torch.enable():
        torch.testing.assert_close(step(), expected)
        with counted() as counts:
            ops = pointwise_ops(step)
    assert counts["launches"] >= len(ops) > 40
    assert "left" not in pwjit.torch.report()
