"""pwjit._axes for tensors, whose sizes may be symbolic."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from pwjit import _axes
from pwjit._kernel import Kernel
from pwjit.torch._kernels._inference import example_shapes, infer


def find_axes(kernel: Kernel, inputs: Sequence[Any]) -> _axes.Axes:
    """Of a kernel that reduces, for inputs that it takes."""
    shapes = example_shapes(inputs)
    extents = list(dict.fromkeys((1, *itertools.chain(*shapes))))
    classes = tuple(tuple(map(extents.index, shape)) for shape in shapes)
    types = tuple(getattr(x, "dtype", type(x)) for x in inputs)
    key = "axes", classes, types, torch.get_default_dtype()
    if key not in kernel._memo:
        kernel._memo[key] = _axes.find_axes(
            kernel, shapes, lambda each, probes: infer(each, inputs[: len(probes)], probes)
        )
    axes: _axes.Axes = kernel._memo[key]
    return axes
