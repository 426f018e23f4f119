"""Calls on arrays whose types say how they lie on a mesh."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from pwjit._axes import Axes, Labels
from pwjit._native import KernelTypeError


def _names(entry: Any) -> tuple[Any, ...]:
    """The mesh's axes in one entry of a PartitionSpec."""
    return () if entry is None else entry if isinstance(entry, tuple) else (entry,)


def is_split(kind: Any) -> bool:
    """Whether an array of this type is anything but replicated over the mesh's explicit axes."""
    return bool(kind.sharding.spec != jax.P(*[None] * kind.ndim))


def vary_alike(operands: Sequence[Any]) -> list[Any]:
    """Under shard_map, marks each operand as differing between devices wherever any does.

    JAX then sums the gradient of one that was replicated.
    """
    kinds = [jax.typeof(x).manual_axis_type for x in operands]
    if any(kind.unreduced for kind in kinds):
        raise KernelTypeError("an input is unreduced; finish its sum with jax.lax.psum first")
    varying = frozenset().union(*(kind.varying for kind in kinds))
    return [
        jax.lax.pcast(x, tuple(lacking), to="varying") if (lacking := varying - kind.varying) else x
        for x, kind in zip(operands, kinds, strict=True)
    ]


def _follow(operands: Sequence[Any], axes: Axes) -> dict[int | None, Any]:
    """For each axis of the call that is to be split, the sharding of the largest that has one."""
    entries: dict[int | None, Any] = {}
    pairs = sorted(zip(operands, axes.inputs, strict=True), key=lambda pair: -pair[0].size)
    for x, labels in pairs:
        for axis, entry in zip(labels, jax.typeof(x).sharding.spec.partitions, strict=True):
            is_taken = any(set(_names(entry)) & set(_names(each)) for each in entries.values())
            if entry is not None and axis in axes.independent and not is_taken:
                entries.setdefault(axis, entry)
    return entries


def split(call: Callable[..., list[Any]], operands: Sequence[Any], axes: Axes) -> list[Any]:
    """Runs the call on each shard. An operand that lies otherwise is redistributed first."""
    mesh = next(kind.sharding.mesh for kind in map(jax.typeof, operands) if is_split(kind))
    entries = _follow(operands, axes)

    def spec(labels: Labels) -> Any:
        return jax.P(*map(entries.get, labels))

    def finish(result: Any, labels: Labels) -> Any:
        """A gradient that lacks a split axis is each device's sum over its own part of it."""
        names = [n for axis, entry in entries.items() if axis not in labels for n in _names(entry)]
        return jax.lax.psum(result, tuple(names)) if names else result

    def on_shard(*parts: Any) -> list[Any]:
        return list(map(finish, call(*parts), axes.outputs))

    specs = tuple(map(spec, axes.inputs))
    placed = [
        jax.sharding.reshard(x, jax.NamedSharding(mesh, each))
        for x, each in zip(operands, specs, strict=True)
    ]
    if not entries:
        return call(*placed)
    results: list[Any] = jax.shard_map(
        on_shard,
        mesh=mesh,
        in_specs=specs,
        out_specs=list(map(spec, axes.outputs)),
        axis_names={name for entry in entries.values() for name in _names(entry)},
    )(*placed)
    return results
