"""Puts kernels in the place of PyTorch's own for memory-bound ops, and takes them away again."""

import contextlib
import difflib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pwjit._native import Error
from pwjit.torch._eager import _draws, _registry, _vendor
from pwjit.torch._eager._composite import OVERLOADS, overloads_by_kind
from pwjit.torch._eager._override import Override, must_stay, pytorchs_kernel
from pwjit.torch._table import _aten

_NAMES = _aten.NAMES | _draws.NAMES | frozenset(OVERLOADS)


def enable(
    *, include: Iterable[str] | None = None, exclude: Iterable[str] | None = None
) -> contextlib.AbstractContextManager[object]:
    """Runs eager PyTorch's memory-bound ops as kernels, on every thread, until `disable`.

    `include` and `exclude` list ops by their aten names, such as "add" or "gelu_backward". A name
    covers all of the op's overloads and its in-place and `_foreach_` forms. In a `with`
    statement, what was enabled before is restored at the end.
    """
    chosen = _NAMES if include is None else _checked("include", include)
    before = _switch_to(chosen - _checked("exclude", () if exclude is None else exclude))
    return _Restorer(before)


def disable() -> None:
    """Gives PyTorch its own kernels back."""
    _switch_to(frozenset())


def register_device(
    kind: str,
    *,
    current_stream: Callable[[int], int] | None = None,
    generator: Callable[[int], Any] | None = None,
) -> None:
    """Says that PyTorch's PrivateUse1 tensors lie on the devices of the plugin named `kind`.

    Both functions take a device's index. `current_stream` gives the stream to queue work on, as the
    number that the plugin knows it by; without it, work goes to the default stream. `generator`
    gives the default generator, which has `initial_seed`, `get_offset` and `set_offset` as a
    `torch.Generator` does; without it, random ops stay the vendor's own.
    """
    _vendor.register(kind, current_stream, generator)
    _switch_to(_switch_to(frozenset()))


class _Restorer(contextlib.AbstractContextManager[None]):
    def __init__(self, names: frozenset[str]) -> None:
        self._names = names

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch_to(self._names)


def _checked(option: str, names: Iterable[str]) -> frozenset[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise Error(f"{option} must be a list of names, such as ['add', 'gelu'], not {names!r}")
    names = list(names)
    for name in names:
        if not isinstance(name, str) or name not in _NAMES:
            nearest = difflib.get_close_matches(str(name), _NAMES, n=1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise Error(f"{option}: {name!r} is not an op that pwjit has{hint}")
    return frozenset(names)


def _switch_to(names: frozenset[str]) -> frozenset[str]:
    return _registry.switch_to(names, _entries)


def _entries(name: str) -> Iterator[_registry.Entry]:
    yield from _vendor.entries(name)
    for op in _aten.overloads(name) if name in _aten.NAMES else []:
        for key in ("CPU", "CUDA"):
            if _aten.has_kernel(op, key) and not must_stay(op, key):
                original = pytorchs_kernel(op, key)
                yield _registry.Entry(op, key, Override(op, original, original), original)
    for kind, ops in overloads_by_kind(name):
        for op, key in itertools.product(ops, ("CPU", "CUDA")):
            if _aten.reaches_a_kernel(op, key):
                original = pytorchs_kernel(op, key)
                yield _registry.Entry(op, key, kind(op, original), original)
