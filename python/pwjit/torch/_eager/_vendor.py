"""A vendor's device, which is PrivateUse1 to PyTorch and a plugin's kind of device to pwjit."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from pwjit import _native
from pwjit._adapters import torch as adapter
from pwjit._native import Error
from pwjit.torch._eager._composite import overloads_by_kind
from pwjit.torch._eager._draws import Draws
from pwjit.torch._eager._override import Override, must_stay, pytorchs_kernel
from pwjit.torch._eager._registry import Entry
from pwjit.torch._table import _aten

KEY = "PrivateUse1"

_draws: Draws | None = None


def register(
    kind: str,
    current_stream: Callable[[int], int] | None,
    generator: Callable[[int], Any] | None,
) -> None:
    global _draws
    if not isinstance(kind, str) or ":" in kind or kind in ("cpu", "cuda"):
        raise Error(f"kind must be the name of a plugin's kind of device, not {kind!r}")
    for name, function in [("current_stream", current_stream), ("generator", generator)]:
        if function is not None and not callable(function):
            raise Error(f"{name} must be a function of a device's index, not {function!r}")
    _native.tie_extension_device(kind)
    adapter.vendor_stream = current_stream or (lambda index: 0)
    _draws = generator and Draws(generator)


def entries(name: str) -> Iterator[Entry]:
    if adapter.vendor_stream is None:
        return
    for op in _aten.overloads(name) if name in _aten.NAMES else []:
        on_the_cpu = _on_the_cpu(op)
        if not _aten.has_kernel(op, KEY):
            yield Entry(op, KEY, Override(op, on_the_cpu, on_the_cpu), on_the_cpu)
        elif not must_stay(op, KEY):
            original = pytorchs_kernel(op, KEY)
            yield Entry(op, KEY, Override(op, original, on_the_cpu), original)
    for kind, ops in overloads_by_kind(name):
        for op in (op for op in ops if _aten.reaches_a_kernel(op, "CPU")):
            # A list op that is left goes entry by entry, on any device.
            has_own = _aten.has_kernel(op, KEY) or op._opname.startswith("_foreach_")
            original = pytorchs_kernel(op, KEY) if has_own else _on_the_cpu(op)
            yield Entry(op, KEY, kind(op, original), original)
    for op, kernel in _draws.kernels(name) if _draws else []:
        ours = functools.partial(_without_keys, kernel)
        yield Entry(op, KEY, ours, pytorchs_kernel(op, KEY) if _aten.has_kernel(op, KEY) else ours)


def _without_keys(
    kernel: Callable[..., Any], keys: Any, /, *arguments: Any, **keywords: Any
) -> Any:
    return kernel(*arguments, **keywords)


def _on_the_cpu(op: torch._ops.OpOverload) -> Callable[..., Any]:
    """In place of a kernel that the vendor lacks, for the calls that pwjit leaves or refuses."""
    original = pytorchs_kernel(op, "CPU")
    cpu_keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
    out_names = [argument.name for argument in op._schema.arguments if argument.is_out]

    def call(keys: Any, /, *arguments: Any, **keywords: Any) -> Any:
        tensors = [x for x in tree_leaves((arguments, keywords)) if isinstance(x, torch.Tensor)]
        devices = {x.device for x in tensors if x.dim() or not x.is_cpu}
        if len(devices) > 1:
            found = " and ".join(sorted(map(str, devices)))
            raise RuntimeError(f"Expected all tensors to be on the same device, but found {found}")
        copies, named = tree_map_only(torch.Tensor, torch.Tensor.cpu, (arguments, keywords))
        if not tensors:  # a factory
            devices, named["device"] = {named["device"]}, torch.device("cpu")
        results = original(cpu_keys, *copies, **named)
        if op is torch.ops.aten.native_batch_norm.default:  # Its schema hides these writes.
            for statistic, updated in zip(arguments[3:5], copies[3:5], strict=True):
                if statistic is not None:
                    statistic.copy_(updated)
        if not op._schema.is_mutable:
            return tree_map_only(torch.Tensor, lambda x: x.to(*devices), results)
        outs = [keywords[name] for name in out_names] or arguments[:1]
        for out, result in zip(outs, tree_leaves(results), strict=True):
            (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
        return tuple(outs) if len(outs) > 1 else outs[0]

    return call
