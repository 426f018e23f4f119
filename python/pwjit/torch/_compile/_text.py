"""A group of ops as the text of a kernel, with the view of each tensor that the kernel takes.

The kernel's dimensions are the group's axes. A tensor is brought to them by splitting dimensions,
adding some of size 1 and permuting, which makes a view whatever the tensor's strides.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch.fx import Node

from pwjit.torch._compile._axes import Axes, Axis, Extent, leaves
from pwjit.torch._compile._inlining import definitions
from pwjit.torch._compile._nodes import shape_of
from pwjit.torch._compile._ops import Op, Read

# A reduction counts each element of its operand, and a result has its own shape. But a kernel does
# not see the `expand` that may have given either that shape.
_SHAPED = "def shaped(value, like):\n    return where(True, value, cast(like, value.dtype))\n\n"


class View(NamedTuple):
    node: Node
    axes: Axes
    shape: tuple[Extent, ...] | None  # to view it as, if any
    order: tuple[int, ...] | None  # to permute it by after that, if any


class Blank(NamedTuple):
    """A tensor that is passed only for its shape."""

    shape: tuple[Extent, ...]


class Text(NamedTuple):
    source: str
    inputs: list[Any]  # views, blanks, numbers and the nodes of numbers
    outputs: list[View]


def write(ops: Mapping[Node, Op], space: Axes, results: Sequence[Node]) -> Text:
    """Numbers are inputs, so the text holds for any sizes."""
    return _Writer(ops, space, results).text()


class _Writer:
    def __init__(self, ops: Mapping[Node, Op], space: Axes, results: Sequence[Node]) -> None:
        self._ops = ops
        self._results = results
        self._has_shapes = any(op.needs_shapes() for op in ops.values())
        # A leading dimension of size 1 spares a batch of one its views, and gives a reduction of no
        # axes something to reduce. Tables need one for each index.
        batch_of_one = (1, *(axis.extent for axis in space))
        is_padded = batch_of_one in map(shape_of, ops) or () in (op.reduced for op in ops.values())
        is_padded |= not space and any(op.helper for op in ops.values())
        indices = (len(read.indexed) for op in ops.values() for read in op.reads())
        self._space = (*(Axis(1) for _ in range(max([is_padded, *indices]))), *space)
        helpers = tuple(dict.fromkeys(op.helper for op in ops.values() if op.helper))
        self._definitions, names = definitions(helpers)
        self._helpers = dict(zip(helpers, names, strict=True))
        self._inputs: list[Any] = []
        # Of the members, of each input by its node and axes, and of an input with each set of axes.
        self._names: dict[Any, str] = {node: f"t{number}" for number, node in enumerate(ops)}

    def text(self) -> Text:
        operands = {node: list(map(self._operand, op.operands)) for node, op in self._ops.items()}
        lines = [
            f"    {self._names[node]} = {self._expression(op, operands[node])}\n"
            for node, op in self._ops.items()
        ]
        values = [self._shaped(self._names[x], self._ops[x].axes) for x in self._results]
        outputs = [self._view(x, self._ops[x].axes, len(self._space)) for x in self._results]
        name = "_".join(list(dict.fromkeys(op.name.strip("_") for op in self._ops.values()))[:6])
        parameters = ", ".join(f"x{i}" for i in range(len(self._inputs)))
        source = (
            f"def fused_{name}({parameters}):\n{''.join(lines)}    return {', '.join(values)}\n"
        )
        return Text(
            self._definitions + _SHAPED * ("shaped(" in source) + source, self._inputs, outputs
        )

    def _expression(self, op: Op, operands: list[str]) -> str:
        fields = {f"i{number}": self._count(axes) for number, axes in enumerate(op.counts)}
        if op.reduced is not None:
            dims = [self._dimension(axis) for axis in leaves(op.reduced) or self._space[:1]]
            fields["dims"] = repr(tuple(dims))
        if op.helper:
            fields["helper"] = self._helpers[op.helper]
        for name, axes in [("like", op.frame), ("ones", ())]:
            if f"{{{name}}}" in op.expression:
                fields[name] = self._like(axes)
        if self._has_shapes and (op.counts or op.draws):
            self._like(self._space)  # Positions are those in the shape of all the inputs.
        return op.expression.format(*operands, **fields)

    def _dimension(self, axis: Axis) -> int:
        return self._space.index(axis) - len(self._space)

    def _count(self, axes: Axes) -> str:
        text = ""
        for d in map(self._dimension, leaves(axes)):
            text = f"({text} * size({d}) + index({d}))" if text else f"index({d})"
        return text or "int64(0)"

    def _operand(self, operand: Any) -> str:
        if not isinstance(operand, Read):
            return self._input(operand)
        if operand.base in self._ops:
            return self._names[operand.base]
        key = operand.base, leaves(operand.axes)
        if key not in self._names:
            view = self._view(*key, len(self._space) if operand.indexed else 0, operand.indexed)
            self._names[key] = self._input(view)
            if len(shape_of(view.node) if view.shape is None else view.shape) == len(self._space):
                self._names.setdefault(frozenset(view.axes), self._names[key])
        return self._names[key]

    def _input(self, value: Any) -> str:
        self._inputs.append(value)
        return f"x{len(self._inputs) - 1}"

    def _shaped(self, name: str, axes: Axes) -> str:
        return f"shaped({name}, {self._like(axes)})" if self._has_shapes else name

    def _like(self, axes: Axes) -> str:
        """An input that has those axes and no other."""
        key = frozenset(axis for axis in leaves(axes) if axis.extent != 1)
        if key not in self._names:
            shape = tuple(axis.extent if axis in key else 1 for axis in self._space)
            self._names[key] = self._input(Blank(shape))
        return self._names[key]

    def _view(self, node: Node, axes: Axes, least_rank: int, indexed: Axes = ()) -> View:
        axes, space = leaves(axes), (*indexed, *self._space[len(indexed) :])
        own = iter(axes)
        slots = [next(own) if axis in axes else axis for axis in space]
        shape = tuple(axis.extent if axis in axes else 1 for axis in slots)
        order = tuple(map(slots.index, space))
        if order != tuple(range(len(order))):
            return View(node, axes, None if shape == shape_of(node) else shape, order)
        present = shape_of(node)
        is_aligned = (1,) * (len(shape) - len(present)) + present == shape
        return View(node, axes, None if is_aligned and len(present) >= least_rank else shape, None)
