"""Ops that are written in terms of others, so that kernels can compute them.

Most of the definitions are PyTorch's own. Each is used only where kernels have all of its parts,
since unfused they would be slower than the op, and its result is given the op's layout.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from pwjit._adapters.torch import has_kernels
from pwjit.torch._kernels._random import draw_seed
from pwjit.torch._table import _aten, _lists
from pwjit.torch._table._formula import shared_kernel

aten = torch.ops.aten
Decomposition = Callable[..., Any]

_NO_REDUCTION, _MEAN = 0, 1  # as the losses number them

_library = torch.library.Library("pwjit", "FRAGMENT")
_library.define("uniform(Tensor like, Tensor seed) -> Tensor")
uniform = torch.ops.pwjit.uniform.default


@torch.library.register_fake(uniform, lib=_library)  # type: ignore[untyped-decorator]
def _empty_uniform(like: Tensor, seed: Tensor) -> Tensor:
    return torch.empty_like(like, dtype=torch.float32)


def _uniform(like: Tensor, seed: Tensor) -> Tensor:
    return shared_kernel("rand(seed, 0)")._launch((seed,), _empty_uniform(like, seed))


_library.impl("uniform", _uniform, "CompositeExplicitAutograd")


def _dropout(x: Tensor, p: float, train: bool | None) -> Any:
    if train is False or not isinstance(p, float) or not 0 < p < 1:
        return NotImplemented
    kept = uniform(x, draw_seed(x.device)) >= p
    return aten.native_dropout_backward(x, kept, 1 / (1 - p)), kept


# A loss's gradient has one element in each row that is not zero, so it need not be summed.
_class_sums = WeakIdKeyDictionary()


def _nll_loss_backward(
    gradient: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    total_weight: Tensor,
) -> Any:
    """PyTorch's scatters into zeros. This compares each class with the target."""
    if x.dim() < 2:
        return NotImplemented
    target = target.unsqueeze(1)
    along_classes = (-1, *[1] * (x.dim() - 2))
    classes = torch.arange(x.shape[1], device=x.device).view(along_classes)
    if reduction == _NO_REDUCTION:
        gradient = gradient.unsqueeze(1)
    elif reduction == _MEAN:
        gradient = gradient / total_weight
    if weight is not None:
        gradient = gradient * weight.view(along_classes)
    is_ignored = target == ignore_index
    result = torch.where(classes == torch.where(is_ignored, -1, target), -gradient, 0)
    result = result.clone(memory_format=torch.contiguous_format)
    if weight is None:
        _class_sums[result] = torch.where(is_ignored, 0, -gradient)
    return result


def _log_softmax_backward(gradient: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Any:
    wide = torch.promote_types(y.dtype, torch.float32)
    is_known = gradient in _class_sums and dim % y.dim() == 1
    sums = _class_sums[gradient].to(wide) if is_known else gradient.sum(dim, True, dtype=wide)
    return (gradient.to(wide) - y.to(wide).exp() * sums).to(dtype)


def _layer_norm_backward(
    gradient: Tensor,
    x: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    wanted: Sequence[bool],
) -> Any:
    """PyTorch's rounds midway where the statistics are narrow floats, as they are on a CPU."""
    wide = torch.promote_types(x.dtype, torch.float32)
    outer, row = range(x.dim() - len(shape)), range(-len(shape), 0)
    gradient, scale = gradient.to(wide), scale.to(wide)
    normed = (x.to(wide) - mean.to(wide)) * scale
    inner = gradient if weight is None else gradient * weight.to(wide)
    along = normed * (inner * normed).mean(tuple(row), True)
    slope = (inner - inner.mean(tuple(row), True) - along) * scale

    def total(terms: Tensor, like: Tensor | None) -> Tensor | None:
        summed = (
            terms.sum(tuple(outer)) if outer else terms.clone(memory_format=torch.contiguous_format)
        )
        return None if like is None else summed.to(like.dtype)

    results = slope.to(x.dtype), total(gradient * normed, weight), total(gradient, bias)
    return tuple(
        each if is_wanted else None for each, is_wanted in zip(results, wanted, strict=True)
    )


def _group_norm(x: Tensor, weight: Tensor | None, bias: Tensor | None, *sizes_and_eps: Any) -> Any:
    """PyTorch's has views on a CPU that would cut the kernel in two."""
    batch, channels, area, groups, eps = sizes_and_eps
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    wide = wide.reshape(batch, groups, channels // groups, area)
    variance, mean = torch.var_mean(wide, (2, 3), correction=0, keepdim=True)
    scale = torch.rsqrt(variance + eps)
    y = (wide - mean) * scale
    y = y if weight is None else y * weight.view(groups, -1, 1)
    y = y if bias is None else y + bias.view(groups, -1, 1)
    statistics = (each.view(batch, groups).to(x.dtype) for each in (mean, scale))
    return y.reshape(x.shape).to(x.dtype), *statistics


def _batch_norm_in_inference(*arguments: Any) -> Any:
    """PyTorch's is a call of an op that tracing takes to write to the statistics."""
    return decomposition_table[aten.native_batch_norm.default](
        *arguments[:5], False, *arguments[5:]
    )


def _repeat(x: Tensor, repeats: Sequence[int]) -> Any:
    shape = [1] * (len(repeats) - x.dim()) + list(x.shape)
    pairs = list(zip(repeats, shape, strict=True))
    spread = x.view([size for each in shape for size in (1, each)])
    spread = spread.expand([size for pair in pairs for size in pair])
    return spread.clone(memory_format=torch.contiguous_format).view([a * b for a, b in pairs])


def _row_major(*arguments: Any) -> torch.memory_format:
    return torch.contiguous_format


def _as_argument(place: int) -> Callable[..., torch.memory_format]:
    return lambda *arguments: suggest_memory_format(arguments[place])


def _as_argument_on_a_cpu(place: int) -> Callable[..., torch.memory_format]:
    return lambda *xs: (_as_argument(place) if xs[place].is_cpu else _row_major)(*xs)


def _of_batch_norm_backward(*arguments: Any) -> torch.memory_format:
    x, is_training = arguments[1], arguments[7]
    return suggest_memory_format(x) if is_training or not x.is_cuda else torch.contiguous_format


# For each op, the memory format of its first result; None if the decomposition's is right.
_FORMATS: dict[Any, Callable[..., torch.memory_format] | None] = {
    aten._safe_softmax.default: _row_major,
    aten._log_softmax.default: _row_major,
    aten._softmax_backward_data.default: _row_major,
    aten._log_softmax_backward_data.default: _row_major,
    aten.native_layer_norm.default: _row_major,
    aten.native_layer_norm_backward.default: _row_major,
    aten._fused_rms_norm.default: _row_major,
    aten._fused_rms_norm_backward.default: _row_major,
    aten.native_group_norm.default: _as_argument_on_a_cpu(0),
    aten.native_group_norm_backward.default: _as_argument_on_a_cpu(1),
    aten.native_batch_norm.default: _as_argument(0),
    aten._native_batch_norm_legit_functional.default: _as_argument(0),
    aten._native_batch_norm_legit_no_training.default: _as_argument(0),
    aten._native_batch_norm_legit.no_stats: _as_argument(0),
    aten.native_batch_norm_backward.default: _of_batch_norm_backward,
    aten.nll_loss_forward.default: _row_major,
    aten.nll_loss2d_forward.default: _row_major,
    aten.nll_loss_backward.default: None,
    aten.nll_loss2d_backward.default: None,
    aten.mse_loss.default: None,
    aten.mse_loss_backward.default: _row_major,
    aten.smooth_l1_loss.default: None,
    aten.smooth_l1_loss_backward.default: _row_major,
    aten.huber_loss.default: None,
    aten.huber_loss_backward.default: _row_major,
    aten.binary_cross_entropy_with_logits.default: None,
    aten.native_dropout.default: None,
    aten.repeat.default: None,
}

_OURS: dict[Any, Decomposition] = {
    aten.nll_loss_backward.default: _nll_loss_backward,
    aten.nll_loss2d_backward.default: _nll_loss_backward,
    aten._log_softmax_backward_data.default: _log_softmax_backward,
    aten.native_dropout.default: _dropout,
    aten.native_group_norm.default: _group_norm,
    aten._native_batch_norm_legit_no_training.default: _batch_norm_in_inference,
    aten.native_layer_norm_backward.default: _layer_norm_backward,
    aten.repeat.default: _repeat,
}


def _has_kernels(tensor: Tensor) -> bool:
    return (
        has_kernels(tensor.device)
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.dtype in _aten.FLOATS | {torch.int64}
        and not free_unbacked_symbols(tensor.shape)
        and not statically_known_true(tensor.numel() == 0)
    )


def _decompose(op: torch._ops.OpOverload, *arguments: Any, **keywords: Any) -> Any:
    tensors = filter(torch.is_tensor, tree_leaves((arguments, keywords)))
    # Batch norm's backward op is given empty tensors for the statistics that it does not need.
    if not _has_kernels(next(tensors)) or not all(map(_has_kernels, filter(_is_used, tensors))):
        return NotImplemented
    results = (_OURS.get(op) or decomposition_table[op])(*arguments, **keywords)
    first, *others = results if isinstance(results, tuple | list) else [results]
    memory_format = _FORMATS[op]
    if first is NotImplemented or first is None or not memory_format:
        return results
    # Tracing may be wrong in thinking that it has that format, and a kernel's copy costs nothing.
    first = first.clone(memory_format=memory_format(*arguments))
    return (first, *others) if others else first


def _is_used(tensor: Tensor) -> bool:
    return not (tensor.dim() == 1 and statically_known_true(tensor.numel() == 0))


def _entry_by_entry(op: torch._ops.OpOverload, *arguments: Any, **keywords: Any) -> Any:
    entries = _lists.entries(op, arguments, keywords)
    if not entries or not all(map(_has_kernels, filter(torch.is_tensor, tree_leaves(arguments)))):
        return NotImplemented
    return [entry.packet(*entry.arguments, **entry.keywords) for entry in entries]


# Tracing turns `native_batch_norm` into forms that write to no input.
DECOMPOSITIONS: dict[Any, Decomposition] = {
    op: functools.partial(_decompose, op)
    for op in _FORMATS
    if op is not aten.native_batch_norm.default
}

LIST_DECOMPOSITIONS = {op: functools.partial(_entry_by_entry, op) for op in _lists.FUNCTIONAL}


# `enable` also takes the ops that the backend has no need to, since PyTorch's are as quick.


def _cat(tensors: Sequence[Tensor], dim: int = 0) -> Any:
    formats = set(map(suggest_memory_format, tensors))
    pieces = [x for x in tensors if x.numel()]
    if not pieces:
        return NotImplemented
    shape = list(pieces[0].shape)
    shape[dim] = sum(x.shape[dim] for x in pieces)
    dtype = functools.reduce(torch.promote_types, [x.dtype for x in tensors])
    memory_format = formats.pop() if len(formats) == 1 else torch.contiguous_format
    whole = torch.empty(shape, dtype=dtype, device=pieces[0].device, memory_format=memory_format)
    for part, piece in zip(whole.split([x.shape[dim] for x in pieces], dim), pieces, strict=True):
        part.copy_(piece)
    return whole


def _flip(x: Tensor, dims: Sequence[int]) -> Any:
    flipped = x
    for dim in dims if x.dim() else ():
        flipped = flipped.index_select(dim, torch.arange(x.shape[dim] - 1, -1, -1, device=x.device))
    return aten.copy(x, flipped)


def _roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    if not x.numel() or len(shifts) != max(len(dims), 1):
        return NotImplemented
    if not dims:
        return _roll(x.reshape(-1), shifts, [0]).view(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        start = -shift % x.shape[dim]
        x = x if x.is_cpu else x.contiguous()
        x = _cat(x.tensor_split([start], dim)[::-1], dim)
    return x


def _fill(x: Tensor, value: Any = 0) -> Any:
    return x.copy_(x.new_full((), value))


EAGER_DECOMPOSITIONS: dict[Any, Decomposition] = {
    **{
        op: functools.partial(_decompose, op)
        for op in _FORMATS
        if op is not aten.native_dropout.default
    },
    aten._foreach_norm.Scalar: LIST_DECOMPOSITIONS[aten._foreach_norm.Scalar],
    aten.cat.default: _cat,
    aten.flip.default: _flip,
    aten.roll.default: _roll,
    aten.fill_.Scalar: _fill,
    aten.zero_.default: _fill,
}
