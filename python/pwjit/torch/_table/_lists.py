"""The `_foreach_*` ops, as one call of an ordinary op for each entry of their lists."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from pwjit.torch._table import _aten

aten = torch.ops.aten

_PREFIX = "_foreach_"
_RENAMED = {"maximum": "clamp_min", "minimum": "clamp_max"}
_NOT_POINTWISE = {"norm": "linalg_vector_norm", "max": "max", "copy": "copy", "zero": "zeros_like"}
_BY_KEYWORD = {"addcmul": (3, "value"), "addcdiv": (3, "value"), "norm": (2, "dtype")}


class Entry(NamedTuple):
    packet: torch._ops.OpOverloadPacket
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


def _overloads(names: Sequence[str]) -> Iterator[torch._ops.OpOverload]:
    for packet in filter(None, (getattr(aten, _PREFIX + name, None) for name in names)):
        for op in (getattr(packet, key) for key in packet.overloads()):
            # One form of `addcmul` takes its scalars as the elements of a tensor.
            has_packed_scalars = "Tensor scalars" in str(op._schema)
            if not has_packed_scalars and not any(each.is_out for each in op._schema.arguments):
                yield op


def pointwise_overloads(name: str) -> list[torch._ops.OpOverload]:
    """Of the list op that goes with one of the table's names, in place too."""
    return [] if name in _aten.COPIES else list(_overloads([name, f"{name}_"]))


FUNCTIONAL = list(_overloads([*sorted(_aten.NAMES), *_NOT_POINTWISE]))


def entries(
    op: torch._ops.OpOverload, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> list[Entry]:
    """There are none if the lists differ in length, which PyTorch refuses."""
    full_name = op._opname.removeprefix(_PREFIX)
    name = full_name.removesuffix("_")
    packet = getattr(aten, full_name.replace(name, (_RENAMED | _NOT_POINTWISE).get(name, name)))
    lengths = {len(each) for each in arguments if isinstance(each, list | tuple)}
    count = lengths.pop() if len(lengths) == 1 else 0
    columns = [x[:count] if isinstance(x, list | tuple) else [x] * count for x in arguments]
    place, keyword = _BY_KEYWORD.get(name, (len(columns), ""))
    return [
        Entry(packet, row[:place], dict(keywords) | dict(zip([keyword], row[place:], strict=False)))
        for row in zip(*columns, strict=True)
    ]
