"""Runs PyTorch's own OpInfo inputs through every op that pwjit has.

    by default             one dtype an op, in the interpreter, with the largest tensors thinned
    PWJIT_OPINFO=dtypes    the same for every dtype
    PWJIT_OPINFO=all       every dtype, compiled, with nothing thinned

A result must have eager PyTorch's dtype and shape. Each element must be close to eager's, or to
what eager gives in double precision, unless differences.py lists it as a deliberate difference.
"""

import functools
import os
import zlib

import numpy as np
import pytest
import torch
from differences import PYTORCH, Elements, unexplained
from torch.testing._internal import common_utils
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

import pwjit

DEPTH = os.environ.get("PWJIT_OPINFO")

# The ops whose kernel is not their own name applied to their own arguments.
CALLS = {
    "logsigmoid": "log_sigmoid({0})",
    "polygamma": "polygamma({1}, {0})",
    "__radd__": "{1} + {0}",
    "__rsub__": "{1} - {0}",
    "__rmul__": "{1} * {0}",
    "__rdiv__": "{1} / {0}",
    "__rmod__": "{1} % {0}",
    "__rpow__": "{1} ** {0}",
    "__rand__": "{1} & {0}",
    "__ror__": "{1} | {0}",
    "__rxor__": "{1} ^ {0}",
    "where": "where({1}, {0}, {2})",
    "bool": "bool({0})",
    "byte": "uint8({0})",
    "char": "int8({0})",
    "short": "int16({0})",
    "int": "int32({0})",
    "long": "int64({0})",
    "half": "float16({0})",
    "bfloat16": "bfloat16({0})",
    "float": "float32({0})",
    "double": "float64({0})",
    "chalf": "complex32({0})",
    "cfloat": "complex64({0})",
    "cdouble": "complex128({0})",
}

# Those that PyTorch does not class as ufuncs. Other ops of these names reduce, or hide a generator.
OTHERS = {"addcmul", "addcdiv", "clamp", "lerp", "logaddexp2", "masked_fill", "where"}
OTHERS |= {"ones_like", "zeros_like"}
OTHERS |= {f"nn.functional.{name}" for name in ("gelu", "hardswish", "leaky_relu")}

# Relative and absolute: those of torch.testing.assert_close.
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
}


def name_of(op):
    return op.name.rpartition(".")[2]


def cases():
    known = {*pwjit.ops(), *CALLS}
    for op in op_db:
        is_ufunc = isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo)
        if (is_ufunc and name_of(op) in known) or op.name in OTHERS:
            dtypes = sorted(op.supported_dtypes("cpu"), key=str)
            if DEPTH not in ("dtypes", "all"):
                dtypes = [dtypes[zlib.crc32(op.full_name.encode()) % len(dtypes)]]
            for dtype in dtypes:
                yield pytest.param(op, dtype, id=f"{op.full_name}-{str(dtype)[6:]}")


def thinned(value):
    if DEPTH == "all" or not torch.is_tensor(value) or value.dim() == 0:
        return value
    return value[tuple(slice(None, None, 25 if extent > 800 else 1) for extent in value.shape)]


def samples(op, dtype):
    torch.manual_seed(0)
    for sample in [*op.sample_inputs("cpu", dtype), *op.reference_inputs("cpu", dtype)]:
        if any(torch.is_tensor(value) for value in (sample.input, *sample.args)):
            sample.input, sample.args = thinned(sample.input), tuple(map(thinned, sample.args))
            yield sample


@functools.cache
def kernel(text):
    return pwjit.kernel(text, backend="llvm" if DEPTH == "all" else "interpreter")


def as_call(op, sample):
    """The kernel's text and its operands by name."""
    arguments, options = [sample.input, *sample.args], dict(sample.kwargs)
    options.pop("device", None)
    if name_of(op) == "polygamma" and "n" in options:
        arguments.append(options.pop("n"))
    if name_of(op) == "prelu":  # PyTorch lays the weight along dimension 1
        weight = options.pop("weight") if options else arguments.pop()
        rank = sample.input.dim()
        arguments.append(weight.reshape([-1] + [1] * (rank - 2) if rank else []))
    operands = {f"x{i}": value for i, value in enumerate(arguments)}
    if name_of(op) in CALLS:
        return CALLS[name_of(op)].format(*operands), operands
    words = [
        *operands,
        *(f"{key}={value!r}".replace("torch.", "") for key, value in options.items()),
    ]
    return f"{name_of(op)}({', '.join(words)})", operands


def widened(value):
    if not torch.is_tensor(value):
        return value
    return value.to(torch.complex128 if value.is_complex() else torch.float64)


def in_double_precision(op, sample, dtype):
    arguments = [widened(value) for value in (sample.input, *sample.args)]
    options = {key: widened(value) for key, value in sample.kwargs.items()}
    return op(*arguments, **options).to(dtype)


def plainly_close(actual, expected, rtol, atol):
    """A cheap test that settles most large tensors."""
    if actual.is_complex():
        actual, expected = torch.view_as_real(actual), torch.view_as_real(expected.resolve_conj())
    if actual.dtype.itemsize < 4:
        actual, expected = actual.float(), expected.float()
    room = expected.abs().mul_(rtol / 2).add_(atol / 2).sub_((actual - expected).abs_())
    return room.numel() == 0 or room.min() > 0


def close(actual, expected):
    if not (actual.is_floating_point() or actual.is_complex()):
        return actual == expected
    rtol, atol = TOLERANCES[actual.dtype.to_real()]
    if plainly_close(actual, expected, rtol, atol):
        return torch.ones(actual.shape, dtype=torch.bool)
    actual, expected = widened(actual), widened(expected)
    result = torch.isclose(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    if actual.is_complex():  # one part may be infinite
        parts = torch.view_as_real(actual), torch.view_as_real(expected.resolve_conj())
        result |= torch.isclose(*parts, rtol=rtol, atol=atol, equal_nan=True).all(-1)
    return result


def exactly(value, shape):
    """As a NumPy array, which has no narrow complex or bfloat16."""
    if torch.is_tensor(value):
        value = (
            widened(value) if value.is_floating_point() or value.is_complex() else value
        ).numpy()
    return np.broadcast_to(value, shape)


def problems(op, dtype, sample):
    text, operands = as_call(op, sample)
    expected = op(sample.input, *sample.args, **sample.kwargs)
    if expected is NotImplemented:  # a reflected operator, with a number as `self`
        return
    results = kernel(text)(**operands)
    if not isinstance(expected, tuple):
        results, expected = (results,), (expected,)
    for actual, eager in zip(results, expected, strict=True):
        assert (actual.dtype, actual.shape) == (eager.dtype, eager.shape), text
        right = close(actual, eager)
        if not right.all() and (eager.is_floating_point() or eager.is_complex()):
            right |= close(actual, in_double_precision(op, sample, eager.dtype))
        if right.all():
            continue
        inputs = [exactly(x, eager.shape)[~right.numpy()] for x in operands.values()]
        ours, theirs = (exactly(x, eager.shape)[~right.numpy()] for x in (actual, eager))
        yield from unexplained(PYTORCH, name_of(op), Elements(inputs, ours, theirs, str(dtype)[6:]))


@pytest.mark.parametrize(("op", "dtype"), list(cases()))
def test_matches_eager(op, dtype, monkeypatch):
    # OpInfo searches the stack for a unittest case, which takes longer than the test.
    monkeypatch.setattr(common_utils, "extract_test_fn", lambda: None)
    inputs = list(samples(op, dtype))
    found = [problem for sample in inputs for problem in problems(op, dtype, sample)]
    assert inputs
    assert not found, "\n".join(found)
