"""A kernel on DTensors: each rank runs it on its own part of the result.

The result is sharded as its inputs are, and an input that is laid out otherwise is redistributed
first. So is one whose shards split a dimension that the kernel reduces. Every rank reaches each
decision from global shapes alone, so all agree, refusals included.

How the work is split is written as placements, in which `Shard(n)` is along the call's axis n. The
axes of a pointwise call are the dimensions of its result.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._utils import compute_local_shape_and_global_offset

from pwjit._adapters.torch import is_intercepted
from pwjit._axes import Axes, Labels
from pwjit._inference import Outputs, Shape
from pwjit._kernel import Kernel
from pwjit._native import RUN, KernelTypeError, KernelValueError
from pwjit.torch._kernels._axes import find_axes
from pwjit.torch._kernels._custom_op import call_operator, copy_into
from pwjit.torch._kernels._fake import check_outs, stored_dtypes
from pwjit.torch._kernels._inference import as_results, as_tuple, infer, shape_of, tensors_in


def call(
    kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], outs: Sequence[Any]
) -> Any:
    """Called with autograd off."""
    sharded = [x for x in (*outs, *inputs) if isinstance(x, DTensor)]
    mesh = sharded[0].device_mesh
    plain = [x for x in tensors_in(inputs) if not isinstance(x, DTensor) and x.dim()]
    if plain or not all(isinstance(out, DTensor) for out in outs):
        raise KernelTypeError("DTensors cannot be mixed with plain tensors, but for 0-d inputs")
    if any(x.device_mesh != mesh for x in sharded):
        raise KernelValueError("the DTensors are on different device meshes")

    inferred = infer(kernel, inputs)
    if outs:
        check_outs(kernel, inputs, inferred, outs)
        _check_placements(outs, inferred.is_positional and not inferred.reduces)
    if outs and (inferred.reduces or kernel._sums):  # no one split need suit them all
        stored = options | {"dtype": tuple(out.dtype for out in outs)}
        return copy_into(outs, as_tuple(call(kernel, inputs, stored, ())))

    if inferred.reduces:
        axes = find_axes(kernel, inputs)
        frame, along = _frame(inputs[: len(kernel._primal()._inputs)], axes)
    else:
        frame = tuple(torch.broadcast_shapes(*(x.shape for x in outs or tensors_in(inputs))))
        axes, along = _axes_of(inputs, frame, inferred), tuple(range(len(frame)))
    split = _split_of_outs(outs) if outs else _follow(inputs, axes, mesh.ndim)
    local_outs = tuple(_local(out, split) for out in outs)

    if mesh.get_coordinate() is None:
        like = sharded[0].to_local()
        chosen = stored_dtypes(inferred, options.get("dtype"))
        results = tuple(like.new_empty(0, dtype=each) for each in chosen)
    else:
        local_inputs = tuple(
            _local(x, _placements(labels, split)) if isinstance(x, DTensor) else x
            for x, labels in zip(inputs, axes.inputs, strict=True)
        )
        shard = _shard(frame, _placements(along, split), mesh) if inferred.is_positional else None
        results = _run(kernel, local_inputs, options, local_outs, shard)

    if outs:
        torch.autograd.graph.increment_version(outs)
        return as_results(outs)
    # A gradient that lacks an axis is each rank's sum over its own part of that axis.
    lacking = Partial() if kernel._derivations else Replicate()
    return as_results(
        [
            DTensor.from_local(
                result,
                mesh,
                _placements(labels, split, lacking),
                shape=torch.Size(layout.shape),
                stride=layout.strides,
            )
            for result, labels, layout in zip(results, axes.outputs, inferred.layouts, strict=True)
        ]
    )


def _run(
    kernel: Kernel,
    inputs: tuple[Any, ...],
    options: dict[str, Any],
    outs: tuple[Any, ...],
    shard: tuple[Shape, Shape] | None,
) -> tuple[Any, ...]:
    if shard and is_intercepted():
        return as_tuple(call_operator(kernel, inputs, options | {"shard": shard}, outs))
    keywords = options | {"out": outs or None}
    return as_tuple(kernel._serve(inputs, keywords, "K", RUN, *([shard] if shard else [])))


def _axes_of(inputs: Sequence[Any], frame: Shape, inferred: Outputs) -> Axes:
    """Of a pointwise call."""

    def labels(shape: Shape) -> Labels:
        pairs = enumerate(shape, len(frame) - len(shape))
        return tuple(d if size == frame[d] else None for d, size in pairs)

    return Axes(
        tuple(labels(shape_of(x)) for x in inputs),
        tuple(labels(layout.shape) for layout in inferred.layouts),
        frozenset(range(len(frame))),
    )


def _follow(inputs: Sequence[Any], axes: Axes, mesh_rank: int) -> tuple[Placement, ...]:
    """On each dimension of the mesh, the sharding of the largest input that has one that serves."""
    split: list[Placement] = [Replicate()] * mesh_rank
    pairs = [pair for pair in zip(inputs, axes.inputs, strict=True) if isinstance(pair[0], DTensor)]
    for x, labels in sorted(pairs, key=lambda pair: pair[0].numel(), reverse=True):
        for i, placement in enumerate(x.placements):
            is_open = type(placement) is Shard and split[i].is_replicate()
            if is_open and labels[placement.dim] in axes.independent:
                split[i] = Shard(labels[placement.dim])
    return tuple(split)


def _check_placements(outs: Sequence[DTensor], needs_blocks: bool) -> None:
    for placement in (each for out in outs for each in out.placements):
        is_block = placement.is_replicate() or type(placement) is Shard
        if placement.is_partial() or (needs_blocks and not is_block):
            raise KernelValueError(
                f"out: this kernel cannot write to a DTensor placed as {placement!r}"
            )


def _split_of_outs(outs: Sequence[DTensor]) -> tuple[Placement, ...]:
    first = outs[0]
    if any((out.shape, out.placements) != (first.shape, first.placements) for out in outs):
        raise KernelValueError("out: the DTensors must have one shape and the same placements")
    return tuple(first.placements)


def _placements(
    labels: Labels, split: Sequence[Placement], lacking: Placement | None = None
) -> tuple[Placement, ...]:
    """Of a tensor with those axes. By default, each rank has all of one that lacks a split axis."""

    def own(placement: Any) -> Placement:
        if placement.is_replicate():
            return placement
        if placement.dim not in labels:
            return lacking or Replicate()
        d = labels.index(placement.dim)
        if type(placement) is Shard:
            return Shard(d)
        return type(placement)(d, split_factor=placement.split_factor)

    return tuple(map(own, split))


def _frame(inputs: Sequence[Any], axes: Axes) -> tuple[Shape, Labels]:
    """What the inputs broadcast to, and its axes. Only a kernel that reads positions needs it, and
    only there are they sure to broadcast."""
    rank = max(len(shape_of(x)) for x in inputs)
    shape, along = [1] * rank, list[int | None]([None] * rank)
    for x, labels in zip(inputs, axes.inputs, strict=False):
        for d, axis in enumerate(labels, -len(labels)):
            if axis is not None:
                shape[d], along[d] = x.shape[d], axis
    return tuple(shape), tuple(along)


def _shard(frame: Shape, placements: Sequence[Placement], mesh: DeviceMesh) -> tuple[Shape, Shape]:
    """The shape that `index` and `size` refer to, and where in it this rank's part starts."""
    extents, origin = compute_local_shape_and_global_offset(frame, mesh, placements)
    return tuple(frame), origin if all(extents) else (0,) * len(frame)


def _local(x: DTensor, placements: tuple[Placement, ...]) -> torch.Tensor:
    local = (x if x.placements == placements else x.redistribute(placements=placements)).to_local()
    return local.wait() if isinstance(local, AsyncCollectiveTensor) else local
