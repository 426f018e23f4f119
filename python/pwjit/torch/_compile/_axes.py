"""Loops that ops of different shapes can share.

A tensor's elements, in row-major order, are counted by a tuple of axes. A view changes only how
those are ordered and grouped into dimensions:

    x              (6, 4)      a, b
    x.view(2, 12)  (2, 12)     a0, a1, b     a is split into a0 of extent 2 and a1 of extent 3
    x.t()          (4, 6)      b, a

Each op starts with axes of its own. When two ops are fused, the axes by which they count the same
tensor are unified, and split as far as that takes.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

Extent = Any  # an int, or a SymPy expression where sizes are dynamic


class Axis:
    __slots__ = ("extent", "parts")

    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.parts: Axes = ()  # once it has been unified or split, the axes that stand for it


Axes = tuple[Axis, ...]


def new_axes(shape: Iterable[Extent]) -> list[Axes]:
    """For each dimension. One of size 1 has none."""
    return [() if size == 1 else (Axis(size),) for size in shape]


def joined(dimensions: Iterable[Axes]) -> Axes:
    return tuple([axis for dimension in dimensions for axis in dimension])


def leaves(axes: Axes) -> Axes:
    """The same loops, in terms of axes that nothing else stands for."""
    if not any(axis.parts for axis in axes):
        return axes
    return joined(leaves(axis.parts) if axis.parts else (axis,) for axis in axes)


def quotient(whole: Extent, part: Extent) -> Extent | None:
    """None unless the division is exact whatever the symbols' values."""
    if isinstance(whole, int) and isinstance(part, int):
        return None if whole % part else whole // part
    result = whole / part
    return (int(result) if result.is_number else result) if result.is_integer else None


class Attempt:
    """Unifications that hold only if the attempt is kept."""

    def __init__(self) -> None:
        self.bound: list[Axis] = []

    def keep(self) -> None:
        self.bound.clear()

    def unify(self, first: Axes, second: Axes) -> bool:
        """Makes both count the same elements in the same order, if that can be done."""
        while (first := leaves(first)) and (second := leaves(second)):
            x, y = first[-1], second[-1]
            if x is y:
                first, second = first[:-1], second[:-1]
            elif not (self._split(x, y) or self._split(y, x)):
                return False
        return not first and not second

    def _split(self, axis: Axis, inner: Axis) -> bool:
        outer = quotient(axis.extent, inner.extent)
        if outer is not None:
            axis.parts = (inner,) if outer == 1 else (Axis(outer), inner)
            self.bound.append(axis)
        return outer is not None


@contextlib.contextmanager
def attempt() -> Iterator[Attempt]:
    made = Attempt()
    yield made
    for axis in made.bound:
        axis.parts = ()
