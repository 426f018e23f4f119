"""Runs PyTorch's OpInfo samples of the ops that pwjit has, with and without `pwjit.torch.enable()`.

The functional, in-place and `out=` forms, the gradients and the samples that must fail are all
compared: dtypes, shapes, strides, values, and the type and text of each exception.

    by default             a third of the ops, one dtype each and a few samples, in the interpreter
    PWJIT_OPINFO=dtypes    every op, dtype and sample
    PWJIT_OPINFO=all       the same, compiled

PWJIT_OPINFO_DEVICE=cuda runs them on a GPU, compiled.
"""

import functools
import os
import re
import warnings
import zlib

import pytest
import torch
from torch.testing._internal import common_methods_invocations as invocations
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, SampleInput, UnaryUfuncInfo
from torch.utils._pytree import tree_leaves, tree_map_only

import pwjit
from pwjit._adapters.torch import dtypes as DTYPES
from pwjit.torch._compile import _launch
from pwjit.torch._table import _aten, _formula

DEPTH = os.environ.get("PWJIT_OPINFO")
DEVICE = os.environ.get("PWJIT_OPINFO_DEVICE", "cpu")

# Those with a kernel of their own in PyTorch, or that are made of such ops.
OPS = [
    op
    for op in op_db
    if isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo)
    or op.name.removeprefix("nn.functional.") in _aten.NAMES - {"clone"}
    if "jiterator" not in op.name and "_like" not in op.name
]

_OTHERS = """
    sum nansum prod mean amax amin aminmax max min argmax argmin any all var std var_mean logsumexp
    linalg.vector_norm softmax log_softmax softmin _softmax_backward_data
    layer_norm native_layer_norm rms_norm group_norm batch_norm native_batch_norm instance_norm
    nll_loss cross_entropy mse_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits
    gather index_select embedding __getitem__ flip roll diag diag_embed
    cat stack constant_pad_nd repeat tile tril triu diff kron arange fill zero_ full
"""
OTHERS = [op for op in op_db if op.name.removeprefix("nn.functional.") in _OTHERS.split()]
OTHERS = [op for op in OTHERS if op.supported_dtypes(DEVICE)]
OPS = [op for op in OPS if op not in OTHERS]
LISTS = [
    op
    for kind in ("unary", "binary", "pointwise", "reduce", "other")
    for op in getattr(invocations, f"foreach_{kind}_op_db")
    if op.name.removeprefix("_foreach_") in _aten.NAMES - _aten.COPIES | {"norm"}
]

# A gradient is several ops, and each may differ in its last bits. In float64 it is PyTorch that is
# off, in its Bessel functions and hardsigmoid's gradient; test_opinfo.py is stricter about values.
TOLERANCES = {
    torch.float8_e4m3fn: 0,
    torch.float8_e5m2: 0,
    torch.float8_e4m3fnuz: 0,
    torch.float8_e5m2fnuz: 0,
    torch.float8_e8m0fnu: 0,
    torch.float16: 2e-3,
    torch.bfloat16: 1.6e-2,
    torch.float32: 2e-6,
    torch.float64: 2e-6,
}

OUT_DTYPES = dict.fromkeys(["signbit", "isposinf", "isneginf"], torch.bool)
OUT_DTYPES |= dict.fromkeys(["complex", "polar"], torch.complex64)
OUT_DTYPES |= {name: torch.int64 for name in _aten.NAMES if name.startswith("bitwise_")}
LEFT_ON_CUDA = {
    "aten.pow.Tensor_Tensor_out",
    "aten.log_sigmoid_forward.default",  # Its second result is empty there.
    "aten.log_sigmoid_forward.output",
}


def pick(op, choices):
    return choices[zlib.crc32(op.full_name.encode()) % len(choices)]


@pytest.fixture(autouse=True)
def quick_kernels(monkeypatch):
    if DEPTH != "all" and DEVICE == "cpu":
        interpreted = functools.partial(_formula.shared_kernel, backend="interpreter")
        monkeypatch.setattr(_formula, "shared_kernel", interpreted)
        monkeypatch.setattr(_launch, "shared_kernel", interpreted)


def copy(tensor):
    """With the same strides, even where they leave gaps or repeat."""
    storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def reversed_layout(tensor):
    order = list(reversed(range(tensor.dim())))
    return tensor.permute(order).contiguous().permute(order)


def with_gradients(op):
    def call(*arguments, **keywords):
        tensors = [x for x in tree_leaves(arguments) if torch.is_tensor(x)]
        inputs = [x.requires_grad_() for x in tensors if x.is_floating_point() or x.is_complex()]
        result = tree_leaves(op(*arguments, **keywords))[0]
        weights = torch.linspace(-1, 1, result.numel(), device=DEVICE).reshape(result.shape)
        slopes = torch.autograd.grad(result, inputs, weights.to(result.dtype), allow_unused=True)
        return tree_map_only(torch.Tensor, torch.Tensor.to_dense, slopes)

    return call


def with_out(op, make):
    def call(*arguments, **keywords):
        return op(
            *arguments,
            **keywords,
            out=tree_map_only(torch.Tensor, make, op(*arguments, **keywords)),
        )

    return call


def forms(op):
    yield "functional", op
    for place in range(2):
        yield (
            f"operand {place} reversed",
            lambda *xs, place=place, **keywords: op(
                *(
                    reversed_layout(x) if i == place and torch.is_tensor(x) else x
                    for i, x in enumerate(xs)
                ),
                **keywords,
            ),
        )
    if op.inplace_variant:
        yield "in place", op.inplace_variant
    if op.supports_out and op not in OTHERS:
        yield "out", with_out(op, lambda y: reversed_layout(torch.empty_like(y)))
        yield "empty out", with_out(op, lambda y: y.new_empty(0))
        yield "integer out", with_out(op, lambda y: torch.empty_like(y, dtype=torch.int64))
    if op.supports_autograd:
        yield "gradients", with_gradients(op)


def outcome(function, sample):
    arguments, keywords = tree_map_only(
        torch.Tensor, copy, ((sample.input, *sample.args), sample.kwargs)
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)
    except Exception as error:
        return error


def problems(calls, has_sums=False):
    expected = [outcome(function, sample) for _, function, sample in calls]
    with pwjit.torch.enable():
        actual = [outcome(function, sample) for _, function, sample in calls]
    found = {}
    for (form, function, sample), ours, theirs in zip(calls, actual, expected, strict=True):
        for problem in differences(form, function, sample, ours, theirs, has_sums):
            found.setdefault(form, f"{form}: {problem}, for {sample.summary()}")
    return list(found.values())


def differences(form, function, sample, ours, theirs, has_sums):
    if isinstance(ours, Exception) or isinstance(theirs, Exception):
        if repr(ours) != repr(theirs):
            yield f"{ours!r} is not {theirs!r}"
        return
    for place, (x, y) in enumerate(zip(tree_leaves(ours), tree_leaves(theirs), strict=True)):
        if description(x) != description(y):
            yield f"{description(x)} is not {description(y)}"
        elif torch.is_tensor(x) and not (right := close(x, y)).all():
            exact = tree_leaves(outcome(function, sample.transform(widened)))[place]
            if torch.is_tensor(exact):  # Eager may be the less accurate.
                right |= close(x, exact.to(x.dtype))
            if form.endswith("gradients"):  # Sums cancel.
                scale = y.abs().nan_to_num(posinf=0).max()
                right |= (x - y).abs() <= TOLERANCES[x.dtype.to_real()] * scale
            if has_sums and torch.is_tensor(exact) and x.is_floating_point():
                # Rounding errors add up, so ours are held to the size of eager's.
                error, scale = ((z - exact).abs().nan_to_num(0, 0) for z in (y, 0))
                right |= (x - exact).abs() <= 4 * error.max() + TOLERANCES[x.dtype] * scale.max()
            if x.is_complex():  # Where a part overflows, the other may be NaN.
                right |= ~widened(x).isfinite() & ~widened(y).isfinite()
            if "__rmod__" in form and not x.is_floating_point():  # CUDA leaves x % 0 undefined.
                right |= (x == 0) & (sample.input == 0)
            if "polygamma" in form:  # At a pole PyTorch has only a large number.
                right |= x.isinf() & (y.abs() > 1e10)
            if not right.all():
                yield f"{x[~right][:3].tolist()} is not {y[~right][:3].tolist()}"


def description(x):
    if not torch.is_tensor(x):
        return x
    strides = [x.stride(d) for d in range(x.dim()) if x.shape[d] > 1 and x.numel()]
    return x.dtype, x.device, x.shape, strides


def widened(x):
    is_float = torch.is_tensor(x) and (x.is_floating_point() or x.is_complex())
    return x.to(torch.complex128 if x.is_complex() else torch.float64) if is_float else x


def close(x, y):
    if not (x.is_floating_point() or x.is_complex()):
        return x == y
    tolerance = TOLERANCES[x.dtype.to_real()]
    return torch.isclose(widened(x), widened(y), rtol=tolerance, atol=tolerance, equal_nan=True)


def calls_of(op, dtypes):
    torch.manual_seed(0)
    calls = []
    for dtype in dtypes:
        # OpInfo's own wrappers of these functions walk the stack for every sample.
        samples = list(op.sample_inputs_func(op, DEVICE, dtype, False))
        samples = samples if DEPTH else samples[:: 1 + len(samples) // 4]
        calls += [
            (f"{op.name} {dtype} {name}", form, each)
            for name, form in forms(op)
            for each in samples
        ]
    assert calls
    return calls


def dtypes_of(op):
    return sorted(op.supported_dtypes(DEVICE).intersection(DTYPES), key=str)


def chosen(ops):
    ops = [op for op in ops if DEPTH or pick(op, [True, False, False])]
    return pytest.mark.parametrize("op", ops, ids=lambda op: op.full_name)


@chosen(OPS)
def test_samples(op):
    found = problems(calls_of(op, dtypes_of(op) if DEPTH else [pick(op, dtypes_of(op))]))
    assert not found, "\n".join(found)


@chosen(OTHERS)
def test_samples_of_ops_that_are_not_pointwise(op):
    pwjit.torch.report(clear=True)
    found = problems(calls_of(op, dtypes_of(op) if DEPTH else [torch.float32]), has_sums=True)
    assert not found, "\n".join(found)
    assert " ran " in pwjit.torch.report()
    assert "refuses its group" not in pwjit.torch.report()


def test_error_samples():
    calls = [
        (op.full_name, op, error.sample_input)
        for op in OPS + OTHERS
        if op.error_inputs_func
        for error in op.error_inputs_func(op, DEVICE)
    ]
    found = problems(calls)
    assert calls
    assert not found, "\n".join(found)


def argument_for(name, argument, place):
    """Tensors disagree in layout, and cross the bounds of the piecewise functions."""
    kind = str(argument.type)
    is_integer = any(word in name for word in ("bitwise", "shift_", "gcd", "lcm"))
    if "Tensor" not in kind:
        numbers = {"min": -1.0, "min_val": -1.0, "threshold": 1.5, "eps": 0.3}
        number = 2 if is_integer else numbers.get(argument.name, 0.75 + place)
        words = {"rounding_mode": "floor", "approximate": "tanh"}
        return words.get(argument.name, {"int": 2, "bool": False}.get(kind, number))
    if argument.name in ("mask", "condition"):
        return torch.rand(6, 8, device=DEVICE) < 0.5
    values = torch.randint(-16, 17, () if argument.name == "value" else (6, 8), device=DEVICE)
    values = values.abs() if is_integer else values / 4
    return reversed_layout(values) if place == 0 else values


def test_every_overload_runs_as_a_kernel():
    """OpInfo has no samples of backward ops, and its own could pass by being left to PyTorch."""
    torch.manual_seed(0)
    calls = []
    for name in sorted(_aten.NAMES - {"log_sigmoid_backward"}):  # Its buffer cannot be made up.
        for op in _aten.overloads(name):
            arguments = [each for each in op._schema.arguments if not each.is_out]
            values = [argument_for(name, each, place) for place, each in enumerate(arguments)]
            pairs = list(zip(arguments, values, strict=True))
            first, *rest = (value for each, value in pairs if not each.kwarg_only)
            keywords = {each.name: value for each, value in pairs if each.kwarg_only}
            for each in op._schema.arguments[len(arguments) :]:
                dtype = (
                    torch.int32 if each.name == "exponent" else OUT_DTYPES.get(name, torch.float32)
                )
                keywords[each.name] = torch.empty(6, 8, dtype=dtype, device=DEVICE)
            calls.append((str(op), op, SampleInput(first, args=tuple(rest), kwargs=keywords)))
    pwjit.torch.report(clear=True)
    found = problems(calls)
    assert not found, "\n".join(found)
    report = pwjit.torch.report()
    left = {name for name, _, _ in calls if f" {name}\n" not in f"{report}\n"}
    assert left <= (set() if DEVICE == "cpu" else LEFT_ON_CUDA), report


@chosen(LISTS)
def test_samples_of_list_ops(op):
    def as_called(*arguments, disable_fastpath=None, **keywords):
        return op(*arguments, **keywords)

    def in_place(tensors, *arguments, disable_fastpath=None, **keywords):
        op.inplace_variant(tensors, *arguments, **keywords)
        return tensors

    torch.manual_seed(0)
    samples = list(op.sample_inputs(DEVICE, torch.float32, num_input_tensors=[3]))
    samples = samples if DEPTH else samples[:: 1 + len(samples) // 6]
    forms = [as_called, in_place] if op.inplace_variant else [as_called]
    pwjit.torch.report(clear=True)
    found = problems([(f"{op.name} {x.__name__}", x, y) for x in forms for y in samples], True)
    assert not found, "\n".join(found)
    assert re.search(rf"ran +\d+ x aten\.{op.name}", pwjit.torch.report())
