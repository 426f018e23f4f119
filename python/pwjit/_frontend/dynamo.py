"""Tells whether torch.compile is tracing, and finds assignments to captured values while it is.

torch.compile only records an assignment, and makes it once the graph has run. So the guards, which
read the real objects, would find nothing wrong.
"""

import sys
from collections.abc import Iterable
from typing import Any

from pwjit._frontend.guards import Capture, Guard
from pwjit._native import GUARD_ENTRY, GUARD_ITEMS
from pwjit._values import literal


def _has_torch() -> bool:
    return sys.modules.get("torch") is not None


# As torch.compiler.assume_constant_result, which has it run and not traced. The tracer would walk
# all of sys.modules, and fail if another thread imported something meanwhile.
vars(_has_torch)["_dynamo_marked_constant"] = True


def is_tracing() -> bool:
    """Whether torch.compile is reading the caller's code, rather than Python running it."""
    if not _has_torch():
        return False
    import torch

    return bool(torch.compiler.is_dynamo_compiling())


class _NoCache(dict[str, object]):
    def __contains__(self, name: object) -> bool:
        return False


def check_assignments(kernel: object, captures: Iterable[Capture]) -> None:
    """Does nothing unless torch.compile is tracing in this thread."""
    state = getattr(sys.modules.get("torch._dynamo.symbolic_convert"), "tls", None)
    tracer = getattr(state, "current_tx", None)
    if not tracer:
        return
    # PyTorch 2.11 would read the kernel's description, and so come here, only for its first call.
    variable = tracer.output.side_effects.id_to_variable.get(id(kernel))
    if hasattr(variable, "_looked_up_attrs"):
        variable._looked_up_attrs = _NoCache()
    for capture in captures:
        if any(_is_changed(tracer, guard) for guard in capture.guards):
            raise capture.place.error(
                f"{capture.name} is changed by the function that torch.compile is tracing; pass "
                "it as an argument, or bind it with constants="
            )


def _is_changed(tracer: Any, guard: Guard) -> bool:
    effects = tracer.output.side_effects
    holder = effects.id_to_variable.get(id(guard.holder))
    is_property = isinstance(getattr(type(guard.holder), guard.key or "", None), property)
    if holder is not None and (guard.kind == GUARD_ITEMS or is_property):
        return bool(effects.is_modified(holder))
    for variable in _variables_for(tracer, guard):
        value = effects.store_attr_mutations.get(variable, {}).get(guard.key)
        if value is not None:
            return not (value.is_python_constant() and _is_same(value.as_python_constant(), guard))
    return False


def _variables_for(tracer: Any, guard: Guard) -> list[Any]:
    """The tracer's objects of which an attribute may stand for what is guarded."""
    holder: Any = guard.holder
    known = tracer.output.side_effects.id_to_variable
    if guard.kind != GUARD_ENTRY:
        return [known.get(id(holder)), known.get(id(type(holder)))]
    module = known.get(id(sys.modules.get(holder.get("__name__"))))
    own_global = tracer.symbolic_globals.get(guard.key) if holder is tracer.f_globals else None
    return [known.get(id(holder)), known.get(id(own_global)), module]


def _is_same(value: object, guard: Guard) -> bool:
    text = literal(value)
    return value is guard.expected or (text is not None and text == literal(guard.expected))
