"""What a call of a kernel gives, found from its tensors' shapes, which may be symbolic."""

from collections.abc import Sequence
from typing import Any

import torch

from pwjit import _inference
from pwjit._adapters.torch import dtypes
from pwjit._inference import Outputs, Shape, torch_rules
from pwjit._kernel import Kernel
from pwjit._values import DTYPE_NUMBERS, dtype_number, is_instance

_UNKNOWN_SIZE = 64  # stands for a size that depends on data
_SYMBOLS = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}


def tensors_in(values: Sequence[Any]) -> list[torch.Tensor]:
    return [value for value in values if isinstance(value, torch.Tensor)]


def is_sharded(value: object) -> bool:
    return is_instance(value, "torch.distributed.tensor", "DTensor")


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def as_results(results: Sequence[Any]) -> Any:
    """As a kernel returns them."""
    return results[0] if len(results) == 1 else tuple(results)


def shape_of(value: object) -> Shape:
    return tuple(value.shape) if isinstance(value, torch.Tensor) else ()


def symbols_in(tensors: Sequence[torch.Tensor]) -> list[torch.SymInt]:
    sizes = (size for tensor in tensors for size in (*tensor.shape, *tensor.stride()))
    return [size for size in sizes if isinstance(size, torch.SymInt)]


def _example_layouts(inputs: Sequence[Any]) -> list[tuple[Shape, tuple[int, ...]]]:
    """Each input's shape and strides, with a number for each symbol."""
    has_hints = all(size.node.hint is not None for size in symbols_in(tensors_in(inputs)))

    def example(size: Any) -> int:
        if isinstance(size, int):
            return size
        if has_hints:
            return int(size.node.hint)
        expression = size.node.expr
        return int(expression.subs(dict.fromkeys(expression.free_symbols, _UNKNOWN_SIZE)))

    return [
        (tuple(map(example, x.shape)), tuple(map(example, x.stride())))
        if isinstance(x, torch.Tensor)
        else ((), ())
        for x in inputs
    ]


def example_shapes(inputs: Sequence[Any]) -> list[Shape]:
    return [shape for shape, _ in _example_layouts(inputs)]


def infer(kernel: Kernel, inputs: Sequence[Any], shapes: Sequence[Shape] | None = None) -> Outputs:
    """With `shapes`, it is for inputs that have those instead, and any strides.

    If the shapes are symbolic, the layouts are for the sizes of this trace.
    """

    def describe(value: Any, layout: tuple[Shape, tuple[int, ...]]) -> object:
        is_numpy = is_instance(value, "numpy", "generic") or is_instance(value, "numpy", "ndarray")
        if is_numpy or isinstance(value, torch.Tensor):
            return dtype_number(value.dtype), *layout
        return _SYMBOLS.get(type(value), value)

    given = _example_layouts(inputs) if shapes is None else [(s, (0,) * len(s)) for s in shapes]
    outputs = _inference.infer(kernel, torch_rules(), list(map(describe, inputs, given)))
    return outputs._replace(dtypes=tuple(dtypes[DTYPE_NUMBERS[name]] for name in outputs.dtypes))
