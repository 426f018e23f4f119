"""Our entries in PyTorch's dispatch table, which other threads read without a lock.

Adding an entry is safe, since PyTorch's own kernels have no state that a half-written entry could
mix up. Removing one is not: a thread could find our function with that state gone. So an entry is
first only switched off, and hands its calls on to the kernel that it replaced. It is removed as
soon as no other thread that has run PyTorch's ops is alive, which is usually at once.
"""

import threading
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch


class Entry(NamedTuple):
    op: torch._ops.OpOverload
    dispatch_key: str
    # Both take the dispatcher's key set, and then the op's arguments.
    ours: Callable[..., Any]
    theirs: Callable[..., Any]


Entries = Callable[[str], Iterable[Entry]]  # those for one of the names that `enable` takes

_lock = threading.RLock()
_enabled: frozenset[str] = frozenset()
_libraries: dict[str, tuple[torch.library.Library, list[Entry]]] = {}  # by name
_callers: set[int] = set()  # the threads that have come to any of our entries
_removed: list[object] = []


def switch_to(names: frozenset[str], entries_of: Entries) -> frozenset[str]:
    """Returns the names that were enabled until now."""
    global _enabled
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        before, _enabled = _enabled, names
        _remove_disabled()
        for name in sorted(names):
            if name not in _libraries:
                _libraries[name] = torch.library.Library("aten", "IMPL"), []
            if name not in before:
                _add(name, entries_of(name))
        return before


def _add(name: str, entries: Iterable[Entry]) -> None:
    library, added = _libraries[name]
    present = {entry[:2] for entry in added}
    for entry in [entry for entry in entries if entry[:2] not in present]:
        op, key = entry[:2]
        library.impl(op, _Switch(name, entry), key, with_keyset=True, allow_override=True)
        added.append(entry)


def _remove_disabled() -> None:
    names = _libraries.keys() - _enabled
    if not names or _has_other_callers():
        return
    # A new thread may have found an entry, and be waiting for the GIL. Copies keep it alive.
    entries = [entry for name in names for entry in _libraries[name][1]]
    _removed[:] = [torch.library.get_kernel(*entry[:2]) for entry in entries]
    for name in names:
        _libraries.pop(name)[0]._destroy()


def _has_other_callers() -> bool:
    """Autograd's own threads do not count, since they work only while one of Python's waits."""
    threads = (each for each in threading.enumerate() if type(each) is not threading._DummyThread)
    return any(each.ident in _callers and each.ident != threading.get_ident() for each in threads)


class _Switch:
    def __init__(self, name: str, entry: Entry) -> None:
        self._name = name
        self._ours, self._theirs = entry.ours, entry.theirs

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        _callers.add(threading.get_ident())
        if self._name in _enabled:
            return self._ours(*arguments, **keywords)
        if not _has_other_callers():
            with _lock:
                _remove_disabled()
        return self._theirs(*arguments, **keywords)


# Under torch.compile an op may run eagerly, between two graphs, and Dynamo must not trace it here.
_frames = torch._C._dynamo.eval_frame
_frames.set_code_exec_strategy(
    _Switch.__call__.__code__,
    _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.SKIP),
)
