"""Empty tensors like a call's results, for fake and meta tensors. Sizes may be symbolic."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch._prims_common import is_contiguous_or_false
from torch.fx.experimental.symbolic_shapes import guard_or_false, sym_eq

from pwjit._adapters.torch import dtypes
from pwjit._inference import Layout, Outputs, Shape
from pwjit._kernel import Kernel
from pwjit._native import Error, KernelValueError
from pwjit._values import output_dtype_numbers
from pwjit.torch._kernels._axes import find_axes
from pwjit.torch._kernels._inference import infer, shape_of, symbols_in, tensors_in


def _device_of(tensors: Sequence[torch.Tensor]) -> torch.device:
    devices = {tensor.device for tensor in tensors if tensor.dim() or not tensor.is_cpu}
    if len(devices) > 1:
        raise Error(f"the tensors are on several devices: {', '.join(sorted(map(str, devices)))}")
    return devices.pop() if devices else torch.device("cpu")


def _dense_strides(shape: Sequence[Any], innermost_first: Iterable[int]) -> list[Any]:
    strides, stride = [0] * len(shape), 1
    for d in innermost_first:
        strides[d], stride = stride, stride * torch.sym_max(shape[d], 1)
    return strides


def _is_column_major(tensor: torch.Tensor) -> bool:
    return bool(tensor.permute(tuple(reversed(range(tensor.dim())))).is_contiguous())


def _sizes_along_axes(kernel: Kernel, inputs: Sequence[Any]) -> list[Shape]:
    """The outputs' shapes. PyTorch is told which sizes the kernel needs to be equal."""
    axes = find_axes(kernel, inputs)
    sizes: dict[int, Any] = {}
    for labels, value in zip(axes.inputs, inputs, strict=True):
        for axis, size in zip(labels, shape_of(value), strict=True):
            if axis is not None:
                torch._check(sizes.setdefault(axis, size) == size)
    return [tuple(1 if axis is None else sizes[axis] for axis in each) for each in axes.outputs]


def _shapes(kernel: Kernel, inputs: Sequence[Any], outputs: Outputs) -> list[Shape]:
    tensors = tensors_in(inputs)
    if kernel._sums and len(kernel._derivations[-1].wanted) == len(outputs.dtypes):
        return [shape_of(inputs[i]) for i in kernel._derivations[-1].wanted]
    if not outputs.reduces:
        return [torch.broadcast_shapes(*(x.shape for x in tensors))] * len(outputs.dtypes)
    if symbols_in(tensors):
        return _sizes_along_axes(kernel, inputs)
    return [layout.shape for layout in outputs.layouts]


def _guard_layout(shape: Shape, tensors: Sequence[torch.Tensor]) -> None:
    """A kernel that reduces lays an output out as the inputs of that shape, even if it is by chance
    that they have it. That makes a difference only if one of them is not contiguous."""
    alike = [x for x in tensors if x.dim() == len(shape)]
    if not all(map(is_contiguous_or_false, alike)):
        for x in alike:
            guard_or_false(sym_eq(tuple(x.shape), shape))


def stored_dtypes(outputs: Outputs, dtype: Any) -> tuple[torch.dtype, ...]:
    """The results' dtypes, under the call's option `dtype`."""
    if dtype is None:
        return outputs.dtypes
    return tuple(dtypes[number] for number in output_dtype_numbers(dtype, len(outputs.dtypes)))


def empty_results(
    kernel: Kernel, inputs: Sequence[Any], dtype: Any, order: str = "K"
) -> list[torch.Tensor]:
    """Tensors like those that the call gives, under its options `dtype` and `order`."""
    tensors = tensors_in(inputs)
    device = _device_of(tensors)
    outputs = infer(kernel, inputs)

    def empty(shape: Shape, layout: Layout, dtype: torch.dtype) -> torch.Tensor:
        strides: Sequence[Any] = layout.strides
        dimensions = range(len(shape))
        if order == "F" or (order == "A" and all(map(_is_column_major, tensors))):
            strides = _dense_strides(shape, dimensions)
        elif order != "K":
            strides = _dense_strides(shape, reversed(dimensions))
        elif symbols_in(tensors):
            if outputs.reduces:
                _guard_layout(shape, tensors)
            # Of two dimensions with one stride, the inner one has a size of 1.
            inner_first = sorted(dimensions, key=lambda d: (layout.strides[d], layout.shape[d]))
            strides = _dense_strides(shape, inner_first)
        return torch.empty_strided(shape, strides, dtype=dtype, device=device)

    chosen = stored_dtypes(outputs, dtype)
    return list(map(empty, _shapes(kernel, inputs, outputs), outputs.layouts, chosen))


def _check_fits(shape: Sequence[int], whole: Sequence[int]) -> None:
    """That the inputs' shape broadcasts to that of `out`."""
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    if len(shape) > len(whole) or any(extent not in (room, 1) for extent, room in pairs):
        raise KernelValueError(f"out: the inputs' shape {tuple(shape)} does not fit {tuple(whole)}")


def check_outs(
    kernel: Kernel, inputs: Sequence[Any], outputs: Outputs, outs: Sequence[torch.Tensor]
) -> None:
    count = len(outputs.dtypes)
    if count != len(outs):
        raise KernelValueError(f"out must have one tensor for each of the kernel's {count} outputs")
    if not outputs.reduces and not kernel._sums:
        for tensor in tensors_in(inputs):
            _check_fits(tensor.shape, outs[0].shape)
        return
    for i, (out, shape) in enumerate(zip(outs, _shapes(kernel, inputs, outputs), strict=True)):
        if out.dim() != len(shape) or out.shape != shape:
            raise KernelValueError(
                f"output {i} has shape {shape_of(out)}, but its result has shape {shape}"
            )


def empty_outs(
    kernel: Kernel, inputs: Sequence[Any], outs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """Tensors like `outs`, if the call could fill those."""
    _device_of([*tensors_in(inputs), *outs])
    check_outs(kernel, inputs, infer(kernel, inputs), outs)
    return [torch.empty_like(out) for out in outs]
