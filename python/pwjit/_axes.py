"""Which dimensions of a call's inputs and outputs are the same *axis*.

In `sum(x * w, -1) + b`, with x of shape (8, 8) and w and b of shape (8,), one axis is dimension 0
of x, of b and of the result. The other is dimension 1 of x and dimension 0 of w, and is reduced.

Equal extents do not show that, so the kernel is typed for other shapes. Two dimensions are one axis
if it refuses to let them differ. Then each axis is given an extent of its own, to be recognised by.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pwjit._gradients import differentiated
from pwjit._inference import Outputs, Shape
from pwjit._kernel import Kernel
from pwjit._native import Error

Labels = tuple[int | None, ...]  # each dimension's axis, or None where the extent is 1
Dimension = tuple[int, int]  # an input, and one of its dimensions

# Types a kernel for the call's first inputs, one for each of these shapes, which they then have.
Infer = Callable[[Kernel, Sequence[Shape]], Outputs]


class Axes(NamedTuple):
    inputs: tuple[Labels, ...]
    outputs: tuple[Labels, ...]
    # Those along which the work can be split. Each output of the kernel has a part for each piece,
    # or else lacks the axis: then it is the same for each piece, or in a gradient, their sum.
    independent: frozenset[int]


def find_axes(kernel: Kernel, shapes: Sequence[Shape], infer: Infer) -> Axes:
    """For inputs of shapes that the kernel takes."""
    return (_of_gradient if kernel._derivations else _probe)(kernel, shapes, infer)


def _probe(kernel: Kernel, shapes: Sequence[Shape], infer: Infer) -> Axes:
    def infer_with(extents: dict[Dimension, int]) -> Outputs:
        """The other extents are 1, which broadcasts with anything."""
        probes = [
            tuple(extents.get((i, d), 1) for d in range(len(s))) for i, s in enumerate(shapes)
        ]
        return infer(kernel, probes)

    long = [(i, d) for i, shape in enumerate(shapes) for d, size in enumerate(shape) if size != 1]
    axis_of = {dimension: number for number, dimension in enumerate(long)}
    for a, b in itertools.combinations(long, 2):
        if axis_of[a] == axis_of[b] or shapes[a[0]][a[1]] != shapes[b[0]][b[1]]:
            continue
        try:
            infer_with({a: 2, b: 3})
        except Error:
            kept, joined = axis_of[a], axis_of[b]
            axis_of = {each: kept if axis == joined else axis for each, axis in axis_of.items()}

    layouts = infer_with({dimension: axis + 2 for dimension, axis in axis_of.items()}).layouts
    outputs = tuple(tuple(n - 2 if n > 1 else None for n in each.shape) for each in layouts)
    independent = set(itertools.chain(*outputs))
    for labels, layout in zip(outputs, layouts, strict=True):
        independent -= {
            axis
            for d, axis in enumerate(labels)
            if layout.reduced_extents >> d & 1 or labels.count(axis) > 1
        }
    return Axes(
        tuple(tuple(axis_of.get((i, d)) for d in range(len(s))) for i, s in enumerate(shapes)),
        outputs,
        frozenset(axis for axis in independent if axis is not None),
    )


def _leaves_a_scatter(kernel: Kernel, shapes: Sequence[Shape], infer: Infer) -> bool:
    """Whether it, or a gradient that it is the gradient of, has the outputs of a look-up."""
    return bool(kernel._derivations) and (
        len(infer(kernel, shapes[: len(kernel._inputs)]).dtypes)
        > len(kernel._derivations[-1].wanted)
        or _leaves_a_scatter(differentiated(kernel), shapes, infer)
    )


def _of_gradient(kernel: Kernel, shapes: Sequence[Shape], infer: Infer) -> Axes:
    """A gradient has the axes of what it is the gradient of."""
    primal = kernel._primal()
    if _leaves_a_scatter(kernel, shapes, infer):
        return _probe(kernel, shapes, infer)._replace(independent=frozenset())
    labels, outputs, independent = _probe(primal, shapes[: len(primal._inputs)], infer)
    # Every piece would count the gradient of an output that lacks the axis.
    independent = independent.intersection(*(outputs[i] for i in kernel._derivations[0].given))
    for wanted, given, _ in kernel._derivations:
        for i, shape in zip(given, shapes[len(labels) :], strict=False):
            pairs = zip(reversed(shape), reversed(outputs[i]), strict=False)
            own = [None if size == 1 else axis for size, axis in pairs]
            labels += ((None,) * (len(shape) - len(own)) + tuple(reversed(own)),)
        outputs = tuple(labels[i] for i in wanted)
    repeated = {axis for each in labels for axis in each if each.count(axis) > 1}
    return Axes(labels, outputs, independent - repeated)
