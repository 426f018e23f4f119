"""The strides that eager PyTorch gives to the results of a group of ops.

Tracing's own are not to be trusted: it takes the `roll` of a channels-last tensor to be row-major,
for one. So they are worked out op by op, on meta tensors, from the strides that the group's inputs
really have, the first time that those are met.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch._prims_common import suggest_memory_format
from torch.fx import Node

from pwjit.torch._compile._nodes import example, tensor_of
from pwjit.torch._kernels._inference import infer
from pwjit.torch._table._formula import shared_kernel

if TYPE_CHECKING:
    from pwjit.torch._compile._ops import Op

aten = torch.ops.aten

Shape = tuple[int, ...]
Strides = tuple[int, ...]
Rule = Callable[[Shape, Sequence[torch.Tensor]], Strides]  # from an op's shape and tensor operands


def row_major(shape: Shape, operands: Sequence[torch.Tensor] = ()) -> Strides:
    return dense(shape, range(len(shape)))


def pointwise(shape: Shape, operands: Sequence[torch.Tensor]) -> Strides:
    combination = shared_kernel(" + ".join(f"x{i}" for i in range(len(operands))))
    return infer(combination, operands).layouts[0].strides


def copied(memory_format: torch.memory_format | None) -> Rule:
    """For an op that takes that argument, and otherwise follows its first operand."""

    def rule(shape: Shape, operands: Sequence[torch.Tensor]) -> Strides:
        if memory_format not in (None, torch.preserve_format):
            return tuple(torch.empty(shape, device="meta", memory_format=memory_format).stride())
        if aten.is_non_overlapping_and_dense(operands[0]):
            return tuple(operands[0].stride())
        return pointwise(shape, operands[:1])

    return rule


def concatenated(shape: Shape, operands: Sequence[torch.Tensor]) -> Strides:
    formats = set(map(suggest_memory_format, operands))
    return copied(formats.pop())(shape, operands) if len(formats) == 1 else row_major(shape)


def indexed(dims: Sequence[int], first: int, last: int, is_cuda: bool) -> Rule:
    """For indices into those dimensions of a table, which become dimensions `first` to `last`."""

    def rule(shape: Shape, operands: Sequence[torch.Tensor]) -> Strides:
        table, *indices = operands
        strides = [stride for d, stride in enumerate(table.stride()) if d not in dims]
        strides[first:first] = [0] * (last - first)
        padded = [*[1] * first, *shape[first:last], *[1] * (len(shape) - last)]
        indices = [index.expand(shape[first:last]) for index in indices]
        if len({index.stride() for index in indices}) > 1 and is_cuda:
            indices = [index.contiguous() for index in indices]
        spread = torch.empty_strided(shape, strides, device="meta")
        return pointwise(shape, [spread, *(index.reshape(padded) for index in indices)])

    return rule


def dense(shape: Sequence[int], outermost_first: Sequence[int]) -> Strides:
    strides, stride = [0] * len(shape), 1
    for d in reversed(outermost_first):
        strides[d], stride = stride, stride * shape[d]
    return tuple(strides)


def in_order_of(shape: Sequence[int], strides: Strides) -> list[int]:
    """The dimensions, outermost first. Of two with one stride, the inner one has a size of 1."""
    return sorted(range(len(shape)), key=lambda d: (-strides[d], -shape[d]))


def ranks(strides: Strides) -> Strides:
    """Small strides that are in the same order, and are zero in the same places."""
    return tuple(map(sorted((0, *strides)).index, strides))


def example_shape(node: Node) -> Shape:
    return tuple(map(example, tensor_of(node).shape))


class Layouts(dict[tuple[Strides, ...], list[Strides]]):
    """The strides of a group's results, by those of its input tensors.

    Where sizes are dynamic, a key holds `ranks`, and the values are for the sizes that were traced.
    """

    def __init__(
        self,
        ops: Mapping[Node, "Op"],
        inputs: Sequence[Node],
        results: Sequence[Node],
        is_static: bool,
    ) -> None:
        self._ops = ops
        self._inputs = inputs
        self._results = results
        self._is_static = is_static

    def __missing__(self, key: tuple[Strides, ...]) -> list[Strides]:
        tensors = dict(zip(self._inputs, map(self._input, self._inputs, key), strict=True))
        for node, op in self._ops.items():
            operands = [_replayed(read.node, tensors) for read in op.reads()]
            shape = example_shape(node)
            tensors[node] = torch.empty_strided(shape, op.layout(shape, operands), device="meta")
        return self.setdefault(key, [tensors[result].stride() for result in self._results])

    def _input(self, node: Node, strides: Strides) -> torch.Tensor:
        shape = example_shape(node)
        if not self._is_static:
            packed = dense(shape, in_order_of(shape, strides))
            strides = tuple(step if rank else 0 for step, rank in zip(packed, strides, strict=True))
        return torch.empty_strided(shape, strides, device="meta")


def _replayed(node: Node, tensors: Mapping[Node, torch.Tensor]) -> Any:
    """One of the tensors, or a view of one. Tracing may have taken a reshape for a view."""
    if node in tensors:
        return tensors[node]
    source = _replayed(node.args[0], tensors)
    if node.target in (aten.view.default, aten._unsafe_view.default):
        return source.reshape(example_shape(node))
    if node.target is aten.expand.default:
        return source.expand(example_shape(node))
    return node.target(source, *node.args[1:], **node.kwargs)
