"""Code whose meaning in Python is easily missed: `+=`, dtypes' names, and PyTorch's losses."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import assert_same, refused

import pwjit

RANDOM = np.random.default_rng(0)
LOGITS, OTHER = torch.tensor(RANDOM.normal(size=(2, 3, 5, 4)))
LABELS = torch.tensor([[4, -100, 0, 1], [2, 2, 3, -100], [0, 1, 2, 3]])


def updated(x, y):
    total = x * 1
    total += y
    total *= y
    return total


def test_an_augmented_assignment_promotes_as_it_does_on_scalars():
    x, y = np.int8(100), np.int64(70)
    assert_same(pwjit.kernel(updated)(np.array([x]), np.array([y])), np.array([updated(x, y)]))


def test_a_dtype_equals_the_strings_that_numpy_reads_as_it():
    spellings = (*"?bBhilefdFD", "b1", "i1", "u2", "<i4", "=u8", "f2", "f4", "<f8", "c8", "c16")
    spellings += ("int", "float", "complex", "double", "half", "bool", "float32")
    compare = pwjit.kernel(
        f"def f(x): return [x.dtype == s for s in {spellings}]", backend="interpreter"
    )
    for dtype in set(map(np.dtype, spellings)):
        assert list(compare(dtype.type(1))) == [dtype == each for each in spellings]
    assert pwjit.kernel("x.astype('f4')")(np.ones(1)).dtype == np.float32
    assert not pwjit.kernel("x.dtype in ('', 'auto', 'f1', '>f8')")(np.float64(1))


def test_refusals_say_what_to_write():
    with refused(r"updated has a decorator .* updated.__wrapped__"):
        pwjit.kernel(torch.no_grad()(updated))
    with refused(r"write sum\(a \* b, -1\)"):
        pwjit.kernel("x @ y")
    with refused("check extents and values before the call"):
        pwjit.kernel("def f(x):\n assert len(x) == 2\n return x")(np.ones(2))


@pytest.mark.parametrize("text", ["x.gather(0, i)", "torch.index_select(x, 0, i)"])
def test_pytorchs_gathers_refuse_a_negative_index(text):
    x = torch.arange(200.0)
    assert pwjit.kernel(text)(x, torch.tensor([100])).tolist() == [100]
    with refused("out of range"):
        pwjit.kernel(text)(x, torch.tensor([-100]))


@pytest.mark.parametrize(
    "text",
    [
        "F.mse_loss(x, y) + F.l1_loss(x, y, reduction='none')",
        "F.smooth_l1_loss(x, y, beta=0.5) + F.smooth_l1_loss(x, y, beta=0.0)",
        "F.huber_loss(x, y, 'sum', 0.5)",
        "F.binary_cross_entropy_with_logits(x * 50, y.sigmoid(), y, pos_weight=y.abs()[0])",
        "F.cross_entropy(x, i) + F.nll_loss(x, i, reduction='sum')",
        "F.cross_entropy(x, i.abs() % 5, ignore_index=2, reduction='none', label_smoothing=0.1)",
        "F.cross_entropy(x, y.softmax(1), label_smoothing=0.2)",
        "F.cross_entropy(x[0, :, 0], i[0, 0])",
        "F.cosine_similarity(x, y[0]) + F.cosine_similarity(x, y * 0, dim=-1).sum()",
    ],
)
def test_losses_and_their_gradients(text):
    source = f"import torch.nn.functional as F\ndef f(x, y, i): return {text}"
    x = LOGITS.clone().requires_grad_()
    ours = pwjit.kernel(source, backend="interpreter")(x, OTHER, LABELS)
    theirs = eval(text, {"F": F, "x": x, "y": OTHER, "i": LABELS})
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))
