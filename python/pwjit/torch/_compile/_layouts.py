"""The strides that eager PyTorch gives to the results of a group of pointwise ops.

Tracing's own are not to be trusted: it takes the `roll` of a channels-last tensor to be row-major,
for one. So they are worked out op by op from the strides that the group's inputs really have, the
first time that those are met.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node

from pwjit.torch._compile._fusion import Pointwise, Step
from pwjit.torch._compile._nodes import layout_of
from pwjit.torch._kernels._inference import infer
from pwjit.torch._table._formula import shared_kernel

Strides = tuple[int, ...]


class Layouts(dict[tuple[Strides, ...], list[Strides]]):
    """The strides of a group's results, by those of its input tensors.

    Where sizes are dynamic, only the order of the strides has a meaning, in keys and values alike.
    """

    def __init__(
        self, step: Step, pointwise: Mapping[Node, Pointwise], inputs: Sequence[Node]
    ) -> None:
        self._ops = {node: pointwise[node] for node in step.nodes}
        self._inputs = inputs
        self._results = step.results()

    def __missing__(self, key: tuple[Strides, ...]) -> list[Strides]:
        tensors = dict(zip(self._inputs, map(_meta_tensor, self._inputs, key), strict=True))
        for node, op in self._ops.items():
            operands = [tensors.get(operand, 0.0) for operand in op.operands]
            tensors[node] = _result(node, op.memory_format, operands)
        return self.setdefault(key, [tensors[result].stride() for result in self._results])


def ranks(strides: Strides) -> Strides:
    """Small strides that are in the same order, and are zero in the same places."""
    return tuple(map(sorted((0, *strides)).index, strides))


def _result(node: Node, memory_format: torch.memory_format | None, operands: list[Any]) -> Any:
    if memory_format not in (None, torch.preserve_format):
        return torch.empty(_shape(node), device="meta", memory_format=memory_format)
    if memory_format and torch.ops.aten.is_non_overlapping_and_dense(operands[0]):
        return operands[0]
    combination = shared_kernel(" + ".join(f"x{i}" for i in range(len(operands))))
    return _meta_tensor(node, infer(combination, operands).layouts[0].strides)


def _meta_tensor(node: Node, strides: Strides) -> torch.Tensor:
    return torch.empty_strided(_shape(node), strides, device="meta")


def _shape(node: Node) -> list[int]:
    """Tracing makes a size of 0 or 1 static, and all larger ones lead to the same order."""
    return [size if isinstance(size, int) else 2 for size in layout_of(node)[0]]
