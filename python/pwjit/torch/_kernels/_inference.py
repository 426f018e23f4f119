"""What a call of a kernel gives, found from its tensors' shapes, which may be symbolic."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from pwjit import _native
from pwjit._adapters.torch import dtypes
from pwjit._kernel import Kernel
from pwjit._native import Error
from pwjit._options import PROMOTIONS
from pwjit._values import dtype_number, is_instance

_UNKNOWN_SIZE = 64  # stands for a size that depends on data
_SYMBOLS = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}


class Outputs(NamedTuple):
    dtypes: tuple[torch.dtype, ...]
    strides: tuple[int, ...]  # if the shapes are symbolic, for the sizes of this trace
    originals: tuple[int, ...]  # for each, the first output that is known to equal it
    is_positional: bool  # they depend on where an element is, as `index` and `rand` do


def tensors_in(values: Sequence[Any]) -> list[torch.Tensor]:
    return [value for value in values if isinstance(value, torch.Tensor)]


def is_sharded(value: object) -> bool:
    return is_instance(value, "torch.distributed.tensor", "DTensor")


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def as_results(results: Sequence[Any]) -> Any:
    """As a kernel returns them."""
    return results[0] if len(results) == 1 else tuple(results)


def _symbols(tensors: Sequence[torch.Tensor]) -> list[torch.SymInt]:
    sizes = (size for tensor in tensors for size in (*tensor.shape, *tensor.stride()))
    return [size for size in sizes if isinstance(size, torch.SymInt)]


def infer(kernel: Kernel, inputs: Sequence[Any]) -> Outputs:
    has_hints = all(size.node.hint is not None for size in _symbols(tensors_in(inputs)))

    def example(size: Any) -> int:
        if isinstance(size, int):
            return size
        if has_hints:
            return int(size.node.hint)
        expression = size.node.expr
        return int(expression.subs(dict.fromkeys(expression.free_symbols, _UNKNOWN_SIZE)))

    def describe(value: Any) -> object:
        if isinstance(value, torch.Tensor):
            shape, strides = map(example, value.shape), map(example, value.stride())
            return dtype_number(value.dtype), tuple(shape), tuple(strides)
        if is_instance(value, "numpy", "generic") or is_instance(value, "numpy", "ndarray"):
            return dtype_number(value.dtype), (), ()
        return _SYMBOLS.get(type(value), value)

    parsed = kernel._parsed_for_call(
        PROMOTIONS.index("torch"), dtype_number(torch.get_default_dtype())
    )
    numbers, layouts, originals, is_positional, _ = _native.infer(
        kernel, parsed, tuple(map(describe, inputs))
    )
    return Outputs(
        tuple(dtypes[n] for n in numbers), layouts[0][1], tuple(originals), is_positional
    )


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


def empty_results(
    kernel: Kernel, inputs: Sequence[Any], dtype: Any, order: str = "K"
) -> list[torch.Tensor]:
    """Tensors like those that the call gives, under its options `dtype` and `order`."""
    tensors = tensors_in(inputs)
    device = _device_of(tensors)
    outputs = infer(kernel, inputs)
    shape = torch.broadcast_shapes(*(tensor.shape for tensor in tensors))
    dimensions = range(len(shape))
    strides: Sequence[Any] = outputs.strides
    if order == "F" or (order == "A" and all(map(_is_column_major, tensors))):
        strides = _dense_strides(shape, dimensions)
    elif order != "K":
        strides = _dense_strides(shape, reversed(dimensions))
    elif _symbols(tensors):
        strides = _dense_strides(shape, sorted(dimensions, key=outputs.strides.__getitem__))

    chosen = outputs.dtypes
    if dtype is not None:
        names = dtype if isinstance(dtype, tuple) else (dtype,) * len(chosen)
        chosen = tuple(dtypes[dtype_number(name)] for name in names)
    return [torch.empty_strided(shape, strides, dtype=each, device=device) for each in chosen]


def check_fits(shape: Sequence[int], whole: Sequence[int]) -> None:
    """That the inputs' shape broadcasts to that of `out`."""
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    if len(shape) > len(whole) or any(extent not in (room, 1) for extent, room in pairs):
        raise Error(f"out: the inputs' shape {tuple(shape)} does not fit {tuple(whole)}")


def empty_outs(
    kernel: Kernel, inputs: Sequence[Any], outs: Sequence[torch.Tensor]
) -> list[torch.Tensor]:
    """Tensors like `outs`, if the call could fill those."""
    tensors = tensors_in(inputs)
    _device_of([*tensors, *outs])
    count = len(infer(kernel, inputs).dtypes)
    if count != len(outs):
        raise Error(f"out must have one tensor for each of the kernel's {count} outputs")
    for tensor in tensors:
        check_fits(tensor.shape, outs[0].shape)
    return [torch.empty_like(out) for out in outs]
