"""Runs PyTorch's own OpInfo inputs through the reductions, for values and for gradients.

    by default             float64, whose gradients are checked too, and one other dtype an op
    PWJIT_OPINFO=dtypes    every dtype
    PWJIT_OPINFO=all       every dtype, compiled

A result must have eager PyTorch's dtype and shape, and be close to eager's or to what eager gives
in double precision. First and second derivatives must be close to eager's.
"""

import zlib

import pytest
import torch
from test_opinfo import DEPTH, close, kernel, widened
from torch.testing._internal import common_utils
from torch.testing._internal.common_methods_invocations import op_db

import pwjit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = """
    sum prod mean amax amin aminmax argmax argmin any all count_nonzero var std var_mean std_mean
    logsumexp nansum nanmean softmax log_softmax max min norm linalg.vector_norm linalg.norm
    allclose
""".split()  # noqa: SIM905
OPS = [op for op in op_db if op.name in NAMES and op.variant_test_name not in ("binary", "nuc")]
MATRIX_NORM = "of the matrix norms there is only 'fro'"


def cases():
    for op in OPS:
        dtypes = sorted(op.supported_dtypes("cpu"), key=str)
        if not DEPTH:
            dtypes = {torch.float64, dtypes[zlib.crc32(op.full_name.encode()) % len(dtypes)]}
        for dtype in sorted(dtypes, key=str):
            yield pytest.param(op, dtype, id=f"{op.full_name}-{str(dtype)[6:]}")


def as_function(op, sample):
    """Our function of the sample's input."""
    tensors = {f"y{i}": value for i, value in enumerate(sample.args) if torch.is_tensor(value)}
    words = [f"y{i}" if f"y{i}" in tensors else repr(value) for i, value in enumerate(sample.args)]
    words += [f"{key}={value!r}" for key, value in sample.kwargs.items()]
    text = f"torch.{op.name}({', '.join(['x', *words])})"
    return text, lambda x: kernel(text)(x=x, **tensors)


def as_tuple(results):
    results = tuple(results) if isinstance(results, tuple) else (results,)
    return tuple(map(torch.as_tensor, results))


def derivatives(function, x):
    """The gradient of a weighted sum of the outputs, and then that of the gradient's."""
    generator = torch.Generator().manual_seed(1)
    x = x.detach().requires_grad_()
    outputs = as_tuple(function(x))
    for _ in range(2):
        outputs = [y for y in outputs if y.requires_grad]
        weights = [torch.randn(y.shape, dtype=y.dtype, generator=generator) for y in outputs]
        if outputs:
            outputs = torch.autograd.grad(
                outputs, x, weights, create_graph=True, materialize_grads=True
            )
        yield outputs[0] if outputs else torch.zeros_like(x)


def check_derivatives(text, ours, theirs, x):
    pairs = zip(derivatives(ours, x), derivatives(theirs, x), strict=True)
    for order, (actual, expected) in enumerate(pairs, 1):
        # Where a first derivative is defined by a convention, PyTorch's second is often NaN.
        right = close(actual, expected) | (order == 2 and ~expected.isfinite())
        assert right.all(), f"derivative {order} of {text} at {x}: {actual}, not {expected}"


def check_sample(op, sample):
    """False if the sample is of a matrix norm that pwjit lacks."""
    text, ours = as_function(op, sample)

    def theirs(x):
        return op(x, *sample.args, **sample.kwargs)

    try:
        results = as_tuple(ours(sample.input))
    except pwjit.Error as error:
        if op.name == "linalg.norm" and MATRIX_NORM in str(error):
            return False
        raise
    for i, (actual, eager) in enumerate(zip(results, as_tuple(theirs(sample.input)), strict=True)):
        assert (actual.dtype, actual.shape) == (eager.dtype, eager.shape), text
        right = close(actual, eager)
        if not right.all() and (eager.is_floating_point() or eager.is_complex()):
            options = {key: value for key, value in sample.kwargs.items() if key != "dtype"}
            x = widened(sample.input.to(sample.kwargs.get("dtype") or sample.input.dtype))
            right |= close(actual, as_tuple(op(x, *sample.args, **options))[i].to(eager.dtype))
        assert right.all(), f"{text} of {sample.input}: {actual}, not {eager}"
    if op.supports_autograd and sample.input.dtype in (torch.float64, torch.complex128):
        check_derivatives(text, ours, theirs, sample.input)
    return True


@pytest.fixture(autouse=True)
def _no_search_for_a_unittest(monkeypatch):
    monkeypatch.setattr(common_utils, "extract_test_fn", lambda: None)


def test_each_name_has_an_opinfo():
    assert {op.name for op in OPS} == set(NAMES)


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_matches_eager(op, dtype):
    torch.manual_seed(0)
    samples = [*op.sample_inputs("cpu", dtype)]
    assert sum(check_sample(op, sample) for sample in samples) > len(samples) / 4
