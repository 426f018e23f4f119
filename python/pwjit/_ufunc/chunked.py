"""Dask's arrays. The results are lazy, and each block knows where it lies in the whole."""

import dataclasses
import importlib
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from pwjit._adapters.numpy import dtype_named
from pwjit._axes import Axes, Labels, find_axes
from pwjit._inference import Outputs, Shape, infer_with_shapes, stored_dtypes
from pwjit._kernel import Kernel
from pwjit._native import ABSENT, RUN, Error, KernelTypeError, KernelValueError
from pwjit._ufunc.protocol import convert_others

da = importlib.import_module("dask.array")  # by name, which spares type checkers its sources


@dataclasses.dataclass(frozen=True)
class _Task:
    """Takes a block of each input that has dimensions, then the block's origin if it needs one."""

    kernel: Kernel
    options: dict[str, Any]
    scalars: dict[int, Any]
    places: tuple[int, ...]  # of the other inputs that were given
    whole: Shape | None

    def __call__(self, *blocks: Any) -> tuple[Any, ...]:
        blocks = tuple(map(_only, blocks))
        given = self.scalars | dict(zip(self.places, blocks, strict=False))
        inputs = tuple(given.get(i, ABSENT) for i in range(len(self.kernel._inputs)))
        origin = tuple(int(start[0]) for start in blocks[len(self.places) :])
        is_shard = self.whole and all(block.size for block in blocks)
        shard = [(self.whole, origin)] if self.whole and is_shard else []
        results = self.kernel._serve(inputs, self.options, "K", RUN, *shard)
        return results if isinstance(results, tuple) else (results,)


def _only(block: Any) -> Any:
    """Along a dimension that is not split, Dask passes a list of the one block."""
    return _only(block[0]) if isinstance(block, list) else block


def _find_axes(kernel: Kernel, inputs: Sequence[Any]) -> tuple[Outputs, Axes]:
    shapes = [getattr(x, "shape", ()) for x in inputs]
    has_unknown = any(math.isnan(extent) for shape in shapes for extent in shape)
    if has_unknown:  # Dask then checks that they match
        shapes = [tuple(1 if extent == 1 else 2 for extent in shape) for shape in shapes]
    outputs = infer_with_shapes(kernel, inputs, shapes)
    if has_unknown and (outputs.reduces or outputs.is_positional):
        raise KernelValueError(
            "this kernel needs the sizes of the chunks; call x.compute_chunk_sizes() first"
        )
    axes = find_axes(kernel, shapes, lambda each, probes: infer_with_shapes(each, inputs, probes))
    independent = axes.independent.intersection(*axes.outputs)
    if outputs.is_positional and outputs.reduces and _may_have_a_table(kernel, inputs, shapes):
        independent = frozenset()
    return outputs, axes._replace(independent=independent)


def _may_have_a_table(kernel: Kernel, inputs: Sequence[Any], shapes: Sequence[Shape]) -> bool:
    """Positions refer to the inputs broadcast together, but for those that are only tables."""
    arrays = [i for i, shape in enumerate(shapes) if shape]
    for odd in arrays if len(arrays) > 1 else ():
        probes = [
            (1,) * (len(s) - 1) + (2 + (i == odd),) if s else () for i, s in enumerate(shapes)
        ]
        try:
            infer_with_shapes(kernel, inputs, probes)
        except Error:
            continue
        return True
    return False


def _as_blocks(name: str, value: Any, labels: Labels, split: Sequence[int]) -> Any:
    array = value if isinstance(value, da.Array) else da.from_array(value, -1, asarray=False)
    whole = {d: -1 for d, axis in enumerate(labels) if axis not in split and array.numblocks[d] > 1}
    if any(labels[d] is not None for d in whole):
        raise KernelValueError(
            f"input {name!r} is chunked along a dimension that the kernel must see whole, as it "
            f"must one that it reduces, looks up in or shifts; pass {name}.rechunk({whole})"
        )
    return array.rechunk(whole) if whole else array


def _origin(
    arrays: Sequence[Any], labels: Sequence[Labels], chunks: dict[Any, Shape], split: Sequence[int]
) -> tuple[Shape, list[Any]]:
    """The shape that the inputs broadcast to, and the blocks' starts in each dimension."""
    rank = max(x.ndim for x in arrays)
    whole, starts = [1] * rank, [(da.zeros(1, dtype=int), (f"origin {d}",)) for d in range(rank)]
    for x, own in zip(arrays, labels, strict=True):
        for d, axis in enumerate(own, -len(own)):
            if axis is not None:
                whole[d] = int(x.shape[d])
            if axis in split:
                offsets = np.cumsum((0, *chunks[f"axis {axis}"][:-1]))
                starts[d] = da.from_array(offsets, 1), (f"axis {axis}",)
    return tuple(whole), list(itertools.chain(*starts))


def serve(kernel: Kernel, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    inputs = convert_others(kernel, inputs, options)
    for name, x in zip(kernel._inputs, inputs, strict=True):
        if hasattr(x, "shape") and not isinstance(x, da.Array | np.ndarray | np.generic):
            raise KernelTypeError(
                f"input {name!r} cannot be mixed with Dask's arrays; pass da.from_array(x)"
            )
    outputs, axes = _find_axes(kernel, inputs)
    dtypes = stored_dtypes(outputs, options.get("dtype"), options.get("casting"))
    split = sorted(axes.independent)

    def indices(labels: Labels, owner: str) -> tuple[str, ...]:
        return tuple(f"axis {x}" if x in split else f"{owner} {d}" for d, x in enumerate(labels))

    places = tuple(i for i, x in enumerate(inputs) if isinstance(x, da.Array) or np.ndim(x))
    labels = [axes.inputs[i] for i in places]
    names = [indices(axes.inputs[i], f"input {i}") for i in places]
    arrays = [_as_blocks(kernel._inputs[i], inputs[i], axes.inputs[i], split) for i in places]
    chunks, arrays = da.unify_chunks(*itertools.chain(*zip(arrays, names, strict=True)))
    whole, origin = _origin(arrays, labels, chunks, split) if outputs.is_positional else (None, [])

    scalars = {i: x for i, x in enumerate(inputs) if i not in places and x is not ABSENT}
    grid = indices(tuple(split), "")
    like = next((x for x in arrays if np.ma.isMA(x._meta)), arrays[0])
    blocks = da.blockwise(
        _Task(kernel, options, scalars, places, whole),
        grid,
        *itertools.chain(*zip(arrays, names, strict=True)),
        *origin,
        token=kernel.__name__,
        align_arrays=False,
        meta=da.utils.meta_from_array(like, len(grid)),
    )
    results = []
    for i, (own, layout, dtype) in enumerate(
        zip(axes.outputs, outputs.layouts, dtypes, strict=True)
    ):
        index = indices(own, "output")
        extents = {name: n for name, n in zip(index, layout.shape, strict=True) if name not in grid}
        meta = da.utils.meta_from_array(like, len(index), dtype_named(dtype))
        results.append(
            da.blockwise(
                operator.getitem, index, blocks, grid, i, None, new_axes=extents, meta=meta
            )
        )
    return results[0] if len(results) == 1 else tuple(results)
