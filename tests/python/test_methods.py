"""A method or attribute of an array has its library's meaning, or is refused."""

import contextlib
import copy
import math
import warnings

import numpy as np
import pytest
import torch
from support import assert_same, refused

import pwjit

X = np.array([[-2.5, -0.5, 0, 0.25], [0.5, 1.5, 3, np.nan]])
Y = np.array([[1.5, -2, 0.5, 0.25], [3, 1, 2, 0.75]])
I = np.array([[1, 0, 3, 2], [2, 2, 0, 1]])  # noqa: E741
NAMES = {"math": math, "np": np, "torch": torch, "F": torch.nn.functional}


def kernel(text):
    source = f"import torch.nn.functional as F\ndef f(x, y, i): return {text}"
    return pwjit.kernel(source, backend="interpreter")


def python(text, x, y, i):
    with warnings.catch_warnings(action="ignore"):
        return eval(text, NAMES | {"x": x, "y": y, "i": i})


def tensors(x=X):
    return torch.tensor(x), torch.tensor(Y), torch.tensor(I)


def assert_close(ours, theirs, text=""):
    if isinstance(theirs, tuple | list):
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair, text)
    elif isinstance(theirs, int):
        assert (np.asarray(ours) == theirs).all(), text
    else:
        ours, theirs = torch.as_tensor(ours), torch.as_tensor(theirs)
        torch.testing.assert_close(ours, theirs, equal_nan=True, msg=lambda why: f"{text}: {why}")


@pytest.mark.parametrize(("inputs", "least"), [(tensors(), 200), ((X, Y, I), 25)])
def test_every_method_that_is_taken_agrees(inputs, least):
    compared = 0
    for name in sorted(set(dir(inputs[0])) & set(pwjit.ops())):
        for call in ("x.{}()", "x.{}(y)", "x.{}(1)", "i.{}(i + 1)", "x.{}(y, y * 2)"):
            text = call.format(name)
            with contextlib.suppress(TypeError, ValueError, RuntimeError, pwjit.Error):
                theirs = python(text, *copy.deepcopy(inputs))  # an argument may be NumPy's `out`
                assert_close(kernel(text)(*inputs), theirs, text)
                compared += 1
    assert compared >= least


CASTS = "float double half bfloat16 long int short bool cfloat cdouble"
IN_TORCH = [
    *(f"y.{name}()" for name in CASTS.split()),
    "i.char(), i.byte()",
    "x.to(torch.float16), x.to(dtype=torch.float32), y.to(i), x.to(float)",
    "x.to(y.device), x.to(y.device, torch.float32), x.to(device=y.device, dtype=torch.half)",
    "x.type(torch.float32), i.type_as(x), x.clone().contiguous(), y.view(torch.int64)",
    "x.sum(-1).type_as(y), x.sum(0).to(y)",
    "x.half().float() - x",
    "x.pow(exponent=2), x.add(other=y, alpha=2), torch.exp(input=x), x.clamp(min=0, max=1)",
    "x.where(y > 1, y), x.masked_fill(y > 1, -1.0), y.abs().polygamma(1)",
    "x.unsqueeze(0), x.unsqueeze(1), x.unsqueeze(-1), torch.unsqueeze(x, -3)",
    "x - x.sum(-1).unsqueeze(-1)",
    "x[:, None].squeeze(), x[:, None].squeeze(1), x.squeeze(0), x[None, :, None].squeeze(0)",
    "y.sum(0).expand_as(x).sum(), y.sum().expand_as(x) + y.half()",
    "x.half().new_tensor(0.1) * i, torch.zeros_like(x, dtype=torch.int8, device=x.device)",
    "torch.ones_like(i, device=x.device), torch.full_like(x, 2.5) / math.prod(x.shape)",
    "x.gather(1, i), torch.gather(x, -1, i.amax(1, True)), x.index_select(1, i[0])",
    "x / x.shape[-1] ** 0.5, x * x.size(0), x * x.numel(), x * x.size()[1], x * x.dim()",
    "i.int() * x.shape[0], x.half() * len(x.shape), x * x.ndim * x.element_size()",
    "x if x.is_floating_point() and not torch.is_complex(x) else y",
    "x if x.shape == y.shape else y, x if x.shape[:1] == y.shape[1:] else y",
    "i * torch.tensor(0.1), x.half() * torch.tensor(2.0, device=x.device), torch.as_tensor(x)",
    "F.layer_norm(y, y.shape[-1:], x[0], y[1]), F.layer_norm(y, y.shape, eps=0.5)",
    "F.rms_norm(y, (4,), x[0]), F.rms_norm(y.half() / 100, [4]), F.layer_norm(y.bfloat16(), (4,))",
    "F.normalize(y), F.normalize(y, 1, dim=0), F.logsigmoid(x)",
]
IN_NUMPY = [
    "x.astype(np.float32), y.astype(int), i.astype('float16', copy=False), y.view(np.int64)",
    "np.asarray(x), np.asarray(i, dtype=float), np.array(y, np.float32), np.asanyarray(i)",
    "x.astype(np.float32) * np.asarray(0.1), np.astype(y, np.int8), x.dtype.type(2) * i",
    "x.clip(0, 1), x.clip(max=1), x.round(1), x.copy()",
    "x / x.size, x * x.shape[0], x * np.size(x, 1), x * np.shape(y)[0], x * np.ndim(2.0)",
    "np.expand_dims(x, 1), np.expand_dims(x, axis=-1), x[:, np.newaxis].squeeze(axis=1)",
    "np.squeeze(x[None]), np.atleast_1d(y.sum()), np.atleast_1d(y)",
    "np.broadcast_arrays(y[0], i.sum(1, keepdims=True), 2.0)",
]


@pytest.mark.parametrize("text", IN_TORCH + IN_NUMPY)
def test_it_means_what_the_library_does(text):
    inputs = tensors() if text in IN_TORCH else (X, Y, I)
    assert_close(kernel(text)(*inputs), python(text, *inputs))


@pytest.mark.parametrize(
    "text",
    [
        "x.float().pow(2).to(x.dtype).clone() * y.detach()",
        "x.type_as(y).where(y > 1, y).clamp(min=0.1)",
        "x.unsqueeze(1).squeeze(1) * y.sum(0).expand_as(x) / x.shape[-1]",
        "x.gather(1, i) * torch.as_tensor(y) * torch.tensor(y)",
        "F.layer_norm(x, (4,), y[0], y[1]) + F.rms_norm(x, (4,)) + F.normalize(y)",
    ],
)
def test_gradients_pass_through(text):
    x, y, i = tensors(np.nan_to_num(X))
    wanted = x.requires_grad_(), y.requires_grad_()
    ours, theirs = (
        torch.autograd.grad((result * (i + 1)).sum(), wanted, materialize_grads=True)
        for result in (kernel(text)(x, y, i), python(text, x, y, i))
    )
    assert_close(ours, theirs)


def test_an_extent_is_read_at_run_time():
    scaled = pwjit.kernel("x * x.shape[-1]", backend="interpreter")
    for n in (0, 1, 3, 5):
        assert_same(scaled(np.ones((2, n), np.int8)), np.full((2, n), n, np.int8))


def test_a_batch_is_no_part_of_a_shape():
    text = "x.unsqueeze(0).squeeze() * x.shape[0] * x.ndim + x.numel() * y.unsqueeze(-1)"
    for rows in (1, 2):
        inputs = [each[:rows] for each in tensors()]
        expected = torch.vmap(lambda *samples: python(text, *samples))(*inputs)
        assert_close(torch.vmap(kernel(text))(*inputs), expected)


def test_missing_values_are_treated_as_in_xarray():
    ours = kernel("x.where(y > 1), x.fillna(y), x.isnull(), x.notnull(), int16(i).where(y > 1)")
    masked = np.where(Y > 1, I, np.nan).astype(np.float32)
    filled = np.where(np.isnan(X), Y, X)
    assert_close(ours(X, Y, I), (np.where(Y > 1, X, np.nan), filled, X != X, X == X, masked))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x.mul_(2)", r"nothing in place; write x = x.mul\(...\)"),
        ("x.float", r"call it, as in x.float\(\)"),
        ("x.T", "rearrange the array before the call"),
        ("x.view(-1, 2)", "reshape before the call"),
        ("x.chunk(2, -1)", "pass the parts"),
        ("x.to('cpu')", "move the tensor before the call"),
        ("x if x.device == 'cpu' else y", "test the device before the call"),
        ("x.mean(dim='time')", "give 'mean' the number of 'time'"),
        ("torch.cat((x, y))", "separate outputs"),
        ("math.prod(x)", r"write prod\(x\)"),
        ("x.shape[2]", "dimension 2 of 'shape' is out of range"),
        ("x.sum().shape[0]", "no dimensions"),
        ("x.unsqueeze(3)", "out of range"),
        ("x.unsqueeze(i)", "known at compile time"),
        ("np.squeeze(x, 0)", "only a dimension of extent 1"),
        ("x.gather(1, i[0][None])", "only a part of this table"),
        ("np.array([1.0, 2.0])", "keep the tuple"),
        ("x._total(1)", "no attribute"),
        ("to(x, float32)", "unknown name 'to'"),
    ],
)
def test_what_is_refused_says_what_to_write(text, message):
    with refused(message):
        kernel(text)(X, Y, I)
