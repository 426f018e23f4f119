"""A kernel on DTensors: each rank runs it on its own part of the result.

The result is sharded as its inputs are, and an input that is laid out otherwise is redistributed
first. Every rank reaches each decision from global shapes alone, so all agree, refusals included.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.tensor import DTensor, Placement, Replicate, Shard
from torch.distributed.tensor._utils import compute_local_shape_and_global_offset

from pwjit._adapters.torch import is_intercepted
from pwjit._kernel import Kernel
from pwjit._native import RUN, Error
from pwjit.torch._kernels._custom_op import call_operator
from pwjit.torch._kernels._inference import as_results, as_tuple, check_fits, infer, tensors_in


def call(
    kernel: Kernel, inputs: tuple[Any, ...], options: dict[str, Any], outs: Sequence[Any]
) -> Any:
    """Called with autograd off."""
    sharded = [x for x in (*outs, *inputs) if isinstance(x, DTensor)]
    mesh = sharded[0].device_mesh
    plain = [x for x in tensors_in(inputs) if not isinstance(x, DTensor) and x.dim()]
    if plain or not all(isinstance(out, DTensor) for out in outs):
        raise Error("DTensors cannot be mixed with plain tensors, but for 0-d inputs")
    if any(x.device_mesh != mesh for x in sharded):
        raise Error("the DTensors are on different device meshes")

    inferred = infer(kernel, inputs)
    shape = torch.broadcast_shapes(*(x.shape for x in tensors_in(inputs)))
    if outs:
        shape, placements = _layout_of_outs(outs, shape, inferred.is_positional)
    else:
        placements = _follow(sharded, shape)

    local_inputs = tuple(
        _local(x, shape, placements) if isinstance(x, DTensor) else x for x in inputs
    )
    local_outs = tuple(_local(out, shape, placements) for out in outs)
    keywords = options | {"out": local_outs or None}
    if inferred.is_positional and mesh.get_coordinate() is not None:
        extents, origin = compute_local_shape_and_global_offset(shape, mesh, placements)
        shard = tuple(shape), origin if all(extents) else (0,) * len(shape)
        if is_intercepted():
            results = call_operator(kernel, local_inputs, options | {"shard": shard}, local_outs)
        else:
            results = kernel._serve(local_inputs, keywords, "K", RUN, shard)
    else:
        results = kernel._serve(local_inputs, keywords, "K", RUN)

    if outs:
        torch.autograd.graph.increment_version(outs)
        return as_results(outs)
    return as_results(
        [
            DTensor.from_local(result, mesh, placements, shape=shape, stride=inferred.strides)
            for result in as_tuple(results)
        ]
    )


def _follow(inputs: Sequence[DTensor], shape: torch.Size) -> tuple[Placement, ...]:
    """On each dimension of the mesh, the sharding of the largest input that has one."""
    placements: list[Placement] = [Replicate()] * inputs[0].device_mesh.ndim
    for x in sorted(inputs, key=DTensor.numel, reverse=True):
        for axis, placement in enumerate(x.placements):
            if type(placement) is Shard and placements[axis].is_replicate():
                d = placement.dim % x.dim() + len(shape) - x.dim()
                if x.shape[placement.dim] == shape[d]:
                    placements[axis] = Shard(d)
    return tuple(placements)


def _layout_of_outs(
    outs: Sequence[DTensor], shape: torch.Size, is_positional: bool
) -> tuple[torch.Size, tuple[Placement, ...]]:
    first = outs[0]
    if any((out.shape, out.placements) != (first.shape, first.placements) for out in outs):
        raise Error("out: the DTensors must have one shape and the same placements")
    check_fits(shape, first.shape)
    for placement in first.placements:
        is_block = placement.is_replicate() or type(placement) is Shard
        if placement.is_partial() or (is_positional and not is_block):
            raise Error(f"out: this kernel cannot write to a DTensor placed as {placement!r}")
    return first.shape, first.placements


def _placements_for(
    x: DTensor, shape: torch.Size, placements: Sequence[Placement]
) -> tuple[Placement, ...]:
    """Where `x` is broadcast along a sharded dimension, each rank needs all of it."""

    def own(placement: Any) -> Placement:
        if placement.is_replicate():
            return placement
        d = placement.dim - (len(shape) - x.dim())
        if d < 0 or x.shape[d] != shape[placement.dim]:
            return Replicate()
        if type(placement) is Shard:
            return Shard(d)
        return type(placement)(d, split_factor=placement.split_factor)

    return tuple(map(own, placements))


def _local(x: DTensor, shape: torch.Size, placements: Sequence[Placement]) -> torch.Tensor:
    """What this rank needs of `x`, for its part of a result of that shape and placements."""
    if x.device_mesh.get_coordinate() is None:
        return x.to_local().new_empty([0] * len(shape))
    own = _placements_for(x, shape, placements)
    local = (x if x.placements == own else x.redistribute(placements=own)).to_local()
    return local.wait() if isinstance(local, AsyncCollectiveTensor) else local
